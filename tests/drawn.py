"""Small pictures that the tests of the methods draw for themselves."""

import numpy as np
from scipy import ndimage

import morphlab as ml

SIZE = 128
Y, X = np.indices((SIZE, SIZE))


def disc(y=64, x=64, radius=36):
    return np.hypot(Y - y, X - x) <= radius


def scanned(clean, noise=0.03):
    """Slightly blurred, with seeded noise."""
    clean = ndimage.gaussian_filter(np.asarray(clean, float), 0.6, axes=(0, 1))
    return clean + noise * np.random.default_rng(0).standard_normal(clean.shape)


def dice(found, truth):
    found, truth = (np.asarray(one.mask if isinstance(one, ml.Result) else one) for one in (found, truth))
    return 2 * np.count_nonzero(found & truth) / (np.count_nonzero(found) + np.count_nonzero(truth))
