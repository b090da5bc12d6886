"""Energy terms: small functions from a `State` to a cost. These are the papers'; see docs/terms.md."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..settings import Settings
from .costs import Boundary, Cost, Interior, Match
from .state import State

__all__ = ["Boundary", "Interior", "Match", "State", "Term"]
__all__ += ["boundary", "edge_distance", "gradient", "interior", "likelihood", "region", "roi"]

FLOOR = 0.5  # added to the likelihood, whose peak is 1, so that its logarithm is bounded
Function = Callable[[State], Cost]


def gradient(state: State) -> Cost:
    """AVM's Eq. 4, first form: minus the squared gradient.

    It levels off at the strong edges near the model.
    """
    strength = state.edge_strength
    sample = np.sort(strength.ravel()[:: strength.size // 2048 | 1])
    return Boundary(-2 * strength / (strength + sample[len(sample) * 19 // 20] + np.float32(1)))


def edge_distance(state: State) -> Cost:
    """AVM's Eq. 4, second form: the squared distance to the nearest edge, growing linearly far away."""
    near = np.minimum(state.edge_distance, 2)
    return Boundary(near * (state.edge_distance - near / 2) / 2)


def region(state: State) -> Cost:
    """AVM's Eq. 8. It is zero on the contour, but its gradient is this one's: the ROI's signed distance."""
    return Interior(-state.roi)


def interior(state: State) -> Cost:
    """MetaMorphs' Eq. 5."""
    return Match(state.edge_distance)


def boundary(state: State) -> Cost:
    """MetaMorphs' Eq. 6."""
    return Boundary(state.edge_distance, squared=True)


def roi(state: State) -> Cost:
    """MetaMorphs' Eq. 8."""
    return Match(state.roi)


def likelihood(state: State) -> Cost:
    """MetaMorphs' Eq. 9."""
    return Boundary(np.log((1 + FLOOR) / (state.likelihood + FLOOR)))


OURS = {f.__name__: f for f in (gradient, edge_distance, region, interior, boundary, roi, likelihood)}
KNOWN: dict[str, Function] = dict(OURS)  # all that a log may name: those that this process has used


@dataclass(frozen=True)
class Term(Settings):
    """A term's function and its weight.

    At 1, a cost of 1 counts about as much as a cell's distance from the ROI.
    """

    function: Function
    weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.function) or isinstance(self.function, type):
            raise InputError(f"a term must be a function of the model's state, not {self.function!r}")
        if OURS.get(self.name, self.function) is not self.function:
            raise InputError(f"the papers have a term named {self.name!r}; give yours another name")
        KNOWN[self.name] = self.function

    def __repr__(self) -> str:
        return self.name + f" x {self.weight:g}" * (self.weight != 1)

    @property
    def name(self) -> str:
        named = getattr(self.function, "func", self.function)  # a partial has no name of its own
        return getattr(named, "__name__", type(named).__name__)

    def __call__(self, state: State) -> Cost:
        cost = self.function(state)
        if not isinstance(cost, Cost):
            raise InputError(
                f"the term {self.name} must return a Boundary, Interior or Match, not {reprlib.repr(cost)}"
            )
        if np.shape(cost.values) != state.grey.shape or not np.isfinite(cost.values).all():
            raise InputError(
                f"the term {self.name} must give a finite map of the state's shape, {state.grey.shape}"
            )
        return type(cost)(**{**vars(cost), "values": np.asarray(cost.values, np.float32)})


def checked_terms(given: Any) -> tuple[Term, ...]:
    listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    terms = tuple(one if isinstance(one, Term) else Term(one) for one in listed)
    if len({term.name for term in terms}) < len(terms):
        raise InputError(f"each term needs a name of its own, not {', '.join(term.name for term in terms)}")
    return terms
