"""What the networks are shown: the image, the seed, the current model and the corrections, as maps.

No map depends on the image's units. Training and segmenting both come through here.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...shapes.distance import distance_to
from ...shapes.prompt import Prompt
from ...shapes.region import Region
from .grids import RINGS, SIDE, Grid, Rings, Tile, arcsinh
from .sampling import Sampler, cover

SEEDS = {"click": 9, "disc": 9, "box": 10, "polygon": 11, "mask": 11}  # the map that shows each kind
RING_MAPS, TILE_MAPS = 12, 20
LEVELS, BINS = 512, 32  # for ranks, and for densities
SPOT = 2.0  # the radius of a correction's mark, in cells
_SMOOTHING = np.exp(-0.5 * np.subtract.outer(np.arange(BINS), np.arange(BINS)) ** 2).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Neighbour:
    """The object in another plane, which lies `gap` pixels away along z; 0 along t.

    `region` has been moved by `shift` already, and that plane's image is read as if it had been too.
    """

    sampler: Sampler
    region: Region
    gap: float
    shift: np.ndarray | float = 0.0


def ring_inputs(sampler: Sampler, rings: Rings, prompt: Prompt) -> np.ndarray:
    """The maps for the network that finds an object from its seed."""
    maps = np.zeros((RING_MAPS, SIDE, RINGS), np.float32)
    seed = _show_seed(maps, rings, prompt)
    grey, _ = show_image(maps, *sampler.read(rings), seed)
    # Each ring is compared with all those inside it, as a model that had grown so far would compare it.
    counts = maps[8].sum(axis=0).cumsum() + 1e-3
    mean = (grey * maps[8]).sum(axis=0).cumsum() / counts
    spread = np.sqrt(np.maximum((grey * grey * maps[8]).sum(axis=0).cumsum() / counts - mean**2, 0))
    earlier = np.maximum(np.arange(RINGS) - 2, 0)
    maps[3] = arcsinh((grey - mean[earlier]) / (spread[earlier] + 0.01)) / 2 * maps[8]
    return np.ascontiguousarray(maps.transpose(1, 2, 0))


def tile_inputs(
    sampler: Sampler, tile: Tile, prompt: Prompt, model: np.ndarray, neighbour: Neighbour | None = None
) -> np.ndarray:
    """The maps for the network that improves a model. `model` is the share of each cell that it covers."""
    maps = np.zeros((TILE_MAPS, SIDE, SIDE), np.float32)
    if not prompt.found and neighbour is None:
        _show_seed(maps, tile, prompt)
    maps[12] = model
    for k, points in enumerate((prompt.include, prompt.exclude, prompt.through), 13):
        if len(points):
            maps[k] = _spots(tile.frame.from_image(points))
    other = None
    if neighbour is not None:
        other = (
            *neighbour.sampler.read(replace(tile, centre=tile.centre - neighbour.shift)),
            cover(tile, neighbour.region),
        )
        maps[18], maps[19] = other[2], 0.5 + np.log1p(neighbour.gap * SIDE / tile.width) / 2
    _, before = show_image(maps, *sampler.read(tile), model, other)
    if before is not None:
        maps[16:18] = before
    return np.ascontiguousarray(maps.transpose(1, 2, 0))


def _show_seed(maps: np.ndarray, grid: Grid, prompt: Prompt) -> np.ndarray:
    """A click or a tiny seed is shown at least a spot wide, and a click with the opposite sign."""
    seed = cover(grid, prompt.seed)
    if isinstance(grid, Tile) and prompt.kind == "click":
        seed = _spots(grid.frame.from_image(prompt.seed.centre[None]))
    maps[SEEDS[prompt.kind]] = -seed if prompt.kind == "click" else seed
    return seed


def _spots(cells: np.ndarray) -> np.ndarray:
    """A peak at each point, whose foot reaches far enough to tell the cells nearby."""
    cells = cells[(np.abs(cells - (SIDE - 1) / 2) < SIDE / 2).all(axis=1)]
    if len(cells) > 8:
        marked = np.zeros((SIDE, SIDE), bool)
        marked[tuple(np.rint(cells).astype(int).T)] = True
        squares = distance_to(marked) ** 2
    else:
        rows, columns = ((np.arange(SIDE) - cells.T[:, :, None]) ** 2).astype(np.float32)
        squares = (rows[:, :, None] + columns[:, None]).min(axis=0, initial=np.inf)
    return 2 / (1 + squares / np.float32(SPOT**2))


def show_image(
    maps: np.ndarray,
    means: np.ndarray,
    inside: np.ndarray,
    sample: np.ndarray,
    other: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Fill the first nine maps. `sample` weights the cells that are likely to be the object."""
    known = inside > 0.3
    if not known.any():
        return maps[0], None
    weights = sample * known + np.float32(1e-9)
    weights /= weights.sum()
    grey, colours = _components(means[:-1], known, weights)
    mean = np.vdot(weights, grey)
    spread = np.sqrt(np.vdot(weights, (grey - mean) ** 2))
    maps[0] = 2 * grey - 1
    maps[1] = 2 * ranks(grey, known) - 1
    maps[2] = _contrast(grey, known, weights)
    maps[3] = arcsinh((grey - mean) / (spread + 0.01)) / 2
    maps[4] = sum(_log_odds(feature, known, weights) for feature in (grey, *(colours + 0.5))) / 3
    maps[5] = arcsinh(means[-1] / (means[-1][known].mean() + 1e-9) * 2) - 1.2
    maps[6 : 6 + len(colours)] = arcsinh(colours * 15) / 2
    maps[:8] *= known
    maps[8] = inside
    if other is None:
        return grey, None
    known = other[1] > 0.3
    if not known.any():
        return grey, None
    weights = other[2] * known + np.float32(1e-9)
    weights /= weights.sum()
    before, _ = _components(other[0][:-1], known, weights)
    return grey, np.stack([2 * before - 1, _contrast(before, known, weights)]) * known


