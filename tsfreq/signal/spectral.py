"""Filters on the real FFT over time.

Short transforms of many windows run faster as one matrix product than as FFTs, so a short
linear map is applied to an identity matrix, and the windows are multiplied by the result.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from tsfreq.signal.products import exact_matmul

_LONGEST_MATRIX_FFT = 200


def spectral_map(
    values: Float[Array, "*window time"],
    change: Callable[[Inexact[Array, "row bin"]], Inexact[Array, "row bin"]],
) -> Float[Array, "*window time"]:
    """`irfft(change(rfft(values)))`, for a `change` that is linear in each spectrum."""
    length = values.shape[-1]
    if length > _LONGEST_MATRIX_FFT:
        spectra = jnp.fft.rfft(values.reshape(-1, length))
        return jnp.fft.irfft(change(spectra), length).reshape(values.shape)
    impulses = jnp.asarray(np.fft.rfft(np.eye(length)))
    return exact_matmul(values, jnp.fft.irfft(change(impulses), length))


def spectral_filter(
    values: Float[Array, "*window time"], response: Inexact[Array, " bin"]
) -> Float[Array, "*window time"]:
    """Multiplies each frequency bin by `response`."""
    return spectral_map(values, lambda spectrum: spectrum * response[None])


def mix_bands(
    spectrum: Inexact[Array, "*window bin"], keep: Float[Array, ""]
) -> Inexact[Array, "*window bin"]:
    """Makes each bin `keep` of itself and the rest of its neighbours' mean (FreqMixAttNet, Eq. 24).

    The first and the last bin have one neighbour each.
    """
    padded = jnp.concatenate([spectrum[..., 1:2], spectrum, spectrum[..., -2:-1]], axis=-1)
    return keep * spectrum + (1 - keep) * (padded[..., :-2] + padded[..., 2:]) / 2


def cosine_series(
    spectrum: Float[Array, "*window bin"], length: int
) -> Float[Array, "*window time"]:
    """The orthonormal inverse real FFT of a spectrum that has no imaginary part."""
    if length > _LONGEST_MATRIX_FFT:
        return jnp.fft.irfft(spectrum, length, norm="ortho")
    waves = np.fft.irfft(np.eye(spectrum.shape[-1]), length, norm="ortho")
    return exact_matmul(spectrum, jnp.asarray(waves, spectrum.dtype))


def amplitudes(values: Float[Array, "*window time"]) -> Float[Array, "*window bin"]:
    """`abs(rfft(values))`, unnormalised, with a gradient of zero at an empty bin."""
    length = values.shape[-1]
    if length > _LONGEST_MATRIX_FFT:
        spectrum = jnp.fft.rfft(values)
        return _magnitude(spectrum.real, spectrum.imag)
    waves = np.fft.rfft(np.eye(length))
    both = jnp.asarray(np.hstack([waves.real, waves.imag]), values.dtype)
    return _magnitude(*jnp.split(exact_matmul(values, both), 2, axis=-1))


def _magnitude(real: Array, imaginary: Array) -> Array:
    return jnp.sqrt(real**2 + imaginary**2 + 1e-24)
