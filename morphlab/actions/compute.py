"""Running the models that an action calls for. The workbench and replay both come through here."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
import xarray as xr

from ..correction import corrected
from ..errors import InputError
from ..evolution import Outcome, Status, joined
from ..segmentation import segment
from ..shapes.raster import fill
from ..shapes.request import stroke_points
from ..shapes.seeds import Disc, Index, Point, Polygon, place, sizes_of
from ..volumes.propagate import propagate
from ..volumes.stack import Stack
from ..volumes.sweep import to_track
from .codec import Json, decode_method, decode_outcome, encode_outcome
from .state import MARKS, Plane, State, Structure, planned

Changes = Generator[tuple[Index, Outcome | None], None, None]


def computed(image: xr.DataArray, state: State, action: Json) -> Changes:
    """Yield each plane that `action` changes, as it is finished. None empties the plane."""
    kind, index = action["do"], tuple(action.get("plane") or ())
    if kind == "propagate":
        yield from _propagated(Stack(image), state, action)
    elif kind == "polygon":
        yield index, _drawn(image, index, np.array(action["points"], float))
    elif kind == "clear":
        if index not in state.structure(action["structure"]).planes:
            raise InputError(f"{action['structure']} has nothing to clear in this slice")
        yield index, None
    elif kind == "mark":
        structure = state.structure(action["structure"]).marked(action["end"], action["slice"])
        first, last = structure.extent or (0, np.inf)
        yield from (
            (i, None) for i, p in structure.planes.items() if not (p.edited or first <= i[-1] <= last)
        )
    elif (plane := planned(state, action)) is not None:
        yield index, segmented(image, index, plane, action)


def segmented(image: xr.DataArray, index: Index, plane: Plane, action: Json) -> Outcome:
    """A correction, or a seed beside corrected work, starts from the outline on screen; all else afresh."""
    scene, method = Stack(image).plane(index), decode_method(plane.method)
    if action["do"] in MARKS:
        new = {action["do"]: stroke_points(np.array(action["points"], float))}
        return corrected(scene, method, plane.outcome, new, earlier=plane.marks)
    if action["do"] == "seed" and plane.marks:
        return joined([plane.outcome, seeded(image, index, replace(plane, seeds=plane.seeds[-1:]))])
    found = joined([*([plane.base] if plane.base else []), seeded(image, index, plane)])
    return corrected(scene, method, found, plane.marks)


def seeded(image: xr.DataArray, index: Index, plane: Plane, *, history: bool = False) -> Outcome:
    """What the plane's seeds grow into, before any correction."""
    seeds = [Point((*index, y, x)) if r is None else Disc((*index, y, x), r) for y, x, r in plane.seeds]
    method = decode_method(plane.method)
    result = segment(image, seeds, method, mode="plane", history=history, candidate=plane.candidate)
    [planes] = result.parts.values()
    return planes[index]


def _placed(index: Index, points: np.ndarray) -> np.ndarray:
    return np.column_stack([np.tile(index, (len(points), 1)), points])


def _drawn(image: xr.DataArray, index: Index, vertices: np.ndarray) -> Outcome:
    region = place(Polygon(_placed(index, vertices).tolist()), image)[index]
    plane = tuple(sizes_of(image).values())[-2:]
    # A polygon that crosses itself is no contour; its region's outline stands in.
    simple = (c for c in (vertices, vertices[::-1].copy()) if fill([c], plane).size == region.size)
    contour = next(simple, None)
    return Outcome(region, Status.DRAWN, traced=None if contour is None else [contour])


def _propagated(stack: Stack, state: State, action: Json) -> Changes:
    structure, start = state.structure(action["structure"]), tuple(action["plane"])
    if start not in structure.planes or not structure.planes[start].outcome.region.size:
        raise InputError("there is nothing to propagate from in this slice; seed it or draw a boundary first")
    method, shape = decode_method(state.method), tuple(stack.sizes.values())[-2:]
    kept = {index: plane.outcome for index, plane in structure.planes.items() if plane.edited}
    reached = {start: structure.planes[start].outcome}
    extent, first, last = _limits(structure, start[-1]) if "z" in action["along"] else (None, 0, np.inf)

    def carried(origin: Index, outcome: Outcome, along: str, span: tuple[int, int] | None = None) -> Changes:
        for index, found in propagate(stack, method, origin, outcome, along=along, extent=span, kept=kept):
            if first <= index[-1] <= last:
                reached[index] = decode_outcome(encode_outcome(found), shape)  # as a log gives it
                yield index, found

    yield from carried(start, reached[start], action["along"][-1], extent)
    if action["along"] == "tz":
        # Not from the slice in sight: that may be the apex, which is hard to follow and leads nowhere.
        volume = {i: o for i, o in kept.items() if i[0] == start[0] and first <= i[1] <= last} | reached
        [(middle, outcome)] = to_track({start: reached[start]}, volume).items()
        yield from carried(middle, outcome, "t")
        seeded_frames = {index[0] for index, plane in structure.planes.items() if plane.seeds}
        for origin, outcome in sorted((reached | kept).items()):
            if origin[0] != start[0] and origin[1] == middle[1]:
                # In other frames the object may end short of the marks, as a ventricle does in systole.
                exact = origin in kept or origin[0] in seeded_frames
                yield from carried(origin, outcome, "z", extent if exact else None)
    axes = [stack.leading.index(along) for along in action["along"]]
    yield from ((index, None) for index in _left_over(structure, set(reached), start, axes))


def _limits(structure: Structure, start: int) -> tuple[tuple[int, int] | None, float, float]:
    """The extent to fill and the slices to keep. With one end marked, the other is where the object ends."""
    if structure.extent is not None:
        first, last = structure.extent
        if not first <= start <= last:
            raise InputError(f"slice {start} is not between base and apex ({first} to {last}); move a mark")
        return structure.extent, first, last
    end = next(iter(structure.ends.values()), start)
    return None, end if end < start else 0, end if end > start else np.inf


def _left_over(structure: Structure, reached: set[Index], start: Index, axes: list[int]) -> list[Index]:
    """The planes of an earlier propagation that a new one, over the same ground, no longer finds."""
    places = [index[axes[-1]] for index in reached]
    return [
        index
        for index, plane in structure.planes.items()
        if plane.source is not None
        and not (plane.edited or index in reached)
        and all(index[axis] == start[axis] for axis in range(len(index)) if axis not in axes)
        and min(places) - 1 <= plane.source[axes[-1]] <= max(places) + 1
    ]
