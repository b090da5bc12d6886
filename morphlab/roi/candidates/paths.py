"""Candidates that bridge gaps: the best closed path across a fan of rays, by dynamic programming."""

from typing import NamedTuple

import numpy as np

from ...jit import int64, kernel
from ...shapes.contour import normals
from .polygon import POINTS, moments, put, tidy
from .tile import MIDDLE, gather

_ANGLES = 2 * np.pi * np.arange(POINTS) / POINTS
CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
RADIAL_STEP = 1.06
TURNS = 6  # directions in which to look for a long object
PIN = 60.0  # the worth of passing a point that the user gave; an average edge is worth 1 a ray


class Fan(NamedTuple):
    """Points along `POINTS` rays, a row to a ray, and what a path gains at each."""

    y: np.ndarray
    x: np.ndarray
    edges: np.ndarray
    pins: np.ndarray


@kernel
def ellipse_fan(
    values: np.ndarray, pins: np.ndarray, y: float, x: float, yy: float, yx: float, xx: float, count: int
) -> Fan:
    """Rays from (y, x) with `count` points each, centred on the ellipse that has this covariance."""
    a = np.sqrt(max(yy, 0.25))
    b = yx / a
    c = np.sqrt(max(xx - b * b, 0.25))
    scales, scale = np.empty(count, np.float32), 2 * RADIAL_STEP ** ((1 - count) / 2)
    for k in range(count):
        scales[k], scale = scale, scale * RADIAL_STEP
    rows, columns = np.empty((POINTS, count), np.float32), np.empty((POINTS, count), np.float32)
    for i in range(POINTS):
        dy, dx = np.float32(a * CIRCLE[i, 0]), np.float32(b * CIRCLE[i, 0] + c * CIRCLE[i, 1])
        for k in range(count):
            rows[i, k], columns[i, k] = np.float32(y) + scales[k] * dy, np.float32(x) + scales[k] * dx
    return _fan(values, pins, rows, columns)


@kernel
def normal_fan(values: np.ndarray, pins: np.ndarray, contour: np.ndarray, spacing: float, count: int) -> Fan:
    """Rays along the contour's normals, with `count` points each."""
    rows, columns = np.empty((POINTS, count), np.float32), np.empty((POINTS, count), np.float32)
    outward = normals(contour)
    for i in range(POINTS):
        for k in range(count):
            away = (k - (count - 1) / 2) * spacing
            rows[i, k] = contour[i, 0] + away * outward[i, 0]
            columns[i, k] = contour[i, 1] + away * outward[i, 1]
    return _fan(values, pins, rows, columns)


@kernel
def _fan(values: np.ndarray, pins: np.ndarray, y: np.ndarray, x: np.ndarray) -> Fan:
    """An edge is the signed root of the rise: one that goes all the way round beats a strong, short one."""
    profile, edges, bonus = np.empty_like(y), np.zeros_like(y), np.zeros_like(y)
    gather(values, y, x, profile)
    along, rises, total = profile.reshape(-1), edges.reshape(-1), np.float32(1e-9)
    for i in range(len(along) - 2):
        rise = along[i + 2] - along[i]
        rises[i + 1] = rise / np.sqrt(abs(rise) + np.float32(1e-4))
    for i in range(POINTS):
        edges[i, 0] = edges[i, -1] = 0
    for i in range(len(rises)):
        total += abs(rises[i])
    scale = np.float32(len(rises)) / total
    for i in range(len(rises)):
        rises[i] *= scale
    for pin in range(len(pins)):
        best, ray, place = np.inf, 0, 0
        for i in range(POINTS):
            for k in range(y.shape[1]):
                gap = (y[i, k] - pins[pin, 0]) ** 2 + (x[i, k] - pins[pin, 1]) ** 2
                if gap < best:
                    best, ray, place = gap, i, k
        for k in range(y.shape[1]):
            bonus[ray, k] += PIN * max(1 - abs(k - place) / 8, 0.0)
    return Fan(y, x, edges, bonus)


