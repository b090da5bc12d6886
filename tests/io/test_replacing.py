"""What may be replaced, and what is left when writing fails."""

import subprocess
import sys

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import trimesh
from PIL import Image
from scans import VOLUME, nifti, series

import morphlab as ml
from morphlab.io import write_table

IMAGES = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".mha", ".tif", ".png", ".seg.dcm", ".rtstruct.dcm")
MESHES = (".stl", ".ply", ".obj")
pytestmark = pytest.mark.filterwarnings("ignore:.*carries the patient's")


@pytest.fixture
def scan(tmp_path):
    return ml.read(series(tmp_path / "scan"))


def refused(thing, path, cause):
    before = path.read_bytes()
    with pytest.raises(ml.InputError, match=f"{cause}.*overwrite=True"):
        ml.write(thing, path)
    assert path.read_bytes() == before
    ml.write(thing, path, overwrite=True)
    assert path.read_bytes() != before


@pytest.mark.parametrize("suffix", IMAGES + MESHES)
def test_only_our_own_unedited_file_is_replaced_unasked(scan, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    one, other = (
        trimesh.creation.box([level] * 3) if suffix in MESHES else scan[2] > level for level in (500, 900)
    )
    path.write_bytes(b"someone's work")
    refused(one, path, "not marked")
    first = path.read_bytes()
    ml.write(other, path)
    assert path.read_bytes() != first
    if suffix in MESHES:
        assert len(trimesh.load(path, force="mesh").faces) == len(other.faces)
    if suffix != ".nii.gz":
        path.write_bytes(path.read_bytes()[:-1] + b"?")
        refused(one, path, "was edited")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_an_edit_in_itk_is_noticed_even_if_it_copies_the_mark(scan, tmp_path, suffix):
    ml.write(scan > 900, path := tmp_path / f"a{suffix}")
    edited = sitk.ReadImage(path)
    edited[0, 0, 0] = 5
    sitk.WriteImage(edited, path)
    refused(scan > 900, path, "(was edited|not marked)")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".tif", ".png"])
def test_a_mask_does_not_replace_a_scan_that_we_wrote(scan, tmp_path, suffix):
    for _ in range(2):
        ml.write(scan[0], path := tmp_path / f"a{suffix}")
    refused(scan[0] > 900, path, "holds a scan")
    if suffix == ".png":
        Image.open(path).verify()


def test_masks_of_version_0_1_are_ours_but_its_scans_are_kept(scan, tmp_path):
    stamp = "morphlab 1 dims=zyx unit=mm"
    ml.write(scan > 9, path := nifti(tmp_path / "mask.nii.gz", (VOLUME > 900).astype("u1"), descrip=stamp))
    np.testing.assert_array_equal(nibabel.load(path).dataobj, VOLUME.T > 9)
    refused(scan > 9, nifti(tmp_path / "scan.nii.gz", descrip=stamp), "holds a scan")


def test_tables(scan, tmp_path):
    path = tmp_path / "a.csv"
    for table in (
        ml.measure(scan > 900, scan),
        ml.measure(scan > 9, per_slice=True),
        ml.measure(VOLUME[0] > 9),
    ):
        write_table(table, path)
        ml.write_contours({}, path, like=scan)
    for theirs in (pd.DataFrame({"image": ["a.nii"], "y": 1, "x": 2}), table.assign(comment="checked")):
        theirs.to_csv(path, index=False, lineterminator="\r\n")
        with pytest.raises(ml.InputError, match="not a table of morphlab's"):
            write_table(table, path)
        assert list(pd.read_csv(path)) == list(theirs)
    write_table(table, path, overwrite=True)
    assert list(pd.read_csv(path)) == list(table)


UNDER_A_LIMIT = """
import resource, signal, sys, warnings
from pathlib import Path
import numpy as np, trimesh, morphlab as ml
warnings.simplefilter("ignore")
scan = ml.read("scan")
def save(level, name):
    mask = scan > level
    if name.endswith(".csv"):
        ml.write_contours({"a": [np.argwhere(mask.values)]}, name, like=scan)
    else:
        ml.write(trimesh.creation.box([level] * 3) if name.endswith(("stl", "ply", "obj")) else mask[0], name)
for name in sys.argv[1:]:
    save(500, name)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for name in sys.argv[1:]:
    before = Path(name).read_bytes()
    for limit in (0, len(before) // 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            save(600, name)
        except ml.InputError as error:
            print("cannot write" in str(error) and Path(name).read_bytes() == before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
def test_every_format_fails_on_a_full_disk_with_the_old_file_intact(scan, tmp_path):
    names = [f"a{suffix}" for suffix in (*IMAGES, *MESHES, ".csv")]
    said = subprocess.check_output([sys.executable, "-c", UNDER_A_LIMIT, *names], cwd=tmp_path, text=True)
    assert said.split() == ["True"] * 2 * len(names)
    assert {path.name for path in tmp_path.iterdir()} == {"scan", *names}
