"""Simple networks that run alone or behind TimeEmb: `linear`, `mlp` and `dlinear`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
from jaxtyping import Array, Float

from tsfreq.models.base import Forecast, Inputs, Task
from tsfreq.models.layers import MLP, Linear
from tsfreq.models.timeemb import DisentanglingSettings, TimeEmb
from tsfreq.settings import setting
from tsfreq.signal.wavelets import moving_average


@dataclasses.dataclass(frozen=True)
class BackboneSettings(DisentanglingSettings):
    """A network from `[window, series, lookback]` to `[window, series, horizon]`.

    A subclass gives `name` and `backbone`. If `seeded`, the network also receives dropout seeds.
    """

    seeded: ClassVar[bool] = False

    timeemb: bool = setting(False, "Put TimeEmb's banks and filter in front of this model.")

    def backbone(self, task: Task) -> nn.Module:
        raise NotImplementedError

    def build(self, task: Task) -> nn.Module:
        if self.timeemb:
            return TimeEmb(self, task, self.backbone(task), self.seeded)
        return Alone(self.backbone(task), self.seeded)


class Alone(nn.Module):
    """A backbone with nothing in front of it."""

    backbone: nn.Module
    seeded: bool

    def __call__(self, inputs: Inputs) -> Forecast:
        return self.backbone(inputs.values, *((inputs.seeds,) if self.seeded else ()))


@dataclasses.dataclass(frozen=True)
class LinearSettings(BackboneSettings):
    """One linear map over time (Zeng et al. 2023)."""

    name: ClassVar[str] = "linear"

    def backbone(self, task: Task) -> nn.Module:
        return Linear(task.horizon)


@dataclasses.dataclass(frozen=True)
class MLPSettings(BackboneSettings):
    """TimeEmb's own two-layer network."""

    name: ClassVar[str] = "mlp"

    hidden: int = setting(512, "Width of the hidden layer.", least=1, most=16384)

    def backbone(self, task: Task) -> nn.Module:
        return MLP(self.hidden, task.horizon)

    def activations(self, task: Task) -> int:
        return 2 * self.hidden + super().activations(task)


@dataclasses.dataclass(frozen=True)
class DLinearSettings(BackboneSettings):
    """One linear map for the trend and one for the rest (Zeng et al. 2023)."""

    name: ClassVar[str] = "dlinear"
    training: ClassVar[Mapping[str, Any]] = {
        "batch_size": 32,
        "epochs": 10,
        "patience": 3,
        "hold_epochs": 2,
        "decay": 0.5,
    }

    average_span: int = setting(25, "Steps in the moving average of the trend.", least=1, most=4096)

    def backbone(self, task: Task) -> nn.Module:
        return DLinear(self.average_span, task.horizon)


class DLinear(nn.Module):
    """The network of `DLinearSettings`."""

    span: int
    horizon: int

    @nn.compact
    def __call__(self, values: Float[Array, "*window time"]) -> Float[Array, "*window step"]:
        trend = moving_average(values, self.span)
        season = Linear(self.horizon, name="season")(values - trend)
        return season + Linear(self.horizon, name="trend")(trend)
