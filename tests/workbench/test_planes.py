"""Three planes, boxes and many objects; and that no click takes work away without a word."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from driver import Driver
from PIL import Image

import morphlab as ml
from morphlab.image import build_image, grid_of
from morphlab.workbench.orientation import display
from morphlab.workbench.widgets import canvas

Z, Y, X = np.indices((48, 64, 72))
EGG = ((Z - 24) / 15) ** 2 + ((Y - 30) / 18) ** 2 + ((X - 36) / 22) ** 2 < 1
VOLUME = ml.as_image(100 + 60 * EGG + np.random.default_rng(0).normal(0, 8, EGG.shape), "zyx", 1)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("tool", ["seed", "box", "polygon"])
def test_each_tool_in_each_plane_gives_the_solid_in_one_step(axis, tool):
    ui, middle = Driver(VOLUME), (24, 30, 36)
    section = EGG.take(middle[axis], axis)
    cells = np.argwhere(section)
    points = {
        "seed": [np.delete(middle, axis)],
        "box": [cells.min(axis=0) - 2, cells.max(axis=0) + 2],
        "polygon": ml.plot.contours_of(section)[0],
    }[tool]
    scene = ui.do(tool, axis=axis, plane=[24], cross=[30, 36], points=np.array(points).tolist())
    assert ml.compare(ui.bench.result.mask, EGG).dice > 0.93
    assert all(view["structures"][0]["contours"] for view in (ui.canvas.scene, *ui.canvas.scene["across"])), (
        scene
    )
    if tool == "polygon":
        assert np.array_equal(ui.bench.result.mask.values.take(middle[axis], axis), section)
    assert ml.replay(ui.bench.log, VOLUME, if_changed="fail").mask.equals(ui.bench.result.mask)
    done = ui.bench.result.mask
    assert not (ui.do("undo") and ui.bench.result.mask.any())
    assert ui.do("redo") and ui.bench.result.mask.equals(done)


def test_a_stroke_in_the_coronal_plane_corrects_the_solid():
    dented = EGG & ((Z - 24) ** 2 + (Y - 30) ** 2 + (X - 56) ** 2 > 9**2)
    ui = Driver(VOLUME, start=dented)
    ui.do("include", axis=1, plane=[24], cross=[30, 36], points=[[21, 52], [27.4, 53]])
    mask = ui.bench.result.mask.values
    assert (mask & EGG & ~dented).sum() > 0.6 * (EGG & ~dented).sum() and (mask >= dented).all()
    assert np.array_equal(ml.Session.open(ui.bench.log, VOLUME).result.mask, mask)


def test_the_planes_share_the_crosshair():
    ui = Driver(VOLUME, log=False)
    ui.do("go", plane=[5], cross=[7, 99])
    assert ui.canvas.scene["cross"] == [7, 71]
    for pixels, plane in ((ui.pixels(1), VOLUME[:, 7]), (ui.pixels(2), VOLUME[:, :, 71])):
        assert pixels["data"] == plane.values.astype("f").tobytes()


def test_scrolling_finds_its_pixels_sent_and_always_shows_the_right_ones():
    ui, random = Driver(VOLUME, log=False), np.random.default_rng(0)
    sent = []
    ui.canvas.observe(
        lambda change: sent.append(change.new.get("plane") if change.name != "scene" else "scene")
    )
    for z in (5, 6):
        ui.do("go", plane=[z])
    del sent[:]
    ui.do("go", plane=[7])
    assert sent == ["scene", [8]]
    place = np.array([1, 1, 70])
    for step in random.choice([-1, 0, 0, 0, 1], (80, 3)):
        place = (place + step).clip(0, np.subtract(VOLUME.shape, 1))
        ui.do("go", plane=place[:1].tolist(), cross=place[1:].tolist())
        for axis, k in enumerate(place):
            assert ui.pixels(axis)["data"] == VOLUME.values.take(k, axis).astype("f").tobytes()


@pytest.mark.parametrize("rng", range(12))
def test_however_a_scan_is_stored_each_plane_has_its_usual_sides(rng):
    random, affine = np.random.default_rng(rng), np.eye(4)
    affine[:3] = np.column_stack([random.permutation(np.eye(3)) * random.choice([-2, 1], 3), [5, 6, 7]])
    grid = grid_of(build_image(EGG, "zyx", affine, calibrated=True))
    views = [display(grid, axis) for axis in range(3)]
    assert {view["name"]: "".join(view["sides"]) for view in views} == {
        "Axial": "ALPR",
        "Coronal": "SLIR",
        "Sagittal": "SPIA",
    }


def test_a_scan_with_only_a_spacing_has_no_sides():
    assert display(grid_of(VOLUME), 0)["sides"] == []


@pytest.fixture
def pair():
    y, x = np.indices((64, 128))
    truth = (np.hypot(y - 32, x - 32) < 14) + 2 * (np.hypot(y - 32, x - 96) < 14)
    return (truth > 0) + np.random.default_rng(0).normal(0, 0.1, truth.shape), truth


def test_a_click_that_replaces_an_outline_or_takes_pixels_says_so(pair):
    ui = Driver(pair[0])
    assert not ui.do("seed", points=[[32, 32]])["message"][1]
    assert not ui.do("seed", points=[[30, 33]])["message"][1]
    kind, text = ui.do("seed", points=[[32, 96]])["message"]
    assert kind == "undo" and "replaced the outline of Structure 1" in text
    ui.do("add")
    kind, text = ui.do("polygon", points=[[29.5, 90.5], [29.5, 100.5], [33.5, 100.5], [33.5, 90.5]])[
        "message"
    ]
    assert kind == "undo" and "took 40 pixels from Structure 1" in text


def test_shift_adds_a_drawing_and_removal_goes_to_the_neighbour(pair):
    ui = Driver(pair[0])
    for name in "bc":
        ui.bench.session.add(name)
    ui.do("remove", name="c")
    assert ui.bench.session.active == "b"
    for left in (0.5, 20.5):
        ui.do("polygon", points=[[0.5, left], [0.5, left + 5], [5.5, left + 5], [5.5, left]], add=True)
    assert ui.bench.result["b"].mask.sum() == 50
    ui.bench.export("b.png")
    assert np.unique(Image.open("b.png")).tolist() == [0, 255]


def test_each_structure_keeps_one_named_label(pair):
    ui = Driver(pair[0], truth=pair[1])
    assert "with label 2" in ui.do("seed", points=[[32, 96]])["facts"][2]
    assert "Dice 0.000 with label 2" in ui.do("seed", points=[[32, 32]])["facts"]
    ui.tab("Measure").label.value = 1
    assert ui.canvas.scene["facts"][2] > "Dice 0.95"


def test_a_start_is_loaded_over_the_default_log_once(pair):
    image, truth = pair
    ml.Session(image, log=True).seed((32, 32))
    ui = Driver(image, start=truth == 2)
    assert np.array_equal(ui.bench.result.mask, truth == 2) and "Undo" in ui.canvas.scene["message"][1]
    ui.do("through", points=[[14, 96]])
    assert ml.Workbench(image, start=truth == 2).result.mask.equals(ui.bench.result.mask)


def test_a_note_from_reading_is_on_the_screen(pair):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray((50 + 100 * pair[0]).astype(np.uint8)).save("turned.png", exif=exif)
    with pytest.warns(ml.FileNote):
        assert "EXIF" in Driver("turned.png").canvas.scene["message"][1]


def test_the_tabs_name_their_method_and_charts_have_axes(rod):
    ui = Driver(rod.image)
    ui.do("seed", plane=[3], points=[[32, 32]])
    ui.bench.session.configure(rigidity=3, plane=3)
    assert ui.tab("Settings").method.value == "avm, changed"
    assert all("avm, changed" in ui.tab(name).note.value for name in ("Inside", "Compare"))
    assert all(f">{text}</text>" in ui.tab("Measure").numbers.value for text in ("Slice", "Area, mm²"))


def test_no_ejection_fraction_shows_while_marked_slices_are_empty(cine):
    ui = Driver(cine.image, start=cine.truth * (cine.truth.z > 0))
    assert "Ejection" in ui.tab("Measure").numbers.value
    ui.do("apex", plane=[0, 0]), ui.do("base", plane=[0, 4])
    assert "Ejection" not in ui.tab("Measure").numbers.value


SAMPLES = Path(__file__).with_name("samples")


def test_a_version_1_log_becomes_version_2_at_its_first_new_action_and_keeps_its_history():
    shutil.copytree(SAMPLES, "old")
    session = ml.Session.open("old/log-v1.jsonl")
    before, actions, text = session.result.labels, session.actions, session.log.read_text()
    session.box((3, 4, 4), (3, 28, 28))
    assert json.loads(session.log.read_text().splitlines()[0])["version"] == 2
    assert session.log.read_text().splitlines()[1:-1] == text.splitlines()[1:]
    again = ml.Session.open("old/log-v1.jsonl")
    again.undo()
    assert again.result.labels.equals(before) and again.actions == actions


def test_the_sample_of_version_2_opens_whole():
    session = ml.Session.open(SAMPLES / "log-v2.jsonl")
    assert np.array_equal(session.result.labels, np.load(SAMPLES / "log-v2-labels.npz")["labels"])
    assert {"heart", "section"} <= {action["do"] for action in session.actions}


LEFT, RIGHT = (np.sqrt((Z - 24) ** 2 + (Y - 30) ** 2 + (X - x) ** 2) < 11 for x in (18, 54))
TWO = ml.as_image(100 + 60 * (LEFT | RIGHT) + np.random.default_rng(0).normal(0, 8, EGG.shape), "zyx", 1)


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("first", ["loaded", "axial", "coronal"])
def test_a_click_on_another_solid_adds_it_or_says_that_it_replaced_the_first(first, add):
    ui = Driver(TWO, start=LEFT if first == "loaded" else None)
    if first != "loaded":
        axis = int(first == "coronal")
        ui.do("seed", axis=axis, plane=[24], cross=[30, 18], points=[[(30, 24)[axis], 18]])
    before = ui.bench.result.mask.values
    ui.do("seed", plane=[24], points=[[30, 54]], add=add)
    after = ui.bench.result.mask.values
    assert ml.compare(after & (X > 36), RIGHT).dice > 0.93
    assert np.array_equal(after & (X <= 36), before & add)
    assert (ui.canvas.scene["message"][0] == "undo") != add
    assert np.array_equal(ml.replay(ui.bench.log, TWO, if_changed="fail").mask, after)
    ui.do("undo")
    assert np.array_equal(ui.bench.result.mask, before)


def test_a_propagation_that_drops_a_loaded_piece_says_so():
    ui = Driver(TWO, start=LEFT | RIGHT)
    ui.do("seed", plane=[24], points=[[30, 18]])
    kind, text = ui.canvas.scene["message"]
    assert kind == "undo" and f"dropped {RIGHT.sum() - RIGHT[24].sum():,} voxels" in text


def test_an_earlier_start_is_loaded_again_after_another(pair):
    image, truth = pair
    for label in (1, 2, 1):
        session = ml.Session(image, log=True, start=truth == label)
        assert np.array_equal(session.result.mask, truth == label)
        session.through((15, 64 * label - 32))


def test_an_emptied_structure_forgets_its_label(pair):
    ui = Driver(pair[0], truth=pair[1])
    ui.do("seed", points=[[32, 96]]), ui.do("undo")
    assert "with label 1" in ui.do("seed", points=[[32, 32]])["facts"][2]


def test_own_terms_are_compared_and_never_dropped_in_silence(pair):
    def made(level):
        def bright(state):
            return ml.terms.Interior((level - state.grey) / 64)

        return ml.AVM.paper(terms=[bright])

    first, second = made(20), made(250)
    ui = Driver(pair[0], method=first)
    ui.do("seed", points=[[32, 32]], radius=5)
    masks = [ml.segment(pair[0], ml.Disc((32, 32), 5), method).mask.values for method in (first, second)]
    assert np.array_equal(ui.bench.result.mask, masks[0]) and not np.array_equal(*masks)
    compare = ui.tab("Compare")
    assert "avm-paper, changed" in compare.note.value and "<path" in compare.tiles["your settings"].value
    ui.tab("Settings").method.value = "gvf"
    assert ui.canvas.scene["message"] == ["undo", "Now using gvf, without your terms."]


def test_an_unknown_ending_lists_tables_and_meshes_too(pair):
    with pytest.raises(ml.InputError, match=r"\.nii\.gz.*\.csv.*\.stl"):
        ml.Workbench(pair[0], start=pair[1], log=False).export("table.xlsx")


def test_slow_work_tells_the_browser_that_it_goes_on(pair, monkeypatch):
    ui, heard = Driver(pair[0]), threading.Event()
    monkeypatch.setattr(canvas, "SLOW", 0)
    monkeypatch.setattr(ui.canvas, "send", lambda _: heard.set())
    monkeypatch.setattr(ui.bench.controller, "handle", lambda _: heard.wait(60))
    ui.do("seed")
    assert heard.is_set()
