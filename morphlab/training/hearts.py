"""The task of the third network: from short-axis slices to the ventricles and the myocardium."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from torch import Tensor
from torch.nn import functional

from ..data import phantoms
from ..features.edges import blur
from ..features.view import Scene
from ..roi.learnt.heart import CELLS, MAPS, NEIGHBOURS, SIDE, WIDE, Pose, heart_inputs, tiles, within
from ..shapes.raster import sampled
from ..shapes.region import Region
from .example import log_uniform
from .imaging import imaged
from .loop import Sample
from .network import UNet
from .sets import Scan
from .sources import Source
from .textures import field

PARTS = ("rv", "myocardium", "lv")
UNPOSED, OTHER = 0.14, 0.06  # the shares of samples round a click, and of images that show no heart


@dataclass(frozen=True, eq=False)
class Hearts:
    """`others` gives images of anything but a short-axis heart."""

    scans: Sequence[Scan]
    others: Source
    batch: ClassVar[int] = 16

    def network(self) -> UNet:
        return UNet(MAPS, 1 + len(PARTS), 1, cyclic=False)

    @cached_property
    def poses(self) -> list[Pose]:
        found = []
        for scan in self.scans:
            cavity = scan.structures["lv"]
            wide = Pose(np.array(scan.spacing), np.argwhere(cavity)[:, 1:].mean(axis=0), 1.2 * WIDE)
            read = np.array([_at(scan, z, wide.to_image(CELLS)) for z in range(len(cavity))])
            areas = cavity.sum(axis=(1, 2))
            held = areas[areas > 0]
            up = 1 if held[-2:].sum() > held[:2].sum() else -1
            found.append(wide.fitted(read[:, 2] + read[:, 3] > 0.5, read[:, 1] > 0.5, up))
        return found

    def samples(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            k = int(rng.integers(len(self.scans)))
            yield self._other(rng) if rng.random() < OTHER else _heart(rng, self.scans[k], self.poses[k])

    def _other(self, rng: np.random.Generator) -> Sample:
        """A click in another organ's volume, or in a picture whose moved copies stand for slices."""
        real, thickness = self.others.real, 0.0
        if real is not None and rng.random() < 0.6:
            target = real.target(rng, stacked=True)
            values, z, region = target.scan.values, target.z, target.region
            thickness = target.scan.spacing[0] / target.scan.spacing[1]
        else:
            example = self.others.one(rng)
            values, z = example.values[None], 0
            region = max([Region.at(np.array([[9, 9]])), *example.objects], key=lambda r: r.size)
        width = float(np.clip(region.size**0.5 * log_uniform(rng, 2.5, 8), 30, max(values.shape[1:3])))
        pose = Pose(np.array([thickness or 1, 1, 1]), rng.choice(region.points()), width, rng.uniform(0, 7))
        if rng.random() < 0.3:
            pose = replace(pose, middle=z + rng.normal(0, width / 3 / pose.spacing[0]), up=1)
        shift, growth = rng.normal(0, 1.5, (2, 1, 1)), rng.normal(0, 0.05)
        planes = [
            tiles(Scene(values[k, None], (1, 1, 1)), pose.to_image(CELLS + step * (growth * CELLS + shift)))
            for step, k in zip(NEIGHBOURS * (not thickness), pose.neighbours(z, len(values)), strict=True)
        ]
        inputs = heart_inputs(np.concatenate([tile for tile, _ in planes]), planes[2][1], pose, z)
        return inputs, np.zeros((SIDE, SIDE, len(PARTS) + 1), np.float32)

    def varied(self, rng: np.random.Generator, maps: Tensor) -> Tensor:
        return maps.flip(1) if rng.random() < 0.5 else maps

    def loss(self, masks: Tensor, numbers: Tensor, inputs: Tensor, truth: Tensor) -> Tensor:
        """Cross-entropy, and soft Dice over the batch, in which a slice counts by its area as in a volume."""
        parts, up = truth[..., :-1].permute(0, 3, 1, 2).contiguous(), truth[:, 0, 0, -1]
        logs = masks.log_softmax(1)
        entropy = -((logs[:, 1:] * parts).sum(1) + logs[:, 0] * (1 - parts.sum(1))).mean()
        found = logs[:, 1:].exp()
        dice = (2 * (found * parts).sum((0, 2, 3)) + 1) / ((found + parts).sum((0, 2, 3)) + 1)
        told = functional.binary_cross_entropy_with_logits(numbers[:, 0], (up > 0).float(), up.abs())
        return 1 - dice.mean() + 3 * entropy + 0.1 * told


def phantom_hearts() -> list[Scan]:
    """Two synthetic hearts in two phases. Unlike ACDC's stacks, theirs reach well past both ends."""
    made = [phantoms.heart_mr_stack(contraction=share, rng=rng) for rng in (100, 101) for share in (0, 0.9)]
    return [
        Scan(
            "phantom",
            one.image.values[..., None],
            {part: one.parts[part].values for part in PARTS},
            (9, 1.4, 1.4),
        )
        for one in made
    ]


