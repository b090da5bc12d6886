"""Random shapes, as signed distances on a window of pixels."""

import numpy as np

from ..shapes.distance import redistance
from .example import log_uniform
from .textures import field


def random_shape(
    rng: np.random.Generator, y: np.ndarray, x: np.ndarray, radius: float, kind: float
) -> np.ndarray:
    """The signed distance to a shape of about `radius` round y = x = 0. `kind`, 0 to 1, picks its family."""
    shape = np.broadcast_shapes(y.shape, x.shape)
    turn, aspect = rng.uniform(0, np.pi), log_uniform(rng, 1, 1.25 if rng.random() < 0.55 else 1.8)
    cos, sin = float(np.cos(turn)) / radius, float(np.sin(turn)) / radius
    u, v = (y * cos + x * sin) / aspect, (x * cos - y * sin) * aspect
    if kind < 0.15:  # an ellipse
        level = 1 - np.hypot(u, v)
    elif kind < 0.21:  # petals or spikes
        waves = np.cos(int(rng.integers(3, 9)) * np.arctan2(u, v))
        level = 1 + rng.uniform(0.08, 0.45) * waves - np.hypot(u, v)
    elif kind < 0.5:  # a blob, or a bean
        v = v + (rng.random() < 0.4) * rng.uniform(0, 0.9) * (u * u - 0.3)
        level = (
            1
            - np.hypot(u, v)
            + rng.uniform(0.03, 0.2) * field(rng, shape, radius * log_uniform(rng, 0.3, 0.8))
        )
    elif kind < 0.62:  # a block
        power = rng.uniform(2.5, 8)
        waist = 1 + rng.uniform(-0.15, 0.25) * np.cos(2 * u)
        level = 0.9 - (np.abs(u) ** power + np.abs(v * waist) ** power) ** (1 / power)
    elif kind < 0.72:  # a polygon
        angles = (
            (np.arange(count := rng.integers(3, 8)) + rng.uniform(-0.25, 0.25, count)) * 2 * np.pi / count
        )
        sides = [rng.uniform(0.65, 1) - u * float(np.cos(a)) - v * float(np.sin(a)) for a in angles]
        level = np.minimum.reduce([*sides, 1.35 - np.hypot(u, v)])
    elif kind < 0.75:  # a bent strip
        level = np.minimum(
            rng.uniform(0.15, 0.4) - np.abs(v + rng.uniform(0, 0.5) * (u * u - 1)),
            1.9 / aspect - np.hypot(u, v),
        )
    elif kind < 0.77:  # a ring
        level = np.minimum(
            1.15 - np.hypot(u, v), np.hypot(u - rng.uniform(0, 0.1), v) - rng.uniform(0.6, 0.85)
        )
    elif kind < 0.86:  # lobes
        lobes = [
            rng.uniform(0.35, 0.7) - np.hypot(u - a, v - b)
            for a, b in rng.uniform(-0.6, 0.6, (rng.integers(2, 7), 2)).tolist()
        ]
        level = np.maximum.reduce([*lobes, 0.65 - np.hypot(u, v)])
    elif kind < 0.93:  # a crescent, or a shape with a notch
        bite = np.hypot(u - rng.uniform(-0.4, 0.4), v - rng.uniform(0.7, 1.3)) - rng.uniform(0.4, 1.0)
        level = np.minimum(1.1 - np.hypot(u, v), bite)
    else:  # a ragged patch
        level = np.minimum(
            0.9 - np.hypot(u, v) + 0.35 * field(rng, shape, radius * 0.25), 1.4 - np.hypot(u, v)
        )
    if kind >= 0.15 and rng.random() < 0.45:
        level = level + rng.uniform(0.01, 0.07) * field(rng, shape, radius * log_uniform(rng, 0.06, 0.3))
    return redistance(level.astype(np.float32))
