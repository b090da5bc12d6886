"""What AVM's contours and its surface share: the external force (Eqs. 2 and 9), and the search for holes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..roi.prediction import ROI
from ..shapes.components import components, fill_holes
from ..shapes.distance import distance_map
from ..shapes.region import Field, Region, corner_of, widened
from .state import Edges, State
from .terms import Function

MARGIN = 4  # cells round the model that a term sees


@dataclass(frozen=True, eq=False)
class Forces:
    """`terms` has each function with its gain: the move in one step, in cells, for a unit of force."""

    terms: Mapping[str, tuple[Function, float]]
    edges: Edges
    max_move: float
    tension: float
    rigidity: float

    def state(self, interior: Region, roi: ROI, target: Field | None = None) -> State:
        window = widened(interior.window, MARGIN)
        return State(window, self.edges, roi, target or roi.distance, lambda: distance_map(interior, MARGIN))

    def move(self, state: State, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        along = np.zeros(len(points), np.float32)
        for function, gain in self.terms.values():
            along += np.float32(gain) * function(state).pull(state, points, normals)
        return normals * np.minimum(np.maximum(along, -self.max_move), self.max_move)[:, None]

    def panels(self, interior: Region, roi: ROI) -> dict[str, Any]:
        panels: dict[str, Any] = {"roi": roi}
        if "edge_distance" in self.terms:
            panels |= {"edges": self.edges.map, "shape image": self.edges.distance}
        if interior.size and roi.region.size:
            state = self.state(interior, roi)
            panels["terms"] = {name: f(state).energy(state, gain) for name, (f, gain) in self.terms.items()}
        return panels


@dataclass
class Holes:
    """Section 2.3: background that covers `fraction` of the model for `patience` steps becomes a hole."""

    fraction: float
    patience: int
    _suspects: list[Region] = field(default_factory=list)

    def found(self, interior: Region, roi: ROI) -> list[Region]:
        least = max(self.fraction * interior.size, 3**interior.mask.ndim)
        if not interior.size or roi.background.size < least:
            self._suspects = []
            return []
        self._suspects = [*self._suspects, roi.background][-self.patience :]
        if len(self._suspects) < self.patience:
            return []
        window = widened(interior.window, 1)
        labels, sizes = components(np.all([r.within(window) for r in (interior, *self._suspects)], axis=0))
        return [Region.of(fill_holes(labels == k), corner_of(window)) for k in np.flatnonzero(sizes >= least)]
