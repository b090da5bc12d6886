import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gated import write_discs

import morphlab as ml
from morphlab.cohort import run as driver
from morphlab.cohort.store import Place
from morphlab.image import build_image
from morphlab.volumes.progress import Progress

SAMPLE = Path(__file__).parent / "version-1"


@pytest.fixture
def table(tmp_path):
    return write_discs(tmp_path, 3)


def batch(table, methods="acwe", **options):
    return ml.batch(table, table.parent / "out", methods, jobs=0, progress=False, **options)


def edit(table, **columns):
    pd.read_csv(table).assign(**columns).to_csv(table, index=False)


def replace_file(array, path):
    path.unlink()
    ml.write(array, path)


def test_rows_equal_the_librarys_own_results(table):
    cohort = batch(table, ["acwe", "avm"], sweep={"patience": [2, 4]})
    assert dict(cohort.dataset.sizes) == {"case": 3, "segmenter": 4}
    row = cohort.dataset.sel(case="c1", segmenter="avm patience=4")
    result = ml.segment(ml.read(table.parent / "scan1.nii.gz"), ml.Disc((24, 22), 4.5), patience=4)
    scores = ml.compare(result.mask, ml.read(table.parent / "truth1.nii.gz"))
    assert (row.dice, row.hd95_mm, row.area_mm2) == (scores.dice, scores.hd95, ml.measure(result).area_mm2[0])
    assert np.array_equal(ml.read(cohort.folder / row["mask"].item()), result.mask)
    assert pd.read_csv(cohort.folder / "results.csv").dice.tolist() == pytest.approx(cohort.results.dice)
    assert len(cohort.comparisons.query("measure == 'dice'")) == 6


def test_hearts_get_volumes_and_an_ejection_fraction(tmp_path):
    table = ml.example_cohort(tmp_path, patients=2)
    edit(table, mask_reader=pd.read_csv(table).truth)
    cohort = batch(table)
    truths = (ml.read(tmp_path / f"phantoms/P02_{phase}_truth.nii.gz") for phase in ("ED", "ES"))
    expected = ml.cardiac_function(*truths).iloc[0]
    row = cohort.function.set_index(["patient", "method"]).loc["P02", "reader"]
    assert (row.edv_ml, row.ejection_fraction) == pytest.approx((expected.edv_ml, expected.ejection_fraction))
    assert cohort.agreement.query("method == 'reader'").bias.tolist() == [0] * 5
    assert len(cohort.bland_altman("acwe").axes) == 3
    with pytest.raises(ml.InputError, match="another table"):
        ml.example_cohort(tmp_path, patients=2)


def test_a_cine_is_scored_in_the_frames_that_are_labelled(tmp_path):
    heart = ml.phantoms.beating_heart_stack(frames=5)
    for name, array in (
        ("i", heart.image),
        ("m", heart.truth),
        ("t", heart.truth & heart.truth.t.isin([0, 2])),
    ):
        ml.write(array, tmp_path / f"{name}.nii")
    (tmp_path / "cases.csv").write_text("image,truth,mask_tool\ni.nii,t.nii,m.nii\n")
    cohort = batch(tmp_path / "cases.csv")
    expected = pytest.approx(ml.cardiac_function(heart.truth).ejection_fraction[0])
    assert cohort.results.dice.tolist() == [1]
    assert cohort.function.loc[0, ["ejection_fraction", "truth_ejection_fraction"]].tolist() == [expected] * 2


def test_labels_are_never_guessed(table):
    truth = ml.read(table.parent / "truth0.nii.gz")
    ml.write(3 * truth + (truth.y < 3), table.parent / "labels.nii")
    edit(table, truth="labels.nii", label=[3, None, 2], mask_net=["truth0.nii.gz", "", "labels.nii"])
    rows = batch(table).results.set_index(["method", "case"])
    assert rows.dice["net", "c0"] == 1
    assert "labels 1, 3; choose one" in rows.reason["acwe", "c1"]
    assert "there is no 2" in rows.reason["acwe", "c2"]
    assert "names no mask" in rows.reason["net", "c1"]


def test_no_millimetres_without_spacing(table):
    np.save(table.parent / "plain.npy", ml.read(table.parent / "scan0.nii.gz").values)
    np.save(table.parent / "mask.npy", ml.read(table.parent / "truth0.nii.gz").values)
    edit(table, image="plain.npy", truth="mask.npy")
    columns = batch(table).results.columns
    assert "hd95_px" in columns
    assert not [name for name in columns if "_mm" in name or "_ml" in name]


