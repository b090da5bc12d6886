"""Spread one object from its seeded planes through a whole stack, a cine or both."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ..evolution import Method, Outcome, joined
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

        def steps(start: Index, route: list[Index]) -> Iterator[tuple[Index, int, Index, Outcome]]:
            first = starts[start]
            if first.region.size and route[0] in starts and starts[route[0]].region.overlap(first.region):
                return
            sure = len(route) if exact and extent else 0
            for index, found in walk(
                self.stack, self.method, start, first, route, along=along, sure=sure, marks=self.marks
            ):
                if index in starts and starts[index].region.overlap(found.region):
                    return
                yield index, int(np.abs(np.subtract(index, start)).sum()), start, found

        walks = [
            steps(start, route) for start in starts for route in routes(self.stack, start, along, extent)
        ]
        with closing(interleaved(walks)) as results:
            for index, distance, start, found in results:
                reached.setdefault(index, []).append((distance, start, found))
                self.planes[index] = _combined([o for *_, o in sorted(reached[index], key=lambda r: r[:2])])
                self.tick()


def middle(planes: Mapping[Index, Outcome]) -> Planes:
    """The plane that halves an object's volume. A beating heart leaves its end slices, but not this one."""
    order = sorted(planes)
    sizes = np.cumsum([planes[index].region.size for index in order])
    index = order[int(np.searchsorted(sizes, sizes[-1] / 2))]
    return {index: planes[index]}


def _combined(nearest_first: list[Outcome]) -> Outcome:
    taken: list[Outcome] = []
    for outcome in nearest_first:
        if outcome.region.size and not any(outcome.region.overlap(other.region) for other in taken):
            taken.append(outcome)
    return joined(taken or nearest_first[:1])
