"""NIfTI, NRRD, MetaImage and .npy."""

import gzip
import os
import subprocess
import sys
import warnings
import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scans import FLIP, OBLIQUE, VOLUME, cut, itk_affine, leaks, nibabel_affine, nifti, voxels_apart

import morphlab as ml
from morphlab.image import aligned, grid_of

RAS = FLIP @ OBLIQUE
MOVED = RAS + np.outer((10, 0, 0, 0), (0, 0, 0, 1))
UNIT = RAS / (0.8, 0.5, 2.5, 1)
SHEARED = RAS + np.outer(RAS[:, 1], (0, 0, 0.5, 0))
# The arguments for a file, its note, and the spacing that it has.
HEADERS = {
    "oblique": ({}, None, (2.5, 0.5, 0.8)),
    "left-handed": ({"sform": RAS * (1, 1, -1, 1), "qform": RAS * (1, 1, -1, 1)}, None, (2.5, 0.5, 0.8)),
    "sform only": ({"codes": (2, 0)}, None, (2.5, 0.5, 0.8)),
    "qform only": ({"codes": (0, 1)}, None, (2.5, 0.5, 0.8)),
    "forms differ, scanner": ({"sform": MOVED}, "disagree; the sform", (2.5, 0.5, 0.8)),
    "forms differ, aligned": ({"sform": MOVED, "codes": (2, 1)}, "disagree; the qform", (2.5, 0.5, 0.8)),
    "forms differ, MNI": ({"sform": MOVED, "codes": (4, 1)}, "disagree; the qform", (2.5, 0.5, 0.8)),
    "unit sform": ({"sform": UNIT, "codes": (2, 0)}, "from pixdim", (2.5, 0.5, 0.8)),
    "unit scanner sform": ({"sform": UNIT}, "from pixdim", (2.5, 0.5, 0.8)),
    "no code": ({"codes": (0, 0)}, "no orientation", (2.5, 0.5, 0.8)),
    "metres": ({"xyzt_units": 1}, None, (2500, 500, 800)),
    "microns": ({"xyzt_units": 3}, None, (0.0025, 0.0005, 0.0008)),
}
quietly = pytest.mark.filterwarnings("ignore::morphlab.io.FileNote")


@pytest.mark.parametrize("name", HEADERS)
def test_nifti_headers_are_read_as_itk_reads_them(tmp_path, name):
    fields, said, spacing = HEADERS[name]
    path = nifti(tmp_path / "a.nii.gz", **fields)
    with warnings.catch_warnings(record=True, action="always") as notes:
        image, _ = ml.read(path), ml.read(path)
    assert [said in str(note.message) for note in notes] == ([True] if said else [])
    np.testing.assert_array_equal(image, VOLUME)
    assert ml.spacing_of(image) == pytest.approx(spacing, rel=1e-5)
    assert voxels_apart(grid_of(image).affine, itk_affine(path)) < 1e-3


@quietly
@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize(
    "part", [np.s_[:, :, :], np.s_[1:, 2:5, 3:], np.s_[::2, ::-1, 1::3], np.s_[3, 1:, :]]
)
def test_a_mask_overlays_its_nifti_source_in_both_libraries(tmp_path, name, part):
    source = nifti(tmp_path / "a.nii", **HEADERS[name][0])
    mask = ml.read(source)[part] > 900
    to_source = np.eye(4)
    for axis, (index, size) in enumerate(zip(part[::-1], VOLUME.shape[::-1], strict=True)):
        start, _, step = index.indices(size) if isinstance(index, slice) else (index, 0, 1)
        to_source[axis, [axis, 3]] = step, start
    for suffix in (".nii.gz", ".nrrd", ".mha"):
        path = tmp_path / f"mask{suffix}"
        ml.write(mask, path)
        assert voxels_apart(itk_affine(source) @ to_source, itk_affine(path)) < 1e-3
        np.testing.assert_array_equal(
            sitk.GetArrayFromImage(sitk.ReadImage(path)).squeeze(), VOLUME[part] > 900
        )
        np.testing.assert_array_equal(aligned(ml.read(path), mask, "it"), mask)
    assert voxels_apart(nibabel_affine(source) @ to_source, nibabel_affine(tmp_path / "mask.nii.gz")) < 1e-3


