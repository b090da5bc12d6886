"""Corrections. Each starts from an outline, and changes only the stretch of it that it touches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .evolution import Method, Outcome, Status, converge
from .features.view import Scene
from .shapes.bending import obey
from .shapes.components import components, pieces_under
from .shapes.contour import respace
from .shapes.distance import distance_map, distance_to, signed_distance
from .shapes.prompt import Prompt
from .shapes.region import Region, corner_of, union, widened

Marks = Mapping[str, np.ndarray]  # the "through", "include" and "exclude" points of one plane
AGREED = 0.045  # two outlines agree where they lie closer than this share of the object's width, or a pixel
SHALLOW = 0.4  # an exclusion that is less deep than this share of the object's depth pushes its boundary in
SWAPPED = {"through": "through", "include": "exclude", "exclude": "include"}  # for the boundary's other side


def corrected(
    scene: Scene, method: Method, outcome: Outcome, marks: Marks, earlier: Marks | None = None
) -> Outcome:
    """`outcome`, changed to meet `marks`. `earlier` marks, which it meets already, keep holding.

    An exclusion never adds a pixel, and an inclusion never removes one. A point inside does not say which
    side of it to keep, so that is the side of `earlier["seed"]`, unless the user has marked it otherwise.
    """
    earlier = dict(earlier or {})
    seeds = earlier.pop("seed", np.empty((0, 2)))
    found = _corrected(scene, method, outcome, marks, earlier)
    lost = seeds[outcome.region.holds(seeds) & ~found.region.holds(seeds)]
    if not len(lost) or "through" not in marks or len(marks.get("exclude", earlier.get("exclude", ()))):
        return found
    if np.linalg.norm(lost[:, None] - marks["through"], axis=2).min() <= 2:
        return found
    earlier["include"] = np.vstack([earlier.get("include", lost[:0]), lost])
    return _corrected(scene, method, outcome, marks, earlier)


def _corrected(scene: Scene, method: Method, outcome: Outcome, marks: Marks, earlier: Marks) -> Outcome:
    before = outcome.region
    if not before.size:
        return outcome
    new = unmet(before, marks)
    if not new.corrected:
        return outcome
    known = {kind: np.vstack([m[kind] for m in (earlier, marks) if kind in m]) for kind in {*marks, *earlier}}
    prompt, found = Prompt(before, found=True, **known), outcome  # type: ignore[arg-type]
    # Where the image did not show the object, the refiner would take any exclusion for most of it.
    unseen = outcome.status is Status.INTERPOLATED and not len(new.through) + len(new.include)
    if method.reads_marks and outcome.status is not Status.DRAWN and not unseen:
        piece = _touched(before, new)
        proposal = converge(scene, {"": [replace(prompt, seed=piece)]}, method)[""]
        region = _confined(before, piece, proposal.region, new)
        status = outcome.status if outcome.status is Status.INTERPOLATED else Status.CONVERGED
        found = replace(
            outcome.cut_to(region), region=region, traced=None, status=status, confidence=proposal.confidence
        )
    found = found.cut_to(_cut(found.region, prompt.exclude))
    if found.region.size:
        found = _bent(found, prompt, scene.shape)
    if not len(new.through) and not len(new.exclude):
        found = found.cut_to(union([found.region, before]))
    if not len(new.through) and not len(new.include):
        found = found.cut_to(found.region.without(found.region.without(before)))
    return found.judged()


def unmet(region: Region, marks: Marks) -> Prompt:
    """The marks, without those inclusions and exclusions that `region` meets."""
    prompt = Prompt(region, **marks)  # type: ignore[arg-type]
    include, exclude = prompt.include, prompt.exclude
    return replace(prompt, include=include[~region.holds(include)], exclude=exclude[region.holds(exclude)])


def at_cavity(cavity: Region, wall: Region, points: np.ndarray) -> np.ndarray:
    """Whether each point lies nearer to the cavity's boundary than to the outer one of the wall round it."""
    window = widened(union([cavity, wall, Region.at(points)]).window, 1)
    cells = tuple((np.rint(points).astype(int) - corner_of(window)).T)
    inner, outer = (np.abs(signed_distance(r.within(window))[cells]) for r in (cavity, union([cavity, wall])))
    return (inner < outer) | cavity.holds(points)


def _touched(region: Region, prompt: Prompt) -> Region:
    """The pieces of a region that lie nearest to the marks."""
    labels, sizes = components(region.mask)
    if len(sizes) <= 2:
        return region
    rim = np.argwhere(region.mask & (distance_map(region, 1).values[1:-1, 1:-1] < 1))
    marks = prompt.marks[:: 1 + len(prompt.marks) // 64] - region.corner
    nearest = rim[[np.linalg.norm(rim - mark, axis=1).argmin() for mark in marks]]
    return Region.of(np.isin(labels, labels[tuple(nearest.T)]), region.corner)


def _confined(region: Region, before: Region, after: Region, prompt: Prompt) -> Region:
    """`region`, with those changes from `before` to `after` that reach a mark and go its way."""
    window = widened(union([before, after, Region.at(prompt.marks)]).window, 3)
    old, new = (signed_distance(r.within(window)) for r in (before, after))
    agreed = max(AGREED * before.size**0.5, 1.4)
    outside = ~before.holds(prompt.through)
    level = old
    for sign, points in (
        (1, [prompt.include, prompt.through[outside]]),
        (-1, [prompt.exclude, prompt.through[~outside]]),
    ):
        if not len(marks := np.vstack(points)):
            continue
        change = np.maximum(sign * (new - old), 0)
        near = distance_to(Region.at(marks).within(window)) <= 1 + 2 * agreed
        between = (sign * old < 0) & (sign * new > 0)
        stretch = pieces_under(between & ((change > agreed) | near), near, least=0)
        # Where the stretch ends, the change fades out, so as to leave no step.
        weight = np.clip(1.5 - distance_to(stretch) / (2 * agreed), 0, 1)
        level = level + sign * weight * change
    return union([region.without(before), Region.of(level > 0, corner_of(window))])


def _bent(outcome: Outcome, prompt: Prompt, shape: Sequence[int]) -> Outcome:
    contours, bent = obey([respace(contour, 1.0) for contour in outcome.contours], prompt, shape)
    # Respacing a contour moves the odd pixel anywhere, which is no part of the correction.
    window = widened(union([outcome.region, bent]).window, 1)
    before = outcome.region.within(window)
    labels, sizes = components(before ^ bent.within(window))
    sizes[labels[Region.at(prompt.marks).within(window)]] += 3
    sizes[0] = 0
    return replace(
        outcome, region=Region.of(before ^ (sizes > 2).take(labels), corner_of(window)), traced=contours
    )


def _cut(region: Region, points: np.ndarray) -> Region:
    """Cut a hole or a notch along a stroke that lies deep in the region."""
    points = points[region.holds(points)]
    if not len(points):
        return region
    depth = distance_map(region, 1)
    stroke = Region.at(points).within(depth.window)
    if depth.values[stroke].max() < SHALLOW * depth.values.max():
        return region
    kept = (depth.values > 0) & (distance_to(stroke) > max(AGREED * region.size**0.5, 1.5))
    return Region.of(kept, depth.corner)
