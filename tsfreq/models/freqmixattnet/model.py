"""FreqMixAttNet: multi-scale mixing of time and frequency, with contrastive supervision."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from tsfreq.errors import TsfreqError
from tsfreq.models.base import Forecast, GradientSettings, Inputs, Task
from tsfreq.models.calling import ClockField, Windows, as_inputs, with_seeds
from tsfreq.models.freqmixattnet.block import MixingBlock
from tsfreq.models.freqmixattnet.embedding import AdaptiveConvolution, PlainConvolution
from tsfreq.models.layers import Linear, constant, traced_once, uniform
from tsfreq.objectives import contrastive
from tsfreq.objectives.forecast import ForecastLoss
from tsfreq.settings import described, setting
from tsfreq.signal import augment, wavelets
from tsfreq.signal.arrays import AnyArray
from tsfreq.signal.noise import dropout, fold
from tsfreq.signal.norm import InstanceNorm

SCALES = 3
PATCH, COARSEST_PATCH = 16, 12

# The steps of all scales lie end to end along the last axis, finest first.
Encoding = Float[Array, "window series feature scales"]


@described
@dataclasses.dataclass(frozen=True)
class FreqMixAttNetSettings(GradientSettings):
    """FreqMixAttNet. The defaults are the paper's design, with its ETTh1 loss weights.

    Give it to `Forecaster` as the model, or call `build(task)` for the Flax module.

    Example:
        >>> import tsfreq
        >>> list(tsfreq.FreqMixAttNetSettings(base_loss=False).contrast_weights)
        ['pair1', 'pair2']
    """

    name: ClassVar[str] = "freqmixattnet"
    table_steps: ClassVar[int] = 60
    longest_default_lookback: ClassVar[int] = 168  # Attention costs its square.
    training: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.02,
        "batch_size": 128,
        "epochs": 6,
        "patience": 6,
        "hold_epochs": 2,
        "decay": 0.5,
    }

    width: int = setting(16, "Features per time step.", least=1, most=1024)
    heads: int = setting(4, "Attention heads.", least=1, most=1024)
    blocks: int = setting(2, "Number of blocks.", least=1, most=32)
    dropout: float = setting(0.1, "Dropout rate.", least=0, most=0.99)
    attention_dropout: float = setting(0.0, "Dropout rate in attention.", least=0, most=0.99)
    convolution: str = setting("adaptive", "The embedding.", words=("adaptive", "plain"))
    pool_along: str = setting("features", "The embedding's pooling.", words=("features", "patch"))
    decomposition: str = setting("wavelet", "The trend.", words=("wavelet", "moving_average"))
    wavelet: str = setting("bior3.7", "Any discrete wavelet of PyWavelets.")
    wavelet_levels: int = setting(4, "Levels of the wavelet transform.", least=1, most=16)
    average_span: int = setting(25, "Steps in the moving average of the trend.", least=1, most=4096)
    cross_attention: bool = setting(True, "Attend from time to frequency. Off, they are added.")
    band_mixing: bool = setting(False, "Blend adjacent bins before the filter (Eq. 24).")
    literal: bool = setting(False, "Run the transforms on every window, not as matrices.")

    spectral_weight: float = setting(4.0, "Weight of the frequency MAE.", least=0)
    base_loss: bool = setting(True, "Use the instance and temporal contrastive loss.")
    pair_losses: bool = setting(True, "Use the two pair losses.")
    beta1: float = setting(0.017, "Weight of the instance and temporal loss.", least=0)
    beta2: float = setting(0.01, "Weight of the first pair loss.", least=0)
    beta3: float = setting(0.008, "Weight of the second pair loss.", least=0)
    instance_share: float = setting(0.7, "The instance loss's share of beta1.", least=0, most=1)
    temperature: float = setting(1.0, "The temperature of InfoNCE (Eq. 16).", least=1e-6)
    perturb_rate: float = setting(0.1, "Share of bins that a view changes.", least=0, most=1)
    augmentation: str = setting(
        "frequency", "The base loss's second view.", words=("frequency", "time", "mixing")
    )
    contrast_layer: str = setting(
        "predictor", "Where views are compared.", words=("predictor", "encoder", "projection")
    )
    aggregation: str = setting("sum", "How scales are joined for that.", words=("sum", "concat"))
    contrast_windows: int | str = setting(
        16, "Windows of each batch in the contrastive terms.", least=2, words=("all",)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        wavelets.filter_bank(self.wavelet)
        if self.width % self.heads:
            raise TsfreqError(f"--heads ({self.heads}) must divide --width ({self.width}).")

    def build(self, task: Task) -> nn.Module:
        return FreqMixAttNet(self, task)

    def trend_of(self, values: Float[AnyArray, "*window time"]) -> Float[Array, "*window time"]:
        """The trend of Eq. 4, or the ablation's moving average."""
        if self.decomposition == "moving_average":
            return wavelets.moving_average(values, self.average_span, literal=self.literal)
        return wavelets.wavelet_trend(
            values, self.wavelet, self.wavelet_levels, literal=self.literal
        )

    def activations(self, task: Task) -> int:
        lengths = [task.lookback >> scale for scale in range(SCALES)]
        return self.blocks * sum(2 * self.heads * n * n + 16 * self.width * n for n in lengths)

    @property
    def loss(self) -> ForecastLoss:
        # Eq. 14
        return ForecastLoss(mae=1.0, frequency_mae=self.spectral_weight, literal=self.literal)

    @property
    def stopping_loss(self) -> ForecastLoss:
        return self.loss

    @property
    def contrast_weights(self) -> dict[str, float]:
        weights = {  # Eq. 18
            "instance": self.base_loss * self.beta1 * self.instance_share,
            "temporal": self.base_loss * self.beta1 * (1 - self.instance_share),
            "pair1": self.pair_losses * self.beta2,
            "pair2": self.pair_losses * self.beta3,
        }
        return {name: weight for name, weight in weights.items() if weight}

    def contrasted(self, batch_size: int) -> int:
        every = self.contrast_windows == "all"
        return batch_size if every else min(batch_size, int(self.contrast_windows))


