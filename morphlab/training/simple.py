"""The plainest scenes, one even object or none, and whether an object can be seen at all."""

from dataclasses import replace

import numpy as np

from ..features.edges import blur, gradient
from ..shapes.components import piece_under
from ..shapes.distance import signed_distance
from ..shapes.region import Region, widened
from ..shapes.seeds import disc
from .example import Example, log_uniform
from .outlines import random_shape


def simple_scene(rng: np.random.Generator) -> Example:
    distance, radius = _shape(rng, log_uniform(rng, 7, 100))
    if rng.random() < 0.15:
        patch = disc(np.array(distance.shape) * rng.uniform(0.2, 0.8, 2), radius / 2, distance.shape)
        return Example(rng.standard_normal((*distance.shape, 1), np.float32), [patch], empty=True)
    zoom = min(1.0, log_uniform(rng, 0.25, 2)) if radius > 30 else 1.0
    return replace(_drawn(np.random.default_rng(rng.integers(2**32)), rng, distance), zoom=zoom)


def simple_pair(rng: np.random.Generator) -> Example:
    """Two slices of a rounded solid, of which the second may lie past its end."""
    distance, radius = _shape(rng, log_uniform(rng, 6, 40))
    height, step, key = rng.uniform(-0.95, 0.98), log_uniform(rng, 0.08, 0.5), rng.integers(2**32)
    before, after = (
        _drawn(
            np.random.default_rng(key),
            rng,
            distance - distance.max() * (1 - np.sqrt(max(1 - z * z, 0))) - 9 * (z >= 1),
        )
        for z in (height, height + step)
    )
    return replace(after, before=before, gap=step * radius * log_uniform(rng, 0.6, 1.6))


def _shape(rng: np.random.Generator, radius: float) -> tuple[np.ndarray, float]:
    sides = np.minimum(radius * rng.uniform(2.4, 5, 2) + 12, 270).astype(int).tolist()
    y, x = (np.arange(n, dtype=np.float32) - n * rng.uniform(0.42, 0.58) for n in sides)
    return random_shape(rng, y[:, None], x, radius, rng.random() ** 1.5), radius


def _drawn(rng: np.random.Generator, noise: np.random.Generator, distance: np.ndarray) -> Example:
    """`rng` picks the look, which two slices can share."""
    contrast = rng.normal(0, 1, 3 if rng.random() < 0.2 else 1)
    edge = np.clip(distance / log_uniform(rng, 0.01, 4) + 0.5, 0, 1)
    values = (edge[..., None] * contrast / np.abs(contrast).max()).astype(np.float32)
    if rng.random() < 0.75:
        values += log_uniform(rng, 0.01, 0.5) * noise.standard_normal(values.shape, np.float32)
    return Example(values, [Region.of(piece_under(distance > 0, distance > 0))])


def visible_part(values: np.ndarray, region: Region) -> Region:
    """The region if its edge, its brightness or its texture sets it apart in the image; else nothing."""
    if region.size < 4:
        return Region.empty()
    radius = (region.size / np.pi) ** 0.5
    window = widened(region.window, int(radius / 2) + 3, values.shape[:2])
    depth = signed_distance(region.within(window))
    inside, around, rim = depth > 0, (depth < 0) & (depth > -radius / 2 - 2), np.abs(depth) < 1 + radius / 15
    for channel in np.moveaxis(values[window], -1, 0) if around.any() and not rim.all() else ():
        smooth = blur(channel, round(0.5 + radius / 15, 1))
        slope = np.hypot(*gradient(smooth))
        own, other = smooth[inside], smooth[around]
        grain = [np.abs(channel - smooth)[side].mean() + 1e-4 for side in (inside, around)]
        if (
            np.median(slope[rim]) > 1.5 * np.median(slope[~rim]) + 1e-4
            or abs(np.median(own) - np.median(other)) > own.std() + other.std() + 1e-4
            or max(grain) > 2 * min(grain)
        ):
            return region
    return Region.empty()
