"""Each loss against a plain loop written from its formula."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tsfreq
from tsfreq.objectives.contrastive import info_nce, mixup_orders
from tsfreq.runtime import devices

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("horizon", [1, 7, 12])
@pytest.mark.parametrize("full", [False, True])
def test_forecast_loss(horizon, full):
    forecast, targets = RANDOM.normal(size=(2, 4, horizon)).astype(np.float32)
    targets[0, 0] = np.nan
    total = 0
    for one, other in zip(forecast, targets, strict=True):
        error = np.nan_to_num(one - other)
        spectrum = np.fft.fft(error) if full else np.fft.rfft(error)
        total += 2 * (error**2).sum() + 3 * abs(error).sum() + 5 * abs(spectrum).mean() * horizon
    loss = tsfreq.ForecastLoss(mse=2.0, mae=3.0, frequency_mae=5.0, full_spectrum=full)
    value, gradient = jax.jit(jax.value_and_grad(loss))(forecast, targets)
    assert value == pytest.approx(total / (targets.size - 1), rel=1e-5)
    assert gradient[0, 0] == 0
    assert np.isfinite(gradient).all()


def plain_info_nce(first, second, shuffles, tau):
    count, items = len(first), [*first, *second]
    mixed = [
        0.2 * view[i] + 0.8 * view[order[i]]
        for view, order in zip((first, second), shuffles, strict=True)
        for i in range(count)
    ]
    losses = []
    for i, item in enumerate(items):
        rivals = sum(np.exp(item @ other / tau) for other in items[:i] + items[i + 1 :] + mixed)
        losses.append(-np.log(np.exp(item @ items[(i + count) % (2 * count)] / tau) / rivals))
    return np.mean(losses)


@pytest.mark.parametrize("tau", [1.0, 0.4])
def test_instance_and_temporal_losses(tau):
    key, views = jax.random.key(1), RANDOM.normal(size=(2, 3, 5, 4))
    pooled = np.maximum(views[:, :, 0:4:2], views[:, :, 1:4:2])
    instance = temporal = 0
    for (one, other), (windows, steps) in zip(
        (views, pooled), mixup_orders(key, 3, 5), strict=True
    ):
        instance += np.mean(
            [plain_info_nce(one[:, t], other[:, t], windows, tau) for t in range(one.shape[1])]
        )
        temporal += np.mean([plain_info_nce(one[w], other[w], steps, tau) for w in range(3)])
    found = jax.jit(lambda views: tsfreq.auxiliary_losses(key, *views, temperature=tau))(views)
    assert np.array(found) == pytest.approx([instance, temporal], rel=1e-4)


@pytest.mark.parametrize("scale", [1.0, 5.0])  # At 5, a plain exp overflows float32.
def test_info_nce_in_chunks_has_the_slope_of_the_plain_loss(monkeypatch, scale):
    monkeypatch.setattr(devices, "chunk_budget", lambda: 3000)  # Nine groups make five chunks.
    random = np.random.default_rng(3)
    views, direction = scale * random.normal(size=(2, 2, 9, 5, 6))
    shuffles = np.array([random.permutation(5), random.permutation(5)])

    def plain(step):
        groups = zip(*(views + step * direction), strict=True)
        return np.mean([plain_info_nce(*group, shuffles, 0.7) for group in groups])

    def loss(views):
        return devices.Share(1).mean(
            lambda *pair: info_nce(*pair, jnp.array(shuffles), 0.7), *views
        )

    value, gradient = jax.jit(jax.value_and_grad(loss))(views)
    assert value == pytest.approx(plain(0), rel=1e-4)
    slope = (plain(1e-6) - plain(-1e-6)) / 2e-6
    assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-3)


def test_pair_loss():
    anchor, near, far = RANDOM.normal(size=(3, 12, 30, 2))
    hinges = []
    for window in zip(anchor, near, far, strict=True):
        a, n, f = (view / np.linalg.norm(view, axis=1, keepdims=True) for view in window)
        hinges.append(min(max(((a - n) ** 2).sum() - ((a - f) ** 2).sum() + 0.1, 0), 10))
    assert {0, 10} < set(hinges)
    assert jax.jit(tsfreq.pair_loss)(anchor, near, far) == pytest.approx(np.mean(hinges), rel=1e-4)