class FreqMixAttNet(nn.Module):
    """FreqMixAttNet as a Flax module. Each series is a sequence of its own.

    Its whole loss, with the contrastive terms, is `tsfreq.paper_loss`.

    Args:
        settings: The network's sizes, its variants and the loss's weights.
        task: The lookback, the horizon and the number of series.

    Example:
        >>> import jax, numpy as np, tsfreq
        >>> settings = tsfreq.FreqMixAttNetSettings(width=4, heads=2, blocks=1)
        >>> module = tsfreq.FreqMixAttNet(settings, tsfreq.Task(16, 4, series=3))
        >>> values = np.ones((2, 3, 16), "float32")
        >>> forecast, variables = jax.jit(module.init_with_output)(jax.random.key(0), values)
        >>> forecast.shape
        (2, 3, 4)
    """

    settings: FreqMixAttNetSettings
    task: Task

    def __post_init__(self) -> None:
        if self.task.lookback < 2**SCALES:
            raise TsfreqError(f"freqmixattnet needs a --lookback of at least {2**SCALES}.")
        super().__post_init__()

    def setup(self) -> None:
        settings, task, width = self.settings, self.task, self.settings.width
        self.lengths = [task.lookback >> scale for scale in range(SCALES)]
        self.norm_scale = self.param("norm_scale", constant(1.0), (task.series,))
        self.norm_shift = self.param("norm_shift", constant(0.0), (task.series,))
        if settings.convolution == "adaptive":
            self.embed = AdaptiveConvolution(width, PATCH, settings.pool_along)
            self.embed_coarsest = AdaptiveConvolution(width, COARSEST_PATCH, settings.pool_along)
        else:
            self.embed = self.embed_coarsest = PlainConvolution(width)  # type: ignore[assignment]
        switches = settings.cross_attention, settings.attention_dropout, settings.band_mixing
        self.block = [
            MixingBlock(settings.trend_of, settings.heads, *switches, settings.literal)
            for _ in range(settings.blocks)
        ]
        self.predictor = [Linear(task.horizon) for _ in self.lengths]
        self.projection = self.param("projection", uniform(width**-0.5), (width,))
        self.offset = self.param("offset", uniform(width**-0.5), ())

    def __call__(
        self, windows: Windows, *, train: bool | None = None, **clock: ClockField
    ) -> Forecast:
        """Forecasts each window.

        Args:
            windows: An array `[window, series, lookback]`, or `Inputs`.
            train: Whether to use dropout. By default it is used if `rngs` has "dropout".
            **clock: Accepted as by the other modules, and unused.

        Returns:
            The forecast `[window, series, horizon]`.
        """
        inputs = with_seeds(self, as_inputs(windows, self.task, clock), train)
        if self.is_mutable_collection("intermediates"):  # For `explain`.
            self.sow("intermediates", "trend", self.settings.trend_of(inputs.values))
        return self.decode(inputs, self.encode(inputs))

    def encode(self, inputs: Inputs) -> Encoding:
        """Normalises, pools into scales, embeds each (Eqs. 1 to 3), and mixes (Eqs. 4 to 12)."""
        norm, gain, shift = self._norms(inputs)
        values = (norm.apply(inputs.values) * gain + shift).reshape(-1, self.task.lookback)
        seeds = None if inputs.seeds is None else inputs.seeds.ravel()

        scales = []
        for scale, length in enumerate(self.lengths):
            pooled = values[:, -(length << scale) :].reshape(len(values), length, -1).mean(axis=-1)
            features = (self.embed if scale < SCALES - 1 else self.embed_coarsest)(pooled)
            if seeds is not None:
                # Features lead here, and dropout wants a seed for each feature of each sequence.
                each = fold(seeds[None], jnp.arange(len(features), dtype=jnp.int32)[:, None])
                features = dropout(features, self.settings.dropout, each, layer=scale)
            scales.append(features)
        for number, block in enumerate(self.block):
            # The numbers below `width` went to the features above.
            block_seeds = None if seeds is None else fold(seeds, self.settings.width + number)
            scales = traced_once(block, scales, block_seeds)
        encoding = jnp.concatenate(scales, axis=-1).swapaxes(0, 1)
        return encoding.reshape(*inputs.series.shape, *encoding.shape[1:])

    def decode(self, inputs: Inputs, encoding: Encoding) -> Forecast:
        """Sums the scales' predictions, projects the features away, and undoes the norms."""
        if self.settings.literal:
            prediction = functools.reduce(jnp.add, self.predictions(encoding))  # Eq. 13
            forecast = jnp.einsum("wsfh,f->wsh", prediction, self.projection)
        else:
            forecast = functools.reduce(jnp.add, self.projected_predictions(encoding))
        norm, gain, shift = self._norms(inputs)
        return norm.undo((forecast + self.offset - shift) / gain)

    def predictions(self, encoding: Encoding) -> list[Float[Array, "window series feature step"]]:
        """The terms of Eq. 13: a linear map from each scale's steps to the horizon."""
        scales = self._scales(encoding)
        return [predict(part) for predict, part in zip(self.predictor, scales, strict=True)]

    def projected_predictions(self, encoding: Encoding) -> list[Forecast]:
        """The projection of each of `predictions`, worked out in the cheaper order.

        The projection acts on features and the predictors on time, so the projection can go first.
        """
        projected = self._scales(jnp.einsum("wsft,f->wst", encoding, self.projection))
        # In Eq. 13's order every feature gets a predictor's bias, so it counts `projection.sum()`
        # times. A predictor's result on zeros is that bias.
        extra = self.projection.sum() - 1
        return [
            predict(part) + extra * predict(jnp.zeros_like(part[:1, :1]))
            for predict, part in zip(self.predictor, projected, strict=True)
        ]

    @nn.nowrap
    def views(
        self,
        key: PRNGKeyArray,
        values: Float[Array, "series time"],
        partner: Float[Array, "series time"],
    ) -> Float[Array, "3 series time"]:
        """One window as it is, jittered, and mixed with its partner (Eq. 15)."""
        rate = self.settings.perturb_rate
        if self.settings.augmentation == "time":
            jittered = augment.time_jitter(key, values)
        else:
            jittered = augment.frequency_jitter(key, values, rate=rate)
        mixed = augment.frequency_mix(key, values, partner, rate=rate)
        return jnp.stack([values, jittered, mixed])

    def represent(self, encoding: Encoding) -> Float[Array, "window step joined"]:
        """What the contrastive terms compare, with a window's series side by side as features."""
        settings, parts = self.settings, self._scales(encoding)
        if settings.contrast_layer == "predictor":
            parts = self.predictions(encoding)
        elif settings.contrast_layer == "projection":
            parts = self.projected_predictions(encoding)
        if settings.aggregation == "concat":
            joined = jnp.concatenate(parts, axis=-1)
        else:
            joined = sum((_stretched(part, parts[0].shape[-1]) for part in parts[1:]), parts[0])
        return joined.reshape(len(encoding), -1, joined.shape[-1]).swapaxes(1, 2)

    @nn.nowrap
    def contrast(
        self,
        key: PRNGKeyArray,
        views: Float[Array, "3 window step feature"],
        mean: contrastive.MeanOver = contrastive.mean_over,
    ) -> dict[str, Float[Array, ""]]:
        """Eqs. 16 and 17, on the representations of the three views."""
        original, jittered, mixed = views
        second = mixed if self.settings.augmentation == "mixing" else jittered
        instance, temporal = contrastive.auxiliary_losses(
            key, original, second, mean, temperature=self.settings.temperature
        )
        stranger = jnp.roll(original, 1, axis=0)  # Batches are shuffled, so this one is random.
        return {
            "instance": instance,  # Eq. 16
            "temporal": temporal,
            "pair1": contrastive.pair_loss(mixed, original, jittered, mean),  # Eq. 17
            "pair2": contrastive.pair_loss(mixed, jittered, stranger, mean),
        }

    def _norms(self, inputs: Inputs) -> tuple[InstanceNorm, Array, Array]:
        gain, shift = jnp.stack([self.norm_scale, self.norm_shift])[:, inputs.series]
        return InstanceNorm.of(inputs.values, unbiased=False), gain[..., None], shift[..., None]

    def _scales(self, joined: Float[Array, "*lead time"]) -> list[Array]:
        return jnp.split(joined, [sum(self.lengths[:n]) for n in range(1, SCALES)], axis=-1)


def _stretched(values: Float[Array, "*lead time"], length: int) -> Float[Array, "*lead length"]:
    """Repeats each step to fill `length`, keeping the newest ends together."""
    if values.shape[-1] == length:  # Padding by nothing would still cost in the gradient.
        return values
    repeated = jnp.repeat(values, length // values.shape[-1], axis=-1)
    widths = [(0, 0)] * (values.ndim - 1) + [(length - repeated.shape[-1], 0)]
    return jnp.pad(repeated, widths, mode="edge")
