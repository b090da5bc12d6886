"""NRRD and MetaImage through SimpleITK, which also decodes what Pillow and pydicom cannot."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import xarray as xr

from ..errors import InputError
from .atomic import protect
from .checks import DEFLATE_RATIO, check_size
from .layout import Layout, from_box, millimetres

READERS = {"nrrd": "NrrdImageIO", "metaimage": "MetaImageIO"}


def pixels_by_itk(path: Path, reader: str) -> np.ndarray:
    """The pixels alone, by the named ITK reader."""
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO=reader))


def read_itk(path: Path, kind: str) -> xr.DataArray:
    """Read a NRRD or MetaImage file, whose voxels may be in a second file."""
    fields, header_length = _fields(path)
    data = fields.get("data file") or fields.get("datafile") or fields.get("elementdatafile", "LOCAL")
    if data.upper().startswith("LIST") or "%" in data:
        raise InputError(f"{path} spreads its voxels over many files; save it as one .nrrd or .mha file")
    data_path = path if data.upper() == "LOCAL" else path.parent / data
    if not data_path.is_file():
        raise InputError(f"{path} is only a header, and the file with its voxels is missing; copy that too")
    reader = sitk.ImageFileReader()
    reader.SetImageIO(READERS[kind])
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    count, channels = reader.GetDimension(), reader.GetNumberOfComponents()
    if not 2 <= count <= 4:
        raise InputError(f"{path} has {count} axes, not x, y, z and time; save one volume of it")
    room = data_path.stat().st_size - (header_length if data_path == path else 0)
    if fields.get("encoding", "raw") != "raw" or fields.get("compresseddata", "").lower() == "true":
        room *= DEFLATE_RATIO
    itemsize = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    check_size(path, reader.GetSize(), itemsize * channels, room)
    values = sitk.GetArrayFromImage(reader.Execute())
    protect([data_path])

    dims = "tzyx"[-count:] + "c" * (channels > 1)
    if channels > 1 and "segment0_layer" in fields:
        raise InputError(
            f"{path} has segments that overlap, in layers; export them from Slicer as a labelmap"
        )
    if dims == "zyxc" and {"list", "time"} & set(fields.get("kinds", "").split()):
        values, dims = np.moveaxis(values, -1, 0), "tzyx"
    space = min(count, 3)
    affine = np.eye(4)
    axes = np.reshape(reader.GetDirection(), (count, count)) * reader.GetSpacing()
    affine[:space, :space], affine[:space, 3] = axes[:space, :space], reader.GetOrigin()[:space]
    units = re.findall(r'"(.*?)"', fields.get("space units") or fields.get("units", ""))
    scale = millimetres(next(filter(None, units), "mm"))
    affine[:space] *= scale or 1
    spaced = {"space directions", "spacings", "elementspacing", "elementsize"} & set(fields)
    frame_time = fields.get("morphlab_frame_time")
    return from_box(
        path,
        values,
        dims,
        affine,
        stamp=fields.get("morphlab", ""),
        calibrated=bool(spaced and scale),
        frame_time=float(frame_time) if frame_time else None,
    )


def _fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's lines and its length. ITK does not tell the encoding, the data file or the units."""
    fields = {}
    with path.open("rb") as file:
        while line := file.readline(2**20).decode(errors="replace").strip():
            if match := re.match(r"([^:=]+)(?::=|:|=)(.*)", line):
                fields[match[1].strip().lower()] = match[2].strip()
            if "elementdatafile" in fields or file.tell() > 2**24:
                break
        return fields, file.tell()


def write_itk(values: np.ndarray, layout: Layout, path: Path) -> None:
    """Write NRRD or MetaImage from a new image, which has no metadata to leak."""
    if values.ndim == 2 and layout.affine[2, [0, 1, 3]].any():
        values = values[None]  # only a third axis can place a slice off the plane z = 0
    image = sitk.GetImageFromArray(values, isVector=False)
    space = min(values.ndim, 3)
    axes, origin = np.eye(values.ndim), np.zeros(values.ndim)
    axes[:space, :space], origin[:space] = layout.affine[:space, :space], layout.affine[:space, 3]
    if layout.grid.frame_time and "t" in layout.dims:
        axes[3, 3] = layout.grid.frame_time
        image.SetMetaData("morphlab_frame_time", repr(layout.grid.frame_time))
    spacing = np.linalg.norm(axes, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((axes / spacing).ravel().tolist())
    image.SetOrigin(origin.tolist())
    image.SetMetaData("morphlab", layout.stamp)
    _save(image, path)


def write_spaced_png(values: np.ndarray, spacing: np.ndarray, path: Path) -> None:
    """Write a grey PNG that ITK reads with this (x, y) spacing."""
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(spacing.tolist())
    _save(image, path)


def _save(image: sitk.Image, path: Path) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=True)
    except RuntimeError as error:
        raise OSError("ITK could not save it; check that the disk has room") from error
