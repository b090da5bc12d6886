import gc
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy import ndimage

import morphlab as ml
from morphlab.evolution import Outcome, Status
from morphlab.image import build_image
from morphlab.shapes.contour import area, nearest, resample
from morphlab.shapes.raster import fill, outline
from morphlab.shapes.region import Region
from morphlab.shapes.registration import Shape, register
from morphlab.shapes.triangles import cap
from morphlab.volumes import loft

ANGLES = np.linspace(0, 2 * np.pi, 50, endpoint=False)


def ellipsoid(spacing=(2.5, 0.8, 1.1)):
    z, y, x = np.meshgrid(*(np.arange(-40, 40, step) + 0.3 for step in spacing), indexing="ij")
    return ml.as_image((z / 35) ** 2 + (y / 24) ** 2 + (x / 18) ** 2 < 1, spacing=spacing)


def result_of(mask):
    planes = {(z,): Outcome(Region.of(plane), Status.DRAWN) for z, plane in enumerate(mask.values)}
    return ml.Result(mask, ml.AVM(), {"lv": planes}, "slices")


def assert_closed(surface, volume, within=0.01):
    assert surface.is_watertight
    assert surface.is_winding_consistent
    assert surface.volume == pytest.approx(volume, rel=within)


def lobed(radius=1.0, turn=0.0, centre=(60, 60), bump=0.0):
    reach = radius * (22 + 6 * np.cos(3 * ANGLES) + bump * np.sin(2 * ANGLES))
    return centre + reach[:, None] * np.c_[np.cos(ANGLES + turn), np.sin(ANGLES + turn)]


def shape_of(contour):
    return Shape.of(fill([contour], (128, 128)), contour)


def test_registration_recovers_a_shift_a_scale_and_a_turn():
    target = lobed(1.3, 0.35, (66, 55))
    assert np.abs(register(shape_of(lobed()), shape_of(target)) - target).max() < 1


def test_registration_bends_onto_another_shape():
    target = lobed(bump=4)
    moved = register(shape_of(lobed()), shape_of(target))
    gaps = [np.hypot(*nearest(target, *point)[1:]) for point in moved]
    assert np.mean(gaps) < 0.5  # 2 pixels before


def test_caps_tile_concave_contours_without_overlap():
    horseshoe = np.ones((30, 30), bool)
    horseshoe[8:, 9:21] = False
    contour = resample(outline(Region.of(horseshoe))[0], 50)
    areas = [area(contour[triangle]) for triangle in cap(contour)]
    assert min(areas) > 0
    assert sum(areas) == pytest.approx(area(contour))


@pytest.mark.parametrize("method", ["contours", "voxels"])
def test_an_ellipsoid_has_its_volume_and_place(method):
    surface = ml.mesh(ellipsoid(), method=method)
    assert_closed(surface, 4 / 3 * np.pi * 35 * 24 * 18)
    assert surface.metadata["method"] == method
    assert surface.units == "mm"
    assert surface.center_mass == pytest.approx([39.7] * 3, abs=0.2)
    assert surface.extents == pytest.approx([36, 48, 70], abs=1.5)


def test_fifty_points_on_each_contour_by_default():
    mask = ellipsoid()
    rings = int(mask.any(["y", "x"]).sum()) + 2
    assert len(ml.mesh(mask).vertices) == 50 * rings
    assert len(ml.mesh(mask, points=20).vertices) == 20 * rings


@pytest.mark.parametrize("method", ["contours", "voxels"])
@pytest.mark.parametrize("hand", [1, -1])
def test_faces_point_outward_on_oblique_mirrored_and_cropped_grids(method, hand):
    affine = trimesh.transformations.euler_matrix(0.3, -0.8, 2) @ np.diag([1.1, 0.8 * hand, 2.5, 1])
    affine[:3, 3] = [-90, 12, 400]
    values = ellipsoid().values
    mask = build_image(values, ("z", "y", "x"), affine, calibrated=True)
    centre = affine @ [*np.argwhere(values).mean(axis=0)[::-1], 1]
    for view in (mask, mask[::-1, 5:, 9:], mask.transpose("x", "z", "y")):
        surface = ml.mesh(view, method=method)
        assert_closed(surface, values.sum() * 2.2)
        assert surface.center_mass == pytest.approx(centre[:3], abs=0.2)


def test_thick_shifted_slices_keep_their_volume():
    mask = ellipsoid((10, 1.4, 1.4))
    mask[3] = np.roll(mask[3].values, 5, axis=0)
    surface = ml.mesh(mask)
    assert surface.metadata["method"] == "contours"
    assert_closed(surface, int(mask.sum()) * 19.6, within=0.005)


@pytest.mark.parametrize(
    ("cut", "euler", "reason"),
    [(np.s_[:, 45:55, 32:40], 0, "hole"), (np.s_[16:, :, 34:38], 2, "pieces"), (np.s_[15], 4, "touch")],
)
def test_holes_branches_and_gaps_are_meshed_from_the_voxels(cut, euler, reason):
    mask = ellipsoid()
    mask[cut] = False
    surface = ml.mesh(mask)
    assert (surface.metadata["method"], surface.euler_number) == ("voxels", euler)
    assert_closed(surface, int(mask.sum()) * 2.2)
    with pytest.raises(ml.InputError, match=reason):
        ml.mesh(mask, method="contours")


