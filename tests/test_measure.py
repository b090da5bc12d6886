import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import ellipe, elliprg
from skimage.measure import regionprops

import morphlab as ml
from morphlab.image import build_image


def positions(spacing):
    return np.stack(np.meshgrid(*(np.arange(-42, 42, s) + 0.31 * s for s in spacing), indexing="ij"), -1)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 0.8, 1.1), (5, 1, 1)])
def test_a_tilted_ellipsoid_has_its_volume_and_surface(spacing):
    a, b, c = 40, 25, 18
    tilted = positions(spacing) @ Rotation.from_rotvec([0.5, 0.9, -0.4]).as_matrix()
    row = ml.measure(ml.as_image(((tilted / [a, b, c]) ** 2).sum(-1) < 1, spacing=spacing)).iloc[0]
    assert row.volume_ml == pytest.approx(4 / 3 * np.pi * a * b * c / 1000, rel=0.01)
    surface = 4 * np.pi * a * b * c * elliprg(a**-2, b**-2, c**-2)
    assert row.surface_area_mm2 == pytest.approx(surface, rel=0.015)


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 1.2)])
@pytest.mark.parametrize("turn", [0, 0.4, np.pi / 4])
def test_an_ellipse_has_its_area_and_perimeter(spacing, turn):
    turned = positions(spacing) @ Rotation.from_rotvec([0, 0, turn]).as_matrix()[:2, :2]
    row = ml.measure(ml.as_image(((turned / [38, 20]) ** 2).sum(-1) < 1, spacing=spacing)).iloc[0]
    assert row.area_mm2 == pytest.approx(np.pi * 38 * 20, rel=0.01)
    assert row.perimeter_mm == pytest.approx(4 * 38 * ellipe(1 - (20 / 38) ** 2), rel=0.02)


def test_holes_count_towards_the_perimeter():
    radius = np.linalg.norm(positions((1, 1)), axis=-1)
    assert ml.measure((radius < 30) & (radius > 24)).perimeter_px[0] == pytest.approx(108 * np.pi, rel=0.015)


def test_a_ball_on_a_sheared_grid():
    affine = np.array([[1, 0, 0, -40], [0, 1, 0.9, -60], [0, 0, 2, -40], [0, 0, 0, 1]])
    points = np.indices((40, 90, 80))[::-1].T @ affine[:3, :3].T + affine[:3, 3]
    mask = build_image((np.linalg.norm(points, axis=-1) < 25).T, ("z", "y", "x"), affine, calibrated=True)
    row = ml.measure(mask).iloc[0]
    assert row.volume_ml == pytest.approx(4 / 3 * np.pi * 25**3 / 1000, rel=0.01)
    assert row.surface_area_mm2 == pytest.approx(4 * np.pi * 25**2, rel=0.015)


def test_labels_and_intensities_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    labels, values = rng.choice([0, 2, 9], (6, 20, 30)), rng.normal(size=(6, 20, 30))
    table = ml.measure(labels, ml.as_image(values, spacing=(3, 1, 2)))
    for row, theirs in zip(
        table.to_dict("records"), regionprops(labels, values, spacing=(3, 1, 2)), strict=True
    ):
        assert (row["object"], row["volume_ml"]) == pytest.approx((theirs.label, theirs.area / 1000))
        for name in ("mean", "std", "min", "max"):
            assert row[name] == pytest.approx(theirs[f"intensity_{name}"])


def test_a_result_measures_like_its_mask_however_transposed():
    phantom = ml.phantoms.disc()
    result = ml.segment(phantom.image, {"disc": phantom.seed})
    table = ml.measure(result)
    assert table.pop("object").tolist() == ["disc"]
    assert np.allclose(table, ml.measure(result.mask.T, phantom.image).drop(columns="object"))


def test_slices_add_up_to_the_volume():
    truth = ml.phantoms.heart_mr_stack().truth
    slices = ml.measure(truth, per_slice=True)
    assert slices.z.tolist() == np.flatnonzero(truth.any(["y", "x"])).tolist()
    assert slices.area_mm2.sum() * ml.spacing_of(truth)[0] == pytest.approx(
        1000 * ml.measure(truth).volume_ml[0]
    )


def test_no_millimetres_without_spacing():
    assert list(ml.measure(np.ones((5, 5, 3)))) == ["object", "voxels", "surface_area_px2"]
    assert list(ml.measure(np.ones((5, 5)))) == ["object", "pixels", "perimeter_px"]
    row = ml.cardiac_function(np.ones((4, 5, 5)), np.ones((1, 5, 5))).iloc[0]
    assert (row.edv_voxels, row.ejection_fraction) == (100, 75)


def test_empty_masks_colour_and_nan():
    colour = np.ones((8, 8, 3)) * [1, 2, 3]
    colour[0, 0] = np.nan
    assert ml.measure(np.ones((8, 8)), colour)[["mean_0", "max_2"]].values.tolist() == [[1, 3]]
    empty = ml.measure(np.zeros((8, 8)), colour).iloc[0]
    assert (empty.pixels, empty.perimeter_px, np.isnan(empty.mean_0)) == (0, 0, True)


def cine(heights):
    values = np.arange(10)[:, None, None] < np.reshape(heights, (-1, 1, 1, 1)) + np.zeros((10, 10))
    return ml.as_image(values, spacing=(10, 1, 1), frame_time=0.25)


def test_cardiac_function_from_a_cine_or_two_phases():
    beat = cine([8, 10, 4, 6])
    assert np.allclose(
        ml.volume_curve(beat)[["time_s", "volume_ml"]].T, [[0, 0.25, 0.5, 0.75], [8, 10, 4, 6]]
    )
    expected = {"object": 1, "edv_ml": 10, "esv_ml": 4, "stroke_volume_ml": 6, "ejection_fraction": 60}
    assert ml.cardiac_function(beat[1], beat[2]).iloc[0].to_dict() == pytest.approx(expected)
    assert ml.cardiac_function(beat).iloc[0].to_dict() == pytest.approx(
        expected | {"ed_frame": 1, "es_frame": 2}
    )


def test_refusals():
    beat = cine([8, 10, 0, 6])
    for call, message in [
        (lambda: ml.cardiac_function(beat), "empty in frame 2"),
        (lambda: ml.cardiac_function(beat[0]), "two volumes"),
        (lambda: ml.cardiac_function(beat[:, 0]), "not one slice"),
        (lambda: ml.cardiac_function(beat[0], beat[1].values), "spacing"),
        (lambda: ml.volume_curve(beat[0]), "no t axis"),
        (lambda: ml.measure(beat[0] * 0.5), "whole numbers"),
        (lambda: ml.measure(beat[0], beat[0, 1:]), "different grid"),
        (lambda: ml.measure("mask.nii"), "not str"),
    ]:
        with pytest.raises(ml.InputError, match=message):
            call()
