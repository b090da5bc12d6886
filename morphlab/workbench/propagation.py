"""Filling a structure's other planes from those that the user gave."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from ..errors import InputError
from ..evolution import Outcome
from ..shapes.prompt import Section
from ..shapes.seeds import Index
from ..volumes.solid import suits
from ..volumes.spread import Known, Spread
from ..volumes.stack import Stack
from .codec import Json, decode_method
from .state import State, Structure

Change = tuple[str, Index, Outcome | None]  # None empties the plane


def propagated(stack: Stack, state: State, action: Json) -> Iterator[Change]:
    name, start = action["structure"], tuple(action["plane"])
    structure = state.structure(name)
    if start not in structure.planes or not structure.planes[start].outcome.region.size:
        raise InputError("there is nothing to propagate from in this slice; seed it or draw a boundary first")
    yield from filled(
        stack, state, action, structure, sections_of(structure) if "z" in action["along"] else {}
    )


def sections_of(structure: Structure) -> dict[Index, list[Section]]:
    """By frame, the structure as it now stands in each plane across the slices that the user gave."""
    found: dict[Index, list[Section]] = {}
    for frame, axis, place in sorted(structure.sections):
        if (outline := structure.solid(frame).section(axis, place)).size:
            found.setdefault(frame, []).append((axis, place, outline))
    return found


def filled(
    stack: Stack, state: State, action: Json, structure: Structure, sections: Mapping[Index, list[Section]]
) -> Iterator[Change]:
    """From the planes that the user gave, whichever is in sight. Those, and cleared ones, stay."""
    name, start, along = action["structure"], tuple(action["plane"]), action.get("along", "z")
    method = decode_method(state.method)
    others = [axis for axis, dim in enumerate(stack.leading) if dim not in along]
    planes = {i: p for i, p in structure.planes.items() if all(i[axis] == start[axis] for axis in others)}
    sections = {frame: own for frame, own in sections.items() if not others or frame == start[:-1]}
    # A seed asks for the structure anew. Without one, what was loaded stays, and only its gaps are filled.
    seeded = action.get("shape") == "seed" or any(p.seeds and p.base is None for p in planes.values())
    given = {
        i: p.outcome for i, p in planes.items() if p.seeds or p.drawn or (p.source is None and not seeded)
    }
    marked = {i: p.outcome for i, p in planes.items() if p.marks and i not in given}
    kept = {*given, *marked, *structure.cleared}
    given = {i: o for i, o in given.items() if o.region.size}
    if not given and not sections:
        given = {start: planes[start].outcome}
    extent, exact = _limits(structure, given or [start], stack) if "z" in along else (None, False)
    first, last = extent or (0, np.inf)
    given, marked = ({i: o for i, o in some.items() if first <= i[-1] <= last} for some in (given, marked))
    if not given and not (sections and first <= start[-1] <= last):
        raise InputError(f"slice {start[-1]} is not between base and apex ({first} to {last}); move a mark")
    loaded = [i for i in given if not (planes[i].seeds or planes[i].drawn or planes[i].source)]
    objects = {name: Known(given, marked, loaded, extent, exact, sections=sections)}
    mode = action.get("mode") or ("3d" if method.reads_marks and suits(stack, method) else "slices")
    found = set(given)
    for _, index, outcome in Spread(stack, method, objects, state.others(name), mode == "3d").along(along):
        found.add(index)
        if index not in kept and index not in given:
            yield name, index, None if outcome.ended else outcome
    yield from ((name, index, None) for index in planes.keys() - found - kept)


def _limits(structure: Structure, given: Collection[Index], stack: Stack) -> tuple[tuple[int, int], bool]:
    """The slices to keep within, and whether to fill them. An unmarked end is left to the image."""
    if structure.extent is not None:
        return structure.extent, True
    first, last, middle = 0, stack.sizes["z"] - 1, sorted(index[-1] for index in given)[len(given) // 2]
    for end in structure.ends.values():
        first, last = end if end < middle else first, end if end > middle else last
    return (first, last), False
