"""Reading NRRD and MetaImage through SimpleITK."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk
import xarray as xr

from ..errors import InputError
from .atomic import protect
from .checks import DEFLATE_RATIO, check_size
from .layout import from_box, millimetres
from .slicer import flattened, segments
from .structures import Structure, Wanted, with_structures

READERS = {"nrrd": "NrrdImageIO", "metaimage": "MetaImageIO"}
# A field's name and value. In NRRD, "name:=value" is a user's own pair, and no field.
FIELDS = {"nrrd": rb"([^:#]+): (.*)", "metaimage": rb"\s*(\w+)\s*[=:][\s=:]*(.*)"}
DATA_FILE = ("datafile", "ElementDataFile")
SPACED = {"spacedirections", "spacings", "ElementSpacing", "ElementSize"}


@dataclass(frozen=True)
class Header:
    """What ITK reads but does not tell: the encoding, the data file, the units, and if there is a spacing."""

    fields: dict[str, str]
    lines: list[bytes]
    data: Path  # the file with the voxels


@contextmanager
def ascii_folder() -> Iterator[Path]:
    """A private folder with an ASCII path. On Windows, the usual one lies under the user's name."""
    usual = tempfile.gettempdir()
    parent = usual if usual.isascii() else os.environ.get("PUBLIC", "/tmp")
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


def read_itk(path: Path, kind: str, structure: Wanted) -> xr.DataArray:
    """Read a NRRD or MetaImage file, whose voxels may be in a second file."""
    header = _header(path, kind)
    fields = header.fields
    with _opened(path, kind, header) as reader:
        count, channels = reader.GetDimension(), reader.GetNumberOfComponents()
        if not 2 <= count <= 4:
            raise InputError(f"{path} has {count} axes, not x, y, z and time; save one volume of it")
        room = header.data.stat().st_size - sum(map(len, header.lines)) * (header.data == path)
        if fields.get("encoding", "raw") != "raw" or fields.get("CompressedData", "").startswith(
            tuple("Tt1")
        ):
            room *= DEFLATE_RATIO
        elif fields.get("BinaryData", "").startswith(tuple("Ff0")):
            room *= 8  # as text, one digit may stand for a double
        itemsize = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        check_size(path, reader.GetSize(), itemsize * channels, room)
        values = _voxels(reader.Execute())
    protect({header.data} - {path})

    pairs, structures = _pairs(reader), None
    if places := segments(pairs):
        values, structures = flattened(path, values if channels > 1 else values[..., None], places, structure)
    dims = "tzyx"[-count:] + "c" * (values.ndim > count)
    if dims == "zyxc" and {"list", "time"} & set(fields.get("kinds", "").split()):
        values, dims = np.moveaxis(values, -1, 0), "tzyx"
    space = min(count, 3)
    affine = np.eye(4)
    axes = np.reshape(reader.GetDirection(), (count, count)) * reader.GetSpacing()
    affine[:space, :space], affine[:space, 3] = axes[:space, :space], reader.GetOrigin()[:space]
    units = re.findall(r'"(.*?)"', fields.get("spaceunits") or fields.get("units", ""))
    scale = millimetres(next(filter(None, units), "mm"))
    affine[:space] *= scale or 1
    frame_time = pairs.get("morphlab_frame_time")
    image = from_box(
        path,
        values,
        dims,
        affine,
        stamp=pairs.get("morphlab", ""),
        calibrated=bool(scale and (SPACED & set(fields) or set(reader.GetSpacing()) != {1})),
        frame_time=float(frame_time) if frame_time else None,
    )
    return image if structures is None else with_structures(image, structures)


def nrrd_structures(path: Path) -> list[Structure]:
    """The segments that a NRRD file's header lists."""
    with _opened(path, "nrrd", _header(path, "nrrd")) as reader:
        return list(segments(_pairs(reader)))


def _voxels(image: sitk.Image) -> np.ndarray:
    """ITK's own memory as a writable array that keeps `image` alive. A copy would double the peak."""
    layout = sitk.GetArrayViewFromImage(image).__array_interface__
    return np.asarray(
        SimpleNamespace(image=image, __array_interface__={**layout, "data": (layout["data"][0], False)})
    )


def _pairs(reader: sitk.ImageFileReader) -> dict[str, str]:
    keys = (key for key in reader.GetMetaDataKeys() if key.isascii())
    return {key: reader.GetMetaData(key) for key in keys if key.startswith(("morphlab", "Segment"))}


def _field(line: bytes, kind: str) -> tuple[str, str]:
    """NRRD ignores the case of a name, and may leave out its spaces. MetaImage does neither."""
    found = re.match(FIELDS[kind], line)
    name, value = map(os.fsdecode, found.groups()) if found else ("", "")
    return name.lower().replace(" ", "") if kind == "nrrd" else name, value.strip()


def _header(path: Path, kind: str) -> Header:
    fields, lines = dict[str, str](), []
    with path.open("rb") as file:
        while (line := file.readline(2**20)) and file.tell() < 2**24:
            lines.append(line)
            fields.update([_field(line, kind)])
            if "ElementDataFile" in fields or (kind == "nrrd" and not line.strip()):
                break
    name = next(filter(None, map(fields.get, DATA_FILE)), "LOCAL")
    if name.startswith("LIST") or re.search(r"%\d*d", name):
        raise InputError(f"{path} spreads its voxels over many files; save it as one .nrrd or .mha file")
    data = path if name in ("LOCAL", "Local", "local") else path.parent / name
    if not data.is_file():
        raise InputError(f"{path} is only a header, and the file with its voxels is missing; copy that too")
    return Header(fields, lines, data)


@contextmanager
def _opened(path: Path, kind: str, header: Header) -> Iterator[sitk.ImageFileReader]:
    """A reader that has read the header.

    Where a path is not plain ASCII, it reads a copy: ITK fails on those under Windows, aborts on ones that
    are not UTF-8, and takes a percent sign in a data file's name for a pattern.
    """
    reader = sitk.ImageFileReader()
    reader.SetImageIO(READERS[kind])

    def informed(name: Path) -> sitk.ImageFileReader:
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        return reader

    if f"{path}{header.data}".isascii() and "%" not in str(header.data):
        yield informed(path)
        return
    with ascii_folder() as folder:
        copy = shutil.copyfile(header.data, folder / "voxels")
        if header.data != path:
            copy, field = folder / "header", b"data file: " if kind == "nrrd" else b"ElementDataFile = "
            kept = [line for line in header.lines if line.strip() and _field(line, kind)[0] not in DATA_FILE]
            copy.write_bytes(b"\n".join([*(line.rstrip(b"\r\n") for line in kept), field + b"voxels\n"]))
        yield informed(copy)
