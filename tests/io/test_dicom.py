import shutil
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from scans import (
    OBLIQUE,
    SERIES,
    TURN,
    VOLUME,
    cut,
    dicom,
    item,
    itk_affine,
    leaks,
    place,
    series,
    voxels_apart,
)

import morphlab as ml
from morphlab.image import grid_of

TILTED = OBLIQUE.copy()
TILTED[:3, 2] += TURN[:, 1]  # two rows for each slice


def refusal(path, match, **options):
    with pytest.raises(ml.InputError, match=match) as caught:
        ml.read(path, **options)
    assert not leaks(str(caught.value))
    return str(caught.value)


def test_slices_ascend_along_the_normal_whatever_the_names_and_strays(tmp_path):
    series(tmp_path / "deep" / "down")
    folder = tmp_path / "deep" / "down"
    (folder / "s2").rename(folder / "été.PNG")
    shutil.copy(folder / "s4", folder / "s4 copy")
    (folder / "notes.txt").write_text("a note")
    (folder / "._s1").write_bytes(b"\0" * 200)
    (folder / "junk.dcm").write_bytes(b"\x08\0" + np.random.default_rng(0).bytes(500))
    report = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.2", SeriesInstanceUID="1.3")
    report.save_as(folder / "report", implicit_vr=True, enforce_file_format=True)
    image = ml.read(tmp_path)
    assert image.dims == ("z", "y", "x")
    np.testing.assert_array_equal(image, VOLUME)
    assert voxels_apart(grid_of(image).affine, OBLIQUE) < 1e-4


def test_geometry_equals_itks_on_a_plain_series(tmp_path):
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series(tmp_path))))
    assert voxels_apart(grid_of(ml.read(tmp_path)).affine, itk_affine(theirs)) < 1e-3


def test_files_without_a_preamble(tmp_path):
    for path in series(tmp_path).iterdir():
        dataset = pydicom.Dataset(pydicom.dcmread(path))
        dataset.save_as(path, implicit_vr=True)
        assert b"DICM" not in path.read_bytes()
    np.testing.assert_array_equal(ml.read(tmp_path), VOLUME)


def test_two_series_are_listed_and_chosen(tmp_path):
    series(tmp_path)
    series(
        tmp_path, VOLUME[:3] + 1, name="t", SeriesInstanceUID="1.9", SeriesNumber=7, SeriesDescription="T2"
    )
    message = refusal(tmp_path, "holds 2 series")
    assert "3: MR, 5 images of 6 x 7" in message
    assert "7: MR, 3 images" in message
    for choice in (7, "7", "1.9", "T2"):
        np.testing.assert_array_equal(ml.read(tmp_path, series=choice), VOLUME[:3] + 1)
    np.testing.assert_array_equal(ml.read(tmp_path, series=SERIES), VOLUME)
    refusal(tmp_path, "no single series 4", series=4)
    cut(tmp_path / "t1", -10)
    np.testing.assert_array_equal(ml.read(tmp_path, series=3), VOLUME)
    refusal(tmp_path, "t1 is truncated", series=7)


def test_echoes_are_not_time(tmp_path):
    series(tmp_path, EchoNumbers=1)
    series(tmp_path, VOLUME + 1, name="t", EchoNumbers=2)
    assert "echo 2" in refusal(tmp_path, "3a: .*\n  3b: ")
    assert ml.read(tmp_path, series="3a").dims == ("z", "y", "x")


