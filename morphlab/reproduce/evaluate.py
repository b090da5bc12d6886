"""Scoring several methods on the same cases and seeds."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.case import Case
from ..errors import InputError
from ..evolution import Method
from ..measurements.compare import compare
from ..result import Result
from ..segmentation import segment

Contender = str | Method | Callable[[Case], Result]
RESAMPLES = 2000


def score(result: Result, truth: Any) -> dict[str, Any]:
    """A row for a table: the status, the iterations and, if there is a truth, every score."""
    scores = {} if truth is None else compare(result.mask, truth).as_dict()
    return {"status": str(result.status), "iterations": result.iterations, **scores}


def evaluate(
    cases: Iterable[Case],
    methods: Sequence[str] | Mapping[str, Contender],
    *,
    keep: bool = False,
    warm_up: bool = True,
    **extra: Callable[[Case, Result], Any],
) -> pd.DataFrame:
    """A row of `score` for each case and method, with the CPU time in "ms".

    Parameters
    ----------
    methods
        Names, or a label for each name, settings object, or function from a case to a result.
    keep
        Add a column "result".
    warm_up
        Run each method once untimed, to load its compiled code.
    extra
        More columns, each a function of the case and the result.
    """
    named = methods if isinstance(methods, Mapping) else {name: name for name in methods}
    rows = []
    for number, case in enumerate(cases):
        for label, method in named.items():
            for _ in range(2 if warm_up and not number else 1):
                started = time.process_time()
                result = (
                    method(case)
                    if callable(method)
                    else segment(case.image, case.seed, method, progress=False)
                )
                ms = 1000 * (time.process_time() - started)
            row = {"group": case.group, "case": case.name, "method": label, **score(result, case.truth)}
            row |= {"ms": ms, **{name: column(case, result) for name, column in extra.items()}}
            rows.append(row | {"result": result} if keep else row)
    return pd.DataFrame(rows)


def by_group(scores: pd.DataFrame, value: str = "dice", *, rows: str | list[str] = "method") -> pd.DataFrame:
    """A column of `evaluate`, averaged in each group. In the overall "mean", all groups count alike."""
    table = scores.pivot_table(value, rows, "group", sort=False)
    return table.assign(mean=table.mean(axis=1))


def against(scores: pd.DataFrame, reference: str, value: str = "dice") -> pd.DataFrame:
    """For each other method of `evaluate`, its "gain" over `reference`, as `by_group` averages it.

    "low" and "high" bound a 95% interval, from resampling the cases within each group. "wins" and "losses"
    are the shares of cases on which the method is ahead, or behind, by more than 0.01.
    """
    wide = scores.pivot_table(value, ["group", "case"], "method", sort=False)
    if reference not in wide:
        raise InputError(f"there is no method {reference!r} in the scores; choose from {list(wide)}")
    gains, rng = wide.drop(columns=reference).sub(wide[reference], axis=0), np.random.default_rng(0)
    groups = [rows.to_numpy() for _, rows in gains.groupby("group")]
    draws = np.mean([rng.choice(rows, (RESAMPLES, len(rows))).mean(axis=1) for rows in groups], axis=0)
    low, high = np.percentile(draws, [2.5, 97.5], axis=0)
    table = pd.DataFrame({"gain": gains.groupby("group").mean().mean(), "low": low, "high": high})
    return table.assign(wins=(gains > 0.01).mean(), losses=(gains < -0.01).mean())
