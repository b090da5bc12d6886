"""Statistics of a table of results. The unit is the patient, whose scans are not independent."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ..measurements.cardiac import MYOCARDIUM, ejection_fraction, impossible
from ..measurements.measure import mass_of
from .scores import TRUTH

RESAMPLES = 2000
FEWEST = 5  # patients for an interval
OVERLAPS = ("dice", "surface_dice")  # a failure scores 0 in these
SIZES = ("volume_ml", "area_mm2", "edv_ml", "esv_ml", "stroke_volume_ml", "ejection_fraction", "mass_g")
SUMMARISED = ("dice", "surface_dice", "hd95_mm", "hd95_px", "mean_distance_mm", "mean_distance_px")
ERRORS = {
    "volume_ml": "absolute_volume_error_ml",
    "area_mm2": "absolute_area_error_mm2",
    "ejection_fraction": "absolute_ejection_fraction_error",
    "mass_g": "absolute_mass_error_g",
}
FUNCTION = ("edv_ml", "esv_ml", "stroke_volume_ml", "ejection_fraction")
IMPOSSIBLE = "impossible: "


def by_structure(make: Callable[[pd.DataFrame], pd.DataFrame], table: pd.DataFrame) -> pd.DataFrame:
    """A table for each structure alone, one under the other. A lone structure with no name gets no column."""
    if not table["structure"].any():
        return make(table)
    parts = {name: make(rows) for name, rows in table.groupby("structure", sort=False)}
    filled = {name: part for name, part in parts.items() if len(part)} or parts
    return pd.concat(filled, names=["structure"]).reset_index("structure").reset_index(drop=True)


def function(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each patient and method, from a 3D cine or from the scans whose phases are ED and ES."""
    groups: dict[tuple[str, str], list[dict]] = {}
    cines = results.reindex(columns=["max_voxels", TRUTH + "max_voxels"]).notna().any(axis=1)
    cines = cines.groupby(results["case"]).transform("any")
    for row in results.assign(cine=cines)[cines | results["phase"].isin(["ED", "ES"])].to_dict("records"):
        known = {name: value for name, value in row.items() if pd.notna(value)}
        groups.setdefault((row["patient"], row["method"]), []).append(known)
    rows = []
    for (patient, method), scans in groups.items():
        each = _mass if str(scans[0].get("structure")).casefold() == MYOCARDIUM else _function
        ours, theirs = each(scans, ""), each(scans, TRUTH)
        theirs = {TRUTH + name: value for name, value in theirs.items() if name != "reason"}
        scored = all(scan["scored"] for scan in scans)
        rows.append({"patient": patient, "method": method, "reason": "", **ours, **theirs, "scored": scored})
    names = [prefix + name for prefix in ("", TRUTH) for name in FUNCTION]
    names += [
        name
        for name in ("ed_frame", "es_frame", "mass_g", TRUTH + "mass_g")
        if any(name in row for row in rows)
    ]
    return pd.DataFrame(rows, columns=["patient", "method", *names, "scored", "reason"])


def _mass(scans: list[dict], prefix: str) -> dict:
    chosen = [scan for scan in scans if scan["cine"] or scan["phase"] == "ED"]
    if len(chosen) != 1:
        return {"reason": f"it needs one ED scan, not {len(chosen)}"}
    mass = chosen[0].get(prefix + "wall_g") or mass_of(chosen[0].get(prefix + "volume_ml", 0))
    return {"mass_g": mass} if mass else {"reason": "the ED mask failed, is empty, or has no spacing"}


