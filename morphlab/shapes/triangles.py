"""Triangles between two contours, and across one."""

import numpy as np

from ..jit import kernel
from .contour import nearest


@kernel
def stray(contour: np.ndarray, ring: np.ndarray) -> float:
    """The farthest that a contour lies from the polygon of its sample points."""
    most = 0.0
    for i in range(len(contour)):
        _, dy, dx = nearest(ring, contour[i, 0], contour[i, 1])
        most = max(most, dy * dy + dx * dx)
    return np.sqrt(most)


@kernel
def rungs(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Pair up two registered contours of n points: 2n rows (i, j), each one point on from the last.

    They start at the closest pair, go once round both contours, and have the least sum of squared lengths.
    """
    n = len(lower)
    least, first_i, first_j = np.inf, 0, 0
    for i in range(n):
        for j in range(n):
            gap = (lower[i, 0] - upper[j, 0]) ** 2 + (lower[i, 1] - upper[j, 1]) ** 2
            if gap < least:
                least, first_i, first_j = gap, i, j
    lead = (n - 1) // 2  # if neither runs further ahead, no rung can be used twice
    cost = np.full((n + 2, n + 2), 1e300)
    cost[0, 1] = 0.0
    for i in range(n + 1):
        y, x = lower[(first_i + i) % n, 0], lower[(first_i + i) % n, 1]
        for j in range(max(i - lead, 0), min(i + lead, n) + 1):
            k = (first_j + j) % n
            gap = (y - upper[k, 0]) ** 2 + (x - upper[k, 1]) ** 2
            cost[i + 1, j + 1] = gap + min(cost[i, j + 1], cost[i + 1, j])
    out = np.empty((2 * n, 2), np.int64)
    i = j = n
    for row in range(2 * n - 1, -1, -1):
        if cost[i, j + 1] <= cost[i + 1, j]:
            i -= 1
        else:
            j -= 1
        out[row, 0], out[row, 1] = (first_i + i) % n, (first_j + j) % n
    return out


@kernel
def cap(contour: np.ndarray) -> np.ndarray:
    """n - 2 triangles that tile a contour and turn the same way, by clipping the narrowest ear each time."""
    n = len(contour)
    left, out = np.arange(n), np.empty((n - 2, 3), np.int64)
    for count in range(n, 2, -1):
        least, tip = np.inf, 0
        for k in range(count):
            a, b, c = left[(k - 1) % count], left[k], left[(k + 1) % count]
            width = (contour[a, 0] - contour[c, 0]) ** 2 + (contour[a, 1] - contour[c, 1]) ** 2
            if width < least and _is_ear(contour, left[:count], a, b, c):
                least, tip = width, k
        row = out[n - count]
        row[0], row[1], row[2] = left[(tip - 1) % count], left[tip], left[(tip + 1) % count]
        for k in range(tip, count - 1):
            left[k] = left[k + 1]
    return out


@kernel
def _is_ear(contour: np.ndarray, left: np.ndarray, a: int, b: int, c: int) -> bool:
    if _turn(contour, a, b, c) <= 1e-9:
        return False
    for p in left:
        within = min(_turn(contour, a, b, p), _turn(contour, b, c, p), _turn(contour, c, a, p)) > -1e-9
        if within and p != a and p != b and p != c:
            return False
    return True


@kernel
def _turn(points: np.ndarray, a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle."""
    y, x = points[a, 0], points[a, 1]
    return (points[b, 0] - y) * (points[c, 1] - x) - (points[b, 1] - x) * (points[c, 0] - y)
