"""Examples from the public sets: one object's surroundings, turned, scaled, bent and imaged anew."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch.nn import functional

from ..features.edges import blur
from ..shapes.components import components, fill_holes
from ..shapes.distance import signed_distance
from ..shapes.region import Region, whole
from .example import Example, log_uniform
from .imaging import imaged, recoloured
from .sets import SETS, Scan, Target, resliced, targets
from .textures import field, texture

RARER = {"myocardium": 0.25, "epicardium": 0.4}


class RealExamples:
    """Draws from the sets by their weights, and from each by the square root of an object's area."""

    def __init__(self, scans: Mapping[str, Sequence[Scan]]) -> None:
        self.targets, chances, stacked = [], [], []
        for name, own in scans.items():
            found = list(targets(resliced(own)))
            # No structure should crowd out the others by its size alone.
            weights = np.array([min(t.region.size, 3000) ** 0.5 * RARER.get(t.structure, 1) for t in found])
            chances.append(weights / weights.sum() * SETS.get(name, (None, 1))[1])
            stacked += [len(target.scan.values) > 1 for target in found]
            self.targets += found
        self._any, self._stacked = (
            np.concatenate(chances).cumsum(),
            (np.concatenate(chances) * stacked).cumsum(),
        )

    @property
    def has_volumes(self) -> bool:
        return bool(self._stacked[-1] > 0)

    def target(self, rng: np.random.Generator, stacked: bool = False) -> Target:
        """Any object, or one in a volume."""
        chances = self._stacked if stacked else self._any
        return self.targets[np.searchsorted(chances, rng.random() * chances[-1])]

    def one(self, rng: np.random.Generator) -> Example:
        target = self.target(rng)
        grid, zoom = _random_grid(rng, target)
        values, mask = _warped(target.scan.values[target.z], _mask(target), grid)
        values = _altered(rng, values, mask) if rng.random() < 0.25 else values
        values = imaged(rng, rng, recoloured(rng, values, mask), real=True)
        return Example(values, [Region.of(mask)], zoom, target.structure == "epicardium")

    def untouched(self, rng: np.random.Generator) -> Example:
        """A whole slice, as a user would bring it."""
        target = self.target(rng)
        values = target.scan.values[target.z].astype(np.float32)
        values = (values - values.min()) ** np.float32(log_uniform(rng, 0.75, 1.33))
        return Example(values, [target.region], outer=target.structure == "epicardium")

    def pair(self, rng: np.random.Generator, untouched: bool = False) -> Example:
        """An object in two slices of a volume; or in one slice and a moved copy, as in two frames.

        If `untouched`, its values stay as they are.
        """
        along_z = rng.random() < 0.8 and self.has_volumes
        target = self.target(rng, along_z)
        scan, (grid, zoom) = target.scan, _random_grid(rng, target, reach=3.2)
        z, gap, mask = target.z, 0.0, _mask(target)
        planes = [(scan.values[z], mask, grid)]
        radius = (target.region.size / np.pi) ** 0.5
        if along_z:
            thickness = scan.spacing[0] / scan.spacing[1]
            step = max(round(radius * log_uniform(rng, 0.05, 0.5) / thickness), 1) * int(rng.choice([-1, 1]))
            z = (
                z + step
                if 0 <= z + step < len(scan.values)
                else int(np.clip(z - step, 0, len(scan.values) - 1))
            )
            gap = abs(z - target.z) * thickness * zoom
            labels, sizes = components(scan.structures[target.structure][z])
            reached = np.bincount(labels[mask], minlength=len(sizes)) * (sizes > 0) > 0
            mask = fill_holes(reached[labels], sizes[reached].sum() / 4)
        moved = _moved(rng, grid, radius * zoom, rng.random() * (0.5 if along_z else 1.0))
        planes.append((scan.values[z], mask, moved))
        scanner, made = np.random.default_rng(rng.integers(2**32)), []
        for plane in planes:
            values, mask = _warped(*plane)
            same = deepcopy(scanner)
            values = values if untouched else imaged(same, rng, recoloured(same, values, mask), real=True)
            made.append((values, [Region.of(mask)]))
        return Example(*made[1], zoom, before=Example(*made[0]), gap=gap)


def _mask(target: Target) -> np.ndarray:
    return target.region.within(whole(target.scan.values.shape[1:3]))


