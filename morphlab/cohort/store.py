"""The output folder: where each file goes, and the records that let a second run resume."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count, product
from pathlib import Path
from typing import Any

import locket

from .. import __version__
from ..errors import InputError
from ..io.atomic import atomic
from ..io.marks import LABELS, objection
from ..reproduce.record import make_run_folder

FORMAT, VERSION = "morphlab batch", 2
MANIFEST, REPORT = "batch.json", "report.html"
FILES = "store/files.json"  # the only place that holds paths
EXPORTS = ("seg.nrrd", "seg.dcm", "rtstruct.dcm")
TABLES = ("results", "patients", "function", "summary", "comparisons", "agreement")
FOLDERS = ("masks", "corrected", "pictures", "store")
SUMMARIES = (REPORT, *(f"{name}.csv" for name in TABLES))
CORRECTED = " (corrected)"  # ends the name of a method whose cases have been reviewed
UNUSED = {"__pycache__", "cli", "widgets", "plot", "data", "reproduce", "training", "shipped"}  # by a result

Json = dict[str, Any]


def file_name(name: str) -> str:
    """A name that any file system takes and that has no path in it. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9=.-]+", "_", name).strip("._-")[:60]
    if plain.replace("_", " ") == name and not re.match(r"(con|prn|aux|nul|com\d|lpt\d)\b", plain.lower()):
        return plain
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
    return f"{plain.replace('.', '_') or 'case'}+{digest}"


def write_json(content: Json, path: Path) -> None:
    with atomic(path) as temporary:
        text = json.dumps({"format": FORMAT, "version": VERSION, **content}, allow_nan=False)
        temporary.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] == FORMAT and content["version"] in range(1, VERSION + 1):
            return content
    except OSError, ValueError, LookupError, TypeError:
        pass
    raise InputError(
        f"{path} is missing, or is not from morphlab batch, up to version {VERSION}; choose another folder"
    )


@cache
def code_version() -> str:
    """The version, with a hash of the code that makes a result: a checkout changes under one version."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*")):
        parts = path.relative_to(package).parts
        if path.is_file() and not UNUSED & set(parts):
            digest.update(path.read_bytes())
    return f"{__version__}+{digest.hexdigest()[:12]}"


@contextmanager
def claimed(out: Path, inputs: Iterable[Path]) -> Iterator[None]:
    """Hold `out` for one run, after checking that the run would replace nothing of the user's."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give a folder for the results")
    ours = [out.resolve() / name for name in (*FOLDERS, *SUMMARIES)]
    for path in inputs:
        if any(map(path.resolve().is_relative_to, ours)):
            raise InputError(f"{path} is an input, but lies among this run's results; choose another folder")
    if (out / MANIFEST).exists():
        read_json(out / MANIFEST)
    elif taken := [name for name in (*FOLDERS, *SUMMARIES) if (out / name).exists()]:
        raise InputError(
            f"{out / taken[0]} is not from a batch, and could be replaced; choose another folder"
        )
    try:
        make_run_folder(out)
        lock = locket.lock_file(out / ".lock", timeout=0)
        lock.acquire()
    except locket.LockError:
        raise InputError(
            f"another batch is writing to {out}; wait for it, or choose another folder"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}") from None
    try:
        if not (out / MANIFEST).exists():
            write_json({}, out / MANIFEST)
        yield
    finally:
        lock.release()


def rename_cases(out: Path, names: Mapping[str, str]) -> None:
    """Give the files of cases their new names, so that corrections stay with their case."""
    folders = [folder for name in FOLDERS for folder in (out / name).glob("*/")]
    for (old, new), folder in product(names.items(), folders):
        for suffix in (".jsonl", ".nii.gz", ".nrrd", ".jpg", ".json"):
            source, target = (folder / (file_name(name) + suffix) for name in (old, new))
            if source.exists() and not target.exists():
                source.rename(target)


def clear_summaries(out: Path) -> None:
    """An interrupted run must not leave the last run's tables beside its own masks."""
    write_json({}, out / MANIFEST)
    for path in [*(out / name for name in SUMMARIES), *out.glob("pictures/*.png")]:
        path.unlink(missing_ok=True)
    for folder in ("masks", "pictures", "store"):
        for half_written in (out / folder).glob("*/.????????????.*"):
            half_written.unlink(missing_ok=True)


@dataclass(frozen=True)
class Place:
    """The files of one case under one method."""

    out: Path
    case: str
    method: str
    corrected: bool = False

    def _file(self, folder: str, suffix: str, *, apart: bool = False) -> Path:
        method = self.method + CORRECTED * apart
        return self.out / folder / file_name(method) / (file_name(self.case) + suffix)

    def mask(self, suffix: str) -> Path:
        return self._file("corrected" if self.corrected else "masks", suffix)

    def export(self, ending: str) -> Path:
        return self._file("exports", f".{ending}", apart=self.corrected)

    @property
    def log(self) -> Path:
        """The workbench's record of a review."""
        return self._file("corrected", ".jsonl")

    @property
    def picture(self) -> Path:
        return self._file("pictures", ".jpg", apart=self.corrected)

    @property
    def record(self) -> Path:
        return self._file("store", ".json", apart=self.corrected)

    def stored(self) -> Json | None:
        """The record, unless it is missing or damaged."""
        try:
            record = read_json(self.record)
        except InputError:
            return None
        if record.keys() >= {"name", "planes", "values"}:  # version 1 held one structure
            record |= {"parts": {record["name"]: record["planes"]}, "values": {"": record["values"]}}
        return record if record.keys() >= {"key", "suffix", "sha256", "values", "parts"} else None

    def finished(self, key: str) -> Json | None:
        """The record, if it was made from the same inputs and its files are as it left them."""
        record = self.stored()
        if record and record["key"] == key and self._intact(record) and self.picture.exists():
            return record
        return None

    def _intact(self, record: Json) -> bool:
        mask = self.mask(record["suffix"])
        return mask.exists() and _sha256(mask) == record["sha256"]

    def clear(self) -> Path | None:
        """Make room for a new result. A mask that someone has edited is moved aside; returns where to."""
        record, aside = self.stored(), None
        if record and self.mask(record["suffix"]).exists() and not self._intact(record):
            names = (self.mask(f"+edited-{n}{record['suffix']}") for n in count(1))
            aside = self.mask(record["suffix"]).rename(next(name for name in names if not name.exists()))
        for path in (self.record, self.picture, self.mask(".nii.gz"), self.mask(".nrrd")):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
        for path in map(self.export, EXPORTS):
            if path.exists() and not objection(path, LABELS):
                path.unlink()
        return aside

    def finish(self, key: str, suffix: str, **content: Any) -> Json:
        """Write the record. It comes last, so that a case with a record is whole."""
        record = {"key": key, "suffix": suffix, "sha256": _sha256(self.mask(suffix)), **content}
        write_json(record, self.record)
        return record


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
