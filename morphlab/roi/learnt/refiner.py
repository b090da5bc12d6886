"""The second network: from the current model, and all that is known of the object, to a better model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...shapes.prompt import Prompt
from ...shapes.region import Region
from .grids import MARGIN, SIDE, Tile
from .inputs import Neighbour, tile_inputs
from .network import Network
from .sampling import Sampler, cover

CARRIED_MARGIN = 1.8  # an object may move and grow from one plane to the next
_OFFSETS = np.arange(SIDE) - (SIDE - 1) / 2


@dataclass(frozen=True, eq=False)
class Refined:
    """The log odds of each cell of `tile`; the Dice that the network expects; and the chance of an object."""

    tile: Tile
    odds: np.ndarray
    dice: float
    present: float

    def region(self, shape: Sequence[int]) -> Region:
        return self.tile.region(self.odds, shape)


def tile_for(model: Region, prompt: Prompt, spacing: np.ndarray, neighbour: Neighbour | None = None) -> Tile:
    """The tile round a model and the marks that it must reach."""
    corners = np.array([model.corner, np.add(model.corner, model.mask.shape)]) - 0.5
    points = np.vstack([corners, prompt.through, prompt.include])
    return Tile.around(points, spacing, MARGIN if neighbour is None else CARRIED_MARGIN)


def refine(
    network: Network,
    sampler: Sampler,
    tile: Tile,
    prompt: Prompt,
    model: Region,
    neighbour: Neighbour | None = None,
) -> Refined:
    [refined] = refined_planes(
        network, tile, tile_inputs(sampler, tile, prompt, cover(tile, model), neighbour)[None]
    )
    return refined


def refined_planes(network: Network, tile: Tile, inputs: np.ndarray) -> list[Refined]:
    """The network sees the tiles with their brighter side at the foot, so flips and turns change nothing."""
    grey = inputs[..., 0].sum(axis=0)
    down, right = grey.sum(axis=1) @ _OFFSETS, grey.sum(axis=0) @ _OFFSETS
    flips = (slice(None), *(slice(None, None, 1 if moment >= 0 else -1) for moment in (down, right)))
    order = (0, 1, 2) if abs(down) >= abs(right) else (0, 2, 1)
    odds, numbers = network(inputs[flips].transpose(*order, 3))
    odds = np.where(inputs[..., 8] > 0.3, odds[:, 0].transpose(order)[flips], np.float32(-4))
    chances = (1 / (1 + np.exp(-numbers.clip(-30, 30)))).tolist()
    return [Refined(tile, plane, *own) for plane, own in zip(odds, chances, strict=True)]
