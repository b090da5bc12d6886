import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import morphlab as ml
from morphlab.data.builtin import from_phantom
from morphlab.reproduce.trials import corrected, first_roi, tidied_dice


def test_a_method_may_be_a_name_settings_or_a_function():
    case = ml.data.example("heart-mr")
    methods = {"a": "avm-paper", "b": ml.AVM.paper(), "c": lambda c: ml.segment(c.image, c.seed, "avm-paper")}
    scores = ml.evaluate([case], methods, keep=True, pixels=lambda _, result: int(result.mask.sum()))
    mask, truth = scores.result[0].mask.values, case.truth.values
    assert scores.dice.tolist() == pytest.approx([2 * (mask & truth).sum() / (mask.sum() + truth.sum())] * 3)
    assert scores.pixels.tolist() == [mask.sum()] * 3


def test_groups_count_alike_whatever_their_size():
    scores = pd.DataFrame({"group": list("aaab"), "method": "m", "dice": [1.0, 1.0, 1.0, 0.0]})
    assert ml.by_group(scores).loc["m"].tolist() == [1, 0, 0.5]


def test_gains_are_paired_and_their_interval_is_the_normal_one():
    rng, sizes = np.random.default_rng(0), {"a": 300, "b": 100}
    cases = pd.DataFrame({"group": np.repeat(list(sizes), list(sizes.values())), "case": range(400)})
    base, gain = rng.uniform(0, 0.8, 400), rng.normal(np.where(cases.group == "a", 0.1, 0), 0.05)
    scores = pd.concat([cases.assign(method="old", dice=base), cases.assign(method="new", dice=base + gain)])
    row = ml.against(scores, "old").loc["new"]
    mean, error = (gain[:300].mean() + gain[300:].mean()) / 2, 0.05 * np.sqrt(1 / 300 + 1 / 100) / 2
    assert row.gain == pytest.approx(mean)
    assert (row.low, row.high) == pytest.approx((mean - 1.96 * error, mean + 1.96 * error), abs=0.3 * error)
    assert (row.wins, row.losses) == ((gain > 0.01).mean(), (gain < -0.01).mean())
    with pytest.raises(ml.InputError, match="no method 'gvf'"):
        ml.against(scores, "gvf")


def test_the_first_roi_is_the_prediction_and_not_the_seed():
    case = from_phantom("shapes", "disc", ml.phantoms.disc(noise=0.02))
    assert ml.compare(first_roi(case, ml.AVM.paper(roi=ml.Bayes(reach=128))).mask, case.truth).dice > 0.9


def test_tidying_drops_islands_and_fills_holes():
    case = ml.data.example("heart-mr")
    result = ml.segment(case.image, case.seed, ml.ACWE.table1())
    pieces = ndimage.label(result.mask)[0]
    expected = ml.compare(ndimage.binary_fill_holes(pieces == pieces[case.center]), case.truth).dice
    assert tidied_dice(case, result) == pytest.approx(expected, abs=0.005)
    assert expected > ml.compare(result.mask, case.truth).dice + 0.3


def test_the_simulated_user_clicks_the_worst_point_of_the_true_boundary():
    case = ml.data.example("heart-mr-systole")
    (none, first), (points, second) = corrected(case, "avm-paper", clicks=1)
    rim, found = (mask & ~ndimage.binary_erosion(mask) for mask in (case.truth.values, first.mask.values))
    errors = ndimage.distance_transform_edt(~found) * rim
    assert not none
    assert errors[points[0]] == errors.max() > 1
    assert ml.compare(second.mask, case.truth).dice > ml.compare(first.mask, case.truth).dice


def test_the_simulated_user_leaves_a_good_result_alone():
    case = from_phantom("shapes", "disc", ml.phantoms.disc(noise=0.02))
    assert [points for points, _ in corrected(case, "acwe")] == [[]] * 4
