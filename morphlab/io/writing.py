"""`write`: what each format can hold, and the checks that come before any work."""

import gzip
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import DIMS, aligned, as_image, on_grid, ordered, with_values
from .atomic import FilePath, as_path, save
from .checks import note
from .layout import Layout, is_sheared, layout_of
from .marks import LABELS, check_replaceable, content_of, mark, objection
from .meshes import is_mesh, write_mesh
from .slicer import segment_fields
from .structures import Structure, described, structures_of

FORMATS = {
    ".nii.gz": "NIfTI",
    ".nii": "NIfTI",
    ".seg.nrrd": "Slicer",
    ".nrrd": "NRRD",
    ".mha": "MetaImage",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".png": "PNG",
    ".seg.dcm": "SEG",
    ".rtstruct.dcm": "RTSTRUCT",
}
DICOM = ("SEG", "RTSTRUCT")
NAMED = ("Slicer", *DICOM)  # the formats that keep names and colours


def check_writable(path: FilePath, like: xr.DataArray | None = None, *, overwrite: bool = False) -> None:
    """Raise the InputError that `write` would for a mask of this name and, if given, the image `like`."""
    path = as_path(path)
    kind = format_for(path)
    check_replaceable(path, overwrite, partial(objection, content=LABELS))
    if like is not None:
        _check_format(path, kind, like)


