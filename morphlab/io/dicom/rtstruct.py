"""DICOM RTSTRUCT, through pydicom. A voxel is inside if its centre is inside an odd number of contours."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import xarray as xr
from pydicom import uid

from ... import __version__
from ...errors import InputError
from ...image import build_image, grid_of
from ...lattice import DICOM_TOLERANCE
from ..checks import note
from ..structures import Structure, Wanted, Window, chosen, hex_of, painted, tidied
from .fields import Fields
from .seg import References, frame_of_reference, references_in, series_number
from .source import Plane

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
COPIED = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID"),
    *("StudyDate", "StudyTime", "StudyID", "StudyDescription", "AccessionNumber", "ReferringPhysicianName"),
    *("PatientIdentityRemoved", "DeidentificationMethod"),
)
STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # by which a structure set refers to its study


def regions(dataset: pydicom.Dataset) -> list[Structure]:
    """The structures that an RTSTRUCT lists."""
    return list(_contours(dataset))


def frames_of_reference(dataset: pydicom.Dataset) -> set[str]:
    return {
        roi.text("ReferencedFrameOfReferenceUID") for roi in Fields(dataset).items("StructureSetROISequence")
    }


def _contours(dataset: pydicom.Dataset) -> dict[Structure, list[Fields]]:
    top = Fields(dataset)
    drawn = {item.number("ReferencedROINumber"): item for item in top.items("ROIContourSequence")}
    structures, contours = [], []
    for roi in top.items("StructureSetROISequence"):
        item = drawn.get(number := roi.number("ROINumber"), Fields())
        structures.append(
            Structure(roi.text("ROIName"), int(number), hex_of(item.numbers("ROIDisplayColor")))
        )
        contours.append(item.items("ContourSequence"))
    return dict(zip(tidied(structures), contours, strict=True))


def read_rtstruct(
    path: Path, dataset: pydicom.Dataset, like: xr.DataArray, wanted: Wanted
) -> tuple[xr.DataArray, list[Structure], References]:
    """The labels in one volume of `like`, the structures, and the images that their contours refer to."""
    grid = grid_of(like)
    if not grid.calibrated or grid.header.get("unplaced"):
        raise InputError(
            f"{path} is in the patient's millimetres, and the scan has no position; use its DICOM"
        )
    drawn: Any = dataset.get_item("ROIContourSequence")
    if drawn is None or (drawn.is_raw and len(drawn.value or b"") < drawn.length):
        raise InputError(f"{path} is truncated, or holds no contours; export it again")
    contours = _contours(dataset)
    structures = chosen(path, list(contours), wanted)
    closed = {s: [c for c in contours[s] if c.text("ContourGeometricType") in CLOSED] for s in structures}
    if flat := [s for s in structures if contours[s] and not closed[s]]:
        if wanted is not None:
            raise InputError(f"{path}: {flat[0].name!r} is a point or an open line, which has no volume")
        note(f"{path.name}: {len(flat)} structures are points or open lines, and are left out")
        structures = [structure for structure in structures if structure not in flat]
    shape = tuple(like.sizes.get(dim, 1) for dim in "zyx")
    to_index = np.linalg.inv(grid.affine)[2::-1]
    parts = (part for s in structures for part in _filled(path, s, closed[s], to_index, shape))
    labels = build_image(painted(path, shape, structures, parts), "zyx", grid.affine, calibrated=True)
    images = [
        item for s in structures for contour in closed[s] for item in contour.items("ContourImageSequence")
    ]
    return labels, structures, references_in(images)


def _filled(
    path: Path, structure: Structure, contours: list[Fields], to_index: np.ndarray, shape: tuple[int, ...]
) -> Iterator[tuple[Structure, Window, np.ndarray]]:
    from ...shapes.raster import fill

    by_slice = defaultdict(list)
    for contour in contours:
        points = np.array(contour.values("ContourData"), float).reshape(-1, 3)
        if len(points) != contour.number("NumberOfContourPoints", default=len(points)):
            raise InputError(f"{path} is truncated or damaged: a contour lacks points; export it again")
        points = points @ to_index[:, :3].T + to_index[:, 3]
        if len(points) < 3 or np.sort(spans := np.ptp(points, axis=0))[1] < 1e-3:  # it has no area
            continue
        axis = int(spans.argmin())
        place = round(points[:, axis].mean())
        if not np.abs(points[:, axis] - place).max() <= DICOM_TOLERANCE or place not in range(shape[axis]):
            raise InputError(
                f"{path}: {structure.name!r} has contours that lie in none of the scan's slices; open the "
                "whole scan that it was drawn on"
            )
        # Rounded, so that noise does not decide for a centre that lies exactly on the contour.
        by_slice[axis, place].append(np.delete(points, axis, axis=1).round(3))
    for (axis, place), rings in by_slice.items():
        mask = np.zeros(np.delete(shape, axis), bool)
        for ring in rings:
            for winding in (ring, ring[::-1]):  # `fill` takes one direction, and files have both
                region = fill([np.ascontiguousarray(winding)], mask.shape)
                mask[region.window] ^= region.mask
        yield structure, (*[slice(None)] * axis, place), mask


def make_rtstruct(
    values: np.ndarray,
    structures: Sequence[Structure],
    planes: Sequence[Plane],
    headers: Mapping[Path, pydicom.Dataset],
    affine: np.ndarray,
) -> pydicom.Dataset:
    """A structure set of (z, y, x) labels."""
    first, now = headers[planes[0].path], datetime.now()
    space, images = frame_of_reference(first), [_image(plane, headers[plane.path]) for plane in planes]
    series = _item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=images)
    study = _item(
        ReferencedSOPClassUID=STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    contours = defaultdict(list)
    for label, z, ring in _rings(values):
        points = np.c_[ring[:, ::-1], np.full(len(ring), z)] @ affine[:3, :3].T + affine[:3, 3]
        contour = _item(
            ContourImageSequence=[images[z]],
            ContourGeometricType=CLOSED[0],
            NumberOfContourPoints=len(points),
            ContourData=points.round(5).ravel().tolist(),
        )
        contours[label].append(contour)
    dataset = _item(
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: first.get(keyword) for keyword in COPIED if keyword in first},
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(None),
        SeriesInstanceUID=uid.generate_uid(None),
        Modality="RTSTRUCT",
        SeriesNumber=series_number(first) + 1000,
        SeriesDescription="morphlab structures",
        InstanceNumber=1,
        OperatorsName=None,
        Manufacturer="morphlab",
        SoftwareVersions=__version__,
        FrameOfReferenceUID=space,
        PositionReferenceIndicator=None,
        StructureSetLabel="morphlab",
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[
            _item(FrameOfReferenceUID=space, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
    )
    for structure in structures:
        number = structure.label
        roi = _item(ROINumber=number, ROIName=structure.name, ReferencedFrameOfReferenceUID=space)
        roi.ROIGenerationAlgorithm = "SEMIAUTOMATIC"
        drawn = _item(ReferencedROINumber=number, ROIDisplayColor=list(structure.rgb))
        if contours[number]:
            drawn.ContourSequence = contours[number]
        seen = _item(ObservationNumber=number, ReferencedROINumber=number)
        seen.RTROIInterpretedType = seen.ROIInterpreter = None
        dataset.StructureSetROISequence.append(roi)
        dataset.ROIContourSequence.append(drawn)
        dataset.RTROIObservationsSequence.append(seen)
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian  # explicit limits a contour to 64 kB
    return dataset


def _item(**fields: Any) -> pydicom.Dataset:
    item = pydicom.Dataset()
    for keyword, value in fields.items():
        setattr(item, keyword, value)
    return item


def _image(plane: Plane, header: pydicom.Dataset) -> pydicom.Dataset:
    frame = {"ReferencedFrameNumber": plane.index + 1} if "NumberOfFrames" in header else {}
    return _item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=plane.instance, **frame)


def _rings(values: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """The label, slice and (y, x) outline of each piece.

    A hole is joined to its outline by a cut of no width, since programs differ on contours inside contours.
    """
    from scipy import ndimage

    from ...shapes.raster import outline
    from ...shapes.region import Region, corner_of

    for z in np.flatnonzero(values.any(axis=(1, 2))).tolist():
        for label, box in enumerate(ndimage.find_objects(values[z]), 1):
            if box is None:
                continue
            pieces, _ = ndimage.label(values[z][box] == label)
            for number, window in enumerate(ndimage.find_objects(pieces), 1):
                ring, *holes = outline(Region(pieces[window] == number, corner_of(window)))
                for hole in holes:
                    nearest = int(np.abs(ring - hole[0]).sum(axis=1).argmin())
                    ring = np.vstack([ring[: nearest + 1], hole, hole[:1], ring[nearest:]])
                yield label, z, ring + corner_of(box)
