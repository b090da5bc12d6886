"""The evolution of the seeded model, step by step, beside the papers' panels."""

from typing import Any

import ipywidgets as w
import numpy as np

from ....evolution import Step
from ....methods.terms import OURS
from ....shapes.raster import fill
from ....shapes.region import corner_of, union
from ....volumes.stack import Stack
from ...codec import decode_method, name_of
from ...compute import seeded
from ..controller import Controller
from ..drawing import Closeup, chart, lines, picture
from .panel import Outdated, Panel, Sight


class Inside(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._run: tuple[Sight, Closeup, list[Step]] | None = None
        self.tiles = w.HTML()
        self.play = w.Play(interval=100, show_repeat=False)
        self.slider = w.IntSlider(layout={"flex": "1", "width": "auto"})
        self._controls = w.HBox([self.play, self.slider])
        self._link = w.jslink((self.play, "value"), (self.slider, "value"))
        self.slider.observe(self._scrubbed, "value")

    def depends_on(self, sight: Sight) -> Any:
        return sight.plane, sight.index

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        self.leave()
        plane = sight.plane
        if plane is None or not plane.seeds:
            self.body.children = []
            self.hint("Seed this slice, or go to one that has a seed, to watch its model evolve.")
            return
        steps = seeded(self.session.image, sight.index, plane, history=True).history
        stack = Stack(self.session.image)
        shapes = [fill(step.contours, stack.plane(sight.index).shape) for step in (steps[0], steps[-1])]
        closeup = Closeup(stack, sight.index, union([*shapes, plane.outcome.region]))
        self.play.max = self.slider.max = len(steps) - 1
        self.slider.value = len(steps) - 1
        self._run = (sight, closeup, steps)
        self.tiles.value = _tiles(steps[-1], closeup, sight.colour())
        self.body.children = [self._controls, self.tiles]
        self.hint(
            f"Method: {name_of(decode_method(plane.method))}. Play or drag to follow its steps. The "
            "white outline on the image is the model at that step."
        )

    def leave(self) -> None:
        self._run, self.play.playing = None, False
        if self.controller.ghost is not None:
            self.controller.ghost = None
            self.controller.refresh()

    def _scrubbed(self, change: Any) -> None:
        if (run := self._run) is not None:
            sight, closeup, steps = run
            step = steps[min(change.new, len(steps) - 1)]  # the browser may still play the last run
            with self.controller.guarded():
                self.tiles.value = _tiles(step, closeup, sight.colour())
                self.controller.ghost = (sight.index, step.contours)


def _tiles(step: Step, closeup: Closeup, colour: str) -> str:
    frame, panels, model = step.frame, step.panels, lines(step.contours, colour)

    def cells(values: np.ndarray, corner: Any = (0, 0), white: float = 1) -> str:
        return picture(values, frame.to_image(np.array(corner) - 0.5), values.shape * frame.step, (0, white))

    tiles = [closeup.tile(closeup.scan, model, caption=f"Model, step {step.iteration}")]
    density = ""
    if (roi := step.roi) is not None:
        labels = ("Grey level in the model's view", "Interior density, %")
        density = chart([(100 * roi.density, colour)], np.arange(len(roi.density)), labels)
        chances = roi.probability
        layer = (
            cells(chances.values, chances.corner, float(chances.values.max())) if chances.values.size else ""
        )
        tiles.append(closeup.tile(layer, caption="Probability map"))
        layer = cells(roi.region.mask, roi.region.corner) if roi.region.size else ""
        tiles.append(closeup.tile(layer, model, caption="Region of interest"))
    if "edges" in panels:
        tiles.append(closeup.tile(cells(panels["edges"]), model, caption="Edges"))
    if "shape image" in panels:
        tiles.append(closeup.tile(cells(panels["shape image"], white=12), model, caption="Shape image"))
    if "force" in panels:
        strength = np.hypot(*panels["force"])
        tiles.append(closeup.tile(cells(strength, white=float(strength.max())), model, caption="Force"))
    if "lattice" in panels:
        points = frame.to_image(panels["lattice"])
        lattice = lines([*points, *points.swapaxes(0, 1)], "#bbb", closed=False, width=0.6)
        tiles.append(closeup.tile(lattice, model, caption="FFD lattice"))
    for name, term in panels.get("terms", {}).items():
        if name not in OURS:
            cost = term.cells if term.size else term.moving if term.sense > 0 else term.fixed
            layer = cells(cost - cost.min(), corner_of(term.window), float(np.ptp(cost)))
            tiles.append(closeup.tile(layer, model, caption=f"{name}: energy {term.energy():.3g}"))
    return f'<div class="ml-tiles{" ml-few" * (len(tiles) < 5)}">{"".join(tiles)}</div>{density}'
