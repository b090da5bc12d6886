"""A CSV table as spreadsheets save it: finding its header, and reading its cells."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError

MAX_BYTES = 64 * 2**20
HEADER_WITHIN = 100  # rows
GROUPED = re.compile(r"[1-9]([.,])\d{3}")  # perhaps thousands; no position has tens of thousands


@dataclass(frozen=True)
class Sheet:
    """`rows` are the filled ones below the header, by their number in a spreadsheet."""

    name: str
    header: list[str]
    rows: dict[int, list[str]]


def folded(text: str) -> str:
    """`text` without the differences that a reader overlooks: letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_sheet(path: Path, known: Collection[str]) -> Sheet:
    """The header is the first row that, with one of the usual separators, has two of the `known` names."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a table; split it")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the table {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in UTF-8; save it as 'CSV UTF-8'") from None
    for separator in ",;\t":
        rows = _rows(path, text, separator)
        for number, cells in rows:
            if sum(folded(cell) in known for cell in cells) >= 2:
                return _checked(Sheet(str(path), cells, dict(rows)), separator)
            if number > HEADER_WITHIN:
                break
    problem = "has no header row" if text.strip() else "is empty"
    raise InputError(f"{path} {problem}; it needs column names such as image, z, y, x, radius")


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
    found = (re.fullmatch(r"\d+([.,])\d+", cell) for cell in cells if not GROUPED.fullmatch(cell))
    return {match[1] for match in found if match}


def number(text: str, marks: set[str]) -> float:
    """A finite number with a decimal point or comma. The ValueError says what is wrong with it."""
    text = folded(text)
    grouped = GROUPED.fullmatch(text)
    if grouped and grouped[1] not in marks:
        raise ValueError("could be thousands or a decimal; write it as 1234 or as 1.2340")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number; correct it, or leave the cell empty")
    return value
