"""Frames that share a position, pixels that the header does not explain, codecs and character sets."""

import unicodedata
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from scans import VOLUME, dicom, item, item_of, place, series

import morphlab as ml
from morphlab.image import grid_of

CINE = np.stack([VOLUME[:2] + t for t in range(3)])
SHUFFLED = [(2, 0), (0, 1), (1, 1), (0, 0), (2, 1), (1, 0)]
SHARED = item(
    **item_of("PlaneOrientationSequence", ImageOrientationPatient=place(0)["ImageOrientationPatient"]),
    **item_of("PixelMeasuresSequence", PixelSpacing=[0.5, 0.8]),
)
pytestmark = pytest.mark.filterwarnings("ignore:.*along t differ")


def classic(folder, fields):
    for number, (t, z) in enumerate(SHUFFLED):
        dicom(folder / f"{number}", CINE[t, z], **{"InstanceNumber": number, **place(z), **fields(t, z)})
    return folder


def enhanced(path, groups):
    own = [
        item(
            **item_of("PlanePositionSequence", ImagePositionPatient=place(z)["ImagePositionPatient"]),
            **groups(t, z),
        )
        for t, z in SHUFFLED
    ]
    pixels = np.stack([CINE[index] for index in SHUFFLED])
    return dicom(path, pixels, PerFrameFunctionalGroupsSequence=own, SharedFunctionalGroupsSequence=[SHARED])


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        (lambda t, z: {"AcquisitionTime": f"1015{10 + 4 * t + z}.5"}, 4),
        (lambda t, z: {"AcquisitionTime": ("235958", "000000", "000002")[t]}, 2),
        (lambda t, z: {"AcquisitionDateTime": ("20200131235959", "20200201000000", "20200201000001")[t]}, 1),
        (lambda t, z: {"AcquisitionNumber": 5 + t}, None),
        (lambda t, z: {"FrameReferenceTime": 500 * t}, 0.5),
        (lambda t, z: {"DiffusionBValue": 400.0 * t}, None),
        (lambda t, z: {"TriggerTime": 30 * t, "AcquisitionNumber": 9 - t}, 0.03),
        (lambda t, z: {"TriggerTime": (310, 300, 302)[t], "AcquisitionTime": f"10150{t}"}, 1),
        (lambda t, z: {"AcquisitionTime": f"10150{t}", "SOPInstanceUID": "1.2", "InstanceNumber": 1}, 1),
    ],
)
def test_classic_frames_follow_what_tells_them_apart(tmp_path, fields, seconds):
    image = ml.read(classic(tmp_path, fields))
    np.testing.assert_array_equal(image, CINE)
    assert grid_of(image).frame_time == pytest.approx(seconds)


@pytest.mark.parametrize(
    "groups",
    [
        lambda t, z: item_of("FrameContentSequence", DimensionIndexValues=[1, z + 1, t + 1]),
        lambda t, z: item_of("FrameContentSequence", DimensionIndexValues=[t + 1, z + 1]),
        lambda t, z: item_of("FrameContentSequence", FrameAcquisitionDateTime=f"2020010112000{t}.25+0100"),
        lambda t, z: item_of("FrameContentSequence", FrameAcquisitionNumber=t),
        lambda t, z: item_of("TemporalPositionSequence", TemporalPositionTimeOffset=0.1 * t),
        lambda t, z: item_of("MRDiffusionSequence", DiffusionBValue=400.0 * t),
    ],
)
def test_enhanced_frames_follow_what_tells_them_apart(tmp_path, groups):
    np.testing.assert_array_equal(ml.read(enhanced(tmp_path / "a", groups)), CINE)


def test_frames_that_nothing_orders_are_refused(tmp_path):
    for path in (enhanced(tmp_path / "a", lambda t, z: {}), classic(tmp_path / "b", lambda t, z: {})):
        with pytest.raises(ml.InputError, match="no time, dimension index"):
            ml.read(path)
    with pytest.raises(ml.InputError, match="differ in their time index"):
        ml.read(classic(tmp_path / "c", lambda t, z: {"TemporalPositionIdentifier": t + z}))
    with pytest.warns(ml.FileNote, match="instance numbers"):
        np.testing.assert_array_equal(
            ml.read(classic(tmp_path / "d", lambda t, z: {"InstanceNumber": 3 * z + t})), CINE
        )


