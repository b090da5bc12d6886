"""The objects in the planes that were seeded, from which all others are found."""

from collections.abc import Mapping

from ..evolution import Method, Outcome, Status, converge
from ..shapes.prompt import Prompt
from ..shapes.region import union
from ..shapes.request import Prompts
from ..shapes.seeds import Index
from .others import Planes
from .stack import Stack

Parts = dict[str, dict[Index, Outcome]]
OUTLINES = 0.7  # the least Dice between outlines in several slices and what they give as seeds


def seeded(stack: Stack, prompts: Prompts, method: Method, history: bool) -> Parts:
    parts: Parts = {name: {} for name in prompts}
    for index in sorted({index for planes in prompts.values() for index in planes}):
        here = {
            name: [start for prompt in planes[index] for start in method.starts(prompt)]
            for name, planes in prompts.items()
            if index in planes
        }
        for name, outcome in converge(stack.plane(index), here, method, history=history).items():
            parts[name][index] = outcome
    if method.reads_marks:
        for name, planes in prompts.items():
            parts[name] |= _outlines(planes, parts[name])
    return parts


def _outlines(prompts: Mapping[Index, list[Prompt]], found: Planes) -> dict[Index, Outcome]:
    """Masks and polygons in several slices all stay as drawn, if on the whole they seem to be outlines."""
    drawn = {
        index: union(prompt.seed for prompt in own)
        for index, own in prompts.items()
        if all(prompt.kind in ("mask", "polygon") and not prompt.candidate for prompt in own)
    }
    shared = sum(2 * region.overlap(found[i].region) for i, region in drawn.items())
    sizes = sum(region.size + found[i].region.size for i, region in drawn.items())
    if len(drawn) < 2 or shared < OUTLINES * sizes:
        return {}
    return {i: Outcome(region, Status.DRAWN, confidence=found[i].confidence) for i, region in drawn.items()}


def bare_seed(prompts: Mapping[Index, list[Prompt]], found: Planes) -> Prompt | None:
    """An object's seed, if it has only one, and the networks alone decided its outline."""
    given = [prompt for own in prompts.values() for prompt in own]
    if len(given) != 1 or given[0].candidate or given[0].kind == "box":
        return None
    [outcome] = found.values()
    return None if outcome.ranking is None or outcome.drawn else given[0]
