"""The table of cases. Every fault in it is refused before any work, by row and column."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath

import pandas as pd

from ..data.folder import FILE
from ..errors import InputError
from ..io.atomic import FilePath, as_path, protect
from ..io.checks import note
from .sheet import Sheet, decimal_marks, folded, number, read_sheet, text_of

NUMBERS = ("t", "z", "y", "x", "radius", "label", "first", "last")
COLUMNS = (
    "case",
    "patient",
    "phase",
    "image",
    "series",
    "log",
    "start",
    "structure",
    "truth",
    "extent",
    *NUMBERS,
)
ALIASES = {"patient id": "patient", "case id": "case", "base": "first", "apex": "last"}
PHASES = {
    **dict.fromkeys(("ed", "enddiastole", "enddiastolic", "diastole"), "ED"),
    **dict.fromkeys(("es", "endsystole", "endsystolic", "systole"), "ES"),
}
OUTSIDE = "mask "  # starts the name of a column of masks from elsewhere
MAX_CASES = 100_000


@dataclass(frozen=True)
class Row:
    """One case. Paths are as typed, and `path` finds them."""

    number: int
    folder: Path
    case: str
    patient: str
    phase: str
    image: str
    series: str
    seed: Mapping[str, float]  # by axis
    radius: float | None
    extent: tuple[int, int] | None
    log: str
    start: str
    structure: str
    truth: str
    label: int | None
    masks: Mapping[str, str]  # by the name of the tool or reader
    former: str = ""  # its name in version 0.1.0, which could hold a folder's
    group: str = ""  # the structure whose statistics it counts in

    def path(self, typed: str) -> Path:
        """Backslashes count as separators, so that a table from Windows works anywhere."""
        return self.folder / as_path(typed.replace("\\", os.sep))

    @property
    def inputs(self) -> dict[Path, str]:
        """Its files, and what to call each where a path must not be shown."""
        masks = {f"mask_{name}": typed for name, typed in self.masks.items()}
        columns = {**masks, "start": self.start, "truth": self.truth, "log": self.log, "image": self.image}
        return {
            self.path(typed): f"the {name} of row {self.number}" for name, typed in columns.items() if typed
        }


def read_cases(table: FilePath | pd.DataFrame) -> list[Row]:
    """The rows of a CSV file or a workbook; or of a pandas table, whose paths start at the working folder."""
    if isinstance(table, pd.DataFrame):
        table = table.reset_index() if any(table.index.names) else table
        cells = table.astype(object).map(text_of).to_numpy().tolist()
        filled = {number: row for number, row in enumerate(cells, 1) if any(row)}
        sheet, folder = Sheet("the table", list(map(str, table.columns)), filled), Path.cwd()
    else:
        path = as_path(table)
        sheet, folder = read_sheet(path, COLUMNS), path.absolute().parent
        protect([path])
    if not 0 < len(sheet.rows) <= MAX_CASES:
        raise InputError(f"{sheet.name} has {len(sheet.rows):,} cases; give it from 1 to {MAX_CASES:,}")
    columns = _columns(sheet)
    numeric = [place for name, place in columns.items() if name in NUMBERS]
    marks = decimal_marks(row[i] for row in sheet.rows.values() for i in numeric if i < len(row))
    rows = [_Cells(sheet, columns, number, marks).row(folder) for number in sheet.rows]
    return _grouped(_named(rows, sheet.name))


def _columns(sheet: Sheet) -> dict[str, int]:
    """The place of each column that we use."""
    columns, unused = dict[str, int](), {}
    for place, typed in enumerate(sheet.header):
        name = folded(re.sub(r"[_:]", " ", typed))
        name = ALIASES.get(name, OUTSIDE + name if name == OUTSIDE.strip() else name)
        if name in columns:
            raise InputError(f"{sheet.name} has the column {typed!r} twice; remove or rename one")
        if name in COLUMNS or name.startswith(OUTSIDE):
            columns[name] = place
        elif name:
            unused[name] = typed
    absent = [name for name in COLUMNS if name not in columns]
    for name, typed in unused.items():
        bare = re.sub(r"\s*[(\[].*| (mm|px|pixels|path|file)$", "", name)
        if meant := get_close_matches(bare, absent, 1, 0.8):
            unit = ", in pixels," * (meant[0] in ("y", "x", "radius"))
            raise InputError(
                f"{sheet.name} has a column {typed!r}; name it {meant[0]}{unit} if that is what it holds, or "
                "else something less like it"
            )
    if "image" not in columns:
        raise InputError(
            f"{sheet.name} has no column named image; it has {', '.join(map(repr, sheet.header))}"
        )
    if unused:
        note(f"these columns of {sheet.name} are not used: {', '.join(map(repr, unused.values()))}")
    return columns


class _Cells:
    """One row's cells, by column."""

    def __init__(self, sheet: Sheet, columns: Mapping[str, int], number: int, marks: set[str]) -> None:
        cells = sheet.rows[number]
        self.where, self.number, self.marks = f"{sheet.name}, row {number}", number, marks
        self.cells = {name: cells[place] if place < len(cells) else "" for name, place in columns.items()}
        if any(cells[max(place for place, name in enumerate(sheet.header) if name) + 1 :]):
            raise InputError(
                f"{self.where} has more cells than the header has names; name every column, and put "
                "quotation marks round a value that holds the separator"
            )

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def fault(self, column: str, problem: str) -> InputError:
        shown = repr(self[column][:80]) if self[column] else "the cell"
        return InputError(f"{self.where}, column {column}: {shown} {problem}")

    def real(self, column: str) -> float | None:
        try:  # no radius runs to thousands
            return (
                number(self[column], {".", ","} if column == "radius" else self.marks)
                if self[column]
                else None
            )
        except ValueError as problem:
            raise self.fault(column, str(problem)) from None

    def whole(self, column: str) -> int | None:
        value = self.real(column)
        if value is not None and (value % 1 or value < 0):
            raise self.fault(column, "is not a whole number of 0 or more")
        return None if value is None else int(value)

    def file(self, column: str) -> str:
        if re.search(r"[\x00-\x1f]", self[column]):
            raise self.fault(column, "holds a line break or a control character; check its quotation marks")
        return self[column]

    def name(self, column: str) -> str:
        """On one line, and without the control characters that exports leave."""
        return " ".join(
            re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", self[column])).split()
        )

    def extent(self) -> tuple[int, int] | None:
        first, last = self.whole("first"), self.whole("last")
        if self["extent"]:
            match = re.fullmatch(r"(\d{1,9}) ?(?:[-\u2013,;: ]|to|\.\.) ?(\d{1,9})", folded(self["extent"]))
            if match is None or first is not None or last is not None:
                raise self.fault(
                    "extent", "must be two slices, like 1-8; or use only the columns first and last"
                )
            first, last = int(match[1]), int(match[2])
        if first is None and last is None:
            return None
        if first is None or last is None:
            raise self.fault("first" if first is None else "last", "is empty; give both ends, or neither")
        return min(first, last), max(first, last)

    def row(self, folder: Path) -> Row:
        if not self["image"]:
            raise self.fault("image", "is empty; name the scan, or delete the row")
        places = {"t": self.whole("t"), "z": self.whole("z"), "y": self.real("y"), "x": self.real("x")}
        seed = {axis: float(place) for axis, place in places.items() if place is not None}
        masks = {
            name.removeprefix(OUTSIDE): self.file(name) for name in self.cells if name.startswith(OUTSIDE)
        }
        for axis in "yx":
            if axis not in seed and (seed or not (self["log"] or self["start"] or any(masks.values()))):
                raise self.fault(axis, "is empty; a row needs a seed (y and x), a start, a log or a mask")
        if seed and self["start"]:
            raise self.fault("start", "is a mask to start from, and the row has a seed too; keep one of them")
        if (radius := self.real("radius")) is not None and radius <= 0:
            raise self.fault("radius", "is not positive; leave it empty for a click")
        if "patient" in self.cells and not self.name("patient"):
            raise self.fault("patient", "is empty; fill it in every row, without merged cells")
        if (label := self.whole("label")) == 0:
            raise self.fault("label", "is the background; give the object's value in the truth")
        return Row(
            number=self.number,
            folder=folder,
            case=self.name("case"),
            patient=self.name("patient"),
            phase=PHASES.get(re.sub(r"[\W_]", "", folded(self["phase"])), self.name("phase")),
            image=self.file("image"),
            series=self["series"],
            seed=seed,
            radius=radius,
            extent=self.extent(),
            log=self.file("log"),
            start=self.file("start"),
            structure=self["structure"],
            truth=self.file("truth"),
            label=label,
            masks=masks,
        )


