"""What a list of actions adds up to. No model runs here, so a log opens at once and as it was left."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..evolution import Method, Outcome, Status
from ..measurements.cardiac import HEART
from ..result import Result
from ..shapes.region import Region, neighbours, stacked, union
from ..shapes.request import stroke_points
from ..shapes.seeds import Index, nearest
from .codec import Entry, Json

FIRST_NAME = "Structure 1"
MARKS = ("through", "include", "exclude")
SEGMENTING = ("seed", "polygon", "candidate", "settings", *MARKS)  # the actions that redo one plane
OVERRULED = 2.5  # pixels within which a new mark replaces an older one that it contradicts


@dataclass(frozen=True, eq=False)
class Plane:
    """One structure in one plane: its `outcome`, and how that came about.

    Attributes
    ----------
    seeds
        Each is (y, x, radius), with a radius of None for a click; or the y, x, y, x of a box's corners.
    base
        The outline that the seeds were added to, if it had none of its own.
    source
        The plane that this one was propagated from.
    """

    method: Json
    outcome: Outcome = field(default_factory=lambda: Outcome(Region.empty(), Status.COLLAPSED))
    seeds: tuple[tuple[Any, ...], ...] = ()
    candidate: int = 0
    marks: Mapping[str, np.ndarray] = field(default_factory=dict)
    base: Outcome | None = None
    source: Index | None = None
    drawn: bool = False

    @property
    def clicks(self) -> dict[str, np.ndarray]:
        """Where the seeds are, as a correction takes them."""
        return {"seed": np.reshape([seed[:2] for seed in self.seeds if len(seed) == 3], (-1, 2))}

    @property
    def edited(self) -> bool:
        """Whether the user worked on this very plane. Propagation never replaces such a plane."""
        return bool(self.seeds or self.marks or self.drawn)


@dataclass(frozen=True, eq=False)
class Structure:
    """A named object. `ends` has the slices of its "base" and "apex", as far as they are marked.

    Propagation does not fill the planes that the user has `cleared`. `sections` are the planes across the
    slices that the user outlined: each is a frame, an axis and an index.
    """

    colour: int
    planes: Mapping[Index, Plane] = field(default_factory=dict)
    ends: Mapping[str, int] = field(default_factory=dict)
    cleared: frozenset[Index] = frozenset()
    sections: frozenset[tuple[Index, int, int]] = frozenset()

    @property
    def outcomes(self) -> dict[Index, Outcome]:
        return {index: plane.outcome for index, plane in self.planes.items()}

    @property
    def extent(self) -> tuple[int, int] | None:
        return (min(self.ends.values()), max(self.ends.values())) if len(self.ends) == 2 else None

    def solid(self, frame: Index) -> Region:
        return stacked({i[-1]: p.outcome.region for i, p in self.planes.items() if i[:-1] == frame})

    def marked(self, end: str, place: int | None) -> Structure:
        return replace(self, ends={key: z for key, z in {**self.ends, end: place}.items() if z is not None})

    def origin(self, index: Index) -> Index:
        """Where to propagate from: `index` or, if that is empty, the nearest plane, an edited one if any."""
        held = [i for i, plane in sorted(self.planes.items()) if plane.outcome.region.size]
        if index in held or not held:
            return index
        return min(held, key=lambda i: (not self.planes[i].edited, *np.abs(np.subtract(i, index))))

    def doubtful(self) -> list[Index]:
        """The planes that the user has not corrected or drawn, least sure first.

        Failed models lead. Where a method gives no confidence, overlap with the neighbours stands in.
        """

        def sureness(index: Index) -> tuple[bool, float]:
            outcome = self.planes[index].outcome
            sound = list(Status).index(outcome.status) <= list(Status).index(Status.ITERATION_LIMIT)
            if outcome.confidence is not None:
                return sound, outcome.confidence
            beside = [self.planes.get((*index[:-1], index[-1] + step)) for step in (-1, 1) if index]
            return sound, min((p.outcome.region.dice(outcome.region) for p in beside if p), default=0.0)

        return sorted((i for i, p in sorted(self.planes.items()) if not (p.marks or p.drawn)), key=sureness)


@dataclass(frozen=True, eq=False)
class State:
    """Everything that undo restores. `method` is for the next seed or propagation."""

    method: Json
    structures: Mapping[str, Structure] = field(default_factory=lambda: {FIRST_NAME: Structure(0)})

    def structure(self, name: str) -> Structure:
        if name not in self.structures:
            raise InputError(
                f"there is no structure named {name!r}; choose from {', '.join(self.structures)}"
            )
        return self.structures[name]

    def others(self, name: str) -> dict[str, dict[Index, Outcome]]:
        return {other: structure.outcomes for other, structure in self.structures.items() if other != name}

    def at(self, index: Index) -> dict[str, Outcome]:
        """The structures of one plane. The smaller keeps an overlap, so a cavity survives its wall."""
        here = {name: s.planes[index].outcome for name, s in self.structures.items() if index in s.planes}
        if len(here) < 2:
            return here
        names = sorted(here, key=lambda name: here[name].region.size)
        regions = [here[name].region for name in names]
        for k, near in enumerate(neighbours(regions)):
            if regions[k].overlap(taken := union(regions[j] for j in near if j < k)):
                here[names[k]] = here[names[k]].hollowed([here[names[j]] for j in near if j < k], taken)
        return here

    def result(self, image: xr.DataArray, method: Method) -> Result:
        parts: dict[str, dict[Index, Outcome]] = {name: {} for name in self.structures}
        for index in {index for structure in self.structures.values() for index in structure.planes}:
            for name, outcome in self.at(index).items():
                parts[name][index] = outcome
        return Result(image, method, parts, "slices" if len(set(image.dims) - {"c"}) > 2 else "plane")


def planned(state: State, action: Json) -> Plane | None:
    """The plane that an action asks to have segmented, still with its old outcome. None if there is none."""
    kind = action["do"]
    if kind not in SEGMENTING or action["plane"] is None or "axis" in action:
        return None
    old = (
        None if action.get("new") else state.structure(action["structure"]).planes.get(tuple(action["plane"]))
    )
    if kind == "polygon":
        return Plane(state.method, drawn=True)
    if kind == "seed":
        seed = (*action["center"], *action.get("opposite", [action["radius"]]))
        if not (action["add"] and old and old.outcome.region.size):
            return Plane(state.method, seeds=(seed,))
        if not old.seeds:
            return Plane(state.method, seeds=(seed,), base=old.outcome)
        return replace(old, seeds=(*old.seeds, seed), candidate=0)
    if kind == "settings":
        return replace(old, method=action["method"], candidate=0) if old and old.seeds else None
    if kind == "candidate":
        if old is None or not old.seeds:
            raise InputError("only a seeded slice has other boundaries to offer; click inside the structure")
        return replace(old, candidate=action["rank"])
    frame = tuple(action["plane"][:-1])
    if (
        old is None
        and kind != "exclude"
        and sum(i[:-1] == frame for i in state.structure(action["structure"]).planes) > 1
    ):
        old = Plane(state.method, source=tuple(action["plane"]))  # the structure is to reach this far
    elif old is None or not (old.seeds or old.marks or old.outcome.region.size):
        raise InputError("there is no boundary to correct in this slice; seed it or draw one first")
    return replace(old, marks=_marked(old.marks, kind, np.array(action["points"], float)))


def marked_planes(state: State, action: Json) -> dict[Index, tuple[Plane, np.ndarray]]:
    """Each plane that a correction marks, and the new points there. One across the slices marks many."""
    index, points = tuple(action["plane"]), stroke_points(np.array(action["points"], float))
    if "axis" not in action:
        plane = planned(state, action)
        assert plane is not None
        return {index: (plane, points)}
    found: dict[Index, tuple[Plane, np.ndarray]] = {}
    slices = np.rint(points[:, 0]).astype(int)
    for z in np.unique(slices).tolist():
        own = {
            "do": action["do"],
            "structure": action["structure"],
            "plane": [*index[:-1], z],
            "points": points[slices == z, 1:],
        }
        with suppress(InputError):  # the stroke runs on past the structure
            found |= marked_planes(state, own)
    if not found:
        raise InputError("there is no boundary to correct there; seed the structure or draw it first")
    return found


def _marked(marks: Mapping[str, np.ndarray], kind: str, stroke: np.ndarray) -> dict[str, np.ndarray]:
    new = stroke_points(stroke)
    kept = dict(marks)
    for other, points in marks.items():
        if other != kind or kind == "through":
            kept[other] = points[[np.hypot(*(new - point).T).min() > OVERRULED for point in points]]
    kept[kind] = np.vstack([kept.get(kind, new[:0]), new])
    return {other: points for other, points in kept.items() if len(points)}


def applied(state: State, entry: Entry) -> State:
    """The state after an action. Masks come from the entry alone."""
    action, found = entry.action, entry.found
    kind, structures = action["do"], dict(state.structures)
    if kind == "adopt":
        structures = {}
        for colour, name in enumerate(action["structures"]):
            planes = {i: Plane(action["method"], o) for (n, i), o in found.items() if n == name and o}
            structures[name] = Structure(colour, planes)
    elif kind == "heart":
        # The structure that a session starts with makes way, if it was never used.
        structures = {n: s for n, s in structures.items() if s.planes or s.ends or n != FIRST_NAME}
        for name in HEART:
            planes = {i: Plane(state.method, o) for (n, i), o in found.items() if n == name and o}
            structures[name] = Structure(structures.get(name, _another(structures)).colour, planes)
    elif kind == "add" or action.get("new"):
        structures[_free(state, action["structure"])] = _another(structures)
        if kind != "add":
            structures[action["structure"]] = _changed(State(state.method, structures), entry)
    elif kind == "rename":
        names = {action["structure"]: _free(state, action["to"])}
        structures = {names.get(name, name): structure for name, structure in structures.items()}
    elif kind == "remove":
        state.structure(action["structure"])
        del structures[action["structure"]]
    else:
        structures[action["structure"]] = _changed(state, entry)
    method = action.get("method", state.method)
    return State(method, structures) if structures else State(method)


def _another(structures: Mapping[str, Structure]) -> Structure:
    used = {structure.colour for structure in structures.values()}
    return Structure(next(n for n in count() if n not in used))


def _free(state: State, name: str) -> str:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= 100):
        raise InputError(f"a structure's name must be one line of 1 to 100 characters, not {name!r}")
    if name in state.structures:
        raise InputError(f"there is already a structure named {name!r}; choose another name")
    return name


def _changed(state: State, entry: Entry) -> Structure:
    action = entry.action
    structure = state.structure(action["structure"])
    if action["do"] == "mark":
        structure = structure.marked(action["end"], action["slice"])
    elif action["do"] not in (*SEGMENTING, "clear", "propagate", "section"):
        raise ValueError(f"unknown action {action['do']!r}")
    planes, own = dict(structure.planes), tuple(action.get("plane") or ())
    plans, source = {own: planned(state, action)}, None
    if action["do"] in MARKS:
        plans = {index: plane for index, (plane, _) in marked_planes(state, action).items()}
        # The slices that a correction adds to a loaded mask count as loaded, so propagation keeps them.
        source = planes[nearest(planes, own)].source if planes else own
    elif action["do"] == "section":
        place = (own[:-1], action["axis"], round(action["points"][0][action["axis"]]))
        structure = replace(structure, sections=structure.sections | {place})
    for (_, index), outcome in entry.found.items():
        if outcome is None:
            planes.pop(index, None)
            continue
        plane = plans.get(index)
        if (
            action["do"] == "section"
            and index in planes
            and planes[index].outcome.region.dice(outcome.region) > 0.8
        ):
            plane = planes[index]
        elif plane is None and action["do"] in MARKS:
            plane = planes.get(index) or Plane(state.method, source=source)  # it is in another slice
        planes[index] = replace(plane or Plane(state.method, source=own), outcome=outcome)
    cleared = structure.cleared | {own} if action["do"] == "clear" else structure.cleared - planes.keys()
    return replace(structure, planes=planes, cleared=cleared)


class History:
    """The actions in force, with the state before and after each, and those that redo would bring back."""

    def __init__(self, method: Json) -> None:
        self.states = [State(method)]
        self.done: list[Entry] = []
        self.undone: list[Entry] = []

    def take(self, entry: Entry) -> None:
        """Apply one line of a log. If it is refused, nothing changes."""
        kind = entry.action["do"]
        if kind == "undo":
            self.undone.append(self.done.pop())
            self.states.pop()
            return
        entry = self.undone[-1] if kind == "redo" else entry
        self.states.append(applied(self.states[-1], entry))
        self.done.append(entry)
        self.undone = self.undone[:-1] if kind == "redo" else []

    def entries(self) -> list[Entry]:
        """The fewest lines that lead here."""
        return [*self.done, *reversed(self.undone), *[Entry({"do": "undo"}, {})] * len(self.undone)]
