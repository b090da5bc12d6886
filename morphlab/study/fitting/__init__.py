"""Fitting the constants of `Candidates`. notebooks/fit-defaults.ipynb shows its use."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from ...roi.candidates.ballot import EVIDENCE
from ...roi.candidates.constants import Formula, centred, formulas, text_of
from ...roi.candidates.features import NAMES
from ...roi.candidates.likeness import CARRIED
from .examples import Example, slices, stacks
from .regression import Contests
from .trials import Trial, carried, seeded

__all__ = ["Example", "Trial", "carried", "fit", "fit_carried", "seeded", "slices", "stacks"]

GOOD = 0.7  # the Dice whose chance the confidence gives
HEDGE = 0.7  # on new images a fitted score is too sure of itself, and a flatter vote does better
SIGNED = ("dark", "mean", "outside")  # too few stacks are dark to learn from these
TERMS = {"score": 64, "confidence": 5, "carried score": 14, "carried confidence": 7}


def fit(trials: Sequence[Trial], constants: str | None = None) -> str:
    """`constants`, with the score and the confidence found anew from the trials that `seeded` gave."""
    score = _ranking([*trials, *map(_first_round, trials)], NAMES, _terms(NAMES, ()), TERMS["score"])
    hedged = {term: round(HEDGE * weight, 2) for term, weight in score.weights.items()}
    found = formulas(constants) | {"score": Formula(hedged, score.typical)}
    again = seeded([t.example for t in trials if t.example.kind in ("disc", "edge", "tiny")], text_of(found))
    return text_of(found | {"confidence": _judging(list(again), NAMES + EVIDENCE, TERMS["confidence"])})


def fit_carried(examples: Sequence[Example], constants: str | None = None) -> str:
    """`constants`, with the formulas that carry an object from slice to slice found anew from stacks."""
    names, found = NAMES + CARRIED, dict(formulas(constants))
    found["carried score"] = _ranking(
        list(carried(examples, constants)), names, _terms(names, SIGNED), TERMS["carried score"]
    )
    again = list(carried(examples, text_of(found)))
    found["carried confidence"] = _judging(again, names + EVIDENCE, TERMS["carried confidence"])
    return text_of(found)


def _first_round(trial: Trial) -> Trial:
    """The survey's own candidates must be ranked well too, since they decide where to look again."""
    rows = trial.features[:, NAMES.index("revisit")] == 0
    return replace(trial, features=trial.features[rows], worths=trial.worths[rows], weight=trial.weight * 0.6)


def _terms(names: tuple[str, ...], barred: tuple[str, ...]) -> np.ndarray:
    """Every feature, and every product of two, as pairs of columns. The last column holds 1."""
    columns = [column for column, name in enumerate((*names, "1")) if name not in barred]
    return np.array(list(combinations_with_replacement(columns, 2))[:-1])


def _ranking(trials: Sequence[Trial], names: tuple[str, ...], terms: np.ndarray, count: int) -> Formula:
    """A score under which good candidates win. A feature's typical value is its mean over the best ones."""
    counts = np.array([trial.weight for trial in trials])
    typical = np.average([t.features[t.worths.argmax()] for t in trials], axis=0, weights=counts).round(2)
    contests = Contests([centred(t.features, typical) for t in trials], [t.worths for t in trials], counts)
    return _formula(contests, terms, count, names, typical)


def _judging(trials: Sequence[Trial], names: tuple[str, ...], count: int) -> Formula:
    """The log odds of a good result: a logistic regression, as a contest against a row of zeros."""
    evidence, counts = np.array([t.evidence for t in trials]), np.array([t.weight for t in trials])
    typical = np.average(evidence, axis=0, weights=counts).round(2)
    factors = [np.array([row, 0 * row]) for row in centred(evidence, typical)]
    worths = [np.array([t.dice >= GOOD, t.dice < GOOD], np.float32) for t in trials]
    plain = np.array([(k, len(names)) for k, name in enumerate((*names, "1")) if name not in SIGNED])
    return _formula(Contests(factors, worths, counts), plain, count, names, typical)


def _formula(
    contests: Contests, terms: np.ndarray, count: int, names: tuple[str, ...], typical: np.ndarray
) -> Formula:
    weights: dict[str, float] = {}
    used: dict[str, float] = {}
    for row, weight in contests.choose(terms, count).items():
        columns = [column for column in terms[row] if column < len(names)]
        weights[" * ".join(names[column] for column in columns) or "1"] = round(weight, 2)
        used |= {names[column]: round(float(typical[column]), 2) for column in columns}
    return Formula(weights, used)
