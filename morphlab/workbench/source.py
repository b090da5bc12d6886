"""All that a log says of its image: a fingerprint, and how to find it again. None of it is from a header."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..data import Case, example, examples
from ..data.phantoms import Phantom
from ..errors import InputError
from ..image import as_image, ordered, spacing_of
from ..io import read
from ..io.atomic import as_path, relative
from ..io.series import Choice
from ..shapes.seeds import sizes_of
from .codec import Json
from .log import FOLDER


def opened(image: Any, series: Choice = None, resample: bool = False) -> tuple[xr.DataArray, Json]:
    """An array, a path or an example as an image, and where it came from."""
    if isinstance(image, str | os.PathLike):
        # A series is kept by its number alone: a UID or a description could identify the patient.
        numbers = ",".join(map(str, series)) if isinstance(series, list | tuple) else str(series)
        plain = {"series": numbers} if re.fullmatch(r"\d{1,6}(,\d{1,6})*", numbers) else {}
        source: Json = {"path": os.fspath(as_path(image).absolute()), **plain}
        return read(image, series=series, resample=resample), source | (
            {"resample": True} if resample else {}
        )
    if isinstance(image, Case) and image.group == "example" and image.name in examples():
        return image.image, {"example": image.name}
    return as_image(image.image if isinstance(image, Case | Phantom) else image), {}


def seen_from(log: Path, source: Json) -> Json:
    """The source as a log keeps it. The path starts at the log, so that the two can move together."""
    return {**source, "path": relative(Path(source["path"]), log.parent)} if "path" in source else source


def named_by(log: Path, source: Json, series: Choice = None) -> tuple[Any, Choice]:
    """The image and the series that a log names, for `opened`."""
    if "example" in source:
        return example(source["example"]), None
    if "path" not in source:
        raise InputError(f"{log} was made on an array and names no file; give the image too (--image)")
    path = log.absolute().parent / source["path"]
    if not path.exists():
        raise InputError(f"{log} was made on {source['path']}, which is not there; give the image (--image)")
    return path.resolve(), source.get("series") if series is None else series


def fingerprint(image: xr.DataArray) -> Json:
    """What ties a log to its image. The hash is of the values, so it is the same in any format and type."""
    plain, digest = ordered(image), hashlib.sha256()
    values = plain.values
    for index in np.ndindex(values.shape[: len(sizes_of(image)) - 2]):
        digest.update(_narrowest(values[index]).data)
    spacing = spacing_of(image)
    return {"sha256": digest.hexdigest(), "sizes": dict(plain.sizes), "spacing": spacing and list(spacing)}


def _narrowest(plane: np.ndarray) -> np.ndarray:
    for dtype in ("<i2", "<f4"):
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = np.ascontiguousarray(plane, dtype)
        if np.array_equal(narrow, plane, equal_nan=dtype == "<f4"):
            return narrow
    return np.ascontiguousarray(plane, "<f8")


def difference(theirs: Json, ours: Json) -> str | None:
    """How two fingerprints differ. Formats round the spacing, so it need only be close."""
    if theirs["sizes"] != ours["sizes"]:
        return f"its size was {theirs['sizes']}, not {ours['sizes']}"
    if theirs["sha256"] != ours["sha256"]:
        return "the pixel values differ"
    if not np.allclose(theirs["spacing"] or 0, ours["spacing"] or 0, rtol=1e-3, atol=0):
        return f"its spacing was {theirs['spacing']}, not {ours['spacing']}"
    return None


def default_log(identity: Json) -> Path:
    """The latest log of this image in the working folder, or the name for its first."""
    folder = Path(FOLDER) if os.access(".", os.W_OK) else Path.home() / FOLDER
    grid = [f"{length:.4g}" for length in identity["spacing"] or ()]
    stem = hashlib.sha256(json.dumps([identity["sha256"], identity["sizes"], grid]).encode()).hexdigest()[:12]
    logs = folder.glob(f"{stem}*.jsonl")
    return max(logs, key=lambda log: log.stat().st_mtime_ns, default=folder / f"{stem}.jsonl")
