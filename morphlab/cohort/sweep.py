"""The methods of a run, each under its name in the tables."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from ..errors import InputError
from ..evolution import Method
from ..methods import method_of
from ..settings import Settings

Methods = str | Method | Sequence[str | Method] | Mapping[str, str | Method]
MAX_METHODS = 500


def swept(methods: Methods, sweep: Mapping[str, Any]) -> list[tuple[str, Method]]:
    """Each method at every combination of those settings in `sweep` that it has."""
    if isinstance(methods, Mapping):
        bases = [(str(name), method_of(method)) for name, method in methods.items()]
    else:
        listed = [methods] if isinstance(methods, str | Method) else methods
        bases = [(_name(method), method_of(method)) for method in listed]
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
            _changed(bases[0][1], setting, options[0])  # refuses, and suggests a name
    found: list[tuple[str, Method]] = []
    for name, method in bases:
        own = {setting: options for setting, options in values.items() if _has(method, setting)}
        if len(found) + math.prod(map(len, own.values())) > MAX_METHODS:
            raise InputError(f"the sweep has more than the limit of {MAX_METHODS} combinations; split it")
        for chosen in product(*own.values()):
            changes = dict(zip(own, chosen, strict=True))
            changed = reduce(lambda settings, change: _changed(settings, *change), changes.items(), method)
            found.append((_with(name, changes), changed))
    return found


def _has(settings: Any, path: str) -> bool:
    name, dot, rest = path.partition(".")
    known = isinstance(settings, Settings) and name in _settings(settings)
    return known and (not dot or _has(getattr(settings, name), rest))


def _changed(settings: Any, path: str, value: Any) -> Any:
    """A `path` such as "roi.rule" reaches into nested settings."""
    name, dot, rest = path.partition(".")
    if dot and isinstance(getattr(settings, name, None), Settings):
        return settings.replace({name: _changed(getattr(settings, name), rest, value)})
    return settings.replace({path: value})


def _settings(method: Settings) -> dict[str, Any]:
    return {field.name: getattr(method, field.name) for field in dataclasses.fields(method)}


def _name(method: str | Method) -> str:
    if isinstance(method, str):
        return method.strip().lower()
    ours, usual = _settings(method_of(method)), _settings(type(method)())
    changed = {setting: value for setting, value in ours.items() if repr(value) != repr(usual[setting])}
    return _with(type(method).__name__.lower(), changed)


def _with(name: str, changes: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{setting}={value}" for setting, value in changes.items())])
