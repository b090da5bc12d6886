"""The tables and the HTML report of a finished run."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import quote

import jinja2
import pandas as pd

from ..io import write_table
from ..io.atomic import atomic
from ..reproduce.record import embedded
from .results import Cohort
from .store import TABLES, file_name
from .thumbnail import MODEL, SIDE, TRUTH

EMBEDDED = 1000  # pictures; the page links to any others, to stay of a size that opens


def write_report(cohort: Cohort) -> None:
    """The page has no script, and holds its pictures, as JupyterLab would not let it load them."""
    tables = {name: table for name in TABLES if len(table := getattr(cohort, name))}
    for name, table in tables.items():
        write_table(
            table.drop(columns="picture", errors="ignore"), cohort.folder / f"{name}.csv", overwrite=True
        )
    figures = {}
    for method in cohort.agreement.query("patients > 0")["method"].unique():
        figures[method] = f"pictures/{file_name(method)}.png"
        with atomic(cohort.folder / figures[method]) as temporary:
            cohort.bland_altman(method).savefig(temporary, dpi=200)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["table"] = _html
    environment.tests["known"] = lambda value: isinstance(value, int | float) and not pd.isna(value)
    page = environment.get_template("report.html").stream(
        cohort=cohort,
        picture=partial(_picture, cohort.folder, count()),
        tables=tables,
        figures=figures,
        sheets={method: cohort.doubtful(method).to_dict("records") for method in cohort.methods},
        style={"model": MODEL, "truth": TRUTH, "side": SIDE},
    )
    with atomic(cohort.report) as temporary:
        page.dump(str(temporary), encoding="utf-8")


def _picture(folder: Path, counter: Iterator[int], name: str) -> str:
    return embedded(folder / name) if next(counter) < EMBEDDED and (folder / name).exists() else quote(name)


def _html(table: pd.DataFrame) -> str:
    formats = dict.fromkeys(("p", "p_holm"), "{:.2g}".format)
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(
            index=False, float_format="{:.3f}".format, formatters=formats, na_rep="", border=0
        )
