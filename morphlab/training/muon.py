"""The Muon optimiser (Jordan et al. 2024). PyTorch's own always works in bfloat16, which few laptops have."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .network import PRECISION

MOMENTUM, DECAY = 0.9, 0.05
USUAL = 0.09  # the size of a weight under batch normalisation


class Muon(torch.optim.Optimizer):
    """Steps along each matrix's momentum, with its singular values brought near to 1.

    Without batch normalisation the matrices differ much in size, so steps must be `relative` to it.
    """

    def __init__(self, matrices: Iterable[Tensor], rate: float, relative: bool = False) -> None:
        super().__init__(matrices, {"lr": rate})
        self.relative = relative

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix))
            mean.lerp_(matrix.grad, 1 - MOMENTUM)
            step = _orthogonal(matrix.grad.lerp(mean, MOMENTUM).to(PRECISION))
            # This length is that of AdamW's usual step, so one rate serves both.
            length = 0.2 * max(matrix.shape) ** 0.5
            length *= float(matrix.square().mean().sqrt()) / USUAL if self.relative else 1
            matrix.mul_(1 - group["lr"] * DECAY).sub_(step, alpha=group["lr"] * length)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Four Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
