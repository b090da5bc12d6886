"""What each gesture does. This holds no widget, so it runs and is tested without a browser."""

import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ...errors import InputError
from ...evolution import Method, Outcome, Status
from ...io import FileNote
from ...methods import method_of
from ...shapes.region import Region, stacked
from ...shapes.seeds import Index
from ...volumes.solid import suits
from ...volumes.stack import Stack
from ..codec import Found, Json, name_of
from ..session import Session
from ..state import State
from ..truth import Truth
from .losses import dropped, losses

REDRAW = 0.1  # seconds between redraws while propagating
SLOW = 0.5  # seconds for one seed
OUTLINING = ("seed", "box", "polygon", "heart", "through", "include", "next")  # these can take pixels
WRONG = (Status.DOUBTFUL, Status.LEAKED, Status.COLLAPSED)
WORDS = {
    "through": "boundary point",
    "include": "include stroke",
    "exclude": "exclude stroke",
    "candidate": "change of boundary",
    "settings": "change of settings",
    "propagate": "propagation",
    "add": "new structure",
    "rename": "new name",
    "remove": "removal",
    "clear": "clearing",
    "adopt": "loaded result",
    "section": "outline across the slices",
}


def explained(error: Exception) -> str:
    """An error as a sentence. A fault of ours also leaves its traceback in JupyterLab's log console."""
    if isinstance(error, InputError):
        text = str(error)
        return (text[0].upper() + text[1:] if text.partition(" ")[0].isalpha() else text).rstrip(".") + "."
    logging.getLogger("morphlab").error("the workbench met an error", exc_info=error)
    return f"That failed ({type(error).__name__}: {error}). Your work is kept."


def _own_parts(method: Method) -> list[str]:
    parts = {"learnt weights": getattr(getattr(method, "roi", None), "weights", None)}
    return [name for name, held in (parts | {"terms": getattr(method, "terms", ())}).items() if held]


