"""The parts of the learnt prediction module, and what it promises whatever its weights are."""

import subprocess
import sys

import numpy as np
import pytest
from drawn import X, Y, dice, disc, scanned
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import morphlab as ml
from morphlab.features.view import Scene
from morphlab.roi.learnt import weights
from morphlab.roi.learnt.convolution import Convolution
from morphlab.roi.learnt.grids import RING_AREAS, Rings, Tile
from morphlab.roi.learnt.sampling import Sampler, cover
from morphlab.shapes.prompt import Prompt
from morphlab.shapes.region import Region

SQUARE = np.ones(2)
HEART = ml.phantoms.heart_mr()


@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_is_scipys(cyclic, stride):
    rng = np.random.default_rng(0)
    maps, taps, bias = rng.normal(size=(8, 6, 3)), rng.normal(size=(3, 3, 3, 2)), rng.normal(size=2)
    padded = np.pad(maps, ((1, 1), (0, 0), (0, 0)), "wrap" if cyclic else "constant")
    expected = [ndimage.correlate(padded, taps[..., k], mode="constant")[1:-1, :, 1] for k in range(2)]
    found = Convolution(taps, bias, cyclic)(maps[None].astype("f4"), stride)[0]
    np.testing.assert_allclose(found, (np.stack(expected, -1) + bias)[::stride, ::stride], atol=1e-5)


@pytest.mark.parametrize("rng", range(8))
def test_a_layer_of_any_size_adds_and_rectifies(rng):
    random = np.random.default_rng(rng)
    planes, rows, columns, depth, panels, stride = random.integers(1, [4, 8, 8, 40, 4, 3]).tolist()
    maps = random.normal(size=(planes, rows, columns, depth)).astype("f4")
    taps, bias = random.normal(size=(3, 3, depth, 16 * panels)), random.normal(size=16 * panels)
    windows = sliding_window_view(np.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), (1, 2))
    expected = np.einsum("pyxcij,ijco->pyxo", windows[:, ::stride, ::stride], taps) + bias
    plus, layer = random.normal(size=expected.shape).astype("f4"), Convolution(taps, bias, cyclic=False)
    np.testing.assert_allclose(layer(maps, stride, plus, True), np.maximum(expected + plus, 0), atol=1e-4)
    for wrong in [(maps[..., 1:], stride, plus), (maps, stride, plus[1:])]:
        with pytest.raises(ValueError, match="do not fit"):
            layer(*wrong)


@pytest.mark.parametrize("width", [20.0, 100.0])
def test_the_mean_of_a_ramp_over_a_cell_is_its_value_at_the_centre(width):
    tile = Tile(np.array([60.3, 70.1]), width, SQUARE)
    means, inside = Sampler(Scene((2.0 * Y + X)[..., None], SQUARE), tile.centre).read(tile)
    ramp = 2 * tile.points[0] + tile.points[1]
    assert np.corrcoef(means[0].ravel(), ramp.ravel())[0, 1] > 0.99999
    np.testing.assert_allclose(inside, 1, atol=1e-6)


def test_both_grids_keep_a_regions_area():
    region, centre = Region.of(disc(radius=30)), np.array([55.0, 70.0])
    assert cover(Tile(centre, 128, SQUARE), region).sum() * 4 == pytest.approx(region.size, rel=1e-4)
    assert (cover(Rings(centre, 1, SQUARE), region) * RING_AREAS).sum() == pytest.approx(
        region.size, rel=0.01
    )


def test_a_map_on_the_rings_is_read_back_where_it_was_taken():
    rings = Rings(np.array([9.0, 4.0]), 0.7, np.array([2, 0.5]))
    values = np.random.default_rng(0).random(rings.points.shape[1:], np.float32)
    np.testing.assert_allclose(rings.at(values, rings.points), values, atol=1e-3)