def _random_grid(rng: np.random.Generator, target: Target, reach: float = 6.0) -> tuple[np.ndarray, float]:
    """Where each pixel of a new image lies in the target's slice, and the new image's zoom."""
    region, shape = target.region, np.array(target.scan.values.shape[1:3])
    radius = (region.size / np.pi) ** 0.5
    wanted = max(radius * log_uniform(rng, 0.6, 1.6 if radius > 12 else 3), log_uniform(rng, 3.5, 8))
    zoom = min(wanted, log_uniform(rng, 24, 80)) / radius
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
    turned = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = turned @ (np.diag([rng.choice([-1, 1]), 1]) + rng.normal(0, 0.08, (2, 2))) / zoom
    # The new image ends where the old one does, or well past the object.
    half = np.clip(max(reach * radius, 0.8 * max(region.mask.shape)) * zoom * rng.uniform(0.6, 1.3), 24, 160)
    half = max(half, min(rng.uniform(24, 100), 30 * reach - 70))
    corners = (np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (shape - 1) - region.centre) @ np.linalg.inv(
        matrix
    ).T
    low, high = np.maximum(corners.min(axis=0), -half), np.minimum(corners.max(axis=0), half)
    if rng.random() < 0.08:  # the border cuts the object
        low[0] = -radius * zoom * rng.uniform(0.3, 1.2)
    y, x = (np.arange(a, max(b, a + 8), dtype=np.float32) for a, b in zip(low, high, strict=True))
    grid = np.stack(
        [
            (row[0] * y)[:, None] + (row[1] * x + at)
            for row, at in zip(matrix.tolist(), region.centre.tolist(), strict=True)
        ]
    )
    if rng.random() < 0.6:
        grain = min(radius * zoom * log_uniform(rng, 0.6, 2), 60)
        size = float(grain / zoom * rng.uniform(0, 0.22))
        grid += size * np.stack([field(rng, grid.shape[1:], grain) for _ in "yx"])
    return grid, radius * zoom / wanted


def _moved(rng: np.random.Generator, grid: np.ndarray, radius: float, amount: float) -> np.ndarray:
    """The grid after a shift, a local swelling or shrinking, and a bend."""
    shape, pixel = grid.shape[1:], np.hypot(*(grid[:, 1, 0] - grid[:, 0, 0]))
    offsets = grid - grid.mean(axis=(1, 2), keepdims=True)
    near = np.exp(-(offsets**2).sum(axis=0) / (2.2 * radius * pixel) ** 2)
    bend = np.stack([field(rng, shape, min(radius, 60)) for _ in "yx"])
    shift = rng.standard_t(3, (2, 1, 1)).clip(-5, 5) * 0.15
    moves = offsets * near * rng.normal(0, 0.22) + (0.12 * bend + shift) * radius * pixel
    return (grid + amount * moves).astype(np.float32)


def _warped(values: np.ndarray, mask: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slice from 0 to about 1, and a mask, at the grid's points. Past the slice's edge it is black."""
    some = np.sort(values[:: 1 + len(values) // 80, :: 1 + len(values) // 80], axis=None)
    low, high = float(some[0]), float(some[-1 - len(some) // 300])
    stack = np.empty((1, values.shape[-1] + 1, *mask.shape), np.float32)
    stack[0, :-1], stack[0, -1] = values.transpose(2, 0, 1), mask
    stack[0, :-1] -= low
    places = np.empty((1, *grid.shape[1:], 2), np.float32)
    for k, n in enumerate(mask.shape):
        places[0, ..., 1 - k] = (grid[k] + (1 - n) / 2) * (2 / n)
    out = functional.grid_sample(
        torch.from_numpy(stack), torch.from_numpy(places), align_corners=False
    ).numpy()
    return out[0, :-1].transpose(1, 2, 0) / np.float32(high - low or 1), out[0, -1] > 0.5


def _altered(rng: np.random.Generator, values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The object as another kind might look: brighter or darker, with a texture, or with unlike parts."""
    if not mask.any():
        return values
    depth = signed_distance(mask)
    spread = float(values[depth > -depth.max()].std()) + 0.02
    change = rng.normal(0, 0.8) + (rng.random() < 0.4) * rng.uniform(0.1, 0.5) * texture(rng, mask.shape)
    if rng.random() < 0.6:
        level = (
            field(rng, mask.shape, depth.max() * log_uniform(rng, 0.15, 0.7) + 0.5) + 2 * depth / depth.max()
        )
        part = np.clip(np.minimum(3 * (level - rng.uniform(0.5, 2)), depth / 2 - 0.5), 0, 1)
        change = change * rng.random() + part * rng.normal(0, 1.5)
    return values + (spread * change * blur(mask, log_uniform(rng, 0.5, 2)))[..., None].astype(np.float32)
