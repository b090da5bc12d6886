"""Masks and maps that store only their own window, so that cost follows the object and not the image."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

Window = tuple[slice, ...]


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in window)


def corner_of(window: Window) -> tuple[int, ...]:
    return tuple(side.start for side in window)


def whole(shape: Sequence[int]) -> Window:
    return tuple(slice(0, n) for n in shape)


def widened(window: Window, margin: int, shape: Sequence[int] | None = None) -> Window:
    """`window` with `margin` more cells on every side, cut to an array of `shape` if one is given."""
    if shape is None:
        return tuple(slice(side.start - margin, side.stop + margin) for side in window)
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, n))
        for side, n in zip(window, shape, strict=True)
    )


@dataclass(frozen=True, eq=False)
class Region:
    """A set of cells in any dimension: `mask`, whose first cell has the index `corner`."""

    mask: np.ndarray
    corner: tuple[int, ...]

    @classmethod
    def of(cls, mask: np.ndarray, corner: Sequence[int] | None = None) -> Self:
        """The true cells of `mask`, in their tightest window."""
        window = []
        for axis in range(mask.ndim):
            used = np.flatnonzero(mask.any(axis=tuple(a for a in range(mask.ndim) if a != axis)))
            if not used.size:
                return cls.empty(mask.ndim)
            window.append(slice(int(used[0]), int(used[-1]) + 1))
        starts = zip(window, (0,) * mask.ndim if corner is None else corner, strict=True)
        return cls(np.array(mask[tuple(window)], bool, order="C"), tuple(w.start + int(c) for w, c in starts))

    @classmethod
    def at(cls, points: np.ndarray) -> Self:
        """The cell nearest to each point."""
        if not len(points):
            return cls.empty(points.shape[1])
        cells = np.rint(points).astype(int)
        corner = cells.min(axis=0)
        mask = np.zeros(cells.max(axis=0) - corner + 1, bool)
        mask[tuple((cells - corner).T)] = True
        return cls(mask, tuple(corner.tolist()))

    @classmethod
    def empty(cls, ndim: int = 2) -> Self:
        return cls(np.zeros((0,) * ndim, bool), (0,) * ndim)

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def window(self) -> Window:
        return tuple(slice(c, c + n) for c, n in zip(self.corner, self.mask.shape, strict=True))

    @cached_property
    def centre(self) -> np.ndarray:
        """The centroid."""
        axes = range(self.mask.ndim)
        counts = (self.mask.sum(axis=tuple(a for a in axes if a != axis)) for axis in axes)
        return np.array([count @ np.arange(len(count)) for count in counts]) / self.size + self.corner

    def points(self) -> np.ndarray:
        """The index of each cell, one to a row."""
        return np.argwhere(self.mask) + self.corner

    def spread(self, count: int) -> np.ndarray:
        """`count` of `points`, evenly spread over them, as floats."""
        cells = np.flatnonzero(self.mask)[np.arange(1, 2 * count, 2) * self.size // (2 * count)]
        return np.add(
            np.array(np.unravel_index(cells, self.mask.shape)).T, self.corner, dtype=float, order="C"
        )

    def within(self, window: Window) -> np.ndarray:
        """The region as a new mask that covers `window`."""
        return _pasted(self.mask, self.window, np.zeros(shape_of(window), bool), window)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether the cell nearest each point is in the region."""
        cells = np.rint(points).astype(int) - self.corner
        found = ((cells >= 0) & (cells < self.mask.shape)).all(axis=1)
        found[found] = self.mask[tuple(cells[found].T)]
        return found

    def section(self, axis: int, index: int) -> Region:
        """The region in one plane across `axis`."""
        corner = self.corner[:axis] + self.corner[axis + 1 :]
        if not 0 <= (index := index - self.corner[axis]) < self.mask.shape[axis]:
            return Region.empty(len(corner))
        return Region.of(self.mask[(slice(None),) * axis + (index,)], corner)

    def overlap(self, other: Region) -> int:
        return int(np.count_nonzero(self.mask & other.within(self.window)))

    def dice(self, other: Region) -> float:
        return 2 * self.overlap(other) / max(self.size + other.size, 1)

    def without(self, other: Region) -> Region:
        return Region.of(self.mask & ~other.within(self.window), self.corner)


