"""Prediction modules, each under both models and beside the plain prediction that fails."""

import pickle

import numpy as np
import pytest
from drawn import X, Y, dice, disc, scanned
from skimage import data, exposure

import morphlab as ml
from morphlab.workbench.codec import decode_method, encode_settings

both_models = pytest.mark.parametrize("method", ["avm-paper", "metamorphs-paper", "avm", "metamorphs"])
PLAIN = scanned(np.where(disc(), 0.7, 0.3))
SEED = ml.Disc((58, 60), 6)


def using(modules, image, seed=SEED, method="avm-paper", **options):
    return ml.segment(image, seed, method, roi=ml.Bayes(modules=modules), **options)


def trefoil(radius=34, turn=0.0, depth=0.25, stretch=1.0, center=(64, 64)):
    z = (Y - center[0] + 1j * (X - center[1])) * np.exp(1j * turn)
    z = z.real * stretch + 1j * z.imag / stretch
    return np.abs(z) <= radius * (1 + depth * np.cos(3 * np.angle(z)))


@pytest.fixture(scope="module")
def prior():
    examples = [(20, 0, 0.2, 1, (40, 50)), (28, 0.2, 0.3, 1.1), (24, -0.3, 0.25, 0.9), (40, 0.1, 0.22, 1.05)]
    return ml.ShapePrior.learn([trefoil(*example) for example in examples])


def left_half(view):
    """A module as a user would write one."""
    left = np.indices(view.shape)[1] < 64
    return lambda model, window: (left[window] * 1.0, ~left[window] * 1.0)


@both_models
def test_a_users_own_module_is_fused_with_the_others(method):
    assert (
        dice(using([ml.Intensity(), left_half], PLAIN, ml.Disc((64, 48), 6), method), disc() & (X < 64)) > 0.9
    )


def test_fusion_is_the_product_of_equation_5():
    def constant(given_object, given_background):
        return lambda view: lambda model, window: (given_object, given_background)

    step = using([constant(0.6, 0.2), constant(0.1, 0.2)], PLAIN, max_iterations=0, history=True).history[0]
    np.testing.assert_allclose(step.probability.values, 0.06 / (0.06 + 0.04), rtol=1e-6)


@both_models
def test_a_learnt_texture_replaces_the_seeds_own(method):
    other_scan = scanned(np.where(disc(30, 90, 20), 0.7, np.where(disc(100, 30, 12), 3.0, 0.3)))
    learnt = ml.Intensity.learn(other_scan, ml.Disc((30, 90), 15))
    mostly_outside = ml.Disc((64, 106), 12)
    assert dice(using([learnt], PLAIN, mostly_outside, method), disc()) > 0.93
    assert dice(using([ml.Intensity()], PLAIN, mostly_outside, method), disc()) < 0.5


def test_a_texture_is_learnt_from_a_mask_in_a_colour_volume():
    volume = np.zeros((2, *Y.shape, 3), np.uint8)
    volume[1, disc()] = (200, 100, 7)
    learnt = ml.Intensity.learn(volume, volume[..., 0] > 0)
    assert [set(channel) for channel in learnt.samples] == [{200}, {100}, {7}]
    with pytest.raises(ml.InputError, match="3 channels, but the image has 1"):
        using([learnt], PLAIN)


@pytest.mark.parametrize("method", ["avm-paper", "metamorphs-paper", "avm", "metamorphs", "acwe"])
def test_colour_separates_what_grey_cannot(method):
    image = scanned(np.where(disc()[..., None], (0.7, 0.3, 0.5), (0.3, 0.7, 0.5)))
    assert dice(ml.segment(image, SEED, method), disc()) > 0.88
    grey = ml.segment(image.mean(axis=-1), SEED, method)
    assert grey.status == "leaked" or dice(grey, disc()) < 0.7


def test_each_gabor_filter_answers_to_its_own_wave():
    gabor = ml.Gabor()
    wave = 5 * np.sin(2 * np.pi * Y / 8).astype(np.float32)
    amplitudes = np.reshape([amplitude[64, 64] for amplitude in gabor.amplitudes(wave)], (3, 4))
    assert amplitudes[1, 2] == pytest.approx(5, rel=0.01)
    assert np.sort(amplitudes, axis=None)[-2] < 1.5


