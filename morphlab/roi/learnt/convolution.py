"""One layer of a network. Its kernel takes two thirds of the time of gathering patches for numpy's matmul."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...jit import kernel
from ...threads import divided
from .vectors import LANES, add, add_product, load, store


class Convolution:
    """`weights` are shaped (y, x, in, out). If `cyclic`, the rows of a plane wrap round."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray, cyclic: bool) -> None:
        self.size, _, self.depth, self.width = weights.shape
        self.cyclic = cyclic
        rows = np.pad(np.vstack([bias, weights.reshape(-1, self.width)]), ((0, 0), (0, -self.width % LANES)))
        # For each LANES of the outputs, the bias and then the weights, in the order in which they are read.
        self._panels = np.ascontiguousarray(rows.reshape(len(rows), -1, LANES).swapaxes(0, 1), np.float32)

    def __call__(
        self, maps: np.ndarray, stride: int = 1, plus: np.ndarray | None = None, rectify: bool = False
    ) -> np.ndarray:
        """For maps shaped (plane, y, x, in). With `plus`, the outputs must be a multiple of LANES."""
        planes, rows, columns, depth = maps.shape
        panels, taps = self._panels, _taps(rows, columns, depth, self.size, stride, self.cyclic)
        out = np.empty((planes, -(-rows // stride), -(-columns // stride), len(panels) * LANES), np.float32)
        if depth != self.depth or (plus is not None and plus.shape != out.shape):  # the kernel checks nothing
            raise ValueError(f"maps of shape {maps.shape} do not fit this layer")
        more, least = out[:0] if plus is None else plus, 0.0 if rectify else -np.inf
        divided(lambda k: _convolve(maps[k], taps, panels, more[k], least, out[k]), planes, 3 * out.size)
        return out[..., : self.width]


@cache
def _taps(rows: int, columns: int, depth: int, size: int, stride: int, cyclic: bool) -> np.ndarray:
    """For each output cell, where its inputs start in a flat plane. Those outside it start just past it."""
    starts, margin = depth * np.arange(rows * columns).reshape(rows, columns), size // 2
    starts = np.pad(starts, ((margin * cyclic,) * 2, (0, 0)), "wrap")
    starts = np.pad(
        starts, ((margin * (not cyclic),) * 2, (margin,) * 2), constant_values=rows * columns * depth
    )
    return sliding_window_view(starts, (size, size))[::stride, ::stride].reshape(-1, size * size).copy()


@kernel
def _convolve(
    maps: np.ndarray, taps: np.ndarray, panels: np.ndarray, plus: np.ndarray, least: float, out: np.ndarray
) -> None:
    """Four cells at a time, which is enough to keep a processor's multipliers busy."""
    planes, rows, columns, depth = maps.shape
    size, width, last = rows * columns * depth, out.shape[3], len(taps) - 1
    plane = np.empty(size + depth, np.float32)
    for k in range(planes):
        for i in range(size):
            plane[i] = maps.flat[k * size + i]
        for i in range(depth):
            plane[np.uint64(size + i)] = 0
        for p in range(len(panels)):
            for first in range(0, len(taps), 4):
                cells = (first, min(first + 1, last), min(first + 2, last), min(first + 3, last))
                at = p * panels.shape[1] * LANES
                a = b = c = d = load(panels, at)
                for tap in range(taps.shape[1]):
                    sa, sb = taps[cells[0], tap], taps[cells[1], tap]
                    sc, sd = taps[cells[2], tap], taps[cells[3], tap]
                    for i in range(depth):
                        at += LANES
                        weights = load(panels, at)
                        a, b = add_product(plane, sa + i, weights, a), add_product(plane, sb + i, weights, b)
                        c, d = add_product(plane, sc + i, weights, c), add_product(plane, sd + i, weights, d)
                for i in range(4):
                    total, at = (a, b, c, d)[i], (k * len(taps) + cells[i]) * width + p * LANES
                    store(out, at, add(total, load(plus, at)) if len(plus) else total, least)
