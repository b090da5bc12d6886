"""Older multi-frame files (loops, doses, nuclear medicine), which describe their frames in lists."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from .fields import Fields, Numbers

SLOTS = ("PhaseVector", "TimeSliceVector", "TimeSlotVector")
KINDS = {
    "EnergyWindowVector": "energy window",
    "DetectorVector": "detector",
    "RRIntervalVector": "R-R window",
}
KEYWORDS = (
    *SLOTS,
    *KINDS,
    "SliceVector",
    "SliceLocationVector",
    "GridFrameOffsetVector",
    "AngularViewVector",
)


@dataclass(frozen=True)
class Listed:
    """What the lists say of one frame."""

    height: float | None = None  # mm along the normal
    elapsed: float | None = None  # ms
    slot: Numbers = ()  # its place in time
    kinds: tuple[str, ...] = ()  # frames of different kinds are different images


def listed(path: Path, top: Fields, count: int) -> list[Listed]:
    """An entry for each of the file's frames."""
    lists = {name: found for name in (*KEYWORDS, "FrameTimeVector") if (found := top.numbers(name))}
    for name, numbers in lists.items():
        if len(numbers) != count and name != "FrameTimeVector":
            raise InputError(f"{path} has {count} frames but a {name} of {len(numbers)}; export it again")
    if len(set(lists.get("AngularViewVector", ()))) > 1:
        raise InputError(f"{path} holds projections (AngularViewVector), not slices; open the reconstruction")
    intervals = lists.get("FrameTimeVector") or (top.number("FrameTime"),) * count
    elapsed = np.cumsum(intervals).tolist() if len(intervals) == count and any(intervals) else None
    slots = [lists[name] for name in SLOTS if name in lists]
    kinds = {word: lists[name] for name, word in KINDS.items() if len(set(lists.get(name, ()))) > 1}
    heights = _heights(path, top, lists, count, slices=not (any(intervals) or slots or kinds))
    return [
        Listed(
            heights[index] if heights else None,
            elapsed[index] if elapsed else None,
            tuple(numbers[index] for numbers in slots),
            tuple(f"{word} {numbers[index]:g}" for word, numbers in kinds.items()),
        )
        for index in range(count)
    ]


def _heights(
    path: Path, top: Fields, lists: dict[str, Numbers], count: int, slices: bool
) -> list[float] | None:
    """Frames that no list places are `slices` only if nothing else tells them apart."""
    if offsets := lists.get("GridFrameOffsetVector") or lists.get("SliceLocationVector"):
        return [offset - offsets[0] for offset in offsets]
    step = top.number("SpacingBetweenSlices")
    if len(set(numbers := lists.get("SliceVector", ()))) > 1:
        if not (step := step or top.number("SliceThickness")):
            raise InputError(f"{path} has a SliceVector but no SpacingBetweenSlices; export it again")
        return [step * (number - 1) for number in numbers]
    return [step * index for index in range(count)] if step and slices else None
