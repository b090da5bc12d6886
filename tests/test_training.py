"""Training the learnt module. These tests need the `train` extra."""

import itertools
import os

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs PyTorch: install morphlab[train]")

import morphlab as ml  # noqa: E402
from morphlab.roi.learnt import weights  # noqa: E402
from morphlab.shapes.prompt import Prompt  # noqa: E402
from morphlab.shapes.region import Region  # noqa: E402
from morphlab.training import calibration, loop, network, sets, users  # noqa: E402
from morphlab.training.blocks import Blocks  # noqa: E402
from morphlab.training.finder import Finder  # noqa: E402
from morphlab.training.refiner import Refiner  # noqa: E402
from morphlab.training.sources import Source  # noqa: E402

SYNTHETIC = Source({})


@pytest.mark.parametrize("cyclic", [False, True])
def test_numpy_gives_what_pytorch_gives(cyclic):
    torch.manual_seed(0)
    unet, inputs = network.UNet(5, 2, 3, cyclic), torch.randn(4, 32, 16, 5)
    for _ in range(20):  # so that the batch normalisation has something to fold in
        unet(2 * inputs + 1)
    with torch.no_grad():
        expected = unet.eval()(inputs)
    for found, wanted in zip(unet.shipped()(inputs[0].numpy()), expected, strict=True):
        np.testing.assert_allclose(found, wanted[0], rtol=1e-3, atol=1e-3)


def test_numpy_gives_what_pytorch_gives_for_a_block():
    torch.manual_seed(0)
    inputs, shipped = torch.randn(7, 32, 32, 20) / 3, weights.load_block()
    unet = network.UNet.of(shipped, block=True)
    with torch.no_grad():
        for found, wanted in zip(shipped(inputs.numpy()), unet(inputs), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-3)
    assert all(np.array_equal(array, shipped.weights[name]) for name, array in unet.shipped().weights.items())


@pytest.mark.parametrize("real", [False, True])
def test_the_block_network_is_shown_models_of_the_object_that_it_must_find(real):
    stack = ml.phantoms.heart_mr_stack()
    scan = sets.Scan("a", stack.image.values[..., None], {"lv": stack.truth.values}, (8, 1.4, 1.4))
    task = Blocks(Source({"acdc": [scan]}, made_up=0.2) if real else SYNTHETIC, weights.load())
    dice = []
    for inputs, truth in itertools.islice(task.samples(np.random.default_rng(0)), 12):
        assert np.isfinite(inputs).all() and inputs.shape[:-1] == truth.shape
        dice.append(2 * np.vdot(inputs[..., 12], truth) / (inputs[..., 12].sum() + truth.sum()))
    assert 0.6 < np.median(dice) < 0.97


def test_the_gradient_of_the_cyclic_padding():
    assert torch.autograd.gradcheck(network._Wrap.apply, torch.randn(1, 2, 4, 3).double().requires_grad_())


def test_training_lowers_the_loss_and_goes_on_from_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(Finder, "batch", 8)
    task = Finder(SYNTHETIC)
    inputs, truth = (
        torch.tensor(np.array(a))
        for a in zip(*itertools.islice(task.samples(np.random.default_rng(9)), 32), strict=True)
    )
    losses = []
    for steps in (1, 25):
        unet = loop.train(task, steps, tmp_path / "finder.pt").train()
        losses.append(task.loss(*unet(inputs), inputs, truth).item())
    assert losses[1] < 0.8 * losses[0]
    monkeypatch.setattr(Finder, "loss", None)
    again = loop.train(task, 25, tmp_path / "finder.pt")
    assert torch.equal(again.layers["masks"].weight, unet.layers["masks"].weight)


@pytest.mark.parametrize("real", [False, True])
def test_the_refiner_is_shown_every_task(real):
    stack = ml.phantoms.heart_mr_stack()
    scan = sets.Scan("a", stack.image.values[..., None], {"lv": stack.truth.values}, (8, 1.4, 1.4))
    source = Source({"acdc": [scan]}, made_up=0) if real else SYNTHETIC
    samples = Refiner(source, weights.load().finder).samples(np.random.default_rng(0))
    inputs, truth = map(np.array, zip(*itertools.islice(samples, 200), strict=True))
    assert np.isfinite(inputs).all() and truth.min() > -1e-5 and truth.max() < 1 + 1e-5
    assert inputs[..., 8:].any(axis=(0, 1, 2)).all()


@pytest.mark.parametrize("rng", range(20))
def test_the_simulated_user_marks_the_right_side(rng):
    random, truth = np.random.default_rng(rng), Region.of(ml.phantoms.concave().truth.values)
    assert truth.holds(users.seed(random, truth, (128, 128), "click").seed.centre[None]).all()
    model = users.disturbed(random, truth, 1.5)
    marked = users.corrected(random, Prompt(model, found=True), model, truth)
    assert marked is None or (truth.holds(marked.include).all() and not truth.holds(marked.exclude).any())


def test_the_calibration_recovers_a_known_chance():
    rng = np.random.default_rng(0)
    evidence = np.column_stack([rng.normal(size=(20000, 2)), np.ones(20000)])
    good = rng.random(20000) < 1 / (1 + np.exp(-evidence @ [1.5, 0.4, -1]))
    assert calibration._logistic(np.column_stack([evidence, good])) == pytest.approx([1.5, 0.4, -1], abs=0.06)


def test_each_set_has_a_manifest_and_no_file_that_is_scored():
    assert set(sets.SETS) == set(ml.data.datasets(training=True))
    learnt, scored = (
        {f["sha256"] for d in ml.data.datasets(training).values() for f in d.files.values()}
        for training in (True, False)
    )
    assert not learnt & scored


def test_no_patient_is_both_learnt_from_and_held_aside():
    if not os.environ.get("MORPHLAB_TRAINING"):
        pytest.skip("needs the training sets: set MORPHLAB_TRAINING to their folder")
    learnt, aside = sets.split("acdc")
    assert len(aside) == 8 and not {scan.patient for scan in learnt} & {scan.patient for scan in aside}
