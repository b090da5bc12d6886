"""The default ROI prediction in a volume: from a seed or an outline in one slice to the whole solid."""

import numpy as np

from ...features.density import kernel_density, quantise
from ...features.edges import blur
from ...features.view import LEVELS, Scene, View
from ...shapes.components import fill_holes, pieces_under
from ...shapes.distance import redistance
from ...shapes.prompt import Prompt
from ...shapes.region import Field, Region, whole
from ..prediction import ROI, Guide, Prediction
from .appearance import Grey, typical
from .contest import contest
from .refine import fine_frame, refine
from .survey import Estimate, survey, widest


def guide(scene: Scene, prompt: Prompt, planar: Prediction) -> Guide:
    """A `found` seed is the object in one slice or more. `prompt.rivals` holds other objects' voxels."""
    return SolidGuide(scene, prompt, planar)


class Votes:
    """The solids that were compared."""

    present, finished = 1.0, False

    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate
        self.unbounded = bool(estimate.open_sides.any())  # no end to the object was found

    def confidence(self, found: Region) -> float:
        """The share of the votes that went to solids with a Dice of 0.7 or more with `found`."""
        voters = [voter for voter in self._estimate.voters if voter[2] > 1e-3]
        cells = {frame: frame.region_from_image(found) for frame in {voter[0] for voter in voters}}
        alike = (
            share for frame, solid, share in voters if cells[frame].dice(Region(solid, (0, 0, 0))) >= 0.7
        )
        return min(sum(alike, 0.0), 1.0)

    def alternatives(self) -> list[tuple[list[np.ndarray], float]]:
        return []


class SolidGuide:
    """Predicts the ROI once. After that it changes only to give way to other objects."""

    def __init__(self, scene: Scene, prompt: Prompt, planar: Prediction) -> None:
        z, section = widest(prompt.seed)
        if prompt.found:
            grey = Grey(scene, z, section)
            estimate = survey(grey, prompt)
        else:
            grey, estimate = contest(scene, prompt, planar)
        frame = fine_frame(grey, estimate, np.rint([z, *section.centre]))
        values = blur(grey.read(frame), 0.3)
        probability, level = refine(grey, estimate, frame, values)
        low, high = (typical(values.ravel(), share) for share in (0.002, 0.998))
        values = np.clip((values - low) * np.float32((LEVELS - 1) / (high - low or 1)), 0, LEVELS - 1)
        self.view, self.ranking = View(values[..., None], frame), Votes(estimate)

        under = frame.region_from_image(prompt.seed).within(whole(frame.shape))
        inside = fill_holes(pieces_under(level > 0, under, least=0))
        level = np.where(inside, np.maximum(level, np.float32(0.01)), np.minimum(level, np.float32(-0.01)))
        # Past the view, the map falls, so that the object ends where the volume does.
        self.start = Field(redistance(np.pad(level, 1, constant_values=-1)), (-1, -1, -1))
        density = kernel_density(quantise(values[inside]), 2.0)
        self._roi = ROI(
            Region.of(inside), Region.empty(3), Field(probability, (0, 0, 0)), density, self.start
        )

    def predict(self, model: Region, rivals: Region | None = None) -> ROI:
        roi = self._roi
        if rivals is not None and rivals.overlap(roi.region):
            taken = rivals.within(self.start.window)
            level = np.where(taken, np.minimum(self.start.values, np.float32(-0.5)), roi.distance.values)
            distance = Field(redistance(level), self.start.corner)
            self._roi = ROI(distance.positive(), roi.background, roi.probability, roi.density, distance)
        return self._roi
