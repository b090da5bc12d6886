"""Running the models that an action calls for. The workbench and replay both come through here."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..correction import corrected
from ..errors import InputError
from ..evolution import Outcome, Status, joined
from ..image import as_image
from ..roi.learnt.weights import load_heart
from ..segmentation import segment
from ..shapes.raster import fill
from ..shapes.region import Region, stacked, union
from ..shapes.seeds import Box, Disc, Index, Point, Polygon, Seed, place, sizes_of
from ..volumes.corrections import mended
from ..volumes.heart import whole_heart
from ..volumes.others import place_of, yielded
from ..volumes.stack import Stack
from .codec import Json, decode_method
from .propagation import Change, filled, propagated, sections_of
from .state import MARKS, Plane, State, Structure, marked_planes, planned


def computed(image: xr.DataArray, state: State, action: Json) -> Generator[Change]:
    """Yield each plane that `action` changes, as it is finished."""
    kind, name, index = action["do"], action["structure"], tuple(action.get("plane") or ())
    if kind == "propagate":
        yield from propagated(Stack(image), state, action)
    elif kind == "heart":
        for part, planes in whole_heart(
            load_heart(), Stack(image), index, np.array(action["center"])
        ).items():
            yield from ((part, i, outcome) for i, outcome in planes.items())
    elif kind == "section":
        yield from _sectioned(Stack(image), state, action)
    elif kind == "polygon":
        drawn, old = _drawn(image, index, np.array(action["points"], float)), state.structure(name).outcomes
        if action.get("add") and index in old:
            drawn = replace(joined([old[index], drawn]), status=Status.DRAWN, confidence=None)
        yield name, index, drawn
    elif kind == "clear":
        if index not in state.structure(name).planes:
            raise InputError(f"{name} has nothing to clear in this slice")
        yield name, index, None
    elif kind == "mark":
        structure = state.structure(name).marked(action["end"], action["slice"])
        first, last = structure.extent or (0, np.inf)
        beyond = (i for i, p in structure.planes.items() if not (p.edited or first <= i[-1] <= last))
        yield from ((name, i, None) for i in beyond)
    elif kind in MARKS:
        yield from _corrections(Stack(image), state, action)
    elif (plane := planned(state, action)) is not None:
        yield name, index, _yielding(state, name, index, segmented(image, index, plane, action))


def segmented(image: xr.DataArray, index: Index, plane: Plane, action: Json) -> Outcome:
    """Run a plane's seeds and corrections from the start. A further seed leaves corrected work alone."""
    scene, method = Stack(image).plane(index), decode_method(plane.method)
    if action["do"] == "seed" and plane.marks:
        return joined([plane.outcome, seeded(image, index, replace(plane, seeds=plane.seeds[-1:]))])
    found = joined([*([plane.base] if plane.base else []), seeded(image, index, plane)])
    return corrected(scene, method, found, plane.marks, plane.clicks)


def seeded(image: xr.DataArray, index: Index, plane: Plane, *, history: bool = False) -> Outcome:
    """What the plane's seeds grow into, before any correction."""
    seeds, method = [_seed(index, *numbers) for numbers in plane.seeds], decode_method(plane.method)
    result = segment(image, seeds, method, mode="plane", history=history, candidate=plane.candidate)
    [planes] = result.parts.values()
    return planes[index]


def _seed(index: Index, y: float, x: float, *more: Any) -> Seed:
    if len(more) == 2:
        return Box((*index, y, x), (*index, *more))
    return Point((*index, y, x)) if more[0] is None else Disc((*index, y, x), more[0])


def _placed(index: Index, points: np.ndarray) -> np.ndarray:
    return np.column_stack([np.tile(index, (len(points), 1)), points])


def _drawn(image: xr.DataArray, index: Index, vertices: np.ndarray) -> Outcome:
    region = place(Polygon(_placed(index, vertices).tolist()), image)[index]
    plane = tuple(sizes_of(image).values())[-2:]
    # A polygon that crosses itself is no contour; its region's outline stands in.
    simple = (c for c in (vertices, vertices[::-1].copy()) if fill([c], plane).size == region.size)
    contour = next(simple, None)
    return Outcome(region, Status.DRAWN, traced=None if contour is None else [contour])


