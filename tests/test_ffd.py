import numpy as np
import pytest
from scipy import ndimage

from morphlab.shapes.ffd import Lattice, displaced

WINDOWS = [(slice(3, 40),), (slice(-2, 30), slice(5, 26)), (slice(0, 12), slice(2, 17), slice(1, 11))]
each_window = pytest.mark.parametrize("window", WINDOWS, ids=["1D", "2D", "3D"])


def cells(window):
    return np.mgrid[window].reshape(len(window), -1).T.astype(float)


def random_moves(lattice, seed=0):
    return np.random.default_rng(seed).normal(size=lattice.zeros().shape)


@each_window
def test_the_warp_is_scipys_cubic_spline(window):
    lattice = Lattice.over(window, 4.3)
    q, points = random_moves(lattice), cells(window)
    where = ((points - lattice.origin) / lattice.spacing).T
    expected = np.array([ndimage.map_coordinates(c, where, order=3, prefilter=False) for c in q])
    np.testing.assert_allclose(lattice.warp(q, points) - points, expected.T, atol=1e-12)
    np.testing.assert_allclose(lattice.displacement(q, window).reshape(len(q), -1), expected, atol=1e-12)


@each_window
def test_an_affine_map_of_the_lattice_is_that_map_of_space(window):
    lattice, points = Lattice.over(window, 5), cells(window)
    matrix = np.random.default_rng(1).normal(size=(len(window),) * 2)
    q = np.moveaxis(lattice.points() @ matrix + 2 - lattice.points(), -1, 0)
    np.testing.assert_allclose(lattice.warp(q, points), points @ matrix + 2, atol=1e-10)


@each_window
def test_splat_is_the_transpose_of_displacement(window):
    lattice = Lattice.over(window, 3.7)
    q = random_moves(lattice)
    moved = lattice.displacement(q, window)
    forces = np.random.default_rng(2).normal(size=moved.shape)
    assert (moved * forces).sum() == pytest.approx((q * lattice.splat(forces, window)).sum())


@each_window
@pytest.mark.parametrize("seed", range(5))
def test_a_limited_warp_never_folds(window, seed):
    lattice, points = Lattice.over(window, 3), cells(window)

    def least_jacobian(q):
        steps = 1e-5 * np.eye(len(window))
        columns = [(lattice.warp(q, points + h) - lattice.warp(q, points)) / 1e-5 for h in steps]
        return np.linalg.det(np.stack(columns, axis=-1)).min()

    wild = 20 * np.sign(random_moves(lattice, seed))
    assert least_jacobian(wild) < 0 < least_jacobian(lattice.limited(wild))


@pytest.mark.parametrize("shape", [(9, 12), (5, 8, 7)])
def test_displaced_is_linear_interpolation(shape):
    rng = np.random.default_rng(0)
    values, moves = rng.random(shape), 2 * rng.normal(size=(len(shape), *shape))
    expected = ndimage.map_coordinates(values, np.indices(shape) + moves, order=1, mode="nearest")
    np.testing.assert_allclose(displaced(values, moves), expected, atol=1e-5)
