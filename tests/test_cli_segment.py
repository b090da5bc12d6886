"""`morphlab segment`, run in this process unless the test is about the process."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import trimesh
from scans import OBLIQUE, itk_affine, leaks, nibabel_affine, series, voxels_apart
from typer.testing import CliRunner

import morphlab as ml
from morphlab.cli import app

Z, Y, X = np.indices((5, 64, 96))
LEFT, RIGHT = np.hypot(Y - 30, X - 25) < 13, np.hypot(Y - 34, X - 68) < 10
SCAN = (300 + 600 * (LEFT | RIGHT) + np.random.default_rng(0).normal(0, 20, Z.shape)).astype(np.uint16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ml.write(ml.as_image(SCAN, spacing=(4, 0.5, 0.5)), "volume.nii.gz")
    ml.write(ml.as_image(SCAN[0]), "slice.png")


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each call of `ml.segment`, which then runs with its defaults."""
    made, real = [], ml.segment

    def segment(image, seeds, method, **options):
        made.append((seeds, method, options))
        return real(image, seeds)

    monkeypatch.setattr(ml, "segment", segment)
    return made


def invoke(command):
    return CliRunner().invoke(app, ["segment", *command.split()], catch_exceptions=False)


def run(command):
    done = invoke(command)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_a_click_in_a_picture():
    said = run("slice.png --seed 28,22 -o mask.png")
    mask = ml.read("mask.png").values
    assert set(np.unique(mask)) == {0, 255}
    assert ml.compare(mask > 0, LEFT[0]).dice > 0.9
    assert "y 64, x 96; spacing unknown" in said
    assert f"{np.count_nonzero(mask)} pixels" in said
    assert "converged, confidence " in said


def test_named_objects_and_every_output():
    said = run(
        "volume.nii.gz --seed rv=2,34,68 --seed lv=2,30,25 --radius 4 --extent 1,3 -o labels.nrrd "
        "--contours contours.csv --measure sizes.csv --mesh surface.obj"
    )
    labels = ml.read("labels.nrrd").values
    for label, truth in enumerate((RIGHT, LEFT), 1):
        assert ml.compare(labels == label, truth & (np.abs(Z - 2) <= 1)).dice > 0.9
    volumes = pd.read_csv("sizes.csv", index_col="object")["volume_ml"]
    assert volumes["lv"] == pytest.approx((labels == 2).sum() / 1000)
    assert "spacing 0.5 x 0.5 x 4 mm\nMode: " in said
    assert "lv (label 2): " in said
    assert f"{volumes['lv']:.3g} mL in slices 1 to 3" in said
    assert set(pd.read_csv("contours.csv")["object"]) == {"lv", "rv"}
    assert trimesh.load_mesh("surface.obj").volume / 1000 == pytest.approx(volumes.sum(), rel=0.05)


def test_a_cine_gives_a_range_and_the_mesh_of_the_seeds_frame():
    ml.write(ml.as_image(np.stack([SCAN[:3]] * 2), spacing=(4, 0.5, 0.5)), "cine.nii")
    assert "over 2 frames" in run("cine.nii --seed 1,1,30,25 -o mask.nii --mesh a.stl")
    assert ml.read("mask.nii").dims == ("t", "z", "y", "x")
    assert trimesh.load_mesh("a.stl").is_watertight


def test_a_cine_gives_its_ejection_fraction():
    truth = np.stack([np.hypot(Y - 30, X - 25) < radius for radius in (14, 13, 12)])
    ml.write(ml.as_image(truth + np.random.default_rng(0).normal(0, 0.05, truth.shape)), "cine.nii")
    said = run("cine.nii --seed 0,2,30,25 -o mask.nii").partition("ejection fraction ")[2]
    assert float(said.partition("%")[0]) == pytest.approx(100 * (1 - truth[2].sum() / truth[0].sum()), abs=2)
    assert "ejection" not in run("cine.nii --seed 0,2,30,25 --mode plane -o mask.nii")


