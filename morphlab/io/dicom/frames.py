"""From files to frames: what each 2D picture's header says of its place, time and scale."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.tag import BaseTag, Tag

from ...errors import InputError
from ..checks import check_size, note, refusing
from ..sniff import is_dicom

PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
# Nothing else is kept of a header. The UIDs and the description serve only to match; they are never shown.
KEYWORDS = f"""
    {" ".join(PIXELS + SPACINGS)} ExtendedOffsetTable ExtendedOffsetTableLengths
    SOPClassUID SOPInstanceUID SeriesInstanceUID SeriesNumber SeriesDescription Modality ImageType
    InstanceNumber AcquisitionNumber EchoNumbers TemporalPositionIdentifier TriggerTime FrameTime
    FrameTimeVector NominalPercentageOfCardiacPhase ImagePositionPatient ImageOrientationPatient
    SliceThickness SpacingBetweenSlices GridFrameOffsetVector DetectorInformationSequence
    SequenceOfUltrasoundRegions SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    Rows Columns NumberOfFrames SamplesPerPixel PhotometricInterpretation PlanarConfiguration BitsAllocated
    BitsStored HighBit PixelRepresentation RescaleSlope RescaleIntercept DoseGridScaling ModalityLUTSequence
"""
PALETTE = [0x00281100 + block + colour for block in (0, 0x100, 0x120) for colour in (1, 2, 3)]
TAGS = [*map(Tag, KEYWORDS.split()), *map(Tag, PALETTE)]
FUNCTIONAL_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameContentSequence"),
    *("PixelValueTransformationSequence", "CardiacSynchronizationSequence", "MREchoSequence"),
    *("MRImageFrameTypeSequence", "SegmentIdentificationSequence"),
)
MODALITIES = ("CT", "MR", "US", "PT", "NM", "CR", "DX", "MG", "XA", "RF", "OPT", "IVUS", "SEG", "RTDOSE")
COMPONENTS = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY", "WATER", "FAT", "IN_PHASE", "OUT_PHASE"}
CENTIMETRES = 3  # an ultrasound region's unit code

Numbers = tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """One 2D picture. Frames stack only if they agree in `series`, `size`, `contrast` and geometry."""

    path: Path
    dataset: pydicom.Dataset
    index: int
    count: int  # of frames in its file
    series: str
    instance: str
    modality: str
    image_type: list[str]
    size: tuple[int, int, int]  # rows, columns, samples
    contrast: tuple[Any, ...]  # echo, component, segment
    position: Numbers
    orientation: Numbers
    spacing: Numbers  # between rows, between columns
    spacing_from: str
    thickness: float
    moment: Numbers  # sorts the frames at one position
    milliseconds: float
    number: float
    rescale: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Unusable:
    """A file that gave no frames: a stray, a DICOM object of another kind, or a damaged image."""

    path: Path
    is_dicom: bool = False
    error: InputError | None = None
    series: str = ""


@cache
def _tag(keyword: str) -> tuple[BaseTag, bool]:
    return Tag(keyword), dictionary_VR(keyword) in ("DS", "IS", "CS", "UI", "LO")


class Fields:
    """Header values from the first of some data sets that has them.

    Text is split here, because pydicom's validating conversion would double the time to read a series.
    """

    def __init__(self, *datasets: pydicom.Dataset) -> None:
        self.datasets = datasets

    def values(self, keyword: str) -> list[Any]:
        tag, is_text = _tag(keyword)
        for dataset in self.datasets:
            if tag not in dataset.keys():  # noqa: SIM118 (the data set's own test is slow)
                continue
            value: Any = dataset.get_item(tag).value
            if not is_text:
                value = dataset[tag].value
            elif isinstance(value, bytes):
                value = value.decode("latin-1").strip("\0 ")
                value = value.split("\\") if value else None
            if value is not None and value != "":
                return [value] if isinstance(value, str | int | float) else list(value)
        return []

    def numbers(self, keyword: str) -> Numbers:
        return tuple(float(str(value).replace(",", ".")) for value in self.values(keyword))

    def number(self, *keywords: str, default: float = 0.0) -> float:
        for keyword in keywords:
            if found := self.values(keyword):
                return float(str(found[0]).replace(",", "."))
        return default

    def text(self, keyword: str) -> str:
        return "".join(map(str, self.values(keyword)))


def read_frames(files: list[Path]) -> tuple[list[Frame], list[Unusable]]:
    """The frames of all files, without their pixels."""
    frames: list[Frame] = []
    unusable = []
    for path in files:
        series, marked = "", True
        try:
            with refusing(path), path.open("rb") as file:
                start = file.read(132)
                marked = start.endswith(b"DICM")
                if not is_dicom(start):
                    unusable.append(Unusable(path))
                    continue
                file.seek(0)
                dataset = pydicom.dcmread(file, force=True, defer_size=1024, specific_tags=TAGS)
                series = Fields(dataset).text("SeriesInstanceUID")
                if any(_tag(name)[0] in dataset for name in PIXELS):
                    frames += _frames(path, dataset, series)
                elif _is_image(dataset) and (marked or series):
                    raise InputError(f"{path} is truncated, or was saved without its pixels; copy it again")
                else:
                    unusable.append(Unusable(path, is_dicom=marked or "SOPClassUID" in dataset))
        except InputError as error:
            unusable.append(Unusable(path, marked, error if marked or series else None, series))
    return frames, unusable


def _is_image(dataset: pydicom.Dataset) -> bool:
    """Whether the file should have pixels. One that is cut before it tells its kind is taken to."""
    # A kind is known to be whole only if a later element follows it.
    meta = dataset.file_meta
    kind = meta.get("MediaStorageSOPClassUID") if "TransferSyntaxUID" in meta else None
    if "SeriesInstanceUID" in dataset:
        kind = dataset.get("SOPClassUID") or kind
    return "Image Storage" in kind.name if kind else True


def _frames(path: Path, dataset: pydicom.Dataset, series: str) -> list[Frame]:
    top = Fields(dataset)
    count = int(top.number("NumberOfFrames")) or 1
    size = (
        int(top.number("Rows")),
        int(top.number("Columns")),
        int(top.number("SamplesPerPixel", default=1)),
    )
    _check_length(path, dataset, count, size, top.number("BitsAllocated") / 8)
    shared = [*_groups(top.values("SharedFunctionalGroupsSequence")), dataset]
    shared += top.values("DetectorInformationSequence")[:1]
    own = top.values("PerFrameFunctionalGroupsSequence")
    heights = _heights(top, count) if count > 1 and not own else None
    intervals = top.numbers("FrameTimeVector") or (top.number("FrameTime"),) * count
    elapsed = np.cumsum(intervals) if len(intervals) == count > 1 else [0.0] * count
    modality, image_type = top.text("Modality"), top.values("ImageType")
    frames = []
    for index in range(count):
        fields = Fields(*_groups(own[index : index + 1]), *shared)
        position = fields.numbers("ImagePositionPatient")
        orientation = fields.numbers("ImageOrientationPatient")
        if len(position) != 3 or len(orientation) != 6 or not any(orientation):
            position, orientation = ((0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)) if heights else ((), ())
        if heights:
            position = tuple(position + heights[index] * np.cross(orientation[:3], orientation[3:]))
        trigger = fields.number("NominalCardiacTriggerDelayTime", "TriggerTime") + elapsed[index]
        spacing, spacing_from = _spacing(path, fields)
        frames.append(
            Frame(
                path=path,
                dataset=dataset,
                index=index,
                count=count,
                series=series,
                instance=top.text("SOPInstanceUID"),
                modality=modality if modality in MODALITIES else "other",
                image_type=image_type,
                size=size,
                contrast=(
                    fields.number("EffectiveEchoTime", "EchoNumbers"),
                    frozenset(COMPONENTS.intersection(image_type + fields.values("ComplexImageComponent"))),
                    fields.number("ReferencedSegmentNumber"),
                ),
                position=position,
                orientation=orientation,
                spacing=spacing,
                spacing_from=spacing_from,
                thickness=abs(fields.number("SliceThickness", "SpacingBetweenSlices")) or 1.0,
                moment=(
                    fields.number("TemporalPositionIndex", "TemporalPositionIdentifier"),
                    fields.number("NominalPercentageOfCardiacPhase"),
                    top.number("AcquisitionNumber"),
                    trigger,
                ),
                milliseconds=trigger,
                number=top.number("InstanceNumber"),
                rescale=(
                    fields.number("RescaleSlope", "DoseGridScaling") or 1.0,
                    fields.number("RescaleIntercept"),
                ),
            )
        )
    return frames


def _check_length(
    path: Path, dataset: pydicom.Dataset, count: int, size: tuple[int, int, int], itemsize: float
) -> None:
    tag = next(_tag(name)[0] for name in PIXELS if _tag(name)[0] in dataset)
    pixels: Any = dataset.get_item(tag, keep_deferred=True)
    length = path.stat().st_size
    if pixels.length == 0xFFFFFFFF:  # compressed, where only each frame's 8-byte mark is certain
        room = np.inf if 8 * count < length else 0
    elif dataset.file_meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian:
        room = pixels.length
    else:
        room = min(pixels.length, length - pixels.value_tell)
    if size[2] == 3 and dataset.get("PhotometricInterpretation") == "YBR_FULL_422":
        room *= 1.5
    check_size(path, (count, *size[: 2 if size[2] == 1 else 3]), itemsize or 1, room)


def _groups(items: list[pydicom.Dataset]) -> list[pydicom.Dataset]:
    return [group for item in items for name in FUNCTIONAL_GROUPS for group in Fields(item).values(name)[:1]]


def _heights(fields: Fields, count: int) -> Numbers | None:
    """Where the frames of an older multi-frame volume (dose, SPECT) lie along the normal."""
    if offsets := fields.numbers("GridFrameOffsetVector"):
        return tuple(offset - offsets[0] for offset in offsets)
    step = fields.number("SpacingBetweenSlices")
    if step and not fields.number("FrameTime") and not fields.values("FrameTimeVector"):
        return tuple(step * index for index in range(count))
    return None


def _spacing(path: Path, fields: Fields) -> tuple[Numbers, str]:
    scales = {
        tuple(round(abs(10 * region.number(f"PhysicalDelta{axis}")), 9) for axis in "YX")
        for region in map(Fields, fields.values("SequenceOfUltrasoundRegions"))
        if all(region.number(f"PhysicalUnits{axis}Direction") == CENTIMETRES for axis in "XY")
    }
    if len(scales) > 1:
        note(f"{path.name} has ultrasound regions at different scales, so it is left uncalibrated")
        return (), ""
    for source in ("SequenceOfUltrasoundRegions", *SPACINGS):
        spacing = fields.numbers(source) if source in SPACINGS else next(iter(scales), ())
        if len(spacing) == 2 and all(0 < length < np.inf for length in spacing):
            return spacing, source
    return (), ""
