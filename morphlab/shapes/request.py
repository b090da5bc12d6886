"""From the seeds and corrections that a user passes to prompts, checked and sorted by object and plane."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from .prompt import Kind, Prompt, Section
from .region import Region, neighbours, stacked, union, widened
from .sections import split_sections
from .seeds import KINDS, Index, index_of, place, positions, sizes_of

DEFAULT_NAME = "object"
MAX_SEEDS = 1000
MAX_THROUGH = 500  # in one plane
Marks = dict[Index, dict[str, np.ndarray]]  # for each plane, its "through", "include" and "exclude" points
Across = dict[str, dict[Index, list[Section]]]  # for each object and frame, outlines across the slices
Prompts = dict[str, dict[Index, list[Prompt]]]


def read_request(
    image: xr.DataArray, values: np.ndarray, seed: Any, *, candidate: int = 0, **corrections: Any
) -> tuple[Prompts, dict[str, Marks], Across]:
    """Each object's prompts in its seeded planes, its corrections, and its outlines across the slices.

    `values` are the image's, ordered t, z, y, x, c.
    """
    if not isinstance(candidate, Integral) or candidate < 0:
        raise InputError(f"candidate must be a whole number of 0 or more, not {candidate!r}")
    objects = _objects(seed)
    placed: dict[Index, list[tuple[str, Region, Kind]]] = {}
    across: Across = {name: {} for name in objects}
    for name, seeds in objects.items():
        for one in seeds:
            planes = place(one, image)
            if "z" in image.dims and type(one) not in KINDS:
                planes, sections = split_sections(planes)
                for frame, own in sections.items():
                    across[name].setdefault(frame, []).extend(own)
            for index, region in planes.items():
                _check_under(values[index], region)
                placed.setdefault(index, []).append((name, region, KINDS.get(type(one), "mask")))
    sizes = sizes_of(image)
    given = {kind: by_object(kind, points, objects) for kind, points in corrections.items()}
    marks = {name: marks_of(sizes, {kind: of.get(name) for kind, of in given.items()}) for name in objects}
    prompts: Prompts = {name: {} for name in objects}
    for index, here in placed.items():
        for (name, region, kind), rivals in zip(here, _rivals(here), strict=True):
            prompt = Prompt(region, rivals=rivals, kind=kind, candidate=int(candidate))
            prompts[name].setdefault(index, []).append(prompt)
    return prompts, marks, across


def as_slices(prompts: Prompts, across: Across) -> Prompts:
    """The prompts, with outlines across the slices as masks in each slice that they cut."""
    every = {name: dict(planes) for name, planes in prompts.items()}
    for name, frames in across.items():
        for frame, sections in frames.items():
            drawn = union((stacked({k: outline}, axis) for axis, k, outline in sections), 3)
            for z in range(drawn.window[0].start, drawn.window[0].stop):
                if (seed := drawn.section(0, z)).size:
                    every[name][*frame, z] = [*every[name].get((*frame, z), []), Prompt(seed, kind="mask")]
    return every


def _rivals(seeds: list[tuple[str, Region, Kind]]) -> Iterator[np.ndarray]:
    """For each seed in a plane, a point of each seed of another object that does not overlap it."""
    names, regions = np.array([name for name, *_ in seeds]), [region for _, region, _ in seeds]
    points = np.vstack([region.spread(1) for region in regions])
    for name, region, near in zip(names, regions, neighbours(regions), strict=True):
        apart = names != name
        apart[[k for k in near if region.overlap(regions[k])]] = False
        yield points[apart]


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


def by_object(kind: str, points: Any, names: Mapping[str, Any]) -> Mapping[str, Any]:
    if points is None:
        return {}
    if not isinstance(points, Mapping):
        if len(names) > 1 and np.size(np.array(points, object)):
            raise InputError(
                f"with several objects, {kind} must name its object, as in {{{next(iter(names))!r}: [...]}}"
            )
        return {next(iter(names)): points}
    if unknown := [name for name in points if name not in names]:
        raise InputError(f"{kind} names {unknown[0]!r}, which has no seed; choose from {', '.join(names)}")
    return points


def _stroke(sizes: dict[str, int], item: Any, kind: str) -> np.ndarray:
    """A stroke's points, a pixel apart. Those of `through` are left as they are."""
    several = isinstance(item, list | tuple | np.ndarray) and len(item) and not np.isscalar(item[0])
    points = positions(item if several else [item], sizes, f"a point of {kind}")
    moves = dict(zip(sizes, np.ptp(points, axis=0) > 0, strict=True))
    if moves.get("t") or (moves.get("z") and moves["y"] and moves["x"]):
        raise InputError(f"a stroke of {kind} must lie in one slice, or in one plane across the slices")
    points = points if kind == "through" else stroke_points(points)
    points[:, :-2] = np.rint(points[:, :-2])
    return points


def stroke_points(points: np.ndarray) -> np.ndarray:
    """Points along a line through `points`, at most a pixel apart."""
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
