import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from scans import OBLIQUE, VOLUME, dicom, itk_affine, nibabel_affine, nifti, place, series, voxels_apart

import morphlab as ml
from morphlab.image import aligned, grid_of
from morphlab.io import check_writable, write_table
from morphlab.io.atomic import atomic

PLACED = [".nii.gz", ".nrrd", ".mha"]


@pytest.fixture
def image(tmp_path):
    return ml.read(series(tmp_path / "scan"))


@pytest.mark.parametrize("suffix", PLACED)
def test_a_mask_overlays_its_dicom_source_after_a_crop_stride_flip_and_transpose(image, tmp_path, suffix):
    path = tmp_path / f"mask{suffix}"
    ml.write(xr.where(image > 900, 3, 0)[1::2, ::-1, 2:].transpose("x", "z", "y"), path)
    expected = OBLIQUE @ [[1, 0, 0, 2], [0, -1, 0, 5], [0, 0, 2, 1], [0, 0, 0, 1]]
    for seen in (itk_affine, nibabel_affine)[: 2 if "nii" in suffix else 1]:
        assert voxels_apart(expected, seen(path)) < 1e-3
    np.testing.assert_array_equal(ml.read(path), 3 * (VOLUME > 900)[1::2, ::-1, 2:])


CASES = {
    "2D DICOM": lambda folder: ml.read(dicom(folder / "a", VOLUME[0], **place(2))),
    "loop": lambda folder: ml.read(dicom(folder / "a", VOLUME, FrameTime=25, **place(2)))[::2],
    "uncalibrated loop": lambda folder: ml.read(dicom(folder / "a", VOLUME, FrameTime=25)),
    "slice": lambda folder: ml.read(series(folder / "a"))[3],
    "volume of one slice": lambda folder: ml.read(series(folder / "a"))[3:4],
    "2D NIfTI": lambda folder: ml.read(nifti(folder / "a.nii", VOLUME[0])),
    "cine": lambda _: ml.as_image(np.stack([VOLUME, VOLUME // 2]), spacing=(3, 2, 1), frame_time=0.04),
    "plain": lambda _: ml.as_image(VOLUME[0]),
}


@pytest.mark.filterwarnings("ignore::morphlab.io.FileNote")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("suffix", [*PLACED, ".tif"])
def test_masks_read_back_as_they_were(tmp_path, case, suffix):
    mask = CASES[case](tmp_path) > 900
    ml.write(mask, tmp_path / f"mask{suffix}")
    back = ml.read(tmp_path / f"mask{suffix}")
    if (case, suffix) == ("volume of one slice", ".tif"):
        mask = mask[0]
    assert back.dims == mask.dims
    np.testing.assert_array_equal(aligned(back, mask, "it"), mask)
    assert (ml.spacing_of(back) or ()) == pytest.approx(ml.spacing_of(mask) or (), rel=1e-5)
    assert grid_of(back).frame_time == pytest.approx(grid_of(mask).frame_time)


def test_a_tiff_mask_has_no_position_but_must_have_the_spacing(image, tmp_path):
    ml.write(image[:3] > 900, tmp_path / "mask.tif")
    with pytest.raises(ml.InputError, match="its spacing is"):
        aligned(ml.read(tmp_path / "mask.tif"), image[::2], "it")


@pytest.mark.parametrize("suffix", PLACED)
def test_a_slice_across_the_stack_lies_in_place(image, tmp_path, suffix):
    ml.write(image.isel(y=4) > 900, tmp_path / f"a{suffix}")
    expected = OBLIQUE @ [[1, 0, 0, 0], [0, 1, 0, 4], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert voxels_apart(expected, itk_affine(tmp_path / f"a{suffix}"), (5, 1, 7)) < 1e-3
    assert ml.read(tmp_path / f"a{suffix}").dims == ("z", "x")


@pytest.mark.parametrize("suffix", [*PLACED, ".tif", ".png"])
def test_labels_keep_their_values_under_any_name(tmp_path, suffix):
    path = tmp_path / f"Étiquette 1.5{suffix.upper()}"
    ml.write(VOLUME[0].astype(np.int64), path, like=VOLUME[0])
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(ml.read(path), VOLUME[0])


def test_stamp_version_1_still_reads(tmp_path):
    image = ml.read(nifti(tmp_path / "a.nii", VOLUME[:, None], descrip="morphlab 1 dims=tyx unit=pixel"))
    assert image.dims == ("t", "y", "x")
    assert ml.spacing_of(image) is None


def test_a_png_mask_is_visible_and_holds_one_slice(image, tmp_path):
    ml.write(image[2] > 900, tmp_path / "a.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "a.png"), 255 * (VOLUME[2] > 900))
    with pytest.raises(ml.InputError, match="one slice"):
        check_writable(tmp_path / "b.png", image)
    with pytest.raises(ml.InputError, match="whole numbers"):
        ml.write(image[2] / 7, tmp_path / "b.png")
    with pytest.warns(ml.FileNote, match="crop"):
        ml.write(image[2, 1:] > 900, tmp_path / "c.png")


def test_arrays_that_lost_their_place_are_refused(image, tmp_path):
    for lost, cause in [
        (VOLUME, "like="),
        (image + ml.as_image(VOLUME), "like="),
        (image.isel(z=[0, 1, 3]), "not evenly spaced"),
        (image.pad(x=1), "not evenly spaced"),
        (image.roll(x=2, roll_coords=True), "not evenly spaced"),
        (image.max("z"), "position along z"),
        (image.isel(z=2, drop=True), "position along z"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            ml.write(lost, tmp_path / "a.nii")
    with pytest.raises(ml.InputError, match="different grid"):
        ml.write(VOLUME[1:], tmp_path / "a.nii", like=image)
    assert not (tmp_path / "a.nii").exists()


def test_bad_names_are_refused_before_the_work(tmp_path):
    (tmp_path / "folder.nii").mkdir()
    for name, cause in [
        ("a.jpg", r"\.nii\.gz"),
        ("no/a.nii", "does not exist"),
        ("folder.nii", "is a folder"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            check_writable(tmp_path / name)


def test_an_input_is_never_replaced_and_the_message_shows_a_way_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = nifti(tmp_path / "lv.nii.gz")
    before, mask = path.read_bytes(), ml.read(path) > 900
    Path("link.nii.gz").symlink_to(path)
    for name in (path, "link.nii.gz", "./lv.nii.gz"):
        with pytest.raises(ml.InputError, match=r"never replaced.*-2\.nii\.gz, or delete"):
            ml.write(mask, name)
    assert path.read_bytes() == before
    path.unlink()
    ml.write(mask, path)
    ml.write(~mask, path)
    np.testing.assert_array_equal(ml.read(path), ~mask)


def test_a_slice_of_a_folder_is_an_input_too(image, tmp_path):
    with pytest.raises(ml.InputError, match="never replaced"):
        write_table(pd.DataFrame(), tmp_path / "scan" / "s2")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.nii.gz"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        assert (temporary.parent, temporary.suffixes) == (tmp_path, path.suffixes)
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_permissions_are_normal_and_a_private_file_stays_private(tmp_path):
    path = tmp_path / "a.csv"
    (tmp_path / "usual").touch()
    write_table(pd.DataFrame({"a": [1]}), path)
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode
    path.chmod(0o600)
    write_table(pd.DataFrame({"a": [2]}), path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", " @x", "-é", 'a,"b"\rc', None]
    table = pd.DataFrame({"name": names, "+size": [-1.5, 2, 3, 4, 5], "mixed": [-1, "-x", True, None, 0]})
    write_table(table.set_index("name"), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:3] == [["name", "'+size", "mixed"], ["'=1+1", "-1.5", "-1"], ["' @x", "2.0", "'-x"]]
    assert [row[0] for row in rows[3:]] == ["'-é", 'a,"b"\rc', ""]
    assert table["name"][0] == "=1+1"


def test_contours(image, tmp_path):
    points = np.array([[0.5, 1.0], [2.0, 3.25]])
    ml.write_contours({"lv": [points, points[:1]], "rv": []}, tmp_path / "a.csv", like=image[3, 1:])
    table = pd.read_csv(tmp_path / "a.csv")
    assert table[["object", "contour", "y", "x"]].values.tolist()[1:] == [
        ["lv", 0, 2, 3.25],
        ["lv", 1, 0.5, 1],
    ]
    patient = table[["left_mm", "posterior_mm", "superior_mm"]]
    np.testing.assert_allclose(patient.iloc[1], OBLIQUE[:3] @ (3.25, 3, 3, 1), atol=1e-4)
    ml.write_contours({}, tmp_path / "b.csv", like=ml.as_image(VOLUME))
    assert list(pd.read_csv(tmp_path / "b.csv")) == ["object", "contour", "z", "y", "x"]
    with pytest.raises(ml.InputError, match="columns z, y, x"):
        ml.write_contours({"lv": [points]}, tmp_path / "c.csv", like=image)
