"""The one way through z and t, for `segment` and for the workbench alike."""

from collections.abc import Collection, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..evolution import Method, Outcome, Status, joined
from ..roi.learnt import Candidates
from ..shapes.prompt import Prompt, Section
from ..shapes.region import neighbours, union
from ..shapes.seeds import Index
from . import solid
from .others import Place, Planes, place_of, yielded
from .propagate import Found, Track, beside, propagate
from .review import reviewed
from .stack import Stack

RUN = 4  # slices


@dataclass(frozen=True, eq=False)
class Known:
    """What the user has given of one object.

    Attributes
    ----------
    anchors
        The planes to start from.
    mended
        Planes that were found before, and then corrected. They are kept, and carried on from.
    loaded
        The anchors that came from a mask.
    extent, exact
        Its first and last slice, or frame if there are no slices; and whether it is known to reach them.
    seed
        The one seed that its one anchor came from, if the volume may overrule that outline.
    sections
        By frame, outlines in planes across the slices.
    """

    anchors: Planes
    mended: Planes = field(default_factory=dict)
    loaded: Collection[Index] = ()
    extent: tuple[int, int] | None = None
    exact: bool = True
    seed: Prompt | None = None
    sections: Mapping[Index, list[Section]] = field(default_factory=dict)

    def slices(self, frame: Index, count: int) -> tuple[int, int]:
        """Its extent in a frame. Unless that is exact, a mask of many slices in a row ends where it stops."""
        first, last = self.extent or (0, count - 1)
        held = {index[-1] for index in self.anchors if index[:-1] == frame}
        if held and not (self.extent and self.exact):
            loaded = {index[-1] for index in self.loaded if index[:-1] == frame}
            if len(loaded & set(range(min(held), min(held) + RUN + 1))) >= RUN:
                first = max(first, min(held))
            if len(loaded & set(range(max(held) - RUN, max(held) + 1))) >= RUN:
                last = min(last, max(held))
        return first, last


