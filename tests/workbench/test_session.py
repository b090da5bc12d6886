"""Actions, undo and replay, without widgets."""

import itertools
import threading

import numpy as np
import pytest

import morphlab as ml
from morphlab.evolution import Outcome, Status
from morphlab.shapes.region import Region
from morphlab.workbench import compute


def square(*plane, low=10, high=30):
    a, b = low - 0.5, high - 0.5
    return [(*plane, a, a), (*plane, a, b), (*plane, b, b), (*plane, b, a)]


def slices(session, name=None):
    return [index[-1] for index in session.result.parts[name or session.active]]


@pytest.mark.parametrize("method", ["avm", "metamorphs", "acwe"])
def test_actions_give_what_segment_gives(rod, method):
    image = rod.image.isel(z=3)
    session = ml.Session(image, method=method)
    session.seed((31, 33), 5)
    assert session.result.mask.equals(ml.segment(image, ml.Disc((31, 33), 5), method).mask)
    session.through((14, 32))
    assert session.result.mask.equals(
        ml.segment(image, ml.Disc((31, 33), 5), method, through=[(14, 32)]).mask
    )


@pytest.mark.parametrize("origin", ["seeded", "propagated", "drawn", "two seeds"])
def test_strokes_are_obeyed_and_the_later_one_wins(rod, origin):
    session = ml.Session(rod.image)
    session.seed((2 if origin == "propagated" else 3, 32, 32))
    if origin == "propagated":
        session.propagate(2)
    elif origin == "drawn":
        session.polygon(square(3, low=21, high=44))
    elif origin == "two seeds":
        session.seed((3, 30, 36), add=True)
    session.include([(3, 32, 40), (3, 32, 50)])
    session.exclude([(3, 18, 32), (3, 25, 32)])
    mask = session.result.mask.values[3]
    assert mask[32, 40:51].all() and not mask[18:26, 32].any() and mask[32, 32]
    session.exclude([(3, 32, 46), (3, 32, 50)])
    assert not session.result.mask.values[3, 32, 46:51].any()


def test_a_drawn_boundary_is_exact_and_a_correction_moves_it_only_nearby(rod):
    session = ml.Session(rod.image)
    session.polygon(square(0, low=10, high=50))
    expected = np.zeros((64, 64), bool)
    expected[10:50, 10:50] = True
    assert np.array_equal(session.result.mask[0], expected)
    session.through((0, 6, 30))
    assert session.result.mask[0, 7, 30] and np.array_equal(session.result.mask[0, 20:], expected[20:])


def test_undo_and_redo_pass_through_every_state_across_slices(rod):
    session = ml.Session(rod.image)
    steps = [
        lambda: session.seed((3, 32, 32)),
        lambda: session.propagate(3),
        lambda: session.include([(5, 32, 50)]),
        lambda: session.rename("rod"),
        lambda: session.add("box"),
        lambda: session.polygon(square(1, low=2, high=9)),
        lambda: session.clear(1),
        session.remove,
    ]
    seen = [session.result]
    for step in steps:
        step()
        seen.append(session.result)
    for results, move in ((seen[-2::-1], session.undo), (seen[1:], session.redo)):
        for result in results:
            assert move()
            assert session.result.labels.equals(result.labels) and session.result.names == result.names
        assert move() is None


def test_propagation_spares_edited_slices_and_keeps_between_the_ends(rod):
    session = ml.Session(rod.image)
    session.polygon(square(5, low=22, high=42))
    drawn = session.result.mask[5]
    session.seed((3, 32, 32))
    session.propagate(3)
    assert session.result.mask[5].equals(drawn) and len(slices(session)) >= 6
    session.mark("base", 5)
    session.mark("apex", 2)
    assert slices(session) == [2, 3, 4, 5]
    session.mark("apex", 1)
    session.propagate(3)
    assert slices(session) == [1, 2, 3, 4, 5]


def test_a_new_propagation_drops_what_an_old_one_left_behind(rod):
    session = ml.Session(rod.image)
    session.seed((3, 32, 32))
    session.propagate(3)
    session.mark("base", 4)
    session.propagate(3)
    assert max(slices(session)) == 4


def test_a_cine_is_filled_in_time_and_space_and_replays(cine, tmp_path):
    session = ml.Session(cine.image, log=tmp_path / "a.jsonl")
    session.seed((1, 3, 32, 32))
    session.propagate((1, 3), "t")
    assert list(session.result.parts[session.active]) == [(0, 3), (1, 3), (2, 3)]
    session.propagate((1, 3))
    assert ml.compare(session.result.mask[2], cine.truth[2]).dice > 0.85
    assert ml.replay(session.log, cine.image, if_changed="fail").mask.equals(session.result.mask)


def test_a_cine_is_filled_from_a_slice_that_the_object_leaves(cine):
    cine.truth[1:, 0] = False
    cine.image[1:, 0] = np.random.default_rng(1).normal(300, 25, (2, 64, 64))
    session = ml.Session(cine.image)
    session.seed((0, 0, 32, 32))
    session.propagate((0, 0))
    assert ml.compare(session.result.mask[2], cine.truth[2]).dice > 0.85


