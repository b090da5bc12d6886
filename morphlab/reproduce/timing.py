"""How the benchmarks time things."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
from scipy import ndimage

from .. import threads
from ..data.phantoms import Phantom
from ..image import as_image, spacing_of

ENOUGH = 2.0  # seconds; a run that has taken so long is steady without more repeats


def race(
    works: Mapping[str, Callable[[], Any]],
    rounds: int = 5,
    *,
    warm: bool = True,
    clock: Callable[[], float] = time.perf_counter,
    pick: Callable[[list[float]], Any] = np.median,
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each work's milliseconds and its last output.

    They take turns; with `warm`, the first has run before.
    """
    if warm:
        next(iter(works.values()))()
    outputs, times = {}, {name: list[float]() for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            if sum(times[name]) < ENOUGH:
                started = clock()
                outputs[name] = work()
                times[name].append(clock() - started)
    return {name: 1000 * float(pick(spent)) for name, spent in times.items()}, outputs


def process(*words: Any, **environment: Any) -> Callable[[], Any]:
    """A work that runs Python anew, with these arguments."""
    command, variables = [sys.executable, *map(str, words)], {k: str(v) for k, v in environment.items()}
    return lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)


def on_cores(cores: list[int], *words: Any) -> dict[str, float]:
    """The seconds of a new Python that is held to these cores, and its peak memory with its workers'."""
    started, peak = time.perf_counter(), 0
    driver = psutil.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL)
    driver.cpu_affinity(cores)
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [driver, *driver.children()]))
        time.sleep(0.1)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, driver.args)
    return {"seconds": time.perf_counter() - started, "peak_mb": peak / 1e6}


def on_threads(count: int, work: Callable[[], Any]) -> Callable[[], Any]:
    """The work, with at most so many of our threads."""
    return patch.object(threads, "MOST_THREADS", count)(work)


def in_widget(controller: Any, phantom: Phantom, tool: str) -> None:
    """Click with a tool of the workbench, and propagate if that does not follow by itself."""
    controller.handle({"do": tool, "plane": phantom.center[:-2], "points": [phantom.center[-2:]]})
    if tool == "seed" and phantom.image.ndim > 2 and not controller.cross:
        controller.handle({"do": "propagate", "along": phantom.image.dims[0]})
    controller.wait()
    if controller.message[0] == "error":
        raise RuntimeError(controller.message[1])


def enlarged(phantom: Phantom, factor: int) -> Phantom:
    """The same phantom with finer pixels in each slice, and new noise."""
    dims = tuple(map(str, phantom.image.dims))
    zoom = np.array([factor if dim in "yx" else 1 for dim in dims])
    values, truth = (
        ndimage.zoom(a.values.astype("f4"), zoom, order=1) for a in (phantom.image, phantom.truth)
    )
    values += 0.02 * np.ptp(values) * np.random.default_rng(0).standard_normal(values.shape, np.float32)
    spacing = np.divide(spacing_of(phantom.image) or 1, zoom["t" in dims :]).tolist()
    image, mask = (as_image(a, dims, spacing) for a in (values.astype(np.int16), truth > 0.5))
    center = tuple(np.multiply(phantom.center, zoom).tolist())
    return replace(phantom, image=image, truth=mask, center=center, radius=phantom.radius * factor, parts={})
