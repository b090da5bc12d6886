import hashlib
import re
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pooch
import pydicom
import pytest
from scipy import ndimage

import morphlab as ml
from morphlab.data import public, registry

CONTENT = b"a scan"


def test_every_manifest_is_pinned_and_credited():
    assert len(ml.data.datasets()) == 12
    for dataset in ml.data.datasets().values():
        assert re.fullmatch("[0-9a-f]{40}", dataset.commit)
        assert all([dataset.licence, dataset.citation, dataset.labelled_by, dataset.files])
        assert all(re.fullmatch("[0-9a-f]{64}", file["sha256"]) for file in dataset.files.values())


def test_every_case_names_files_of_its_manifest():
    assert len({row["name"] for row in public.rows()}) == len(public.rows())
    for row in public.rows():
        files = ml.data.datasets()[row["dataset"]].files
        for path in filter(None, (row["image"], row["truth"])):
            assert path in files or any(name.startswith(f"{path}/") for name in files)


def test_cases_are_chosen_by_group_and_spread_evenly():
    assert [case.name for case in ml.data.cases(group="phantom-mr", per_group=3)] == ["mr-0", "mr-2", "mr-4"]
    assert [case.group for case in ml.data.cases(per_group=1)] == ml.data.groups()


@pytest.mark.parametrize("name", ["photograph", "abdomen-mr", "head-mr", "cell"])
def test_real_examples_come_from_installed_libraries(name):
    case = ml.data.example(name)
    assert case.truth.values[case.center] if name == "photograph" else case.truth is None
    assert case.source in ("scikit-image", "pydicom", "matplotlib")
    assert case.image.values.std() > 0


