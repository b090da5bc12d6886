"""Regions, distances, components, contours and seeds, against scipy, scikit-image and closed forms."""

from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

import morphlab as ml
from morphlab.shapes import contour
from morphlab.shapes.components import components, fill_holes, holes_of, piece_under
from morphlab.shapes.distance import distance_map, distance_to, exclusive, redistance, signed_distance
from morphlab.shapes.raster import fill, outline, sample, trace
from morphlab.shapes.region import Field, Region, union, whole, widened
from morphlab.shapes.seeds import place

SHAPES = [(1, 1), (1, 17), (17, 1), (23, 31), (1, 9, 8), (7, 1, 9), (9, 11, 8)]
SQUARE = np.array([[0.0, 0.0], [4.0, 0.0], [4.0, 4.0], [0.0, 4.0]])


def masks(shape, count=20):
    """Noise of every density, and smooth blobs."""
    rng = np.random.default_rng(0)
    for density in np.linspace(0.02, 0.98, count // 2):
        yield rng.random(shape) < density
        yield ndimage.gaussian_filter(rng.normal(size=shape), 1.5) > 0


def circle(radius, centre=(0, 0), count=200):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + centre


def stars(count=30):
    """Simple polygons, some of which reach past a 30 x 40 array."""
    rng = np.random.default_rng(1)
    for _ in range(count):
        points = int(rng.integers(4, 30))
        yield circle(1, count=points) * rng.uniform(3, 14, (points, 1)) + rng.uniform(0, (30, 40))


def crosses_itself(points):
    def turn(a, b, c):
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    sides = zip(points.tolist(), np.roll(points, -1, axis=0).tolist(), strict=True)
    return any(
        turn(a, b, c) * turn(a, b, d) < 0 and turn(c, d, a) * turn(c, d, b) < 0
        for (a, b), (c, d) in combinations(sides, 2)
    )


@pytest.mark.parametrize("shape", [(12, 15), (6, 7, 8)])
def test_regions_behave_like_full_masks(shape):
    rng = np.random.default_rng(0)
    cells = np.argwhere(np.ones(shape))
    for _ in range(50):
        a, b = np.zeros((2, *shape), bool)
        for mask in (a, b):
            box = tuple(slice(*sorted(rng.integers(0, n + 1, 2))) for n in shape)
            mask[box] = rng.random(mask[box].shape) < 0.6
        one, other = Region.of(a), Region.of(b)
        assert (one.size, one.overlap(other)) == (a.sum(), (a & b).sum())
        assert one.dice(other) == 2 * (a & b).sum() / max(a.sum() + b.sum(), 1)
        np.testing.assert_array_equal(one.points(), np.argwhere(a))
        np.testing.assert_array_equal(one.holds(cells + rng.uniform(-0.49, 0.49, cells.shape)), a.ravel())
        np.testing.assert_array_equal(one.within(widened(whole(shape), 2)), np.pad(a, 2))
        np.testing.assert_array_equal(one.without(other).within(whole(shape)), a & ~b)
        np.testing.assert_array_equal(union([one, other], len(shape)).within(whole(shape)), a | b)
        if a.any():
            assert one.window == ndimage.find_objects(a.astype(int))[0]
            np.testing.assert_allclose(one.centre, ndimage.center_of_mass(a))


def test_a_region_owns_its_mask_and_holds_nothing_beyond_it():
    mask = np.ones((2, 2), bool)
    region = Region.of(mask, (-1, 5))
    mask[:] = False
    assert region.holds(np.array([[-1, 5], [-2, 5], [0, 6], [0, 7]])).tolist() == [True, False, True, False]


@pytest.mark.parametrize("shape", SHAPES)
def test_distances_equal_scipys(shape):
    for mask in masks(shape):
        if mask.any():
            np.testing.assert_allclose(distance_to(mask), ndimage.distance_transform_edt(~mask), rtol=1e-6)
    assert distance_to(np.zeros(shape, bool)).min() > 1e5


def test_distances_along_long_axes_keep_their_precision():
    mask = np.zeros((3, 9000), bool)
    mask[0, [0, 8000]] = True
    for cells in (mask, mask.T):
        np.testing.assert_allclose(distance_to(cells), ndimage.distance_transform_edt(~cells), rtol=1e-6)


def test_the_signed_boundary_runs_midway_between_cells():
    row = np.array([[0, 0, 1, 1, 1]], bool)
    assert signed_distance(row).tolist() == [[-1.5, -0.5, 0.5, 1.5, 2.5]]
    field = distance_map(Region.of(row, (10, 20)), margin=1)
    assert field.corner == (9, 21)
    assert field.values[1].tolist() == [-0.5, 0.5, 0.5, 0.5, -0.5]
    assert field.positive().points().tolist() == [[10, 22], [10, 23], [10, 24]]


@pytest.mark.parametrize("ndim", [2, 3])
def test_redistance_recovers_a_spheres_distance_and_keeps_its_surface(ndim):
    radius = np.linalg.norm(np.indices((24,) * ndim) - 11.3, axis=0)
    found, truth = redistance(5 * (7.4**2 - radius**2)), 7.4 - radius
    np.testing.assert_array_equal(found > 0, truth > 0)
    assert np.abs(found - truth)[np.abs(truth) < 0.5].max() < 0.06
    assert np.abs(found - truth).max() < 0.6


def test_exclusive_gives_each_shared_cell_to_the_region_it_lies_deepest_in():
    y, x = np.indices((30, 60))
    discs = [np.hypot(y - 15, x - centre) < radius for centre, radius in ((12, 9), (25, 9), (50, 4))]
    kept = [region.within(whole(y.shape)) for region in exclusive([Region.of(disc) for disc in discs])]
    np.testing.assert_array_equal(kept, [discs[0] & (x < 18.5), discs[1] & (x > 18.5), discs[2]])


@pytest.mark.parametrize("shape", SHAPES)
def test_components_and_holes_equal_scipys(shape):
    for mask in (*masks(shape), np.indices(shape).sum(axis=0) % 2 == 0):
        labels, sizes = components(mask)
        np.testing.assert_array_equal(labels, ndimage.label(mask)[0])
        assert sizes.tolist() == [0, *np.bincount(labels.ravel())[1:]]
        np.testing.assert_array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))


