"""Saving a result as a mask, a mesh or a table, by the ending of the name."""

from collections.abc import Mapping

from ..errors import InputError
from ..io import check_writable, write, write_table
from ..io.atomic import FilePath, as_path
from ..io.meshes import SUFFIXES, check_mesh
from ..io.tables import check_table
from ..io.writing import DICOM, format_for
from ..measurements.measure import measure
from ..result import Result
from ..volumes.surface import scene


def check_export(path: FilePath, overwrite: bool) -> None:
    """Raise the InputError that `export` would for this name."""
    path = as_path(path)
    if path.suffix.lower() == ".csv":
        check_table(path, overwrite)
    elif path.suffix.lower() in SUFFIXES:
        check_mesh(path, overwrite)
    else:
        check_writable(path, overwrite=overwrite)


def export(
    result: Result,
    path: FilePath,
    *,
    t: int | None = None,
    colours: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> None:
    """A mask has the labels of `result.names`. `t` is the frame of a cine for a mesh or a DICOM file."""
    if not any(outcome.region.size for planes in result.parts.values() for outcome in planes.values()):
        raise InputError("nothing is segmented, so there is nothing to save; click inside a structure first")
    path = as_path(path)
    if path.suffix.lower() == ".csv":
        write_table(measure(result), path, overwrite=overwrite)
    elif path.suffix.lower() in SUFFIXES:
        write(scene(result, t=t), path, overwrite=overwrite)
    elif format_for(path) in DICOM and t is not None and "t" in result.image.dims:
        if t not in range(result.image.sizes["t"]) or not result.labels.isel(t=t).any():
            raise InputError(f"nothing is segmented in frame {t}, and a DICOM file holds one frame")
        write(result.labels.isel(t=t), path, names=result.names, colours=colours, overwrite=overwrite)
    else:
        write(result, path, colours=colours, overwrite=overwrite)
