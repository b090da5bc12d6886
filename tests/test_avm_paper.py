"""The Active Volume Model as published."""

import numpy as np
import pytest
from drawn import dice, disc, scanned
from scipy import ndimage, stats

import morphlab as ml
from morphlab.roi.bayes import histogram_module
from morphlab.shapes.contour import area, perimeter
from morphlab.shapes.region import Region, whole

PLAIN = scanned(np.where(disc(), 0.7, 0.3))
SEED = ml.Disc((68, 58), 7)


def paper(image=PLAIN, seed=SEED, **changes):
    return ml.segment(image, seed, "avm-paper", **changes)


def test_the_name_stands_for_table_1_and_the_bayesian_rule():
    settings = paper().settings
    assert settings == ml.AVM.paper()
    assert (settings.image_weight, settings.region_weight, settings.roi) == (30, 30, ml.Bayes(rule="bayes"))


@pytest.mark.parametrize("seed", [SEED, ml.Disc((64, 88), 18)], ids=["inside", "overlapping"])
def test_it_grows_and_shrinks_to_the_object_within_40_iterations(seed):
    result = paper(seed=seed)
    assert dice(result, disc()) > 0.97
    assert result.status == "converged"
    assert result.iterations <= 40


def test_equations_6_and_7():
    levels = np.random.default_rng(0).normal(np.where(disc(radius=50), 140, 110), 15).astype(np.uint8)
    model = disc(radius=20)
    inside, outside = histogram_module(levels[..., None], 3)(Region.of(model), whole(levels.shape))
    some = levels[64].astype(float)
    own, overall = (stats.norm.pdf(some[:, None], v, 3).mean(axis=1) for v in (levels[model], levels.ravel()))
    np.testing.assert_allclose(inside[64], own, atol=2e-4)
    valid = own < 1.8 * overall
    assert valid.mean() > 0.5
    np.testing.assert_allclose(outside[64][valid], ((overall - 0.5 * own) / 0.5)[valid], atol=2e-4)


@pytest.mark.parametrize("term", ["magnitude", "distance", "both"])
@pytest.mark.parametrize("radius", [34, 38])
def test_each_gradient_term_alone_draws_the_model_to_the_edge(term, radius):
    alone = {"seed": ml.Disc((64, 64), radius), "region_weight": 0, "edge_smoothing": 2}
    (pulled,), (left,) = (paper(gradient_term=t, **alone).contours for t in (term, "none"))
    assert np.hypot(*(pulled - 64).T).mean() == pytest.approx(36, abs=0.5)
    assert np.hypot(*(left - 64).T).mean() == pytest.approx(radius, abs=0.5)


def test_at_table_1s_weights_the_gradient_term_moves_the_contour_whatever_lies_elsewhere():
    """Without noise the ROI stops where the blurred rim begins, a pixel or two short of the edge."""
    image = ndimage.gaussian_filter(np.where(disc(), 0.7, 0.3), 1.0)
    image[:6, :40] = 3  # a far stronger edge, far away

    def radius(**changes):
        return np.hypot(*(paper(image, **changes).contours[0] - 64).T).mean()

    assert radius(gradient_term="none") + 0.2 < radius() < 36


def test_the_density_has_the_kernel_width_that_was_set():
    narrow, wide = (
        paper(roi=ml.Bayes(modules=[ml.Intensity(kernel_width=w)]), max_iterations=0, history=True)
        .history[0]
        .density
        for w in (2, 30)
    )
    assert wide.max() < narrow.max() / 1.5


def test_only_the_edge_distance_reaches_far():
    alone = {"seed": ml.Disc((64, 64), 22), "region_weight": 0}
    assert dice(paper(gradient_term="distance", **alone), disc()) > 0.97
    assert dice(paper(gradient_term="magnitude", **alone), disc()) < 0.6


@pytest.mark.parametrize("stiff", [{"tension": 20}, {"rigidity": 500}])
def test_the_internal_energy_smooths_the_boundary(stiff):
    case = ml.phantoms.concave()
    (supple,), (stiffer,) = (paper(case.image, ml.Mask(case.truth), **s).contours for s in ({}, stiff))
    assert perimeter(stiffer) ** 2 / area(stiffer) < 0.9 * perimeter(supple) ** 2 / area(supple)


