"""Views, edges, densities and the curve step, against scipy, scikit-image, closed forms and a dense solve."""

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.feature import canny

from morphlab.features.density import kernel_density, quantise
from morphlab.features.edges import blur, edge_distance, edge_map, edge_strength, gradient
from morphlab.features.view import Frame, Scene, resample
from morphlab.methods.curve import advance, smooth
from morphlab.shapes.contour import area
from morphlab.shapes.distance import distance_map
from morphlab.shapes.region import Region

SHAPES = [(1, 9), (9, 2), (23, 31), (5, 11, 8)]


def noise(shape):
    return np.random.default_rng(0).random(shape, np.float32)


def radii(shape, centre):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1)


def frame(origin, step, shape):
    return Frame(np.array(origin, float), np.array(step, float), shape)


def circle(radius, count=60):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + 20


@pytest.mark.parametrize("shape", SHAPES)
def test_fine_resampling_is_linear_interpolation(shape):
    rng = np.random.default_rng(0)
    for _ in range(10):
        start, step = rng.uniform(-3, 3, len(shape)), rng.uniform(0.2, 1, len(shape))
        size = (13,) * len(shape)
        expected = ndimage.affine_transform(noise(shape), np.diag(step), start, size, order=1, mode="nearest")
        np.testing.assert_allclose(resample(noise(shape), start, step, size), expected, atol=1e-5)


def test_coarse_resampling_averages_and_leaves_channels_alone():
    values = noise((12, 10, 3))
    blocks = values.reshape(4, 3, 5, 2, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(resample(values, (1, 0.5), (3, 2), (4, 5)), blocks, atol=1e-6)
    halves = values.repeat(2, axis=0).reshape(8, 3, 10, 3).mean(axis=1)
    np.testing.assert_allclose(resample(values, (0.25,), (1.5,), (8,)), halves, atol=1e-6)


@pytest.mark.parametrize("step", [(0.4, 0.7), (1, 1), (2, 1.3), (5, 7.5)])
def test_a_view_reads_a_ramp_where_its_frame_says(step):
    y, x = np.indices((200, 240))
    grid = frame((30.3, 41.7), step, (12, 15))
    cells = np.moveaxis(np.indices(grid.shape), 0, -1)
    found = Scene((3.0 * y + x)[..., None], (1, 1)).read(grid, reference=10, unit=2)[..., 0]
    np.testing.assert_allclose(2 * found + 10, grid.to_image(cells) @ (3, 1), atol=1)
    np.testing.assert_allclose(grid.from_image(grid.to_image(cells)), cells, atol=1e-9)


@pytest.mark.parametrize("step", [0.5, 1, 3.2, 6])
def test_padding_does_not_change_a_view(step):
    values = noise((120, 120, 1))
    plain = Scene(values, (1, 1)).read(frame((20.25, 22), (step, step), (12, 12)))
    padded = Scene(np.pad(values, ((7, 30), (11, 2), (0, 0))), (1, 1))
    np.testing.assert_allclose(padded.read(frame((27.25, 33), (step, step), (12, 12))), plain, atol=1e-5)


def test_a_view_fills_missing_values_and_repeats_the_edge():
    values = 1 + noise((6, 7, 1))
    values[2, 3], values[4, 4] = np.nan, np.inf
    before = values.copy()
    found = Scene(values, (1, 1)).read(frame((-2, -2), (1, 1), (10, 11)))
    filled = np.where(np.isfinite(values), values, np.nanmin(values))
    np.testing.assert_allclose(found, np.pad(filled, ((2, 2), (2, 2), (0, 0)), mode="edge"))
    np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [("u1", 1, 0), ("i2", 200, -30000), ("u4", 1, 4e9), ("i8", 1, 1e12), ("f4", 1e-9, 0), ("f8", 1e-3, 1e6)],
)
def test_the_whole_view_ignores_type_and_scale(dtype, scale, offset):
    levels = np.rint(255 * noise((40, 50, 1))).astype(float)
    low, high = np.percentile(levels, [0.2, 99.8])
    found = Scene((levels * scale + offset).astype(dtype), (1, 1)).whole.values
    np.testing.assert_allclose(found, np.clip(255 * (levels - low) / (high - low), 0, 255), atol=0.01)


def test_the_whole_view_has_square_cells():
    y, x = np.indices((40, 160))
    view = Scene((np.hypot(2 * (y - 19.5), (x - 79.5) / 2) < 30)[..., None], (2, 0.5)).whole
    assert view.shape == (80, 80)
    assert Region.of(view.grey > 127).dice(Region.of(radii((80, 80), 39.5) < 30)) > 0.98


def test_a_speck_keeps_its_contrast_in_the_whole_view():
    values = np.zeros((100, 100, 1), np.uint8)
    values[50, 50] = 3
    np.testing.assert_allclose(Scene(values, (1, 1)).whole.values, 85 * values, atol=1e-3)


@pytest.mark.parametrize("step", [(0.5, 0.5), (1, 1), (2.5, 1.5), (1.5, 0.7, 2)])
def test_a_region_survives_the_trip_to_a_frame_and_back(step):
    shape = (50,) * len(step)
    ball = Region.of(radii(shape, 24.2) < 15)
    grid = frame((-1.3,) * len(step), step, (110,) * len(step))
    assert grid.cover(ball).values.sum() * np.prod(step) == pytest.approx(ball.size, rel=0.01)
    cells = grid.region_from_image(ball)
    np.testing.assert_allclose(grid.to_image(cells.centre), ball.centre, atol=0.25)
    assert grid.region_to_image(distance_map(cells), shape).dice(ball) > 0.97


