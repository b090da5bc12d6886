"""Small image files for the tests of reading and writing, and geometry as other libraries see it."""

import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from scipy.spatial.transform import Rotation

# Made-up identifiers, which must never leave a file.
SECRETS = {
    "PatientName": "Secret^Name",
    "PatientID": "SECRET123",
    "PatientBirthDate": "19510203",
    "InstitutionName": "Secret Clinic",
    "SeriesDescription": "scan of Secret",
    "StudyInstanceUID": "1.2.19510203.1",
}
SERIES = "1.2.19510203.2"
TURN = Rotation.from_euler("xyz", (20, -35, 10), degrees=True).as_matrix()
OBLIQUE = np.eye(4)
OBLIQUE[:3] = np.c_[TURN * (0.8, 0.5, 2.5), (-40.5, 12.25, 100)]
FLIP = np.diag([-1, -1, 1, 1])
VOLUME = np.random.default_rng(0).integers(0, 2000, (5, 6, 7)).astype(np.uint16)


def leaks(text):
    return "secret" in text.lower() or "19510203" in text


def item(**fields):
    dataset = pydicom.Dataset()
    dataset.update({name: value for name, value in fields.items() if value is not None})
    return dataset


def item_of(name, **fields):
    """A sequence of one item, as keyword arguments."""
    return {name: [item(**fields)]}


def rounded(values):
    return [round(float(value), 6) for value in values]


def place(z, affine=OBLIQUE):
    """The header fields that put a slice at index z of the grid `affine`."""
    lengths = np.linalg.norm(affine[:3, :2], axis=0)
    return {
        "ImagePositionPatient": rounded(affine[:3] @ (0, 0, z, 1)),
        "ImageOrientationPatient": rounded((affine[:3, :2] / lengths).T.ravel()),
        "PixelSpacing": rounded(lengths[::-1]),
    }


def dicom(path, pixels, photometric="MONOCHROME2", **fields):
    usual = {
        "SOPClassUID": uid.MRImageStorage,
        "Modality": "MR",
        "SeriesInstanceUID": SERIES,
        "SeriesNumber": 3,
    }
    dataset = item(**{**usual, **SECRETS, **fields})
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def series(folder, volume=VOLUME, affine=OBLIQUE, heights=None, name="s", **fields):
    """A file for each slice. Names and instance numbers run against the slice normal."""
    for z, pixels in enumerate(volume):
        number = len(volume) - z
        where = place(z if heights is None else heights[z], affine)
        dicom(folder / f"{name}{number}", pixels, InstanceNumber=number, **where, **fields)
    return folder


def nifti(path, values=VOLUME, sform=FLIP @ OBLIQUE, qform=FLIP @ OBLIQUE, codes=(1, 1), **fields):
    header = nibabel.Nifti1Header()
    header.set_data_dtype(values.dtype)
    header.set_data_shape(values.T.shape)
    header.set_sform(sform, codes[0])
    header.set_qform(qform, codes[1])
    for name, value in fields.items():
        header[name] = value
    nibabel.Nifti1Image(values.T, None, header).to_filename(path)
    return path


def itk_affine(image):
    image = image if isinstance(image, sitk.Image) else sitk.ReadImage(str(image))
    count, affine = image.GetDimension(), np.eye(4)
    space = min(count, 3)
    axes = np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing()
    affine[:space, :space], affine[:space, 3] = axes[:space, :space], image.GetOrigin()[:space]
    return affine


def nibabel_affine(path):
    return FLIP @ nibabel.load(path).affine


def voxels_apart(one, other, shape=VOLUME.shape):
    """The largest gap, in voxels, between the corners of a (z, y, x) array under two affines."""
    corners = np.c_[np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(shape[::-1]) - 1), np.ones(8)].T
    return np.abs(np.linalg.solve(one, other @ corners) - corners).max()


def cut(path, keep=0.6):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * keep) if isinstance(keep, float) else keep])
    return path