@pytest.mark.parametrize("seed", range(24))
def test_any_mask_gives_a_closed_surface(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(seed % 7 + 1, 14, 12)), seed % 4)
    mask = noise >= np.quantile(noise, [0.5, 0.8, 1][seed % 3])
    assert_closed(ml.mesh(mask), mask.sum(), within=0.02)


def test_an_edit_redoes_only_the_correspondences_next_to_it(monkeypatch):
    result, calls = result_of(ellipsoid()), []
    before = ml.mesh(result)
    monkeypatch.setattr(loft, "register", lambda *pair: calls.append(1) or register(*pair))
    planes = dict(result.parts["lv"])
    region = planes[16,].region
    planes[16,] = Outcome(Region.of(ndimage.binary_erosion(region.mask), region.corner), Status.DRAWN)
    edited = replace(result, parts={"lv": planes})
    after = ml.mesh(edited)
    assert len(calls) == 2
    assert set(after.vertices[(after.vertices != before.vertices).any(axis=1), 2] / 2.5) <= {15, 16, 17}
    assert np.array_equal(after.vertices, ml.mesh(edited.mask).vertices)


def test_an_edit_in_a_session_keeps_the_other_correspondences(monkeypatch):
    heart, calls = ml.phantoms.heart_mr_stack(), []
    session = ml.Session(heart.image, start=heart.truth)
    ml.mesh(session.result, method="contours")
    monkeypatch.setattr(loft, "register", lambda *pair: calls.append(1) or register(*pair))
    session.polygon([(6, 65, 75), (6, 65, 95), (6, 85, 95), (6, 85, 75)])
    assert_closed(ml.mesh(session.result), 1000 * ml.measure(session.result).volume_ml[0])
    assert len(calls) == 2


def test_ragged_pixels_are_followed_but_a_thin_spur_is_not():
    rng, mask = np.random.default_rng(0), ellipsoid()[10:20]
    edge = mask.values & ~ndimage.binary_erosion(mask.values, np.ones((1, 3, 3)))
    ragged = ndimage.binary_opening(
        mask.values & ~(edge & (rng.random(edge.shape) < 0.5)), np.ones((1, 2, 2))
    )
    assert ml.mesh(ragged).metadata["method"] == "contours"
    mask[5, 20:80:6, 36:70] = mask[5, 20:80, 36] = True
    with pytest.raises(ml.InputError, match="cannot follow"):
        ml.mesh(mask, method="contours")


def test_the_cache_lets_go_of_old_results():
    gc.collect()
    held = len(loft._sections)
    ml.mesh(result_of(ellipsoid()))
    gc.collect()
    assert len(loft._sections) == held


def test_a_segmented_cine_is_meshed_frame_by_frame():
    truth = ml.phantoms.beating_heart_stack().truth
    assert_closed(ml.mesh(truth, t=3), 1000 * ml.volume_curve(truth)["volume_ml"][3])
    with pytest.raises(ml.InputError, match="t="):
        ml.mesh(truth)


@pytest.mark.parametrize("suffix", [".stl", ".PLY", ".obj"])
def test_files_read_back_closed_and_in_place(tmp_path, suffix):
    labels = ellipsoid().astype(np.uint8)
    labels[2:6, 2:12, 2:12] = 7
    labels[3:5, 5:8, 5:8] = 0
    both = ml.scene(labels)
    assert list(both.geometry) == ["1", "7"]
    for surface in (both, ml.mesh(labels)):
        ml.write(surface, tmp_path / f"heart{suffix}")
        read = trimesh.load_mesh(tmp_path / f"heart{suffix}")
        assert_closed(read, int((labels > 0).sum()) * 2.2)
        assert read.bounds == pytest.approx(both.bounds, abs=1e-4)


def test_obj_names_stay_on_their_line(tmp_path):
    result = result_of(ellipsoid())
    ml.write(ml.scene(replace(result, parts={"left\nv 0 0 0": result.parts["lv"]})), tmp_path / "a.obj")
    assert "\no left_v_0_0_0\n" in (tmp_path / "a.obj").read_text()


def test_unknown_spacing_is_never_called_millimetres(tmp_path):
    surface = ml.mesh(ellipsoid().values)
    assert surface.units == "pixels"
    with pytest.warns(ml.FileNote, match="pixels"):
        ml.write(surface, tmp_path / "a.stl")


def test_refusals(tmp_path):
    mask = ellipsoid()
    for call, message in [
        (lambda: ml.mesh(mask[16]), "needs z"),
        (lambda: ml.mesh(mask & False), "empty"),
        (lambda: ml.mesh(mask, points=2), "points"),
        (lambda: ml.mesh(mask, method="cubes"), "cubes"),
        (lambda: ml.write(ml.mesh(mask), tmp_path / "a.nii"), r"\.stl"),
    ]:
        with pytest.raises(ml.InputError, match=message):
            call()
