"""The GVF snake: Xu and Prince, IEEE Transactions on Image Processing, 1998."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..cues.edges import edge_strength
from ..cues.gvf import gradient_vector_flow
from .snake import Spline, saturated


@dataclass(frozen=True, kw_only=True)
class GVF(Spline):
    """A snake whose image force is the gradient vector flow of the edge map.

    It has the settings of `Spline`, and one more.

    Parameters
    ----------
    regularisation
        Mu: how much the field is smoothed. Noisy images want more.
    """

    regularisation: float = 0.1
    image_weight: float = 0.6
    balloon: float = 0.4

    positive = (*Spline.positive, "regularisation")

    @classmethod
    def table1(cls, **changes: Any) -> Self:
        """The settings in Table 1 of the AVM paper. They have no balloon, so the seed must be large."""
        published = cls(
            tension=0.05,
            rigidity=0.0,
            step=1.0,
            image_weight=0.6,
            balloon=0.0,
            regularisation=0.1,
            edge_smoothing=5.0,
        )
        return published.replace(changes)

    def force(self, grey: np.ndarray) -> np.ndarray:
        """The direction of the flow, for the edge map f = |grad(G * I)| scaled to a peak of 1."""
        edges = np.sqrt(edge_strength(grey, self.edge_smoothing))
        return saturated(gradient_vector_flow(edges / (edges.max() or 1), self.regularisation), 1e-10)
