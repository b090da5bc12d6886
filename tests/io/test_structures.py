"""DICOM SEG, RTSTRUCT and .seg.nrrd, against readers and writers other than ours."""

import highdicom as hd
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from matplotlib.path import Path as Polygon
from pydicom import uid
from scans import OBLIQUE, SECRETS, TURN, dicom, item, item_of, itk_affine, leaks, place, series, voxels_apart

import morphlab as ml

Z, Y, X = np.indices((7, 37, 45))
RADIUS = np.hypot(Y - 17, X - 15)
LABELS = np.zeros(Z.shape, np.uint8)
LABELS[(RADIUS < 11) & (Z > 0) & (Z < 5)] = 2  # a wall, which has a hole
LABELS[(RADIUS < 3 + Z) & (Z > 0) & (Z < 5)] = 1
LABELS[(np.hypot(Y - 30, X - 41) < 8) & np.isin(Z, (2, 6))] = 3  # cut by the edge, and with a gap
LABELS[2, 3, 40] = 3
SCAN = (100 + 200 * LABELS.astype(np.uint16)).astype(np.uint16)
NAMES = {"cavity": 1, "Myokard \u00e4u\u00dfen": 2, "\u53f3\u5ba4 = rv": 3}
COLOURS = dict(zip(NAMES, ("#FF0000", "#12A45C", "#3366CC"), strict=True))
ENDINGS = ("seg.dcm", "rtstruct.dcm", "seg.nrrd")
SPACE = "1.2.19510203.9"
pytestmark = pytest.mark.filterwarnings("ignore:.*carries the patient's")


@pytest.fixture
def scan(tmp_path):
    return ml.read(series(tmp_path / "scan", SCAN, FrameOfReferenceUID=SPACE))


def saved(scan, path, labels=LABELS):
    ml.write(labels, path, like=scan, names=NAMES, colours=COLOURS)
    return path


def contour(z, corners, kind="CLOSED_PLANAR"):
    points = [value for y, x in corners for value in OBLIQUE[:3] @ (x, y, z, 1)]
    return item(ContourGeometricType=kind, ContourData=np.round(points, 4).tolist())


def square(z, low, high):
    return contour(z, [(low - 0.5,) * 2, (low - 0.5, high - 0.5), (high - 0.5,) * 2, (high - 0.5, low - 0.5)])


