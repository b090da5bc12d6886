"""DICOM SEG. highdicom writes it. It is read like any enhanced image, which forgives incomplete headers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pydicom
import xarray as xr
from pydicom.uid import generate_uid

from ... import __version__
from ...errors import InputError
from ...image import build_image
from ..checks import note
from ..structures import Structure, Wanted, chosen, hex_of, labels_in, painted, tidied
from .fields import Fields
from .frames import Frame, frames_of
from .pixels import decode
from .source import Plane
from .stack import sparse_grid

References = set[tuple[str, int]]  # a UID and a frame, from 0


def segments(dataset: pydicom.Dataset) -> list[Structure]:
    """The segments that a SEG lists, without the background that a label map may have."""
    found = []
    for item in Fields(dataset).items("SegmentSequence"):
        if number := int(item.number("SegmentNumber")):
            colour = _colour(item.numbers("RecommendedDisplayCIELabValue"))
            found.append(Structure(item.text("SegmentLabel"), number, colour))
    return tidied(found)


def _colour(lab: Sequence[float]) -> str:
    from highdicom.color import CIELabColor

    return hex_of(CIELabColor.from_dicom_value([*map(int, lab)]).to_rgb(clip=True)) if len(lab) == 3 else ""


def references_in(items: Sequence[Fields]) -> References:
    return {
        (item.text("ReferencedSOPInstanceUID"), int(item.number("ReferencedFrameNumber", default=1)) - 1)
        for item in items
    }


def read_seg(
    path: Path, dataset: pydicom.Dataset, wanted: Wanted
) -> tuple[xr.DataArray, list[Structure], References]:
    """The labels, on the least grid that holds the frames; the structures; and the images referred to."""
    top, frames = Fields(dataset), frames_of(path, dataset)
    kind, pixels = top.text("SegmentationType"), decode(frames[0], labels=True)
    numbers = [int(frame.fields.number("ReferencedSegmentNumber", default=1)) for frame in frames]
    held = labels_in(pixels) if kind == "LABELMAP" else sorted(set(numbers))
    known = segments(dataset)
    unlisted = [Structure("", label) for label in held if label not in {s.label for s in known}]
    structures = chosen(path, tidied([*known, *unlisted]), wanted)
    if kind == "FRACTIONAL":
        full = top.number("MaximumFractionalValue", default=255)
        if ((pixels > 0) & (pixels < full)).any():
            note(f"{path.name} holds fractions; a voxel counts as inside from one half up")
        pixels = pixels >= full / 2

    affine, slices, declared = sparse_grid(path, frames)
    used = defaultdict(list)
    for frame, number, z in zip(frames, numbers, slices, strict=True):
        used[0 if kind == "LABELMAP" else number].append((z, frame))
    mine = {s: used[0 if kind == "LABELMAP" else s.label] for s in structures}
    if any(len({z for z, _ in planes}) < len(planes) for planes in mine.values()):
        raise InputError(f"{path} has a segment twice in one slice, as for a cine; export each frame apart")
    parts = (
        (s, (z,), pixels[frame.index] == s.label if kind == "LABELMAP" else pixels[frame.index] != 0)
        for s, planes in mine.items()
        for z, frame in planes
    )
    values = painted(path, (max(slices) + 1, *pixels.shape[1:]), structures, parts)
    first = frames[0]
    labels = build_image(
        values,
        "zyx",
        affine if first.spacing else np.eye(4),
        calibrated=bool(first.spacing),
        header={"axes": 3, "sparse": "declared" if declared else "inferred"},
    )
    sources = [item for planes in mine.values() for _, frame in planes for item in _sources(frame)]
    return labels if first.position else labels[0], structures, references_in(sources)


def _sources(frame: Frame) -> list[Fields]:
    return Fields(*frame.fields.datasets[:-1]).items("SourceImageSequence")


def make_seg(
    values: np.ndarray,
    structures: Sequence[Structure],
    planes: Sequence[Plane],
    headers: Mapping[Path, pydicom.Dataset],
    affine: np.ndarray,
) -> pydicom.Dataset:
    """A binary SEG of (z, y, x) labels, without empty frames. Its segments are numbered from 1."""
    import highdicom as hd

    if [structure.label for structure in structures] != list(range(1, len(structures) + 1)):
        numbers = np.zeros(structures[-1].label + 1, np.min_scalar_type(len(structures)))
        numbers[[structure.label for structure in structures]] = range(1, len(structures) + 1)
        values = numbers[values]
    sources = list(headers.values())
    if (count := int(Fields(sources[0]).number("NumberOfFrames"))) > 1:
        stored = np.zeros((count, *values.shape[1:]), values.dtype)
        stored[[plane.index for plane in planes]] = values
        values = stored
    elif "ImagePositionPatient" in sources[0]:
        _complete(sources, affine)
    code = hd.sr.CodedConcept
    tissue = code("85756007", "SCT", "Tissue")
    family = code("123110", "DCM", "Artificial Intelligence")
    descriptions = [
        hd.seg.SegmentDescription(
            number,
            structure.name,
            tissue,
            tissue,
            "SEMIAUTOMATIC",
            hd.AlgorithmIdentificationSequence("morphlab", family, __version__),
            display_color=hd.color.CIELabColor.from_rgb(*structure.rgb),
        )
        for number, structure in enumerate(structures, 1)
    ]
    made = hd.seg.Segmentation(
        sources,
        values,
        "BINARY",
        descriptions,
        series_instance_uid=generate_uid(None),
        series_number=series_number(sources[0]),
        sop_instance_uid=generate_uid(None),
        instance_number=1,
        manufacturer="morphlab",
        manufacturer_model_name="morphlab",
        software_versions=__version__,
        device_serial_number="0",
        series_description="morphlab segmentation",
        specific_character_set="ISO_IR 192",
        omit_empty_frames=bool(values.any()),
    )
    made.ContentCreatorName = None  # which must be there, if only empty
    return made


def series_number(source: pydicom.Dataset) -> int:
    """One that the scanner has not used."""
    return 9000 + int(Fields(source).number("SeriesNumber")) % 1000


def _complete(sources: Sequence[pydicom.Dataset], affine: np.ndarray) -> None:
    """Give the slices what a SEG copies from them. Viewers lay it out by a spacing that scanners misstate."""
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    step = f"{abs(affine[:3, 2] @ normal) / np.linalg.norm(normal):.8g}"
    first = sources[0]
    first.SpacingBetweenSlices = step
    first.SliceThickness = first.get("SliceThickness") or step
    if not first.get("FrameOfReferenceUID"):
        for source in sources:
            source.FrameOfReferenceUID = frame_of_reference(first)


def frame_of_reference(source: pydicom.Dataset) -> str:
    """The scan's own or, where an anonymiser took it away, the same new one for every mask of the series."""
    return source.get("FrameOfReferenceUID") or generate_uid(entropy_srcs=[source.SeriesInstanceUID])
