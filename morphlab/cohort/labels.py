"""Finding a row's structures in a file of labels."""

from itertools import permutations
from pathlib import Path

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import on_grid, ordered
from ..io import names_of, read
from ..io.masks import has_names
from ..io.structures import Structure, labels_in, with_structures
from ..measurements.cardiac import HEART, LV, MYOCARDIUM, RV
from ..shapes.components import fill_holes

Truths = dict[str, np.ndarray]  # by structure; "" is the one structure of a plain method


def labelled(
    path: Path, image: xr.DataArray, label: int | None, structure: str, *, strict: bool = True
) -> np.ndarray:
    """One object in a mask: by its name if the file has names, or else by its label.

    Unless `strict`, a mask of ones or of 255s stands for any label.
    """
    names = names_of(path)
    if structure and has_names(path):
        return ordered(read(path, like=image, structure=structure)).values != 0
    if label in names.values():
        return ordered(read(path, like=image, structure=label)).values != 0
    if label is None and len(names) > 1 and has_names(path):
        raise InputError(f"{path} holds {', '.join(list(names)[:12])}; choose one in the column structure")
    labels = ordered(read(path, like=image)).values
    held = labels_in(labels)
    if label in held:
        return labels == label
    if not held or (label is None and len(held) == 1) or (not strict and held in ([1], [255])):
        return labels != 0
    wanted = "choose one" if label is None else f"there is no {label}, so choose another"
    raise InputError(
        f"{path} holds the labels {', '.join(map(str, held[:12]))}; {wanted} in the column label"
    )


def heart_in(path: Path, image: xr.DataArray) -> Truths:
    """The heart's structures: by their names, or else by which label goes round which.

    Data sets number them in different orders. One label alone is the left ventricle.
    """
    labels = ordered(read(path, like=image)).values
    named = {name.casefold(): label for name, label in names_of(path).items()}
    if named.keys() & set(HEART):
        return {name: labels == named[name] for name in HEART if name in named}
    if len(held := labels_in(labels)) < 2:
        return {LV: labels != 0}
    planes = [plane for plane in labels.reshape(-1, *labels.shape[-2:]) if plane.any()]
    for wall, cavity in permutations(held, 2) if len(held) <= len(HEART) else ():
        if (
            sum(np.count_nonzero(p[fill_holes(p == wall)] == cavity) for p in planes)
            > np.count_nonzero(labels == cavity) / 4
        ):
            rest = [label for label in held if label not in (wall, cavity)]
            return {
                name: labels == label
                for name, label in zip((LV, MYOCARDIUM, RV), (cavity, wall, *rest), strict=False)
            }
    raise InputError(
        f"{path} has the labels {', '.join(map(str, held[:12]))}, which are not a cavity, a wall "
        f"round it and a right ventricle; save it as .seg.nrrd with the names {', '.join(HEART)}"
    )


def painted(truths: Truths, image: xr.DataArray) -> xr.DataArray:
    """The structures as one label image."""
    labels = np.zeros(next(iter(truths.values())).shape, np.uint8)
    for label, mask in enumerate(truths.values(), 1):
        labels[mask] = label
    names = [Structure(name or "the truth", label) for label, name in enumerate(truths, 1)]
    return with_structures(on_grid(labels, image), names)
