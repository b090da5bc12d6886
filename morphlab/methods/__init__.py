"""The methods, by name. A `-paper` name is the same code with the published settings."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ..errors import InputError
from ..evolution import Method
from ..plugins import imported
from .acwe import ACWE
from .avm import AVM
from .gvf import GVF
from .metamorphs import MetaMorphs
from .snake import Snake

METHODS: dict[str, Callable[[], Method]] = {
    "avm": AVM,
    "avm-paper": AVM.paper,
    "avm-blood-pool": AVM.blood_pool,
    "metamorphs": MetaMorphs,
    "metamorphs-paper": MetaMorphs.paper,
    "gvf": GVF,
    "acwe": ACWE,
    "snake": Snake,
}


@cache
def _named(name: str) -> Method:
    return METHODS[name]()


def method_of(method: str | Method, **changes: Any) -> Method:
    """The settings that a name stands for, or those given, with `changes`.

    ``FILE.py:NAME`` names a method of the user's own: its settings, their class, or a function that makes
    them.
    """
    if isinstance(method, str) and method.strip().lower() in METHODS:
        method = _named(method.strip().lower())
    elif isinstance(method, str) and ":" in method:
        found = imported(method)
        method = found() if callable(found) else found
    if not isinstance(method, Method):
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}, or give FILE.py:NAME")
    return method.replace(changes) if changes else method
