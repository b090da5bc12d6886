"""From files to frames: what each 2D picture's header says of its place, time and scale."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.tag import Tag

from ...errors import InputError
from ..checks import check_size, note, refusing
from ..sniff import is_dicom
from . import vectors
from .fields import Fields, Numbers, tag_of

PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
# Nothing else is kept of a header. The UIDs and the description serve only to match; they are never shown.
KEYWORDS = f"""
    {" ".join(PIXELS + SPACINGS + vectors.KEYWORDS)} ExtendedOffsetTable ExtendedOffsetTableLengths
    SOPClassUID SOPInstanceUID SeriesInstanceUID SeriesNumber SeriesDescription Modality ImageType
    InstanceNumber AcquisitionNumber EchoNumbers TemporalPositionIdentifier TriggerTime FrameTime
    FrameTimeVector NominalPercentageOfCardiacPhase ImagePositionPatient ImageOrientationPatient
    AcquisitionDate AcquisitionTime AcquisitionDateTime FrameReferenceTime DiffusionBValue EchoTime
    InversionTime NominalPercentageOfRespiratoryPhase SpecificCharacterSet TotalPixelMatrixColumns
    SliceThickness SpacingBetweenSlices FrameOfReferenceUID DetectorInformationSequence
    SequenceOfUltrasoundRegions SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    Rows Columns NumberOfFrames SamplesPerPixel PhotometricInterpretation PlanarConfiguration BitsAllocated
    BitsStored HighBit PixelRepresentation RescaleSlope RescaleIntercept DoseGridScaling ModalityLUTSequence
