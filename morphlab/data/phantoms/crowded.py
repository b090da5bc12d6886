"""MR volumes whose object touches neighbours of its own brightness. `rng` varies anatomy and contrast."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from ...features.view import resample
from .phantom import Phantom, assemble, mottle, rician

Points = list[tuple[float, float, float, float]]  # z, y, x and a radius, in mm

# From the atrium's centre: z towards the head, y towards the back, x towards the patient's left.
VEINS: list[Points] = [
    [(10, 4, -20, 10), (18, 3, -42, 8), (32, -2, -66, 5), (50, -5, -85, 2)],
    [(-6, 8, -18, 9), (-10, 18, -40, 7), (-20, 30, -62, 4), (-30, 40, -80, 2)],
    [(14, 4, 16, 10), (26, 6, 38, 7), (42, 4, 60, 4), (55, 0, 80, 2)],
    [(0, 8, 18, 9), (0, 18, 40, 6), (-8, 32, 60, 4), (-20, 42, 78, 2)],
]
APPENDAGE: Points = [(8, -6, 20, 10), (18, -18, 36, 8), (16, -34, 42, 4)]
VENTRICLE: Points = [(-12, -10, 14, 15), (-19, -20, 23, 16), (-30, -36, 36, 24), (-50, -68, 62, 11)]
OUTFLOW: Points = [(-28, -36, 28, 13), (-10, -36, 6, 11)]
NEIGHBOURS: list[Points] = [
    [(-10, -36, 6, 11), (2, -35, -3, 17), (25, -38, -12, 14), (60, -32, -10, 14), (80, 0, 8, 13)],  # aorta
    [(80, 25, 18, 12), (20, 40, 22, 12), (-85, 36, 12, 11)],  # descending aorta
    [(-80, -8, -32, 12), (-32, -22, -36, 22), (-12, -28, -40, 21), (20, -18, -38, 10), (85, -18, -34, 9)],
    [(-36, -40, -25, 19), (-46, -68, 10, 21), (-5, -68, 14, 14), (30, -48, 22, 13), (44, -16, 18, 12)],
    [(30, 5, -75, 6), (37, -4, -30, 11), (43, -12, 14, 11), (48, 14, 40, 10), (30, 30, 62, 5)],  # arteries
]


def left_atrium_mr(*, noise: float = 14, rng: int = 0) -> Phantom:
    """Whole-heart MR of 104 x 120 x 120 voxels of 1.4 mm, in which all blood is bright.

    The truth is the left atrium with its appendage and the veins' stumps. It opens into the ventricle, and
    walls of a voxel or two part it from the aorta, the right atrium and the pulmonary arteries.
    """
    random = np.random.default_rng(rng)
    shape, middle = (104, 120, 120), np.array([54, 72, 58])
    z, y, x = (
        (axis - c) * np.float32(1.4 / random.uniform(0.9, 1.15)) + 2.2 * _waves(random, shape, 16)
        for axis, c in zip(np.indices(shape, np.float32), middle.tolist(), strict=True)
    )

    def tube(points: Points) -> np.ndarray:
        """About the signed distance to a chain of cones, negative inside."""
        nearest = np.full(shape, np.inf, np.float32)
        for a, b in pairwise((points + random.normal(0, (1.5, 1.5, 1.5, 0.7), (len(points), 4))).tolist()):
            dz, dy, dx, dr = (q - p for p, q in zip(a, b, strict=True))
            u, v, w = z - a[0], y - a[1], x - a[2]
            t = np.clip((u * dz + v * dy + w * dx) / (dz**2 + dy**2 + dx**2), 0, 1)
            gap = np.sqrt((u - t * dz) ** 2 + (v - t * dy) ** 2 + (w - t * dx) ** 2)
            np.minimum(nearest, gap - a[3] - t * dr, out=nearest)
        return nearest

    body = (np.sqrt((z / 28) ** 2 + (y / 21) ** 2 + (x / 32) ** 2) - 1) * 25
    veins, appendage, ventricle = np.min([tube(v) for v in VEINS], axis=0), tube(APPENDAGE), tube(VENTRICLE)
    valve = -0.48 * z - 0.66 * y + 0.58 * x - 31  # the distance past the mitral plane
    atrium = np.min([body, veins, appendage, np.maximum(ventricle, valve)], axis=0)
    left = np.min([atrium, ventricle, tube(OUTFLOW)], axis=0)
    aorta, *others = (tube(points) for points in NEIGHBOURS)
    wall = np.maximum(random.uniform(1.4, 2.6) + 0.8 * _waves(random, shape, 7), 0.3)

    muscle, blood = random.uniform(65, 105), 200.0
    clean = np.clip(muscle + 28 * _waves(random, shape, 3), 20, None)
    clean[(np.abs(x - 5) > 52 + 0.35 * np.maximum(-y, 0)) | ((y > 24) & (np.abs(x - 8) > 32))] = 14
    clean[(ventricle < 9) & (valve > 0)] = muscle
    for vessel in (*others, aorta):
        clean[vessel < 2] = muscle
        clean[vessel < 0] = blood * random.uniform(0.8, 1.08)
    clean[((atrium < wall) | ((left < 7) & (valve > 4) & (aorta > 0))) & (clean > muscle)] = muscle
    clean[left < 0] = (blood * (1 - np.clip(body / 90, 0, 0.5) * (valve < 0)))[left < 0]
    leaflets = (
        (np.abs(valve - 1 + ventricle / 3) < 0.8) & (ventricle < 0) & (ventricle > -random.uniform(3, 14))
    )
    clean[leaflets] = (blood + muscle) / 2
    clean[(ventricle < 0) & (valve > 16) & (_waves(random, shape, 3) > 1.1)] = muscle
    gain = np.exp(0.05 * _waves(random, shape, 6) - y / 400)
    values = rician(random, ndimage.gaussian_filter(clean * gain, 0.8), noise)
    truth = (atrium < 0) & ((body < 11) | (appendage < 0) | (ventricle < 0))
    return assemble(values, truth, middle + np.array([0, 2, -3]), 6, dims=("z", "y", "x"), spacing=1.4)


def sarcoma_mr(*, noise: float = 5, rng: int = 0) -> Phantom:
    """T1 MR of a thigh, 36 x 176 x 176 voxels of 6 x 1.1 x 1.1 mm, with a mass nearly as dark as muscle."""
    random = np.random.default_rng(rng)
    shape, spacing = (108, 176, 176), np.array([2, 1.1, 1.1])  # each slice is the mean of three
    z, y, x = (
        (axis - n / 2) * step + 2 * _waves(random, shape, (18, 14, 14))
        for axis, n, step in zip(np.indices(shape, np.float32), shape, spacing.tolist(), strict=True)
    )
    ry, rx, long, cy, cx, contrast = random.uniform((18, 18, 1, 10, -25, 0.9), (38, 38, 2, 34, 25, 1.45))
    reach = np.sqrt((z / (long * (ry + rx) / 2)) ** 2 + ((y - cy) / ry) ** 2 + ((x - cx) / rx) ** 2)
    reach += 0.05 * _waves(random, shape, (5, 8, 8))
    push = 0.8 / np.maximum(reach, 1) ** 2  # the mass shoulders the muscles aside
    v, u = y - push * (y - cy), x - push * (x - cx)
    bellies = np.sort([np.hypot(v - a, u - b) for a, b in random.uniform(-65, 65, (12, 2)).tolist()], axis=0)
    septa = bellies[1] - bellies[0] < 1 + 1.6 * _waves(random, shape, (14, 10, 10))
    streaks = np.maximum(_waves(random, shape, (10, 1.5, 1.5)) - 0.8, 0)
    clean = np.where(septa, 220, 80 + random.uniform(15, 60) * streaks)
    girth, bone = np.hypot(v, u) - 0.05 * z, np.hypot(y + 34, x)
    clean = np.select(
        [girth > 82, girth > random.uniform(55, 72), bone < 8, bone < 14], [0, 240, 220, 15], clean
    )
    truth = (reach < 1) & (bone > 14) & (girth < 79)
    rim = (reach < 1.07) & (bone > 14) & (girth < 79) & (_waves(random, shape, 10) > random.uniform(-0.5, 1))
    clean[rim] = 190
    clean[truth] = (80 * contrast * (1 + random.uniform(0.03, 0.12) * _waves(random, shape, (3, 5, 5))))[
        truth
    ]
    clean = ndimage.gaussian_filter(clean * np.exp(0.08 * _waves(random, shape, 45)), (0, 0.7, 0.7))
    clean, share = (a.reshape(-1, 3, *shape[1:]).mean(axis=1) for a in (clean, truth))
    center = np.argwhere(share > 0.5).mean(axis=0) + np.array([0, 2, -3])
    return assemble(
        rician(random, clean, noise), share > 0.5, center, 8, dims=("z", "y", "x"), spacing=(6, 1.1, 1.1)
    )


def _waves(
    random: np.random.Generator, shape: tuple[int, ...], grain: float | tuple[float, ...]
) -> np.ndarray:
    """As `mottle`, but drawn on a coarse grid, which is much quicker for a wide grain."""
    step = np.broadcast_to(grain, 3) / 1.5
    coarse = mottle(random, tuple(np.ceil(np.array(shape) / step).astype(int) + 2), 1.5)
    return resample(coarse, (0, 0, 0), 1 / step, shape)
