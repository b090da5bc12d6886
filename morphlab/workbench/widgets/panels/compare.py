"""Every method on the same seed."""

from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np

from ....methods import METHODS
from ....shapes.region import Region, union
from ....volumes.stack import Stack
from ...codec import decode_method, encode_settings, name_of
from ...compute import seeded
from ..controller import Controller
from ..drawing import TRUTH, Closeup, figure, lines
from .panel import Outdated, Panel, Sight

YOURS = "your settings"


class Compare(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.tiles: dict[str, w.HTML] = {}
        self.buttons: dict[str, w.Button] = {}
        self._boxes: dict[str, w.VBox] = {}
        self._grid = w.Box().add_class("ml-tiles")

    def depends_on(self, sight: Sight) -> Any:
        return sight.index, sight.active, sight.plane and (sight.plane.seeds, sight.plane.method)

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        plane, index, truth = sight.plane, sight.index, self.controller.truth
        if plane is None or not plane.seeds:
            self.body.children = []
            self.hint("Seed this slice, or go to one that has a seed, to try every method on it.")
            return
        if not self.tiles:
            self._build()
        methods = {name: encode_settings(make()) for name, make in METHODS.items()}
        if (used := name_of(decode_method(plane.method))) not in METHODS:
            methods[YOURS] = plane.method
        self._grid.children = [self._boxes[name] for name in methods]
        self.body.children = [self._grid]
        self.hint(
            f"In use: {used}. Press a name to use it. Corrections are left out here, and snakes want a "
            "dragged disc."
        )
        stack, label, found = Stack(self.session.image), self.controller.label(sight.active), {}
        seed = Region.at(np.array([plane.seeds[0][:2]]).clip(0))
        under = lines(truth.contours(index) if truth else [], TRUTH, width=1, dashed=True)
        for tile in self.tiles.values():
            tile.value = figure("0 0 1 1", caption="…")
        for name, method in methods.items():
            if outdated():
                return
            found[name] = outcome = seeded(
                self.session.image, index, replace(plane, method=method, candidate=0)
            )
            # The default comes first and frames them all, unless this outline would not show there.
            usual = union([seed, next(iter(found.values())).region])
            closeup = Closeup(
                stack,
                index,
                union([usual, outcome.region]) if outcome.region.size > 2 * usual.size else usual,
            )
            score = (
                f"Dice {truth.dice(label, {index: outcome.region}, index):.3f}"
                if truth
                else str(outcome.status)
            )
            self.tiles[name].value = closeup.tile(
                closeup.scan, under, lines(outcome.contours, sight.colour()), caption=score
            )

    def _build(self) -> None:
        for name in (*METHODS, YOURS):
            self.tiles[name] = w.HTML()
            self.buttons[name] = w.Button(description=name, tooltip=f"Use {name}", layout={"width": "auto"})
            self.buttons[name].on_click(partial(self._use, name))
            self._boxes[name] = w.VBox([self.buttons[name], self.tiles[name]])
        self.buttons[YOURS].disabled = True

    def _use(self, name: str, _: Any) -> None:
        with self.controller.guarded():
            self.controller.say(f"Now using {name}.")
            self.controller.use(name)
