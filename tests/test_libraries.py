"""A quick use of libraries that the tests of files leave out. CI also runs these on the lowest versions."""

import subprocess
import sys
import tomllib
from pathlib import Path

import distributed
import nbformat
import numpy as np
import openpyxl
import pytest
import trimesh
import yaml
from matplotlib.figure import Figure

import morphlab as ml

ROOT = Path(__file__).parents[1]
MASK = np.pad(np.ones((6, 6), bool), 5)


@pytest.mark.parametrize("command", ["segment", "batch", "replay", "reproduce", "lab"])
def test_each_command_has_its_help(command):
    assert "Options" in subprocess.check_output(
        [sys.executable, "-m", "morphlab", command, "--help"], text=True
    )


def test_a_mesh_is_drawn():
    ax = Figure().add_subplot(projection="3d")
    ml.plot.surface(trimesh.creation.box(), ax=ax)
    ax.figure.draw_without_rendering()
    assert len(ax.collections[0].get_paths()) == 12


def test_a_cluster_scores_a_workbook(tmp_path):
    ml.write(ml.as_image(MASK, spacing=1), tmp_path / "a.nii")
    book = openpyxl.Workbook()
    for row in (["image", "truth", "mask"], ["a.nii"] * 3):
        book.active.append(row)
    book.save(tmp_path / "cases.xlsx")
    local = {
        "n_workers": 1,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**local) as cluster:
        cohort = ml.batch(tmp_path / "cases.xlsx", tmp_path / "out", scheduler=cluster.scheduler_address)
    assert cohort.results.dice.tolist() == [1]


def test_a_notebook_runs_whatever_braces_its_paths_have(tmp_path):
    cell = nbformat.v4.new_code_cell("import morphlab.workbench.widgets.workbench, k3d\n6 * 7")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "a{0}.ipynb")
    command = [sys.executable, "-m", "morphlab", "reproduce", "a{0}.ipynb", "--out", "{out} {"]
    subprocess.run(command, cwd=tmp_path, check=True)
    done = nbformat.read(tmp_path / "{out} {/builtin/a{0}/a{0}.ipynb", 4)
    assert done.cells[-1].outputs[-1].data["text/plain"] == "42"


def test_conda_asks_for_the_same_versions_as_pip():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    *conda, by_pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    listed = {line.replace("-base", "").replace("-core", "") for line in conda + by_pip["pip"]}
    (dask,) = project["optional-dependencies"]["cluster"]
    wanted = {*project["dependencies"], dask.replace("[distributed]", ""), dask[5:].replace("]", "")}
    assert wanted <= listed
