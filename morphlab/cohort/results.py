"""`Cohort`: a finished run, as tables, figures and cases to review."""

from __future__ import annotations  # help() would look for the types that are imported late

from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from ..errors import InputError
from ..evolution import Status
from ..io import read
from ..io.atomic import FilePath, as_path
from ..reproduce.record import table_html
from ..result import Result
from ..workbench.session import Session
from . import statistics
from .labels import painted
from .store import CORRECTED, FILES, MANIFEST, REPORT, Json, Place, read_json
from .sweep import Heart
from .work import FAILED, GIVEN, stored_result, truths_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIRST = (
    "case",
    "patient",
    "phase",
    "structure",
    "method",
    "corrected",
    "status",
    "reason",
    "confidence",
    "mode",
)
LAST = ("scored", "mask", "picture", "notes")
SOUND = (Status.DRAWN, Status.CONVERGED, GIVEN)
GRAVE = (Status.LOST, Status.LEAKED, Status.COLLAPSED, FAILED)


class Cohort:
    """The results that `batch` left in `folder`.

    Attributes
    ----------
    results
        A row for each case, method and structure, failures included.
    report
        The HTML page.
    """

    def __init__(self, folder: FilePath) -> None:
        self.folder = as_path(folder).absolute()
        self.report = self.folder / REPORT
        self.manifest = read_json(self.folder / MANIFEST)
        if "results" not in self.manifest:
            raise InputError(f"the run in {folder} has not finished; run it again to resume")
        table = pd.DataFrame(self.manifest["results"])
        if "cases" in self.manifest:  # version 0.1.0 kept the paths here
            truths = dict(zip(table["case"], table["truth"], strict=True))
            self._files = {
                case: {**files, "truth": truths[case]} for case, files in self.manifest["cases"].items()
            }
            table = table.assign(scored=table["truth"] != "").drop(columns=["image", "truth"])
        table = table.reindex(columns=[*FIRST, *(n for n in table if n not in FIRST + LAST), *LAST])
        text = dict.fromkeys(["structure", "reason", "mode", *LAST[1:]], "")
        self.results = table.astype(dict.fromkeys(text, object)).fillna(text).astype({"confidence": float})

    @cached_property
    def _files(self) -> dict[str, Json]:
        return read_json(self.folder / FILES)["cases"]

    @property
    def files(self) -> pd.DataFrame:
        """Each case's image, series and truth. Paths may name patients, so no other table has them."""
        files = pd.DataFrame.from_dict(self._files, orient="index")[["image", "series", "truth"]]
        return files.rename_axis("case").reset_index()

    @property
    def methods(self) -> list[str]:
        return self.results["method"].unique().tolist()

    @property
    def failures(self) -> pd.DataFrame:
        """The case, method and reason of each row that has no mask."""
        return self._own[self._own["status"] == FAILED][["case", "method", "reason"]].drop_duplicates()

    @property
    def impossible(self) -> pd.DataFrame:
        """The rows of `function` whose volumes no heart can have. They count in no mean."""
        rows = self.function[self.function["reason"].astype(str).str.startswith(statistics.IMPOSSIBLE)]
        return rows[[name for name in ("patient", "structure", "method", "reason") if name in rows]]

    @property
    def _own(self) -> pd.DataFrame:
        """Without the rows that a corrected method only repeats."""
        return self.results[self.results["corrected"] | ~self.results["method"].str.endswith(CORRECTED)]

    @cached_property
    def dataset(self) -> xr.Dataset:
        """`results`, over case and segmenter. That is the method, under a name that ``sel`` leaves free.

        If a case has several structures, that is a third dimension.
        """
        per_case = self.results.drop_duplicates("case").set_index("case")[["patient", "phase", "scored"]]
        table = self.results.drop(columns=per_case.columns).rename(columns={"method": "segmenter"})
        dims = ["case", "segmenter"]
        dataset = xr.Dataset.from_dataframe(
            table.set_index(dims + ["structure"] * bool(table.duplicated(dims).any()))
        )
        dataset = dataset.sel(case=per_case.index.tolist(), segmenter=self.methods)
        return dataset.assign_coords({name: ("case", cells.tolist()) for name, cells in per_case.items()})

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Each method's cases and patients, and how many failed, did not converge or were corrected."""
        status = self.results["status"]
        flags = self.results.assign(failed=status == FAILED, unsettled=~status.isin([*SOUND, FAILED]))
        flags = (
            flags.groupby(["method", "case", "patient"], sort=False)[["failed", "unsettled", "corrected"]]
            .any()
            .reset_index()
        )
        counted = flags.groupby("method", sort=False).agg(
            cases=("case", "size"),
            patients=("patient", "nunique"),
            failed=("failed", "sum"),
            not_converged=("unsettled", "sum"),
            corrected=("corrected", "sum"),
        )
        return counted.reset_index()

    @cached_property
    def _hearts(self) -> pd.DataFrame:
        return statistics.by_structure(statistics.function, self.results)

    @cached_property
    def _observed(self) -> pd.DataFrame:
        def observed(rows: pd.DataFrame) -> pd.DataFrame:
            return statistics.observations(rows, statistics.function(rows))

        found = statistics.by_structure(observed, self.results)
        return found if "structure" in found else found.assign(structure="")

    @cached_property
    def patients(self) -> pd.DataFrame:
        """A row for each patient and method: each structure's sizes, function and mean Dice."""
        return statistics.patients(
            self.results, self._hearts if "structure" in self._hearts else self._hearts.assign(structure="")
        )

    @property
    def function(self) -> pd.DataFrame:
        """Each patient's volumes and ejection fraction by each method, or the reason for having none."""
        return self._hearts.drop(columns="scored")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each measure's mean over patients, with a 95% bootstrap interval from `low` to `high`."""
        return statistics.by_structure(statistics.summary, self._observed)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Paired tests between the methods as they ran, without the corrections of a review."""
        uncorrected = [name for name in self.methods if not name.endswith(CORRECTED)]
        table = statistics.by_structure(
            statistics.comparisons, self._observed[self._observed["method"].isin(uncorrected)]
        )
        return table.assign(p_holm=statistics.holm(table["p"].to_numpy(float)))

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """The bias and limits of agreement of each size, against the truth."""
        return statistics.by_structure(statistics.agreement, self._observed)

    def bland_altman(self, method: str | None = None) -> Figure:
        """The plots behind `agreement`, for one method: by default the first."""
        from .charts import bland_altman

        method = self._method(method)
        limits = self.agreement.query("method == @method and patients > 0")
        if limits.empty:
            raise InputError(f"{method} has no size to plot; that needs a truth and a known spacing")
        return bland_altman(self._observed[self._observed["method"] == method], limits)

    def doubtful(self, method: str | None = None) -> pd.DataFrame:
        """A method's rows in the order for review, which never looks at the truth.

        Failures come first, then impossible hearts, then collapsed, leaked and lost models, then the rest by
        rising confidence.
        """
        rows = self._own[self._own["method"] == self._method(method)]
        badness = rows["status"].map({str(status): n for n, status in enumerate([*Status, FAILED])}).fillna(0)
        gravity = badness.where(rows["status"].isin(GRAVE), 0)
        suspects = self.impossible[self.impossible["method"] == self._method(method)]["patient"]
        gravity = gravity.mask(rows["patient"].isin(suspects) & (rows["status"] != FAILED), len(Status) - 0.5)
        order = pd.DataFrame({"gravity": -gravity, "confidence": rows["confidence"], "badness": -badness})
        return rows.loc[order.sort_values(list(order), kind="stable").index].drop_duplicates("case")

    def review(self, case: str, method: str | None = None) -> Session:
        """A case with its mask, its truth and its marked ends, for ``ml.Workbench(cohort.review(case))``.

        Each edit is saved under ``corrected/``. The next run scores it as "`method` (corrected)".
        """
        place, source = self._place(case, method), self._files[case]
        start = None if self._failed(place) else self.result(case, place.method)
        session = Session(
            (self.folder / source["image"]).resolve(), log=place.log, series=source["series"], start=start
        )
        session.title = case
        if source["truth"]:
            heart = self.manifest["methods"].get(place.method, {}).get("class") == Heart.__name__
            try:
                truths = truths_of(
                    self.folder / source["truth"],
                    session.image,
                    source.get("label"),
                    source.get("structure", ""),
                    heart,
                )
                session.truth = painted(truths, session.image)
            except InputError as error:
                session.notes.append(f"the truth is not shown: {error}")
        if source.get("extent"):
            session.suggest_ends(*source["extent"])
        return session

    def result(self, case: str, method: str | None = None) -> Result:
        """A case's segmentation. Under a method that ends with " (corrected)", as its review left it."""
        place, source = self._place(case, method), self._files[case]
        reviewed = replace(place, corrected=True).stored() if str(method).endswith(CORRECTED) else None
        if (record := reviewed or place.stored()) is None or (not reviewed and self._failed(place)):
            raise InputError(f"{case!r} has no mask from {place.method}; run the batch again")
        return stored_result(record, read((self.folder / source["image"]).resolve(), series=source["series"]))

    def _failed(self, place: Place) -> bool:
        return (
            place.stored() is None
            or ((self.failures["case"] == place.case) & (self.failures["method"] == place.method)).any()
        )

    def _place(self, case: str, method: str | None) -> Place:
        cases = self._files
        if case not in cases:
            hint = ", ".join(map(repr, get_close_matches(str(case), cases, 3, 0)))
            raise InputError(f"there is no case {case!r}; try {hint}")
        rows = self.results[self.results["case"] == case].set_index("method")
        method = (rows.index[0] if method is None else self._method(method)).removesuffix(CORRECTED)
        if method not in rows.index:
            raise InputError(
                f"{case!r} was not given to {method}; choose from {', '.join(rows.index.unique())}"
            )
        return Place(self.folder, case, method)

    def _method(self, method: str | None) -> str:
        if method is not None and method not in self.methods:
            raise InputError(
                f"there is no method {method!r} in this run; choose from {', '.join(self.methods)}"
            )
        return method or self.methods[0]

    def __repr__(self) -> str:
        cases, failed = self.results["case"].nunique(), len(self.failures)
        return f"<Cohort of {cases} cases by {', '.join(self.methods)}: {failed} failed, in {self.folder}>"

    def _repr_html_(self) -> str:
        return f"{table_html(self.counts)}<p>Report: <code>{escape(str(self.report))}</code></p>"