def test_small_holes_and_the_piece_under_a_model():
    mask = np.ones((5, 12), bool)
    mask[2, [1, 3, 4]] = mask[:, 7] = False
    assert sorted(holes_of(mask)[1]) == [0, 0, 1, 2]
    assert fill_holes(mask, 2)[2, :8].tolist() == [1, 1, 1, 0, 0, 1, 1, 0]
    x = np.indices(mask.shape)[1]
    np.testing.assert_array_equal(piece_under(mask, x >= 6), x > 7)
    assert not piece_under(mask, x == 7).any()


def test_area_perimeter_and_normals_of_a_regular_polygon():
    ring = circle(7, (100, -30), 50)
    assert contour.area(ring) == pytest.approx(25 * 49 * np.sin(2 * np.pi / 50))
    assert contour.area(ring[::-1].copy()) == pytest.approx(-contour.area(ring))
    assert contour.perimeter(ring) == pytest.approx(100 * 7 * np.sin(np.pi / 50))
    np.testing.assert_allclose(contour.normals(ring), circle(1, count=50), atol=1e-9)


def test_resampling_equals_interpolation_by_arc_length():
    for star in stars():
        star[2] = star[1]
        closed = np.vstack([star, star[:1]])
        along = np.r_[0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()]
        wanted = np.linspace(0, along[-1], 37, endpoint=False)
        expected = np.column_stack([np.interp(wanted, along, axis) for axis in closed.T])
        np.testing.assert_allclose(contour.resample(star, 37), expected, atol=1e-9)
    assert (len(contour.respace(SQUARE, 0.5)), len(contour.respace(SQUARE, 5.0))) == (32, 12)


def test_untangle_keeps_the_loop_of_the_wanted_sign():
    eight = circle(1, count=101) * (20, 10)
    eight[:, 1] *= eight[:, 0] / 20 + 0.1
    for sign in (1.0, -1.0):
        loop = contour.untangle(eight, sign)
        assert sign * contour.area(loop) > 50
        assert sign * loop[:, 0].mean() > 0


def test_untangle_leaves_no_crossing_and_spares_a_simple_contour():
    rng = np.random.default_rng(0)
    for star in stars(15):
        np.testing.assert_array_equal(contour.untangle(star, 1.0), star)
        knotted = contour.resample(star + rng.normal(0, 3, star.shape), 120)
        assert not crosses_itself(contour.untangle(knotted, 1.0))


def test_nearest_equals_a_dense_search():
    rng = np.random.default_rng(0)
    for star in stars():
        point = rng.uniform(0, 40, 2)
        dense = np.linspace(star, np.roll(star, -1, axis=0), 2000).reshape(-1, 2)
        _, *offset = contour.nearest(star, *point)
        assert np.hypot(*offset) == pytest.approx(np.linalg.norm(dense - point, axis=1).min(), abs=5e-3)
    assert contour.nearest(SQUARE, 5.0, 3.0) == pytest.approx((2, 1, 0))


def test_fill_equals_scikit_images_point_in_polygon():
    for star in stars():
        found = fill([star], (30, 40)).within(whole((30, 40)))
        np.testing.assert_array_equal(found, measure.grid_points_in_poly((30, 40), star))
    assert fill([SQUARE - 9], (30, 40)).size == fill([], (30, 40)).size == 0


def test_fill_leaves_holes_and_shares_no_cell_between_neighbours():
    radius = np.hypot(*(np.indices((30, 30)) - 14))
    ring = fill([circle(10.5, (14, 14)), circle(4.5, (14, 14))[::-1].copy()], (30, 30))
    np.testing.assert_array_equal(ring.within(whole((30, 30))), (radius > 4.5) & (radius < 10.5))
    tiles = [fill([SQUARE + corner], (30, 30)) for corner in ((1, 1), (1, 5), (5, 1))]
    assert [tile.size for tile in tiles] == [16] * 3
    assert union(tiles).size == 48


