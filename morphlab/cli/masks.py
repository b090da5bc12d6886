"""The masks that `morphlab segment` is given: --start and --truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from ..cohort.labels import heart_in
from ..errors import InputError
from ..image import on_grid
from ..io.masks import has_names, mask_on
from ..io.structures import Structure, labels_in, structures_of
from ..measurements.cardiac import HEART
from ..shapes.request import DEFAULT_NAME
from ..shapes.seeds import Mask


def starts(path: Path, image: xr.DataArray, wanted: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """A seed for each structure of a mask that is not empty, and the colours that the file gives them."""
    labels = mask_on(path, image, wanted or None)
    held = labels_in(labels.values)
    if not held:
        raise InputError(f"{path} is empty, so there is nothing to start from")
    plain = [Structure(f"Structure {n}" if len(held) > 1 else DEFAULT_NAME, n) for n in held]
    structures = [structure for structure in structures_of(labels) or plain if structure.label in held]
    seeds = {structure.name: [Mask(labels == structure.label)] for structure in structures}
    return seeds, {structure.name: structure.colour for structure in structures if structure.colour}


def truths(
    path: Path, image: xr.DataArray, objects: Sequence[str], wanted: list[str]
) -> dict[str, xr.DataArray]:
    """Each object's truth: the structure that was asked for, else that of its name, else of its number."""
    if tuple(objects) == HEART and not wanted:
        return {name: on_grid(mask, image) for name, mask in heart_in(path, image).items()}
    if wanted and len(wanted) != len(objects):
        raise InputError(f"give one --structure for each object ({', '.join(objects)}), or none")
    named, found = has_names(path), {}
    for number, name in enumerate(objects, 1):
        choice: Any = name if named and name != DEFAULT_NAME else number if len(objects) > 1 else None
        labels = mask_on(path, image, wanted[number - 1] if wanted else choice)
        if len(held := labels_in(labels.values)) > 1:
            names = [structure.name for structure in structures_of(labels)] or map(str, held[:12])
            raise InputError(f"{path} holds {', '.join(names)}; choose the truth with --structure")
        found[name] = labels != 0
    return found
