"""Saving a result as a mask, a mesh or a table, by the ending of the name."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..errors import InputError
from ..io import check_writable, write, write_table
from ..io.atomic import FilePath, as_path, atomic
from ..io.marks import check_replaceable
from ..io.meshes import SUFFIXES, check_mesh
from ..io.tables import check_table
from ..io.writing import DICOM, format_for
from ..measurements.cardiac import HEART, cardiac_function, is_whole_beat, volume_curve
from ..measurements.measure import measure
from ..measurements.wall import wall_thickness
from ..result import Result
from ..volumes.surface import scene
from .truth import Truth

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = (".png", ".pdf", ".svg")
Extents = Mapping[str, tuple[int, int] | None]


def check_export(path: FilePath, overwrite: bool) -> None:
    """Raise the InputError that `export` would for this name."""
    path = as_path(path)
    if path.suffix.lower() == ".csv":
        check_table(path, overwrite)
    elif path.suffix.lower() in SUFFIXES:
        check_mesh(path, overwrite)
    else:
        _format(path)
        check_writable(path, overwrite=overwrite)


def _format(path: Path) -> str:
    try:
        return format_for(path)
    except InputError as error:
        raise InputError(f"{error}. A table ends with .csv, and a mesh with {', '.join(SUFFIXES)}") from None


def export(
    result: Result,
    path: FilePath,
    *,
    t: int | None = None,
    colours: Mapping[str, str] | None = None,
    extents: Extents | None = None,
    truth: Truth | None = None,
    overwrite: bool = False,
) -> None:
    """A mask has the labels of `result.names`. `t` is the frame of a cine for a mesh or a DICOM file."""
    if not (held := [n for n, planes in result.parts.items() if any(o.region.size for o in planes.values())]):
        raise InputError("nothing is segmented, so there is nothing to save; click inside a structure first")
    path = as_path(path)
    if path.suffix.lower() == ".csv":
        write_table(measurements(result, extents, truth), path, overwrite=overwrite)
    elif path.suffix.lower() in SUFFIXES:
        write(scene(result, t=t), path, overwrite=overwrite)
    elif _format(path) in DICOM and t is not None and "t" in result.image.dims:
        if t not in range(result.image.sizes["t"]) or not result.labels.isel(t=t).any():
            raise InputError(f"nothing is segmented in frame {t}, and a DICOM file holds one frame")
        write(result.labels.isel(t=t), path, names=result.names, colours=colours, overwrite=overwrite)
    else:
        # A picture of one structure is white, which an empty second one must not turn into 1.
        alone = path.suffix.lower() == ".png" and len(held) == 1
        write(result[held[0]] if alone else result, path, colours=colours, overwrite=overwrite)


def export_wall(result: Result, path: FilePath, *, overwrite: bool = False) -> None:
    """Save a heart's wall thickness: as a table, or as bull's-eye plots beside its volume curves."""
    wall = wall_thickness(result)
    if as_path(path).suffix.lower() == ".csv":
        write_table(wall, path, overwrite=overwrite)
        return
    check_replaceable(path, overwrite, lambda _: "may be another picture")
    with atomic(path) as temporary:
        heart_figure(result, wall).savefig(temporary, dpi=200)


def heart_figure(result: Result, wall: pd.DataFrame, curves: bool = True) -> Figure:
    from matplotlib.figure import Figure

    from .. import plot

    shown = [name for name in ("thickness_mm", "ed_mm", "thickening") if name in wall]
    count = len(shown) + (curves and "t" in result.image.dims)
    figure = Figure(figsize=(2.5 * count, 2.5), layout="constrained")
    axes = figure.subplots(1, count, squeeze=False)[0]
    for name, ax in zip(shown, axes, strict=False):
        plot.bullseye(wall, name, ax=ax)
    if count > len(shown):
        plot.volume_curves(
            volume_curve(replace(result, parts={n: result.parts[n] for n in HEART})), ax=axes[-1]
        )
    return figure


def measurements(
    result: Result, extents: Extents | None = None, truth: Truth | None = None, t: int | None = None
) -> pd.DataFrame:
    """`measure`, of every frame or of frame `t`; with the function of each whole beat, and the Dice."""
    if t is None:
        table = measure(result)
    else:
        parts = {n: {i[1:]: o for i, o in planes.items() if i[0] == t} for n, planes in result.parts.items()}
        table = measure(replace(result, image=result.image.isel(t=t), parts=parts)).assign(t=t)
    beats = {
        n: planes for n, planes in result.parts.items() if is_whole_beat(result, n, (extents or {}).get(n))
    }
    if beats:
        function = cardiac_function(replace(result, parts=beats)).drop(columns="mass_g", errors="ignore")
        table = table.merge(function.dropna(axis=1, how="all"), how="left", on="object")
    if truth is not None:
        rows = []
        for row in table.to_dict("records"):
            planes, frame = result.parts[row["object"]], (row["t"],) if "t" in row else ()
            label = truth.label(row["object"], planes)
            regions = {i: o.region for i, o in planes.items() if i[: len(frame)] == frame}
            known = truth.labels[frame].any()  # a cine is seldom labelled in every frame
            rows.append(
                (truth.names.get(label or 0, ""), truth.dice(label, regions, frame) if known else None)
            )
        table[["truth", "dice"]] = rows
    return table.astype({"dice": float}) if truth else table
