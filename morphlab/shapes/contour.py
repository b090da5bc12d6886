"""Closed contours: float64 arrays of (y, x) rows, the last joined to the first.

An outer boundary has a positive `area` and a hole a negative one, so `normals` always point out of the
object.
"""

import numpy as np

from ..jit import kernel


@kernel
def area(contour: np.ndarray) -> float:
    total = 0.0
    for i in range(len(contour)):
        total += contour[i - 1, 0] * contour[i, 1] - contour[i, 0] * contour[i - 1, 1]
    return total / 2


@kernel
def side(contour: np.ndarray, i: int) -> float:
    """The length of the side that ends at point `i`."""
    return np.sqrt((contour[i, 0] - contour[i - 1, 0]) ** 2 + (contour[i, 1] - contour[i - 1, 1]) ** 2)


@kernel
def perimeter(contour: np.ndarray) -> float:
    total = 0.0
    for i in range(len(contour)):
        total += side(contour, i)
    return total


@kernel
def normals(contour: np.ndarray) -> np.ndarray:
    n = len(contour)
    out = np.empty((n, 2))
    for i in range(n):
        dy, dx = contour[i + 1 - n, 0] - contour[i - 1, 0], contour[i + 1 - n, 1] - contour[i - 1, 1]
        inverse = 1 / np.sqrt(dy * dy + dx * dx + 1e-24)
        out[i, 0], out[i, 1] = dx * inverse, -dy * inverse
    return out


@kernel
def resample(contour: np.ndarray, count: int) -> np.ndarray:
    """`count` points at equal steps along the contour, from its first point."""
    n, step = len(contour), perimeter(contour) / count
    out = np.empty((count, 2))
    i, passed, length = 0, 0.0, side(contour, 1 % n)
    for k in range(count):
        while passed + length < k * step and i < n - 1:
            i += 1
            passed, length = passed + length, side(contour, i + 1 if i + 1 < n else 0)
        share = min((k * step - passed) / (length + 1e-300), 1.0)
        for axis in range(2):
            out[k, axis] = contour[i, axis] + share * (contour[i + 1 - n, axis] - contour[i, axis])
    return out


def respace(contour: np.ndarray, spacing: float) -> np.ndarray:
    """Resample with points about `spacing` apart, and at least 12 of them."""
    return resample(contour, max(12, int(perimeter(contour) / spacing + 0.5)))


def untangle(contour: np.ndarray, sign: float) -> np.ndarray:
    """Cut the contour wherever it crosses itself, keeping the loop of greater `sign` * area."""
    while True:
        i, j = _first_crossing(contour)
        if i < 0:
            return contour
        between, rest = contour[i + 1 : j + 1], np.concatenate([contour[j + 1 :], contour[: i + 1]])
        contour = between if sign * area(between) > sign * area(rest) else rest


@kernel
def _first_crossing(contour: np.ndarray) -> tuple[int, int]:
    """The first points of two sides that cross, or (-1, -1)."""
    n, longest = len(contour), 1e-12
    for i in range(n):
        longest = max(longest, side(contour, i))
    for i in range(n - 2):
        y, x = contour[i, 0], contour[i, 1]
        dy, dx = contour[i + 1, 0] - y, contour[i + 1, 1] - x
        j = i + 2
        while j < (n if i else n - 1):
            ay, ax = contour[j, 0] - y, contour[j, 1] - x
            by, bx = contour[j + 1 - n, 0] - y, contour[j + 1 - n, 1] - x
            if (dy * ax - dx * ay) * (dy * bx - dx * by) < -1e-18:  # not just rounding
                ey, ex = by - ay, bx - ax
                if (ex * ay - ey * ax) * (ey * (dx - ax) - ex * (dy - ay)) < -1e-18:
                    return i, j
            # A far point needs several sides to come back, and they cannot cross this one.
            j += max(1, int(max(abs(ay), abs(ax)) / longest) - 1)
    return -1, -1


@kernel
def nearest(contour: np.ndarray, y: float, x: float) -> tuple[int, float, float]:
    """The point of the contour nearest to (y, x): the vertex closest to it, and its offset to (y, x)."""
    best, vertex, offset_y, offset_x = np.inf, 0, 0.0, 0.0
    for i in range(len(contour)):
        ey, ex = contour[i - 1, 0] - contour[i, 0], contour[i - 1, 1] - contour[i, 1]
        dy, dx = y - contour[i, 0], x - contour[i, 1]
        share = min(max((dy * ey + dx * ex) / (ey * ey + ex * ex + 1e-24), 0.0), 1.0)
        dy, dx = dy - share * ey, dx - share * ex
        if dy * dy + dx * dx < best:
            best, offset_y, offset_x = dy * dy + dx * dx, dy, dx
            vertex = i if share < 0.5 else (i - 1) % len(contour)
    return vertex, offset_y, offset_x
