"""MetaMorphs against its equations, and each claim of its paper beside the ablation that fails."""

from itertools import pairwise

import numpy as np
import pytest
from drawn import X, Y, dice, disc, scanned
from scipy import ndimage

import morphlab as ml
from morphlab.evolution import converge
from morphlab.features.view import Scene
from morphlab.shapes.ffd import SAFE_MOVE, Lattice
from morphlab.shapes.prompt import Prompt
from morphlab.shapes.region import Region

TERMS = ("interior", "boundary", "roi", "likelihood")
RADIUS, ANGLE = np.hypot(Y - 64, X - 64), np.arctan2(Y - 64, X - 64)
PLAIN = scanned(np.where(disc(), 0.7, 0.3))
SPECKED = scanned(np.where(disc() & ~((np.abs(RADIUS - 20) < 1.5) & (np.cos(7 * ANGLE) > 0.2)), 0.7, 0.3))


def paper(image, seed, **changes):
    return ml.segment(image, seed, "metamorphs-paper", **changes)


def ball(center, radius):
    return np.linalg.norm(np.moveaxis(np.indices((40, 44, 48)), 0, -1) - center, axis=-1) <= radius


def solid_scene():
    truth = ball((20, 21, 25), 14)
    values = ndimage.gaussian_filter(truth * 1.0, 0.6) + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    return Scene(values[..., None], (1, 1, 1)), truth


def first_terms(ndim, balloon="model"):
    """The terms of a model that lies near the boundary on one side, so that all four pull."""
    scene = Scene(SPECKED[..., None], (1, 1)) if ndim == 2 else solid_scene()[0]
    seed = disc(60, 78, 20) if ndim == 2 else ball((20, 21, 30), 8)
    return ml.MetaMorphs.paper(balloon=balloon).start(scene, Prompt(Region.of(seed))).panels()["terms"]


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize(
    ("name", "balloon"), [*((name, "model") for name in TERMS), ("interior", "image"), ("roi", "image")]
)
def test_each_gradient_matches_finite_differences(name, balloon, ndim):
    term = first_terms(ndim, balloon)[name]
    lattice = Lattice.over(term.window, 9.0)
    analytic = -lattice.splat(term.force, term.window).astype(float)
    assert np.abs(analytic).max() > 1e-3
    strongest = np.argsort(-np.abs(analytic), axis=None)
    for parameter in [*strongest[:4], *strongest[10:60:10]]:
        q = lattice.zeros()
        q.flat[parameter] = 0.02
        ahead, behind = (term.energy(lattice.displacement(sign * q, term.window)) for sign in (1, -1))
        assert (ahead - behind) / 0.04 == pytest.approx(
            analytic.flat[parameter], abs=0.01 * np.abs(analytic).max()
        )


def test_the_energies_of_a_disc_in_a_disc_have_their_closed_forms():
    image = scanned(np.where(disc(radius=30), 0.7, 0.3), noise=0)
    roi = ml.Bayes(rule="image-mean", reach=64)
    terms = (
        paper(image, ml.Disc((64, 64), 18), roi=roi, max_iterations=0, history=True)
        .history[0]
        .panels["terms"]
    )
    for name in ("interior", "boundary"):  # the edges are 12 cells farther than the model's own boundary
        assert np.sqrt(terms[name].energy()) == pytest.approx(12, abs=0.7)
    assert np.sqrt(terms["roi"].energy()) == pytest.approx(11, abs=0.7)  # the ROI leaves out the blurred rim
    assert not terms["likelihood"].force.any()


def test_the_weights_are_those_of_equation_10():
    weights = {"interior_weight": 0.5, "boundary_weight": 3, "likelihood_weight": 2, "intensity_weight": 7}
    step = paper(PLAIN, ml.Disc((64, 64), 9), max_iterations=0, history=True, **weights).history[0]
    assert [step.panels["terms"][name].weight for name in TERMS] == [0.5, 3, 7, 14]


def test_edges_inside_the_roi_raise_k():
    plain, specked = (
        paper(image, ml.Disc((64, 64), 12), max_iterations=0, history=True).history[0].panels["k"]
        for image in (PLAIN, SPECKED)
    )
    assert specked > 1.3 * plain


def test_k_is_one_in_a_clean_roi_and_a_lone_terms_weight_counts():
    clean = scanned(np.where(disc(), 0.7, 0.3), noise=0)
    assert paper(clean, ml.Disc((64, 64), 9), max_iterations=0, history=True).history[0].panels["k"] < 1.1
    alone = {"boundary_weight": 0, "intensity_weight": 0, "max_iterations": 3}
    light, heavy = (
        paper(clean, ml.Disc((64, 64), 30), interior_weight=w, **alone).mask.sum() for w in (0.02, 1)
    )
    assert light < 0.9 * heavy


def test_under_the_default_roi_the_likelihood_is_that_of_intensity():
    step = ml.segment(SPECKED, ml.Mask(disc()), "metamorphs", max_iterations=0, history=True).history[0]
    term, inside = step.panels["terms"]["likelihood"], step.panels["distance"].values > 3
    assert np.ptp(term.moving[inside]) > 0.5  # the dark specks are unlikely, though the network holds them


def test_three_like_channels_are_no_more_evidence_than_one():
    seed, rng = ml.Disc((64, 64), 9), np.random.default_rng(0)
    grey = np.where(disc(), 0.55, 0.4) + 0.05 * (X - 64) / 36 * disc() + rng.normal(0, 0.02, X.shape)
    one, three = (
        paper(image, seed, max_iterations=0, history=True).history[0].panels["roi"].region
        for image in (grey, np.dstack([grey] * 3))
    )
    assert one.dice(three) > 0.999


