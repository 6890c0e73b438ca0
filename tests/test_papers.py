"""Both papers' models against their authors' outputs, and against plain versions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import traverse_util
from numpy.testing import assert_allclose

import tsfreq
from tsfreq.models.attention import attend
from tsfreq.models.freqmixattnet.block import MixingBlock
from tsfreq.models.freqmixattnet.embedding import AdaptiveConvolution
from tsfreq.training.steps import initialiser

RANDOM = np.random.default_rng(0)
SMALL = {"width": 4, "heads": 2, "blocks": 1}


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def test_timeemb_equals_the_authors(reference):
    saved = reference("timeemb")
    names = {(name,): name for name in ("hour_bank", "weekday_bank", "filter_taps")}
    names |= {
        ("backbone", a, b): f"{a}_{b}" for a in ("hidden", "output") for b in ("kernel", "bias")
    }
    params = traverse_util.unflatten_dict({path: saved[name] for path, name in names.items()})
    settings = tsfreq.TimeEmbSettings(hour_slots=24, weekday_bank=True, hidden=32)
    module = settings.build(tsfreq.Task(96, 48, 3))
    inputs = tsfreq.Inputs.of(
        saved["x"].swapaxes(1, 2), hour=saved["hour"], weekday=saved["weekday"]
    )

    def loss(params, inputs):
        forecast = module.apply({"params": params}, inputs)
        return settings.loss(forecast, saved["y"].swapaxes(1, 2)), forecast

    (value, forecast), gradient = jax.jit(jax.value_and_grad(loss, has_aux=True))(params, inputs)
    assert_allclose(forecast.swapaxes(1, 2), saved["forecast"], atol=1e-5)
    assert_allclose(value, saved["loss"], rtol=1e-5)
    for path, found in traverse_util.flatten_dict(gradient).items():
        expected = saved[f"grad_{names[path]}"]
        assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max())


def test_block_equals_the_authors(reference):
    saved = reference("freqmix_block")

    def linear(name):
        return {"kernel": saved[f"{name}_kernel"], "bias": saved[f"{name}_bias"]}

    lengths = (96, 48, 24)
    attention = {
        "query": linear("query"),
        "value": linear("value"),
        "output": linear("attention_out"),
    }
    params = {"attention": attention | {"key": {"kernel": saved["key_kernel"]}}}
    params |= {
        "output": linear("block_out"),
        "trend_0": linear("up_48_96"),
        "trend_1": linear("up_24_48"),
    }
    for scale, length in enumerate(lengths):
        params |= {
            f"time_{scale}": linear(f"time_{length}"),
            f"filter_{scale}": saved[f"filter_{length}"],
        }
    block = MixingBlock(tsfreq.FreqMixAttNetSettings().trend_of, heads=2)
    inputs = [saved[f"input_{length}"].transpose(2, 0, 1) for length in lengths]
    for length, found in zip(
        lengths, jax.jit(block.apply)({"params": params}, inputs), strict=True
    ):
        assert_allclose(found.transpose(1, 2, 0), saved[f"output_{length}"], atol=2e-5)


def test_fast_attention_is_plain_attention():
    def plain(queries, keys, values):
        weights = jax.nn.softmax(jnp.einsum("nhcq,nhck->nhqk", queries, keys))
        return jnp.einsum("nhqk,nhck->nhcq", weights, values)

    arrays = normal(3, 2, 2, 4, 12) * np.float32([30, 1, 1]).reshape(3, 1, 1, 1, 1)
    fast, slow = (
        jax.jit(jax.value_and_grad(lambda a, f=function: jnp.sin(f(*a)).sum()))(arrays)
        for function in (attend, plain)
    )
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=2e-3), fast, slow)


@pytest.mark.parametrize("along", ["features", "patch"])
def test_adaptive_convolution_follows_its_equations(along):
    module, values = AdaptiveConvolution(width=5, patch=4, pool_along=along), normal(1, 10)
    found, variables = jax.jit(module.init_with_output)(jax.random.key(0), values)
    first, second = jax.device_get(variables["params"]["generator"]).values()
    patches = np.pad(values[0], (2, 0)).reshape(3, 4)
    hidden = np.maximum(patches @ first["kernel"] + first["bias"], 0)
    weights = np.exp(np.maximum(hidden @ second["kernel"] + second["bias"], 0)).reshape(3, 5, 4)
    weighted = weights / weights.sum(axis=0) * patches[:, None]
    pooled = np.apply_along_axis(np.convolve, 1 + (along == "patch"), weighted, [1 / 3] * 3, "same")
    assert_allclose(found[:, 0], np.hstack(pooled)[:, 2:], atol=1e-6)


def test_forecast_is_the_projection_of_the_representation():
    settings, task = tsfreq.FreqMixAttNetSettings(**SMALL), tsfreq.Task(24, 5, 1)
    params, values = initialiser(settings, task)(np.uint32(0)), normal(3, 1, 24)

    def both(module, inputs):
        return module(inputs), module.represent(module.encode(inputs))

    apply = jax.jit(lambda p, x: settings.build(task).apply({"params": p}, x, method=both))
    forecast, representation = jax.device_get(apply(params, tsfreq.Inputs.of(values)))
    plain = representation @ np.asarray(params["projection"]) + params["offset"]
    plain = plain * np.sqrt(values.var(axis=-1) + 1e-5) + values.mean(axis=-1)
    assert_allclose(forecast[:, 0], plain, atol=1e-5)


def contrastive_terms(settings, task):
    module = settings.build(task)

    def terms(module, values):
        key = jax.random.key(0)
        views = jax.vmap(module.views, (None, 0, 0), 1)(key, values, values[::-1])
        inputs = tsfreq.Inputs.of(views.reshape(-1, *values.shape[1:]))
        encoding = module.encode(inputs._replace(seeds=jnp.uint32(inputs.series)))
        shown = module.represent(encoding)
        return module.decode(inputs, encoding), module.contrast(
            key, shown.reshape(3, -1, *shown.shape[1:])
        )

    return lambda values: module.init_with_output(jax.random.key(0), values, method=terms)[0]


@pytest.mark.parametrize(
    ("lookback", "horizon", "switches"),
    [
        (36, 1, {"convolution": "plain", "contrast_layer": "encoder"}),
        (100, 7, {"contrast_layer": "encoder", "aggregation": "concat", "augmentation": "time"}),
        (168, 25, {"contrast_layer": "projection", "wavelet": "db4", "wavelet_levels": 2}),
        (336, 97, {"decomposition": "moving_average", "augmentation": "mixing"}),
        (37, 3, {"cross_attention": False, "band_mixing": True, "pool_along": "patch"}),
        (24, 3, {"attention_dropout": 0.2, "aggregation": "concat"}),
    ],
)
def test_every_variant_fits_any_lookback_and_horizon(lookback, horizon, switches):
    settings = tsfreq.FreqMixAttNetSettings(**SMALL | switches)
    function = contrastive_terms(settings, tsfreq.Task(lookback, horizon, 1))
    forecast, terms = jax.eval_shape(function, normal(2, 1, lookback))
    assert forecast.shape == (6, 1, horizon)
    assert {name: term.shape for name, term in terms.items()} == dict.fromkeys(
        settings.contrast_weights, ()
    )


def test_loss_switches_remove_their_terms():
    assert set(tsfreq.FreqMixAttNetSettings(base_loss=False).contrast_weights) == {"pair1", "pair2"}
    assert set(tsfreq.FreqMixAttNetSettings(pair_losses=False).contrast_weights) == {
        "instance",
        "temporal",
    }


@pytest.mark.parametrize(("switch", "gone"), [("bank", "hour_bank"), ("filter", "filter_taps")])
def test_timeemb_ablations_remove_their_part(switch, gone):
    whole, ablated = (
        set(jax.eval_shape(initialiser(settings, tsfreq.Task(24, 5, 2)), np.uint32(0)))
        for settings in (
            tsfreq.TimeEmbSettings(hour_slots=24, **{switch: on}) for on in (True, False)
        )
    )
    assert whole - ablated == {gone}
