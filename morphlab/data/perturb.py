"""Harder copies of a labelled 2D case, for tests of robustness. Each is the same at every call."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..shapes.seeds import POINT_RADIUS
from .case import Case


def noisy(case: Case, level: float) -> Case:
    """Add Gaussian noise of `level` times the image's range, from its 0.5th to its 99.5th percentile."""
    spread = level * np.ptp(np.percentile(case.image, [0.5, 99.5]))
    return replace(
        case, image=case.image + (spread * _rng(case).standard_normal(case.image.shape)).astype("f4")
    )


def reseeded(case: Case, *, offset: float = 0.0, size: float = 0.4) -> Case:
    """Seed `offset` of the way from the object's deepest pixel to its boundary, in a random direction.

    The seed's radius is `size` times that pixel's depth. So a seed with an offset of 1 is half outside.
    """
    center, depth = _deepest(case)
    angle = _rng(case).uniform(0, 2 * np.pi)
    heading = np.array([np.sin(angle), np.cos(angle)])
    ray = center[:, None] + heading[:, None] * np.arange(sum(case.image.shape))
    reach = ndimage.map_coordinates(np.asarray(case.truth), ray, order=0).argmin() - 1
    place = np.clip(np.rint(center + offset * reach * heading), 0, np.array(case.image.shape[:2]) - 1)
    return replace(
        case, center=tuple(int(i) for i in place), radius=round(max(size * depth, POINT_RADIUS), 1)
    )


def faded(case: Case, *, bearing: float = 0.0, arc: float = 90.0) -> Case:
    """Blur `arc` degrees of the object's boundary until it has no edge. `bearing` runs clockwise from +x."""
    center, depth = _deepest(case)
    values = case.image.values.astype(np.float32)
    y, x = np.indices(values.shape) - center[:, None, None]
    turn = np.abs((np.degrees(np.arctan2(y, x)) - bearing + 180) % 360 - 180)
    truth = np.asarray(case.truth)
    away = ndimage.distance_transform_edt(truth) + ndimage.distance_transform_edt(~truth)
    share = ndimage.gaussian_filter(
        ((turn < arc / 2) & (away < 0.55 * depth)).astype(np.float32), 0.08 * depth
    )
    blurred = ndimage.gaussian_filter(values, 0.3 * depth)
    return replace(case, image=case.image.copy(data=values + share * (blurred - values)))


def _rng(case: Case) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(f"{case.group} {case.name}".encode()))


def _deepest(case: Case) -> tuple[np.ndarray, float]:
    if case.truth is None or case.truth.ndim != 2:
        raise InputError(f"{case.name} must be one slice with a truth; choose another case")
    depth = ndimage.distance_transform_edt(np.pad(case.truth.values, 1))
    return np.array(np.unravel_index(depth.argmax(), depth.shape)) - 1, float(depth.max())