def test_with_every_term_off_the_model_stays_put():
    result = paper(PLAIN, ml.Disc((64, 64), 9), **{f"{name}_weight": 0 for name in TERMS})
    np.testing.assert_array_equal(result.mask, disc(radius=9))


def test_each_step_starts_a_new_lattice_and_cannot_fold_it():
    history = paper(
        PLAIN, ml.Disc((70, 55), 4), step=50, max_move=50, max_iterations=15, history=True
    ).history
    spacings = []
    for before, after in pairwise(history):
        distance = before.panels["distance"]
        spacings.append(max(0.2 * np.sqrt(np.count_nonzero(distance.values > 0)), 2.5))
        moves = after.panels["lattice"] - Lattice.over(distance.window, spacings[-1]).points()
        assert np.abs(moves).max() == pytest.approx(SAFE_MOVE * spacings[-1], rel=1e-4)
    assert spacings[-1] > 2 * spacings[0]


def test_it_reaches_the_boundary_from_far_away():
    truth, seed = disc(radius=48), ml.Disc((70, 30), 4)
    image = scanned(np.where(truth, 0.7, 0.3))
    assert dice(paper(image, seed), truth) > 0.95
    assert dice(paper(image, seed, boundary_weight=0, intensity_weight=0), truth) > 0.95  # Eq. 5 alone
    assert dice(paper(image, seed, interior_weight=0, roi_weight=0), truth) < 0.2
    assert dice(paper(image, seed, balloon="image"), truth) < 0.2


def test_it_passes_spurious_edges():
    seed = ml.Disc((66, 60), 6)
    assert dice(paper(SPECKED, seed), disc()) > 0.94
    assert dice(paper(SPECKED, seed, roi_weight=0), disc()) < 0.6


def test_it_bridges_a_small_gap():
    chamber, neighbour = disc(64, 40, 28), disc(64, 96, 24)
    image = scanned(np.where(chamber | neighbour | ((np.abs(Y - 64) <= 3) & (np.abs(X - 70) < 10)), 0.7, 0.3))
    seed, edges_alone = ml.Disc((64, 36), 6), {"intensity_weight": 0, "lattice_spacing": 0.1}
    assert dice(paper(image, seed), chamber) > 0.93
    assert dice(paper(image, seed, **edges_alone), chamber) > 0.97
    assert dice(paper(image, seed, **edges_alone, boundary_weight=0), chamber) < 0.8


def test_it_holds_at_a_large_gap_that_its_shape_terms_leak_through():
    fade = 0.3 + 2.5 * np.clip(3 * np.cos(ANGLE) + 1, 0, 1)
    image = scanned(np.where(RADIUS <= 44, 0.6 + 0.1 / (1 + np.exp((RADIUS - 30) / fade)), 0.1), 0.015)
    seed, wall = ml.Disc((64, 66), 18), RADIUS > 34
    whole, ablated = paper(image, seed, history=True), paper(image, seed, intensity_weight=0)
    assert not whole.history[0].panels["edges"][(np.abs(ANGLE) < 1) & (RADIUS < 40)].any()
    assert dice(whole, RADIUS <= 30) > 0.9
    assert whole.mask.values[wall].sum() < 10
    assert ablated.mask.values[wall].sum() > 400


def test_it_segments_a_region_with_two_peaks():
    noise = np.random.default_rng(0).normal(0, 0.03, Y.shape)
    image, seed = (
        np.where(disc(), np.where((Y // 4 + X // 4) % 2, 0.9, 0.1), 0.5) + noise,
        ml.Disc((64, 62), 8),
    )
    result = paper(image, seed, history=True)
    density = result.history[-1].density
    assert dice(result, disc()) > 0.95
    assert min(density[:64].sum(), density[192:].sum()) > 0.45
    one_peak = ml.Bayes(rule="image-mean", modules=[ml.Intensity(kernel_width=120)])
    assert dice(paper(image, seed, roi=one_peak), disc()) < 0.5


@pytest.mark.parametrize(
    "method", [ml.MetaMorphs.paper(), ml.MetaMorphs(roi=ml.Bayes())], ids=["paper", "ours"]
)
def test_it_grows_in_three_dimensions(method):
    scene, truth = solid_scene()
    outcome = converge(scene, {"": [Prompt(Region.of(ball((18, 22, 22), 4)))]}, method)[""]
    assert outcome.status == "converged"
    assert outcome.region.dice(Region.of(truth)) > 0.85


def test_the_default_warps_a_rounded_start_as_far_as_its_lattice_allows():
    case = ml.phantoms.concave()
    start = ml.segment(case.image, case.seed, "metamorphs", lattice_spacing=0.25, max_iterations=0)
    supple, middling, stiff = (
        dice(ml.segment(case.image, case.seed, "metamorphs", lattice_spacing=spacing), case.truth)
        for spacing in (0.125, 0.25, 1)
    )
    assert supple > 0.98
    assert middling > dice(start, case.truth) + 0.02
    assert stiff < 0.9


@pytest.mark.parametrize(
    "bad", [{"intensity_weight": -1}, {"intensity_weight": "auto"}, {"lattice_spacing": 0}, {"roi": "bayes"}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ml.InputError, match=next(iter(bad))):
        ml.MetaMorphs(**bad)
