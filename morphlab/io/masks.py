"""Masks that are given by their path, as a truth or a start."""

import os
import re
from typing import Any

import xarray as xr

from ..errors import InputError
from .reading import names_of, read
from .structures import Wanted, labels_in

UNNAMED = re.compile(r"object|(structure|segment)[ _]?\d+", re.IGNORECASE)  # what programs call a new one


def mask_on(source: Any, like: xr.DataArray, structure: Wanted = None) -> Any:
    """A path's labels on the grid of `like`. An array is returned as it is.

    One `structure` serves both a start and a truth, so a name is not sought in a file that names nothing.
    """
    if not isinstance(source, str | os.PathLike):
        return source
    wanted = structure if isinstance(structure, list | tuple) else [structure]
    by_name = structure is not None and not all(str(one).isdecimal() for one in wanted)
    if by_name and not has_names(source) and not any(UNNAMED.fullmatch(str(one)) for one in wanted):
        labels = read(source, like=like)
        if len(labels_in(labels.values)) > 1:
            raise InputError(f"{source} has several labels and no names, so choose one by its number")
        return labels
    return read(source, like=like, structure=structure)


def has_names(path: Any) -> bool:
    """Whether someone has named the file's structures."""
    return not all(map(UNNAMED.fullmatch, names_of(path)))
