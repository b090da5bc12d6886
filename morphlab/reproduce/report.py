"""`Report`: how a notebook gets its data, and shows and keeps its results."""

import io
import math
import platform
from collections.abc import Iterator, Mapping
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import HTML, Image, display
from matplotlib.figure import Figure

from .. import __version__
from .. import data as catalogue
from ..data.builtin import from_phantom
from ..data.case import KINDS, Case
from ..data.phantoms import Phantom
from ..errors import InputError
from ..io import write_table
from ..io.atomic import FilePath, as_path, atomic
from .record import Record, make_run_folder, printed, table_html, verdict, write_json, write_text

LIBRARIES = ("numpy", "scipy", "numba", "scikit-image", "xarray", "pandas", "matplotlib", "papermill")
DPI = 200
SETTLED_DICE = 0.8
SETTLED, UNSETTLED, DRIFT = 0.03, 0.15, 0.01  # tolerances of Dice


class Report:
    """The inputs and results of one notebook. Everything is shown, and saved in the folder `out` if given.

    `data` is "builtin", "public", or a name for your own data, which each table and figure then carries.
    """

    def __init__(self, *, data: str = "builtin", out: FilePath | None = None) -> None:
        if not (isinstance(data, str) and data.strip() and data.isprintable()):
            raise InputError(f"data must be 'builtin', 'public' or a name for your own, not {data!r}")
        self.data, self._verdicts = data, None
        self.out = None if out is None else as_path(out)
        versions = {"morphlab": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in LIBRARIES}
        self.record = Record(data, versions=versions)
        if self.out is not None:
            make_run_folder(self.out)
        self._save()

    def example(self, name: str) -> Case:
        """`ml.data.example`, from this run's kind of data."""
        return self.uses(catalogue.example(name, self.data))

    def cases(self, **choice: Any) -> Iterator[Case]:
        """`ml.data.cases`, from this run's kind of data."""
        for case in catalogue.cases(self.data, **choice):
            self._note(case)
            yield case
        self._save()

    def fetch(self, dataset: str, path: str = "") -> Path:
        """`ml.data.fetch`, in a run on public data."""
        self._credit(dataset)
        found = catalogue.fetch(dataset, path)
        for name, entry in catalogue.datasets()[dataset].files.items():
            if Path(name).is_relative_to(path):
                self.record.inputs[f"{dataset}: {name}"] = entry["sha256"]
        self._save()
        return found

    def uses[Input: (Case, Phantom)](self, item: Input) -> Input:
        """Record a case or a phantom that the notebook got elsewhere, and return it."""
        name = f"input-{len(self.record.inputs) + 1}"
        self._note(item if isinstance(item, Case) else from_phantom("phantom", name, item))
        self._save()
        return item

    def figure(self, figure: Figure, name: str, caption: str) -> None:
        """Show a figure, stamped with its data, and save it as PNG and PDF."""
        plt.close(figure)
        figure.set_dpi(DPI)  # the width of text depends on it
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # laid out once, for both files
        for key in figure.legends:  # or it would follow the saved picture's edge, down onto the stamp
            key.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
        box = figure.get_tightbbox()
        style: dict[str, Any] = {"ha": "right", "va": "top", "size": 6, "color": "0.4", "parse_math": False}
        figure.text(
            box.x1 / figure.get_figwidth(), (box.y0 - 0.03) / figure.get_figheight(), self._stamp(), **style
        )
        box = figure.get_tightbbox().padded(0.04)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=DPI, bbox_inches=box)
        if path := self.path(f"{name}.png"):
            with atomic(path) as temporary:
                temporary.write_bytes(png.getvalue())
        if path := self.path(f"{name}.pdf"):
            with atomic(path) as temporary, plt.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3
                figure.savefig(temporary, dpi=DPI, bbox_inches=box, metadata={"CreationDate": None})
        self.record.figures[name] = caption
        self._save()
        display(
            Image(png.getvalue(), width=round(120 * figure.get_figwidth())), HTML(f"<p>{escape(caption)}</p>")
        )

    def table(self, table: pd.DataFrame, name: str, caption: str) -> None:
        """Show a table, and save it as CSV and LaTeX. The index counts as a column if it has a name."""
        table = table.reset_index() if any(table.index.names) else table
        table = table.rename_axis(columns=None)
        if path := self.path(f"{name}.csv"):
            write_table(table.round(4).assign(data=self.data), path, overwrite=True)
        if path := self.path(f"{name}.tex"):
            style = table.style.hide().format(printed, na_rep="--", escape="latex")
            latex = style.format_index(escape="latex", axis="columns").to_latex(hrules=True)
            heading = f"% {self._stamp()}. Needs the booktabs package.\n% {' '.join(caption.split())}"
            write_text(f"{heading}\n{latex}", path)
        self.record.tables[name] = caption
        self._save()
        display(HTML(f"<p>{escape(caption)} {escape(self._stamp())}.</p>{table_html(table)}"))

    def metrics(
        self, values: Mapping[Any, Any] | pd.Series, *, tolerance: float, relative: float = 0
    ) -> None:
        """Record numbers for `--check`, which lets each move by `tolerance` plus `relative` times its size.

        A tuple of names, as in a pandas MultiIndex, is joined with slashes. Timings do not belong here.
        """
        for key, value in values.items():
            name = "/".join(map(str, key)) if isinstance(key, tuple) else str(key)
            finite = math.isfinite(value)
            self.record.metrics[name] = {
                "value": round(float(value), 6) if finite else None,
                "tolerance": round(float(tolerance + relative * abs(value)), 6) if finite else 0,
            }
        if path := self.path("metrics.json"):
            kept = {name: metric["value"] for name, metric in self.record.metrics.items()}
            write_json({"data": self.data, "metrics": kept}, path)
        self._save()

    def runs(self, scores: pd.DataFrame) -> None:
        """Record the Dice of each row of `ml.evaluate` for `--check`.

        A model that has not come to rest on its object amplifies rounding, and gets more room.
        """
        dice = scores.reset_index().set_index(["case", "method"])["dice"]
        settled = ((scores["status"] == "converged") & (scores["dice"] >= SETTLED_DICE)).to_numpy()
        self.metrics(dice[settled], tolerance=SETTLED)
        self.metrics(dice[~settled], tolerance=UNSETTLED)

    def averages(self, scores: pd.DataFrame, by: str | list[str] = "method") -> None:
        """Record the mean and median Dice for `--check`. Each has room for any one case to flip."""
        for key, rows in scores.groupby([by] if isinstance(by, str) else by, sort=False)["dice"]:
            dice = np.sort(rows)
            flipped = np.median([[0, *dice[:-1]], [*dice[1:], 1]], axis=1)
            self.metrics({(*key, "mean"): dice.mean()}, tolerance=DRIFT + 1 / len(dice))
            middle = np.median(dice)
            self.metrics({(*key, "median"): middle}, tolerance=DRIFT + np.abs(flipped - middle).max())

    def claim(self, claim: str, holds: Any, evidence: str, cause: str = "") -> None:
        """Record whether this run bears a claim out. `cause` is told only if it does not."""
        others = [old for old in self.record.claims if old["claim"] != claim]
        told = {"cause": cause} if cause and not holds else {}
        self.record.claims = [*others, {"claim": claim, "holds": bool(holds), "evidence": evidence, **told}]
        self._save()
        # One table, at the first claim, which grows with each later one.
        cells = (
            [one["claim"], verdict(one["holds"]), f"{one['evidence']} {one.get('cause', '')}"]
            for one in self.record.claims
        )
        rows = "".join(
            "<tr>" + "".join(f'<td style="text-align: left">{escape(c)}</td>' for c in row) + "</tr>"
            for row in cells
        )
        table = HTML(f"<p>Verdicts on {escape(self.data)} data</p><table>{rows}</table>")
        if self._verdicts is None:
            self._verdicts = display(table, display_id=True)
        else:
            self._verdicts.update(table)

    def path(self, name: str) -> Path | None:
        """Where to write a file of this name, or None if nothing is being saved."""
        if Path(name).name != name:
            raise InputError(f"{name!r} must be a plain file name, without a folder")
        if self.out is None:
            return None
        if name not in self.record.files:
            self.record.files.append(name)
            self._save()
        return self.out / name

    def _note(self, case: Case) -> None:
        self._credit(case.source)
        self.record.inputs[f"{case.source}: {case.group}/{case.name}"] = case.digest()

    def _credit(self, source: str) -> None:
        if source == self.data and source not in KINDS:
            return
        if source not in catalogue.datasets():
            shipped = f"A sample image that ships with {source}."
            self.record.credits[source] = "Synthetic, with exact truth." if source == "phantom" else shipped
        elif self.data == "public":
            self.record.credits[source] = catalogue.datasets()[source].terms
        else:
            raise InputError(f"{source} is public data, but this is a built-in run; pass data='public'")

    def _stamp(self) -> str:
        sources = ", ".join(self.record.credits)
        return f"Data: {self.data}" + (f" ({sources})" if sources else "")

    def _save(self) -> None:
        if self.out is not None:
            self.record.save(self.out)
