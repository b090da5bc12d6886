"""The length or area of a mask's boundary, without the bias of its staircase."""

import numpy as np

from ..shapes.region import Field, Region, corner_of, widened

BLUR = 1.5  # cells
TERRACE_BLUR = 0.8  # of the longest side of a cell


def blurred(region: Region, spacing: np.ndarray) -> Field:
    """The mask, smoothed enough to join up the terraces between thick slices, with two cells round it."""
    from scipy.ndimage import gaussian_filter

    window = widened(region.window, 2)
    sigma = np.maximum(BLUR, TERRACE_BLUR * spacing.max() / spacing)
    values = gaussian_filter(region.within(window), sigma, output=np.float32, mode="constant", truncate=3)
    return Field(values, corner_of(window))


def boundary_size(region: Region, axes: np.ndarray) -> float:
    """The perimeter of a 2D region, or the surface area of a 3D one, holes included.

    The cell faces that look along an axis cover the surface's projection along it. So each face counts for
    its own area times the cosine between its normal and the surface's, which comes from the blurred mask.
    An error in that normal changes the sum only to second order.

    Parameters
    ----------
    axes
        A column for each of the region's axes: the step in space from one cell to the next.
    """
    if not region.size:
        return 0.0
    metric = axes.T @ axes
    level = blurred(region, np.sqrt(np.diag(metric)))
    mask, values = region.within(level.window), level.values.ravel()
    dual, strides = np.linalg.inv(metric), np.array(mask.strides)
    total = 0.0
    for axis, stride in enumerate(strides):
        before = np.flatnonzero(mask.ravel()[:-stride] != mask.ravel()[stride:])
        after = before + stride
        slope = np.array(
            [
                (values[before + s] - values[before - s] + values[after + s] - values[after - s]) / 4
                for s in strides
            ],
            float,
        )
        # Where blurring leaves no slope, the face's own normal stands in.
        slope[axis] = np.copysign(np.abs(slope[axis]) + 1e-6, slope[axis])
        normal = dual @ slope / np.sqrt(np.einsum("in,ij,jn->n", slope, dual, slope))
        total += (normal[axis] * np.sign(slope[axis])).sum()
    return float(total * np.sqrt(np.linalg.det(metric)))
