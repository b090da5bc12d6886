"""A pool of scored candidates, and what they agree on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...features.view import Frame, Scene
from ...jit import kernel
from ...shapes.contour import area, resample
from ...shapes.raster import trace
from ...shapes.region import Field
from .polygon import POINTS, vote
from .tile import square_frame

VOTERS = 48
MAJORITY = 0.42  # the share of votes that puts a cell in the object; Dice is best a little under a half


@dataclass(frozen=True, eq=False)
class Pool:
    """Contours in the image's pixels, with a row of features and a score, a log-probability, for each."""

    contours: np.ndarray
    features: np.ndarray
    scores: np.ndarray

    def __add__(self, other: "Pool") -> "Pool":
        return Pool(
            np.concatenate([self.contours, other.contours]),
            np.concatenate([self.features, other.features]),
            np.concatenate([self.scores, other.scores]),
        )

    def __getitem__(self, rows: np.ndarray) -> "Pool":
        return Pool(self.contours[rows], self.features[rows], self.scores[rows])

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def shares(self) -> np.ndarray:
        odds = np.exp(self.scores - self.scores.max())
        return odds / odds.sum()

    @cached_property
    def leaders(self) -> "Pool":
        """The candidates that have a say, best first."""
        order = np.argsort(-self.scores, kind="stable")[:VOTERS]
        return self[order[self.scores[order] > self.scores[order[0]] - 6]]

    def extent(self, scene: Scene) -> tuple[np.ndarray, float]:
        """The middle and the longer side of the box that the leaders mostly agree on."""
        low, high = _box(self.leaders.contours, self.leaders.shares)
        return (low + high) / 2, max(float(((high - low) * scene.spacing).max()), 3.0)

    def frame(self, scene: Scene, side: int, margin: float) -> Frame:
        """A square of `side` cells, `margin` times as wide as the leaders."""
        middle, size = self.extent(scene)
        return square_frame(scene, middle, size * margin / side, side)

    def votes(self, frame: Frame) -> np.ndarray:
        return vote(frame.from_image(self.leaders.contours), self.leaders.shares, frame.shape[0])


def elected(votes: np.ndarray) -> np.ndarray:
    """A map that is positive in the cells with enough votes."""
    return votes - min(MAJORITY, 0.9 * votes.max())


def consensus(votes: np.ndarray) -> np.ndarray:
    """The contour of the largest piece with enough votes."""
    return resample(max(trace(Field(elected(votes), (0, 0))), key=area), POINTS)


@kernel
def _box(contours: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each side lies as far out as a third of the votes reach."""
    box, reach = np.empty((2, 2)), np.empty(len(contours))
    for end in range(2):
        for axis in range(2):
            sign, farthest = 2.0 * end - 1, -np.inf
            for c in range(len(contours)):
                reach[c] = -np.inf
                for i in range(POINTS):
                    reach[c] = max(reach[c], sign * contours[c, i, axis])
            for c in range(len(contours)):
                support = 0.0
                for other in range(len(contours)):
                    support += shares[other] * (reach[other] >= reach[c])
                if support > 1 / 3:
                    farthest = max(farthest, reach[c])
            box[end, axis] = sign * farthest
    return box
