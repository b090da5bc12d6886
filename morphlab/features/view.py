"""The image as a model sees it: square cells and intensities from 0 to 255.

Models live on a `View` and so never meet anisotropic pixels, data types or intensity scales. The published
methods view the whole image; the defaults view a window at the object's own scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from ..jit import kernel
from ..shapes.region import Field, Region, corner_of, shape_of, widened

LEVELS = 256


@dataclass(frozen=True, eq=False)
class Frame:
    """A grid of `shape` whose cell i lies at the image's index `origin` + i * `step`."""

    origin: np.ndarray
    step: np.ndarray
    shape: tuple[int, ...]

    def to_image(self, points: np.ndarray) -> np.ndarray:
        step, origin = self._repeated(points)
        return points * step + origin

    def from_image(self, points: np.ndarray) -> np.ndarray:
        step, origin = self._repeated(points)
        return (points - origin) / step

    def _repeated(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """numpy is slow to broadcast over a short last axis, so for many contours it is given a long one."""
        if points.ndim < 3:
            return self.step, self.origin
        return self.step[None].repeat(points.shape[1], 0), self.origin[None].repeat(points.shape[1], 0)

    def section(self, axis: int) -> Frame:
        """The grid of the planes across `axis`."""
        return Frame(
            np.delete(self.origin, axis),
            np.delete(self.step, axis),
            self.shape[:axis] + self.shape[axis + 1 :],
        )

    def cover(self, region: Region) -> Field:
        """The share of each of our cells that a region of the image covers."""
        window = widened(region.window, 1)
        ends = self.from_image(np.array([[s.start for s in window], [s.stop - 1 for s in window]]))
        ours = tuple(slice(int(np.floor(a)), int(np.ceil(b)) + 1) for a, b in ends.T)
        start = self.to_image(np.array(corner_of(ours))) - corner_of(window)
        return Field(resample(region.within(window), start, self.step, shape_of(ours)), corner_of(ours))

    def region_from_image(self, region: Region) -> Region:
        """Our cells that a region of the image covers. A region smaller than a cell still gets one."""
        if not region.size:
            return region
        cover = self.cover(region)
        cells = Region(cover.values >= min(0.5, cover.values.max()), cover.corner)
        return Region.of(cells.within(tuple(slice(0, n) for n in self.shape)))

    def region_to_image(self, level: Field, shape: Sequence[int]) -> Region:
        """The pixels of an image of `shape` at which a map over our cells is positive."""
        ends = self.to_image(
            np.array([[s.start - 0.5 for s in level.window], [s.stop - 0.5 for s in level.window]])
        )
        window = widened(tuple(slice(int(np.ceil(a)), int(np.ceil(b))) for a, b in ends.T), 0, shape)
        if min(shape_of(window)) <= 0:
            return Region.empty(len(shape))
        start = self.from_image(np.array(corner_of(window))) - level.corner
        return Region.of(
            resample(level.values, start, 1 / self.step, shape_of(window)) > 0, corner_of(window)
        )


@dataclass(frozen=True, eq=False)
class View:
    """`values`, float32 with a last axis of channels, on `frame`: (image - `reference`) / `unit`."""

    values: np.ndarray
    frame: Frame
    reference: float = 0.0
    unit: float = 1.0

    @cached_property
    def grey(self) -> np.ndarray:
        return self.values[..., 0] if self.values.shape[-1] == 1 else self.values.mean(axis=-1)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frame.shape


class Scene:
    """One plane or one volume, as stored: `values` has a last axis of channels, and is never copied whole."""

    def __init__(self, values: np.ndarray, spacing: Sequence[float]) -> None:
        self.values = values
        self.shape = values.shape[:-1]
        # In units of the side of a square or cube with a pixel's area or volume.
        self.spacing = np.asarray(spacing, float) / prod(spacing) ** (1 / len(spacing))
        self.corners = np.array([(0,) * len(self.shape), self.shape]) - 0.5

    def read(self, frame: Frame, reference: float | np.ndarray = 0.0, unit: float = 1.0) -> np.ndarray:
        """The image on `frame` as (value - reference) / unit. Missing values read as the lowest nearby."""
        crop, start, strides = [], [], np.maximum(frame.step // 1.5, 1).astype(int).tolist()
        for origin, step, count, stride, n in zip(
            frame.origin.tolist(), frame.step.tolist(), frame.shape, strides, self.shape, strict=True
        ):
            # Coarse frames skip pixels. Counting from the frame's centre, padding changes none of them.
            centre = min(max(round(origin + step * (count - 1) / 2), 0), n - 1)
            first = centre - stride * int(min(max(centre - origin + step + stride, 0), centre) // stride)
            crop.append(slice(first, max(int(origin + step * count) + stride + 1, first + 1), stride))
            start.append((origin - first) / stride)
        raw = self.values[tuple(crop)]
        if raw.dtype.itemsize > 4 or (raw.dtype.kind in "iu" and raw.dtype.itemsize > 2):
            raw, reference, unit = (
                (raw - np.asarray(reference, float)) / unit,
                0.0,
                1.0,
            )  # before float32 rounds it
        values = raw.astype(np.float32, order="C")
        if raw.dtype.kind == "f" and not (known := np.isfinite(values)).all():
            values[~known] = values[known].min() if known.any() else np.mean(reference)
        values -= np.float32(reference)
        out = resample(values, start, frame.step / strides, frame.shape)
        if unit != 1:
            out /= np.float32(unit)
        return out

    def section(self, axis: int, index: int) -> Scene:
        """One plane of a volume. It is gathered once, as pixels far apart in memory are slow to read."""
        plane = np.ascontiguousarray(self.values[(slice(None),) * axis + (index,)])
        return Scene(plane, np.delete(self.spacing, axis).tolist())

    def viewed(self, frame: Frame, points: np.ndarray) -> View:
        """The image on `frame`, with its range there as 0 to 255. `points` are any few pixels in it."""
        reference = float(self.colour(points).mean())  # taken off first, since float32 would round an offset
        values = self.read(frame, reference)
        least, unit = float(values.min()), float(np.ptp(values)) / (LEVELS - 1)
        unit = unit if unit > 1e-35 else 1.0
        return View((values - np.float32(least)) / np.float32(unit), frame, reference + least, unit)

    def colour(self, points: np.ndarray) -> np.ndarray:
        """The median of each channel over the pixels at `points`, leaving out missing values."""
        found = self.values[tuple(points.astype(int).T)].astype(float)
        found = np.sort(found[np.isfinite(found).all(axis=1)], axis=0)
        return found[len(found) // 2] if len(found) else np.zeros(found.shape[1])

    @cached_property
    def whole(self) -> View:
        """All of the image, with its 0.2nd to 99.8th percentiles mapped to 0 to 255."""
        step = 1 / self.spacing
        shape = tuple(max(round(n / s), 1) for n, s in zip(self.shape, step, strict=True))
        frame = Frame((np.array(self.shape) - 1 - (np.array(shape) - 1) * step) / 2, step, shape)
        stride = max(1, round((np.prod(self.shape) / 2**16) ** (1 / len(shape))))
        some = self.values[(slice(None, None, stride),) * len(shape)].astype(float)
        some = some[np.isfinite(some)]
        low, high = np.percentile(some, [0.2, 99.8]) if some.size else (0, 0)
        if low == high and (known := self.values[np.isfinite(self.values)]).size:
            low, high = float(known.min()), float(known.max())
        reference, unit = float(low), float(high - low or 1) / (LEVELS - 1)
        values = self.read(frame, reference, unit)
        return View(np.clip(values, 0, LEVELS - 1, out=values), frame, reference, unit)


def gap_between(spacing: Sequence[float] | np.ndarray, axis: int) -> float:
    """The distance between a volume's planes across `axis`, in their pixels."""
    return float(spacing[axis] / np.sqrt(np.delete(spacing, axis).prod()))


def resample(
    values: np.ndarray,
    start: Sequence[float] | np.ndarray,
    step: Sequence[float] | np.ndarray,
    shape: Sequence[int],
) -> np.ndarray:
    """`values` at `start` + i * `step` along its first axes: linear, and averaged for steps over 1."""
    out = np.ascontiguousarray(values, np.float32)
    for axis, (first, stride, count) in enumerate(zip(start, step, shape, strict=True)):
        before, after = out.shape[:axis], out.shape[axis + 1 :]
        if (first, stride, count) != (0, 1, out.shape[axis]):
            lines = out.reshape(prod(before), out.shape[axis], -1)
            out = _resample_lines(lines, float(first), float(stride), count).reshape(*before, count, *after)
    return out


@kernel
def _resample_lines(lines: np.ndarray, start: float, step: float, count: int) -> np.ndarray:
    """Along the middle axis, each new cell is the mean over its own width, or one old cell's if wider."""
    before, n, after = lines.shape
    out = np.zeros((before, count, after), np.float32)
    width = max(step, 1.0)
    for i in range(count):
        low = start + i * step - width / 2 + 0.5
        for j in range(int(np.floor(low)), int(np.ceil(low + width))):
            weight = np.float32((min(j + 1, low + width) - max(j, low)) / width)
            source, target = np.uint64(min(max(j, 0), n - 1)), np.uint64(i)
            if after == 1:
                for a in range(before):
                    out[a, target, 0] += weight * lines[a, source, 0]
            else:
                for a in range(before):
                    for b in range(after):
                        out[a, target, b] += weight * lines[a, source, b]
    return out
