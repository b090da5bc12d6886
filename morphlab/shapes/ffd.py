"""Incremental free-form deformation by cubic B-splines, in any dimension (MetaMorphs section 2.2).

The parameters q are the moves of the control points, an array of shape (ndim, *lattice.shape). Displacement
and force maps likewise have their components first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..jit import kernel
from .raster import sample
from .region import Window

SAFE_MOVE = 0.4
"""While no control point moves more than this share of the spacing along any axis, a warp cannot fold."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """A regular lattice F0 whose control point i lies at `origin` + i * `spacing`, in cells."""

    origin: tuple[float, ...]
    spacing: float
    shape: tuple[int, ...]

    @classmethod
    def over(cls, window: Window, spacing: float) -> Self:
        """The smallest lattice, centred on `window`, that gives each cell its 4 ** ndim neighbours."""
        shape = tuple(int((side.stop - 1 - side.start) / spacing) + 4 for side in window)
        sides = zip(window, shape, strict=True)
        return cls(tuple((s.start + s.stop - 1 - (n - 1) * spacing) / 2 for s, n in sides), spacing, shape)

    def zeros(self) -> np.ndarray:
        """The q of no deformation."""
        return np.zeros((len(self.shape), *self.shape))

    def points(self, q: np.ndarray | float = 0.0) -> np.ndarray:
        """The control points F0 + q, with shape (*shape, ndim)."""
        return np.moveaxis(np.indices(self.shape) * self.spacing + q, 0, -1) + self.origin

    def limited(self, q: np.ndarray, longest: float = np.inf) -> np.ndarray:
        """`q`, with each move shortened that could fold the warp, or exceeds `longest` along an axis."""
        limit = min(SAFE_MOVE * self.spacing, longest)
        return q * (limit / np.maximum(np.abs(q).max(axis=0), limit))

    def weights(self, points: np.ndarray) -> np.ndarray:
        """dD/dq: how much each of (n, ndim) `points` follows each control point, with shape (n, *shape)."""
        out = np.ones(len(points))
        for axis in range(len(self.shape)):
            out = np.einsum("n...,nm->n...m", out, self._basis(axis, points[:, axis]))
        return out

    def warp(self, q: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Eq. 1: the deformed positions D(q; x) of (n, ndim) `points`."""
        return points + self.weights(points).reshape(len(points), -1) @ q.reshape(len(q), -1).T

    def displacement(self, q: np.ndarray, window: Window) -> np.ndarray:
        """D(q; x) - x at every cell of `window`."""
        return _separable(q, self._bases(window))

    def splat(self, maps: np.ndarray, window: Window) -> np.ndarray:
        """The transpose of `displacement`: it turns dE/dx at the cells of `window` into dE/dq (Eq. 10)."""
        return _separable(maps, [basis.T for basis in self._bases(window)])

    def _bases(self, window: Window) -> list[np.ndarray]:
        return [self._basis(axis, np.arange(side.start, side.stop)) for axis, side in enumerate(window)]

    def _basis(self, axis: int, positions: np.ndarray) -> np.ndarray:
        return _spline((positions - self.origin[axis]) / self.spacing, self.shape[axis])


def displaced(values: np.ndarray, displacement: np.ndarray) -> np.ndarray:
    """A 2D or 3D map read at x + `displacement`(x): linear between cells, and constant past its edge."""
    shape = (1,) * (3 - values.ndim) + values.shape
    moves = np.ascontiguousarray(displacement, np.float32).reshape(-1, *shape)
    return _displaced(np.ascontiguousarray(values, np.float32).reshape(shape), moves).reshape(values.shape)


def _separable(maps: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Apply one matrix along each axis but the first, in the precision of `maps`."""
    shape = [len(maps), *(len(matrix) for matrix in matrices)]
    out = maps.reshape(-1, maps.shape[-1]) @ matrices[-1].T.astype(maps.dtype)
    after = shape[-1]
    for matrix in matrices[-2::-1]:
        out = matrix.astype(maps.dtype) @ out.reshape(-1, matrix.shape[1], after)
        after *= len(matrix)
    return out.reshape(shape)


@kernel
def _spline(positions: np.ndarray, count: int) -> np.ndarray:
    """B_0 to B_3 of Eq. 1, as one curve centred on each of `count` control points."""
    out = np.zeros((len(positions), count))
    for i in range(len(positions)):
        cell = int(np.floor(positions[i]))
        for j in range(max(cell - 1, 0), min(cell + 3, count)):
            u = abs(positions[i] - j)
            out[i, j] = (3 * u**3 - 6 * u**2 + 4) / 6 if u < 1 else (2 - u) ** 3 / 6
    return out


@kernel
def _displaced(values: np.ndarray, moves: np.ndarray) -> np.ndarray:
    nz, ny, nx = values.shape
    out = np.empty(values.shape, np.float32)
    plane, down, across = values[0], moves[-2], moves[-1]
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                row, column = y + down[z, y, x], x + across[z, y, x]
                if nz == 1:
                    out[z, y, x] = sample(plane, row, column)
                    continue
                depth = min(max(z + moves[0, z, y, x], 0.0), nz - 1.0)
                below = min(int(depth), nz - 2)
                near = sample(values[below], row, column)
                out[z, y, x] = near + (depth - below) * (sample(values[below + 1], row, column) - near)
    return out
