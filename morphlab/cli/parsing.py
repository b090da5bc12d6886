"""Seeds, strokes and settings as they are typed on the command line."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError

Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace files that morphlab did not write, or edited ones.")
]
Roi = Annotated[Path | None, typer.Option(metavar="FILE", help="Predict with the .npz from morphlab learn.")]
Terms = Annotated[
    list[str] | None,
    typer.Option("--term", metavar="FILE.py:NAME[=WEIGHT]", help="Add an energy term. May be repeated."),
]


def terms_of(texts: list[str] | None) -> list[Any]:
    from ..methods.terms import Term, checked_terms
    from ..plugins import imported

    terms = []
    for text in texts or ():
        place, colon, named = text.rpartition(":")
        name, _, weight = named.partition("=")
        if not colon or not re.fullmatch(r"|\d*\.?\d+(e-?\d+)?", weight):
            raise InputError(f"write --term FILE.py:NAME or --term FILE.py:NAME=WEIGHT, not --term {text}")
        [term] = checked_terms(imported(f"{place}:{name}"))
        terms.append(Term(term.function, float(weight)) if weight else term)
    return terms


def points_of(text: str, option: str) -> tuple[str, list[tuple[float, ...]]]:
    """The name, which may be empty, and the points of ``lv=5,120,131:5,120,140``."""
    name, _, points = text.rpartition("=")
    try:
        return name.strip(), [tuple(map(float, p.strip("()[] ").split(","))) for p in points.split(":")]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas, as in 120,131; not {text!r}") from None


def seeds_of(texts: list[str], radii: list[float], boxes: list[str]) -> dict[str, list[Any]]:
    from ..shapes.request import DEFAULT_NAME
    from ..shapes.seeds import Box, Disc, Point

    if len(radii) not in (0, 1, len(texts)):
        raise InputError(f"give one --radius, or one for each --seed; not {len(radii)} for {len(texts)}")
    seeds: dict[str, list[Any]] = {}
    for number, text in enumerate(texts):
        name, (position, *more) = points_of(text, "--seed")
        if more:
            raise InputError(f"--seed takes one point, not {text!r}; repeat --seed for more")
        seed = Disc(position, radii[number % len(radii)]) if radii else Point(position)
        seeds.setdefault(name or DEFAULT_NAME, []).append(seed)
    for text in boxes:
        name, corners = points_of(text, "--box")
        if len(corners) != 2:
            raise InputError(f"--box takes two opposite corners, as in 90,80:150,135; not {text!r}")
        seeds.setdefault(name or DEFAULT_NAME, []).append(Box(*corners))
    return seeds


def strokes_of(kind: str, texts: list[str], seeds: Sequence[str]) -> dict[str, list[Any]]:
    strokes: dict[str, list[Any]] = {}
    for text in texts:
        name, points = points_of(text, f"--{kind}")
        if not name and len(seeds) == 1:
            (name,) = seeds
        if name not in seeds:
            raise InputError(f"--{kind} {text} must start with NAME=, one of {', '.join(seeds)}")
        strokes.setdefault(name, []).append(points)
    return strokes


def extent_of(text: str) -> tuple[int, int]:
    try:
        first, last = map(int, text.strip("()[] ").split(","))
    except ValueError:
        raise InputError(f"--extent takes the first and the last slice, as in 1,8; not {text!r}") from None
    return first, last


def extents_of(texts: list[str], names: Iterable[str]) -> dict[str, tuple[int, int]]:
    """An extent without a name is for every object that has none of its own."""
    given = {name.strip(): extent_of(ends) for name, _, ends in (text.rpartition("=") for text in texts)}
    return (dict.fromkeys(names, given.pop("")) if "" in given else {}) | given


def setting_of(text: str) -> tuple[str, str]:
    name, _, typed = (part.strip() for part in text.partition("="))
    if not typed:
        raise InputError(f"--set takes NAME=VALUE, not {text!r}")
    return name.replace("-", "_"), typed


def value_of(text: str) -> Any:
    """A number, true, false or none; or else the word itself."""
    for parse in (json.loads, float):
        with suppress(ValueError):
            return parse(text.lower().replace("none", "null"))
    return text.strip()


def changed(settings: Any, text: str) -> Any:
    """The settings with ``name=value`` applied. ``roi.rule=value`` reaches into nested ones."""
    path, typed = setting_of(text)
    current = reduce(lambda inner, name: getattr(inner, name, ""), path.split("."), settings)
    if isinstance(current, str):  # or unknown, which `replace` refuses
        return settings.replace({path: typed})
    if not isinstance(current, int | float | None):
        raise InputError(f"--set changes numbers and words, and {path} is neither; set it in Python")
    if not isinstance(value := value_of(typed), int | float | None):
        raise InputError(f"--set {path} takes a number, true, false or none; not {typed!r}")
    return settings.replace({path: int(value) if isinstance(value, float) and value.is_integer() else value})
