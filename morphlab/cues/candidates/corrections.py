"""Corrections re-rank the candidates, and call for new ones that meet them."""

import numpy as np

from ...jit import kernel
from ...shapes.components import components
from ...shapes.contour import area, nearest, resample
from ...shapes.prompt import Prompt, obey
from ...shapes.distance import distance_to
from ..view import Frame
from .polygon import POINTS
from .pool import Pool
from .search import Search

STRICTNESS = 25.0  # the score lost by missing a correction by the candidate's radius
BENT = 6  # how many of the leaders are bent to meet the corrections
MOST_MARKS = 24  # a long stroke is judged at this many points
ROUNDS = 2
TOUCH = 1.0


def corrected(search: Search, pool: Pool) -> Pool:
    """The candidates that best suit both the image and the corrections, bent to meet them."""
    prompt, shape = search.prompt, search.scene.shape
    pool = _penalised(pool, prompt)
    for _ in range(ROUNDS):
        bent = _bent(pool, prompt, shape)
        pool += _penalised(search.revisit(bent, prompt.through, bent.contours), prompt)
    return _bent(pool, prompt, shape)


def confined(before: np.ndarray, after: np.ndarray, frame: Frame, prompt: Prompt) -> np.ndarray:
    """Of the differences between two signed distance maps, keep only those that reach a correction."""
    marks = np.rint(frame.from_image(np.vstack([prompt.through, prompt.include, prompt.exclude])))
    rows, columns = np.clip(marks.astype(int), 0, len(before) - 1).T
    marked = np.zeros(before.shape, bool)
    marked[rows, columns] = True
    near = distance_to(marked) <= 2
    between = (np.minimum(before, after) < 0.75) & (np.maximum(before, after) > -0.75)
    labels, sizes = components(near | (between & (np.abs(before - after) > TOUCH)))
    kept = np.zeros(len(sizes), bool)
    kept[labels[near]] = True
    weight = np.clip(1.5 - distance_to(kept.take(labels)) / 3, 0, 1)
    return before + weight * (after - before)


def misfits(contours: np.ndarray, prompt: Prompt) -> np.ndarray:
    """By how many pixels each contour misses the corrections, in all."""
    total = np.zeros(len(contours))
    for points, side in ((prompt.through, 0), (prompt.include, 1), (prompt.exclude, -1)):
        if len(points):
            some = np.ascontiguousarray(points[:: -(-len(points) // MOST_MARKS)] if side else points)
            wrong = _depths(contours, some)
            total += np.maximum(-side * wrong, 0).max(axis=1) if side else np.abs(wrong).sum(axis=1)
    return total


def _penalised(pool: Pool, prompt: Prompt) -> Pool:
    radii = np.sqrt(np.array([area(contour) for contour in pool.contours]) / np.pi)
    return Pool(
        pool.contours, pool.features, pool.scores - STRICTNESS * misfits(pool.contours, prompt) / radii
    )


def _bent(pool: Pool, prompt: Prompt, shape: tuple[int, ...]) -> Pool:
    best = pool.leaders[np.arange(min(BENT, len(pool.leaders)))]
    bent = [max(obey([contour], prompt, shape)[0] or [contour], key=area) for contour in best.contours]
    return Pool(np.array([resample(contour, POINTS) for contour in bent]), best.features, best.scores)


@kernel
def _depths(contours: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The signed distance from each contour to each point, positive inside."""
    out = np.empty((len(contours), len(points)))
    for c in range(len(contours)):
        contour = contours[c]
        for k in range(len(points)):
            y, x, inside = points[k, 0], points[k, 1], False
            for i in range(POINTS):
                y0, x0, y1, x1 = contour[i - 1, 0], contour[i - 1, 1], contour[i, 0], contour[i, 1]
                inside ^= (y0 > y) != (y1 > y) and x < x0 + (y - y0) / (y1 - y0) * (x1 - x0)
            _, dy, dx = nearest(contour, y, x)
            out[c, k] = np.hypot(dy, dx) * (1 if inside else -1)
    return out