@pytest.mark.parametrize("a_series_for_each_slice", [False, True])
def test_cine(tmp_path, a_series_for_each_slice):
    cine = np.stack([VOLUME[:3] + t for t in range(3)])
    for name, (t, z) in zip(np.random.default_rng(1).permutation(9), np.ndindex(3, 3), strict=True):
        own = {"SeriesInstanceUID": f"1.{z}", "SeriesNumber": z + 4} if a_series_for_each_slice else {}
        dicom(
            tmp_path / f"{name}", cine[t, z], TriggerTime=t * (39 + z), InstanceNumber=name, **place(z), **own
        )
    image = ml.read(tmp_path, series="4, 5,6" if a_series_for_each_slice else None)
    assert image.dims == ("t", "z", "y", "x")
    np.testing.assert_array_equal(image, cine)
    assert ml.spacing_of(image) == pytest.approx((2.5, 0.5, 0.8))
    assert grid_of(image).frame_time == pytest.approx(0.04)
    (tmp_path / "4").unlink()
    refusal(tmp_path, "missing or repeated images", series=[4, 5, 6] if a_series_for_each_slice else None)


def test_a_lone_slice_takes_its_thickness(tmp_path):
    image = ml.read(dicom(tmp_path / "one", VOLUME[0], SliceThickness=2.5, **place(0)))
    assert image.dims == ("y", "x")
    np.testing.assert_allclose(grid_of(image).affine, OBLIQUE, atol=1e-5)


@pytest.mark.parametrize("heights", [(0, 1, 3, 4, 5), (0, 1, 2, 3.4, 4.4, 5)])
def test_missing_or_uneven_slices_are_refused_or_resampled(tmp_path, heights):
    def ramp(heights):
        return np.stack([VOLUME[0] + round(100 * height) for height in heights])

    series(tmp_path, ramp(heights), heights=heights)
    refusal(tmp_path, "missing or uneven slices.*resample=True")
    image = ml.read(tmp_path, resample=True)
    np.testing.assert_allclose(image, ramp(range(6)), atol=0.1)
    assert voxels_apart(grid_of(image).affine, OBLIQUE) < 1e-4


def test_rounded_positions_are_neither_uneven_nor_tilted(tmp_path):
    for z, pixels in enumerate(VOLUME):
        where = place(z / 4)
        where["ImagePositionPatient"] = [round(value, 2) for value in where["ImagePositionPatient"]]
        dicom(tmp_path / "scan" / f"{z}", pixels, **where)
    image = ml.read(tmp_path / "scan")
    assert ml.spacing_of(image)[0] == pytest.approx(0.625, abs=0.005)
    ml.write(image > 9, tmp_path / "mask.nii")


def test_gantry_tilt_keeps_its_shear(tmp_path):
    image = ml.read(series(tmp_path / "scan", affine=TILTED))
    for name in ("mask.nrrd", "mask.mha"):
        ml.write(image > 900, tmp_path / name)
        assert voxels_apart(TILTED, itk_affine(tmp_path / name)) < 1e-3
    with pytest.raises(ml.InputError, match=r"gantry tilt.*\.nrrd"):
        ml.io.check_writable(tmp_path / "mask.nii.gz", image)


@pytest.mark.parametrize("rows", [2, -2])
def test_gantry_tilt_is_resampled_on_request(tmp_path, rows):
    tilted = OBLIQUE.copy()
    tilted[:3, 2] += rows * OBLIQUE[:3, 1]
    image = ml.read(series(tmp_path / "scan", affine=tilted), resample=True)
    source = np.vstack([np.indices(VOLUME.shape)[::-1].reshape(3, -1), np.ones(VOLUME.size)])
    x, y, z, _ = np.linalg.solve(grid_of(image).affine, tilted @ source).round().astype(int)
    np.testing.assert_array_equal(image.values[z, y, x], VOLUME.ravel())
    ml.write(image > 900, tmp_path / "mask.nii.gz")


def test_a_localiser_is_split_off_by_orientation(tmp_path):
    series(tmp_path)
    dicom(tmp_path / "scout", VOLUME[0], **place(0, OBLIQUE[:, [0, 2, 1, 3]]))
    with pytest.warns(ml.FileNote, match="localiser"):
        np.testing.assert_array_equal(ml.read(tmp_path), VOLUME)