def _names(row: Row, *, former: bool = False) -> list[str]:
    """What a case may be called, shortest first.

    A folder is often named after its patient, so a hash stands in for it; but not in `former` names.
    """
    path = PureWindowsPath(unicodedata.normalize("NFC", row.image))  # it splits at either kind of slash
    if former:
        stem = re.sub(r"(\.[a-z]{3,4})?(\.gz)?$", "", path.name, flags=re.IGNORECASE) or row.image
        scan = f"{row.patient} {path.parent.name}/{stem} {row.series}".replace(" /", " ")
    else:
        code = "scan-" + hashlib.sha256(f"{path}\n{row.series}".encode(errors="replace")).hexdigest()[:8]
        stem = file[1] if (file := FILE.fullmatch(path.name)) else code
        scan = f"{row.patient} {row.phase} {code}"
    own = row.case or f"{row.patient} {row.phase}".strip() * bool(row.patient) or stem
    start = " ".join(f"{place:g}" for place in [*row.seed.values(), row.radius] if place is not None)
    names = [own, scan, f"{own} {row.structure} {start}", f"{scan} {row.structure} {start}"]
    if row.case:
        names = [own, f"{own} {row.phase}", f"{row.patient} {own} {row.phase}"]
    return list(dict.fromkeys(" ".join(name.split()) for name in names))


