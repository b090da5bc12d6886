"""The methods of a run, each under its name in the tables."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from ..errors import InputError
from ..evolution import Method
from ..methods import AVM, method_of
from ..methods.terms import Term
from ..roi.learnt import Candidates
from ..settings import Settings

Methods = str | Method | Sequence[str | Method] | Mapping[str, str | Method]
MAX_METHODS = 500
HEART = "heart"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Heart(AVM):
    """Stands for `segment_heart` among a run's methods."""


def swept(methods: Methods, sweep: Mapping[str, Any]) -> list[tuple[str, Method]]:
    """Each method at every combination of those settings in `sweep` that it has."""
    if isinstance(methods, Mapping):
        bases = [(str(name), _method(method)) for name, method in methods.items()]
    else:
        listed = [methods] if isinstance(methods, str | Method) else methods
        bases = [(_name(method), _method(method)) for method in listed]
    if not bases:
        raise InputError("there is no method to run; name one, such as 'avm'")
    values = {
        setting: list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
        for setting, given in sweep.items()
    }
    for setting, options in values.items():
        if not options:
            raise InputError(f"the sweep has no value for {setting}; give it a list")
        if not any(_has(method, setting) for _, method in bases):
            bases[0][1].replace({setting: options[0]})  # refuses, and suggests a name
    found: list[tuple[str, Method]] = []
    for name, method in bases:
        own = {
            setting: options
            for setting, options in values.items()
            if _has(method, setting) and not isinstance(method, Heart)
        }
        if len(found) + math.prod(map(len, own.values())) > MAX_METHODS:
            raise InputError(f"the sweep has more than the limit of {MAX_METHODS} combinations; split it")
        for chosen in product(*own.values()):
            changes = dict(zip(own, chosen, strict=True))
            found.append((_with(name, changes), method.replace(changes)))
    return found


def _method(method: str | Method) -> Method:
    return Heart() if isinstance(method, str) and method.strip().lower() == HEART else method_of(method)


def _has(settings: Any, path: str) -> bool:
    name, dot, rest = path.partition(".")
    known = isinstance(settings, Settings) and name in _settings(settings)
    return known and (not dot or _has(getattr(settings, name), rest))


def _settings(method: Settings) -> dict[str, Any]:
    return {field.name: getattr(method, field.name) for field in dataclasses.fields(method)}


def _name(method: str | Method) -> str:
    if isinstance(method, str):
        return method.strip().rpartition(":")[2] if ":" in method else method.strip().lower()
    ours, usual = _settings(method_of(method)), _settings(type(method)())
    changed = {setting: value for setting, value in ours.items() if repr(value) != repr(usual[setting])}
    return _with(type(method).__name__.lower(), changed)


def _with(name: str, changes: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{setting}={_shown(value)}" for setting, value in changes.items())])


def _shown(value: Any) -> str:
    """Learnt weights go by their hash, as a path may name someone."""
    if isinstance(value, Candidates) and value.digest:
        return f"learnt-{value.digest[:8]}"
    return (
        "+".join(map(str, value))
        if isinstance(value, tuple) and value and isinstance(value[0], Term)
        else str(value)
    )
