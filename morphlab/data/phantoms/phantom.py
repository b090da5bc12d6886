"""The record that every phantom returns, and the ways a scanner spoils a clean picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from scipy import ndimage

from ...image import as_image, on_grid
from ...shapes.seeds import Disc


@dataclass(frozen=True, eq=False, repr=False)
class Phantom:
    """An image, the object in it and a seed for that object.

    Attributes
    ----------
    truth
        The voxels whose centres lie in the object, on the image's grid.
    center, radius
        A disc inside the object, off its centre, in voxels.
    parts
        Masks of other structures, by name.
    """

    image: xr.DataArray
    truth: xr.DataArray
    center: tuple[int, ...]
    radius: float
    parts: Mapping[str, xr.DataArray] = field(default_factory=dict)

    @property
    def seed(self) -> Disc:
        return Disc(self.center, self.radius)

    def __repr__(self) -> str:
        sizes = dict(self.image.sizes)
        return f"Phantom({sizes}, center={self.center}, radius={self.radius}, parts={list(self.parts)})"


def assemble(
    values: np.ndarray,
    truth: np.ndarray,
    center: Sequence[float],
    radius: float,
    *,
    dims: Sequence[str] = ("y", "x"),
    spacing: float | Sequence[float] | None = 1.0,
    frame_time: float | None = None,
    parts: Mapping[str, np.ndarray] | None = None,
) -> Phantom:
    """Put plain arrays on one grid."""
    image = as_image(values.astype(np.float32), dims, spacing, frame_time=frame_time)
    masks = {name: on_grid(mask, image) for name, mask in (parts or {}).items()}
    return Phantom(
        image, on_grid(truth, image), tuple(round(c) for c in center), round(float(radius), 1), masks
    )


def mottle(rng: np.random.Generator, shape: tuple[int, ...], grain: float | Sequence[float]) -> np.ndarray:
    """Noise of unit variance, correlated over `grain` voxels."""
    noise = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), grain, mode="wrap")
    return noise / noise.std()


def rayleigh(rng: np.random.Generator, shape: tuple[int, ...], grain: float | Sequence[float]) -> np.ndarray:
    """Fully developed speckle of unit mean: the envelope of many echoes with random phases."""
    return np.hypot(mottle(rng, shape, grain), mottle(rng, shape, grain)) / np.sqrt(np.pi / 2)


def rician(rng: np.random.Generator, values: np.ndarray, noise: float) -> np.ndarray:
    """The magnitude of a complex MR signal that has `noise` in both channels."""
    real, imaginary = noise * rng.standard_normal((2, *values.shape), np.float32)
    return np.hypot(values + real, imaginary)