def test_one_kind_of_data_never_stands_in_for_the_other():
    for call, cause in [
        (lambda: ml.data.example("liver-ct-volume"), "no example 'liver-ct-volume' in builtin"),
        (lambda: ml.data.example("ct-apex", "public"), "no example 'ct-apex' in public"),
        (lambda: ml.data.cases(group="lv-mr"), "no group 'lv-mr' in builtin"),
        (lambda: ml.data.cases("real"), "'builtin' or 'public'"),
        (lambda: ml.data.cases(per_group=0), "per_group"),
        (lambda: ml.Report().fetch("acdc"), "this is a built-in run"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            call()


def test_spoilt_cases_are_spoilt_by_the_stated_amount():
    case = next(ml.data.cases(group="phantom-shapes"))  # a disc of radius 36
    added = ml.data.noisy(case, 0.1).image - case.image
    assert added.std() == pytest.approx(0.1 * np.ptp(np.percentile(case.image, [0.5, 99.5])), rel=0.03)
    assert np.array_equal(ml.data.noisy(case, 0.1).image, ml.data.noisy(case, 0.1).image)
    moved = ml.data.reseeded(case, offset=0.5, size=0.25)
    assert np.hypot(*(np.array(moved.center) - 63.5)) == pytest.approx(18, abs=2)
    assert moved.radius == pytest.approx(9, abs=0.3)
    slope = ndimage.gaussian_gradient_magnitude(ml.data.faded(case, bearing=90).image.values, 1.5)
    assert slope[95:104, 64].max() < slope[24:33, 64].max() / 3


@pytest.mark.parametrize("outside", [0.1, 0.3])
def test_a_straddling_seed_lies_outside_by_the_stated_share(outside):
    case = ml.data.straddling(ml.data.example("heart-mr"), outside=outside)
    y, x = np.indices(case.image.shape) - np.reshape(case.center, (2, 1, 1))
    assert 1 - case.truth.values[np.hypot(y, x) <= case.radius].mean() == pytest.approx(outside, abs=0.08)


def test_fading_an_edge_keeps_the_next_one():
    case = ml.data.example("heart-mr")
    beyond = ndimage.distance_transform_edt(~case.truth.values) > 8
    np.testing.assert_allclose(ml.data.faded(case).image.values[beyond], case.image.values[beyond], atol=1)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A data set "toy" of one file, a loopback server that has it, and an empty cache."""
    files = {"scans/one.bin": {"upstream": "raw data/1.bin", "sha256": hashlib.sha256(CONTENT).hexdigest()}}
    toy = replace(
        ml.data.datasets()["acdc"], name="toy", licence="CC BY 9", github="a/b", commit="c", files=files
    )
    served = tmp_path / "served/a/b/c/raw data/1.bin"
    served.parent.mkdir(parents=True)
    served.write_bytes(CONTENT)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "served")) as server:
        server.asked, server.file, server.cache = [], served, tmp_path / "cache"
        monkeypatch.setattr(registry, "datasets", lambda training=False: {"toy": toy})
        monkeypatch.setattr(pooch, "os_cache", lambda _: server.cache)
        monkeypatch.setenv("MORPHLAB_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("MORPHLAB_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_with_its_licence_shown(mirror, capsys):
    assert (ml.data.fetch("toy", "scans") / "one.bin").read_bytes() == CONTENT
    assert "Licence: CC BY 9" in capsys.readouterr().err
    assert ml.data.fetch("toy", "scans/one.bin") == mirror.cache / "toy/scans/one.bin"
    assert mirror.asked == ["/a/b/c/raw%20data/1.bin"]


def test_a_damaged_cache_is_mended(mirror):
    ml.data.fetch("toy", "scans/one.bin").write_bytes(b"cut short")
    assert ml.data.fetch("toy", "scans/one.bin").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(Path.unlink, "cannot download"), (lambda f: f.write_bytes(b"other"), "SHA-256 differs")],
)
def test_a_failed_download_leaves_no_file(mirror, spoil, cause):
    spoil(mirror.file)
    with pytest.raises(ml.InputError, match=cause):
        ml.data.fetch("toy")
    assert not [path for path in mirror.cache.rglob("*") if path.is_file()]


def test_a_local_folder_is_checked_and_never_changed(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("MORPHLAB_DATA", str(tmp_path / "mine"))
    with pytest.raises(ml.InputError, match="does not exist"):
        ml.data.fetch("toy")
    file = tmp_path / "mine/toy/scans/one.bin"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"edited")
    with pytest.raises(ml.InputError, match="differs from the published file"):
        ml.data.fetch("toy")
    assert file.read_bytes() == b"edited"
    file.write_bytes(CONTENT)
    assert ml.data.fetch("toy") == tmp_path / "mine/toy"
    assert not mirror.asked


def test_unknown_data_is_refused_before_any_download(mirror):
    for arguments, cause in [(["other"], "choose from toy"), (["toy", "../up"], "no file or folder")]:
        with pytest.raises(ml.InputError, match=cause):
            ml.data.fetch(*arguments)
    assert not mirror.asked


def test_every_public_seed_lies_inside_its_truth(public_data):
    counts = Counter()
    for volumes in (False, True):
        for case in ml.data.cases("public", volumes=volumes):
            counts[volumes] += 1
            plane = case.truth.values[case.center[:-2]]
            outside = np.argwhere(ndimage.binary_dilation(plane) & ~plane)
            assert plane[case.center[-2:]], case
            assert np.hypot(*(outside - case.center[-2:]).T).min() >= case.radius, case
    assert counts == {False: 294, True: 45}


def test_the_cines_contours_lie_on_the_images_that_they_were_drawn_on(public_data):
    case, folder = ml.data.example("beating-heart-stack", "public"), public_data / "sunnybrook-dicom"
    labelled = np.argwhere(case.truth.values.any(axis=(2, 3)))
    assert len(labelled) == 18
    for file in folder.glob("contourfiles/*/i-contours/*.txt"):
        pixels = pydicom.dcmread(folder / f"dicoms/SCD0000101/{int(file.name.split('-')[2])}.dcm").pixel_array
        (index,) = [tuple(i) for i in labelled if np.array_equal(case.image.values[tuple(i)], pixels)]
        x, y = np.loadtxt(file).T
        assert case.truth.values[index].sum() == pytest.approx(
            abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2, rel=0.1
        )
        assert np.argwhere(case.truth.values[index]).mean(axis=0) == pytest.approx(
            (y.mean(), x.mean()), abs=1.5
        )
