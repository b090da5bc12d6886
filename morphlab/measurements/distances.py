"""Exact distances between the surfaces of two masks."""

import numpy as np

from ..jit import kernel

_NONE = 2**30


def surface_distances(a: np.ndarray, b: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """From each surface voxel of `a` to the nearest of `b`, then from `b` to `a`. Neither may be empty.

    A surface voxel has a face that touches the background or the edge of the array.
    """
    first, second = _surface(a), _surface(b)
    steps = (1.0, *spacing)[-3:]
    return np.concatenate([_nearest(first, second, *steps), _nearest(second, first, *steps)])


def _surface(mask: np.ndarray) -> np.ndarray:
    """Always (z, y, x), and contiguous."""
    buried = mask.copy()
    for axis in range(mask.ndim):
        inner, whole = np.moveaxis(buried, axis, 0), np.moveaxis(mask, axis, 0)
        inner[1:] &= whole[:-1]
        inner[:-1] &= whole[1:]
        inner[0] = inner[-1] = False
    buried ^= mask
    return buried.reshape(-1, *mask.shape[-2:])


@kernel
def _nearest(sources: np.ndarray, targets: np.ndarray, dz: float, dy: float, dx: float) -> np.ndarray:
    """A separable distance transform of `targets` whose last pass, along z, runs only at `sources`."""
    depth, height, width = targets.shape
    rows_away = _rows_to_target(targets)
    found = np.empty(np.count_nonzero(sources))
    squares, ready_for = np.empty((depth, width)), np.full(depth, -1)
    sites, starts = np.empty(width, np.int64), np.empty(width)
    count = 0
    for y in range(height):
        for z in range(depth):
            for x in range(width):
                if not sources[z, y, x]:
                    continue
                best = np.inf
                for turn in range(2 * depth):
                    offset = (turn + 1) // 2
                    gap = (offset * dz) ** 2
                    if gap >= best:
                        break
                    other = z + offset if turn % 2 else z - offset
                    if 0 <= other < depth:
                        if ready_for[other] != y:
                            _lower_envelope(rows_away[other, y], dy, dx, sites, starts, squares[other])
                            ready_for[other] = y
                        best = min(best, gap + squares[other, x])
                found[count] = np.sqrt(best)
                count += 1
    return found


@kernel
def _rows_to_target(targets: np.ndarray) -> np.ndarray:
    depth, height, width = targets.shape
    away = np.empty(targets.shape, np.int32)
    for z in range(depth):
        for x in range(width):
            away[z, 0, x] = 0 if targets[z, 0, x] else _NONE
        for y in range(1, height):
            for x in range(width):
                away[z, y, x] = 0 if targets[z, y, x] else away[z, y - 1, x] + 1
        for y in range(height - 2, -1, -1):
            for x in range(width):
                away[z, y, x] = min(away[z, y, x], away[z, y + 1, x] + 1)
    return away


@kernel
def _lower_envelope(
    rows_away: np.ndarray, dy: float, dx: float, sites: np.ndarray, starts: np.ndarray, squares: np.ndarray
) -> None:
    """Squared distances within one slice, along one row (Felzenszwalb and Huttenlocher's parabolas)."""
    top = -1
    for x in range(len(squares)):
        if rows_away[x] >= _NONE:
            continue
        start = -np.inf
        while top >= 0:
            last = sites[top]
            rise = (float(rows_away[x]) ** 2 - float(rows_away[last]) ** 2) * (dy / dx) ** 2
            start = (rise / (x - last) + x + last) / 2
            if start > starts[top]:
                break
            top -= 1
        top += 1
        sites[top], starts[top] = x, start
    for x in range(len(squares) - 1, -1, -1):
        while top > 0 and starts[top] > x:
            top -= 1
        squares[x] = np.inf if top < 0 else ((x - sites[top]) * dx) ** 2 + (rows_away[sites[top]] * dy) ** 2
