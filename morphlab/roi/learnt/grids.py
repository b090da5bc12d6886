"""The two grids that the networks see an image on: log-polar round a seed, and square round a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...features.view import Frame
from ...shapes.raster import sampled
from ...shapes.region import Field, Region

SIDE, RINGS = 64, 48  # cells along a tile's side, or round a ring; and the number of rings
GROWTH = 0.1  # each ring is about this much wider than the last
EVEN = 7.5  # within this radius the rings are evenly spaced, as pixels hold no finer detail
MARGIN = 1.5  # a tile's width over its object's
LEAST_WIDTH = 14.0  # of a tile, in pixels

ANGLES = (np.arange(SIDE) + 0.5) * 2 * np.pi / SIDE
RADII = EVEN * np.sinh(GROWTH * (np.arange(RINGS) + 0.5))  # up to 430 pixels
_STEPS = GROWTH * np.hypot(RADII, EVEN)
_RAYS = np.stack([np.sin(ANGLES), np.cos(ANGLES)])[:, :, None] * RADII
_CELLS = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
RING_AREAS = (RADII * _STEPS * 2 * np.pi / SIDE).astype(np.float32)  # of one cell


def arcsinh(values: np.ndarray) -> np.ndarray:
    """numpy's own is not vectorised on most processors, and takes three times as long."""
    return np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)


@dataclass(frozen=True, eq=False)
class Rings:
    """Rows are angles round `centre`, and columns are `RADII`, times `scale`.

    A turn or a change of scale is then a shift, so one pass sees an object of any size, in its surroundings.
    `spacing` is the scene's.
    """

    centre: np.ndarray
    scale: float
    spacing: np.ndarray

    @classmethod
    def around(cls, seed: Region, spacing: np.ndarray) -> Rings:
        """The rings that reach well past a seed."""
        return cls(seed.centre, max(1.0, 3 * max(seed.mask.shape) / RADII[-1]), spacing)

    @cached_property
    def points(self) -> np.ndarray:
        """Each cell's y and x in the image, stacked first."""
        return self.centre[:, None, None] + _RAYS * (self.scale / self.spacing)[:, None, None]

    @cached_property
    def widths(self) -> np.ndarray:
        """The height and width in pixels of the cells of each column."""
        return _STEPS * (self.scale / self.spacing)[:, None]

    def at(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """A map over our cells, at `points` of the image."""
        y, x = ((points - self.centre[:, None, None]) * self.spacing[:, None, None]).astype(np.float32)
        rows = np.arctan2(y, x) * np.float32(SIDE / 2 / np.pi) - np.float32(0.5)
        columns = arcsinh(np.sqrt(y * y + x * x) / np.float32(EVEN * self.scale)) / GROWTH - 0.5
        return sampled(np.vstack([values, values[:1]]), rows + np.float32(SIDE) * (rows < 0), columns)


@dataclass(frozen=True, eq=False)
class Tile:
    """Square cells, `width` pixels across in all, round `centre`."""

    centre: np.ndarray
    width: float
    spacing: np.ndarray

    @classmethod
    def around(cls, points: np.ndarray, spacing: np.ndarray, margin: float = MARGIN) -> Tile:
        """The tile that holds `points`, one to a row, with room to spare."""
        low, high = points.min(axis=0), points.max(axis=0)
        return cls(
            (low + high) / 2, max(margin * float(((high - low) * spacing).max()), LEAST_WIDTH), spacing
        )

    @cached_property
    def frame(self) -> Frame:
        step = self.width / SIDE / self.spacing
        return Frame(self.centre - step * (SIDE - 1) / 2, step, (SIDE, SIDE))

    @cached_property
    def points(self) -> np.ndarray:
        return self.centre[:, None, None] + _CELLS * self.frame.step[:, None, None]

    @cached_property
    def widths(self) -> np.ndarray:
        return self.frame.step[:, None].repeat(SIDE, 1)

    def region(self, level: np.ndarray, shape: Sequence[int]) -> Region:
        """The pixels of an image of `shape` at which a map over our cells is positive."""
        return self.frame.region_to_image(Field(level, (0, 0)), shape) if level.max() > 0 else Region.empty()


Grid = Rings | Tile
