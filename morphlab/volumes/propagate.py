"""Carry objects from plane to plane (AVM section 2.2), along z or along t."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from ..evolution import Method, Outcome, Status, joined
from ..features.view import gap_between
from ..roi.learnt.course import Course
from ..shapes.components import pieces_apart
from ..shapes.distance import exclusive, signed_distance
from ..shapes.raster import fill
from ..shapes.region import Region, corner_of, neighbours, union, widened
from ..shapes.seeds import Index
from ..threads import interleaved
from .carry import carry, registered
from .others import Place, Planes, yielded
from .stack import Stack

Found = tuple[str, Index, Outcome]
OUTLIER = 0.1  # a plane is bad if the one after it correlates this much better with the one before it
STEADY = 0.7  # the confidence falls once the Dice with the plane before is under this
SPECK = 0.1  # an object has ended at this share of its largest area, if it is doubtful too
HELD = 0.5  # and stays low once less than this share of an outline lies in the one before


@dataclass(frozen=True, eq=False)
class Track:
    """One object, as far as it is known.

    Attributes
    ----------
    anchors
        The planes to start from, which stay as they are.
    extent, exact
        Its first and last place along the axis; and whether it is known to reach them.
    places
        Where it lies from each other object, if not beside it.
    """

    anchors: Planes
    extent: tuple[int, int] | None = None
    exact: bool = False
    places: Mapping[str, Place] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Last:
    """The latest plane that held an object, `steps` from its anchor."""

    index: Index
    outcome: Outcome
    steps: int = 0
    trust: float = 1.0
    skipped: Index | None = None
    course: Course | None = None


def propagate(
    stack: Stack,
    method: Method,
    through: Index,
    along: str,
    tracks: Mapping[str, Track],
    fixed: Mapping[str, Planes],
) -> Generator[Found]:
    """Yield the objects in the planes along one axis `through` a plane, as they are found.

    `fixed` objects are background. A plane that two anchors reach comes again, with the two outlines
    blended. The outcomes repeat exactly, but their order may not. Closing the iterator stops the work.
    """
    axis = stack.leading.index(along)
    line = [(*through[:axis], place, *through[axis + 1 :]) for place in range(stack.sizes[along])]
    walks = [iter(_Walk(stack, method, route, axis, tracks, fixed)) for route in (line, line[::-1])]
    first: dict[tuple[str, Index], tuple[int, int, Outcome]] = {}
    with closing(interleaved(walks)) as results:
        for name, index, arrival in results:
            if (other := first.setdefault((name, index), arrival)) is arrival:
                yield name, index, arrival[2]
            else:
                (near, _, a), (far, _, b) = sorted([other, arrival], key=lambda one: one[:2])
                yield name, index, _met(a, b, near / max(near + far, 1))


class _Walk:
    """All the objects go along `route` together. Yields each one's distance from its anchor too."""

    def __init__(
        self,
        stack: Stack,
        method: Method,
        route: Sequence[Index],
        axis: int,
        tracks: Mapping[str, Track],
        fixed: Mapping[str, Planes],
    ) -> None:
        self.stack, self.method, self.route, self.axis = stack, method, route, axis
        self.tracks, self.fixed = tracks, fixed
        self.in_time, self.direction = stack.leading[axis] == "t", int(route[-1] > route[0])
        self.gap = 0.0 if self.in_time else gap_between(stack.spacing, 0)
        self.live: dict[str, _Last] = {}

    def __iter__(self) -> Iterator[tuple[str, Index, tuple[int, int, Outcome]]]:
        for k, index in enumerate(self.route):
            anchors = {name: t.anchors[index] for name, t in self.tracks.items() if index in t.anchors}
            moved = self._moved(index, anchors)
            for name, anchor in anchors.items():
                found, good = moved.pop(name, (anchor, False))
                if good and (more := beside(found, anchor)).region.size:
                    anchor = joined([anchor, more])
                    yield name, index, (0, self.direction, anchor)
                self.live[name] = _Last(index, anchor)
            for name, (found, good) in moved.items():
                for place, outcome in self._taken(name, k, found, good):
                    steps = self.live[name].steps if name in self.live else 1
                    yield name, place, (steps, self.direction, outcome)

    def _moved(self, index: Index, anchors: Mapping[str, Outcome]) -> dict[str, tuple[Outcome, bool]]:
        """Each object in the next plane, and whether it is still the same object."""
        found = {}
        for name, last in list(self.live.items()):
            first, final = self.tracks[name].extent or (0, np.inf)
            if not (first <= index[self.axis] <= final and last.outcome.region.size):
                del self.live[name]
            elif name not in anchors or (
                not anchors[name].drawn and beside(last.outcome, anchors[name]).region.size
            ):
                gap = self.gap * abs(index[self.axis] - last.index[self.axis])
                found[name] = carry(
                    self.method, self.stack.plane(last.index), last.outcome, self.stack.plane(index), gap
                )
        # A pixel that two neighbours claim goes to the one that was nearer to it in the plane before.
        apart = [
            name for name in found if found[name][1] and "round" not in self.tracks[name].places.values()
        ]
        shares = exclusive([found[n][0].region for n in apart], [self.live[n].outcome.region for n in apart])
        own = {name: outcome.region for name, (outcome, _) in found.items()} | dict(
            zip(apart, shares, strict=True)
        )
        held = {n: planes[index].region for n, planes in self.fixed.items() if index in planes}
        held |= {n: anchor.region for n, anchor in anchors.items()}
        others = list(({name: own[name] for name in apart} | held).items())
        near = neighbours([*(outcome.region for outcome, _ in found.values()), *(r for _, r in others)])
        for (name, (outcome, good)), close in zip(list(found.items()), near, strict=False):
            places, beside_it = (
                self.tracks[name].places,
                (others[k - len(found)] for k in close if k >= len(found)),
            )
            taken = [(places.get(n, "beside"), region) for n, region in beside_it if n != name]
            kept = yielded(outcome.cut_to(own[name]), taken)
            found[name] = kept, good and kept.region.size > outcome.region.size / 2
        return found

    def _taken(self, name: str, k: int, found: Outcome, good: bool) -> list[tuple[Index, Outcome]]:
        """One bad plane is stepped over, and filled in from its neighbours. Along t an object does not end:
        where it cannot be found it is lost, and is looked for again in the next frame."""
        last, index, left = self.live[name], self.route[k], self._sure(name, k)
        before, course = last.outcome.region, None
        if found.ranking is not None and not self.in_time:
            course = (last.course or Course(before.size, before.size)).then(
                found.region.size, found.ranking.present
            )
            speck = found.region.size < SPECK * course.widest and found.status is Status.DOUBTFUL
            good = good and not (course.ended or speck)
        if not good:
            if last.index == self.route[k - 1] and self._is_bad(name, k):
                self.live[name] = replace(last, skipped=index)
                return []
            if self.in_time:
                self.live[name] = replace(last, skipped=None)
                return [(i, Outcome(Region.empty(), Status.LOST)) for i in (last.skipped, index) if i]
            if not left:
                del self.live[name]
                return []
            if found.ranking is None or found.status in (Status.COLLAPSED, Status.LEAKED):
                found = _tapered(found, last.outcome, left, self.stack)
        trust = last.trust
        if found.confidence is not None and found.region.size:
            trust *= min(found.region.overlap(before) / found.region.size / HELD, 1) ** 0.5
            steady = min(found.region.dice(before) / STEADY, 1)
            found = replace(found, confidence=found.confidence * trust * steady).judged()
        self.live[name] = _Last(
            index, found if found.region.size else last.outcome, last.steps + 1, trust, course=course
        )
        filled = [(last.skipped, between(last.outcome, found))] if last.skipped else []
        return [*filled, (index, found)]

    def _sure(self, name: str, k: int) -> int:
        """For how many planes, from the k-th on, the object is known to go on."""
        track = self.tracks[name]
        if track.extent and track.exact:
            return abs(track.extent[self.direction] - self.route[k][self.axis]) + 1
        ahead = [o for i in self.route[k:] if (o := track.anchors.get(i))][:1]
        return len(self.route) * any(
            o.drawn and o.region.overlap(self.live[name].outcome.region) > 0 for o in ahead
        )

    def _is_bad(self, name: str, k: int) -> bool:
        last, track = self.live[name], self.tracks[name]
        if k + 1 == len(self.route) or self.route[k + 1] in track.anchors:
            return False
        if track.extent and track.extent[self.direction] == self.route[k][self.axis]:
            return False
        source, region = self.stack.plane(last.index), last.outcome.region
        near, far = (registered(source, region, self.stack.plane(i))[1] for i in self.route[k : k + 2])
        return far > max(near + OUTLIER, 0.5)


