"""Interpolating slices that are missing, uneven or shifted onto an even grid."""

from pathlib import Path

import numpy as np

from .checks import check_size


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
