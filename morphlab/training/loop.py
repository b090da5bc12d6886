"""The training loop that every network goes through."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm

from ..io.atomic import atomic
from ..roi.learnt.network import Network
from .muon import Muon
from .network import PRECISION, UNet

Sample = tuple[np.ndarray, np.ndarray]  # the input maps, and the share of each cell that the truth covers
FRESH = 0.56  # each step draws a batch from the latest samples, after adding this share of a batch
MEMORY = 128  # batches
RATE, ADAPTING_RATE = 4e-3, 1.5e-3
CHECKPOINT = 500  # steps


class Task(Protocol):
    batch: ClassVar[int]

    def network(self) -> UNet: ...

    def samples(self, rng: np.random.Generator) -> Iterator[Sample]: ...

    def varied(self, rng: np.random.Generator, maps: Tensor) -> Tensor: ...

    def loss(self, masks: Tensor, numbers: Tensor, inputs: Tensor, truth: Tensor) -> Tensor: ...


def flipped_or_turned(rng: np.random.Generator, maps: Tensor) -> Tensor:
    maps = maps.flip([axis for axis in (1, 2) if rng.random() < 0.5])
    return maps.transpose(1, 2).contiguous() if rng.random() < 0.5 else maps


def mask_losses(
    masks: Tensor, truth: Tensor, inside: Tensor, areas: Tensor | float = 1.0
) -> tuple[Tensor, Tensor]:
    """For each sample and mask: soft Dice's loss plus three times the cross-entropy; and the Dice itself."""
    inside = inside.float().contiguous()[:, None]
    seen = (inside > 0.3).float()
    truth, weights = (truth.contiguous()[:, None] / inside.clamp(min=0.3)).clamp(max=1), seen * areas

    def dice(found: Tensor) -> Tensor:
        return (2 * (found * truth * weights).sum((2, 3)) + 1) / (((found + truth) * weights).sum((2, 3)) + 1)

    entropy = ((functional.softplus(masks) - masks * truth) * seen).mean((2, 3))
    return 1 - dice(masks.sigmoid()) + 3 * entropy, dice((masks.detach() > 0).float())


def train(task: Task, steps: int, checkpoint: Path, start: UNet | None = None, rate: float = RATE) -> UNet:
    """Train a new network, or `start`, until `steps` are done. If `checkpoint` exists, go on from there."""
    torch.manual_seed(0)
    network = (start or task.network()).train()
    named = dict(network.named_parameters())
    hidden = [
        p for name, p in named.items() if p.ndim == 2 and name.split(".")[1] not in ("masks", "numbers")
    ]
    others = [p for p in named.values() if all(p is not q for q in hidden)]
    optimisers = [
        Muon(hidden, rate, relative=not any(".norm." in name for name in named)),
        torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    parts: list[Any] = [network, *optimisers]
    done = 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    rng, mean = np.random.default_rng([steps, done]), None
    batches = _batches(rng, task.samples(rng), task.batch, 8)
    for step in (bar := tqdm(range(done, steps), initial=done, total=steps, mininterval=10)):
        loss = _backward(task, network, [task.varied(rng, part) for part in next(batches)])
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 50, 1, (steps - step) / (0.7 * steps))
            optimiser.step()
            optimiser.zero_grad()
        mean = loss if mean is None else 0.99 * mean + 0.01 * loss
        bar.set_postfix(loss=f"{mean:.3f}", refresh=False)
        if (step + 1) % CHECKPOINT == 0 or step + 1 == steps:
            with atomic(checkpoint) as file:
                torch.save([step + 1, *(part.state_dict() for part in parts)], file)
    return network.eval()


def adapt(task: Task, start: Network, steps: int, seed: int, tick: Callable[[], object]) -> Network:
    """A few steps on from a shipped network, with small batches.

    Each layer's step suits its weights' size.
    """
    network, rng = UNet.of(start), np.random.default_rng(seed)
    sizes = [float(p.detach().square().mean().sqrt()) if p.ndim == 2 else 0.1 for p in network.parameters()]
    optimiser = torch.optim.Adam(
        [{"params": [p]} for p in network.parameters()], betas=(0.9, 0.98), fused=True
    )
    batches = _batches(rng, task.samples(rng), task.batch // 3, 4)
    for step in range(steps):
        _backward(task, network, [task.varied(rng, part) for part in next(batches)])
        for group, size in zip(optimiser.param_groups, sizes, strict=True):
            group["lr"] = ADAPTING_RATE * size * min((step + 1) / 10, 1, 2 * (steps - step) / steps)
        optimiser.step()
        optimiser.zero_grad()
        tick()
    return network.shipped()


def _backward(task: Task, network: UNet, batch: list[Tensor]) -> float:
    total = 0.0
    for part in batch:
        inputs, truth = part[..., : network.inputs].contiguous(), part[..., network.inputs :]
        masks, numbers = network(inputs)
        loss = task.loss(masks, numbers, inputs, truth.squeeze(-1).float()) / len(batch)
        loss.backward()
        total += loss.item()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True, foreach=True)
    return total


def _batches(
    rng: np.random.Generator, samples: Iterator[Sample], size: int, first: int
) -> Iterator[list[Tensor]]:
    """Inputs and truths, side by side, in parts that go through the network one at a time.

    A sample costs much to make, so each is used about twice. A block of planes is a part by itself.
    """
    memory: deque[Tensor] = deque(maxlen=MEMORY * size)
    while True:
        for _ in range(round(FRESH * size) if memory else first * size):
            inputs, truth = next(samples)
            maps = np.concatenate([inputs, truth.reshape(*inputs.shape[:-1], -1)], axis=-1)
            memory.append(torch.from_numpy(maps).to(PRECISION))
        drawn = [memory[k] for k in rng.choice(len(memory), size, replace=False)]
        yield drawn if drawn[0].ndim > 3 else [torch.stack(drawn)]
