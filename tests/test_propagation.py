"""Carrying an object through slices and frames."""

import numpy as np
import pytest
from drawn import dice
from scipy import ndimage

import morphlab as ml
from morphlab import threads
from morphlab.data.phantoms.phantom import assemble, mottle
from morphlab.evolution import Outcome, Status
from morphlab.methods import METHODS
from morphlab.shapes.region import Region
from morphlab.volumes import propagate

Z, Y, X = np.indices((13, 80, 80))
EGG = np.hypot(np.hypot((Y - 40) / 20, (X - 40) / 24), (Z - 6) / 4.5) <= 1  # slices 2 to 10
SEED = ml.Disc((6, 42, 38), 7)


def scan(truth, dims=("z", "y", "x"), noise=0.08):
    values = truth + noise * np.random.default_rng(0).standard_normal(truth.shape)
    return ml.as_image(values, dims, [{"z": 5, "y": 1, "x": 1}[dim] for dim in dims if dim != "t"])


def filled(result):
    return np.flatnonzero(result.mask.values.any(axis=(1, 2))).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_goes_both_ways_and_stops_at_the_ends(method):
    result = ml.segment(scan(EGG), SEED, method)
    assert result.mode == "slices"
    assert dice(result, EGG) > 0.9
    assert set(range(3, 10)) <= set(filled(result)) <= set(range(2, 11))


def test_the_volume_is_within_one_percent():
    assert ml.segment(scan(EGG), SEED).mask.values.sum() == pytest.approx(EGG.sum(), rel=0.01)


@pytest.mark.parametrize("extent", [(4, 7), (7, 4), (6, 6)])
def test_an_extent_is_inclusive(extent):
    assert filled(ml.segment(scan(EGG), SEED, extent=extent)) == list(range(min(extent), max(extent) + 1))


@pytest.mark.parametrize(
    ("extent", "cause"),
    [((0, 13), "two of z 0 to 12"), (4, "two of"), ((1.5, 8), "two of"), ((7, 9), "a seed")],
)
def test_a_bad_extent_is_named(extent, cause):
    with pytest.raises(ml.InputError, match=cause):
        ml.segment(scan(EGG), SEED, extent=extent)


def test_a_shifted_slice_is_followed():
    truth = EGG.copy()
    truth[8] = np.roll(truth[8], (9, -10), axis=(0, 1))
    found = ml.segment(scan(truth), SEED).mask.values
    assert min(dice(found[z], truth[z]) for z in (8, 9)) > 0.95


@pytest.mark.parametrize("method", ["avm", "avm-paper"])
@pytest.mark.parametrize("noise", [0, 1])
def test_one_bad_slice_is_bridged(method, noise):
    image = scan(EGG)
    image[4] = noise * np.random.default_rng(1).random((80, 80))
    result = ml.segment(image, SEED, method)
    assert result.planes.set_index("z").status[4] == "interpolated"
    assert min(dice(result.mask.values[z], EGG[z]) for z in (3, 4)) > 0.9


def test_a_correction_in_another_slice_holds():
    before, after = (ml.segment(scan(EGG), SEED, include=marks).mask.values for marks in ([], [(8, 40, 68)]))
    assert after[8, 40, 68] and not before[8, 40, 68]
    np.testing.assert_array_equal(after[..., :45], before[..., :45])
    np.testing.assert_array_equal(after[:6], before[:6])


def test_named_objects_share_one_label_image():
    both = np.concatenate([EGG, EGG[:, ::-1]], axis=2)
    result = ml.segment(scan(both), {"a": SEED, "b": ml.Point((5, 40, 120))})
    assert dice(result.labels.values[..., :80] == 1, EGG) > 0.98
    assert dice(result.labels.values[..., 80:] == 2, EGG[:, ::-1]) > 0.98


def test_threads_change_nothing(monkeypatch):
    heart = ml.phantoms.heart_mr_stack()
    several = ml.segment(heart.image, heart.seed)
    monkeypatch.setattr(threads, "MOST_THREADS", 1)
    np.testing.assert_array_equal(ml.segment(heart.image, heart.seed).mask, several.mask)


def test_an_interrupt_keeps_the_slices_that_are_done(monkeypatch):
    calls, carry = iter(range(99)), propagate.carry

    def interrupted(*arguments, **options):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return carry(*arguments, **options)

    monkeypatch.setattr(threads, "MOST_THREADS", 1)
    monkeypatch.setattr(propagate, "carry", interrupted)
    with pytest.warns(UserWarning, match="interrupted"):
        result = ml.segment(scan(EGG), SEED)
    assert (result.status, filled(result)) == ("interrupted", [6, 7, 8])


@pytest.mark.parametrize("shown", [True, False])
def test_long_work_shows_its_progress(monkeypatch, capsys, shown):
    monkeypatch.setattr("morphlab.volumes.progress.PATIENCE", 0)
    ml.segment(scan(EGG), SEED, progress=shown)
    assert ("Segmenting" in capsys.readouterr().err) == shown


def test_a_beating_heart_returns_to_its_start():
    heart = ml.phantoms.beating_heart()
    values = heart.image.values
    cycle = ml.as_image(np.concatenate([values, values[:1]]), ("t", "y", "x"), 1.4)
    found = ml.segment(cycle, ml.Disc((0, *heart.center[1:]), heart.radius)).mask.values
    assert dice(found[-1], found[0]) > 0.98
    assert min(map(dice, found[:-1], heart.truth.values, strict=True)) > 0.9


