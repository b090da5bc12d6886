"""`read`: choosing a reader, and the tidying that follows each. Readers load their libraries on demand."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import aligned, as_image, on_grid, with_values
from .atomic import FilePath, as_path, protect
from .channels import as_channels
from .checks import check_size, note, refusing
from .folders import files_under, read_slices
from .series import Choice, Options
from .sniff import format_of
from .structures import Structure, Wanted, chosen, labels_in, structures_of

FORMATS = "DICOM, NIfTI, NRRD, MetaImage, TIFF, PNG, JPEG, BMP or .npy"


def read(
    path: FilePath | Sequence[FilePath],
    *,
    series: Choice = None,
    labels: bool | None = None,
    resample: bool = False,
    like: xr.DataArray | None = None,
    structure: Wanted = None,
) -> xr.DataArray:
    """Open an image file, a folder of DICOM files, or a folder of numbered slices.

    A list of aligned scans, such as T1, T2 and FLAIR, is read as the channels of one image.

    Parameters
    ----------
    series
        Which series of a folder that holds several: a name from the list that the refusal gives, or a DICOM
        series' UID or description. Several, as a list or with commas, are joined into one stack.
    labels
        True reads a label image: whole numbers, palette indices, no colour axis. False applies a palette.
        By default a palette is applied unless the image looks like labels.
    resample
        Interpolate slices that are missing, uneven or tilted onto an even, upright grid.
    like
        Read a mask onto the grid of this scan. An RTSTRUCT, which has no grid, needs it.
    structure
        Keep only these structures of a mask, by name or by label. A file whose structures overlap needs it.

    Returns
    -------
    An image with dims out of t, z, y, x, c. It holds the file's geometry and nothing else of its header,
    but for the structures that `names_of` and `colours_of` give.
    """
    if not isinstance(path, str) and isinstance(path, Sequence):
        if labels or like is not None or structure is not None:
            raise InputError("a list of files is read as the channels of a scan; read masks one at a time")
        return as_channels(
            [(str(one), read(one, series=series, labels=False, resample=resample)) for one in path]
        )
    path = as_path(path)
    like = None if like is None else as_image(like)
    labels = True if like is not None or structure is not None else labels
    options = Options(series, labels, resample, like, structure)
    with refusing(path):
        folder = _folder(path)
        image = _read_folder(folder, options) if folder else _read_file(path, options)
        image = _tidy(path, image, labels)
    if structure is not None and "structures" not in image.attrs:
        held = [Structure(f"Structure {label}", label) for label in labels_in(image.data)]
        kept = [one.label for one in chosen(path, held, structure)]
        image = with_values(image, image.data * np.isin(image.data, kept))
    if like is None:
        return image
    placed = on_grid(np.ascontiguousarray(aligned(image, like, str(path))), like)
    placed.attrs = {key: image.attrs[key] for key in image.attrs.keys() & {"structures"}}
    return placed


def names_of(source: Any) -> dict[str, int]:
    """Each structure's label, in a .seg.nrrd, SEG or RTSTRUCT file or in the labels read from one."""
    return {structure.name: structure.label for structure in _structures(source)}


def colours_of(source: Any) -> dict[str, str]:
    """The colour of each structure that `names_of` gives, like "#E69F00"."""
    return {structure.name: structure.colour for structure in _structures(source)}


def _structures(source: Any) -> list[Structure]:
    if not isinstance(source, str | os.PathLike):
        return structures_of(source)
    path = as_path(source)
    with refusing(path):
        files = files_under(folder) if (folder := _folder(path)) else [path]
        if any(format_of(file) == "dicom" for file in files):
            from .dicom import dicom_structures

            return dicom_structures(folder or path, files)
        if folder is None and format_of(path) == "nrrd":
            from .itk import nrrd_structures

            return nrrd_structures(path)
    return []


