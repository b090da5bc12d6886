"""Other libraries' methods, from the same seed: what a user would pick instead."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage import filters, segmentation

from ..data.case import Case
from ..data.phantoms import Phantom
from ..image import spacing_of
from ..shapes.components import fill_holes, piece_under

Seeded = Case | Phantom
Masks = Iterator[tuple[str, np.ndarray]]  # each setting, with its mask
SOFT_TISSUE = (-160, 240)  # Hounsfield units


def windowed(case: Seeded) -> np.ndarray:
    """The grey image from 0 to 1, as a reader would window it. Air far below 0 marks a CT."""
    values = case.image.values.astype(np.float32)
    low, high = SOFT_TISSUE if values.min() < -900 else np.percentile(values, [0.5, 99.8])
    values = np.clip((values - low) / (high - low), 0, 1, dtype=np.float32)
    return values.mean(axis=-1) if "c" in case.image.dims else values


def seed_mask(case: Seeded, shape: tuple[int, ...]) -> np.ndarray:
    """In a volume it is three slices thick, as a level set of one would vanish."""
    (y, x), seed = np.indices(shape[-2:]), np.zeros(shape, bool)
    slices = tuple(slice(max(int(z) - 1, 0), int(z) + 2) for z in case.center[-len(shape) : -2])
    seed[slices] = np.hypot(y - case.center[-2], x - case.center[-1]) <= case.radius
    return seed


def tidied(mask: np.ndarray, case: Seeded) -> np.ndarray:
    """The clean-up that a user would script: the piece under the seed, with its holes filled."""
    piece = piece_under(mask, seed_mask(case, mask.shape))
    return fill_holes(piece if piece.any() else mask)


def _itk(values: np.ndarray, spacing: np.ndarray) -> sitk.Image:
    image = sitk.GetImageFromArray(values.astype(np.float32))
    image.SetSpacing(spacing[::-1].tolist())
    return image


def _spacing(case: Seeded, ndim: int) -> np.ndarray:
    spacing = np.array(spacing_of(case.image) or (1.0,) * ndim)
    return spacing / spacing[-1]


def threshold_level_set(
    case: Seeded,
    margins: tuple[float, ...] = (0.06, 0.12, 0.2),
    stops: tuple[int, ...] = (120, 250, 500, 1000),
    frame: int | None = None,
) -> Masks:
    """SimpleITK's, the kind of snake that ITK-SNAP runs. Its thresholds lie round the seed's intensities."""
    values = windowed(case) if frame is None else windowed(replace(case, image=case.image.isel(t=frame)))
    spacing, seed = _spacing(case, values.ndim), seed_mask(case, values.shape)
    smooth, curvature = ndimage.gaussian_filter(values, 1 / spacing), 1 if values.ndim == 2 else 0.25
    for margin in margins:
        speed = _itk((smooth - smooth[seed].mean()) / (margin + smooth[seed].std()), spacing)
        level = _itk(0.5 - seed, spacing)
        for stop, more in zip(stops, np.diff(stops, prepend=0).tolist(), strict=True):
            level = sitk.ThresholdSegmentationLevelSet(level, speed, -1, 1, 0.002, 1, curvature, more)
            yield f"margin {margin}, {stop} iterations", sitk.GetArrayFromImage(level) < 0


def level_set(case: Seeded, frames: int | None = None) -> np.ndarray:
    """The threshold level set at the setting that speed is compared with. A cine goes frame by frame."""
    if "t" not in case.image.dims:
        return next(threshold_level_set(case, (0.2,), (500,)))[1]
    count = frames or case.image.sizes["t"]
    return np.array([next(threshold_level_set(case, (0.2,), (500,), t))[1] for t in range(count)])


def geodesic_level_set(case: Seeded, stops: tuple[int, ...] = (150, 300, 600, 1200)) -> Masks:
    """SimpleITK's geodesic active contour."""
    values = windowed(case)
    spacing = _spacing(case, values.ndim)
    slope = sitk.GetArrayFromImage(sitk.GradientMagnitudeRecursiveGaussian(_itk(values, spacing), 1.5))
    for edge in (0.012, 0.03):
        speed, level = (
            _itk(a, spacing) for a in (edge**2 / (edge**2 + slope**2), 0.5 - seed_mask(case, values.shape))
        )
        for stop, more in zip(stops, np.diff(stops, prepend=0).tolist(), strict=True):
            level = sitk.GeodesicActiveContourLevelSet(level, speed, 0.002, 1, 1, 3, more)
            yield f"edge {edge}, {stop} iterations", sitk.GetArrayFromImage(level) < 0


def morphological_acwe(case: Seeded, stops: tuple[int, ...] = (8, 16, 28, 52)) -> Masks:
    """scikit-image's, which is much the faster of its two Chan-Vese methods."""
    values = windowed(case)
    mask = seed_mask(case, values.shape)
    for stop, more in zip(stops, np.diff(stops, prepend=0).tolist(), strict=True):
        mask = segmentation.morphological_chan_vese(values, more, mask, smoothing=1) > 0
        yield f"{stop} iterations", mask


def snake(case: Seeded, points: int, iterations: int) -> np.ndarray:
    """scikit-image's `active_contour`, from the seed's circle."""
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    circle = case.center + case.radius * np.column_stack([np.sin(angles), np.cos(angles)])
    return segmentation.active_contour(
        filters.gaussian(windowed(case), 1.5), circle, max_num_iter=iterations, convergence=0
    )
