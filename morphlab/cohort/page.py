"""The tables and the HTML report of a finished run."""

import jinja2
import pandas as pd

from ..io import write_table
from ..io.atomic import atomic
from .results import Cohort
from .store import TABLES, file_name
from .thumbnail import MODEL, SIDE, TRUTH


def write_report(cohort: Cohort) -> None:
    """The page loads only files beside it, and has no script."""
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
        tables=tables,
        figures=figures,
        sheets={method: cohort.doubtful(method).to_dict("records") for method in cohort.methods},
        style={"model": MODEL, "truth": TRUTH, "side": SIDE},
    )
    with atomic(cohort.report) as temporary:
        page.dump(str(temporary), encoding="utf-8")


def _html(table: pd.DataFrame) -> str:
    formats = dict.fromkeys(("p", "p_holm"), "{:.2g}".format)
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(
            index=False, float_format="{:.3f}".format, formatters=formats, na_rep="", border=0
        )