def test_a_dicom_series_with_a_gap_and_no_identifier_in_any_output(tmp_path):
    series(tmp_path / "scan", SCAN, heights=(0, 1, 2, 4, 5))
    series(tmp_path / "scan", SCAN[:2], name="t", SeriesInstanceUID="1.9", SeriesNumber=7)
    command = "scan --seed 2,30,25 --radius 5 -o mask.nii --contours a.csv --measure b.csv --mesh c.ply"
    for options, cause in (("", "--series"), ("--series 3", "--resample")):
        with pytest.raises(ml.InputError, match=cause):
            invoke(f"{command} {options}")
    said = run(f"{command} --series 3 --resample")
    assert voxels_apart(OBLIQUE, itk_affine("mask.nii"), (6, 64, 96)) < 1e-3
    files = (Path(name).read_text("latin-1") for name in ("mask.nii", "a.csv", "b.csv", "c.ply"))
    assert not leaks(said + "".join(files))


def test_seeds_and_corrections_reach_the_library(calls):
    run("slice.png --seed 30,25 --seed (34,68) -o a.png --through 17,25 --include 30,20:30,30.5")
    run(
        "slice.png --seed a=30,25 --radius 3 --seed b=34,68 --radius 4 -o a.png --exclude b=1,2 --candidate 2"
    )
    run("volume.nii.gz --seed 2,30,25 -o a.nii --mode plane --extent 1,3")
    (clicks, _, strokes), (discs, _, named), (_, _, volume) = calls
    assert clicks == {"object": [ml.Point((30, 25)), ml.Point((34, 68))]}
    assert strokes == {
        "through": {"object": [[(17, 25)]]},
        "include": {"object": [[(30, 20), (30, 30.5)]]},
        "candidate": 0,
    }
    assert discs == {"a": [ml.Disc((30, 25), 3)], "b": [ml.Disc((34, 68), 4)]}
    assert named == {"exclude": {"b": [[(1, 2)]]}, "candidate": 2}
    assert volume == {"mode": "plane", "extent": {"object": (1, 3)}, "candidate": 0}


def test_settings_reach_the_method(calls):
    run(
        "slice.png --seed 30,25 -o a.png --method AVM-paper --set rigidity=.5 --set hole-patience=7 "
        "--set gradient_term=none --set roi.exclude_background=False"
    )
    paper = ml.AVM.paper()
    roi = paper.roi.replace(exclude_background=False)
    assert calls[0][1] == paper.replace(rigidity=0.5, hole_patience=7, gradient_term="none", roi=roi)


