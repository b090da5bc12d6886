"""What the object looks like, learnt from cells known to lie inside it and outside it."""

import numpy as np

from ...features.view import LEVELS, Frame, Scene
from ...shapes.region import Region, Window, widened

SPREADS = 4.0  # this many spreads from the object's median is half-way to the end of the scale
KERNEL_WIDTH = 6.0  # levels
_KERNEL = np.exp(-np.abs(np.subtract.outer(np.arange(LEVELS), np.arange(LEVELS))) / KERNEL_WIDTH)
Cells = np.ndarray | Window


class Grey:
    """A volume as one channel, in units that its type, offset and scale do not change.

    Channels are mixed in the way that best tells `section`, in slice `z`, from its surroundings.
    """

    def __init__(self, scene: Scene, z: int, section: Region) -> None:
        window = widened(section.window, 3, scene.shape[1:])
        patch, inside = scene.values[z][window].astype(float), section.within(window)
        known = np.isfinite(patch).all(axis=-1)
        self.scene, self._mix = scene, np.full(patch.shape[-1], 1 / patch.shape[-1], np.float32)
        self._reference = float(np.median(patch[inside & known])) if (inside & known).any() else 0.0
        self._unit = float(np.abs(patch[known] - self._reference).sum() / patch.size) or 1.0
        if len(self._mix) > 1 and (inside & known).any() and (~inside & known).any():
            mix = patch[inside & known].mean(axis=0) - patch[~inside & known].mean(axis=0)
            self._mix = (mix / np.abs(mix).sum()).astype(np.float32) if mix.any() else self._mix

    def read(self, frame: Frame) -> np.ndarray:
        values = self.scene.read(frame, self._reference, self._unit)
        return values[..., 0] if len(self._mix) == 1 else values @ self._mix

    def size(self, box: np.ndarray) -> float:
        """The side of a cube with the volume of `box`, a pair of corners."""
        return float(((box[1] - box[0]) * self.scene.spacing).prod() ** (1 / 3))

    def frame(self, anchor: np.ndarray, step: float, box: np.ndarray) -> Frame:
        """Cubic cells of side `step`, one of them at `anchor`, in the part of `box` that the volume holds."""
        steps = step / self.scene.spacing
        low, high = np.clip(box, -0.5, np.array(self.scene.shape) - 0.5)
        first = np.minimum(np.ceil((low - anchor) / steps), 0)
        last = np.maximum(np.floor((high - anchor) / steps), 0)
        return Frame(anchor + first * steps, steps, tuple((last - first + 1).astype(int).tolist()))

    def inner_sides(self, frame: Frame) -> np.ndarray:
        """(2, 3): which of a frame's sides, before and after each axis, are not the volume's."""
        past = frame.to_image(np.array([(-1, -1, -1), frame.shape]))
        return np.array([past[0] > -0.5, past[1] < np.array(self.scene.shape) - 0.5])


def typical(values: np.ndarray, share: float = 0.5) -> float:
    """A quantile, of a few thousand of the values at most; 0 if there are none."""
    some = np.sort(values[:: len(values) // 4000 + 1])
    return float(some[int(share * len(some))]) if len(some) else 0.0


def compressed(values: np.ndarray, inside: np.ndarray, outside: Cells) -> np.ndarray:
    """Values from -1 to 1, with the object's at 0. Air then weighs little more than a near neighbour."""
    own = values[inside]
    middle = typical(own)
    spread = max(1.5 * typical(np.abs(own - middle)), 0.05 * typical(np.abs(values[outside] - middle)), 1e-3)
    out = values - np.float32(middle)
    out /= np.abs(out) + np.float32(SPREADS * spread)
    return out


def posterior(tones: np.ndarray, inside: np.ndarray, *outside: Cells) -> np.ndarray:
    """AVM Eq. 5 for `compressed` values, with a background that mixes the samples `outside` equally.

    The kernel has long tails, so that a value seen in neither class goes with the nearer one.
    """
    levels = (tones * np.float32(127) + np.float32(128)).astype(np.uint8)
    own, *others = (
        _KERNEL @ np.bincount(sample.ravel(), minlength=LEVELS) / max(sample.size, 1)
        for sample in (levels[cells] for cells in (inside, *outside))
    )
    return (own / (own + np.mean(others, axis=0) + 1e-4)).astype(np.float32).take(levels)
