"""Spread one object from its seeded planes through a whole stack, a cine or both."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ..evolution import Method, Outcome, joined
from ..shapes.components import components, pieces_apart
from ..shapes.region import union
from ..shapes.request import Marks
from ..shapes.seeds import Index
from ..threads import interleaved
from .propagate import routes, walk
from .stack import Stack

Planes = dict[Index, Outcome]


@dataclass(frozen=True)
class Sweep:
    """`planes` grows as the work goes, so that an interrupt loses nothing. `tick` counts each plane."""

    stack: Stack
    method: Method
    planes: Planes
    marks: Marks
    tick: Callable[[], None]

    def spread(
        self, starts: Mapping[Index, Outcome], along: str, extent: tuple[int, int] | None, *, exact: bool
    ) -> None:
        """Propagate from each of `starts` to the ends of `extent`: all the way if `exact`, else at most.

        Where two starts reach one plane, the nearer has the say, unless they found different things there.
        """
        reached: dict[Index, list[tuple[int, Index, Outcome]]] = {i: [(0, i, o)] for i, o in starts.items()}

        def covered(index: Index, outcome: Outcome) -> bool:
            """Whether another start holds every piece of `outcome`, and so carries it on from `index`."""
            if index not in starts or not outcome.region.size:
                return False
            return not pieces_apart(outcome.region, starts[index].region).size

        def steps(start: Index, route: list[Index]) -> Iterator[tuple[Index, int, Index, Outcome]]:
            first = starts[start]
            if covered(route[0], first):
                return
            sure = len(route) if exact and extent else 0
            for index, found in walk(
                self.stack, self.method, start, first, route, along=along, sure=sure, marks=self.marks
            ):
                if covered(index, found):
                    return
                yield index, int(np.abs(np.subtract(index, start)).sum()), start, found

        walks = [
            steps(start, route) for start in starts for route in routes(self.stack, start, along, extent)
        ]
        with closing(interleaved(walks)) as results:
            for index, distance, start, found in results:
                reached.setdefault(index, []).append((distance, start, found))
                self.planes[index] = combined([o for *_, o in sorted(reached[index], key=lambda r: r[:2])])
                self.tick()


def to_track(seeded: Planes, planes: Mapping[Index, Outcome]) -> Planes:
    """Where to start along t: in the plane that halves the volume, which a beating heart does not leave.

    That plane could miss a piece, so an object with several seeded pieces starts from those.
    """
    first, *others = seeded.values()
    if others or (first.region.size and np.count_nonzero(components(first.region.mask)[1]) > 1):
        return seeded
    order = sorted(planes)
    sizes = np.cumsum([planes[index].region.size for index in order])
    index = order[int(np.searchsorted(sizes, sizes[-1] / 2))]
    return {index: planes[index]}


def beside(outcome: Outcome, *others: Outcome) -> Outcome:
    """The pieces of `outcome` that none of `others` found."""
    return outcome.cut_to(pieces_apart(outcome.region, union(other.region for other in others)))


def combined(nearest_first: list[Outcome]) -> Outcome:
    """Each piece that any of them found, as the first to find it has it."""
    taken: list[Outcome] = []
    for outcome in nearest_first:
        if (new := beside(outcome, *taken) if taken else outcome).region.size:
            taken.append(new)
    return joined(taken or nearest_first[:1])
