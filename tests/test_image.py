import numpy as np
import pytest
import xarray as xr

import morphlab as ml
from morphlab.image import aligned, build_image, grid_of, on_grid, ordered

SHEARED = np.array([[0.8, 0.1, 0, -40], [-0.1, 0.5, 0.7, 12], [0, 0.2, 2.5, 100], [0, 0, 0, 1]])
VALUES = np.arange(5 * 6 * 7).reshape(5, 6, 7)


@pytest.fixture
def image():
    return build_image(VALUES, "zyx", SHEARED, calibrated=True)


def test_every_voxel_keeps_its_place_through_random_crops_strides_flips_and_transposes(image):
    rng = np.random.default_rng(0)
    for _ in range(50):
        part = image
        for _ in range(2):
            cuts = {
                dim: slice(rng.integers(size), None, rng.choice([-2, -1, 1, 2]))
                for dim, size in part.sizes.items()
            }
            part = part.isel(cuts).transpose(*rng.permutation(part.dims))
        values = ordered(xr.where(part >= 0, part, 0).drop_attrs()).values
        here, there = np.indices(values.shape), np.unravel_index(values, VALUES.shape)
        places = [
            affine @ np.vstack([np.reshape(index[::-1], (3, -1)), np.ones(values.size)])
            for affine, index in ((grid_of(part).affine, here), (SHEARED, there))
        ]
        np.testing.assert_allclose(*places, atol=1e-12)


def test_a_slice_keeps_its_height(image):
    np.testing.assert_allclose(grid_of(image[3]).affine[:, 3], SHEARED @ (0, 0, 3, 1))


def test_spacing_and_frame_time_follow_a_stride():
    cine = ml.as_image(np.zeros((6, 5, 6, 7)), spacing=(3, 2, 1), frame_time=0.04)
    assert ml.spacing_of(cine[:, :, ::-2].transpose()) == (3, 4, 1)
    assert grid_of(cine[::3]).frame_time == pytest.approx(0.12)
    assert grid_of(cine[[0, 1, 3]]).frame_time is None


@pytest.mark.parametrize(
    ("shape", "dims"),
    [((6, 7), "yx"), ((6, 3), "yx"), ((5, 6, 7), "zyx"), ((6, 7, 3), "yxc"), ((2, 5, 6, 7), "tzyx")],
)
def test_usual_dims_without_a_copy(shape, dims):
    values = np.zeros(shape)
    image = ml.as_image(values)
    assert image.dims == tuple(dims)
    assert np.shares_memory(image.data, values)
    assert ml.spacing_of(image) is None


def test_spacing_is_in_the_order_of_dims():
    assert ml.spacing_of(ml.as_image(VALUES, dims=("x", "y", "z"), spacing=(1, 2, 3))) == (3, 2, 1)


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        ("heart.nii", {}, "ml.read"),
        (np.zeros(5), {}, "2 to 4 axes"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.zeros((0, 5)), {}, "empty"),
        (VALUES * 1j, {}, "real numbers"),
        (VALUES, {"dims": "yx"}, "each axis"),
        (VALUES, {"dims": "tzx"}, "'y' and 'x'"),
        (VALUES, {"spacing": (1, 1)}, "spacing"),
        (VALUES, {"spacing": (1, 0, 1)}, "spacing"),
        (VALUES, {"spacing": np.nan}, "spacing"),
        (VALUES, {"frame_time": -1}, "frame_time"),
    ],
)
def test_refusals(array, options, cause):
    with pytest.raises(ml.InputError, match=cause):
        ml.as_image(array, **options)


def test_geometry_that_cannot_be_known_is_refused(image):
    for lost in (image[[0, 1, 3]], image.pad(y=1), image.max("z"), image + ml.as_image(VALUES)):
        with pytest.raises(ml.InputError):
            grid_of(lost)


def test_on_grid_drops_colour_and_keeps_the_axis_order():
    like = ml.as_image(np.zeros((6, 7, 3)), spacing=(2, 1)).transpose("x", "c", "y")
    placed = on_grid(VALUES[0], like)
    assert placed.dims == ("x", "y")
    np.testing.assert_array_equal(placed, VALUES[0].T)
    assert ml.spacing_of(placed) == (2, 1)


def test_aligned_follows_names_and_directions(image):
    np.testing.assert_array_equal(aligned(image[::-1, :, ::-1].transpose(), image, "it"), VALUES)
    np.testing.assert_array_equal(aligned(VALUES.T, image.transpose(), "it"), VALUES)
    np.testing.assert_array_equal(aligned(image[2:3], image[2], "it"), VALUES[2])
    rounded = build_image(VALUES, "zyx", SHEARED + np.outer((1e-3, 0, 0, 0), (0, 0, 0, 1)), calibrated=True)
    np.testing.assert_array_equal(aligned(rounded, image, "it"), VALUES)


def test_aligned_refuses_another_grid(image):
    mirrored = build_image(VALUES, "zyx", SHEARED * (-1, 1, 1, 1), calibrated=True)
    for array, like in [
        (VALUES[1:], image),
        (image[1:], image[:-1]),
        (image[1], image[2]),
        (mirrored, image),
    ]:
        with pytest.raises(ml.InputError, match="the truth is on a different grid"):
            aligned(array, like, "the truth")
