"""CSV: the one table writer, and contours."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..image import DIMS, as_image, grid_of
from .atomic import FilePath, save
from .marks import check_replaceable

FORMULA_STARTS = ("=", "+", "-", "@")
OUR_HEADER = re.compile(
    r"segment,name(,(thickness|ed|es)_mm|,thickening)+\r\n"
    r"|object(,[tzyx])*,(contour|pixels|voxels)(,[tzyx]|,volume_ml|,(left|posterior|superior)_mm"
    r"|,(mass_g|time_s|e[ds]_frame|(edv|esv|stroke_volume)_(ml|voxels)|ejection_fraction|reason|truth|dice)"
    r"|,(area|perimeter|surface_area)_(mm|px)2?|,(mean|std|min|median|max)(_\d+)?)+\r\n"
)


def check_table(path: FilePath, overwrite: bool, header: str = "") -> None:
    """Raise the InputError that `write_table` would for this name."""
    check_replaceable(path, overwrite, partial(_objection, header=header))


def _objection(path: Path, header: str) -> str | None:
    """CSV has no place for a mark, so our tables are known by their first line, or by the same `header`."""
    with path.open("rb") as file:
        line = file.readline(2**16).decode("utf-8-sig", errors="replace")
    ours = OUR_HEADER.fullmatch(line) or line == header
    return None if ours else "is not a table of morphlab's measurements or contours"


def write_table(table: pd.DataFrame, path: FilePath, *, overwrite: bool = False) -> None:
    """Write a table as CSV in UTF-8. The index is written only if it has a name.

    Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers are untouched.
    Unless `overwrite`, it replaces only a table of measurements or contours, or of the same columns.
    """
    if any(name is not None for name in table.index.names):
        table = table.reset_index()
    table = table.rename(columns=_inert)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
    text = table.to_csv(index=False, lineterminator="\r\n")
    check_table(path, overwrite, text[: text.find("\n") + 1])
    # Excel needs the byte-order mark to read anything but ASCII; simple parsers are better off without.
    save(path, text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _inert(cell: Any) -> Any:
    if pd.api.types.is_number(cell) or not str(cell).lstrip().startswith(FORMULA_STARTS):
        return cell
    return f"'{cell}"


def write_contours(
    contours: Mapping[str, Sequence[np.ndarray]],
    path: FilePath,
    *,
    like: xr.DataArray,
    overwrite: bool = False,
) -> None:
    """Write contours as CSV, a row for each point.

    The columns are ``object``, ``contour`` (counted from 0 within the object), the position in the array and,
    if the image is calibrated, ``left_mm``, ``posterior_mm`` and ``superior_mm`` in the patient.

    Parameters
    ----------
    contours
        For each object's name, a list of (n, k) arrays with a column for each of `like`'s t, z, y, x.
    like
        The image in which the positions lie.
    overwrite
        Also replace a file that is not a table of morphlab's.
    """
    like = as_image(like)
    grid = grid_of(like)
    dims = [dim for dim in DIMS[:4] if dim in like.dims]
    names, numbers, parts = [], [], [np.empty((0, len(dims)))]
    for name, pieces in contours.items():
        for number, piece in enumerate(pieces):
            points = np.asarray(piece, float)
            if points.shape[1:] != (len(dims),):
                raise InputError(
                    f"contour {number} of {name!r} has shape {points.shape}; give each object a list of "
                    f"arrays with the columns {', '.join(dims)}"
                )
            names += [name] * len(points)
            numbers += [number] * len(points)
            parts.append(points)
    positions = dict(zip(dims, np.concatenate(parts).T, strict=True))
    if grid.calibrated:
        index = np.array([positions.get(dim, np.zeros(len(names))) for dim in "xyz"])
        patient = grid.affine[:3, :3] @ index + grid.affine[:3, 3:]
        positions.update(zip(("left_mm", "posterior_mm", "superior_mm"), patient, strict=True))
    table = pd.DataFrame({"object": names, "contour": numbers, **positions})
    write_table(table.round(6), path, overwrite=overwrite)
