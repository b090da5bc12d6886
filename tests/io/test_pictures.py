"""PNG, JPEG, BMP, TIFF, and folders of them."""

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scans import VOLUME, itk_affine, voxels_apart

import morphlab as ml
from morphlab.image import grid_of

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
GREY = RGB[..., 0].copy()
LABELS = np.kron([[0, 1], [7, 2]], np.ones((12, 16))).astype(np.uint8)


def saved(path, values, **options):
    (values if isinstance(values, Image.Image) else Image.fromarray(values)).save(path, **options)
    return path


def with_palette(indices):
    picture = Image.fromarray(indices).convert("P")
    picture.putpalette(RGB.tobytes()[:768])
    return picture


def test_16_bit_png_keeps_its_depth(tmp_path):
    np.testing.assert_array_equal(ml.read(saved(tmp_path / "a.png", VOLUME[0])), VOLUME[0])
    deep = RGB.astype(np.uint16) * 250
    sitk.WriteImage(sitk.GetImageFromArray(deep, isVector=True), tmp_path / "b.png")
    np.testing.assert_array_equal(ml.read(tmp_path / "b.png"), deep)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
def test_palette_and_1_bit_masks_keep_their_values(tmp_path, suffix):
    path = saved(tmp_path / f"a{suffix}", with_palette(LABELS))
    np.testing.assert_array_equal(ml.read(path), LABELS)
    np.testing.assert_array_equal(ml.read(path, labels=False), RGB.reshape(-1, 3)[LABELS])
    np.testing.assert_array_equal(ml.read(saved(tmp_path / f"b{suffix}", LABELS > 1)), LABELS > 1)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_photograph_with_a_palette_gets_its_colours(tmp_path, suffix):
    path = saved(tmp_path / f"a{suffix}", with_palette(GREY))
    with pytest.warns(ml.FileNote, match="labels=True"):
        np.testing.assert_array_equal(ml.read(path), RGB.reshape(-1, 3)[GREY])
    np.testing.assert_array_equal(ml.read(path, labels=True), GREY)


def test_alpha_and_equal_channels_go(tmp_path):
    opaque = np.full_like(GREY, 255)
    for channels, expected in [
        ((GREY, GREY, GREY), GREY),
        ((GREY, GREY, GREY, opaque), GREY),
        ((GREY, opaque), GREY),
        ((RGB, opaque), RGB),
        ((RGB, LABELS), RGB),
        ((GREY, GREY, GREY, LABELS), GREY),
        ((0 * RGB, LABELS), LABELS),
    ]:
        np.testing.assert_array_equal(ml.read(saved(tmp_path / "a.png", np.dstack(channels))), expected)


def test_a_mask_painted_in_colour(tmp_path):
    red = np.dstack([(LABELS == 1) * 255, 0 * LABELS, 0 * LABELS]).astype(np.uint8)
    np.testing.assert_array_equal(ml.read(saved(tmp_path / "a.png", red), labels=True), LABELS == 1)
    layer = np.dstack([0 * RGB, red[..., 0]])
    np.testing.assert_array_equal(ml.read(saved(tmp_path / "b.png", layer), labels=True), LABELS == 1)
    with pytest.raises(ml.InputError, match="colour picture"):
        ml.read(saved(tmp_path / "c.png", RGB), labels=True)


def test_exif_rotation_is_noted_and_not_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    with pytest.warns(ml.FileNote, match="EXIF"):
        image = ml.read(saved(tmp_path / "a.jpg", GREY, exif=exif))
    np.testing.assert_array_equal(image, np.asarray(Image.open(tmp_path / "a.jpg")))


@pytest.mark.parametrize("source", ["a.jpg", "a.tif", "a.bmp", "a.png", "itk.png"])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".nii.gz", ".nrrd", ".mha"])
def test_dpi_is_no_calibration_but_the_mask_still_overlays_in_itk(tmp_path, source, suffix):
    path = saved(tmp_path / source, GREY, dpi=(300, 150))
    if source == "itk.png":
        spaced = sitk.GetImageFromArray(GREY)
        spaced.SetSpacing((0.25, 0.5))
        sitk.WriteImage(spaced, path)
    image = ml.read(path)
    ml.write(image > 99, tmp_path / f"mask{suffix}")
    assert voxels_apart(itk_affine(path), itk_affine(tmp_path / f"mask{suffix}"), (1, 24, 32)) < 1e-3
    assert ml.spacing_of(image) is ml.spacing_of(ml.read(tmp_path / f"mask{suffix}")) is None


