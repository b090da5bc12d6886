"""The whole heart from one click, and its measurements against closed forms."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import morphlab as ml
from morphlab.cli import app
from morphlab.image import build_image
from morphlab.measurements.objects import objects_of
from morphlab.methods import wall
from morphlab.shapes.contour import area

NAMES = ("lv", "myocardium", "rv")
STACK = ml.phantoms.heart_mr_stack()
CLICK = ml.Point(STACK.center)


@cache
def found():
    return ml.segment_heart(STACK.image, CLICK)


@cache
def beat():
    cine = ml.phantoms.beating_heart_stack(frames=5)
    return cine, ml.segment_heart(cine.image, ml.Point(cine.center))


def test_one_click_gives_all_three_with_their_ends():
    assert tuple(found().names) == NAMES
    for name, least in zip(NAMES, (0.92, 0.85, 0.85), strict=True):
        assert ml.compare(found()[name].mask, STACK.parts[name]).dice > least
    assert ml.mesh(found()["myocardium"]).is_watertight


def test_the_wall_is_the_ring_between_its_two_contours():
    for index, ring in found().parts["myocardium"].items():
        if index in found().parts["lv"]:
            outer, inner = ring.contours
            assert area(inner) == pytest.approx(-area(found().parts["lv"][index].contours[0]))
            assert area(outer) + area(inner) == pytest.approx(ring.region.size, rel=0.15, abs=6)


@pytest.mark.parametrize("rng", range(10))
def test_the_contours_never_cross_whatever_is_predicted(rng):
    inner, outer = wall.deformed(*np.random.default_rng(rng).uniform(0, 20, (2, wall.RAYS)))
    assert (inner >= 0).all() and (outer > inner).all()


def test_the_contours_rest_on_smooth_predictions():
    cavity, outside = 10 + np.cos(wall.ANGLES), 14 + np.sin(2 * wall.ANGLES)
    np.testing.assert_allclose(wall.deformed(cavity, outside), [cavity, outside], atol=0.01)


@pytest.mark.parametrize("change", ["reversed", "transposed", "another slice"])
def test_the_order_of_slices_the_orientation_and_the_click_matter_little(change):
    values, (z, y, x) = STACK.image.values, STACK.center
    there, click = {
        "reversed": (lambda a: a[::-1], (len(values) - 1 - z, y, x)),
        "transposed": (lambda a: a.swapaxes(1, 2), (z, x, y)),
        "another slice": (lambda a: a, (z + 2, y + 5, x - 4)),
    }[change]
    again = ml.segment_heart(ml.as_image(there(values), "zyx", (9, 1.4, 1.4)), ml.Point(click))
    assert ml.compare(there(again["lv"].mask.values), found()["lv"].mask.values).dice > 0.96


@pytest.mark.parametrize(
    ("image", "click", "words"),
    [
        (STACK.image.values, STACK.center, "spacing"),
        (STACK.image[6], STACK.center[1:], "stack"),
        (STACK.image, (6, 10, 10), "no left ventricle"),
        (
            ml.as_image(np.random.default_rng(0).random((9, 128, 128)), "zyx", (9, 1.5, 1.5)),
            (4, 60, 60),
            "no left",
        ),
        (
            ml.as_image(np.stack([ml.phantoms.brain_mr().image] * 9), "zyx", (5, 1, 1)),
            (4, *ml.phantoms.brain_mr().center),
            "no left",
        ),
    ],
)
def test_anything_else_gets_a_message_and_no_numbers(image, click, words):
    with pytest.raises(ml.InputError, match=words):
        ml.segment_heart(image, ml.Point(click))


def test_marked_ends_cut_it_and_a_correction_moves_both_sides_of_the_endocardium():
    z, y, _ = STACK.center
    assert set(ml.segment_heart(STACK.image, CLICK, extent=(4, 8))["lv"].planes.z) == set(range(4, 9))
    spot = (z, y, np.flatnonzero(found()["lv"].mask.values[z, y])[-1] - 2)
    moved = ml.segment_heart(STACK.image, CLICK, include={"myocardium": [spot]})
    assert moved.labels.values[spot] == 2
    assert (moved.labels > 0).sum() == (found().labels > 0).sum()


def test_a_cine_gives_its_function_and_mass():
    cine, result = beat()
    table = ml.cardiac_function(result).set_index("object")
    for name in ("lv", "rv"):
        truth = ml.cardiac_function(cine.parts[name]).iloc[0]
        assert (table.ed_frame[name], table.es_frame[name]) == (truth.ed_frame, truth.es_frame)
        assert table.ejection_fraction[name] == pytest.approx(truth.ejection_fraction, abs=6)
    assert pd.isna(table.ejection_fraction["myocardium"])
    assert table.mass_g["myocardium"] == pytest.approx(1.05 * ml.measure(result["myocardium"]).volume_ml[0])
    assert (ml.wall_thickness(result).thickening > 0).all()


def test_swapped_phases_give_a_reason_and_no_fraction():
    cine, _ = beat()
    row = ml.cardiac_function(cine.truth[2], cine.truth[0]).iloc[0]
    assert np.isnan(row.ejection_fraction) and "phases" in row.reason


def tubes(inner=20.0, outer=28.0, shift=(0, 0), affine=None):
    """Nested cylinders, in mm. The RV lies on the left, and turns upwards towards the base, which is last."""
    z, y, x = np.indices((6, 200, 200))
    y, x, turn = (y - 100) / 2, (x - 100) / 2, np.pi + 0.1 * (z - 2.5)
    labels = 3 * (np.hypot(y - 30 * np.sin(turn), x - 30 * np.cos(turn)) < 15)
    labels[np.hypot(y - shift[0], x - shift[1]) < outer + z / 4] = 2
    labels[np.hypot(y, x) < inner + z / 4] = 1
    image = build_image(
        labels, "zyx", np.diag([0.5, 0.5, 10, 1]) if affine is None else affine, calibrated=True
    )
    return ml.Result(image, ml.AVM(), dict(zip(NAMES, objects_of(image).parts.values(), strict=True)))


def test_thickness_thickening_and_mass_of_cylinders():
    table = ml.wall_thickness(tubes(), tubes(12, 24))
    assert table.ed_mm.to_numpy() == pytest.approx(8, abs=0.15)
    assert table.thickening.to_numpy() == pytest.approx(50, abs=3)
    rings = sum((28 + z / 4) ** 2 - (20 + z / 4) ** 2 for z in range(6))
    assert ml.measure(tubes()).mass_g[1] == pytest.approx(1.05 * np.pi * rings * 10 / 1000, rel=0.005)


@pytest.mark.parametrize(
    ("shift", "thickest"), [((-3, 0), [1, 7, 13]), ((3, 0), [4, 10, 15]), ((-1.5, -2.6), [2, 8, 14])]
)
def test_each_segment_is_where_the_aha_puts_it(shift, thickest):
    table = ml.wall_thickness(tubes(shift=shift)).set_index("segment").thickness_mm
    assert [table.loc[a:b].idxmax() for a, b in ((1, 6), (7, 12), (13, 16))] == thickest
    # Over 60 degrees, the mean of 8 + 3 cos is 8 + 9 / pi.
    assert table[thickest[0]] == pytest.approx(8 + 9 / np.pi, abs=0.2)


@pytest.mark.parametrize(("down", "thickest"), [(-1, 1), (1, 4)])
def test_an_oblique_scans_own_orientation_says_which_wall_is_anterior(down, thickest):
    rows, normal = np.array([0, 0.6, 0.8 * down]), np.array([0, 0.8, -0.6 * down])
    affine = np.eye(4)
    affine[:3, :3] = np.column_stack([[0.5, 0, 0], rows / 2, 10 * normal])
    assert ml.wall_thickness(tubes(shift=(-3, 0), affine=affine)).thickness_mm[:6].idxmax() + 1 == thickest


def test_the_command_saves_the_mask_the_function_and_the_wall(tmp_path, monkeypatch):
    cine, result = beat()
    monkeypatch.chdir(tmp_path)
    ml.write(cine.image, "cine.nii")
    seed = ",".join(map(str, cine.center))
    words = f"segment cine.nii --method heart --seed {seed} -o m.nii --measure t.csv --wall w.csv"
    for _ in range(2):
        printed = CliRunner().invoke(app, words.split(), catch_exceptions=False).output
    assert "ejection fraction" in printed and "mass" in printed
    assert np.array_equal(ml.read("m.nii"), result.labels)
    assert {"ejection_fraction", "mass_g"} <= set(pd.read_csv("t.csv")) and len(pd.read_csv("w.csv")) == 16


def test_in_a_session_it_is_one_action_whose_marks_hold_for_the_wall_too(tmp_path):
    session = ml.Session(STACK.image, log=tmp_path / "a.jsonl")
    session.heart(STACK.center)
    assert session.result.labels.equals(found().labels)
    session.mark("apex", 4), session.mark("base", 8)
    assert set(session.result["myocardium"].planes.z) == set(range(4, 9))
    assert ml.replay(session.log, STACK.image, if_changed="fail").labels.equals(session.result.labels)
    session.undo()
    assert session.result.labels.equals(found().labels) and session.active == "lv"


def test_a_cohort_keeps_its_structures_apart_and_flags_an_impossible_heart(tmp_path):
    rows = []
    for patient, phase, contraction in (("a", "ED", 0), ("a", "ES", 1), ("b", "ED", 1), ("b", "ES", 0)):
        scan, name = ml.phantoms.heart_mr_stack(contraction=contraction), tmp_path / f"{patient}{phase}"
        ml.write(scan.image, f"{name}.nii")
        ml.write(
            scan.image.copy(data=sum(n * scan.parts[p].values for n, p in enumerate(NAMES[::-1], 1))),
            f"{name}-t.nii",
        )
        rows.append(
            {"patient": patient, "phase": phase, "image": f"{name}.nii", "truth": f"{name}-t.nii"}
            | dict(zip("zyx", scan.center, strict=True))
        )
    cohort = ml.batch(
        pd.DataFrame(rows).assign(first=2, last=10), tmp_path / "out", "heart", jobs=0, progress=False
    )
    means = cohort.summary.set_index(["structure", "measure"])
    assert all(means["mean"][name, "dice"] > 0.8 for name in NAMES)
    assert (means.patients["lv", "ejection_fraction"], means.missing["lv", "ejection_fraction"]) == (1, 1)
    assert means["mean"]["lv", "ejection_fraction"] > 40 and means["mean"]["myocardium", "mass_g"] > 50
    assert set(cohort.impossible.patient) == {"b"} and cohort.doubtful().patient.iloc[0] == "b"
    assert (
        cohort.patients.patient.tolist() == ["a", "b"] and "Impossible results" in cohort.report.read_text()
    )
    assert cohort.dataset.dice.dims == ("case", "segmenter", "structure")

    session = cohort.review("a ED")
    assert (session.title, session.state.structures["lv"].ends) == ("a ED", {"apex": 2, "base": 10})
    assert ml.Workbench(session).controller.truth.names == dict(enumerate(NAMES, 1))
    session.active = "rv"
    session.clear(6)
    again = ml.batch(
        pd.DataFrame(rows).assign(first=2, last=10), tmp_path / "out", "heart", jobs=0, progress=False
    )
    change = (
        again.results.query("case == 'a ED'")
        .pivot(index="structure", columns="method", values="voxels")
        .diff(axis=1)
    )
    assert np.sign(change["heart (corrected)"]).to_dict() == {"lv": 0, "myocardium": 0, "rv": -1}


def test_rows_for_two_ventricles_are_not_pooled(tmp_path):
    ml.write(STACK.image, tmp_path / "a.nii")
    labels = STACK.image.copy(data=3 * STACK.parts["lv"].values + STACK.parts["rv"].values)
    ml.write(labels, tmp_path / "t.nii")
    right = np.argwhere(STACK.parts["rv"].values[6]).mean(axis=0)
    (tmp_path / "c.csv").write_text(
        "image,truth,label,z,y,x\n"
        + "".join(f"a.nii,t.nii,{n},6,{y},{x}\n" for n, (y, x) in ((3, STACK.center[1:]), (1, right)))
    )
    summary = ml.batch(tmp_path / "c.csv", tmp_path / "out", jobs=0, progress=False).summary
    assert summary.query("measure == 'dice'").structure.tolist() == ["label 3", "label 1"]
