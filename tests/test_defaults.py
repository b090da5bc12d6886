"""The default ROI prediction, through `ml.segment`."""

import numpy as np
import pytest
from drawn import X, Y, dice, disc, scanned
from scipy import ndimage

import morphlab as ml
from morphlab.shapes.contour import area, perimeter

NESTED = scanned(0.2 + 0.3 * disc(radius=44) + 0.3 * disc(radius=20))


def ellipse(radius, noise, rng=0):
    y, x = np.indices((int(3.4 * radius) + 20,) * 2) - (1.7 * radius + 10)
    truth = np.hypot(y, x / 1.25) <= radius
    return truth + noise * np.random.default_rng(rng).standard_normal(truth.shape), truth


@pytest.mark.parametrize("radius", [7, 20, 60, 150])
@pytest.mark.parametrize("noise", [0, 0.05, 0.2])
@pytest.mark.parametrize("sign", [1, -1])
def test_any_seed_finds_a_plain_object_of_any_size(radius, noise, sign):
    image, truth = ellipse(radius, noise)
    middle = np.array(truth.shape) / 2
    seeds = [
        ml.Point(middle + 0.3 * radius),
        ml.Disc(middle - 0.3 * radius, 2),
        ml.Disc(middle, radius / 2),
        ml.Disc(middle + np.array([radius / 2, 0]), 0.7 * radius),
    ]
    for seed in seeds:
        result = ml.segment(sign * image, seed)
        assert result.status == "converged"
        assert dice(result, truth) > (0.97 if radius > 10 else 0.85), seed


@pytest.mark.parametrize(
    "name", ["disc", "speckle", "bias_field", "gaps", "concave", "tags", "heart_mr", "echo"]
)
def test_phantoms(name):
    phantom = getattr(ml.phantoms, name)()
    result = ml.segment(phantom.image, phantom.seed)
    assert dice(result, phantom.truth) > 0.92
    assert result.confidence > 0.5


def test_a_colour_of_the_same_brightness_stands_out():
    image = scanned(np.where(disc()[..., None], (0.7, 0.3, 0.5), (0.3, 0.7, 0.5)))
    assert dice(ml.segment(image, ml.Point((60, 70))), disc()) > 0.98


def test_an_object_that_the_border_cuts():
    truth = disc(12, 20, 36)
    assert dice(ml.segment(scanned(truth), ml.Disc((16, 24), 7)), truth) > 0.97


def test_a_large_hole_is_left_out_and_a_small_one_is_not():
    ring = disc(radius=44) & ~disc(radius=25)
    assert dice(ml.segment(scanned(ring), ml.Disc((64, 99), 5)), ring) > 0.95
    dotted = ml.segment(scanned(disc() & ~disc(55, 75, 6)), ml.Disc((70, 55), 8))
    assert dotted.mask.values[55, 75]


def test_the_blood_pool_preset_leaves_papillary_muscles_out():
    pool = disc() & ~disc(55, 75, 7) & ~disc(80, 70, 6)
    result = ml.segment(scanned(pool), ml.Disc((64, 50), 8), "avm-blood-pool")
    assert not result.mask.values[[55, 80], [75, 70]].any()
    assert dice(result, pool) > 0.98


@pytest.mark.parametrize(
    ("method", "stiff"), [("avm", {"rigidity": 300}), ("metamorphs", {"lattice_spacing": 0.6})]
)
def test_stiffness_shows_in_the_result(method, stiff):
    flower = ml.phantoms.concave()
    supple, rigid = (ml.segment(flower.image, flower.seed, method, **s).contours[0] for s in ({}, stiff))
    assert perimeter(rigid) ** 2 / area(rigid) < 0.9 * perimeter(supple) ** 2 / area(supple)


def test_the_other_of_two_nested_objects_is_an_alternative():
    seed = ml.Disc((62, 66), 6)
    first = ml.segment(NESTED, seed)
    assert dice(first, disc(radius=20)) > 0.97
    shares = [other.confidence for other in first.alternatives]
    assert shares == sorted(shares, reverse=True)
    k = 1 + int(np.argmax([dice(other, disc(radius=44)) for other in first.alternatives]))
    assert dice(ml.segment(NESTED, seed, candidate=k), disc(radius=44)) > 0.97
    with pytest.raises(ml.InputError, match="no candidate 99"):
        ml.segment(NESTED, seed, candidate=99)


@pytest.mark.parametrize("method", ["avm", "metamorphs"])
@pytest.mark.parametrize("rng", range(6))
def test_a_seed_in_nothing_but_noise_has_not_converged(method, rng):
    noise = np.random.default_rng(rng).standard_normal((128, 128))
    result = ml.segment(noise, ml.Disc((64, 64), 2 + 2 * rng), method)
    assert result.status in ("leaked", "collapsed")
    assert result.confidence == 0


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_seed_in_the_background_has_leaked(noise):
    assert ml.segment(scanned(disc(radius=15), noise), ml.Disc((20, 25), 5)).status == "leaked"


def test_confidence_falls_as_the_object_fades():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(X.shape), 2) * 7
    sure = [ml.segment(noise + contrast * disc(), ml.Disc((64, 64), 12)).confidence for contrast in (10, 0.3)]
    assert sure[0] > 0.9 > sure[1]


