"""How every numba kernel is compiled and cached."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys

from .plugins import names_in

# Reordering sums lets loops vectorise. The flags that assume no NaN or infinity stay off.
_FAST_MATH = ("arcp", "contract", "nsz", "reassoc")
# Unless callees are inlined, a kernel rounds differently in the run that compiles it than in later ones.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
}

# numba compiles a kernel anew for each literal number that it is passed, unless that is cast.
int64: Any = np.int64
_listeners: list[Callable[[], None]] = []


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use and cache on disk. Kernels are serial and release the GIL, so threads scale."""
    compiled: Any = numba.njit(fastmath=set(_FAST_MATH), **_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError, OSError:  # neither the package nor the user's cache folder can be written
        compiled._cache = _NoCache()
    return compiled


@contextmanager
def watched(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` whenever a kernel is about to be compiled."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def marker() -> Path | None:
    """A name in the cache's folder that changes whenever the package does. None if there is no cache."""
    changed = max(path.stat().st_mtime_ns for path in Path(__file__).parent.rglob("*.py"))
    try:
        return Path(_Cache(marker).cache_path, f"compiled-{numba.__version__}-{changed}")
    except RuntimeError, OSError:
        return None


class _Cache(FunctionCache):
    """numba's own cache notices only a change to the kernel's file, and would keep a stale callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        _digest(function)  # now, in case the file changes before the kernel first runs

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        inputs = sorted(set(_inputs(self._py_func, set())))
        return *super()._index_key(signature, codegen), _FAST_MATH, *_OPTIONS.items(), *inputs

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, which takes far longer than a segmentation.
        rtsys.initialize(context)
        found = None  # on Windows, the guard swallows the error of a busy cache file
        with self._guard_against_spurious_io_errors():
            found = self._load_overload(signature, context)
        if found is None:
            _say("compiling for this machine, which may take a minute; later runs start at once")
            for listener in _listeners.copy():
                listener()
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # on a full disk, the kernel still runs
            super().save_overload(signature, compiled)


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _say("compiling, as every run must until NUMBA_CACHE_DIR names a folder that can be written")


def _inputs(function: Any, seen: set[Any]) -> Iterator[tuple[str, bytes]]:
    """What is compiled into a kernel: its file, the constants that it reads, and the same of its callees."""
    if function in seen:
        return
    seen.add(function)
    yield function.__name__, _digest(function)
    names, scope = names_in(function.__code__), function.__globals__
    package = function.__module__.partition(".")[0]
    modules = [
        m for m in map(scope.get, names) if isinstance(m, ModuleType) and m.__name__.startswith(package)
    ]
    for space in (scope, *map(vars, modules)):
        for name in names & space.keys():
            value = space[name]
            if isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
                text = repr(value.tolist() if isinstance(value, np.ndarray) else value)
                yield name, hashlib.sha256(text.encode()).digest()
            elif type(value).__module__.startswith("numba") and (
                callee := getattr(value, "__wrapped__", None)
            ):
                yield from _inputs(callee, seen)


@cache
def _digest(function: Any) -> bytes:
    return hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).digest()


@cache
def _say(message: str) -> None:
    print(f"morphlab: {message}", file=sys.stderr, flush=True)
