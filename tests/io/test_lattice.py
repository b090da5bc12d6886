"""Masks that lie on their scan's lattice, but not in its box."""

from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scans import FLIP, OBLIQUE, nifti, series

import morphlab as ml

MASK = np.zeros((9, 12, 14), np.uint8)
MASK[2:7, 3:9, 4:11] = np.random.default_rng(0).integers(0, 2, (5, 6, 7))
SCAN = np.random.default_rng(1).integers(1, 999, MASK.shape).astype(np.uint16)


@pytest.fixture
def scan(tmp_path):
    return ml.read(series(tmp_path / "scan", SCAN))


@pytest.fixture
def whole(scan, tmp_path):
    ml.write(MASK, tmp_path / "whole.nrrd", like=scan)
    return sitk.ReadImage(tmp_path / "whole.nrrd")


def back(image, path):
    sitk.WriteImage(image, path)
    return ml.read(path, labels=True)


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_cropped_flipped_and_reordered_by_itk(scan, whole, tmp_path, order, suffix):
    mask = back(sitk.PermuteAxes(whole[4:11, 8:2:-1, 1:7], order), path := tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(ml.read(path, like=scan), MASK)
    ours = scan.copy(data=np.roll(MASK, 3, axis=2))
    assert ml.compare(ours, mask).as_dict() == pytest.approx(ml.compare(ours, MASK).as_dict())
    assert ml.compare(mask, ours).as_dict() == pytest.approx(ml.compare(MASK, ours).as_dict())
    assert ml.measure(mask, scan)["mean"][0] == pytest.approx(SCAN[MASK > 0].mean())


def test_two_crops_are_compared_in_a_box_that_holds_both(whole, tmp_path):
    one, other = back(whole[:8, :, 2:], tmp_path / "a.nrrd"), back(whole[6:, 2:, :], tmp_path / "b.nrrd")
    x = np.arange(14)
    assert ml.compare(one, other).dice == ml.compare(MASK * (x < 8), MASK * (x >= 6)).dice


def test_padding_is_dropped_but_nothing_else_is(scan, whole, tmp_path):
    back(sitk.ConstantPad(whole, (2, 1, 3), (0, 4, 1)), path := tmp_path / "a.nrrd")
    np.testing.assert_array_equal(ml.read(path, like=scan), MASK)
    with pytest.raises(ml.InputError, match="outside the image"):
        ml.read(path, like=scan[4:])
    with pytest.raises(ml.InputError, match="does not cover"):
        ml.measure(scan.copy(data=MASK), scan[4:])


def test_what_would_need_interpolation_is_refused(scan, whole, tmp_path):
    def moved(image, index):
        image = sitk.Image(image)
        image.SetOrigin(image.TransformContinuousIndexToPhysicalPoint(index))
        return image

    for number, mask in enumerate(
        [whole[:, :, ::2], moved(whole[2:, :, :], (0.5, 0, 0)), moved(whole, (1, 0, 0))]
    ):
        with pytest.raises(ml.InputError, match="different grid"):
            ml.compare(scan > 9, back(mask, tmp_path / f"{number}.nrrd"))
    for mask, truth in [
        (scan > 9, scan[3] > 9),
        (ml.as_image(MASK, spacing=1), ml.as_image(MASK[1:], spacing=1)),
    ]:
        with pytest.raises(ml.InputError, match="different grid"):
            ml.compare(mask, truth)


@pytest.mark.filterwarnings("ignore:.*taken to be empty")
@pytest.mark.parametrize("kept", [(2, 3, 6), (2, 4, 6), (1, 3, 6)])
@pytest.mark.parametrize("resample", [False, True])
def test_slices_that_a_dicom_mask_leaves_out_are_empty(scan, tmp_path, kept, resample):
    folder = series(tmp_path / "mask", MASK[list(kept)], heights=kept, SliceThickness=2.5)
    expected = MASK * np.isin(range(9), kept)[:, None, None]
    np.testing.assert_array_equal(ml.read(folder, like=scan, resample=resample), expected)


def test_uneven_labels_are_resampled_without_new_values(tmp_path):
    folder = series(tmp_path, 7 * MASK[2:7], heights=(0, 1, 2, 3.4, 4.4))
    assert np.unique(ml.read(folder, labels=True, resample=True)).tolist() == [0, 7]


@pytest.mark.parametrize("resample", [False, True])
def test_pictures_that_a_mask_leaves_out_are_empty(tmp_path, resample):
    for z in (2, 3, 6):
        Image.fromarray(MASK[z]).save(tmp_path / f"m{z}.png")
    with pytest.warns(ml.FileNote, match="taken to be empty"):
        found = ml.read(tmp_path, labels=True, resample=resample)
    np.testing.assert_array_equal(found, [MASK[2], MASK[3], 0 * MASK[0], 0 * MASK[0], MASK[6]])


@pytest.mark.filterwarnings("ignore::morphlab.FileNote")
@pytest.mark.parametrize("shear", [0.008, 0.4])
def test_beside_a_sheared_sform_a_mask_may_come_back_on_either_form(tmp_path, shear):
    sform = FLIP @ (OBLIQUE + shear * np.outer(OBLIQUE[:, 0], (0, 1, 0, 0)))
    scan = ml.read(path := nifti(tmp_path / "scan.nii", MASK, sform=sform))
    sitk.WriteImage(sitk.ReadImage(path)[2:, 1:, :], tmp_path / "itk.nii")
    nifti(tmp_path / "nibabel.nii", MASK, sform=sform, codes=(2, 0))
    for name in ("itk.nii", "nibabel.nii"):
        np.testing.assert_array_equal(ml.read(tmp_path / name, like=scan), MASK)
