"""What scanners, cameras and exports do to an image, at random. Values lie between about 0 and 1."""

import numpy as np

from ..features.edges import blur
from .example import log_uniform
from .textures import field, stripes, texture


def imaged(
    rng: np.random.Generator, noise: np.random.Generator, values: np.ndarray, real: bool, mild: bool = False
) -> np.ndarray:
    """`rng` picks the scanner and `noise` its noise, so two slices of a scan can share the first.

    A `real` image has been through a scanner already, so less is done to it. A `mild` change keeps its kind.
    """
    shape, often = values.shape[:2], 0.4 if real else 1.0

    def sometimes(chance: float) -> bool:
        return rng.random() < chance

    def seldom(chance: float) -> bool:
        return sometimes(chance) and not mild

    if sometimes(0.5):
        values = (
            values * np.exp(field(rng, shape, log_uniform(rng, 20, 70)) * rng.uniform(0, 0.22))[..., None]
        )
    if seldom(0.05):  # MR tags, ribs and folds
        period, sharpness, depth = log_uniform(rng, 5, 24), rng.integers(1, 4), rng.uniform(0.2, 0.85)
        for _ in range(rng.integers(1, 3)):
            values = values * (1 - depth * stripes(rng, shape, period) ** int(sharpness))[..., None]
    if seldom(0.25 * often):  # speckle
        grain = log_uniform(rng, 0.5, 2)
        echo = np.hypot(field(noise, shape, grain), field(noise, shape, grain))
        values = (values + 0.05) * (1 + rng.uniform(0.1, 0.7) * (echo[..., None] - 1.25))
    if sometimes(0.75 * often):
        values = blur(values, log_uniform(rng, 0.4, 1.6), 2)
    if sometimes(0.85 * often):
        grain, size = log_uniform(rng, 0.4, 1.2), log_uniform(rng, 0.004, 0.05 if real else 0.1)
        values = values + size * np.stack([field(noise, shape, grain) for _ in range(values.shape[-1])], -1)
    if seldom(0.06):  # hairs, vessels, grid lines and annotations
        lines = np.abs(field(rng, shape, log_uniform(rng, 10, 40))) < rng.uniform(0.01, 0.04)
        values = np.where(lines[..., None], np.float32(rng.choice([0, rng.random(), 1])), values)
    values = np.maximum(values, 0, dtype=np.float32)
    if sometimes(0.6):
        values = values ** np.float32(log_uniform(rng, 0.55, 1.8))
    if sometimes(0.2):  # a display window
        values = np.clip(values, rng.uniform(0, 0.12), rng.uniform(0.75, 1.1))
    if seldom(0.12):  # air and bone lie far from soft tissue
        low, high = rng.uniform(0.02, 0.2), rng.uniform(0.7, 1)
        values = values + rng.uniform(2, 10) * (values - np.clip(values, low, high))
    if seldom(0.12 if real else 0.3):
        values = 1 - values
    return values.astype(np.float32)


def recoloured(rng: np.random.Generator, values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The same scene under another stain or contrast, or with further scans as channels."""
    shape, draw = mask.shape, rng.random()
    if values.shape[-1] > 1:
        if draw < 0.2:
            return values.mean(axis=-1, keepdims=True)
        mixing = np.eye(values.shape[-1])
        return values @ (mixing + rng.normal(0, 0.2 * (draw < 0.6), mixing.shape)).clip(0).astype(np.float32)
    if draw < 0.06:
        return _remapped(rng, values)
    if draw > 0.16:
        return values
    channels = [values]
    for _ in range(rng.integers(1, 4)):
        other = _remapped(rng, values) * np.float32(rng.random() < 0.8)
        other = other + rng.normal(0, 0.15) * (rng.random() < 0.4) * blur(mask, 1.5)[..., None]
        channels.append(other + log_uniform(rng, 0.01, 0.12) * texture(rng, shape)[..., None])
    return np.concatenate(channels, axis=-1, dtype=np.float32)


def _remapped(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """Through a smooth random curve, which need not rise."""
    levels = np.linspace(0, 1, 256)
    curve = levels * rng.uniform(0.3, 1) + rng.uniform(0.1, 0.4) * np.sin(
        levels * rng.uniform(2, 8) + 7 * rng.random()
    )
    curve = (curve - curve.min()) / np.ptp(curve)
    return curve.astype(np.float32).take((np.clip(values, 0, 1) * 255).astype(np.uint8))
