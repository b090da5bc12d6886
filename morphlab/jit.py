"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. The flags that assume no NaN or infinity stay off.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: F) -> F:
    """Compile on first use and cache on disk. Kernels are serial and release the GIL, so threads scale."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