"""
PALETTE = [0x00281100 + block + colour for block in (0, 0x100, 0x120) for colour in (1, 2, 3)]
TAGS = [*map(Tag, KEYWORDS.split()), *map(Tag, PALETTE)]
FUNCTIONAL_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameContentSequence"),
    *("PixelValueTransformationSequence", "CardiacSynchronizationSequence", "MREchoSequence"),
    *("MRImageFrameTypeSequence", "SegmentIdentificationSequence", "DerivationImageSequence"),
    *("PlanePositionVolumeSequence", "PlaneOrientationVolumeSequence", "TemporalPositionSequence"),
    *("ImageDataTypeSequence", "MRDiffusionSequence", "RespiratorySynchronizationSequence"),
)
MODALITIES = ("CT", "MR", "US", "PT", "NM", "CR", "DX", "MG", "XA", "RF", "OPT", "IVUS", "RTDOSE")
COMPONENTS = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY", "WATER", "FAT", "IN_PHASE", "OUT_PHASE"}
DATA_TYPES = {"TISSUE_INTENSITY", "TISSUE_VELOCITY", "FLOW_VELOCITY", "FLOW_POWER", "FLOW_VARIANCE"}
OUTLINES = {
    pydicom.uid.SegmentationStorage: "SEG",
    "1.2.840.10008.5.1.4.1.1.66.7": "SEG",  # a label map
    pydicom.uid.RTStructureSetStorage: "RTSTRUCT",
}
CENTIMETRES = 3  # an ultrasound region's unit code


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """One 2D picture. Frames stack only if they agree in `series`, `size`, `contrast` and geometry."""

    path: Path
    dataset: pydicom.Dataset
    fields: Fields  # its own functional groups, then those of the file
    index: int
    count: int  # of frames in its file
    series: str
    instance: str
    modality: str
    image_type: list[str]
    size: tuple[int, int, int]  # rows, columns, samples
    contrast: tuple[float, frozenset[str]]  # echo; and component, energy window and the like
    position: Numbers
    orientation: Numbers
    spacing: Numbers  # between rows, between columns
    spacing_from: str
    thickness: float
    elapsed: float | None  # ms since the file's first frame
    slot: Numbers  # its place in time, in nuclear medicine
    number: float
    rescale: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Unusable:
    """A file that gave no frames: a stray, a DICOM object of another kind, or a damaged image."""

    path: Path
    is_dicom: bool = False
    error: InputError | None = None
    series: str = ""


@dataclass(frozen=True, repr=False)
class Outline:
    """A file of structures, whose `kind` is SEG or RTSTRUCT."""

    path: Path
    kind: str
    fields: Fields


def read_frames(files: list[Path]) -> tuple[list[Frame], list[Outline], list[Unusable]]:
    """The frames of all files without their pixels, the files of structures, and the rest."""
    frames: list[Frame] = []
    outlines, unusable = [], []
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
                top = Fields(dataset)
                series = top.text("SeriesInstanceUID")
                if kind := OUTLINES.get(top.text("SOPClassUID")):
                    outlines.append(Outline(path, kind, top))
                elif any(tag_of(name)[0] in dataset for name in PIXELS):
                    frames += frames_of(path, dataset)
                elif _is_image(dataset) and (marked or series):
                    raise InputError(f"{path} is truncated, or was saved without its pixels; copy it again")
                else:
                    unusable.append(Unusable(path, is_dicom=marked or "SOPClassUID" in dataset))
        except InputError as error:
            unusable.append(Unusable(path, marked, error if marked or series else None, series))
    return frames, outlines, unusable


def _is_image(dataset: pydicom.Dataset) -> bool:
    """Whether the file should have pixels. One that is cut before it tells its kind is taken to."""
    # A kind is known to be whole only if a later element follows it.
    meta = dataset.file_meta
    kind = meta.get("MediaStorageSOPClassUID") if "TransferSyntaxUID" in meta else None
    if "SeriesInstanceUID" in dataset:
        kind = dataset.get("SOPClassUID") or kind
    return "Image Storage" in kind.name if kind else True


def frames_of(path: Path, dataset: pydicom.Dataset) -> list[Frame]:
    """The frames of one file."""
    top = Fields(dataset)
    count = int(top.number("NumberOfFrames")) or 1
    size = (
        int(top.number("Rows")),
        int(top.number("Columns")),
        int(top.number("SamplesPerPixel", default=1)),
    )
    _check_length(path, dataset, count, size, top.number("BitsAllocated") / 8)
    if top.values("TotalPixelMatrixColumns") and count > 1:
        raise InputError(f"{path} holds the tiles of a whole slide; export a region of it as TIFF")
    shared = _groups(top.values("SharedFunctionalGroupsSequence"))
    detector = top.values("DetectorInformationSequence")[:1]
    own = top.values("PerFrameFunctionalGroupsSequence")
    if own and len(own) < count:
        raise InputError(f"{path} has {count} frames but functional groups for {len(own)}; export it again")
    lists = vectors.listed(path, top, count) if count > 1 and not own else [vectors.Listed()] * count
    modality, image_type = top.text("Modality"), top.values("ImageType")
    frames = []
    for index, listed in enumerate(lists):
        fields = Fields(*_groups(own[index : index + 1]), *shared, dataset, *detector)
        position, orientation = _place(fields, listed.height)
        words = image_type + fields.values("ComplexImageComponent") + fields.values("DataType")
        spacing, spacing_from = _spacing(path, fields)
        frames.append(
            Frame(
                path=path,
                dataset=dataset,
                fields=fields,
                index=index,
                count=count,
                series=top.text("SeriesInstanceUID"),
                instance=top.text("SOPInstanceUID"),
                modality=modality if modality in MODALITIES else "other",
                image_type=image_type,
                size=size,
                contrast=(
                    fields.number("EffectiveEchoTime", "EchoNumbers"),
                    frozenset((COMPONENTS | DATA_TYPES).intersection(words)).union(listed.kinds),
                ),
                position=position,
                orientation=orientation,
                spacing=spacing,
                spacing_from=spacing_from,
                thickness=abs(fields.number("SliceThickness", "SpacingBetweenSlices")) or 1.0,
                elapsed=listed.elapsed,
                slot=listed.slot,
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
    tag = next(tag_of(name)[0] for name in PIXELS if tag_of(name)[0] in dataset)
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


def _place(fields: Fields, height: float | None) -> tuple[Numbers, Numbers]:
    """A frame's position and orientation. An ultrasound volume may give them in its own space only."""
    for space in ("Patient", "Volume"):
        position, orientation = (
            fields.numbers(f"ImagePosition{space}"),
            fields.numbers(f"ImageOrientation{space}"),
        )
        if len(position) == 3 and len(orientation) == 6 and any(orientation):
            break
    else:
        if height is None:
            return (), ()
        position, orientation = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
    if height:
        position = tuple(position + height * np.cross(orientation[:3], orientation[3:]))
    return position, orientation


def _spacing(path: Path, fields: Fields) -> tuple[Numbers, str]:
    scales = {
        tuple(round(abs(10 * region.number(f"PhysicalDelta{axis}")), 9) for axis in "YX")
        for region in fields.items("SequenceOfUltrasoundRegions")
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
