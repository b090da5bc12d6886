"""True 3D: grow objects from their outlines in the seeded slices into solids."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..evolution import Method, Outcome, Status, converge, separated, worst
from ..features.view import Scene, gap_between
from ..shapes.components import sizeable
from ..shapes.prompt import Prompt, Section
from ..shapes.region import Region, stacked, union
from ..shapes.seeds import Index
from .others import Planes, yielded
from .propagate import STEADY, Found, Track, beside
from .stack import Stack

MANY_SLICES = 24  # more than a cardiac stack has, whose slices shift between breath-holds
FEW_SLICES = 12
THIN, THICK = 2.0, 32.0  # the step between slices, over a pixel's side
SPILL = 4.0  # a solid has leaked if, in the seed's slice, it is this many times the outline's area


def suits(stack: Stack, method: Method) -> bool:
    """Whether one solid model is likely to do better than going slice by slice."""
    if not method.solid or "z" not in stack.leading:
        return False
    thickness = gap_between(stack.spacing, 0)
    if stack.sizes["z"] >= MANY_SLICES:
        return thickness <= THICK
    return stack.sizes["z"] >= FEW_SLICES and stack.calibrated and thickness <= THIN


def grow(
    stack: Stack,
    method: Method,
    frame: Index,
    tracks: Mapping[str, Track],
    fixed: Mapping[str, Planes],
    *,
    sections: Mapping[str, list[Section]],
    seeds: Mapping[str, Prompt],
    history: bool = False,
) -> Iterator[Found]:
    """Each object in every slice of one volume, from its anchors and its `sections` across the slices.

    Those are kept, unless an object is in `seeds`: then the volume may overrule its one outline.
    """
    if not method.solid:
        raise InputError(f"{type(method).__name__} has no 3D model; use mode='slices', or AVM or MetaMorphs")
    anchors = {
        name: {i[-1]: o for i, o in t.anchors.items() if i[:-1] == frame} for name, t in tracks.items()
    }
    outlines = {
        name: [(0, z, o.region) for z, o in own.items() if o.region.size] + sections.get(name, [])
        for name, own in anchors.items()
    }
    drawn = {
        name: union((stacked({k: r}, axis) for axis, k, r in own), 3) for name, own in outlines.items() if own
    }
    volume, solids = stack.volume((*frame, 0)), {}
    for name in drawn:
        track = tracks[name]
        rivals = [
            r.points()
            for key, r in drawn.items()
            if key != name and track.places.get(key, "beside") == "beside"
        ]
        solids[name] = _grown(volume, method, track, outlines[name], seeds.get(name), rivals, history)
    for name, solid in separated(solids).items():
        own, places = anchors[name], tracks[name].places
        kept = name not in seeds or not solid.region.size
        if kept and _spills(solid.region, drawn[name], own.values()):
            solid = replace(solid, status=worst([solid.status, Status.LEAKED]))
        region, steps = _redrawn(solid.region, sections.get(name, [])), solid.history
        sure = min(
            (o.confidence for o in own.values() if o.confidence is not None and not o.drawn), default=1.0
        )
        for z in sorted({*own, *range(region.window[0].start, region.window[0].stop)}):
            index, section = (*frame, z), region.section(0, z)
            confidence = solid.confidence and solid.confidence * sure * _steadiness(region, z, section) * (
                solid.status is not Status.LEAKED
            )
            outcome = Outcome(section, solid.status, solid.iterations, None, confidence).judged()
            others = [
                (places.get(n, "beside"), planes[index].region)
                for n, planes in fixed.items()
                if index in planes
            ]
            others += [(places.get(n, "beside"), r.section(0, z)) for n, r in drawn.items() if n != name]
            outcome = yielded(outcome, others)
            if z in own:
                outcome = _completed(own[z], outcome) if kept or not section.size else outcome
                outcome, steps = replace(outcome, ranking=own[z].ranking, history=own[z].history + steps), []
            if outcome.region.size or z in own:
                yield name, index, outcome


def _grown(
    volume: Scene,
    method: Method,
    track: Track,
    outlines: list[Section],
    seed: Prompt | None,
    rivals: list[np.ndarray],
    history: bool,
) -> Outcome:
    """One object, in the slices of its extent."""
    first, last = track.extent or (0, volume.shape[0] - 1)
    outlines = [
        (axis, k - first, r) if axis == 0 else (axis, k, Region(r.mask, (r.corner[0] - first, r.corner[1])))
        for axis, k, r in outlines
    ]
    shared = Prompt(
        Region.empty(3),
        rivals=np.vstack([np.empty((0, 3)), *rivals]) - (first, 0, 0),
        bounded=bool(track.extent and track.exact),
        found=seed is None,
        kind=seed.kind if seed else "disc",
    )
    prompts = [
        replace(shared, seed=stacked({outlines[0][1]: seed.seed}) if seed else part, sections=own)
        for part, own in _columns(outlines)
    ]
    solid = converge(
        Scene(volume.values[first : last + 1], volume.spacing.tolist()),
        {"": prompts},
        method,
        history=history,
    )[""]
    corner = solid.region.corner
    return replace(solid, region=Region(solid.region.mask, (corner[0] + first, *corner[1:])))


def _columns(outlines: list[Section]) -> Iterator[tuple[Region, tuple[Section, ...]]]:
    """Outlines that lie over one another start one model; others, such as two kidneys, start their own."""
    every = union((stacked({k: r}, axis) for axis, k, r in outlines), 3)
    if any(axis for axis, *_ in outlines):
        yield every, tuple(outlines)
        return
    for shadow in sizeable(Region(every.mask.max(axis=0), every.corner[1:])):
        own = {z: part for _, z, r in outlines if (part := r.without(r.without(shadow))).size}
        yield stacked(own), tuple((0, z, part) for z, part in own.items())


def _redrawn(solid: Region, sections: list[Section]) -> Region:
    """The solid with exactly these outlines in their planes."""
    for axis, k, _ in sections:
        solid = solid.without(stacked({k: solid.section(axis, k)}, axis))
    return union([solid, *(stacked({k: r}, axis) for axis, k, r in sections)], 3)


def _steadiness(solid: Region, z: int, section: Region) -> float:
    """Under 1 where a section differs much from its neighbour towards the middle."""
    inward = z + (1 if z < solid.centre[0] else -1)
    return min(section.dice(solid.section(0, inward)) / STEADY, 1) if len(solid.mask) > 1 else 1


def _spills(solid: Region, outlines: Region, seeds: Iterable[Outcome]) -> bool:
    """Whether a solid grew from a leak, or reaches far past the outlines in their own slices."""
    seeds = list(seeds)
    slices = np.flatnonzero(outlines.mask.any(axis=(1, 2))) + outlines.corner[0]
    held = sum(solid.section(0, z).size for z in slices.tolist()) if len(seeds) == len(slices) else 0
    return held > SPILL * outlines.size or any(seed.status is Status.LEAKED for seed in seeds)


def _completed(anchor: Outcome, solid: Outcome) -> Outcome:
    """An anchor, with the solid's status and, unless it was drawn, any pieces that lie apart from it."""
    if solid.region.size and solid.status is not Status.DOUBTFUL and anchor.status is not Status.DRAWN:
        anchor = replace(anchor, status=worst([anchor.status, solid.status]))
    return anchor if anchor.drawn else anchor.cut_to(union([anchor.region, beside(solid, anchor).region]))