class Controller:
    """A session, the plane in sight, and the line of text under it."""

    def __init__(self, session: Session, truth: Truth | None = None) -> None:
        self.session, self.truth = session, truth
        self.listeners: list[Callable[[], None]] = []
        self.lock = threading.RLock()
        self.message = ("info", "")
        self.answered: str | None = None  # the id of the last gesture
        self.ghost: tuple[Index, list[np.ndarray]] | None = None  # a step of the evolution
        self.found: dict[Index, Outcome] = {}  # by the running propagation, for `self.carried`
        self.carried: str | None = None
        self._worker: threading.Thread | None = None
        self._stop = threading.Event()
        self._depth = 0
        self._slow: Json | None = None
        self._doubts: tuple[Any, list[Index]] = (None, [])
        places = [a["plane"] for a in session.actions if a.get("plane")]
        held = sorted(session.state.structure(session.active).planes)
        middle = [0 if dim == "t" else session.sizes[dim] // 2 for dim in session.leading]
        self.index: Index = tuple(places[-1] if places else held[len(held) // 2] if held else middle)
        # The crosshair's y and x, if the slices are thin enough for planes across them.
        thin = suits(Stack(session.image), method_of("avm"))
        self.cross: Index = (session.sizes["y"] // 2, session.sizes["x"] // 2) if thin else ()
        self.compiling = False
        self._solids: tuple[Any, dict[Any, Region]] = (None, {})
        if thin and (solid := self.solid(session.active, self.index[:-1])).size:
            self.go(self.index, np.rint(solid.centre[1:]))
        if session.log and session.log.exists() and session.actions:
            self.say(f"Resumed your work: {len(session.actions)} actions.")
        if session.notes:
            self.say(f"Note: {'; '.join(session.notes)}.", "note")
        session.listeners.append(self.refresh)

    def say(self, text: str, kind: str = "info") -> None:
        self.message = (kind, text)

    def solid(self, name: str, frame: Index) -> Region:
        """A structure in one frame, as it shows."""
        if self._solids[0] is not self.session.state:
            self._solids = self.session.state, {}
        if (name, frame) not in (known := self._solids[1]):
            planes = self.session.result.parts[name]
            known[name, frame] = stacked({i[-1]: o.region for i, o in planes.items() if i[:-1] == frame})
        return known[name, frame]

    def label(self, name: str | None = None) -> int | None:
        """The label of the truth that a structure is scored against."""
        name = name or self.session.active
        return None if self.truth is None else self.truth.label(name, self.session.result.parts.get(name, {}))

    def use(self, method: str | Method) -> None:
        """Change the method, and say so if that leaves out the user's own weights or terms."""
        had = _own_parts(self.session.method)
        self.session.configure(method, self.index)
        if lost := [part for part in had if part not in _own_parts(self.session.method)]:
            self.say(f"Now using {name_of(self.session.method)}, without your {' and '.join(lost)}.", "undo")

    def compiles(self, busy: bool) -> None:
        if busy != self.compiling:
            self.compiling = busy
            self.refresh()

    def refresh(self) -> None:
        with self.lock:
            if self.truth:
                self.truth.forget(self.session.state)
            if not self._depth:
                for listener in self.listeners:
                    listener()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Show what a handler raises or warns of, which Jupyter would hide, and redraw once."""
        with self.lock:
            self._depth += 1
            try:
                with warnings.catch_warnings(record=True, action="always", category=FileNote) as caught:
                    yield
                if notes := [str(w.message) for w in caught or () if w.category is FileNote]:
                    self.say(f"Note: {notes[-1]}.", "note")
            except Exception as error:
                self.say(explained(error), "error")
            finally:
                self._depth -= 1
                self.refresh()

    def handle(self, gesture: Json) -> None:
        """A gesture names the plane that the user saw, which a slow link may have left behind ours."""
        with self.guarded():
            self.answered = gesture.get("id")
            if gesture["do"] != "go" or self.message[0] == "info":
                self.say("")
            self.go(gesture.get("plane", self.index), gesture.get("cross"))
            before = self.session.state
            self._do(gesture)
            if gesture["do"] in OUTLINING:
                self._outlined(gesture, before)

    def prepared(self, gesture: Json) -> Found:
        """A press may become a drag, which wastes this work, so a method that proves slow does not do it."""
        method, start = self.session.state.method, time.monotonic()
        found: Found = {}
        if self.carried is None and method is not self._slow:
            with suppress(Exception):  # the click itself will report it
                position = (*gesture["plane"], *gesture["points"][0])
                found = self.session.prepare(
                    position, add=gesture.get("add", False), new=gesture.get("new", False)
                )
            if time.monotonic() - start > SLOW:
                self._slow = method
        return found

    def go(self, plane: Any, cross: Any = None) -> None:
        places = [*plane, *(self.cross if cross is None or not self.cross else cross)]
        place = [
            min(max(int(i), 0), n - 1) for i, n in zip(places, self.session.sizes.values(), strict=False)
        ]
        self.index, self.cross = tuple(place[: len(plane)]), tuple(place[len(plane) :])

    def _placed(self, gesture: Json) -> list[tuple[float, ...]]:
        """A gesture's points in the image. The crosshair goes to the middle one."""
        axis, points = gesture.get("axis", 0), np.array(gesture.get("points", ()), float).reshape(-1, 2)
        if axis:
            points[:, 0] = points[:, 0] if np.ptp(points[:, 0]) else np.rint(points[:, 0])
            points = np.insert(points, axis, self.cross[axis - 1], axis=1)
        placed = [(*self.index[: -1 if axis else None], *point) for point in points.tolist()]
        if self.cross and placed:
            middle = np.rint(np.mean(placed, axis=0))
            self.go(middle[:-2], middle[-2:])
        return placed

    def _do(self, gesture: Json) -> None:
        session, points, index, add = (
            self.session,
            self._placed(gesture),
            self.index,
            gesture.get("add", False),
        )
        match kind := gesture["do"]:
            case "seed" | "box" | "polygon" if not gesture.get("axis") and self._apart(gesture):
                # As in a single slice, it replaces only what was in sight.
                unseen = not self.solid(session.active, index[:-1]).section(0, index[-1]).size
                session.solid(gesture["do"], points, gesture.get("radius"), add=add or unseen)
            case "seed":
                across: Any = "zyx"[gesture.get("axis", 0)]
                session.seed(
                    points[0], gesture.get("radius"), add=add, new=gesture.get("new", False), across=across
                )
            case "box":
                session.box(points[0], points[-1], add=add)
            case "heart":
                session.heart(points[0])
                self.say("Found the heart. Its numbers are in the Measure tab; check the base in each phase.")
            case "through":
                session.through(points[0])
            case "include" | "exclude":
                getattr(session, kind)(points)
            case "polygon":
                session.polygon(points, add=add)
            case "next":
                rank, total = session.next_candidate(index, gesture.get("step", 1))
                self.say(f"Boundary {rank + 1} of {total}.")
            case "clear":
                session.clear(index)
            case "base" | "apex":
                marked = session.state.structure(session.active).ends.get(kind) == index[-1]
                session.mark(kind, None if marked else index[-1])
            case "undo" | "redo":
                action = getattr(session, kind)()
                self.go((action and action.get("plane")) or index)
                what = action and WORDS.get(action["do"], action["do"])
                self.say(f"{kind[:2].capitalize()}did the {what}." if action else f"Nothing to {kind}.")
            case "select":
                session.active = gesture["name"]
            case "add":
                session.add()
            case "rename":
                session.active = gesture["name"]
                label = self.truth.chosen.get(session.active) if self.truth else None
                session.rename(gesture["to"].strip())
                if self.truth and label is not None:
                    self.truth.chosen[session.active] = label
            case "remove":
                session.active = gesture["name"]
                session.remove()
                self.say(f"Removed {gesture['name']}. Undo brings it back.")
            case "doubt":
                self._doubt()
            case "propagate":
                self._propagate(gesture.get("along"), gesture.get("mode"))
            case "stop":
                self._stop.set()

    def _apart(self, gesture: Json) -> bool:
        """Whether a gesture at the crosshair means another solid than the one that the structure has."""
        if not self.cross or gesture.get("new"):
            return False
        solid = self.solid(self.session.active, self.index[:-1])
        if not solid.size:
            return False
        if gesture.get("add"):
            return not solid.holds(np.array([[self.index[-1], *self.cross]]))[0]
        return not Region(solid.mask.any(axis=0), solid.corner[1:]).holds(np.array([self.cross]))[0]

    def _outlined(self, gesture: Json, before: State) -> None:
        """Say what the gesture cost, or if its boundary is probably wrong.

        With three planes, fill the volume.
        """
        session, kind = self.session, gesture["do"]
        plane = session.state.structure(session.active).planes.get(self.index)
        if lost := losses(before, session.state, session.history.done[-1]):
            self.say(lost, "undo")
        elif kind in ("seed", "box") and plane and plane.outcome.status in WRONG:
            self.say(
                "This boundary is probably wrong. Press N for another, drag a disc, or correct it.", "note"
            )
        starts = kind in ("seed", "box", "polygon", "next") and session.actions[-1]["do"] != "section"
        if self.cross and starts and plane and plane.outcome.region.size:
            self._propagate("z", gesture.get("mode"), follows=True)

    def _doubt(self) -> None:
        """Go to the least sure plane not yet visited. Correcting one does not start the round again."""
        session = self.session
        ranked = session.state.structure(session.active).doubtful()
        if not ranked:
            raise InputError("no slice is left to review; seed one and propagate first")
        key = (session.active, [action for action in session.actions if action["do"] == "propagate"])
        visited = self._doubts[1] if self._doubts[0] == key and set(ranked) - set(self._doubts[1]) else []
        self.index = next(index for index in ranked if index not in visited)
        self._doubts = (key, [*visited, self.index])
        self.say(
            f"Least sure first: {ranked.index(self.index) + 1} of {len(ranked)}. Press again for the next."
        )

    def _propagate(self, along: Any, mode: Any, follows: bool = False) -> None:
        if self.carried is not None:
            raise InputError("a propagation is still running; wait for it, or stop it")
        self.carried, self.found, self._stop = self.session.active, {}, threading.Event()
        start = self.session.state.structure(self.carried).origin(self.index)
        self._worker = threading.Thread(
            target=self._work, args=(start, along, None if mode == "auto" else mode, follows), daemon=True
        )
        self._worker.start()

    def _work(self, start: Index, along: Any, mode: Any, follows: bool) -> None:
        log, before, drawn = self.session.log, self.session.state, time.monotonic()

        def progress(index: Index, outcome: Outcome) -> None:
            nonlocal drawn
            with self.lock:
                self.found[index] = outcome
            if time.monotonic() - drawn > REDRAW:
                self.refresh()
                drawn = time.monotonic()

        try:
            number = self.session.propagate(
                start, along, mode=mode, follows=follows, stop=self._stop, progress=progress
            )
            planes = f"{number} more {'frame' if along == 't' else 'slice'}{'s' * (number != 1)}"
            if self.session.log != log:
                self.say(
                    f"Found {planes}. {log} changed meanwhile; now saving to {self.session.log}.", "note"
                )
            elif self._stop.is_set():
                self.say(f"Stopped, and kept {planes}.")
            elif lost := dropped(before, self.session.state):
                self.say(lost, "undo")
            elif not (follows and self.message[1]):
                self.say(
                    f"Found {planes}." if number else "Found no more. To force it on, mark base and apex."
                )
        except Exception as error:
            self.say(explained(error), "error")
        finally:
            with self.lock:
                self.carried, self.found = None, {}
            self.refresh()

    def wait(self) -> None:
        if self._worker:
            self._worker.join()

    def close(self) -> None:
        self._stop.set()
        self.wait()
        self.session.listeners.remove(self.refresh)
