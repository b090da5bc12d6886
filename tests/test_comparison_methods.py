"""The snake, the GVF snake and Chan-Vese against independent versions and their papers' examples."""

import numpy as np
import pytest
from drawn import X, Y, dice, disc, scanned
from scipy import ndimage
from skimage.segmentation import active_contour, chan_vese

import morphlab as ml
from morphlab.evolution import converge
from morphlab.features.gvf import gradient_vector_flow
from morphlab.features.view import Scene
from morphlab.shapes.prompt import Prompt
from morphlab.shapes.region import Region

PLAIN = scanned(np.where(disc(), 0.7, 0.3))


@pytest.mark.parametrize(("shape", "mu"), [((24, 24), 0.2), ((17, 22), 0.1)])
def test_the_flow_is_where_the_plain_iteration_ends(shape, mu):
    edges = np.zeros(shape)
    edges[5, 4:15] = edges[5:13, 14] = 1
    edges = ndimage.gaussian_filter(edges, 0.7)
    edges /= edges.max()
    slope = np.array([ndimage.correlate1d(edges, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (0, 1)])
    plain = slope.copy()
    for _ in range(10000):
        spread = ndimage.laplace(plain, mode="nearest", axes=(1, 2))
        plain += mu * spread - (slope**2).sum(axis=0) * (plain - slope)
    np.testing.assert_allclose(gradient_vector_flow(edges, mu), plain, atol=0.01 * np.abs(plain).max())
    np.testing.assert_allclose(gradient_vector_flow(edges, mu, 1e-6), plain, atol=1e-4)


def test_a_blank_edge_map_has_no_flow():
    assert not gradient_vector_flow(np.zeros((9, 7)), 0.1).any()


def test_gvf_enters_the_concavity_that_the_snake_spans():
    slot = (np.abs(X - 64) < 9) & (Y < 72)
    shape = (np.abs(X - 64) < 30) & (np.abs(Y - 64) < 30)
    truth, hull = shape & ~slot, ndimage.binary_dilation(shape, iterations=2)
    image = scanned(np.where(truth, 0.7, 0.3), noise=0)
    flow = ml.segment(image, ml.Mask(hull), ml.GVF.table1(edge_smoothing=1.5, regularisation=0.2))
    classic = ml.segment(image, ml.Mask(hull), ml.Snake(balloon=0, tension=0.05))
    assert dice(flow, truth) > 0.97
    assert flow.mask.values[shape & slot].mean() < 0.1
    assert dice(classic, shape) > 0.95
    assert classic.mask.values[shape & slot].mean() > 0.85


def test_the_snake_agrees_with_scikit_images_from_a_near_start():
    angles = np.linspace(0, 2 * np.pi, 160, endpoint=False)
    ring = 64 + 39 * np.c_[np.sin(angles), np.cos(angles)]
    theirs = active_contour(ndimage.gaussian_filter(PLAIN, 1.5), ring, gamma=0.1, max_num_iter=200)
    (ours,) = ml.segment(PLAIN, ml.Polygon(ring), ml.Snake(balloon=0)).contours
    radii = [np.hypot(*(contour - 64).T) for contour in (ours, theirs)]
    assert radii[0].mean() == pytest.approx(radii[1].mean(), abs=0.3)
    assert np.abs(radii[0] - 36).max() < 1


@pytest.mark.parametrize("method", ["snake", "gvf"])
def test_the_balloon_inflates_and_deflates(method):
    small, large = ml.Disc((70, 50), 5), ml.Disc((64, 64), 52)
    assert dice(ml.segment(PLAIN, small, method), disc()) > 0.95
    assert dice(ml.segment(PLAIN, small, method, balloon=0), disc()) < 0.3
    assert dice(ml.segment(PLAIN, large, method, balloon=-0.25), disc()) > 0.95


@pytest.mark.parametrize("phantom", [ml.phantoms.disc, ml.phantoms.concave, ml.phantoms.holes])
def test_acwe_agrees_with_scikit_images(phantom):
    case = phantom(size=96, noise=0.02)
    start = case.radius - np.hypot(*(np.indices(case.image.shape).T - case.center).T)
    theirs = chan_vese(
        case.image.values, mu=0.1, dt=5, init_level_set=np.clip(start, -1, 1), max_num_iter=150
    )
    assert dice(ml.segment(case.image, case.seed, ml.ACWE.table1()), theirs) >= 0.98
    assert dice(ml.segment(case.image, case.seed, "acwe", local=False), theirs) >= 0.98
    if phantom is not ml.phantoms.holes:
        assert dice(ml.segment(case.image, case.seed, "acwe"), theirs) >= 0.98


@pytest.mark.parametrize("method", [ml.ACWE(), ml.ACWE.table1()], ids=["local", "table1"])
def test_the_seed_decides_which_phase_is_the_object(method):
    assert dice(ml.segment(PLAIN, ml.Disc((60, 60), 5), method), disc()) > 0.98
    assert dice(ml.segment(PLAIN, ml.Disc((12, 12), 5), method), ~disc()) > 0.98


def test_only_the_whole_image_acwe_finds_islands():
    one, other = disc(40, 40, 22), disc(95, 95, 18)
    image, seed = scanned(np.where(one | other, 0.7, 0.3)), ml.Disc((40, 40), 5)
    assert dice(ml.segment(image, seed, ml.ACWE()), one) > 0.98
    assert dice(ml.segment(image, seed, ml.ACWE.table1()), one | other) > 0.98


def test_acwe_fills_an_object_far_wider_than_its_margin():
    assert dice(ml.segment(PLAIN, ml.Disc((64, 64), 4), "acwe", margin=4), disc()) > 0.98


def test_the_window_lets_acwe_see_soft_tissue_in_ct():
    body = np.where(disc(radius=60), np.where(disc(64, 54, 24), 110, 50), -1000)
    image, seed = scanned(np.where(disc(64, 108, 8), 1200, body), noise=8), ml.Disc((64, 54), 6)
    assert dice(ml.segment(image, seed, "acwe"), disc(64, 54, 24)) > 0.95
    assert dice(ml.segment(image, seed, "acwe", window=0), disc(64, 54, 24)) < 0.5


def test_acwe_grows_in_three_dimensions():
    z, y, x = np.indices((36, 40, 44))
    distance = np.sqrt((z - 18) ** 2 + (y - 19) ** 2 + (x - 23) ** 2)
    values = (distance <= 13) + np.random.default_rng(0).normal(0, 0.15, distance.shape)
    seed = Prompt(Region.of(distance <= 3))
    outcome = converge(Scene(values[..., None], (1, 1, 1)), {"": [seed]}, ml.ACWE())[""]
    assert outcome.region.dice(Region.of(distance <= 13)) > 0.97
