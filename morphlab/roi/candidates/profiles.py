"""Sampling a tile across and along a contour, and the means that features are made of.

A row holds one value for each of a contour's points. `weights` sum to 1, and are 0 on the image's border.
"""

from typing import Any

import numpy as np

from ...jit import kernel
from .polygon import POINTS
from .tile import gather

F: Any = np.float32
FLOOR = F(0.02)  # differences below this, in a tile's unit, count as none
# Where to sample, in steps across the contour (outwards) and along it.
STENCIL = np.array([(-3, 0), (-1, 0), (0, 0), (1, 0), (3, 0), (5, 0), (0, 1), (0, -1)], F)
STOPS = 5  # samples on the way from the seed to just inside each point
ROWS = len(STENCIL) + STOPS


@kernel
def sampled(
    values: np.ndarray, contour: np.ndarray, outward: np.ndarray, step: float, y: float, x: float
) -> np.ndarray:
    """A row for each place in `STENCIL`, then for each of the `STOPS` from the seed at (y, x)."""
    rows, columns, out = np.empty((ROWS, POINTS), F), np.empty((ROWS, POINTS), F), np.empty((ROWS, POINTS), F)
    for i in range(POINTS):  # float32 copies, so that the loops below vectorise
        out[0, i], out[1, i] = contour[i, 0], contour[i, 1]
        out[2, i], out[3, i] = step * outward[i, 0], step * outward[i, 1]
    for k in range(len(STENCIL)):
        across, along = STENCIL[k, 0], STENCIL[k, 1]
        for i in range(POINTS):
            rows[k, i] = out[0, i] + across * out[2, i] + along * out[3, i]
            columns[k, i] = out[1, i] + across * out[3, i] - along * out[2, i]
    for k in range(len(STENCIL), ROWS):
        share = F((k + 1 - len(STENCIL)) / STOPS)
        for i in range(POINTS):
            rows[k, i] = F(y) + share * (out[0, i] - F(2) * out[2, i] - F(y))
            columns[k, i] = F(x) + share * (out[1, i] - F(2) * out[3, i] - F(x))
    gather(values, rows, columns, out)
    return out


@kernel
def mean(a: np.ndarray, weights: np.ndarray) -> float:
    total = F(0)
    for i in range(POINTS):
        total += weights[i] * a[i]
    return np.float64(total)


@kernel
def gap(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    """The typical size of a - b. As a mean of roots, it is little moved by a few large ones."""
    total = F(0)
    for i in range(POINTS):
        total += weights[i] * np.sqrt(abs(a[i] - b[i]))
    return np.float64(total * total + FLOOR)


@kernel
def lean(a: np.ndarray, b: np.ndarray, weights: np.ndarray, scale: float) -> float:
    """From -1 to 1, how far a exceeds b all round. Differences under `scale` count for less."""
    total = F(0)
    for i in range(POINTS):
        total += weights[i] * (a[i] - b[i]) / (abs(a[i] - b[i]) + F(scale))
    return np.float64(total)


@kernel
def alike(a: np.ndarray, b: np.ndarray, weights: np.ndarray, scale: float) -> float:
    """The share of the contour at which a and b are within about `scale`."""
    total, square = F(0), F(scale * scale)
    for i in range(POINTS):
        total += weights[i] * square / (square + (a[i] - b[i]) * (a[i] - b[i]))
    return np.float64(total)


@kernel
def versus(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, weights: np.ndarray) -> float:
    """From 0 to 1, how far the difference between a and b outweighs that between c and d."""
    total = F(0)
    for i in range(POINTS):
        first = abs(a[i] - b[i])
        total += weights[i] * first / (first + abs(c[i] - d[i]) + FLOOR)
    return np.float64(total)


@kernel
def ripple(a: np.ndarray, weights: np.ndarray) -> float:
    """The `gap` between points two apart along the contour."""
    shifted = np.empty(POINTS, F)
    shifted[0], shifted[1] = a[-2], a[-1]
    for i in range(POINTS - 2):
        shifted[i + 2] = a[i]
    return gap(a, shifted, weights)
