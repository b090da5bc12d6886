"""The HTML index of a folder of runs, and the part of them that the repository keeps in reports/."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from PIL import Image

from ..data.case import KINDS
from ..errors import InputError
from ..io.atomic import atomic
from .record import RECORD, Record, embedded, read_json, table_html, verdict, write_json, write_text

MARK = '<meta name="generator" content="morphlab">'
GALLERY_SIZE = (1100, 1500)


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("morphlab.reproduce"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["verdict"] = verdict
    environment.filters["cell"] = lambda text: re.sub(r"([|<*\[\]\\])", r"\\\1", " ".join(text.split()))
    return environment.get_template(template).render(values)


def check_out(out: Path) -> None:
    """Refuse, before any work, a folder whose index we could not write."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give --out a folder")
    if (index := out / "index.html").exists() and MARK.encode() not in index.read_bytes():
        raise InputError(f"{index} is not morphlab's, and would be replaced; choose another --out")


def write_index(out: Path) -> Path:
    """One page for every run in `out`. It holds its pictures, so it opens offline and in JupyterLab."""
    paths = sorted(path for kind in KINDS for path in (out / kind).glob(f"*/{RECORD}"))

    def table(folder: str, name: str) -> str:
        return table_html(
            pd.read_csv(out / folder / f"{name}.csv", encoding="utf-8-sig").drop(columns="data")
        )

    runs = {path.parent.relative_to(out).as_posix(): Record.load(path.parent) for path in paths}
    shown = {
        folder: {name: table(folder, name) for name in run.tables if (out / folder / f"{name}.csv").exists()}
        for folder, run in runs.items()
    }
    pictures = {
        folder: {
            name: embedded(path) for name in run.figures if (path := out / folder / f"{name}.png").exists()
        }
        for folder, run in runs.items()
    }
    reports = {folder for folder in runs if (out / folder / "batch" / "report.html").exists()}
    page = _render("index.html", mark=MARK, runs=runs, tables=shown, pictures=pictures, reports=reports)
    write_text(page, out / "index.html")
    return out / "index.html"


def publish(records: Sequence[Record], out: Path, reports: Path) -> None:
    """Update `reports`: figures from built-in runs only, tables from public runs only, verdicts from both."""
    summary = reports / "verdicts.json"
    notebooks = read_json(summary)["notebooks"] if summary.exists() else {}
    for record in records:
        entry = notebooks.setdefault(record.name, {})
        for old in entry.get(record.data, {}).get("files", []):
            (reports / old).unlink(missing_ok=True)
        keep = _gallery if record.data == "builtin" else _tables
        files = keep(record, out / record.data / record.name, reports)
        entry["title"] = record.title
        entry[record.data] = {"claims": record.claims, "files": files, "credits": record.credits}
    notebooks = {name: dict(sorted(entry.items())) for name, entry in sorted(notebooks.items())}
    write_json({"notebooks": notebooks}, summary)

    claims: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in notebooks}
    credits: dict[str, str] = {}
    for name, entry in notebooks.items():
        for kind in (kind for kind in KINDS if kind in entry):
            credits |= entry[kind]["credits"]
            for claim in entry[kind]["claims"]:
                claims[name].setdefault(claim["claim"], {})[kind] = claim
    page = _render("reports.md", notebooks=notebooks, claims=claims, credits=credits, kinds=KINDS)
    write_text(page, reports / "README.md")


def _gallery(record: Record, folder: Path, reports: Path) -> list[str]:
    (reports / "gallery").mkdir(parents=True, exist_ok=True)
    files = {name: f"gallery/{record.name}-{name}.webp" for name in record.figures}
    for name, file in files.items():
        with Image.open(folder / f"{name}.png") as picture, atomic(reports / file) as temporary:
            picture.thumbnail(GALLERY_SIZE)
            picture.convert("RGB").save(temporary, quality=80)
    return list(files.values())


def _tables(record: Record, folder: Path, reports: Path) -> list[str]:
    (reports / "tables").mkdir(parents=True, exist_ok=True)
    files = {name: f"tables/{record.name}-{name}.csv" for name in record.tables}
    for name, file in files.items():
        with atomic(reports / file) as temporary:
            shutil.copyfile(folder / f"{name}.csv", temporary)
    return list(files.values())
