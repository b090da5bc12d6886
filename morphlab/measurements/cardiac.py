"""The size of a chamber through the heartbeat."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..image import as_image, grid_of
from ..result import Result
from .measure import MYOCARDIUM, mass_of, size_of
from .objects import is_volume, objects_of

LV, RV = "lv", "rv"
HEART = (LV, MYOCARDIUM, RV)


def volume_curve(source: Any, image: Any = None) -> pd.DataFrame:
    """The size of each object in each frame of a cine: a volume for 3D+t, and an area for 2D+t.

    The arguments and the size columns are those of `measure`. ``time_s`` is there if the frame time is known.
    """
    curve = _sizes(source, image)
    if "t" not in curve:
        raise InputError("a volume curve needs a cine, but the mask has no t axis; use ml.measure")
    return curve


def cardiac_function(source: Any, systole: Any = None, *, image: Any = None) -> pd.DataFrame:
    """End-diastolic, end-systolic and stroke volume, and the ejection fraction in percent, for each object.

    Give a segmented 3D+t cine, whose largest and smallest frames are taken; or the segmentations at
    end-diastole and at end-systole. Without known spacing, volumes are in voxels. An object named
    "myocardium" has a ``mass_g`` at end-diastole instead. An impossible result has a ``reason``, and no
    stroke volume or ejection fraction.
    """
    scans = [_sizes(scan, image) for scan in (source, systole) if scan is not None]
    for sizes in scans:
        if "voxels" not in sizes:
            raise InputError(
                "an ejection fraction needs volumes, not one slice; ml.volume_curve gives its areas"
            )
        if (sizes["t"].max() > 0 if "t" in sizes else False) != (systole is None):
            raise InputError(
                "give either one cine with a t axis, or two volumes: end-diastole and end-systole"
            )
        if (empty := sizes[sizes["voxels"] == 0]).size:
            where = f" in frame {empty['t'].iloc[0]}" if "t" in empty else ""
            raise InputError(
                f"object {empty['object'].tolist()[0]!r} is empty{where}; segment it there first"
            )
    if len({"volume_ml" in sizes for sizes in scans}) > 1:
        raise InputError("only one of the two volumes has a known spacing; give both theirs, or pass image=")
    column, unit = ("volume_ml", "ml") if "volume_ml" in scans[0] else ("voxels", "voxels")
    if systole is None:
        curves = scans[0].set_index("t").groupby("object", sort=False)[column]
        table = pd.DataFrame({"ed_frame": curves.idxmax(), "es_frame": curves.idxmin()})
        full, emptied = curves.max(), curves.min()
    else:
        full, emptied = (sizes.set_index("object")[column] for sizes in scans)
        if len(full) == len(emptied) == 1:
            emptied.index = full.index
        if set(full.index) != set(emptied.index):
            raise InputError(
                f"the phases hold different objects: {list(full.index)} and {list(emptied.index)}"
            )
        table = pd.DataFrame(index=full.index)
    reasons = pd.Series(list(map(impossible, full, emptied[full.index], strict=True)), full.index)
    stroke = (full - emptied).mask(reasons != "") if reasons.any() else full - emptied
    table[f"edv_{unit}"], table[f"esv_{unit}"], table[f"stroke_volume_{unit}"] = full, emptied, stroke
    table["ejection_fraction"] = ejection_fraction(full, emptied).mask(reasons != "")
    if MYOCARDIUM in table.index:
        wall = scans[0][scans[0]["object"] == MYOCARDIUM][column].to_numpy()
        frame = table["ed_frame"].get(LV, 0) if systole is None else 0
        table = table.astype({name: "Int64" if name.endswith("frame") else float for name in table})
        table.loc[MYOCARDIUM], reasons[MYOCARDIUM] = np.nan, ""
        if systole is None:
            table.loc[MYOCARDIUM, "ed_frame"] = frame
        if unit == "ml":
            table.loc[MYOCARDIUM, "mass_g"] = mass_of(wall[frame])
    return (table.assign(reason=reasons) if reasons.any() else table).reset_index()


def impossible(diastole: float, systole: float) -> str:
    """Why no heart has these two volumes, if none does."""
    wrong = (
        "the end-systolic volume is not below the end-diastolic one; check the phases, and correct the masks"
    )
    return "" if systole < diastole else wrong


def is_whole_beat(result: Result, name: str, extent: tuple[int, int] | None = None) -> bool:
    """Whether an object fills a 3D cine, and its marked `extent` in some frame.

    A frame that is half done would pass for systole.
    """
    if not {"t", "z"} <= set(result.image.dims) or result.image.sizes["t"] < 2:
        return False
    filled = np.zeros((result.image.sizes["t"], result.image.sizes["z"]), bool)
    for index, outcome in result.parts[name].items():
        filled[index] = outcome.region.size > 0
    slices = filled.sum(axis=1)
    marked = extent is None or filled[:, extent[0] : extent[1] + 1].all(axis=1).any()
    return bool(marked and slices.min() >= max(slices.max() / 2, 2))


def ejection_fraction(diastole: Any, systole: Any) -> Any:
    """In percent, from the two volumes."""
    return 100 * (diastole - systole) / diastole


def _sizes(source: Any, image: Any) -> pd.DataFrame:
    objects = objects_of(source, None if image is None else as_image(image))
    timed = "t" in objects.like.dims
    counts = np.zeros((len(objects.parts), len(objects.frames)), int)
    for row, planes in zip(counts, objects.parts.values(), strict=True):
        for index, outcome in planes.items():
            row[index[0] if timed else 0] += outcome.region.size
    table = pd.DataFrame({"object": [name for name in objects.parts for _ in objects.frames]})
    if timed:
        table["t"] = np.tile(np.arange(len(objects.frames)), len(objects.parts))
        if frame_time := grid_of(objects.like).frame_time:
            table["time_s"] = table["t"] * frame_time
    return table.assign(**size_of(counts.ravel(), objects.like, solid=is_volume(objects.like)))
