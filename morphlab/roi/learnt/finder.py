"""The first network: from a seed to the object, and to other objects that the seed could mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...features.view import Scene
from ...shapes.components import piece_under
from ...shapes.prompt import Prompt
from ...shapes.region import Region
from .grids import ANGLES, Rings, Tile
from .inputs import ring_inputs
from .network import Network
from .sampling import Sampler


@dataclass(frozen=True, eq=False)
class Readings:
    """What the network made of one seed.

    Attributes
    ----------
    odds
        The log odds of each cell of `rings`: for the likeliest object, and then for three others.
    dice
        The Dice that it expects for the first.
    shares
        For each of the others, the chance that it is the nearest of them to the truth.
    """

    scene: Scene
    rings: Rings
    seed: np.ndarray
    odds: np.ndarray
    dice: float
    shares: np.ndarray

    def region(self, odds: np.ndarray) -> Region:
        """The pixels of the piece of a map's positive cells that holds the seed."""
        cells = piece_under(odds > 0, self.seed)
        if not cells.any():
            return Region.empty()
        tile = Tile.around(self.rings.points[:, cells].T, self.scene.spacing, 1.2)
        level = self.rings.at(np.where(cells, odds, -np.abs(odds)), tile.points)
        return tile.region(level, self.scene.shape)

    @cached_property
    def best(self) -> Region:
        return self.region(self.odds[0])

    @property
    def cut_off(self) -> bool:
        """Whether the object reaches the last rings, and so may be larger than they show."""
        return bool(piece_under(self.odds[0] > 0, self.seed)[:, -3:].any())

    def others(self) -> list[tuple[Region, float]]:
        """The other readings and their shares, likeliest first."""
        return [(self.region(self.odds[1 + k]), float(self.shares[k])) for k in np.argsort(-self.shares)]


def find(network: Network, scene: Scene, sampler: Sampler, prompt: Prompt, rings: Rings) -> Readings:
    inputs = ring_inputs(sampler, rings, prompt)
    # The rings wrap round, so quarter turns change nothing. To undo a mirror too, show the network
    # whichever of the two mirror images has its brighter side in an even eighth of the circle.
    brightness = inputs[..., 0].sum(axis=1)
    step = 1 if np.sin(4 * np.arctan2(brightness @ np.sin(ANGLES), brightness @ np.cos(ANGLES))) >= 0 else -1
    odds, numbers = network(inputs[::step])
    odds = np.where(inputs[..., 8] > 0.3, odds[:, ::step], np.float32(-4))
    seed = np.abs(inputs[..., 9:]).sum(axis=-1) > 0.5
    seed[:, 0] |= not seed.any()
    shares = np.exp(numbers[1:] - numbers[1:].max())
    return Readings(scene, rings, seed, odds, float(1 / (1 + np.exp(-numbers[0]))), shares / shares.sum())
