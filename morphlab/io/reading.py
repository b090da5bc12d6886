"""`read`: choosing a reader, and the tidying that follows each. Readers load their libraries on demand."""

from pathlib import Path

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import as_image, with_values
from .atomic import FilePath, as_path, protect
from .checks import check_size, note, refusing
from .folders import files_under, read_slices
from .series import Choice
from .sniff import format_of

FORMATS = "DICOM, NIfTI, NRRD, MetaImage, TIFF, PNG, JPEG, BMP or .npy"


def read(
    path: FilePath, *, series: Choice = None, labels: bool | None = None, resample: bool = False
) -> xr.DataArray:
    """Open an image file, a folder of DICOM files, or a folder of numbered slices.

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

    Returns
    -------
    An image with dims out of t, z, y, x, c. It holds the file's geometry and nothing else of its header.
    """
    path = as_path(path)
    with refusing(path):
        if not path.exists():
            raise InputError(f"{path} does not exist; check the name and the working folder")
        if path.is_dir() or path.name.upper() == "DICOMDIR":
            image = _read_folder(path if path.is_dir() else path.parent, series, labels, resample)
        else:
            image = _read_file(path, series, labels, resample)
        return _tidy(path, image, labels)


def _read_folder(folder: Path, series: Choice, labels: bool | None, resample: bool) -> xr.DataArray:
    files = files_under(folder)
    if any(format_of(file) == "dicom" for file in files):
        from .dicom import read_dicom

        if (image := read_dicom(folder, files, series, labels, resample)) is not None:
            return image

    def read_one(file: Path) -> xr.DataArray:
        with refusing(file):
            return _read_file(file, None, labels, False)

    return read_slices(folder, files, read_one, series, labels, resample)


def _read_file(path: Path, series: Choice, labels: bool | None, resample: bool) -> xr.DataArray:
    kind = format_of(path) if path.is_file() else None
    if series is not None and kind not in ("dicom", "tiff", None):
        raise InputError(f"{path} holds a single image, so there is no series {series!r}; leave series out")
    match kind:
        case "dicom":
            from .dicom import read_dicom

            image = read_dicom(path, [path], series, labels, resample)
            if image is None:
                raise InputError(
                    f"{path} holds no image (it may be a report, plan or contour set); name a scan"
                )
        case "nifti":
            from .nifti import read_nifti

            image = read_nifti(path)
        case "nrrd" | "metaimage":
            from .itk import read_itk

            image = read_itk(path, kind)
        case "picture":
            from .pictures import read_picture

            image = read_picture(path, labels)
        case "tiff":
            from .tiff import read_tiff

            image = read_tiff(path, series, labels)
        case "npy":
            image = _read_npy(path)
        case _ if path.suffix.lower() in (".zip", ".gz", ".tar", ".tgz", ".npz"):
            raise InputError(f"{path} is an archive; unpack it first")
        case _:
            raise InputError(f"{path} is damaged, or in none of the formats that morphlab reads: {FORMATS}")
    protect([path])
    return image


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