@pytest.mark.parametrize("shape", SHAPES[:4])
def test_filling_an_outline_gives_the_mask_back(shape):
    for mask in masks(shape):
        np.testing.assert_array_equal(fill(outline(Region.of(mask)), shape).within(whole(shape)), mask)


def test_trace_equals_marching_squares():
    def points(contours):
        return np.array(sorted(np.vstack(contours).tolist(), key=lambda p: np.round(p, 2).tolist()))

    level = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, 40)), 1.5)
    level = np.pad(level, 1, constant_values=-1).astype(np.float32)
    ours = trace(Field(level, (5, -3)))
    theirs = [line[:-1] + np.array([5, -3]) for line in measure.find_contours(level, 0)]
    assert len(ours) == len(theirs)
    np.testing.assert_allclose(points(ours), points(theirs), atol=2e-4)


def test_trace_winds_holes_backwards():
    radius = np.hypot(*(np.indices((40, 40)) - 19.3))
    areas = sorted(map(contour.area, trace(Field(np.minimum(15 - radius, radius - 8), (0, 0)))))
    assert areas == pytest.approx([-np.pi * 8**2, np.pi * 15**2], rel=5e-3)


def test_sample_is_bilinear_and_repeats_the_edge():
    rng = np.random.default_rng(0)
    values, points = rng.random((5, 7), np.float32), rng.uniform(-3, 10, (200, 2))
    expected = ndimage.map_coordinates(values, points.T, order=1, mode="nearest")
    np.testing.assert_allclose([sample(values, y, x) for y, x in points], expected, atol=1e-6)


VOLUME = ml.as_image(np.zeros((4, 30, 40)), ("z", "y", "x"))


def placed(seed, image=VOLUME):
    mask = np.zeros(VOLUME.shape, bool)
    for index, region in place(seed, image).items():
        mask[index] = region.within(whole(VOLUME.shape[1:]))
    return mask


def test_a_disc_covers_the_centres_within_its_radius_in_one_slice():
    rng = np.random.default_rng(0)
    z, y, x = np.indices(VOLUME.shape)
    for row, column, radius in rng.uniform((-0.5, -0.5, 0.8), (29.5, 39.5, 12), (200, 3)):
        expected = (z == 2) & (np.hypot(y - row, x - column) <= radius)
        np.testing.assert_array_equal(placed(ml.Disc((2, row, column), radius)), expected)
    assert placed(ml.Disc((0, 5, 5), 1e12))[0].all()
    assert placed(ml.Point((1, 0, 39)))[1, 0, 39]


def test_a_polygon_may_run_either_way_cross_itself_or_leave_the_image():
    for star in (*stars(10), 5 * SQUARE[[0, 2, 1, 3]] + (0.3, 0.4)):
        for points in (star, star[::-1]):
            found = placed(ml.Polygon(np.c_[np.ones(len(points)), points]))
            np.testing.assert_array_equal(found[1], measure.grid_points_in_poly((30, 40), points))


def test_a_mask_seeds_each_slice_that_it_touches():
    mask = np.zeros(VOLUME.shape)
    mask[1, 3:6, 4], mask[3, 9, 9], mask[0] = 2, 1, np.nan
    assert list(place(mask, VOLUME)) == [(1,), (3,)]
    np.testing.assert_array_equal(placed(ml.Mask(mask.T), VOLUME.T), mask > 0)


@pytest.mark.parametrize(
    ("seed", "cause"),
    [
        (ml.Point((1, 30, 5)), r"\(1, 30, 5\) lies outside.*y 0 to 29"),
        (ml.Point((-1, 5, 5)), "outside"),
        (ml.Point((5, 5)), r"each of \(z, y, x\)"),
        (ml.Point((1, np.nan, 5)), "one number"),
        (ml.Point((1.5, 5, 5)), "whole numbers for z"),
        (ml.Disc((1, 5, 5), 0), "positive radius"),
        (ml.Disc((1, 5, 5), np.inf), "positive radius"),
        (ml.Disc((1, 5.5, 5.5), 0.2), "no area"),
        (ml.Polygon([(1, 2, 2), (1, 9, 2)]), "no area"),
        (ml.Polygon([(1, 50, 50), (1, 60, 50), (1, 50, 60)]), "no area"),
        (ml.Polygon([(1, 2, 2), (1, 9, 9), (2, 2, 9)]), "one slice"),
        (ml.Mask(np.zeros(VOLUME.shape)), "no area"),
        (ml.Mask(np.ones((30, 40))), "different grid"),
        ("1, 5, 5", "not a seed"),
    ],
)
def test_bad_seeds_are_refused_by_cause(seed, cause):
    with pytest.raises(ml.InputError, match=cause):
        place(seed, VOLUME)
