"""Changed copies of a labelled case, mostly harder ones. Each is the same at every call."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..shapes.components import fill_holes, piece_under
from ..shapes.seeds import POINT_RADIUS
from .case import Case


def noisy(case: Case, level: float) -> Case:
    """Add Gaussian noise of `level` times the image's range, from its 0.5th to its 99.5th percentile."""
    spread = level * np.ptp(np.percentile(case.image, [0.5, 99.5]))
    return replace(
        case, image=case.image + (spread * _rng(case).standard_normal(case.image.shape)).astype("f4")
    )


def blood_pool(case: Case) -> Case:
    """The ventricle as the papers draw it, without papillary muscles: a model-labelled truth.

    In each slice it is the largest piece of the label that is brighter than midway between blood and wall.
    """
    assert case.truth is not None
    pools = case.truth.values.copy()
    for index in np.ndindex(pools.shape[:-2]):
        if (label := pools[index]).any():
            values = ndimage.gaussian_filter(case.image.values[index].astype(float), 0.5)
            wall = values[ndimage.binary_dilation(label, iterations=3) & ~label]
            bright = label & (values > (np.percentile(values[label], 75) + np.median(wall)) / 2)
            pools[index] = fill_holes(piece_under(bright, bright))
    return replace(case, truth=case.truth.copy(data=pools))


def reseeded(case: Case, *, offset: float = 0.0, size: float = 0.4) -> Case:
    """Seed `offset` of the way from the object's deepest pixel to its boundary, in a random direction.

    The seed's radius is `size` times that pixel's depth. So a seed with an offset of 1 is half outside.
    """
    ray, depth = _ray(case)
    return _seeded(case, ray[0] + offset * (ray[-1] - ray[0]), size * depth)


def straddling(case: Case, *, outside: float = 0.2, size: float = 0.6) -> Case:
    """Slide a seed from the object's deepest pixel to its boundary, until the share `outside` of it is out.

    It stops on the boundary at the latest. Its direction and `size` are those of `reseeded`.
    """
    ray, depth = _ray(case)
    y, x = np.indices(case.image.shape[:2])
    for place in ray:
        moved = _seeded(case, place, size * depth)
        disc = np.hypot(y - moved.center[0], x - moved.center[1]) <= moved.radius
        if 1 - np.asarray(case.truth)[disc].mean() >= outside:
            break
    return moved


def faded(case: Case, *, bearing: float = 0.0, arc: float = 90.0, width: float = 0.3) -> Case:
    """Turn `arc` degrees of the object's boundary from a step into a ramp. `bearing` runs clockwise from +x.

    The ramp reaches `width` times the object's depth to each side, so edges farther out are kept.
    """
    center, depth = _deepest(case)
    values, truth, reach = case.image.values.astype(np.float32), np.asarray(case.truth), width * depth
    y, x = np.indices(values.shape) - center[:, None, None]
    turn = np.abs((np.degrees(np.arctan2(y, x)) - bearing + 180) % 360 - 180)
    outwards = np.where(
        truth, 0.5 - ndimage.distance_transform_edt(truth), ndimage.distance_transform_edt(~truth) - 0.5
    )

    def level(place: float) -> np.ndarray:
        """The nearby intensity of a band at this distance from the boundary."""
        band = (np.abs(outwards - place) <= max(reach / 4, 1)).astype(np.float32)
        weighted, weights = (ndimage.gaussian_filter(a, reach) for a in (band * values, band))
        return weighted / np.maximum(weights, 1e-6)

    inner, outer = level(-reach), level(reach / 2)
    ramp = inner + (outer - inner) * np.clip((outwards / reach + 1) / 2, 0, 1)
    share = ndimage.gaussian_filter(((turn < arc / 2) & (np.abs(outwards) < reach)).astype(np.float32), 0.7)
    return replace(case, image=case.image.copy(data=(values + share * (ramp - values)).astype(np.float32)))


def _ray(case: Case) -> tuple[np.ndarray, float]:
    """Points a pixel apart from the object's deepest pixel to its boundary, and that pixel's depth."""
    center, depth = _deepest(case)
    angle = _rng(case).uniform(0, 2 * np.pi)
    ray = center + np.outer(np.arange(sum(case.image.shape)), [np.sin(angle), np.cos(angle)])
    return ray[: ndimage.map_coordinates(np.asarray(case.truth), ray.T, order=0).argmin()], depth


def _seeded(case: Case, place: np.ndarray, radius: float) -> Case:
    place = np.clip(np.rint(place), 0, np.array(case.image.shape[:2]) - 1)
    return replace(case, center=tuple(int(i) for i in place), radius=round(max(radius, POINT_RADIUS), 1))


def _rng(case: Case) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(f"{case.group} {case.name}".encode()))


def _deepest(case: Case) -> tuple[np.ndarray, float]:
    if case.truth is None or case.truth.ndim != 2:
        raise InputError(f"{case.name} must be one slice with a truth; choose another case")
    depth = ndimage.distance_transform_edt(np.pad(case.truth.values, 1))
    return np.array(np.unravel_index(depth.argmax(), depth.shape)) - 1, float(depth.max())
