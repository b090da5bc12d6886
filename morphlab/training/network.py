"""The U-Net in PyTorch, and its weights as the arrays that morphlab ships."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..roi.learnt.network import BLOCKS, REACHES, Network, unet

WIDTHS = (32, 64, 96, 128)
# Half precision is twice as fast on a processor that has it, and ten times slower on any other.
PRECISION = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


class _Wrap(torch.autograd.Function):
    """Pad the rows cyclically. PyTorch's own padding loses the channels-last layout, and runs far slower."""

    @staticmethod
    def forward(_: Any, maps: Tensor) -> Tensor:
        rows = maps.permute(0, 2, 3, 1)
        return torch.cat([rows[:, -1:], rows, rows[:, :1]], 1).permute(0, 3, 1, 2)

    @staticmethod
    def backward(_: Any, slopes: Tensor) -> Tensor:
        out = slopes[:, :, 1:-1].clone(memory_format=torch.channels_last)
        out[:, :, -1] += slopes[:, :, 0]
        out[:, :, 0] += slopes[:, :, -1]
        return out


class Convolution(nn.Module):
    """Its weights are a matrix with a row for each output, as the Muon optimiser needs them."""

    def __init__(self, inputs: int, outputs: int, size: int, normalised: bool) -> None:
        super().__init__()
        self.size, self.reach = size, 0
        self.weight = nn.Parameter(torch.randn(outputs, size * size * inputs) / (size * inputs**0.5))
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03) if normalised else None
        self.bias = None if normalised else nn.Parameter(torch.zeros(outputs))

    def across(self, reach: int, weight: Tensor | None) -> None:
        """Read the batch as a block of planes. Further columns weigh each plane's neighbours."""
        columns = torch.zeros(len(self.weight), 2 * self.weight.shape[1] // 9) if weight is None else weight
        self.weight, self.reach = nn.Parameter(torch.cat([self.weight.detach(), columns], 1)), reach

    def forward(self, maps: Tensor, stride: int, cyclic: bool) -> Tensor:
        own, margin = self.size**2 * maps.shape[1], self.size // 2
        weight = self.weight[:, :own].reshape(len(self.weight), self.size, self.size, -1)
        if cyclic and margin:
            maps = _Wrap.apply(maps)
        out = functional.conv2d(
            maps, weight.permute(0, 3, 1, 2), self.bias, stride, (margin * (not cyclic), margin)
        )
        if self.reach:
            planes = functional.pad(maps.permute(0, 2, 3, 1), (0,) * 6 + (self.reach,) * 2)
            before, after = planes[: len(maps)], planes[2 * self.reach :]
            beside = torch.cat([before + after, (before - after).abs()], -1)
            out = out + functional.linear(beside, self.weight[:, own:]).permute(0, 3, 1, 2)
        return out if self.norm is None else self.norm(out)

    def folded(self, name: str) -> dict[str, np.ndarray]:
        """The arrays of the layer `name` of a `Network`, which do the batch normalisation too."""
        state = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        weight, bias = state["weight"], state.get("bias", 0)
        if self.norm is not None:
            scale = state["norm.weight"] / np.sqrt(state["norm.running_var"] + self.norm.eps)
            weight, bias = weight * scale[:, None], state["norm.bias"] - scale * state["norm.running_mean"]
        own, across = np.split(
            weight.T.copy(), [9 * weight.shape[1] // 11 if self.reach else weight.shape[1]]
        )
        found = {name: own.reshape(self.size, self.size, -1, len(weight)), f"{name}.bias": np.array(bias)}
        return found | ({f"{name}.across": across} if self.reach else {})


class UNet(nn.Module):
    def __init__(self, inputs: int, masks: int, numbers: int, cyclic: bool, normalised: bool = True) -> None:
        super().__init__()
        self.inputs, self.cyclic, self.layers = inputs, cyclic, nn.ModuleDict()
        for level, (before, width) in enumerate(zip((inputs, *WIDTHS), WIDTHS, strict=False)):
            self.layers[f"down{level}"] = Convolution(before, width, 3, normalised)
            for block in range(BLOCKS[level]):
                self.layers[f"block{level}{block}"] = Convolution(width, width, 3, normalised)
            if level:
                self.layers[f"up{level - 1}"] = Convolution(width, before, 1, False)
                self.layers[f"merge{level - 1}"] = Convolution(before, before, 3, normalised)
        self.layers["summary"] = Convolution(WIDTHS[-1], 64, 1, False)
        self.layers["numbers"] = Convolution(64, numbers, 1, False)
        self.layers["masks"] = Convolution(WIDTHS[0], 4 * masks, 3, False)

    @classmethod
    def of(cls, network: Network, block: bool = False) -> Self:
        """A shipped network, to train further, perhaps on blocks. Its batch normalisation stays folded in."""
        found = network.weights
        sizes = found["down0"].shape[2], found["masks"].shape[3] // 4, found["numbers"].shape[3]
        unet, state = cls(*sizes, network.cyclic, normalised=False), {}
        for name in unet.layers:
            state[f"layers.{name}.weight"] = torch.tensor(found[name]).flatten(0, 2).T
            state[f"layers.{name}.bias"] = torch.tensor(found[f"{name}.bias"])
        unet.load_state_dict(state)
        for name, layer in unet.layers.items():
            if block and name in REACHES and isinstance(layer, Convolution):
                across = found.get(f"{name}.across")
                layer.across(REACHES[name], None if across is None else torch.tensor(across).T)
        return unet

    def borrow(self, other: UNet) -> Self:
        """Start from another task's layers, all but the first and the last."""
        own = ("down0", "masks", "numbers")
        self.load_state_dict(
            {k: v for k, v in other.state_dict().items() if k.split(".")[1] not in own}, strict=False
        )
        return self

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """As `roi.learnt.network.Network`, for a batch."""
        with torch.autocast("cpu", enabled=PRECISION is torch.bfloat16):
            maps, numbers = unet(self, inputs.permute(0, 3, 1, 2))
        return functional.pixel_shuffle(maps.float().contiguous(), 2), numbers.float().flatten(1)

    def convolve(
        self, name: str, maps: Tensor, stride: int = 1, plus: Tensor | None = None, rectify: bool = True
    ) -> Tensor:
        out = self.layers[name](maps, stride, self.cyclic)
        out = out if plus is None else plus + out
        return out.relu() if rectify else out

    def enlarge(self, maps: Tensor) -> Tensor:
        return functional.interpolate(maps, scale_factor=2)

    def pool(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3), keepdim=True)

    def shipped(self) -> Network:
        """The same network, as it runs without PyTorch."""
        found: dict[str, np.ndarray] = {}
        for name, layer in self.layers.items():
            assert isinstance(layer, Convolution)
            found |= layer.folded(name)
        return Network(found, self.cyclic)
