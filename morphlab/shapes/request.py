"""From the seeds and corrections that a user passes to prompts, checked and sorted by object and plane."""

from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from .prompt import Prompt
from .region import Region, widened
from .seeds import Index, Point, index_of, place, positions, sizes_of

DEFAULT_NAME = "object"
MAX_SEEDS = 1000
MAX_THROUGH = 500  # in one plane
Marks = dict[Index, dict[str, np.ndarray]]  # for each plane, its "through", "include" and "exclude" points
Prompts = dict[str, dict[Index, list[Prompt]]]


def read_request(
    image: xr.DataArray, values: np.ndarray, seed: Any, *, candidate: int = 0, **corrections: Any
) -> tuple[Prompts, dict[str, Marks]]:
    """Each object's prompts in its seeded planes, and its corrections in every plane.

    `values` are the image's, ordered t, z, y, x, c.
    """
    if not isinstance(candidate, Integral) or candidate < 0:
        raise InputError(f"candidate must be a whole number of 0 or more, not {candidate!r}")
    objects = _objects(seed)
    placed: dict[str, dict[Index, list[tuple[Region, bool]]]] = {name: {} for name in objects}
    for name, seeds in objects.items():
        for one in seeds:
            for index, region in place(one, image).items():
                _check_under(values[index], region)
                placed[name].setdefault(index, []).append((region, not isinstance(one, Point)))
    sizes = sizes_of(image)
    given = {kind: _by_object(kind, points, list(objects)) for kind, points in corrections.items()}
    marks = {name: marks_of(sizes, {kind: of.get(name) for kind, of in given.items()}) for name in objects}
    prompts: Prompts = {name: {} for name in objects}
    for name, planes in placed.items():
        for index, here in planes.items():
            others = [r for key in placed if key != name for r, _ in placed[key].get(index, [])]
            shares = shared_out(marks[name].get(index, {}), [region for region, _ in here], others)
            prompts[name][index] = [
                Prompt(region, sized=sized, candidate=int(candidate), **share)
                for (region, sized), share in zip(here, shares, strict=True)
            ]
    return prompts, marks


def marks_of(sizes: dict[str, int], corrections: Mapping[str, Any]) -> Marks:
    """Each correction is a point, or a list of points and strokes. A stroke is a list of points."""
    marks: Marks = {}
    for kind, given in corrections.items():
        if given is None or (isinstance(given, list | tuple | np.ndarray) and not len(given)):
            continue
        several = isinstance(given, list | tuple | np.ndarray) and not np.isscalar(given[0])
        points = np.vstack([_stroke(sizes, item, kind) for item in (given if several else [given])])
        for index in {index_of(point) for point in points}:
            marks.setdefault(index, {})[kind] = points[(points[:, :-2] == index).all(axis=1), -2:]
    for here in marks.values():
        if len(here.get("through", ())) > MAX_THROUGH:
            raise InputError(
                f"through has over {MAX_THROUGH} points in one plane; seed with a polygon instead"
            )
    return marks


def shared_out(
    marks: Mapping[str, np.ndarray], seeds: list[Region], others: list[Region]
) -> list[dict[str, Any]]:
    """The corrections for each of an object's seeds in a plane: those nearest to it, and every exclusion.

    The seeds of `others`, other objects, count as exclusions, unless they overlap this one.
    """
    shares = []
    for k, seed in enumerate(seeds):
        share = dict(marks)
        if len(seeds) > 1:
            centres = np.array([other.centre for other in seeds])
            for kind in share.keys() - {"exclude"}:
                share[kind] = share[kind][
                    np.linalg.norm(share[kind][:, None] - centres, axis=2).argmin(1) == k
                ]
        if apart := [other.spread(1) for other in others if not other.overlap(seed)]:
            share["exclude"] = np.vstack([*apart, *([share["exclude"]] if "exclude" in share else [])])
        shares.append(share)
    return shares


def _objects(seed: Any) -> dict[str, list[Any]]:
    objects = {}
    for name, seeds in (seed if isinstance(seed, Mapping) else {DEFAULT_NAME: seed}).items():
        if not isinstance(name, str) or not name:
            raise InputError(f"an object's name must be text, not {name!r}")
        several = isinstance(seeds, list | tuple) and not any(map(np.isscalar, seeds))
        objects[name] = list(seeds) if several else [seeds]
    if not objects or not all(objects.values()):
        raise InputError("there is no seed; give each object at least one, such as ml.Point((y, x))")
    if (count := sum(map(len, objects.values()))) > MAX_SEEDS:
        raise InputError(f"{count} seeds are over the limit of {MAX_SEEDS}; segment them in groups")
    return objects


def _by_object(kind: str, points: Any, names: list[str]) -> Mapping[str, Any]:
    if points is None:
        return {}
    if not isinstance(points, Mapping):
        if len(names) > 1 and np.size(np.array(points, object)):
            raise InputError(
                f"with several objects, {kind} must name its object, as in {{{names[0]!r}: [...]}}"
            )
        return {names[0]: points}
    if unknown := [name for name in points if name not in names]:
        raise InputError(f"{kind} names {unknown[0]!r}, which has no seed; choose from {', '.join(names)}")
    return points


def _stroke(sizes: dict[str, int], item: Any, kind: str) -> np.ndarray:
    """A stroke's points, a pixel apart. Those of `through` are left as they are."""
    several = isinstance(item, list | tuple | np.ndarray) and len(item) and not np.isscalar(item[0])
    points = positions(item if several else [item], sizes, f"a point of {kind}")
    if (points[:, :-2] != points[0, :-2]).any():
        raise InputError(f"a stroke of {kind} must lie in one slice")
    if kind == "through":
        return points
    lines = (np.linspace(a, b, int(np.abs(b - a).max()) + 1, endpoint=False) for a, b in pairwise(points))
    return np.vstack([*lines, points[-1:]])


def _check_under(plane: np.ndarray, seed: Region) -> None:
    under = plane[seed.window][seed.mask]
    if not np.isfinite(under).all():
        raise InputError("the image has NaN or infinite values under the seed; fill them, or seed elsewhere")
    for margin in (0, 64, 512, max(plane.shape)):
        values = plane[widened(seed.window, margin, plane.shape[:2])]
        if (np.isfinite(values) & (values != under[0])).any():
            return
    raise InputError("the image is constant in the seed's slice, so it has no boundary to find")
