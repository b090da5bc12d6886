"""`morphlab batch`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from .parsing import Roi, Terms, setting_of, terms_of, value_of

SHOWN = 10  # failures printed; the report lists them all
HEADLINES = (
    "dice",
    "absolute_volume_error_ml",
    "ejection_fraction",
    "absolute_ejection_fraction_error",
    "mass_g",
)


def batch(
    cases: Annotated[Path, typer.Argument(metavar="CASES.csv", help="A row for each scan, in CSV or .xlsx.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="For the masks, tables and report.")
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="By default avm; also heart, or FILE.py:NAME. Repeat it to compare methods."
        ),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=A,B", help="A setting, with one value or several to try."),
    ] = None,
    roi: Roi = None,
    term: Terms = None,
    mode: Annotated[
        str, typer.Option("--mode", metavar="MODE", help="In volumes: auto, slices or 3d.")
    ] = "auto",
    jobs: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Worker processes. By default one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on a Dask cluster, such as tcp://node1:8786.")
    ] = None,
    export: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FORMAT",
            help="Also save masks as seg.nrrd; or as seg.dcm or rtstruct.dcm, which carry the patient's "
            "identity. May be repeated.",
        ),
    ] = None,
) -> None:
    """Segment, measure and score a table of cases. Run it again to resume.

    Columns: image; a seed (t, z, y, x, radius), a start or a workbench log; and optionally case, patient,
    phase, first, last, truth, label, series, structure, and mask_NAME for masks made elsewhere.
    """
    from ..cohort.run import batch as run

    methods = [name for given in method or ["avm"] for name in given.split(",")]
    options = {"sweep": _sweep(sweep or []), "mode": mode, "jobs": jobs, "scheduler": scheduler}
    options |= {"roi": roi, "terms": terms_of(term)}  # type: ignore[dict-item]
    try:
        cohort = run(cases, out, methods, export=export or (), progress=sys.stderr.isatty(), **options)  # type: ignore[arg-type]
    except KeyboardInterrupt:
        print("morphlab: interrupted; run the same command again to resume", file=sys.stderr)
        raise typer.Exit(130) from None
    print(cohort.counts.to_string(index=False))
    headlines = cohort.summary[cohort.summary["measure"].isin(HEADLINES)].drop(columns=["sd", "median"])
    if len(headlines):
        print("\n" + headlines.to_string(index=False, float_format="{:.3f}".format, na_rep=""))
    print()
    if resumed := cohort.manifest["resumed"]:
        print(f"{resumed} masks were up to date")
    if noted := cohort.results[cohort.results["notes"] != ""].drop_duplicates("case")["notes"].tolist():
        print(f"{len(noted)} cases have notes in results.csv, such as: {noted[0].partition(' | ')[0]}")
    for row in cohort.impossible.head(SHOWN).to_numpy():
        print(", ".join(row[:-1]) + f": {row[-1]}")
    print(f"Open {out / cohort.report.name}", flush=True)
    for case, name, reason in cohort.failures.head(SHOWN).to_numpy():
        print(f"{case} ({name}): {reason}", file=sys.stderr)
    if failed := len(cohort.failures):
        raise InputError(f"{failed} masks could not be made; mend the causes, and run it again to resume")


def _sweep(typed: list[str]) -> dict[str, list[Any]]:
    sweep: dict[str, list[Any]] = {}
    for pair in typed:
        name, values = setting_of(pair)
        sweep.setdefault(name, []).extend(map(value_of, values.split(",")))
    return sweep
