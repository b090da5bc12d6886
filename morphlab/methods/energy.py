"""An energy term on the cells of a distance map, and its gradient (MetaMorphs section 3.3).

Each term is a mean over some cells x of a cost that depends on where x goes. Its `force` is minus the
derivative with respect to each cell's position, at no deformation. `Lattice.splat` does the rest of the
chain rule, so dE/dq is `-lattice.splat(term.force, term.window)`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..jit import kernel
from ..shapes.ffd import displaced
from ..shapes.region import Window


@dataclass(frozen=True, eq=False)
class Energy:
    """The mean over cells of (`fixed`(x) - `moving`(D(x))) ** 2, or of `moving`(D(x)) if there is no `fixed`.

    The first compares two distance maps (Eqs. 5, 6 and 8). The second is Eq. 9, with -log P(I) for `moving`.

    Attributes
    ----------
    weight
        The term's factor in Eq. 10.
    window
        Where its maps lie on the view.
    cells
        How much each cell counts, from 0 to 1. Their sum is the paper's V.
    sense
        With -1 the moving map is the model's own, and is read at x - dD(x). That is the same difference,
        taken at the cells where the model arrives and not at those that it leaves.
    size
        What the sum is divided by, if not V.
    """

    weight: float
    window: Window
    cells: np.ndarray
    moving: np.ndarray
    fixed: np.ndarray | None = None
    sense: int = 1
    size: float | None = None

    def energy(self, displacement: np.ndarray | None = None) -> float:
        """The term, unweighted, once each cell has moved by `displacement`."""
        if displacement is not None:
            return replace(self, moving=displaced(self.moving, self.sense * displacement)).energy()
        return float(self.cost.sum(dtype=float) / self.divisor)

    @property
    def divisor(self) -> float:
        return max(float(self.cells.sum()) if self.size is None else self.size, 1.0)

    @property
    def cost(self) -> np.ndarray:
        """What each cell adds to the sum."""
        return self.cells * (self.moving if self.fixed is None else (self.fixed - self.moving) ** 2)

    @property
    def force(self) -> np.ndarray:
        """Unweighted, with shape (ndim, *cells.shape)."""
        return pooled([replace(self, weight=1.0)], self.cells.shape)[:-1]


def pooled(terms: Iterable[Energy], shape: tuple[int, ...]) -> np.ndarray:
    """The weighted sum of the terms' forces along each axis, then of how fast they change with a move."""
    solid = (1,) * (3 - len(shape)) + shape
    out = np.zeros((len(shape) + 1, *solid), np.float32)
    for term in terms:
        if term.weight:
            maps = (term.cells, term.moving, term.moving if term.fixed is None else term.fixed)
            cells, moving, fixed = (np.ascontiguousarray(m, np.float32).reshape(solid) for m in maps)
            _add(out, term.weight / term.divisor, cells, moving, fixed, term.fixed is not None, term.sense)
    return out.reshape(-1, *shape)


@kernel
def _add(
    out: np.ndarray,
    weight: float,
    cells: np.ndarray,
    moving: np.ndarray,
    fixed: np.ndarray,
    squared: bool,
    sense: int,
) -> None:
    nz, ny, nx = cells.shape
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if cells[z, y, x] == 0:
                    continue
                share = weight * cells[z, y, x]
                dz = (moving[min(z + 1, nz - 1), y, x] - moving[max(z - 1, 0), y, x]) / 2
                dy = (moving[z, min(y + 1, ny - 1), x] - moving[z, max(y - 1, 0), x]) / 2
                dx = (moving[z, y, min(x + 1, nx - 1)] - moving[z, y, max(x - 1, 0)]) / 2
                pull = sense * share * (2 * (fixed[z, y, x] - moving[z, y, x]) if squared else -1.0)
                if nz > 1:
                    out[0, z, y, x] += pull * dz
                out[-3, z, y, x] += pull * dy
                out[-2, z, y, x] += pull * dx
                out[-1, z, y, x] += abs(share) * (2.0 if squared else abs(dz) + abs(dy) + abs(dx))
