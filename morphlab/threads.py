"""Several calls or iterators at once. Kernels release the GIL, so they run on several cores."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from queue import SimpleQueue
from threading import Event
from typing import Any

MOST_THREADS = 4  # more would only wait for the GIL
LEAST_CELLS = 2**16  # for a thread; fewer take no longer than it takes to start


def _cores() -> int:
    return os.process_cpu_count() or 1


def _threads(tasks: int) -> int:
    # Two cores finish three tasks sooner by sharing all three than by leaving one to the last.
    return min(tasks, MOST_THREADS, 2 * _cores() - 1)


def mapped[T](function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """`function` of each item, in the items' order."""
    if (count := _threads(len(items))) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))


def divided(function: Callable[[slice], object], count: int, cells: int) -> None:
    """Call `function` with slices that together cover `count` rows: one for each core, for many `cells`."""
    if (parts := min(count, cells // LEAST_CELLS, MOST_THREADS)) < 2:
        function(slice(None))
        return
    parts = min(parts, _cores())
    mapped(function, [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)])


def interleaved[T](sources: Sequence[Iterator[T]], stop: Event | None = None) -> Generator[T]:
    """The items of all `sources`, as they come.

    Closing this stops each after its present item, and sets `stop`.
    """
    if (count := _threads(len(sources))) < 2:
        yield from chain.from_iterable(sources)
        return
    items: SimpleQueue[Any] = SimpleQueue()
    stop = stop or Event()

    def drain(source: Iterator[T]) -> None:
        while not stop.is_set() and (item := next(source, stop)) is not stop:
            items.put(item)

    with ThreadPoolExecutor(count) as pool:
        try:
            running = {pool.submit(drain, source): None for source in sources}
            for task in running:
                task.add_done_callback(items.put)
            for _ in running:
                while not isinstance(item := items.get(), type(task)):
                    yield item
                item.result()
        finally:
            stop.set()
