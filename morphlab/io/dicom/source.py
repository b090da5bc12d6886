"""Which DICOM files an image was read from, since SEG and RTSTRUCT refer to them.

An image holds no identifier and no path. Its coordinate ``dicom`` is a key to what this process remembers.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from ...errors import InputError
from .frames import Frame


@dataclass(frozen=True, repr=False)
class Plane:
    """A frame of a file."""

    path: Path
    series: str
    instance: str
    index: int


@dataclass(frozen=True, repr=False)
class Source:
    """`planes` are by t and z, and `size` is their rows and columns."""

    planes: list[list[Plane]]
    size: tuple[int, int]
    frame_of_reference: str
    placed: bool


_sources: dict[str, Source] = {}


def remember(frames: list[Frame], depth: int) -> dict[str, str]:
    """The coordinate for an image of `frames`, which are by t and then by z, of which there are `depth`."""
    planes = [Plane(frame.path.absolute(), frame.series, frame.instance, frame.index) for frame in frames]
    first = frames[0]
    key = hashlib.sha256(repr([(plane.instance, plane.index) for plane in planes]).encode())
    key.update(bytes(planes[0].path))  # some anonymisers give every file the same UID
    _sources[name := key.hexdigest()[:16]] = Source(
        [planes[start : start + depth] for start in range(0, len(planes), depth)],
        first.size[:2],
        first.fields.text("FrameOfReferenceUID"),
        bool(first.position),
    )
    return {"dicom": name}


def source_of(image: xr.DataArray) -> Source | None:
    return _sources.get(str(image.coords["dicom"].values)) if "dicom" in image.coords else None


def phase_of(path: Path, references: set[tuple[str, int]], like: xr.DataArray) -> int | None:
    """The t in its series of the images that a mask refers to by UID and frame, if `like` is of a cine."""
    source = source_of(like)
    if source is None or len(source.planes) == 1:
        return None
    phases = [
        t
        for t, planes in enumerate(source.planes)
        if any((plane.instance, plane.index) in references for plane in planes)
    ]
    if len(phases) > 1:
        raise InputError(f"{path} is drawn on {len(phases)} frames of a cine; export a file for each frame")
    return phases[0] if phases else None
