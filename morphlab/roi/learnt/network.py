"""The U-Net that both networks are, and how it runs without PyTorch."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ...jit import kernel

BLOCKS = (1, 1, 2, 2)  # residual convolutions on the way down, at each halving of the grid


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
        """From maps shaped (y, x, channel) to the log odds of masks shaped (mask, y, x), and the numbers."""
        maps, numbers = unet(self, inputs)
        rows, columns = maps.shape[:2]
        masks = maps.reshape(rows, columns, -1, 2, 2).transpose(2, 0, 3, 1, 4)
        return masks.reshape(-1, 2 * rows, 2 * columns), numbers.ravel()

    def convolve(self, name: str, maps: np.ndarray, stride: int = 1) -> np.ndarray:
        weights = self.weights[name]
        if len(weights) > 1:
            maps = _patches(np.ascontiguousarray(maps, np.float32), stride, self.cyclic)
        out = maps.reshape(-1, maps.shape[-1]) @ weights.reshape(maps.shape[-1], -1)
        out += self.weights[f"{name}.bias"]
        return out.reshape(*maps.shape[:2], -1)

    def rectify(self, maps: np.ndarray) -> np.ndarray:
        return np.maximum(maps, 0, out=maps)

    def enlarge(self, maps: np.ndarray) -> np.ndarray:
        return maps.repeat(2, 0).repeat(2, 1)

    def pool(self, maps: np.ndarray) -> np.ndarray:
        return maps.mean(axis=(0, 1), keepdims=True)


@kernel
def _patches(maps: np.ndarray, stride: int, cyclic: bool) -> np.ndarray:
    """The 3 x 3 neighbourhood of each cell as one row, so that a convolution is a matrix product."""
    rows, columns, depth = maps.shape
    out = np.empty((rows // stride, columns // stride, 9 * depth), np.float32)
    line = np.zeros((columns + 2) * depth, np.float32)
    for y in range(rows // stride):
        for dy in range(3):
            row = y * stride + dy - 1
            source, middle = maps[row % rows].reshape(-1), line[depth:]
            scale = np.float32(cyclic or 0 <= row < rows)
            for i in range(columns * depth):
                middle[i] = scale * source[i]
            for x in range(columns // stride):
                start, target = np.uint64(x * stride * depth), np.uint64(3 * dy * depth)
                for i in range(3 * depth):
                    out[y, x, target + np.uint64(i)] = line[start + np.uint64(i)]
    return out
