"""The U-Net that every network is, and how it runs without PyTorch."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ...jit import kernel

BLOCKS = (1, 1, 2, 2)  # residual convolutions on the way down, at each halving of the grid
# In a block of planes, these layers also read the planes that lie so many rows before and after.
REACHES = {"block00": 1, "block10": 1, "block20": 1, "block21": 2, "block30": 1, "block31": 3}
REACHES |= {"merge2": 2, "merge1": 1, "merge0": 1}
CACHED = 2**18  # numbers in the patches that are multiplied at once


class Layers(Protocol):
    """The operations of the U-Net, on numpy's arrays or on PyTorch's tensors."""

    def convolve(self, name: str, maps: Any, stride: int = 1) -> Any: ...

    def rectify(self, maps: Any) -> Any: ...

    def enlarge(self, maps: Any) -> Any: ...

    def pool(self, maps: Any) -> Any: ...


def unet(layers: Layers, maps: Any) -> tuple[Any, Any]:
    """Output maps at half the input's resolution, with four channels to each mask; and a few numbers."""
    skips = []
    for level, blocks in enumerate(BLOCKS):
        maps = layers.rectify(layers.convolve(f"down{level}", maps, 2))
        for block in range(blocks):
            maps = layers.rectify(maps + layers.convolve(f"block{level}{block}", maps))
        skips.append(maps)
    numbers = layers.convolve("numbers", layers.rectify(layers.convolve("summary", layers.pool(skips.pop()))))
    for level in reversed(range(len(skips))):
        maps = skips[level] + layers.enlarge(layers.convolve(f"up{level}", maps))
        maps = layers.rectify(maps + layers.convolve(f"merge{level}", maps))
    return layers.convolve("masks", maps), numbers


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

    def convolve(self, name: str, maps: np.ndarray, stride: int = 1) -> np.ndarray:
        weights, (planes, rows, columns, depth) = self.weights[name], maps.shape
        matrix = weights.reshape(-1, weights.shape[-1])
        out = np.empty((planes, rows // stride, columns // stride, matrix.shape[1]), np.float32)
        count = max(CACHED // (out[0, ..., 0].size * len(matrix)), 1)
        for k in range(0, planes, count):
            part = maps[k : k + count]
            part = _patches(part, stride, self.cyclic) if len(weights) > 1 else part
            np.matmul(
                part.reshape(-1, len(matrix)), matrix, out=out[k : k + count].reshape(-1, out.shape[-1])
            )
        if (across := self.weights.get(f"{name}.across")) is not None:
            beside = _beside(maps.reshape(planes, -1, depth), REACHES[name])
            out += (beside.reshape(-1, 2 * depth) @ across).reshape(out.shape)
        out += self.weights[f"{name}.bias"]
        return out

    def rectify(self, maps: np.ndarray) -> np.ndarray:
        return np.maximum(maps, 0, out=maps)

    def enlarge(self, maps: np.ndarray) -> np.ndarray:
        return maps.repeat(2, 1).repeat(2, 2)

    def pool(self, maps: np.ndarray) -> np.ndarray:
        return maps.mean(axis=(1, 2), keepdims=True)


@kernel
def _patches(maps: np.ndarray, stride: int, cyclic: bool) -> np.ndarray:
    """The 3 x 3 neighbourhood of each cell as one row, so that a convolution is a matrix product."""
    planes, rows, columns, depth = maps.shape
    out = np.empty((planes * (rows // stride), columns // stride, 9 * depth), np.float32)
    line = np.zeros((columns + 2) * depth, np.float32)
    for y in range(len(out)):
        for dy in range(3):
            row = y * stride % rows + dy - 1
            source, middle = maps[y * stride // rows, row % rows].reshape(-1), line[depth:]
            scale = np.float32(cyclic or 0 <= row < rows)
            for i in range(columns * depth):
                middle[i] = scale * source[i]
            for x in range(columns // stride):
                start, target = np.uint64(x * stride * depth), np.uint64(3 * dy * depth)
                for i in range(3 * depth):
                    out[y, x, target + np.uint64(i)] = line[start + np.uint64(i)]
    return out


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
