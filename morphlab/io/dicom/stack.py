"""Sorting frames into time and space, and the grid that they form."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..checks import note
from ..resample import resample_slices
from .frames import Frame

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


def arrange(path: Path, frames: list[Frame], resample: bool) -> Stack:
    """Sort by position along the slice normal, then by time. Refuse gaps unless they are to be resampled."""
    first = frames[0]
    frames = sorted(frames, key=lambda frame: (frame.moment, frame.number, frame.index))
    axes = _axes(path, first)
    affine = np.eye(4)
    affine[:3, :3] = axes * (*(first.spacing[::-1] or (1, 1)), first.thickness)
    if not first.position:
        if first.count > 1 or len(frames) == 1 or _frame_time([frames]):
            return Stack(frames, affine, np.zeros((1, 3)), bool(first.spacing), True, _frame_time([frames]))
        return _unplaced(path, frames)

    slices = _by_position(path, frames, axes[:, 2])
    positions = np.array([[frame.position for frame in frames] for frames in slices])
    affine[:3, 3] = positions[0, 0]
    local = (positions[:, 0] - positions[0, 0]) @ axes
    step = local[-1] / (len(local) - 1) if len(local) > 1 else np.array([0, 0, first.thickness])
    tolerance = min(max(ROUNDING, step[2] / 100), step[2] / 5)
    if np.abs(positions - positions[:, :1]).max() > tolerance:
        raise InputError(f"{path} has images side by side in one plane; put each stack in its own folder")
    off_line = np.abs(local - np.arange(len(local))[:, None] * step).max(axis=0) > tolerance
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
    in_order = [frame for phase in zip(*slices, strict=True) for frame in phase]
    regular = not (tilted or off_line.any())
    return Stack(in_order, affine, offsets, bool(first.spacing), regular, _frame_time(slices))


def _axes(path: Path, frame: Frame) -> np.ndarray:
    """The directions of x, y and the slice normal as columns, with the header's rounding taken out."""
    if not frame.orientation:
        return np.eye(3)
    along, down = np.reshape(frame.orientation, (2, 3))
    given = np.column_stack([along, down, np.cross(along, down)])
    if not np.allclose(given.T @ given, np.eye(3), atol=0.02):
        raise InputError(f"{frame.path} has a damaged ImageOrientationPatient; export {path.name} again")
    left, _, right = np.linalg.svd(given)
    return left @ right


def _unplaced(path: Path, frames: list[Frame]) -> Stack:
    numbers = np.sort([frame.number for frame in frames])
    if (np.diff(numbers) != 1).any():
        raise InputError(
            f"{path} has slices with no position, and missing or repeated instance numbers; "
            "restore the series, or open one file"
        )
    note(f"{path.name} has no slice positions: it is stacked by instance number, and left uncalibrated")
    return Stack(
        sorted(frames, key=lambda frame: frame.number), np.eye(4), np.outer(numbers, (0, 0, 1)), False
    )


def _by_position(path: Path, frames: list[Frame], normal: np.ndarray) -> list[list[Frame]]:
    heights = np.array([frame.position for frame in frames]) @ normal
    if not np.isfinite(heights).all():
        raise InputError(f"{path} has a damaged ImagePositionPatient; export it again")
    order = np.argsort(heights)
    apart = min((0.1, *frames[0].spacing)) / 5
    runs = np.split(order, 1 + np.flatnonzero(np.diff(heights[order]) > apart))
    slices = [[frames[index] for index in sorted(run)] for run in runs]
    fewest, most = min(slices, key=len), max(slices, key=len)
    if len(fewest) != len(most):
        raise InputError(
            f"{path} has missing or repeated images: {len(most)} at the position of {most[0].path.name}, but "
            f"{len(fewest)} at that of {fewest[0].path.name}; restore missing files, or move extra ones"
        )
    if len({frame.moment for frame in most}) < len(most) and most[0].count == 1:
        note(f"{path.name} repeats each position without telling the time; t follows the instance numbers")
    return slices


def _frame_time(slices: list[list[Frame]]) -> float | None:
    """The usual interval in seconds. It differs a little between slices, as the heart rate does."""
    intervals = np.diff([[frame.milliseconds for frame in frames] for frames in slices])
    return float(np.median(intervals)) / 1000 if intervals.size and (intervals > 0).all() else None


def resampled(path: Path, values: np.ndarray, stack: Stack, nearest: bool) -> tuple[np.ndarray, np.ndarray]:
    """A (t, z, y, x) array on an even, upright grid, and its affine."""
    values, corner, step = resample_slices(path, values, stack.offsets, nearest)
    affine = stack.affine.copy()
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    affine[:3, 2] = step * normal / np.linalg.norm(normal)
    affine[:3, 3] += affine[:3, :2] @ corner
    return values, affine
