"""Kernel densities of intensity (MetaMorphs Eq. 2), as one smoothed histogram and a look-up."""

import numpy as np

from .edges import blur
from .view import LEVELS


def quantise(values: np.ndarray) -> np.ndarray:
    """The nearest whole level to each value from 0 to 255."""
    return (values + np.float32(0.5)).astype(np.uint8)


def kernel_density(levels: np.ndarray, width: float) -> np.ndarray:
    """The probability of each of the 256 levels, under a Gaussian kernel of `width` (sigma) levels."""
    counts = np.zeros(LEVELS + 2)  # an empty bin at each end, for `blur` to repeat
    counts[1:-1] = np.bincount(levels.ravel(), minlength=LEVELS)
    return blur(counts / max(levels.size, 1), width)[1:-1]
