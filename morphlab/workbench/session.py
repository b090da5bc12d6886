"""A session: the workbench without its widgets."""

import json
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from ..correction import SWAPPED, at_cavity
from ..errors import InputError
from ..evolution import Method, Outcome
from ..image import SPACE
from ..io import FileNote
from ..io.atomic import FilePath
from ..io.series import Choice
from ..io.structures import HEX, Wanted, colour_of
from ..measurements.cardiac import LV, MYOCARDIUM, RV
from ..methods import method_of
from ..result import Result
from ..shapes.seeds import Box, Disc, Index, Point, index_of, place, positions, sizes_of
from .adoption import adoption
from .codec import Entry, Found, Json, decode_method, differing, encode_settings
from .compute import computed, seeded
from .export import export
from .log import LogFile
from .source import default_log, difference, fingerprint, named_by, opened, seen_from
from .state import FIRST_NAME, History, State, planned
from .truth import Truth


class Session:
    """Interactive work on one image. Each action can be undone, and is saved as it happens.

    Positions are ordered t, z, y, x, like a seed's. A plane is a position without y and x. Actions apply to
    the structure named by `active`.

    Parameters
    ----------
    image
        An image, an array or a path. `series` and `resample` are as for `read`.
    log
        The file to keep the actions in; one that exists is resumed. True names it after the image's hash,
        in ``morphlab-logs``. False keeps them in memory only.
    method
        For the next seed. By default the log's, or "avm".
    start
        A result, a mask, a label image or its path, to `adopt`. A log that you name gets it only if empty,
        and the default log unless its work goes on from this start.
    structure
        Which structures of that path to take, by name or by label.

    Opening writes nothing: the log is made, or added to, at the first action.
    """

    def __init__(
        self,
        image: Any,
        *,
        log: FilePath | bool = False,
        method: str | Method | None = None,
        series: Choice = None,
        start: Any = None,
        structure: Wanted = None,
        resample: bool = False,
    ) -> None:
        self.image, self._source = opened(image, series, resample)
        self.title = ""  # of the case, for the screen
        self.truth: Any = None  # what a workbench scores against, unless it is given another
        self.notes: list[str] = []  # what opening did that the user should know
        self.sizes = sizes_of(self.image)
        self.leading = tuple(self.sizes)[:-2]
        self.listeners: list[Callable[[], None]] = []  # called after each change
        self.history = History(encode_settings(method_of(method or "avm")))
        self._identity = fingerprint(self.image)
        self._active: str | None = None
        self._result: tuple[State, Result] | None = None
        self._computed: tuple[State, Entry] | None = None
        self._working = threading.Lock()
        self._file = None if log is False else LogFile(default_log(self._identity) if log is True else log)
        self._held: list[Entry] = []  # what opening did; it is logged with the first action
        self._catch_up()
        if start is not None:
            self._start(adoption(self.image, self.state, start, structure), named=log is not True)
        if method and (stored := encode_settings(method_of(method))) != self.state.method:
            action = {"do": "settings", "structure": self.active, "plane": None, "method": stored}
            self._held.append(self._take(Entry(action, {})))

    def _start(self, entry: Entry, named: bool) -> None:
        earlier = [*self.history.done, *self.history.undone]
        loaded = [old for old in self.history.done if old.action["do"] == "adopt"]
        if loaded and not differing(loaded[-1].found, entry.found):
            return
        if earlier and named:
            self.notes.append(
                "the log holds earlier work, so the start was not loaded; name another log for it"
            )
            return
        self._held.append(self._take(entry))
        self.notes += [
            "the start was loaded over your earlier work on this image; Undo brings that back"
        ] * bool(earlier)

    @classmethod
    def open(cls, log: FilePath, image: Any = None, *, series: Choice = None) -> Self:
        """Resume a log, by default on the image that it names. No model runs."""
        file = LogFile(log)
        with warnings.catch_warnings(action="ignore", category=FileNote):  # it is read again below
            file.news()
        if file.header is None:
            raise InputError(f"the log {file.shown} {'is empty' if file.path.exists() else 'does not exist'}")
        with file.reading():
            if image is None:
                image, series = named_by(file.shown, file.header["source"], series)
            elif series is None and isinstance(image, str | os.PathLike) and Path(image).is_dir():
                series = file.header["source"].get("series")
            resample = bool(file.header["source"].get("resample"))
        return cls(image, log=log, series=series, resample=resample)

    @property
    def log(self) -> Path | None:
        """Where the actions are saved."""
        return None if self._file is None else self._file.shown

    @property
    def unsaved(self) -> bool:
        """Whether the last attempt to write the log failed."""
        return self._file is not None and self._file.unsaved

    @property
    def state(self) -> State:
        return self.history.states[-1]

    @property
    def actions(self) -> list[Json]:
        """The actions in force, without those that were undone."""
        return [entry.action for entry in self.history.done]

    @property
    def corrected(self) -> bool:
        """Whether any mask is the user's own work, and not just adopted."""
        return any(entry.found and entry.action["do"] != "adopt" for entry in self.history.done)

    @property
    def colours(self) -> dict[str, str]:
        """Each structure's colour: that of the file which it came from, or else one of ours."""
        adoptions = (entry.action for entry in reversed(self.history.done) if entry.action["do"] == "adopt")
        stored = next(adoptions, {}).get("colours")
        given = {
            n: c for n, c in enumerate(stored if isinstance(stored, list) else ()) if HEX.fullmatch(str(c))
        }
        return {name: given.get(s.colour, colour_of(s.colour)) for name, s in self.state.structures.items()}

    @property
    def extents(self) -> dict[str, tuple[int, int] | None]:
        return {name: structure.extent for name, structure in self.state.structures.items()}

    @property
    def code(self) -> str:
        """A few characters that tell this image from others, and name no patient."""
        return self._identity["sha256"][:6]

    @property
    def method(self) -> Method:
        return decode_method(self.state.method)

    @property
    def result(self) -> Result:
        state, known = self.state, self._result
        if known is None or known[0] is not state:
            known = self._result = state, state.result(self.image, decode_method(state.method))
        return known[1]

    @property
    def active(self) -> str:
        names = self.state.structures
        return next((name for name in names if name == self._active), next(iter(names)))

    @active.setter
    def active(self, name: str) -> None:
        self.state.structure(name)
        self._active = name
        self._tell()

    def seed(
        self,
        position: Sequence[float],
        radius: float | None = None,
        *,
        add: bool = False,
        new: bool = False,
        across: Literal["z", "y", "x"] = "z",
    ) -> None:
        """Find the structure at a click, or from a disc.

        It replaces what the plane had, unless it is to `add` a piece or to start a `new` structure. In a
        plane `across` y or x, it gives the whole solid.
        """
        if across not in SPACE or (across != "z" and "z" not in self.leading):
            raise InputError(f"a seed lies in a plane across one of the image's axes, not across {across!r}")
        details = self._seed(position, radius, add, new)
        if across == "z":
            self._act("seed", **details)
        else:
            points = [[details["plane"][-1], *details["center"]]]
            self._section("seed", SPACE.index(across), details["plane"], points, details["radius"], add)

    def prepare(self, position: Sequence[float], *, add: bool = False, new: bool = False) -> Found:
        """What a click will find, worked out while the button is still down. Nothing changes."""
        return self._entry(
            {"do": "seed", "structure": self.active, **self._seed(position, None, add, new)}
        ).found

    def box(self, corner: Sequence[float], opposite: Sequence[float], *, add: bool = False) -> None:
        """Find the structure in a box, whose corners lie in one slice or in one plane across the slices."""
        plane, axis, points = self._points([corner, opposite], "the box")
        if axis:
            self._section("seed", axis, plane, points, None, add)
        else:
            place(Box(corner, opposite), self.image)
            self._act("seed", plane=plane, center=points[0], opposite=points[1], radius=None, add=bool(add))

    def solid(
        self,
        shape: Literal["seed", "box", "polygon"],
        points: Sequence[Sequence[float]],
        radius: float | None = None,
        *,
        add: bool = False,
    ) -> None:
        """A whole solid at once, from a seed, a box or a drawing in any plane.

        If it lies apart from what the structure has, it replaces that, unless it is to `add` a piece.
        """
        if "z" not in self.leading or shape not in ("seed", "box", "polygon"):
            raise InputError("a solid needs a volume, and a 'seed', a 'box' or a 'polygon' in it")
        plane, axis, _ = self._points(points, f"the {shape}")
        rows = [[float(at) for at in point[-3:]] for point in points]
        self._section("polygon" if shape == "polygon" else "seed", axis, plane, rows, radius, add)

    def heart(self, position: Sequence[float]) -> None:
        """From a click in the left ventricle, make or replace the structures of `segment_heart`."""
        plane, _, [center] = self._points([position], "the click")
        self._act("heart", structure=LV, plane=plane, center=center)

    def through(self, position: Sequence[float]) -> None:
        """Make the boundary pass through a point."""
        self._correct("through", [position])

    def include(self, stroke: Sequence[Sequence[float]]) -> None:
        """Bring a line of positions inside the boundary. It may lie in a plane across the slices."""
        self._correct("include", stroke)

    def exclude(self, stroke: Sequence[Sequence[float]]) -> None:
        """Put a line of positions outside the boundary."""
        self._correct("exclude", stroke)

    def polygon(self, vertices: Sequence[Sequence[float]], *, add: bool = False) -> None:
        """Draw the boundary by hand. In a plane across the slices, it gives the whole solid."""
        plane, axis, points = self._points(vertices, "each point of 'polygon'")
        if axis:
            self._section("polygon", axis, plane, points, None, add)
        else:
            self._act("polygon", plane=plane, points=points, **({"add": True} if add else {}))

    def next_candidate(self, plane: Any = (), step: int = 1) -> tuple[int, int]:
        """Go `step` places round the seed's candidate boundaries. Returns the new rank, and their number."""
        index = self.checked(plane)
        best = planned(self.state, {"do": "candidate", "structure": self.active, "plane": index, "rank": 0})
        ranking = seeded(self.image, tuple(index), replace(best, marks={})).ranking if best else None
        if ranking is None or not (others := ranking.alternatives()):
            raise InputError(
                "the method has no other boundary for this seed; correct this one, or seed again"
            )
        rank = (self.state.structures[self.active].planes[tuple(index)].candidate + step) % (len(others) + 1)
        self._act("candidate", plane=index, rank=rank)
        return rank, len(others) + 1

    def clear(self, plane: Any = ()) -> None:
        """Remove the structure from one plane."""
        self._act("clear", plane=(index := self.checked(plane)))
        if self._walled and tuple(index) in self.state.structure(MYOCARDIUM).planes:
            self._for_the_wall("clear", plane=index)

    def mark(self, end: Literal["base", "apex"], z: int | None) -> None:
        """Mark the slice of one end, or with None unmark it. Propagation fills from base to apex."""
        if end not in ("base", "apex"):
            raise InputError(f"the end must be 'base' or 'apex', not {end!r}")
        if "z" not in self.leading or (z is not None and z not in range(self.sizes["z"])):
            raise InputError(f"the image has no slice {z!r} to mark as the {end}")
        self._act("mark", end=end, slice=None if z is None else int(z))
        if self._walled:
            self._for_the_wall("mark", end=end, slice=None if z is None else int(z))

    def suggest_ends(self, first: int, last: int) -> None:
        """Mark each structure's ends, unless the log has work already. The wider end is the base."""
        if len(self._held) < len(self.history.done) + len(self.history.undone):
            return
        for name, structure in self.state.structures.items():
            lead = sum(o.region.size * (2 * i[-1] - first - last) for i, o in structure.outcomes.items())
            for end, z in zip(("apex", "base") if lead > 0 else ("base", "apex"), (first, last), strict=True):
                action = {
                    "do": "mark",
                    "structure": name,
                    "end": end,
                    "slice": z,
                    "follows": bool(self._held),
                }
                self._held += [self._take(Entry(action, {}))] if name != RV else []

    def configure(self, method: str | Method | None = None, plane: Any = None, **settings: Any) -> None:
        """Change the method or its settings for what follows, and for `plane` if that has a seed."""
        stored = encode_settings(method_of(method or self.method, **settings))
        self._act("settings", plane=None if plane is None else self.checked(plane), method=stored)

    def add(self, name: str | None = None) -> None:
        """Start another structure, and make it the active one."""
        self._act("add", structure=self._unused() if name is None else name)

    def rename(self, name: str) -> None:
        if name != self.active:
            self._act("rename", to=name)

    def remove(self) -> None:
        """Remove the active structure from every plane."""
        self._act("remove")

    def adopt(self, source: Any, structure: Wanted = None) -> None:
        """Replace all structures by those of a result, a mask, a label image or its path, for review."""
        with self._changing():
            self._record(adoption(self.image, self.state, source, structure))

    def propagate(
        self,
        plane: Any,
        along: Literal["z", "t", "tz"] | None = None,
        *,
        mode: Literal["slices", "3d"] | None = None,
        follows: bool = False,
        stop: threading.Event | None = None,
        progress: Callable[[Index, Outcome], None] | None = None,
    ) -> int:
        """Carry the structure on from `plane`, by default along every axis. Returns how many planes it found.

        Planes that were seeded, drawn or corrected stay as they are. If `stop` is set, the kernel is
        interrupted or a model fails, the finished planes are kept. `mode` is as for `segment`. With
        `follows`, it is undone together with the action before it.
        """
        axes = along or "".join(self.leading)
        if axes not in ("z", "t", "tz") or not set(axes) <= set(self.leading):
            raise InputError(f"cannot propagate along {along or 'z or t'}: the image has axes {self.sizes}")
        name, found, stopped = self.active, {}, True
        action = {"do": "propagate", "structure": name, "plane": self.checked(plane), "along": axes}
        if mode not in (None, "slices", "3d"):
            raise InputError(f"mode must be 'slices', '3d' or None, not {mode!r}")
        options: Json = {"mode": mode, "follows": follows}
        action |= {key: value for key, value in options.items() if value}
        with self._changing():
            try:
                with closing(computed(self.image, self.state, action)) as changes:
                    for _, index, outcome in changes:
                        found[name, index] = outcome
                        if outcome and progress:
                            progress(index, outcome)
                        if outcome and stop and stop.is_set():
                            break
                    else:
                        stopped = False
            finally:
                if found:
                    self._record(Entry({**action, "stopped": stopped}, found))
        return sum(bool(outcome and outcome.region.size) for outcome in found.values())

    def undo(self) -> Json | None:
        """Take back the last action, and return it."""
        return self._step("undo", self.history.done)

    def redo(self) -> Json | None:
        """Bring back the action that was last undone, and return it."""
        return self._step("redo", self.history.undone)

    def export(
        self, path: FilePath, *, t: int | None = None, truth: Truth | None = None, overwrite: bool = False
    ) -> None:
        """Save a mask (.nii.gz and the like), a mesh (.stl, .ply, .obj) or a table (.csv).

        A mesh or a DICOM file holds frame `t` of a cine. `overwrite` is as for `write`.
        """
        export(
            self.result,
            path,
            t=t,
            colours=self.colours,
            extents=self.extents,
            truth=truth,
            overwrite=overwrite,
        )

    def save_as(self, log: FilePath) -> None:
        """Copy the actions to a new log, and go on there."""
        file = LogFile(log)
        if file.path.exists():
            raise InputError(f"{file.shown} exists already; choose a new name for the log")
        with self._changing():
            self._write(file, self.history.entries())
            self._file, self._held = file, []

    def checked(self, plane: Any) -> list[int]:
        """The plane's index, if the image has it."""
        where = np.atleast_1d(plane).tolist()
        if len(where) != len(self.leading):
            raise InputError(f"a plane needs one number for each of {self.leading}, not {plane!r}")
        return self._points([[*where, 0, 0]], "the plane")[0]

    def _points(self, points: Any, what: str) -> tuple[list[int], int, list[list[float]]]:
        """The middle point's plane; the axis that all lie across; and their y, x, with z if that varies."""
        rows = positions(points, self.sizes, what, between="z" in self.leading)
        moves = dict(zip(self.sizes, np.ptp(rows, axis=0) > 0, strict=True))
        axis = next((k for k, dim in enumerate(SPACE) if not moves.get(dim)), None)
        if axis is None or moves.get("t"):
            raise InputError(f"{what} must lie in one slice, or in one plane across the slices")
        return list(index_of(np.rint(rows[len(rows) // 2]))), axis, rows[:, -3 if axis else -2 :].tolist()

    def _seed(self, position: Sequence[float], radius: float | None, add: bool, new: bool) -> Json:
        plane, _, [center] = self._points([position], "the seed")
        place(Point(position) if radius is None else Disc(position, radius), self.image)
        details = {"plane": plane, "center": center, "radius": radius and float(radius), "add": bool(add)}
        if new and self.state.structure(self.active).planes:
            details |= {"structure": self._unused(), "new": True}
        return details

    def _unused(self) -> str:
        names = (FIRST_NAME.replace("1", str(number)) for number in count(len(self.state.structures) + 1))
        return next(name for name in names if name not in self.state.structures)

    def _section(self, shape: str, axis: int, plane: list[int], points: Any, radius: Any, add: bool) -> None:
        self._act("section", shape=shape, axis=axis, plane=plane, points=points, radius=radius, add=bool(add))

    def _correct(self, kind: str, stroke: Any) -> None:
        plane, axis, points = self._points(stroke, f"each point of '{kind}'")
        here = {
            n: s.outcomes.get(tuple(plane)) for n, s in self.state.structures.items() if n in (LV, MYOCARDIUM)
        }
        cavity, wall = here.get(LV), here.get(MYOCARDIUM)
        details: Json = {"plane": plane, "points": points, **({"axis": axis} if axis else {})}
        flat = np.array(points)[:, -2:]
        if (
            self.active == MYOCARDIUM
            and cavity
            and wall
            and at_cavity(cavity.region, wall.region, flat).mean() > 0.5
        ):
            self._act(SWAPPED[kind], structure=LV, **details)  # the endocardium is the cavity's boundary
            self.active = MYOCARDIUM
        else:
            self._act(kind, **details)

    @property
    def _walled(self) -> bool:
        return self.active == LV and MYOCARDIUM in self.state.structures

    def _for_the_wall(self, kind: str, **details: Any) -> None:
        """The myocardium ends where its cavity does."""
        self._act(kind, structure=MYOCARDIUM, follows=True, **details)

    def _act(self, kind: str, **details: Any) -> None:
        action = {"do": kind, "structure": self.active, **details}
        with self._changing():
            self._record(self._entry(action))

    def _entry(self, action: Json) -> Entry:
        state, last = self.state, self._computed
        if last is None or last[0] is not state or last[1].action != action:
            found = {(name, index): o for name, index, o in computed(self.image, state, action)}
            last = self._computed = state, Entry(action, found)
        return last[1]

    def _step(self, kind: str, entries: list[Entry]) -> Json | None:
        with self._changing() as news:
            if news:  # it would take back work that the user has not seen
                raise InputError(f"nothing was {kind}ne: look at the other workbench's actions first")
            if not entries:
                return None
            steps = 1  # an action goes together with those that follow from it
            while kind == "undo" and steps < len(entries) and entries[-steps].action.get("follows"):
                steps += 1
            while kind == "redo" and steps < len(entries) and entries[-1 - steps].action.get("follows"):
                steps += 1
            action = entries[-steps if kind == "undo" else -1].action
            for _ in range(steps):
                self._record(Entry({"do": kind}, {}))
            self._active = (
                action.get("structure") if action.get("structure") in self.state.structures else self._active
            )
            return action

    @contextmanager
    def _changing(self) -> Iterator[int]:
        if not self._working.acquire(blocking=False):
            raise InputError("a propagation is still running; wait for it, or stop it")
        try:
            active = self._active
            if news := 0 if self._held else self._catch_up():
                self._active = active
                message = f"another workbench added {news} actions to {self.log}; this one has them now"
                warnings.warn(message, FileNote, stacklevel=1)
            yield news
        finally:
            self._working.release()
            self._tell()

    def _tell(self) -> None:
        for listener in self.listeners:
            listener()

    def _catch_up(self) -> int:
        """Take in what the log has gained since we last read or wrote it."""
        if (file := self._file) is None:
            return 0
        first, news = file.header is None, file.news()
        if first and file.header is not None:
            with file.reading():
                if problem := difference(file.header["image"], self._identity):
                    self._file = LogFile(file.path)  # so that every later action is refused too
                    raise InputError(
                        f"{file.shown} was made on another image: {problem}; open that image, or name "
                        "another log"
                    )
                self.history = History(dict(file.header["method"]))
        for stored in news:
            with file.reading(f"its action {stored['n']}"):
                self._apply(Entry.decode(stored, tuple(self.sizes.values())))
        return len(news)

    def _take(self, entry: Entry) -> Entry:
        """Apply it as it will be read back, so that work goes on alike before and after a restart."""
        entry = Entry.decode(json.loads(json.dumps(entry.encode())), tuple(self.sizes.values()))
        self._apply(entry)
        return entry

    def _apply(self, entry: Entry) -> None:
        before = list(self.state.structures)
        self.history.take(entry)
        action = (self.history.undone if entry.action["do"] == "undo" else self.history.done)[-1].action
        names = [action.get("to"), action.get("structure")]
        if names[1] in before:  # if it has gone, its neighbour in the list takes its place
            names += reversed(before[: before.index(names[1])])
        if not action.get("follows"):
            self._active = next((name for name in names if name in self.state.structures), None)

    def _record(self, entry: Entry) -> None:
        entries, self._held = [*self._held, self._take(entry)], []
        if self._file is not None:
            self._write(self._file, entries)

    def _write(self, file: LogFile, entries: Sequence[Entry]) -> None:
        if file.header is None:
            source = seen_from(file.path, self._source)
            file.start({"image": self._identity, "source": source, "method": self.history.states[0].method})
        for entry in entries:
            file.add(entry.encode())
        file.save()
