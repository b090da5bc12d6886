"""A user's own energy terms and methods."""

import numpy as np
import pandas as pd
import pytest
from drawn import disc, scanned
from typer.testing import CliRunner

import morphlab as ml
from morphlab import plugins
from morphlab.cli import app

IMAGE, SEED, NEAR = scanned(np.where(disc(), 0.7, 0.3)), ml.Disc((64, 64), 9), ml.Disc((60, 74), 22)
MINE = """
from dataclasses import dataclass
import numpy as np
import morphlab as ml

PRESSURE = {pressure}

def swell(state):
    return ml.terms.Interior(np.full(state.grey.shape, -PRESSURE))

@dataclass(frozen=True, kw_only=True)
class Swollen(ml.AVM):
    def start(self, scene, prompt):
        return ml.AVM(terms=[swell]).start(scene, prompt)
"""


def shrink(state):
    return ml.terms.Interior(np.ones(state.grey.shape))


def test_a_pressure_rests_where_the_region_term_balances_it():
    plain, pressed = (
        ml.segment(IMAGE, SEED, gradient_term="none", terms=terms) for terms in ([], [ml.Term(shrink, 1.5)])
    )
    radii = [np.hypot(*(result.contours[0] - 64).T).mean() for result in (plain, pressed)]
    assert radii[0] - radii[1] == pytest.approx(1.5, abs=0.15)


@pytest.mark.parametrize("method", ["avm", "avm-paper", "metamorphs", "metamorphs-paper"])
@pytest.mark.parametrize("solid", [False, True])
def test_a_term_acts_in_both_models(method, solid):
    ball = np.linalg.norm(np.indices((32, 32, 32)) - 16, axis=0) < 10
    image = (
        ml.as_image(ball + np.random.default_rng(0).normal(0, 0.1, ball.shape), "zyx", 1) if solid else IMAGE
    )
    seed, mode = (ml.Disc((16, 16, 16), 6), "3d") if solid else (SEED, "auto")
    plain, pressed = (ml.segment(image, seed, method, mode=mode, terms=t).mask.sum() for t in ([], [shrink]))
    assert 0.3 * plain < pressed < 0.97 * plain


@pytest.mark.parametrize(
    "name", ["gradient", "edge_distance", "region", "interior", "boundary", "roi", "likelihood"]
)
def test_the_papers_terms_pass_the_check(name):
    assert ml.check_term(getattr(ml.terms, name), IMAGE, NEAR) < 0.02


def test_the_check_finds_a_cost_that_follows_the_model():
    def follower(state):
        return ml.terms.Boundary(state.roi + 3 * state.distance)

    assert ml.check_term(follower, IMAGE, NEAR) > 0.5


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (lambda s: s.grey, "must return"),
        (lambda s: ml.terms.Boundary(s.grey * np.nan), "finite"),
        (3, "function"),
    ],
)
def test_a_bad_term_is_named(term, words):
    with pytest.raises(ml.InputError, match=words):
        ml.segment(IMAGE, SEED, terms=[term])


def test_it_gets_a_row_in_the_ablation_a_panel_and_a_place_in_the_log(tmp_path):
    method = ml.AVM(terms=[shrink])
    assert ml.ablations(method)["no shrink term"] == ml.AVM()
    bench = ml.Workbench(IMAGE, method=method, log=tmp_path / "a.jsonl")
    bench.widget, bench.session.seed((64, 64))
    bench._panels.widget.selected_index = list(bench._panels.panels).index("Inside")
    bench._panels.wait()
    assert "shrink: energy" in bench._panels.panels["Inside"].tiles.value
    assert ml.replay(bench.log, IMAGE, if_changed="fail").settings == method


@pytest.mark.parametrize("option", ["--term mine.py:swell", "--method mine.py:Swollen"])
def test_batch_redoes_its_masks_when_the_users_code_is_edited_and_only_then(tmp_path, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    ml.write(ml.as_image(IMAGE), "scan.nii")
    (tmp_path / "cases.csv").write_text("image,y,x\nscan.nii,64,64\n")
    sizes, resumed = [], []
    for pressure, jobs in ((0.5, 1), (0.5, 0), (2.0, 0)):
        (tmp_path / "mine.py").write_text(MINE.format(pressure=pressure))
        CliRunner().invoke(
            app, f"batch cases.csv -o out --jobs {jobs} {option}".split(), catch_exceptions=False
        )
        sizes.append(pd.read_csv("out/results.csv").iloc[0].filter(regex="pixels|voxels").item())
        resumed.append(ml.Cohort("out").manifest["resumed"])
    assert resumed == [0, 1, 0] and sizes[0] == sizes[1] < sizes[2]
    CliRunner().invoke(
        app, f"segment scan.nii --seed 64,64 -o m.nii {option}".split(), catch_exceptions=False
    )
    assert ml.read("m.nii").sum() == sizes[2]


@pytest.mark.parametrize(
    "helper",
    [
        "class h:\n    def __init__(self): self.w = NUMBER",
        "import functools\n@functools.cache\ndef h(): return NUMBER",
        "import numpy\nh = numpy.vectorize(lambda x: x * NUMBER)",
        "import types\nh = types.SimpleNamespace(w=NUMBER)",
        "import scipy.stats\nh = scipy.stats.norm(NUMBER, 1)",
        "import morphlab\nh = morphlab.Bayes(closing=NUMBER)",
        "import pathlib\nh = pathlib.Path('NUMBER')",
    ],
)
def test_an_edit_to_any_kind_of_helper_changes_the_hash(helper, tmp_path):
    hashes = []
    for number in "112":
        (file := tmp_path / "own.py").write_text(
            f"{helper}\ndef f(state): return h".replace("NUMBER", number)
        )
        hashes.append(plugins.digest(plugins.imported(f"{file}:f")))
    assert hashes[0] == hashes[1] != hashes[2]
