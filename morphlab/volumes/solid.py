"""True 3D: grow objects from their outlines in the seeded slices into solids."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..evolution import Method, Outcome, Status, converge, worst
from ..features.view import Scene
from ..shapes.components import components, pieces_apart
from ..shapes.prompt import Prompt
from ..shapes.region import Region, union
from ..shapes.request import Prompts
from ..shapes.seeds import Index
from .stack import Stack

MANY_SLICES = 24  # more than a cardiac stack has, whose slices shift between breath-holds
FEW_SLICES = 12
THIN, THICK = 2.0, 32.0  # the step between slices, over a pixel's side
SPILL = 4.0  # a solid has leaked if, in the seed's slice, it is this many times the outline's area


def suits(stack: Stack, method: Method) -> bool:
    """Whether one solid model is likely to do better than going slice by slice."""
    if not method.solid or "z" not in stack.leading:
        return False
    thickness = float(stack.spacing[0] / np.sqrt(stack.spacing[1] * stack.spacing[2]))
    if stack.sizes["z"] >= MANY_SLICES:
        return thickness <= THICK
    return stack.sizes["z"] >= FEW_SLICES and stack.calibrated and thickness <= THIN


def grow(
    stack: Stack,
    method: Method,
    seeded: Mapping[str, Mapping[Index, Outcome]],
    *,
    prompts: Prompts | None = None,
    extent: tuple[int, int] | None = None,
    history: bool = False,
) -> dict[str, dict[Index, Outcome]]:
    """Each object in every slice of one volume, given its outcome in one slice or more.

    The `seeded` outcomes are kept, so corrections hold, unless `prompts` shows that one came from a bare
    seed: then the volume may overrule it. No solid leaves the slices of `extent`, inclusive.
    """
    if not method.solid:
        raise InputError(f"{type(method).__name__} has no 3D model; use mode='slices', or AVM or MetaMorphs")
    if "z" not in stack.leading:
        raise InputError("a 3D model needs an image with a z dimension; use mode='slices'")
    first, last = extent or (0, stack.sizes["z"] - 1)
    outlines = {
        name: union(
            (_lifted(o.region, i[-1] - first) for i, o in planes.items() if first <= i[-1] <= last), 3
        )
        for name, planes in seeded.items()
    }
    starts = {}
    for name, outline in outlines.items():
        others = [other.points() for key, other in outlines.items() if key != name]
        rivals = np.vstack([np.empty((0, 3)), *others])
        if not outline.size:
            continue
        if prompts and len(seeded) == 1 and (bare := _bare(seeded[name], prompts[name], first)):
            starts[name] = [bare]
        else:
            starts[name] = [Prompt(seed, rivals=rivals, found=True) for seed in _columns(outline)]
    parts = {name: dict(planes) for name, planes in seeded.items()}
    if not starts:
        return parts
    index = next(index for planes in seeded.values() for index in planes)
    volume = stack.volume(index)
    scene = Scene(volume.values[first : last + 1], volume.spacing)
    for name, solid in converge(scene, starts, method, history=history).items():
        kept = seeded[name] if starts[name][0].found or not solid.region.size else {}
        if kept and _spills(solid.region, outlines[name], kept.values()):
            solid = replace(solid, status=worst([solid.status, Status.LEAKED]))
        solid = _doubted(solid, seeded[name].values())
        region, steps = solid.region, solid.history
        for z, mask in enumerate(region.mask, region.corner[0] + first):
            if (*index[:-1], z) not in kept and mask.any():
                cut = Region.of(mask, region.corner[1:])
                parts[name][(*index[:-1], z)] = Outcome(
                    cut, solid.status, solid.iterations, None, solid.confidence
                )
        for place, outcome in seeded[name].items():
            now = _completed(outcome, solid, place[-1] - first) if kept else parts[name][place]
            parts[name][place] = replace(now, ranking=outcome.ranking, history=outcome.history + steps)
            steps = []
    if len(parts) > 1:
        _yield_to_seeds(parts, seeded)
    return parts


def _lifted(region: Region, z: int) -> Region:
    return Region(region.mask[None], (z, *region.corner))


def _bare(
    planes: Mapping[Index, Outcome], prompts: Mapping[Index, list[Prompt]], first: int
) -> Prompt | None:
    """An object's seed in the volume, if it has only one and a vote alone decided its outline."""
    (index, outcome), *others = planes.items()
    if others or outcome.ranking is None or len(prompts.get(index, ())) != 1:
        return None
    [prompt] = prompts[index]
    if prompt.candidate or prompt.kind == "box" or outcome.ranking.finished:
        return None
    return Prompt(_lifted(prompt.seed, index[-1] - first), rivals=np.empty((0, 3)), kind=prompt.kind)


def _columns(outlines: Region) -> list[Region]:
    """Outlines that lie over one another start one model; others, such as two kidneys, start their own."""
    labels, sizes = components(outlines.mask.max(axis=0))
    large = np.flatnonzero(sizes >= max(sizes.max() / 20, 1))
    return [Region.of(outlines.mask & (labels == label), outlines.corner) for label in large]


def _spills(solid: Region, outlines: Region, seeds: Iterable[Outcome]) -> bool:
    """Whether a solid grew from a leak, or reaches far past the outlines in their own slices."""
    slices = np.flatnonzero(outlines.mask.any(axis=(1, 2))) + outlines.corner[0] - solid.corner[0]
    held = sum(np.count_nonzero(solid.mask[z]) for z in slices if 0 <= z < len(solid.mask))
    return bool(held > SPILL * outlines.size) or any(seed.status is Status.LEAKED for seed in seeds)


def _doubted(solid: Outcome, seeds: Iterable[Outcome]) -> Outcome:
    """A solid is no surer than its seeded outlines."""
    if solid.confidence is None:
        return solid
    sure = min((seed.confidence for seed in seeds if seed.confidence is not None), default=1.0)
    return replace(solid, confidence=solid.confidence * sure * (solid.status is not Status.LEAKED))


def _completed(seed: Outcome, solid: Outcome, z: int) -> Outcome:
    """A seeded outcome, with the solid's status and any pieces of the solid that lie apart from it."""
    seed = replace(seed, status=worst([seed.status, solid.status]))
    z -= solid.region.corner[0]
    if not 0 <= z < len(solid.region.mask):
        return seed
    apart = pieces_apart(Region.of(solid.region.mask[z], solid.region.corner[1:]), seed.region)
    return replace(seed, region=union([seed.region, apart]), traced=None) if apart.size else seed


def _yield_to_seeds(
    parts: dict[str, dict[Index, Outcome]], seeded: Mapping[str, Mapping[Index, Outcome]]
) -> None:
    """Take each object's seeded pixels from the others."""
    for name, planes in seeded.items():
        for index, seed in planes.items():
            for other in (found for key, found in parts.items() if key != name and index in found):
                other[index] = other[index].cut_to(other[index].region.without(seed.region))
                if not other[index].region.size:
                    del other[index]
