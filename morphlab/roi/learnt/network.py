"""The U-Net that every network is, and how it runs without PyTorch."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ...jit import kernel
from .convolution import Convolution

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
        self,
        name: str,
        maps: np.ndarray,
        stride: int = 1,
        plus: np.ndarray | None = None,
        rectify: bool = True,
    ) -> np.ndarray:
        if across := self._layers.get(f"{name}.across"):
            beside = _beside(maps.reshape(len(maps), -1, maps.shape[-1]), REACHES[name])
            plus = across(beside.reshape(*maps.shape[:3], -1), 1, plus)
        return self._layers[name](maps, stride, plus, rectify)

    @cached_property
    def _layers(self) -> dict[str, Convolution]:
        return {
            name: Convolution(
                weights if weights.ndim == 4 else weights[None, None],
                self.weights.get(f"{name}.bias", np.zeros(weights.shape[-1])),
                self.cyclic,
            )
            for name, weights in self.weights.items()
            if weights.ndim > 1
        }

    def enlarge(self, maps: np.ndarray) -> np.ndarray:
        return maps.repeat(2, 1).repeat(2, 2)

    def pool(self, maps: np.ndarray) -> np.ndarray:
        return maps.mean(axis=(1, 2), keepdims=True)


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
