"""A head phantom."""

import numpy as np
from scipy import ndimage

from .phantom import Phantom, assemble, mottle, rician


def brain_mr(*, noise: float = 6, rng: int = 0) -> Phantom:
    """A contrast T1 slice with an unevenly enhancing tumour, 200 x 200 pixels of 1 mm."""
    random = np.random.default_rng(rng)
    y, x = np.indices((200, 200)) - 99.5
    head = np.hypot(y / 92, x / (74 + 0.06 * y))
    folds = np.abs(mottle(random, y.shape, 4)) + 3.5 * np.maximum(0.78 - head, 0)
    clean = np.select([folds < 0.14, folds < 0.62], [45, 92], 122).astype(float)
    clean[np.abs(x) < 1] = 50
    clean[np.hypot((y + 4) / 26, (np.abs(x) - 6 - 0.012 * (y + 4) ** 2) / 5) < 1] = 30
    clean = np.select([head > 1, head > 0.94, head > 0.86], [0, 190, 20], clean)
    cy, cx, size = random.uniform([22, 24, 13], [40, 32, 18])
    reach = np.hypot(y - cy, x - cx) / size + 0.1 * mottle(random, y.shape, 6)
    clean[(reach < 1.4) & (head < 0.86)] = 88
    tumour = reach < 1
    clean[tumour] = (172 + 14 * mottle(random, y.shape, 2))[tumour]
    values = rician(random, ndimage.gaussian_filter(clean, 0.8), noise)
    return assemble(values, tumour, (101 + cy, 97 + cx), 0.35 * size)
