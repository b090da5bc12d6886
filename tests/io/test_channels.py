"""Aligned scans as the channels of one image."""

import nibabel
import numpy as np
import pytest

import morphlab as ml

AFFINE = np.array([[0, 1.5, 0, 10], [2, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]])
VALUES = np.random.default_rng(0).integers(-900, 900, (2, 6, 5, 4)).astype(np.int16)


def saved(path, values, affine=AFFINE):
    nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return path


def test_scans_become_channels_whatever_their_types_and_axis_orders(tmp_path):
    first = saved(tmp_path / "t1.nii.gz", VALUES[0])
    second = saved(tmp_path / "t2.nii.gz", VALUES[1].swapaxes(0, 1) / 2, AFFINE[:, [1, 0, 2, 3]])
    image = ml.read([first, str(second)])
    assert image.dims == ("z", "y", "x", "c") and ml.spacing_of(image) == (3, 1.5, 2)
    np.testing.assert_array_equal(image, np.stack([VALUES[0].T, VALUES[1].T / 2], axis=-1))
    ml.write(ml.segment(image, ml.Point((2, 2, 3)), mode="plane").mask, tmp_path / "mask.nii.gz")
    np.testing.assert_allclose(nibabel.load(tmp_path / "mask.nii.gz").affine, AFFINE)


def test_a_scan_on_another_grid_is_named(tmp_path):
    moved = saved(tmp_path / "t2.nii.gz", VALUES[1], AFFINE + np.diag([0, 0, 0.5, 0]))
    with pytest.raises(ml.InputError, match=r"t2.nii.gz does not lie on the grid of .*t1"):
        ml.read([saved(tmp_path / "t1.nii.gz", VALUES[0]), moved])
    with pytest.raises(ml.InputError, match="empty"):
        ml.read([])
