import json

import pandas as pd
import pytest

import morphlab as ml
from morphlab.reproduce import baselines, pages
from morphlab.reproduce.record import Record

CLAIM = "<script>a | b</script>"


def written(folder, data="builtin", name="toy"):
    report = ml.Report(data=data, out=folder / data / name)
    report.record.name, report.record.title = name, "A toy"
    figure, axes = ml.plot.grid(1, 1, width=1)
    ml.plot.image(report.uses(ml.phantoms.disc(size=16)).image, ax=axes[0, 0])
    report.figure(figure, "picture", "A disc")
    report.table(pd.DataFrame({"case_name": ["=1+1 & 5%"], "dice": [0.5]}), "scores", "Scores")
    report.claim(CLAIM, data == "builtin", "It was measured.")
    report.metrics({("avm", "dice"): 0.9, "hd95": float("inf")}, tolerance=0.02)
    return report.record


def test_every_output_says_which_data_it_used_and_keeps_text_as_text(tmp_path):
    record, folder = written(tmp_path), tmp_path / "builtin/toy"
    assert (folder / "picture.pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "scores.csv").read_text().splitlines() == [
        "case_name,dice,data",
        "'=1+1 & 5%,0.5,builtin",
    ]
    latex = (folder / "scores.tex").read_text()
    assert all(text in latex for text in ("% Data: builtin (phantom)", r"case\_name", r"\& 5\%"))
    assert json.loads((folder / "metrics.json").read_text()) == {
        "version": 1,
        "data": "builtin",
        "metrics": {"avm/dice": 0.9, "hd95": None},
    }
    assert Record.load(folder) == record
    assert len(*record.inputs.values()) == 64
    assert (folder / ".gitignore").read_text().endswith("*\n")
    index = pages.write_index(tmp_path).read_text()
    assert "<script" not in index
    assert "http" not in index
    assert "Borne out." in index


def test_counts_are_printed_whole_beside_fractions(tmp_path):
    table = pd.DataFrame({"measure": ["iterations", "ms", "dice"], "value": [24, 72.146, 0.9312]})
    ml.Report(out=tmp_path).table(table, "mixed", "A caption\non two lines.")
    latex = (tmp_path / "mixed.tex").read_text()
    assert "iterations & 24 \\\\\nms & 72.1 \\\\\ndice & 0.931 " in latex
    assert "\n% A caption on two lines.\n" in latex


def test_publishing_keeps_no_picture_of_public_data(tmp_path):
    records = [written(tmp_path / "runs", data, name) for data, name in [("builtin", "a"), ("public", "b")]]
    reports = tmp_path / "reports"
    for record in records:  # one at a time, as separate commands would
        pages.publish([record], tmp_path / "runs", reports)
    kept = {path.relative_to(reports).as_posix() for path in reports.rglob("*.*")}
    assert kept == {"README.md", "verdicts.json", "gallery/a-picture.webp", "tables/b-scores.csv"}
    page = (reports / "README.md").read_text()
    assert r"| \<script>a \| b\</script> | **Borne out.** It was measured. | Not run. |" in page
    assert "| Not run. | **Not borne out.**" in page


def recorded(**values):
    report = ml.Report()
    report.metrics(values, tolerance=0.02)
    report.record.name = "toy"
    return report.record


def test_a_check_names_what_moved_and_nothing_else(tmp_path):
    assert "no baseline" in baselines.moved(recorded(a=1), tmp_path)[0]
    baselines.accept(recorded(a=0.9, b=0.9, c=0.9, gone=1, far=float("inf")), tmp_path)
    assert baselines.moved(recorded(a=0.91, b=0.95, c=float("nan"), new=1, far=float("inf")), tmp_path) == [
        "gone is no longer reported",
        "new is new, and has no baseline",
        "b moved from 0.9 to 0.95 (tolerance 0.02)",
        "c moved from 0.9 to not finite (tolerance 0.02)",
    ]


def test_averages_allow_any_one_case_to_flip_but_not_all_to_slip(tmp_path):
    def record(dice):
        report = ml.Report()
        report.averages(pd.DataFrame({"method": "avm", "dice": dice}))
        return report.record

    dice = [0.05, 0.5, *(0.85 + 0.004 * i for i in range(28))]
    baselines.accept(record(dice), tmp_path)
    for i in (0, 14, 15, 29):
        for flipped in (0, 1):
            assert not baselines.moved(record([*dice[:i], flipped, *dice[i + 1 :]]), tmp_path)
    assert baselines.moved(record([value - 0.02 for value in dice]), tmp_path)


def test_version_1_of_both_formats_is_read_and_others_are_refused(tmp_path):
    (tmp_path / "builtin").mkdir()
    (tmp_path / "builtin/toy.json").write_text(
        '{"version": 1, "metrics": {"a": {"value": 1, "tolerance": 0}}}'
    )
    (tmp_path / "run.json").write_text(
        '{"version": 1, "data": "builtin", "name": "toy", "metrics": {"a": {"value": 1, "tolerance": 0}}}'
    )
    assert baselines.moved(Record.load(tmp_path), tmp_path) == []
    for text, cause in [('{"version": 2}', "version 1"), ("{", "not valid JSON")]:
        (tmp_path / "run.json").write_text(text)
        with pytest.raises(ml.InputError, match=cause):
            Record.load(tmp_path)


def test_a_report_writes_nothing_unasked_and_nothing_outside_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ml.Report().table(pd.DataFrame({"a": [1]}), "scores", "")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ml.InputError, match="plain file name"):
        ml.Report(out="run").table(pd.DataFrame({"a": [1]}), "../scores", "")
