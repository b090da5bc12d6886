"""Candidates are contours with a fixed number of points."""

import numpy as np

from ...jit import int64, kernel
from ...shapes.contour import area, resample

POINTS = 48


@kernel
def put(contour: np.ndarray, contours: np.ndarray, n: int) -> int:
    """Store the n-th contour. A loop, because numba takes seconds to compile an array assignment."""
    for i in range(POINTS):
        contours[n, i, 0], contours[n, i, 1] = contour[i, 0], contour[i, 1]
    return n + 1


@kernel
def tidy(contour: np.ndarray) -> np.ndarray:
    """Take out a contour's pixel staircase, and give it `POINTS` evenly spaced points."""
    n = len(contour)
    soft = np.empty((n, 2))
    for i in range(n):
        for axis in range(2):
            soft[i, axis] = (contour[i - 1, axis] + 2 * contour[i, axis] + contour[i + 1 - n, axis]) / 4
    return resample(soft, int64(POINTS))


@kernel
def hull(contour: np.ndarray) -> np.ndarray:
    """The convex hull of a contour that does not cross itself or spiral."""
    n, first = len(contour), 0
    for i in range(n):
        if contour[i, 0] + 1e-6 * contour[i, 1] < contour[first, 0] + 1e-6 * contour[first, 1]:
            first = i
    kept, top = np.empty((n + 1, 2)), 0
    for k in range(n + 1):
        i = first + k - n if first + k >= n else first + k
        y, x = contour[i, 0], contour[i, 1]
        while top >= 2:
            ay, ax = kept[top - 1, 0] - kept[top - 2, 0], kept[top - 1, 1] - kept[top - 2, 1]
            if ay * (x - kept[top - 1, 1]) - ax * (y - kept[top - 1, 0]) > 0:
                break
            top -= 1
        kept[top, 0], kept[top, 1] = y, x
        top += 1
    return kept[: top - 1]


@kernel
def hulls(contours: np.ndarray, chords: bool) -> np.ndarray:
    """The contours that have dents, such as papillary muscles, bridged by arcs, and by chords if asked."""
    out, n = np.empty((2 * len(contours), POINTS, 2)), int64(0)
    for contour in contours:
        wrapped = hull(contour)
        if 1.04 < area(wrapped) / area(contour) < 1.7:
            n = put(tidy(_arched(wrapped)), out, n)
            if chords:
                n = put(resample(wrapped, int64(POINTS)), out, n)
    return out[:n]


@kernel
def _arched(convex: np.ndarray) -> np.ndarray:
    """A convex contour with each side bowed out, to the curvature of a circle of its size."""
    out, radius = np.empty((4 * len(convex), 2)), np.sqrt(area(convex) / np.pi)
    for i in range(len(convex)):
        y, x = convex[i - 1, 0], convex[i - 1, 1]
        dy, dx = convex[i, 0] - y, convex[i, 1] - x
        bow = min(np.hypot(dy, dx) / radius, 1.6) / 1.7
        for k in range(4):
            along = k / 4
            away = bow * along * (1 - along)
            out[4 * i + k, 0], out[4 * i + k, 1] = y + along * dy + away * dx, x + along * dx - away * dy
    return out


@kernel
def clipped(contours: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The contours, cut to the image. Those left with no area go."""
    out, n = np.empty_like(contours), 0
    for c in range(len(contours)):
        for i in range(POINTS):
            for axis in range(2):
                out[n, i, axis] = min(max(contours[c, i, axis], bounds[axis]), bounds[axis + 2])
        n += area(out[n]) > 2
    return out[:n]


@kernel
def moments(contour: np.ndarray) -> tuple[float, float, float, float, float, float]:
    """The enclosed area, its centroid (y, x) and its covariance (yy, yx, xx)."""
    total = my = mx = yy = yx = xx = 0.0
    for i in range(len(contour)):
        y0, x0, y1, x1 = contour[i - 1, 0], contour[i - 1, 1], contour[i, 0], contour[i, 1]
        cross = y0 * x1 - y1 * x0
        total += cross
        my += cross * (y0 + y1)
        mx += cross * (x0 + x1)
        yy += cross * (y0 * y0 + y0 * y1 + y1 * y1)
        xx += cross * (x0 * x0 + x0 * x1 + x1 * x1)
        yx += cross * (2 * y0 * x0 + y0 * x1 + y1 * x0 + 2 * y1 * x1)
    total = max(total, 1e-9)
    my, mx = my / (3 * total), mx / (3 * total)
    return (
        total / 2,
        my,
        mx,
        yy / (6 * total) - my * my,
        yx / (12 * total) - my * mx,
        xx / (6 * total) - mx * mx,
    )


@kernel
def vote(contours: np.ndarray, shares: np.ndarray, side: int) -> np.ndarray:
    """The summed shares of the contours that hold each cell of a square grid, as float32."""
    steps = np.zeros((side + 2, side + 2), np.float32)
    for c in range(len(contours)):
        for i in range(POINTS):
            # Each side adds its winding to the cells on its right, in proportion where it cuts one.
            y0, y1 = contours[c, i - 1, 0] + 0.5, contours[c, i, 0] + 0.5
            x0, x1 = contours[c, i - 1, 1] + 0.5, contours[c, i, 1] + 0.5
            low, high, share = min(y0, y1), max(y0, y1), shares[c] if y1 > y0 else -shares[c]
            for row in range(max(int(low), 0), min(int(np.ceil(high)), side)):
                top, bottom = max(low, row), min(high, row + 1)
                if bottom > top:
                    x = min(max(x0 + ((top + bottom) / 2 - y0) / (y1 - y0) * (x1 - x0), 0.0), side)
                    column = int(x)
                    steps[row, column] += share * (bottom - top) * (column + 1 - x)
                    steps[row, column + 1] += share * (bottom - top) * (x - column)
    votes = np.empty((side, side), np.float32)
    for row in range(side):
        total = 0.0
        for column in range(side):
            total += steps[row, column]
            votes[row, column] = min(max(total, 0.0), 1.0)
    return votes
