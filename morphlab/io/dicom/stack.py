"""Sorting frames into time and space, and the grid that they form."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..checks import note
from ..resample import lattice_of, resample_slices
from .frames import Frame
from .order import in_order, is_timed

ROUNDING = 0.06  # mm: positions may be written with one decimal


@dataclass(frozen=True, repr=False)
class Stack:
    """Frames in the order of a (t, z) array, and where they lie."""

    frames: list[Frame]
    affine: np.ndarray
    offsets: np.ndarray  # of each slice from the first: columns, rows, and mm along the normal
    calibrated: bool
    upright_and_even: bool = True
    frame_time: float | None = None
    places: np.ndarray | None = None  # each slice's z, in a mask that leaves some out


def arrange(path: Path, frames: list[Frame], resample: bool, labels: bool) -> Stack:
    """Sort by position along the slice normal, then by time.

    Gaps are refused, unless they are to be resampled, or are the empty slices of `labels`.
    """
    first = frames[0]
    axes, affine = _axes(first)
    if not first.position:
        if len({frame.fields.number("InStackPositionNumber") for frame in frames[: first.count]}) > 1:
            raise InputError(
                f"{path} has slices (InStackPositionNumber) but not their positions; export it again"
            )
        if first.count > 1 or is_timed(frames):
            (frames,), frame_time = in_order(path, [frames])
            return Stack(frames, affine, np.zeros((1, 3)), bool(first.spacing), True, frame_time)
        return _unplaced(path, frames, labels)

    slices, frame_time = in_order(path, _by_position(path, frames, axes[:, 2]))
    positions = np.array([[frame.position for frame in frames] for frames in slices])
    affine[:3, 3] = positions[0, 0]
    local = (positions[:, 0] - positions[0, 0]) @ axes
    steps = [np.diff(local[:, 2]).min(initial=np.inf), *_steps(first)] if labels else []
    places = lattice_of(local[:, 2], steps, ROUNDING)
    counts = np.arange(len(local)) if places is None else places
    step = local[-1] / counts[-1] if len(local) > 1 else np.array([0, 0, first.thickness])
    tolerance = min(max(ROUNDING, step[2] / 100), step[2] / 5)
    if np.abs(positions - positions[:, :1]).max() > tolerance:
        raise InputError(f"{path} has images side by side in one plane; put each stack in its own folder")
    off_line = np.abs(local - counts[:, None] * step).max(axis=0) > tolerance
    if off_line.any() and not resample:
        gaps = np.diff(local[:, 2])
        odd = int(np.abs(gaps - np.median(gaps)).argmax())
        cause = "has slices that are shifted sideways against each other"
        if off_line[2]:
            cause = (
                f"has missing or uneven slices: gaps run from {gaps.min():.4g} to {gaps.max():.4g} mm "
                f"(see {slices[odd][0].path.name} and {slices[odd + 1][0].path.name})"
            )
        raise InputError(
            f"{path} {cause}; restore the series, or interpolate with resample=True (or --resample)"
        )
    tilted = np.abs(local[-1, :2]).max() > max(tolerance, min(first.spacing, default=0) / 10)
    affine[:3, 2] = axes @ (step if tilted else (0, 0, step[2]))
    offsets = local / (*(first.spacing[::-1] or (1, 1)), 1)
    stacked = [frame for phase in zip(*slices, strict=True) for frame in phase]
    regular = not (tilted or off_line.any())
    return Stack(stacked, affine, offsets, bool(first.spacing), regular, frame_time, places)


def sparse_grid(path: Path, frames: list[Frame]) -> tuple[np.ndarray, list[int], bool]:
    """For a SEG: its affine, each frame's z, and whether the file declares the step along z."""
    first = frames[0]
    axes, affine = _axes(first)
    if not all(frame.position for frame in frames):
        return affine, [0] * len(frames), False
    if np.ptp([frame.orientation + frame.spacing for frame in frames], axis=0).max() > 1e-3:
        raise InputError(f"{path} has frames that are not parallel; export each stack apart")
    positions = np.array([frame.position for frame in frames])
    heights = positions @ axes[:, 2]
    runs = _runs(path, heights, first)
    heights, corners = heights[[run[0] for run in runs]], positions[[run[0] for run in runs]]
    finer = np.diff(heights).min(initial=np.inf) / np.arange(1, 65)
    places = lattice_of(heights - heights[0], [*_steps(first), *finer], ROUNDING)
    if places is None:
        raise InputError(
            f"{path} has unevenly spaced slices, which lie on no grid; export it on an even scan"
        )
    slices = np.empty(len(frames), int)
    for run, place in zip(runs, places, strict=True):
        slices[run] = place
    affine[:3, 3] = corners[0]
    if len(runs) > 1:
        affine[:3, 2] = (corners[-1] - corners[0]) / places[-1]
    if np.abs(positions - corners[0] - slices[:, None] * affine[:3, 2]).max() > 4 * ROUNDING:
        raise InputError(f"{path} has frames that are shifted sideways against each other; export it again")
    declared = abs(first.fields.number("SpacingBetweenSlices"))
    return affine, slices.tolist(), bool(np.isclose(affine[:3, 2] @ axes[:, 2], declared, rtol=0.02))


