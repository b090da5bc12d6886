"""Seeds: what a user marks inside or across an object. Positions are indices, ordered t, z, y, x."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import DIMS, aligned
from .prompt import Kind
from .raster import fill
from .region import Region, corner_of, shape_of, widened

Index = tuple[int, ...]  # a plane's place along the axes before the last two: (), (z,), (t,) or (t, z)
POINT_RADIUS = 1.5


@dataclass(frozen=True)
class Point:
    """A click inside the object. It says nothing of the object's size."""

    position: Sequence[float]


@dataclass(frozen=True)
class Disc:
    """A disc in one slice, with `radius` in pixels."""

    center: Sequence[float]
    radius: float


@dataclass(frozen=True)
class Box:
    """A box in one slice, from two opposite corners that lie a little outside the object."""

    corner: Sequence[float]
    opposite: Sequence[float]


@dataclass(frozen=True, eq=False)
class Polygon:
    """A polygon in one slice."""

    vertices: Sequence[Sequence[float]]


@dataclass(frozen=True, eq=False)
class Mask:
    """The non-zero cells of an array on the image's grid."""

    array: Any


Seed = Point | Disc | Box | Polygon | Mask
KINDS: dict[type, Kind] = {Point: "click", Disc: "disc", Box: "box", Polygon: "polygon"}  # else "mask"


def place(seed: Any, image: xr.DataArray) -> dict[Index, Region]:
    """The seed's pixels in each plane that it touches. A bare array is taken as a `Mask`."""
    sizes = sizes_of(image)
    plane = tuple(sizes.values())[-2:]
    match seed:
        case Point(position):
            placed = _disc(positions([position], sizes, "the seed")[0], POINT_RADIUS, plane)
        case Disc(center, radius):
            if not isinstance(radius, int | float | np.number) or not 0 < radius < np.inf:
                raise InputError(f"the seed has no area: give a positive radius, not {radius!r}")
            placed = _disc(positions([center], sizes, "the seed")[0], float(radius), plane)
        case Box(corner, opposite):
            placed = _box(positions([corner, opposite], sizes, "a corner of the box", inside=False), plane)
        case Polygon(vertices):
            placed = _polygon(positions(vertices, sizes, "the seed polygon", inside=False), sizes)
        case Mask(array) | (np.ndarray() as array) | (xr.DataArray() as array):
            mask = np.nan_to_num(aligned(array, image, "the seed mask")) != 0
            placed = {index: Region.of(mask[index]) for index in np.ndindex(mask.shape[:-2])}
        case _:
            raise InputError(f"{seed!r} is not a seed; use ml.Point, ml.Disc, ml.Box, ml.Polygon or ml.Mask")
    placed = {index: region for index, region in placed.items() if region.size}
    if not placed:
        raise InputError("the seed has no area inside the image: it covers no pixel's centre")
    return placed


def sizes_of(image: xr.DataArray) -> dict[str, int]:
    """The lengths of those axes that a position has an entry for, in its order."""
    return {dim: image.sizes[dim] for dim in DIMS[:4] if dim in image.dims}


def positions(
    points: Any, sizes: dict[str, int], what: str, *, inside: bool = True, between: bool = False
) -> np.ndarray:
    """`points` as float rows, checked against the image. Only y and x may lie off it, if not `inside`.

    With `between`, points that run across the slices may lie between them.
    """
    try:
        rows = np.array(points, float)
    except TypeError, ValueError:
        rows = np.empty(0)
    if rows.ndim != 2 or rows.shape[1] != len(sizes) or not np.isfinite(rows).all():
        shown = points[0] if isinstance(points, list) and len(points) == 1 else points
        raise InputError(f"{what} needs one number for each of ({', '.join(sizes)}), not {shown!r}")
    off = (rows < -0.5) | (rows > np.array(list(sizes.values())) - 0.5)
    if not inside:
        off[:, -2:] = np.abs(rows[:, -2:]) > 1e9
    if off.any():
        limits = ", ".join(f"{dim} 0 to {n - 1}" for dim, n in sizes.items())
        where = ", ".join(f"{value:g}" for value in rows[off.any(axis=1)][0])
        raise InputError(f"{what} at ({where}) lies outside the image, which spans {limits}")
    if (rows[:, : -3 if between and np.ptp(rows[:, -3]) else -2] % 1).any():
        raise InputError(f"{what} must lie in a slice: give whole numbers for {', '.join(list(sizes)[:-2])}")
    # The far border itself would round to a pixel past it.
    return np.minimum(rows, np.array(list(sizes.values())) - 0.501) if inside else rows


def nearest(planes: Iterable[Index], index: Index) -> Index:
    """The plane that is nearest in time, and then along z."""
    return min(planes, key=lambda other: np.abs(np.subtract(other, index)).tolist())


def index_of(position: np.ndarray) -> Index:
    return tuple(int(i) for i in position[:-2])


def disc(center: np.ndarray, radius: float, plane: tuple[int, ...]) -> Region:
    """The pixels of a plane that lie within `radius` of y, x."""
    y, x = center
    window = widened((slice(int(y), int(y) + 1), slice(int(x), int(x) + 1)), int(radius) + 1, plane)
    rows, columns = (np.arange(side.start, side.stop) for side in window)
    return Region.of(np.hypot(rows[:, None] - y, columns - x) <= radius, corner_of(window))


def _disc(center: np.ndarray, radius: float, plane: tuple[int, ...]) -> dict[Index, Region]:
    return {index_of(center): disc(center[-2:], radius, plane)}


def _box(corners: np.ndarray, plane: tuple[int, ...]) -> dict[Index, Region]:
    if (corners[0, :-2] != corners[1, :-2]).any():
        raise InputError("the box's corners must lie in one slice")
    low, high = np.sort(corners[:, -2:], axis=0)
    if (low == high).any():
        raise InputError("the box has no area: give two opposite corners")
    window = widened(tuple(slice(round(a), round(b) + 1) for a, b in zip(low, high, strict=True)), 0, plane)
    return {
        index_of(corners[0]): Region.of(np.ones(np.maximum(shape_of(window), 0), bool), corner_of(window))
    }


def _polygon(vertices: np.ndarray, sizes: dict[str, int]) -> dict[Index, Region]:
    if (vertices[:, :-2] != vertices[0, :-2]).any():
        raise InputError("the seed polygon's vertices must lie in one slice")
    contour, plane = np.ascontiguousarray(vertices[:, -2:]), tuple(sizes.values())[-2:]
    # Both windings count, so that a polygon may be drawn either way round, or cross itself.
    one, other = fill([contour], plane), fill([contour[::-1].copy()], plane)
    return {index_of(vertices[0]): Region.of(one.mask | other.mask, one.corner)}
