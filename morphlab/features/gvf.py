"""Gradient vector flow (Xu and Prince, 1998), solved to its steady state or diffused for some steps.

The field v satisfies mu Laplacian(v) = |grad f|^2 (v - grad f), with no flow across the image's edge. The
authors' iteration needs about as many steps as the image has pixels to get there. Conjugate gradients with a
multigrid preconditioner need about ten.
"""

import numpy as np

from ..jit import kernel
from .edges import gradient

_DAMPING = np.float32(0.8)  # of Jacobi's step, so that it smooths the error


def gradient_vector_flow(edges: np.ndarray, regularisation: float, tolerance: float = 1e-3) -> np.ndarray:
    """The field of a 2D edge map f, with shape (2, *edges.shape). `regularisation` is mu.

    `tolerance` is the residual of the equation, relative to that of a field of zeros.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    slope = gradient(edges)
    # With these, the equation is (hold - Laplacian) v = hold slope.
    holds = [(slope * slope).sum(axis=0) / np.float32(regularisation)]
    while holds[-1].size > 1:
        holds.append(_coarsened(holds[-1]))
    if not holds[-1].any():
        return slope

    def equation(flat: np.ndarray) -> np.ndarray:
        return _apply(holds[0], flat.reshape(edges.shape)).ravel()

    def preconditioner(flat: np.ndarray) -> np.ndarray:
        return _cycle(holds, flat.reshape(edges.shape)).ravel()

    matrix, inverse = (
        LinearOperator((edges.size,) * 2, f, dtype=np.float32) for f in (equation, preconditioner)
    )
    parts = [
        cg(matrix, (holds[0] * part).ravel(), rtol=tolerance, maxiter=100, M=inverse)[0] for part in slope
    ]
    return np.reshape(parts, slope.shape)


def _cycle(holds: list[np.ndarray], target: np.ndarray) -> np.ndarray:
    """One V-cycle: relax, correct on a grid half as fine, and relax again."""
    if len(holds) == 1:
        return target / holds[0]
    v, residual = _descend(holds[0], target)
    _ascend(holds[0], target, v, _cycle(holds[1:], residual))
    return v


@kernel
def _descend(hold: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Jacobi's step from zero, and what it leaves of `target`, on the coarser grid."""
    rows, n = hold.shape
    v = np.empty((rows, n), np.float32)
    for y in range(rows):
        for x in range(n):
            v[y, x] = _DAMPING * target[y, x] / (hold[y, x] + np.float32(4))
    residual = _apply(hold, v)
    for y in range(rows):
        for x in range(n):
            residual[y, x] = target[y, x] - residual[y, x]
    return v, _coarsened(residual)


@kernel
def _ascend(hold: np.ndarray, target: np.ndarray, v: np.ndarray, coarse: np.ndarray) -> None:
    """Add the coarser grid's correction to `v`, and take Jacobi's step."""
    rows, n = hold.shape
    for y in range(rows):
        source, line = coarse[y // 2], v[y]
        for x in range(n // 2):
            line[2 * x] += source[x]
            line[2 * x + 1] += source[x]
        if n % 2:
            line[-1] += source[-1]
    reached = _apply(hold, v)
    for y in range(rows):
        for x in range(n):
            v[y, x] += _DAMPING * (target[y, x] - reached[y, x]) / (hold[y, x] + np.float32(4))


@kernel
def _apply(hold: np.ndarray, v: np.ndarray) -> np.ndarray:
    """(hold - Laplacian) v."""
    rows, n = v.shape
    out = np.empty((rows, n), np.float32)
    padded = np.empty(n + 2, np.float32)
    for y in range(rows):
        above, here, below, weight, line = v[max(y - 1, 0)], v[y], v[min(y + 1, rows - 1)], hold[y], out[y]
        padded[0], padded[n + 1] = here[0], here[n - 1]
        for x in range(n):
            padded[x + 1] = here[x]
        for x in range(n):
            spread = (
                (here[x] - above[x])
                + (here[x] - below[x])
                + (here[x] - padded[x])
                + (here[x] - padded[x + 2])
            )
            line[x] = weight[x] * here[x] + spread
    return out


@kernel
def _coarsened(fine: np.ndarray) -> np.ndarray:
    """The sum over each block of 2 by 2."""
    rows, n = fine.shape
    out = np.zeros(((rows + 1) // 2, (n + 1) // 2), np.float32)
    for y in range(rows):
        source, target = fine[y], out[y // 2]
        for x in range(n // 2):
            target[x] += source[2 * x] + source[2 * x + 1]
        if n % 2:
            target[-1] += source[-1]
    return out


@kernel
def diffused_flow(slope: np.ndarray, mu: float, steps: int) -> np.ndarray:
    """Xu and Prince's iteration. The pull towards `slope` is implicit, so that only mu limits the step."""
    _, rows, n = slope.shape
    hold = slope[0] ** 2 + slope[1] ** 2
    old, new = slope.copy(), slope.copy()
    for _ in range(steps):
        for axis in range(2):
            v = old[axis]
            for y in range(rows):
                above, here, below = v[max(y - 1, 0)], v[y], v[min(y + 1, rows - 1)]
                for x in range(n):
                    spread = above[x] + below[x] + here[max(x - 1, 0)] + here[min(x + 1, n - 1)] - 4 * here[x]
                    pulled = here[x] + mu * spread + hold[y, x] * slope[axis, y, x]
                    new[axis, y, x] = pulled / (1 + hold[y, x])
        old, new = new, old
    return old
