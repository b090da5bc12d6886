from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import morphlab as ml
from morphlab.cohort.store import file_name
from morphlab.cohort.sweep import swept
from morphlab.cohort.table import read_cases

CLEAN = """patient,phase,image,z,y,x,radius,first,last,label
001,ED,a/ed.nii,4,120.5,131,6.5,1,8,3
001,ES,a/es.nii,4,121,130,5,2,8,3
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "cases.csv").write_bytes(text.encode(encoding))
        return [replace(row, number=0) for row in read_cases(tmp_path / "cases.csv")]

    return read


def test_a_clean_table(read, tmp_path):
    row = read(CLEAN)[0]
    assert (row.case, row.patient, row.phase, row.label) == ("001 ED", "001", "ED", 3)
    assert (row.seed, row.radius, row.extent) == ({"z": 4, "y": 120.5, "x": 131}, 6.5, (1, 8))
    assert row.path(row.image) == row.path("a\\ed.nii") == tmp_path / "a" / "ed.nii"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".5", ",5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("120.5", '"120,5"').replace("6.5", '"6,5"'),
        "Image study, 2020\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        CLEAN.replace("patient,phase,image", "Patient ID, PHASE ,Image"),
        CLEAN.replace("ED", "end-diastole").replace("ES", "es").replace(",4,", ",4.0,"),
        CLEAN.replace("first,last", "extent").replace(",1,8", ",1-8").replace(",2,8", ',"8,2"'),
    ],
)
def test_a_table_as_spreadsheets_save_it(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("121", "n/a", "row 3, column y: 'n/a' is not a number"),
        ("6.5", "inf", "row 2, column radius"),
        ("6.5", "-1", "row 2, column radius"),
        ("131", '"1,310"', "row 2, column x: '1,310' could be thousands"),
        ("6.5", "6,5", "row 2 has more cells"),
        (",4,121", ",4.5,121", "row 3, column z"),
        (",130,", ",,", "row 3, column x"),
        (",2,8", ",,8", "row 3, column first"),
        ("001,ES", ",ES", "row 3, column patient"),
        ("a/ed.nii", '"a/ed.nii', "row 2, column image"),
        ("first,last", "extent,note", "row 2, column extent"),
        ("radius", "radius (mm)", "name it radius, in pixels"),
        ("radius", "raduis", "name it radius"),
        ("label", "Y", "'Y' twice"),
        ("image", "scan", "no column named image"),
        (CLEAN, "", "is empty"),
        (CLEAN, "image,y,x\n", "0 cases"),
        (CLEAN, "image,y,x\na.nii,1,2\na.nii,1,2\n", "rows 2 and 3"),
    ],
)
@pytest.mark.filterwarnings("ignore::morphlab.FileNote")
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(ml.InputError, match=message):
        read(CLEAN.replace(old, new))


def test_another_encoding_is_named(read):
    with pytest.raises(ml.InputError, match="CSV UTF-8"):
        read(CLEAN, "utf-16")


def test_cases_get_names_of_their_own_and_seeds_in_one_scan_share_a_patient(read):
    rows = read("image,y,x\np1/ed.nii.gz,1,2\np2/ed.nii.gz,1,2\nb.png,1,2\nb.png,3,4\nc.dcm,1,2\n")
    assert [row.case[:5] for row in rows] == ["scan-", "scan-", "b 1 2", "b 3 4", "c"]
    assert [row.former for row in rows] == ["p1/ed", "p2/ed", "b 1 2", "b 3 4", "c"]
    assert len({row.patient for row in rows}) == 4


def test_a_patient_is_one_however_typed(read):
    rows = read("patient,image,y,x\nZo\u00eb,a,1,2\nZOE\u0308,b,1,2\n")
    assert [row.patient for row in rows] == ["Zo\u00eb"] * 2


def test_a_pandas_table():
    table = pd.DataFrame({"image": ["a", "b"], "y": [1, 2], "x": [3.5, 4], "label": [3, None]})
    assert [(row.seed["x"], row.label) for row in read_cases(table)] == [(3.5, 3), (4, None)]


@settings(derandomize=True, deadline=None)
@given(st.sets(st.text("aB._ /\\+=:\u00e9\0", min_size=1, max_size=4), max_size=30))
def test_file_names_are_plain_and_distinct(names):
    files = {file_name(name) for name in names}
    assert len(files) == len(names)
    assert not any(set(file) & set("/\\:\0 ") or file.startswith(".") for file in files)


def test_a_sweep_goes_to_the_methods_that_have_the_setting():
    found = dict(swept(["avm-paper", "acwe"], {"roi.reach": [20, 30], "patience": 5}))
    assert list(found) == [*(f"avm-paper roi.reach={n} patience=5" for n in (20, 30)), "acwe patience=5"]
    assert found["avm-paper roi.reach=30 patience=5"].roi.reach == 30
    assert swept(ml.AVM(patience=9), {})[0][0] == "avm patience=9"
    with pytest.raises(ml.InputError, match="try patience"):
        swept("avm", {"patiense": [1]})
    with pytest.raises(ml.InputError, match="limit"):
        swept("avm", {"patience": range(1, 1000), "max_iterations": range(1000)})
