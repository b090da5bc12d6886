"""Place a coarse boundary on a fine grid, by the statistics on either side of it."""

import numpy as np

from ...features.edges import blur
from ...features.view import Frame
from .appearance import Grey, compressed, posterior, typical
from .survey import Estimate

SIDE = 64  # a box this many voxels across, or fewer, is seen voxel by voxel
WORN = 0.25  # coarse cells that blurring and voting take off a solid, where its contrast is poor
NEARBY = 1.5  # sigma of the local means, in coarse cells


def fine_frame(grey: Grey, coarse: Estimate, anchor: np.ndarray) -> Frame:
    """A frame round the object. Larger objects get more cells, but fewer for each voxel."""
    spacing, box = grey.scene.spacing, coarse.box(2.5)
    step = max((grey.size(box) / SIDE) ** 0.7, spacing.min())
    return grey.frame(anchor, min(step, coarse.cell(grey)), box)


def refine(grey: Grey, coarse: Estimate, frame: Frame, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Given the image on `frame`, the object's probability and a map that is positive inside it."""
    prior = coarse.on(frame, coarse.distance)
    inside, outside = prior > 0, (prior < -0.7) & (prior > -3)
    overall = 2 * posterior(compressed(values, inside, outside), inside, outside) - 1

    # An object has other neighbours on each side, so a cell is also compared with the two means near it.
    rough, depth = grey.read(coarse.frame), coarse.distance
    own, other = (
        coarse.on(frame, blur(rough * cells, NEARBY) / (blur(cells, NEARBY) + np.float32(1e-9)))
        for cells in (depth > 0, (depth < -0.6) & (depth > -2.6))
    )
    noise, gap = np.float32(1.5 * typical(np.abs(values - own)[inside]) + 1e-3), own - other
    local = np.clip((4 * values - 2 * (own + other)) * gap / (gap * gap + (2 * noise) ** 2), -1, 1)
    # Where the contrast is clear, the local rule decides alone: it has no bias to the narrower class.
    clear = gap * gap / (gap * gap + (10 * noise) ** 2)
    evidence = overall + (1 + clear) / 2 * (local - overall)
    return (evidence + 1) / 2, blur(evidence + np.clip(prior + WORN * (1 - clear), -4, 4) / 2, 0.5)