@kernel
def best_path(fan: Fan, sign: float, stiffness: float) -> np.ndarray:
    """The contour with the most edge of this `sign` (0: either), less `stiffness` for each step in or out.

    Going half as far again as one lap, and keeping the middle, closes the path in all but rare cases.
    """
    y, x, edges, pins = fan
    count, lead = y.shape[1], POINTS // 4
    laps = POINTS + 2 * lead
    totals = np.full((laps + 1, count + 4), np.float32(-1e9))
    one, two = np.float32(stiffness), np.float32(3 * stiffness)
    signed, unsigned = np.float32(sign), np.float32(sign == 0)
    for k in range(count):
        totals[0, k + 2] = 0
    for t in range(laps):
        ray = np.uint64((t + POINTS - lead) % POINTS)
        for k in range(count):
            near = max(totals[t, k + 1], totals[t, k + 3]) - one
            far = max(totals[t, k], totals[t, k + 4]) - two
            gain = signed * edges[ray, k] + unsigned * abs(edges[ray, k]) + pins[ray, k]
            totals[t + 1, k + 2] = max(totals[t, k + 2], max(near, far)) + gain
    at = 2
    for k in range(2, count + 2):
        at = k if totals[laps, k] > totals[laps, at] else at
    contour = np.empty((POINTS, 2))
    for t in range(laps - 1, lead - 1, -1):
        if t < POINTS + lead:
            contour[t - lead, 0], contour[t - lead, 1] = y[t - lead, at - 2], x[t - lead, at - 2]
        best, came = totals[t, at], at
        for move, cost in ((-1, one), (1, one), (-2, two), (2, two)):
            if totals[t, at + move] - cost > best:
                best, came = totals[t, at + move] - cost, at + move
        at = came
    return tidy(contour)


@kernel
def _refitted(values: np.ndarray, pins: np.ndarray, contour: np.ndarray, count: int) -> Fan:
    _, y, x, yy, yx, xx = moments(contour)
    return ellipse_fan(values, pins, y, x, yy, yx, xx, count)


@kernel
def paths_round_middle(values: np.ndarray, pins: np.ndarray) -> np.ndarray:
    """Round and long paths about a tile's middle, each found again from the ellipse that fits it."""
    contours, n = np.empty((10 + 2 * TURNS, POINTS, 2)), int64(0)
    wide, usual, narrow = int64(32), int64(24), int64(16)
    first = ellipse_fan(values, pins, MIDDLE, MIDDLE, 6.5**2, 0.0, 6.5**2, wide)
    for sign in (-1.0, 1.0):
        n = put(best_path(first, sign, 0.3), contours, n)
        for _ in range(2):
            fan = _refitted(values, pins, contours[n - 1], usual)
            n = put(best_path(fan, sign, 1.2), contours, n)
            n = put(best_path(fan, sign, 0.3), contours, n)
    for turn in range(TURNS):
        c, s = np.cos(2 * np.pi * turn / TURNS), np.sin(2 * np.pi * turn / TURNS)
        a, b = 36 * 2.3, 36 / 2.3
        y, x = MIDDLE + 8.4 * c, MIDDLE + 8.4 * s
        fan = ellipse_fan(
            values, pins, y, x, a * c * c + b * s * s, (a - b) * c * s, a * s * s + b * c * c, usual
        )
        sign = 1.0 if fan.edges.sum() > 0 else -1.0
        n = put(best_path(fan, sign, 0.5), contours, n)
        n = put(best_path(_refitted(values, pins, contours[n - 1], narrow), sign, 0.8), contours, n)
    return contours


@kernel
def paths_near(values: np.ndarray, pins: np.ndarray, contour: np.ndarray) -> np.ndarray:
    """Paths near a contour and near the ellipse that fits it, of each sign and several stiffnesses."""
    contours, n, count = np.empty((18, POINTS, 2)), int64(0), int64(16)
    spacing = 0.03 * np.sqrt(moments(contour)[0])
    for fan in (_refitted(values, pins, contour, count), normal_fan(values, pins, contour, spacing, count)):
        for sign in (-1.0, 0.0, 1.0):
            for stiffness in (0.25, 0.8, 2.5):
                n = put(best_path(fan, sign, stiffness), contours, n)
    return contours


@kernel
def paths_along(values: np.ndarray, pins: np.ndarray, contour: np.ndarray) -> np.ndarray:
    """Paths that reach farther along a contour's long axis, at one end or both."""
    contours, n, count = np.empty((6, POINTS, 2)), int64(0), int64(16)
    _, y, x, yy, yx, xx = moments(contour)
    angle = np.arctan2(2 * yx, yy - xx) / 2
    long = (yy + xx) / 2 + np.hypot((yy - xx) / 2, yx)
    c, s = np.cos(angle) * np.sqrt(long), np.sin(angle) * np.sqrt(long)
    sign = 1.0 if _refitted(values, pins, contour, count).edges.sum() > 0 else -1.0
    for shift in (-0.8, 0.0, 0.8):
        fan = ellipse_fan(
            values, pins, y + shift * c, x + shift * s, yy + c * c, yx + c * s, xx + s * s, count
        )
        for stiffness in (0.5, 2.0):
            n = put(best_path(fan, sign, stiffness), contours, n)
    return contours
