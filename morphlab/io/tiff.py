"""TIFF through tifffile and imagecodecs. Only ImageJ and OME calibrate; a resolution describes a print."""

import io
import math
import struct
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
import xarray as xr

from ..errors import InputError
from ..image import DIMS, build_image
from .checks import check_size, note
from .layout import Layout, millimetres
from .marks import sealed
from .pictures import keeps_indices
from .series import Choice, choose

AXES = {"T": "t", "Z": "z", "I": "z", "Q": "z", "Y": "y", "X": "x", "C": "c", "S": "c"}
SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0, "h": 3600.0, "hr": 3600.0}
PRINT_UNITS: dict[int, float] = {tifffile.RESUNIT.INCH: 25.4, tifffile.RESUNIT.CENTIMETER: 10.0}


def read_tiff(path: Path, series: Choice, labels: bool | None) -> xr.DataArray:
    """Read a picture, a stack, or an ImageJ or OME hyperstack."""
    with tifffile.TiffFile(path) as file:
        _check_chain(path, file)
        number, stack = _chosen(path, file, series)
        page = stack.keyframe
        _check_data(path, file, stack)
        _check_coding(path, page)
        values, dims = _named_axes(path, stack.asarray(), stack.axes)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            # In ImageJ and OME files a palette only tints measured intensities.
            if not keeps_indices(path, values, True if file.is_imagej or file.is_ome else labels):
                values, dims = (page.colormap.T >> 8).astype(np.uint8)[values], [*dims, "c"]
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            note(f"{path.name} has 0 as white: values are kept as stored, so it shows as a negative")
        if page.tags.valueof("Orientation", 1) != 1:
            note(f"{path.name} asks viewers to turn or mirror it (Orientation); it is read as stored")
        spacing, frame_time = _ome_scale(file, number) if file.is_ome else _imagej_scale(file, page)
        unit = PRINT_UNITS.get(page.resolutionunit) if "XResolution" in page.tags else None
        pitch = [unit / dots for dots in page.resolution] if unit and all(page.resolution) else [1, 1]
    if spacing[0] and not spacing[2] and "z" in dims:
        note(f"{path.name} does not give the distance between its slices, so it is left uncalibrated")
    if all(spacing[: 2 + ("z" in dims)]):
        affine = np.diag([*spacing[:2], spacing[2] or 1, 1])
        return build_image(
            values, dims, affine, calibrated=True, frame_time=frame_time, header={"unplaced": True}
        )
    header = {"placement": np.diag([*pitch, 1, 1]).tolist()} if pitch != [1, 1] else {}
    return build_image(values, dims, np.eye(4), calibrated=False, frame_time=frame_time, header=header)


