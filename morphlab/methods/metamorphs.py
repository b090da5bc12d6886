"""MetaMorphs: Huang, Metaxas and Chen, CVPR 2004."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from ..errors import InputError
from ..evolution import Method, Model
from ..features.edges import blur, edge_distance, edge_map
from ..features.view import Scene
from ..roi.bayes import Bayes
from ..roi.learnt import Candidates
from ..roi.prediction import ROI, Guide, Prediction, Ranking
from ..shapes.distance import redistance
from ..shapes.ffd import Lattice, displaced
from ..shapes.prompt import Prompt
from ..shapes.raster import trace
from ..shapes.region import Field, Region, Window, corner_of, whole, widened
from .metamorphs_energy import Term, pooled

FINEST_LATTICE = 2.5  # cells between control points
BAND = 1.5  # the narrow band fades out at this distance from the boundary, in cells
FLOOR = 0.5  # added to the probability map, whose peak is about 1, so that its logarithm is bounded
CLEAN_CONFIDENCE = 0.03  # C_e of an ROI with no edge inside it
CLUTTER = 0.1  # the share of edge cells in the ROI that halves C_e


@dataclass(frozen=True, kw_only=True)
class MetaMorphs(Method):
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
        k, which multiplies the last two. None takes 1 / C_e, from the edges inside the first ROI.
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
    roi
        How the ROI is predicted: `Candidates()` or `Bayes()`.
    """

    interior_weight: float = 1.0
    boundary_weight: float = 1.2
    roi_weight: float = 2.0
    likelihood_weight: float = 0.05
    intensity_weight: float | None = None
    lattice_spacing: float = 0.125
    start_smoothing: float = 0.5
    step: float = 1.0
    max_move: float = 4.0
    balloon: Literal["model", "image"] = "model"
    edge_smoothing: float = 1.0
    edge_threshold: float = 0.1
    roi: Prediction = field(default_factory=Candidates)
    tolerance: float = 0.1
    patience: int = 2

    positive = ("patience", "lattice_spacing", "step", "max_move")
    solid = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.roi, Prediction):
            raise InputError(f"roi must be ml.Candidates() or ml.Bayes(), not {self.roi!r}")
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

    @property
    def reads_marks(self) -> bool:
        return self.roi.reads_marks

    def start(self, scene: Scene, prompt: Prompt) -> Model:
        settings = self.replace(start_smoothing=0.0) if prompt.found else self  # it has been deformed before
        return _Morph(settings, self.roi.guide(scene, prompt))


def edge_confidence(edges: np.ndarray, roi: ROI) -> float:
    """C_e of section 4, which has no formula there. Ours falls with the share of edge cells in the ROI."""
    if not roi.region.size:
        return CLEAN_CONFIDENCE
    deep = _within(roi.distance, roi.region.window) > 2
    share = float(edges[roi.region.window][deep].mean()) if deep.any() else 0.0
    return CLEAN_CONFIDENCE / (1 + share / CLUTTER)


class _Morph:
    """The model is its signed distance map, over its own window and the margin that a step may need."""

    def __init__(self, settings: MetaMorphs, guide: Guide) -> None:
        self.settings, self.guide, self.view = settings, guide, guide.view
        self._edges = edge_map(self.view.grey, settings.edge_smoothing, settings.edge_threshold)
        self._shape_image = Field(edge_distance(self._edges), (0,) * self._edges.ndim)
        self._set(self._rounded(guide.start))
        self._roi = guide.predict(self._interior) if self._interior.size else None
        self._k = 1.0 if self._roi is None else 1 / edge_confidence(self._edges, self._roi)
        if settings.intensity_weight is not None:
            self._k = settings.intensity_weight
        self._lattice = Lattice.over(self._phi.window, self._spacing(self._interior.size))
        self._q = self._lattice.zeros()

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
        self._phi = Field(redistance(_within(level, window)), corner_of(window))

    def terms(self, roi: ROI) -> dict[str, Term]:
        """Eqs. 5, 6, 8 and 9, with their weights in Eq. 10."""
        s, k, phi, window = self.settings, self._k, self._phi.values, self._phi.window
        # The interior fades out a cell past the boundary: a model one cell thick has no slope of its own.
        inside = np.minimum(np.maximum((phi + 1) / 2, 0), 1)
        band = np.maximum(1 - np.abs(phi) / BAND, 0)
        shape_image = _within(self._shape_image, window)

        def balloon(weight: float, target: np.ndarray) -> Term:
            if s.balloon == "image":
                return Term(weight, window, inside, target, fixed=phi)
            return Term(weight, window, inside, phi, fixed=target, sense=-1)

        surprise = np.log((1 + FLOOR) / (_within(roi.probability, window) + FLOOR))
        return {
            "interior": balloon(s.interior_weight, shape_image),
            "boundary": Term(s.boundary_weight, window, band, shape_image, fixed=np.zeros_like(phi)),
            "roi": balloon(k * s.roi_weight, _within(roi.distance, window)),
            "likelihood": Term(k * s.likelihood_weight, window, band, surprise),
        }

    def step(self, rivals: Region | None) -> None:
        """Steps 1 to 5 of section 4."""
        if not self._interior.size:
            return
        s, phi, window = self.settings, self._phi.values, self._phi.window
        roi = self._roi = self.guide.predict(self._interior, rivals)
        if not roi.region.size:
            self._set(Field(-np.ones_like(phi), self._phi.corner))
            return
        lattice = self._lattice = Lattice.over(window, self._spacing(self._interior.size))
        sums = lattice.splat(pooled(self.terms(roi).values(), phi.shape), window)
        force, stiffness = sums[:-1], sums[-1]
        q = s.step * force / (stiffness + np.float32(1e-3 * stiffness.max() + 1e-20))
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
        panels = {"edges": self._edges, "shape image": self._shape_image.values, "distance": self._phi}
        panels |= {"lattice": self._lattice.points(self._q), "k": self._k}
        if self._roi is not None and self._roi.region.size:
            panels |= {"roi": self._roi, "terms": self.terms(self._roi)}
        return panels


def _within(source: Field, window: Window) -> np.ndarray:
    """A map over another window. Past its own, it repeats its edge."""
    values = source.values
    for axis, (side, first) in enumerate(zip(window, source.corner, strict=True)):
        start, stop = side.start - first, side.stop - first
        if start >= 0 and stop <= values.shape[axis]:
            values = values[(slice(None),) * axis + (slice(start, stop),)]
        else:
            values = values.take(np.arange(start, stop), axis, mode="clip")
    return values
