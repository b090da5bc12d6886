"""DICOM: pydicom parses and decodes; grouping, sorting and geometry are done here."""

import warnings
from pathlib import Path

import numpy as np
import xarray as xr

from ...image import build_image
from ..atomic import protect
from ..checks import note
from ..series import Choice
from .frames import read_frames
from .grouping import choose_frames
from .pixels import read_pixels
from .stack import arrange, resampled


def read_dicom(
    path: Path, files: list[Path], series: Choice, labels: bool | None, resample: bool
) -> xr.DataArray | None:
    """Read one series out of `files`, which are `path` or lie under it. None if they hold no DICOM image."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")  # its warnings quote the header
        found, unusable = read_frames(files)
        frames = choose_frames(path, found, unusable, series)
        if not frames:
            return None
        stack = arrange(path, frames, resample)
        values = read_pixels(path, stack.frames, bool(labels))
    protect({frame.path for frame in found})

    values, affine = values.reshape(-1, len(stack.offsets), *values.shape[1:]), stack.affine
    if resample and not stack.upright_and_even:
        values, affine = resampled(path, values, stack, nearest=bool(labels))
    axes = list(zip("tzyxc", values.shape, strict=False))
    axes = [(dim, size) for dim, size in axes if size > 1 or dim in "yx"]
    first = frames[0]
    image = build_image(
        values.reshape([size for _, size in axes]),
        [dim for dim, _ in axes],
        affine if stack.calibrated else np.eye(4),
        calibrated=stack.calibrated,
        frame_time=stack.frame_time,
        header={"axes": 3},
    )
    image.attrs = {"modality": first.modality}
    if stack.calibrated:
        image.attrs["spacing_from"] = first.spacing_from
        if first.spacing_from == "ImagerPixelSpacing":
            note(f"{path.name}: spacing is the detector's (ImagerPixelSpacing), so the anatomy is magnified")
    if first.dataset.get("PhotometricInterpretation") == "MONOCHROME1":
        image.attrs["low_is_white"] = 1
        note(f"{path.name} is MONOCHROME1: values are kept as stored, so it shows as a negative")
    return image
