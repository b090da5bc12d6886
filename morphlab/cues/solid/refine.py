"""Place a coarse boundary on a fine grid, by the statistics on either side of it."""

import numpy as np

from ..edges import blur
from ..view import Frame
from .appearance import Grey, compressed, posterior, typical
from .survey import Estimate

SIDE = 64  # an object this many voxels across, or fewer, is seen voxel by voxel
Q = dict(fi=0.5, loc=0.5, lw=2.5, a=0.5, fb=0.7, clip=4, margin=2.5, pw=0.7, ss=4)


def refine(
    grey: Grey, coarse: Estimate, anchor: np.ndarray
) -> tuple[Frame, np.ndarray, np.ndarray, np.ndarray]:
    """A frame round the object and, on it, the image, the object's probability and a map positive inside."""
    spacing, box = grey.scene.spacing, coarse.box(Q["margin"])
    size = ((box[1] - box[0]) * spacing).prod() ** (1 / 3)
    step = min(max((size / SIDE) ** Q["pw"], spacing.min()), coarse.frame.step[0] * spacing[0])
    frame = grey.frame(anchor, step, box)
    values, prior = blur(grey.read(frame), Q["fi"]), coarse.on(frame, coarse.distance)
    inside, outside = prior > 0, (prior < -0.7) & (prior > -3)
    overall = 2 * posterior(compressed(values, inside, outside), inside, outside) - 1

    # An object has different neighbours on different sides, so its level is also compared with theirs nearby.
    rough, d = grey.read(coarse.frame), coarse.distance
    own, other = (
        coarse.on(frame, blur(rough * cells, Q["lw"]) / (blur(cells, Q["lw"]) + np.float32(1e-9)))
        for cells in (d > 0.3, (d < -0.5) & (d > -2.5))
    )
    noise, gap = 1.5 * typical(np.abs(values - own)[inside]) + 1e-3, own - other
    local = np.clip(
        (4 * values - 2 * (own + other)) * gap / (gap * gap + np.float32(Q["ss"] * noise**2)), -1, 1
    )

    evidence = (1 - Q["loc"]) * overall + Q["loc"] * local
    level = blur(evidence + Q["a"] * np.clip(prior, -Q["clip"], Q["clip"]), Q["fb"])
    return frame, values, (evidence + 1) / 2, level
