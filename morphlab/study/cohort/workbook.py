"""The rows of an Excel workbook's sheets, as text."""

import re
import warnings
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import openpyxl

from ...errors import InputError
from ...io.checks import refusing
from .sheet import MAX_BYTES, Rows, text_of

MAX_UNPACKED = 4 * MAX_BYTES  # XML takes several times the room of CSV


def sheets_of(path: Path) -> dict[str, Rows]:
    """The filled rows of each sheet that is not hidden, by its title."""
    with refusing(path), warnings.catch_warnings(action="ignore", category=UserWarning):  # of lost styles
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise InputError(f"{path} is not an Excel workbook; save it as .xlsx or as 'CSV UTF-8'")
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                raise InputError(f"{path} unpacks to over the limit of {MAX_UNPACKED // 2**20} MiB; split it")
        with (
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as results,
            closing(openpyxl.load_workbook(file, read_only=True)) as typed,
        ):
            shown = [sheet for sheet in results.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _rows(path, sheet, typed[sheet.title]) for sheet in shown}


def _rows(path: Path, results: Any, typed: Any) -> Rows:
    results.reset_dimensions()  # some programs record a size that leaves rows out
    typed.reset_dimensions()
    rows = {}
    for number, (cells, formulas) in enumerate(zip(results.rows, typed.rows, strict=True), 1):
        for cell, formula in zip(cells, formulas, strict=True):
            if formula.data_type == "f" and cell.value is None and cell.data_type not in ("s", "str"):
                raise InputError(
                    f"{path}, sheet {results.title}: the formula in {formula.coordinate} has no result; "
                    "open the workbook in a spreadsheet program and save it"
                )
        if any(texts := list(map(_text, cells))):
            rows[number] = texts
    return rows


def _text(cell: Any) -> str:
    """As the sheet shows it, where that changes a name: a patient 001 is stored as 1."""
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return text_of(value)
