"""Euclidean distance maps in two or three dimensions. Signed ones are positive inside."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ..jit import kernel
from ..threads import divided
from .region import Field, Region, corner_of, encloses, neighbours, union, widened

_FAR = 1e6


def distance_to(mask: np.ndarray) -> np.ndarray:
    """The distance in cells from each cell to the nearest true one, as float32."""
    return np.where(mask, np.float32(0), np.sqrt(_squares(mask, inside=False)))


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """The distance to the mask's boundary, which runs midway between cells. The array's edge is not one."""
    distance = np.sqrt(_squares(mask, inside=True)) - np.float32(0.5)
    return np.where(mask, distance, -distance)


def distance_map(region: Region, margin: int = 2) -> Field:
    """The signed distance to a region's boundary, over its window and `margin` cells more."""
    window = widened(region.window, margin)
    return Field(signed_distance(region.within(window)), corner_of(window))


def core_of(region: Region, share: float) -> Region:
    """The cells that are at least `share` as deep as the deepest."""
    depth = distance_map(region, 1)
    return Region.of(depth.values >= share * depth.values.max(), depth.corner)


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


def _squares(mask: np.ndarray, inside: bool) -> np.ndarray:
    """The squared distance from each false cell to the nearest true one; and if `inside`, the reverse too."""
    mask, squares = np.ascontiguousarray(mask, bool), np.empty(mask.shape, np.float32)
    _along_first_axis(mask.reshape(len(mask), -1), squares.reshape(len(mask), -1))

    def along_the_others(rows: slice) -> None:
        for axis in range(1, mask.ndim):
            lines = (-1, mask.shape[axis], prod(mask.shape[axis + 1 :]))
            scratch = np.empty((3, lines[1] + 1))
            _lower_envelope(mask[rows].reshape(lines), squares[rows].reshape(lines), inside, scratch)

    divided(along_the_others, len(mask), mask.size)
    return squares


@kernel
def _along_first_axis(mask: np.ndarray, out: np.ndarray) -> None:
    """The squared distance to the nearest unlike cell of the same column."""
    rows, columns = mask.shape
    one = np.float32(1)
    for x in range(columns):
        out[0, x] = _FAR
    for y in range(1, rows):
        for x in range(columns):
            out[y, x] = out[y - 1, x] + one if mask[y, x] == mask[y - 1, x] else one
    for y in range(rows - 1, 0, -1):
        for x in range(columns):
            below = out[y, x] + one if mask[y, x] == mask[y - 1, x] else one
            out[y - 1, x] = below if below < out[y - 1, x] else out[y - 1, x]
            out[y, x] *= out[y, x]
    for x in range(columns):
        out[0, x] *= out[0, x]


@kernel
def _lower_envelope(mask: np.ndarray, squares: np.ndarray, inside: bool, scratch: np.ndarray) -> None:
    """Felzenszwalb and Huttenlocher's pass along the middle axis, in place.

    Each run of like cells is done by itself, since nothing lies nearer past the unlike cells at its ends.
    """
    n, apex, lifted, begins = squares.shape[1], scratch[0], scratch[1], scratch[2]
    for a in range(squares.shape[0]):
        for b in range(squares.shape[2]):
            stop = 0
            while stop < n:
                start = stop
                while stop < n and mask[a, stop, b] == mask[a, start, b]:
                    stop += 1
                if mask[a, start, b] and not inside:
                    continue
                top = -1
                for i in range(start - (start > 0), stop + (stop < n)):
                    height, meets = np.float64(squares[a, i, b] if start <= i < stop else 0), -_FAR * _FAR
                    if height > _FAR * _FAR / 2:
                        continue
                    while top >= 0:
                        meets = (height + i * i - lifted[top]) / (2 * (i - apex[top]))
                        if meets > begins[top]:
                            break
                        top -= 1
                    top += 1
                    apex[top], lifted[top], begins[top] = i, height + i * i, meets
                begins[top + 1], k = _FAR, 0
                for i in range(start, stop if top >= 0 else start):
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