def _steps(frame: Frame) -> list[float]:
    return [abs(frame.fields.number(name)) for name in ("SpacingBetweenSlices", "SliceThickness")]


def _axes(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The directions of x, y and the slice normal as columns, without rounding; and an affine."""
    axes, affine = np.eye(3), np.eye(4)
    if frame.orientation:
        along, down = np.reshape(frame.orientation, (2, 3))
        given = np.column_stack([along, down, np.cross(along, down)])
        if not np.allclose(given.T @ given, np.eye(3), atol=0.02):
            raise InputError(f"{frame.path} has a damaged ImageOrientationPatient; export it again")
        left, _, right = np.linalg.svd(given)
        axes = left @ right
    affine[:3, :3] = axes * (*(frame.spacing[::-1] or (1, 1)), frame.thickness)
    return axes, affine


def _unplaced(path: Path, frames: list[Frame], labels: bool) -> Stack:
    frames = sorted(frames, key=lambda frame: frame.number)
    numbers = np.array([int(frame.number - frames[0].number) for frame in frames])
    if (np.diff(numbers) < 1).any() or (numbers[-1] >= len(frames) and not labels):
        raise InputError(
            f"{path} has slices with no position, and missing or repeated instance numbers; "
            "restore the series, or open one file"
        )
    note(f"{path.name} has no slice positions: it is stacked by instance number, and left uncalibrated")
    return Stack(frames, np.eye(4), np.outer(numbers, (0, 0, 1)), False, places=numbers)


def _runs(path: Path, heights: np.ndarray, frame: Frame) -> list[np.ndarray]:
    """The indices of the frames at each height, ascending."""
    if not np.isfinite(heights).all():
        raise InputError(f"{path} has a damaged ImagePositionPatient; export it again")
    order = np.argsort(heights)
    return np.split(order, 1 + np.flatnonzero(np.diff(heights[order]) > min((0.1, *frame.spacing)) / 5))


def _by_position(path: Path, frames: list[Frame], normal: np.ndarray) -> list[list[Frame]]:
    runs = _runs(path, np.array([frame.position for frame in frames]) @ normal, frames[0])
    slices = [[frames[index] for index in sorted(run)] for run in runs]
    fewest, most = min(slices, key=len), max(slices, key=len)
    if len(fewest) != len(most):
        raise InputError(
            f"{path} has missing or repeated images: {len(most)} at the position of {most[0].path.name}, but "
            f"{len(fewest)} at that of {fewest[0].path.name}; restore missing files, or move extra ones"
        )
    return slices


def resampled(path: Path, values: np.ndarray, stack: Stack, nearest: bool) -> tuple[np.ndarray, np.ndarray]:
    """A (t, z, y, x) array on an even, upright grid, and its affine."""
    offsets = stack.offsets
    if stack.places is not None:  # the empty slices lie in line with the others
        offsets = np.transpose([np.interp(range(values.shape[1]), stack.places, part) for part in offsets.T])
    values, corner, step = resample_slices(path, values, offsets, nearest)
    affine = stack.affine.copy()
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    affine[:3, 2] = step * normal / np.linalg.norm(normal)
    affine[:3, 3] += affine[:3, :2] @ corner
    return values, affine
