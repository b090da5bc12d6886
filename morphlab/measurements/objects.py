"""A result, a mask or a label image, as named objects on a grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..evolution import Outcome, Status
from ..image import DIMS, aligned, as_image, grid_of, ordered
from ..result import Planes, Result
from ..shapes.region import Region, corner_of
from ..shapes.seeds import Index, sizes_of

MAX_LABEL = 2**24

Name = str | int


@dataclass(frozen=True, eq=False)
class Objects:
    """`parts` on the grid of `like`. Objects of a label image are named by their labels."""

    like: xr.DataArray
    parts: Mapping[Name, Planes]

    @property
    def frames(self) -> list[Index]:
        """The start of an `Index` for each time frame; one empty one if there is no time."""
        return [(t,) for t in range(self.like.sizes["t"])] if "t" in self.like.dims else [()]

    def slices(self, name: Name, frame: Index) -> dict[int, Outcome]:
        """An object's outcomes in one frame of a volume, by ascending z, without the empty ones."""
        planes = self.parts[name]
        found = ((z, planes.get((*frame, z))) for z in range(self.like.sizes["z"]))
        return {z: outcome for z, outcome in found if outcome is not None and outcome.region.size}


def objects_of(source: Any, image: xr.DataArray | None = None) -> Objects:
    """The objects in `source`. It takes its geometry from `image` if it has no spacing of its own."""
    if isinstance(source, Result):
        if image is None or grid_of(source.image).calibrated:
            return Objects(source.image, dict(source.parts.items()))
        aligned(source.mask, image, "the result")
        return Objects(image, dict(source.parts.items()))
    values = np.asarray(source)
    if not 2 <= values.ndim <= 4:
        raise InputError(f"expected a result, a mask or a label image, not {type(source).__name__}")
    # A mask has no colour, however short its last axis.
    like = as_image(source, None if isinstance(source, xr.DataArray) else DIMS[4 - values.ndim : 4])
    if "c" in like.dims:
        raise InputError("the mask is in colour; read it with ml.read(path, labels=True)")
    if image is None or grid_of(like).calibrated:
        return Objects(like, _parts(ordered(like).values))
    return Objects(image, _parts(aligned(source, image, "the mask")))


def _parts(labels: np.ndarray) -> dict[Name, Planes]:
    from scipy.ndimage import find_objects

    parts: dict[int, dict[Index, Outcome]] = {}
    for index in np.ndindex(labels.shape[:-2]):
        plane = labels[index]
        if not plane.any():
            continue
        if not 0 <= plane.min() <= plane.max() <= MAX_LABEL or (
            plane.dtype.kind == "f" and (plane % 1).any()
        ):
            raise InputError(
                f"labels are whole numbers from 0 to {MAX_LABEL}, but a slice holds {plane.min():g} to "
                f"{plane.max():g}; pass the mask first and the image second, or threshold it"
            )
        for label, window in enumerate(find_objects(plane.astype(np.int32)), 1):
            if window is not None:
                region = Region(plane[window] == label, corner_of(window))
                parts.setdefault(label, {})[index] = Outcome(region, Status.DRAWN)
    return {label: parts.get(label, {}) for label in sorted(parts) or [1]}


def is_volume(like: xr.DataArray) -> bool:
    """Whether it has z, y and x."""
    return len(sizes_of(like).keys() - {"t"}) == 3


def stacked(slices: Mapping[int, Outcome]) -> Region:
    """The slices of `Objects.slices` as one 3D region."""
    if not slices:
        return Region.empty(3)
    sides = zip(*(outcome.region.window for outcome in slices.values()), strict=True)
    window = tuple(slice(min(s.start for s in side), max(s.stop for s in side)) for side in sides)
    first = min(slices)
    mask = np.zeros((max(slices) - first + 1, *(side.stop - side.start for side in window)), bool)
    for z, outcome in slices.items():
        mask[z - first] = outcome.region.within(window)
    return Region(mask, (first, *corner_of(window)))
