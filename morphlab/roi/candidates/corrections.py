"""Corrections re-rank the candidates, and call for new ones that meet them."""

import numpy as np

from ...features.view import Frame
from ...jit import kernel
from ...shapes.components import components
from ...shapes.contour import area, nearest, resample
from ...shapes.distance import distance_to
from ...shapes.prompt import Prompt, obey
from .bits import SIDE
from .polygon import POINTS
from .pool import Pool, consensus
from .search import Search

STRICTNESS = 19.0  # the score lost for each radius by which a correction is missed, while that is little
LOYALTY = 80.0  # and by straying that much farther from the first boundary than any correction lies
BENT = 10  # how many of the leaders are bent to meet the corrections
MOST_MARKS = 24  # a long stroke is judged at this many points
CHANGE = 1.0  # cells; two boundaries nearer than this agree


def unmet(pool: Pool, prompt: Prompt) -> bool:
    return bool(pool.leaders.shares @ misfits(pool.leaders.contours, prompt).sum(axis=1) > 0.25)


def corrected(search: Search, pool: Pool) -> Pool:
    """The candidates that best suit both the image and the corrections, bent to meet them.

    People correct the worst place first. So the right boundary is unlikely to lie much farther from the
    first one, anywhere, than the farthest correction does.
    """
    prompt, shape = search.prompt, search.scene.shape
    first = pool.leaders[np.arange(min(3, len(pool.leaders)))]
    frame = pool.frame(search.scene, SIDE, 1.5)
    before = frame.to_image(consensus(pool.votes(frame)))[None]
    worst = float(misfits(before, prompt).max(initial=0))
    radius = max(pool.extent(search.scene)[1], worst) / 2

    def penalised(pool: Pool) -> Pool:
        away = np.abs(_depths(before, pool.contours[:, ::3].reshape(-1, 2))).reshape(len(pool), -1)
        strayed = np.maximum(away - worst, 0).mean(axis=1)
        missed = misfits(pool.contours, prompt)
        cost = STRICTNESS * (missed + 1.5 * missed**2 / radius).sum(axis=1) + LOYALTY * strayed
        return Pool(pool.contours, pool.features, pool.scores - cost / radius)

    pool = penalised(pool)
    bent = _bent(pool, prompt, shape)
    offered = np.concatenate([bent.contours, _bent(first, prompt, shape).contours])
    return _bent(pool + penalised(search.revisit(bent, prompt.through, offered)), prompt, shape)


def confined(before: np.ndarray, after: np.ndarray, frame: Frame, prompt: Prompt) -> np.ndarray:
    """Of the differences between two signed distance maps, keep only those that reach a correction."""
    marks = np.rint(frame.from_image(np.vstack([prompt.through, prompt.include, prompt.exclude])))
    rows, columns = np.clip(marks.astype(int), 0, len(before) - 1).T
    marked = np.zeros(before.shape, bool)
    marked[rows, columns] = True
    near = distance_to(marked) <= 2
    between = (np.minimum(before, after) < 0.75) & (np.maximum(before, after) > -0.75)
    labels, sizes = components(near | (between & (np.abs(before - after) > CHANGE)))
    kept = np.zeros(len(sizes), bool)
    kept[labels[near]] = True
    weight = np.clip(1.5 - distance_to(kept.take(labels)) / 3, 0, 1)
    return before + weight * (after - before)


def misfits(contours: np.ndarray, prompt: Prompt) -> np.ndarray:
    """By how many pixels each contour misses each `through` point, the inclusions and the exclusions."""
    columns = [np.abs(_depths(contours, np.ascontiguousarray(prompt.through)))]
    for points, side in ((prompt.include, 1), (prompt.exclude, -1)):
        some = np.ascontiguousarray(points[:: len(points) // MOST_MARKS + 1])
        columns.append((-side * _depths(contours, some)).max(axis=1, initial=0, keepdims=True))
    return np.hstack(columns)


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
