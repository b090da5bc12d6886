"""Running the models that an action calls for. The workbench and replay both come through here."""

from collections.abc import Collection, Generator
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
from ..volumes.corrections import mended
from ..volumes.others import place_of, yielded
from ..volumes.solid import suits
from ..volumes.spread import Known, Spread
from ..volumes.stack import Stack
from .codec import Json, decode_method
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
        if kind in MARKS:
            yield from _corrections(Stack(image), state, action, plane)
        else:
            yield index, _yielding(state, action["structure"], index, segmented(image, index, plane, action))


def segmented(image: xr.DataArray, index: Index, plane: Plane, action: Json) -> Outcome:
    """Run a plane's seeds and corrections from the start. A further seed leaves corrected work alone."""
    scene, method = Stack(image).plane(index), decode_method(plane.method)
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


def _others(state: State, name: str) -> dict[str, dict[Index, Outcome]]:
    return {other: structure.outcomes for other, structure in state.structures.items() if other != name}


def _yielding(state: State, name: str, index: Index, outcome: Outcome) -> Outcome:
    others = [planes for planes in _others(state, name).values() if index in planes]
    return yielded(outcome, [(place_of({index: outcome}, planes), planes[index].region) for planes in others])


def _corrections(stack: Stack, state: State, action: Json, plane: Plane) -> Changes:
    """A mark mends its own plane, and the same fault in slices that the user has left alone."""
    name, index = action["structure"], tuple(action["plane"])
    structure, method = state.structure(name), decode_method(plane.method)
    marks = {index: {action["do"]: stroke_points(np.array(action["points"], float))}}
    if plane.drawn:
        yield index, corrected(stack.plane(index), method, plane.outcome, marks[index], plane.marks)
        return
    kept = {i for i, other in structure.planes.items() if other.marks or other.drawn} | structure.cleared
    changes = mended(stack, method, structure.outcomes, marks, kept, {index: plane.marks})
    yield index, changes.pop(index, plane.outcome)
    first, last = structure.extent or (0, np.inf)
    for other, outcome in changes.items():
        seeded = other in structure.planes and structure.planes[other].seeds
        if first <= other[-1] <= last and (outcome.region.size or not seeded):
            yield other, _yielding(state, name, other, outcome) if outcome.region.size else None


def _propagated(stack: Stack, state: State, action: Json) -> Changes:
    """From the planes that the user gave, whichever is in sight. Those, and cleared ones, stay."""
    name, start, along = action["structure"], tuple(action["plane"]), action["along"]
    structure, method = state.structure(name), decode_method(state.method)
    if start not in structure.planes or not structure.planes[start].outcome.region.size:
        raise InputError("there is nothing to propagate from in this slice; seed it or draw a boundary first")
    others = [axis for axis, dim in enumerate(stack.leading) if dim not in along]
    planes = {i: p for i, p in structure.planes.items() if all(i[axis] == start[axis] for axis in others)}
    # A seed asks for the structure anew. Without one, what was loaded stays, and only its gaps are filled.
    seeded = any(plane.seeds and plane.base is None for plane in planes.values())
    given = {
        i: p.outcome for i, p in planes.items() if p.seeds or p.drawn or (p.source is None and not seeded)
    }
    marked = {i: p.outcome for i, p in planes.items() if p.marks and i not in given}
    kept = {*given, *marked, *structure.cleared}
    given = {i: o for i, o in given.items() if o.region.size} or {start: planes[start].outcome}
    extent, exact = _limits(structure, given, stack) if "z" in along else (None, False)
    first, last = extent or (0, np.inf)
    given, marked = ({i: o for i, o in some.items() if first <= i[-1] <= last} for some in (given, marked))
    if not given:
        raise InputError(f"slice {start[-1]} is not between base and apex ({first} to {last}); move a mark")
    objects = {
        name: Known(
            given,
            marked,
            [i for i in given if not (planes[i].seeds or planes[i].drawn or planes[i].source)],
            extent,
            exact,
        )
    }
    in_3d = method.reads_marks and suits(stack, method)
    found = set(given)
    for _, index, outcome in Spread(stack, method, objects, _others(state, name), in_3d).along(along):
        found.add(index)
        if index not in kept and index not in given:
            yield index, outcome
    yield from ((index, None) for index in planes.keys() - found - kept)


def _limits(structure: Structure, given: Collection[Index], stack: Stack) -> tuple[tuple[int, int], bool]:
    """The slices to keep within, and whether to fill them. An unmarked end is left to the image."""
    if structure.extent is not None:
        return structure.extent, True
    first, last, middle = 0, stack.sizes["z"] - 1, sorted(index[-1] for index in given)[len(given) // 2]
    for end in structure.ends.values():
        first, last = end if end < middle else first, end if end > middle else last
    return (first, last), False