@both_models
def test_gabor_separates_two_textures_of_one_histogram(method):
    case = ml.phantoms.textures()
    assert dice(using([ml.Gabor()], case.image, case.seed, method), case.truth) > 0.9
    assert dice(using([ml.Intensity()], case.image, case.seed, method), case.truth) < 0.6


def test_gabor_separates_photographs_of_brick_and_gravel():
    brick, gravel = (exposure.equalize_hist(picture()[::2, ::2]) for picture in (data.brick, data.gravel))
    truth = np.kron(trefoil(), np.ones((2, 2), bool))
    image, seed = np.where(truth, brick, gravel), ml.Disc((128, 128), 28)
    assert dice(using([ml.Gabor()], image, seed), truth) > 0.93
    assert dice(using([ml.Intensity()], image, seed), truth) < 0.6


@both_models
@pytest.mark.parametrize(
    ("hidden", "shade"),
    [(Y > 80, 0.3), (np.abs(Y - 76) < 7, 0.05), (disc(50, 95, 28), 1)],
    ids=["lobe", "bar", "bite"],
)
def test_a_shape_prior_completes_a_hidden_part(prior, method, hidden, shade):
    truth = trefoil(turn=0.35, stretch=1.04)
    image = scanned(np.where(hidden, shade, np.where(truth, 0.7, 0.3)))
    completed, plain = (using([ml.Intensity(), *more], image, SEED, method) for more in ([prior], []))
    assert dice(completed, truth) > 0.92
    assert completed.mask.values[hidden & truth].mean() > 0.65
    assert plain.mask.values[hidden & truth].mean() < 0.1


def test_a_shape_prior_cuts_off_a_leak(prior):
    truth = trefoil(turn=0.35)
    image = scanned(np.where(truth | ((np.abs(Y - 60) < 8) & (X < 64)), 0.7, 0.3))
    assert not using([ml.Intensity(), prior], image).mask.values[:, :20].any()
    assert using([ml.Intensity()], image).mask.values[:, :20].any()


def test_a_shape_is_learnt_in_millimetres():
    squashed = ml.as_image(disc()[::2], spacing=(2, 1))
    (outline,) = ml.ShapePrior.learn([squashed]).outlines
    np.testing.assert_allclose(np.hypot(*np.transpose(outline)), 1, atol=0.04)


def test_learnt_modules_survive_a_log_and_another_process(prior):
    method = ml.AVM(roi=ml.Bayes(modules=[ml.Intensity.learn(PLAIN, SEED), ml.Gabor(wavelengths=[5]), prior]))
    assert decode_method(encode_settings(method)) == method == pickle.loads(pickle.dumps(method))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: ml.Bayes(modules=[]), "one or more"),
        (lambda: ml.Bayes(modules=[ml.Gabor]), r"write Gabor\(\)"),
        (lambda: ml.Bayes(modules=[ml.ShapePrior.learn(disc())]), "add ml.Intensity"),
        (lambda: ml.Gabor(wavelengths=[1]), "2 pixels or more"),
        (lambda: ml.Gabor(wavelengths=8), "a list"),
        (lambda: ml.Gabor(orientations=1000), "at most 64"),
        (lambda: ml.ShapePrior(), "ShapePrior.learn"),
        (lambda: ml.ShapePrior.learn([]), "ShapePrior.learn"),
        (lambda: ml.ShapePrior.learn([np.zeros((9, 9))]), "0 pixels"),
        (lambda: ml.ShapePrior.learn([np.ones((9, 9, 9))]), "2D mask"),
        (lambda: ml.Intensity.learn(PLAIN, np.zeros(PLAIN.shape)), "no area"),
        (lambda: ml.Intensity.learn(np.where(disc(), np.nan, PLAIN), SEED), "NaN"),
        (lambda: using([lambda view: lambda model, window: (view.grey, view.grey)], PLAIN), "window's shape"),
        (lambda: using([lambda view: lambda model, window: (np.nan, 1)], PLAIN), "finite"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(ml.InputError, match=cause):
        mistake()