HYPERSTACK = np.random.default_rng(0).integers(0, 999, (2, 5, 2, 6, 7), np.uint16)
IMAGEJ = {"unit": "micron", "spacing": 2.5, "finterval": 0.5}
OME = {"PhysicalSizeX": 0.8, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2.5, "TimeIncrement": 0.5}


@pytest.mark.parametrize(("kind", "fields"), [("imagej", IMAGEJ), ("ome", OME)])
def test_hyperstacks(tmp_path, kind, fields):
    metadata = {"axes": "TZCYX", **fields}
    tifffile.imwrite(tmp_path / "a.tif", HYPERSTACK, resolution=(1.25, 2), metadata=metadata, **{kind: True})
    image = ml.read(tmp_path / "a.tif")
    assert image.dims == ("t", "z", "y", "x", "c")
    np.testing.assert_array_equal(image, np.moveaxis(HYPERSTACK, 2, -1))
    assert ml.spacing_of(image) == pytest.approx((2.5e-3, 0.5e-3, 0.8e-3))
    assert grid_of(image).frame_time == 0.5


@pytest.mark.parametrize("pages", [VOLUME, np.stack([RGB, RGB[::-1]]), np.stack([LABELS > 1, LABELS > 0])])
@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "tiff_adobe_deflate"])
def test_compressed_stacks(tmp_path, pages, compression):
    rest = [Image.fromarray(page) for page in pages[1:]]
    path = saved(tmp_path / "a.tif", pages[0], save_all=True, append_images=rest, compression=compression)
    np.testing.assert_array_equal(ml.read(path), pages)


def test_a_stack_saved_page_by_page_and_a_file_of_two_images(tmp_path):
    for page in VOLUME:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    np.testing.assert_array_equal(ml.read(tmp_path / "a.tif"), VOLUME)
    for page in (GREY, VOLUME[0]):
        tifffile.imwrite(tmp_path / "b.tif", page, append=True)
    with pytest.raises(ml.InputError, match="2: 6 x 7"):
        ml.read(tmp_path / "b.tif")
    np.testing.assert_array_equal(ml.read(tmp_path / "b.tif", series=2), VOLUME[0])


def test_numbered_slices(tmp_path):
    ramp = np.stack([VOLUME[0] + 10 * z for z in range(5)])
    for number, plane in enumerate(ramp, 8):
        saved(tmp_path / f"case2_{number}_ch1.png", plane)
    saved(tmp_path / "overview.png", RGB)
    np.testing.assert_array_equal(ml.read(tmp_path), ramp)
    (tmp_path / "case2_10_ch1.png").unlink()
    with pytest.raises(ml.InputError, match=r"between case2_9_ch1\.png and case2_11_ch1\.png"):
        ml.read(tmp_path)
    np.testing.assert_array_equal(ml.read(tmp_path, resample=True), ramp)
    for number in (1, 2):
        saved(tmp_path / f"mask{number}.png", with_palette(LABELS))
    with pytest.raises(ml.InputError, match="holds 2 series"):
        ml.read(tmp_path)
    np.testing.assert_array_equal(ml.read(tmp_path, series="mask#.png"), [LABELS, LABELS])
    saved(tmp_path / "mask3.png", VOLUME[0])
    with pytest.raises(ml.InputError, match=r"mask3\.png has shape"):
        ml.read(tmp_path, series="mask#.png")


@pytest.mark.parametrize("dtype", ["i2", "i4", "f4"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("compression", "predictor"), [("lzw", False), ("zstd", False), ("zlib", True)])
def test_every_byte_order_codec_and_predictor(tmp_path, dtype, order, compression, predictor):
    values = VOLUME[0].astype(dtype) - 1000
    tifffile.imwrite(
        tmp_path / "a.tif", values, byteorder=order, compression=compression, predictor=predictor
    )
    np.testing.assert_array_equal(ml.read(tmp_path / "a.tif"), values)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_tags_count_alike_under_any_compression(tmp_path, compression):
    options = {"photometric": "miniswhite", "extratags": [(274, "H", 1, 3)], "compression": compression}
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    with pytest.warns(ml.FileNote, match="0 as white"), pytest.warns(ml.FileNote, match="Orientation"):
        np.testing.assert_array_equal(ml.read(tmp_path / "a.tif"), GREY)


@pytest.mark.parametrize("compression", ["group3", "group4"])
def test_a_fax_coded_mask(tmp_path, compression):
    np.testing.assert_array_equal(
        ml.read(saved(tmp_path / "a.tif", LABELS > 1, compression=compression)), LABELS > 1
    )
