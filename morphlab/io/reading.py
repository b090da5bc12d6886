"""`read`: choosing a reader, and the tidying that follows each. Readers load their libraries on demand."""

from pathlib import Path

import numpy as np
import xarray as xr

from ..errors import InputError
from .atomic import FilePath, as_path, protect
from .checks import note, refusing

SIGNATURES = {
    (b"\x89PNG", b"\xff\xd8\xff", b"BM"): "picture",
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "tiff",
    (b"NRRD",): "nrrd",
    (b"\x93NUMPY",): "npy",
}
SUFFIXES = {
    (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz"): "nifti",
    (".mha", ".mhd"): "metaimage",
}
FORMATS = "DICOM, NIfTI, NRRD, MetaImage, TIFF, PNG, JPEG, BMP or .npy"


def read(
    path: FilePath, *, series: int | str | None = None, labels: bool | None = None, resample: bool = False
) -> xr.DataArray:
    """Open an image file, a folder of DICOM files, or a folder of numbered slices.

    Parameters
    ----------
    series
        Which series of a DICOM folder that holds several. The refusal lists the choices.
    labels
        True reads a label image: whole numbers, palette indices, no colour axis. False applies a palette.
        By default a palette is applied unless the image looks like labels.
    resample
        Interpolate DICOM slices that are missing, uneven or tilted onto an even, upright grid.

    Returns
    -------
    An image with dims out of t, z, y, x, c. It holds the file's geometry and nothing else of its header.
    """
    path = as_path(path)
    with refusing(path):
        if not path.exists():
            raise InputError(f"{path} does not exist; check the name and the working folder")
        image = _read_file(path, _kind(path), labels)
        protect([path])
        return _tidy(path, image, labels)


def _kind(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(132)
    name = path.name.lower()
    for suffixes, kind in SUFFIXES.items():
        if name.endswith(suffixes):
            return kind
    return next((kind for signatures, kind in SIGNATURES.items() if start.startswith(signatures)), None)


def _read_file(path: Path, kind: str | None, labels: bool | None) -> xr.DataArray:
    if kind == "nifti":
        from .nifti import read_nifti

        return read_nifti(path)
    if kind == "picture":
        from .pictures import read_picture

        return read_picture(path, labels)
    raise InputError(f"{path} is not in a format that morphlab reads; convert it to {FORMATS}")


def _tidy(path: Path, image: xr.DataArray, labels: bool | None) -> xr.DataArray:
    if image.dtype.kind not in "buif":
        raise InputError(f"{path} holds {image.dtype.name} values; save real numbers, such as the magnitude")
    if "c" in image.dims:
        image = _plain_colour(image)
    if labels:
        image = _as_labels(path, image)
    # Compiled kernels take neither foreign byte order nor half precision.
    dtype = np.float32 if image.dtype.name == "float16" else image.dtype.newbyteorder("=")
    values = np.require(image.data, dtype, "CW")
    return image if values is image.data else image.copy(deep=False, data=values)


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


def _as_labels(path: Path, image: xr.DataArray) -> xr.DataArray:
    values = image.data
    if "c" in image.dims:
        raise InputError(f"{path} is in colour; save labels as grey values or with a palette")
    if values.dtype.kind != "f":
        return image
    if not np.isfinite(values).all():
        raise InputError(f"{path} has NaN or infinite values, which are not labels; set them to 0")
    whole = np.rint(values)
    if np.abs(values - whole).max() > 0.01:
        note(f"{path.name} has fractions, as a mask has after interpolation; they were rounded to labels")
    dtype = np.result_type(*(np.min_scalar_type(int(end)) for end in (whole.min(), whole.max())))
    return image.copy(deep=False, data=whole.astype(dtype))
