"""Euclidean distance maps in two or three dimensions. Signed ones are positive inside."""

from collections.abc import Sequence

import numpy as np

from ..jit import kernel
from .region import Field, Region, corner_of, encloses, neighbours, union, widened

_FAR = 1e6


def distance_to(mask: np.ndarray) -> np.ndarray:
    """The distance in cells from each cell to the nearest true one, as float32."""
    cells = np.ascontiguousarray(mask, bool).reshape(len(mask), -1)
    squares = _along_first_axis(cells)
    for axis in range(1, mask.ndim):
        _lower_envelope(squares.reshape(-1, mask.shape[axis], int(np.prod(mask.shape[axis + 1 :]))))
    return np.sqrt(squares, out=squares).reshape(mask.shape)


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """The distance to the mask's boundary, which runs midway between cells. The array's edge is not one."""
    return np.where(mask, distance_to(~mask) - np.float32(0.5), np.float32(0.5) - distance_to(mask))


def distance_map(region: Region, margin: int = 2) -> Field:
    """The signed distance to a region's boundary, over its window and `margin` cells more."""
    window = widened(region.window, margin)
    return Field(signed_distance(region.within(window)), corner_of(window))


def redistance(level: np.ndarray) -> np.ndarray:
    """The signed distance to the zero level of `level`, which stays in place to a fraction of a cell."""
    distance = signed_distance(level > 0)
    shape = (1,) * (3 - level.ndim) + level.shape
    _place_zero_level(np.ascontiguousarray(level, np.float32).reshape(shape), distance.reshape(shape))
    return distance


def exclusive(regions: Sequence[Region], by: Sequence[Region] | None = None) -> list[Region]:
    """Give each cell that several regions hold to the one that it lies deepest in, or whose `by` it does.

    A region that another encloses keeps all of its cells.
    """
    kept, by = list(regions), by or regions
    for i, near in enumerate(neighbours(regions)):
        for j in (j for j in near if j > i and regions[i].overlap(regions[j])):
            both = regions[i].without(regions[i].without(regions[j]))
            if encloses(by[i], by[j]) or encloses(by[j], by[i]):
                first = both if by[i].size < by[j].size else Region.empty(both.mask.ndim)
            else:
                window = widened(union([by[i], by[j], both]).window, 1)
                lead = signed_distance(by[i].within(window)) - signed_distance(by[j].within(window))
                first = both.without(Region(lead < 0, corner_of(window)))
            kept[i], kept[j] = kept[i].without(both.without(first)), kept[j].without(first)
    return kept


@kernel
def _along_first_axis(mask: np.ndarray) -> np.ndarray:
    """Squared distance to the nearest true cell of the same column."""
    rows, columns = mask.shape
    out = np.empty((rows, columns), np.float32)
    run = np.full(columns, _FAR, np.float32)
    for y in range(rows):
        for x in range(columns):
            run[x] = np.float32(0) if mask[y, x] else run[x] + np.float32(1)
            out[y, x] = run[x]
    for y in range(rows - 1, -1, -1):
        for x in range(columns):
            run[x] = min(out[y, x], run[x] + np.float32(1))
            out[y, x] = run[x] * run[x]
    return out


@kernel
def _lower_envelope(squares: np.ndarray) -> None:
    """Felzenszwalb and Huttenlocher's pass along the middle axis, in place."""
    n = squares.shape[1]
    apex, lifted, begins = np.empty(n), np.empty(n), np.empty(n + 1)
    for a in range(squares.shape[0]):
        for b in range(squares.shape[2]):
            top = -1
            for i in range(n):
                if squares[a, i, b] > _FAR * _FAR / 2:
                    continue
                height, meets = np.float64(squares[a, i, b]) + i * i, -_FAR * _FAR
                while top >= 0:
                    meets = (height - lifted[top]) / (2 * (i - apex[top]))
                    if meets > begins[top]:
                        break
                    top -= 1
                top += 1
                apex[top], lifted[top], begins[top] = i, height, meets
            if top >= 0:
                begins[top + 1], k = _FAR, 0
                for i in range(n):
                    while begins[k + 1] < i:
                        k += 1
                    squares[a, i, b] = lifted[k] + i * (i - 2 * apex[k])


@kernel
def _place_zero_level(level: np.ndarray, distance: np.ndarray) -> None:
    """Next to the boundary, take the distance from the level and its slope."""
    nz, ny, nx = level.shape
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if abs(distance[z, y, x]) > 0.6:
                    continue
                here = level[z, y, x]
                slope = (
                    _slope(level[max(z - 1, 0), y, x], here, level[min(z + 1, nz - 1), y, x]) ** 2
                    + _slope(level[z, max(y - 1, 0), x], here, level[z, min(y + 1, ny - 1), x]) ** 2
                    + _slope(level[z, y, max(x - 1, 0)], here, level[z, y, min(x + 1, nx - 1)]) ** 2
                )
                distance[z, y, x] = here / np.sqrt(slope + 1e-30)


@kernel
def _slope(before: float, here: float, after: float) -> float:
    """The difference across the zero level where there is one, else the central difference."""
    crossing = max(
        abs(here - before) if (before > 0) != (here > 0) else 0.0,
        abs(here - after) if (after > 0) != (here > 0) else 0.0,
    )
    return crossing if crossing > 0 else (after - before) / 2
