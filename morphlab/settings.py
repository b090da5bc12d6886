"""Frozen settings that check themselves."""

import dataclasses
from collections.abc import Mapping
from difflib import get_close_matches
from math import isfinite
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from .errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of every settings class. Numbers must be finite and not negative, and choices be offered."""

    positive: ClassVar[tuple[str, ...]] = ()  # the settings that may not be zero either
    signed: ClassVar[tuple[str, ...]] = ()  # the settings that may be negative

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        known = [field.name for field in dataclasses.fields(cls)]
        for name in settings:
            if name not in known:
                hint = ", ".join(get_close_matches(name, known, 1) or known)
                raise InputError(f"{cls.__name__} has no setting {name!r}; try {hint}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if wanted := self._wanted(field.name, field.type, value):
                raise InputError(f"{type(self).__name__}'s {field.name} must be {wanted}, not {value!r}")

    def _wanted(self, name: str, kind: Any, value: Any) -> str | None:
        if get_origin(kind) is Literal and value not in get_args(kind):
            return "one of " + ", ".join(map(repr, get_args(kind)))
        if kind is bool and value not in (True, False):
            return "True or False"
        if kind in (int, float):
            noun = "whole number" if kind is int else "number"
            if not isinstance(value, Integral if kind is int else Real) or not isfinite(value):
                return f"a finite {noun}"
            if name in self.positive and value <= 0:
                return f"a positive {noun}"
            if name not in self.signed and value < 0:
                return f"a {noun} of 0 or more"
        return None

    def replace(self, changes: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """These settings, with some changed. A name such as "roi.rule" reaches into nested ones."""
        own: dict[str, Any] = {}
        for path, value in {**(changes or {}), **more}.items():
            name, dot, rest = path.partition(".")
            if dot and isinstance(inner := own.get(name, getattr(self, name, None)), Settings):
                own[name] = inner.replace({rest: value})
            else:
                own[path] = value
        return dataclasses.replace(self, **own)
