"""Moving voxels between two boxes on one lattice, which takes no interpolation.

Arrays here are (t, z, y, x), and a matrix takes one box's (x, y, z, 1) index to the other's.
"""

from itertools import product

import numpy as np

TOLERANCE = 0.05  # voxels, because other programs round their headers
DICOM_TOLERANCE = 0.25  # a slice's position may have only one decimal


def turned(values: np.ndarray, matrix: np.ndarray, sparse: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """`values` along the other box's axes, and the (z, y, x) there of their corner. None if off its lattice.

    If `sparse`, only the slices that hold something need lie on the lattice, and those between are empty.
    """
    if np.abs(matrix - np.eye(4)).max() < 1e-7:
        return values, np.zeros(3, int)
    tolerance = DICOM_TOLERANCE if sparse else TOLERANCE
    if sparse and values.shape[1] > 1:
        if (filled := _closed_up(values, matrix, tolerance)) is None:
            return None
        values, matrix = filled
    last = np.array(values.shape[:0:-1]) - 1
    whole = np.rint(matrix[:3])
    whole[:, :3] *= last > 0  # an axis of one voxel has no step
    steps = np.abs(whole[:, :3])
    corners = np.array([(*corner, 1) for corner in product(*((0, end) for end in last))]).T
    if (steps.sum(axis=0) != (last > 0)).any() or steps.sum(axis=1).max() > 1:
        return None
    if np.abs((matrix[:3] - whole) @ corners).max() > tolerance:
        return None
    spare = iter(np.flatnonzero(last == 0))
    sources = [row.argmax() if row.any() else next(spare) for row in steps]
    values = np.flip(values, tuple(3 - np.flatnonzero(whole[:, :3].sum(axis=0) < 0)))
    start = (whole @ corners).min(axis=1).astype(int)
    return values.transpose(0, *(3 - source for source in reversed(sources))), start[::-1]


def _closed_up(
    values: np.ndarray, matrix: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The same slices at the other box's own step, and their matrix."""
    used = np.flatnonzero(values.any(axis=(0, 2, 3)))
    used = used if len(used) else np.zeros(1, int)
    places = matrix[:3, 3] + used[:, None] * matrix[:3, 2]
    axis, whole = np.abs(matrix[:3, 2]).argmax(), np.rint(places)
    corner, step = whole[whole[:, axis].argmin()], np.eye(3)[axis]
    numbers = (whole[:, axis] - corner[axis]).astype(int)
    if np.abs(places - corner - numbers[:, None] * step).max() > tolerance or len(set(numbers)) < len(used):
        return None
    filled = np.zeros((len(values), numbers.max() + 1, *values.shape[2:]), values.dtype)
    filled[:, numbers] = values[:, used]
    return filled, np.c_[matrix[:3, :2], step, corner]


def boxed(values: np.ndarray, start: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A (z, y, x) box of `shape` with `values` at `start` and zeros elsewhere; and the part of them in it."""
    low, high = np.clip(start, 0, shape), np.clip(start + values.shape[1:], 0, shape)
    inside = values[:, *map(slice, np.maximum(low - start, 0), np.maximum(high - start, 0), strict=True)]
    if inside.shape[1:] == shape:
        return inside, inside
    box = np.zeros((len(values), *shape), values.dtype)
    if inside.size:
        box[:, *map(slice, low, high, strict=True)] = inside
    return box, inside
