"""Reading and writing by the bare library calls that a user would script, to time ours against."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import highdicom as hd
import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from PIL import Image
from skimage import draw, measure

STEP = 2  # mm between the slices of `write_series`


def write_series(folder: Path, planes: Iterable[np.ndarray]) -> Path:
    """DICOM files with a scanner's own header, named by their slice."""
    folder.mkdir()
    dataset = pydicom.examples.ct
    for z, pixels in enumerate(planes):
        dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
        dataset.ImagePositionPatient, dataset.InstanceNumber = [0, 0, STEP * z], z + 1
        dataset.save_as(folder / f"{z}.dcm")
    return folder


def compressed(source: Path, syntax: pydicom.uid.UID, path: Path) -> Path:
    dataset = pydicom.dcmread(source)
    dataset.compress(syntax)
    dataset.save_as(path)
    return path


def by_pydicom(path: Path) -> np.ndarray:
    """One file, or a folder of them in the order of their heights."""
    if not path.is_dir():
        return pydicom.dcmread(path).pixel_array
    datasets = sorted(map(pydicom.dcmread, path.iterdir()), key=lambda file: file.ImagePositionPatient[2])
    return np.stack([dataset.pixel_array for dataset in datasets])


def by_itk(path: Path) -> np.ndarray:
    source = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path
    return sitk.GetArrayFromImage(sitk.ReadImage(source))


def by_nibabel(path: Path) -> np.ndarray:
    file: Any = nibabel.load(path, mmap=False)
    return np.asarray(file.dataobj)


def by_pillow(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.array(picture)


def write_by_itk(labels: np.ndarray, path: Path) -> None:
    sitk.WriteImage(sitk.GetImageFromArray(labels), path, useCompression=True)


def write_seg(series: Path, labels: np.ndarray, names: Sequence[str], path: Path) -> None:
    code = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
    segments = [hd.seg.SegmentDescription(n, name, code, code, "MANUAL") for n, name in enumerate(names, 1)]
    facts = (hd.UID(), 1, hd.UID(), 1, "maker", "model", "1", "1")
    hd.seg.Segmentation(_headers(series, len(labels)), labels, "BINARY", segments, *facts).save_as(path)


def read_seg(path: Path) -> np.ndarray:
    return hd.seg.segread(path).get_volume(combine_segments=True).array


def write_rtstruct(series: Path, labels: np.ndarray, names: Sequence[str], path: Path) -> None:
    sources, dataset = _headers(series, len(labels)), pydicom.Dataset()
    pitch = np.array(sources[0].PixelSpacing, float)
    dataset.ROIContourSequence = [pydicom.Dataset() for _ in names]
    for label, roi in enumerate(dataset.ROIContourSequence, 1):
        roi.ContourSequence = []
        for z in np.flatnonzero((labels == label).any(axis=(1, 2))):
            for ring in measure.find_contours(labels[z] == label, 0.5):
                points = np.c_[(ring * pitch)[:, ::-1], np.zeros(len(ring))] + sources[z].ImagePositionPatient
                roi.ContourSequence.append(contour := pydicom.Dataset())
                contour.ContourData = points.round(5).ravel().tolist()
    dataset.save_as(path, implicit_vr=True)


def read_rtstruct(shape: Sequence[int], pitch: Sequence[float], path: Path) -> np.ndarray:
    found = np.zeros(shape, np.uint8)
    for label, roi in enumerate(pydicom.dcmread(path).ROIContourSequence, 1):
        for contour in roi.ContourSequence:
            x, y, z = np.reshape(contour.ContourData, (-1, 3)).T
            found[round(z[0] / STEP)][draw.polygon(y / pitch[0], x / pitch[1])] = label
    return found


def _headers(series: Path, count: int) -> list[pydicom.Dataset]:
    return [pydicom.dcmread(series / f"{z}.dcm", stop_before_pixels=True) for z in range(count)]