def test_an_ultrasound_volume_in_its_own_space(tmp_path):
    own = [
        item(**item_of("PlanePositionVolumeSequence", ImagePositionVolume=[0, 0, 0.6 * z])) for z in (1, 0, 2)
    ]
    shared = item(
        **item_of("PlaneOrientationVolumeSequence", ImageOrientationVolume=[1, 0, 0, 0, 1, 0]),
        **item_of("PixelMeasuresSequence", PixelSpacing=[0.3, 0.2]),
    )
    groups = {"PerFrameFunctionalGroupsSequence": own, "SharedFunctionalGroupsSequence": [shared]}
    image = ml.read(dicom(tmp_path / "a", VOLUME[[1, 0, 2]], Modality="US", **groups))
    np.testing.assert_array_equal(image, VOLUME[:3])
    assert ml.spacing_of(image) == pytest.approx((0.6, 0.3, 0.2))


def test_nuclear_medicine(tmp_path):
    def saved(name, **vectors):
        pixels = np.stack([CINE[index] for index in SHUFFLED])
        return dicom(
            tmp_path / name, pixels, Modality="NM", PixelSpacing=[4, 4], SpacingBetweenSlices=5, **vectors
        )

    times, slices = (np.transpose(SHUFFLED) + 1).tolist()
    gated = ml.read(saved("gated", TimeSlotVector=times, SliceVector=slices))
    np.testing.assert_array_equal(gated, CINE)
    assert ml.spacing_of(gated) == (5, 4, 4)
    assert ml.read(saved("planar", TimeSliceVector=list(range(6)))).dims == ("t", "y", "x")
    windows = saved("windows", EnergyWindowVector=times, SliceVector=slices)
    for path, cause in [
        (windows, "3 series.*\n.*energy window"),
        (saved("raw", AngularViewVector=list(range(6))), "projections"),
        (saved("short", SliceVector=[1, 2]), "SliceVector of 2"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            ml.read(path)


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEGLSLossless])
@pytest.mark.parametrize("frames", [1, 2])
def test_surplus_frames_are_refused(tmp_path, syntax, frames):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", np.tile(VOLUME, (4, 4)), FrameTime=20))
    if syntax:
        dataset.compress(syntax)
        dataset.PixelData = encapsulate(
            list(generate_frames(dataset.PixelData, number_of_frames=5)), has_bot=False
        )
    dataset.NumberOfFrames = frames
    dataset.save_as(tmp_path / "a")
    with pytest.raises(ml.InputError, match="more pixel data"):
        ml.read(tmp_path / "a")


def test_a_row_too_many_is_refused(tmp_path):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", VOLUME[0]))
    dataset.Columns -= 1
    dataset.save_as(tmp_path / "a")
    with pytest.raises(ml.InputError, match="more pixel data"):
        ml.read(tmp_path / "a")


@pytest.mark.parametrize("bits", [6, 7, 12])
@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_codecs_at_odd_depths(tmp_path, bits, syntax):
    values = (np.arange(64 * 64).reshape(64, 64) % 2**bits).astype("u1" if bits < 9 else "u2")
    dataset = pydicom.dcmread(dicom(tmp_path / "a", values))
    dataset.BitsStored, dataset.HighBit = bits, bits - 1
    dataset.compress(syntax)
    dataset.save_as(tmp_path / "a")
    np.testing.assert_array_equal(ml.read(tmp_path / "a"), values)


def test_a_jpeg_2000_with_a_file_header_equals_itks():
    path = Path(pydicom.__file__).parent / "data" / "test_files" / "GDCMJ2K_TextGBR.dcm"
    np.testing.assert_array_equal(ml.read(path), sitk.GetArrayFromImage(sitk.ReadImage(path))[0])


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("ISO_IR 192", "c\u0153ur \u00e9"),
        ("ISO_IR 144", "\u0441\u0435\u0440\u0434\u0446\u0435"),
        ("GB18030", "\u5fc3\u810f"),
    ],
)
def test_a_description_is_matched_in_its_character_set(tmp_path, code, text):
    series(tmp_path)
    own = {
        "SeriesInstanceUID": "1.9",
        "SeriesNumber": 8,
        "SpecificCharacterSet": code,
        "SeriesDescription": text,
    }
    series(tmp_path, VOLUME + 1, name="t", **own)
    np.testing.assert_array_equal(ml.read(tmp_path, series=unicodedata.normalize("NFD", text)), VOLUME + 1)
