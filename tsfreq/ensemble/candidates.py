"""Which models `auto` tries, and the weight that each has before any evidence."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from tsfreq.ensemble.lookbacks import fitting_lookback, usual_lookback
from tsfreq.ensemble.random_walks import are_random_walks
from tsfreq.errors import TsfreqError
from tsfreq.members.base import Estimator
from tsfreq.members.chronos2.member import Chronos2Estimator, Chronos2Settings, PretrainedSettings
from tsfreq.members.prior import PriorSettings
from tsfreq.members.table import estimator_of
from tsfreq.models.base import ModelSettings
from tsfreq.models.baselines import NaiveSettings
from tsfreq.models.extended import ExtendedSettings
from tsfreq.models.ridge import RidgeSettings
from tsfreq.runtime.devices import Runtime
from tsfreq.series.calendar import Calendar
from tsfreq.series.panel import Panel
from tsfreq.series.splits import Split
from tsfreq.settings import setting

_LONGEST_SHORT, _LONGEST_LONG = 432, 720
# Training rows over all series, below which a linear map or a network adds nothing to the prior.
_ROWS_FOR_A_MAP, _ROWS_FOR_A_NETWORK = 4000, 10_000
_SHORTEST_FOR_A_NETWORK = 5000  # The rows of a typical series.
# From fewer horizons than this, what a level foretells does not carry from one period to the next.
_HORIZONS_FOR_A_LEVEL = 100
_EFFORTS = {"low": 0.3, "medium": 1.0, "high": 3.0}
_FEWEST_TUNING_STEPS, _MOST_TUNING_STEPS = 16, 128
# The patches that Chronos-2 may read to be scored. Four times as many weigh it no better.
_SCORED_PATCHES = 2**12


@dataclasses.dataclass(frozen=True)
class AutoSettings(PretrainedSettings):
    """How hard `auto` looks."""

    effort: str = setting("medium", "How much auto tries.", words=("low", "medium", "high"))
    pretrained: bool = setting(False, "Add Chronos-2 to auto. It downloads 480 MB, once.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in PretrainedSettings.kinds():
            if not self.pretrained and getattr(self, name) != getattr(PretrainedSettings, name):
                raise TsfreqError(f"--{name} is for Chronos-2. Add --pretrained, or drop it.")


class Candidate(NamedTuple):
    """An estimator, and its share of the default weights."""

    estimator: Estimator
    share: float = 0.0


def affordable(estimator: Estimator, panel: Panel, patches: int = _SCORED_PATCHES) -> Estimator:
    """Chronos-2 costs a thousand times what the others do, so the table sizes its trial."""
    return (
        estimator.within(patches, panel) if isinstance(estimator, Chronos2Estimator) else estimator
    )


class _Entry(NamedTuple):
    """A candidate, before the data gives its `length` of lookback a number of steps."""

    settings: ModelSettings
    length: Literal["short", "long"]
    share: float = 0.0


_RIDGE = _Entry(RidgeSettings(), "long")
# A window's level helps where a series returns to its mean, and misleads where it drifts.
_LEVELLED = _Entry(ExtendedSettings(by_level=True, dropout=0.3), "long", 0.5)
_NETWORKS = {
    "low": [],
    "medium": [_LEVELLED],
    "high": [
        _LEVELLED,
        _Entry(ExtendedSettings(), "short", 0.25),
        _Entry(ExtendedSettings(hidden=512, layers=3, by_level=True), "short"),
    ],
}


@dataclasses.dataclass(frozen=True)
class Auto:
    """One fixed list of candidates for each effort, so the work is bounded and repeats exactly."""

    settings: AutoSettings
    horizon: int
    lookback: int | None
    seed: int
    training: Mapping[str, Any]
    runtime: Runtime

    def candidates(self, panel: Panel, split: Split, calendar: Calendar) -> list[Candidate]:
        own = self._own(panel, split, calendar)
        if not self.settings.pretrained:
            return own
        # It comes first, so it is never dropped, and missing weights stop the fit before any work.
        estimator = self._reading_all(Chronos2Settings().updated(vars(self.settings)))
        estimator = affordable(estimator, panel, int(self._work * _SCORED_PATCHES))
        return [Candidate(estimator, sum(each.share for each in own)), *own]

    @property
    def _work(self) -> float:
        return _EFFORTS[self.settings.effort]

    def _own(self, panel: Panel, split: Split, calendar: Calendar) -> list[Candidate]:
        rows, typical = int(np.sum(split.train)), np.median(split.train)
        plain = self._prior(PriorSettings()).estimator
        if not panel.covariates and are_random_walks(plain, panel.head(split.train), self.runtime):
            return [self._prior(PriorSettings(random_walk=True))]
        prior = self._prior(PriorSettings(self._tuning_steps(int(np.sum(split.validation)))))
        if typical < 4 * self.horizon + (self.lookback or 0) or rows < _ROWS_FOR_A_MAP:
            return [prior]
        plenty = rows >= _ROWS_FOR_A_NETWORK and typical >= _SHORTEST_FOR_A_NETWORK
        networks = _NETWORKS[self.settings.effort] * bool(plenty)
        others = self._sized([_RIDGE, *networks], split, calendar)
        others.append(Candidate(self._estimator(NaiveSettings(), 1)))
        if panel.covariates:  # A member that cannot see them would only dilute their effects.
            others = [each for each in others if each.estimator.settings.uses_covariates]
        return [prior, *others]

    def _tuning_steps(self, rows: int) -> int:
        """As many as the table can teach."""
        steps = round(self._work * min(0.3 * rows**0.5, _MOST_TUNING_STEPS))
        return steps * (steps >= _FEWEST_TUNING_STEPS)

    def _prior(self, settings: PriorSettings) -> Candidate:
        return Candidate(self._reading_all(settings), 1.0)

    def _reading_all(self, settings: ModelSettings) -> Estimator:
        lookback = self.lookback or estimator_of(settings).default_lookback(0)
        return self._estimator(settings, lookback)

    def _sized(self, entries: list[_Entry], split: Split, calendar: Calendar) -> list[Candidate]:
        short = min(usual_lookback(calendar, self.horizon), _LONGEST_SHORT)
        wanted = {"short": short, "long": max(min(2 * short, _LONGEST_LONG), calendar.season)}
        levelled = np.median(split.train) >= _HORIZONS_FOR_A_LEVEL * self.horizon
        chosen: list[Candidate] = []
        for settings, length, share in entries:
            settings = settings if levelled else settings.updated({"by_level": False})
            lookback = self.lookback or fitting_lookback(
                wanted[length], split, calendar, self.horizon
            )
            estimator = self._estimator(settings.for_calendar(calendar), lookback)
            if all(estimator != other.estimator for other in chosen):
                chosen.append(Candidate(estimator, share))
        return chosen

    def _estimator(self, settings: ModelSettings, lookback: int) -> Estimator:
        return estimator_of(settings)(settings, lookback, self.horizon, self.seed, self.training)