def test_the_weights_are_small_and_need_no_pytorch():
    assert weights.SHIPPED.stat().st_size + weights.SHIPPED_BLOCK.stat().st_size <= 5e6
    program = "import sys, morphlab as ml; p = ml.phantoms.disc(); ml.segment(p.image, p.seed); "
    program += "sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_saved_weights_give_the_same_result(tmp_path):
    weights.load().save(tmp_path / "own.npz")
    own = ml.segment(HEART.image, HEART.seed, roi=ml.Candidates(weights=tmp_path / "own.npz"))
    assert own.mask.equals(ml.segment(HEART.image, HEART.seed).mask)


@pytest.mark.parametrize("content", [None, b"", b"{}", {"version": 1}, {"version": 1, "finder/a": [1]}])
def test_another_file_is_refused_as_weights(tmp_path, content):
    path = tmp_path / "own.npz"
    if isinstance(content, dict):
        np.savez(path, **content)
    elif content is not None:
        path.write_bytes(content)
    with pytest.raises(ml.InputError, match="do not exist" if content is None else "weights must name"):
        ml.Candidates(weights=path)


@pytest.mark.parametrize("name", ["heart_mr", "echo", "speckle"])
def test_flips_turns_and_blank_margins_change_nothing(name):
    phantom = getattr(ml.phantoms, name)()
    values, (y, x) = phantom.image.values, phantom.center
    first = ml.segment(values, ml.Point((y, x))).mask.values
    assert dice(ml.segment(values[::-1], ml.Point((len(values) - 1 - y, x))).mask.values[::-1], first) > 0.995
    assert dice(ml.segment(values.T, ml.Point((x, y))).mask.values.T, first) > 0.995
    assert dice(ml.segment(np.pad(values, 50), ml.Point((y + 50, x + 50))), np.pad(first, 50)) > 0.995


@pytest.mark.parametrize("channels", [2, 3, 5, 16])
def test_any_number_of_channels_in_any_units(channels):
    rng = np.random.default_rng(channels)
    values = disc()[..., None] * rng.uniform(0.4, 1, channels) + rng.normal(0, 0.1, (128, 128, channels))
    image = ml.as_image(values * 10.0 ** rng.integers(-2, 4, channels), ("y", "x", "c"))
    assert dice(ml.segment(image, ml.Point((60, 70))), disc()) > 0.97


def test_grey_that_is_stored_as_colour_is_grey():
    values = HEART.image.values
    coloured = ml.segment(np.stack([values] * 3, -1), HEART.seed)
    assert dice(coloured, ml.segment(values, HEART.seed)) > 0.999


def test_an_object_wider_than_the_rings():
    y, x = np.ogrid[:1500, :1500]
    truth = np.hypot(y - 750, (x - 750) / 1.1) < 560
    image = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    assert dice(ml.segment(image, ml.Point((700, 800))), truth) > 0.98


@pytest.mark.parametrize("method", ["avm", "metamorphs"])
def test_a_box_picks_one_of_two_nested_objects(method):
    image = scanned(0.2 + 0.3 * disc(radius=44) + 0.3 * disc(radius=20))
    for radius in (20, 44):
        box = ml.Box((67 + radius, 62 - radius), (60 - radius, 66 + radius))
        assert dice(ml.segment(image, box, method), disc(radius=radius)) > 0.97


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (ml.Box((1, 5, 5), (2, 20, 20)), "one slice"),
        (ml.Box((1, 5, 5), (1, 5, 20)), "no area"),
        (ml.Box((1, 200, 5), (1, 300, 20)), "no area"),
        (ml.Box((5, 5), (20, 20)), "one number for each"),
    ],
)
def test_a_bad_box_is_named(box, cause):
    with pytest.raises(ml.InputError, match=cause):
        ml.segment(np.stack([scanned(disc())] * 3)[..., :100], box)


