"""Structures that come into a session from files, and go out again."""

import ntpath
import os
import subprocess
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from scans import series
from typer.testing import CliRunner

import morphlab as ml
from morphlab.cli import app
from morphlab.workbench.source import seen_from
from morphlab.workbench.widgets.panels.files import Files
from morphlab.workbench.widgets.panels.panel import Sight

LABELS = np.zeros((3, 24, 24), np.uint8)
LABELS[1, 2:9, 2:9], LABELS[1:, 12:20, 12:20] = 1, 2
COLOURS = {"lv": "#102030", "<b>rv": "#A0B0C0"}
pytestmark = pytest.mark.filterwarnings("ignore:.*carries the patient's")


@pytest.fixture(autouse=True)
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ml.read(series(Path("scan"), 50 + 100 * LABELS))


@pytest.mark.parametrize("ending", ["seg.dcm", "rtstruct.dcm", "seg.nrrd"])
def test_names_and_colours_outlive_edits_a_restart_and_a_replay(scan, ending):
    ml.write(LABELS, given := f"given.{ending}", like=scan, names=list(COLOURS), colours=COLOURS)
    bench = ml.Workbench("scan", start=given, truth=given, log="a.jsonl")
    np.testing.assert_array_equal(bench.controller.truth.labels, LABELS)
    bench.session.rename("left")
    expected = {"left": "#102030", "<b>rv": "#A0B0C0"}
    assert Sight.of(bench.controller).colour() == "#102030"
    ml.Session.open("a.jsonl").export(f"a.{ending}")
    CliRunner().invoke(app, ["replay", "a.jsonl", "-o", f"b.{ending}"], catch_exceptions=False)
    for name in "ab":
        np.testing.assert_array_equal(ml.read(f"{name}.{ending}", like=scan), LABELS)
        assert ml.colours_of(f"{name}.{ending}") == expected
    one = ml.Workbench("scan", start=given, truth=given, structure="lv", log=False)
    assert (list(one.result.names), one.controller.truth.labels.max()) == (["lv"], 1)


def test_a_cohort_table_is_replaced_only_on_request(scan):
    bench = ml.Workbench(scan, start=LABELS, log=False)
    (path := Path("cases.csv")).write_text("image,y,x\n")
    with pytest.raises(ml.InputError, match="overwrite=True"):
        bench.export(path)
    panel = Files(bench.controller, bench.open)
    panel.draw(Sight.of(bench.controller), lambda: False)
    panel.names["table"].value = "cases.csv"
    panel.buttons["table"].click()
    assert path.read_text() == "image,y,x\n"
    panel.replace.click()
    assert path.read_text().startswith("object,")
    bench.export(path)


def test_git_sees_no_folder_of_logs(scan):
    Path("morphlab-logs").mkdir()
    Path("morphlab-logs/old.jsonl").touch()
    for log in (True, "new/logs/a.jsonl", "mine.jsonl"):
        ml.Session(scan, log=log).rename("lv")
    subprocess.run(["git", "init", "-q"], check=True)
    seen = subprocess.check_output(["git", "status", "--short"], text=True).split()
    assert seen[1::2] == ["mine.jsonl", "scan/"]


@pytest.mark.parametrize(
    ("scan_at", "expected"), [("Z:/scans/a.nii", "../scans/a.nii"), ("C:/a.nii", "C:/a.nii")]
)
def test_a_log_on_a_mapped_drive(monkeypatch, scan_at, expected):
    with monkeypatch.context() as windows:
        windows.setattr(
            Path, "resolve", lambda path: PureWindowsPath(str(path).replace("Z:", "//server/share"))
        )
        windows.setattr(os.path, "relpath", lambda *paths: ntpath.relpath(*paths).replace("\\", "/"))
        found = seen_from(Path("Z:/logs/a.jsonl"), {"path": scan_at})
    assert Path(found["path"]) == Path(expected)
