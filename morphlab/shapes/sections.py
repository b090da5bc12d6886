"""Telling which planes of a volume a mask was drawn in."""

from collections.abc import Mapping

import numpy as np

from .prompt import Section
from .region import Region, stacked
from .seeds import Index


def split_sections(planes: Mapping[Index, Region]) -> tuple[dict[Index, Region], dict[Index, list[Section]]]:
    """A mask's slices, without those that only cut outlines across the slices; and, by frame, the latter."""
    kept, found = dict(planes), {}
    for frame in {index[:-1] for index in planes}:
        solid = stacked({index[-1]: region for index, region in planes.items() if index[:-1] == frame})
        sections = [(axis, k, solid.section(axis, k)) for axis in (1, 2) for k in _sheets(solid, axis)]
        if sections:
            found[frame], rest = sections, solid
            for axis, k, outline in sections:
                rest = rest.without(stacked({k: outline}, axis))
            kept = {i: r for i, r in kept.items() if i[:-1] != frame or rest.section(0, i[-1]).size}
    return kept, found


def _sheets(solid: Region, axis: int) -> list[int]:
    """The planes across `axis` whose area is mostly filled patches with nothing on either side."""
    if len(solid.mask) < 3:
        return []
    mask = np.pad(np.moveaxis(solid.mask, axis, 0), ((1, 1), (0, 0), (0, 0)))
    alone = mask[1:-1] & ~mask[:-2] & ~mask[2:]
    filled = alone[:, 1:, 1:] & alone[:, :-1, 1:] & alone[:, 1:, :-1] & alone[:, :-1, :-1]
    sheets = filled.sum(axis=(1, 2)) > np.maximum(0.4 * mask[1:-1].sum(axis=(1, 2)), 3)
    return (np.flatnonzero(sheets) + solid.corner[axis]).tolist()
