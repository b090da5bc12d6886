"""The four data terms of MetaMorphs (Eqs. 5, 6, 8 and 9) and their gradients (section 3.3).

Each term is a mean over some cells x of a cost that depends on where x goes. Its `force` is minus the
derivative with respect to each cell's position, at no deformation. `Lattice.splat` does the rest of the
chain rule, so dE/dq is `-lattice.splat(term.force, term.window)`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cues.edges import gradient
from ..shapes.ffd import displaced
from ..shapes.region import Window


@dataclass(frozen=True, eq=False)
class Term:
    """The mean of `moving`(D(x)) over cells: Eq. 9, where `moving` is -log P(I).

    Attributes
    ----------
    weight
        The term's factor in Eq. 10.
    window
        Where its maps lie on the view.
    cells
        How much each cell counts, from 0 to 1. Their sum is the paper's V.
    """

    weight: float
    window: Window
    cells: np.ndarray
    moving: np.ndarray

    def energy(self, displacement: np.ndarray | None = None) -> float:
        """The term, unweighted, once each cell has moved by `displacement`."""
        return float((self._share * self._cost(displacement)).sum(dtype=float))

    @property
    def force(self) -> np.ndarray:
        """Unweighted, with shape (ndim, *cells.shape)."""
        return -self._share * self._slope

    @property
    def curvature(self) -> np.ndarray:
        """About how fast the force changes as each cell moves. It sets the step."""
        return self._share * np.abs(self._slope).sum(axis=0)

    def _cost(self, displacement: np.ndarray | None) -> np.ndarray:
        return self.moving if displacement is None else displaced(self.moving, displacement)

    @cached_property
    def _share(self) -> np.ndarray:
        return self.cells / np.float32(max(self.cells.sum(), 1))

    @cached_property
    def _slope(self) -> np.ndarray:
        return gradient(self.moving)


@dataclass(frozen=True, eq=False)
class Match(Term):
    """The mean of (`fixed`(x) - `moving`(D(x))) ** 2, for two distance maps: Eqs. 5, 6 and 8.

    With a `sense` of -1 the moving map is the model's own, and is read at x - dD(x). That is the same
    difference, taken at the cells where the model arrives and not at those that it leaves.
    """

    fixed: np.ndarray | float = 0.0
    sense: int = 1

    @property
    def force(self) -> np.ndarray:
        return 2 * self.sense * self._share * (self.fixed - self.moving) * self._slope

    @property
    def curvature(self) -> np.ndarray:
        return 2 * self._share

    def _cost(self, displacement: np.ndarray | None) -> np.ndarray:
        return (self.fixed - super()._cost(None if displacement is None else self.sense * displacement)) ** 2
