"""Scoring several methods on the same cases and seeds."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from ..data.case import Case
from ..evolution import Method
from ..metrics.compare import compare
from ..result import Result
from ..segmentation import segment


def score(result: Result, truth: Any) -> dict[str, Any]:
    """A row for a table: the status, the iterations and, if there is a truth, every score."""
    scores = {} if truth is None else compare(result.mask, truth).as_dict()
    return {"status": str(result.status), "iterations": result.iterations, **scores}


def evaluate(cases: Iterable[Case], methods: Sequence[str] | Mapping[str, str | Method]) -> pd.DataFrame:
    """A row of `score` for each case and method, with the CPU time in "ms".

    `methods` are names, or a label for each name or settings object. Each method first runs once untimed,
    to load its compiled code.
    """
    named = methods if isinstance(methods, Mapping) else {name: name for name in methods}
    rows = []
    for number, case in enumerate(cases):
        for label, method in named.items():
            for _ in range(1 if number else 2):
                started = time.process_time()
                result = segment(case.image, case.seed, method)
                ms = 1000 * (time.process_time() - started)
            rows.append(
                {
                    "group": case.group,
                    "case": case.name,
                    "method": label,
                    **score(result, case.truth),
                    "ms": ms,
                }
            )
    return pd.DataFrame(rows)


def by_group(scores: pd.DataFrame, value: str = "dice", *, rows: str | list[str] = "method") -> pd.DataFrame:
    """A column of `evaluate`, averaged in each group. In the overall "mean", all groups count alike."""
    table = scores.pivot_table(value, rows, "group", sort=False)
    return table.assign(mean=table.mean(axis=1))
