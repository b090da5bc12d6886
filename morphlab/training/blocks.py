"""The task of the third network: from a solid model to a better one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..features.edges import blur
from ..features.view import Frame, Scene
from ..roi.learnt.block import Block, block_inputs
from ..roi.learnt.grids import SIDE
from ..roi.learnt.network import Network
from ..roi.learnt.sweeps import sweep
from ..roi.learnt.weights import Weights
from ..shapes.components import piece_under
from ..shapes.distance import signed_distance
from ..shapes.region import Region, whole
from . import users
from .example import log_uniform
from .loop import Sample, flipped_or_turned, mask_losses
from .network import UNet
from .solids import Solid
from .sources import Source
from .textures import solid_field

LOST = 0.45  # a sweep with a lower Dice does not say which object was meant
PLANES = 18  # in a block, at most


@dataclass(frozen=True)
class Blocks:
    """It starts from the refiner of `weights`, whose sweeps it learns to improve."""

    source: Source
    weights: Weights
    batch: ClassVar[int] = 4
    varied = staticmethod(flipped_or_turned)

    def network(self) -> UNet:
        first = self.weights.refiner.weights["down0"].copy()
        first[:, :, 9:12] = 0  # these maps no longer show a seed
        return UNet.of(Network(self.weights.refiner.weights | {"down0": first}, cyclic=False), block=True)

    def samples(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            solid = self.source.solid(rng)
            if solid.mask.sum(axis=(1, 2)).max() >= 20 and len(solid.mask) > 1:
                yield from _swept(rng, self.weights, solid)
                if rng.random() < 0.35:
                    yield _made_up(rng, solid)

    def loss(self, masks: Tensor, numbers: Tensor, inputs: Tensor, truth: Tensor) -> Tensor:
        """The block counts as one mask. Each plane's numbers learn as the refiner's do."""
        present, inside = (truth.amax((1, 2)) > 0.5).float(), inputs[..., 8]
        whole, _ = mask_losses(
            masks.reshape(1, 1, -1, SIDE), *(a.reshape(1, -1, SIDE) for a in (truth, inside))
        )
        with torch.no_grad():
            _, dice = mask_losses(masks, truth, inside)
        judged = functional.binary_cross_entropy_with_logits(numbers[:, 0], dice[:, 0], present)
        ended = functional.binary_cross_entropy_with_logits(numbers[:, 1], present)
        return whole.sum() + 0.1 * judged + 0.15 * ended


def _outlines(rng: np.random.Generator, mask: np.ndarray, count: int) -> dict[int, Region]:
    """As a seed or a user gives them: mostly where the object is large."""
    areas = mask.sum(axis=(1, 2))
    weights = (areas >= 20) * (areas / areas.max()) ** (rng.choice([1, 3]) if count == 1 else 0.5)
    found = {}
    for k in rng.choice(
        len(mask), min(count, int(np.count_nonzero(weights))), False, weights / weights.sum()
    ).tolist():
        exact = Region.of(piece_under(mask[k], mask[k]) if count == 1 else mask[k])
        rough = rng.random() < (0.6 if count == 1 else 0.2)
        found[k] = users.disturbed(rng, exact, log_uniform(rng, 0.15, 1.1)) if rough else exact
    return found


def _swept(rng: np.random.Generator, weights: Weights, solid: Solid) -> Iterator[Sample]:
    """The refiner's own sweep, with its own errors."""
    held, bounded = np.flatnonzero(solid.mask.any(axis=(1, 2))), rng.random() < 0.25
    if bounded and len(held) > 1:
        solid = replace(
            solid, values=solid.values[held[0] : held[-1] + 1], mask=solid.mask[held[0] : held[-1] + 1]
        )
    outlines = _outlines(rng, solid.mask, int(rng.choice([1, 2, 3], p=[0.8, 0.05, 0.15])))
    volume, shape = _volume(rng, solid), solid.mask.shape
    outlines = {k: seen for k, r in outlines.items() if (seen := Region.of(r.within(whole(shape[1:])))).size}
    if not outlines:
        return
    swept = sweep(weights, volume, 0, outlines, bounded).level(Frame(np.zeros(3), np.ones(3), shape))
    if (model := Region.of(swept > 0)).dice(Region.of(solid.mask)) < LOST:
        return
    shown = outlines if rng.random() < 0.7 else {}
    block = _moved(rng, Block.around(volume, 0, model, shown))
    yield block_inputs(block, block.cover(model), shown, bounded), block.cover(Region.of(solid.mask))


