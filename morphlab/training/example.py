"""What both the real and the synthetic sources of training images give."""

from dataclasses import dataclass

import numpy as np

from ..shapes.region import Region


@dataclass(frozen=True, eq=False)
class Example:
    """An image shaped (y, x, channel), and objects that a user might want from it.

    Attributes
    ----------
    zoom
        How many of its pixels stand for one of a user's image. Large objects are cheaper to make small.
    outer
        The objects have an inner part that a click or a disc would rather mean.
    empty
        The objects are mere patches of background: there is nothing to find.
    before, gap
        The plane before this one, with the same objects, and how many pixels away it lies.
    """

    values: np.ndarray
    objects: list[Region]
    zoom: float = 1.0
    outer: bool = False
    empty: bool = False
    before: Example | None = None
    gap: float = 0.0


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
