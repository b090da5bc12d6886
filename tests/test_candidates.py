"""The kernels that propose and score boundaries, against scipy and closed forms, and the fit."""

import json

import numpy as np
import pytest
from scipy import ndimage, spatial

import morphlab as ml
from morphlab.roi.candidates import bits
from morphlab.roi.candidates.constants import Formula, formulas
from morphlab.roi.candidates.features import NAMES, describe
from morphlab.roi.candidates.paths import CIRCLE, best_path, ellipse_fan
from morphlab.roi.candidates.polygon import hull, moments, vote
from morphlab.shapes.contour import area
from morphlab.study import fitting
from morphlab.study.fitting.regression import Contests

Y, X = np.indices((64, 64))
RADIUS = np.hypot(Y - 31.5, X - 31.5)


def packed(mask):
    return np.packbits(mask, axis=1, bitorder="little").view("<u8").ravel()


@pytest.mark.parametrize("rng", range(5))
def test_bit_masks_agree_with_scipy(rng):
    mask = ndimage.gaussian_filter(np.random.default_rng(rng).standard_normal((64, 64)), 2) > 0
    assert bits.count(packed(mask)) == mask.sum()
    for turn in (0, 1):
        near = ndimage.generate_binary_structure(2, 1 + turn)
        assert (bits.dilate(packed(mask), turn) == packed(ndimage.binary_dilation(mask, near))).all()
        assert (
            bits.erode(packed(mask), turn) == packed(ndimage.binary_erosion(mask, near, border_value=1))
        ).all()
    start = (Y == 30) & (X < 20)
    flooded = ndimage.binary_propagation(start & mask, mask=mask)
    assert (bits.flood(packed(mask), packed(start)) == packed(flooded)).all()


def test_an_ellipses_moments():
    size, y, x, yy, yx, xx = moments(CIRCLE * (10, 20) + (30, 33))
    assert (size, y, x, yy, xx) == pytest.approx((200 * np.pi, 30, 33, 25, 100), rel=0.005)
    assert yx == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("rng", range(5))
def test_hulls_agree_with_qhull(rng):
    star = CIRCLE * np.random.default_rng(rng).uniform(8, 20, (len(CIRCLE), 1))
    assert area(hull(star)) == pytest.approx(spatial.ConvexHull(star).volume)


def test_votes_add_up_to_the_areas():
    contours, shares = 31.2 + np.multiply.outer((10.0, 20.0), CIRCLE), np.array([0.3, 0.7])
    votes = vote(contours, shares, 64)
    assert votes.sum() == pytest.approx(shares @ [area(contour) for contour in contours], rel=1e-4)
    assert votes[[31, 31, 31], [31, 46, 60]] == pytest.approx([1, 0.7, 0], abs=1e-5)


def test_the_best_path_bridges_a_gap():
    values = ndimage.gaussian_filter(((RADIUS > 18) & (np.abs(Y - 31.5) > 4)).astype(np.float32), 0.7)
    path = best_path(ellipse_fan(values, np.empty((0, 2)), 31.5, 31.5, 64.0, 0.0, 64.0, 24), 1.0, 0.5)
    assert np.linalg.norm(path - 31.5, axis=1) == pytest.approx(18, abs=2)


def test_features_tell_an_edge_from_a_circle_beside_it():
    noise = 0.02 * np.random.default_rng(0).standard_normal((64, 64))
    values = (ndimage.gaussian_filter(1.0 * (RADIUS > 18), 0.7) + noise).astype(np.float32)
    circles, bounds = 31.5 + np.multiply.outer((18.0, 10.0), CIRCLE), np.array([-9.0, -9, 99, 99])
    rows = describe(circles, values, bounds, 2.0, np.full((1, 2), 31.5), 6.0, 1.0, True, False)
    on, beside = (dict(zip(NAMES, row, strict=True)) for row in rows)
    assert (on["radius"], on["seed ratio"], on["roughness"]) == pytest.approx(
        (np.log(36), np.log(3), 0), abs=0.01
    )
    assert on["alignment"] > 0.9 > 0.5 > beside["alignment"]
    assert on["overlap"] < 0.1 < 0.8 < beside["overlap"]
    assert on["dark"] > 0.7


def test_a_formula_is_its_terms():
    formula = Formula({"1": 2, "a": 3, "a * b": 5}, {"a": 1, "b": -1})
    assert formula(np.array([[1.5, 0], [9, -1]]), ("a", "b")) == pytest.approx([2 + 1.5 + 2.5, 2 + 3 * 1.5])


def test_the_regression_finds_the_terms_that_chose_the_winners():
    random = np.random.default_rng(0)
    factors = np.dstack([random.standard_normal((3000, 6, 4)), np.ones((3000, 6))]).astype(np.float32)
    scores = 2 * factors[..., 0] - factors[..., 1] * factors[..., 3] + random.gumbel(size=(3000, 6))
    won = (scores == scores.max(axis=1, keepdims=True)).astype(np.float32)
    terms = np.transpose(np.triu_indices(5))[:-1]
    found = Contests(factors, won, np.ones(3000)).choose(terms, 2)
    assert {tuple(terms[row]): weight for row, weight in found.items()} == pytest.approx(
        {(0, 4): 2, (1, 3): -1}, abs=0.12
    )


def test_a_refit_gives_constants_that_work():
    examples = fitting.slices("builtin", per_group=2)
    constants = fitting.fit(list(fitting.seeded(examples, None)))
    constants = fitting.fit_carried(fitting.stacks("builtin", per_group=1), constants)
    assert {name: len(part["weights"]) for name, part in json.loads(constants).items()} == fitting.TERMS
    assert all(formulas(constants)[name] != shipped for name, shipped in formulas(None).items())
    heart = ml.phantoms.heart_mr_stack(rng=7)
    result = ml.segment(heart.image, heart.seed, roi=ml.Candidates(constants=constants))
    assert ml.compare(result.mask, heart.truth).dice > 0.9


@pytest.mark.parametrize("constants", ["constants.json", "{}", 3])
def test_other_text_is_refused_as_constants(constants):
    with pytest.raises(ml.InputError, match="constants must be"):
        ml.Candidates(constants=constants)