@dataclass(frozen=True, eq=False)
class Spread:
    """`fixed` objects are background. `solid` fills a volume with one 3D model, and not slice by slice."""

    stack: Stack
    method: Method
    objects: Mapping[str, Known]
    fixed: Mapping[str, Planes] = field(default_factory=dict)
    solid: bool = False
    history: bool = False

    def along(self, axes: str) -> Generator[Found]:
        """Yield each plane as it is found. One that comes twice replaces the first, and may have `ended`."""
        given = {name: {**known.anchors, **known.mended} for name, known in self.objects.items()}
        if axes == "t":
            yield from self._tracked(given, bounded="z" not in self.stack.leading)
            return
        seeded = {name: {i[:-1] for i in k.anchors} | set(k.sections) for name, k in self.objects.items()}
        found: dict[str, dict[Index, Outcome]] = {
            name: {i: o for i, o in planes.items() if i[:-1] in seeded[name]}
            for name, planes in given.items()
        }
        for name, index, outcome in self._filled(
            {n: dict(planes) for n, planes in found.items()}, seeded, first=True
        ):
            found[name][index] = outcome
            yield name, index, outcome
        if axes == "tz":
            yield from self._other_frames(found, seeded)

    def _other_frames(self, found: Mapping[str, Planes], seeded: Mapping[str, set[Index]]) -> Iterator[Found]:
        """Track a slice or two through time, and fill each frame from those."""
        lines = {name: _to_track(self.objects[name].anchors, planes) for name, planes in found.items()}
        known = {name: {**found[name], **self.objects[name].mended} for name in found}
        starts: dict[str, dict[Index, Outcome]] = {name: {} for name in found}
        for name, index, outcome in self._tracked(
            {n: {i: o for i, o in known[n].items() if i[1] in lines[n]} for n in known}
        ):
            starts[name][index] = outcome
        lost = [
            (name, i, o)
            for name, planes in starts.items()
            for i, o in planes.items()
            if o.status is Status.LOST
        ]
        for name, planes in starts.items():
            # A seeded frame gains only pieces beside what it has. Those above or below would move its ends.
            new = {
                i: beside(o, *(f for k, f in found[name].items() if k[0] == i[0])) for i, o in planes.items()
            }
            mended = {i: o for i, o in self.objects[name].mended.items() if i[:-1] not in seeded[name]}
            starts[name] = {i: o for i, o in (new | mended).items() if o.region.size}
        frames = {name: {i[:-1] for i in planes} for name, planes in starts.items()}
        # To leave a slice is not to be lost in the frame.
        yield from (one for one in lost if one[1][:-1] not in frames[one[0]] | seeded[one[0]])
        first = [(name, i, o) for name, planes in starts.items() for i, o in planes.items()]
        for stage in (first, self._filled(starts, frames, first=False)):
            for name, index, outcome in stage:
                if (held := found[name].get(index)) is not None:
                    outcome = (
                        joined([held, beside(outcome, held)]) if beside(outcome, held).region.size else held
                    )
                yield name, index, outcome

    @cached_property
    def _places(self) -> dict[str, dict[str, Place]]:
        everyone = {name: known.anchors for name, known in self.objects.items()} | dict(self.fixed)
        names = list(everyone)
        near = neighbours([union(o.region for o in planes.values()) for planes in everyone.values()])
        return {
            name: {names[k]: place_of(everyone[name], everyone[names[k]]) for k in others}
            for name, others in zip(self.objects, near, strict=False)
        }

    def _tracked(self, starts: Mapping[str, Planes], bounded: bool = False) -> Iterator[Found]:
        tracks = {
            name: Track(starts[name], known.extent if bounded else None, known.exact, self._places[name])
            for name, known in self.objects.items()
        }
        for place in sorted({index[1:] for planes in starts.values() for index in planes}):
            yield from propagate(self.stack, self.method, (0, *place), "t", tracks, self.fixed)

    def _filled(
        self, starts: Mapping[str, Planes], frames: Mapping[str, set[Index]], first: bool
    ) -> Iterator[Found]:
        """In frames without a seed the object may end short of its extent, as a ventricle does in systole."""
        for frame in sorted(set().union(*frames.values())):
            tracks = {
                name: Track(
                    starts[name],
                    known.slices(frame, self.stack.sizes["z"]),
                    first and known.exact and bool(known.extent),
                    self._places[name],
                )
                for name, known in self.objects.items()
            }
            sections = {name: known.sections.get(frame, []) for name, known in self.objects.items() if first}
            if self.solid or any(sections.values()):
                seeds = {name: known.seed for name, known in self.objects.items() if first and known.seed}
                yield from solid.grow(
                    self.stack,
                    self.method,
                    frame,
                    tracks,
                    self.fixed,
                    sections=sections,
                    seeds=seeds,
                    history=self.history and first,
                )
            else:
                yield from self._by_slices(frame, tracks)

    def _by_slices(self, frame: Index, tracks: Mapping[str, Track]) -> Iterator[Found]:
        found = {name: dict(track.anchors) for name, track in tracks.items()}
        for name, index, outcome in propagate(self.stack, self.method, (*frame, 0), "z", tracks, self.fixed):
            found[name][index] = outcome
            yield name, index, outcome
        if not isinstance(getattr(self.method, "roi", None), Candidates):
            return
        everyone, volume = {**self.fixed, **found}, self.stack.volume((*frame, 0))
        for name, track in tracks.items():
            own = {i[-1]: outcome for i, outcome in found[name].items() if i[:-1] == frame}
            given = {z: outcome.region for z, outcome in own.items() if (*frame, z) in track.anchors}
            for z, new in reviewed(volume, self.method, own, given, track):
                near = ((place, everyone[other].get((*frame, z))) for other, place in track.places.items())
                kept = yielded(new, [(place, outcome.region) for place, outcome in near if outcome])
                if 2 * kept.region.size >= new.region.size:
                    found[name][*frame, z] = kept
                    yield name, (*frame, z), kept


def _to_track(anchors: Planes, planes: Planes) -> set[int]:
    """The slice that halves the first seeded volume, which a beating heart does not leave; and any seeded
    slice with a piece that this one lacks."""
    order = sorted(i for i in planes if i[0] == min(planes)[0])
    if not order:
        return set()
    sizes = np.cumsum([planes[index].region.size for index in order])
    middle = order[int(np.searchsorted(sizes, sizes[-1] / 2))]
    return {middle[1]} | {i[1] for i, o in anchors.items() if beside(o, planes[middle]).region.size}
