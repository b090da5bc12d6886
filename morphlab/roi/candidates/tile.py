"""Tiles: 64 x 64 cells of the image at some scale, so that cost follows neither the image nor the object."""

from typing import NamedTuple

import numpy as np

from ...features.edges import blur
from ...features.view import Frame, Scene
from ...jit import kernel
from .bits import SIDE

MIDDLE = (SIDE - 1) / 2
SMOOTHING = 0.7  # cells


class Tile(NamedTuple):
    """`values` are 0 at the object's level, and about 1 at a typical distance from it."""

    values: np.ndarray
    bounds: np.ndarray  # the image's top, left, bottom and right, in cells
    step: float  # pixels to a cell
    level: float  # their zero, in the image's units above the reference colour
    unit: float  # their 1, in the image's units


def square_frame(scene: Scene, centre: np.ndarray, step: float, side: int = SIDE) -> Frame:
    steps = step / scene.spacing
    return Frame(centre - steps * ((side - 1) / 2), steps, (side, side))


def shade(scene: Scene, frame: Frame, reference: np.ndarray) -> np.ndarray:
    """The image on `frame`, less the object's colour `reference`, as one channel.

    Colours are projected on the axis along which they differ most from the object. What is left over counts
    towards the background's side, so that any other colour stands out, however bright.
    """
    values = scene.read(frame, reference)
    if values.shape[-1] == 1:
        return values[..., 0]
    colours = values.reshape(-1, values.shape[-1]).astype(float)
    lengths = np.sqrt(np.einsum("ij,ij->i", colours, colours))
    axis = np.linalg.eigh(colours.T @ (colours / (lengths[:, None] + 1e-300)))[1][:, -1]
    along = colours @ (axis * np.copysign(1, axis.sum()))
    across = np.sqrt(np.maximum(lengths**2 - along**2, 0))
    return (along + np.copysign(across, along.sum())).reshape(frame.shape).astype(np.float32)


def tile_of(scene: Scene, frame: Frame, reference: np.ndarray, inside: np.ndarray) -> Tile:
    """The tile on `frame`, levelled at the median over `inside`, which are points in the image's pixels."""
    values = blur(shade(scene, frame, reference), SMOOTHING)
    level, unit = _level(values, frame.from_image(inside))
    bounds = frame.from_image(scene.corners).ravel()
    return Tile(values, bounds, float(frame.step[0] * scene.spacing[0]), level, unit)


@kernel
def _level(values: np.ndarray, inside: np.ndarray) -> tuple[float, float]:
    found = np.empty(len(inside), np.float32)
    for i in range(len(inside)):  # an insertion sort, because numba takes seconds to compile a median
        row, column = int(inside[i, 0] + 0.5), int(inside[i, 1] + 0.5)
        value, k = values[min(max(row, 0), SIDE - 1), min(max(column, 0), SIDE - 1)], i
        while k and found[k - 1] > value:
            found[k], k = found[k - 1], k - 1
        found[k] = value
    level, total = found[len(found) // 2], np.float32(0)
    for y in range(8, SIDE - 8):
        for x in range(8, SIDE - 8):
            total += np.sqrt(abs(values[y, x] - level))
    unit = (total / (SIDE - 16) ** 2) ** 2
    gain = np.float32(1 / unit if unit > 1e-35 else 0)
    flat = values.reshape(-1)
    for i in range(SIDE * SIDE):
        flat[i] = min(max((flat[i] - level) * gain, np.float32(-1e4)), np.float32(1e4))
    return level, float(unit)


@kernel
def gather(values: np.ndarray, y: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with a tile's values at the points (y, x), bilinearly. All four are 2D and float32.

    It is `raster.sample` for many points, split into a loop that vectorises and one that cannot.
    """
    flat, rows, columns, target = values.reshape(-1), y.reshape(-1), x.reshape(-1), out.reshape(-1)
    cells, across = np.empty(len(rows), np.uint32), np.empty(len(rows), np.float32)
    last = np.float32(SIDE - 1.001)
    for i in range(len(rows)):
        v, u = min(max(rows[i], np.float32(0)), last), min(max(columns[i], np.float32(0)), last)
        row, column = np.floor(v), np.floor(u)
        cells[i], target[i], across[i] = np.int32(row * np.float32(SIDE) + column), v - row, u - column
    for i in range(len(rows)):
        at, share = np.int64(cells[i]), across[i]
        upper = flat[at] + share * (flat[at + 1] - flat[at])
        lower = flat[at + SIDE] + share * (flat[at + SIDE + 1] - flat[at + SIDE])
        target[i] = upper + target[i] * (lower - upper)
