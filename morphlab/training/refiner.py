"""The task of the second network: from the current model, on a square tile, to a better one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from torch import Tensor
from torch.nn import functional

from ..features.view import Scene
from ..roi.learnt.finder import find
from ..roi.learnt.grids import Tile
from ..roi.learnt.inputs import TILE_MAPS, Neighbour, tile_inputs
from ..roi.learnt.network import Network
from ..roi.learnt.refiner import tile_for
from ..roi.learnt.sampling import Sampler, cover
from ..shapes.prompt import Prompt
from ..shapes.region import Region, union, whole
from . import users
from .example import Example, log_uniform
from .finder import seeded
from .loop import Sample, flipped_or_turned, mask_losses
from .network import UNet
from .sources import Source


@dataclass(frozen=True)
class Refiner:
    """`pilot` gives the models to improve. It must not have seen every set, or it would seldom be wrong."""

    source: Source
    pilot: Network
    batch: ClassVar[int] = 32
    varied = staticmethod(flipped_or_turned)

    def network(self) -> UNet:
        return UNet(TILE_MAPS, 1, 2, cyclic=False)

    def samples(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            yield from self._in_plane(rng, self.source.one(rng))
            yield from _carried(rng, self.source.pair(rng))

    def _in_plane(self, rng: np.random.Generator, example: Example) -> Iterator[Sample]:
        """A seed's first model; and then the same model, or a disturbed outline, under corrections."""
        scene = Scene(example.values, (1, 1))
        for sampler, rings, prompt, truth in seeded(rng, example, 1):
            readings = find(self.pilot, scene, sampler, prompt, rings)
            model = readings.best if readings.best.size else prompt.seed
            others = [
                o.spread(1) for o in example.objects if o.size and o is not truth and rng.random() < 0.3
            ]
            yield _sample(
                rng, sampler, replace(prompt, exclude=np.vstack([prompt.exclude, *others])), model, truth
            )
            if example.empty:
                continue
            draw = rng.random()
            if draw < 0.3:
                model = users.disturbed(rng, truth, rng.uniform(0.4, 1.5))
                model = Region.of(model.within(whole(scene.shape)))
                if draw < 0.15 and model.size:
                    yield _sample(rng, sampler, Prompt(model, found=True), model, truth)
            elif draw < 0.45:
                model = readings.region(readings.odds[rng.integers(1, len(readings.odds))])
            if model.size and (marked := _marked(rng, model, truth)):
                yield _sample(rng, sampler, marked, marked.seed, truth)

    def loss(self, masks: Tensor, numbers: Tensor, inputs: Tensor, truth: Tensor) -> Tensor:
        """The numbers learn the mask's Dice where there is an object, and whether there is one."""
        present = (truth.amax((1, 2)) > 0.5).float()
        losses, dice = mask_losses(masks, truth, inputs[..., 8])
        judged = functional.binary_cross_entropy_with_logits(numbers[:, 0], dice[:, 0], present)
        ended = functional.binary_cross_entropy_with_logits(numbers[:, 1], present)
        return (losses[:, 0] * present).mean() + 0.2 * judged + 0.15 * ended


def _marked(rng: np.random.Generator, model: Region, truth: Region) -> Prompt | None:
    """A model with one to three marks, of which the earlier ones may have been met."""
    prompt = None
    for turn in range(rng.choice([1, 2, 3], p=[0.5, 0.3, 0.2])):
        if prompt is not None and rng.random() < 0.8:
            model = _mended(model, truth, prompt)
        before = Prompt(model, found=True) if prompt is None else replace(prompt, seed=model)
        if not model.size or (after := users.corrected(rng, before, model, truth)) is None:
            return prompt if turn else None
        prompt = after
    return prompt


def _mended(model: Region, truth: Region, prompt: Prompt) -> Region:
    """The model, put right near each mark."""
    both, marks = union([model, truth]), prompt.marks
    y, x = (np.arange(side.start, side.stop) for side in both.window)
    reach = 0.45 * both.size**0.5
    near = np.any([np.hypot(y[:, None] - a, x - b) < reach for a, b in marks[:: 1 + len(marks) // 6]], axis=0)
    return Region.of(np.where(near, truth.within(both.window), model.within(both.window)), both.corner)


def _carried(rng: np.random.Generator, example: Example) -> Iterator[Sample]:
    """The model is mostly the outline in the plane before, but sometimes an earlier guess in this one."""
    assert example.before is not None
    scenes = [Scene(e.values, (1, 1)) for e in (example.before, example)]
    for last, truth in zip(example.before.objects, example.objects, strict=True):
        if last.size < 8 or not np.ptp(example.before.values):
            continue
        before, sampler = (Sampler(scene, last.spread(1)[0]) for scene in scenes)
        shown = users.disturbed(rng, last, log_uniform(rng, 0.15, 0.9)) if rng.random() < 0.7 else last
        model = (
            users.disturbed(rng, truth, rng.uniform(0.4, 1.5))
            if truth.size > 8 and rng.random() < 0.15
            else shown
        )
        # Files often lack their spacing, or have a wrong one.
        gap = example.gap * log_uniform(rng, 0.7, 1.4) if rng.random() < 0.9 else log_uniform(rng, 0.5, 8)
        prompt = Prompt(model, found=True)
        yield _sample(
            rng,
            sampler,
            prompt,
            model,
            truth if truth.size > 3 else Region.empty(),
            Neighbour(before, shown, gap),
        )


def _sample(
    rng: np.random.Generator,
    sampler: Sampler,
    prompt: Prompt,
    model: Region,
    truth: Region,
    neighbour: Neighbour | None = None,
) -> Sample:
    tile = tile_for(model, prompt, np.ones(2), neighbour)
    tile = Tile(
        tile.centre + rng.normal(0, 0.02 * tile.width, 2),
        tile.width * log_uniform(rng, 0.88, 1.2),
        tile.spacing,
    )
    return tile_inputs(sampler, tile, prompt, cover(tile, model), neighbour), cover(tile, truth)
