import dataclasses
import math

import numpy as np
import pytest
import SimpleITK as sitk
from medpy.metric import binary
from scipy import ndimage

import morphlab as ml


def blobs(shape, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 2)
    return noise > np.quantile(noise, [0.5, 0.8, 0.98][seed % 3])


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize(("shape", "spacing"), [((40, 53), (0.7, 1.9)), ((11, 30, 26), (5.0, 1.3, 0.8))])
def test_scores_equal_medpy(shape, spacing, seed):
    mask, truth = blobs(shape, seed), blobs(shape, 100 + seed // 2)
    ours = ml.compare(mask, truth, spacing=spacing)
    assert ours.unit == "mm"
    assert ours.dice == pytest.approx(binary.dc(mask, truth))
    assert ours.jaccard == pytest.approx(binary.jc(mask, truth))
    assert ours.sensitivity == pytest.approx(binary.sensitivity(mask, truth))
    assert ours.specificity == pytest.approx(binary.specificity(mask, truth))
    assert ours.volume_error == pytest.approx(binary.ravd(mask, truth))
    assert ours.hausdorff == pytest.approx(binary.hd(mask, truth, spacing))
    assert ours.hd95 == pytest.approx(binary.hd95(mask, truth, spacing))
    assert ours.mean_distance == pytest.approx(binary.assd(mask, truth, spacing))


def test_dice_and_hausdorff_equal_simpleitk():
    truth = ml.phantoms.heart_mr_stack().truth
    mask = truth.copy(data=np.roll(truth.values, (1, 3, -2), (0, 1, 2)))
    images = [sitk.GetImageFromArray(a.values.astype(np.uint8)) for a in (mask, truth)]
    for image in images:
        image.SetSpacing(ml.spacing_of(truth)[::-1])
    overlap, distance = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    overlap.Execute(*images)
    distance.Execute(*images)
    ours = ml.compare(mask, truth)
    assert ours.dice == pytest.approx(overlap.GetDiceCoefficient())
    assert ours.hausdorff == pytest.approx(distance.GetHausdorffDistance())


def test_parallel_lines_have_closed_form_scores():
    mask, truth = np.zeros((2, 20, 20), bool)
    mask[5, 2:12], truth[8, 2:12] = True, True
    apart = ml.compare(mask, truth, spacing=(0.5, 3))
    assert (apart.hausdorff, apart.hd95, apart.mean_distance, apart.surface_dice) == (1.5, 1.5, 1.5, 1)
    assert ml.compare(mask, truth, spacing=(0.5, 3), tolerance=1.4).surface_dice == 0
    assert ml.compare(mask | truth, truth, spacing=(0.5, 3)).volume_difference == 15
    plain = ml.compare(mask, truth)
    assert (plain.hausdorff, plain.unit) == (3, "pixels")


def test_empty_masks_follow_the_written_rule():
    nothing, something = np.zeros((8, 8), bool), np.eye(8, dtype=bool)
    both = ml.compare(nothing, nothing)
    assert (both.dice, both.surface_dice, both.hausdorff, both.volume_error) == (1, 1, 0, 0)
    missed, invented = ml.compare(nothing, something), ml.compare(something, nothing)
    for one in missed, invented:
        assert (one.dice, one.jaccard, one.surface_dice) == (0, 0, 0)
        assert one.hausdorff == one.hd95 == one.mean_distance == math.inf
    assert (missed.volume_error, invented.volume_error) == (-1, math.inf)


def test_axis_order_and_single_slices_change_nothing():
    mask, truth = (ml.as_image(blobs((9, 20, 24), seed), spacing=(4, 1, 2)) for seed in (0, 1))
    expected = pytest.approx(ml.compare(mask, truth).as_dict())
    assert ml.compare(mask.transpose("x", "z", "y"), truth).as_dict() == expected
    assert ml.compare(mask, 255 * truth.values.astype(np.uint8)).as_dict() == expected
    assert ml.compare(mask[4:5], truth[4:5]).as_dict() == ml.compare(mask[4], truth[4]).as_dict()


def test_distances_do_not_cross_frames():
    truth = ml.phantoms.beating_heart(frames=3).truth
    mask = truth.copy(data=truth.values[::-1])
    assert ml.compare(mask, truth).hausdorff == max(ml.compare(mask[t], truth[t]).hausdorff for t in range(3))


def test_the_record_is_frozen_and_outlives_edits_of_the_masks():
    mask = blobs((20, 20), 0)
    scores = ml.compare(mask, mask.copy())
    mask[:] = False
    assert scores.hausdorff == 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        scores.unit = "mm"


def test_bad_input_names_its_cause():
    mask = ml.as_image(blobs((20, 20), 0), spacing=1)
    for other, cause in [
        (ml.as_image(mask.values, spacing=2), "different grid"),
        (mask.values[1:], "different grid"),
        (np.arange(400).reshape(20, 20) % 4, "1, 2, 3"),
        (np.where(mask, np.nan, 0), "nan"),
        ("truth.nii", "not a str"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            ml.compare(mask, other)
    with pytest.raises(ml.InputError, match="different grid"):
        ml.compare(mask[1:], mask[:-1])
    with pytest.raises(ml.InputError, match="own spacing"):
        ml.compare(mask, mask, spacing=2)
