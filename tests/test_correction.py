"""A correction starts from the outline on screen, and changes only the stretch that it touches."""

import numpy as np
import pytest
from drawn import disc, scanned
from scipy import ndimage

import morphlab as ml

SQUARE = [(19.5, 19.5), (19.5, 99.5), (99.5, 99.5), (99.5, 19.5)]


def shown(session):
    return session.result.mask.values


@pytest.mark.parametrize("method", ["avm", "metamorphs", "avm-paper"])
@pytest.mark.parametrize("rng", range(6))
def test_each_stroke_goes_one_way_and_holds(method, rng):
    random, heart = np.random.default_rng(rng), ml.phantoms.heart_mr()
    session = ml.Session(heart.image, method=method)
    session.seed(heart.center)
    for _ in range(5):
        before, start = shown(session), heart.center + random.integers(-24, 25, 2)
        stroke, wanted = [start, start + random.integers(-4, 5, 2)], bool(random.integers(2))
        (session.include if wanted else session.exclude)(stroke)
        after = shown(session)
        assert (after[before != after] == wanted).all()
        assert all(after[tuple(point)] == wanted for point in stroke)


@pytest.mark.parametrize("rng", range(8))
def test_whatever_changes_is_joined_to_the_mark(rng):
    echo = ml.phantoms.echo()
    session = ml.Session(echo.image)
    session.seed(echo.center)
    before = shown(session)
    rim = np.argwhere(np.abs(ndimage.distance_transform_edt(~before) - 6) < 0.5)
    point = rim[np.random.default_rng(rng).integers(len(rim))]
    session.through(point)
    pieces, count = ndimage.label(before ^ shown(session), np.ones((3, 3)))
    near = np.hypot(*(np.indices(before.shape).T - point).T) < 10
    assert count and np.count_nonzero((pieces > 0) & ~np.isin(pieces, pieces[near])) < 0.005 * before.sum()


@pytest.mark.parametrize("kind", ["through", "include", "exclude"])
def test_other_pieces_stay(kind):
    session = ml.Session(scanned(disc(35, 35, 20) | disc(92, 92, 20)))
    session.seed((35, 35))
    session.seed((92, 92), add=True)
    before = shown(session)
    getattr(session, kind)({"through": (10, 35), "include": [(10, 35)], "exclude": [(19, 35)]}[kind])
    assert (shown(session) != before).any()
    np.testing.assert_array_equal(shown(session)[64:], before[64:])


@pytest.mark.parametrize(("stroke", "holes"), [([(55, 50), (62, 70)], 1), ([(10, 60), (55, 60)], 0)])
def test_a_stroke_in_a_drawn_shape_cuts_a_hole_or_a_notch(stroke, holes):
    session = ml.Session(scanned(disc()))
    session.polygon(SQUARE)
    session.exclude(stroke)
    assert 0.9 * 80**2 < shown(session).sum() < 80**2
    assert ndimage.label(~shown(session))[1] == 1 + holes


def test_a_further_seed_leaves_corrected_work_alone():
    session = ml.Session(scanned(disc(35, 35, 20) | disc(92, 92, 20)))
    session.seed((35, 35))
    session.through((10, 35))
    session.exclude([(35, 18), (35, 24)])
    before = shown(session)
    session.seed((92, 92), add=True)
    np.testing.assert_array_equal(shown(session)[:64], before[:64])
    assert shown(session)[92, 92]


def test_a_late_exclusion_in_a_breast_lesion_adds_nothing(public_data):
    session = ml.Session(public_data / "breast-usg" / "case115.png")
    session.seed((291, 342))
    session.through((356, 339))
    session.include([(211, 372)])
    before = shown(session)
    session.exclude([(279, 415), (279, 425)])
    assert not (shown(session) & ~before).any()