def _unique(choices: list[list[str]]) -> list[str]:
    """For each case, the first of its names that no other has; or nothing."""
    uses = Counter(folded(name) for names in choices for name in names)
    return [next((name for name in names if uses[folded(name)] == 1), "") for names in choices]


def _named(rows: list[Row], table: str) -> list[Row]:
    """Give each case the shortest name that is its own, and each patient one spelling."""
    choices, formers = list(map(_names, rows)), _unique([_names(row, former=True) for row in rows])
    named, patients = [], dict[str, str]()
    for row, names, case, former in zip(rows, choices, _unique(choices), formers, strict=True):
        if not case:
            same = (
                r.number for r, n in zip(rows, choices, strict=True) if folded(names[-1]) in map(folded, n)
            )
            raise InputError(
                f"{table}, rows {' and '.join(map(str, list(same)[:2]))} are both {names[0]!r}; "
                "delete one, or give each a name of its own in the column case"
            )
        scan = f"{row.image} {row.series}".strip()
        patient = patients.setdefault(
            folded(row.patient) or folded(row.case) or scan, row.patient or row.case or case
        )
        named.append(replace(row, case=case, patient=patient, former=former))
    return named


def _grouped(rows: list[Row]) -> list[Row]:
    """Name each row's structure, so that different ones are never pooled.

    Rows of one scan that the column structure does not tell apart are told by their labels, or by their
    order.
    """
    objects: dict[tuple[str, str], dict[object, int]] = {}
    keys = [(row.truth, row.label) if row.truth else (*row.seed.values(), row.start, row.log) for row in rows]
    for row, key in zip(rows, keys, strict=True):
        own = objects.setdefault((row.image, row.series), {})
        own.setdefault(key, len(own) + 1)
    several = any(len(own) > 1 for own in objects.values())
    by_label = all(row.label for row in rows) and len({row.label for row in rows}) > 1
    by_label &= several or any(n > 1 for n in Counter((r.patient, r.phase) for r in rows).values())
    if several and not by_label and not all(row.structure for row in rows):
        note("the objects of one scan are numbered by their order; name them in the column structure")
    spelt: dict[str, str] = {}
    names = (
        row.structure
        or (f"label {row.label}" if by_label else f"object {objects[row.image, row.series][key]}" * several)
        for row, key in zip(rows, keys, strict=True)
    )
    return [
        replace(row, group=spelt.setdefault(folded(name), name))
        for row, name in zip(rows, names, strict=True)
    ]
