"""Make the README's picture of the workbench, on built-in data: python tests/screenshot.py"""

import io
import tempfile
from pathlib import Path

from lab import notebook
from PIL import Image

PICTURE = Path(__file__).parents[1] / "docs" / "workbench.png"
CELL = """
import numpy as np, morphlab as ml
heart = ml.phantoms.heart_mr_stack()
(bench := ml.Workbench(heart.image))
"""
MARGIN = 12


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        notebook(folder, CELL, width=1300, height=1000, scale=1.5) as lab,
    ):
        lab.run()
        page, shape = lab.page, lab.python("heart.image.shape[1:]")
        z = lab.python("int(heart.center[0])")
        lab.python(f"setattr(bench, 'plane', {z})")
        for part, name in (("rv", "Right ventricle"), ("lv", "Left ventricle")):
            page.get_by_title("Rename").click()
            with lab.answered():
                page.keyboard.type(f"{name}\n")
            place = lab.python(f"np.argwhere(heart.parts['{part}'].values[{z}]).mean(axis=0).tolist()")
            with lab.answered():
                page.mouse.click(*lab.at(*place, shape))
            held = lab.python(f"np.flatnonzero(heart.parts['{part}'].any(['y', 'x'])).tolist()")
            for end, where in (("apex", held[0]), ("base", held[-1])):
                lab.python(f"bench.session.mark('{end}', {where})")
            lab.press("propagate")
            page.get_by_text("more slices").wait_for()
            if part == "rv":
                with lab.answered():
                    page.get_by_title("Add a structure").click()
        lab.tab("3D")
        page.get_by_text("Drag to turn").wait_for()
        page.locator(".ml-side canvas").first.wait_for()
        page.mouse.move(*lab.at(62, 80, shape))
        page.locator(".ml-canvas").press("+")
        page.locator(".ml-canvas").press("+")
        page.locator(".ml-canvas").blur()
        page.wait_for_timeout(4000)  # k3d tells nobody when it has drawn
        box = page.locator(".ml-bench").bounding_box()
        shot = Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB")
    framed = Image.new("RGB", (shot.width + 2 * MARGIN, shot.height + 2 * MARGIN), "white")
    framed.paste(shot, (MARGIN, MARGIN))
    framed.save(PICTURE, optimize=True)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