def _check_chain(path: Path, file: tifffile.TiffFile) -> None:
    """tifffile stops at a broken link between pages, and would return the pages before it."""
    link = file.pages.next_page_offset
    file.filehandle.seek(link or 0)
    (target,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    if target or not len(file.pages):
        raise InputError(f"{path} is truncated after page {len(file.pages)}; copy it again")


def _chosen(path: Path, file: tifffile.TiffFile, series: Choice) -> tuple[int, tifffile.TiffPageSeries]:
    found = [stack for stack in file.series if not stack.keyframe.is_reduced] or file.series
    first = found[0]
    alike = all((len(stack), stack.shape, stack.dtype) == (1, first.shape, first.dtype) for stack in found)
    if len(found) > 1 and alike and not file.is_ome:  # a stack that was saved page by page
        pages = [stack.keyframe for stack in found]
        found = [tifffile.TiffPageSeries(pages, (len(pages), *first.shape), first.dtype, f"Z{first.axes}")]
    shapes = {str(number): " x ".join(map(str, stack.shape)) for number, stack in enumerate(found, 1)}
    number = int(choose(path, shapes, series)) - 1
    return number, found[number]


def _check_data(path: Path, file: tifffile.TiffFile, stack: tifffile.TiffPageSeries) -> None:
    length, page = file.filehandle.size, stack.keyframe
    plain = page.compression == tifffile.COMPRESSION.NONE and not stack.is_multifile
    check_size(path, stack.shape, stack.dtype.itemsize)
    check_size(path, stack.shape, page.bitspersample / 8, length if plain else math.inf)
    planes = math.prod(stack.shape) // page.size
    if stack.dataoffset is not None:
        whole = stack.dataoffset + stack.nbytes <= length
    else:
        whole = all(
            part is not None
            and len(part.dataoffsets) >= math.prod(page.chunked)
            and max(np.add(part.dataoffsets, part.databytecounts)) <= part.parent.filehandle.size
            for part in stack
        )
    if not whole or planes < (file.imagej_metadata or {}).get("images", 1):
        raise InputError(f"{path} is truncated: its header claims more than the file holds; copy it again")


def _check_coding(path: Path, page: tifffile.TiffPage) -> None:
    """A sound file that cannot be decoded is not to be called damaged."""
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise InputError(f"{path} has a rare compression ({name}); save it with LZW, deflate or none")


def _named_axes(path: Path, values: np.ndarray, axes: str) -> tuple[np.ndarray, list[str]]:
    kept = [(axis, size) for axis, size in zip(axes, values.shape, strict=True) if size > 1 or axis in "YX"]
    dims = [AXES.get(axis, "?") for axis, _ in kept]
    if dims[:2] == ["z", "z"]:
        dims[0] = "t"
    if "?" in dims or len(set(dims)) < len(dims):
        raise InputError(f"{path} has axes that are not time, z, y, x and channel; save one stack of it")
    in_order = [dim for dim in DIMS if dim in dims]
    return values.reshape([size for _, size in kept]).transpose(list(map(dims.index, in_order))), in_order


def _length(value: Any, unit: Any) -> float:
    """Millimetres, or 0 if unknown."""
    length = abs(float(value)) * (millimetres(str(unit)) or 0)
    return length if math.isfinite(length) else 0


def _imagej_scale(file: tifffile.TiffFile, page: tifffile.TiffPage) -> tuple[list[float], float | None]:
    fields = file.imagej_metadata or {}
    unit = fields.get("unit", "")
    x, y = (1 / dots if dots else 0 for dots in page.resolution)
    z = fields.get("spacing", 1)  # ImageJ leaves out a spacing of 1
    spacing = [_length(x, unit), _length(y, fields.get("yunit", unit)), _length(z, fields.get("zunit", unit))]
    return spacing, fields.get("finterval", 0) * SECONDS.get(fields.get("tunit", "s"), 0) or None


def _ome_scale(file: tifffile.TiffFile, number: int) -> tuple[list[float], float | None]:
    fields = ElementTree.fromstring(file.ome_metadata or "").findall(".//{*}Pixels")[number].attrib
    spacing = [
        _length(fields.get(f"PhysicalSize{axis}", 0), fields.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "XYZ"
    ]
    interval = float(fields.get("TimeIncrement", 0)) * SECONDS.get(fields.get("TimeIncrementUnit", "s"), 0)
    return spacing, interval or None


def encode_tiff(values: np.ndarray, layout: Layout, stamp: str) -> bytearray:
    """An ImageJ hyperstack, which keeps spacing but not position."""
    axes = "".join(layout.dims).upper()
    is_rgb = values.shape[len(axes) :] == (3,) and values.dtype == np.uint8
    if values.ndim > len(axes):
        values, axes = (values, f"{axes}S") if is_rgb else (np.moveaxis(values, -1, -3), f"{axes[:-2]}CYX")
    x, y, z = np.linalg.norm(layout.affine[:3, :3], axis=0).tolist()
    metadata: dict[str, Any] = {"axes": axes}
    scale: dict[str, Any] = {}
    if layout.grid.calibrated:
        metadata.update(unit="mm", spacing=z)
        scale = {"resolution": (1 / x, 1 / y)}
    elif "placement" in layout.grid.header:
        scale = {"resolution": (10 / x, 10 / y), "resolutionunit": "CENTIMETER"}
    if layout.grid.frame_time:
        metadata["finterval"] = layout.grid.frame_time
    photometric, file = "rgb" if is_rgb else "minisblack", io.BytesIO()
    tifffile.imwrite(
        file, values, imagej=True, photometric=photometric, software=stamp, metadata=metadata, **scale
    )
    return sealed(file.getvalue())
