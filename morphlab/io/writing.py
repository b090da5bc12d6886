"""`write`: what each format can hold, and the checks that come before any work."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import DIMS, aligned, as_image, on_grid, ordered
from .atomic import FilePath, as_path, atomic, check_target
from .checks import note
from .layout import Layout, is_sheared, layout_of
from .meshes import is_mesh, write_mesh

FORMATS = {
    ".nii.gz": "NIfTI",
    ".nii": "NIfTI",
    ".nrrd": "NRRD",
    ".mha": "MetaImage",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".png": "PNG",
}


def check_writable(path: FilePath, like: xr.DataArray | None = None) -> None:
    """Raise the InputError that `write` would for this name and, if given, for a mask of the image `like`."""
    path = as_path(path)
    check_target(path)
    kind = _format(path)
    if like is None:
        return
    layout = layout_of(like)
    if kind == "PNG" and sum(size > 1 for size in layout.shape) > 2:
        raise InputError(f"{path}: a PNG holds one slice, not shape {layout.shape}; use .nii.gz or .nrrd")
    if kind == "NIfTI" and "nifti" not in layout.grid.header and is_sheared(layout.affine):
        raise InputError(
            f"{path}: the image's slices are sheared (gantry tilt), which ITK-SNAP and 3D Slicer misplace in "
            "NIfTI; use .nrrd or .mha, or read the image with resample=True (or --resample)"
        )


def write(array: Any, path: FilePath, *, like: xr.DataArray | None = None) -> None:
    """Save a mask, a label image or an image, in the format that the name ends with.

    The file is written whole or not at all, holds no identifier, and never replaces a file that was read.

    Parameters
    ----------
    path
        Ends with .nii.gz, .nii, .nrrd or .mha, which keep the position in the patient; or .tif or .png.
        For a mesh or a scene: .stl, .ply or .obj.
    like
        The image on whose grid `array` lies. A plain numpy array needs it.
    """
    path = as_path(path)
    if is_mesh(array):
        write_mesh(array, path)
        return
    image = _placed(array, like)
    check_writable(path, image)
    kind, layout = _format(path), layout_of(image)
    values = _storable(ordered(image).values)
    if "c" in image.dims and kind not in ("PNG", "TIFF"):
        raise InputError(f"{path}: colour is written only as .png or .tif; choose a channel with .isel(c=0)")
    if kind in ("PNG", "TIFF"):
        _note_lost_position(path, layout)
    if kind == "TIFF" and values.dtype not in (np.uint8, np.int16, np.uint16):
        if values.dtype.kind != "f" and np.abs(values).max() > 2**24:
            raise InputError(f"{path}: ImageJ's TIFF cannot hold whole numbers this large; use .nii.gz")
        values = values.astype(np.float32)
    if kind == "PNG":
        values = _for_png(path, ordered(image))
    else:
        values = values.reshape(layout.shape + ((-1,) if "c" in image.dims else ()))
    with atomic(path) as temporary:
        _write_file(kind, values, layout, temporary)


def _write_file(kind: str, values: np.ndarray, layout: Layout, path: Path) -> None:
    if kind == "NIfTI":
        from .nifti import write_nifti

        write_nifti(values, layout, path)
    elif kind == "PNG":
        from .pictures import write_png

        write_png(values, layout, path)
    elif kind == "TIFF":
        from .tiff import write_tiff

        write_tiff(values, layout, path)
    else:
        from .itk import write_itk

        write_itk(values, layout, path)


def _format(path: Path) -> str:
    for suffix, kind in FORMATS.items():
        if path.name.lower().endswith(suffix):
            return kind
    raise InputError(f"{path} names no format that morphlab writes; end it with {', '.join(FORMATS)}")


def _placed(array: Any, like: xr.DataArray | None) -> xr.DataArray:
    if not isinstance(array, xr.DataArray | np.ndarray | list):
        raise InputError(f"write takes an array such as result.mask, then a name; not {type(array).__name__}")
    if like is not None:
        like = as_image(like)
        return as_image(on_grid(aligned(array, like, "the array to write"), like))
    if not isinstance(array, xr.DataArray) or "grid" not in array.coords or not set(array.dims) <= set(DIMS):
        raise InputError("the array has no geometry (it is plain, or mixes two grids); pass like=image")
    return as_image(array)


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
