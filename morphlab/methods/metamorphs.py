"""MetaMorphs: Huang, Metaxas and Chen, CVPR 2004."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from ..errors import InputError
from ..evolution import Model
from ..features.edges import blur
from ..features.view import Scene
from ..roi.bayes import Bayes
from ..roi.prediction import ROI, Guide, Ranking
from ..shapes.distance import redistance
from ..shapes.ffd import Lattice, displaced
from ..shapes.prompt import Prompt
from ..shapes.raster import trace
from ..shapes.region import Field, Region, corner_of, whole, widened
from . import terms
from .costs import BAND, Match
from .energy import Energy, pooled
from .guided import Guided
from .state import Edges, State

FINEST_LATTICE = 2.5  # cells between control points
# Each of these halves C_e: a ratio of gradients, a share of edge cells in the ROI, and a share unexplained.
ROUGH, CLUTTER, UNEXPLAINED = 0.02, 0.02, 0.02
LEAST_CONFIDENCE = 0.04
HALF_STEP = 0.25  # the sum of the weights at which a step is halved


@dataclass(frozen=True, kw_only=True)
class MetaMorphs(Guided):
    """MetaMorphs, in 2D or 3D. `MetaMorphs()` has our defaults, and `MetaMorphs.paper()` is as published.

    The model is a signed distance map that a lattice of B-splines warps, down the gradient of four terms
    (Eq. 10). A weight of 0 switches its term off.

    Parameters
    ----------
    interior_weight
        Of Eq. 5, which matches the model's distance map to the edges': a two-way balloon.
    boundary_weight
        a, of Eq. 6, which draws the boundary to the nearest edge.
    roi_weight
        Of Eq. 8, which matches the model's distance map to the ROI's.
    likelihood_weight
        b, of Eq. 9, which keeps the boundary on likely intensities. Above 1, it holds it a cell inside.
    intensity_weight
        k, which multiplies the last two. None takes 1 / C_e, from the edges in and round the ROI.
    lattice_spacing
        The stiffness: the distance between control points, over the side of a square or cube of the
        model's size.
    start_smoothing
        Sigma, in lattice spacings, of a Gaussian that rounds the first model, so that all its finer detail
        has to come from the warp.
    step
        Lambda, as a share of the way to each control point's own minimum.
    max_move
        The farthest that a control point moves in a step, in cells. It also stays within 0.4 spacings.
    balloon
        Whose distance map the gradients of Eqs. 5 and 8 follow. The "image"'s, as printed, carries a model
        that starts off the object's middle to the nearest edge, where it collapses.
    edge_smoothing, edge_threshold
        Canny's sigma, in cells, and his upper threshold, as a share of the strongest gradients.
    """

    interior_weight: float = 1.0
    boundary_weight: float = 1.2
    roi_weight: float = 2.0
    likelihood_weight: float = 0.05
    intensity_weight: float | None = 40.0
    lattice_spacing: float = 0.125
    start_smoothing: float = 0.5
    step: float = 1.0
    max_move: float = 4.0
    balloon: Literal["model", "image"] = "model"
    edge_smoothing: float = 1.0
    edge_threshold: float = 0.1
    tolerance: float = 0.1
    patience: int = 2

    positive = ("patience", "lattice_spacing", "step", "max_move")
    own_terms = ("interior", "boundary", "roi", "likelihood")

    def __post_init__(self) -> None:
        super().__post_init__()
        k = self.intensity_weight
        if k is not None and (wanted := self._wanted("intensity_weight", float, k)):
            raise InputError(f"MetaMorphs's intensity_weight must be None or {wanted}, not {k!r}")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """k = 1 / C_e, a and b above 1, and the ROI of section 3.2.1. The paper gives no other number."""
        published = cls(
            interior_weight=1.0,
            boundary_weight=1.2,
            roi_weight=1.0,
            likelihood_weight=1.2,
            intensity_weight=None,
            lattice_spacing=0.2,
            start_smoothing=0.0,
            step=1.0,
            max_move=4.0,
            edge_smoothing=1.5,
            edge_threshold=0.2,
            roi=Bayes(rule="image-mean"),
            max_iterations=200,
            tolerance=0.05,
            patience=4,
        )
        return published.replace(changes)

    def start(self, scene: Scene, prompt: Prompt) -> Model:
        settings = self.replace(start_smoothing=0.0) if prompt.found else self  # it has been deformed before
        return Morph(settings, self.roi.guide(scene, prompt))


def edge_confidence(edges: Edges, roi: ROI, model: Region) -> float:
    """C_e of section 4, which has no formula there.

    Ours is 1 for an even ROI that edges enclose. It falls with gradients and edges inside, and where the
    edges cannot lead to the ROI: at its boundary's gaps, and from a model that starts outside it.
    """
    # The prediction's window ends at no edge, so leave its border out.
    window = widened(widened(roi.probability.window, -2), 0, edges.view.shape)
    depth, slope = roi.distance.over(window), np.sqrt(edges.strength[window])
    deep, rim = slope[depth > 4], slope[(np.abs(depth) < 1) & (slope > 0)]
    if not deep.size:
        return 1.0
    rough = np.median(deep) / (np.median(rim) if rim.size else np.sqrt(edges.strength.max()) or 1)
    clutter, gaps = edges.map[window][depth > 2].mean(), edges.distance[window][np.abs(depth) < 1] > 3
    unexplained = gaps.sum() / max(gaps.size, 1) + model.without(roi.region).size / model.size
    return max(
        float(1 / (1 + rough / ROUGH + clutter / CLUTTER + unexplained / UNEXPLAINED)), LEAST_CONFIDENCE
    )


class Morph:
    """The model is its signed distance map, over its own window and the margin that a step may need."""

    def __init__(self, settings: MetaMorphs, guide: Guide) -> None:
        self.settings, self.guide, self.view = settings, guide, guide.view
        self._edges = Edges(self.view, settings.edge_smoothing, settings.edge_threshold)
        self._set(self._rounded(guide.start))
        self._roi = guide.predict(self._interior) if self._interior.size else None
        self._k, self._weighed = settings.intensity_weight or 0.0, 0
        if self._roi is not None and self._roi.region.size:
            self._weigh(self._roi)
        self._lattice = Lattice.over(self._phi.window, self._spacing(self._interior.size))
        self._q = self._lattice.zeros()

    def _weigh(self, roi: ROI) -> None:
        """k = 1 / C_e. The ROI reaches only so far past the model, so k is taken anew as that grows."""
        if self.settings.intensity_weight is None and self._interior.size > 1.5 * self._weighed:
            self._k, self._weighed = (
                1 / edge_confidence(self._edges, roi, self._interior),
                self._interior.size,
            )

    def _spacing(self, size: int) -> float:
        return max(self.settings.lattice_spacing * size ** (1 / len(self.view.shape)), FINEST_LATTICE)

    def _rounded(self, start: Field) -> Field:
        """A smoother shape of the same size."""
        size = int(np.count_nonzero(start.values > 0))
        if not self.settings.start_smoothing or not 0 < size < start.values.size:
            return start
        level = blur(start.values, round(self.settings.start_smoothing * self._spacing(size), 1))
        return Field(level - np.partition(level.ravel(), -size - 1)[-size - 1], start.corner)

    def _set(self, level: Field) -> None:
        """Step 5: the model becomes the part of the view where `level` is positive."""
        if widened(level.window, 0, self.view.shape) != level.window:
            seen = Region(np.broadcast_to(True, self.view.shape), corner_of(whole(self.view.shape)))
            cut = np.where(seen.within(level.window), level.values, np.minimum(level.values, -0.5))
            level = Field(cut, level.corner)
        self._interior = level.positive()
        window = widened(self._interior.window, int(self.settings.max_move + BAND) + 1)
        self._phi = Field(redistance(level.over(window)), corner_of(window))

    def state(self) -> State:
        assert self._roi is not None
        phi = self._phi
        return State(phi.window, self._edges, self._roi, self._roi.distance, lambda: phi)

    def energies(self) -> dict[str, Energy]:
        """Eqs. 5, 6, 8 and 9, with their weights in Eq. 10; and the user's terms."""
        s, k, state = self.settings, self._k, self.state()
        weights = {
            terms.interior: s.interior_weight,
            terms.boundary: s.boundary_weight,
            terms.roi: k * s.roi_weight,
            terms.likelihood: k * s.likelihood_weight,
        }
        costs = {function.__name__: (function(state), weight) for function, weight in weights.items()}
        if s.balloon == "image":
            costs |= {n: (replace(c, printed=True), w) for n, (c, w) in costs.items() if isinstance(c, Match)}
        costs |= {term.name: (term(state), term.weight * max(sum(weights.values()), 1)) for term in s.terms}
        return {name: cost.energy(state, weight) for name, (cost, weight) in costs.items()}

    def step(self, rivals: Region | None) -> None:
        """Steps 1 to 5 of section 4."""
        if not self._interior.size:
            return
        s, phi, window = self.settings, self._phi.values, self._phi.window
        roi = self._roi = self.guide.predict(self._interior, rivals)
        if not roi.region.size:
            self._set(Field(-np.ones_like(phi), self._phi.corner))
            return
        self._weigh(roi)
        lattice = self._lattice = Lattice.over(window, self._spacing(self._interior.size))
        energies = self.energies().values()
        sums = lattice.splat(pooled(energies, phi.shape), window)
        force, stiffness, weight = sums[:-1], sums[-1], sum(energy.weight for energy in energies)
        # Dividing by the stiffness cancels the weights' common factor, so the step's length restores it.
        q = (
            s.step
            * weight
            / (weight + HALF_STEP)
            * force
            / (stiffness + np.float32(1e-3 * stiffness.max() + 1e-20))
        )
        self._q = lattice.limited(q, s.max_move)
        moved = displaced(phi, lattice.displacement(-self._q, window))
        if rivals is not None:
            np.minimum(moved, -0.5, out=moved, where=rivals.within(window))
        self._set(Field(moved, self._phi.corner))

    @property
    def ranking(self) -> Ranking | None:
        return self.guide.ranking

    def interior(self) -> Region:
        return self._interior

    def boundary(self) -> list[np.ndarray] | Field:
        return trace(self._phi) if len(self.view.shape) == 2 else self._phi

    def panels(self) -> dict[str, Any]:
        panels = {"edges": self._edges.map, "shape image": self._edges.distance, "distance": self._phi}
        panels |= {"lattice": self._lattice.points(self._q), "k": self._k}
        if self._roi is not None and self._roi.region.size:
            panels |= {"roi": self._roi, "terms": self.energies()}
        return panels
