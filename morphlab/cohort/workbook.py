"""The rows of an Excel workbook's sheets, as text."""

import re
import warnings
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL

from ..errors import InputError
from ..io.checks import refusing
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
        results = _cells(path, data_only=True)
        # A formula that was never calculated has no value, like a cell that is only formatted.
        blank = [
            (title, cell)
            for title, rows in results.items()
            for row in rows
            for cell in row
            if cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"
        ]
        typed = _cells(path, data_only=False) if blank else {}
        for title, cell in blank:
            if typed[title][cell.row - 1][cell.column - 1].data_type == "f":
                raise InputError(
                    f"{path}, sheet {title}: the formula in {cell.coordinate} has no result; open the "
                    "workbook in a spreadsheet program and save it"
                )
        return {
            title: {number: texts for number, row in enumerate(rows, 1) if any(texts := [*map(_text, row)])}
            for title, rows in results.items()
        }


def _cells(path: Path, *, data_only: bool) -> dict[str, list[Any]]:
    with path.open("rb") as file, closing(load_workbook(file, read_only=True, data_only=data_only)) as book:
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in shown:
            sheet.reset_dimensions()  # some programs record a size that leaves rows out
        return {sheet.title: list(sheet.rows) for sheet in shown}


def _text(cell: Any) -> str:
    """As the sheet shows it, where that changes a name: a patient 001 is stored as 1."""
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return text_of(value)
