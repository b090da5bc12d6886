"""What each gesture does. This holds no widget, so it runs and is tested without a browser."""

import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import numpy as np

from ...errors import InputError
from ...evolution import Outcome, Status
from ...io import FileNote
from ...shapes.seeds import Index
from ..codec import Json
from ..session import Session
from .truth import Truth

REDRAW = 0.1  # seconds between redraws while propagating
SLOW = 0.5  # seconds for one seed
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
}


def explained(error: Exception) -> str:
    """An error as a sentence. A fault of ours also leaves its traceback in JupyterLab's log console."""
    if isinstance(error, InputError):
        text = str(error)
        return (text[0].upper() + text[1:] if text.partition(" ")[0].isalpha() else text).rstrip(".") + "."
    logging.getLogger("morphlab").error("the workbench met an error", exc_info=error)
    return f"That failed ({type(error).__name__}: {error}). Your work is kept."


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
        if session.log and session.log.exists() and session.actions:
            self.say(f"Resumed your work: {len(session.actions)} actions.")
        session.listeners.append(self.refresh)

    def say(self, text: str, kind: str = "info") -> None:
        self.message = (kind, text)

    def refresh(self) -> None:
        with self.lock:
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
        if gesture["do"] == "prepare":
            self._prepare(gesture)
            return
        with self.guarded():
            self.answered = gesture.get("id")
            if gesture["do"] != "go" or self.message[0] == "info":
                self.say("")
            self.go(gesture.get("plane", self.index))
            self._do(gesture)

    def _prepare(self, gesture: Json) -> None:
        """A press may become a drag, which wastes this work, so a method that proves slow does not do it."""
        method, start = self.session.state.method, time.monotonic()
        if self.carried is None and method is not self._slow:
            with suppress(Exception):  # the click itself will report it
                self.session.prepare(
                    (*gesture["plane"], *gesture["points"][0]), add=gesture.get("add", False)
                )
            if time.monotonic() - start > SLOW:
                self._slow = method

    def go(self, plane: Any) -> None:
        sizes = [self.session.sizes[dim] for dim in self.session.leading]
        self.index = tuple(min(max(int(i), 0), n - 1) for i, n in zip(plane, sizes, strict=True))

    def _do(self, gesture: Json) -> None:
        session, index = self.session, self.index
        points = [(*index, y, x) for y, x in gesture.get("points", ())]
        match kind := gesture["do"]:
            case "seed":
                session.seed(points[0], gesture.get("radius"), add=gesture.get("add", False))
                self._warn()
            case "through":
                session.through(points[0])
            case "include" | "exclude" | "polygon":
                getattr(session, kind)(points)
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
                names = (f"Structure {number}" for number in count(len(session.state.structures) + 1))
                session.add(next(name for name in names if name not in session.state.structures))
            case "rename":
                session.active = gesture["name"]
                session.rename(gesture["to"].strip())
            case "remove":
                session.active = gesture["name"]
                session.remove()
                self.say(f"Removed {gesture['name']}. Undo brings it back.")
            case "doubt":
                self._doubt()
            case "propagate":
                self._propagate(gesture.get("along"))
            case "stop":
                self._stop.set()

    def _warn(self) -> None:
        """Say if the seed's boundary is probably wrong, and what to try."""
        status = self.session.state.structure(self.session.active).planes[self.index].outcome.status
        if status in (Status.DOUBTFUL, Status.LEAKED, Status.COLLAPSED):
            self.say(
                "This boundary is probably wrong. Press N for another, drag a disc, or correct it.", "note"
            )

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

    def _propagate(self, along: Any) -> None:
        if self.carried is not None:
            raise InputError("a propagation is still running; wait for it, or stop it")
        self.carried, self.found, self._stop = self.session.active, {}, threading.Event()
        start = self.session.state.structure(self.carried).origin(self.index)
        self._worker = threading.Thread(target=self._work, args=(start, along), daemon=True)
        self._worker.start()

    def _work(self, start: Index, along: Any) -> None:
        log, drawn = self.session.log, time.monotonic()

        def progress(index: Index, outcome: Outcome) -> None:
            nonlocal drawn
            with self.lock:
                self.found[index] = outcome
            if time.monotonic() - drawn > REDRAW:
                self.refresh()
                drawn = time.monotonic()

        try:
            number = self.session.propagate(start, along, stop=self._stop, progress=progress)
            planes = f"{number} more {'frame' if along == 't' else 'slice'}{'s' * (number != 1)}"
            if self.session.log != log:
                self.say(
                    f"Found {planes}. {log} changed meanwhile; now saving to {self.session.log}.", "note"
                )
            elif self._stop.is_set():
                self.say(f"Stopped, and kept {planes}.")
            else:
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
