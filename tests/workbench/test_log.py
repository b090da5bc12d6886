"""Saved work survives crashes, rivals, moves and upgrades."""

import json
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import morphlab as ml
from morphlab.cli import app
from morphlab.workbench.log import LogFile

SAMPLES = Path(__file__).parent / "samples"


def draw(session, z):
    session.polygon([(z, 9.5, 9.5), (z, 9.5, 19.5), (z, 19.5, 19.5), (z, 19.5, 9.5)])


def drawn(session):
    return np.flatnonzero(session.result.mask.any(["y", "x"])).tolist()


def logged(rod, *slices, log="a.jsonl"):
    session = ml.Session(rod.image, log=log)
    for z in slices:
        draw(session, z)
    return session


def test_a_log_of_version_1_opens_whole():
    """Never remake the samples: they stand for what users have saved."""
    session = ml.Session.open(SAMPLES / "log-v1.jsonl")
    assert session.result.names == {"rod": 1, "box": 2}
    assert np.array_equal(session.result.labels, np.load(SAMPLES / "log-v1-labels.npy"))
    assert session.state.structure("rod").ends == {"base": 4, "apex": 0}
    assert [entry.action["do"] for entry in session.history.undone] == ["remove"]
    with warnings.catch_warnings(action="ignore", category=ml.FileNote):
        assert ml.replay(session.log).labels.equals(session.result.labels)
        session.save_as("on.jsonl")
        session.active = "rod"
        session.include([(2, 16, 29)])
    assert ml.Session.open("on.jsonl").result.labels[2, 16, 29] == 1


def test_settings_that_a_later_version_lacks_cost_no_work(rod):
    session = logged(rod)
    session.seed((3, 32, 32))
    session.log.write_text(session.log.read_text().replace('"rigidity"', '"stiffness"'))
    with pytest.warns(ml.FileNote, match="stiffness"):
        later = logged(rod)
        assert later.result.mask.equals(session.result.mask)
        later.through((3, 15, 32))


def test_the_default_log_resumes_with_its_redo(rod):
    logged(rod, 1, 2, log=True).undo()
    session = logged(rod, log=True)
    assert session.log.parent == Path("morphlab-logs") and drawn(session) == [1]
    session.redo()
    assert drawn(logged(rod, log=True)) == [1, 2]
    assert not ml.Session(rod.image + 1, log=True).actions


def test_a_log_cut_at_any_byte_of_its_last_line_opens_and_goes_on(rod):
    text = logged(rod, 1, 2).log.read_bytes()
    last = text.rindex(b"\n", 0, -1) + 1
    for end in [*range(last + 1, len(text) - 2, 41), len(text) - 2]:
        Path("a.jsonl").write_bytes(text[:end])
        with pytest.warns(ml.FileNote, match="cut short"):
            logged(rod, 5)
        with warnings.catch_warnings(action="error"):
            assert drawn(logged(rod)) == [1, 5]


def test_an_empty_log_is_a_new_one(rod):
    Path("a.jsonl").touch()
    logged(rod, 1)
    assert drawn(logged(rod)) == [1]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b"\n\n"),
    ],
)
def test_a_log_that_an_editor_saved_goes_on(rod, resave):
    log = logged(rod, 1, 2).log
    log.write_bytes(resave(log.read_bytes()))
    with warnings.catch_warnings(action="error"):
        logged(rod, 3)
        assert drawn(logged(rod)) == [1, 2, 3]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text.replace(b'"n":2,', b'"n:2,'), "line 3 of a.jsonl is damaged"),
        (lambda text: text.replace(b'"plane":[2]', b'"plane":[20]'), "action 2 is damaged"),
        (lambda text: text.replace(b'"runs":[', b'"runs":[99999999999,'), "action 1 is damaged"),
        (lambda text: text.replace(b'"version": 2', b'"version": 3'), "upgrade morphlab"),
        (lambda text: b'{"cells": []}', "not a morphlab log"),
        (lambda text: bytes(range(256)), "not a morphlab log"),
    ],
)
def test_a_damaged_log_is_refused_and_left_alone(rod, damage, words):
    log = logged(rod, 1, 2, 3).log
    log.write_bytes(text := damage(log.read_bytes()))
    with pytest.raises(ml.InputError, match=words):
        logged(rod, 4)
    assert log.read_bytes() == text


def test_another_image_is_refused_but_another_format_is_not(rod):
    log, other = logged(rod, 1).log, rod.image.copy()
    other[7, 0, 0] += 1
    for image in (other, rod.image[:4], ml.as_image(rod.image.values, spacing=2)):
        with pytest.raises(ml.InputError, match="another image"):
            ml.replay(log, image)
    ml.write(rod.image.astype(np.float32), "rod.nrrd")
    assert ml.replay(log, "rod.nrrd").mask.sum() == 100


