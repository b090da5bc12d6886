"""A closed surface round a seed, from edges alone. A rim too faint to see in one plane adds up over many."""

import numpy as np

from ...features.edges import blur, edge_strength
from ...shapes.region import Field, Region
from .appearance import Grey, compressed, typical
from .rays import RADII, Rays
from .survey import BALL, OUTWARD

# Cells to the expected radius, and radii in view: first round the seed, then round what that found.
LOOKS = ((9, 3.0), (12, 2.2))


def enclosure(grey: Grey, seed: np.ndarray, radius: float) -> Region:
    """The voxels inside the stiff surface that edges follow best, round a ball of `radius` at `seed`."""
    spacing, centre, reach = grey.scene.spacing, seed.astype(float), 2 * radius
    for cells, radii in LOOKS:
        step = reach / cells
        frame = grey.frame(centre, step, centre + OUTWARD * radii * reach / spacing)
        axes = np.ix_(*(np.arange(n) - c for n, c in zip(frame.shape, frame.from_image(seed), strict=True)))
        away = np.sqrt(sum(axis * axis for axis in axes)) * step / radius
        inside, outside = away <= max(0.8, step / radius), (away > 1.5) & (away < 4)
        tones = blur(compressed(grey.read(frame), inside, outside), 0.6)
        slope, rays = np.sqrt(edge_strength(tones, 0)), Rays(frame.shape, frame.from_image(centre), cells)
        # The share of the gradient that lies along the ray, so that a strong edge beyond does not outbid it.
        rise = np.abs(np.gradient(rays.read(tones), axis=2)) / (np.gradient(RADII) * cells)
        edge = rise / (np.maximum(rays.read(slope, beyond=1e3), rise) + 2 * typical(slope[away < 3]) + 1e-6)
        solid = rays.enclosed(rays.read((away < 0.9).astype(np.float32)) - edge, stiffness=0.02)
        found = Region.of(solid)
        centre, reach = frame.to_image(found.centre), (found.size / BALL) ** (1 / 3) * step
    return frame.region_to_image(Field(blur(solid, 0.7) - np.float32(0.5), (0, 0, 0)), grey.scene.shape)