@quietly
@pytest.mark.parametrize("name", HEADERS)
def test_only_geometry_is_copied_and_it_is_unchanged(tmp_path, name):
    source = nifti(
        tmp_path / "a.nii", descrip="Secret", aux_file="Secret", db_name="Secret", **HEADERS[name][0]
    )
    with source.open("rb") as file:
        header = nibabel.Nifti1Header.from_fileobj(file, check=False)
    header["vox_offset"] = 0
    header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"Secret"))
    nibabel.Nifti1Image(VOLUME.T, None, header).to_filename(source)
    assert source.read_bytes().count(b"Secret") == 4
    image = ml.read(source)
    ml.write(image > 900, tmp_path / "mask.nii")
    theirs, ours = (nibabel.load(path).header for path in (source, tmp_path / "mask.nii"))
    for field in ("pixdim", "xyzt_units", "sform_code", "qform_code", "srow_x", "quatern_b", "qoffset_x"):
        np.testing.assert_array_equal(ours[field], theirs[field])
    assert not leaks((tmp_path / "mask.nii").read_bytes().decode("latin-1") + repr(image.to_dict()))


@quietly
@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("suffix", [".nii.gz", ".seg.nrrd"])
def test_a_mask_that_went_through_itk_comes_back(tmp_path, name, suffix):
    image = ml.read(nifti(tmp_path / "a.nii", **HEADERS[name][0]))
    ml.write(image > 900, tmp_path / "mask.nii")
    edited = sitk.ReadImage(tmp_path / "mask.nii")[:, :, ::-1]  # Slicer reverses a left-handed volume
    edited.SetDirection(np.round(edited.GetDirection(), 6))
    edited.SetOrigin(np.round(edited.GetOrigin(), 5))
    sitk.WriteImage(edited, tmp_path / f"edited{suffix}")
    back = ml.read(tmp_path / f"edited{suffix}", labels=True)
    np.testing.assert_array_equal(aligned(back, image, "the mask"), VOLUME > 900)


@pytest.mark.parametrize(
    ("fields", "said", "sform"),
    [
        ({"sform": SHEARED}, "sheared", SHEARED),
        ({"qform": np.eye(4), "codes": (2, 0)}, "different spacings", RAS),
    ],
)
def test_odd_sforms_are_kept_with_a_note(tmp_path, fields, said, sform):
    with pytest.warns(ml.FileNote, match=said):
        image = ml.read(nifti(tmp_path / "a.nii", **fields))
    assert voxels_apart(grid_of(image).affine, FLIP @ sform) < 1e-4
    ml.write(image > 900, tmp_path / "whole.nii")
    assert voxels_apart(itk_affine(tmp_path / "a.nii"), itk_affine(tmp_path / "whole.nii")) < 1e-3
    ml.write(image[::2] > 900, tmp_path / "mask.nii")
    assert voxels_apart(nibabel_affine(tmp_path / "mask.nii"), FLIP @ sform * (1, 1, 2, 1)) < 1e-4


def test_scaled_4d_nifti(tmp_path):
    cine = np.stack([VOLUME, VOLUME + 1])
    file = nibabel.Nifti1Image(cine.T, RAS)
    file.header.set_slope_inter(0.5, -3)
    file.header.set_xyzt_units("mm", "msec")
    file.header["pixdim"][4] = 40
    file.to_filename(tmp_path / "a.nii")
    image = ml.read(tmp_path / "a.nii")
    assert image.dims == ("t", "z", "y", "x")
    np.testing.assert_array_equal(image, cine * 0.5 - 3)
    assert grid_of(image).frame_time == pytest.approx(0.04)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.Nifti1Pair])
