"""The discrete wavelet transform as fixed-filter convolutions, and trends made from it.

The filters come from PyWavelets, and the results equal its own with `mode="zero"`.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pywt
from jaxtyping import Array, Float

from tsfreq.errors import unknown
from tsfreq.signal.products import exact_matmul


def filter_bank(wavelet: str) -> Float[np.ndarray, "4 tap"]:
    """The low and high analysis filters, then the low and high synthesis filters."""
    if wavelet not in pywt.wavelist(kind="discrete"):
        raise unknown("discrete wavelet", wavelet, pywt.wavelist(kind="discrete"))
    return np.array(pywt.Wavelet(wavelet).filter_bank)


def dwt(
    values: Float[Array, "*window time"], wavelet: str, levels: int
) -> list[Float[Array, "*window _coefficient"]]:
    """The approximation, then the details from coarsest to finest, as `pywt.wavedec` has them."""
    filters = jnp.asarray(filter_bank(wavelet)[:2, None, ::-1], values.dtype)
    reach = filters.shape[-1] - 1
    approximation = values.reshape(-1, 1, values.shape[-1])
    details = []
    for _ in range(levels):
        bands = jax.lax.conv_general_dilated(
            approximation, filters, [2], [(reach - 1, reach)], precision="highest"
        )
        approximation = bands[:, :1]
        details.append(bands[:, 1:])
    return [band.reshape(*values.shape[:-1], -1) for band in [approximation, *details[::-1]]]


def idwt(
    coefficients: list[Float[Array, "*window _coefficient"]], wavelet: str, length: int
) -> Float[Array, "*window time"]:
    """Inverts `dwt` for a signal of `length` steps."""
    approximation, *details = coefficients
    filters = jnp.asarray(filter_bank(wavelet)[None, 2:, ::-1], approximation.dtype)
    for detail in details:
        size = detail.shape[-1]
        bands = jnp.stack([approximation[..., :size], detail], axis=-2).reshape(-1, 2, size)
        merged = jax.lax.conv_general_dilated(
            bands, filters, [1], [(1, 1)], lhs_dilation=[2], precision="highest"
        )
        approximation = merged.reshape(*detail.shape[:-1], -1)
    return approximation[..., :length]


def wavelet_trend(
    values: Float[Array, "*window time"], wavelet: str, levels: int
) -> Float[Array, "*window time"]:
    """The wavelet transform, inverted with its details set to zero (FreqMixAttNet, Eq. 4)."""
    return exact_matmul(values, _trend_operator(values.shape[-1], wavelet, levels))


@functools.cache
def _trend_operator(length: int, wavelet: str, levels: int) -> Float[np.ndarray, "time time"]:
    """The trend is linear, so the trends of all unit impulses make it one matrix."""

    def trend(values: Array) -> Array:
        approximation, *details = dwt(values, wavelet, levels)
        return idwt([approximation, *map(jnp.zeros_like, details)], wavelet, length)

    impulses = np.eye(length, dtype=np.float32)
    # Leave any enclosing trace and mesh: this is a constant, worked out once.
    with jax.core.eval_context(), jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
        return np.asarray(jax.jit(trend)(impulses))


def moving_average(values: Float[Array, "*window time"], span: int) -> Float[Array, "*window time"]:
    """A centred mean over `span` steps, with the first and last values repeated outwards."""
    length = values.shape[-1]
    impulses = np.pad(np.eye(length), [(0, 0), (span // 2, (span - 1) // 2)], mode="edge")
    operator = np.lib.stride_tricks.sliding_window_view(impulses, span, axis=1).mean(axis=-1)
    return exact_matmul(values, jnp.asarray(operator, values.dtype))