def write(
    array: Any,
    path: FilePath,
    *,
    like: xr.DataArray | None = None,
    names: Mapping[str, int] | Sequence[str] | None = None,
    colours: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> None:
    """Save a result, a mask, a label image or an image, in the format that the name ends with.

    The file is written whole or not at all, and never replaces a file that was read. Only DICOM files hold
    the patient's identity.

    Parameters
    ----------
    path
        Ends with .nii.gz, .nii, .nrrd or .mha, which keep the position in the patient; with .seg.nrrd,
        .seg.dcm or .rtstruct.dcm, which keep names and colours too; or with .tif or .png.
        For a mesh or a scene: .stl, .ply or .obj.
    like
        The image on whose grid `array` lies. A plain numpy array needs it.
    names, colours
        Like ``{"lv": 1}`` and ``{"lv": "#E69F00"}``. By default those of the result, or of the file that
        the labels were read from.
    overwrite
        Also replace a file that morphlab did not write, or that has been edited since.
    """
    path = as_path(path)
    if is_mesh(array):
        write_mesh(array, path, overwrite)
        return
    is_result = hasattr(type(array), "labels")  # `Result` lies in a layer above this one
    if is_result:
        names = array.names if names is None else names
        array = array.labels if len(array.names) > 1 else array.mask
    image = ordered(_placed(array, like))
    kind, values = format_for(path), image.values
    content = LABELS if is_result or kind in NAMED else content_of(values)
    check_replaceable(path, overwrite, partial(objection, content=content))
    _check_format(path, kind, image)
    if "c" in image.dims and kind not in ("PNG", "TIFF"):
        raise InputError(f"{path}: colour is written only as .png or .tif; choose a channel with .isel(c=0)")
    structures = []
    if kind in NAMED:
        structures = described(values, structures_of(array), names, colours)
        if values.dtype != (dtype := np.min_scalar_type(structures[-1].label)):
            image = with_values(image, values.astype(dtype))
    if kind in DICOM:
        from .dicom.outlines import write_outlines

        write_outlines(path, kind, image, structures)
    else:
        save(path, _encoded(path, kind, image, content, structures))


def format_for(path: Path) -> str:
    """The format that a name asks for."""
    name = f".{path.name.lower()}"  # so that seg.dcm and rtstruct.dcm are names too
    for suffix, kind in FORMATS.items():
        if name.endswith(suffix):
            return kind
    if name.endswith(".dcm"):
        raise InputError(
            f"{path}: end the name with .seg.dcm for DICOM SEG, or with .rtstruct.dcm for RTSTRUCT; "
            "both carry the patient's identity"
        )
    raise InputError(f"{path} names no format that morphlab writes; end it with {', '.join(FORMATS)}")


def _check_format(path: Path, kind: str, like: xr.DataArray) -> None:
    layout = layout_of(like)
    if kind == "PNG" and sum(size > 1 for size in layout.shape) > 2:
        raise InputError(f"{path}: a PNG holds one slice, not shape {layout.shape}; use .nii.gz or .nrrd")
    if kind == "NIfTI" and "nifti" not in layout.grid.header and is_sheared(layout.affine):
        raise InputError(
            f"{path}: the image's slices are sheared (gantry tilt), which ITK-SNAP and 3D Slicer misplace in "
            "NIfTI; use .nrrd or .mha, or read the image with resample=True (or --resample)"
        )
    if kind in DICOM:
        from .dicom.outlines import check_source

        check_source(path, kind, like)


def _encoded(
    path: Path, kind: str, image: xr.DataArray, content: str, structures: Sequence[Structure]
) -> bytes | bytearray:
    layout = layout_of(image)
    stamp = mark(content, layout.stamp)
    if kind in ("PNG", "TIFF"):
        _note_lost_position(path, layout)
    if kind == "PNG":
        from .pictures import encode_png

        return encode_png(_for_png(path, image), layout, stamp)
    values = _storable(image.values).reshape(layout.shape + ((-1,) if "c" in image.dims else ()))
    if kind == "NIfTI":
        from .nifti import encode_nifti

        data = encode_nifti(values, layout, stamp)
        return gzip.compress(data, 1, mtime=0) if path.suffix.lower() == ".gz" else data
    if kind == "TIFF":
        from .tiff import encode_tiff

        return encode_tiff(_for_tiff(path, values), layout, stamp)
    from .nrrd_mha import encode_mha, encode_nrrd

    if kind == "MetaImage":
        return encode_mha(values, layout, stamp)
    if kind == "NRRD":
        return encode_nrrd(values, layout, stamp, {})
    values = values[None] if values.ndim == 2 else values  # Slicer's segmentations have three axes
    return encode_nrrd(values, layout, stamp, segment_fields(structures, values.shape))


def _placed(array: Any, like: xr.DataArray | None) -> xr.DataArray:
    if not isinstance(array, xr.DataArray | np.ndarray | list):
        raise InputError(f"write takes a result or an array, then a name; not {type(array).__name__}")
    if like is not None:
        like = as_image(like)
        return as_image(on_grid(aligned(array, like, "the array to write"), like))
    if not isinstance(array, xr.DataArray) or "grid" not in array.coords or not set(array.dims) <= set(DIMS):
        raise InputError("the array has no geometry (it is plain, or mixes two grids); pass like=image")
    return as_image(array)


def _for_tiff(path: Path, values: np.ndarray) -> np.ndarray:
    if values.dtype in (np.uint8, np.int16, np.uint16):
        return values
    if values.dtype.kind != "f" and np.abs(values).max() > 2**24:
        raise InputError(f"{path}: ImageJ's TIFF cannot hold whole numbers this large; use .nii.gz")
    return values.astype(np.float32)


def _storable(values: np.ndarray) -> np.ndarray:
    """The same numbers in a type that every viewer opens."""
    if values.dtype.kind == "f":
        return values.astype(np.float32 if values.itemsize <= 4 else np.float64, copy=False)
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    if values.dtype in (np.uint8, np.int16, np.uint16):
        return values
    low, high = int(values.min()), int(values.max())
    for dtype in (np.uint8, np.uint16, np.int16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return values.astype(dtype)
    return values


def _for_png(path: Path, image: xr.DataArray) -> np.ndarray:
    while image.ndim > 2 + ("c" in image.dims):
        image = image.isel({next(dim for dim in image.dims if image.sizes[dim] == 1): 0})
    values = image.values
    if values.dtype.kind == "b":
        return values * np.uint8(255)  # 0 and 1 would look black in a picture viewer
    top = 255 if "c" in image.dims else 65535
    if not (values.min() >= 0 and values.max() <= top and (values % 1 == 0).all()):
        raise InputError(f"{path}: a PNG holds whole numbers from 0 to {top}; use .tif or .nii.gz")
    return values.astype(np.uint8 if values.max() <= 255 else np.uint16)


def _note_lost_position(path: Path, layout: Layout) -> None:
    if not np.array_equal(layout.grid.to_source[:2], np.eye(4)[:2]):
        note(
            f"{path.name} cannot record where a crop, stride or flip lies in its source; .nii.gz and .nrrd do"
        )
