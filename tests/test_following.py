"""Volumes follow the user: outlines carry, corrections act in 3D, and no structure takes another's place."""

from dataclasses import replace

import numpy as np
import pytest
from drawn import dice
from skimage.measure import find_contours

import morphlab as ml
from morphlab.evolution import Outcome, Status
from morphlab.features.view import Scene
from morphlab.roi.learnt.block import Block, improved
from morphlab.shapes.region import Region
from morphlab.volumes.propagate import Track
from morphlab.volumes.review import reviewed

Z, Y, X = np.indices((48, 64, 96))


def ball(centre, radii):
    return (
        sum(((a - c) / r) ** 2 for a, c, r in zip((Z, Y, X), centre, np.broadcast_to(radii, 3), strict=True))
        < 1
    )


def scan(values, step=1, noise=0.06):
    values = values[::step] + noise * np.random.default_rng(0).standard_normal(values[::step].shape)
    return ml.as_image(values, ("z", "y", "x"), (step, 1, 1))


def only(mask, axis, planes):
    drawn = np.zeros_like(mask)
    np.moveaxis(drawn, axis, 0)[planes] = np.moveaxis(mask, axis, 0)[planes]
    return drawn


def circle(z, y, x, radius):
    turns = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return [(z, y + radius * np.sin(turn), x + radius * np.cos(turn)) for turn in turns]


EGG = ball((24, 32, 40), (19, 16, 22))
CAVITY, HEART = (np.hypot(Y - 32, X - 40) < radius - 0.1 * Z for radius in (14, 22))
WALLED = scan(0.2 + 0.25 * HEART + 0.5 * CAVITY, step=6)


@pytest.mark.parametrize(
    ("axis", "planes"), [(0, [14, 24, 33]), (1, [24, 32, 40]), (2, [28, 40, 52]), (1, [32])]
)
def test_outlines_in_any_plane_fill_the_volume_and_stay_as_drawn(axis, planes):
    drawn = only(EGG, axis, planes)
    found = ml.segment(scan(EGG), ml.Mask(drawn)).mask.values
    np.testing.assert_array_equal(only(found, axis, planes), drawn)
    assert dice(found, EGG) > 0.96


def test_outlines_in_two_directions_both_stay():
    drawn = only(EGG, 0, [20]) | only(EGG, 2, [44])
    found = ml.segment(scan(EGG), ml.Mask(drawn)).mask.values
    np.testing.assert_array_equal(only(found, 0, [20]) | only(found, 2, [44]), drawn)
    assert dice(found, EGG) > 0.96


def test_outlines_do_not_run_on_into_a_larger_neighbour():
    small, large = ball((14, 32, 48), (13, 14, 14)), ball((38, 32, 48), (18, 26, 30))
    assert dice(ml.segment(scan(small | large), ml.Mask(only(small, 0, [8, 14, 18]))), small) > 0.95


