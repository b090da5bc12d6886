"""The fitted constants. `notebooks/fit-defaults.ipynb` finds them, and writes constants.json."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib.resources import files

import numpy as np

from ...errors import InputError


class Formula:
    """A weighted sum of terms. A term is a feature, less its typical value, or a product of two, or 1."""

    def __init__(self, weights: Mapping[str, float], typical: Mapping[str, float]) -> None:
        self.names, self.weights, self.typical = tuple(weights), np.array([*weights.values()], float), typical
        self._bound: dict[Sequence[str], tuple[np.ndarray, np.ndarray]] = {}

    def terms(self, features: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Each term for each row of `features`, whose columns are `names`."""
        if names not in self._bound:
            factors = [[*term.split(" * "), "1"][:2] for term in self.names]
            columns = np.array([[(*names, "1").index(name) for name in pair] for pair in factors]).T
            self._bound[names] = columns, np.array([self.typical.get(name, 0) for name in names], np.float32)
        (first, second), typical = self._bound[names]
        centred = np.ones((len(features), len(names) + 1), np.float32)
        np.subtract(features, typical, out=centred[:, :-1])
        return centred[:, first] * centred[:, second]

    def __call__(self, features: np.ndarray, names: Sequence[str]) -> np.ndarray:
        return self.terms(features, names) @ self.weights


@lru_cache(maxsize=16)
def formulas(weights: tuple[float, ...] | None) -> dict[str, Formula]:
    """The formulas by name, with the shipped weights or with all of `weights` in their place, in order."""
    stored = json.loads(files(__package__).joinpath("constants.json").read_text(encoding="utf-8"))
    tables = stored["formulas"]
    if weights is not None:
        if len(weights) != (count := sum(map(len, tables.values()))) or not np.isfinite(weights).all():
            raise InputError(f"weights must be {count} finite numbers, as from a refit, not {len(weights)}")
        given = iter(weights)
        tables = {name: {term: next(given) for term in table} for name, table in tables.items()}
    return {name: Formula(table, stored["typical"]) for name, table in tables.items()}
