import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from skimage.measure import points_in_poly

import morphlab as ml

plt.switch_backend("agg")


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


@pytest.fixture(scope="module")
def case():
    return ml.data.example("heart-mr")


@pytest.fixture(scope="module")
def morph(case):
    everywhere = ml.MetaMorphs.paper().roi.replace(reach=200)
    return ml.segment(case.image, case.seed, "metamorphs-paper", roi=everywhere, history=True)


def test_an_outline_encloses_exactly_the_masks_pixels(ax, case):
    (line,) = ml.plot.contour(case.truth.T, ax=ax)
    centres = np.argwhere(np.ones(case.truth.shape))[:, ::-1]
    assert np.array_equal(points_in_poly(centres, line.get_xydata()), case.truth.values.ravel())


def test_pixels_keep_their_true_shape_and_the_window(ax):
    shown = ml.plot.image(ml.as_image(np.arange(6.0).reshape(2, 3), spacing=(3, 1)), window=(1, 3), ax=ax)
    assert ax.get_aspect() == 3
    assert shown.get_array().tolist() == [[0, 0, 0.5], [1, 1, 1]]


@pytest.mark.parametrize("values", [np.zeros((4, 4)), np.full((4, 4), np.nan), np.ones((5, 5, 4), np.uint8)])
def test_flat_missing_and_transparent_images_can_be_shown(ax, values):
    ml.plot.overlay(values, np.zeros(values.shape[:2], bool), note="$costs_", ax=ax)
    ax.figure.canvas.draw()
    assert not ax.lines
    assert ax.texts[0].get_text() == "$costs_"


def test_zoom_shows_a_square_round_the_object(ax, case):
    ml.plot.image(case.image, ax=ax)
    ml.plot.zoom(ax, ml.Disc((60, 90), 10), margin=0.5)
    assert (*ax.get_xlim(), *ax.get_ylim()) == pytest.approx((70, 110, 80, 40))


def test_panels_lie_over_the_image_when_pixels_are_not_square(ax):
    disc = ml.phantoms.disc()
    image, truth = (ml.as_image(a.values[::2], spacing=(2, 1)) for a in (disc.image, disc.truth))
    step = ml.segment(image, ml.Disc((32, 64), 6), "avm-paper", history=True).history[-1]
    shown = ml.plot.roi(step, ax=ax)
    assert shown.get_extent() == pytest.approx((-0.5, 127.5, 63.5, -0.5), abs=0.5)
    assert shown.get_array().mean() == pytest.approx(truth.values.mean(), rel=0.05)


def test_the_binary_map_keeps_the_pieces_that_the_roi_drops(ax, morph):
    binary, roi = (draw(morph.history[-1], ax=ax).get_array() for draw in (ml.plot.binary_map, ml.plot.roi))
    assert (binary > roi).sum() > 100


def test_each_panel_shows_its_own_quantity(ax, case, morph):
    step = morph.history[-1]
    assert ml.plot.density(step, ax=ax).get_ydata().sum() == pytest.approx(1, abs=0.1)
    assert np.array_equal(ml.plot.interior(step, case.image, ax=ax).get_array() > 0, morph.mask)
    assert np.array_equal(ml.plot.distance(step, ax=ax).get_array() > 0, ml.plot.roi(step, ax=ax).get_array())
    assert np.array_equal(
        ml.plot.shape_image(step, ax=ax).get_array() == 0, ml.plot.edges(step, ax=ax).get_array()
    )
    chances = ml.plot.probability(step, ax=ax).get_array()
    assert chances[case.truth.values].mean() > 5 * chances.mean()


def test_the_roi_terms_arrows_inflate_a_small_model(ax, case, morph):
    arrows = ml.plot.term(morph.history[0], "roi", ax=ax)
    assert ((arrows.X - case.center[1]) * arrows.U + (arrows.Y - case.center[0]) * arrows.V).sum() > 0
    with pytest.raises(ml.InputError, match="choose from interior"):
        ml.plot.term(morph.history[0], "balloon", ax=ax)


def test_stages_run_from_the_seed_to_the_result(morph):
    first, middle, last = ml.plot.stages(morph)
    assert 0 == first.iteration < middle.iteration < last.iteration == morph.iterations


def test_a_gallery_has_a_row_for_the_seeds_and_each_method(ax, case):
    scores = ml.evaluate([case, case], ["avm-paper", "acwe"], keep=True)
    _, axes = ml.plot.gallery([case, case], scores, ["one", "two"])
    assert [a.get_ylabel() for a in axes[1:, 0]] == ["avm-paper", "acwe"]
    assert axes[2, 1].texts[0].get_text().endswith(f"Dice {scores.dice[3]:.2f}")


def test_charts_draw_means_and_intervals(ax):
    scores = pd.DataFrame({"method": list("aabb"), "level": [1, 1, 1, 2], "dice": [0.2, 0.4, 0.7, 0.9]})
    first, second = ml.plot.curves(scores, "level", ax=ax)
    assert (*first.get_ydata(), *second.get_ydata()) == pytest.approx((0.3, 0.7, 0.9))
    assert ml.plot.strips(scores, ax=ax)[1].get_offsets()[:, 0].tolist() == [0.7, 0.9]
    bars = ml.plot.gains(pd.DataFrame({"gain": [0.1], "low": [-0.1], "high": [0.2]}), ax=ax)
    assert bars[2][0].get_segments()[0][:, 0] == pytest.approx([-0.1, 0.2])


def test_a_stack_of_contours_and_its_mesh_share_their_coordinates(ax):
    heart = ml.data.example("heart-mr-stack")
    result = ml.segment(heart.image, heart.seed, "avm-paper", extent=(5, 8))
    _, ((left, right),) = ml.plot.grid(1, 2, subplot_kw={"projection": "3d"})
    ml.plot.stack(result, ax=left)
    ml.plot.surface(ml.mesh(result), ax=right)
    centres = [np.reshape(a.get_w_lims(), (3, 2)).mean(axis=1) for a in (left, right)]
    assert centres[0] == pytest.approx(centres[1], abs=2)


def test_what_cannot_be_drawn_is_refused_with_the_mend(ax, case):
    stack = ml.data.example("heart-mr-stack")
    plain = ml.segment(case.image, case.seed, "snake")
    for call, cause in [
        (lambda: ml.plot.image(stack.image, ax=ax), "choose one slice"),
        (lambda: ml.plot.contour(stack.truth, ax=ax), "choose one slice"),
        (lambda: ml.plot.contour(case.truth, role="gold", ax=ax), "role must be"),
        (lambda: ml.plot.stages(plain), "history=True"),
        (lambda: ml.plot.stack(plain, ax=ax), "needs z, y and x"),
        (
            lambda: ml.plot.roi(ml.segment(case.image, case.seed, "snake", history=True).history[0]),
            "no 'roi'",
        ),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            call()
