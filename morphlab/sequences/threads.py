"""Several iterators at once. Kernels release the GIL, so they run on several cores."""

import os
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

T = TypeVar("T")
MOST_THREADS = 4  # more would only wait for the GIL


def interleaved(sources: Sequence[Iterator[T]]) -> Generator[T, None, None]:
    """The items of all `sources`, as they come. Closing this stops each after its present item."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (count := min(cores, len(sources), MOST_THREADS)) < 2:
        yield from chain.from_iterable(sources)
        return
    items: SimpleQueue[Any] = SimpleQueue()
    stop = Event()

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
