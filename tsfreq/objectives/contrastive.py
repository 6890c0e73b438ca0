"""FreqMixAttNet's contrastive losses (Eqs. 16 and 17) on representations of several views."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from tsfreq.signal.arrays import AnyArray
from tsfreq.signal.noise import draws
from tsfreq.signal.products import gram

Representation = Float[AnyArray, "window step feature"]
Scalar = Float[Array, ""]
# Averages a function over the leading axis of its arguments. The trainer passes one that divides
# this work among devices.
type MeanOver = Callable[..., Scalar]

MIXUP_SHARE = 0.2
MARGIN = 0.1
CAP = 10.0


def mean_over(function: Callable[..., Scalar], *arrays: Any) -> Scalar:
    """The mean of `function` over the leading axis of `arrays`."""
    return jax.vmap(function)(*arrays).mean()


def info_nce(
    first: Float[Array, "item feature"],
    second: Float[Array, "item feature"],
    shuffles: Int[Array, "2 item"],
    temperature: float = 1.0,
) -> Scalar:
    """Eq. 16: the cross-entropy of finding each item's other view, by dot product over τ.

    The negatives are all other items of both views, and a mix-up of every item with the one
    that `shuffles` pairs it with (Liu and Chen 2024, TimesURL).
    """
    items = jnp.concatenate([first, second])
    partners = jnp.concatenate([shuffles[0], shuffles[1] + len(first)])
    # Rows are candidates. A dot product with a mix-up is the same mix of two rows.
    products = gram(items) / temperature
    with_mixups = MIXUP_SHARE * products + (1 - MIXUP_SHARE) * products[partners]
    with_items = jnp.where(jnp.eye(len(items), dtype=bool), -jnp.inf, products)
    top = jax.lax.stop_gradient(jnp.maximum(with_items, with_mixups).max(axis=0, keepdims=True))
    every_pair = (jnp.exp(with_items - top) + jnp.exp(with_mixups - top)).sum(axis=0)
    positive_pairs = (first * second).sum(axis=1) / temperature
    return (top[0] + jnp.log(every_pair)).mean() - positive_pairs.mean()


def auxiliary_losses(
    key: PRNGKeyArray,
    first: Representation,
    second: Representation,
    mean: MeanOver = mean_over,
    *,
    temperature: float = 1.0,
) -> tuple[Scalar, Scalar]:
    """FreqMixAttNet's InfoNCE losses (Eq. 16), which draw two views of a window together.

    Each is taken at full length and after max-pooling time by 2, and the two are added.

    Args:
        key: A JAX random key, which chooses the mix-ups among the negatives.
        first: The representations `[window, step, feature]` of one view.
        second: Those of another view of the same windows.
        mean: Averages a function over a leading axis. Replace it to divide the work.
        temperature: τ, which divides every dot product.

    Returns:
        The instance loss, whose negatives are the other windows at the same step, and the temporal
        loss, whose negatives are the other steps of the same window.

    Example:
        >>> import jax, numpy as np, tsfreq
        >>> alike = np.zeros((2, 1, 3), "float32")  # Each item has 7 candidates, all equally near.
        >>> instance, temporal = jax.jit(tsfreq.auxiliary_losses)(jax.random.key(0), alike, alike)
        >>> print(f"{np.exp(instance):.1f}")
        7.0
    """
    levels = [(first, second)]
    if first.shape[1] > 1:
        levels.append((_max_pool(first), _max_pool(second)))
    instance = temporal = jnp.zeros((), jnp.float32)
    for (one, other), orders in zip(levels, mixup_orders(key, *first.shape[:2]), strict=False):
        by_step = one.swapaxes(0, 1), other.swapaxes(0, 1)
        instance += _mean_info_nce(mean, by_step, orders[0], temperature)
        temporal += _mean_info_nce(mean, (one, other), orders[1], temperature)
    return instance, temporal


def mixup_orders(key: PRNGKeyArray, windows: int, steps: int) -> list[tuple[Array, Array]]:
    """For each of the two lengths, two shuffles of the windows and two of the steps."""

    def shuffles(count: int, stream: int) -> Int[Array, "2 count"]:
        places = jax.lax.broadcasted_iota(jnp.int32, (2, count), 1)
        return jax.lax.sort_key_val(draws(key, (2, count), stream), places)[1]

    by_window = shuffles(windows, 0)
    return [(by_window, shuffles(steps >> level, 1 + level)) for level in range(2)]


def _mean_info_nce(
    mean: MeanOver,
    views: tuple[Float[AnyArray, "group item feature"], ...],
    shuffles: Int[Array, "2 item"],
    temperature: float,
) -> Scalar:
    if shuffles.shape[1] < 2:  # A lone item has nothing to be told apart from.
        return jnp.zeros((), jnp.float32)
    return mean(lambda first, second: info_nce(first, second, shuffles, temperature), *views)


def _max_pool(values: Representation) -> Float[AnyArray, "window half feature"]:
    even = values.shape[1] // 2 * 2
    return values[:, :even].reshape(len(values), -1, 2, values.shape[-1]).max(axis=2)


def pair_loss(
    anchor: Representation, near: Representation, far: Representation, mean: MeanOver = mean_over
) -> Scalar:
    """FreqMixAttNet's pair loss (Eq. 17), as a triplet hinge with a margin of 0.1 and a cap of 10.

    Each step is scaled to unit norm, and squared distances are summed over a window's steps.

    Args:
        anchor: Representations `[window, step, feature]`.
        near: Those that should lie nearer to the anchor.
        far: Those that should lie farther from it.
        mean: Averages a function over a leading axis. Replace it to divide the work.

    Returns:
        The hinge's mean over the windows.

    Example:
        >>> import numpy as np, tsfreq
        >>> east, north = np.eye(2, dtype="float32").reshape(2, 1, 1, 2)
        >>> print(f"{tsfreq.pair_loss(east, near=north, far=east):.1f}")
        2.1
    """

    def hinge(*views: Float[Array, "step feature"]) -> Scalar:
        anchor, near, far = (
            v * jax.lax.rsqrt((v**2).sum(-1, keepdims=True) + 1e-12) for v in views
        )
        return jnp.clip(((anchor - near) ** 2 - (anchor - far) ** 2).sum() + MARGIN, 0, CAP)

    return mean(hinge, anchor, near, far)
