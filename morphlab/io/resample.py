"""Slices that are missing, uneven or shifted: interpolated in a scan, and left empty in a mask."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .checks import check_size, note


def lattice_of(heights: np.ndarray, steps: Sequence[float], tolerance: float) -> np.ndarray | None:
    """The ascending `heights` from 0, as multiples of the first of `steps` that fits; None if none does."""
    gaps = np.diff(heights)
    if not len(gaps):
        return np.zeros(1, int)
    for step in steps:
        if step > 0 and (counts := np.rint(gaps / step)).all():
            places = np.r_[0, np.cumsum(counts)].astype(int)
            found = heights[-1] / places[-1]
            off = np.abs(heights - places * found).max()
            if off <= min(2 * tolerance, found / 6) and abs(found - step) <= max(tolerance, step / 100):
                return places
    return None


def with_empty_slices(path: Path, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A (t, z, y, x) mask with its slices at `places`, and empty ones between."""
    shape = (len(values), int(places[-1]) + 1, *values.shape[2:])
    if shape == values.shape:
        return values
    check_size(path, shape, values.itemsize)
    note(f"{path.name} has {len(places)} of its {shape[1]} slices; the rest are taken to be empty")
    spread = np.zeros(shape, values.dtype)
    spread[:, places] = values
    return spread


def resample_slices(
    path: Path, values: np.ndarray, offsets: np.ndarray, nearest: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Resample a (t, z, y, x) array, whose slices lie at `offsets` (x, y, height) from the first.

    The step is the smaller median of the gaps, so an even series with a few slices lost keeps the rest as
    they are. Rows and columns are added to hold shifted slices. Returns the array, the (x, y) of its corner,
    and the step.
    """
    from scipy import ndimage

    heights, shifts = offsets[:, 2], offsets[:, :2].round(2)
    count = round(heights[-1] / np.quantile(np.diff(heights), 0.5, method="lower")) + 1
    corner = np.floor(shifts.min(axis=0))
    added = (np.ceil(shifts.max(axis=0)) - corner).astype(int)
    shape = (len(values), count, values.shape[2] + added[1], values.shape[3] + added[0], *values.shape[4:])
    dtype = values.dtype if nearest else np.result_type(values.dtype, np.float32)
    check_size(path, shape, dtype.itemsize)
    background = float(np.nanmin(values))

    def placed(index: int) -> np.ndarray:
        plane = values[:, index].astype(dtype)
        if not added.any():
            return plane
        x, y = shifts[index] - corner
        offset = (0, -y, -x, 0)[: plane.ndim]
        return ndimage.affine_transform(
            plane,
            np.eye(plane.ndim),
            offset,
            (shape[0], *shape[2:]),
            order=0 if nearest else 1,
            mode="grid-constant",
            cval=background,
        )

    result = np.empty(shape, dtype)
    places = np.interp(np.linspace(0, heights[-1], count), heights, np.arange(len(heights)))
    for z, place in enumerate(places.round(0 if nearest else 3).tolist()):
        below, weight = int(place), place % 1
        result[:, z] = (1 - weight) * placed(below) + weight * placed(below + 1) if weight else placed(below)
    return result, corner, float(heights[-1] / (count - 1))
