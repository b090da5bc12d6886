"""The Active Volume Model in a plane: the compound model of section 2.3, outer contours less their holes."""

from typing import Any

import numpy as np

from ..roi.prediction import ROI, Guide, Ranking
from ..shapes.components import fill_holes, piece_under
from ..shapes.contour import area, normals, respace
from ..shapes.distance import distance_map
from ..shapes.raster import fill, outline, trace
from ..shapes.region import Field, Region, union
from .avm_step import Forces, Holes
from .curve import advance

POINT_SPACING = 1.5  # cells between a contour's points


class Contours:
    def __init__(self, forces: Forces, holes: Holes, guide: Guide) -> None:
        self.forces, self.holes, self.guide, self.view = forces, holes, guide, guide.view
        contours = trace(guide.start)
        least = -holes.fraction * sum(max(area(contour), 0) for contour in contours)
        self._set([respace(c, POINT_SPACING) for c in contours if not least < area(c) < 0])
        self._roi: ROI | None = None

    def _set(self, contours: list[np.ndarray]) -> None:
        self._contours = [contour for contour in contours if len(contour)]
        self._interior = fill(self._contours, self.view.shape)

    def step(self, rivals: Region | None) -> None:
        """Steps 1 to 4 of section 2.1."""
        if not self._interior.size:
            return
        roi = self._roi = self.guide.predict(self._interior, rivals)
        if not roi.region.size:
            self._set([])
            return
        forces, moved = self.forces, []
        for contour in self._contours:
            target = roi.distance if area(contour) > 0 else self._hole_roi(contour, roi, rivals)
            if target is not None:
                move = forces.move(forces.state(self._interior, roi, target), contour, normals(contour))
                moved.append(
                    advance(contour, move, forces.tension, forces.rigidity, POINT_SPACING, *self.view.shape)
                )
        self._set(moved)
        for hole in self.holes.found(self._interior, roi):
            near = distance_map(hole)
            ring = Region(near.values > -1, near.corner)
            if ring.overlap(self._interior) == ring.size:  # a dent that the model has yet to leave is no hole
                self._set([*self._contours, respace(outline(hole)[0][::-1].copy(), POINT_SPACING)])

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

    @property
    def ranking(self) -> Ranking | None:
        return self.guide.ranking

    def interior(self) -> Region:
        return self._interior

    def boundary(self) -> list[np.ndarray]:
        return self._contours

    def panels(self) -> dict[str, Any]:
        return self.forces.panels(self._interior, self._roi or self.guide.predict(self._interior))