@pytest.mark.parametrize("patient", ["041", "042"])
def test_one_drawn_epicardium_does_not_fall_onto_the_cavity(public_data, patient):
    image, labels = (ml.read(public_data / f"acdc/{patient}/{patient}_ED{end}.nii") for end in ("", "_seg"))
    heart = labels.values >= 2
    held = np.flatnonzero(heart.any(axis=(1, 2)))
    session, z = ml.Session(image), int(held[len(held) // 2])
    session.polygon([(z, *point) for point in find_contours(heart[z], 0.5)[0]])
    session.propagate(z)
    assert session.result.mask.values[labels.values == 2].mean() > 0.7


def test_an_outer_wall_is_followed_and_not_the_cavity():
    result = ml.segment(WALLED, ml.Mask(only(HEART[::6], 0, [3])), extent=(0, 7))
    assert dice(result, HEART[::6]) > 0.95


def test_a_wall_round_a_finished_cavity_leaves_it_alone():
    session = ml.Session(WALLED)
    session.seed((3, 32, 40))
    session.propagate(3)
    before = session.result.mask.values
    session.add("wall")
    session.polygon(circle(3, 32, 40, 20.2))
    session.propagate(3)
    np.testing.assert_array_equal(session.result.labels == 1, before)
    assert dice(session.result["wall"], (HEART & ~CAVITY)[::6]) > 0.9


def test_masks_that_lie_in_one_another_make_a_ring():
    seeds = {name: ml.Mask(only(m[::6], 0, [2, 5])) for name, m in (("wall", HEART), ("cavity", CAVITY))}
    result = ml.segment(WALLED, seeds, extent=(0, 7))
    assert dice(result["cavity"], CAVITY[::6]) > 0.95
    assert dice(result["wall"], (HEART & ~CAVITY)[::6]) > 0.9


@pytest.mark.parametrize("step", [1, 5])
def test_a_new_structure_takes_nothing_from_a_finished_one(step):
    left, right = ball((24, 32, 32), 17), ball((24, 32, 58), 13)
    session, z = ml.Session(scan(left | right, step)), 25 // step
    session.seed((z, 32, 28), 8)
    session.propagate(z)
    before = session.result.mask.values
    session.add("right")
    session.polygon(circle(z, 32, 80, 5))
    session.seed((z, 32, 84))
    session.propagate(z)
    np.testing.assert_array_equal(session.result.labels == 1, before)


def test_each_object_has_its_own_extent():
    rods = [np.hypot(Y - 32, X - x) < 11 for x in (24, 68)]
    seeds = {"a": ml.Point((3, 32, 24)), "b": ml.Point((4, 32, 68))}
    result = ml.segment(scan(rods[0] | rods[1], 6), seeds, extent={"a": (1, 3), "b": (3, 6)})
    assert result.planes.groupby("object").z.agg(list).to_dict() == {"a": [1, 2, 3], "b": [3, 4, 5, 6]}
    with pytest.raises(ml.InputError, match="extent names 'c'"):
        ml.segment(scan(rods[0] | rods[1], 6), seeds, extent={"c": (1, 3)})


LOBE = ball((24, 32, 68), 11)


@pytest.mark.parametrize("step", [1, 4])
@pytest.mark.parametrize("wanted", [True, False])
def test_one_point_mends_a_loaded_mask_in_3d_and_leaves_the_rest(step, wanted):
    both = EGG | LOBE
    truth, loaded = (both, EGG) if wanted else (EGG, both)
    session = ml.Session(scan(truth, step), start=loaded[::step])
    (session.include if wanted else session.exclude)([(24 // step, 32, 71)])
    found = session.result.mask.values
    assert (found != truth[::step]).sum() < 0.3 * (loaded != truth)[::step].sum()
    np.testing.assert_array_equal(found[..., :45], loaded[::step, :, :45])
    session.undo()
    np.testing.assert_array_equal(session.result.mask, loaded[::step])


def test_a_stroke_across_the_slices_corrects_a_mask():
    stroke = [(20, 32, 70), (28, 32, 72)]
    found = ml.segment(scan(EGG | LOBE), ml.Mask(EGG), include=[stroke]).mask.values
    assert found[20:29, 32, 71].all()
    assert dice(found & ~EGG, LOBE & ~EGG) > 0.8


def test_a_boundary_point_far_from_the_solid_is_met():
    found = ml.segment(scan(EGG), ml.Disc((24, 32, 40), 6), through=[(46, 32, 40)]).mask.values
    assert found[46, 31:34, 39:42].any()


def test_propagating_after_an_edit_keeps_a_loaded_mask():
    loaded = ball((24, 32, 40), (15, 13, 18))
    session = ml.Session(scan(EGG), start=loaded)
    session.polygon(circle(24, 32, 40, 15))
    edited = session.result.mask.values
    session.propagate(24)
    np.testing.assert_array_equal(session.result.mask, edited)


def test_propagation_keeps_the_slices_that_a_correction_added_to_a_loaded_mask():
    session = ml.Session(scan(EGG), start=EGG & (Z < 27))
    session.include([(33, 32, 40)])
    edited = session.result.mask.values
    assert edited[27:36].any(axis=(1, 2)).all()
    session.propagate(33)
    np.testing.assert_array_equal(session.result.mask[:36], edited[:36])


def test_a_new_seed_replaces_a_loaded_mask():
    session = ml.Session(scan(EGG), start=EGG | LOBE)
    session.seed((24, 32, 40))
    session.propagate(24)
    assert dice(session.result, EGG) > 0.97


def test_a_cleared_slice_stays_clear_until_it_is_seeded(tmp_path):
    session = ml.Session(WALLED, log=tmp_path / "a.jsonl")
    session.seed((3, 32, 40))
    session.propagate(3)
    session.clear(0)
    session = ml.Session.open(session.log, WALLED)
    session.propagate(3)
    assert session.result.mask.any(("y", "x")).values.tolist() == [False] + [True] * 7
    session.seed((0, 32, 40))
    assert session.result.mask[0].any()


def test_the_frame_in_sight_does_not_matter():
    cine = ml.phantoms.beating_heart_stack()
    image, (_, z, y, x) = cine.image[::2][:3], cine.center
    session = ml.Session(image)
    session.seed((0, z, y, x))
    session.propagate((0, z))
    session.include([(2, z + 1, y, x + 14)])
    masks = []
    for plane in ((0, z), (2, z + 1), (1, z - 1)):
        session.propagate(plane)
        masks.append(session.result.mask.values)
        session.undo()
    np.testing.assert_array_equal(masks[0], masks[1])
    np.testing.assert_array_equal(masks[0], masks[2])


def test_the_slice_where_the_area_jumps_is_the_least_sure():
    truth = np.hypot(Y - 32, X - 40) < np.where(Z < 30, 9, 15)
    planes = ml.segment(scan(truth, 6), ml.Point((2, 32, 40)), extent=(0, 7)).planes.set_index("z")
    assert planes.confidence.idxmin() == 5


def test_a_channel_of_noise_does_not_spoil_a_result():
    values = np.stack([scan(EGG).values, 500 * np.random.default_rng(1).random(EGG.shape)], axis=-1)
    result = ml.segment(ml.as_image(values, ("z", "y", "x", "c"), 1), ml.Point((24, 32, 40)))
    assert dice(result, EGG) > 0.96


ROD = (np.hypot(Y - 32, X - 40) < 12) & (Z >= 12) & (Z < 36)  # in slices 3 to 8 of every fourth


def filled(result):
    return np.flatnonzero(result.mask.any(("y", "x"))).tolist()


def test_a_cavity_takes_nothing_from_a_loaded_ring():
    session = ml.Session(WALLED, start=(HEART & ~CAVITY)[::6])
    session.add("cavity")
    session.seed((3, 32, 40))
    session.propagate(3)
    np.testing.assert_array_equal(session.result.labels == 1, (HEART & ~CAVITY)[::6])
    assert dice(session.result["cavity"], CAVITY[::6]) > 0.95


def test_excluding_the_middle_of_an_end_slice_removes_it():
    result = ml.segment(scan(ROD, 4), ml.Point((5, 32, 40)), exclude=[(8, 32, 40)])
    assert (result.status, filled(result)) == ("converged", [3, 4, 5, 6, 7])


def test_an_inclusion_past_the_end_leaves_no_gap():
    session = ml.Session(scan(ROD, 4))
    session.seed((5, 32, 40))
    session.propagate(5)
    session.include([(11, 32, 40)])
    assert filled(session.result) == list(range(3, 12))


def test_a_correction_before_propagation_stays_in_its_slice():
    session = ml.Session(scan(ROD, 4))
    for z in (3, 8):
        session.seed((z, 32, 40))
    session.include([(3, 32, 56)])
    assert filled(session.result) == [3, 8]


def test_polygons_in_several_slices_stay_as_drawn():
    result = ml.segment(scan(ROD, 4), [ml.Polygon(circle(z, 32, 40, 14)) for z in (3, 5, 8)])
    assert result.mask[[3, 5, 8]].sum(("y", "x")).values == pytest.approx(np.pi * 14**2, rel=0.02)


def test_a_loaded_cine_ends_in_each_frame_where_it_was_drawn_to():
    loaded = np.stack([ROD, ROD & (Z < 28)])[:, ::4]
    cine = ml.as_image(np.stack([scan(ROD, 4).values] * 2), ("t", "z", "y", "x"), (4, 1, 1))
    session = ml.Session(cine, start=loaded)
    session.propagate((0, 5))
    np.testing.assert_array_equal(session.result.mask, loaded)


def test_a_small_seeded_piece_grows_beside_a_large_one():
    both = ball((24, 32, 34), (20, 28, 28)) | ball((24, 32, 80), (14, 5, 5))
    result = ml.segment(scan(both), [ml.Point((24, 32, 34)), ml.Point((24, 32, 80))])
    assert dice(result.mask.values[..., 70:], both[..., 70:]) > 0.85


def test_a_mark_on_the_far_border_is_met():
    assert ml.segment(scan(EGG)[24], ml.Point((32, 40)), include=[(32, 95.5)]).mask[32, 95]


def test_the_block_network_mends_a_sweep_whichever_way_is_up():
    swept = EGG | (ball((24, 32, 40), (99, 8, 10)) & (Z > 24))  # it went on past the end
    found = []
    for step in (1, -1):
        volume, solid = Scene(scan(EGG).values[::step, ..., None], (1, 1, 1)), Region.of(swept[::step])
        block = replace(Block.around(volume, 0, solid), places=np.arange(1, 48, 3))
        found.append(np.array([plane.odds for plane in improved(block, solid, {}).values()])[::step])
    np.testing.assert_allclose(*found, atol=0.05)
    assert dice(found[0] > 0, block.cover(Region.of(EGG[::-1]))[::-1] > 0.5) > 0.96
    assert found[0][-1].max() < 0


def test_a_review_ends_a_stack_that_went_too_far_unless_its_ends_are_known():
    volume = Scene(scan(ROD, 4).values[..., None], (4, 1, 1))
    found = {z: Outcome(Region.of(ROD[20]), Status.CONVERGED, confidence=0.9) for z in range(3, 11)}
    for track, ended in ((Track({}), [9, 10]), (Track({}, (3, 10), exact=True), [])):
        changes = reviewed(volume, ml.AVM(), found, {5: found[5].region}, track)
        assert [z for z, outcome in changes if outcome.ended] == ended
