"""The Active Volume Model: Shen, Zhu, Huang, Huang, Metaxas and Axel, MICCAI 2008."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from ..errors import InputError
from ..evolution import Method, Model
from ..features.edges import edge_distance, edge_map, edge_strength, gradient
from ..features.view import Scene
from ..jit import kernel
from ..roi.bayes import Bayes
from ..roi.learnt import Candidates
from ..roi.prediction import ROI, Guide, Prediction, Ranking
from ..shapes.components import components, fill_holes, piece_under
from ..shapes.contour import area, normals, respace
from ..shapes.distance import distance_map
from ..shapes.prompt import Prompt
from ..shapes.raster import fill, outline, sample, trace
from ..shapes.region import Field, Region, corner_of, union, widened
from .avm_surface import Surface
from .curve import advance

PUBLISHED_WEIGHT = 30.0  # Table 1's k and k_ext
POINT_SPACING = 1.5  # cells between a contour's points


@dataclass(frozen=True, kw_only=True)
class AVM(Method):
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
    max_move
        The farthest that a point moves in a step, in cells.
    gradient_term
        Which form of Eq. 4 to use: the gradient "magnitude", the edge "distance", "both" or "none".
    edge_smoothing
        Sigma of the Gaussian before the gradient, in cells.
    roi
        How the ROI is predicted: `Candidates()` or `Bayes()`.
    hole_fraction, hole_patience
        Section 2.3: background pixels become a hole once they have covered this share of the model for
        this many steps. A share of 1 allows no holes.
    """

    tension: float = 0.05
    rigidity: float = 0.2
    step: float = 0.8
    image_weight: float = PUBLISHED_WEIGHT
    region_weight: float = PUBLISHED_WEIGHT
    max_move: float = 2.0
    gradient_term: Literal["magnitude", "distance", "both", "none"] = "magnitude"
    edge_smoothing: float = 1.0
    roi: Prediction = field(default_factory=Candidates)
    hole_fraction: float = 0.25
    hole_patience: int = 1
    tolerance: float = 0.08
    patience: int = 2

    positive = ("patience", "step", "max_move", "hole_patience")
    solid = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.roi, Prediction):
            raise InputError(f"roi must be ml.Candidates() or ml.Bayes(), not {self.roi!r}")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Table 1's weights and the Bayesian decision rule. The paper gives no alpha, beta or gamma."""
        published = cls(
            tension=0.05,
            rigidity=0.2,
            region_weight=PUBLISHED_WEIGHT,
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

    @property
    def gain(self) -> float:
        """Cells moved in a step for a unit of E_g's force. E_R's gain is `region_weight` times as much."""
        return self.step * self.image_weight / PUBLISHED_WEIGHT / (1 + self.region_weight)

    @property
    def reads_marks(self) -> bool:
        return self.roi.reads_marks

    def start(self, scene: Scene, prompt: Prompt) -> Model:
        guide = self.roi.guide(scene, prompt)
        if len(scene.shape) == 3:
            return Surface(self, guide, *gradient_force(guide.view.grey, self))
        return _Contours(self, guide)


def gradient_force(grey: np.ndarray, settings: AVM) -> tuple[np.ndarray, dict[str, Any]]:
    """Minus the gradient of Eq. 4's F_g, scaled to about 1 at a strong edge, and the maps it came from."""
    force, panels = np.zeros((grey.ndim, *grey.shape), np.float32), {}
    if settings.gradient_term in ("magnitude", "both"):
        pull = gradient(edge_strength(grey, settings.edge_smoothing))
        force += pull / (np.abs(pull).max() or 1)
    if settings.gradient_term in ("distance", "both"):
        edges = edge_map(grey, settings.edge_smoothing)
        panels = {"edges": edges, "shape image": (distance := edge_distance(edges))}
        force -= gradient(distance) * np.minimum(distance / settings.max_move, 1)
    return force, panels


class _Contours:
    """The compound model of section 2.3: outer contours, less the hole models that they have spawned."""

    def __init__(self, settings: AVM, guide: Guide) -> None:
        self.settings, self.guide, self.view = settings, guide, guide.view
        self._force, self._panels = gradient_force(self.view.grey, settings)
        contours = trace(guide.start)
        least = -settings.hole_fraction * sum(max(area(contour), 0) for contour in contours)
        self._set([respace(c, POINT_SPACING) for c in contours if not least < area(c) < 0])
        self._roi: ROI | None = None
        self._suspects: list[Region] = []  # the background inside the model, at each of the last few steps

    def _set(self, contours: list[np.ndarray]) -> None:
        self._contours = [contour for contour in contours if len(contour)]
        self._interior = fill(self._contours, self.view.shape)

    def step(self, rivals: Region | None) -> None:
        if not self._interior.size:
            return
        roi = self._roi = self.guide.predict(self._interior, rivals)
        if not roi.region.size:
            self._set([])
            return
        moved = []
        for contour in self._contours:
            target = roi.distance if area(contour) > 0 else self._hole_roi(contour, roi, rivals)
            if target is not None:
                moved.append(self._deformed(contour, target))
        self._set(moved)
        if roi.background.size >= self.settings.hole_fraction * self._interior.size:
            self._spawn_holes(roi)
        else:
            self._suspects = []

    def _deformed(self, contour: np.ndarray, roi: Field) -> np.ndarray:
        s = self.settings
        top, left = roi.corner
        move = _external(
            contour, roi.values, top, left, self._force, s.gain, s.gain * s.region_weight, s.max_move
        )
        return advance(
            contour, move, s.step * s.tension, s.step * s.rigidity, POINT_SPACING, *self.view.shape
        )

    def _hole_roi(self, contour: np.ndarray, roi: ROI, rivals: Region | None) -> Field | None:
        """A hole model's own ROI is the background that it covers. The map is positive in the object."""
        empty = union([roi.background] if rivals is None else [roi.background, rivals])
        if not empty.size:
            return None
        hole = piece_under(empty.mask, fill([contour[::-1].copy()], self.view.shape).within(empty.window))
        if not hole.any():
            return None
        distance = distance_map(Region.of(fill_holes(hole), empty.corner), margin=4)
        return Field(-distance.values, distance.corner)

    def _spawn_holes(self, roi: ROI) -> None:
        self._suspects = [*self._suspects, roi.background][-self.settings.hole_patience :]
        if len(self._suspects) < self.settings.hole_patience or not self._interior.size:
            return
        window = widened(self._interior.window, 1)
        inside = self._interior.within(window)
        labels, sizes = components(np.all([inside, *(s.within(window) for s in self._suspects)], axis=0))
        for label in np.flatnonzero(sizes >= max(self.settings.hole_fraction * self._interior.size, 9)):
            hole = Region.of(fill_holes(labels == label), corner_of(window))
            near = distance_map(hole)
            ring = Region(near.values > -1, near.corner)
            if ring.overlap(self._interior) == ring.size:  # a dent that the model has yet to leave is no hole
                self._set([*self._contours, respace(outline(hole)[0][::-1].copy(), POINT_SPACING)])

    @property
    def ranking(self) -> Ranking | None:
        return self.guide.ranking

    def interior(self) -> Region:
        return self._interior

    def boundary(self) -> list[np.ndarray]:
        return self._contours

    def panels(self) -> dict[str, Any]:
        return {"roi": self._roi or self.guide.predict(self._interior), **self._panels}


@kernel
def _external(
    contour: np.ndarray,
    roi: np.ndarray,
    top: int,
    left: int,
    force: np.ndarray,
    edge_gain: float,
    region_gain: float,
    limit: float,
) -> np.ndarray:
    """The move that E_g and E_R ask of each point.

    Eq. 8 is zero on the contour, but its gradient is not: it is the ROI's distance along the normal.
    """
    move = normals(contour)
    for i in range(len(contour)):
        y, x = contour[i, 0], contour[i, 1]
        edge = sample(force[0], y, x) * move[i, 0] + sample(force[1], y, x) * move[i, 1]
        along = min(max(edge_gain * edge + region_gain * sample(roi, y - top, x - left), -limit), limit)
        move[i, 0], move[i, 1] = along * move[i, 0], along * move[i, 1]
    return move
