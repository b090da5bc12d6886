"""A reference segmentation to score against while working."""

from typing import Any

import numpy as np
import xarray as xr

from ...errors import InputError
from ...image import aligned
from ...io.masks import mask_on
from ...io.structures import Wanted
from ...shapes.raster import outline
from ...shapes.region import Region
from ...shapes.seeds import Index


class Truth:
    """A mask or a label image. A structure is scored against the label that it overlaps most."""

    def __init__(self, source: Any, image: xr.DataArray, structure: Wanted = None) -> None:
        self.labels = aligned(mask_on(source, image, structure), image, "the truth")
        if self.labels.dtype.kind == "f" and (self.labels % 1).any():
            raise InputError("the truth must hold whole numbers: a mask or a label image")

    def contours(self, index: Index) -> list[np.ndarray]:
        plane = self.labels[index]
        labels = np.unique(plane[plane != 0])
        return [contour for label in labels for contour in outline(Region.of(plane == label))]

    def dice(self, regions: dict[Index, Region], within: Index) -> float:
        """Of one structure, over the plane or the volume whose index starts with `within`."""
        under = np.concatenate([self.labels[i][r.window][r.mask] for i, r in regions.items()])
        labels, counts = np.unique(under[under != 0], return_counts=True)
        if not len(labels):
            return 0.0
        size = np.count_nonzero(self.labels[within] == labels[counts.argmax()])
        return float(2 * counts.max() / (size + len(under)))
