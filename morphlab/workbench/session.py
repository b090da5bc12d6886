"""A session: the workbench without its widgets."""

import json
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from ..errors import InputError
from ..evolution import Method, Outcome
from ..image import aligned
from ..io import FileNote
from ..io.atomic import FilePath
from ..io.masks import mask_on
from ..io.series import Choice
from ..io.structures import HEX, Wanted, colour_of, structures_of
from ..measurements.objects import objects_of
from ..methods import method_of
from ..result import Result
from ..shapes.seeds import Disc, Index, index_of, place, positions, sizes_of
from .codec import Entry, Found, Json, decode_method, encode_settings
from .compute import computed, seeded
from .export import export
from .log import LogFile
from .source import default_log, difference, fingerprint, named_by, opened, seen_from
from .state import FIRST_NAME, History, State, planned


class Session:
    """Interactive work on one image. Each action can be undone, and is saved as it happens.

    Positions are ordered t, z, y, x, like a seed's. A plane is a position without y and x. Actions apply to
    the structure named by `active`.

    Parameters
    ----------
    image
        An image, an array or a path. `series` chooses among those of a DICOM folder.
    log
        The file to keep the actions in; one that exists is resumed. True names it after the image's hash,
        in ``morphlab-logs``. False keeps them in memory only.
    method
        For the next seed. By default the log's, or "avm".
    start
        A result, a mask, a label image or its path, to `adopt` if the log is empty.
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
    ) -> None:
        self.image, self._source = opened(image, series)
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
        if start is not None and not (self.history.done or self.history.undone):
            self._held.append(self._take(self._adoption(start, structure)))
        if method and (stored := encode_settings(method_of(method))) != self.state.method:
            action = {"do": "settings", "structure": self.active, "plane": None, "method": stored}
            self._held.append(self._take(Entry(action, {})))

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
        return cls(image, log=log, series=series)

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

    def seed(self, position: Sequence[float], radius: float | None = None, *, add: bool = False) -> None:
        """Find the structure at a click, or from a disc. It replaces what the plane had, unless `add`."""
        self._act("seed", **self._seed(position, radius, add))

    def prepare(self, position: Sequence[float], *, add: bool = False) -> None:
        """Do the work of a click ahead of it, while the button is still down. Nothing changes."""
        self._entry({"do": "seed", "structure": self.active, **self._seed(position, None, add)})

    def through(self, position: Sequence[float]) -> None:
        """Make the boundary pass through a point."""
        self._draw("through", [position])

    def include(self, stroke: Sequence[Sequence[float]]) -> None:
        """Bring a line of positions inside the boundary."""
        self._draw("include", stroke)

    def exclude(self, stroke: Sequence[Sequence[float]]) -> None:
        """Put a line of positions outside the boundary."""
        self._draw("exclude", stroke)

    def polygon(self, vertices: Sequence[Sequence[float]]) -> None:
        """Draw the boundary by hand."""
        self._draw("polygon", vertices)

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
        self._act("clear", plane=self.checked(plane))

    def mark(self, end: Literal["base", "apex"], z: int | None) -> None:
        """Mark the slice of one end, or with None unmark it. Propagation fills from base to apex."""
        if end not in ("base", "apex"):
            raise InputError(f"the end must be 'base' or 'apex', not {end!r}")
        if "z" not in self.leading or (z is not None and z not in range(self.sizes["z"])):
            raise InputError(f"the image has no slice {z!r} to mark as the {end}")
        self._act("mark", end=end, slice=None if z is None else int(z))

    def configure(self, method: str | Method | None = None, plane: Any = None, **settings: Any) -> None:
        """Change the method or its settings for what follows, and for `plane` if that has a seed."""
        stored = encode_settings(method_of(method or self.method, **settings))
        self._act("settings", plane=None if plane is None else self.checked(plane), method=stored)

    def add(self, name: str) -> None:
        """Start another structure, and make it the active one."""
        self._act("add", structure=name)

    def rename(self, name: str) -> None:
        if name != self.active:
            self._act("rename", to=name)

    def remove(self) -> None:
        """Remove the active structure from every plane."""
        self._act("remove")

    def adopt(self, source: Any, structure: Wanted = None) -> None:
        """Replace all structures by those of a result, a mask, a label image or its path, for review."""
        with self._changing():
            self._record(self._adoption(source, structure))

    def propagate(
        self,
        plane: Any,
        along: Literal["z", "t", "tz"] | None = None,
        *,
        stop: threading.Event | None = None,
        progress: Callable[[Index, Outcome], None] | None = None,
    ) -> int:
        """Carry the structure on from `plane`, by default along every axis. Returns how many planes it found.

        Planes that were seeded, drawn or corrected stay as they are. If `stop` is set, the kernel is
        interrupted or a model fails, the finished planes are kept.
        """
        axes = along or "".join(self.leading)
        if axes not in ("z", "t", "tz") or not set(axes) <= set(self.leading):
            raise InputError(f"cannot propagate along {along or 'z or t'}: the image has axes {self.sizes}")
        name, found, stopped = self.active, {}, True
        action = {"do": "propagate", "structure": name, "plane": self.checked(plane), "along": axes}
        with self._changing():
            try:
                with closing(computed(self.image, self.state, action)) as changes:
                    for index, outcome in changes:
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

    def export(self, path: FilePath, *, t: int | None = None, overwrite: bool = False) -> None:
        """Save a mask (.nii.gz and the like), a mesh (.stl, .ply, .obj) or a table (.csv).

        A mesh or a DICOM file holds frame `t` of a cine. `overwrite` is as for `write`.
        """
        export(self.result, path, t=t, colours=self.colours, overwrite=overwrite)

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

    def _points(self, points: Any, what: str) -> tuple[list[int], list[list[float]]]:
        rows = positions(points, self.sizes, what)
        if (rows[:, :-2] != rows[0, :-2]).any():
            raise InputError(f"{what} must lie in one slice")
        return list(index_of(rows[0])), rows[:, -2:].tolist()

    def _seed(self, position: Sequence[float], radius: float | None, add: bool) -> Json:
        plane, points = self._points([position], "the seed")
        if radius is not None:
            place(Disc(position, radius), self.image)
            radius = float(radius)
        return {"plane": plane, "center": points[0], "radius": radius, "add": bool(add)}

    def _draw(self, kind: str, points: Any) -> None:
        plane, rows = self._points(points, f"each point of '{kind}'")
        self._act(kind, plane=plane, points=rows)

    def _adoption(self, source: Any, structure: Wanted) -> Entry:
        method, colours = self.state.method, {}
        if isinstance(source, Result):
            if problem := difference(fingerprint(source.image), self._identity):
                raise InputError(f"the result was made on another image: {problem}")
            parts, method = dict(source.parts), encode_settings(source.settings)
        else:
            mask = mask_on(source, self.image, structure)
            labelled = objects_of(aligned(mask, self.image, "the mask")).parts
            parts = {FIRST_NAME.replace("1", str(label)): planes for label, planes in labelled.items()}
            if named := structures_of(mask):
                parts = {one.name: labelled.get(one.label, {}) for one in named}
                colours = {"colours": [one.colour for one in named]}
        found: Found = {(name, index): o for name, planes in parts.items() for index, o in planes.items()}
        return Entry({"do": "adopt", "structures": list(parts), "method": method, **colours}, found)

    def _act(self, kind: str, **details: Any) -> None:
        action = {"do": kind, "structure": self.active, **details}
        with self._changing():
            self._record(self._entry(action))

    def _entry(self, action: Json) -> Entry:
        state, last = self.state, self._computed
        if last is None or last[0] is not state or last[1].action != action:
            found = {(action["structure"], index): o for index, o in computed(self.image, state, action)}
            last = self._computed = state, Entry(action, found)
        return last[1]

    def _step(self, kind: str, entries: list[Entry]) -> Json | None:
        with self._changing() as news:
            if news:  # it would take back work that the user has not seen
                raise InputError(f"nothing was {kind}ne: look at the other workbench's actions first")
            if not entries:
                return None
            action = entries[-1].action
            self._record(Entry({"do": kind}, {}))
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
        self.history.take(entry)
        if entry.action["do"] == "undo":
            self._active = self.history.undone[-1].action.get("structure")
        else:
            action = self.history.done[-1].action
            self._active = action.get("to") or action.get("structure")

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
