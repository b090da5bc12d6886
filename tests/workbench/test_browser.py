"""One sitting in real JupyterLab. The steps share a page, because one takes so long to start."""

from pathlib import Path

import numpy as np
import pytest
from lab import KERNEL, notebook

import morphlab as ml

pytestmark = pytest.mark.browser
SHAPE = (64, 64)
CELL = """
import threading
import morphlab as ml
from morphlab.workbench import compute

def gated(*arguments, real=compute.propagated, **options):
    for found in real(*arguments, **options):
        yield found
        gate.wait(300)

gate, compute.propagated = threading.Event(), gated  # propagation is too quick to catch otherwise
bench = ml.Workbench("rod.nii", log="rod.jsonl")
bench
"""
PIXEL = """([name, x, y]) => {
    const canvas = document.querySelector(name), box = canvas.getBoundingClientRect();
    return [...canvas.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data];
}"""

PREPARED = f"""() => {KERNEL}.iopubMessage.connect((_, message) => {{
    if (message.content.data?.content?.prepared) setTimeout(() => (window.prepared = true));
}})"""


@pytest.fixture
def lab(rod):
    ml.write(rod.image, "rod.nii")
    with notebook(Path.cwd(), CELL) as lab:
        lab.run()
        yield lab


def test_a_sitting_from_the_first_click_to_a_restart(lab, rod, cine):
    look(lab, rod)
    seed_correct_and_undo(lab)
    propagate_and_stop(lab)
    draw_another_structure(lab)
    open_the_tabs_and_export(lab)
    restart_and_resume(lab)
    assert np.array_equal(
        ml.replay("rod.jsonl", if_changed="fail").labels, ml.read(next(Path().glob("mask-*")))
    )
    get_an_ejection_fraction_as_the_readme_says(lab, cine)
    assert lab.outside == []
    assert [error for error in lab.errors if "blob:" in error] == []  # where anywidget loads our script from


def painted(lab, y, x):
    return lab.page.evaluate(PIXEL, [".ml-overlay", *lab.at(y, x, SHAPE)])[3] > 0


def drag(lab, start, end, button="left"):
    lab.page.mouse.move(*lab.at(*start, SHAPE))
    lab.page.mouse.down(button=button)
    lab.page.mouse.move(*lab.at(*end, SHAPE), steps=4)
    lab.page.mouse.up(button=button)


def look(lab, rod):
    page, readout = lab.page, lab.page.locator(".ml-readout")

    def under_pointer(y, x):
        page.mouse.move(*lab.at(y, x, SHAPE))
        return readout.text_content()

    assert under_pointer(20, 41) == f"y 20  x 41  value {rod.image.values[4, 20, 41]}"
    with lab.answered():
        page.mouse.wheel(0, 100)
    assert readout.text_content() == f"y 20  x 41  value {rod.image.values[3, 20, 41]}"
    centre = [".ml-scan", *lab.at(32, 32, SHAPE)]
    bright = page.evaluate(PIXEL, centre)
    drag(lab, (20, 20), (40, 20), "right")
    assert page.evaluate(PIXEL, centre)[0] < bright[0]
    drag(lab, (20, 20), (20, 30), "middle")
    assert under_pointer(20, 41).startswith("y 20  x 31 ")
    page.keyboard.press("+")
    assert under_pointer(30, 41).startswith("y 28  x 31 ")
    page.keyboard.press("c")
    assert page.evaluate(PIXEL, centre) == [255] * 4  # the rod is brighter than soft tissue
    for key in "xmrs":  # in a notebook, these would cut the cell and change its type
        page.keyboard.press(key)
    assert page.evaluate(PIXEL, centre) == bright
    page.keyboard.press("v")
    assert page.locator(".ml-title").text_content() == "flipped"
    page.keyboard.press("r")
    assert under_pointer(20, 41).startswith("y 20  x 41 ") and not page.locator(".ml-title").text_content()


