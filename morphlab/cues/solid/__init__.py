"""The default ROI prediction in a volume: from an object's outline in one slice to the whole solid."""

import numpy as np

from ...shapes.components import fill_holes
from ...shapes.distance import redistance
from ...shapes.prompt import Prompt
from ...shapes.region import Field, Region, whole
from ..density import kernel_density, quantise
from ..edges import blur
from ..roi import ROI, Guide
from ..view import LEVELS, Scene, View
from .appearance import Grey, typical
from .look import pieces_under
from .refine import fine_frame, refine
from .survey import Estimate, survey


def guide(scene: Scene, prompt: Prompt) -> Guide:
    """`prompt.seed` is the object in one slice or more. `prompt.exclude` holds other objects' voxels."""
    return SolidGuide(scene, prompt)


class Votes:
    """The solids that were compared."""

    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate
        self.unbounded = bool(estimate.open_sides.any())  # no end to the object was found

    def confidence(self, found: Region) -> float:
        """The share of the votes that went to solids with a Dice of 0.7 or more with `found`."""
        e = self._estimate
        cells = e.frame.region_from_image(found)
        return min(float(e.shares @ [cells.dice(Region(solid, (0, 0, 0))) >= 0.7 for solid in e.solids]), 1.0)

    def alternatives(self) -> list[tuple[list[np.ndarray], float]]:
        return []


class SolidGuide:
    """Predicts the ROI once. After that it changes only to give way to other objects."""

    def __init__(self, scene: Scene, prompt: Prompt) -> None:
        seed = prompt.seed
        widest = int(seed.mask.sum(axis=(1, 2)).argmax())
        section = Region.of(seed.mask[widest], seed.corner[1:])
        centre = np.array([widest + seed.corner[0], *section.centre])
        radius = max(float(np.sqrt(section.size * scene.spacing[1:].prod() / np.pi)), 2 * scene.spacing.min())
        grey = Grey(scene, int(centre[0]), section)
        estimate = survey(grey, prompt, centre, radius)
        frame = fine_frame(grey, estimate, np.rint(centre))
        values = blur(grey.read(frame), 0.3)
        probability, level = refine(grey, estimate, frame, values)
        low, high = (typical(values.ravel(), share) for share in (0.002, 0.998))
        values = np.clip((values - low) * np.float32((LEVELS - 1) / (high - low or 1)), 0, LEVELS - 1)
        self.view, self.ranking = View(values[..., None], frame), Votes(estimate)

        under = frame.region_from_image(seed).within(whole(frame.shape))
        inside = fill_holes(pieces_under(level > 0, under))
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
