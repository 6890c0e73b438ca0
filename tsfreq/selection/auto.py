"""Which models `auto` tries. `weights` decides among them."""

from typing import Any

import numpy as np

from tsfreq.data.calendar import Calendar
from tsfreq.data.panel import Panel
from tsfreq.data.splits import Split
from tsfreq.models.base import ModelSettings
from tsfreq.models.baselines import NaiveSettings, SeasonalNaiveSettings
from tsfreq.models.extended import ExtendedSettings
from tsfreq.models.ridge import RidgeSettings
from tsfreq.models.timeemb import TimeEmbSettings
from tsfreq.selection.defaults import Candidate, fitting_lookback, usual_lookback
from tsfreq.selection.request import AutoSettings, Request
from tsfreq.training.settings import TrainingSettings

_LONGEST_SHORT, _LONGEST_LONG = 432, 720
_ROWS_FOR_A_NETWORK = 1000  # Training rows, over all series.
# From fewer horizons than this, what a level foretells does not carry from one period to the next.
_HORIZONS_FOR_A_LEVEL = 100

_NETWORK = ExtendedSettings()
# A window's level helps where a series returns to its mean, and misleads where it drifts.
_LEVELLED = ExtendedSettings(by_level=True, dropout=0.3)
_LINEAR = ExtendedSettings(layers=0)
_SIMPLE: list[tuple[ModelSettings, str]] = [(RidgeSettings(), "short"), (RidgeSettings(), "long")]
_MEDIUM = [(_LINEAR, "long"), (_NETWORK, "short"), (_LEVELLED, "long")]
_LEARNED: dict[str, list[Any]] = {
    "low": [(_NETWORK, "short")],
    "medium": _MEDIUM,
    "high": [
        *_MEDIUM,
        (_LINEAR, "short"),
        (ExtendedSettings(hidden=512, layers=3, dropout=0.4), "long"),
        (ExtendedSettings(hidden=512, layers=3, by_level=True), "short"),
        (TimeEmbSettings(), "short"),
    ],
}


def candidates(request: Request, panel: Panel, split: Split, calendar: Calendar) -> list[Candidate]:
    """A fixed list for each effort, so the work is bounded and repeats exactly."""
    horizon, given = request.fit.horizon, request.fit.lookback
    wanted = min(usual_lookback(calendar, horizon), _LONGEST_SHORT)
    wanted_long = max(min(2 * wanted, _LONGEST_LONG), calendar.season)
    lookbacks = {
        "short": given or fitting_lookback(wanted, split, calendar, horizon),
        "long": given or fitting_lookback(wanted_long, split, calendar, horizon),
    }
    learned = _LEARNED[AutoSettings().updated(request.choices).effort]
    validated = (split.train < split.validation).any()
    if np.sum(split.train) < _ROWS_FOR_A_NETWORK or not validated:
        learned = [(_LINEAR, "short")]

    if np.median(split.train) < _HORIZONS_FOR_A_LEVEL * horizon:
        learned = [(each.updated({"by_level": False}), length) for each, length in learned]

    training = TrainingSettings.own(request.choices)
    chosen = dict.fromkeys(
        (settings.for_calendar(calendar), lookbacks[length])
        for settings, length in _SIMPLE + learned
    )
    seasons = {1, calendar.season, calendar.week or 1}
    for season in sorted(seasons):
        if season <= min(given or _LONGEST_LONG * 2, np.median(split.train)):
            chosen[SeasonalNaiveSettings(season) if season > 1 else NaiveSettings(), season] = None
    return [Candidate(settings, lookback, training) for settings, lookback in chosen]
