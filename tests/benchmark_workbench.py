"""Time a click on a 512 x 512 slice, beside a widget that does no work: python tests/benchmark_workbench.py

Times run from the release of the mouse button: until the boundary is drawn on the canvas; until the browser's
next frame, which shows it; and until the kernel has answered, having logged the click. The workbench starts
on a click while the button is down, and draws what it found at the release. So both a held click and an
instant tap are timed. Clicks alternate between the two widgets, in one page and kernel.
"""

import tempfile
from collections import defaultdict
from itertools import product

import numpy as np
from lab import notebook

CLICKS = 25
HOLDS = {"click": 80, "tap": 0}  # milliseconds that the button is down
BENCH = """
import numpy as np, scipy.ndimage, morphlab as ml

heart = ml.phantoms.heart_mr(noise=0)
zoom = 512 / heart.image.shape[0]
values = scipy.ndimage.zoom(heart.image.values, zoom, order=1)
values += np.random.default_rng(0).normal(0, 8, (512, 512))
bench = ml.Workbench(ml.as_image(values.astype(np.int16), spacing=0.45))
bench
"""
IDLE = '''
import anywidget, traitlets

class Idle(anywidget.AnyWidget):
    _esm = """export default { render({ model, el }) {
        const canvas = document.createElement("canvas");
        Object.assign(canvas, { width: 512, height: 512, className: "no-work" });
        canvas.onpointerup = (event) => model.send([event.offsetX, event.offsetY]);
        model.on("change:answer", () => {
            const context = canvas.getContext("2d"), [x, y, count] = model.get("answer");
            context.clearRect(0, 0, 512, 512);
            context.strokeRect(x - 40, y - 40, 80, 80);
            canvas.dataset.drawn = count;
        });
        el.append(canvas);
    } }"""
    answer = traitlets.List([0, 0, 0]).tag(sync=True)

idle = Idle()
idle.on_msg(lambda widget, place, _: setattr(widget, "answer", [*place, widget.answer[2] + 1]))
idle
'''
VOLUME = """
z, y, x = np.ogrid[-150:150, -256:256, -256:256]
volume = values.astype(np.int16) + (z + 150).astype(np.int16)
solid = y**2 + x**2 < 120**2 - z**2
bench.open(ml.as_image(volume, "zyx", 0.8), start=solid)
"""
WATCH = """([name, event]) => {
    const node = document.querySelector(name), before = { ...node.dataset };
    let start, first;
    node.addEventListener(event, () => (start = performance.now()), { capture: true, once: true });
    window.timed = new Promise((resolve, reject) => {
        setTimeout(() => reject(new Error(`${name} did not answer`)), 30000);
        const observer = new MutationObserver(() => {
            const answered = node.dataset.drawn !== before.drawn, now = performance.now() - start;
            if (!answered && node.dataset.outlined === before.outlined) return;
            first ??= new Promise(requestAnimationFrame).then(() => [now, performance.now() - start]);
            if (answered) observer.disconnect(), first.then((times) => resolve([...times, now]));
        });
        observer.observe(node, { attributeFilter: ["data-drawn", "data-outlined"] });
    });
}"""


def main():
    with tempfile.TemporaryDirectory() as folder, notebook(folder, BENCH, IDLE, VOLUME, height=2100) as lab:
        lab.run(0), lab.run(1)
        page, times = lab.page, defaultdict(list)
        idle = page.locator(".no-work").bounding_box()
        centre = np.array(lab.python("[zoom * float(place) for place in heart.center]"))
        page.wait_for_timeout(2000)
        for y, x in centre + np.random.default_rng(0).uniform(-12, 12, (CLICKS, 2)):
            places = {".ml-canvas": lab.at(y, x, (512, 512)), ".no-work": (idle["x"] + x, idle["y"] + y)}
            for (kind, hold), (name, place) in product(HOLDS.items(), places.items()):
                page.evaluate(WATCH, [name, "pointerup"])
                page.mouse.click(*place, delay=hold)
                times[kind, name].append(page.evaluate("timed"))
                page.wait_for_timeout(400)  # the measurements follow, as they would between a user's clicks
        assert lab.python("len(bench.session.actions)") == CLICKS * len(HOLDS)
        truth = "scipy.ndimage.zoom(heart.truth.values, zoom, order=0)"
        print(f"Dice of the last click: {lab.python(f'ml.compare(bench.result.mask, {truth}).dice'):.3f}")
        lab.run(2)
        page.get_by_text("Across x").wait_for()
        page.wait_for_timeout(4000)
        for axis, turn in product(range(3), range(CLICKS)):
            page.locator(".ml-stage").nth(axis).hover()
            page.evaluate(WATCH, [".ml-canvas", "wheel"])
            page.mouse.wheel(0, 100 if turn % 8 < 5 else -100)
            times["scroll", axis].append(page.evaluate("timed"))
            page.wait_for_timeout(100)
    rows = {"first click": times["click", ".ml-canvas"][0]}
    for kind in HOLDS:
        ours, idle = (np.median(times[kind, name], axis=0) for name in places)
        rows |= {f"{kind}: no work": idle, f"{kind}: workbench": ours, f"{kind}: ratio": ours / idle}
    for axis, dim in enumerate("zyx"):
        ours = np.median(times["scroll", axis], axis=0)
        rows |= {f"scroll {dim}": ours, f"scroll {dim}: ratio": ours / rows["tap: no work"]}
    print(f"{f'Medians of {CLICKS}, ms':20}{'drawn':>8}{'shown':>8}{'answered':>10}")
    for name, (drawn, shown, answered) in rows.items():
        print(f"{name:20}{drawn:8.2f}{shown:8.2f}{answered:10.2f}")


if __name__ == "__main__":
    main()