def test_a_correction_moves_the_boundary():
    run("slice.png --seed 30,25 --through 30,43 -o a.png --contours a.csv")
    points = pd.read_csv("a.csv")
    assert np.hypot(points["y"] - 30, points["x"] - 43).min() < 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--seed 30;25 -o a.png", "numbers with commas"),
        ("--seed 30,25:31,25 -o a.png", "one point"),
        ("--seed 30,25 --radius wide -o a.png", "--radius"),
        ("--seed 30,25 --radius 2 --radius 3 -o a.png", "one for each"),
        ("--seed 30,25 --extent 3 -o a.png", "first and the last"),
        ("--seed a=30,25 --seed b=34,68 --through 5,5 -o a.png", "one of a, b"),
        ("--seed 30,25 --method magic -o a.png", "unknown method"),
        ("--seed 30,25 --set rigidty=2 -o a.png", "try rigidity"),
        ("--seed 30,25 --set rigidity -o a.png", "NAME=VALUE"),
        ("--seed 30,25 --set rigidity=1,5 -o a.png", "takes a number"),
        ("--seed 30,25 --set rigidity=-1 -o a.png", "0 or more"),
        ("--seed 30,25 --set roi=1 -o a.png", "in Python"),
        ("--seed 30,25", "--out"),
        ("--seed 30,25 -o a.jpg", "no format"),
        ("--seed 30,25 -o gone/a.png", "does not exist"),
        ("--seed 30,25 -o slice.png", "never replaced"),
        ("--seed 30,25 -o a.png --contours gone/a.csv", "does not exist"),
        ("--seed 30,25 -o a.png --contours a.csv --measure ./a.csv", "same name"),
        ("--seed 30,25 -o a.png --measure a.xlsx", r"end with \.csv"),
        ("--seed 30,25 -o a.png --mesh a.stl", "needs a volume"),
    ],
)
def test_bad_options_are_refused_in_one_line_before_any_work(calls, tmp_path, options, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ml.InputError, match=cause) as caught:
        invoke(f"slice.png {options}")
    assert "\n" not in str(caught.value)
    assert not calls
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_process_prints_one_line_and_fails():
    command = [sys.executable, "-m", "morphlab", "segment", "slice.png", "--seed", "70,25", "-o", "a.png"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert line.startswith("morphlab: the seed at (70, 25) lies outside")
    assert not Path("a.png").exists()


def test_an_interrupted_run_saves_its_slices_and_fails(monkeypatch):
    whole = ml.segment(ml.read("volume.nii.gz"), ml.Disc((2, 30, 25), 5), extent=(1, 3))
    planes = whole.parts["object"]
    statuses = {(1,): ml.Status.LEAKED, (2,): ml.Status.INTERRUPTED}
    done = {index: replace(planes[index], status=status) for index, status in statuses.items()}
    monkeypatch.setattr(ml, "segment", lambda *_, **__: replace(whole, parts={"object": done}))
    answer = invoke("volume.nii.gz --seed 2,30,25 -o a.nii")
    assert answer.exit_code == 130
    assert "interrupted; a.nii holds only the slices that were done" in answer.output
    assert ml.read("a.nii").any(["y", "x"]).values.tolist() == [0, 1, 1, 0, 0]


@pytest.mark.filterwarnings("ignore::morphlab.io.FileNote")
def test_a_left_ventricle_of_acdc(public_data):
    source = public_data / "acdc/001/001_ED.nii"
    Path("scan.nii").write_bytes(source.read_bytes())
    said = run("scan.nii --seed 5,130,104 --radius 8 -o lv.nii.gz")
    assert "1.5625 x 1.5625 x 10 mm" in said
    found = nibabel.load("lv.nii.gz").get_fdata()[..., 5] > 0
    truth = nibabel.load(source.with_name("001_ED_seg.nii")).get_fdata()[..., 5] == 3
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) >= 0.85
    for seen in (itk_affine, nibabel_affine):
        assert voxels_apart(seen(source), seen("lv.nii.gz"), (10, 256, 216)) < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        "-o other.nii.gz",
        "-o a.nii --measure other.csv",
        "-o a.nii --contours other.csv",
        "-o a.nii --mesh other.stl",
    ],
)
def test_a_file_of_the_users_is_replaced_only_on_request(calls, options):
    path, command = Path(options.split()[-1]), f"volume.nii.gz --seed 2,30,25 {options}"
    path.write_text("image,y,x\n")
    with pytest.raises(ml.InputError, match="--overwrite"):
        invoke(command)
    assert (calls, path.read_text()) == ([], "image,y,x\n")
    run(f"{command} --overwrite")
    run(command)
    assert path.read_bytes() != b"image,y,x\n"


@pytest.mark.filterwarnings("ignore:.*carries the patient's")
@pytest.mark.parametrize("ending", ["seg.dcm", "rtstruct.dcm", "seg.nrrd"])
def test_named_structures_as_start_truth_and_output(ending):
    scan, names = ml.read(series(Path("dicom"), SCAN)), {"left": 1, "right": 2}
    labels = LEFT + 2 * RIGHT
    ml.write(labels, f"truth.{ending}", like=scan, names=names)
    ml.write(labels * (Z == 2), f"start.{ending}", like=scan, names=names, colours={"left": "#FF0000"})
    said = invoke(f"dicom --start start.{ending} --truth truth.{ending} --method acwe -o out.{ending}").output
    found = ml.read(f"out.{ending}", like=scan)
    assert (ml.names_of(found), ml.colours_of(found)["left"]) == (names, "#FF0000")
    assert (dice := ml.compare(found == 2, RIGHT).dice) > 0.9
    assert f"right against the truth: Dice {dice:.3f}" in said
    clicked = f"dicom --seed 2,34,68 --truth truth.{ending} --method acwe -o a.nii"
    with pytest.raises(ml.InputError, match="left, right; choose the truth with --structure"):
        invoke(clicked)
    assert "Dice 0.000" in invoke(f"{clicked} --structure left").output


def test_boxes_channels_and_extents_by_name():
    ml.write(ml.as_image(SCAN // 2, spacing=(4, 0.5, 0.5)), "other.nii.gz")
    boxes = "--box a=2,15,10:2,45,40 --box b=2,22,56:2,46,80"
    run(f"volume.nii.gz --channel other.nii.gz {boxes} --extent 1,3 --extent b=2,4 -o mask.nii.gz")
    labels = ml.read("mask.nii.gz").values
    assert ml.compare(labels == 1, LEFT & (Z >= 1) & (Z <= 3)).dice > 0.95
    assert ml.compare(labels == 2, RIGHT & (Z >= 2)).dice > 0.95
