"""Named structures: how a label image carries them, and how a file's are chosen and painted into one."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from .checks import check_size

# Okabe and Ito's colours, lightest first, as they lie on dark scans. Their green is kept for the truth.
COLOURS = ("#E69F00", "#56B4E9", "#CC79A7", "#F0E442", "#D55E00", "#0072B2")
HEX = re.compile(r"#[0-9A-Fa-f]{6}")
MAX_LABEL, MAX_NAME = 2**16 - 1, 100
LISTED = 40

Wanted = str | int | Sequence[str | int] | None  # structures, by name or by label
Window = tuple[int | slice, ...]


@dataclass(frozen=True)
class Structure:
    """`label` is its value in a label image, and `colour` is like "#E69F00"."""

    name: str
    label: int
    colour: str = ""

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))


def colour_of(number: int) -> str:
    """The colour of the structure that was made `number`-th, counting from 0."""
    return COLOURS[number % len(COLOURS)]


def hex_of(rgb: Iterable[float]) -> str:
    """From red, green and blue between 0 and 255."""
    parts = bytes(min(max(round(part), 0), 255) for part in rgb)
    return f"#{parts.hex().upper()}" if len(parts) == 3 else ""


def tidied(structures: Sequence[Structure]) -> list[Structure]:
    """A file's structures, each with a colour, and with a label and a one-line name of its own."""
    labels = {structure.label for structure in structures}
    usable = len(labels) == len(structures) and all(0 < label <= MAX_LABEL for label in labels)
    tidy, taken = [], set[str]()
    for number, structure in enumerate(structures, 1):
        label = structure.label if usable else number
        words = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", structure.name))
        name = " ".join(words.split())[:MAX_NAME] or f"Structure {label}"
        while name in taken:
            name = f"{name[: MAX_NAME - 8]} ({label})" if f"({label})" not in name else f"#{name}"
        taken.add(name)
        tidy.append(Structure(name, label, structure.colour or colour_of(number - 1)))
    return tidy


def chosen(path: Path, structures: Sequence[Structure], wanted: Wanted) -> list[Structure]:
    """The structures that `wanted` names; by default all. Letter case counts only where it must."""
    if wanted is None:
        return list(structures)
    found = {}
    for one in wanted if isinstance(wanted, list | tuple) else [wanted]:
        text = " ".join(unicodedata.normalize("NFC", str(one)).split())
        named = [s for s in structures if s.name == text]
        named = named or [s for s in structures if s.name.casefold() == text.casefold()]
        if isinstance(one, Integral) or not named:
            named = [s for s in structures if str(s.label) == text]
        if len(named) != 1:
            raise InputError(f"{path} has no single structure {one!r}; it holds {listed(structures)}")
        found[named[0].label] = named[0]
    return [structure for structure in structures if structure.label in found]


def listed(structures: Sequence[Structure]) -> str:
    names = [f"{structure.label} = {structure.name}" for structure in structures]
    return ", ".join(names[:LISTED]) + f" and {len(names) - LISTED} more" * (len(names) > LISTED) or "none"


def painted(
    path: Path,
    shape: Sequence[int],
    structures: Sequence[Structure],
    parts: Iterable[tuple[Structure, Window, np.ndarray]],
) -> np.ndarray:
    """A label image from masks of windows. It cannot hold an overlap, and neither structure may lose it."""
    dtype = np.min_scalar_type(max((structure.label for structure in structures), default=1))
    check_size(path, shape, dtype.itemsize)
    labels = np.zeros(shape, dtype)
    for structure, window, mask in parts:
        under = labels[window][mask]
        if (others := under[(under != 0) & (under != structure.label)]).size:
            other = next(s.name for s in structures if s.label == others[0])
            raise InputError(
                f"{path}: {other!r} and {structure.name!r} overlap, which one label image cannot hold; "
                f"choose with structure= (or --structure) from {listed(structures)}"
            )
        labels[window][mask] = structure.label
    return labels


def with_structures(labels: xr.DataArray, structures: Sequence[Structure]) -> xr.DataArray:
    """Give a new label image their names and colours. These are text, so that netCDF can hold them."""
    labels.attrs["structures"] = json.dumps([[s.name, s.label, s.colour] for s in structures])
    return labels


def structures_of(labels: Any) -> list[Structure]:
    """The structures that a label image carries.

    Attributes outlive arithmetic. So there are none if the values no longer suit them, as in ``labels == 2``,
    whose ones are not structure 1.
    """
    stored = getattr(labels, "attrs", {}).get("structures")
    structures = [Structure(*fields) for fields in json.loads(stored or "[]")]
    if not structures:
        return []
    held, known = labels_in(labels.values), {structure.label for structure in structures}
    if (labels.dtype == bool or held == [1]) and len(structures) > 1:
        return []
    if held == [1] and len(structures) == 1:
        return [replace(structures[0], label=1)]
    return structures if known.issuperset(held) else []


def labels_in(values: np.ndarray) -> list[int]:
    """The values other than 0, ascending."""
    if values.dtype == bool:
        return [1] * bool(values.any())
    if values.dtype not in (np.uint8, np.uint16):
        return np.unique(values[values != 0]).tolist()
    # Most planes of a mask are empty, and most voxels equal the one before.
    planes = values.reshape(-1, math.prod(values.shape[-2:]))
    held = set[int]()
    for plane in (planes[index] for index in np.flatnonzero(planes.max(axis=1))):
        held.update(plane[np.flatnonzero(plane[1:] != plane[:-1])].tolist(), plane[-1:].tolist())
    return sorted(held - {0})


def described(
    labels: np.ndarray,
    carried: Sequence[Structure],
    names: Mapping[str, int] | Sequence[str] | None,
    colours: Mapping[str, str] | None,
) -> list[Structure]:
    """A structure for each label that is to be written, after checking the user's `names` and `colours`."""
    held = labels_in(labels)
    if any(label % 1 or not 0 < label <= MAX_LABEL for label in held):
        raise InputError(f"structures are whole numbers from 0 to {MAX_LABEL}; write a mask, not a scan")
    held = list(map(int, held))
    if names is None:
        names = {s.name: s.label for s in carried} or {f"Structure {n}": n for n in held or [1]}
    elif not isinstance(names, Mapping):
        given = [names] if isinstance(names, str) else list(names)
        names = dict(zip(given, held if len(held) == len(given) else range(1, len(given) + 1), strict=True))
    for name, label in names.items():
        if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME):
            raise InputError(f"a name must be one line of 1 to {MAX_NAME} characters, not {name!r}")
        if not isinstance(label, Integral) or not 0 < label <= MAX_LABEL:
            raise InputError(f"names gives each name a label from 1 to {MAX_LABEL}; {name!r} has {label!r}")
    uses = Counter(names.values())
    if odd := [label for label in (*held, *uses) if uses[label] != 1]:
        raise InputError(f"label {odd[0]} needs one name, not {uses[odd[0]]}; names is like {{'lv': 1}}")
    for name, colour in (colours or {}).items():
        if name not in names or not HEX.fullmatch(str(colour)):
            raise InputError(
                f"colours is like {{{next(iter(names))!r}: '#E69F00'}}, not {name!r}: {colour!r}"
            )
    kept = {structure.label: structure.colour for structure in carried}
    return [
        Structure(name, int(label), (colours or {}).get(name) or kept.get(label) or colour_of(number))
        for number, (name, label) in enumerate(sorted(names.items(), key=lambda pair: pair[1]))
    ]