def test_a_beating_stack_gives_its_ejection_fraction():
    heart = ml.phantoms.beating_heart_stack()
    used = np.flatnonzero(heart.truth.any(("t", "y", "x")))
    result = ml.segment(heart.image, heart.seed, extent=(used[0], used[-1]))
    found, true = (
        ml.cardiac_function(one).iloc[0].filter(like="ejection").item() for one in (result, heart.truth)
    )
    assert found == pytest.approx(true, abs=5)
    assert dice(result, heart.truth) > 0.93


def test_an_object_that_vanishes_is_lost_and_found_again():
    truth = np.repeat(EGG[6:7], 9, axis=0)
    truth[4:7] = False
    result = ml.segment(scan(truth, ("t", "y", "x")), ml.Disc((0, 42, 38), 7))
    assert result.status == "lost"
    assert result.planes.query("status == 'lost'").t.tolist() == [4, 5, 6]
    assert dice(result, truth) > 0.98


def egg(rng):
    """A leaning ellipsoid in thick slices, whose sections shrink quickly towards its ends."""
    random = np.random.default_rng(rng)
    z, y, x = np.indices((15, 96, 96)) - np.reshape([7 + random.uniform(-0.5, 0.5), 48, 48], (3, 1, 1, 1))
    tall, wide = random.uniform(10, 26) * random.uniform(0.8, 1.25, 2)
    truth = (
        np.hypot(np.hypot(y / tall, (x - random.uniform(0, 2) * z) / wide), z / random.uniform(2.5, 6)) <= 1
    )
    clean = ndimage.gaussian_filter(truth * random.choice([-1.0, 1.0]), random.choice([0, 0.8]), axes=(1, 2))
    values = clean + random.choice([0, 0.03, 0.08, 0.2]) * mottle(random, truth.shape, 0)
    return assemble(values, truth, (7, 48, 48), 5, dims=("z", "y", "x"), spacing=(6, 1, 1))


def test_plain_ellipsoids_have_their_volumes():
    eggs = [egg(rng=rng) for rng in range(100, 120)]
    errors = [ml.segment(one.image, one.seed).mask.values.sum() / one.truth.values.sum() - 1 for one in eggs]
    assert np.median(np.abs(errors)) < 0.01


RODS = np.stack([np.hypot(Y[:7] - 40, X[:7] - x) <= 11 for x in (20, 58)])


@pytest.mark.parametrize("method", METHODS)
def test_slices_of_nan_end_the_object(method):
    image = scan(EGG)
    image[9:] = np.nan
    assert filled(ml.segment(image, SEED, method))[-1] == 8


@pytest.mark.parametrize("tapered", [False, True])
def test_a_slice_that_is_filled_in_obeys_its_corrections(monkeypatch, tapered):
    if tapered:
        nothing = Outcome(Region.empty(), Status.COLLAPSED), False
        monkeypatch.setattr(propagate, "carry", lambda *_, **__: nothing)
    result = ml.segment(scan(EGG & (Z != 8)), SEED, extent=(6, 9), exclude=[[(8, 40, 46), (8, 40, 70)]])
    assert result.parts["object"][8,].status == "interpolated"
    assert result.mask[8, 40, 40] and not result.mask[8, 40, 46:71].any()


def test_a_correction_that_mode_plane_would_not_reach_is_refused():
    with pytest.raises(ml.InputError, match="correction lies at z 7"):
        ml.segment(scan(EGG), SEED, mode="plane", through=[(7, 18, 40)])


def test_a_further_seed_in_one_piece_does_not_end_the_other():
    seeds = [ml.Point((1, 40, 20)), ml.Point((1, 40, 58)), ml.Point((3, 40, 20))]
    assert dice(ml.segment(scan(RODS.any(axis=0)), seeds), RODS.any(axis=0)) > 0.97


@pytest.mark.parametrize("mode", ["slices", "3d"])
@pytest.mark.parametrize("z", [3, 4])
def test_pieces_that_are_seeded_in_different_frames_are_in_every_frame(mode, z):
    truth = np.stack([RODS.any(axis=0)] * 4)
    result = ml.segment(scan(truth, "tzyx"), [ml.Point((0, 3, 40, 20)), ml.Point((2, z, 40, 58))], mode=mode)
    assert result.mask.values.sum(axis=(1, 2, 3)) == pytest.approx(truth[0].sum(), rel=0.1)


def test_a_piece_that_the_middle_slice_misses_is_tracked():
    truth = np.stack([RODS[0] | (RODS[1] & (Z[:7] < 2))] * 3)
    result = ml.segment(scan(truth, "tzyx"), [ml.Point((0, 0, 40, 20)), ml.Point((0, 0, 40, 58))])
    assert dice(result, truth) > 0.97


def test_an_object_that_leaves_a_seeded_slice_is_not_lost():
    truth = np.stack([RODS[0], RODS[0] & (Z[:7] < 6), RODS[0] & (Z[:7] < 6)])
    result = ml.segment(scan(truth, "tzyx"), [ml.Point((0, z, 40, 20)) for z in (2, 6)])
    assert result.status == "converged" and dice(result, truth) > 0.97


def test_inside_an_extent_a_sudden_widening_is_followed():
    truth = np.hypot(Y - 40, X - 40) <= np.where(Z < 4, 13, 23)
    found = ml.segment(scan(truth), ml.Disc((1, 40, 40), 6), extent=(0, 12))
    assert dice(found, truth) > 0.98
