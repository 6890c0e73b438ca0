"""The models, and the table that names them."""

from tsfreq.models.backbones import DLinearSettings, LinearSettings, MLPSettings
from tsfreq.models.base import ModelSettings
from tsfreq.models.baselines import NaiveSettings, SeasonalNaiveSettings
from tsfreq.models.extended import ExtendedSettings
from tsfreq.models.freqmixattnet.model import FreqMixAttNetSettings
from tsfreq.models.itransformer import ITransformerSettings
from tsfreq.models.ridge import RidgeSettings
from tsfreq.models.timeemb import TimeEmbSettings

MODELS: dict[str, type[ModelSettings]] = {
    kind.name: kind
    for kind in (
        TimeEmbSettings,
        FreqMixAttNetSettings,
        ExtendedSettings,
        NaiveSettings,
        SeasonalNaiveSettings,
        RidgeSettings,
        LinearSettings,
        MLPSettings,
        DLinearSettings,
        ITransformerSettings,
    )
}


def register(kind: type[ModelSettings]) -> type[ModelSettings]:
    """Adds a model of your own to the table, so that it can be named and its saves loaded."""
    MODELS[kind.name] = kind
    return kind
