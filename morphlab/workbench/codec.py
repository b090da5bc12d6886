"""Actions, outcomes and settings as JSON, without loss."""

import base64
import dataclasses
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

import morphlab

from ..errors import InputError
from ..evolution import Method, Outcome, Status
from ..io import FileNote
from ..methods import METHODS, method_of
from ..methods.terms import KNOWN, Function, Term
from ..plugins import digest
from ..roi.learnt.weights import cached
from ..settings import Settings
from ..shapes.region import Region
from ..shapes.seeds import Index

Json = dict[str, Any]
Found = Mapping[tuple[str, Index], Outcome | None]  # by structure and plane; None empties the plane
_LOGGED: dict[tuple[str, str], Function] = {}  # terms by name and hash, as two may share a name


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """An action, and what it changed when it was done."""

    action: Json
    found: Found

    def encode(self) -> Json:
        found = [
            {"structure": name, "plane": [int(i) for i in index], "outcome": o and encode_outcome(o)}
            for (name, index), o in sorted(self.found.items())
        ]
        return {**self.action, "found": found} if found else self.action

    @classmethod
    def decode(cls, stored: Json, shape: Sequence[int]) -> Self:
        found = {}
        for item in stored.get("found", ()):
            if not all(place in range(n) for place, n in zip(item["plane"], shape[:-2], strict=True)):
                raise ValueError("a plane lies outside the image")
            outcome = item["outcome"] and decode_outcome(item["outcome"], shape[-2:])
            found[item["structure"], tuple(item["plane"])] = outcome
        return cls({key: value for key, value in stored.items() if key not in ("found", "n")}, found)


def differing(saved: Found, found: Found) -> int:
    """How many pixels are in one and not in the other."""
    pixels = 0
    for key in {*saved, *found}:
        regions = [outcome.region for side in (saved, found) if (outcome := side.get(key))]
        shared = regions[0].overlap(regions[1]) if len(regions) == 2 else 0
        pixels += sum(region.size for region in regions) - 2 * shared
    return pixels


def encode_outcome(outcome: Outcome) -> Json:
    """The mask is kept as the lengths of its runs, row by row, starting with a run of background."""
    cells = outcome.region.mask.ravel()
    turns = np.flatnonzero(np.diff(cells, prepend=False))
    return {
        "status": str(outcome.status),
        "iterations": int(outcome.iterations),
        "confidence": None if outcome.confidence is None else float(outcome.confidence),
        "corner": [int(start) for start in outcome.region.corner],
        "shape": list(outcome.region.mask.shape),
        "runs": np.diff([0, *turns, cells.size]).tolist(),
        "contours": None if outcome.traced is None else [_packed(contour) for contour in outcome.traced],
    }


def decode_outcome(stored: Json, plane: Sequence[int]) -> Outcome:
    (top, left), (rows, columns), runs = stored["corner"], stored["shape"], stored["runs"]
    if (
        min(top, left) < 0
        or top + rows > plane[0]
        or left + columns > plane[1]
        or sum(runs) != rows * columns
    ):
        raise ValueError("a mask does not fit the image")
    mask = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rows, columns)
    contours = stored["contours"]
    return Outcome(
        Region(mask, (top, left)),
        Status(stored["status"]),
        iterations=int(stored["iterations"]),
        traced=None if contours is None else [_unpacked(text).reshape(-1, 2) for text in contours],
        confidence=None if stored["confidence"] is None else float(stored["confidence"]),
    )


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f8").tobytes()).decode()


def _unpacked(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f8").astype(float)


def encode_settings(value: Any) -> Any:
    """Every setting is written out, so that a later change of defaults does not change a log's meaning."""
    if isinstance(value, Term):
        _LOGGED[value.name, code := digest(value.function)] = value.function
        return {"class": "Term", "name": value.name, "weight": float(value.weight), "code": code}
    if dataclasses.is_dataclass(value):
        fields = (field.name for field in dataclasses.fields(value) if field.init)
        own = {} if type(value).__module__.startswith("morphlab.") else {"code": digest(type(value))}
        return {
            "class": type(value).__name__,
            **own,
            **{f: encode_settings(getattr(value, f)) for f in fields},
        }
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, tuple | list):
        return [encode_settings(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"a setting of type {type(value).__name__} cannot be logged; use ml.segment for it")


def decode_method(stored: Json) -> Method:
    """The logged method or, with a warning, its present defaults if this version lacks a setting."""
    try:
        return method_of(_decoded(stored))
    except (InputError, TypeError) as error:
        name = next((n for n, make in METHODS.items() if type(make()).__name__ == stored["class"]), "avm")
        message = f"the log's settings cannot be used ({error}), so new work uses those of {name!r}"
        warnings.warn(f"{message}; the saved masks are kept", FileNote, stacklevel=1)
        return method_of(name)


def name_of(method: Method) -> str:
    """The name that stands for these settings, or for the nearest ones, marked as changed."""
    stored = encode_settings(method)
    changes = {
        name: sum(value != stored[key] for key, value in encode_settings(usual).items())
        for name, make in METHODS.items()
        if type(usual := make()) is type(method)
    }
    name = min(changes, key=changes.__getitem__, default=type(method).__name__.lower())
    return name if changes.get(name) == 0 else f"{name}, changed"


def _decoded(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(_decoded, stored))
    if not isinstance(stored, dict):
        return stored
    if "array" in stored:
        return np.array(stored["array"], stored["dtype"])
    # Version 0.1.0 logged a `constants` of None for its own defaults.
    stored = {key: value for key, value in stored.items() if (key, value) != ("constants", None)}
    if stored["class"] == "Term":
        return Term(_function(stored["name"], stored["code"]), stored["weight"])
    if stored.get("digest") and not Path(stored["weights"]).expanduser().exists():
        # The name may be from another folder. What was learnt on this machine is in the cache too.
        stored |= {"weights": stored["digest"]} if cached(stored["digest"]).exists() else {}
    made = _class(stored["class"])(
        **{k: _decoded(v) for k, v in stored.items() if k not in ("class", "code")}
    )
    if stored.get("digest") != getattr(made, "digest", None):
        warnings.warn(f"{made.weights} has changed since it was logged", FileNote, stacklevel=1)
    return made


def _function(name: str, code: str) -> Function:
    if (name, code) in _LOGGED:
        return _LOGGED[name, code]
    if name not in KNOWN:
        raise InputError(f"the term {name!r} is not defined here; pass its method again")
    if digest(KNOWN[name]) != code:
        warnings.warn(f"the term {name!r} has changed since it was logged", FileNote, stacklevel=1)
    return KNOWN[name]


def _class(name: str) -> type:
    """A log can name settings classes and nothing else, so opening one runs no foreign code."""
    known = (kind for kind in reversed([*_descendants(Settings)]) if kind.__name__ == name)
    kind = getattr(morphlab, name) if name in dir(morphlab) else next(known, None)
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise InputError(f"this version of morphlab has no settings named {name!r}")
    return kind


def _descendants(kind: type) -> Iterator[type]:
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)
