"""Carry an object from plane to plane (AVM section 2.2), along z or along t."""

from collections.abc import Generator, Iterator, Mapping, Sequence

import numpy as np

from ..correction import corrected
from ..evolution import Method, Outcome, Status
from ..features.view import Scene
from ..shapes.distance import signed_distance
from ..shapes.raster import fill
from ..shapes.region import Region, corner_of, union, widened
from ..shapes.request import Marks
from ..shapes.seeds import Index
from ..threads import interleaved
from .carry import carry, registered
from .stack import Stack

Found = tuple[Index, Outcome]
DOUBTFUL = 0.2
OUTLIER = 0.1  # a plane is bad if the one after it correlates this much better with the one before it


def propagate(
    stack: Stack,
    method: Method,
    start: Index,
    outcome: Outcome,
    *,
    along: str = "z",
    extent: tuple[int, int] | None = None,
    kept: Mapping[Index, Outcome] | None = None,
) -> Generator[Found, None, None]:
    """Yield the object in the planes on both sides of `start`, where it is `outcome`, as they are found.

    It stops where the object ends or, if `extent` is given, at those planes, inclusive. Planes in `kept`
    are not redone or yielded; the object is carried on from them. The outcomes repeat exactly, but their
    order may not. Closing the iterator stops the work.
    """
    return interleaved(
        [
            walk(stack, method, start, outcome, route, along=along, sure=len(route) * bool(extent), kept=kept)
            for route in routes(stack, start, along, extent)
        ]
    )


def routes(stack: Stack, start: Index, along: str, extent: tuple[int, int] | None) -> list[list[Index]]:
    """The planes after `start`, and those before it, each in the order that they are reached."""
    axis = stack.leading.index(along)
    first, last = extent or (0, stack.sizes[along] - 1)
    sides = range(start[axis] + 1, last + 1), range(start[axis] - 1, first - 1, -1)
    return [[(*start[:axis], place, *start[axis + 1 :]) for place in side] for side in sides if side]


def walk(
    stack: Stack,
    method: Method,
    start: Index,
    outcome: Outcome,
    route: Sequence[Index],
    *,
    along: str,
    sure: int = 0,
    kept: Mapping[Index, Outcome] | None = None,
    marks: Marks | None = None,
) -> Iterator[Found]:
    """Carry `outcome` along `route`, in whose first `sure` planes the object is known to lie.

    One bad plane is stepped over, and filled in from its neighbours. Along t an object does not end: where
    it cannot be found it is lost, and is looked for again in the next frame.
    """
    kept, marks = kept or {}, marks or {}
    shown = [k + 1 for k, index in enumerate(route) if marks.get(index, {}).keys() - {"exclude"}]
    sure = max([sure, *shown])
    gap = float(stack.spacing[0] / np.sqrt(np.prod(stack.spacing[-2:]))) if along == "z" else 0.0
    source, skipped, latest = stack.plane(start), None, -1
    for k, index in enumerate(route):
        target = stack.plane(index)
        if index in kept:
            found = kept[index]
        elif not outcome.region.size:
            return
        else:
            found, good = carry(method, source, outcome, target, (k - latest) * gap)
            if index in marks:
                found = corrected(target, method, found if found.region.size else outcome, marks[index])
                good = good or k + 1 in shown
            if not good:
                if k == latest + 1 < len(route) - 1 and _is_bad(stack, source, outcome, route[k : k + 2]):
                    skipped = index, found
                    continue
                if along == "t":
                    yield from (
                        (i, Outcome(Region.empty(), Status.LOST)) for i in (*(skipped or ())[:1], index)
                    )
                    skipped = None
                    continue
                if k >= sure:
                    yield from [skipped] if skipped and k == sure else []
                    return
                found = _obeying(_tapered(found, outcome, sure - k, stack), method, marks, index, stack)
        if skipped:
            yield skipped[0], _obeying(between(outcome, found), method, marks, skipped[0], stack)
        if index not in kept:
            yield index, found
        skipped, latest = None, k
        if found.region.size or index in kept:
            source, outcome = target, found


def between(before: Outcome, after: Outcome) -> Outcome:
    """The shape midway between two, by their distance maps."""
    window = widened(union([before.region, after.region]).window, 1)
    level = signed_distance(before.region.within(window)) + signed_distance(after.region.within(window))
    confidence = None if before.confidence is None else 0.0
    return Outcome(Region.of(level > 0, corner_of(window)), Status.INTERPOLATED, confidence=confidence)


def _tapered(found: Outcome, before: Outcome, left: int, stack: Stack) -> Outcome:
    """Where the object is known to go on for `left` planes but cannot be made out, it is taken to narrow."""
    if found.confidence is not None and found.confidence > DOUBTFUL:
        return found
    middle, scale = before.region.centre, (left / (left + 1.5)) ** 0.5
    contours = [middle + scale * (contour - middle) for contour in before.contours]
    region = fill(contours, stack.values.shape[-3:-1])
    if 0 < found.region.size <= region.size and found.region.overlap(before.region):
        return found
    return Outcome(region, Status.INTERPOLATED, 0, contours, None if found.confidence is None else 0.0)


def _obeying(outcome: Outcome, method: Method, marks: Marks, index: Index, stack: Stack) -> Outcome:
    """A shape that was filled in came from no model, so nothing has yet corrected it."""
    if index not in marks or outcome.status is not Status.INTERPOLATED:
        return outcome
    return corrected(stack.plane(index), method, outcome, marks[index])


def _is_bad(stack: Stack, source: Scene, outcome: Outcome, planes: Sequence[Index]) -> bool:
    near, far = (registered(source, outcome.region, stack.plane(index))[1] for index in planes)
    return far > max(near + OUTLIER, 0.5)
