import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphlab.cohort import statistics


def results(method, dice, patients=None, **more):
    cases = [f"c{n}" for n in range(len(dice))]
    reason = np.where(np.isnan(dice), "broke", "")
    facts = {"case": cases, "patient": patients or cases, "phase": "", "scored": True, "reason": reason}
    return pd.DataFrame({**facts, "method": method, "dice": dice, **more})


def observed(*tables):
    table = pd.concat(tables, ignore_index=True)
    return statistics.observations(table, statistics.function(table))


def test_the_patient_is_the_unit():
    dice = np.random.default_rng(0).normal(0.8, 0.05, 60)
    patients = [f"p{n:02}" for n in range(60)]
    once = statistics.summary(observed(results("a", dice, patients)))
    again = statistics.summary(observed(results("a", np.r_[dice, [dice[0]] * 99], patients + ["p00"] * 99)))
    pd.testing.assert_frame_equal(once, again)
    half = 1.96 * stats.sem(dice)
    assert [once.low[0], once.high[0]] == pytest.approx(dice.mean() + np.array([-half, half]), abs=0.1 * half)


def test_failures_are_counted_and_score_nothing():
    table = observed(results("a", [0.9, np.nan, 0.6], hd95_mm=[2, np.nan, 4]))
    summary = statistics.summary(table).set_index("measure")
    assert summary.loc["dice", ["patients", "missing", "mean"]].tolist() == [3, 1, 0.5]
    assert summary.loc["hd95_mm", ["patients", "missing", "mean"]].tolist() == [2, 1, 3]


def test_a_case_without_truth_is_not_a_failure():
    table = results("a", [0.9, np.nan]).assign(scored=[True, False], reason="")
    assert statistics.summary(observed(table)).loc[0, ["patients", "missing"]].tolist() == [1, 0]


def test_paired_tests_have_their_exact_values():
    dice = np.linspace(0.7, 0.9, 8)
    table = statistics.comparisons(observed(results("a", dice), results("b", 0.9 * dice), results("c", dice)))
    assert table.p.tolist() == pytest.approx([2 / 2**8, 1, 2 / 2**8])  # every sign alike; no difference
    assert table.p_holm.tolist() == pytest.approx([6 / 2**8, 1, 6 / 2**8])
    assert table.difference.tolist() == pytest.approx([0.08, 0, -0.08])


def test_holm():
    assert statistics.holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_failing_on_hard_cases_does_not_win_a_comparison():
    errors = np.arange(1.0, 7)
    steady = results("steady", np.full(6, 0.9), volume_ml=100 + errors, truth_volume_ml=100)
    broken = np.r_[0.9, [np.nan] * 5]
    brittle = results("brittle", broken, volume_ml=broken + 102, truth_volume_ml=100 + 0 * broken)
    row = (
        statistics.comparisons(observed(steady, brittle)).set_index("measure").loc["absolute_volume_error_ml"]
    )
    assert (row.patients, row.missing, row.p) == (6, 5, pytest.approx(2 / 2**6))


def test_limits_of_agreement_hold_for_one_scan_when_patients_have_several():
    rng = np.random.default_rng(0)
    gaps = 5 + np.repeat(rng.normal(0, 3, 1500), 3) + rng.normal(0, 4, 4500)
    patients = [f"p{n // 3}" for n in range(4500)]
    table = results("a", np.ones(4500), patients, volume_ml=100 + gaps, truth_volume_ml=100)
    row = statistics.agreement(observed(table)).iloc[0]
    assert [row.bias, row.lower_limit, row.upper_limit] == pytest.approx([5, 5 - 9.8, 5 + 9.8], abs=0.3)


def test_an_ejection_fraction_needs_one_good_scan_of_each_phase():
    table = results("a", [1, 1, 1, np.nan, 1, 1, 1, 1, 1], list("ppqqrrrss"))
    volumes = np.array([100, 40, 90, np.nan, 80, 81, 30, 70, 0])
    phases = ["ED", "ES", "ED", "ES", "ED", "ED", "ES", "ED", "ES"]
    found = statistics.function(table.assign(phase=phases, volume_ml=volumes, voxels=10 * volumes))
    assert found.ejection_fraction.dropna().tolist() == [60]
    assert found.reason.tolist()[1:3] == ["the ES mask failed", "it needs one ED scan, not 2"]
    assert "empty" in found.reason[3]
