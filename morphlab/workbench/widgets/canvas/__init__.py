"""The canvas: what is sent to the scripts beside this file, which draw it and send gestures back."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets

from ....evolution import Outcome, Status
from ....image import grid_of
from ....shapes.raster import outline
from ....shapes.region import Region
from ....shapes.seeds import Index
from ....volumes.heart import LEAST_SLICES
from ....volumes.stack import Stack
from ...codec import Json
from ...orientation import display
from ...state import Plane, State
from ..controller import Controller
from ..drawing import TRUTH, usual_window, visible

LARGEST = 4096  # pixels along a side; a larger plane is shown strided
SCRIPTS = ("dom", "commands", "viewport", "strip", "chips", "bench")
COMPILING = "Compiling for this machine, which is done once and takes some seconds. A click waits for it."
SLOW = 1.5  # seconds
SLOTS = 5
NATIVE = ("uint8", "int8", "uint16", "int16")


class Canvas(anywidget.AnyWidget):
    """Pixels go once for each plane, so that contrast, zoom and the pointer's value need no kernel."""

    # As text: given a path, anywidget watches it, and keeps every widget and its image alive.
    _esm = "\n".join(Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS)
    _css = Path(__file__).with_name("canvas.css").read_text(encoding="utf-8")
    setup = traitlets.Dict().tag(sync=True)
    # The planes in sight, the one before and the one ahead.
    slot0, slot1, slot2, slot3, slot4 = (traitlets.Dict().tag(sync=True) for _ in range(SLOTS))
    scene = traitlets.Dict().tag(sync=True)

    def __init__(self, controller: Controller) -> None:
        self._controller, self._stack = controller, Stack(controller.session.image)
        self._calibrated = grid_of(controller.session.image).calibrated
        self._truth = lru_cache(maxsize=3)(self._truth_in)
        self._across = lru_cache(maxsize=2)(self._outlines_across)
        grid, sizes = grid_of(controller.session.image), list(self._stack.sizes.values())
        shape, spacing = [1, *sizes][-3:], [1, *self._stack.spacing][-3:]
        views = [
            {
                "axis": axis,
                "shape": np.delete(shape, axis).tolist(),
                "spacing": np.delete(spacing, axis).tolist(),
                **display(grid, axis),
            }
            for axis in range(3 if controller.cross else 1)
        ]
        setup = {
            "sizes": self._stack.sizes,
            "views": views,
            "heart": self._calibrated and self._stack.sizes.get("z", 1) >= LEAST_SLICES,
            "title": controller.session.title,
            "leading": list(self._stack.leading),
            "frameTime": grid_of(controller.session.image).frame_time,
            "window": usual_window(self._stack.values),
            "truthColour": TRUTH,
        }
        super().__init__(setup=setup)
        self._places: list[Index] = []
        self._held: dict[Any, str] = {k: f"slot{k}" for k in range(len(views) + 2)}
        self._show()
        self.on_msg(self._heard)
        controller.listeners.append(self._show)

    def _heard(self, _widget: Any, gesture: Json, _buffers: Any) -> None:
        """The browser takes a long silence for a lost kernel, so slow work says that it goes on."""
        sign = threading.Timer(SLOW, self.send, ["working"])
        if gesture["do"] not in ("nudge", "go"):
            sign.start()
        try:
            if gesture["do"] == "prepare":
                for (name, plane), outcome in self._controller.prepared(gesture).items():
                    self.send(
                        {"prepared": gesture.get("id"), "name": name, "plane": list(plane)},
                        _packed(outcome.contours if outcome else []),
                    )
            elif gesture["do"] != "nudge":  # which has done its work on the way; see bench.js
                self._controller.handle(gesture)
        finally:
            sign.cancel()

    def _show(self) -> None:
        index, cross = self._controller.index, self._controller.cross
        before, self._places = self._places, [index, *((*index[:-1], k) for k in cross)]
        with self.hold_sync():
            slots = [self._slot(axis, place) for axis, place in enumerate(self._places)]
            self.scene = {**self._scene(), "slots": slots}
        self._send_ahead(before)

    def _send_ahead(self, before: list[Index]) -> None:
        """Whoever scrolls is likely to go on, so the next plane is sent while this one is looked at."""
        index = self._places[0]
        moved = [axis for axis, place in enumerate(before) if place != self._places[axis]]
        if len(moved) == 1:
            [axis], sizes = moved, list(self._stack.sizes.values())
            ahead = 2 * np.array(self._places[axis]) - before[axis]
            limits = [*sizes[: len(index) - 1], sizes[len(index) - 1 + axis]]
            if np.abs(ahead - before[axis]).sum() == 2 and ((ahead >= 0) & (ahead < limits)).all():
                self._slot(axis, tuple(ahead.tolist()))

    def _slot(self, axis: int, place: Index) -> str:
        """The trait that holds a plane's pixels. If none does, the one that has been unused longest will."""
        if (name := self._held.pop((axis, place), None)) is None:
            name = self._held.pop(next(key for key in self._held if key not in enumerate(self._places)))
            setattr(
                self, name, {"plane": list(place), **self._pixels(self._stack.values[_plane(axis, place)])}
            )
        self._held[axis, place] = name
        return name

    def _pixels(self, plane: np.ndarray) -> Json:
        stride = -(-max(plane.shape[:2]) // LARGEST)
        values = visible(plane[::stride, ::stride])
        name = values.dtype.name if values.dtype.name in NATIVE else "float32"
        return {
            "shape": list(values.shape),
            "stride": stride,
            "type": name,
            "data": values.astype(name, copy=False).tobytes(),
        }

    def _truth_in(self, axis: int, place: Index) -> list[bytes]:
        truth = self._controller.truth
        return [] if truth is None else _packed(truth.contours(_plane(axis, place)))

    def _outlines_across(self, state: State, axis: int, place: Index) -> dict[str, list[bytes]]:
        found = {}
        for name in state.structures:
            solid = self._controller.solid(name, place[:-1])
            section: Region = solid.section(axis, place[-1])
            found[name] = _packed(outline(section)) if section.size else []
        return found

    def _scene(self) -> Json:
        controller, session = self._controller, self._controller.session
        state, active, index = session.state, session.active, controller.index
        here, colours = state.at(index), session.colours
        if controller.carried and index in controller.found:
            here[controller.carried] = controller.found[index]
        plane = state.structures[active].planes.get(index)
        ghost = controller.ghost
        listed = [
            {"name": name, "colour": colour, "active": name == active} for name, colour in colours.items()
        ]
        across = []
        for axis, k in enumerate(controller.cross, 1):
            outlines = self._across(state, axis, place := (*index[:-1], k))
            structures = [{**one, "contours": outlines[one["name"]]} for one in listed]  # type: ignore[index]
            across.append(
                {
                    "structures": structures,
                    "truth": self._truth(axis, place),
                    "seeds": [],
                    "marks": {},
                    "ghost": [],
                }
            )
        return {
            "cross": list(controller.cross),
            "across": across,
            "compiling": COMPILING * controller.compiling,
            "answered": controller.answered,
            "plane": list(index),
            "structures": [
                {**one, "contours": _packed(here[n].contours) if n in here else []}
                for n, one in zip(colours, listed, strict=True)
            ],
            "seeds": [list(seed) for seed in plane.seeds] if plane else [],
            "marks": {kind: _packed([points])[0] for kind, points in plane.marks.items()} if plane else {},
            "truth": self._truth(0, index),
            "ghost": _packed(ghost[1]) if ghost and ghost[0] == index else [],
            "strips": self._strips(active),
            "ends": dict(state.structures[active].ends),
            "facts": self._facts(here.get(active), plane),
            "message": list(controller.message),
            "working": None if controller.carried is None else len(controller.found),
            "can": {
                "undo": bool(session.history.done),
                "redo": bool(session.history.undone),
                "next": bool(plane and plane.seeds),
                "clear": plane is not None,
                "propagate": any(p.outcome.region.size for p in state.structures[active].planes.values()),
                "doubt": bool(state.structures[active].planes),
            },
            "log": session.log and str(session.log),
            "unsaved": session.unsaved,
        }

    def _strips(self, active: str) -> list[bytes]:
        """Along each axis, two bytes for each plane: its confidence in percent, and whether it was edited."""
        controller, index = self._controller, self._controller.index
        planes = controller.session.state.structures[active].planes
        found = controller.found if controller.carried == active else {}
        strips = []
        for axis, dim in enumerate(self._stack.leading):
            cells = bytearray(2 * self._stack.sizes[dim])
            for place in range(self._stack.sizes[dim]):
                other = (*index[:axis], place, *index[axis + 1 :])
                plane = planes.get(other)
                outcome = found.get(other, plane.outcome if plane else None)
                if outcome is not None:
                    sure = (
                        float(outcome.region.size > 0) if outcome.confidence is None else outcome.confidence
                    )
                    cells[2 * place : 2 * place + 2] = max(round(100 * sure), 1), bool(plane and plane.edited)
            strips.append(bytes(cells))
        return strips

    def _facts(self, outcome: Outcome | None, plane: Plane | None) -> list[str]:
        if outcome is None:
            return []
        size, truth, index = outcome.region.size, self._controller.truth, self._controller.index
        area = size * float(np.prod(self._stack.spacing[-2:]))
        facts = [f"{area:,.{int(area < 100)}f} mm²" if self._calibrated else f"{size:,} pixels"]
        if outcome.confidence is not None:
            facts.append(f"confidence {outcome.confidence:.2f}")
        if truth is not None:
            label = self._controller.label()
            facts.append(
                f"Dice {truth.dice(label, {index: outcome.region}, index):.3f}{truth.against(label)}"
            )
        if outcome.status is not Status.CONVERGED:
            facts.append(str(outcome.status))
        if plane and plane.candidate:
            facts.append(f"boundary {plane.candidate + 1}")
        return facts


def _plane(axis: int, place: Index) -> tuple[Any, ...]:
    """The index of a plane across `axis`, whose own place along that comes last."""
    return (*place[:-1], *[slice(None)] * axis, *place[-1:])


def _packed(contours: list[Any]) -> list[bytes]:
    return [np.asarray(contour, "<f4").tobytes() for contour in contours]
