"""Connected components in two or three dimensions. Cells connect through their faces."""

import numpy as np

from ..jit import kernel
from .distance import distance_to
from .region import Region, corner_of


def components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A label for each true cell, from 1, and each label's size. Label 0 is the false cells, of size 0."""
    cells = np.ascontiguousarray(mask, bool).reshape((1,) * (3 - mask.ndim) + mask.shape)
    labels, sizes = _label(cells)
    return labels.reshape(mask.shape), sizes


def pieces(region: Region, gap: int = 0, most: float = np.inf) -> list[Region]:
    """A region's components, or itself if it has over `most`. Those within `gap` cells count as one."""
    labels, sizes = components(distance_to(region.mask) <= (gap + 1) / 2 if gap else region.mask)
    if not 1 < len(sizes) - 1 <= most:
        return [region]
    from scipy.ndimage import find_objects

    return [
        Region.of(
            (labels[window] == label) & region.mask[window], np.add(region.corner, corner_of(window)).tolist()
        )
        for label, window in enumerate(find_objects(labels), 1)
    ]


def sizeable(region: Region) -> list[Region]:
    """A region's components, without specks: those of a few cells beside a far larger one."""
    parts = pieces(region)
    return [part for part in parts if part.size >= min(max(p.size for p in parts) / 50, 20)]


def piece_under(mask: np.ndarray, model: np.ndarray) -> np.ndarray:
    """The component of `mask` that overlaps `model` most; nothing if none does."""
    labels, sizes = components(mask)
    overlaps = np.bincount(labels[model], minlength=len(sizes))
    overlaps[0] = 0
    return labels == overlaps.argmax() if overlaps.any() else np.zeros_like(mask)


def pieces_under(mask: np.ndarray, model: np.ndarray, least: float = 0.1) -> np.ndarray:
    """The components of `mask` whose overlap with `model` is over `least` of the largest overlap."""
    labels, sizes = components(mask)
    overlaps = np.bincount(labels[model & mask], minlength=len(sizes))
    return (overlaps > least * overlaps.max()).take(labels)


def pieces_apart(region: Region, other: Region) -> Region:
    """The components of `region` that do not overlap `other`."""
    if not region.overlap(other):
        return region
    labels, sizes = components(region.mask)
    sizes[labels[other.within(region.window)]] = 0
    return Region.of((sizes > 0).take(labels), region.corner)


def holes_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labelled components of the background, and their sizes: 0 for those that reach the array's edge."""
    labels, sizes = components(~mask)
    for axis in range(mask.ndim):
        sizes[labels.take([0, -1], axis)] = 0
    return labels, sizes


def fill_holes(mask: np.ndarray, smaller_than: float = np.inf) -> np.ndarray:
    labels, sizes = holes_of(mask)
    return mask | ((sizes > 0) & (sizes < smaller_than)).take(labels)


@kernel
def _label(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Union-find over the runs of each row."""
    nz, ny, nx = mask.shape
    labels = np.zeros(mask.shape, np.int32)
    parent = np.empty(nz * ny * ((nx + 1) // 2) + 1, np.int32)
    parent[0] = runs = 0
    for z in range(nz):
        for y in range(ny):
            above = behind = 0
            for x in range(nx):
                if not mask[z, y, x]:
                    continue
                if x == 0 or not mask[z, y, x - 1]:
                    runs += 1
                    parent[runs], above, behind = runs, 0, 0
                labels[z, y, x] = runs
                if y and labels[z, y - 1, x] != above and labels[z, y - 1, x]:
                    above = labels[z, y - 1, x]
                    _join(parent, runs, above)
                if z and labels[z - 1, y, x] != behind and labels[z - 1, y, x]:
                    behind = labels[z - 1, y, x]
                    _join(parent, runs, behind)
    count = 0
    for run in range(1, runs + 1):  # a parent precedes its children, so it already has its final label
        if parent[run] == run:
            count += 1
            parent[run] = count
        else:
            parent[run] = parent[parent[run]]
    sizes = np.zeros(count + 1, np.int64)
    flat = labels.reshape(-1)
    for i in range(len(flat)):
        if flat[i]:
            flat[i] = parent[flat[i]]
            sizes[flat[i]] += 1
    return labels, sizes


@kernel
def _join(parent: np.ndarray, a: int, b: int) -> None:
    while parent[a] != a:
        parent[a] = parent[parent[a]]
        a = parent[a]
    while parent[b] != b:
        parent[b] = parent[parent[b]]
        b = parent[b]
    parent[max(a, b)] = min(a, b)
