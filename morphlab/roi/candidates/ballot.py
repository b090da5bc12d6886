"""What the vote says besides its winner: the runners-up, and how far to trust it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...features.view import Scene
from ...shapes.raster import trace
from ...shapes.region import Field, Region
from .constants import SCORE_UNIT, Formula
from .features import NAMES
from .likeness import CARRIED
from .polygon import vote
from .pool import Pool, elected
from .tile import square_frame

EVIDENCE = ("discord", "best score")
ALIKE = 0.85  # candidates with this Dice are one alternative
MOST_ALTERNATIVES = 8
CONSIDERED = 80
NOISE = ((0.65, -1.0), (0.85, 3.0))  # results in pure noise have more overlap and a lower score than one pair


@dataclass(frozen=True, eq=False)
class Ballot:
    """The `Ranking` of `Candidates`.

    Attributes
    ----------
    pool
        Every candidate, scored without regard to corrections.
    voters
        Those that the ROI came from.
    discord
        How much the voters disagree: 0 if they are one shape.
    """

    scene: Scene
    formulas: Mapping[str, Formula]
    pool: Pool
    voters: Pool
    discord: float
    carried: bool

    @cached_property
    def evidence(self) -> np.ndarray:
        """The one row that the confidence comes from: the voters' mean features, then `EVIDENCE`."""
        return np.append(
            self.voters.shares @ self.voters.features, (self.discord, self.voters.scores[0] / SCORE_UNIT)
        )[None]

    def confidence(self, found: Region) -> float:
        formula = self.formulas["carried confidence" if self.carried else "confidence"]
        odds = formula(self.evidence, self._names)[0]
        return float(0.5 + 0.5 * np.tanh(odds / 2))

    @property
    def unbounded(self) -> bool:
        """Whether the outside looks like the inside, and the boundary scores no better than one in noise."""
        facts = dict(zip(self._names, self.evidence[0].tolist(), strict=True))
        score = SCORE_UNIT * facts.get("score", facts["best score"])
        return any(facts["overlap"] > overlap and score < most for overlap, most in NOISE)

    @property
    def _names(self) -> tuple[str, ...]:
        return NAMES + CARRIED * self.carried + EVIDENCE

    def alternatives(self) -> list[tuple[list[np.ndarray], float]]:
        found = []
        for rows in [] if self.carried else parties(self.scene, self.pool):
            frame = (party := self.pool[rows]).frame(self.scene, 64, 1.3)
            contours = trace(Field(elected(party.votes(frame)), (0, 0)))
            found.append(([frame.to_image(c) for c in contours], float(self.pool.shares[rows].sum())))
        return found


def parties(scene: Scene, pool: Pool) -> list[np.ndarray]:
    """The rows of each group of like candidates that differs from the consensus, likeliest group first."""
    rows = np.argsort(-pool.scores, kind="stable")[:CONSIDERED]
    middle, size = pool.extent(scene)
    frame = square_frame(scene, middle, 3 * size / 64)
    shapes = [vote(frame.from_image(pool.contours[[row]]), np.ones(1), 64).ravel() > 0.5 for row in rows]
    masks = np.array([elected(pool.votes(frame)).ravel() > 0, *shapes], np.float32)
    shared = masks @ masks.T
    alike = 2 * shared >= ALIKE * np.add.outer(shared.diagonal(), shared.diagonal())
    free, groups = ~alike[0], []
    while free.any():
        members = free & alike[free.argmax()]
        groups.append(rows[members[1:]])
        free &= ~members
    return sorted(groups, key=lambda group: -pool.shares[group].sum())[:MOST_ALTERNATIVES]


def chosen(scene: Scene, pool: Pool, candidate: int) -> Pool:
    """The whole pool for candidate 0, and the k-th party for candidate k."""
    if not candidate:
        return pool
    groups = parties(scene, pool)
    if candidate > len(groups):
        raise InputError(f"there is no candidate {candidate}; this seed has 0 to {len(groups)}")
    return pool[groups[candidate - 1]]