def test_trailing_axes_nan_and_the_kinds_of_nifti(tmp_path, kind):
    values = VOLUME[:1].astype(">f4")
    values[0, 2, 3] = np.nan
    path = tmp_path / ("a.hdr" if kind is nibabel.Nifti1Pair else "a.nii")
    kind(values.T[..., None, None], RAS).to_filename(path)
    image = ml.read(path)
    assert image.dims == ("z", "y", "x")
    assert image.dtype.isnative
    np.testing.assert_array_equal(image, values)


def test_the_named_file_is_read_and_a_download_may_be_unpacked(tmp_path):
    nifti(tmp_path / "a.nii", VOLUME + 1)
    np.testing.assert_array_equal(ml.read(nifti(tmp_path / "a.nii.gz")), VOLUME)
    np.testing.assert_array_equal(ml.read((tmp_path / "a.nii").rename(tmp_path / "b.nii.gz")), VOLUME + 1)


def test_a_gzip_of_several_members_opens_and_a_changed_byte_does_not(tmp_path):
    data = nifti(tmp_path / "a.nii").read_bytes()
    path = tmp_path / "b.nii.gz"
    path.write_bytes(gzip.compress(data[:500]) + gzip.compress(data[500:]))
    np.testing.assert_array_equal(ml.read(path), VOLUME)
    packed = bytearray(gzip.compress(data, 0))
    packed[-20] ^= 1
    path.write_bytes(packed)
    with pytest.raises(ml.InputError, match="damaged"):
        ml.read(path)


def test_labels_stored_as_floats_become_integers(tmp_path):
    labels = ml.read(nifti(tmp_path / "a.nii", (VOLUME % 4 * 0.99999).astype(np.float32)), labels=True)
    assert labels.dtype == np.uint8
    np.testing.assert_array_equal(labels, VOLUME % 4)


def test_reading_nifti_loads_no_other_reader(tmp_path):
    code = (
        "import sys, nibabel, xarray; before = set(sys.modules); import morphlab; morphlab.read(sys.argv[1]);"
        "print([m for m in set(sys.modules) - before if m.startswith(('scipy', 'Simple', 'pydicom', 'PIL'))])"
    )
    output = subprocess.check_output([sys.executable, "-c", code, nifti(tmp_path / "a.nii.gz")], text=True)
    assert output.strip() == "[]"


def nrrd(path, *lines, values=VOLUME):
    sizes = " ".join(map(str, values.shape[::-1]))
    start = ["NRRD0004", "type: uint16", f"dimension: {values.ndim}", f"sizes: {sizes}", "endian: little"]
    path.write_bytes("\n".join([*start, "encoding: raw", *lines, "", ""]).encode() + values.tobytes())
    return path


def test_nrrd_space_and_units(tmp_path):
    space = ("space: RAS", "space directions: (2,0,0) (0,3,0) (0,0,4)", "space origin: (10,20,30)")
    image = ml.read(nrrd(tmp_path / "a.nrrd", *space, 'space units: "um" "um" "um"', "patient:=Secret"))
    expected = np.array([[-2, 0, 0, -10], [0, -3, 0, -20], [0, 0, 4, 30]]) / 1000
    np.testing.assert_allclose(grid_of(image).affine[:3], expected)
    assert not leaks(repr(image.to_dict()))
    assert ml.spacing_of(ml.read(nrrd(tmp_path / "bare.nrrd"))) is None


def test_a_slicer_sequence_is_time(tmp_path):
    cine = np.stack([VOLUME, VOLUME + 1, VOLUME + 2], axis=-1)
    lines = (
        "kinds: list domain domain domain",
        "space: LPS",
        "space directions: none (1,0,0) (0,1,0) (0,0,1)",
    )
    image = ml.read(nrrd(tmp_path / "a.seq.nrrd", *lines, values=cine))
    np.testing.assert_array_equal(image.transpose("z", "y", "x", "t"), cine)


