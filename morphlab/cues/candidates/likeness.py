"""How a candidate compares with the object's boundary in the plane before."""

import numpy as np

from ...jit import kernel
from . import bits
from .constants import SCORE_UNIT
from .features import NAMES
from .polygon import moments

CARRIED = (
    "score",  # as if there were no plane before
    "dice",
    "growth",  # log area, over that before
    "grown",
    "shrunk",
    "drift",  # of the centroid
    "fading",  # the change in the object's level
    "contrast",  # against that of the plane before
    "trend",
    "match",
    "spill",  # the share outside the boundary before
)
_MEAN, _OUTSIDE = NAMES.index("mean"), NAMES.index("outside")


@kernel
def compare(
    contours: np.ndarray,
    before: np.ndarray,
    features: np.ndarray,
    scores: np.ndarray,
    level: float,
    unit: float,
    trend: float,
    match: float,
) -> np.ndarray:
    """A row of `CARRIED` for each contour.

    `level` is the tile's zero, above the object's level before, and `unit` its 1. Both are over the spread
    of the plane before.
    """
    out = np.empty((len(contours), len(CARRIED)), np.float32)
    size_before, y_before, x_before, _, _, _ = moments(before)
    mask_before = bits.inside(before)
    for c in range(len(contours)):
        size, y, x, _, _, _ = moments(contours[c])
        mask = bits.inside(contours[c])
        shared = bits.count(bits.both(mask, mask_before))
        growth = np.log(size / max(size_before, 1.0))
        change = abs(level + unit * features[c, _MEAN])
        contrast = unit * abs(features[c, _MEAN] - features[c, _OUTSIDE])
        row = (
            scores[c] / SCORE_UNIT,
            2 * shared / (bits.count(mask) + bits.count(mask_before) + 1e-9),
            growth,
            max(growth, 0.0),
            max(-growth, 0.0),
            min(np.hypot(y - y_before, x - x_before) / np.sqrt(max(size_before, 1.0)), 1.0),
            change / (change + 1),
            contrast / (contrast + 1),
            float(trend),
            match,
            1 - shared / (bits.count(mask) + 1e-9),
        )
        for k in range(len(CARRIED)):
            out[c, k] = row[k]
    return out
