"""Candidates that follow concave shapes: the seed's component above, below and between thresholds."""

import numpy as np

from ...jit import int64, kernel
from . import bits
from .bits import ONE, SIDE
from .polygon import POINTS, put, tidy

LADDER = np.array([0.1, 0.17, 0.28, 0.43, 0.62, 0.88, 1.25, 1.8, 2.7], np.float32)  # in a tile's own unit
RUNGS = len(LADDER)
MOST = 96


@kernel
def threshold_candidates(
    tile: np.ndarray, bounds: np.ndarray, y: float, x: float, reach: float, smallest: float, novelty: float
) -> np.ndarray:
    """Contours of the components within `reach` of (y, x), opened at several radii to cut off leaks.

    `tile` is 0 at the object's level, and the image ends at `bounds`. Components that run off the
    tile, have under `smallest` cells, or differ from an earlier one by less than `novelty` are dropped.
    """
    above, valid = _level_sets(tile), bits.box(bounds)
    contours, seen, n = np.empty((MOST, POINTS, 2)), np.empty((MOST, SIDE), np.uint64), int64(0)
    cross, square = int64(0), int64(1)
    for family in range(3):
        last = np.zeros(SIDE, np.uint64)
        for rung in range(RUNGS):
            mask = valid if family == 0 else bits.both(valid, above[RUNGS - 1 - rung])
            mask = mask if family == 1 else bits.both(mask, bits.inverse(above[RUNGS + rung]))
            piece = bits.piece_near(mask, y, x, reach)
            size = bits.count(piece)
            if size < smallest or bits.difference(piece, last) < novelty * size:
                continue
            if size > 0.85 * SIDE * SIDE:
                break
            last, gaps = piece, bits.inverse(piece)
            core = piece = bits.inverse(
                bits.flood(gaps, bits.erode(bits.erode(gaps, cross), square))
            )  # no small holes
            for radius in range(1, 9):
                core = bits.erode(core, radius - 1)
                if radius in (4, 6, 7):
                    continue
                core = opened = bits.piece_near(core, y, x, reach + radius)
                if not bits.count(core):
                    break
                if bits.reaches_edge(core):
                    continue
                for turn in range(radius):
                    opened = bits.dilate(opened, turn)
                opened = bits.both(bits.dilate(opened, cross), piece)
                size = bits.count(opened)
                if size < smallest:
                    break
                if n < MOST and not bits.reaches_edge(opened) and _is_new(opened, seen[:n], novelty * size):
                    for row in range(SIDE):
                        seen[n, row] = opened[row]
                    n = put(tidy(bits.boundary(opened)), contours, n)
    return contours[:n]


@kernel
def _level_sets(tile: np.ndarray) -> np.ndarray:
    """The cells above each threshold, from the lowest, -LADDER[-1], to the highest."""
    above = np.zeros((2 * RUNGS + 1, SIDE), np.uint64)
    rungs = np.empty(SIDE, np.uint32)
    for y in range(SIDE):
        for x in range(SIDE):
            passed = np.int32(0)
            for rung in range(RUNGS):
                passed += np.int32(tile[y, x] > LADDER[rung]) + np.int32(tile[y, x] > -LADDER[rung])
            rungs[x] = passed
        for x in range(SIDE):
            above[rungs[x], y] |= ONE << np.uint64(x)
    for k in range(2 * RUNGS - 1, 0, -1):
        for y in range(SIDE):
            above[k, y] |= above[k + 1, y]
    return above[1:]


@kernel
def _is_new(mask: np.ndarray, seen: np.ndarray, least: float) -> bool:
    k = len(seen) - 1
    while k >= 0 and bits.difference(mask, seen[k]) >= least:
        k -= 1
    return k < 0