def test_a_region_smaller_than_a_cell_gets_one():
    cells = frame((0, 0), (8, 8), (9, 9)).region_from_image(Region(np.ones((1, 1), bool), (17, 41)))
    assert cells.points().tolist() == [[2, 5]]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sigma", [0, 0.1, 0.8, 4])
def test_blur_equals_scipys(shape, sigma):
    for ndim in (None, 2):
        axes = tuple(range(len(shape)))[:ndim]
        expected = ndimage.gaussian_filter(noise(shape), sigma, mode="nearest", truncate=3, axes=axes)
        np.testing.assert_allclose(blur(noise(shape), sigma, ndim), expected, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_gradient_equals_numpys_on_the_padded_array(shape):
    inner = (slice(None), *[slice(1, -1)] * len(shape))
    expected = np.array(np.gradient(np.pad(noise(shape), 1, mode="edge")))[inner]
    np.testing.assert_allclose(gradient(noise(shape)), expected, atol=1e-6)


def test_edge_strength_of_a_ramp_is_its_squared_slope():
    y, x = np.indices((30, 30))
    np.testing.assert_allclose(edge_strength(3 * y - 4 * x, 1.5)[7:-7, 7:-7], 25, rtol=1e-4)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_edge_of_a_ball_is_thin_whole_and_in_place(ndim):
    radius = radii((40,) * ndim, 19.3)
    edges = edge_map(100.0 * (radius < 12) + 5 * noise(radius.shape), 1.5)
    assert np.abs(radius[edges] - 12).max() < 1.2
    assert edge_distance(edges)[np.abs(radius - 12) < 0.3].max() < 1.5


def test_edges_lie_where_scikit_images_do():
    blobs = 100.0 * (ndimage.gaussian_filter(noise((90, 90)), 5) > 0.5)
    ours, theirs = edge_map(blobs, 1.5)[2:-2, 2:-2], canny(blobs, 1.5, mode="nearest")[2:-2, 2:-2]
    assert (edge_distance(ours)[theirs] < 1.5).mean() > 0.98
    assert (edge_distance(theirs)[ours] < 1.5).mean() > 0.98


def test_a_faint_edge_counts_only_if_it_continues_a_strong_one():
    image = np.zeros((200, 60))
    image[:, 20:] += np.interp(np.arange(200), (30, 150), (100, 15))[:, None]
    image[:, 40:] += 15
    edges = edge_map(image, 1.5)
    assert edges[:, 18:22].any(axis=1).all()
    assert not edges[:, 30:].any()


def test_a_flat_image_has_no_edge_and_a_flat_distance():
    edges = edge_map(np.full((20, 30), 7.0), 1.5)
    assert not edges.any()
    assert np.ptp(edge_distance(edges)) == 0


@pytest.mark.parametrize("width", [2, 9.5])
def test_kernel_density_equals_the_sum_of_gaussians(width):
    levels = quantise(np.r_[0, 255, 255 * noise(300) ** 2].astype(np.float32))
    expected = stats.norm.pdf(np.arange(256)[:, None], levels.astype(float), width).mean(axis=1)
    np.testing.assert_allclose(kernel_density(levels, width), expected, atol=1e-4, rtol=0.01)
    assert not kernel_density(levels[:0], width).any()


def test_quantise_takes_the_nearest_level():
    assert quantise(np.array([0, 0.49, 0.51, 254.6, 255], np.float32)).tolist() == [0, 0, 1, 255, 255]


@pytest.mark.parametrize("count", [3, 12, 301])
@pytest.mark.parametrize(
    ("tension", "rigidity"), [(0, 0), (0.5, 0), (0, 2), (2, 1), (3, 0.1), (0.1, 5), (1e-9, 1e-9), (500, 1e5)]
)
def test_the_implicit_step_equals_a_dense_solve(count, tension, rigidity):
    points, one = 100 * noise((count, 2)).astype(float), np.eye(count)
    second = 2 * one - np.roll(one, 1, axis=0) - np.roll(one, -1, axis=0)
    expected = np.linalg.solve(one + tension * second + rigidity * second @ second, points)
    np.testing.assert_allclose(smooth(points, float(tension), float(rigidity)), expected, atol=1e-6)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_pushed_circle_takes_the_radius_that_its_eigenvalue_gives(direction):
    ring = circle(10)[::direction].copy()
    moved = advance(ring, (ring - 20) / 5, 3.0, 40.0, 1.0, 40, 40)
    value = 2 - 2 * np.cos(2 * np.pi / 60)
    radius = 12 / (1 + 3 * value + 40 * value**2)
    np.testing.assert_allclose(np.linalg.norm(moved - 20, axis=1), radius, rtol=2e-3)
    assert len(moved) == round(2 * np.pi * radius)
    assert np.sign(area(moved)) == direction


def test_a_contour_stays_in_its_view_and_vanishes_when_it_turns_inside_out():
    ring = circle(10)
    moved = advance(ring, 2 * (ring - 20), 0.0, 0.0, 1.0, 30, 45)
    np.testing.assert_allclose([moved.min(axis=0), moved.max(axis=0)], [(-0.5, -0.5), (29.5, 44.5)])
    assert len(advance(ring, (ring - 20) * (-2, 0), 0.0, 0.0, 1.0, 40, 40)) == 0