def test_tilted_slices_are_written_where_they_lie(tmp_path):
    affine = np.array([[1, 0, 0, 0], [0, 1, 0.8, 0], [0, 0, 2, 0], [0, 0, 0, 1]])
    scan = build_image(np.pad(np.ones((2, 5, 5), np.uint8), 2), ("z", "y", "x"), affine, calibrated=True)
    ml.write(scan, tmp_path / "scan.nrrd")
    (tmp_path / "cases.csv").write_text("image,log,mask\nscan.nrrd,,scan.nrrd\n")
    cohort = batch(tmp_path / "cases.csv")
    assert ml.compare(ml.read(cohort.folder / cohort.results["mask"][0]), scan).dice == 1


def test_only_what_changed_is_redone(table, monkeypatch):
    def resumed(**options):
        return batch(table, **options).manifest["resumed"]

    edit(table, truth="")
    assert [resumed(), resumed()] == [0, 3]
    replace_file(ml.read(table.parent / "scan0.nii.gz") + 1, table.parent / "scan0.nii.gz")
    assert resumed() == 2
    edit(table, radius=[4.5, 4, 4.5], truth=["", "", "truth2.nii.gz"])
    assert resumed() == 1
    (table.parent / "out/masks/acwe/c0.nii.gz").unlink()
    (table.parent / "out/store/acwe/c1.json").write_text("{")
    assert resumed() == 1
    assert resumed(methods={"acwe": ml.ACWE(patience=7)}) == 0
    monkeypatch.setattr(driver, "code_version", lambda: f"{ml.__version__}+other")
    assert resumed(methods={"acwe": ml.ACWE(patience=7)}) == 0


def test_the_code_version_reads_the_package_and_nothing_beside_it(monkeypatch):
    read, package = [], Path(ml.__file__).parent
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path) or b"")
    driver.code_version.__wrapped__()
    assert {package / "evolution.py", package / "roi/learnt/weights.npz"} <= set(read)
    assert all(path.is_relative_to(package) for path in read)


