"""The U-Net that every network is, and how it runs without PyTorch."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...jit import kernel
from ...threads import divided
from .vectors import LANES, add, add_product, load, store

BLOCKS = (1, 1, 2, 2)  # residual convolutions on the way down, at each halving of the grid
# In a block of planes, these layers also read the planes that lie so many rows before and after.
REACHES = {"block00": 1, "block10": 1, "block20": 1, "block21": 2, "block30": 1, "block31": 3}
REACHES |= {"merge2": 2, "merge1": 1, "merge0": 1}


class Layers(Protocol):
    """The operations of the U-Net, on numpy's arrays or on PyTorch's tensors."""

    def convolve(self, name: str, maps: Any, stride: int = 1, plus: Any = None, rectify: bool = True) -> Any:
        """`max(convolution + plus, 0)`, or without the maximum."""

    def enlarge(self, maps: Any) -> Any: ...

    def pool(self, maps: Any) -> Any: ...


def unet(layers: Layers, maps: Any) -> tuple[Any, Any]:
    """Output maps at half the input's resolution, with four channels to each mask; and a few numbers."""
    skips = []
    for level, blocks in enumerate(BLOCKS):
        maps = layers.convolve(f"down{level}", maps, 2)
        for block in range(blocks):
            maps = layers.convolve(f"block{level}{block}", maps, plus=maps)
        skips.append(maps)
    numbers = layers.convolve("numbers", layers.convolve("summary", layers.pool(skips.pop())), rectify=False)
    for level in reversed(range(len(skips))):
        maps = skips[level] + layers.enlarge(layers.convolve(f"up{level}", maps, rectify=False))
        maps = layers.convolve(f"merge{level}", maps, plus=maps)
    return layers.convolve("masks", maps, rectify=False), numbers


class Network:
    """A trained U-Net. Each layer has weights shaped (y, x, in, out), and a bias.

    If `cyclic`, the first axis of the grid is an angle, and wraps round.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], cyclic: bool) -> None:
        self.weights = {name: np.ascontiguousarray(array, np.float32) for name, array in weights.items()}
        self.cyclic = cyclic

    def __call__(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From maps shaped (y, x, channel) to the log odds of masks shaped (mask, y, x), and the numbers.

        For a block, each of these has a first axis of planes.
        """
        *lead, rows, columns, _ = inputs.shape
        maps, numbers = unet(self, np.ascontiguousarray(inputs, np.float32).reshape(-1, *inputs.shape[-3:]))
        masks = maps.reshape(*maps.shape[:3], -1, 2, 2).transpose(0, 3, 1, 4, 2, 5)
        return masks.reshape(*lead, -1, rows, columns), numbers.reshape(*lead, -1)

    def convolve(
        self, name: str, maps: np.ndarray, stride: int = 1, plus: np.ndarray | None = None, rectify: bool = True
    ) -> np.ndarray:
        if f"{name}.across" in self.weights:
            beside = _beside(maps.reshape(len(maps), -1, maps.shape[-1]), REACHES[name])
            plus = self.convolve(f"{name}.across", beside.reshape(*maps.shape[:3], -1), 1, plus, rectify=False)
        (planes, rows, columns, depth), (size, width, panels) = maps.shape, self._panels[name]
        out = np.empty((planes, rows // stride, columns // stride, len(panels) * LANES), np.float32)
        taps, least = _taps(rows, columns, depth, size, stride, self.cyclic), 0.0 if rectify else -np.inf
        more = maps[:0] if plus is None else plus
        divided(lambda own: _convolve(maps[own], taps, panels, more[own], least, out[own]), planes, 3 * out.size)
        return out[..., :width]

    @cached_property
    def _panels(self) -> dict[str, tuple[int, int, np.ndarray]]:
        """Each layer's side and outputs; and for each LANES of those, the bias and then the weights."""
        found = {}
        for name, weights in self.weights.items():
            if weights.ndim > 1:
                width, size = weights.shape[-1], len(weights) if weights.ndim == 4 else 1
                rows = np.vstack([self.weights.get(f"{name}.bias", np.zeros(width, np.float32)), weights.reshape(-1, width)])
                rows = np.pad(rows, ((0, 0), (0, -width % LANES)))
                found[name] = size, width, rows.reshape(len(rows), -1, LANES).swapaxes(0, 1).copy()
        return found

    def enlarge(self, maps: np.ndarray) -> np.ndarray:
        return maps.repeat(2, 1).repeat(2, 2)

    def pool(self, maps: np.ndarray) -> np.ndarray:
        return maps.mean(axis=(1, 2), keepdims=True)


@cache
def _taps(rows: int, columns: int, depth: int, size: int, stride: int, cyclic: bool) -> np.ndarray:
    """For each output cell, where its inputs start in a flat plane. Those outside it start just past it."""
    starts, margin = depth * np.arange(rows * columns).reshape(rows, columns), size // 2
    starts = np.pad(starts, ((margin * cyclic,) * 2, (0, 0)), "wrap")
    starts = np.pad(starts, ((margin * (not cyclic),) * 2, (margin,) * 2), constant_values=rows * columns * depth)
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
                    sa, sb, sc, sd = taps[cells[0], tap], taps[cells[1], tap], taps[cells[2], tap], taps[cells[3], tap]
                    for i in range(depth):
                        at += LANES
                        weights = load(panels, at)
                        a, b = add_product(plane, sa + i, weights, a), add_product(plane, sb + i, weights, b)
                        c, d = add_product(plane, sc + i, weights, c), add_product(plane, sd + i, weights, d)
                for i in range(4):
                    total, at = (a, b, c, d)[i], (k * len(taps) + cells[i]) * width + p * LANES
                    store(out, at, add(total, load(plus, at)) if len(plus) else total, least)


@kernel
def _beside(maps: np.ndarray, reach: int) -> np.ndarray:
    """The sum of a cell's two neighbours along the first axis, and how far they differ. No way is up."""
    planes, cells, depth = maps.shape
    out = np.empty((planes, cells, 2 * depth), np.float32)
    none = np.zeros((cells, depth), np.float32)
    for k in range(planes):
        before = maps[k - reach] if k >= reach else none
        after = maps[k + reach] if k + reach < planes else none
        for i in range(cells):
            a, b, total, difference = before[i], after[i], out[k, i], out[k, i, depth:]
            for c in range(depth):
                total[c], difference[c] = a[c] + b[c], abs(a[c] - b[c])
    return out
