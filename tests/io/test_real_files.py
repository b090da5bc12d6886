"""Files that scanners made: those that pydicom and nibabel ship, and the public data sets."""

import gzip
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scans import itk_affine, nibabel_affine, voxels_apart
from skimage.draw import polygon2mask

import morphlab as ml
from morphlab.image import aligned, grid_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PYDICOM = Path(pydicom.__file__).parent / "data"
NIBABEL = Path(nibabel.__file__).parent
FOLDERS = [
    PYDICOM / "test_files",
    PYDICOM / "charset_files",
    NIBABEL / "tests/data",
    NIBABEL / "nicom/tests/data",
]
# Images that are refused: damaged on purpose, mosaics, not standard JPEG 2000, and a connectivity matrix.
REFUSED = {
    *("MR_truncated.dcm", "badVR.dcm", "meta_missing_tsyntax.dcm", "nested_priv_SQ.dcm", "0.dcm", "1.dcm"),
    *("JPEG2000-embedded-sequence-delimiter.dcm", "row_major.dconn.nii"),
}


def reference(path):
    """The pixels by a second decoder: ITK, or pydicom's own arithmetic where ITK is wrong or rescales."""
    if ".nii" in path.name:
        return np.asarray(nibabel.load(path).dataobj).T
    dataset = pydicom.dcmread(path, force=True)
    if dataset.get("Modality") == "RTDOSE":
        dose = pydicom.dcmread(path.with_name("rtdose.dcm"))
        return dose.pixel_array[: 1 if "1frame" in path.name else None] * float(dose.DoseGridScaling)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return pydicom.pixels.apply_color_lut(dataset.pixel_array, dataset)
    if dataset.SamplesPerPixel == 3 and dataset.BitsAllocated > 8:
        return dataset.pixel_array
    values = sitk.GetArrayFromImage(sitk.ReadImage(path))
    return values > 0 if dataset.BitsAllocated == 1 else values


def test_every_shipped_file_opens_rightly_or_is_refused():
    opened = 0
    for path in (path for folder in FOLDERS for path in sorted(folder.iterdir())):
        try:
            image = ml.read(path)
        except ml.InputError as error:
            assert path.name in str(error)
            if path.name.endswith((".dcm", ".nii", ".nii.gz")) and path.name not in REFUSED:
                assert "PixelData" not in pydicom.dcmread(path, force=True), path.name
        else:
            np.testing.assert_allclose(image.squeeze(), reference(path).squeeze(), err_msg=path.name)
            opened += 1
    assert opened > 60


def test_a_scanners_enhanced_multiframe_has_each_slice_at_its_frames_position(tmp_path):
    path = tmp_path / "enhanced.dcm"
    path.write_bytes(gzip.decompress((NIBABEL / "nicom/tests/data/philips_mprage.dcm.gz").read_bytes()))
    image, frames = ml.read(path), pydicom.dcmread(path).PerFrameFunctionalGroupsSequence
    corners = [[*frame.PlanePositionSequence[0].ImagePositionPatient, 1] for frame in frames]
    x, y, z, _ = np.linalg.solve(grid_of(image).affine, np.transpose(corners))
    assert image.shape == (176, 256, 256)
    np.testing.assert_allclose([x, y, np.sort(z) - np.arange(176)], 0, atol=1e-3)


def test_an_object_that_is_no_image_is_not_called_truncated():
    with pytest.raises(ml.InputError, match="holds no image"):
        ml.read(PYDICOM / "palettes/pet.dcm")


def test_a_dicomdir_stands_for_its_folder():
    with pytest.raises(ml.InputError, match="choose one with series="):
        ml.read(PYDICOM / "test_files/dicomdirtests/DICOMDIR")
    assert ml.read(PYDICOM / "test_files/dicomdirtests/98892001", series=5).shape == (5, 16, 16)


def test_sunnybrook_contours_fall_on_the_ventricle(public_data):
    root = public_data / "sunnybrook-dicom"
    cine = ml.read(root)
    assert dict(cine.sizes) == {"t": 20, "z": 12, "y": 256, "x": 256}
    outers = sorted(root.glob("contourfiles/*/o-contours/*"))
    assert len(outers) == 9
    for outer in outers:
        inner = outer.parents[1] / "i-contours" / outer.name.replace("ocontour", "icontour")
        number = int(outer.name.split("-")[2])
        source = pydicom.dcmread(next(root.glob(f"dicoms/*/{number}.dcm")))
        x, y, z, _ = np.linalg.solve(grid_of(cine).affine, [*source.ImagePositionPatient, 1])
        assert (x, y, z) == pytest.approx((0, 0, round(z)), abs=1e-2)
        plane = cine.values[(number - 1) % 20, round(z)]
        np.testing.assert_array_equal(plane, source.pixel_array)
        blood, heart = (polygon2mask(plane.shape, np.loadtxt(path)[:, ::-1]) for path in (inner, outer))
        assert plane[blood].mean() > 1.5 * plane[heart & ~blood].mean()


def test_chaos_is_in_hounsfield_units_and_ascends(public_data):
    folder = public_data / "chaos-ct-liver/DICOM_anon"
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    image = ml.read(folder)
    assert ml.spacing_of(image) == pytest.approx(theirs.GetSpacing()[::-1], rel=1e-4)
    assert np.array_equal(image, sitk.GetArrayViewFromImage(theirs))
    assert voxels_apart(grid_of(image).affine, itk_affine(theirs), image.shape) < 1e-3


def test_ibsi_dicom_and_nifti_agree_in_patient_space(public_data):
    scan = ml.read(public_data / "ibsi-lung-ct/dicom")
    copy = ml.read(next(public_data.glob("ibsi-lung-ct/nifti/image/*")))
    assert voxels_apart(grid_of(scan).affine, grid_of(copy).affine, scan.shape) < 1e-3
    assert np.array_equal(aligned(copy, scan, "the NIfTI copy"), scan)


def test_acdc_has_pixdims_spacing_and_a_cropped_mask_overlays(public_data, tmp_path):
    source = public_data / "acdc/001/001_ED.nii"
    image = ml.read(source)
    assert ml.spacing_of(image) == (10, 1.5625, 1.5625)
    ml.write(image[2:, 100::2, 50:] > 99, tmp_path / "mask.nii.gz")
    to_source = [[1, 0, 0, 50], [0, 2, 0, 100], [0, 0, 1, 2], [0, 0, 0, 1]]
    for seen in (itk_affine, nibabel_affine):
        assert voxels_apart(seen(source) @ to_source, seen(tmp_path / "mask.nii.gz"), image.shape) < 1e-3
