"""Putting the frames of each position in order, by the attributes that tell them apart."""

import re
from collections.abc import Callable
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..checks import note
from .fields import Numbers
from .frames import Frame

DAY = 86_400_000  # ms
Slices = list[list[Frame]]  # for each position, its frames


def _numbers(*keywords: str, scale: float = 1) -> Callable[[Frame], Numbers]:
    return lambda frame: tuple(scale * n for n in next(filter(None, map(frame.fields.numbers, keywords)), ()))


def _trigger(frame: Frame) -> Numbers:
    delay = _numbers("NominalCardiacTriggerDelayTime", "TriggerTime")(frame)
    return delay if frame.elapsed is None else (sum(delay[:1]) + frame.elapsed,)


def _acquired(frame: Frame) -> Numbers:
    """Milliseconds from the start of the calendar or, without a date, of the day."""
    text = frame.fields.text
    whole = text("FrameReferenceDateTime") or text("FrameAcquisitionDateTime")
    day, time = text("AcquisitionDate"), text("AcquisitionTime")
    if whole := whole or (not time and text("AcquisitionDateTime")) or "":
        day, time = whole[:8], whole[8:]
    if not (found := re.match(r"(\d\d):?(\d\d)?:?(\d\d(?:\.\d+)?)?", time)):
        return ()
    hours, minutes, seconds = map(float, found.groups("0"))
    try:
        days = date.fromisoformat(day).toordinal()
    except ValueError:  # absent, or blanked by an anonymiser
        days = 0
    return (days * DAY + 1000 * (3600 * hours + 60 * minutes + seconds),)


# Most trusted first.
KEYS: dict[str, Callable[[Frame], Numbers]] = {
    "time index": lambda f: f.slot or _numbers("TemporalPositionIndex", "TemporalPositionIdentifier")(f),
    "dimension index": _numbers("DimensionIndexValues"),
    "phase": _numbers("NominalPercentageOfCardiacPhase", "NominalPercentageOfRespiratoryPhase"),
    "trigger": _trigger,
    "time offset": lambda f: _numbers("TemporalPositionTimeOffset", scale=1000)(f),
    "reference time": _numbers("FrameReferenceTime"),
    "b-value": _numbers("DiffusionBValue"),
    "echo time": _numbers("EchoTime"),
    "acquisition time": _acquired,
    "acquisition number": _numbers("FrameAcquisitionNumber", "AcquisitionNumber"),
    "inversion time": _numbers("InversionTime"),
}
TIMES = ("trigger", "time offset", "reference time", "acquisition time")  # in ms
SHARED = ("time index", "b-value")  # which every position must have the same values of
NOT_TIME = ("b-value", "echo time", "inversion time")
# For frames that no one attribute tells apart, as in a cine that was acquired twice.
NESTED = ("time index", "dimension index", "acquisition number", "phase", "trigger", *NOT_TIME, *TIMES[1:])


def moment(frame: Frame) -> tuple[Numbers, ...]:
    """All that may tell a frame from another at its position."""
    return tuple(key(frame) for key in KEYS.values())


def is_timed(frames: list[Frame]) -> bool:
    """Whether frames without a position are a sequence in time."""
    return any(_distinct(_table([frames], name)) for name in ("time index", "phase", "trigger"))


def in_order(path: Path, slices: Slices) -> tuple[Slices, float | None]:
    """Each position's frames in the order of t, and the usual interval in seconds if that is time."""
    if len(slices[0]) == 1:
        return slices, None
    table = cache(lambda name: _table(slices, name))
    # In a perfusion series the trigger only wavers from beat to beat, and does not count the frames.
    names = sorted(KEYS, key=lambda name: name == "trigger" and not _even(np.sort(table(name)), 0.5))
    if name := next((name for name in names if _distinct(table(name))), None):
        order = np.argsort(table(name))
    else:
        order = _nested(path, slices, [table(name) for name in NESTED])

    def along_t(name: str) -> np.ndarray:
        return np.take_along_axis(table(name), order, axis=1)

    for shared in SHARED:
        if np.ptp(values := along_t(shared), axis=1).any() and np.ptp(values, axis=0).any():
            raise InputError(f"{path} has slices that differ in their {shared}; restore the missing images")
    ordered = [[frames[place] for place in places] for frames, places in zip(slices, order, strict=True)]
    if varied := [other for other in NOT_TIME if np.ptp(table(other), axis=1).all()]:
        note(f"{path.name}: the images along t differ in their {varied[0]}")
        return ordered, None
    for clock in sorted(TIMES, key=lambda clock: clock != name):
        # A cine's interval differs between slices, as the heart rate does.
        if _even(along_t(clock), np.inf if clock == "trigger" else 0.1):
            return ordered, float(np.median(np.diff(along_t(clock)))) / 1000
    return ordered, None


def _table(slices: Slices, name: str) -> np.ndarray:
    """A number for each position and frame; all zero unless every frame has the attribute."""
    values = [[KEYS[name](frame) for frame in frames] for frames in slices]
    found = {value for row in values for value in row}
    if () in found:
        return np.zeros((len(slices), len(slices[0])))
    ranks = {value: rank for rank, value in enumerate(sorted(found))}
    several = max(map(len, found)) > 1
    table = np.array([[ranks[value] if several else value[0] for value in row] for row in values], float)
    if name == "acquisition time" and table.max() < DAY and np.ptp(table) > DAY / 2:  # past midnight
        table[table < DAY / 2] += DAY
    return table


def _distinct(table: np.ndarray) -> bool:
    return bool((np.diff(np.sort(table)) > 0).all())


def _even(table: np.ndarray, slack: float) -> bool:
    """Whether each row rises, in steps that differ by no more than `slack` times the least."""
    steps = np.diff(table)
    return bool((steps > 0).all() and (np.ptp(steps, axis=1) <= slack * steps.min(axis=1)).all())


def _nested(path: Path, slices: Slices, tables: list[np.ndarray]) -> np.ndarray:
    """The order by all the tables and, where they tie, by instance numbers that count alike everywhere."""
    numbers = np.array([[frame.number for frame in frames] for frames in slices])
    stored = np.array([[frame.index for frame in frames] for frames in slices])
    order = np.lexsort([stored, numbers, *reversed(tables)])
    tied = ~np.diff([np.take_along_axis(table, order, axis=1) for table in tables]).any(axis=0)
    if not tied.any():
        return order
    steps = np.diff(np.take_along_axis(numbers, order, axis=1))
    if len(slices) == 1 and len({frame.path for frame in slices[0]}) == 1:
        note(f"{path.name} does not say what its frames are; they are along t, in the order stored")
    elif steps[tied].all() and (steps == steps[0]).all():
        note(f"{path.name} repeats each position without telling the time; t follows the instance numbers")
    else:
        raise InputError(
            f"{path} has {len(slices[0])} images at each position, and no time, dimension index, acquisition "
            "or instance number that puts them in order; export it again with those attributes"
        )
    return order
