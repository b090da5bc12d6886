"""From a prompt to the networks' estimate of the object, with its alternatives and its confidence."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...features.view import Scene
from ...shapes.components import pieces_under
from ...shapes.prompt import Prompt
from ...shapes.raster import outline
from ...shapes.region import Field, Region, shape_of
from .finder import DISTINCT, Readings, find
from .grids import RADII, Rings, Tile
from .inputs import Neighbour
from .refiner import refine, tile_for
from .sampling import Sampler, cover
from .weights import Weights

FINDER_WEIGHT = 0.5  # of its log odds, beside the refiner's
FINISHED = 0.8  # a mask that the estimate overlaps with this Dice is the object's outline, and no mere hint
LOOKS = 3  # the most times that the refiner looks again at an object that runs out of its sight


@dataclass(frozen=True, eq=False)
class Estimate:
    """The log odds that each cell of `tile` is in the object. It is the `Ranking` of the learnt ROI.

    Attributes
    ----------
    dice, present
        The Dice that the refiner expects, and the chance that there is an object at all.
    readings
        What the finder made of the seed, if there is one.
    """

    scene: Scene
    weights: Weights
    prompt: Prompt
    tile: Tile
    odds: np.ndarray
    dice: float
    present: float
    readings: Readings | None

    @cached_property
    def region(self) -> Region:
        return self.tile.frame.region_to_image(Field(self.odds, (0, 0)), self.scene.shape)

    @property
    def unbounded(self) -> bool:
        return self.readings is not None and self.present < 0.5

    @property
    def finished(self) -> bool:
        prompt = self.prompt
        return prompt.kind == "mask" and not prompt.candidate and self.region.dice(prompt.seed) >= FINISHED

    @property
    def task(self) -> str:
        return "seeded" if self.readings else "corrected" if self.prompt.previous is None else "carried"

    def evidence(self, found: Region) -> np.ndarray:
        """What the confidence is a logistic function of: four guesses at the Dice, and a constant."""
        chances = 1 / (1 + np.exp(-np.clip(self.odds, -20, 20)))
        ours = cover(self.tile, found)
        soft = 2 * np.vdot(chances, ours) / (chances.sum() + ours.sum())
        if self.readings is None:
            before = [self.present, found.dice(self.prompt.outline)]
        else:
            before = [self.readings.dice, found.dice(self.readings.best)]
        guesses = np.clip([self.dice, soft, *before], 0.02, 0.98)
        return np.append(np.log(guesses / (1 - guesses)), 1)

    def confidence(self, found: Region) -> float:
        return float(1 / (1 + np.exp(-self.evidence(found) @ self.weights.calibrations[self.task])))

    def alternatives(self) -> list[tuple[list[np.ndarray], float]]:
        others = [] if self.readings is None else self.readings.others
        return [(outline(region), share) for region, share in others]


class Estimator:
    """Runs the networks for one prompt."""

    def __init__(self, weights: Weights, scene: Scene, prompt: Prompt) -> None:
        self.weights, self.scene, self.prompt = weights, scene, prompt
        inside = prompt.seed.spread(1)[0]
        self.sampler = Sampler(scene, np.vstack([inside, prompt.include, prompt.through]))
        self.neighbour = self.readings = None
        if (before := prompt.previous) is not None:
            sampler = Sampler(before.scene, inside[None] - before.shift)
            self.neighbour = Neighbour(sampler, before.region, before.gap, before.shift)
        elif not prompt.found:
            self.readings = self._found()

    def _found(self) -> Readings:
        """In a large image, an object that fills the rings, or seems not to be there, may need wider ones."""
        seed, looks = self.prompt.seed, []
        scale = max(1.0, 3 * max(seed.mask.shape) / RADII[-1])
        while True:
            rings = Rings(seed.centre, scale, self.scene.spacing)
            looks.append(last := find(self.weights.finder, self.scene, self.sampler, self.prompt, rings))
            seen = scale * RADII[-1] > max(shape_of(self.sampler.content))
            if seen or (last.dice > 0.5 and not last.cut_off):
                return max(looks, key=lambda look: (not look.cut_off, look.dice))
            scale *= 3

    def first(self) -> Estimate:
        """The estimate from the model that the prompt itself gives."""
        model, rank = self.prompt.outline, self.prompt.candidate
        if self.readings is not None and rank:
            if rank > len(self.readings.others):
                raise InputError(
                    f"there is no candidate {rank}: this seed has {len(self.readings.others)} alternatives"
                )
            return self._chosen(self.readings.others[rank - 1][0])
        if self.readings is not None and self.readings.best.size:
            model = self.readings.best
        for _ in range(LOOKS):
            estimate = self.given(model)
            inside = estimate.odds > 0
            if np.count_nonzero(inside[[0, -1]]) + np.count_nonzero(inside[:, [0, -1]]) < 4:
                break
            model = estimate.region
        return estimate

    def _chosen(self, model: Region) -> Estimate:
        """The refiner may improve a boundary that the user chose, but not turn it into another."""
        estimate = self.given(model, vote=False)
        if estimate.region.dice(model) < DISTINCT:
            return replace(estimate, odds=8 * cover(estimate.tile, model) - 4)
        return estimate

    def given(self, model: Region, vote: bool = True) -> Estimate:
        """The estimate from a model, in the image's pixels. With `vote`, the finder's odds count too."""
        prompt = self.prompt
        tile = tile_for(model, prompt, self.scene.spacing, self.neighbour)
        shown = replace(prompt, exclude=np.vstack([prompt.exclude, prompt.rivals]))
        refined = refine(self.weights.refiner, self.sampler, tile, shown, model, self.neighbour)
        odds, held = refined.odds, cover(tile, model)
        if self.readings is not None and vote and not model.holds(prompt.rivals).any():
            odds = (odds + FINDER_WEIGHT * self.readings.rings.at(self.readings.odds[0], tile.points)) / (
                1 + FINDER_WEIGHT
            )
        if not prompt.corrected:
            kept = pieces_under(odds > 0, held > 0.3)
            odds = np.where(kept, odds, -np.abs(odds)) if kept.any() else 8 * held / held.max() - 4
        return Estimate(
            self.scene, self.weights, prompt, tile, odds, refined.dice, refined.present, self.readings
        )
