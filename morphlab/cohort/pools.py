"""Where jobs run: in processes of this machine, or on a Dask cluster. A worker may die in either."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from typing import Any, Protocol

import loky
import psutil

from .. import threads
from ..errors import InputError
from ..io.checks import note

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
CONNECT_SECONDS = 10


class Pool(Protocol):
    deaths: tuple[type[BaseException], ...]  # what a future raises if its worker died

    def room(self) -> int:
        """How many jobs to have under way."""

    def submit(self, function: Callable[[Any], Any], job: Any) -> Future: ...

    def close(self) -> None: ...


def pool_of(jobs: int | None, scheduler: str | None) -> Pool:
    if scheduler is not None:
        if jobs is not None:
            raise InputError("a cluster's size is set where its workers are started; leave out jobs")
        return Cluster(scheduler)
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 0):
        raise InputError(f"jobs must be a number of processes, or 0 to work in this one, not {jobs!r}")
    return Here() if jobs == 0 else Processes(jobs or loky.cpu_count())


def finishing[T](
    pool: Pool, function: Callable[[Any], T], jobs: Sequence[Any]
) -> Iterator[tuple[int, T | None]]:
    """Yield each job's number and result as it ends.

    A job whose worker died is tried again at the end, alone, where it has all the memory and cannot be
    blamed for another's crash. If that worker dies too, its result is None.
    """
    waiting, again, running = list(range(len(jobs)))[::-1], list[int](), dict[Future, int]()
    alone = False
    while waiting or running or again:
        if not waiting and not running:
            waiting, again, alone = again, [], True
        while waiting and len(running) < (1 if alone else pool.room()):
            number = waiting.pop()
            running[pool.submit(function, jobs[number])] = number
        for future in wait(running, 1, FIRST_COMPLETED).done:
            number = running.pop(future)
            if future.cancelled():
                raise InputError("the scheduler went away; run the same command again to resume")
            if not isinstance(future.exception(), pool.deaths):
                yield number, future.result()
            elif alone:
                yield number, None
            else:
                again.append(number)


class Here:
    """This process, for a debugger or a profiler."""

    deaths: tuple[type[BaseException], ...] = ()

    def room(self) -> int:
        return 1

    def submit(self, function: Callable[[Any], Any], job: Any) -> Future:
        future: Future = Future()
        future.set_result(function(job))
        return future

    def close(self) -> None:
        pass


class Processes:
    """An executor for each process, because a death breaks every job of its executor.

    loky, unlike multiprocessing, does not run the user's script again in each worker.
    """

    deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, count: int) -> None:
        self.count, self.latest = count, dict[Any, Future]()

    def room(self) -> int:
        return self.count

    def submit(self, function: Callable[[Any], Any], job: Any) -> Future:
        for executor in [executor for executor, future in self.latest.items() if future.done()]:
            try:
                self.latest[executor] = executor.submit(function, job)
                return self.latest[executor]
            except BrokenExecutor:
                del self.latest[executor]
                executor.shutdown()
        share = max(loky.cpu_count() // self.count, 1)
        executor = loky.ProcessPoolExecutor(
            1, initializer=_start, initargs=(os.getpid(), share), env=ONE_THREAD
        )
        self.latest[executor] = executor.submit(function, job)
        return self.latest[executor]

    def close(self) -> None:
        for executor, future in self.latest.items():
            executor.shutdown(wait=not future.done(), kill_workers=not future.done())


def _start(driver: int, cores: int) -> None:
    """A worker keeps to its share of the `cores`, leaves Ctrl-C to the driver, and ends when that does."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process, pause = psutil.Process(driver), threading.Event()
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                pause.wait(0.5)
        os._exit(1)

    gc.set_threshold(200_000)  # as in the command line: searching the libraries' objects slows their loading
    threads.MOST_THREADS = min(threads.MOST_THREADS, cores)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Cluster:
    """A running dask.distributed scheduler. Its workers may come and go."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("a scheduler needs Dask; run pip install 'morphlab[cluster]'") from None
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError, ValueError, TypeError:
            raise InputError(
                f"no Dask scheduler answers at {address!r}; give the tcp://HOST:PORT that it printed"
            ) from None
        self.deaths: tuple[type[BaseException], ...] = (distributed.KilledWorker,)
        self.executor = self.client.get_executor(pure=False)

    def room(self) -> int:
        """Twice the threads, so that no worker waits for the network. The client keeps the count fresh."""
        slots = self.client.scheduler_info().get("total_threads", 0)
        if not slots:
            note("the scheduler has no workers; waiting for one")
        return 2 * slots + 2

    def submit(self, function: Callable[[Any], Any], job: Any) -> Future:
        return self.executor.submit(function, job)

    def close(self) -> None:
        self.client.close()
