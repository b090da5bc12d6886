"""`segment`: check what the user passed, run the models in the seeded planes, and spread them."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from math import prod
from numbers import Real
from typing import Any, Literal, get_args

from .correction import corrected
from .errors import InputError
from .evolution import Method, Status, converge
from .image import as_image
from .methods import method_of
from .result import Result
from .shapes.request import Marks, Prompts, read_request
from .volumes import solid
from .volumes.progress import Progress
from .volumes.stack import Stack
from .volumes.sweep import Planes, Sweep, beside, combined, to_track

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
    extent: Sequence[int] | None = None,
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
        seed, the object may end sooner.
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
    prompts, marks = read_request(
        image, stack.values, seed, candidate=candidate, through=through, include=include, exclude=exclude
    )
    mode, span = _mode(mode, stack, method), _extent(extent, stack, prompts, marks)
    if mode == "plane" and (unseeded := [i for name in marks for i in marks[name] if i not in prompts[name]]):
        where = ", ".join(f"{dim} {i}" for dim, i in zip(stack.leading, min(unseeded), strict=True))
        raise InputError(f"mode 'plane' stays in the seeded slices, but a correction lies at {where}")
    parts = _seeded(stack, prompts, marks, method, history)
    if mode == "plane":
        return Result(image, method, parts, mode)
    seeded = {name: dict(planes) for name, planes in parts.items()}
    try:
        with closing(Progress(len(parts) * prod(stack.values.shape[:-3]), shown=progress)) as bar:
            sweeps = {name: Sweep(stack, method, parts[name], marks[name], bar.tick) for name in parts}
            _spread(sweeps, seeded, prompts, mode, span, history)
    except KeyboardInterrupt:
        warnings.warn("interrupted: the result holds only the planes that were done", stacklevel=2)
        for name, planes in seeded.items():
            parts[name] |= {i: replace(parts[name][i], status=Status.INTERRUPTED) for i in planes}
    return Result(image, method, parts, mode)


def _seeded(
    stack: Stack, prompts: Prompts, marks: dict[str, Marks], method: Method, history: bool
) -> dict[str, Planes]:
    parts: dict[str, Planes] = {name: {} for name in prompts}
    for index in sorted({index for planes in prompts.values() for index in planes}):
        scene = stack.plane(index)
        here = {name: planes[index] for name, planes in prompts.items() if index in planes}
        found = converge(
            scene,
            {n: [s for p in own for s in method.starts(p)] for n, own in here.items()},
            method,
            history=history,
        )
        for name in [name for name in found if index in marks[name]]:
            better = corrected(scene, method, found[name], marks[name][index])
            found = {n: o.cut_to(o.region.without(better.region)) for n, o in found.items()} | {name: better}
        for name, outcome in found.items():
            parts[name][index] = outcome
    return parts


def _spread(
    sweeps: dict[str, Sweep],
    seeded: dict[str, Planes],
    prompts: Prompts,
    mode: Mode,
    extent: Extent,
    history: bool,
) -> None:
    """Fill the seeded volumes; then track each object along t, and fill the other frames from there."""
    leading = next(iter(sweeps.values())).stack.leading
    if leading == ("t",):
        for name, sweep in sweeps.items():
            sweep.spread(seeded[name], "t", extent, exact=True)
        return
    _fill(
        sweeps,
        seeded,
        mode,
        extent,
        exact=True,
        history=history,
        prompts=None if any(s.marks for s in sweeps.values()) else prompts,
    )
    if "t" not in leading:
        return
    done = {name: dict(sweep.planes) for name, sweep in sweeps.items()}
    try:
        tracked = {name: _tracked(sweep, seeded[name]) for name, sweep in sweeps.items()}
        _fill(sweeps, tracked, mode, extent, exact=False, history=False)
    finally:
        for name, sweep in sweeps.items():
            planes = sweep.planes
            planes |= {i: combined([o, planes[i]]) for i, o in done[name].items()}
            frames = {i[0] for i, o in planes.items() if o.region.size}
            # To leave a slice is not to be lost in the frame.
            for index in [i for i, o in planes.items() if o.status is Status.LOST and i[0] in frames]:
                del planes[index]


def _tracked(sweep: Sweep, seeded: Planes) -> Planes:
    """Track an object along t, and return what that adds.

    A seeded frame gains only pieces that lie beside what it has. Those above or below would move its ends.
    """
    done = dict(sweep.planes)
    sweep.spread(to_track(seeded, done), "t", None, exact=False)
    tracked = {}
    for index, outcome in sweep.planes.items():
        held = [o for i, o in done.items() if i[0] == index[0]]
        if not held:
            tracked[index] = outcome
        elif outcome is not done.get(index) and (new := beside(outcome, *held)).region.size:
            tracked[index] = new
    sweep.planes.clear()
    sweep.planes.update(tracked | done)
    return tracked


def _fill(
    sweeps: dict[str, Sweep],
    starts: dict[str, Planes],
    mode: Mode,
    extent: Extent,
    *,
    exact: bool,
    history: bool,
    prompts: Prompts | None = None,
) -> None:
    """Each object, from `starts`, through the volumes that they lie in."""
    if mode == "slices":
        for name, sweep in sweeps.items():
            sweep.spread(starts[name], "z", extent, exact=exact)
        return
    first = next(iter(sweeps.values()))
    for frame in sorted({index[:-1] for planes in starts.values() for index in planes}):
        here = {name: {i: o for i, o in planes.items() if i[:-1] == frame} for name, planes in starts.items()}
        here = {name: planes for name, planes in here.items() if planes}
        for name, planes in solid.grow(
            first.stack, first.method, here, prompts=prompts, extent=extent, history=history
        ).items():
            sweep = sweeps[name]
            sweep.planes.update(planes)
            for index in sweep.marks.keys() - here[name].keys():
                if index[:-1] == frame and (index in planes or sweep.marks[index].keys() - {"exclude"}):
                    nearest = min(planes, key=lambda other: abs(other[-1] - index[-1]))
                    sweep.planes[index] = corrected(
                        sweep.stack.plane(index), sweep.method, planes[nearest], sweep.marks[index]
                    )
            for _ in planes:
                sweep.tick()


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


def _extent(extent: Any, stack: Stack, prompts: Prompts, marks: dict[str, Marks]) -> Extent:
    if extent is None:
        return None
    if not stack.leading:
        raise InputError("extent gives the first and last slice of a volume, but this image is one slice")
    dim = stack.leading[-1]
    ends = list(extent) if hasattr(extent, "__iter__") else []
    if len(ends) != 2 or not all(isinstance(end, Real) and end in range(stack.sizes[dim]) for end in ends):
        raise InputError(f"extent must be two of {dim} 0 to {stack.sizes[dim] - 1}, not {extent!r}")
    first, last = sorted(map(int, ends))
    for what, objects in (("a seed", prompts), ("a correction", marks)):
        for index in (index for planes in objects.values() for index in planes):
            if not first <= index[-1] <= last:
                raise InputError(f"{what} at {dim} {index[-1]} lies outside the extent, {first} to {last}")
    return first, last