def _folder(path: Path) -> Path | None:
    """The folder that the path stands for, if it does."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the name and the working folder")
    return path if path.is_dir() else path.parent if path.name.upper() == "DICOMDIR" else None


def _read_folder(folder: Path, options: Options) -> xr.DataArray:
    files = files_under(folder)
    if any(format_of(file) == "dicom" for file in files):
        from .dicom import read_dicom

        if (image := read_dicom(folder, files, options)) is not None:
            return image

    def read_one(file: Path) -> xr.DataArray:
        with refusing(file):
            return _read_file(file, Options(labels=options.labels))

    return read_slices(folder, files, read_one, options.series, options.labels, options.resample)


def _read_file(path: Path, options: Options) -> xr.DataArray:
    image = decode(path, options)
    protect([path])
    return image


def decode(path: Path, options: Options) -> xr.DataArray:
    """One file's image, as its format's reader gives it."""
    kind, series = format_of(path) if path.is_file() else None, options.series
    if series is not None and kind not in ("dicom", "tiff", None):
        raise InputError(f"{path} holds a single image, so there is no series {series!r}; leave series out")
    match kind:
        case "dicom":
            from .dicom import read_dicom

            if (image := read_dicom(path, [path], options)) is None:
                raise InputError(f"{path} holds no image (it may be a report or a plan); name a scan")
            return image
        case "nifti":
            from .nifti import read_nifti

            return read_nifti(path)
        case "nrrd" | "metaimage":
            from .itk import read_itk

            return read_itk(path, kind, options.structure)
        case "picture":
            from .pictures import read_picture

            return read_picture(path, options.labels)
        case "tiff":
            from .tiff import read_tiff

            return read_tiff(path, series, options.labels)
        case "npy":
            return _read_npy(path)
    if path.suffix.lower() in (".zip", ".gz", ".tar", ".tgz", ".npz"):
        raise InputError(f"{path} is an archive; unpack it first")
    raise InputError(f"{path} is damaged, or in none of the formats that morphlab reads: {FORMATS}")


def _read_npy(path: Path) -> xr.DataArray:
    with path.open("rb") as file:
        first_version = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = header(file)
        if dtype.kind not in "buif" or not 2 <= len(shape) <= 4 + (shape[-1:] in ((3,), (4,))):
            raise InputError(
                f"{path} holds {dtype.name} of shape {shape}; an image has 2 to 4 axes of numbers"
            )
        check_size(path, shape, dtype.itemsize, path.stat().st_size - file.tell())
    values = np.load(path)
    return as_image(values[..., 0] if values.ndim > 2 and shape[-1] == 1 else values)


def _tidy(path: Path, image: xr.DataArray, labels: bool | None) -> xr.DataArray:
    if image.dtype.kind not in "buif":
        raise InputError(f"{path} holds {image.dtype.name} values; save real numbers, such as the magnitude")
    if "c" in image.dims:
        image = _plain_colour(image)
    if labels:
        image = _as_labels(path, image)
    # Compiled kernels take neither foreign byte order nor half precision.
    values = np.require(image.data, np.float32 if image.dtype.char == "e" else image.dtype.type, ["C", "W"])
    if values.dtype == image.dtype and np.may_share_memory(values, image.data):
        return image
    return with_values(image, values)


def _plain_colour(image: xr.DataArray) -> xr.DataArray:
    """Drop an alpha channel that is opaque, and make grey of equal channels."""
    values = image.data
    channels = values.shape[-1]
    if (
        channels in (2, 4)
        and values.dtype.kind == "u"
        and values[..., -1].min() == np.iinfo(values.dtype).max
    ):
        channels -= 1
    if all(np.array_equal(values[..., 0], values[..., other]) for other in range(1, channels)):
        return image.isel(c=0)
    return image.isel(c=slice(channels))


def _numbered_colours(path: Path, values: np.ndarray) -> np.ndarray:
    """0 for the background, which is transparent if anything is and else black; then 1, 2, ... by colour."""
    channels = values.shape[-1]
    painted = (
        values[..., -1] > 0 if channels in (2, 4) and not values[..., -1].all() else values[..., :3].any(-1)
    )
    colours, numbers = np.unique(values[painted][:, : 1 if channels == 2 else 3], axis=0, return_inverse=True)
    if len(colours) > 255 or painted.all():
        raise InputError(f"{path} is a colour picture, not labels on black; save them as grey values")
    if len(colours) > 1:
        note(f"{path.name} is in colour: labels 1 to {len(colours)} are its colours, in RGB order")
    labels = np.zeros(painted.shape, np.uint8)
    labels[painted] = numbers.ravel() + 1
    return labels


def _as_labels(path: Path, image: xr.DataArray) -> xr.DataArray:
    values = image.data
    if "c" in image.dims:
        return with_values(image.isel(c=0), _numbered_colours(path, values))
    if values.dtype.kind != "f":
        return image
    if not np.isfinite(values).all():
        raise InputError(f"{path} has NaN or infinite values, which are not labels; set them to 0")
    whole = np.rint(values)
    if np.abs(values - whole).max() > 0.01:
        note(f"{path.name} has fractions, as a mask has after interpolation; they were rounded to labels")
    dtype = np.result_type(*(np.min_scalar_type(int(end)) for end in (whole.min(), whole.max())))
    return with_values(image, whole.astype(dtype))