def _heart(rng: np.random.Generator, scan: Scan, true: Pose) -> Sample:
    """One slice, with the errors that a pose has, in a heart of another build, from another scanner."""
    count, cavity = len(scan.values), scan.structures["lv"]
    areas = cavity.sum(axis=(1, 2))
    # The slices round the base decide most of a volume's error.
    base = np.flatnonzero(areas)[-1 if true.up > 0 else 0]
    chances = 1 + 0.7 * (np.abs(np.arange(count) - base - true.up / 2) < 2)
    z = int(rng.choice(count, p=chances / chances.sum()))
    pose = replace(
        true,
        centre=true.to_image(rng.normal(0, 2.5, 2)),
        width=true.width * log_uniform(rng, 0.85, 1.35),
        turn=true.turn + rng.normal(0, 0.22),
        middle=true.middle + rng.normal(0, 0.4),
    )
    up = 0
    if rng.random() < UNPOSED:
        click = np.array(rng.choice(np.argwhere(cavity)), float)[1:]
        pose = Pose(true.spacing, click, WIDE * log_uniform(rng, 0.7, 1.3), rng.uniform(0, 7))
        up = int(rng.choice([-1, 1]))
    shown = pose.neighbours(z, count)[:: up or 1]
    if rng.random() < 0.2:  # the stack ends sooner
        shown = np.clip(shown, z - rng.integers(3), z + rng.integers(3))
    points = _bent(rng, pose, cavity[z] if areas[z] else cavity.max(axis=0))
    # Each slice has a breath-hold of its own.
    places = [points + rng.normal(0, 0.8, (2, 1, 1)) * (index != z) for index in shown]
    read = np.array([_at(scan, index, place) for index, place in zip(shown, places, strict=True)])
    inside = within(points, cavity.shape[1:])
    truth = np.concatenate([read[2, 1:] * inside, np.full((1, SIDE, SIDE), up * true.up, np.float32)])
    return heart_inputs(_restyled(rng, read[:, 0], read[:, 1:]), inside, pose, z), truth.transpose(1, 2, 0)


def _at(scan: Scan, z: int, points: np.ndarray) -> np.ndarray:
    """A slice and then each of its parts, at `points`."""
    planes = [scan.values[z, ..., 0], *(scan.structures[part][z] for part in PARTS)]
    rows, columns = points.astype(np.float32, order="C")
    return np.array([sampled(np.ascontiguousarray(plane, np.float32), rows, columns) for plane in planes])


def _bent(rng: np.random.Generator, pose: Pose, cavity: np.ndarray) -> np.ndarray:
    """The tile's points, such that the heart is skewed and bent, and its cavity is wider or narrower."""
    cells = np.tensordot(np.eye(2) + rng.normal(0, 0.05, (2, 2)), CELLS, 1)
    grain = log_uniform(rng, 6, 20)
    cells += grain * rng.uniform(0, 0.17) * np.stack([field(rng, (SIDE, SIDE), grain) for _ in "yx"])
    points, region = pose.to_image(cells), Region.of(cavity)
    offsets = points - region.centre[:, None, None]
    near = np.exp(-(offsets**2).sum(axis=0) / (region.size / np.pi * 1.5 + 9))
    return points + offsets * near * np.clip(rng.normal(0.03, 0.22), -0.45, 0.6)


def _restyled(rng: np.random.Generator, planes: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The slices with other contrasts between the parts, and sometimes as even as a phantom's."""
    planes = (planes - planes.min()) / (np.percentile(planes[:, ::3, ::3], 99) - planes.min() + 1e-6)
    if rng.random() < 0.07:
        blood, muscle, levels = rng.uniform(0.6, 1), rng.uniform(0.1, 0.35), rng.integers(2, 6)
        rest = np.rint(np.array([blur(plane, 1.5) for plane in planes]) * levels) / levels
        even = np.tensordot([blood * rng.uniform(0.85, 1.05), muscle, blood], parts, (0, 1))
        papillary = parts[:, 2] * (planes < rng.uniform(0.2, 0.5)) * (muscle - blood)
        planes = np.array([blur(p, 0.7) for p in rest * (1 - parts.sum(axis=1)) + even + papillary])
    elif rng.random() < 0.4:
        planes = planes * np.exp(np.tensordot(rng.normal(0, 0.12, 3), parts, (0, 1)))
    if rng.random() < 0.15:
        planes = 1.8 * planes - 0.8 * np.array([blur(plane, 1.0) for plane in planes])
    planes = planes * np.exp(rng.normal(0, 0.05, (len(planes), 1, 1)))
    values = planes.transpose(1, 2, 0).astype(np.float32)
    return imaged(rng, rng, values, real=True, mild=True).transpose(2, 0, 1)
