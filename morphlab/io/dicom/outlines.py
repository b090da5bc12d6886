"""What DICOM SEG and RTSTRUCT share: finding their scan, and the patient's identity that they carry."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
import xarray as xr

from ...errors import InputError
from ...image import aligned, grid_of, on_grid, ordered
from ..atomic import protect, save
from ..checks import FileNote, refusing
from ..marks import LABELS, mark, sealed
from ..structures import Structure, Wanted, listed, with_structures
from . import rtstruct, seg
from .fields import Fields
from .frames import Outline
from .source import Plane, Source, phase_of, source_of

MAX_NAME = 64  # bytes
# What a scan must have, if only empty. Anonymisers remove them.
REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *("AccessionNumber", "ReferringPhysicianName"),
)


def read_outlines(file: Outline, like: xr.DataArray | None, wanted: Wanted) -> xr.DataArray:
    """The structures of a SEG or an RTSTRUCT as a label image. An RTSTRUCT takes its grid from `like`."""
    path = file.path
    with refusing(path):
        dataset = pydicom.dcmread(path, force=True)
        protect([path])
        if file.kind == "SEG":
            _check_space(path, {Fields(dataset).text("FrameOfReferenceUID")}, like)
            found = seg.read_seg(path, dataset, wanted)
        elif like is None:
            raise InputError(
                f"{path} is an RTSTRUCT, whose contours have no grid; give their scan, as in ml.read(path, "
                f"like=scan). It holds {listed(rtstruct.regions(dataset))}"
            )
        else:
            _check_space(path, rtstruct.frames_of_reference(dataset), like)
            found = rtstruct.read_rtstruct(path, dataset, like, wanted)
    labels, structures, references = found
    if like is not None:
        labels = _in_phase(path, labels, phase_of(path, references, like), like)
    return with_structures(labels, structures)


def outline_structures(file: Outline) -> list[Structure]:
    """The structures that the file lists."""
    dataset = pydicom.dcmread(file.path, force=True, stop_before_pixels=True)
    return seg.segments(dataset) if file.kind == "SEG" else rtstruct.regions(dataset)


def _check_space(path: Path, spaces: set[str], like: xr.DataArray | None) -> None:
    source = None if like is None else source_of(like)
    if source and source.frame_of_reference and any(spaces) and source.frame_of_reference not in spaces:
        raise InputError(f"{path} was drawn on another scan: its FrameOfReferenceUID differs; open that scan")


def _in_phase(path: Path, labels: xr.DataArray, phase: int | None, like: xr.DataArray) -> xr.DataArray:
    """The labels in their own frame of a cine, with the other frames empty."""
    times = np.atleast_1d(like.coords.get("t", 0))
    if phase is not None and phase not in times:
        raise InputError(f"{path} was drawn on frame {phase} of the cine, which the image does not hold")
    if like.sizes.get("t", 1) == 1:
        return labels
    if phase is None:
        raise InputError(f"{path} refers to no frame of this cine; give one frame, as in scan.isel(t=0)")
    frame = aligned(labels, like.isel(t=0), str(path))
    return on_grid(np.multiply.outer(times == phase, frame), like)


def check_source(path: Path, kind: str, image: xr.DataArray) -> tuple[Source, list[Plane]]:
    """The series that a mask of `image` would refer to, and its planes at the mask's time."""
    source = source_of(image)
    if source is None:
        raise InputError(
            f"{path}: {kind} refers to a DICOM series, and this image was not read from one, or was "
            "resampled; open the series (for an array, pass it as like=), or use .seg.nrrd"
        )
    times = np.atleast_1d(image.coords.get("t", 0))
    if len(times) > 1 or ("t" not in image.coords and len(source.planes) > 1):
        raise InputError(f"{path}: {kind} holds one frame of a cine; write labels.isel(t=0), or use .nrrd")
    planes = source.planes[times[0]]
    if len({plane.series for plane in planes}) > 1:
        raise InputError(f"{path}: the scan joins several series, and {kind} refers to one; use .seg.nrrd")
    if kind == "RTSTRUCT" and not (source.placed and grid_of(image).calibrated):
        raise InputError(
            f"{path}: the scan has no position in the patient, which RTSTRUCT needs; use .seg.dcm"
        )
    if (np.abs(np.diag(grid_of(image).to_source)) != 1).any():
        raise InputError(f"{path}: the image is strided, and {kind} needs every pixel of the scan; use .nrrd")
    return source, planes


def write_outlines(path: Path, kind: str, labels: xr.DataArray, structures: Sequence[Structure]) -> None:
    """Save a label image as a SEG or an RTSTRUCT of the series that it lies on."""
    source, planes = check_source(path, kind, labels)
    for structure in structures:
        if len(structure.name.encode()) > MAX_NAME or "\\" in structure.name:
            raise InputError(
                f"{path}: DICOM takes {MAX_NAME} bytes of a name, and no backslash; rename {structure.name!r}"
            )
    grid = grid_of(labels)
    affine = grid.affine @ np.linalg.inv(grid.to_source)
    places = [np.atleast_1d(labels.coords[dim]) for dim in "zyx"]
    values, shape = ordered(labels).values.reshape([*map(len, places)]), (len(planes), *source.size)
    if not all(np.array_equal(at, np.arange(n)) for at, n in zip(places, shape, strict=True)):
        values, part = np.zeros(shape, labels.dtype), values
        values[np.ix_(*places)] = part  # which is slow, so the whole scan is spared it
    with _refused_by_library(path, kind):
        headers = _headers(path, planes)
        if kind == "SEG":
            dataset = seg.make_seg(values, structures, planes, headers, affine)
        else:
            dataset = rtstruct.make_rtstruct(values, structures, planes, headers, affine)
        dataset.preamble = mark(LABELS).encode().ljust(128, b"\0")
        file = io.BytesIO()
        dataset.save_as(file, enforce_file_format=True)
    save(path, sealed(file.getvalue()))
    message = f"{path.name} is DICOM {kind}, so it carries the patient's name, ID and study"
    warnings.warn(message, FileNote, stacklevel=3)


def _headers(path: Path, planes: Sequence[Plane]) -> dict[Path, pydicom.Dataset]:
    """The files' whole headers, which must still be those of the scan that was read."""
    headers: dict[Path, pydicom.Dataset] = {}
    for file, instance in {plane.path: plane.instance for plane in planes}.items():
        with refusing(file):
            header = headers[file] = pydicom.dcmread(file, force=True, stop_before_pixels=True)
        fields = Fields(header)
        if fields.text("SOPInstanceUID") != instance:
            raise InputError(f"{file} has changed since it was read; read the scan again")
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"):
            if not fields.text(keyword):
                raise InputError(f"{path}: the scan has no {keyword} to refer to; use .seg.nrrd")
    first = headers[planes[0].path]
    first.decode()  # so that the patient's name can be written in UTF-8, whatever it was in
    for keyword in REQUIRED:
        first.setdefault(keyword)
    return headers


@contextmanager
def _refused_by_library(path: Path, kind: str) -> Iterator[None]:
    """The libraries' warnings and errors are left out, because they quote the header."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except InputError:
            raise
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            raise InputError(
                f"{path}: the scan's header does not allow a standard {kind} ({type(error).__name__}); "
                "use .seg.nrrd"
            ) from None
