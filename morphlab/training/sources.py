"""Where training examples come from: the public sets and synthetic scenes, mixed."""

from collections.abc import Mapping, Sequence

import numpy as np

from . import solids, synthetic
from .example import Example
from .real import RealExamples
from .sets import Scan

TURNED = 0.2  # the share of the real solids that are made from one slice
SYNTHETIC_PAIRS = 0.4  # how often a pair is synthetic, beside a single scene


class Source:
    """Examples from `scans`, by the name of their set, and synthetic ones.

    Parameters
    ----------
    made_up
        The share of synthetic scenes. Each has two or three objects, and a real one has one.
    untouched
        The share of the real slices that are left as they are.
    """

    def __init__(
        self, scans: Mapping[str, Sequence[Scan]], made_up: float = 0.5, untouched: float = 0.0
    ) -> None:
        scans = {name: own for name, own in scans.items() if own}
        self.real = RealExamples(scans) if scans else None
        self.made_up, self.untouched = made_up, untouched

    def one(self, rng: np.random.Generator) -> Example:
        if self.real is None or rng.random() < self.made_up:
            return synthetic.scene(rng, self.real)
        return self.real.untouched(rng) if rng.random() < self.untouched else self.real.one(rng)

    def pair(self, rng: np.random.Generator) -> Example:
        """Objects in two neighbouring planes."""
        if self.real is None or rng.random() < SYNTHETIC_PAIRS * self.made_up:
            return synthetic.scene_pair(rng, self.real)
        return self.real.pair(rng, rng.random() < self.untouched)

    def solid(self, rng: np.random.Generator) -> solids.Solid:
        """An object in a volume."""
        made_up = rng.random() < self.made_up
        if self.real is None or (made_up and rng.random() < 0.5):
            return solids.synthetic(rng)
        if rng.random() < TURNED or not self.real.has_volumes:
            solid = solids.from_picture(rng, self.real.target(rng))
        else:
            solid = solids.from_scan(rng, self.real.target(rng, stacked=True), rng.random() < self.untouched)
        return solids.synthetic(rng, solid) if made_up else solid
