"""Learning from a user's own images."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import morphlab as ml
from morphlab.cli import app
from morphlab.data.folder import labelled_in


def walled(rng):
    """A bright disc in a grey wall, of which the user wants both."""
    random = np.random.default_rng(rng)
    radius = np.hypot(*(np.indices((80, 80)).T - random.uniform(36, 44, 2)).T) / random.uniform(11, 14)
    return np.select([radius < 1, radius < 1.6], [1, 0.3], 0.15) + random.normal(
        0, 0.04, radius.shape
    ), radius < 1.6


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in ("images", "masks"):
        (tmp_path / "own" / part).mkdir(parents=True)
    for n in range(4):
        for part, array in zip(("images", "masks"), walled(n), strict=True):
            ml.write(ml.as_image(array, spacing=1), f"own/{part}/{n}.nii")
    return tmp_path / "own"


@pytest.fixture
def briefly(monkeypatch):
    adaptation = pytest.importorskip(
        "morphlab.training.adaptation", reason="needs morphlab[train]", exc_type=ImportError
    )
    for name, value in (("FINDER_STEPS", 40), ("REFINER_STEPS", 10), ("TRIALS", 12)):
        monkeypatch.setattr(adaptation, name, value)
    return adaptation


def test_what_is_learnt_serves_python_the_command_batch_and_a_log(folder, briefly):
    assert (
        "Dice rose" in CliRunner().invoke(app, ["learn", "own", "-o", "w.npz"], catch_exceptions=False).output
    )
    image, truth = walled(9)
    default, learnt = (ml.segment(image, ml.Point((40, 40)), **roi) for roi in ({}, {"roi": "w.npz"}))
    assert ml.compare(learnt.mask, truth).dice > max(0.9, ml.compare(default.mask, truth).dice + 0.1)
    digest = learnt.settings.roi.digest

    ml.write(ml.as_image(image), "new.nii")
    CliRunner().invoke(app, ["segment", "new.nii", "--seed", "40,40", "--roi", "w.npz", "-o", "m.nii"])
    assert ml.compare(ml.read("m.nii"), truth).dice > 0.9
    cohort = ml.batch(
        pd.DataFrame({"image": ["new.nii"], "y": 40, "x": 40}), "out", roi="w.npz", jobs=0, progress=False
    )
    assert cohort.manifest["methods"]["avm"]["roi"]["digest"] == digest
    bench = ml.Workbench(image, roi="w.npz")
    bench.session.seed((40, 40))
    assert digest in bench.log.read_text() and bench.result.mask.equals(learnt.mask)


def test_without_a_gain_it_returns_the_default(briefly, monkeypatch):
    monkeypatch.setattr(
        briefly,
        "adapt",
        lambda task, start, *_: type(start)({n: -a for n, a in start.weights.items()}, start.cyclic),
    )
    monkeypatch.setattr(briefly, "SHARES", (0.25,))
    images = [walled(n)[0] for n in range(4)]
    roi = ml.learn(images, [image > 0.7 for image in images], progress=False)
    assert roi.weights is None and roi.gain == 0


def test_the_workbench_learns_from_the_images_that_it_has_shown(folder, briefly):
    bench = ml.Workbench()
    for n in range(4):
        bench.open(f"own/images/{n}.nii")
        bench.session.polygon(ml.plot.contours_of(walled(n)[1])[0])
    assert bench.widget
    learner = bench._panels.panels["Settings"].learner
    learner.button.click(), learner.worker.join()
    assert "Dice rose" in learner.message.value
    bench.open(walled(9)[0])
    assert bench.session.method.roi.gain > 0.1


@pytest.mark.parametrize(
    ("images", "masks", "words"),
    [
        ([1, 2], [1], "same length"),
        ([walled(0)[0]], [walled(0)[1]], "two labelled"),
        ([walled(0)[1]] * 2, [walled(0)[0]] * 2, "no labels"),
    ],
)
def test_bad_examples_are_refused(briefly, images, masks, words):
    with pytest.raises(ml.InputError, match=words):
        ml.learn(images, masks)


def test_a_file_that_would_run_code_is_refused(tmp_path):
    np.savez(tmp_path / "w.npz", version=np.array([print], object))
    with pytest.raises(ml.InputError, match="is none"):
        ml.Candidates(weights=tmp_path / "w.npz")


def test_a_folder_gives_the_same_cases_in_either_layout(folder):
    (flat := folder.with_name("flat")).mkdir()
    for n in range(4):
        (flat / f"{n}.nii").write_bytes((folder / f"images/{n}.nii").read_bytes())
        (flat / f"{n}_mask.nii").write_bytes((folder / f"masks/{n}.nii").read_bytes())
    for one, other in zip(
        *(ml.data.folder_cases(place, name="mine") for place in (folder, flat)), strict=True
    ):
        assert (one.seed, one.digest(), one.group) == (other.seed, other.digest(), "mine")
        assert one.truth.values[one.center]
    (flat / "0.nii").unlink()
    with pytest.raises(ml.InputError, match="no image of the same name"):
        list(labelled_in(flat))


def test_a_folder_may_be_nnunets_and_says_what_is_wrong_with_its_masks(tmp_path):
    phantom = ml.phantoms.disc()
    for folder in ("imagesTr", "labelsTr"):
        (tmp_path / folder).mkdir()
    for channel in "01":
        ml.write(phantom.image, tmp_path / f"imagesTr/a_000{channel}.nii.gz")
    ml.write(phantom.truth, mask := tmp_path / "labelsTr/a.nii.gz")
    [case] = ml.data.folder_cases(tmp_path)
    assert case.name == "a" and case.image.sizes["c"] == 2
    with pytest.raises(ml.InputError, match="the label 7"):
        list(ml.data.folder_cases(tmp_path, label=7))
    mask.unlink()
    Image.fromarray(phantom.truth.values).save(tmp_path / "labelsTr/a.jpg")
    with pytest.raises(ml.InputError, match="JPEG has blurred"):
        list(ml.data.folder_cases(tmp_path))
