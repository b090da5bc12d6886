import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import nbformat
import pandas as pd
import psutil
import pytest

import morphlab as ml
from morphlab.cli import main
from morphlab.reproduce import notebooks
from morphlab.reproduce.record import Record

GOOD = "import morphlab as ml\nml.Report(data=data, out=out).metrics({'value': value}, tolerance=0.1)"


def notebook(path, code, parameters='data = "builtin"\nout = None\nvalue = 1.0  # default=1'):
    new = nbformat.v4.new_code_cell
    cells = [new(parameters, metadata={"tags": ["parameters"]}), new(code)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


@pytest.fixture
def reproduce(tmp_path, monkeypatch, capsys):
    """Runs the command in `tmp_path`. Returns why it failed, if it did, and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.showwarning", None)  # main replaces it

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["morphlab", "reproduce", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return run


def test_it_goes_on_after_a_failed_notebook_and_accepts_only_the_other(reproduce, tmp_path):
    bad, good = notebook(tmp_path / "bad.ipynb", "1 / 0"), notebook(tmp_path / "good.ipynb", GOOD)
    failure, printed = reproduce(bad, good, "--jobs", 1, "--out", "out", "--accept", "--baselines", "kept")
    assert failure == "morphlab: 1 of 2 runs did not pass: bad (builtin)"
    assert "bad: FAILED" in printed
    assert "ZeroDivisionError: division by zero" in printed
    assert "[2/2] good: ok" in printed
    assert [path.name for path in (tmp_path / "kept/builtin").iterdir()] == ["good.json"]
    assert "ZeroDivisionError" in (tmp_path / "out/index.html").read_text()
    assert nbformat.read(tmp_path / "out/builtin/good/good.ipynb", 4).cells[-1].execution_count


def test_the_time_limit_stops_a_notebook_and_its_kernel(reproduce, tmp_path):
    code = "import os, pathlib, time\npathlib.Path('pid').write_text(str(os.getpid()))\ntime.sleep(600)"
    failure, printed = reproduce(notebook(tmp_path / "slow.ipynb", code), "--timeout", 4)
    assert failure
    assert "stopped at the time limit of 4 s" in printed
    if (tmp_path / "pid").exists():  # on a busy machine the kernel may not have got that far
        deadline, pid = time.monotonic() + 30, int((tmp_path / "pid").read_text())
        while any(p.pid == pid and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])):
            assert time.monotonic() < deadline
            time.sleep(0.2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("avm-fig9", "no notebook 'avm-fig9'"),
        ("avm-fig1 -p max_iteration 3", "unknown parameter 'max_iteration'"),
        ("avm-fig1 -p max_iterations many", "must be a number"),
        ("avm-fig1 -p max_iterations", "three words"),
        ("avm-fig1 -p data public", "with --data"),
        ("avm-fig1 --data real", "'builtin' or 'public'"),
        ("avm-fig1 -p seed_scale 2 --accept", "leave out -p"),
        ("plain.ipynb --publish", "not in notebooks/"),
        ("plain.ipynb --data public --out new", "no parameter named data"),
        ("text.ipynb", "not a Jupyter notebook"),
        ("computed.ipynb", "only lines like"),
        ("avm-fig1 --out text.ipynb", "is a file"),
        ("avm-fig1 --out site", "is not morphlab's"),
        ("avm-fig1 --out mine", "not from a run"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(reproduce, tmp_path, arguments, cause):
    notebook(tmp_path / "plain.ipynb", "", "value = 1")
    notebook(tmp_path / "computed.ipynb", "", "value = len('a')")
    for name in ("text.ipynb", "site/index.html", "mine/builtin/avm-fig1/figure.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("my work")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    failure, _ = reproduce(*arguments.split())
    assert cause in failure
    assert "\n" not in failure
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_typed_values_take_the_kind_of_their_default(tmp_path):
    cell = "sizes = [1, 2]\nnames = ['a']\ntext = 'x=y'\nflag = False\nlimit = None\nshare = 0.5"
    typed = {"sizes": "3,4", "names": "avm, gvf", "text": "007", "flag": "true", "limit": "8", "share": "1"}
    assert notebooks.assign(notebooks.select([str(notebook(tmp_path / "a.ipynb", "", cell))]), typed) == {
        "a": {"sizes": [3, 4], "names": ["avm", "gvf"], "text": "007", "flag": True, "limit": 8, "share": 1}
    }


def test_the_list_shows_each_notebooks_parameters(reproduce):
    failure, printed = reproduce("--list")
    assert not failure
    assert all(f"{name}: " in printed for name in notebooks.available())
    assert "max_iterations=200" in printed


def test_the_check_fails_when_a_model_is_cut_short(reproduce):
    failure, printed = reproduce("avm-fig1", "--check", "-p", "max_iterations", 1)
    assert "1 of 1 runs did not pass" in failure
    assert "avm-fig1: MOVED" in printed
    assert "heart-mr/Bayesian decision moved from 0.9" in printed
    assert "Not borne out. Status iteration limit" in printed


def test_every_figure_and_validation_notebook_matches_its_baseline(reproduce, tmp_path):
    failure, printed = reproduce("--check", "--out", "out")
    assert not failure, printed
    for chosen in notebooks.select([]):
        folder = tmp_path / "out/builtin" / chosen.name
        record = Record.load(folder)
        assert record.moved == []
        assert all([record.metrics, record.claims, record.figures, record.tables, record.versions])
        assert all((folder / name).stat().st_size for name in record.files)
        assert not set(record.credits) & set(ml.data.datasets())
        outputs = [
            o for cell in nbformat.read(folder / chosen.path.name, 4).cells for o in cell.get("outputs", [])
        ]
        assert not [o.text for o in outputs if "Warning" in o.get("text", "")]


def test_the_notebooks_that_users_copy_run_and_compare_names_their_data(reproduce, tmp_path):
    for kind in ("image", "truth"):
        (folder := tmp_path / "kidneys" / {"image": "images", "truth": "masks"}[kind]).mkdir(parents=True)
        for n in range(3):
            ml.write(getattr(ml.phantoms.brain_mr(rng=n), kind), folder / f"{n}.nii")
    words = [
        "compare",
        "heart",
        "lesson-iteration",
        "lesson-term",
        "-p",
        "folder",
        "kidneys",
        "-p",
        "per_group",
        "1",
    ]
    failure, printed = reproduce(*words, "--out", "out")
    assert not failure, printed
    tests = pd.read_csv(tmp_path / "out/builtin/compare/tests.csv")
    assert set(tests.data) == {"kidneys"} and {"gvf", "acwe"} <= set(tests.against)
    assert "Ejection fraction, %" in set(pd.read_csv(tmp_path / "out/builtin/heart/function.csv").measure)
    by_hand, term = (
        Record.load(tmp_path / f"out/builtin/lesson-{name}").claims for name in ("iteration", "term")
    )
    assert [claim["holds"] for claim in [*by_hand, term[0]]] == [True] * 3
    ablation = pd.read_csv(tmp_path / "out/builtin/lesson-term/ablation.csv").query(
        "method == 'no midway term'"
    )
    assert (ablation.gain != 0).tolist() == [True, True]


def test_lab_serves_the_notebooks_and_keeps_the_users_edits(tmp_path, monkeypatch):
    (folder := tmp_path / "my notebooks").mkdir()
    (folder / "avm-fig1.ipynb").write_text("edited")
    for kind in ("CONFIG", "DATA", "RUNTIME"):
        monkeypatch.setenv(f"JUPYTER_{kind}_DIR", str(tmp_path / kind))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--ServerApp.port_retries=0",
    ]
    options += ["--IdentityProvider.token=t", "--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "morphlab", "lab", folder, *options]
    served, deadline = None, time.monotonic() + 120
    with subprocess.Popen(command) as lab:
        try:
            while served is None and lab.poll() is None and time.monotonic() < deadline:
                time.sleep(0.25)
                url = f"http://127.0.0.1:{port}/api/contents?token=t"
                with suppress(URLError), build_opener(ProxyHandler({})).open(url, timeout=60) as reply:
                    served = {entry["name"] for entry in json.load(reply)["content"]}
        finally:
            lab.kill()
    assert served >= {"tour.ipynb", "papers", "validation", "benchmarks"}
    assert {path.stem for path in folder.rglob("*.ipynb")} == set(notebooks.available())
    assert (folder / "avm-fig1.ipynb").read_text() == "edited"
