"""The GVF snake: Xu and Prince, IEEE Transactions on Image Processing, 1998."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..errors import InputError
from ..features.edges import edge_strength, gradient
from ..features.gvf import diffused_flow, gradient_vector_flow
from .snake import Spline, saturated


@dataclass(frozen=True, kw_only=True)
class GVF(Spline):
    """A snake whose image force is the gradient vector flow of the edge map.

    It has the settings of `Spline`, and four more. Xu and Prince's snake must enclose the object's middle
    from the start. So that small seeds work, the defaults add a balloon and let it pass weak edges.

    Parameters
    ----------
    regularisation
        Mu: how much the field is smoothed. Noisy images want more.
    edge_contrast
        The step in grey level, out of 255, at which the edge map f is one half. With 0, f is
        |grad(G * I)| over its peak.
    weak_flow
        The length of flow that pulls with half of `image_weight`. With 0, only its direction counts.
    flow_iterations
        How many steps the field diffuses for. With 0 it reaches its steady state, in which strong edges
        swamp weak ones from farther away.
    """

    regularisation: float = 0.1
    edge_contrast: float = 16.0
    weak_flow: float = 0.15
    flow_iterations: int = 0
    tension: float = 0.05
    rigidity: float = 0.1
    edge_smoothing: float = 2.0

    positive = (*Spline.positive, "regularisation")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.flow_iterations and self.regularisation > 0.25:
            raise InputError(
                f"the flow's iteration diverges with a regularisation of {self.regularisation}; "
                "use 0.25 or less, or flow_iterations=0"
            )

    @classmethod
    def table1(cls, **changes: Any) -> Self:
        """The settings in Table 1 of the AVM paper. They have no balloon, so the seed must be large.

        The table leaves out the 80 iterations of the field, which are the default of the program it ran.
        """
        published = cls(
            tension=0.05,
            rigidity=0.0,
            step=1.0,
            image_weight=0.6,
            balloon=0.0,
            regularisation=0.1,
            edge_smoothing=5.0,
            edge_contrast=0.0,
            weak_flow=0.0,
            flow_iterations=80,
            tolerance=0.03,
        )
        return published.replace(changes)

    def force(self, grey: np.ndarray) -> np.ndarray:
        """The flow of the edge map."""
        strength = edge_strength(grey, self.edge_smoothing)
        if self.edge_contrast:
            # A step of height h, smoothed, has a slope of 0.4 h / sigma.
            half = 0.4 * self.edge_contrast / np.hypot(self.edge_smoothing, 0.8)
            edges = strength / (strength + np.float32(half * half))
        else:
            edges = np.sqrt(strength / (strength.max() or 1))
        if self.flow_iterations:
            flow = diffused_flow(gradient(edges), self.regularisation, self.flow_iterations)
        else:
            flow = gradient_vector_flow(edges, self.regularisation)
        return saturated(flow, self.weak_flow + 1e-10)
