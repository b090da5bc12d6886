"""What one run of a notebook produced, as stored in its folder."""

import base64
import io
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
from PIL import Image

from ..errors import InputError
from ..io.atomic import atomic, hide_from_git

VERSION = 1
RECORD = "run.json"


def verdict(holds: bool) -> str:
    return "Borne out" if holds else "Not borne out"


def printed(value: Any) -> str:
    """A table's entry. Counts that share a column with fractions are still shown as whole numbers."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:z.{0 if value.is_integer() else 1 if abs(value) >= 10 else 3}f}"


def table_html(table: pd.DataFrame) -> str:
    return table.to_html(index=False, float_format=printed, na_rep="", border=0, max_rows=60)


def embedded(picture: Path) -> str:
    """A picture as the text of its own address. Inside JupyterLab, a page may load no file beside it."""
    with Image.open(picture) as opened:
        opened.thumbnail((1500, 3000))
        opened.convert("RGB").save(packed := io.BytesIO(), "WEBP", quality=85, method=1)
    return f"data:image/webp;base64,{base64.b64encode(packed.getvalue()).decode()}"


def write_text(text: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(content: dict[str, Any], path: Path) -> None:
    write_text(json.dumps({"version": VERSION, **content}, indent=1, allow_nan=False) + "\n", path)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}); restore or delete it") from None
    if not isinstance(content, dict) or content.pop("version", None) != VERSION:
        raise InputError(f"{path} is not in morphlab's format, version {VERSION}; move it away")
    return content


@dataclass
class Record:
    """The runner fills in the fields up to `seconds`, and the notebook's `Report` the others.

    Attributes
    ----------
    error
        Why the notebook failed. Empty if it ran to its end.
    moved
        What `--check` found, or None if the run was not checked.
    figures, tables
        Captions, by the stem of the file's name.
    metrics
        A "value" and a "tolerance" for each name. A value that is not finite is None.
    inputs, credits
        The SHA-256 of each input, and the terms of each source.
    """

    data: str
    name: str = ""
    title: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    moved: list[str] | None = None
    seconds: float = 0.0
    files: list[str] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    claims: list[dict[str, Any]] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    credits: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls(**read_json(folder / RECORD))
        except TypeError:
            raise InputError(f"{folder / RECORD} is not morphlab's record of a run; move it away") from None

    def save(self, folder: Path) -> None:
        write_json(asdict(self), folder / RECORD)


def make_run_folder(folder: Path) -> None:
    """Create a folder that git ignores, because it may hold pixels that must not be passed on."""
    if not folder.is_dir() or not any(folder.iterdir()):
        hide_from_git(folder)
