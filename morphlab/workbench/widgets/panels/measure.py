"""Sizes, intensities and cardiac function, and a chart of how sizes run through the slices or frames."""

import base64
import io
from contextlib import suppress
from html import escape
from typing import Any

import ipywidgets as w
import numpy as np

from ....errors import InputError
from ....image import grid_of
from ....measurements.cardiac import HEART, LV, is_whole_beat
from ....measurements.measure import size_of
from ....measurements.wall import wall_thickness
from ....result import Result
from ...export import heart_figure, measurements
from ..controller import Controller
from ..drawing import chart
from .panel import Outdated, Panel, Sight

LABELS = {
    "edv_ml": "End-diastolic volume, mL",
    "ed_frame": "in frame",
    "esv_ml": "End-systolic volume, mL",
    "es_frame": "in frame ",
    "stroke_volume_ml": "Stroke volume, mL",
    "ejection_fraction": "Ejection fraction, %",
    "mass_g": "Mass, g",
    "volume_ml": "Volume, mL",
    "surface_area_mm2": "Surface, mm²",
    "surface_area_px2": "Surface, pixels²",
    "area_mm2": "Area, mm²",
    "perimeter_mm": "Perimeter, mm",
    "perimeter_px": "Perimeter, pixels",
    "voxels": "Voxels",
    "pixels": "Pixels",
    "mean": "Mean intensity",
    "std": "Standard deviation",
    "dice": "Dice",
}
MOST_COLUMNS = 3  # with more structures, each gets a row, and only its size and mean
BRIEF = ("volume_ml", "area_mm2", "voxels", "pixels", "mean", "ejection_fraction", "dice")


class Measure(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.numbers, self.wall = w.HTML(), w.HTML()
        self.label = w.Dropdown(description="Score with", layout={"width": "auto"})
        self.label.observe(self._relabelled, "value")
        self.body.children = [self.numbers, self.wall]
        self._filling = False
        self._tabled: tuple[Any, str] = None, ""
        self._walled: Any = None  # the state that the wall was drawn for

    def depends_on(self, sight: Sight) -> Any:
        truth = self.controller.truth
        return sight.state, sight.index[:1], sight.active, truth and truth.chosen.get(sight.active)

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        result, truth = self.result(sight), self.controller.truth
        # Scrolling moves only the chart's mark, and must not wait for a solid to be measured again.
        if self._tabled[0] != (key := (sight.state, sight.t, truth and dict(truth.chosen))):
            self._tabled = key, self.table(result, sight)
        table = self._tabled[1]
        self.numbers.value = table and table + self._chart(result, sight)
        if not table:
            self.hint("Click inside a structure to find its boundary. Its measurements appear here.")
        else:
            self.hint("" if grid_of(result.image).calibrated else "With no spacing, sizes are in pixels.")
        if truth is not None and len(truth.names) > 1:
            self._filling = True
            self.label.options = [(name, label) for label, name in truth.names.items()]
            self.label.value = truth.label(sight.active, result.parts[sight.active])
            self._filling, self.body.children = False, [self.label, self.numbers, self.wall]
        if self._walled is not sight.state and not outdated():
            self._walled, self.wall.value = sight.state, _wall(result, sight)

    def _relabelled(self, change: Any) -> None:
        if not self._filling and (truth := self.controller.truth) is not None:
            with self.controller.guarded():
                truth.chosen[self.session.active] = change.new

    def table(self, result: Result, sight: Sight) -> str:
        """Each structure that is not empty."""
        truth, held = (
            self.controller.truth,
            [n for n, own in result.parts.items() if any(o.region.size for o in own.values())],
        )
        if not held:
            return ""
        extents = {name: structure.extent for name, structure in sight.state.structures.items()}
        found = (
            measurements(result, extents, truth, sight.t)
            .set_index("object")
            .loc[held]
            .dropna(axis=1, how="all")
        )
        names = [f'<th><i style="background:{sight.colour(name)}"></i>{escape(name)}</th>' for name in held]
        many = len(held) > MOST_COLUMNS
        keys = [key for key in (BRIEF if many else LABELS) if key in found]
        if many and {"volume_ml", "area_mm2"} & set(keys):
            keys = [key for key in keys if key not in ("voxels", "pixels")]
        cells = [[f"<td>{_number(value, key)}</td>" for value in found[key]] for key in keys]
        if truth is not None and len(truth.names) > 1 and "dice" in keys:
            cells[-1] = [
                c.replace("</td>", f" with {escape(name or 'no label')}</td>")
                for c, name in zip(cells[-1], found["truth"], strict=True)
            ]
        grid = [[f"<th>{'' if sight.t is None else f'Frame {sight.t}'}</th>", *names]]
        grid += [[f"<td>{LABELS[key]}</td>", *row] for key, row in zip(keys, cells, strict=True)]
        rows = "</tr><tr>".join(map("".join, zip(*grid, strict=True) if many else grid))
        reasons = "".join(
            f'<p class="ml-error">{escape(text)}</p>'
            for text in found.get("reason", [])
            if text == text and text
        )
        return f'<table class="ml-table{" ml-rows" * many}"><tr>{rows}</tr></table>{reasons}'

    def _chart(self, result: Result, sight: Sight) -> str:
        """Each structure's size along the first axis."""
        if not self.session.leading:
            return ""
        dim = self.session.leading[0]
        counts = np.zeros((len(result.parts), self.session.sizes[dim]))
        for row, planes in zip(counts, result.parts.values(), strict=True):
            for index, outcome in planes.items():
                row[index[0]] += outcome.region.size
        key, sizes = [*size_of(counts, result.image, solid=len(self.session.leading) == 2).items()][-1]
        step = grid_of(result.image).frame_time if dim == "t" else None
        along = "Time, s" if step else "Frame" if dim == "t" else "Slice"
        curves = zip(sizes, map(sight.colour, result.parts), strict=True)
        return chart(
            curves,
            np.arange(counts.shape[1]) * (step or 1),
            (along, LABELS[key]),
            sight.index[0] * (step or 1),
        )


def _wall(result: Result, sight: Sight) -> str:
    """The bull's-eye plots, if the structures are a heart's."""
    if set(HEART) <= result.parts.keys() and (
        sight.t is None or is_whole_beat(result, LV, sight.state.structures[LV].extent)
    ):
        with suppress(InputError):
            heart_figure(result, wall_thickness(result), curves=False).savefig(
                file := io.BytesIO(), format="png", dpi=160
            )
            source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
            return f'<div class="ml-figure"><img alt="Wall thickness by segment" src="{source}"></div>'
    return ""


def _number(value: Any, key: str) -> str:
    if str(value) in ("nan", "<NA>", "None"):
        return ""
    if abs(value) >= 1000 or key in ("voxels", "pixels", "ed_frame", "es_frame"):
        return f"{value:,.0f}"
    return f"{value:.3f}" if key == "dice" else f"{value:.1f}" if abs(value) >= 10 else f"{value:#.3g}"
