"""The mean of an image, or of a region, over each cell of a grid, from a summed-area table."""

import numpy as np

from ...features.view import Scene
from ...jit import kernel
from ...shapes.region import Region, Window, corner_of, shape_of, whole
from .grids import Grid

MOST_PIXELS = 1024  # along a side of a table; wider windows skip pixels


class Sampler:
    """Reads one plane on grids, in a way that no blank margin round it can change.

    The margin is taken off, unless one of `points` lies in it. If what is left is still blank along most of
    its border, as a drawing is, that value is taken to go on for ever.
    """

    def __init__(self, scene: Scene, points: np.ndarray) -> None:
        self.values = scene.values
        cells = np.clip(np.rint(points).astype(int), 0, np.subtract(scene.shape, 1)).reshape(-1, 2)
        self.content = _without_margin(scene.values, scene.values[tuple(cells.T)])
        self.forget()
        part = scene.values[self.content]
        border = np.vstack([part[0], part[-1], part[:, 0], part[:, -1]])
        blank = np.sort(border, axis=0)[len(border) // 2]
        endless = (border == blank).all(axis=1).mean() > 0.5 and np.isfinite(blank).all()
        self._blank = (
            blank if endless and not (scene.values[tuple(cells.T)] == blank).all(axis=1).any() else None
        )

    def forget(self) -> None:
        """Drop the table, which is kept for the next grid and may take megabytes."""
        self._window: Window = (slice(0, 0), slice(0, 0))
        self._stride, self._table = 0, np.empty(0)

    def read(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Each channel and then the size of the gradient, stacked first; and each cell's share of image."""
        reach = np.abs(grid.points[:, :, -1] - grid.centre[:, None]).max(axis=1) + grid.widths[:, -1] + 2
        window = tuple(
            slice(
                first := min(max(int(at - far), side.start), side.stop - 1),
                max(min(int(at + far) + 2, side.stop), first + 1),
            )
            for at, far, side in zip(grid.centre, reach, self.content, strict=True)
        )
        stride = -(-max(shape_of(window)) // MOST_PIXELS)
        held = all(a.start <= b.start and b.stop <= a.stop for a, b in zip(self._window, window, strict=True))
        if not held or stride != self._stride:
            self._window, self._stride = window, stride
            values, self._beyond = scaled(self.values[window][::stride, ::stride], self._blank)
            self._table = _table(values, True)
        points = (grid.points - np.reshape(corner_of(self._window), (2, 1, 1))) / stride
        means, inside = _means(self._table, points, grid.widths / stride)
        if self._blank is None:
            return means, inside
        return means * inside + self._beyond[:, None, None] * (1 - inside), np.ones_like(inside)


def cover(grid: Grid, region: Region) -> np.ndarray:
    """The share of each cell that `region` covers."""
    if not region.size:
        return np.zeros(grid.points.shape[1:], np.float32)
    table = _table(region.mask[..., None].astype(np.float32), False)
    means, inside = _means(table, grid.points - np.reshape(region.corner, (2, 1, 1)), grid.widths)
    return means[0] * inside


def scaled(raw: np.ndarray, blank: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each channel from 0 to 1, with missing values as the lowest; and `blank` likewise, with no gradient."""
    out, beyond = np.empty(raw.shape, np.float32), np.zeros(raw.shape[-1] + 1, np.float32)
    for k in range(raw.shape[-1]):
        channel = raw[..., k]
        low, high = float(channel.min()), float(channel.max())
        if not np.isfinite(high - low):
            known = channel[np.isfinite(channel)]
            low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
            channel = np.nan_to_num(channel, nan=low, posinf=low, neginf=low)
        exact = np.float32 if channel.dtype.itemsize < 4 else np.float64
        np.multiply(np.subtract(channel, low, dtype=exact), 1 / (high - low or 1), out=out[..., k])
        if blank is not None:
            beyond[k] = np.clip((float(blank[k]) - low) / (high - low or 1), -1e6, 1e6)
    return out, beyond


def _without_margin(values: np.ndarray, kept: np.ndarray) -> Window:
    """The window that is left when outer rows and columns of one value, none of `kept`, are taken off."""
    window = whole(values.shape[:2])
    while True:
        part = values[window]
        top, bottom, left, right = (
            _blank_lines(lines, kept)
            for lines in (part, part[::-1], part.swapaxes(0, 1), part.swapaxes(0, 1)[::-1])
        )
        if not top + bottom + left + right:
            return window
        rows, columns = window
        window = (
            slice(rows.start + top, rows.stop - bottom),
            slice(columns.start + left, columns.stop - right),
        )


def _blank_lines(lines: np.ndarray, kept: np.ndarray) -> int:
    """How many of the first lines hold nothing but the first pixel's value, if that is none of `kept`."""
    blank, count, step = lines[0, 0], 0, 1
    if (blank == kept).all(axis=1).any():
        return 0
    while (same := (lines[count : count + step] == blank).all(axis=(1, 2))).all():
        count, step = count + step, 4 * step
    return count + int(same.argmin())


@kernel
def _table(values: np.ndarray, slopes: bool) -> np.ndarray:
    """Sums over all pixels above and to the left: of each channel and, if `slopes`, of the gradient."""
    rows, columns, channels = values.shape
    table = np.empty((channels + slopes, rows + 1, columns + 1))
    flat, slope = values.reshape(rows, -1), np.zeros(columns * channels, np.float32)
    for k in range(len(table)):
        for x in range(columns + 1):
            table[k, 0, x] = 0
        for y in range(rows):
            above, here, total = table[k, y], table[k, y + 1], 0.0
            here[0] = 0
            if k < channels:
                for x in range(columns):
                    total += values[y, x, k]
                    here[x + 1] = above[x + 1] + total
                continue
            up, down, right, left = (
                flat[max(y - 1, 0)],
                flat[min(y + 1, rows - 1)],
                flat[y, 2 * channels :],
                flat[y],
            )
            for i in range(channels):
                slope[i], slope[-1 - i] = abs(down[i] - up[i]), abs(down[-1 - i] - up[-1 - i])
            up, down, middle = up[channels:], down[channels:], slope[channels:]
            for i in range((columns - 2) * channels):
                middle[i] = np.sqrt((down[i] - up[i]) ** 2 + (right[i] - left[i]) ** 2)
            for x in range(columns):
                for c in range(channels):
                    total += slope[np.uint64(x * channels + c)]
                here[x + 1] = above[x + 1] + total
    return table


@kernel
def _means(table: np.ndarray, points: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means over boxes at least a pixel wide, as far as each lies in the table; and that share of it."""
    rows, columns = table.shape[1] - 1, table.shape[2] - 1
    means = np.zeros((len(table), points.shape[1], points.shape[2]), np.float32)
    inside = np.zeros(points.shape[1:], np.float32)
    for i in range(points.shape[1]):
        for j in range(points.shape[2]):
            height, width = max(widths[0, j], 1.0), max(widths[1, j], 1.0)
            y, x = points[0, i, j] + 0.5, points[1, i, j] + 0.5
            top, bottom = max(y - height / 2, 0.0), min(y + height / 2, float(rows))
            left, right = max(x - width / 2, 0.0), min(x + width / 2, float(columns))
            if bottom - top < 0.01 or right - left < 0.01:
                continue
            area = (bottom - top) * (right - left)
            inside[i, j] = area / (height * width)
            for k in range(len(table)):
                lower = _between(table, k, bottom, right) - _between(table, k, bottom, left)
                means[k, i, j] = (
                    lower - _between(table, k, top, right) + _between(table, k, top, left)
                ) / area
    return means, inside


@kernel
def _between(table: np.ndarray, k: int, y: float, x: float) -> float:
    row, column = min(int(y), table.shape[1] - 2), min(int(x), table.shape[2] - 2)
    v, u = y - row, x - column
    c, y0, y1, x0, x1 = (
        np.uint64(k),
        np.uint64(row),
        np.uint64(row + 1),
        np.uint64(column),
        np.uint64(column + 1),
    )
    upper = table[c, y0, x0] + u * (table[c, y0, x1] - table[c, y0, x0])
    return upper + v * (table[c, y1, x0] + u * (table[c, y1, x1] - table[c, y1, x0]) - upper)
