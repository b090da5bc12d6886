"""Fitting the constants of `Candidates`. notebooks/fit-defaults.ipynb shows its use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...cues.candidates.ballot import EVIDENCE
from ...cues.candidates.constants import Formula, formulas
from ...cues.candidates.features import NAMES
from ...cues.candidates.likeness import CARRIED
from .examples import Example, slices, stacks
from .regression import logistic, rank
from .trials import Trial, carried, seeded

__all__ = ["Example", "Trial", "carried", "fit", "fit_carried", "seeded", "slices", "stacks"]

GOOD = 0.7  # the Dice whose chance the confidence gives
Weights = tuple[float, ...]


def fit(trials: Sequence[Trial]) -> Weights:
    """All the weights, with those of the score and the confidence refitted to trials from `seeded`."""
    ranked = _ranked(formulas(None)["score"], NAMES, [*trials, *map(_first_round, trials)])
    weights = _replaced(None, "score", ranked)
    again = list(seeded([t.example for t in trials if t.example.kind in ("disc", "edge")], weights))
    return _replaced(weights, "confidence", _judged(formulas(None)["confidence"], NAMES + EVIDENCE, again))


def fit_carried(examples: Sequence[Example], weights: Weights | None = None) -> Weights:
    """`weights`, with those that carry an object from slice to slice refitted to labelled stacks."""
    names, present = NAMES + CARRIED, formulas(weights)
    found = _ranked(present["carried score"], names, list(carried(examples, weights)))
    weights = _replaced(weights, "carried score", found)
    found = _judged(present["carried confidence"], names + EVIDENCE, list(carried(examples, weights)))
    return _replaced(weights, "carried confidence", found)


def _first_round(trial: Trial) -> Trial:
    """The survey's own candidates must be ranked well too, since they decide where to look again."""
    rows = trial.features[:, NAMES.index("revisit")] == 0
    return replace(trial, features=trial.features[rows], worths=trial.worths[rows], weight=trial.weight * 0.6)


def _ranked(formula: Formula, names: tuple[str, ...], trials: Sequence[Trial]) -> np.ndarray:
    terms = [formula.terms(trial.features, names) for trial in trials]
    counts = np.array([trial.weight for trial in trials])
    return rank(terms, [trial.worths for trial in trials], counts, formula.weights / 2)


def _judged(formula: Formula, names: tuple[str, ...], trials: Sequence[Trial]) -> np.ndarray:
    terms = formula.terms(np.array([trial.evidence for trial in trials]), names)
    good = np.array([trial.dice >= GOOD for trial in trials])
    return logistic(terms.astype(float), good, np.array([trial.weight for trial in trials]))


def _replaced(weights: Weights | None, name: str, new: np.ndarray) -> Weights:
    parts = (new.round(2) if key == name else formula.weights for key, formula in formulas(weights).items())
    return tuple(np.concatenate(list(parts)).tolist())
