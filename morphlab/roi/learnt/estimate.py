"""From a prompt to the networks' estimate of the object, with its alternatives and its confidence."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...features.view import Scene, resample
from ...shapes.components import pieces_under
from ...shapes.distance import core_of, distance_map
from ...shapes.prompt import Prompt
from ...shapes.raster import outline
from ...shapes.region import Region, corner_of, shape_of, whole, widened
from ...shapes.seeds import POINT_RADIUS, disc
from .finder import Readings, find
from .grids import RADII, Rings, Tile
from .inputs import Neighbour
from .refiner import refine, tile_for
from .sampling import Sampler, cover
from .weights import Weights

FINDER_WEIGHT = 0.5  # of its log odds, beside the refiner's
FINISHED = 0.8  # a mask that the estimate overlaps with this Dice is the object's outline, and no mere hint
DISTINCT = 0.9  # two boundaries with a lower Dice are alternatives
FILLED = 0.35  # the least share of a box that its object's own box takes
GROWTH = 1.06  # of a model's area in one look, from which it may not have reached its boundary yet
# To replace the first estimate, another's expected Dice must be PLAIN or CLEAR, and higher by SURER.
PLAIN, CLEAR, SURER = 0.93, 0.97, 0.04
POOR = 0.7  # below this expected Dice, the finder's largest reading is tried too
LEAST_PIXELS = 20  # of an object that the finder can judge
CORE = 0.6  # of an object's depth; its middle lies deeper
OFF_CENTRE = (0.45, 0.7)  # between these shares of that depth, a click needs a second look less and less
LOOKS = 3  # the most times that the refiner looks again


@dataclass(frozen=True, eq=False)
class Estimate:
    """The log odds that each cell of `tile` is in the object. It is the `Ranking` of the learnt ROI.

    Attributes
    ----------
    dice, present
        The Dice that the refiner expects, and the chance that there is an object at all.
    """

    source: Estimator
    tile: Tile
    odds: np.ndarray
    dice: float
    present: float

    @cached_property
    def region(self) -> Region:
        return self.tile.region(self.odds, self.source.scene.shape)

    @property
    def unbounded(self) -> bool:
        return self.source.readings is not None and self.present < 0.5

    @property
    def finished(self) -> bool:
        prompt = self.source.prompt
        return prompt.kind == "mask" and not prompt.candidate and self.region.dice(prompt.seed) >= FINISHED

    @property
    def familiar(self) -> bool | None:
        return self.source.familiar

    @property
    def task(self) -> str:
        return (
            "seeded"
            if self.source.readings
            else "corrected"
            if self.source.prompt.previous is None
            else "carried"
        )

    def evidence(self, found: Region) -> np.ndarray:
        """What the confidence is a logistic function of: four guesses at the Dice, and a constant."""
        chances = 1 / (1 + np.exp(-np.clip(self.odds, -20, 20)))
        ours = cover(self.tile, found)
        soft = 2 * np.vdot(chances, ours) / (chances.sum() + ours.sum())
        if self.source.readings is None:
            before = [self.present, found.dice(self.source.prompt.outline)]
        else:
            before = [self.source.readings.dice, found.dice(self.source.readings.best)]
        guesses = np.clip([self.dice, soft, *before], 0.02, 0.98)
        return np.append(np.log(guesses / (1 - guesses)), 1)

    def confidence(self, found: Region) -> float:
        return float(1 / (1 + np.exp(-self.evidence(found) @ self.source.weights.calibrations[self.task])))

    def alternatives(self) -> list[tuple[list[np.ndarray], float]]:
        return [(outline(region), share) for region, share in self.source.others]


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
            self.readings = self._centred(self._found())

    def _found(self) -> Readings:
        """In a large image, an object that fills the rings, or seems not to be there, may need wider ones."""
        rings, looks = Rings.around(self.prompt.seed, self.scene.spacing), []
        while True:
            looks.append(last := find(self.weights.finder, self.scene, self.sampler, self.prompt, rings))
            seen = rings.scale * RADII[-1] > max(shape_of(self.sampler.content))
            if seen or (last.dice > 0.5 and not last.cut_off):
                return max(looks, key=lambda look: (not look.cut_off, look.dice))
            rings = replace(rings, scale=3 * rings.scale)

    def _centred(self, first: Readings) -> Readings:
        """The rings show little of the far side from a click near the edge, so look from the middle too."""
        if self.prompt.kind != "click" or first.best.size < LEAST_PIXELS:
            return first
        depth = distance_map(first.best, 1)
        here = depth.over(Region.at(first.rings.centre[None]).window).item() / depth.values.max()
        if not (share := np.float32(np.interp(here, OFF_CENTRE, (0.5, 0)))):
            return first
        deep = core_of(first.best, CORE).points()
        rings = replace(first.rings, centre=deep[np.linalg.norm(deep - deep.mean(0), axis=1).argmin()] * 1.0)
        click = Prompt(disc(rings.centre, POINT_RADIUS, self.scene.shape), kind="click")
        second = find(self.weights.finder, self.scene, self.sampler, click, rings)
        odds = first.odds.copy()
        odds[0] = (1 - share) * odds[0].clip(-6, 6) + share * rings.at(
            second.odds[0], first.rings.points
        ).clip(-6, 6)
        return replace(first, odds=odds, dice=float(first.dice + share * (second.dice - first.dice)))

    @cached_property
    def others(self) -> list[tuple[Region, float]]:
        """Boundaries that differ from the finder's best and from each other, with their shares.

        After its own readings come a larger object and a smaller: those in a wider and a narrower box.
        """
        if self.readings is None or not (best := self.readings.best).size:
            return []
        offered = self.readings.others()
        for middle, scale in ((best.centre, 2.5), (self.prompt.seed.centre, 0.6)):
            half = scale * np.array(best.mask.shape) / 2
            window = tuple(
                slice(round(at - far), round(at + far) + 1) for at, far in zip(middle, half, strict=True)
            )
            window = widened(window, 0, self.scene.shape)
            box = Prompt(Region(np.ones(shape_of(window), bool), corner_of(window)), kind="box")
            found = Estimator(self.weights, self.scene, box).first().region
            if found.overlap(self.prompt.seed):
                offered.append((found, 0.0))
        kept = [(best, 1.0)]
        for region, share in offered:
            if region.size and all(region.dice(other) < DISTINCT for other, _ in kept):
                kept.append((region, share))
        return kept[1:]

    def first(self) -> Estimate:
        """The estimate from the model that the prompt itself gives."""
        model, rank = self.prompt.outline, self.prompt.candidate
        if (seen := self.prompt.seen) is not None:
            return Estimate(self, seen.tile, seen.odds, seen.dice, seen.present)
        if self.readings is not None and rank:
            if rank > len(self.others):
                raise InputError(
                    f"there is no candidate {rank}: this seed has {len(self.others)} alternatives"
                )
            return self._chosen(self.others[rank - 1][0])
        if self.readings is not None and self.readings.best.size:
            model = self.readings.best
        vote = self.prompt.kind != "box" or model.mask.size >= FILLED * self.prompt.seed.size
        if not vote:  # the finder has missed what the box is round
            box = self.prompt.seed
            y, x = (np.linspace(-1.05, 1.05, n) for n in box.mask.shape)
            model = Region(np.hypot(y[:, None], x) <= 1, box.corner) if min(box.mask.shape) > 2 else box
        estimate = self._settled(model, vote)
        if self.readings is not None:
            return self._grown(model, estimate)
        if (scaled := _scaled_to(model, self.prompt, self.scene.shape)).size:
            # A point far from the outline may mean another boundary altogether, such as a wall's other side.
            other = self._settled(scaled, vote)
            return other if other.dice > max(estimate.dice + SURER, CLEAR) else estimate
        return estimate

    def _settled(self, model: Region, vote: bool) -> Estimate:
        """Look again while the object runs off the tile, or a mark still changes much of it."""
        for _ in range(LOOKS):
            estimate = self.given(model, vote)
            inside = estimate.odds > 0
            cut_off = np.count_nonzero(inside[[0, -1]]) + np.count_nonzero(inside[:, [0, -1]]) >= 4
            moving = self.prompt.corrected and estimate.region.dice(model) < FINISHED
            if not estimate.region.size or not (cut_off or moving):
                break
            model = estimate.region
        return estimate

    def _grown(self, model: Region, first: Estimate) -> Estimate:
        """The finder can stop short in a large, even object. Further looks count if they end far surer."""
        assert self.readings is not None
        last = first
        if first.dice < POOR and (
            larger := [r for r, _ in self.readings.others() if r.size > 2 * model.size]
        ):
            last = self.given(max(larger, key=lambda region: region.size), vote=False)
        for _ in range(2 * LOOKS):
            if last.region.size < GROWTH * model.size or last.dice > CLEAR:
                break
            model, last = last.region, self.given(last.region, vote=False)
        return last if last.dice > max(first.dice + SURER, PLAIN) else first

    @cached_property
    def familiar(self) -> bool | None:
        """Whether the finder finds the outline that is carried, in the plane where that was given."""
        if (before := self.prompt.previous) is None or self.neighbour is None:
            return None
        if before.familiar is not None:
            return before.familiar
        given = Region(before.region.mask, tuple((before.region.corner - before.shift).astype(int).tolist()))
        return self._from_core(before.scene, self.neighbour.sampler, given).best.dice(given) >= DISTINCT

    def checked(self, carried: Estimate) -> Estimate:
        """Errors add up from slice to slice, so the finder votes too, where it sees much the same object.

        It must be `familiar`, or the vote would move it to another boundary, such as a wall's inner side.
        """
        if not self.familiar or carried.region.size < LEAST_PIXELS or carried.present < 0.3:
            return carried
        readings = self._from_core(self.scene, self.sampler, carried.region)
        odds = readings.rings.at(readings.odds[0], carried.tile.points)
        if Region(odds > 0, (0, 0)).dice(Region(carried.odds > 0, (0, 0))) < FINISHED:
            return carried
        return replace(carried, odds=(carried.odds + odds) / 2)

    def _from_core(self, scene: Scene, sampler: Sampler, region: Region) -> Readings:
        rings = Rings.around(core := core_of(region, CORE), scene.spacing)
        readings = find(self.weights.finder, scene, sampler, Prompt(core, kind="disc"), rings)
        sampler.forget()
        return readings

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
        for sampler in (self.sampler, *([self.neighbour.sampler] if self.neighbour else [])):
            sampler.forget()
        odds, held = refined.odds, cover(tile, model)
        if self.readings is not None and vote and not model.holds(prompt.rivals).any():
            odds = (odds + FINDER_WEIGHT * self.readings.rings.at(self.readings.odds[0], tile.points)) / (
                1 + FINDER_WEIGHT
            )
        if not prompt.corrected:
            kept = pieces_under(odds > 0, held > 0.3)
            odds = np.where(kept, odds, -np.abs(odds)) if kept.any() else 8 * held / held.max() - 4
        return Estimate(self, tile, odds, refined.dice, refined.present)


def _scaled_to(model: Region, prompt: Prompt, shape: tuple[int, ...]) -> Region:
    """The model, scaled about its centre to pass through the last point; or nothing, if that lies near it."""
    if not len(prompt.through) or not model.holds(model.centre[None])[0]:
        return Region.empty()
    offset = prompt.through[-1] - model.centre
    shares = np.geomspace(1 / 4, 4, 100)
    scale = 1 / shares[model.holds(model.centre + shares[:, None] * offset).argmin()]
    if not 1.3 < max(scale, 1 / scale) < 3.9:
        return Region.empty()
    corner = model.centre + scale * (model.corner - model.centre)
    sides = tuple(np.ceil(scale * np.array(model.mask.shape)).astype(int).tolist())
    mask = resample(model.mask, np.zeros(2), np.full(2, 1 / scale), sides) > 0.5
    return Region.of(Region(mask, tuple(np.rint(corner).astype(int).tolist())).within(whole(shape)))