def _yielding(state: State, name: str, index: Index, outcome: Outcome) -> Outcome:
    others = [planes for planes in state.others(name).values() if index in planes]
    return yielded(outcome, [(place_of({index: outcome}, planes), planes[index].region) for planes in others])


def _corrections(stack: Stack, state: State, action: Json) -> Iterator[Change]:
    """A mark mends its own plane, and the same fault in slices that the user has left alone."""
    name, plans = action["structure"], marked_planes(state, action)
    structure, first_plane = state.structure(name), next(iter(plans.values()))[0]
    method, marks = (
        decode_method(first_plane.method),
        {i: {action["do"]: points} for i, (_, points) in plans.items()},
    )
    if first_plane.drawn and len(plans) == 1:
        [index] = plans
        yield (
            name,
            index,
            corrected(stack.plane(index), method, first_plane.outcome, marks[index], first_plane.marks),
        )
        return
    kept = {i for i, other in structure.planes.items() if other.marks or other.drawn} | structure.cleared
    changes = mended(
        stack,
        method,
        structure.outcomes,
        marks,
        kept,
        {i: {**p.marks, **p.clicks} for i, (p, _) in plans.items()},
    )
    yield from ((name, index, changes.pop(index, plane.outcome)) for index, (plane, _) in plans.items())
    first, last = structure.extent or (0, np.inf)
    for other, outcome in changes.items():
        seeded = other in structure.planes and structure.planes[other].seeds
        if first <= other[-1] <= last and (outcome.region.size or not seeded):
            yield name, other, _yielding(state, name, other, outcome) if outcome.region.size else None


def _sectioned(stack: Stack, state: State, action: Json) -> Iterator[Change]:
    """A seed or a drawing in a plane across the slices, and the solid that goes through its outline."""
    name, axis, frame = action["structure"], action["axis"], tuple(action["plane"][:-1])
    structure, k = state.structure(name), round(action["points"][0][axis])
    outline = _across(stack, state, action)
    old = {i: o for i, o in structure.outcomes.items() if i[:-1] == frame}
    solid, drawn = structure.solid(frame), stacked({k: outline}, axis)
    if solid.overlap(drawn):
        outline = union([outline, solid.section(axis, k)]) if action["add"] else outline
        sections = [one for one in sections_of(structure).get(frame, []) if one[:2] != (axis, k)]
        changes = {
            i: o
            for _, i, o in filled(stack, state, action, structure, {frame: [*sections, (axis, k, outline)]})
        }
        for index in old.keys() - changes.keys():  # even a slice that is kept follows the new outline
            rest = stacked({index[-1]: old[index].region}).without(stacked({k: solid.section(axis, k)}, axis))
            changes[index] = old[index].cut_to(
                union([rest, stacked({k: outline}, axis)], 3).section(0, index[-1])
            )
    else:
        anew = Structure(structure.colour, ends=structure.ends if action["add"] else {})
        new = {i: o for _, i, o in filled(stack, state, action, anew, {frame: [(axis, k, outline)]}) if o}
        changes = {i: joined([old[i], o]) if action["add"] and i in old else o for i, o in new.items()}
        changes |= dict.fromkeys(() if action["add"] else old.keys() - new.keys())
    yield from ((name, index, outcome) for index, outcome in changes.items())


def _across(stack: Stack, state: State, action: Json) -> Region:
    axis, points = action["axis"], np.array(action["points"], float)
    plane = stack.volume(tuple(action["plane"])).section(axis, round(points[0, axis]))
    image, points = as_image(plane.values, "yxc", plane.spacing.tolist()), np.delete(points, axis, 1)
    if action["shape"] == "polygon":
        return place(Polygon(points.tolist()), image)[()]
    seed = _seed((), *points.ravel().tolist(), *[action["radius"]][: 2 - len(points)])
    [planes] = segment(image, seed, decode_method(state.method)).parts.values()
    if not planes[()].region.size:
        raise InputError("nothing was found at that seed; try a disc, a box or a drawing")
    return planes[()].region