@pytest.mark.parametrize(("name", "data"), [("a.mhd", "a.raw"), ("a.nhdr", "a.raw")])
def test_detached_headers(tmp_path, name, data):
    sitk.WriteImage(sitk.GetImageFromArray(VOLUME), tmp_path / name)
    np.testing.assert_array_equal(ml.read(tmp_path / name), VOLUME)
    cut(tmp_path / data)
    with pytest.raises(ml.InputError, match="truncated"):
        ml.read(tmp_path / name)
    (tmp_path / data).unlink()
    with pytest.raises(ml.InputError, match="missing"):
        ml.read(tmp_path / name)


def test_npy(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(VOLUME))
    image = ml.read(tmp_path / "a.npy")
    np.testing.assert_array_equal(image, VOLUME)
    assert ml.spacing_of(image) is None
    np.save(tmp_path / "b.npy", np.array([[{}]]))
    with pytest.raises(ml.InputError, match="holds object"):
        ml.read(tmp_path / "b.npy")


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["", "ElementSpacing = 0.5 0.25 2", ""], "a.raw"),
        (["  ElementSpacing: 0.5 0.25 2\r"], "listing.raw"),
        (["ElementSize = 0.5 0.25 2"], "a b.raw"),
        (["ElementSpacing = 0.5 0.25 2", "CompressedData = T"], "a.zraw"),
        (["elementspacing = 0.5 0.25 2"], "a.raw"),
    ],
)
def test_metaimage_headers_are_read_as_itk_reads_them(tmp_path, lines, name):
    values = np.zeros((5, 30, 30), "<u2") + VOLUME[:, :1, :1]
    (tmp_path / name).write_bytes(zlib.compress(values.tobytes()) if "zraw" in name else values.tobytes())
    start = ["NDims = 3", "DimSize = 30 30 5", "BinaryData = True", "ElementType = MET_USHORT"]
    (path := tmp_path / "a.mhd").write_text("\n".join([*start, *lines, f"ElementDataFile = {name}\n"]))
    spacing = sitk.ReadImage(path).GetSpacing()[::-1]
    np.testing.assert_array_equal(image := ml.read(path), values)
    assert ml.spacing_of(image) == (None if spacing == (1, 1, 1) else spacing)


def test_a_users_pairs_in_a_nrrd_are_not_fields(tmp_path):
    image = ml.read(nrrd(tmp_path / "a.nrrd", "spacings: 1 2 3", "datafile:=b.raw", 'units:="cm"'))
    assert ml.spacing_of(image) == (3, 2, 1)


@pytest.mark.parametrize("name", ["J\u00f6rg 50%", *[os.fsdecode(b"J\xf6rg")] * (sys.platform == "linux")])
@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nhdr", ".mhd"])
def test_itk_is_given_only_ascii_paths(tmp_path, monkeypatch, name, suffix):
    def strict(reader, path):
        assert path.isascii()
        set_name(reader, path)

    (folder := tmp_path / name).mkdir()
    if suffix in (".nrrd", ".mha"):
        ml.write(ml.as_image(VOLUME), folder / f"{name}{suffix}")
    else:
        sitk.WriteImage(sitk.GetImageFromArray(VOLUME), tmp_path / f"a{suffix}")
        header = (tmp_path / f"a{suffix}").read_bytes().replace(b"a.raw", os.fsencode(f"{name}.raw"))
        (folder / f"{name}{suffix}").write_bytes(header)
        (tmp_path / "a.raw").rename(folder / f"{name}.raw")
    set_name = sitk.ImageFileReader.SetFileName
    monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", strict)
    np.testing.assert_array_equal(ml.read(folder / f"{name}{suffix}"), VOLUME)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "u2", "i4", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_itk_reads_every_type_that_we_write(tmp_path, dtype, suffix):
    values = VOLUME.astype(dtype)
    values[0, 0, 0] = np.iinfo(dtype).max if values.dtype.kind in "iu" else 0.1
    ml.write(ml.as_image(values), tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"a{suffix}")), values)
