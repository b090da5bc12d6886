"""A schematic chest in millimetres, from which the MR and CT phantoms are drawn.

The left ventricle's long axis is the z axis, with the base at z = 0 and the cavity's apex at z = -LENGTH.
y runs from front to back, and x from the patient's right to the left.
"""

from enum import IntEnum

import numpy as np

LENGTH = 82.0


class Tissue(IntEnum):
    AIR = 0
    FAT = 1
    MUSCLE = 2
    LUNG = 3
    LIVER = 4
    BONE = 5
    DESCENDING_AORTA = 6
    RV = 7
    MYOCARDIUM = 8
    LV_BLOOD = 9
    PAPILLARY = 10
    ATRIUM = 11
    AORTA = 12
    RV_WALL = 13


def chest(z: np.ndarray, y: np.ndarray, x: np.ndarray, contraction: float, variant: int) -> np.ndarray:
    """The `Tissue` at each point of the grid with the axes z, y, x.

    `contraction` runs from 0 at end-diastole to 1 at end-systole. `variant` seeds the heart's proportions.
    """
    z, y, x = (np.asarray(axis, np.float32) for axis in np.ix_(z, y, x))
    tissue = np.zeros((z.size, y.size, x.size), np.uint8)

    def paint(kind: Tissue, where: np.ndarray) -> None:
        np.copyto(tissue, np.uint8(kind), where=where)

    def oval(cy: float, cx: float, ry: float, rx: float, power: float = 2) -> np.ndarray:
        return (np.abs((y - cy) / ry) ** power + np.abs((x - cx) / rx) ** power) ** (1 / power)

    body = oval(22, -28, 108, 150, 2.6)
    paint(Tissue.FAT, body <= 1)
    paint(Tissue.MUSCLE, body <= 0.93)
    paint(Tissue.LUNG, (body <= 0.82) & (np.abs(x + 32) > 17))
    for angle in np.linspace(0.25, 2 * np.pi + 0.25, 14, endpoint=False):
        reach = 0.875 / (abs(np.sin(angle)) ** 2.6 + abs(np.cos(angle)) ** 2.6) ** (1 / 2.6)
        paint(
            Tissue.BONE, oval(22 + 108 * reach * np.sin(angle), 150 * reach * np.cos(angle) - 28, 4, 6) <= 1
        )
    paint(Tissue.LIVER, (body <= 0.82) & (oval(42, -92, 42, 52) ** 2 + ((z + 80) / 65) ** 2 <= 1))
    paint(Tissue.BONE, oval(88, -32, 15, 17) <= 1)
    paint(Tissue.MUSCLE, oval(64, -8, 13, 13) <= 1)
    paint(Tissue.DESCENDING_AORTA, oval(64, -8, 11, 11) <= 1)
    paint(Tissue.FAT, oval(-4, -16, 48, 60) ** 2 + (np.minimum(z + 15, 0) / 85) ** 4 <= 1)

    size, squash, turn = np.random.default_rng(variant).uniform([0.9, 0.92, -0.4], [1.1, 1.08, 0.4])
    angle = np.arctan2(y, x) + turn
    distance = np.hypot(y * squash, x / squash) * (1 + 0.03 * np.cos(3 * angle))
    radius, length = 26 * size * (1 - 0.3 * contraction), LENGTH * (1 - 0.12 * contraction)
    wall = 8.5 + 4 * contraction
    below = z < 0

    def taper(length: float) -> np.ndarray:
        return np.sqrt(np.maximum(1 - (np.abs(z) / length) ** 2.6, 0))

    rv = oval(-10, -30 + 5 * contraction, 35 - 6 * contraction, 35 - 6 * contraction)
    paint(Tissue.RV_WALL, below & (rv < 1.1 * taper(0.9 * length)))
    paint(Tissue.RV, below & (rv < taper(0.85 * length)))
    paint(Tissue.MYOCARDIUM, (z < 1.5) & (distance < (radius + wall) * taper(length + wall)))
    cavity = below & (distance < radius * taper(length))
    paint(Tissue.LV_BLOOD, cavity)
    girth = 4.6 * np.sqrt(np.maximum(1 - ((z + 0.5 * length) / (0.3 * length)) ** 2, 0))
    for place in (-0.6 - turn, 1.15 - turn):
        reach = 0.68 * radius * taper(length)
        paint(
            Tissue.PAPILLARY,
            cavity & (np.hypot(y - reach * np.sin(place), x - reach * np.cos(place)) < girth),
        )

    # The valves are the 1.5 mm of muscle left between the ventricle and the two vessels above it.
    atrium = np.sqrt(oval(17, 6, 21, 26) ** 2 + ((z - 20) / 26) ** 2)
    aorta = np.hypot(y + 14 + 0.14 * z, x + 10 + 0.004 * z**2) / (12.5 + 2 * np.exp(-(((z - 12) / 9) ** 2)))
    above = z >= 1.5
    paint(Tissue.MUSCLE, above & ((atrium < 1.1) | (aorta < 1.16)))
    paint(Tissue.ATRIUM, above & (atrium < 1) & (aorta >= 1.16))
    paint(Tissue.AORTA, above & (aorta < 1))
    return tissue
