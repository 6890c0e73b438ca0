import jax
import jax.numpy as jnp
import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tsfreq
from tsfreq.signal import noise, products, spectral, wavelets

RANDOM = np.random.default_rng(0)
pytestmark = pytest.mark.filterwarnings("ignore:Level value of")


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


@settings(max_examples=12)
@given(st.sampled_from(pywt.wavelist(kind="discrete")), st.integers(1, 4), st.integers(3, 130))
def test_wavelets_equal_pywavelets(wavelet, levels, length):
    values = normal(2, length)
    expected = pywt.wavedec(values.astype(float), wavelet, "zero", levels)
    found = jax.jit(tsfreq.dwt, static_argnums=(1, 2))(values, wavelet, levels)
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-4)
    rebuilt = jax.jit(tsfreq.idwt, static_argnums=(1, 2))(found, wavelet, length)
    assert_allclose(rebuilt, pywt.waverec(expected, wavelet, "zero")[:, :length], atol=1e-4)
    assert_allclose(rebuilt, values, atol=0.05 if wavelet == "dmey" else 1e-4)


@pytest.mark.parametrize("length", [9, 96])
def test_trend_is_the_inverse_without_details(length):
    values = normal(3, length)
    first, *details = pywt.wavedec(values, "bior3.7", "zero", 4)
    expected = pywt.waverec([first, *map(np.zeros_like, details)], "bior3.7", "zero")
    assert_allclose(tsfreq.wavelet_trend(values, "bior3.7", 4), expected[:, :length], atol=1e-5)


def test_moving_average_repeats_the_ends():
    values = normal(30)
    expected = np.convolve(np.pad(values, 2, "edge"), np.ones(5) / 5, "valid")
    assert_allclose(wavelets.moving_average(values, 5), expected, atol=1e-6)


@pytest.mark.parametrize("length", [7, 24, 301])
def test_matrix_transforms_equal_ffts(length):
    values, response = normal(3, length), np.fft.rfft(normal(length), norm="ortho")
    spectrum = np.fft.rfft(values)
    filtered = spectral.spectral_filter(values, jnp.asarray(response))
    assert_allclose(filtered, np.fft.irfft(spectrum * response, length), atol=1e-4)
    assert_allclose(spectral.amplitudes(values), np.abs(spectrum), atol=1e-4)
    cosines = spectral.cosine_series(jnp.asarray(spectrum.real), length)
    assert_allclose(cosines, np.fft.irfft(spectrum.real, length, norm="ortho"), atol=1e-4)


def test_band_mixing_blends_neighbours():
    mixed = spectral.mix_bands(jnp.array([1.0, 2.0, 4.0, 8.0]), jnp.float32(0.5))
    assert_allclose(mixed, [1.5, 2.25, 4.5, 6])


@pytest.mark.parametrize("shape", [(3, 7), (7, 3)])
def test_fast_product_has_the_plain_gradient(shape):
    arguments = normal(2, 5, shape[0]), normal(*shape)
    fast, plain = (
        jax.grad(lambda a, b, f=product: jnp.sin(f(a, b)).sum(), (0, 1))(*arguments)
        for product in (products.matmul, jnp.matmul)
    )
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), fast, plain)


def test_dropout_keeps_the_mean_and_differs_by_seed():
    dropped = np.asarray(noise.dropout(jnp.ones((2, 20_000)), 0.3, jnp.uint32([0, 1]), layer=0))
    assert_allclose(dropped.mean(axis=1), 1, atol=0.02)
    assert_allclose((dropped == 0).mean(axis=1), 0.3, atol=0.01)
    assert abs(np.corrcoef(dropped)[0, 1]) < 0.03


def test_augmentations_change_their_share_of_bins():
    key, values, partners = jax.random.key(0), normal(200, 96), normal(200, 96)

    def same_bins(one, other):
        return np.abs(np.fft.rfft(one - other)) < 1e-3

    assert np.std(tsfreq.time_jitter(key, values) - values) == pytest.approx(0.3, abs=0.01)
    jittered = tsfreq.frequency_jitter(key, values, rate=0.2)
    assert same_bins(jittered, values).mean() == pytest.approx(0.8**2, abs=0.02)
    assert same_bins(jittered, 0).mean() == pytest.approx(0.2 * 0.8, abs=0.02)
    mixed = tsfreq.frequency_mix(key, values, partners, rate=0.2)
    assert (same_bins(mixed, values) | same_bins(mixed, partners)).all()
    assert same_bins(mixed, partners).mean() == pytest.approx(0.2, abs=0.02)
