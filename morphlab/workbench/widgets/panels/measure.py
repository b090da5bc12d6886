"""Sizes and intensities, and a chart of how they run through the slices or frames."""

from html import escape
from typing import Any

import ipywidgets as w
import numpy as np

from ....image import grid_of
from ....measurements.cardiac import cardiac_function, is_whole_beat
from ....measurements.measure import measure, size_of
from ....result import Result
from ..controller import Controller
from ..drawing import figure, lines
from .panel import Outdated, Panel, Sight

LABELS = {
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
    "edv_ml": "End-diastolic volume, mL",
    "esv_ml": "End-systolic volume, mL",
    "ejection_fraction": "Ejection fraction, %",
}


class Measure(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.numbers = w.HTML()
        self.body.children = [self.numbers]

    def depends_on(self, sight: Sight) -> Any:
        return sight.state, sight.t

    def draw(self, sight: Sight, outdated: Outdated) -> None:
        result = self.result(sight)
        table = self.table(result, sight)
        self.numbers.value = table and table + self._chart(result, sight)
        if not table:
            self.hint("Click inside a structure to find its boundary. Its measurements appear here.")
        else:
            self.hint("" if grid_of(result.image).calibrated else "With no spacing, sizes are in pixels.")

    def table(self, result: Result, sight: Sight) -> str:
        """A column for each structure that is not empty."""
        columns = {
            name: self._facts(result[name], sight.t)
            for name, planes in result.parts.items()
            if any(outcome.region.size for outcome in planes.values())
        }
        head = "".join(f'<th><i style="background:{sight.colour(n)}"></i>{escape(n)}</th>' for n in columns)
        rows = [f"<th>{'' if sight.t is None else f'Frame {sight.t}'}</th>{head}"]
        for label in dict.fromkeys(label for column in columns.values() for label in column):
            cells = [label, *(_number(column.get(label)) for column in columns.values())]
            rows.append("".join(f"<td>{cell}</td>" for cell in cells))
        return f'<table class="ml-table"><tr>{"</tr><tr>".join(rows)}</tr></table>' if columns else ""

    def _facts(self, result: Result, t: int | None) -> dict[str, float]:
        [(name, planes)] = result.parts.items()
        frame = () if t is None else (t,)
        now = {index: o for index, o in planes.items() if index[: len(frame)] == frame}
        image = result.image if t is None else result.image.isel(t=t)
        parts = {name: {index[len(frame) :]: outcome for index, outcome in now.items()}}
        facts = measure(Result(image, result.settings, parts, result.mode)).iloc[0].to_dict()
        if is_whole_beat(result, name):
            facts |= cardiac_function(result).iloc[0].to_dict()
        shown = {label: facts[key] for key, label in LABELS.items() if key in facts}
        if self.controller.truth is not None and now:
            shown["Dice"] = self.controller.truth.dice({i: o.region for i, o in now.items()}, frame)
        return shown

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
        across = np.linspace(0, 100, counts.shape[1])
        curves = [
            lines([np.column_stack([100 - 95 * row / sizes.max(), across])], sight.colour(name), closed=False)
            for name, row in zip(result.parts, sizes, strict=True)
        ]
        along = f"{'frame' if dim == 't' else 'slice'}s 0 to {counts.shape[1] - 1}"
        caption = f"{LABELS[key]}, through {along}; peak {_number(sizes.max())}"
        return figure("0 0 100 100", *curves, caption=caption, style="ml-chart ml-wide")


def _number(value: float | None) -> str:
    if value is None or np.isnan(value):
        return ""
    if abs(value) >= 1000 or isinstance(value, int):
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:#.3g}"
