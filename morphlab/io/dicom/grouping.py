"""Which frames belong together, and which of those groups the user means."""

import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

from ...errors import InputError
from ..checks import note
from ..series import Choice, choose
from .fields import Fields
from .frames import Frame, Outline, Unusable
from .order import moment

SAME_DIRECTION = 5e-4  # cosines and spacings are often rounded to four decimals
STILLS = ("US", "CR", "DX", "MG", "XA", "RF")  # whose files are separate pictures, not slices


def choose_frames(path: Path, frames: list[Frame], unusable: list[Unusable], series: Choice) -> list[Frame]:
    """The frames of the chosen series, after checking that none of its files is damaged."""
    if not frames:
        _check_complete([], [], unusable)
        return []
    groups = _named(_without_localisers(path, _split(_without_copies(frames))))
    descriptions = {name: _describe(group) for name, group in groups.items()}
    if isinstance(series, str) and "," in series and not _matches(groups, series):
        series = [part.strip() for part in series.split(",")]
    chosen = []
    for wanted in series if isinstance(series, list | tuple | range) and series else [series]:
        names = _matches(groups, str(wanted))
        chosen.append(choose(path, descriptions, names[0] if len(names) == 1 else wanted))
    if len({_key(groups[name][0])[1:] for name in chosen}) > 1 or not all(
        _parallel(groups[name][0], groups[chosen[0]][0]) for name in chosen
    ):
        raise InputError(f"{path}: series {', '.join(chosen)} differ in size, direction or echo; choose one")
    wanted_frames = [frame for name in dict.fromkeys(chosen) for frame in groups[name]]
    _check_complete(wanted_frames, frames, unusable)
    if "MOSAIC" in wanted_frames[0].image_type:
        raise InputError(f"{path} is a Siemens mosaic (many slices in one picture); convert it with dcm2niix")
    return wanted_frames


def choose_outline(
    path: Path, outlines: list[Outline], frames: list[Frame], series: Choice, labels: bool | None
) -> Outline | None:
    """The SEG or RTSTRUCT that is meant, if one is. Beside a scan, they are passed over unless asked for."""
    numbers = {f"{frame.fields.number('SeriesNumber', default=1):.0f}" for frame in frames if outlines}
    named = {str(file.path.relative_to(path) if path.is_dir() else path.name): file for file in outlines}
    if series is not None and str(series) not in numbers:
        matches = [
            file
            for name, file in named.items()
            if str(series) in (name, file.fields.text("SeriesNumber")) or _is_called(file.fields, str(series))
        ]
        if len(matches) == 1:
            return matches[0]
    if outlines and (not frames or (labels and series is None)):
        return named[choose(path, {name: file.kind for name, file in named.items()}, series)]
    return None


def _without_copies(frames: list[Frame]) -> list[Frame]:
    # Not by UID alone: some anonymisers give every file the same one.
    alike: defaultdict[Any, list[Frame]] = defaultdict(list)
    for frame in frames:
        name = frame.instance if frame.instance and (frame.position or frame.number) else frame.path
        place = (frame.index, frame.position, frame.orientation, frame.number)
        alike[name, frame.series, frame.size, frame.contrast, place].append(frame)
    return [
        frame
        for group in alike.values()
        for frame in (group if len(group) == 1 else {moment(one): one for one in reversed(group)}.values())
    ]


def _key(frame: Frame) -> tuple[Any, ...]:
    alone = not frame.position and (frame.count > 1 or frame.modality in STILLS)
    return (
        frame.series,
        frame.size,
        frame.contrast,
        len(frame.spacing),
        bool(frame.position),
        alone and frame.path,
    )


def _parallel(one: Frame, other: Frame) -> bool:
    pairs = zip(one.orientation + one.spacing, other.orientation + other.spacing, strict=True)
    return all(abs(a - b) < SAME_DIRECTION for a, b in pairs)