def windowed(values: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """The 1st to 99th percentiles as 0 to 1, or None if there is only one value."""
    ranked = np.sort(values[known])
    if (full := ranked[-1] - ranked[0]) < 1e-7:
        return None
    low, high = ranked[len(ranked) // 100], ranked[-1 - len(ranked) // 100]
    return np.clip((values - (low + high) / 2) / max(high - low, full / 50) + np.float32(0.5), -0.25, 1.25)


def _components(
    channels: np.ndarray, known: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the windowed channels, and the first two principal components of what that leaves."""
    shown = np.array([w for channel in channels if (w := windowed(channel, known)) is not None])
    if len(shown) < 2:
        return shown[0] if len(shown) else np.full(known.shape, 0.5, np.float32), channels[:0]
    grey = shown.mean(axis=0)
    rest = (shown - grey).reshape(len(shown), -1)
    rest -= (rest @ weights.ravel())[:, None]
    seen = rest[:, known.ravel()]
    sizes, axes = np.linalg.eigh(seen @ seen.T / seen.shape[1])
    axes = axes[:, sizes > 1e-6][:, :-3:-1]
    axes = axes * np.where(seen.sum(axis=1) @ axes < 0, -1, 1).astype(np.float32)
    return grey, (axes.T @ rest).reshape(-1, *known.shape)


def ranks(grey: np.ndarray, known: np.ndarray) -> np.ndarray:
    levels = ((grey + np.float32(0.2513)) * np.float32((LEVELS - 1) / 1.51)).astype(np.intp)
    counts = np.bincount(levels[known], minlength=LEVELS)
    return ((counts.cumsum() - counts / 2) / counts.sum()).astype(np.float32).take(levels)


def _contrast(grey: np.ndarray, known: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The difference from the object's mean, over the differences that are usual here."""
    difference = grey - np.vdot(weights, grey)
    sizes = np.sort(np.abs(difference[known]))
    return arcsinh(difference / (sizes[len(sizes) // 2] + np.float32(0.004))) / 2


def _log_odds(feature: np.ndarray, known: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """AVM's Eqs. 6 and 7: the density of the feature in the object, against that in all that is in sight."""
    levels = np.clip(feature * np.float32(BINS - 2) + np.float32(1.37), 0, BINS - 1).astype(np.intp)
    own = _SMOOTHING @ np.bincount(levels.ravel(), weights.ravel(), BINS)
    overall = _SMOOTHING @ np.bincount(levels[known], minlength=BINS) / np.count_nonzero(known)
    return np.log((own + 0.01) / (overall + 0.01)).astype(np.float32).take(levels)
