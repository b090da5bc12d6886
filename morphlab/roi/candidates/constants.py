"""The fitted constants. `notebooks/fit-defaults.ipynb` finds them, and writes constants.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.resources import files

import numpy as np

from ...errors import InputError

FORMULAS = ("score", "confidence", "carried score", "carried confidence")
SCORE_UNIT = 20.0  # a score that is itself a feature is divided by this, to be of a size with the others
# A feature counts up to this far from its typical value, so that no formula is stretched far past its data.
FARTHEST = 1.5


@dataclass(frozen=True)
class Formula:
    """A weighted sum of terms. A term is a feature, less its typical value, or a product of two, or 1."""

    weights: Mapping[str, float]
    typical: Mapping[str, float]
    _bound: dict[Sequence[str], tuple[np.ndarray, np.ndarray]] = field(
        default_factory=dict, compare=False, repr=False
    )

    def __call__(self, features: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """The sum for each row of `features`, whose columns are `names`."""
        if names not in self._bound:
            matrix = np.zeros((len(names) + 1,) * 2, np.float32)
            for term, weight in self.weights.items():
                first, second = ((*names, "1").index(name) for name in [*term.split(" * "), "1"][:2])
                matrix[first, second] = weight
            self._bound[names] = matrix, np.array([self.typical.get(name, 0) for name in names], np.float32)
        matrix, typical = self._bound[names]
        factors = centred(features, typical)
        return np.einsum("ij,ij->i", factors @ matrix, factors, dtype=float)


def centred(features: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The factors of terms: each feature less its typical value, and a last column of 1."""
    factors = np.ones((len(features), len(typical) + 1), np.float32)
    np.subtract(features, typical, out=factors[:, :-1])
    return np.maximum(np.minimum(factors, FARTHEST, out=factors), -FARTHEST, out=factors)


@lru_cache(maxsize=16)
def formulas(constants: str | None) -> dict[str, Formula]:
    """The formulas by name, from the text of a file like constants.json, or else from that file."""
    text = (
        files(__package__).joinpath("constants.json").read_text("utf-8") if constants is None else constants
    )
    try:
        stored = json.loads(text)
        return {name: Formula(stored[name]["weights"], stored[name]["typical"]) for name in FORMULAS}
    except (ValueError, TypeError, KeyError):
        raise InputError("constants must be the text of a constants.json, as a refit writes it") from None


def text_of(found: Mapping[str, Formula]) -> str:
    stored = {name: {"weights": f.weights, "typical": f.typical} for name, f in found.items()}
    return json.dumps(stored, indent=1) + "\n"
