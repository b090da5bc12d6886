"""The Hausdorff distance, its 95th percentile and the mean surface distance, by other libraries."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from medpy.metric import binary

Distances = tuple[float, float, float]


def with_medpy(mask: np.ndarray, truth: np.ndarray, spacing: Sequence[float]) -> Distances:
    """Its public functions would measure the distances anew for each score."""
    distances = getattr(binary, "__surface_distances")
    return _summarised(distances(mask, truth, spacing), distances(truth, mask, spacing))


def with_simpleitk(mask: np.ndarray, truth: np.ndarray, spacing: Sequence[float]) -> Distances:
    surfaces, maps = [], []
    for array in (mask, truth):
        image = sitk.GetImageFromArray(array.view(np.uint8))
        image.SetSpacing(spacing[::-1])
        surface = sitk.BinaryContour(image, fullyConnected=False)
        distance = sitk.SignedMaurerDistanceMap(surface, squaredDistance=False, useImageSpacing=True)
        surfaces.append(sitk.GetArrayFromImage(surface).view(bool))
        maps.append(sitk.GetArrayFromImage(distance))
    return _summarised(*(np.maximum(far[on], 0) for far, on in zip(maps[::-1], surfaces, strict=True)))


def _summarised(*distances: np.ndarray) -> Distances:
    pooled = np.concatenate(distances)
    return pooled.max(), np.percentile(pooled, 95), pooled.mean()
