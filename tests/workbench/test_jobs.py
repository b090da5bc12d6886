"""Whole jobs in real JupyterLab, as a newcomer would do them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lab import notebook

import morphlab as ml
from morphlab.image import build_image
from morphlab.reproduce import pages

pytestmark = pytest.mark.browser


def opened(path, **options):
    return notebook(Path.cwd(), f"import morphlab as ml\n(bench := ml.Workbench({path!r}))", **options)


def save(lab, kind):
    lab.tab("Files")
    lab.page.get_by_role("button", name=f"Save {kind}").click()
    lab.page.get_by_role("alert").get_by_text("Saved").wait_for()


def test_a_liver_from_one_click_is_corrected_in_the_coronal_view_and_exported():
    z, y, x = np.indices((64, 96, 96))
    body = np.hypot((y - 48) / 40, (x - 48) / 46) < 1
    liver = ((z - 34) / 20) ** 2 + ((y - 46) / 24) ** 2 + ((x - 36) / 22) ** 2 < 1
    lobe = (z - 14) ** 2 + (y - 46) ** 2 + (x - 36) ** 2 < 9**2  # darker, so that it is left out at first
    values = np.select([liver, lobe, body], [110, 10, -90], -1000) + np.random.default_rng(0).normal(
        0, 12, z.shape
    )
    affine = np.array([[2.0, 0, 0, -90], [0, 2, 0, -90], [0, 0, 2, 400], [0, 0, 0, 1]])
    ml.write(build_image(values.astype(np.int16), "zyx", affine, calibrated=True), "ct.nii")
    with opened("ct.nii", width=1280, height=720) as lab:
        lab.run()
        lab.page.get_by_text("Coronal 48").wait_for()
        assert lab.page.locator(".ml-stage").nth(1).locator(".ml-letter").all_text_contents() == list("SLIR")
        lab.page.mouse.click(*lab.at(46, 36, (96, 96)))
        lab.page.get_by_text("more slices").wait_for()
        assert lab.page.locator(".ml-message").bounding_box()["y"] < 720
        assert not lab.python("bool(bench.result.mask[9, 46, 36])")
        lab.page.keyboard.press("i")
        with lab.answered():
            lab.page.mouse.click(*lab.at(63 - 9, 36, (64, 96), axis=1))  # the head is at the top
        save(lab, "mask")
        assert not [error for error in lab.errors if "blob:" in error]
    mask = ml.read(next(Path().glob("mask-*")))
    assert ml.compare(mask, liver | lobe).dice > 0.95 and mask.values[lobe & ~liver].mean() > 0.7


def test_a_heart_goes_from_one_click_to_an_exported_ejection_fraction():
    cine = ml.phantoms.beating_heart_stack(frames=5)
    ml.write(cine.image, "cine.nii")
    with opened("cine.nii") as lab:
        lab.run()
        lab.page.locator("[data-id=heart]").click()
        lab.page.mouse.click(*lab.at(*cine.center[2:], (128, 128)))
        lab.page.get_by_alt_text("Wall thickness by segment").wait_for()
        save(lab, "table")
    row = pd.read_csv(next(Path().glob("measurements-*"))).iloc[0]
    assert row.ejection_fraction == pytest.approx(ml.cardiac_function(cine.truth).ejection_fraction[0], abs=5)


def test_twenty_nuclei_take_a_click_each_and_nothing_covers_them():
    y, x = np.indices((128, 160))
    centres = [(16 + 32 * i, 16 + 32 * j) for i in range(4) for j in range(5)]
    nuclei = sum(np.hypot(y - a, (x - b) / 1.2) < 10 for a, b in centres)
    ml.write(ml.as_image(nuclei + np.random.default_rng(0).normal(0, 0.1, y.shape)), "nuclei.tif")
    with opened("nuclei.tif") as lab:
        lab.run()
        lab.page.locator("[data-id=many]").click()
        for centre in centres:
            with lab.answered():
                lab.page.mouse.click(*lab.at(*centre, y.shape))
        lab.page.locator(".ml-table th", has_text="Structure 20").wait_for()
        chips, stage, table, side = (
            lab.page.locator(f".ml-{n}").bounding_box() for n in ("chips", "stage", "table", "side")
        )
        assert chips["y"] + chips["height"] <= stage["y"] and table["width"] <= side["width"]
        labels = np.array(lab.python("bench.result.labels.values.tolist()"))
    assert [labels[centre] for centre in centres] == list(range(1, 21))
    assert ml.compare(labels > 0, nuclei > 0).dice > 0.95


def test_both_reports_keep_their_pictures_inside_jupyterlab():
    run = Path("runs/builtin/cohort")
    report = ml.Report(out=run)
    cohort = ml.batch(ml.example_cohort(run, patients=1), run / "batch", jobs=0, progress=False)
    report.figure(cohort.bland_altman(), "plot", "A plot.")
    assert "cohort/batch/report.html" in pages.write_index(Path("runs")).read_text()
    with notebook(Path.cwd(), "") as lab:
        for path, count in (("runs/index.html", 1), (f"{run}/batch/report.html", 3)):
            lab.command("docmanager:open", path=path, factory="HTML Viewer")
            pictures = lab.page.locator(".jp-HTMLViewer:visible iframe").content_frame.locator("img")
            pictures.nth(count - 1).scroll_into_view_if_needed()
            assert pictures.evaluate_all("all => all.map(one => one.naturalWidth > 0)") == [True] * count
