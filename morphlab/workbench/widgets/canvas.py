"""The canvas: what is sent to canvas.js, which draws it and sends gestures back."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets

from ...evolution import Outcome, Status
from ...image import grid_of
from ...shapes.seeds import Index
from ...volumes.stack import Stack
from ..codec import Json
from ..state import Plane
from .controller import Controller
from .drawing import TRUTH, usual_window, visible

LARGEST = 4096  # pixels along a side; a larger plane is shown strided
NATIVE = ("uint8", "int8", "uint16", "int16")


class Canvas(anywidget.AnyWidget):
    """Pixels go once for each plane, so that contrast, zoom and the pointer's value need no kernel."""

    # As text: given a path, anywidget watches it, and keeps every widget and its image alive.
    _esm = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("canvas.css").read_text(encoding="utf-8")
    setup = traitlets.Dict().tag(sync=True)
    pixels = traitlets.Dict().tag(sync=True)
    scene = traitlets.Dict().tag(sync=True)

    def __init__(self, controller: Controller) -> None:
        self._controller, self._stack = controller, Stack(controller.session.image)
        self._calibrated = grid_of(controller.session.image).calibrated
        self._truth = lru_cache(maxsize=1)(self._truth_in)
        setup = {
            "sizes": self._stack.sizes,
            "shape": list(self._stack.sizes.values())[-2:],
            "leading": list(self._stack.leading),
            "spacing": list(self._stack.spacing[-2:]),
            "frameTime": grid_of(controller.session.image).frame_time,
            "window": usual_window(self._stack.values),
            "truthColour": TRUTH,
        }
        super().__init__(setup=setup, pixels=self._pixels(), scene=self._scene())
        self.on_msg(lambda _widget, gesture, _buffers: controller.handle(gesture))
        controller.listeners.append(self._show)

    def _show(self) -> None:
        with self.hold_sync():
            if self.pixels["plane"] != list(self._controller.index):
                self.pixels = self._pixels()
            self.scene = self._scene()

    def _pixels(self) -> Json:
        plane = self._stack.values[self._controller.index]
        stride = -(-max(plane.shape[:2]) // LARGEST)
        values = visible(plane[::stride, ::stride])
        name = values.dtype.name if values.dtype.name in NATIVE else "float32"
        return {
            "plane": list(self._controller.index),
            "shape": list(values.shape),
            "stride": stride,
            "type": name,
            "data": values.astype(name, copy=False).tobytes(),
        }

    def _truth_in(self, index: Index) -> list[bytes]:
        return [] if self._controller.truth is None else _packed(self._controller.truth.contours(index))

    def _scene(self) -> Json:
        controller, session = self._controller, self._controller.session
        state, active, index = session.state, session.active, controller.index
        here, colours = state.at(index), session.colours
        if controller.carried and index in controller.found:
            here[controller.carried] = controller.found[index]
        plane = state.structures[active].planes.get(index)
        ghost = controller.ghost
        return {
            "answered": controller.answered,
            "plane": list(index),  # so that the scene changes whenever the pixels do
            "structures": [
                {
                    "name": name,
                    "colour": colour,
                    "active": name == active,
                    "contours": _packed(here[name].contours) if name in here else [],
                }
                for name, colour in colours.items()
            ],
            "seeds": [list(seed) for seed in plane.seeds] if plane else [],
            "marks": {kind: _packed([points])[0] for kind, points in plane.marks.items()} if plane else {},
            "truth": self._truth(index),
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
            facts.append(f"Dice {truth.dice({index: outcome.region}, index):.3f}")
        if outcome.status is not Status.CONVERGED:
            facts.append(str(outcome.status))
        if plane and plane.candidate:
            facts.append(f"boundary {plane.candidate + 1}")
        return facts


def _packed(contours: list[Any]) -> list[bytes]:
    return [np.asarray(contour, "<f4").tobytes() for contour in contours]
