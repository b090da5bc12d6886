"""Saving a result as a mask, a mesh or a table, by the ending of the name."""

from ..errors import InputError
from ..io import write, write_table
from ..io.atomic import FilePath, as_path
from ..io.meshes import SUFFIXES
from ..measurements.measure import measure
from ..result import Result
from ..volumes.surface import scene


def export(result: Result, path: FilePath, *, t: int | None = None) -> None:
    """A mask has the labels of `result.names`. `t` is the frame of a cine to mesh."""
    if not any(outcome.region.size for planes in result.parts.values() for outcome in planes.values()):
        raise InputError("nothing is segmented, so there is nothing to save; click inside a structure first")
    suffix = as_path(path).suffix.lower()
    if suffix == ".csv":
        write_table(measure(result), path)
    elif suffix in SUFFIXES:
        write(scene(result, t=t), path)
    else:
        write(result.labels if len(result.parts) > 1 else result.mask, path)
