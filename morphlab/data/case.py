"""An image to segment, with its seed and, if it has one, its truth."""

import hashlib
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..errors import InputError
from ..shapes.seeds import Disc

KINDS = ("builtin", "public")


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """`source` is the name of a public data set, "phantom", or the library that ships the image."""

    group: str
    name: str
    source: str
    image: xr.DataArray
    truth: xr.DataArray | None
    center: tuple[int, ...]
    radius: float

    @property
    def seed(self) -> Disc:
        return Disc(self.center, self.radius)

    @property
    def extent(self) -> tuple[int, int]:
        """The first and the last slice of a volume that the truth touches."""
        if self.truth is None or "z" not in self.truth.dims:
            raise InputError(f"{self.name} has no labelled slices; choose a volume with a truth")
        used = np.flatnonzero(self.truth.any([dim for dim in self.truth.dims if dim != "z"]))
        return int(used[0]), int(used[-1])

    def digest(self) -> str:
        """The SHA-256 of the image's values followed by the truth's."""
        digest = hashlib.sha256(np.ascontiguousarray(self.image).data)
        if self.truth is not None:
            digest.update(np.ascontiguousarray(self.truth).data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"Case({self.group}/{self.name} from {self.source}, {dict(self.image.sizes)}, {self.seed})"


def check_kind(data: str) -> str:
    if data not in KINDS:
        raise InputError(f"data must be 'builtin' or 'public', not {data!r}")
    return data