def structure_set(path, space=SPACE, **regions):
    numbered = list(enumerate(regions.items(), 4))
    item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID="1.5",
        StructureSetROISequence=[
            item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=space) for n, (name, _) in numbered
        ],
        ROIContourSequence=[item(ReferencedROINumber=n, ContourSequence=c) for n, (_, c) in numbered[::-1]],
    ).save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def test_highdicom_reads_our_seg_exactly(scan, tmp_path):
    theirs = hd.seg.segread(saved(scan, tmp_path / "a.seg.dcm"))
    uids = [pydicom.dcmread(tmp_path / "scan" / f"s{7 - z}").SOPInstanceUID for z in range(7)]
    found = theirs.get_pixels_by_source_instance(
        uids, combine_segments=True, assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(found, LABELS)
    assert [segment.SegmentLabel for segment in theirs.SegmentSequence] == list(NAMES)
    assert (theirs.PatientID, theirs.FrameOfReferenceUID) == (SECRETS["PatientID"], SPACE)
    volume = theirs.get_volume(combine_segments=True)
    x, y, z, _ = np.linalg.solve(
        OBLIQUE, volume.affine @ np.c_[np.argwhere(volume.array), np.ones(np.count_nonzero(LABELS))].T
    )
    np.testing.assert_array_equal(LABELS[*np.rint([z, y, x]).astype(int)], volume.array[volume.array > 0])


def test_matplotlib_fills_our_rtstruct_to_the_mask(scan, tmp_path):
    theirs = pydicom.dcmread(saved(scan, tmp_path / "a.rtstruct.dcm"))
    assert {roi.ROIName: roi.ROINumber for roi in theirs.StructureSetROISequence} == NAMES
    assert (theirs.PatientName, theirs.StudyInstanceUID) == (
        SECRETS["PatientName"],
        SECRETS["StudyInstanceUID"],
    )
    for roi in theirs.ROIContourSequence:
        found = np.zeros(LABELS.shape, bool)
        for drawn in roi.ContourSequence:
            points = np.c_[np.reshape(drawn.ContourData, (-1, 3)), np.ones(drawn.NumberOfContourPoints)]
            x, y, z, _ = np.linalg.solve(OBLIQUE, points.T)
            number = round(z[0])
            assert np.abs(z - number).max() < 1e-3
            source = pydicom.dcmread(tmp_path / "scan" / f"s{7 - number}")
            assert drawn.ContourImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
            inside = Polygon(np.c_[x, y]).contains_points(np.c_[X[0].ravel(), Y[0].ravel()])
            found[number] |= inside.reshape(X[0].shape)  # not by parity, so holes must need none
        assert ml.compare(found, roi.ReferencedROINumber == LABELS).dice >= 0.99


def test_pynrrd_and_itk_read_our_seg_nrrd_exactly(scan, tmp_path):
    path = saved(scan, tmp_path / "a.seg.nrrd")
    np.testing.assert_array_equal(nrrd.read(str(path), index_order="C")[0], LABELS)
    theirs = sitk.ReadImage(path)
    assert voxels_apart(OBLIQUE, itk_affine(theirs), LABELS.shape) < 1e-3
    fields = [[theirs.GetMetaData(f"Segment{n}_{key}") for key in ("Name", "LabelValue")] for n in range(3)]
    assert {name: int(label) for name, label in fields} == NAMES
    assert theirs.GetMetaData("Segment0_Color") == "1 0 0"
    assert not leaks(path.read_bytes().decode("latin-1"))


@pytest.mark.parametrize("first", ENDINGS)
@pytest.mark.parametrize("second", ENDINGS)
def test_names_and_colours_pass_from_format_to_format(scan, tmp_path, first, second):
    ml.write(ml.read(saved(scan, tmp_path / f"a.{first}"), like=scan), path := tmp_path / f"b.{second}")
    back = ml.read(path, like=scan)
    np.testing.assert_array_equal(back, LABELS)
    assert ml.names_of(back) == ml.names_of(path) == NAMES
    assert ml.colours_of(back) == COLOURS
    np.testing.assert_array_equal(ml.read(path, like=scan, structure="CAVITY"), LABELS == 1)
    assert not leaks(repr(back.to_dict()))


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_tilted_series_and_a_cropped_flipped_mask(tmp_path, ending):
    tilted = OBLIQUE + np.outer((*TURN[:, 1], 0), (0, 0, 1, 0))
    scan = ml.read(series(tmp_path / "scan", SCAN, tilted))
    ml.write((scan == 300)[1:5, ::-1, 2:30].transpose(), tmp_path / f"a.{ending}")
    np.testing.assert_array_equal(ml.read(tmp_path / f"a.{ending}", like=scan), LABELS == 1)


def test_ones_from_arithmetic_do_not_take_the_first_name(scan, tmp_path):
    labels = ml.read(saved(scan, tmp_path / "a.seg.nrrd"))
    for changed in (labels == 2, (labels == 2).astype("u1"), labels * 2):
        assert ml.names_of(changed.assign_attrs(labels.attrs)) == {}


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("slices", [(3,), (0, 2, 4), (1, 3, 6)])
def test_highdicoms_segs_with_slices_left_out(scan, tmp_path, kind, slices):
    sources = [pydicom.dcmread(tmp_path / "scan" / f"s{7 - z}") for z in range(7)]
    for source in sources:
        source.update(
            dict.fromkeys(("PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"), "")
        )
        source.SliceThickness = source.SpacingBetweenSlices = 1.7  # which is not the truth
    labels = (np.isin(Z, slices) * (1 + (X > 20)) * (Y > 9)).astype(np.uint8)
    code = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
    segments = [hd.seg.SegmentDescription(n, name, code, code, "MANUAL") for n, name in enumerate("ab", 1)]
    made = hd.seg.Segmentation(sources, labels, kind, segments, "1.7", 9, "1.8", 1, "m", "m", "1", "1")
    made.save_as(path := tmp_path / "theirs.dcm")
    for options in ({}, {"resample": True}):
        np.testing.assert_array_equal(ml.read(path, like=scan, **options), labels)
    assert ml.names_of(path) == {"a": 1, "b": 2}
    assert ml.compare(scan.copy(data=labels == 2), ml.read(path) == 2).dice == 1


def test_contours_inside_contours_are_holes_and_slices_between_stay_empty(scan, tmp_path):
    backwards = contour(1, [(5.5, 5.5), (9.5, 5.5), (9.5, 9.5), (5.5, 9.5)])
    rings = [square(1, 2, 20), backwards, square(1, 7, 8), square(4, 2, 20)]
    path = structure_set(tmp_path / "rs", wall=rings, mark=[contour(1, [(3, 3)], "POINT")], unused=[])
    expected = np.zeros(LABELS.shape, int)
    expected[[1, 4], 2:20, 2:20], expected[1, 6:10, 6:10], expected[1, 7, 7] = 4, 0, 4
    with pytest.warns(ml.FileNote, match="points or open lines"):
        labels = ml.read(path, like=scan)
    np.testing.assert_array_equal(labels, expected)
    assert ml.names_of(labels) == {"wall": 4, "unused": 6}
    turned = sitk.PermuteAxes(sitk.ReadImage(saved(scan, tmp_path / "a.nrrd")), (2, 0, 1))
    sitk.WriteImage(turned, tmp_path / "turned.nrrd")
    found = ml.read(path, like=ml.read(tmp_path / "turned.nrrd"), structure="wall")
    np.testing.assert_array_equal(found, expected.transpose(1, 2, 0))


def test_an_rtstruct_is_never_guessed_at(scan, tmp_path):
    path = structure_set(tmp_path / "rs", body=[square(1, 2, 30)], tumour=[square(1, 5, 9)])
    for options, cause in [
        ({}, "like=scan.*4 = body, 5 = tumour"),
        ({"like": scan}, "'body' and 'tumour' overlap"),
        ({"like": scan, "structure": "liver"}, "no single structure 'liver'"),
        ({"like": scan[3:], "structure": "body"}, "none of the scan's slices"),
        ({"like": ml.as_image(SCAN)}, "no position"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            ml.read(path, **options)
    assert np.count_nonzero(ml.read(path, like=scan, structure="body")) == 28 * 28
    with pytest.raises(ml.InputError, match="none of the scan's slices"):
        ml.read(structure_set(tmp_path / "between", a=[square(1.5, 2, 9)]), like=scan)
    with pytest.raises(ml.InputError, match="another scan"):
        ml.read(structure_set(tmp_path / "other", "1.9", a=[square(1, 2, 9)]), like=scan)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cut_file_is_refused(scan, tmp_path, ending):
    whole = (path := saved(scan, tmp_path / f"a.{ending}")).read_bytes()
    for keep in range(140, len(whole) - 200, len(whole) // 23):
        path.write_bytes(whole[:keep])
        with pytest.raises(ml.InputError, match=r"a\."):
            ml.read(path, like=scan)


def test_a_planning_systems_rtstruct_gives_the_published_mask(public_data):
    folder = public_data / "ibsi-lung-ct"
    scan = ml.read(folder / "dicom")
    found = ml.read(folder / "dicom" / "mask", like=scan)
    assert ml.compare(found, ml.read(folder / "nifti" / "mask" / "mask.nii.gz", labels=True)).dice > 0.99


def test_slicers_layers(tmp_path):
    layers = np.stack([LABELS > 0, (LABELS == 1) * 1 + (LABELS == 3) * 2], axis=-1).astype(np.uint8)
    fields = {
        "space": "LPS",
        "kinds": ["list", *["domain"] * 3],
        "space directions": [[np.nan] * 3, *np.eye(3)],
    }
    for number, (name, layer, value) in enumerate([("all", 0, 1), ("lv", 1, 1), ("rv", 1, 2)]):
        own = {"Name": name, "Layer": layer, "LabelValue": value, "Color": "0 0.2 1"}
        fields |= {f"Segment{number}_{key}": text for key, text in own.items()}
    nrrd.write(str(path := tmp_path / "a.seg.nrrd"), layers, fields, index_order="C")
    with pytest.raises(ml.InputError, match="overlap"):
        ml.read(path)
    labels = ml.read(path, structure=["lv", "rv"])
    np.testing.assert_array_equal(labels, 2 * (LABELS == 1) + 3 * (LABELS == 3))
    assert (ml.names_of(labels), ml.colours_of(labels)["lv"]) == ({"lv": 2, "rv": 3}, "#0033FF")


def test_dicom_is_written_only_by_name_and_says_what_it_carries(scan, tmp_path):
    with pytest.raises(ml.InputError, match=r"\.seg\.dcm.*\.rtstruct\.dcm.*identity"):
        ml.write(scan > 100, tmp_path / "mask.dcm")
    for ending in ENDINGS[:2] * 2:
        with pytest.warns(ml.FileNote, match="carries the patient's name"):
            ml.write(scan > 100, tmp_path / "scan" / f"a.{ending}")
    assert ml.read(tmp_path / "scan").equals(scan)
    with pytest.raises(ml.InputError, match=r"a\.rtstruct\.dcm: RTSTRUCT\n  a\.seg\.dcm: SEG"):
        ml.read(tmp_path / "scan", like=scan)
    np.testing.assert_array_equal(ml.read(tmp_path / "scan", like=scan, series="a.seg.dcm"), LABELS > 0)


@pytest.mark.parametrize("ending", ENDINGS[:2])
def test_a_mask_gets_its_own_patient_in_any_character_set(tmp_path, ending):
    people = {"M\u00fcller^J\u00f6rg": "ISO_IR 100", "\u041b\u044e^\u042f": "ISO_IR 144"}
    scans = [
        ml.read(series(tmp_path / code, SCAN, PatientName=name, SpecificCharacterSet=code))
        for name, code in people.items()
    ]
    for scan, name in zip(scans, people, strict=True):
        assert pydicom.dcmread(saved(scan, tmp_path / f"a.{ending}")).PatientName == name
    series(tmp_path / "ISO_IR 100", SCAN)
    for mask, cause in [
        (scans[0] > 100, "has changed"),
        (scans[0] > scans[1], "not read from one"),
        (ml.as_image(LABELS, spacing=1), "not read from one"),
        (scans[1][::2] > 100, "strided"),
        (scans[1] / 7, "not a scan"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            ml.write(mask, tmp_path / f"b.{ending}")


@pytest.mark.parametrize("ending", ENDINGS[:2])
def test_a_frame_of_a_cine_comes_back_to_that_frame(tmp_path, ending):
    for t in range(3):
        series(tmp_path / "scan", SCAN, name=f"t{t}-", TriggerTime=40 * t)
    cine, path = ml.read(tmp_path / "scan"), tmp_path / f"a.{ending}"
    with pytest.raises(ml.InputError, match="one frame of a cine"):
        ml.write(cine > 100, path)
    saved(cine[1], path)
    np.testing.assert_array_equal(ml.read(path, like=cine), [0 * LABELS, LABELS, 0 * LABELS])
    with pytest.raises(ml.InputError, match="drawn on frame 1"):
        ml.read(path, like=cine[2])


@pytest.mark.parametrize("ending", ENDINGS[:2])
def test_an_enhanced_scan_stored_out_of_order(tmp_path, ending):
    order = [3, 0, 6, 1, 5, 2, 4]
    own = [
        item(**item_of("PlanePositionSequence", ImagePositionPatient=place(z)["ImagePositionPatient"]))
        for z in order
    ]
    shared = item(
        **item_of("PlaneOrientationSequence", ImageOrientationPatient=place(0)["ImageOrientationPatient"]),
        **item_of("PixelMeasuresSequence", PixelSpacing=[0.5, 0.8], SliceThickness=2.5),
    )
    groups = {"PerFrameFunctionalGroupsSequence": own, "SharedFunctionalGroupsSequence": [shared]}
    kind = {"SOPClassUID": uid.EnhancedMRImageStorage, "FrameOfReferenceUID": SPACE}
    scan = ml.read(dicom(tmp_path / "scan", SCAN[order], **groups, **kind))
    np.testing.assert_array_equal(ml.read(saved(scan, tmp_path / f"a.{ending}"), like=scan), LABELS)


def test_an_x_ray_has_a_seg_but_no_rtstruct(tmp_path):
    kind = {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation, "Modality": "DX"}
    scan = ml.read(dicom(tmp_path / "scan", SCAN[2], PixelSpacing=[0.2, 0.2], **kind))
    np.testing.assert_array_equal(
        ml.read(saved(scan, tmp_path / "a.seg.dcm", LABELS[2]), like=scan), LABELS[2]
    )
    with pytest.raises(ml.InputError, match="no position"):
        saved(scan, tmp_path / "a.rtstruct.dcm", LABELS[2])


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_empty_mask_and_labels_with_gaps(scan, tmp_path, ending):
    ml.write(scan < 0, tmp_path / f"a.{ending}")
    assert not ml.read(tmp_path / f"a.{ending}", like=scan).any()
    ml.write(LABELS * 70, path := tmp_path / f"b.{ending}", like=scan, names=["a", "b", "c"])
    labels = ml.read(path, like=scan)
    np.testing.assert_array_equal(labels == ml.names_of(labels)["b"], LABELS == 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"names": {"a": 1}}, "label 2 needs one name"),
        ({"names": {"a": 1, "b": 2, "c": 3, "d": 3}}, "label 3 needs one name"),
        ({"names": {1: "a"}}, "one line"),
        ({"names": ["a\nSegment0_Layer:=1", "b", "c"]}, "one line"),
        ({"names": ["a" * 65, "b", "c"]}, "64 bytes"),
        ({"names": NAMES, "colours": {"cavity": "red"}}, "#E69F00"),
    ],
)
def test_bad_names_and_colours(scan, tmp_path, options, cause):
    with pytest.raises(ml.InputError, match=cause):
        ml.write(LABELS, tmp_path / "a.seg.dcm", like=scan, **options)
