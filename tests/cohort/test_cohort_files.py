"""What a cohort reads besides CSV and NIfTI, and what its tables must not hold."""

from dataclasses import replace
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scans import cut, leaks, nifti, series

import morphlab as ml
from morphlab.cohort.store import file_name
from morphlab.cohort.table import read_cases

Z, Y, X = np.indices((3, 40, 60))
LABELS = ((np.hypot(Y - 20, X - 15) < 9) + 2 * (np.hypot(Y - 20, X - 44) < 9)).astype(np.uint8)
SCAN = (300 + 600 * (LABELS > 0) + np.random.default_rng(0).normal(0, 20, Z.shape)).astype(np.uint16)
pytestmark = pytest.mark.filterwarnings("ignore:.*patient's name")


def batch(folder, text, **options):
    (folder / "cases.csv").write_text(text)
    return ml.batch(folder / "cases.csv", folder / "out", "acwe", jobs=0, progress=False, **options)


@pytest.mark.parametrize("ending", ["seg.dcm", "rtstruct.dcm", "seg.nrrd"])
def test_named_structures_as_start_truth_and_output(tmp_path, ending):
    scan = ml.read(series(tmp_path / "scan", SCAN))
    for name, labels in (("truth", LABELS), ("start", LABELS * (Z == 1))):
        ml.write(labels, tmp_path / f"{name}.{ending}", like=scan, names=["lv", "rv"])
    rows = "".join(
        f"{c},scan,start.{ending},truth.{ending},{s}\n" for c, s in zip("abc", ("rv", "", "x"), strict=True)
    )
    table = f"case,image,start,truth,structure\n{rows}"
    assert not (batch(tmp_path, table).folder / "exports").exists()
    cohort = batch(tmp_path, table, export=ending)
    exported = ml.read(path := cohort.folder / f"exports/acwe/a.{ending}", like=scan)
    assert (cohort.manifest["resumed"], ml.names_of(exported)) == (1, {"rv": 1})
    assert cohort.results.dice[0] == ml.compare(exported, LABELS == 2).dice > 0.9
    assert "lv, rv; choose one in the column structure" in cohort.results.reason[1]
    assert "no single structure 'x'" in cohort.results.reason[2]
    batch(tmp_path, table.replace(",rv\n", ",lv\n"))
    assert not path.exists()


def test_an_empty_truth_is_scored_as_compare_scores_it(tmp_path):
    for name, values in (("scan", SCAN), ("full", LABELS > 0), ("empty", LABELS > 9)):
        ml.write(ml.as_image(np.stack([values] * 2), spacing=1), tmp_path / f"{name}.nii")
    table = "case,image,truth,label,mask\na,scan.nii,empty.nii,,empty.nii\nb,scan.nii,empty.nii,1,full.nii\n"
    assert batch(tmp_path, table).results.dice.tolist() == [1, 0]


@pytest.mark.parametrize("named", ["case", "patient", "note"])
@pytest.mark.filterwarnings("ignore::morphlab.FileNote")
def test_no_path_reaches_a_table_or_the_report(tmp_path, named):
    folder = tmp_path / "SECRET_STUDY"
    series(folder / "SECRET A_19510203", SCAN, name="secret-", photometric="MONOCHROME1")
    series(folder / "SECRET_B", SCAN, name="secret-", heights=(0, 1, 3))
    cut(series(folder / "SECRET_C", SCAN, name="secret-") / "secret-2", -9)
    for name in "DE":
        (folder / f"SECRET_{name}").mkdir()
        nifti(folder / f"SECRET_{name}/scan.nii", SCAN)
    nifti(folder / "secret.nii", LABELS[:, :9], codes=(0, 0))
    images = [
        "SECRET A_19510203",
        "SECRET_B",
        "SECRET_C",
        "SECRET_D/scan.nii",
        "SECRET_E\\scan.nii",
        "SECRET_F",
    ]
    truths = ["", "", "", "secret.nii", "SECRET_E/gone.nii", ""]
    names = list("abcdef") if named == "case" else ["p"] * 6
    table = pd.DataFrame({named: names, "image": images, "truth": truths, "z": 1, "y": 20, "x": 15})
    cohort = batch(folder, table.to_csv(index=False))
    assert cohort.results.notes[0].startswith("the image of row 2 is MONOCHROME1")
    assert cohort.failures.reason.str.contains(r"the (image|truth) of row \d").tolist() == [True] * 5
    shared = [path for path in cohort.folder.iterdir() if path.is_file()]
    assert not leaks("".join(path.read_text() for path in shared) + cohort.results.to_csv())
    assert not any(leaks(str(path.relative_to(cohort.folder))) for path in cohort.folder.rglob("*"))
    assert cohort.files.image[0] == "../SECRET A_19510203"
    assert cohort.review(cohort.results.case[0]).result.mask.any()


def test_corrections_follow_a_case_that_was_named_after_its_folder(tmp_path):
    series(tmp_path / "SECRET", SCAN)
    table = "image,z,y,x\nSECRET,1,20,15\n"
    case = (cohort := batch(tmp_path, table)).results.case[0]
    cohort.review(case).clear(0)
    for path in cohort.folder.rglob(f"{file_name(case)}.*"):
        path.rename(path.with_name(path.name.replace(file_name(case), "SECRET")))
    assert batch(tmp_path, table).methods == ["acwe", "acwe (corrected)"]
    assert not list(cohort.folder.rglob("SECRET*"))


HEADER = ["Patient ID", "image", "y", "x", "extent"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the image study"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
            sheet.cell(sheet.max_row, 1).number_format = "000"
    book.save(path)
    return path


def test_a_workbook_equals_its_csv(tmp_path):
    rows = [["Study"], [], HEADER, [1, "a.nii", 1.234, "12,5", "1-8"], [None], ["002", " b.nii ", 7.0, 3]]
    (tmp_path / "a.csv").write_text("patient,image,y,x,extent\n001,a.nii,1.2340,12.5,1-8\n002,b.nii,7,3,\n")
    found = read_cases(workbook(tmp_path / "a.XLSX", Tabelle=rows))
    assert [row.number for row in found] == [4, 6]
    assert [replace(row, number=0) for row in found] == [
        replace(row, number=0) for row in read_cases(tmp_path / "a.csv")
    ]
    assert len(read_cases(workbook(tmp_path / "b.xlsx", old=rows, Cases=rows[:4]))) == 1


def test_a_workbooks_faults_are_named(tmp_path):
    good = [HEADER, [1, "a.nii", 1, 2]]
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    for path, cause in [
        (workbook(tmp_path / "a.xlsx", one=good, two=good), "sheets one, two"),
        (workbook(tmp_path / "b.xlsx"), "no sheet with a header"),
        (workbook(tmp_path / "c.xlsx", one=[HEADER, [1, "a.nii", 1, 2, "=A1"]]), "formula in E2"),
        (
            workbook(tmp_path / "d.xlsx", one=[HEADER, [1, "a.nii", 1, 2, date(2020, 1, 8)]]),
            "row 2, column extent",
        ),
        (cut(workbook(tmp_path / "e.xlsx", one=good)), "damaged"),
        (tmp_path / "old.xls", r"plain \.xlsx"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            read_cases(path)
