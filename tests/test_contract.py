"""What every method promises."""

from functools import cache

import numpy as np
import pytest
from drawn import X, Y, dice, disc, scanned

import morphlab as ml
from morphlab.methods import METHODS
from morphlab.shapes.contour import area

DEFAULTS = [name for name, make in METHODS.items() if isinstance(getattr(make(), "roi", None), ml.Candidates)]

TRUTH = np.hypot((Y - 60) / 30, (X - 68) / 38) <= 1
IMAGE = scanned(np.where(TRUTH, 0.7, 0.3))
SEED = ml.Disc((64, 60), 8)


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@cache
def found(method):
    return ml.segment(IMAGE, SEED, method)


def test_it_recovers_a_phantom(method):
    result = found(method)
    assert result.status == "converged"
    assert 0 < result.iterations <= result.settings.max_iterations
    assert dice(result, TRUTH) > 0.94
    assert sum(map(area, result.contours)) == pytest.approx(result.mask.values.sum(), rel=0.01)


def test_it_recovers_a_dark_object(method):
    assert dice(ml.segment(1 - IMAGE, SEED, method), TRUTH) > 0.94


@pytest.mark.parametrize(
    "seed",
    [ml.Point((62, 64)), ml.Polygon([(50, 55), (50, 80), (72, 66)]), ml.Mask((Y == 60) & disc(60, 68, 12))],
    ids=["point", "polygon", "stroke"],
)
def test_it_takes_every_kind_of_seed(method, seed):
    assert dice(ml.segment(IMAGE, seed, method), TRUTH) > 0.94


def test_it_repeats_exactly_and_leaves_its_input_alone(method):
    for image in (IMAGE.copy(), IMAGE.astype(np.float32)):
        before = image.copy()
        one, other = (ml.segment(image, SEED, method, history=history) for history in (False, True))
        np.testing.assert_array_equal(image, before)
        np.testing.assert_array_equal(np.vstack(one.contours), np.vstack(other.contours))


def test_it_ignores_transposing(method):
    turned = ml.segment(IMAGE.T, ml.Disc(SEED.center[::-1], SEED.radius), method)
    assert dice(turned.mask.values.T, found(method)) > 0.985


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"), [(1e-6, 0, float), (3000, -1024, np.int16), (1, 1e6, float)]
)
def test_it_ignores_the_scale_of_intensity(method, gain, offset, dtype):
    assert dice(ml.segment((gain * IMAGE + offset).astype(dtype), SEED, method), found(method)) > 0.99


@pytest.mark.parametrize("method", DEFAULTS)
def test_the_defaults_ignore_padding(method):
    """The published methods use statistics of the whole image, and cannot."""
    padded = np.pad(np.pad(IMAGE, 40, mode="symmetric"), ((200, 90), (31, 300)))
    result = ml.segment(padded, ml.Disc(np.add(SEED.center, (240, 71)), SEED.radius), method)
    assert result.mask.values.sum() == pytest.approx(found(method).mask.values.sum(), rel=0.01)
    assert dice(result.mask.values[240:, 71:][:128, :128], found(method)) > 0.995


def test_it_takes_anisotropic_pixels(method):
    result = ml.segment(ml.as_image(IMAGE[::2], spacing=(2, 1)), ml.Disc((32, 60), 6), method)
    assert dice(result, TRUTH[::2]) > 0.92


def test_it_takes_missing_values_away_from_the_seed(method):
    assert dice(ml.segment(np.where(X < 8, np.nan, IMAGE), SEED, method), TRUTH) > 0.94


def test_it_reports_the_iteration_limit(method):
    result = ml.segment(IMAGE, SEED, method, max_iterations=1, patience=2)
    assert (result.status, result.iterations) == ("iteration limit", 1)


def test_it_reports_collapse(method):
    absent = ml.Bayes(modules=[lambda view: lambda model, window: (0, 1)])
    doomed = {"acwe": {"area_weight": 1e6}, "gvf": {"balloon": -2}, "snake": {"balloon": -2}}
    result = ml.segment(IMAGE, SEED, method, **doomed.get(method, {"roi": absent}))
    assert result.status == "collapsed"
    assert not result.mask.any()


def test_seeds_of_one_object_merge_when_they_meet(method):
    result = ml.segment(IMAGE, [ml.Disc((60, 48), 6), ml.Disc((60, 88), 6)], method)
    assert len(result.contours) == 1
    assert dice(result, TRUTH) > 0.94


def test_seeds_of_one_object_that_never_meet_stay_apart(method):
    truth = disc(40, 36, 22) | disc(90, 92, 22)
    result = ml.segment(
        scanned(np.where(truth, 0.7, 0.3)), [ml.Disc((40, 36), 7), ml.Disc((90, 92), 7)], method
    )
    assert len(result.contours) == 2
    assert set(np.unique(result.labels)) == {0, 1}
    assert dice(result, truth) > 0.92


def test_different_objects_compete_and_never_overlap(method):
    """Either seed alone takes the whole ellipse."""
    result = ml.segment(IMAGE, {"left": ml.Disc((60, 50), 6), "right": ml.Disc((60, 86), 6)}, method)
    assert result.names == {"left": 1, "right": 2}
    assert not (result["left"].mask & result["right"].mask).any()
    assert dice(result.labels == 1, TRUTH & (X < 68)) > 0.85
    assert dice(result.labels == 2, TRUTH & (X > 68)) > 0.85
