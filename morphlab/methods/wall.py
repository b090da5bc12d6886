"""A wall as two coupled deformable contours, which never cross: the endocardium and the epicardium.

Both are radii along the same rays from the cavity's middle. Each takes AVM's semi-implicit step (Eqs. 12
and 13) towards its own ROI, and a third energy resists quick changes in the thickness between them.
"""

import numpy as np

RAYS = 96
DIRECTIONS = np.stack([np.sin(ANGLES := np.arange(RAYS) * 2 * np.pi / RAYS), np.cos(ANGLES)])
TENSION, RIGIDITY, COUPLING = 0.05, 1.0, 0.3
THINNEST = 0.02  # cells; where the wall is open, as at the outflow tract, the two run side by side
STEPS = 4


def deformed(cavity: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inner and the outer radii, from those of the two ROIs. The rays are the last axis."""
    bend = 2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(RAYS))  # the second difference, as a spectrum
    stiffness = 1 + TENSION * bend + RIGIDITY * bend**2
    inner, outer = (np.broadcast_to(r.mean(axis=-1, keepdims=True), r.shape) for r in (cavity, outside))
    for _ in range(STEPS):
        inner, outer = inner + 0.9 * (cavity - inner), outer + 0.9 * (outside - outer)
        # The sum and the difference of the two are independent, and the coupling acts on the difference.
        middle = np.fft.irfft(np.fft.rfft((inner + outer) / 2) / stiffness)
        thickness = np.fft.irfft(np.fft.rfft(outer - inner) / (stiffness + COUPLING * bend))
        inner = np.maximum(middle - np.maximum(thickness, THINNEST) / 2, 0) * cavity.any(
            axis=-1, keepdims=True
        )
        outer = np.maximum(middle + thickness / 2, inner + THINNEST)
    return inner, outer