def beside(outcome: Outcome, *others: Outcome) -> Outcome:
    """The pieces of `outcome` that none of `others` overlaps."""
    return outcome.cut_to(pieces_apart(outcome.region, union(other.region for other in others)))


def between(before: Outcome, after: Outcome, share: float = 0.5) -> Outcome:
    """The shape that is `share` of the way from one to the other, by their distance maps."""
    window = widened(union([before.region, after.region]).window, 1)
    a, b = (signed_distance(outcome.region.within(window)) for outcome in (before, after))
    confidence = None if before.confidence is None else 0.0
    return Outcome(
        Region.of(a + share * (b - a) > 0, corner_of(window)), Status.INTERPOLATED, confidence=confidence
    )


def _met(near: Outcome, far: Outcome, share: float) -> Outcome:
    """Two outlines of one plane as one. Pieces that only one of them has are kept."""
    if not (near.region.size and far.region.size):
        return near if near.region.size else far
    own = [beside(near, far).region, beside(far, near).region]
    a, b = near.cut_to(near.region.without(own[0])), far.cut_to(far.region.without(own[1]))
    if not a.region.size:
        return joined([near, far])
    region = union([between(a, b, share).region, *own])
    confidence = near.confidence and near.confidence * min(a.region.dice(b.region) / STEADY, 1)
    return replace(near, region=region, traced=None, confidence=confidence).judged()


def _tapered(found: Outcome, before: Outcome, left: int, stack: Stack) -> Outcome:
    """Where the object is known to go on for `left` planes but cannot be made out, it is taken to narrow."""
    middle, scale = before.region.centre, (left / (left + 1.5)) ** 0.5
    contours = [middle + scale * (contour - middle) for contour in before.contours]
    region = fill(contours, stack.values.shape[-3:-1])
    if 0 < found.region.size <= region.size and found.region.overlap(before.region):
        return found
    return Outcome(region, Status.INTERPOLATED, 0, contours, None if found.confidence is None else 0.0)
