"""An outline in one plane of a volume, carried through the parallel planes by the refiner."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...features.view import Frame, Scene, gap_between
from ...shapes.components import sizeable
from ...shapes.distance import redistance
from ...shapes.prompt import Previous, Prompt
from ...shapes.region import Region, union
from .block import Block, Outlines, improved
from .course import Course
from .estimate import Estimator
from .weights import Weights

STRIDE = 0.3  # the step between the planes that are looked at, in radii of the outline
NARROWING = 0.9
OUTGROWN = 1.35  # times the area of the largest outline that was given
FAR = 3.0  # cells; a sweep's signed distances count for no more, so that the others can outvote it
Chain = dict[int, Region]  # outlines by their plane's index


@dataclass(frozen=True, eq=False)
class Sweep:
    """For each given outline across `axis`, the chain that it gave up to its neighbours, or to the ends."""

    axis: int
    chains: dict[int, Chain]

    def box(self) -> np.ndarray:
        """The lowest and the highest index along each axis."""
        found = [(k, r) for chain in self.chains.values() for k, r in chain.items()]
        corners = [
            np.insert(c, self.axis, k)
            for k, r in found
            if r.size
            for c in (r.corner, np.add(r.corner, r.mask.shape) - 1)
        ]
        return np.array([np.min(corners, axis=0), np.max(corners, axis=0)])

    def level(self, frame: Frame) -> np.ndarray:
        """A map on `frame` that is positive inside. Between two given outlines, the nearer counts more."""
        axis, starts = self.axis, sorted(self.chains)
        flat = frame.section(axis)
        places = frame.origin[axis] + frame.step[axis] * np.arange(frame.shape[axis])
        total = np.zeros((len(places), *flat.shape), np.float32)
        for start, hat in zip(starts, np.eye(len(starts)), strict=True):
            weights = np.interp(places, starts, hat).astype(np.float32)
            used = weights > 0
            total[used] += weights[used, None, None] * _interpolated(self.chains[start], flat, places[used])
        return np.moveaxis(total, 0, axis)


def sweep(
    weights: Weights,
    volume: Scene,
    axis: int,
    outlines: Mapping[int, Region],
    bounded: bool = False,
    seen: tuple[float, float] = (-np.inf, np.inf),
) -> Sweep:
    """If `bounded`, the object is known to reach the volume's first and last planes.

    `seen` is how far it reaches along `axis` in other planes. Past that it goes on only while it narrows.
    """
    starts, count = sorted(outlines), volume.shape[axis]
    widest = max(outline.size for outline in outlines.values())
    chains = {start: {start: outlines[start]} for start in starts}
    for start, end in ((starts[0], -1), (starts[-1], count)):
        chain = _chain(weights, volume, axis, start, outlines[start], end, bounded, seen)
        chains[start] |= (
            chain if bounded or len(starts) < 2 else _to_waist(chain, outlines[start].size, widest)
        )
    for pair in pairwise(starts):
        joined = bool(outlines[pair[0]].overlap(outlines[pair[1]]))
        for start, end in (pair, pair[::-1]):
            chains[start] |= _chain(
                weights, volume, axis, start, outlines[start], end, joined or bounded, seen
            )
            chains[start][end] = outlines[end]
    return Sweep(axis, chains)


def looked_over(block: Block, solid: Region, outlines: Outlines, bounded: bool = False) -> Sweep | None:
    """What the third network makes of a solid, in the form of a sweep; or None, if it sees nothing."""
    shape = np.delete(block.volume.shape, block.axis).tolist()
    chain = {k: plane.region(shape) for k, plane in improved(block, solid, outlines, bounded).items()}
    return Sweep(block.axis, {0: chain}) if any(region.size for region in chain.values()) else None


def _chain(
    weights: Weights,
    volume: Scene,
    axis: int,
    start: int,
    outline: Region,
    end: int,
    sure: bool,
    seen: tuple[float, float],
) -> Chain:
    """The outlines after `start` and before `end`. The last is empty, unless the object reaches that far."""
    chain: Chain = {}
    place, direction = start, 1 if end > start else -1
    plane = volume.section(axis, start)
    course, most, apart = Course(outline.size, outline.size), np.inf, gap_between(volume.spacing, axis)
    while (left := abs(end - place) - 1) and outline.size:
        radius = ((outline.size + course.widest) / 2 / np.pi) ** 0.5
        stride = int(min(max(round(STRIDE * radius / apart), 1), left, most))
        target = place + direction * stride
        found, present = _carried(
            weights, plane, outline, ahead := volume.section(axis, target), stride * apart
        )
        after = course.then(found.size, present, -np.inf < seen[0] <= target <= seen[1])
        beyond = not seen[0] <= target <= seen[1] and found.size > NARROWING * outline.size
        if not sure and (after.ended or beyond):
            if stride > 1 and most == np.inf:
                most = -(-stride // 3)  # the end is near, so find it more exactly
                continue
            found = Region.empty()
        place, plane, outline, course = target, ahead, found, after
        chain[place] = outline
    return chain


def _to_waist(chain: Chain, first: int, widest: int) -> Chain:
    """Several outlines show an object's size. What narrows past them, and then outgrows them, is another."""
    places, areas = list(chain), np.array([first, *(outline.size for outline in chain.values())])
    outgrown = np.flatnonzero(areas > OUTGROWN * widest)
    if not len(outgrown) or not (waist := int(areas[: outgrown[0]].argmin())):
        return chain
    return {place: chain[place] for place in places[:waist]} | {places[waist]: Region.empty()}


def _carried(
    weights: Weights, source: Scene, outline: Region, target: Scene, apart: float
) -> tuple[Region, float]:
    """The pieces of `outline` that go on in the next plane, or else the likeliest; and that one's chance."""
    prompts = (
        Prompt(part, previous=Previous(source, part, np.zeros(2), apart)) for part in sizeable(outline)
    )
    estimates = [Estimator(weights, target, prompt).first() for prompt in prompts]
    present = max(estimate.present for estimate in estimates)
    return union(e.region for e in estimates if e.present >= min(present, 0.5)), present


def _interpolated(chain: Chain, frame: Frame, places: np.ndarray) -> np.ndarray:
    """Signed distances in the planes at `places`. An object ends midway to the first plane without it."""
    known = sorted(chain)
    maps = {k: redistance(frame.cover(chain[k]).within(frame.shape) - 0.5) for k in known if chain[k].size}
    maps = {k: np.clip(m, -sum(frame.shape), sum(frame.shape)) for k, m in maps.items()}
    for k in set(known) - set(maps):
        last = maps[min((other for other in maps if chain[other].size), key=lambda other: abs(other - k))]
        maps[k] = last - 1.5 * max(float(last.max()), 1)
    at = np.interp(places, known, np.arange(len(known)))
    low, share = at.astype(int), (at % 1).astype(np.float32)[:, None, None]
    stacked = np.array([maps[k] for k in [*known, known[-1]]])
    return np.clip(stacked[low] * (1 - share) + stacked[low + 1] * share, -FAR, FAR)
