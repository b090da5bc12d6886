"""Objects in volumes: from the public scans, from pictures turned about an axis, and synthetic ones."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ..features.edges import blur
from ..shapes.components import fill_holes, piece_under
from ..shapes.distance import distance_map
from ..shapes.region import Region, whole
from .example import log_uniform
from .imaging import imaged, recoloured
from .sets import Target
from .textures import field, solid_field

PLANES = 22  # at most
HALF = 56  # pixels from the middle of a plane to its edge, at most


@dataclass(frozen=True, eq=False)
class Solid:
    """`values` shaped (z, y, x, channel), the object's `mask`, and the `gap` between planes in pixels."""

    values: np.ndarray
    mask: np.ndarray
    gap: float


def from_scan(rng: np.random.Generator, target: Target, untouched: bool = False) -> Solid:
    """The whole structure that `target` is a section of, sheared and bent, across any axis that shows it.

    If `untouched`, it is bent less, and its values stay as they are.
    """
    scan = target.scan
    values, mask, spacing = scan.values, scan.structures[target.structure], np.array(scan.spacing)
    if spacing[0] < 0.4 * spacing[1] * (mask.sum(axis=(1, 2)).max() / np.pi) ** 0.5 and rng.random() < 0.4:
        order = [[1, 0, 2], [2, 0, 1]][rng.integers(2)]
        values, mask, spacing = values.transpose(*order, 3), mask.transpose(order), spacing[order]
    solid = Region.of(mask)
    width = float((spacing * solid.mask.shape)[1:].max())
    radius = (solid.mask.sum(axis=(1, 2)).max() * spacing[1:].prod() / np.pi) ** 0.5
    stride = max(round(radius * log_uniform(rng, 0.1, 0.45) / spacing[0]), 1)
    held = np.flatnonzero(solid.mask.any(axis=(1, 2))) + solid.corner[0]
    middle = int(held[int(rng.beta(2, 2) * len(held))])
    places = middle + stride * (np.arange(PLANES) - PLANES // 2)
    places = places[(places >= 0) & (places < len(mask))]
    pixel = max(width / rng.uniform(36, 60), spacing[1:].min() / log_uniform(rng, 0.8, 1.8))
    gap, centre = stride * spacing[0] / pixel, (solid.corner + np.array(solid.mask.shape) / 2)[1:]
    half = int(np.clip(1.25 * width / pixel, 16, HALF))
    depths, y, x = _bent(rng, len(places), half, gap, radius / pixel, 0.6 if untouched else 1)
    if spacing[0] > 3 * spacing[1] and rng.random() < 0.3:  # each slice has its own breath-hold
        y, x = (a + rng.normal(0, 0.04 * radius / pixel, depths.shape).astype(np.float32) for a in (y, x))
    grid = np.stack([y, x], axis=-1) * (pixel / spacing[1:]).astype(np.float32) + centre.astype(np.float32)
    values, mask = _sampled(values[places], mask[places], grid)
    if untouched:
        return Solid(values ** np.float32(log_uniform(rng, 0.75, 1.33)), mask, gap)
    return _scanned(rng, _altered(rng, values, mask, gap) if rng.random() < 0.3 else values, mask, gap, True)


def from_picture(rng: np.random.Generator, target: Target) -> Solid:
    """Half of a slice, turned about a line through the object. So every kind of object has a volume."""
    region, plane = target.region, target.scan.values[target.z]
    depth = distance_map(region, 1)
    deepest = np.add(np.unravel_index(depth.values.argmax(), depth.values.shape), depth.corner)
    pixel = max(max(region.mask.shape) / rng.uniform(26, 50), 0.6)
    radius = (region.size / np.pi) ** 0.5 / pixel
    gap = radius * log_uniform(rng, 0.12, 0.5)
    half = int(np.clip(1.3 * max(region.mask.shape) / pixel, 16, HALF))
    z, y, x = _bent(rng, int(min(2 * half / gap, PLANES)), half, gap, radius, 2.0)
    z, tilt = z * log_uniform(rng, 0.7, 1.4) + gap * rng.random(), rng.uniform(0, np.pi)
    along = y * float(np.cos(tilt)) + z * float(np.sin(tilt))
    away = np.hypot(z * float(np.cos(tilt)) - y * float(np.sin(tilt)), x)
    turn = rng.uniform(0, 2 * np.pi)
    cos, sin = float(pixel * np.cos(turn)), float(pixel * np.sin(turn))
    grid = np.stack([along * cos - away * sin, along * sin + away * cos], axis=-1) + deepest.astype(
        np.float32
    )
    values, mask = _sampled(
        blur(plane, 0.35 * pixel, 2)[None],
        region.within(whole(plane.shape[:2]))[None],
        grid.reshape(1, -1, *grid.shape[2:]),
    )
    values, mask = values.reshape(*y.shape, -1), mask.reshape(y.shape)
    return _scanned(rng, values, piece_under(mask, mask), gap, True)


def synthetic(rng: np.random.Generator, ground: Solid | None = None) -> Solid:
    """A lobed body, perhaps with a wall and unlike parts, among others or on a real volume."""
    plain = ground is None and rng.random() < 0.2
    if ground is None:
        radius = rng.uniform(9, 20)
        gap = radius * log_uniform(rng, 0.12, 0.55)
        shape = (int(min(6 * radius / gap, PLANES)), *[2 * int(min(2.8 * radius, HALF))] * 2)
        values = np.full(shape, rng.random(), np.float32)
        for _ in range(0 if plain else rng.integers(4)):
            level = solid_field(rng, shape, radius * log_uniform(rng, 0.3, 1.5), gap)
            values += (rng.random() - values) * np.clip(6 * (level - rng.uniform(0, 1)), 0, 1)
    else:
        values, gap, shape = ground.values.mean(axis=-1), ground.gap, ground.mask.shape
        radius = shape[1] / rng.uniform(4.5, 7)
    z, y, x = _bent(rng, shape[0], shape[1] // 2, gap, radius, 0 if plain else 1.5)
    own = float(np.median(values) + rng.choice([-1, 1]) * rng.uniform(0.08 + 0.2 * plain, 0.6))

    def body(centre: np.ndarray, size: float) -> np.ndarray:
        radii = size * np.exp(rng.normal(0, 0.22, 3))
        radii[0] *= 3 if rng.random() < 0.08 else 1
        matrix = np.linalg.qr(rng.normal(size=(3, 3)))[0] / radii[:, None]
        dz, dy, dx = z - float(centre[0]), y - float(centre[1]), x - float(centre[2])
        return (1 - np.sqrt(sum((a * dz + b * dy + c * dx) ** 2 for a, b, c in matrix.tolist()))) * size

    def around(near: float, far: float) -> np.ndarray:
        way = rng.normal(size=3)
        return way / np.linalg.norm(way) * radius * rng.uniform(near, far)

    level = body(np.zeros(3), radius)
    for _ in range(0 if plain else rng.integers(3)):
        level = np.maximum(level, body(around(0.4, 1.1), radius * rng.uniform(0.3, 0.8)))
    if not plain:
        level += solid_field(rng, shape, radius * 0.3, gap) * radius * rng.uniform(0, 0.13)
    for _ in range(rng.integers(2 if plain else 5)):
        other = body(around(1.3, 2.6), radius * rng.uniform(0.4, 1.3))
        alike = rng.random() < 0.4
        if alike:  # something must tell it from the object
            other = np.minimum(other, -level - rng.uniform(0.5, 3))
        values += ((own + rng.normal(0, 0.04) if alike else rng.random()) - values) * np.clip(
            other + 0.5, 0, 1
        )
    edge = log_uniform(rng, 1, 2 if plain else 4)
    if rng.random() < 0.25:  # a wall, inside the boundary or outside it
        wall = radius * rng.uniform(0.08, 0.35)
        outer = level + wall * rng.integers(2)
        values += (rng.random() - values) * np.clip(outer / edge + 0.5, 0, 1)
        inner = outer - wall
    else:
        inner = level
    values += (
        (own - values) * np.clip(inner / edge + 0.5, 0, 1) * (1 if ground is None else rng.uniform(0.5, 1))
    )
    values, mask = values[..., None] - min(float(values.min()), 0), level > 0
    mask = fill_holes(piece_under(mask, mask))
    if plain:
        noise = rng.normal(0, rng.uniform(0, 0.06), values.shape).astype(np.float32)
        return Solid(values + noise, mask, gap)
    values = _altered(rng, values, mask, gap) if rng.random() < 0.6 else values
    return _scanned(rng, values, mask, gap, ground is not None)


def _bent(
    rng: np.random.Generator, planes: int, half: int, gap: float, radius: float, amount: float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The z, y and x of each voxel from the middle, with the planes turned, sheared and bent."""
    z = ((np.arange(planes) - (planes - 1) / 2) * gap).astype(np.float32)[:, None, None]
    line, turn = np.arange(-half, half, dtype=np.float32), rng.uniform(0, 2 * np.pi)
    turned = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = np.column_stack([rng.normal(0, 0.1, 2), turned @ (np.eye(2) + rng.normal(0, 0.07, (2, 2)))])
    grain = min(radius * log_uniform(rng, 0.6, 2), 60)
    size, shape = grain * amount * rng.uniform(0, 0.16), (planes, 2 * half, 2 * half)
    y, x = (
        a * z + b * line[:, None] + c * line + float(size) * solid_field(rng, shape, grain, gap)
        for a, b, c in matrix.tolist()
    )
    return z, y, x


def _sampled(values: np.ndarray, mask: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Planes from 0 to about 1, and their masks, at the points of a grid for each."""
    stack = np.concatenate([np.moveaxis(values, -1, 1), mask[:, None]], axis=1, dtype=np.float32)
    places = (grid[..., ::-1] + np.float32(0.5)) * (2 / np.array(mask.shape[:0:-1], np.float32)) - 1
    out = functional.grid_sample(
        torch.from_numpy(stack), torch.from_numpy(places), padding_mode="border", align_corners=False
    ).numpy()
    low, high = float(out[:, :-1].min()), float(np.percentile(out[:, :-1, ::3, ::3], 99.7))
    return np.moveaxis(out[:, :-1] - low, 1, -1) / (high - low or 1), out[:, -1] > 0.5


def _altered(rng: np.random.Generator, values: np.ndarray, mask: np.ndarray, gap: float) -> np.ndarray:
    """The object brighter or darker, mottled, or with a core or lesions."""
    radius = float(mask.sum(axis=(1, 2)).max() / np.pi) ** 0.5 + 1
    soft = blur(mask.transpose(1, 2, 0), 0.3 * radius, 2).transpose(2, 0, 1)
    spread = float(values[soft > 0.05].std()) + 0.02 if mask.any() else 0
    change = rng.normal(0, 0.6) + rng.uniform(0, 0.4) * solid_field(
        rng, mask.shape, log_uniform(rng, 0.7, 4), gap
    )
    if rng.random() < 0.65:
        level = solid_field(rng, mask.shape, radius * log_uniform(rng, 0.12, 0.5), gap) * rng.uniform(0.3, 1)
        part = np.minimum(3 * (level + 4 * soft - rng.uniform(2.8, 4.4)), 10 * (soft - 0.6))
        change = change * rng.random() + np.clip(part, 0, 1) * rng.normal(0, 1.6)
    inside = blur(mask.transpose(1, 2, 0), log_uniform(rng, 0.5, 1.5), 2).transpose(2, 0, 1)
    return values + (spread * change * inside)[..., None].astype(np.float32)


def _scanned(rng: np.random.Generator, values: np.ndarray, mask: np.ndarray, gap: float, real: bool) -> Solid:
    """Imaged anew. The planes go through the scanner side by side, as if they were channels."""
    if real and rng.random() < 0.2:
        return Solid(values, mask, gap)
    planes, rows, columns, channels = values.shape
    values = recoloured(rng, values.reshape(-1, columns, channels), mask.reshape(-1, columns))
    values = (
        values.reshape(planes, rows, columns, -1) * (1 + 0.05 * field(rng, (planes, 1), 3.0))[..., None, None]
    )
    values = imaged(rng, rng, values.transpose(1, 2, 0, 3).reshape(rows, columns, -1), real)
    return Solid(
        np.ascontiguousarray(values.reshape(rows, columns, planes, -1).transpose(2, 0, 1, 3)), mask, gap
    )