def union(regions: Iterable[Region], ndim: int = 2) -> Region:
    """All the cells of `regions`; an empty region of `ndim` dimensions if there are none."""
    filled = [region for region in regions if region.size]
    if len(filled) < 2:
        return filled[0] if filled else Region.empty(ndim)
    sides = zip(*(region.window for region in filled), strict=True)
    window = tuple(slice(min(s.start for s in side), max(s.stop for s in side)) for side in sides)
    mask = np.zeros(shape_of(window), bool)
    for region in filled:
        place = (
            slice(s.start - w.start, s.stop - w.start) for s, w in zip(region.window, window, strict=True)
        )
        mask[tuple(place)] |= region.mask
    return Region(mask, corner_of(window))


def stacked(sections: Mapping[int, Region], axis: int = 0) -> Region:
    """Planar regions, by their index along `axis`, as one region of a volume."""
    lifted = (
        Region(np.expand_dims(r.mask, axis), (*r.corner[:axis], k, *r.corner[axis:]))
        for k, r in sections.items()
    )
    return union(lifted, 3)


def encloses(outer: Region, inner: Region) -> bool:
    """Whether `outer` holds nearly all of `inner`, and clearly more."""
    return outer.size > 1.15 * inner.size > 0 and inner.overlap(outer) > 0.85 * inner.size


def neighbours(regions: Sequence[Region], reach: int = 0) -> list[list[int]]:
    """For each region, the others whose windows overlap its own when that is widened by `reach`."""
    if len(regions) < 2:
        return [[] for _ in regions]
    low = np.array([region.corner for region in regions]).T
    high = low + np.array([region.mask.shape for region in regions]).T
    near = (low[:, :, None] < high[:, None] + reach).all(axis=0) & [bool(r.size) for r in regions]
    near &= near.T
    np.fill_diagonal(near, False)
    return [np.flatnonzero(row).tolist() for row in near]


@dataclass(frozen=True, eq=False)
class Field:
    """A float32 map over a window, whose first cell has the index `corner`."""

    values: np.ndarray
    corner: tuple[int, ...]

    @property
    def window(self) -> Window:
        return tuple(slice(c, c + n) for c, n in zip(self.corner, self.values.shape, strict=True))

    def positive(self) -> Region:
        return Region.of(self.values > 0, self.corner)

    def over(self, window: Window) -> np.ndarray:
        """The map over another window. Past its own, it repeats its edge."""
        values = self.values
        for axis, (side, first) in enumerate(zip(window, self.corner, strict=True)):
            start, stop = side.start - first, side.stop - first
            if start >= 0 and stop <= values.shape[axis]:
                values = values[(slice(None),) * axis + (slice(start, stop),)]
            else:
                values = values.take(np.arange(start, stop), axis, mode="clip")
        return values

    def within(self, shape: Sequence[int], beyond: float = 0.0) -> np.ndarray:
        """The map as a new array of `shape`, which holds `beyond` outside its window."""
        return _pasted(self.values, self.window, np.full(shape, beyond, np.float32), whole(shape))


def _pasted(values: np.ndarray, window: Window, out: np.ndarray, out_window: Window) -> np.ndarray:
    source, target = [], []
    for ours, theirs in zip(window, out_window, strict=True):
        start, stop = max(ours.start, theirs.start), min(ours.stop, theirs.stop)
        if start >= stop:
            return out
        source.append(slice(start - ours.start, stop - ours.start))
        target.append(slice(start - theirs.start, stop - theirs.start))
    out[tuple(target)] = values[tuple(source)]
    return out
