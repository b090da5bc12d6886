"""`batch`: plan the jobs, hand them out, and gather their rows."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from ..errors import InputError
from ..evolution import Method
from ..io import FileNote
from ..io.atomic import FilePath, as_path, relative
from ..measurements.cardiac import HEART, LV
from ..methods.guided import Guided
from ..segmentation import Mode
from ..workbench.codec import encode_settings
from .page import write_report
from .pools import Processes, finishing, pool_of
from .results import Cohort
from .sheet import folded
from .store import (
    CORRECTED,
    EXPORTS,
    FILES,
    MANIFEST,
    Json,
    Place,
    claimed,
    clear_summaries,
    code_version,
    rename_cases,
    write_json,
)
from .sweep import Heart, Methods, swept
from .table import Row, read_cases
from .work import Job, failure, work

MODES = ("auto", "slices", "3d")  # not "plane": one slice would be reported as the volume
WORKBENCH = "workbench"  # the method of a row's own log
DIED = "its worker died twice, perhaps for lack of memory; crop the scan, or run it on a larger machine"


def batch(
    cases: FilePath | pd.DataFrame,
    out: FilePath,
    methods: Methods = "avm",
    *,
    sweep: Mapping[str, Any] | None = None,
    roi: Any = None,
    terms: Sequence[Any] = (),
    mode: Mode = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    export: str | Sequence[str] = (),
    progress: bool = True,
) -> Cohort:
    """Segment, measure and score a table of cases, and write masks, tables and a report to the folder `out`.

    A case that fails becomes a row with its reason. A second run redoes only what has changed.

    Parameters
    ----------
    cases
        A CSV file, an .xlsx workbook or a pandas table, with the columns that docs/cohorts.md lists.
    methods
        Names or settings objects; or a mapping to them, from the names to show. "heart" is `segment_heart`.
    sweep
        Values to try for each setting. Every combination runs, in each method that has the setting.
    roi, terms
        What `learn` gave, or its file; and energy terms to add. They apply to each AVM and MetaMorphs.
    mode
        "auto", "slices" or "3d", as for `segment`.
    jobs
        Worker processes: by default one for each core. 0 works in this process.
    scheduler
        The address of a dask.distributed scheduler, whose workers must see the same paths.
    export
        Also save each mask in ``exports/`` as "seg.nrrd", "seg.dcm" or "rtstruct.dcm". The two DICOM formats
        carry the patient's identity.
    """
    if mode not in MODES:
        raise InputError(f"a batch's mode must be one of {', '.join(MODES)}, not {mode!r}")
    exports = _exports(export)
    rows, named, out = read_cases(cases), swept(methods, sweep or {}), as_path(out).absolute()
    named = _equipped(named, {"roi": roi} if roi is not None else {}, terms)
    if any(isinstance(method, Heart) for _, method in named):  # then every seed lies in a left ventricle
        rows = [replace(row, group=row.group or LV) for row in rows]
    _check_names([*(name for name, _ in named), *rows[0].masks, WORKBENCH])
    settings = {name: encode_settings(method) for name, method in named}
    table = [] if isinstance(cases, pd.DataFrame) else [as_path(cases)]
    with (
        ThreadPoolExecutor(1) as meanwhile,
        closing(pool_of(jobs, scheduler)) as pool,
        claimed(out, chain(table, *(row.inputs for row in rows))),
    ):
        cases_now = {row.case for row in rows}
        rename_cases(
            out, {row.former: row.case for row in rows if row.former and row.former not in cases_now}
        )
        planned = [job for row in rows for job in _jobs(row, named, settings, out, mode, exports)]
        _note_orphans(out, planned)
        clear_summaries(out)
        if isinstance(pool, Processes):  # load the report's libraries while this process has nothing to do
            meanwhile.map(import_module, ("scipy.stats", "matplotlib.figure"))
        cells: dict[int, Json] = {}
        with tqdm(total=len(planned), unit="mask", delay=1, disable=not progress, leave=False) as bar:
            for number, found in finishing(pool, work, planned):
                cells[number] = found or failure(DIED)
                if aside := cells[number].pop("aside", None):
                    warnings.warn(f"a mask had been edited, so it is kept as {aside}", FileNote, stacklevel=2)
                bar.update()
        pool.close()
        meanwhile.shutdown()
        resumed = sum(found.pop("resumed", False) for found in cells.values())
        manifest = {
            "morphlab": code_version(),
            "mode": mode,
            "methods": _without_files(settings),
            "resumed": resumed,
            "results": _results(planned, cells),
        }
        (out / FILES).parent.mkdir(exist_ok=True)
        write_json({"cases": {row.case: _files(row, out) for row in rows}}, out / FILES)
        write_json(manifest, out / MANIFEST)
        cohort = Cohort(out)
        write_report(cohort)
    if any(ending.endswith(".dcm") for ending in exports):
        message = f"the DICOM files in {out / 'exports'} carry each patient's name, ID and study"
        warnings.warn(message, FileNote, stacklevel=2)
    return cohort


def _equipped(named: list[tuple[str, Method]], roi: Json, terms: Sequence[Any]) -> list[tuple[str, Method]]:
    takers = {name: m for name, m in named if isinstance(m, Guided) and not isinstance(m, Heart)}
    if (roi or terms) and not takers:
        raise InputError("an roi or a term needs AVM or MetaMorphs among the methods")
    return [
        (n, takers[n].replace(roi, terms=[*takers[n].terms, *terms]) if n in takers else m) for n, m in named
    ]


def _without_files(settings: Any) -> Any:
    """People share the manifest, so learnt weights stand there by their hash alone."""
    if not isinstance(settings, dict):
        return settings
    return {
        key: settings["digest"] if key == "weights" and isinstance(v, str) else _without_files(v)
        for key, v in settings.items()
    }


def _exports(export: str | Sequence[str]) -> tuple[str, ...]:
    endings = []
    for typed in [export] if isinstance(export, str) else export:
        ending = str(typed).strip(" .").lower()
        endings.append(f"{ending}.dcm" if f"{ending}.dcm" in EXPORTS else ending)
        if endings[-1] not in EXPORTS:
            raise InputError(f"export must be one of {', '.join(EXPORTS)}, not {typed!r}")
    return tuple(dict.fromkeys(endings))


def _check_names(names: Sequence[str]) -> None:
    uses = Counter(map(folded, names))
    for name in names:
        if uses[folded(name)] > 1 or name.endswith(CORRECTED) or not name.strip():
            raise InputError(f"the name {name!r} is taken; each method and column of masks needs its own")


def _jobs(
    row: Row,
    methods: Sequence[tuple[str, Method]],
    settings: Json,
    out: Path,
    mode: Mode,
    exports: tuple[str, ...],
) -> Iterator[Job]:
    def job(name: str, **source: Any) -> Job:
        return Job(row, Place(out, row.case, name), code_version(), mode, exports=exports, **source)

    first = [
        job(name, method=method, settings=settings[name], heart=isinstance(method, Heart))
        for name, method in methods
        if row.seed or row.start
    ]
    first += [job(WORKBENCH, log=row.path(row.log))] if row.log else []
    first += [job(name, mask=row.path(file) if file else None) for name, file in row.masks.items()]
    yield from first
    for one in (one for one in first if one.place.log.exists()):
        yield replace(
            one, place=replace(one.place, corrected=True), method=None, mask=None, log=one.place.log
        )


def _note_orphans(out: Path, planned: Sequence[Job]) -> None:
    unused = set(out.glob("corrected/*/[!.]*.jsonl")) - {job.place.log for job in planned}
    if edited := sorted(unused):
        names = ", ".join(str(log.relative_to(out)) for log in edited[:3])
        message = f"{len(edited)} logs of corrections match no case and method of this run: {names}"
        warnings.warn(message, FileNote, stacklevel=3)


def _results(planned: Sequence[Job], cells: Mapping[int, Json]) -> list[Json]:
    """The rows, method by method.

    A corrected method has every case, so that its means can be set beside the original's: as reviewed,
    else as the method left it, else from the row's own log.
    """
    arms: dict[str, dict[str, list[Json]]] = {}
    for number, job in enumerate(planned):
        if "undone" in cells[number]:  # a review whose edits were all taken back
            continue
        row, name = job.row, job.place.method + CORRECTED * job.place.corrected
        facts = {"case": row.case, "patient": row.patient, "phase": row.phase, "method": name}
        facts |= {"corrected": job.log is not None, "scored": bool(row.truth), **cells[number]}  # type: ignore[dict-item]
        parts: Any = facts.pop("values", None) or {part: {} for part in (HEART if job.heart else [""])}
        arms.setdefault(name, {})[row.case] = [
            {**facts, "structure": part or row.group, **own} for part, own in parts.items()
        ]
    cases = list(dict.fromkeys(job.row.case for job in planned))
    seeded = {job.place.method for job in planned if job.method is not None and not job.heart}
    logged = arms.get(WORKBENCH, {}) | arms.get(WORKBENCH + CORRECTED, {})
    rows: list[Json] = []
    for name in [name for name in arms if not name.endswith(CORRECTED)]:
        rows += chain(*arms[name].values())
        best = (logged if name in seeded else {}) | arms[name] | arms.get(name + CORRECTED, {})
        if best != arms[name]:
            rows += [{**one, "method": name + CORRECTED} for case in cases for one in best.get(case, ())]
    return rows


def _files(row: Row, out: Path) -> Json:
    """Relative, so that a study can be moved together with its scans."""
    truth = row.truth and relative(row.path(row.truth), out)
    files = {"image": relative(row.path(row.image), out), "series": row.series or None, "truth": truth}
    return {
        **files,
        "label": row.label,
        "structure": "" if row.label and row.log else row.structure,
        "extent": row.extent,
    }
