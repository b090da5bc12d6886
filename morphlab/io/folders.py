"""Folders: listing their files, and stacking numbered 2D slices."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import build_image, grid_of
from .checks import check_size, note
from .resample import resample_slices, with_empty_slices
from .series import Choice, choose

MAX_FILES = 100_000
SLICE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".npy")


def files_under(folder: Path) -> list[Path]:
    """The files at any depth, except hidden ones, such as the ``._name`` shadows that macOS leaves."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        if len(files) > MAX_FILES:
            raise InputError(
                f"{folder} holds more than the limit of {MAX_FILES:,} files; name one scan's folder"
            )
    return [file for file in files if file.is_file()]


def read_slices(
    folder: Path,
    files: list[Path],
    read_one: Callable[[Path], xr.DataArray],
    series: Choice,
    labels: bool | None,
    resample: bool,
) -> xr.DataArray:
    """Stack the folder's numbered pictures along z, by ascending number."""
    numbered = _numbered(folder, files, series)
    numbers, paths = np.array(sorted(numbered)), [numbered[number] for number in sorted(numbered)]
    gaps = np.diff(numbers)
    uneven = gaps.min() != gaps.max()
    if uneven and not (resample or labels):
        before, after = paths[gaps.argmax()].name, paths[gaps.argmax() + 1].name
        raise InputError(
            f"{folder} has missing slices between {before} and {after}; restore them, "
            "or interpolate with resample=True (or --resample)"
        )
    first = read_one(paths[0])
    if set(first.dims) - {"c"} != {"y", "x"}:
        raise InputError(f"{folder} holds volumes, not slices; name one file, such as {paths[0].name}")
    check_size(folder, (len(paths), *first.shape), first.dtype.itemsize)
    values = np.empty((len(paths), *first.shape), first.dtype)
    for z, path in enumerate(paths):
        plane = (read_one(path) if z else first).data
        if plane.shape != first.shape:
            raise InputError(
                f"{path} has shape {plane.shape}, unlike {paths[0].name} with {first.shape}; save all slices "
                "alike or, if they have palettes, pass labels=True or labels=False"
            )
        values = values.astype(np.result_type(values, plane), copy=False)
        values[z] = plane
    if labels:
        values = with_empty_slices(folder, values[None], (numbers - numbers[0]) // np.gcd.reduce(gaps))[0]
    elif uneven:
        offsets = np.outer(numbers - numbers[0], (0.0, 0.0, 1.0))
        values = resample_slices(folder, values[None], offsets, nearest=False)[0][0]
    grid = grid_of(first)
    if grid.calibrated:
        note(f"{folder.name} does not give the distance between its slices, so it is left uncalibrated")
    return build_image(values, "zyxc"[: values.ndim], np.eye(4), calibrated=False, header=grid.header)


def pattern_of(file: Path) -> str:
    """What the slices of one stack have alike in their names."""
    return re.sub(r"\d+", "#", file.stem) + file.suffix.lower()


def _numbered(folder: Path, files: list[Path], series: Choice) -> dict[int, Path]:
    """The files of one naming pattern, by the number that varies among them."""
    by_pattern = defaultdict(list)
    for file in files:
        if file.parent == folder and file.suffix.lower() in SLICE_SUFFIXES:
            by_pattern[pattern_of(file)].append(file)
    counts = {pattern: f"{len(group)} files" for pattern, group in by_pattern.items() if len(group) > 1}
    if not counts:
        raise InputError(f"{folder} holds no DICOM image and no numbered slices; name the image's own file")
    group = by_pattern[choose(folder, counts, series)]
    columns = zip(*(map(int, re.findall(r"\d+", file.stem)) for file in group), strict=True)
    varying = [column for column in columns if len(set(column)) > 1]
    if not varying or len(set(varying[0])) < len(group):
        raise InputError(
            f"{folder}: the numbers in names such as {group[0].name} do not give one order of slices; "
            "put each stack in its own folder, or name one file"
        )
    return dict(zip(varying[0], group, strict=True))
