"""The widgets, driven by the messages that the browser would send."""

import gc
import json
import signal
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import papermill
import pytest
import trimesh
from driver import Driver

import morphlab as ml
from morphlab.data.registry import shipped
from morphlab.methods import METHODS
from morphlab.workbench import compute
from morphlab.workbench.widgets.opener import Opener


@pytest.fixture
def ui(rod):
    driver = Driver(rod.image, truth=rod.truth)
    driver.do("seed", plane=[3], points=[[32, 32]])
    return driver


def test_a_click_draws_the_boundary_with_its_dice(ui, rod):
    [contour] = ui.canvas.scene["structures"][0]["contours"]
    assert np.hypot(*(np.frombuffer(contour, "<f4").reshape(-1, 2) - 32).T) == pytest.approx(14, abs=1.5)
    dice = ml.compare(ui.bench.result.mask[3], rod.truth[3]).dice
    assert f"Dice {dice:.3f}" in ui.canvas.scene["facts"]


@pytest.mark.parametrize(
    "kind", ["float64", "bool", ">u2", "int64", "colour", "five channels", "transposed", "nan"]
)
def test_any_image_is_shown_with_its_values(rod, kind):
    values = shown = rod.image.values[3].astype(float)
    if kind == "colour":
        image = shown = np.dstack([values // 4] * 3).astype(np.uint8)
    elif kind == "five channels":
        image = ml.as_image(np.dstack([values] * 5), "yxc")
    elif kind == "transposed":
        image = ml.as_image(values.T, "xy")
    elif kind == "nan":
        image, values[0] = values, np.nan
    else:
        image = shown = values > 550 if kind == "bool" else values.astype(kind)
    ui = Driver(image, log=False)
    pixels = ui.pixels()
    assert np.array_equal(np.frombuffer(pixels["data"], pixels["type"]), shown.ravel(), equal_nan=True)
    assert ui.do("seed", points=[[32, 32]])["structures"][0]["contours"]
    json.dumps(ui.canvas.setup, allow_nan=False)
    assert "Pixels" in ui.tab("Measure").numbers.value


def test_a_press_changes_nothing_and_spares_the_click_its_work(ui, monkeypatch):
    log = ui.bench.log.read_bytes()
    sent = []
    monkeypatch.setattr(ui.canvas, "send", lambda *message: sent.append(message))
    ui.do("prepare", plane=[5], points=[[30, 30]], id="a")
    assert ui.bench.log.read_bytes() == log and len(ui.bench.session.actions) == 1
    with monkeypatch.context() as patch:
        patch.setattr(compute, "segmented", None)
        [shown] = ui.do("seed", plane=[5], points=[[30, 30]])["structures"]
    assert ({"prepared": "a", "name": shown["name"], "plane": [5]}, shown["contours"]) in sent
    assert ml.replay(ui.bench.log, ui.bench.session.image, if_changed="fail").mask[5].any()


def test_a_nudge_of_the_connection_sends_nothing_back(ui):
    scene = ui.do("undo")
    assert ui.do("nudge", plane=[0]) is scene and scene["message"][1]


def test_undo_goes_to_the_slice_that_it_changes(ui, rod):
    ui.do("polygon", plane=[6], points=[[5, 5], [5, 20], [20, 20]])
    ui.do("go", plane=[0])
    assert ui.do("undo")["message"] == ["info", "Undid the polygon."]
    assert ui.pixels()["data"] == rod.image.values[6].tobytes()


def test_the_next_boundary_goes_round_the_candidates_and_replays():
    heart = ml.data.example("heart-mr")
    ui = Driver(heart)
    ui.do("seed", points=[heart.center])
    first = ui.bench.result
    assert ui.do("next")["message"][1].startswith("Boundary 2 of")
    assert ui.bench.result.mask.equals(ml.segment(heart.image, ml.Point(heart.center), candidate=1).mask)
    assert ml.replay(ui.bench.log, if_changed="fail").mask.equals(ui.bench.result.mask)
    other = ui.bench.result
    y, x = other.contours[0][0]
    ui.do("through", points=[[y + 1, x + 1]])
    assert (
        ml.compare(ui.bench.result.mask, other.mask).dice > ml.compare(ui.bench.result.mask, first.mask).dice
    )
    ui.do("undo")
    ui.do("next", step=-1)
    assert ui.bench.result.mask.equals(first.mask)


def test_an_error_in_a_handler_is_shown_and_loses_nothing(ui, monkeypatch):
    before = ui.bench.result.mask
    assert ui.do("through", plane=[0], points=[[5, 5]])["message"][0] == "error"
    monkeypatch.setattr(compute, "segmented", lambda *_: 1 / 0)
    monkeypatch.setattr(compute, "propagated", lambda *_, **__: 1 / 0)
    for gesture in ("seed", "propagate"):
        kind, text = ui.do(gesture, plane=[3], points=[[5, 5]])["message"]
        assert kind == "error" and "ZeroDivisionError" in text and ui.canvas.scene["working"] is None
    assert (
        ui.bench.result.mask.equals(before) and ml.Session.open(ui.bench.log, ui.bench.session.image).actions
    )


def test_the_viewer_answers_while_propagating_and_stop_keeps_what_was_found(ui, monkeypatch):
    reached, go_on, real = threading.Event(), threading.Event(), compute.propagated

    def gated(*arguments, **options):
        for found in real(*arguments, **options):
            yield found
            reached.set()
            assert go_on.wait(60)

    monkeypatch.setattr(compute, "propagated", gated)
    ui.do("propagate", wait=False)
    assert reached.wait(60)
    assert ui.do("go", plane=[1], wait=False)["working"] == 1
    assert "still running" in ui.do("undo", wait=False)["message"][1]
    ui.do("stop", wait=False)
    go_on.set()
    assert len(ui.bench.result.planes) == 3
    assert ui.canvas.scene["message"][1] == "Stopped, and kept 2 more slices."


def test_least_sure_visits_each_slice_once(ui):
    ui.do("propagate")
    ranked = ui.bench.session.state.structure("Structure 1").doubtful()
    assert [tuple(ui.do("doubt")["plane"]) for _ in range(len(ranked) + 1)] == [*ranked, ranked[0]]


def test_an_edit_updates_the_measurements_and_the_mesh(ui):
    ui.do("propagate")
    for _ in range(2):
        volume = ml.measure(ui.bench.result).volume_ml[0]
        assert f"<td>{volume:.1f}</td>" in ui.tab("Measure").numbers.value
        [shown] = ui.tab("3D").plot.objects
        assert trimesh.Trimesh(shown.vertices, shown.indices).volume / 1000 == pytest.approx(volume, rel=0.02)
        ui.do("polygon", plane=[3], points=[[5, 5], [5, 60], [60, 60], [60, 5]])


def test_a_cine_shows_its_ejection_fraction(cine):
    ui = Driver(cine.image, start=cine.truth)
    fraction = ml.cardiac_function(cine.truth).ejection_fraction[0]
    assert f"Ejection fraction, %</td><td>{fraction:.1f}<" in ui.tab("Measure").numbers.value
    assert len(ui.tab("3D").plot.objects) == 1
    for z in range(4):
        ui.do("clear", plane=[1, z])
    assert "Ejection" not in ui.tab("Measure").numbers.value


def test_names_stay_text(ui):
    ui.do("rename", name="Structure 1", to="<img src=x>")
    table = ui.tab("Measure").numbers.value
    assert "&lt;img src=x&gt;" in table and "<img" not in table


def test_the_inside_of_a_model_can_be_scrubbed(ui):
    ui.bench.session.configure("metamorphs-paper", 3)
    panel = ui.tab("Inside")
    panel.slider.value = 2
    for caption in (
        "step 2",
        "density",
        "Probability map",
        "Region of interest",
        "Edges",
        "Shape image",
        "FFD",
    ):
        assert caption in panel.tiles.value
    assert ui.canvas.scene["ghost"]
    ui.tab("Measure")
    assert not ui.canvas.scene["ghost"]


def test_settings_change_the_result_and_follow_undo(ui):
    panel = ui.tab("Settings")
    panel.method.value = "avm-paper"
    full = ui.bench.result.mask.sum()
    panel.fields["max_iterations",].value = 1
    assert ui.bench.result.mask.sum() < full / 2
    panel.fields["rigidity",].value = -1
    assert ui.canvas.scene["message"][0] == "error" and panel.fields["rigidity",].value > 0
    ui.do("undo")
    assert ui.tab("Settings").method.value == "avm-paper" and len(ui.bench.session.actions) == 2


def test_every_method_is_compared_and_can_be_chosen(ui, rod):
    ui.do("seed", points=[[32, 32]], radius=8)
    for name in METHODS:
        panel = ui.tab("Compare")
        expected = ml.segment(rod.image[3], ml.Disc((32, 32), 8), name).mask
        assert f"Dice {ml.compare(expected, rod.truth[3]).dice:.3f}" in panel.tiles[name].value
        panel.buttons[name].click()
        assert np.array_equal(ui.bench.result.mask[3], expected)
        assert "Model, step" in ui.tab("Inside").tiles.value
        assert ui.tab("Settings").method.value == name


def test_exports_ask_before_replacing_a_file_and_a_double_click_does_not_answer(ui):
    ui.do("propagate")
    panel = ui.tab("Files")
    mask, mesh, table = (Path(panel.names[kind].value) for kind in ("mask", "mesh", "table"))
    mesh.write_text("mine")
    for kind in ("mask", "table", "mesh", "mesh"):
        panel.buttons[kind].click()
    assert np.array_equal(ml.read(mask), ui.bench.result.mask)
    assert "volume_ml" in table.read_text() and "dice" in table.read_text() and mesh.read_text() == "mine"
    panel.replace.click()
    assert trimesh.load(mesh).is_watertight
    assert Driver(ui.bench.session.image + 1).tab("Files").names["mask"].value != mask.name


@pytest.mark.parametrize(("kind", "advice"), [("table", ".csv"), ("mesh", ".stl")])
def test_a_wrong_ending_gets_the_advice_of_its_own_kind(ui, kind, advice):
    panel = ui.tab("Files")
    panel.names[kind].value = "mine.txt"
    panel.buttons[kind].click()
    assert advice in panel.message.value and ".nii" not in panel.message.value


def test_with_no_image_it_opens_a_file_or_an_example_and_lets_go_of_the_last(rod):
    Path("scans").mkdir()
    ml.write(rod.image, "scans/rod.nii")
    bench = ml.Workbench()
    assert "ml-opener" in bench.widget.children[0]._dom_classes
    opener = Opener(bench.open)
    opener.path.value = "<b>.nii"
    opener.buttons[1].click()
    assert "&lt;b&gt;.nii does not exist" in opener.message.value
    for label in ("scans/", "rod.nii"):
        opener.entries.label = label
    opener.buttons[1].click()
    bench.session.seed((3, 32, 32))
    assert ml.Workbench(log=bench.log).result.mask.equals(bench.result.mask)
    bench._panels.wait()
    bench._warming.join()
    last = weakref.ref(bench.session)
    opener.example.value = "heart-mr"
    opener.buttons[0].click()
    gc.collect()
    assert bench.session.leading == () and bench.widget.children[0].scene["truth"] and last() is None


KILLED = """
import gc, os, signal, numba, morphlab as ml

def kernels():
    return sum(len(k.overloads) for k in gc.get_objects() if type(k) is numba.core.registry.CPUDispatcher)

heart = ml.data.example("heart-mr")
bench = ml.Workbench(heart, log="a.jsonl")
bench.widget
bench._warming.join()
ready = kernels()
bench.controller.handle({"do": "seed", "points": [heart.center]})
print(kernels() - ready, int(bench.result.mask.sum()), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_the_first_click_compiles_nothing_and_survives_a_kill():
    ran = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, text=True)
    assert ran.returncode == -signal.SIGKILL, ran.stderr
    compiled, pixels = map(int, ran.stdout.split())
    assert compiled == 0 and ml.replay("a.jsonl", if_changed="fail").mask.sum() == pixels > 0


def run_headless(name, **parameters):
    done = papermill.execute_notebook(
        shipped("notebooks") / name, "done.ipynb", parameters, progress_bar=False
    )
    return [output for cell in done.cells for output in cell.get("outputs", [])]


def test_the_tour_runs_headless_with_a_still_picture():
    outputs = run_headless("tour.ipynb")
    kinds = {kind for output in outputs for kind in output.get("data", ())}
    assert "image/png" in kinds and not any("widget" in kind for kind in kinds)
    assert any("same mask: True" in output.get("text", "") for output in outputs)
    assert ml.compare(ml.read("tour-mask.nii.gz"), ml.data.example("heart-mr-stack").truth).dice > 0.85
    assert trimesh.load("tour-mesh.stl").is_watertight


def test_a_log_replays_under_papermill(ui, rod):
    ui.do("through", points=[[15, 32]])
    ui.do("propagate")
    ml.write(rod.image, "rod.nii")
    run_headless("replay.ipynb", log=str(ui.bench.log), image="rod.nii", if_changed="fail")
    assert np.array_equal(ml.read("replayed.nii.gz"), ui.bench.result.mask)


def test_propagation_starts_from_the_seed_when_the_slice_in_sight_is_empty(ui):
    ui.do("base", plane=[1])
    assert ui.do("apex", plane=[6])["can"]["propagate"]
    assert ui.do("propagate", plane=[6])["message"][1] == "Found 5 more slices."


def test_a_seed_in_nothing_says_that_it_is_probably_wrong():
    ui = Driver(np.random.default_rng(0).normal(size=(96, 96)), log=False)
    ui.do("seed", plane=[], points=[[48, 48]])
    assert "probably wrong" in ui.bench.controller.message[1]
