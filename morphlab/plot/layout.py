"""Labelled grids of panels, sized for a printed page."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from .pictures import contours_of

PAGE_WIDTH = 7.2  # inches: two columns of a journal
FONT = 8


def grid(
    rows: int | Sequence[str],
    columns: int | Sequence[str],
    *,
    width: float = PAGE_WIDTH,
    aspect: float = 1.0,
    **options: Any,
) -> tuple[Figure, np.ndarray]:
    """A figure and its 2D array of axes, from counts or labels.

    `aspect` is a panel's height over its width. `options` go to ``plt.subplots``.
    """
    down, across = ([""] * side if isinstance(side, int) else list(side) for side in (rows, columns))
    labels = 0.15 * (1 + max(label.count("\n") for label in down)) * any(down)
    titles = 0.15 * (1 + max(label.count("\n") for label in across)) * any(across)
    height = (width - labels) / len(across) * aspect * len(down) + titles
    figure, axes = plt.subplots(
        len(down), len(across), figsize=(width, height), squeeze=False, layout="constrained", **options
    )
    figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)
    for ax in axes.flat:
        ax.tick_params(labelsize=FONT - 1, length=2)
        for text in (ax.xaxis.label, ax.yaxis.label):
            text.set_size(FONT)
    for ax, label in zip(axes[0], across, strict=True):
        title(ax, label)
    for ax, label in zip(axes[:, 0], down, strict=True):
        ax.set_ylabel(label)
    return figure, axes


def title(axes: Any, *labels: str) -> None:
    """Put a label over each of `axes`, in the size that `grid` uses."""
    for ax, label in zip(np.ravel(axes), labels, strict=True):
        ax.set_title(label, size=FONT, pad=3)


def zoom(axes: Any, around: Any, *, margin: float = 0.5) -> None:
    """Show a square round a mask, result or seed, with `margin` of its width to each side.

    All `axes` that show an image or a map get the same square, inside the first one's image if it fits.
    """
    outlines, showing = contours_of(around), [ax for ax in np.ravel(axes) if ax.images]
    if not outlines or not showing:
        return
    low, high = np.vstack(outlines).min(axis=0), np.vstack(outlines).max(axis=0)
    left, right, bottom, top = showing[0].images[0].get_extent()
    scale = np.array([showing[0].get_aspect(), 1])
    start, end = np.array([top, left]), np.array([bottom, right])
    tight = ((high - low) * scale).max()
    side = max(min(tight * (1 + 2 * margin), ((end - start) * scale).min()), tight) / scale
    corner = np.maximum(np.minimum((low + high - side) / 2, end - side), start)
    for ax in showing:
        ax.set(xlim=(corner[1], corner[1] + side[1]), ylim=(corner[0] + side[0], corner[0]))