def seed_correct_and_undo(lab):
    assert not painted(lab, 32, 25)
    lab.page.evaluate(PREPARED)
    lab.page.mouse.move(*lab.at(32, 32, SHAPE))
    lab.page.mouse.down()
    lab.wait("window.prepared")
    # The page reads the pixel as the release ends, before any answer can have come.
    lab.page.evaluate(
        f"at => addEventListener('pointerup', () => (window.early = ({PIXEL})(at)), {{ once: true }})",
        [".ml-overlay", *lab.at(32, 25, SHAPE)],
    )
    with lab.answered():
        lab.page.mouse.up()
    assert lab.page.evaluate("early")[3] > 0
    assert painted(lab, 32, 25) and not painted(lab, 15, 32)
    lab.page.keyboard.press("b")
    with lab.answered():
        lab.page.mouse.click(*lab.at(12, 32, SHAPE))
    assert painted(lab, 15, 32)
    with lab.answered():
        lab.page.keyboard.press("Control+z")
    assert not painted(lab, 15, 32)
    lab.page.locator("[data-id=exclude]").click()
    with lab.answered():
        drag(lab, (32, 50), (32, 41))
    assert lab.python("bench.result.mask.values[3, 32, [32, 42]].tolist()") == [True, False]


def propagate_and_stop(lab):
    lab.press("propagate")
    lab.wait("document.querySelector('.ml-working')")
    lab.press("propagate")  # it now reads Stop
    lab.python("gate.set()")
    lab.page.get_by_text("Stopped, and kept").wait_for()
    assert lab.python("len(bench.result.planes)") in (2, 3)
    lab.press("propagate")
    lab.page.get_by_text("Found 7 more slices").wait_for()


def draw_another_structure(lab):
    with lab.answered():
        lab.page.get_by_title("Add a structure").click()
    lab.page.get_by_title("Rename").click()
    lab.page.keyboard.type("first")
    lab.page.get_by_title("Add a structure").click(delay=300)  # without Enter, and it still counts
    lab.page.get_by_text("Structure 3").wait_for()
    lab.page.get_by_title("Rename").click()
    lab.page.keyboard.type("<b>box</b>")
    with lab.answered():
        lab.page.mouse.click(*lab.at(32, 32, SHAPE))  # it ends the typing, and seeds nothing
    assert lab.python("[a['do'] for a in bench.session.actions[-3:]]") == ["rename", "add", "rename"]
    lab.page.keyboard.press("d")
    for corner in [(49.5, 4.5), (49.5, 14.5), (59.5, 14.5), (59.5, 4.5)]:
        lab.page.mouse.click(*lab.at(*corner, SHAPE))
        for key in ("h", "ArrowUp", "d"):  # panning keeps the corners, and they stay in their slice
            lab.page.keyboard.press(key)
    assert lab.python("bench.plane") == [3]
    with lab.answered():
        lab.page.keyboard.press("Enter")
    assert lab.page.locator(".ml-facts").text_content().startswith("100 mm²")
    lab.page.locator(".ml-table th", has_text="<b>box</b>").wait_for()


def open_the_tabs_and_export(lab):
    lab.tab("3D")
    lab.page.locator(".ml-side canvas").first.wait_for()
    lab.tab("Files")
    lab.page.get_by_role("button", name="Save mask").click()
    lab.page.get_by_text("Saved mask-").wait_for()
    assert np.array_equal(
        ml.read(next(Path().glob("mask-*"))), lab.python("bench.result.labels.values.tolist()")
    )


def restart_and_resume(lab):
    lab.page.evaluate(f"{KERNEL}.restart()")
    lab.wait(f"{KERNEL}.status === 'idle'")
    lab.page.locator("[data-id=undo]").click()  # on the old canvas, which can save nothing
    lab.page.get_by_text("Not saved").wait_for()
    lab.run()
    lab.page.get_by_text("Resumed your work").wait_for()
    assert painted(lab, 32, 25) and painted(lab, 55, 10)
    lab.press("undo")
    assert not painted(lab, 55, 10)
    lab.press("redo")
    with lab.answered():
        lab.page.keyboard.press("Backspace")  # a Mac's delete key
    assert not painted(lab, 55, 10)
    lab.press("undo")


def get_an_ejection_fraction_as_the_readme_says(lab, cine):
    ml.write(cine.image, "cine.nii")
    lab.python("bench.open('cine.nii') and None")
    lab.page.get_by_label("Propagate through").wait_for()
    with lab.answered():
        lab.page.mouse.click(*lab.at(32, 32, SHAPE))
    lab.python("gate.set()")
    for key in ("ArrowUp", "[", "ArrowDown", "ArrowDown", "]"):
        with lab.answered():
            lab.page.keyboard.press(key)
    lab.page.keyboard.press("p")
    lab.page.get_by_text("Found 8 more slices").wait_for()
    lab.page.get_by_text("Ejection fraction").first.wait_for()