def test_a_stopped_propagation_keeps_its_slices_and_replays(rod, tmp_path):
    session, stop, count = (
        ml.Session(rod.image, log=tmp_path / "a.jsonl"),
        threading.Event(),
        itertools.count(1),
    )
    session.seed((3, 32, 32))
    assert session.propagate(3, stop=stop, progress=lambda *_: next(count) == 2 and stop.set()) == 2
    assert len(slices(session)) == 3
    assert ml.replay(session.log, rod.image, if_changed="fail").mask.equals(session.result.mask)


def test_an_interrupted_propagation_keeps_its_slices(rod, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    session = ml.Session(rod.image, log=tmp_path / "a.jsonl")
    session.seed((3, 32, 32))
    with pytest.raises(KeyboardInterrupt):
        session.propagate(3, progress=interrupt)
    assert len(slices(ml.Session.open(session.log, rod.image))) == 2


def test_the_smaller_structure_keeps_an_overlap(rod):
    session = ml.Session(rod.image.isel(z=0))
    session.polygon(square(low=20, high=30))
    session.add("wall")
    session.polygon(square(low=10, high=40))
    assert np.bincount(session.result.labels.values.ravel())[1:].tolist() == [100, 800]


def test_the_least_sure_slice_is_the_odd_one_out(rod):
    labels = rod.truth.copy(data=rod.truth.values.astype(np.uint8))
    labels[6, :, 26:] = 0
    session = ml.Session(rod.image, start=labels)
    assert set(session.state.structure(session.active).doubtful()[:3]) == {(5,), (6,), (7,)}


def test_a_result_is_adopted_for_review_and_logged_with_the_first_correction(rod, tmp_path):
    result, log = ml.segment(rod.image, {"rod": ml.Point((3, 32, 32))}), tmp_path / "a.jsonl"
    session = ml.Session(rod.image, log=log, start=result)
    assert session.result.mask.equals(result.mask) and not session.corrected and not log.exists()
    session.clear(3)
    again = ml.Session(rod.image, log=log, start=result)
    assert again.corrected and 3 not in slices(again, "rod") and 4 in slices(again)
    assert ml.replay(log, rod.image, if_changed="fail").mask.equals(session.result.mask)


def test_settings_redo_the_seeded_slice_and_replay(rod, tmp_path):
    image = rod.image.isel(z=3)
    session = ml.Session(image, log=tmp_path / "a.jsonl", method="avm-paper")
    session.seed((32, 32), 3)
    session.configure(plane=(), max_iterations=1)
    assert session.result.mask.equals(
        ml.segment(image, ml.Disc((32, 32), 3), "avm-paper", max_iterations=1).mask
    )
    assert ml.replay(session.log, image, if_changed="fail").settings == ml.AVM.paper(max_iterations=1)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda s: s.seed((3, 99, 5)), "outside the image"),
        (lambda s: s.seed((5, 5)), "one number for each"),
        (lambda s: s.seed((3, 5, 5), -1), "positive radius"),
        (lambda s: s.through((6, 5, 5)), "no boundary to correct"),
        (lambda s: s.include([(3, 5, 5), (4, 6, 6)]), "one slice"),
        (lambda s: s.polygon([(3, 5, 5), (3, 9, 9)]), "no area"),
        (lambda s: s.propagate(6), "nothing to propagate"),
        (lambda s: s.propagate(3, "t"), "cannot propagate"),
        (lambda s: s.next_candidate(6), "only a seeded slice"),
        (lambda s: s.clear(6), "nothing to clear"),
        (lambda s: s.mark("base", 99), "no slice 99"),
        (lambda s: s.add("Structure 1"), "already"),
        (lambda s: s.rename("two\nlines"), "one line"),
        (lambda s: s.configure(rigidity=-1), "rigidity"),
        (lambda s: s.adopt(np.ones((3, 3))), "different grid"),
    ],
)
def test_a_refused_action_changes_nothing(rod, tmp_path, act, words):
    session = ml.Session(rod.image, log=tmp_path / "a.jsonl")
    session.seed((3, 32, 32))
    state, text = session.state, session.log.read_bytes()
    with pytest.raises(ml.InputError, match=words):
        act(session)
    assert session.state is state and session.log.read_bytes() == text


def test_replay_after_the_algorithms_change(rod, tmp_path, monkeypatch):
    session = ml.Session(rod.image, log=tmp_path / "a.jsonl")
    session.seed((3, 32, 32))
    other = Outcome(Region(np.ones((4, 4), bool), (30, 30)), Status.CONVERGED)
    monkeypatch.setattr(compute, "segmented", lambda *_: other)
    assert ml.Session.open(session.log, rod.image).result.mask.equals(session.result.mask)
    with pytest.warns(ml.FileNote, match="differs in"):
        assert ml.replay(session.log, rod.image).mask.equals(session.result.mask)
    with pytest.warns(ml.FileNote, match="the new one"):
        assert ml.replay(session.log, rod.image, if_changed="update").mask.sum() == 16
    with pytest.raises(ml.InputError, match=r"action 1 \(seed\) differs"):
        ml.replay(session.log, rod.image, if_changed="fail")
