"""Where training examples come from: the public sets and synthetic scenes, mixed."""

from collections.abc import Mapping, Sequence

import numpy as np

from . import synthetic
from .example import Example
from .real import RealExamples
from .sets import Scan

SYNTHETIC = 0.5  # the share of scenes; each has two or three objects, and a real one has one
SYNTHETIC_PAIRS = 0.2


class Source:
    """Examples from `scans`, by the name of their set, and synthetic ones unless `mixed` is false."""

    def __init__(self, scans: Mapping[str, Sequence[Scan]], mixed: bool = True) -> None:
        scans = {name: own for name, own in scans.items() if own}
        self.real, self.mixed = RealExamples(scans) if scans else None, mixed

    def one(self, rng: np.random.Generator) -> Example:
        if self.real is None or rng.random() < SYNTHETIC * self.mixed:
            return synthetic.scene(rng, self.real)
        return self.real.one(rng)

    def pair(self, rng: np.random.Generator) -> Example:
        """Objects in two neighbouring planes."""
        if self.real is None or rng.random() < SYNTHETIC_PAIRS * self.mixed:
            return synthetic.scene_pair(rng, self.real)
        return self.real.pair(rng)
