"""`segment`: check what the user passed, then run the models."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from .errors import InputError
from .evolution import Method, Outcome, converge
from .image import as_image
from .methods import method_of
from .result import Result
from .sequences.propagate import propagate
from .sequences.stack import Stack
from .shapes.prompt import Prompt
from .shapes.region import Region, widened
from .shapes.seeds import Index, Point, index_of, place, positions

DEFAULT_NAME = "object"
Marks = dict[Index, dict[str, np.ndarray]]  # for each plane, its "through", "include" and "exclude" points


def segment(
    image: Any,
    seed: Any,
    method: str | Method = "avm",
    *,
    through: Any = None,
    include: Any = None,
    exclude: Any = None,
    candidate: int = 0,
    extent: Sequence[int] | None = None,
    history: bool = False,
    **settings: Any,
) -> Result:
    """Find the object under a seed."""
    image, method = as_image(image), method_of(method, **settings)
    stack = Stack(image)
    prompts = prompts_of(
        image, stack, seed, candidate=candidate, through=through, include=include, exclude=exclude
    )
    parts = _seeded(stack, prompts, method, history)
    if stack.leading:
        for planes in parts.values():
            for along in stack.leading:
                for start, outcome in list(planes.items()):
                    span = (extent[0], extent[1]) if extent and along == stack.leading[-1] else None
                    planes.update(
                        propagate(stack, method, start, outcome, along=along, extent=span, kept=dict(planes))
                    )
    return Result(image, method, parts, "slices" if stack.leading else "plane")


def segment_plane(
    image: Any, seed: Any, method: str | Method = "avm", *, history: bool = False, **marks: Any
) -> Result:
    """Like `segment`, with its corrections and `candidate`, but only in the planes that hold a seed."""
    image, method = as_image(image), method_of(method)
    stack = Stack(image)
    parts = _seeded(stack, prompts_of(image, stack, seed, **marks), method, history)
    return Result(image, method, parts, "slices" if stack.leading else "plane")


def correct_plane(
    stack: Stack, method: Method, index: Index, outcome: Outcome, **corrections: Any
) -> Outcome:
    """Correct a boundary that has no seed of its own, such as a propagated or a drawn one.

    The corrections are `through`, `include` and `exclude`, as for `segment`. Only those in `index` count.
    """
    marks = _marks(stack, corrections).get(index)
    if not marks or not outcome.region.size:
        return outcome
    return converge(stack.plane(index), {"": [Prompt(outcome.region, found=True, **marks)]}, method)[""]


def _seeded(
    stack: Stack, prompts: dict[str, dict[Index, list[Prompt]]], method: Method, history: bool
) -> dict[str, dict[Index, Outcome]]:
    parts: dict[str, dict[Index, Outcome]] = {name: {} for name in prompts}
    for index in sorted({index for planes in prompts.values() for index in planes}):
        here = {name: planes[index] for name, planes in prompts.items() if index in planes}
        for name, outcome in converge(stack.plane(index), here, method, history=history).items():
            parts[name][index] = outcome
    return parts


def prompts_of(
    image: xr.DataArray, stack: Stack, seed: Any, *, candidate: int = 0, **corrections: Any
) -> dict[str, dict[Index, list[Prompt]]]:
    objects = seed if isinstance(seed, Mapping) else {DEFAULT_NAME: seed}
    prompts: dict[str, dict[Index, list[Prompt]]] = {}
    for name, seeds in objects.items():
        marks = _marks(
            stack, {k: v.get(name) if isinstance(v, Mapping) else v for k, v in corrections.items()}
        )
        planes = prompts[name] = {}
        for one in seeds if isinstance(seeds, list) else [seeds]:
            for index, region in place(one, image).items():
                _check_under(stack.values[index], region)
                prompt = Prompt(
                    region, sized=not isinstance(one, Point), candidate=candidate, **marks.get(index, {})
                )
                planes.setdefault(index, []).append(prompt)
    return prompts


def _marks(stack: Stack, corrections: Mapping[str, Any]) -> Marks:
    marks: Marks = {}
    for kind, given in corrections.items():
        if given is None or not len(given):
            continue
        points = np.vstack(
            [_stroke(stack, item, kind) for item in ([given] if np.isscalar(given[0]) else given)]
        )
        for index in {index_of(point) for point in points}:
            marks.setdefault(index, {})[kind] = points[(points[:, :-2] == index).all(axis=1), -2:]
    return marks


def _stroke(stack: Stack, item: Any, kind: str) -> np.ndarray:
    points = positions([item] if np.isscalar(item[0]) else item, stack.sizes, f"a point of {kind}")
    lines = (np.linspace(a, b, int(np.abs(b - a).max()) + 1, endpoint=False) for a, b in pairwise(points))
    return np.vstack([*lines, points[-1:]])


def _check_under(plane: np.ndarray, seed: Region) -> None:
    if not np.isfinite(plane[seed.window][seed.mask]).all():
        raise InputError("the image has NaN or infinite values under the seed; fill them, or seed elsewhere")
    for values in (plane[widened(seed.window, 8, plane.shape[:2])], plane):
        if (np.isfinite(values) & (values != plane[seed.window][seed.mask][0])).any():
            return
    raise InputError("the image is constant in the seed's slice, so it has no boundary to find")
