"""How to show a plane the way that radiologists expect, and what to write on its sides."""

import numpy as np

from ..image import Grid
from .codec import Json

LETTERS = ("RL", "AP", "IS")  # the two ends of each axis of the patient
# By the patient's axis that the plane lies across: its name, and the directions down and right on screen.
VIEWS = {
    0: ("Sagittal", (0, 0, -1), (0, 1, 0)),
    1: ("Coronal", (0, 0, -1), (1, 0, 0)),
    2: ("Axial", (0, 1, 0), (1, 0, 0)),
}
UPRIGHT = 0.87  # a plane that is tilted by more than 30 degrees is shown as it was acquired


def is_oriented(grid: Grid) -> bool:
    """Whether the affine says where the patient lies, and not merely how large a voxel is."""
    codes = grid.header.get("nifti", {"qform_code": 1, "sform_code": 1})
    source = grid.affine @ np.linalg.inv(grid.to_source)
    bare = np.allclose(source, np.diag(np.abs(np.diag(source))))
    return (
        grid.calibrated
        and not (bare or grid.header.get("unplaced"))
        and codes["qform_code"] + codes["sform_code"] > 0
    )


def display(grid: Grid, axis: int) -> Json:
    """For the planes across z, y or x: whether to swap their two axes, the sign of each, and the labels.

    The labels are for the top, right, bottom and left.
    """
    if not is_oriented(grid):
        return {"name": f"Across {'zyx'[axis]}", "swap": False, "signs": [-1 if axis else 1, 1], "sides": []}
    steps = np.delete(grid.affine[:3, 2::-1], axis, 1).T
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    normal = np.abs(np.cross(*steps))
    name, down, right = VIEWS[int(normal.argmax())]
    swap, signs = False, np.ones(2)
    if normal.max() < UPRIGHT:
        name = "Oblique"
    else:
        swap = bool(abs(steps[0] @ right) > abs(steps[0] @ down))
        signs = np.sign(
            [step @ way for step, way in zip(steps, (right, down) if swap else (down, right), strict=True)]
        )
    down, right = (steps * signs[:, None])[:: -1 if swap else 1]
    sides = [_letters(way) for way in (-np.array(down), right, down, -np.array(right))]
    return {"name": name, "swap": swap, "signs": signs.astype(int).tolist(), "sides": sides}


def _letters(direction: np.ndarray | tuple[int, ...]) -> str:
    return "".join(
        LETTERS[k][int(direction[k] > 0)]
        for k in np.argsort(-np.abs(direction))[:2]
        if abs(direction[k]) > 0.35
    )
