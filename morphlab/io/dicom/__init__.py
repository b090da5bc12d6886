"""DICOM: pydicom parses and decodes; grouping, sorting and geometry are done here."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray as xr

from ...image import build_image
from ..atomic import protect
from ..checks import note
from ..resample import with_empty_slices
from ..series import Options
from ..structures import Structure
from .frames import read_frames
from .grouping import choose_frames, choose_outline
from .outlines import outline_structures, read_outlines
from .pixels import read_pixels
from .source import remember
from .stack import arrange, resampled


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")  # its warnings quote the header
        yield


def dicom_structures(path: Path, files: list[Path]) -> list[Structure]:
    """Those of the SEG or RTSTRUCT among `files`, if there is one."""
    with _quietly():
        frames, outlines, _ = read_frames(files)
        outline = choose_outline(path, outlines, frames, None, True)
        return [] if outline is None else outline_structures(outline)


def read_dicom(path: Path, files: list[Path], options: Options) -> xr.DataArray | None:
    """Read one series out of `files`, which are `path` or lie under it. None if they hold no DICOM image."""
    labels = bool(options.labels)
    with _quietly():
        found, outlines, unusable = read_frames(files)
        if outline := choose_outline(path, outlines, found, options.series, labels):
            return read_outlines(outline, options.like, options.structure)
        frames = choose_frames(path, found, unusable, options.series)
        if not frames:
            return None
        stack = arrange(path, frames, options.resample, labels)
        values = read_pixels(path, stack.frames, labels)
    protect({frame.path for frame in found})

    values, affine = values.reshape(-1, len(stack.offsets), *values.shape[1:]), stack.affine
    as_stored = stack.upright_and_even or not options.resample
    if stack.places is not None:
        values = with_empty_slices(path, values, stack.places)
    if not as_stored:
        values, affine = resampled(path, values, stack, nearest=labels)
    as_stored &= values.shape[1] == len(stack.offsets)
    axes = list(zip("tzyxc", values.shape, strict=False))
    axes = [(dim, size) for dim, size in axes if size > 1 or dim in "yx"]
    first = frames[0]
    # A mask of every second or third slice leaves no uneven gap, but its slices are thinner than its step.
    thin = labels and 0 < 1.9 * first.fields.number("SliceThickness") < np.linalg.norm(affine[:3, 2])
    image = build_image(
        values.reshape([size for _, size in axes]),
        [dim for dim, _ in axes],
        affine if stack.calibrated else np.eye(4),
        calibrated=stack.calibrated,
        frame_time=stack.frame_time,
        header={"axes": 3} | ({"sparse": "inferred"} if thin else {}),
        scalars=remember(stack.frames, len(stack.offsets)) if as_stored else None,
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
