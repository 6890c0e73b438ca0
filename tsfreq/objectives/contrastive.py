"""FreqMixAttNet's contrastive losses (Eqs. 16 and 17) on representations of several views."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from tsfreq.signal.noise import draws

Representation = Float[Array, "window step feature"]
Scalar = Float[Array, ""]
# Averages a function over the leading axis of its arguments. The trainer passes one that divides
# this work among devices.
MeanOver = Callable[..., Scalar]

MIXUP_SHARE = 0.2
MARGIN = 0.1
CAP = 10.0


def mean_over(function: Callable[..., Scalar], *arrays: Any) -> Scalar:
    return jax.vmap(function)(*arrays).mean()


def info_nce(
    first: Float[Array, "item feature"],
    second: Float[Array, "item feature"],
    shuffles: Int[Array, "2 item"],
) -> Scalar:
    """The cross-entropy of finding each item's other view, by dot product.

    The negatives are all other items of both views, and a mix-up of every item with the one
    that `shuffles` pairs it with (Liu and Chen 2024, TimesURL).
    """
    items = jnp.concatenate([first, second])
    others = jnp.concatenate([first[shuffles[0]], second[shuffles[1]]])
    candidates = jnp.concatenate([items, MIXUP_SHARE * items + (1 - MIXUP_SHARE) * others])
    itself = jnp.eye(len(items), len(candidates), dtype=bool)
    similarity = jnp.where(itself, -jnp.inf, items @ candidates.T)
    return jax.nn.logsumexp(similarity, axis=1).mean() - (first * second).sum(axis=1).mean()


def auxiliary_losses(
    key: PRNGKeyArray, first: Representation, second: Representation, mean: MeanOver = mean_over
) -> tuple[Scalar, Scalar]:
    """The instance loss (across windows, at each step) and the temporal loss (across steps).

    Each is taken at full length and after max-pooling time by 2, and the two are added.
    """
    levels = [(first, second)]
    if first.shape[1] > 1:
        levels.append((_max_pool(first), _max_pool(second)))
    instance = temporal = jnp.zeros(())
    for (one, other), orders in zip(levels, mixup_orders(key, *first.shape[:2]), strict=False):
        by_step = one.swapaxes(0, 1), other.swapaxes(0, 1)
        instance += _mean_info_nce(mean, by_step, orders[0])
        temporal += _mean_info_nce(mean, (one, other), orders[1])
    return instance, temporal


def mixup_orders(key: PRNGKeyArray, windows: int, steps: int) -> list[tuple[Array, Array]]:
    """For each of the two lengths, two shuffles of the windows and two of the steps."""

    def shuffles(count: int, stream: int) -> Int[Array, "2 count"]:
        return jnp.argsort(draws(key, (2, count), stream))

    by_window = shuffles(windows, 0)
    return [(by_window, shuffles(steps >> level, 1 + level)) for level in range(2)]


def _mean_info_nce(mean: MeanOver, views: tuple[Array, Array], shuffles: Array) -> Scalar:
    if shuffles.shape[1] < 2:
        return jnp.zeros(())
    return mean(lambda first, second: info_nce(first, second, shuffles), *views)


def _max_pool(values: Representation) -> Representation:
    even = values.shape[1] // 2 * 2
    return values[:, :even].reshape(len(values), -1, 2, values.shape[-1]).max(axis=2)


def pair_loss(
    anchor: Representation, near: Representation, far: Representation, mean: MeanOver = mean_over
) -> Scalar:
    """A capped triplet hinge on the summed squared distance between unit-norm steps."""

    def hinge(*views: Float[Array, "step feature"]) -> Scalar:
        anchor, near, far = (
            v * jax.lax.rsqrt((v**2).sum(-1, keepdims=True) + 1e-12) for v in views
        )
        return jnp.clip(((anchor - near) ** 2 - (anchor - far) ** 2).sum() + MARGIN, 0, CAP)

    return mean(hinge, anchor, near, far)