def test_two_sessions_share_one_log(rod):
    one, two = logged(rod), logged(rod)
    with pytest.warns(ml.FileNote, match="another workbench"):
        draw(one, 1), draw(two, 2), draw(one, 3)
        with pytest.raises(ml.InputError, match="nothing was undone"):
            two.undo()
    assert drawn(one) == drawn(two) == drawn(logged(rod)) == [1, 2, 3]


def test_a_session_that_is_overtaken_moves_to_a_log_of_its_own(rod):
    one = logged(rod)
    one.seed((3, 32, 32))
    two = logged(rod)
    with pytest.warns(ml.FileNote, match="goes on in a-2.jsonl"):
        one.propagate(3, progress=lambda *_: drawn(two) == [3] and draw(two, 0))
    for session in (one, two):
        assert ml.Session.open(session.log, rod.image).result.mask.equals(session.result.mask)


def test_the_loser_of_a_race_to_append_spoils_nothing(rod, monkeypatch):
    one, two, stamped = logged(rod, 1), logged(rod), LogFile._stamped

    def overtaken(file):
        stamp = stamped(file)
        if file.unsaved and drawn(two) == [1]:
            draw(two, 2)
        return stamp

    monkeypatch.setattr(LogFile, "_stamped", overtaken)
    with pytest.warns(ml.FileNote, match="a-2.jsonl"):
        draw(one, 3)
    assert drawn(logged(rod)) == [1, 2] and drawn(logged(rod, log="a-2.jsonl")) == [1, 3]


def test_a_full_disk_loses_nothing(rod, monkeypatch):
    def full(file, written=LogFile._written):
        written(file)
        os.truncate("a.jsonl", Path("a.jsonl").stat().st_size - 50)
        raise OSError(28, "No space left on device")

    session = logged(rod, 1)
    with monkeypatch.context() as patch, pytest.raises(ml.InputError, match=r"No space.*still here"):
        patch.setattr(LogFile, "_written", full)
        draw(session, 2)
    assert session.unsaved
    draw(session, 3)
    assert not session.unsaved and drawn(logged(rod)) == [1, 2, 3]


def test_a_deleted_log_comes_back_whole(rod):
    session = logged(rod, 1)
    session.log.unlink()
    draw(session, 2)
    assert drawn(logged(rod)) == [1, 2]


def test_no_identifier_reaches_the_log():
    import pydicom

    scan = pydicom.dcmread(pydicom.examples.get_path("ct"))
    scan.PatientName, scan.PatientID, scan.SeriesDescription = "Secret^Name", "secret-7", "secret series"
    Path("scans").mkdir()
    scan.save_as("scans/1.dcm")
    for series in (scan.SeriesInstanceUID, scan.SeriesDescription):
        session = ml.Session("scans", series=series, log=f"{len(series)}.jsonl")
        session.seed((64, 64))
        text = session.log.read_text()
        assert "secret" not in text.lower() and scan.SeriesInstanceUID not in text
        assert json.loads(text.splitlines()[0])["source"] == {"path": "scans"}


def test_the_command_replays_a_log_that_moved_with_its_image(rod):
    Path("study").mkdir()
    ml.write(rod.image, "study/rod.nii.gz")
    session = ml.Session("study/rod.nii.gz", log="study/logs/a.jsonl")
    session.seed((3, 32, 32))
    session.propagate(3)
    session.add("box")
    draw(session, 0)
    shutil.move("study", "moved")
    ran = CliRunner().invoke(
        app, ["replay", "moved/logs/a.jsonl", "-o", "mask.nii.gz", "--if-changed", "fail"]
    )
    assert ran.stdout == "mask.nii.gz: 1 = Structure 1, 2 = box\n"
    assert np.array_equal(ml.read("mask.nii.gz"), session.result.labels)

    shutil.move("moved/rod.nii.gz", "rod.nii.gz")
    for arguments, words in [
        (["moved/logs/a.jsonl", "-o", "b.nii"], "not there; give the image"),
        (["moved/logs/a.jsonl", "--image", "mask.nii.gz", "-o", "b.nii"], "another image"),
        (["moved/logs/a.jsonl", "--image", "rod.nii.gz", "-o", "rod.nii.gz"], "never replaced"),
        (["none.jsonl", "-o", "b.nii"], "does not exist"),
    ]:
        assert words in str(CliRunner().invoke(app, ["replay", *arguments]).exception)
    assert not Path("b.nii").exists()