def _function(scans: list[dict], prefix: str) -> dict:
    ends = []
    for phase, end in (("ED", "max_"), ("ES", "min_")):
        chosen = [scan for scan in scans if scan["cine"] or scan["phase"] == phase]
        if len(chosen) != 1:
            return {"reason": f"it needs one {phase} scan, not {len(chosen)}"}
        start = prefix + end * chosen[0]["cine"]
        if not chosen[0].get(start + "voxels"):
            problem = "failed" if chosen[0]["reason"] else "is empty, or is not a volume"
            return {"reason": f"the {phase} mask {problem}"}
        ends.append([chosen[0].get(start + name) for name in ("voxels", "volume_ml")])
    (full_voxels, full), (emptied_voxels, emptied) = ends
    sizes: Any = (full, emptied) if full and emptied else (full_voxels, emptied_voxels)
    if reason := impossible(*sizes):
        return {"reason": IMPOSSIBLE + reason}
    if full is None and emptied is None:
        return {"ejection_fraction": ejection_fraction(full_voxels, emptied_voxels)}
    if full is None or emptied is None:
        return {"reason": "only one phase has a known spacing"}
    frames = {
        f"{phase}_frame": scans[0][end]
        for phase, end in (("ed", "max_frame"), ("es", "min_frame"))
        if end in scans[0] and not prefix
    }
    return frames | dict(
        zip(FUNCTION, (full, emptied, full - emptied, ejection_fraction(full, emptied)), strict=True)
    )


