"""What a worker does with one case and one method. It is sent paths, writes the files, and returns a row."""

import hashlib
import json
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from .. import __version__
from ..errors import InputError
from ..evolution import Method, Status
from ..heart import segment_heart
from ..image import grid_of, on_grid, ordered
from ..io import FileNote, check_writable, read, write
from ..io.checks import note
from ..measurements.cardiac import LV, MYOCARDIUM
from ..measurements.objects import objects_of
from ..methods import method_of
from ..result import Result
from ..segmentation import Mode, segment
from ..shapes.seeds import Disc, Mask, Point, Seed, sizes_of
from ..workbench.codec import decode_method, decode_outcome, encode_outcome, encode_settings
from ..workbench.session import Session
from .labels import Truths, heart_in, labelled, painted
from .private import without_paths
from .scores import masses_of, scores_of
from .store import MANIFEST, Json, Place
from .table import Row
from .thumbnail import write_thumbnail

FAILED, GIVEN = "failed", "given"  # statuses of a row, besides a model's
_listening = threading.Lock()  # Python's warning filters are shared by a Dask worker's threads


@dataclass(frozen=True)
class Job:
    """A mask comes from one of `method`, `log` and `mask`. `version` is the driver's `code_version`."""

    row: Row
    place: Place
    version: str
    mode: Mode = "auto"
    method: Method | None = None
    log: Path | None = None
    mask: Path | None = None
    exports: tuple[str, ...] = ()
    settings: Json | None = None  # the method's, as the driver sees its code
    heart: bool = False  # its mask has all of the heart's structures


def failure(reason: str) -> Json:
    return {"status": FAILED, "reason": " ".join(reason.split())}


def work(job: Job) -> Json:
    """The job's cells of the results. Whatever goes wrong with a case is its row's `reason`."""
    try:
        return _work(job)
    except InputError as error:
        return failure(_shareable(str(error), job))
    except Exception as error:
        return failure(_shareable(f"{type(error).__name__}: {error}", job))


def _shareable(message: str, job: Job) -> str:
    return without_paths(message, job.row.inputs | {job.place.out: "OUT"})


def _work(job: Job) -> Json:
    row, place = job.row, job.place
    if (theirs := job.version.partition("+")[0]) != __version__:
        raise InputError(f"the worker has morphlab {__version__}, not {theirs}; install the same everywhere")
    if not (place.out / MANIFEST).exists():
        raise InputError(f"the worker cannot see {place.out}; put it on a disk that all workers share")
    if job.method is None and job.log is None and job.mask is None:
        raise InputError(f"row {row.number} names no mask for {place.method}")
    with _notes() as notes:
        image = read(row.path(row.image), series=row.series or None)
        truths = (
            truths_of(row.path(row.truth), image, row.label, _wanted(row), job.heart) if row.truth else {}
        )
        given = None if job.mask is None else _outside(job.mask, image, row)
        start = _given(row.path(row.start), image, row) if row.start and job.method else None
        if job.log is not None:
            session = Session.open(job.log, image)
            if place.corrected and not session.corrected:
                place.clear()
                return {"undone": True}
            given = session.result if job.heart else _structure(session.result, job)
    for path in map(place.export, job.exports):
        path.parent.mkdir(parents=True, exist_ok=True)
        check_writable(path, image)
    key, aside = _key(job, image, truths, given, start), None
    record = earlier = place.finished(key)
    if record is None:
        aside = place.clear()
        record = _save(job, key, _segmented(job, image, start) if given is None else given, truths)
    if job.exports:
        _export(job, image, record)
    return {
        "values": record["values"],
        "mask": place.mask(record["suffix"]).relative_to(place.out).as_posix(),
        "picture": place.picture.relative_to(place.out).as_posix(),
        "notes": " | ".join(dict.fromkeys(_shareable(text, job) for text in notes)),
        "resumed": earlier is not None,
        "aside": aside and str(aside),
    }


def _save(job: Job, key: str, result: Result, truths: Truths) -> Json:
    image, values = result.image, {}
    parts = {name: result[name] for name in result.parts} if job.heart else {"": result}
    known = {name: on_grid(truth, image) for name, truth in truths.items()}
    for name, part in parts.items():
        own: Json = (
            {"status": str(part.status), "confidence": part.confidence}
            if job.mask is None
            else {"status": GIVEN}
        )
        own |= {"mode": result.mode} if job.method is not None else {}
        values[name] = own | scores_of(part.mask, known.get(name)) | {"scored": name in known}
    if {LV, MYOCARDIUM} <= parts.keys():
        values[MYOCARDIUM] |= masses_of({name: part.mask for name, part in parts.items()}, known)
    suffix, mask = _suffix(job.place, image), result.labels if job.heart else result.mask
    write(mask, job.place.mask(suffix))
    write_thumbnail(
        image,
        mask,
        ordered(painted(truths, image)).values if truths else None,
        job.row.seed,
        job.place.picture,
    )
    stored = {
        n: [{"plane": list(map(int, i)), **encode_outcome(o)} for i, o in own.items()]
        for n, own in result.parts.items()
    }
    return job.place.finish(
        key, suffix, values=values, settings=encode_settings(result.settings), parts=stored
    )


