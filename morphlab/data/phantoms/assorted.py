"""Objects of random shape, size, contrast and noise."""

import numpy as np
from scipy import ndimage

from .phantom import Phantom, assemble, mottle, rayleigh


def assorted(*, rng: int = 0) -> Phantom:
    """A blob, a flower, a ring or some bars, darker or brighter than a plain or patchy background."""
    random = np.random.default_rng(rng)
    size = int(np.exp(random.uniform(np.log(24), np.log(330))))
    truth = _shape(random, size, rng % 3)
    if rng % 6 == 0 or rng % 12 == 1:
        depth = ndimage.distance_transform_edt(truth)
        truth &= np.roll(depth, size // 60, 0) < max(
            random.uniform(0.25, 0.7) * depth.max(), 3.5 + size // 60
        )
    clean = np.zeros(truth.shape)
    if random.random() < 0.5:
        patches = np.digitize(mottle(random, truth.shape, size / 12), [-1, -0.3, 0.3, 1])
        clean = np.array([0, -0.6, 0.35, -0.25, 0.5])[random.permutation(5)][patches]
    clean = ndimage.gaussian_filter(np.where(truth, 1, clean), random.choice([0, 0.6, 1, 0.012 * size]))
    clean = 1.2 + (clean if random.random() < 0.5 else -clean)
    clean *= np.exp(random.uniform(0, 0.6) * np.linspace(-0.5, 0.5, size) * (random.random() < 0.4))
    noise = random.choice([0, 0.03, 0.08, 0.15, 0.3])
    if random.random() < 0.2:
        clean *= rayleigh(random, truth.shape, 0.8) ** 0.5
    return _seeded(clean + noise * mottle(random, truth.shape, float(random.choice([0, 0.7]))), truth)


def egg(*, rng: int = 0) -> Phantom:
    """A leaning ellipsoid in thick slices, whose sections shrink quickly towards its ends."""
    random = np.random.default_rng(rng)
    z, y, x = np.indices((15, 96, 96)) - np.reshape([7 + random.uniform(-0.5, 0.5), 48, 48], (3, 1, 1, 1))
    tall, wide = random.uniform(10, 26) * random.uniform(0.8, 1.25, 2)
    truth = (
        np.hypot(np.hypot(y / tall, (x - random.uniform(0, 2) * z) / wide), z / random.uniform(2.5, 6)) <= 1
    )
    clean = ndimage.gaussian_filter(truth * random.choice([-1.0, 1.0]), random.choice([0, 0.8]), axes=(1, 2))
    values = clean + random.choice([0, 0.03, 0.08, 0.2]) * mottle(random, truth.shape, 0)
    return assemble(values, truth, (7, 48, 48), 5, dims=("z", "y", "x"), spacing=(6, 1, 1))


def _shape(random: np.random.Generator, size: int, kind: int) -> np.ndarray:
    y, x = (np.indices((size, size)) - size / 2) / size
    turn = random.uniform(0, np.pi)
    y, x = y * np.cos(turn) - x * np.sin(turn), y * np.sin(turn) + x * np.cos(turn)
    if kind == 0:
        reach = np.hypot(y / random.uniform(0.12, 0.3), x / 0.3)
        mask = reach + random.uniform(0, 0.3) * mottle(random, y.shape, size / 14) < 1
    elif kind == 1:
        swing = random.uniform(0, 0.55) * np.cos(random.integers(2, 7) * np.arctan2(y, x))
        mask = np.hypot(y, x) < 0.26 * (1 + swing)
    else:
        width = random.uniform(0.06, 0.14)
        mask = (np.abs(y) < width) & (np.abs(x) < 0.3)
        for place in random.permutation([width - 0.3, 0.3 - width])[: random.integers(3)]:
            mask |= (np.abs(x - place) < width) & (np.abs(y - 0.14) < 0.18)
    return _largest(mask)


def _seeded(values: np.ndarray, truth: np.ndarray) -> Phantom:
    depth = ndimage.distance_transform_edt(truth)
    center = np.unravel_index(depth.argmax(), depth.shape)
    return assemble(values, truth, [int(i) for i in center], max(depth.max() / 2, 1.5))


def _largest(mask: np.ndarray) -> np.ndarray:
    pieces = ndimage.label(mask)[0]
    return ndimage.binary_fill_holes(pieces == np.bincount(pieces[mask]).argmax())