def test_the_mean_rules_threshold_where_their_papers_do():
    def first_roi(rule):
        return paper(roi=ml.Bayes(rule=rule, reach=128), max_iterations=0, history=True).history[0].roi

    for rule, cells in (("interior-mean", disc(68, 58, 7)), ("image-mean", np.True_)):
        roi = first_roi(rule)
        expected = roi.probability.values >= roi.probability.values[cells].mean()
        assert dice(roi.classed.mask, expected) > 0.999


def test_the_interior_mean_underestimates_the_object():
    case = ml.phantoms.disc(noise=0.08)
    sizes = {
        rule: paper(case.image, case.seed, roi=ml.Bayes(rule=rule)).mask.values.sum()
        / case.truth.values.sum()
        for rule in ("bayes", "image-mean", "interior-mean")
    }
    assert min(sizes["bayes"], sizes["image-mean"]) > 0.93
    assert sizes["interior-mean"] < 0.8


def test_background_inside_the_model_stays_out_of_its_statistics():
    def dark_share(exclude):
        case = ml.phantoms.holes()
        result = paper(
            case.image, case.seed, roi=ml.Bayes(exclude_background=exclude), hole_fraction=1, history=True
        )
        assert result.mask.values[case.parts["holes"]].all()
        return result.history[-1].density[:100].sum()

    assert dark_share(True) < 0.005
    assert dark_share(False) > 0.07


def test_a_large_hole_spawns_a_model_and_leaves_the_compound_shape():
    hole = disc(64, 72, 16)
    truth, seed = disc(radius=42) & ~hole, ml.Disc((64, 36), 6)
    image = scanned(np.where(truth, 0.7, 0.3))
    result = paper(image, seed, history=True)
    outer, inner = sorted(map(area, result.contours), reverse=True)
    assert (outer, -inner) == pytest.approx((np.pi * 42**2, np.pi * 16**2), rel=0.12)
    assert dice(result, truth) > 0.95
    assert len(result.history[0].contours) == 1
    assert paper(image, seed, hole_fraction=1).mask.values[hole].all()


def test_a_hole_under_a_tenth_of_the_model_is_noise():
    hole = disc(64, 72, 8)
    image = scanned(np.where(disc(radius=42) & ~hole, 0.7, 0.3))
    assert paper(image, ml.Disc((64, 40), 6)).mask.values[hole].all()
    assert paper(image, ml.Disc((64, 40), 6), hole_fraction=0.02).mask.values[hole].mean() < 0.1


def test_with_anisotropic_pixels_a_stiff_model_is_round_in_millimetres():
    truth = disc(radius=40)[::4]
    image = np.where(truth, 0.7, 0.3) + np.random.default_rng(0).normal(0, 0.03, truth.shape)

    def width_over_height(spacing):
        (contour,) = paper(ml.as_image(image, spacing=spacing), ml.Mask(truth), rigidity=300).contours
        height, width = np.ptp(contour, axis=0) * (4, 1)
        return width / height

    assert width_over_height((4, 1)) == pytest.approx(1, abs=0.03)
    assert width_over_height((1, 1)) < 0.9


def test_history_holds_each_step_and_changes_nothing():
    plain, result = paper(), paper(history=True)
    assert not plain.history
    np.testing.assert_array_equal(plain.mask, result.mask)
    assert [step.iteration for step in result.history] == list(range(result.iterations + 1))
    first, last = result.history[0], result.history[-1]
    assert area(first.contours[0]) == pytest.approx(np.pi * 7**2, rel=0.1)
    np.testing.assert_array_equal(last.contours[0], result.contours[0])
    assert last.density.sum() == pytest.approx(1, abs=0.01)
    assert last.roi.region.dice(Region.of(disc())) > 0.97
    likely = last.probability.values > 0.5
    assert dice(likely, disc()[last.probability.window]) > 0.95
