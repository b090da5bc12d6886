"""Arrangements of panels that several of the papers' figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.case import Case
from ..errors import InputError
from ..evolution import Step
from ..result import Result
from ..shapes.contour import area
from .layout import PAGE_WIDTH, grid, zoom
from .panels import density, interior, probability
from .pictures import legend, overlay


def stages(result: Result, count: int = 3) -> list[Step]:
    """The first and last steps of a result's history, and between them steps evenly spaced in area."""
    if not (history := result.history):
        raise InputError("the result has no history; pass history=True to ml.segment")
    areas = np.array([sum(area(contour) for contour in step.contours) for step in history])
    between = np.linspace(areas[0], areas[-1], count)[1:-1]
    return [history[0], *(history[np.abs(areas - size).argmin()] for size in between), history[-1]]


def appearance(step: Step, picture: Any, axes: Sequence[Axes], *, truth: Any = None, note: str = "") -> None:
    """MetaMorphs' row of four panels: the model, its interior, that interior's density, and the map of it."""
    overlay(picture, step, truth=truth, note=note or f"iteration {step.iteration}", ax=axes[0])
    interior(step, picture, ax=axes[1])
    density(step, ax=axes[2])
    # With its scale inside, the plot is as wide as the pictures beside it.
    axes[2].tick_params(axis="y", direction="in", pad=-3, labelsize=6)
    axes[2].set_yticks([tick for tick in axes[2].get_yticks() if 0 < tick < 0.95 * axes[2].get_ylim()[1]])
    for text in axes[2].get_yticklabels():
        text.set_horizontalalignment("left")
    axes[2].get_xticklabels()[-1].set_horizontalalignment("right")
    axes[2].set_box_aspect(1)
    probability(step, ax=axes[3])


def outcome(case: Case, row: Any, *, ax: Axes | None = None, **options: Any) -> None:
    """A case under one row of ``ml.evaluate(..., keep=True)``, with its iterations and Dice."""
    dice = "" if case.truth is None else f", Dice {row.dice:.2f}"
    note = row.status if row.status == "collapsed" else f"{row.iterations} it.{dice}"
    overlay(case.image, row.result, truth=case.truth, note=note, ax=ax, **options)


def gallery(
    cases: Sequence[Case],
    scores: pd.DataFrame,
    titles: Sequence[str],
    *,
    seeds: str | None = "(A) Initial model",
    width: float = PAGE_WIDTH,
    margin: float = 0.5,
    window: tuple[float, float] | None = None,
) -> tuple[Figure, np.ndarray]:
    """A column for each case. The first row shows the `seeds`, and each other one a method's results.

    `scores` come from ``ml.evaluate(cases, methods, keep=True)``.
    """
    if len(titles) != len(cases):
        raise InputError(f"there are {len(cases)} cases but {len(titles)} titles; give each case one")
    methods = dict(iter(scores.groupby("method", sort=False)))
    figure, axes = grid([*([seeds] if seeds else []), *map(str, methods)], titles, width=width)
    for number, (case, column) in enumerate(zip(cases, axes.T, strict=True)):
        if seeds:
            overlay(case.image, seed=case.seed, window=window, ax=column[0])
        for rows, ax in zip(methods.values(), column[bool(seeds) :], strict=True):
            outcome(case, rows.iloc[number], window=window, ax=ax)
        zoom(column, case.seed if case.truth is None else case.truth, margin=margin)
    legend(figure, ("seed", "model", "truth")[not seeds :])
    return figure, axes
