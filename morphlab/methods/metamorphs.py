"""MetaMorphs: Huang, Metaxas and Chen, CVPR 2004."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from ..cues.bayes import Bayes
from ..cues.edges import edge_distance, edge_map
from ..cues.roi import ROI, Guide, Prediction
from ..cues.view import Scene
from ..errors import InputError
from ..evolution import Method, Model
from ..shapes.distance import redistance
from ..shapes.ffd import Lattice, displaced
from ..shapes.prompt import Prompt
from ..shapes.raster import trace
from ..shapes.region import Field, Region, Window, corner_of, widened
from .metamorphs_energy import Match, Term

FINEST_LATTICE = 2.5  # cells between control points
BAND = 1.5  # the narrow band fades out at this distance from the boundary, in cells
FLOOR = 0.05  # added to the probability map, whose peak is about 1, so that its logarithm is bounded
C0, C1 = 0.2, 10


@dataclass(frozen=True, kw_only=True)
class MetaMorphs(Method):
    interior_weight: float = 1.0
    boundary_weight: float = 2.0
    roi_weight: float = 1.0
    likelihood_weight: float = 1.2
    intensity_weight: float | None = None
    lattice_spacing: float = 0.125
    step: float = 1.0
    max_move: float = 4.0
    balloon: Literal["model", "image"] = "model"
    edge_smoothing: float = 1.5
    edge_threshold: float = 0.2
    roi: Prediction = Bayes(rule="image-mean")

    positive = ("patience", "lattice_spacing", "step", "max_move")
    solid = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.roi, Prediction):
            raise InputError(f"roi must be ml.Candidates() or ml.Bayes(), not {self.roi!r}")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        return cls(tolerance=0.05, patience=4).replace(changes)

    def start(self, scene: Scene, prompt: Prompt) -> Model:
        return _Morph(self, self.roi.guide(scene, prompt))


def edge_confidence(edges: np.ndarray, roi: ROI) -> float:
    """C_e of section 4, which has no formula there. Ours falls with the share of edge cells in the ROI."""
    if not roi.region.size:
        return C0
    deep = _within(roi.distance, roi.region.window) > 2
    return C0 / (1 + C1 * float(edges[roi.region.window][deep].sum()) / max(int(deep.sum()), 1))


class _Morph:
    """The model is its signed distance map, over its own window and the margin that a step may need."""

    def __init__(self, settings: MetaMorphs, guide: Guide) -> None:
        self.settings, self.guide, self.view, self.ranking = settings, guide, guide.view, guide.ranking
        self._edges = edge_map(self.view.grey, settings.edge_smoothing, settings.edge_threshold)
        self._shape_image = Field(edge_distance(self._edges), (0,) * self._edges.ndim)
        self._set(guide.start)
        self._roi = guide.predict(self._interior) if self._interior.size else None
        self._k = settings.intensity_weight
        if self._k is None:
            self._k = 1 / edge_confidence(self._edges, self._roi) if self._roi else 1.0
        self._lattice = self._new_lattice()
        self._q = self._lattice.zeros()

    def _set(self, level: Field) -> None:
        """Step 5: the model becomes the part of the view where `level` is positive."""
        outside = ~Region(np.broadcast_to(True, self.view.shape), (0,) * level.values.ndim).within(
            level.window
        )
        level = Field(np.where(outside, np.minimum(level.values, -0.5), level.values), level.corner)
        self._interior = level.positive()
        window = widened(self._interior.window, int(self.settings.max_move + BAND) + 1)
        self._phi = Field(redistance(_within(level, window)), corner_of(window))

    def _new_lattice(self) -> Lattice:
        spacing = self.settings.lattice_spacing * self._interior.size ** (1 / len(self.view.shape))
        return Lattice.over(self._phi.window, max(spacing, FINEST_LATTICE))

    def terms(self, roi: ROI) -> dict[str, Term]:
        s, k, phi, window = self.settings, self._k, self._phi.values, self._phi.window
        inside, band = np.clip(phi + 0.5, 0, 1), np.maximum(1 - np.abs(phi) / BAND, 0)
        shape_image = _within(self._shape_image, window)

        def balloon(weight: float, target: np.ndarray) -> Match:
            if s.balloon == "image":
                return Match(weight, window, inside, target, fixed=phi)
            return Match(weight, window, inside, phi, fixed=target, sense=-1)

        surprise = -np.log(_within(roi.probability, window) + np.float32(FLOOR))
        return {
            "interior": balloon(s.interior_weight, shape_image),
            "boundary": Match(s.boundary_weight, window, band, shape_image),
            "roi": balloon(k * s.roi_weight, _within(roi.distance, window)),
            "likelihood": Term(k * s.likelihood_weight, window, band, surprise),
        }

    def step(self, rivals: Region | None) -> None:
        if not self._interior.size:
            return
        phi, window = self._phi.values, self._phi.window
        roi = self._roi = self.guide.predict(self._interior, rivals)
        if not roi.region.size:
            self._set(Field(-np.ones_like(phi), self._phi.corner))
            return
        pooled = np.zeros((phi.ndim + 1, *phi.shape), np.float32)
        for term in self.terms(roi).values():
            if term.weight:
                pooled[:-1] += term.weight * term.force
                pooled[-1] += term.weight * term.curvature
        self._lattice = self._new_lattice()
        pooled = self._lattice.splat(pooled, window)
        q = self.settings.step * pooled[:-1] / (pooled[-1] + np.float32(1e-3 * pooled[-1].max() + 1e-20))
        q *= self.settings.max_move / np.maximum(np.abs(q).max(axis=0), self.settings.max_move)
        self._q = self._lattice.limited(q)
        moved = displaced(phi, self._lattice.displacement(-self._q, window))
        if rivals is not None:
            np.minimum(moved, -0.5, out=moved, where=rivals.within(window))
        self._set(Field(moved, self._phi.corner))

    def interior(self) -> Region:
        return self._interior

    def boundary(self) -> list[np.ndarray] | Field:
        return trace(self._phi) if len(self.view.shape) == 2 else self._phi

    def panels(self) -> dict[str, Any]:
        panels = {"edges": self._edges, "shape image": self._shape_image.values, "distance": self._phi}
        panels["lattice"] = self._lattice.points(self._q)
        if self._roi is not None and self._roi.region.size:
            panels |= {"roi": self._roi, "terms": self.terms(self._roi)}
        return panels


def _within(field: Field, window: Window) -> np.ndarray:
    """A map over another window. Past its own, it repeats its edge."""
    values = field.values
    for axis, (side, first) in enumerate(zip(window, field.corner, strict=True)):
        start, stop = side.start - first, side.stop - first
        if start >= 0 and stop <= values.shape[axis]:
            values = values[(slice(None),) * axis + (slice(start, stop),)]
        else:
            values = values.take(np.arange(start, stop), axis, mode="clip")
    return values