def observations(results: pd.DataFrame, hearts: pd.DataFrame) -> pd.DataFrame:
    """Each `measure` that is due, with its `value`: NaN where a method failed to give one.

    A measure is due for a `unit` (a case, or a patient's heart) if any method gave it there, or if all
    failed. Sizes come with their `truth`.
    """
    parts = []
    cases = results.assign(unit=results["case"])
    for table in (cases, hearts.assign(unit=hearts["patient"])):
        failed = table["reason"] != ""
        hopeless = failed.groupby(table["unit"]).transform("all")
        for name in [name for name in (*SUMMARISED, *SIZES) if name in table and table[name].notna().any()]:
            due = table[name].notna().groupby(table["unit"]).transform("any")
            due |= hopeless & (table["scored"] | (name in SIZES))
            truth = table.get(TRUTH + name, pd.Series(np.nan, table.index)).astype(float)
            truth = truth.groupby(table["unit"]).transform("first")
            due |= truth.notna()
            value = table[name].astype(float)
            part = table[["method", "patient", "unit", "scored"]].assign(
                measure=name,
                value=value.mask(failed, 0.0) if name in OVERLAPS else value,
                truth=truth,
                failed=value.isna(),
            )[due]
            parts.append(part)
            if name in ERRORS and truth.notna().any():
                error = (part["value"] - part["truth"]).abs()
                parts.append(part.assign(measure=ERRORS[name], value=error, truth=np.nan)[part["scored"]])
    columns = ["method", "patient", "unit", "scored", "measure", "value", "truth", "failed"]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def interval(values: pd.Series) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the mean, the same on every run."""
    if len(values) < FEWEST:
        return np.nan, np.nan
    found = scipy.stats.bootstrap(
        (values.to_numpy(float),), np.mean, n_resamples=RESAMPLES, batch=100, method="percentile", rng=0
    )
    return found.confidence_interval


def summary(observed: pd.DataFrame) -> pd.DataFrame:
    """The mean over patients of each measure. `missing` counts the values that a method did not give."""
    rows = []
    for (measure, method), group in observed.groupby(["measure", "method"], sort=False):
        values = group.groupby("patient")["value"].mean().dropna()
        spread = (values.mean(), *interval(values), values.std(), values.median())
        rows.append((measure, method, len(values), int(group["failed"].sum()), *spread))
    return pd.DataFrame(
        rows, columns=["measure", "method", "patients", "missing", "mean", "low", "high", "sd", "median"]
    )


def comparisons(observed: pd.DataFrame) -> pd.DataFrame:
    """Wilcoxon's signed-rank test of each pair of methods, on the cases that both were given.

    A missing value ranks as the worst. `difference` is the mean of `method` minus `against` over the
    patients that have none missing. `p_holm` is corrected for all the table's tests.
    """
    rows = []
    for measure, group in observed[observed["measure"].isin(["dice", *ERRORS.values()])].groupby(
        "measure", sort=False
    ):
        ranked = group.assign(value=group["value"].fillna(np.inf))
        wide = ranked.pivot(index=["patient", "unit"], columns="method", values="value")
        for pair in combinations(group["method"].unique(), 2):
            both = wide[list(pair)].dropna()
            if both.empty:
                continue
            lost = np.isinf(both).groupby("patient").sum().to_numpy()
            means = both.replace(np.inf, np.nan).groupby("patient").mean()
            gaps = means[pair[0]] - means[pair[1]]
            whole = gaps[~lost.any(axis=1)]
            beyond = (lost[:, 0] - lost[:, 1]) * (whole.abs().sum() + 1)
            p = _signed_rank(np.where(lost.any(axis=1), beyond, gaps))
            rows.append(
                (measure, *pair, len(gaps), len(gaps) - len(whole), whole.mean(), *interval(whole), p)
            )
    columns = ["measure", "method", "against", "patients", "missing", "difference", "low", "high", "p"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(p_holm=holm(table["p"].to_numpy(float)))


def paired_tests(scores: pd.DataFrame, value: str = "dice") -> pd.DataFrame:
    """`comparisons` for a table from `evaluate`, in each group alone, with the case as the unit."""
    cases = scores["case"]
    observed = scores.assign(
        structure=scores["group"], patient=cases, unit=cases, measure="dice", value=scores[value]
    )
    table = by_structure(comparisons, observed).drop(columns=["measure", "missing"])
    table = table.assign(p_holm=holm(table["p"].to_numpy(float)))
    return table.rename(columns={"structure": "group", "patients": "cases"})


def _signed_rank(gaps: np.ndarray) -> float:
    gaps = gaps.round(12)  # so that equal results tie, whatever the order of their sums
    return float(scipy.stats.wilcoxon(gaps[gaps != 0]).pvalue) if np.count_nonzero(gaps) > 1 else 1.0


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. It bounds the chance of any false finding, however the tests depend."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected


def agreement(observed: pd.DataFrame) -> pd.DataFrame:
    """Bland and Altman's bias (method minus truth) with its interval, and the 95% limits of agreement.

    Patients count alike. The limits are for one scan, so they take back the variance that averaging a
    patient's scans removes.
    """
    rows = []
    sizes = observed[observed["measure"].isin(SIZES) & observed["scored"].astype(bool)]
    for (measure, method), group in sizes.groupby(["measure", "method"], sort=False):
        gaps = (group["value"] - group["truth"]).dropna()
        patients = gaps.groupby(group["patient"])
        means, counts = patients.mean().dropna(), patients.count()
        within = ((gaps - patients.transform("mean")) ** 2).sum() / max(len(gaps) - len(means), 1)
        reach = 1.96 * np.sqrt(means.var() + (1 - (1 / counts[counts > 0]).mean()) * within)
        bias = means.mean()
        rows.append(
            (
                measure,
                method,
                len(means),
                len(group) - len(gaps),
                bias,
                *interval(means),
                bias - reach,
                bias + reach,
            )
        )
    columns = [
        "measure",
        "method",
        "patients",
        "missing",
        "bias",
        "low",
        "high",
        "lower_limit",
        "upper_limit",
    ]
    return pd.DataFrame(rows, columns=columns)


def patients(results: pd.DataFrame, hearts: pd.DataFrame) -> pd.DataFrame:
    """A row for each patient and method, with a column for each measure of each structure."""
    keys, columns = ["patient", "method"], {}
    failed = results["reason"] != ""
    results = (
        results.assign(dice=results["dice"].mask(failed & results["scored"], 0.0))
        if "dice" in results
        else results
    )
    sizes = [] if len(hearts) else ["volume_ml", "area_mm2"]
    for structure in results["structure"].unique():
        for table, names in ((hearts, [*FUNCTION, "mass_g"]), (results, [*sizes, "dice"])):
            rows = table[table["structure"] == structure]
            for name in (name for name in names if name in rows and rows[name].notna().any()):
                columns[f"{structure} {name}".strip()] = rows.astype({name: float}).groupby(keys)[name].mean()
    told = pd.concat([table.reindex(columns=[*keys, "structure", "reason"]) for table in (results, hearts)])
    told["reason"] = (
        (told["structure"] + ": " + told["reason"]).str.removeprefix(": ").where(told["reason"] != "", "")
    )
    reasons = told.groupby(keys, sort=False)["reason"].agg(
        lambda own: "; ".join(dict.fromkeys(filter(None, own)))
    )
    return reasons.to_frame().assign(**columns)[[*columns, "reason"]].reset_index()
