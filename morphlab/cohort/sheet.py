"""A table as spreadsheets save it: finding its header, and reading its cells."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from ..errors import InputError

MAX_BYTES = 64 * 2**20
HEADER_WITHIN = 100  # rows
NEEDED = "it needs column names such as image, z, y, x, radius"
GROUPED = re.compile(r"[1-9]([.,])\d{3}")  # perhaps thousands; no position has tens of thousands
ZIP, OLD_EXCEL = b"PK\3\4", b"\xd0\xcf\x11\xe0"  # how these files begin

Rows = dict[int, list[str]]  # by their number in a spreadsheet


class Number(str):
    """The text of a cell that held a number, so that its point is certainly a decimal one."""


@dataclass(frozen=True)
class Sheet:
    """`rows` are the filled ones below the header."""

    name: str
    header: list[str]
    rows: Rows


def folded(text: str) -> str:
    """`text` without the differences that a reader overlooks: letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def text_of(cell: object) -> str:
    """A cell of a pandas table or of a workbook."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if isinstance(cell, float):  # one empty cell makes floats of a pandas column of whole numbers
        return Number(int(cell) if cell.is_integer() else cell)
    return str(cell).strip()


def read_sheet(path: Path, known: Collection[str]) -> Sheet:
    """The table of a CSV file or a workbook. Its header is the first row with two of the `known` names."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a table; split it")
        with path.open("rb") as file:
            start = file.read(4)
        if start == OLD_EXCEL:
            raise InputError(f"{path} is an .xls workbook, or has a password; save it as a plain .xlsx")
        if start == ZIP:
            return _from_workbook(path, known)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the table {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in UTF-8; save it as 'CSV UTF-8'") from None
    for separator in ",;\t":
        if sheet := _below_header(str(path), _rows(path, text, separator), known):
            return _checked(sheet, separator)
    raise InputError(f"{path} {'has no header row' if text.strip() else 'is empty'}; {NEEDED}")


def _below_header(name: str, rows: Iterator[tuple[int, list[str]]], known: Collection[str]) -> Sheet | None:
    for _, cells in islice(rows, HEADER_WITHIN):
        if sum(folded(cell) in known for cell in cells) >= 2:
            return Sheet(name, cells, dict(rows))
    return None


def _from_workbook(path: Path, known: Collection[str]) -> Sheet:
    """The one sheet that has a column of images; of several, the one named cases."""
    from .workbook import sheets_of

    found = {}
    for title, rows in sheets_of(path).items():
        if sheet := _below_header(f"{path}, sheet {title}", iter(rows.items()), known):
            found[title] = sheet
    found = {title: s for title, s in found.items() if "image" in map(folded, s.header)} or found
    found = {title: s for title, s in found.items() if folded(title) == "cases"} or found
    if not found:
        raise InputError(f"{path} has no sheet with a header row; {NEEDED}")
    if len(found) > 1:
        raise InputError(f"{path} has tables in the sheets {', '.join(found)}; name the one to use 'cases'")
    return next(iter(found.values()))


def _checked(sheet: Sheet, separator: str) -> Sheet:
    """A stray quotation mark would silently make one cell of the rows below it."""
    for number, cells in sheet.rows.items():
        for name, cell in zip(sheet.header, cells, strict=False):
            if cell.partition("\n")[2].count(separator) >= len(sheet.header) - 1:
                raise InputError(
                    f"{sheet.name}, row {number}, column {name}: a quotation mark is not closed; remove it"
                )
    return sheet


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            if any(cell.strip() for cell in cells):
                yield number, [cell.strip() for cell in cells]
    except csv.Error:
        raise InputError(f"{path}, line {reader.line_num}: a quotation mark is never closed") from None


def decimal_marks(cells: Iterator[str]) -> set[str]:
    """The marks that are certainly decimal in these numbers, because they cannot be grouping thousands."""
    typed = (cell for cell in cells if not isinstance(cell, Number))
    found = (re.fullmatch(r"\d+([.,])\d+", cell) for cell in typed if not GROUPED.fullmatch(cell))
    return {match[1] for match in found if match}


def number(text: str, marks: set[str]) -> float:
    """A finite number with a decimal point or comma. The ValueError says what is wrong with it."""
    grouped = not isinstance(text, Number) and GROUPED.fullmatch(folded(text))
    if grouped and grouped[1] not in marks:
        raise ValueError("could be thousands or a decimal; write it as 1234 or as 1.2340")
    try:
        value = float(folded(text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number; correct it, or leave the cell empty")
    return value
