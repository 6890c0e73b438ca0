"""The three augmentations of FreqMixAttNet's appendix A.2.

Each draws from its own streams, so one key may serve all three.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from tsfreq.signal.noise import draws, gaussian


def time_jitter(
    key: PRNGKeyArray, values: Float[Array, "*window time"], *, deviation: float = 0.3
) -> Float[Array, "*window time"]:
    """Adds Gaussian noise to every step."""
    return values + deviation * gaussian(draws(key, values.shape))


def frequency_jitter(
    key: PRNGKeyArray, values: Float[Array, "*window time"], *, rate: float, size: float = 0.1
) -> Float[Array, "*window time"]:
    """Drops bins at `rate`, and adds Gaussian noise to bins at the same rate (Algorithm 1).

    The noise's deviation is `size` times the sequence's largest non-constant bin.
    """
    spectrum = jnp.fft.rfft(values)
    drop, disturb, noise = (draws(key, spectrum.shape, stream) for stream in (1, 2, 3))
    largest = jnp.abs(spectrum[..., 1:]).max(axis=-1, keepdims=True)
    noise = gaussian(noise) * size * largest
    spectrum = jnp.where(drop < rate, 0, spectrum) + jnp.where(disturb < rate, noise, 0)
    return jnp.fft.irfft(spectrum, values.shape[-1])


def frequency_mix(
    key: PRNGKeyArray,
    values: Float[Array, "*window time"],
    partners: Float[Array, "*window time"],
    *,
    rate: float,
) -> Float[Array, "*window time"]:
    """Takes bins at `rate` from the spectrum of each sequence's partner."""
    difference = jnp.fft.rfft(partners - values)
    taken = draws(key, difference.shape, stream=4) < rate
    return values + jnp.fft.irfft(jnp.where(taken, difference, 0), values.shape[-1])
