"""Attention for narrow heads on a GPU, in which no score is ever stored.

Each sum over steps is one `lax.reduce`. XLA makes one kernel of it and its inputs, provided that
each input is used once. So a weight and the channels that it multiplies enter side by side, and
are multiplied inside. The gradient works the scores out again (Dao et al. 2022, FlashAttention).
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Heads = Float[Array, "sequence head channel time"]
Channels = list[Float[Array, "head time"]]  # The heads of all sequences lie along one axis.

_WIDEST = 8  # Wider heads repay a matrix product.


class _Scaled(NamedTuple):
    """Channels, with a weight that has yet to be applied."""

    weight: Array
    channels: Channels

    def plus(self, other: "_Scaled") -> "_Scaled":
        pairs = zip(self.applied(), other.applied(), strict=True)
        return _Scaled(jnp.float32(1), [one + another for one, another in pairs])

    def applied(self) -> Channels:
        return [self.weight * channel for channel in self.channels]


def suits(queries: Heads) -> bool:
    *_, channels, steps = queries.shape
    return jax.default_backend() == "gpu" and channels <= _WIDEST and steps % 2 == 0


@jax.custom_vjp
def attend(queries: Heads, keys: Heads, values: Heads) -> Heads:
    """`softmax(queries · keys) · values`, over an even number of steps."""
    return _forward(queries, keys, values)[0]


def _forward(*heads: Heads) -> tuple[Heads, tuple]:
    queries, keys, values = map(_channels, heads)
    asking, (key, value) = _pairs(queries, (keys, values))
    terms = _dot(asking, key), [*value, jnp.float32(1)]
    top, (*sums, total) = _reduce(_softmax_sum, terms, first=jnp.finfo(jnp.float32).min)
    result = [each / total for each in sums]
    return _heads(result, heads[0]), (queries, keys, values, result, top + jnp.log(total))


def _softmax_sum(one: Any, other: Any) -> tuple[Array, Channels]:
    """Adds two `(score, channels)`, each of which stands for `exp(score) · channels`."""
    lesser, leads = jnp.exp(-jnp.abs(one[0] - other[0])), one[0] > other[0]
    scaled = _Scaled(jnp.where(leads, 1, lesser), one[1])
    total = scaled.plus(_Scaled(jnp.where(leads, lesser, 1), other[1]))
    return jnp.maximum(one[0], other[0]), total.channels


def _backward(saved: tuple, cotangent: Heads) -> tuple[Heads, ...]:
    queries, keys, values, result, log_total = saved
    wanted = _channels(cotangent)
    asking, answering = (queries, wanted, log_total, _dot(wanted, result)), (keys, values)

    def weight_and_gain(asking: Any, answering: Any) -> tuple[Array, Array]:
        """The softmax, and the loss's gradient at a score divided by it."""
        (query, wanted, log_total, mean_gain), (key, value) = asking, answering
        return jnp.exp(_dot(query, key) - log_total), _dot(wanted, value) - mean_gain

    one, every = _pairs(asking, answering)
    weight, gain = weight_and_gain(one, every)
    at_queries = _reduce(_Scaled.plus, _Scaled(weight * gain, every[0]))

    one, every = _pairs(answering, asking)
    weight, gain = weight_and_gain(every, one)
    both = _reduce(_shared_sum, (weight, _Scaled(gain, every[0]), every[1]))
    gradients = at_queries.applied(), *(each.applied() for each in _unshared(*both))
    return tuple(_heads(each, cotangent) for each in gradients)


attend.defvjp(_forward, _backward)


def _unshared(weight: Array, scaled: _Scaled, plain: Channels) -> tuple[_Scaled, _Scaled]:
    return _Scaled(weight * scaled.weight, scaled.channels), _Scaled(weight, plain)


def _shared_sum(one: Any, other: Any) -> tuple[Array, _Scaled, Channels]:
    """Adds two `(weight, scaled, plain)`, in each of which the weight multiplies both parts."""
    scaled, plain = map(_Scaled.plus, _unshared(*one), _unshared(*other))
    return plain.weight, scaled, plain.channels


def _pairs(kept: Any, summed: Any) -> tuple[Any, Any]:
    """Lays both out to broadcast into `[2, head, half of the summed steps, kept step]`.

    Summing over two axes that lie apart gives each result one thread, which loops over the steps.
    """
    kept, summed = jax.lax.optimization_barrier((kept, summed))
    return (
        jax.tree.map(lambda array: array[None, :, None, :], kept),
        jax.tree.map(lambda array: array.reshape(len(array), 2, -1, 1).swapaxes(0, 1), summed),
    )


def _reduce(add: Callable[[Any, Any], Any], terms: Any, first: Any = 0) -> Any:
    """Sums what `_pairs` laid out. The sum starts from zeros, but for its `first` array."""
    arrays, tree = jax.tree.flatten(terms)
    shaped = functools.partial(jax.tree.unflatten, tree)
    start = map(jnp.float32, [first] + [0] * (len(arrays) - 1))
    return jax.lax.reduce(shaped(jnp.broadcast_arrays(*arrays)), shaped(start), add, (0, 2))


def _dot(one: Channels, other: Channels) -> Array:
    return functools.reduce(jnp.add, map(jnp.multiply, one, other))


def _channels(heads: Heads) -> Channels:
    return list(heads.reshape(-1, *heads.shape[2:]).swapaxes(0, 1))


def _heads(channels: Channels, like: Heads) -> Heads:
    return jnp.stack(channels, axis=1).reshape(like.shape)