def test_each_slice_has_its_own_slope(tmp_path):
    slopes = np.array([1, 0.4, 2, 1.5, 1])
    for z, pixels in enumerate(VOLUME):
        dicom(tmp_path / f"{z}", pixels, RescaleSlope=slopes[z], RescaleIntercept=-1.2, **place(z))
    np.testing.assert_allclose(ml.read(tmp_path), VOLUME * slopes[:, None, None] - 1.2, atol=1e-3)


@pytest.mark.parametrize(("slope", "dtype"), [(1, np.int16), (30, np.int32)])
def test_whole_rescaling_stays_integer_and_does_not_overflow(tmp_path, slope, dtype):
    image = ml.read(series(tmp_path, RescaleSlope=slope, RescaleIntercept=-1024))
    assert image.dtype == dtype
    np.testing.assert_array_equal(image, VOLUME.astype(int) * slope - 1024)


def test_monochrome1_keeps_its_values_and_says_so(tmp_path):
    with pytest.warns(ml.FileNote, match="MONOCHROME1"):
        image = ml.read(dicom(tmp_path / "x", VOLUME[0], "MONOCHROME1"))
    np.testing.assert_array_equal(image, VOLUME[0])
    assert image.attrs["low_is_white"]


def test_enhanced_multiframe_interleaved_cine_with_a_slope_for_each_frame(tmp_path):
    order = [(t, z) for z in (0, 2, 4, 1, 3) for t in (1, 0)]
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=place(z)["ImagePositionPatient"])],
            CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=50.0 * t)],
            PixelValueTransformationSequence=[item(RescaleSlope=1 + z / 2, RescaleIntercept=-1024)],
        )
        for t, z in order
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=place(0)["ImageOrientationPatient"])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.8])],
    )
    path = dicom(
        tmp_path / "enhanced",
        np.stack([VOLUME[z] + t for t, z in order]),
        PerFrameFunctionalGroupsSequence=groups,
        SharedFunctionalGroupsSequence=[shared],
    )
    image = ml.read(path)
    slopes = 1 + np.arange(5)[:, None, None] / 2
    np.testing.assert_array_equal(image, [(VOLUME + t) * slopes - 1024 for t in (0, 1)])
    assert voxels_apart(grid_of(image).affine, OBLIQUE) < 1e-4
    assert grid_of(image).frame_time == pytest.approx(0.05)


def test_modality_lut(tmp_path):
    table = (np.arange(2000) * 7 % 1999).astype(np.uint16)
    lut = item(ModalityLUTType="US")
    lut.add_new("LUTDescriptor", "US", [2000, 0, 16])
    lut.add_new("LUTData", "OW", table.tobytes())
    np.testing.assert_array_equal(ml.read(series(tmp_path, ModalityLUTSequence=[lut])), table[VOLUME])


@pytest.mark.parametrize("codec", ["RLE", "jp2klossless", "jpeg_ls_lossless"])
def test_compressed_pixels_are_rescaled_once_and_not_inverted(tmp_path, codec):
    shipped = Path(pydicom.__file__).parent / "data" / "test_files"
    dataset = pydicom.dcmread(shipped / f"MR_small_{codec}.dcm")
    dataset.update({"RescaleSlope": 2, "RescaleIntercept": -7, "PhotometricInterpretation": "MONOCHROME1"})
    dataset.save_as(tmp_path / "a")
    with pytest.warns(ml.FileNote):
        image = ml.read(tmp_path / "a")
    np.testing.assert_array_equal(image, 2 * pydicom.dcmread(shipped / "MR_small.dcm").pixel_array - 7)
    refusal(cut(tmp_path / "a"), "a is truncated")


def region(x, y, units=(3, 3)):
    return item(
        PhysicalUnitsXDirection=units[0], PhysicalUnitsYDirection=units[1], PhysicalDeltaX=x, PhysicalDeltaY=y
    )