def _export(job: Job, image: xr.DataArray, record: Json) -> None:
    """From the record, so that a resumed case is not segmented again."""
    result = stored_result(record, image)
    mask, names = (
        (result.labels, list(result.parts))
        if job.heart
        else (result.mask, [job.row.structure or next(iter(result.parts))])
    )
    with _notes():  # `batch` gives one note for all
        for ending in job.exports:
            write(mask, job.place.export(ending), names=names)


def stored_result(record: Json, image: xr.DataArray) -> Result:
    """The result that `_save` recorded."""
    shape = tuple(sizes_of(image).values())[-2:]
    parts = {
        n: {tuple(p["plane"]): decode_outcome(p, shape) for p in own} for n, own in record["parts"].items()
    }
    return Result(image, decode_method(record["settings"]), parts)


def _segmented(job: Job, image: xr.DataArray, start: np.ndarray | None) -> Result:
    assert job.method is not None
    seed = _seed(job.row, image) if start is None else Mask(on_grid(start, image))
    if job.heart:
        return segment_heart(image, seed, extent=job.row.extent)  # type: ignore[arg-type]
    result = segment(image, seed, job.method, extent=job.row.extent, mode=job.mode, progress=False)
    if result.status is Status.INTERRUPTED:  # half a mask must not be stored as a finished one
        raise KeyboardInterrupt
    return result


def _seed(row: Row, image: xr.DataArray) -> Seed:
    sizes = sizes_of(image)
    for axis in "tz":
        if axis not in row.seed and sizes.get(axis, 1) > 1:
            raise InputError(
                f"row {row.number}, column {axis}: the image has {sizes}, so the seed needs a {axis}"
            )
        if axis not in sizes and row.seed.get(axis):
            raise InputError(f"row {row.number}, column {axis}: the image has no {axis} axis; leave it empty")
    center = tuple(row.seed.get(axis, 0) for axis in sizes)
    return Point(center) if row.radius is None else Disc(center, row.radius)


def _structure(result: Result, job: Job) -> Result:
    """The one structure of a log that the row is about."""
    if job.row.structure and (job.row.structure in result.parts or not job.place.corrected):
        return result[job.row.structure]
    filled = [name for name, planes in result.parts.items() if any(o.region.size for o in planes.values())]
    if len(filled) > 1:
        raise InputError(f"{job.log} holds {', '.join(filled)}; choose one in the column structure")
    return result[(filled or list(result.parts))[0]]


def truths_of(path: Path, image: xr.DataArray, label: int | None, structure: str, heart: bool) -> Truths:
    return heart_in(path, image) if heart else {"": labelled(path, image, label, structure)}


def _wanted(row: Row) -> str:
    """The name to look for in a file. Beside a label and a log, it names only the log's structure."""
    return "" if row.label and row.log else row.structure


def _given(path: Path, image: xr.DataArray, row: Row) -> np.ndarray:
    return labelled(path, image, row.label, _wanted(row), strict=False)


def _outside(path: Path, image: xr.DataArray, row: Row) -> Result:
    [planes] = objects_of(_given(path, image, row), image).parts.values()
    return Result(image, method_of("avm"), {"object": planes})


def _key(
    job: Job, image: xr.DataArray, truths: Truths, given: Result | None, start: np.ndarray | None
) -> str:
    """A hash of all that a result depends on. It is of values, which a header may keep in other files."""
    row, grid, values = job.row, grid_of(image), ordered(image).values
    facts = [job.version, dict(image.sizes), values.dtype.str, grid.affine.tolist(), grid.calibrated]
    facts += [grid.frame_time, grid.header, list(truths), start is None]
    masks = [mask for mask in (*truths.values(), start) if mask is not None]
    if job.method is not None:
        facts += [job.settings, job.mode, row.seed, row.radius, row.extent]
    if given is not None:
        facts += [list(given.parts), given.status, given.confidence]
        masks.append(ordered(given.mask).values)
        masks += [ordered(given[name].mask).values for name in given.parts if job.heart]
    digest = hashlib.sha256(json.dumps(facts).encode())
    for array in (values, *map(np.packbits, masks)):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _suffix(place: Place, image: xr.DataArray) -> str:
    try:
        check_writable(place.mask(".nii.gz"), image)
    except InputError:  # NIfTI cannot place the slices of a tilted gantry
        return ".nrrd"
    return ".nii.gz"


@contextmanager
def _notes() -> Iterator[list[str]]:
    """Collect the readers' notes, also those that this worker has given for an earlier case."""
    notes: list[str] = []
    with _listening, warnings.catch_warnings(record=True, action="always", category=FileNote) as caught:
        note.cache_clear()
        yield notes
    notes += [str(warning.message) for warning in caught or [] if warning.category is FileNote]
