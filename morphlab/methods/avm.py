"""The Active Volume Model: Shen, Zhu, Huang, Huang, Metaxas and Axel, MICCAI 2008."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from ..evolution import Model
from ..features.view import Scene
from ..roi.bayes import Bayes
from ..roi.learnt import Candidates
from ..shapes.prompt import Prompt
from . import terms
from .avm_contours import Contours
from .avm_step import Forces, Holes
from .avm_surface import Surface
from .guided import Guided
from .state import Edges

PUBLISHED_WEIGHT = 30.0  # Table 1's k and k_ext
FORMS = {
    "magnitude": [terms.gradient],
    "distance": [terms.edge_distance],
    "both": [terms.gradient, terms.edge_distance],
    "none": [],
}


@dataclass(frozen=True, kw_only=True)
class AVM(Guided):
    """The Active Volume Model. `AVM()` has our defaults, and `AVM.paper()` is the model as published.

    Parameters
    ----------
    tension, rigidity
        Alpha and beta of Eq. 1: the resistance to stretching and to bending.
    step
        1 / gamma of Eqs. 12 and 13.
    image_weight, region_weight
        k and k_ext of Eq. 2. Raw forces diverge, so each is normalised: at k = 30 and a step of 1, a point
        near the ROI's boundary moves about all the way to it.
    gradient_weight
        Of E_g, whose unit the paper does not give. At 1 and k_ext = 30, a strong edge near the model pulls
        about as hard as half a cell's distance from the ROI.
    max_move
        The farthest that a point moves in a step, in cells.
    gradient_term
        Which form of Eq. 4 to use: the gradient "magnitude", the edge "distance", "both" or "none".
    edge_smoothing
        Sigma of the Gaussian before the gradient, in cells.
    hole_fraction, hole_patience
        Section 2.3: background pixels become a hole once they have covered this share of the model for
        this many steps. A share of 1 allows no holes.
    """

    tension: float = 0.05
    rigidity: float = 0.2
    step: float = 0.8
    image_weight: float = PUBLISHED_WEIGHT
    region_weight: float = PUBLISHED_WEIGHT
    gradient_weight: float = 0.125
    max_move: float = 2.0
    gradient_term: Literal["magnitude", "distance", "both", "none"] = "magnitude"
    edge_smoothing: float = 1.0
    hole_fraction: float = 0.25
    hole_patience: int = 1
    tolerance: float = 0.08
    patience: int = 2

    positive = ("patience", "step", "max_move", "hole_patience")
    own_terms = ("gradient", "region")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Table 1's weights and the Bayesian decision rule. The paper gives no alpha, beta or gamma."""
        published = cls(
            tension=0.05,
            rigidity=0.2,
            region_weight=PUBLISHED_WEIGHT,
            gradient_weight=1.0,
            roi=Bayes(),
            hole_fraction=0.1,
            hole_patience=3,
            max_iterations=200,
            tolerance=0.05,
            patience=4,
        )
        return published.replace(changes)

    @classmethod
    def blood_pool(cls, **changes: Any) -> Self:
        """The defaults, but leaving out papillary muscles and whatever else looks like the background."""
        return cls(roi=Candidates(inclusions=False), hole_fraction=0.005).replace(changes)

    def start(self, scene: Scene, prompt: Prompt) -> Model:
        guide = self.roi.guide(scene, prompt)
        gain = self.step * self.image_weight / PUBLISHED_WEIGHT
        # Eq. 2, divided by its larger weight, so that no weight makes a step overshoot.
        largest = max(self.region_weight, PUBLISHED_WEIGHT * self.gradient_weight) or 1
        weighted = [(f, PUBLISHED_WEIGHT * self.gradient_weight / largest) for f in FORMS[self.gradient_term]]
        weighted.append((terms.region, self.region_weight / largest))
        gains = {f.__name__: (f, gain * weight) for f, weight in weighted if weight}
        gains |= {term.name: (term, gain * term.weight) for term in self.terms}
        edges = Edges(guide.view, self.edge_smoothing)
        forces = Forces(gains, edges, self.max_move, self.step * self.tension, self.step * self.rigidity)
        return (Surface if len(scene.shape) == 3 else Contours)(
            forces, Holes(self.hole_fraction, self.hole_patience), guide
        )
