"""The task of the first network: from a seed, on log-polar rings, to the object and three other readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..features.view import Scene
from ..roi.learnt.grids import RING_AREAS, SIDE, Rings
from ..roi.learnt.inputs import RING_MAPS, ring_inputs
from ..roi.learnt.sampling import Sampler, cover
from ..shapes.prompt import Prompt
from ..shapes.region import Region
from . import users
from .example import Example, log_uniform
from .loop import Sample, mask_losses
from .network import UNet
from .sources import Source

READINGS = 3


@dataclass(frozen=True)
class Finder:
    source: Source
    batch: ClassVar[int] = 32

    def network(self) -> UNet:
        return UNet(RING_MAPS, 1 + READINGS, 1 + READINGS, cyclic=True)

    def samples(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            example = self.source.one(rng)
            for sampler, rings, prompt, truth in seeded(rng, example, 2 if len(example.objects) > 1 else 3):
                yield ring_inputs(sampler, rings, prompt), cover(rings, truth)

    def varied(self, rng: np.random.Generator, maps: Tensor) -> Tensor:
        """A batch, turned and perhaps mirrored."""
        maps = maps.roll(int(rng.integers(SIDE)), 1)
        return maps.flip(1) if rng.random() < 0.5 else maps

    def loss(self, masks: Tensor, numbers: Tensor, inputs: Tensor, truth: Tensor) -> Tensor:
        """The first mask learns from every sample. Of the other readings, mostly the best one does.

        The numbers learn the first mask's Dice, and which reading was best.
        """
        losses, dice = mask_losses(masks, truth, inputs[..., 8], torch.from_numpy(RING_AREAS))
        present = (truth.amax((1, 2)) > 0).float()
        losses = losses * present[:, None]
        least, best = losses[:, 1:].min(dim=1)
        judged = functional.binary_cross_entropy_with_logits(numbers[:, 0], dice[:, 0] * present)
        chosen = functional.cross_entropy(numbers[:, 1:], best)
        return (
            (losses[:, 0] + 0.5 * least + 0.02 * losses[:, 1:].mean(dim=1)).mean()
            + 0.2 * judged
            + 0.02 * chosen
        )


def seeded(
    rng: np.random.Generator, example: Example, repeats: int
) -> Iterator[tuple[Sampler, Rings, Prompt, Region]]:
    """Each object of an example under a few random seeds."""
    scene, sampler = Scene(example.values, (1, 1)), None
    for truth in example.objects:
        if truth.size < 12:
            continue
        sampler = sampler or Sampler(scene, truth.spread(1)[0])
        for kind in [users.kind(rng) for _ in range(repeats)]:
            if example.outer and kind in ("click", "disc"):
                kind = "box"
            prompt = users.seed(rng, truth, scene.shape, kind, example.zoom)
            scale = example.zoom * log_uniform(rng, 0.6, 1.3)
            yield (
                sampler,
                Rings(prompt.seed.centre, scale, scene.spacing),
                prompt,
                Region.empty() if example.empty else truth,
            )
