"""The third network: from short-axis slices to the two ventricles and the myocardium.

It first sees a wide tile round the click. That gives the heart's `Pose`, in which it then sees each slice.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...features.view import Frame, Scene
from ...shapes.raster import sampled
from .inputs import ranks, windowed
from .network import Network

SIDE = 96  # cells along the tile
MAPS = 9
WIDE = 230.0  # mm across the tile round a click, unless the image is smaller
MARGIN = 1.28  # a posed tile's width over the heart's
NEIGHBOURS = np.arange(-2, 3)
STEP = 1 / 15  # of a posed tile's width, between the neighbouring slices that are shown
CELLS = np.indices((SIDE, SIDE), np.float32) - np.float32(SIDE - 1) / 2


@dataclass(frozen=True, eq=False)
class Pose:
    """A square tile, `width` mm across, on a stack with `spacing`.

    Attributes
    ----------
    centre
        In pixels.
    turn
        The angle of the tile's rows. Once posed, they run from the right ventricle to the left.
    middle, up
        The slice of the heart's centroid, and the way to the base: 1 or -1, or 0 if that is not known yet.
    """

    spacing: np.ndarray
    centre: np.ndarray
    width: float
    turn: float = 0.0
    middle: float = 0.0
    up: int = 0

    @cached_property
    def matrix(self) -> np.ndarray:
        """From a step between cells to one between pixels."""
        cos, sin = np.cos(self.turn), np.sin(self.turn)
        return np.array([[cos, sin], [-sin, cos]]) * (self.width / SIDE) / self.spacing[1:, None]

    def to_image(self, cells: np.ndarray) -> np.ndarray:
        """The pixels at offsets from the tile's centre. Both have y and x stacked first."""
        return (np.tensordot(self.matrix, cells, 1).T + self.centre).T

    def neighbours(self, z: int, count: int) -> np.ndarray:
        """The slices that are shown with `z`, towards the base. The stack's ends repeat."""
        gap = self.width * STEP * (1 if self.up else 0.6)
        return np.clip(z + NEIGHBOURS * max(round(gap / self.spacing[0]), 1) * (self.up or 1), 0, count - 1)

    def height(self, z: int) -> float:
        return self.up * (z - self.middle) * self.spacing[0] / self.width

    def fitted(self, left: np.ndarray, right: np.ndarray, up: int) -> Pose:
        """The pose of a heart whose ventricles, with the left one's wall, cover these cells of our slices."""
        sides = [
            CELLS.reshape(2, -1) @ part.sum(axis=0).ravel() / max(part.sum(), 1) for part in (left, right)
        ]
        turn = np.arctan2(*(sides[0] - sides[1])) if right.any() else 0.0
        axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        reach = axes @ CELLS[:, (left | right).any(axis=0)]
        low, high = reach.min(axis=1) - 0.5, reach.max(axis=1) + 0.5
        areas = left.sum(axis=(1, 2))
        return Pose(
            self.spacing,
            self.to_image(axes.T @ (low + high) / 2),
            float(MARGIN * (high - low).max() * self.width / SIDE),
            float(self.turn + turn),
            float(areas @ np.arange(len(areas)) / areas.sum()),
            up,
        )


def tiles(volume: Scene, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each slice at `points`, and which of those lie in the image."""
    last = np.array(volume.shape[1:]) - 1
    low, high = (np.clip(end(points, axis=(1, 2)), 0, last) for end in (np.min, np.max))
    low, high = np.floor(low), np.ceil(high)
    # Pixels that are far finer than the cells are averaged first.
    step = np.maximum((high - low) / SIDE / 2, 1)
    frame = Frame(
        np.array([0, *low]),
        np.array([1, *step]),
        (volume.shape[0], *((high - low) // step + 1).astype(int).tolist()),
    )
    values = volume.read(frame).mean(axis=-1)
    rows, columns = ((points.T - low) / step).T.astype(np.float32, order="C")
    return np.array([sampled(plane, rows, columns) for plane in values]), within(points, volume.shape[1:])


def within(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return (np.abs(points[0] + 0.5 - shape[0] / 2) <= shape[0] / 2) & (
        np.abs(points[1] + 0.5 - shape[1] / 2) <= shape[1] / 2
    )


def heart_inputs(planes: np.ndarray, inside: np.ndarray, pose: Pose, z: int) -> np.ndarray:
    """The maps for slice `z`, from its `Pose.neighbours`."""
    maps = np.zeros((MAPS, SIDE, SIDE), np.float32)
    known = np.zeros(planes.shape, bool)
    known[1:-1, ::2, ::2] = inside[::2, ::2]
    if known.any() and (grey := windowed(planes, known)) is not None:
        maps[:5], maps[5] = 2 * grey - 1, 2 * ranks(grey[2], inside) - 1
        maps[:6] *= inside
    maps[6], maps[7], maps[8] = np.clip(4 * pose.height(z), -2.5, 2.5), abs(pose.up), inside
    return np.ascontiguousarray(maps.transpose(1, 2, 0))


def predicted(
    network: Network, planes: np.ndarray, inside: np.ndarray, pose: Pose, z: int, mirrored: bool = False
) -> tuple[np.ndarray, float]:
    """The chances of background, RV, myocardium and LV in slice `z`; and the log odds that `up` is 1."""
    step = -1 if mirrored else 1
    odds, [up] = network(heart_inputs(planes[pose.neighbours(z, len(planes))], inside, pose, z)[::step])
    chances = np.exp(odds - odds.max(axis=0))[:, ::step]
    chances[1:] *= inside
    chances[0] += np.float32(1e-9)
    return chances / chances.sum(axis=0), float(up)


def evidence(chances: np.ndarray) -> np.ndarray:
    """What a part's confidence is a logistic function of: its soft Dice with itself, and a constant."""
    held = chances > 0.5
    soft = np.clip(2 * chances[held].sum() / (chances.sum() + held.sum() + 1e-6), 0.02, 0.99)
    return np.array([np.log(soft / (1 - soft)), 1])
