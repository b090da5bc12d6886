"""How a candidate compares with the object's boundary in the plane before."""

import numpy as np

from ...jit import kernel
from ...shapes.contour import area
from . import bits
from .constants import SCORE_UNIT
from .features import NAMES

CARRIED = (
    "score",  # as if there were no plane before
    "dice",
    "shrunk",  # log of the area before over its own, if that is less
    "fading",  # the change in the object's level
    "contrast",  # against that of the plane before
    "match",  # of the two planes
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
    match: float,
) -> np.ndarray:
    """A row of `CARRIED` for each contour.

    `level` is the tile's zero, above the object's level before, and `unit` its 1. Both are over the spread
    of the plane before.
    """
    out = np.empty((len(contours), len(CARRIED)), np.float32)
    size_before, mask_before = max(area(before), 1.0), bits.inside(before)
    for c in range(len(contours)):
        mask = bits.inside(contours[c])
        shared = bits.count(bits.both(mask, mask_before))
        change = abs(level + unit * features[c, _MEAN])
        contrast = unit * abs(features[c, _MEAN] - features[c, _OUTSIDE])
        row = (
            scores[c] / SCORE_UNIT,
            2 * shared / (bits.count(mask) + bits.count(mask_before) + 1e-9),
            max(np.log(size_before / area(contours[c])), 0.0),
            change / (change + 1),
            contrast / (contrast + 1),
            match,
            1 - shared / (bits.count(mask) + 1e-9),
        )
        for k in range(len(CARRIED)):
            out[c, k] = row[k]
    return out
