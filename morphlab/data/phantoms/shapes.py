"""Geometric phantoms, each with one difficulty.

All are `size` pixels square, with 1 mm pixels. The object is at 0.7 and the background at 0.3 unless stated,
`noise` is the standard deviation of added Gaussian noise, and `rng` seeds the random numbers.
"""

import numpy as np
from scipy import ndimage

from .phantom import Phantom, assemble, mottle, rayleigh

OBJECT, BACKGROUND = 0.7, 0.3


def disc(*, size: int = 128, noise: float = 0.05, rng: int = 0) -> Phantom:
    """A disc of radius 0.28 `size`, in the middle of the image."""
    truth = np.hypot(*_axes(size)) <= 0.28
    return _finish(_paint(truth), truth, noise, rng)


def speckle(*, size: int = 128, grain: float = 0.8, rng: int = 0) -> Phantom:
    """A dark lesion under multiplicative Rayleigh speckle, correlated over `grain` pixels."""
    truth = _lobed(size)
    clean = np.where(truth, 0.18, 0.5)
    return _finish(clean * rayleigh(np.random.default_rng(rng), truth.shape, grain), truth, 0, rng)


def bias_field(*, size: int = 128, strength: float = 0.7, noise: float = 0.03, rng: int = 0) -> Phantom:
    """A gain that runs from exp(-`strength`) to exp(`strength`) across the image defeats any threshold."""
    truth = _lobed(size)
    return _finish(_paint(truth) * np.exp(2 * strength * _axes(size)[1]), truth, noise, rng)


def gaps(
    *, size: int = 128, count: int = 3, width: float = 0.05, noise: float = 0.03, rng: int = 0
) -> Phantom:
    """A chamber as bright as its surroundings, whose dark wall has `count` gaps, `width` x `size` wide."""
    y, x = _axes(size)
    distance = np.hypot(y, x)
    truth, wall = distance <= 0.25, (distance > 0.25) & (distance <= 0.33)
    for angle in np.linspace(0.5, 0.5 + 2 * np.pi, count, endpoint=False):
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        wall &= (along < 0) | (np.abs(across) > width / 2)
    return _finish(_paint(~wall), truth, noise, rng)


def holes(*, size: int = 128, noise: float = 0.05, rng: int = 0) -> Phantom:
    """An object with two holes, which the truth leaves out. ``parts["holes"]`` holds them."""
    y, x = _axes(size)
    cut = (np.hypot(y + 0.11, x - 0.1) <= 0.075) | (np.hypot((y - 0.13) / 0.06, (x - 0.09) / 0.09) <= 1)
    truth = (np.hypot(y / 0.33, x / 0.36) <= 1) & ~cut
    return _finish(_paint(truth), truth, noise, rng, at=(0, -0.15), parts={"holes": cut})


def concave(
    *, size: int = 128, lobes: int = 5, depth: float = 0.35, noise: float = 0.05, rng: int = 0
) -> Phantom:
    """A flower whose radius swings by the fraction `depth` about its mean."""
    truth = _lobed(size, lobes, depth)
    return _finish(_paint(truth), truth, noise, rng)


def textures(*, size: int = 128, period: float = 6, noise: float = 0.03, rng: int = 0) -> Phantom:
    """Stripes of `period` pixels, at right angles inside and outside. Both sides have the same histogram."""
    y, x = _axes(size)
    truth = _lobed(size)
    wobble = 0.3 * mottle(np.random.default_rng(rng + 1), truth.shape, period)
    phase = np.where(truth, x + y, x - y) * size * np.sqrt(2) * np.pi / period
    return _finish(0.5 + 0.3 * np.sin(phase + wobble), truth, noise, rng, radius=0.1)


def tags(*, size: int = 128, period: float = 8, noise: float = 0.03, rng: int = 0) -> Phantom:
    """An object and its background, both crossed by dark tag lines `period` pixels apart."""
    truth = _lobed(size)
    lines = 1 - 0.85 * np.cos(np.pi * _axes(size)[0] * size / period) ** 4
    return _finish(_paint(truth) * lines, truth, noise, rng, radius=0.1)


def _axes(size: int) -> np.ndarray:
    """y and x as fractions of the image, zero at its middle."""
    return (np.indices((size, size)) - (size - 1) / 2) / size


def _lobed(size: int, lobes: int = 3, depth: float = 0.12) -> np.ndarray:
    y, x = _axes(size)
    return np.hypot(y, x) <= 0.28 * (1 + depth * np.cos(lobes * np.arctan2(y, x) + 0.6))


def _paint(bright: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(np.where(bright, OBJECT, BACKGROUND), 0.6)


def _finish(
    clean: np.ndarray,
    truth: np.ndarray,
    noise: float,
    rng: int,
    *,
    at: tuple[float, float] = (0.03, -0.04),
    radius: float = 0.06,
    parts: dict[str, np.ndarray] | None = None,
) -> Phantom:
    size = len(clean)
    values = clean + noise * np.random.default_rng(rng).standard_normal(clean.shape)
    return assemble(values, truth, [size * (0.5 + a) for a in at], radius * size, parts=parts)
