"""Carry an object from plane to plane (AVM section 2.2), along z or along t."""

from collections.abc import Iterator, Mapping

from ..evolution import Method, Outcome, Status, converge
from ..shapes.distance import distance_map
from ..shapes.prompt import Prompt
from ..shapes.region import Region
from ..shapes.seeds import Index
from .stack import Stack


def propagate(
    stack: Stack,
    method: Method,
    start: Index,
    outcome: Outcome,
    *,
    along: str = "z",
    extent: tuple[int, int] | None = None,
    kept: Mapping[Index, Outcome] | None = None,
) -> Iterator[tuple[Index, Outcome]]:
    """Yield the object in the planes on both sides of `start`, where it is `outcome`, as they are found.

    It stops where the object ends or, if `extent` is given, at those planes, inclusive. Planes in `kept`
    are not redone or yielded; the object is carried on from them. The outcomes repeat exactly, but their
    order may not. Closing the iterator stops the work.
    """
    axis = stack.leading.index(along)
    first, last = extent or (0, stack.sizes[along] - 1)
    for places in (range(start[axis] + 1, last + 1), range(start[axis] - 1, first - 1, -1)):
        previous = outcome
        for place in places:
            index = (*start[:axis], place, *start[axis + 1 :])
            if kept and index in kept:
                previous = kept[index]
                continue
            if not previous.region.size:
                break
            depth = distance_map(previous.region)
            seed = Region.of(depth.values >= 0.4 * depth.values.max(), depth.corner)
            found = converge(stack.plane(index), {"": [Prompt(seed)]}, method)[""]
            if extent is None and (
                found.status is Status.COLLAPSED or found.region.dice(previous.region) < 0.6
            ):
                break
            previous = found
            yield index, found
