"""Registering two shapes by their distance maps: a global alignment, then a free-form deformation.

This is the scheme that AVM section 2.2 cites, with the squared difference of the maps as the measure in both
stages. It is summed over a band round the source's contour.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..jit import kernel
from .contour import normals
from .distance import distance_map
from .ffd import SAFE_MOVE, Lattice
from .raster import sample
from .region import Field, Region

BAND = 0.15  # its half-width, as a share of the shape's radius
LATTICE_CELLS = 2.9  # along the longer side of the shape
STEPS = 12
TURNS = np.radians(np.arange(-45, 46, 5.0))
TURN_COST = 0.02  # of the squared path of each point, so that nearly round shapes stay upright


@dataclass(frozen=True, eq=False)
class Shape:
    """A 2D region as its signed distance map, with sample `points` on its contour."""

    points: np.ndarray
    distance: Field
    centre: np.ndarray
    radius: float

    @classmethod
    def of(cls, region: Region, points: np.ndarray) -> Self:
        radius = float(np.sqrt(region.size / np.pi))
        return cls(points, distance_map(region, 2 + int(2 * BAND * radius)), region.centre, radius)


def register(source: Shape, target: Shape) -> np.ndarray:
    """Where each of the source's points lies on the target."""
    offsets = BAND * source.radius * normals(source.points)
    band = np.concatenate([source.points, source.points + offsets, source.points - offsets])
    scale = target.radius / source.radius
    wanted = scale * _read(source.distance.values, band - source.distance.corner)
    level, corner = target.distance.values, target.distance.corner
    aligned = _align(level, scale * (band - source.centre), target.centre - corner, wanted, TURNS)
    window = tuple(slice(0, n) for n in level.shape)
    lattice = Lattice.over(window, max(level.shape) / LATTICE_CELLS)
    weights = lattice.weights(aligned).reshape(len(band), -1)
    moved = _deform(level, aligned, wanted, weights, SAFE_MOVE * lattice.spacing)
    return moved[: len(source.points)] + corner


@kernel
def _read(level: np.ndarray, points: np.ndarray) -> np.ndarray:
    out = np.empty(len(points))
    for i in range(len(points)):
        out[i] = sample(level, points[i, 0], points[i, 1])
    return out


@kernel
def _align(
    level: np.ndarray, arms: np.ndarray, centre: np.ndarray, wanted: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """`arms` about `centre`, at the one of `turns` where `level` is most like `wanted`."""
    best, least = np.empty(arms.shape), np.inf
    for turn in turns:
        points, cosine, sine = np.empty(arms.shape), np.cos(turn), np.sin(turn)
        cost = 0.0
        for i in range(len(arms)):
            points[i, 0] = centre[0] + cosine * arms[i, 0] - sine * arms[i, 1]
            points[i, 1] = centre[1] + sine * arms[i, 0] + cosine * arms[i, 1]
            cost += (sample(level, points[i, 0], points[i, 1]) - wanted[i]) ** 2
            cost += TURN_COST * turn * turn * (arms[i, 0] ** 2 + arms[i, 1] ** 2)
        if cost < least:
            best, least = points, cost
    return best


@kernel
def _deform(
    level: np.ndarray, points: np.ndarray, wanted: np.ndarray, weights: np.ndarray, limit: float
) -> np.ndarray:
    """Descend the squared difference. Each control point takes the weighted mean of its points' pulls."""
    count, controls = weights.shape
    q, moved = np.zeros((2, controls)), points.copy()
    for _ in range(STEPS):
        pull, load = np.zeros((2, controls)), np.full(controls, 1e-3)
        for i in range(count):
            y, x = moved[i, 0], moved[i, 1]
            error = wanted[i] - sample(level, y, x)
            down = error * (sample(level, y + 0.5, x) - sample(level, y - 0.5, x))
            across = error * (sample(level, y, x + 0.5) - sample(level, y, x - 0.5))
            for j in range(controls):
                pull[0, j] += weights[i, j] * down
                pull[1, j] += weights[i, j] * across
                load[j] += weights[i, j]
        for axis in range(2):
            for j in range(controls):
                q[axis, j] = min(max(q[axis, j] + 1.5 * pull[axis, j] / load[j], -limit), limit)
            for i in range(count):
                position = points[i, axis]
                for j in range(controls):
                    position += weights[i, j] * q[axis, j]
                moved[i, axis] = position
    return moved
