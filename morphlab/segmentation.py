"""`segment`: check what the user passed, run the models in the seeded planes, and spread them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from math import prod
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from .correction import corrected
from .errors import InputError
from .evolution import Method, Status
from .image import as_image
from .methods import method_of
from .result import Result
from .shapes.prompt import Prompt
from .shapes.request import Across, Marks, Prompts, as_slices, by_object, read_request
from .shapes.seeds import Index
from .volumes import solid
from .volumes.corrections import mended
from .volumes.progress import Progress
from .volumes.seeding import Parts, bare_seed, seeded
from .volumes.spread import Known, Spread
from .volumes.stack import Stack

Mode = Literal["auto", "plane", "slices", "3d"]
Extent = tuple[int, int] | None


def segment(
    image: Any,
    seed: Any,
    method: str | Method = "avm",
    *,
    through: Any = None,
    include: Any = None,
    exclude: Any = None,
    candidate: int = 0,
    extent: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    mode: Mode = "auto",
    history: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Result:
    """Find the object under a seed, in a slice, a volume or a cine.

    Parameters
    ----------
    image
        From `read` or `as_image`, or a plain array.
    seed
        A `Point`, `Disc`, `Box`, `Polygon` or `Mask`; a list of them for one object; or a dict that
        names objects.
    method, **settings
        A name or a settings object, and changes to its settings.
    through, include, exclude
        Corrections: points that the boundary passes, and points or strokes (lists of points) inside and
        outside the object. With several objects, a dict of them by name.
    candidate
        Start from the k-th of `Result.alternatives`. 0 is the best boundary.
    extent
        The object's first and last slice, inclusive; frames, if the image has no z. In frames without a
        seed, the object may end sooner. With several objects, also a dict of them by name.
    mode
        "slices" carries a 2D model from slice to slice, "3d" deforms one solid model, and "plane" stays in
        the seeded planes. "auto" picks one of the first two from the spacing; `Result.mode` says which.
    history
        Keep each step of the seeded models, for `Result.history`.
    progress
        Show a bar if the work takes over a second. An interrupt returns the planes that are done.

    Raises
    ------
    InputError
        For bad input. A model that fails to converge is not an error: see `Result.status`.
    """
    image, method = as_image(image), method_of(method, **settings)
    stack = Stack(image)
    prompts, marks, across = read_request(
        image, stack.values, seed, candidate=candidate, through=through, include=include, exclude=exclude
    )
    mode, spans = _mode(mode, stack, method), _extents(extent, stack, prompts, marks, across)
    if mode == "plane" and (unseeded := [i for name in marks for i in marks[name] if i not in prompts[name]]):
        where = ", ".join(f"{dim} {i}" for dim, i in zip(stack.leading, min(unseeded), strict=True))
        raise InputError(f"mode 'plane' stays in the seeded slices, but a correction lies at {where}")
    if mode == "plane" or not method.reads_marks:
        prompts, across = as_slices(prompts, across), {name: {} for name in prompts}
    parts = seeded(stack, prompts, method, history)
    if mode == "plane" or not method.reads_marks:
        # Section 2.2 carries the corrected outline on. The learnt module corrects the volume, below.
        here = {n: {i: m for i, m in marks[n].items() if i in parts[n]} for n in parts}
        correct(stack, method, parts, here, prompts=prompts)
    if mode == "plane":
        return Result(image, method, parts, mode)
    objects = {
        name: Known(
            dict(planes),
            loaded=[index for index, outcome in planes.items() if outcome.drawn],
            extent=spans[name],
            seed=None if across[name] or len(parts) > 1 else bare_seed(prompts[name], planes),
            sections=across[name],
        )
        for name, planes in parts.items()
    }
    spread = Spread(stack, method, objects, solid=mode == "3d", history=history)
    try:
        with (
            closing(Progress(len(parts) * prod(stack.values.shape[:-3]), shown=progress)) as bar,
            closing(spread.along("".join(stack.leading))) as found,
        ):
            for name, index, outcome in found:
                parts[name][index] = outcome
                if outcome.ended:
                    del parts[name][index]
                bar.tick()
        correct(stack, method, parts, marks, objects, prompts)
    except KeyboardInterrupt:
        warnings.warn("interrupted: the result holds only the planes that were done", stacklevel=2)
        for name, known in objects.items():
            parts[name] |= {i: replace(parts[name][i], status=Status.INTERRUPTED) for i in known.anchors}
    return Result(image, method, parts, mode)


def correct(
    stack: Stack,
    method: Method,
    parts: Parts,
    marks: Mapping[str, Marks],
    objects: Mapping[str, Known] | None = None,
    prompts: Mapping[str, Mapping[Index, Sequence[Prompt]]] | None = None,
) -> None:
    """What a correction adds to one object, it takes from the others."""
    for name in (name for name in parts if marks[name]):
        own = parts[name]
        clicks = {
            i: {"seed": np.reshape([p.seed.centre for p in here if p.kind in ("click", "disc")], (-1, 2))}
            for i, here in (prompts or {}).get(name, {}).items()
        }
        if objects is None:
            changes = {
                i: corrected(stack.plane(i), method, own[i], here, clicks.get(i))
                for i, here in marks[name].items()
            }
        else:
            first, last = objects[name].extent or (0, np.inf)
            # An outline on its own stays as drawn. A whole mask from elsewhere is there to be corrected.
            drawn = {i for i, o in own.items() if o.drawn}
            alone = [i for i in drawn if not {(*i[:-1], i[-1] + step) for step in (-1, 1)} & drawn]
            changes = mended(stack, method, own, marks[name], alone, clicks)
            changes = {i: o for i, o in changes.items() if first <= i[-1] <= last}
        for index, outcome in changes.items():
            added = outcome.region.without(own[index].region) if index in own else outcome.region
            for planes in (planes for planes in parts.values() if index in planes):
                planes[index] = planes[index].cut_to(planes[index].region.without(added))
            own[index] = outcome


def _mode(mode: Mode, stack: Stack, method: Method) -> Mode:
    if mode not in get_args(Mode):
        raise InputError(f"mode must be one of {', '.join(map(repr, get_args(Mode)))}, not {mode!r}")
    if mode == "3d" and "z" not in stack.leading:
        raise InputError("mode '3d' needs an image with a z dimension")
    if not stack.leading:
        return "plane"
    if mode == "auto":
        return "3d" if solid.suits(stack, method) else "slices"
    return mode


def _extents(
    extent: Any, stack: Stack, prompts: Prompts, marks: dict[str, Marks], across: Across
) -> dict[str, Extent]:
    given = (
        by_object("extent", extent, prompts)
        if isinstance(extent, Mapping)
        else dict.fromkeys(prompts, extent)
    )
    planes = as_slices(prompts, across)
    return {name: checked_extent(given.get(name), stack, planes[name], marks[name]) for name in prompts}


def checked_extent(extent: Any, stack: Stack, seeds: Iterable[Index], marked: Iterable[Index]) -> Extent:
    if extent is None:
        return None
    if not stack.leading:
        raise InputError("extent gives the first and last slice of a volume, but this image is one slice")
    dim = stack.leading[-1]
    ends = list(extent) if hasattr(extent, "__iter__") else []
    if len(ends) != 2 or not all(isinstance(end, Real) and end in range(stack.sizes[dim]) for end in ends):
        raise InputError(f"extent must be two of {dim} 0 to {stack.sizes[dim] - 1}, not {extent!r}")
    first, last = sorted(map(int, ends))
    for what, planes in (("a seed", seeds), ("a correction", marked)):
        for index in planes:
            if not first <= index[-1] <= last:
                raise InputError(f"{what} at {dim} {index[-1]} lies outside the extent, {first} to {last}")
    return first, last
