"""Between contours and cells.

Cell centres lie at whole numbers. A cell belongs to a shape if its centre does, and the boundary of a mask
runs midway between cells, so `fill(outline(region))` gives the region back.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np

from ..jit import kernel
from .region import Field, Region, corner_of, widened


def fill(contours: Sequence[np.ndarray], shape: Sequence[int]) -> Region:
    """The cells of an array of `shape` that lie in an outer contour and not in a hole."""
    if not len(contours):
        return Region.empty()
    rows, columns = (contours[0] if len(contours) == 1 else np.concatenate(contours)).T
    top, left, bottom, right = map(ceil, (rows.min(), columns.min(), rows.max(), columns.max()))
    top, left, bottom, right = max(top, 0), max(left, 0), min(bottom, shape[0]), min(right, shape[1])
    if top >= bottom or left >= right:
        return Region.empty()
    crossings = np.zeros((bottom - top, right - left + 1), np.int8)
    for contour in contours:
        _mark_crossings(contour, top, left, crossings)
    return Region(crossings[:, :-1].cumsum(axis=1, dtype=np.int8) > 0, (top, left))


def trace(level: Field) -> list[np.ndarray]:
    """The contours on which `level` is zero, round its positive cells. The window's edge closes them."""
    points, ends = _march(np.ascontiguousarray(level.values, np.float32))
    points += level.corner
    return [points[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]


def outline(region: Region) -> list[np.ndarray]:
    """The contours of a region, with the cells' staircase smoothed as far as the cells allow."""
    window = widened(region.window, 2)
    mask = region.within(window)
    level = np.where(mask, np.float32(1), np.float32(-1))
    for axis in (0, 1):
        level = (np.roll(level, 1, axis) + 2 * level + np.roll(level, -1, axis)) / 4
    level = np.where(mask, np.maximum(level, 0.125), np.minimum(level, -0.125))
    return trace(Field(level, corner_of(window)))


@kernel
def sample(values: np.ndarray, y: float, x: float) -> float:
    """A 2D array between its cells, bilinearly. Beyond the edge, the edge's value."""
    rows, columns = values.shape
    y, x = min(max(y, 0.0), rows - 1.0), min(max(x, 0.0), columns - 1.0)
    row, column = int(y), int(x)
    v, u = y - row, x - column
    # Unsigned indices spare numba its check for negative ones.
    y0, y1 = np.uint64(row), np.uint64(min(row + 1, rows - 1))
    x0, x1 = np.uint64(column), np.uint64(min(column + 1, columns - 1))
    upper = values[y0, x0] + u * (values[y0, x1] - values[y0, x0])
    return upper + v * (values[y1, x0] + u * (values[y1, x1] - values[y1, x0]) - upper)


def read_at(field: Field, points: np.ndarray) -> np.ndarray:
    """A 2D or 3D map at `points`: linear between cells, and constant past its edge."""
    values = np.ascontiguousarray(field.values, np.float32)
    if values.ndim == 3:
        return _trilinear(values, points, *field.corner)
    rows, columns = (points - field.corner).T.astype(np.float32, order="C")
    return sampled(values, rows[None], columns[None])[0]


@kernel
def sampled(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out = np.empty(rows.shape, np.float32)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            out[i, j] = sample(values, float(rows[i, j]), float(columns[i, j]))
    return out


@kernel
def _trilinear(values: np.ndarray, points: np.ndarray, front: int, top: int, left: int) -> np.ndarray:
    nz, ny, nx = values.shape
    out = np.empty(len(points), np.float32)
    for i in range(len(points)):
        z = min(max(points[i, 0] - front, 0.0), nz - 1.0)
        y = min(max(points[i, 1] - top, 0.0), ny - 1.0)
        x = min(max(points[i, 2] - left, 0.0), nx - 1.0)
        a, b, c = int(z), int(y), int(x)
        d, e, f = min(a + 1, nz - 1), min(b + 1, ny - 1), min(c + 1, nx - 1)
        z, y, x = z - a, y - b, x - c
        near = (1 - y) * ((1 - x) * values[a, b, c] + x * values[a, b, f])
        near += y * ((1 - x) * values[a, e, c] + x * values[a, e, f])
        far = (1 - y) * ((1 - x) * values[d, b, c] + x * values[d, b, f])
        far += y * ((1 - x) * values[d, e, c] + x * values[d, e, f])
        out[i] = (1 - z) * near + z * far
    return out


@kernel
def _mark_crossings(contour: np.ndarray, top: int, left: int, crossings: np.ndarray) -> None:
    """Add 1 where a row enters the contour and -1 where it leaves."""
    rows, columns = crossings.shape
    for i in range(len(contour)):
        y0, y1 = contour[i - 1, 0] - top, contour[i, 0] - top
        x0, x1 = contour[i - 1, 1] - left, contour[i, 1] - left
        winding = 1 if y1 > y0 else -1
        if y1 < y0:  # so that a side rounds alike in both directions
            y0, y1, x0, x1 = y1, y0, x1, x0
        for row in range(max(int(np.ceil(y0)), 0), min(int(np.ceil(y1)), rows)):
            column = int(np.ceil(x0 + (row - y0) / (y1 - y0) * (x1 - x0)))
            crossings[row, min(max(column, 0), columns - 1)] += winding


@kernel
def _march(level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walk each boundary from one pair of inside and outside cells to the next. Returns points and ends."""
    rows, columns = level.shape
    inside = np.zeros((rows + 2, columns + 2), np.bool_)
    for y in range(rows):
        for x in range(columns):
            inside[y + 1, x + 1] = level[y, x] > 0
    pairs = 0
    for y in range(rows + 1):
        for x in range(columns + 1):
            pairs += int(inside[y, x] != inside[y + 1, x]) + int(inside[y, x] != inside[y, x + 1])
    points, ends = np.empty((pairs, 2)), np.empty(pairs // 4, np.int64)
    walked = np.zeros(inside.shape, np.bool_)
    count = loops = 0
    for first_y in range(1, rows + 1):
        for first_x in range(1, columns + 1):
            if not inside[first_y, first_x] or inside[first_y, first_x - 1] or walked[first_y, first_x]:
                continue
            y, x, dy, dx = first_y, first_x, 0, -1  # (dy, dx) leads from the inside cell to the outside one
            while not (dx == -1 and walked[y, x]):
                walked[y, x] |= dx == -1
                share = 0.5
                if 0 < y + dy <= rows and 0 < x + dx <= columns:
                    here = level[y - 1, x - 1]
                    share = min(max(here / (here - level[y + dy - 1, x + dx - 1]), 1e-4), 1 - 1e-4)
                points[count, 0], points[count, 1] = y - 1 + share * dy, x - 1 + share * dx
                count += 1
                if not inside[y - dx, x + dy]:
                    dy, dx = -dx, dy
                elif inside[y - dx + dy, x + dy + dx]:
                    y, x, dy, dx = y - dx + dy, x + dy + dx, dx, -dy
                else:
                    y, x = y - dx, x + dy
            ends[loops] = count
            loops += 1
    return points, ends[:loops]
