"""The third network: the refiner on parallel planes at once, each of which sees its neighbours."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...features.view import Frame, Scene, gap_between
from ...shapes.components import pieces_under
from ...shapes.region import Region
from .grids import SIDE, Tile
from .inputs import TILE_MAPS, show_image
from .refiner import Refined, refined_planes
from .sampling import cover, scaled
from .weights import load_block

USUAL_PLANES, MOST_PLANES = 14, 48  # through a solid
STEPS = (0.14, 0.45)  # the least and the most between planes, in its radii
BEYOND = 2  # planes past each of its ends
LEAST_RADIUS = 5.0  # cells
Outlines = Mapping[int, Region]  # by their plane's index


@dataclass(frozen=True, eq=False)
class Block:
    """`tile` in each of the planes of `volume` that lie across `axis` at `places`, which rise."""

    volume: Scene
    axis: int
    places: np.ndarray
    tile: Tile

    @classmethod
    def around(cls, volume: Scene, axis: int, solid: Region, through: Collection[int] = ()) -> Block:
        """The block that holds a solid with room to spare, and has the planes `through` among its own."""
        low, high = solid.window[axis].start, solid.window[axis].stop - 1
        radius = _radius(solid, axis) / gap_between(volume.spacing, axis)
        step = np.clip((high + 1 - low) / USUAL_PLANES, STEPS[0] * radius, STEPS[1] * radius)
        step = max(round(step), -(-(high + 1 - low) // MOST_PLANES))
        first = low + (min(through, default=(low + high) // 2) - low) % step
        places = np.append(np.arange(first - BEYOND * step, high + BEYOND * step + 1, step), [*through])
        corners = np.delete([solid.corner, np.add(solid.corner, solid.mask.shape)], axis, axis=1) - 0.5
        spacing = np.delete(volume.spacing, axis)
        tile = Tile.around(corners, spacing / np.sqrt(spacing.prod()))
        return cls(volume, axis, np.unique(places.clip(0, volume.shape[axis] - 1)).astype(int), tile)

    def shows(self, solid: Region) -> bool:
        """Whether the solid is thick enough on these cells, which a long, winding one is not."""
        return _radius(solid, self.axis) * SIDE / self.tile.width >= LEAST_RADIUS

    @cached_property
    def depths(self) -> np.ndarray:
        """Where each plane lies along the axis, in cells."""
        return self.places * gap_between(self.volume.spacing, self.axis) * SIDE / self.tile.width

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """As `Sampler.read`, for every plane."""
        flat, planes = self.tile.frame, np.moveaxis(self.volume.values, self.axis, 0)
        shape = np.array(planes.shape[1:3])
        low = np.clip(flat.origin - 2 * flat.step - 1, 0, shape - 1).astype(int)
        high = np.clip(flat.origin + (SIDE + 2) * flat.step + 2, low + 1, shape).astype(int)
        part = Scene(planes[self.places, low[0] : high[0], low[1] : high[1]], (1, 1, 1))
        frame = Frame(
            np.append(0, flat.origin - low), np.append(1, flat.step), (len(self.places), SIDE, SIDE)
        )
        values = part.read(frame, part.colour(np.array([part.shape]) // 2))
        means = np.moveaxis(scaled(values, None)[0], -1, 0)
        slope = np.hypot(*np.gradient(means, axis=(2, 3))).sum(axis=0, keepdims=True)
        inside = cover(self.tile, Region(np.ones(high - low, bool), tuple(low.tolist())))
        return np.concatenate([means, slope]), np.broadcast_to(inside, frame.shape)

    def cover(self, solid: Region) -> np.ndarray:
        return np.array([cover(self.tile, solid.section(self.axis, k)) for k in self.places.tolist()])


def improved(block: Block, solid: Region, outlines: Outlines, bounded: bool = False) -> dict[int, Refined]:
    """By plane, what the network makes of a solid. Pieces that lie apart from it are left out."""
    model = block.cover(solid)
    planes = refined_planes(load_block(), block.tile, block_inputs(block, model, outlines, bounded))
    inside = np.array([(plane.odds > 0) & (bounded or plane.present > 0.5) for plane in planes])
    inside = pieces_under(inside, model > 0.5, least=0)
    return {
        place: replace(plane, odds=np.where(own, plane.odds, -np.abs(plane.odds)))
        for place, plane, own in zip(block.places.tolist(), planes, inside, strict=True)
    }


def _radius(solid: Region, axis: int) -> float:
    """Of a disc as large as the solid's section through a typical voxel."""
    areas = np.count_nonzero(solid.mask, axis=tuple({0, 1, 2} - {axis})).astype(float)
    return float(np.sqrt(areas @ areas / areas.sum() / np.pi))


def block_inputs(block: Block, model: np.ndarray, outlines: Outlines, bounded: bool = False) -> np.ndarray:
    """The refiner's maps for each plane, whose neighbour is the nearest of the `outlines` that were given.

    In place of a seed they show the step between planes, a constant, and whether every plane is known to
    hold the object.
    """
    maps = np.zeros((TILE_MAPS, len(block.places), SIDE, SIDE), np.float32)
    rows = np.flatnonzero(np.isin(block.places, list(outlines)))
    given = np.array([cover(block.tile, outlines[k]) for k in block.places[rows].tolist()])
    show_image(maps, *block.read(), model)
    if len(block.places) > 1:
        maps[9] = np.log1p(np.gradient(block.depths))[:, None, None] - 1.5
    maps[10], maps[11], maps[12] = 1, bounded, model
    if len(rows):
        apart = np.abs(block.depths[:, None] - block.depths[rows])
        nearest = apart.argmin(axis=1)
        maps[16], maps[17], maps[18] = maps[0, rows[nearest]], maps[2, rows[nearest]], given[nearest]
        maps[19] = 0.5 + np.log1p(apart.min(axis=1))[:, None, None] / 2
    return np.ascontiguousarray(np.moveaxis(maps, 0, -1))