@pytest.mark.parametrize("method", ["avm", "metamorphs"])
@pytest.mark.parametrize("rng", range(40))
def test_odd_images_give_a_result(method, rng):
    random = np.random.default_rng(rng)
    shape = random.choice([1, 2, 3, 5, 9, 40], 2) + np.array([0, 1])
    image = random.integers(0, random.choice([2, 5, 1000]), shape).astype(random.choice(["u2", "f4", "i8"]))
    image.flat[:2] = 0, 1
    at = random.integers(shape)
    seed = ml.Point(at) if rng % 2 else ml.Disc(at, random.choice([0.5, 3, 100]))
    marks = {
        kind: [random.integers(shape)] for kind in ("through", "include", "exclude") if random.random() < 0.2
    }
    result = ml.segment(image, seed, method, **marks)
    assert result.mask.shape == image.shape
    assert 0 <= result.confidence <= 1


class TestCorrections:
    """The image shows no edge between an object and its neighbour, so only a user can tell them apart."""

    left, right = disc(64, 44, 24), disc(64, 84, 24)
    image, seed = scanned(left | right), ml.Disc((64, 56), 6)

    @pytest.mark.parametrize("method", ["avm", "metamorphs", "acwe", "avm-paper"])
    def test_the_boundary_passes_through_points(self, method):
        points = [(64, 106.5), (23.5, 64)]
        result = ml.segment(scanned(disc()), ml.Disc((64, 64), 9), method, through=points)
        rim = ndimage.distance_transform_edt(result.mask) - ndimage.distance_transform_edt(~result.mask)
        assert np.abs(ndimage.map_coordinates(rim, np.transpose(points), order=1)).max() <= 1

    def test_an_exclusion_cuts_a_neighbour_off(self):
        result = ml.segment(self.image, self.seed, exclude=[[(50, 74), (78, 74)]])
        assert dice(result, self.left) > 0.85
        assert not result.mask.values[:, 76:].any()

    @pytest.mark.parametrize("x", [36, 92])
    def test_a_point_inside_keeps_the_side_of_the_seed(self, x):
        image = scanned(np.hypot((Y - 64) / 22, (X - 64) / 44) < 1)
        for spot in ((64, 52), (64, 76)):
            mask = ml.segment(image, ml.Point((64, x)), through=[spot]).mask.values
            assert mask[64, x] and not mask[61:68, spot[1] - 3 : spot[1] + 4].all()

    def test_an_inclusion_takes_it_in(self):
        result = ml.segment(self.image, ml.Disc((64, 40), 6), include=[(64, 96)])
        assert dice(result, self.left | self.right) > 0.95

    def test_one_click_moves_to_another_boundary(self):
        assert dice(ml.segment(NESTED, ml.Disc((62, 66), 6), through=[(20, 64)]), disc(radius=44)) > 0.97

    def test_the_far_side_stays_where_it_was(self):
        heart = ml.phantoms.heart_mr()
        before = ml.segment(heart.image, heart.seed).mask.values
        rows, columns = np.nonzero(before)
        after = ml.segment(heart.image, heart.seed, through=[(rows.min() - 4, columns.mean())]).mask.values
        changed = (before != after).sum(axis=1)
        assert changed[: int(rows.mean())].sum() > 10
        assert changed[int(rows.mean()) + 3 :].sum() <= 2

    def test_a_correction_that_is_already_met_changes_nothing(self):
        image, seed = scanned(disc()), ml.Disc((64, 64), 9)
        met = ml.segment(image, seed, include=[(60, 60)], exclude=[(5, 5)])
        np.testing.assert_array_equal(met.mask, ml.segment(image, seed).mask)

    @pytest.mark.parametrize("rng", range(25))
    def test_inclusions_and_exclusions_always_hold(self, rng):
        inside, outside = np.random.default_rng(rng).integers(5, 123, (2, 3, 2))
        mask = ml.segment(self.image, self.seed, include=inside, exclude=outside).mask.values
        assert mask[tuple(inside.T)].all()
        assert not mask[tuple(outside.T)].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": ml.Point((64, 200))}, "outside the image"),
        ({"seed": ml.Point((1, 64, 64))}, r"one number for each of \(y, x\)"),
        ({"seed": ml.Disc((64, 64), 0)}, "no area"),
        ({"seed": ml.Mask(Y < 0)}, "no area"),
        ({"seed": ml.Mask(np.ones((9, 9)))}, "different grid"),
        ({"seed": (64, 64)}, "ml.Point"),
        ({"seed": {}}, "no seed"),
        ({"image": np.where(disc(radius=2), np.nan, NESTED)}, "NaN"),
        ({"image": np.ones((128, 128))}, "constant"),
        ({"method": "unet"}, "unknown method"),
        ({"rigidty": 1}, "try rigidity"),
        ({"rigidity": -1}, "0 or more"),
        ({"through": [(64, 500)]}, "through.*outside"),
        ({"extent": (0, 1)}, "one slice"),
        ({"mode": "3d"}, "z dimension"),
        ({"candidate": -1}, "whole number"),
        ({"seed": {"a": ml.Point((9, 9)), "b": ml.Point((64, 64))}, "include": [(5, 5)]}, "name its object"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(ml.InputError, match=cause):
        ml.segment(**{"image": NESTED, "seed": ml.Disc((64, 64), 6)} | change)


def test_public_slices(public_data):
    scores = ml.evaluate(ml.data.cases("public"), ["avm"])
    assert ml.by_group(scores).loc["avm", "mean"] > 0.87
    assert (scores.dice < 0.5).mean() <= 0.02