def test_an_interrupted_mask_is_not_stored(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    table = ml.example_cohort(tmp_path, patients=1)
    monkeypatch.setattr(Progress, "tick", interrupt)
    with pytest.raises(KeyboardInterrupt), pytest.warns(match="interrupted"):
        batch(table, mode="slices")
    assert not list(tmp_path.glob("out/*/*/*"))


def test_a_mask_edited_in_place_is_kept(table):
    path = batch(table).folder / "masks/acwe/c0.nii.gz"
    replace_file(ml.read(path) * 2, path)
    with pytest.warns(ml.FileNote, match="had been edited"):
        batch(table)
    assert ml.read(path.with_name("c0+edited-1.nii.gz")).max() == 2
    assert ml.read(path).max() == 1


def test_corrections_are_kept_apart(table):
    before = batch(table, ["acwe", "avm"])
    session = ml.Workbench(ml.Cohort(before.folder).review("c1")).session
    assert np.array_equal(session.result.mask, ml.read(before.folder / "masks/acwe/c1.nii.gz"))
    session.polygon([(20, 20), (20, 30), (30, 30), (30, 20)])
    undone = before.review("c2")
    undone.clear()
    undone.undo()
    after = batch(table, ["acwe", "avm"])
    assert after.methods == ["acwe", "acwe (corrected)", "avm"]
    pd.testing.assert_frame_equal(after.comparisons, before.comparisons)
    assert after.dataset.dice.sel(segmenter="acwe").equals(before.dataset.dice.sel(segmenter="acwe"))
    corrected = after.dataset.sel(segmenter="acwe (corrected)")
    assert corrected.corrected.values.tolist() == [False, True, False]
    assert corrected.pixels[1] == session.result.mask.sum()
    assert corrected["mask"][1] == "corrected/acwe/c1.nii.gz"
    assert after.review("c1").result.mask.equals(session.result.mask)
    with pytest.warns(ml.FileNote, match="match no case"):
        batch(table, "avm")


def test_a_row_may_give_a_log_in_place_of_a_seed(table):
    session = ml.Session(table.parent / "scan2.nii.gz", log=table.parent / "c2.jsonl")
    session.seed((24, 22))
    edit(table, y=[24, 24, None], x=[22, 22, None], log=["", "", "c2.jsonl"])
    cohort = batch(table)
    assert cohort.counts[["method", "cases", "corrected"]].to_numpy().tolist() == [
        ["acwe", 2, 0],
        ["acwe (corrected)", 3, 1],
        ["workbench", 1, 1],
    ]
    assert cohort.results.pixels.iloc[-1] == session.result.mask.sum()
    session.add("other")
    session.polygon([(1, 1), (1, 6), (6, 6)])
    assert "column structure" in batch(table).failures.reason.iloc[-1]


def test_the_least_confident_come_first(table):
    cohort = batch(table)
    statuses = ["converged", "iteration limit", "converged", "failed", "leaked"]
    cohort.results = cohort.results.loc[[0] * 5].reset_index()
    cohort.results = cohort.results.assign(
        case=list("abcde"), status=statuses, confidence=[0.9, 0.8, 0.2, None, 0.95]
    )
    assert cohort.doubtful().index.tolist() == [3, 4, 2, 1, 0]


def test_names_stay_text_and_inside_the_folder(table):
    edit(table, case=["../../up", "=1+1", "<script>alert(1)</script>"])
    outside = set(table.parent.iterdir())
    cohort = batch(table, {"../<i>": "acwe"})
    assert set(table.parent.iterdir()) - outside == {cohort.folder}
    assert len(list(cohort.folder.glob("masks/*/*.nii.gz"))) == 3
    assert "<script>" not in cohort.report.read_text()
    assert "../<i>" not in cohort.report.read_text()
    assert pd.read_csv(cohort.folder / "results.csv").case[1] == "'=1+1"


def test_the_users_files_are_never_replaced(table):
    (table.parent / "out").mkdir()
    (table.parent / "out/results.csv").write_text("mine")
    with pytest.raises(ml.InputError, match="not from a batch"):
        batch(table)
    (table.parent / "out/results.csv").unlink()
    batch(table)
    edit(table, truth="out/masks/acwe/c0.nii.gz")
    with pytest.raises(ml.InputError, match="is an input"):
        batch(table)


def test_a_run_in_which_everything_fails_still_reports(table):
    edit(table, image=["gone.nii", "scan1.nii.gz", "scan2.nii.gz"], y=[1, 99, 1], z=[0, 0, 3])
    cohort = batch(table, ["acwe", "avm"])
    for reason, words in zip(cohort.failures.reason, ["not exist", "outside", "column z"] * 2, strict=True):
        assert words in reason
        assert words in cohort.report.read_text()
    assert not cohort.review("c1").result.mask.any()


def test_the_command_finishes_the_rest_and_exits_with_an_error(table):
    (table.parent / "scan1.nii.gz").write_bytes(b"\x1f\x8b")
    arguments = "batch cases.csv --out out --method acwe --set patience=2,4 --jobs 1"
    done = subprocess.run(
        [sys.executable, "-m", "morphlab", *arguments.split()],
        cwd=table.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "c1 (acwe patience=4): " in done.stderr
    assert "Traceback" not in done.stderr
    assert ml.Cohort(table.parent / "out").counts[["cases", "failed"]].to_numpy().tolist() == [[3, 1]] * 2


def test_a_folder_of_version_1(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    cohort = ml.Cohort(tmp_path / "out")
    place = Place(cohort.folder, "c0", "acwe")
    assert place.finished(place.stored()["key"])["values"][""]["pixels"] == cohort.results.pixels[0] == 249
    assert cohort.review("c0").result.mask.sum() == 249
    manifest = cohort.folder / "batch.json"
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 3'))
    with pytest.raises(ml.InputError, match="version 2"):
        ml.Cohort(cohort.folder)


def test_a_folder_of_version_2(tmp_path):
    shutil.copytree(SAMPLE.with_name("version-2"), tmp_path, dirs_exist_ok=True)
    cohort = ml.Cohort(tmp_path / "out")
    assert cohort.review("c0").result.mask.sum() == cohort.results.pixels[0] == 249


def test_acdc_has_twenty_patients_with_both_phases(public_data, tmp_path):
    table = pd.read_csv(ml.example_cohort(tmp_path, "public"))
    assert table.groupby("patient").phase.agg(tuple).tolist() == [("ED", "ES")] * 20
    assert all(Path(image).is_relative_to(public_data.absolute()) for image in table.image)
