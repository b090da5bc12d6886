"""Figures of the heart's function."""

from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Wedge

from ..errors import InputError
from .charts import tidy
from .pictures import COLOURS

TITLES = {
    "thickness_mm": "Wall thickness, mm",
    "ed_mm": "End-diastolic thickness, mm",
    "es_mm": "End-systolic thickness, mm",
    "thickening": "Thickening, %",
}
# Each segment's outer radius, its middle in degrees from the right, and its width.
PLACES = [(r, 90 + 360 / n * k, 360 / n) for r, n in ((4, 6), (3, 6), (2, 4)) for k in range(n)]


def bullseye(wall: pd.DataFrame, value: str | None = None, *, ax: Axes | None = None) -> PatchCollection:
    """A column of `ml.wall_thickness`, by default its last, as seen from the apex with the base outermost."""
    ax, value = ax or plt.gca(), value or str(wall.columns[-1])
    if value not in wall or len(wall) != len(PLACES):
        raise InputError(f"give the table of ml.wall_thickness, and one of {', '.join(wall.columns[2:])}")
    values = wall[value].to_numpy(float)
    wedges = [Wedge((0, 0), r, middle - wide / 2, middle + wide / 2, width=1) for r, middle, wide in PLACES]
    shown = PatchCollection(wedges, cmap="YlOrRd", edgecolor="white", array=np.ma.masked_invalid(values))
    top = np.nan_to_num(values).max()
    shown.set_clim(min(np.nan_to_num(values).min(), 0), 1.5 * top if top > 0 else 1)  # pale, for black text
    ax.add_collection(shown)
    for (radius, middle, _), number in zip(PLACES, values, strict=True):
        x, y = (radius - 0.5) * np.array([np.cos(np.radians(middle)), np.sin(np.radians(middle))])
        text = "" if np.isnan(number) else f"{number:z.{int(value != 'thickening')}f}"
        ax.text(x, y, text, ha="center", va="center", size=7)
    for text, x, y, turn in (
        ("anterior", 0, 1, 0),
        ("septal", -1, 0, 90),
        ("inferior", 0, -1, 0),
        ("lateral", 1, 0, -90),
    ):
        ax.text(4.35 * x, 4.35 * y, text, ha="center", va="center", rotation=turn, size=7, color="0.35")
    ax.set(xlim=(-4.7, 4.7), ylim=(-4.7, 4.7), aspect=1)
    ax.set_title(TITLES.get(value, value), size=8, parse_math=False)
    ax.set_axis_off()
    return shown


def volume_curves(curve: pd.DataFrame, *, ax: Axes | None = None) -> list[Line2D]:
    """A labelled line for each object of `ml.volume_curve`."""
    ax, along, lines = ax or plt.gca(), "time_s" if "time_s" in curve else "t", []
    labels = {"volume_ml": "Volume, mL", "area_mm2": "Area, mm²", "voxels": "Voxels", "pixels": "Pixels"}
    size = next(name for name in labels if name in curve)
    for (name, rows), colour in zip(curve.groupby("object", sort=False), cycle(COLOURS)):
        lines += ax.plot(rows[along], rows[size], color=colour, marker="o", ms=2.5, lw=1.1, label=str(name))
    ax.set(xlabel="Time, s" if along == "time_s" else "Frame", ylabel=labels[size], ylim=(0, None))
    for text in ax.legend(frameon=False, fontsize=7).get_texts():
        text.set_parse_math(False)
    tidy(ax, "y")
    return lines