def _split(frames: list[Frame]) -> list[list[Frame]]:
    by_key: defaultdict[Any, list[list[Frame]]] = defaultdict(list)
    for frame in frames:
        groups = by_key[_key(frame)]
        group = next((group for group in groups if _parallel(group[0], frame)), None)
        if group is None:
            groups.append([frame])
        else:
            group.append(frame)
    return [group for groups in by_key.values() for group in groups]


def _without_localisers(path: Path, groups: list[list[Frame]]) -> list[list[Frame]]:
    """Leave out a picture that a scanner files with a stack to show where the stack lies."""
    stacks = {group[0].series: group[0] for group in groups if len(group) > 2 and group[0].position}

    def is_localiser(frame: Frame) -> bool:
        if frame.series not in stacks:
            return False
        if "LOCALIZER" in frame.image_type or not frame.position:
            return "LOCALIZER" in frame.image_type
        normals = [np.cross(f.orientation[:3], f.orientation[3:]) for f in (frame, stacks[frame.series])]
        return bool(abs(normals[0] @ normals[1]) < 0.9)

    kept = [group for group in groups if len(group) > 1 or not is_localiser(group[0])]
    if len(kept) < len(groups):
        note(f"{path.name}: a localiser inside a series was left out")
    return kept


def _named(groups: list[list[Frame]]) -> dict[str, list[Frame]]:
    """Groups by series number, with letters where they share one."""

    def number(group: list[Frame]) -> int:
        return int(Fields(group[0].dataset).number("SeriesNumber", default=1))

    totals, seen, named = Counter(map(number, groups)), Counter[int](), {}
    for group in sorted(groups, key=lambda g: (number(g), -len(g), min(f.number for f in g), g[0].series)):
        rounds, letter = divmod(seen[number(group)], 26)
        suffix = f"{ascii_lowercase[letter]}{rounds or ''}" if totals[number(group)] > 1 else ""
        named[f"{number(group)}{suffix}"] = group
        seen[number(group)] += 1
    return named


def _matches(groups: dict[str, list[Frame]], wanted: str) -> list[str]:
    if wanted in groups:
        return [wanted]
    return [name for name, (first, *_) in groups.items() if _is_called(first.fields, wanted)]


def _is_called(fields: Fields, wanted: str) -> bool:
    """By its series' UID or description. An accent may be typed with its letter, or after it."""
    names = (fields.text("SeriesInstanceUID"), fields.text("SeriesDescription"))
    return unicodedata.normalize("NFC", wanted) in (unicodedata.normalize("NFC", name) for name in names)


def _describe(group: list[Frame]) -> str:
    """Only numbers and fixed words: a series' own description is free text, and may name the patient."""
    first = group[0]
    words = [
        first.modality,
        f"{len(group)} image{'s' * (len(group) > 1)} of {first.size[0]} x {first.size[1]}",
    ]
    if first.position:
        normal = np.abs(np.cross(first.orientation[:3], first.orientation[3:]))
        words.append(("sagittal", "coronal", "axial")[normal.argmax()] if normal.max() > 0.9 else "oblique")
        places = len({tuple(round(value, 2) for value in frame.position) for frame in group})
        words.append(f"{places} position{'s' * (places > 1)}, {first.thickness:g} mm thick")
    if first.contrast[0] > 1:
        words.append(f"echo {first.contrast[0]:g}")
    return ", ".join([*words, *sorted(first.contrast[1])])


def _check_complete(chosen: list[Frame], frames: list[Frame], unusable: list[Unusable]) -> None:
    """Refuse a damaged file that may be one of the chosen series. A lost end slice would leave no gap."""
    if not unusable:
        return

    def pattern(path: Path) -> tuple[Path, str]:
        return path.parent, re.sub(r"\d+", "0", path.name)

    others = {frame.series for frame in frames} - {frame.series for frame in chosen}
    patterns = {pattern(frame.path) for frame in chosen}
    folders = {folder for folder, _ in patterns}
    for file in unusable:
        if file.error and file.series not in others and (not chosen or file.path.parent in folders):
            raise file.error
        if not file.is_dicom and pattern(file.path) in patterns:
            raise InputError(
                f"{file.path} is named like a slice, but is truncated or not DICOM; copy it again"
            )
