"""What all pictures share. They are plain `Figure`s, so no window opens and no state is kept."""

import os
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tsfreq import atomic

GREY, BLUE, ORANGE = "#444444", "#1f6fb4", "#e07b1a"


def panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, np.ndarray]:
    """A figure with a grid of axes, each about `width` by `height` inches."""
    figure = Figure(figsize=(columns * width, rows * height + 0.5), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False)
    for each in axes.flat:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=8)
    return figure, axes


def literal(name: object) -> str:
    """A user's name as a label: shortened, printable, and never read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return (text if len(text) <= 48 else text[:47] + "…").replace("$", r"\$")


def save(figure: Figure, path: str | os.PathLike) -> Path:
    path = Path(path).expanduser()
    with atomic.replacing(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(partial, dpi=110, format=path.suffix[1:].lower() or "png")
    return path
