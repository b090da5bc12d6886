"""Choosing among the images that one folder or file holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from ..errors import InputError
from .structures import LISTED, Wanted

Choice = int | str | Sequence[int | str] | None


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments of `read`."""

    series: Choice = None
    labels: bool | None = None
    resample: bool = False
    like: xr.DataArray | None = None
    structure: Wanted = None


def choose(path: Path, descriptions: Mapping[str, str], series: Choice) -> str:
    """The key that `series` names, or the only one. Otherwise refuse, with the list."""
    if series is None and len(descriptions) == 1:
        return next(iter(descriptions))
    if series is not None and str(series) in descriptions:
        return str(series)
    lines = [f"  {key}: {text}" for key, text in descriptions.items()]
    if len(lines) > LISTED:
        lines[LISTED:] = [f"  and {len(lines) - LISTED} more; open a folder further down"]
    problem = f"holds {len(descriptions)} series" if series is None else f"has no single series {series!r}"
    raise InputError("\n".join([f"{path} {problem}; choose one with series= (or --series):", *lines]))
