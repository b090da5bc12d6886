"""A reference segmentation to score against while working."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..evolution import Outcome
from ..image import aligned
from ..io.masks import mask_on
from ..io.structures import Wanted, labels_in, structures_of
from ..shapes.raster import outline
from ..shapes.region import Region
from ..shapes.seeds import Index
from .state import State


class Truth:
    """A mask or a label image. Each structure is scored against one label, in every slice.

    Attributes
    ----------
    names
        What each label is called.
    chosen
        Each structure's label: that of its own name, or else the one that it first overlapped most.
    """

    def __init__(self, source: Any, image: xr.DataArray, structure: Wanted = None) -> None:
        mask = mask_on(source, image, structure)
        self.labels = aligned(mask, image, "the truth")
        if self.labels.dtype.kind == "f" and (self.labels % 1).any():
            raise InputError("the truth must hold whole numbers: a mask or a label image")
        held = labels_in(self.labels)
        self.names = {int(label): f"label {label}" if len(held) > 1 else "the truth" for label in held}
        named = structures_of(mask) if isinstance(mask, xr.DataArray) else []
        self.names |= {one.label: one.name for one in named if one.label in self.names}
        self.chosen: dict[str, int] = {}
        self._outlined: set[str] = set()

    def forget(self, state: State) -> None:
        """A structure that was emptied or removed may next be another object."""
        outlined = {name for name, structure in state.structures.items() if structure.planes}
        for name in self._outlined - outlined:
            self.chosen.pop(name, None)
        self._outlined = outlined

    def contours(self, plane: Index | tuple[Any, ...]) -> list[np.ndarray]:
        values = self.labels[plane]
        return [c for label in np.unique(values[values != 0]) for c in outline(Region.of(values == label))]

    def label(self, name: str, planes: Mapping[Index, Outcome]) -> int | None:
        if name in self.chosen:
            return self.chosen[name]
        for label, theirs in self.names.items():
            if theirs.casefold() == name.casefold() or len(self.names) == 1:
                return label
        labels, counts = np.unique(self._under({i: o.region for i, o in planes.items()}), return_counts=True)
        if counts[labels != 0].any():
            self.chosen[name] = int(labels[(counts * (labels != 0)).argmax()])
        return self.chosen.get(name)

    def dice(self, label: int | None, regions: Mapping[Index, Region], within: Index) -> float:
        """Over the plane or the volume whose index starts with `within`."""
        under = self._under(regions)
        size = len(under) + np.count_nonzero(self.labels[within] == label)
        return 2 * np.count_nonzero(under == label) / size if size else 1.0

    def against(self, label: int | None) -> str:
        """Words to follow a score, if there is more than one label that it could be of."""
        return f" with {self.names.get(label or 0, 'no label')}" * (len(self.names) > 1)

    def _under(self, regions: Mapping[Index, Region]) -> np.ndarray:
        return np.concatenate([[], *(self.labels[i][r.window][r.mask] for i, r in regions.items())])
