"""Charts of a table of scores, such as `ml.evaluate` returns."""

from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import ErrorbarContainer
from matplotlib.lines import Line2D

from .pictures import COLOURS


def strips(
    scores: pd.DataFrame, value: str = "dice", *, by: str = "method", ax: Axes | None = None
) -> list[PathCollection]:
    """A dot for each case and a bar at their mean, in a row for each value of `by`."""
    ax, dots = ax or plt.gca(), []
    groups = dict(iter(scores.groupby(by, sort=False)[value]))
    for row, (values, colour) in enumerate(zip(groups.values(), cycle(COLOURS))):
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
        dots.append(ax.scatter(values, row + jitter, s=6, color=colour, alpha=0.6, linewidths=0))
        ax.vlines(values.mean(), row - 0.38, row + 0.38, color="black", linewidth=1.2)
    ax.set_yticks(range(len(groups)), list(map(str, groups)), parse_math=False)
    ax.set_ylim(len(groups) - 0.5, -0.5)
    tidy(ax, "x")
    return dots


def curves(
    scores: pd.DataFrame, x: str, value: str = "dice", *, by: str = "method", ax: Axes | None = None
) -> list[Line2D]:
    """The mean of `value` against `x`, as a labelled line for each value of `by`."""
    ax, lines = ax or plt.gca(), []
    # Open markers and dashes, so that lines which coincide can both be seen.
    styles = zip(cycle(COLOURS), cycle("os^vDPX"), cycle(["-", (0, (3, 3))]))
    for (label, rows), (colour, marker, dashes) in zip(scores.groupby(by, sort=False), styles, strict=False):
        means = rows.groupby(x)[value].mean()
        lines += ax.plot(
            means, color=colour, marker=marker, ls=dashes, ms=4, mfc="none", mew=0.8, lw=1.1, label=str(label)
        )
    tidy(ax, "y")
    return lines


def gains(table: pd.DataFrame, *, ax: Axes | None = None) -> ErrorbarContainer:
    """A dot and its interval for each row of `ml.against`."""
    ax, rows = ax or plt.gca(), range(len(table))
    ax.axvline(0, color="0.3", linewidth=0.6)
    spread = np.maximum([table["gain"] - table["low"], table["high"] - table["gain"]], 0)
    bars = ax.errorbar(table["gain"], rows, xerr=spread, fmt="o", markersize=3, color=COLOURS[1], linewidth=1)
    ax.set_yticks(rows, list(map(str, table.index)), parse_math=False)
    ax.set_ylim(len(table) - 0.5, -0.5)
    tidy(ax, "x")
    return bars


def tidy(ax: Axes, axis: str) -> None:
    (ax.xaxis if axis == "x" else ax.yaxis).grid(color="0.9", linewidth=0.5)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