def _made_up(rng: np.random.Generator, solid: Solid) -> Sample:
    """Errors that are larger and more varied than a sweep's on the images that it has learnt from."""
    truth = Region.of(solid.mask)
    held, beyond = truth.window[0], rng.integers(1, 5, 2)
    places = np.arange(max(held.start - beyond[0], 0), min(held.stop + beyond[1], len(solid.mask)))
    places = places[rng.integers(max(len(places) - PLANES, 0) + 1) :][:PLANES]
    block = _moved(rng, replace(Block.around(_volume(rng, solid), 0, truth), places=places))
    wanted = block.cover(truth)
    outlines = _outlines(rng, solid.mask, 1) if rng.random() < 0.5 else {}
    return block_inputs(block, _disturbed(rng, block, wanted > 0.5), outlines), wanted


def _volume(rng: np.random.Generator, solid: Solid) -> Scene:
    """Files often lack their spacing, or have a wrong one."""
    gap = solid.gap * log_uniform(rng, 0.8, 1.25) if rng.random() < 0.92 else log_uniform(rng, 1, 8)
    return Scene(solid.values, (gap, 1, 1))


def _moved(rng: np.random.Generator, block: Block) -> Block:
    tile = block.tile
    centre = tile.centre + rng.normal(0, 0.025 * tile.width, 2)
    return replace(block, tile=replace(tile, centre=centre, width=tile.width * log_uniform(rng, 0.82, 1.2)))


def _disturbed(rng: np.random.Generator, block: Block, truth: np.ndarray) -> np.ndarray:
    """A model that errs a little everywhere, ends too soon or too late, leaks, or leaves a part out."""
    areas, gap = truth.sum(axis=(1, 2)), float(np.ptp(block.depths)) / max(len(truth) - 1, 1) or 1.0
    if not len(held := np.flatnonzero(areas)):
        return truth.astype(np.float32)
    radius = float(areas.max() / np.pi) ** 0.5
    level = np.array([signed_distance(plane).clip(-radius, radius) for plane in truth])
    for last, step in ((held[0], -1), (held[-1], 1)):
        draw, count, narrowing = rng.random(), int(rng.geometric(0.55)), rng.uniform(0, 0.4) * gap
        if draw < 0.2 and count < len(held) / 2:
            level[last - step * np.arange(count)] = -radius
        elif draw < 0.5:
            for k in range(1, count + 1):
                if 0 <= last + step * k < len(level):
                    level[last + step * k] = level[last] - k * narrowing
    error = solid_field(rng, truth.shape, radius * log_uniform(rng, 0.2, 0.8) + 0.5, gap)
    error = 0.1 * error if rng.random() < 0.6 else 0.5 * (error - np.clip(error, -0.9, 0.9))
    error += rng.normal(0, 0.03) + rng.normal(0, 0.03, (len(truth), 1, 1))
    level += log_uniform(rng, 0.2, 1.2) * radius * error
    grey = blur(block.read()[0][:-1].mean(axis=0).transpose(1, 2, 0), 1.0, 2).transpose(2, 0, 1)
    unlike = np.abs(grey - np.median(grey[truth])) / (grey[truth].std() + 1e-3)
    for _ in range(rng.poisson(0.8)):
        rim = np.argwhere(np.abs(level) < 1.5)
        if not len(rim):
            break
        row, y, x = rim[rng.integers(len(rim))]
        offsets = np.ix_(block.depths - block.depths[row], np.arange(SIDE) - y, np.arange(SIDE) - x)
        ball = radius * rng.uniform(0.3, 1.3) - np.sqrt(sum(a.astype(np.float32) ** 2 for a in offsets))
        if rng.random() < 0.55:  # models leak into what looks like the object
            level = np.maximum(level, np.minimum(ball, 3 * (log_uniform(rng, 1, 4) - unlike)))
        else:
            level = np.minimum(level, np.maximum(-ball, 3 * (rng.uniform(-0.5, 1.2) - unlike)))
    smooth = blur(level.clip(-2, 2).transpose(1, 2, 0), 1.2, 2).transpose(2, 0, 1)
    model = piece_under(smooth > 0, truth)
    return (
        (np.clip(smooth + 0.5, 0, 1) * (model | (smooth <= 0))) if model.any() else truth.astype(np.float32)
    )