def test_a_colour_ultrasound_loop_is_time_and_calibrated_by_its_tissue_region(tmp_path):
    loop = np.random.default_rng(0).integers(0, 255, (4, 6, 7, 3), np.uint8)
    regions = [region(0.01, 5.0, units=(4, 7)), region(0.03, 0.05)]
    fields = {"Modality": "US", "FrameTime": 20, "SequenceOfUltrasoundRegions": regions}
    image = ml.read(dicom(tmp_path / "loop", loop, "RGB", **fields))
    assert image.dims == ("t", "y", "x", "c")
    np.testing.assert_array_equal(image, loop)
    assert ml.spacing_of(image) == pytest.approx((0.5, 0.3))
    assert grid_of(image).frame_time == pytest.approx(0.02)
    dicom(tmp_path / "second", loop, "RGB", **fields)
    refusal(tmp_path, "holds 2 series")
    regions.append(region(0.06, 0.1))
    with pytest.warns(ml.FileNote, match="different scales"):
        assert ml.spacing_of(ml.read(dicom(tmp_path / "dual", loop, "RGB", **fields))) is None


def test_palette_colour():
    path = Path(pydicom.__file__).parent / "data" / "test_files" / "examples_palette.dcm"
    dataset = pydicom.dcmread(path)
    red = np.frombuffer(dataset.RedPaletteColorLookupTableData, "<u2")
    np.testing.assert_array_equal(ml.read(path)[..., 0], red[dataset.pixel_array])
    np.testing.assert_array_equal(ml.read(path, labels=True), dataset.pixel_array)


@pytest.mark.filterwarnings("ignore::morphlab.io.FileNote")
@pytest.mark.parametrize(
    ("fields", "spacing", "source"),
    [
        ({"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [0.3, 0.4]}, (0.1, 0.2), "PixelSpacing"),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.4]}, (0.3, 0.4), "ImagerPixelSpacing"),
        ({"PixelSpacing": [0, 0]}, None, None),
        ({}, None, None),
    ],
)
def test_x_ray_spacing(tmp_path, fields, spacing, source):
    image = ml.read(dicom(tmp_path / "x", VOLUME[0], Modality="DX", **fields))
    assert ml.spacing_of(image) == pytest.approx(spacing)
    assert image.attrs.get("spacing_from") == source


def test_slices_without_positions_are_uncalibrated(tmp_path):
    for z, pixels in enumerate(VOLUME):
        dicom(tmp_path / f"{9 - z}", pixels, InstanceNumber=z + 1, PixelSpacing=[1, 1])
    with pytest.warns(ml.FileNote, match="no slice positions"):
        image = ml.read(tmp_path)
    np.testing.assert_array_equal(image, VOLUME)
    assert ml.spacing_of(image) is None
    (tmp_path / "7").unlink()
    refusal(tmp_path, "missing or repeated instance numbers")


def test_a_mosaic_is_refused(tmp_path):
    refusal(dicom(tmp_path / "m", VOLUME[0], ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"]), "mosaic")


def test_an_end_slice_cut_anywhere_is_refused(tmp_path):
    path = series(tmp_path, VOLUME[:3]) / "s1"
    whole = path.read_bytes()
    for keep in range(0, len(whole), 7):
        path.write_bytes(whole[:keep])
        refusal(tmp_path, "s1 .*(truncated|damaged)")


def test_no_identifier_leaves_the_files(tmp_path):
    for path in series(tmp_path / "scan", Modality="SECRET").iterdir():
        path.write_bytes(path.read_bytes().replace(SERIES.encode(), b"Secret^Name..."))
    with warnings.catch_warnings(action="error"):
        image = ml.read(tmp_path / "scan")
    assert not leaks(repr(image.to_dict()) + repr(image) + image._repr_html_())
    for name in ("m.nii", "m.nrrd", "m.mha", "m.tif"):
        ml.write(image > 900, tmp_path / name)
        assert not leaks((tmp_path / name).read_bytes().decode("latin-1"))
    path.write_bytes(path.read_bytes().replace(b"0.5\\0.8", b"Secret "))
    refusal(tmp_path / "scan", "damaged")