@pytest.mark.parametrize("method", ["avm", "metamorphs"])
def test_a_finished_outline_stays_and_a_blob_grows(method):
    truth = HEART.truth.values
    np.testing.assert_array_equal(ml.segment(HEART.image, ml.Mask(truth), method).mask, truth)
    blob = ndimage.binary_erosion(truth, iterations=8)
    assert dice(ml.segment(HEART.image, ml.Mask(blob), method), truth) > 0.95


def test_each_piece_of_a_mask_is_a_seed():
    small, large = disc(30, 30, 12), disc(85, 85, 28)
    result = ml.segment(scanned(small | large), ml.Mask(small | disc(85, 85, 9)))
    np.testing.assert_array_equal(result.mask[:50, :50], small[:50, :50])
    assert dice(result, small | large) > 0.97


@pytest.mark.parametrize("method", ["avm", "metamorphs"])
def test_a_module_is_fused_with_the_networks(method):
    def left_half(view):
        x = view.frame.to_image(np.indices(view.shape).T).T[1]
        return lambda model, window: (np.where(x[window] < 72, 1, 1e-9), 1)

    result = ml.segment(scanned(disc()), ml.Disc((64, 55), 8), method, roi=ml.Candidates(modules=[left_half]))
    assert dice(result, disc() & (X < 72)) > 0.95


def test_a_shape_prior_fills_in_what_the_networks_cannot_see():
    prior = ml.ShapePrior.learn([ml.phantoms.concave(lobes=3, depth=d).truth for d in (0.2, 0.25, 0.3)])
    case = ml.phantoms.concave(lobes=3, depth=0.27)
    hidden = np.where(Y > 85, 0.3, case.image.values)
    alone, fused = (ml.segment(hidden, case.seed, roi=ml.Candidates(modules=m)) for m in ([], [prior]))
    assert dice(fused, case.truth) > dice(alone, case.truth) + 0.02


def test_the_network_is_given_a_model_that_has_left_its_prediction():
    scene = Scene(scanned(disc())[..., None], SQUARE)
    guide = ml.Candidates().guide(scene, Prompt(Region.of(disc(radius=9))))
    first = guide.predict(guide.start.positive())
    assert guide.predict(first.region) is first
    assert guide.predict(guide.view.frame.region_from_image(Region.of(disc(radius=20)))) is not first


def test_a_result_that_is_probably_wrong_says_so():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(X.shape), 3) * 10
    results = [ml.segment(noise, ml.Point((y, x))) for y in (30, 64, 100) for x in (30, 64, 100)]
    assert all((result.status == "converged") == (result.confidence >= 0.5) for result in results)
    assert any(result.status != "converged" for result in results)


def test_many_named_objects_each_get_their_own():
    places = [(y, x) for y in range(15, 300, 30) for x in range(15, 300, 30)]
    y, x = np.indices((300, 300))
    truth = np.hypot(y % 30 - 15, x % 30 - 15) < 10
    image = truth + np.random.default_rng(0).normal(0, 0.05, truth.shape)
    labels = ml.segment(image, {str(place): ml.Point(place) for place in places}).labels.values
    assert (labels == truth * (1 + y // 30 * 10 + x // 30)).mean() > 0.99


def test_brain_tumours_that_once_failed(public_data):
    def opened(name):
        folder = public_data / "cheng-brain"
        values, truth = (ml.read(folder / f"{name}{end}.png").values for end in ("", "_mask"))
        return values, truth.reshape(*truth.shape[:2], -1)[..., 0] > 0

    values, truth = opened(1984)
    assert dice(ml.segment(values, ml.Mask(truth)), truth) > 0.95
    values, truth = opened(372)
    result = ml.segment(values, ml.Point((363, 189)))
    assert dice(result, truth) > 0.5  # the lobe that was clicked
    assert dice(result.alternatives[0], truth) > 0.85  # the whole tumour
    values, _ = opened(1116)
    turned = ml.segment(values.swapaxes(0, 1), ml.Point((302, 233))).mask.values.T
    assert dice(ml.segment(values, ml.Point((233, 302))), turned) > 0.99
