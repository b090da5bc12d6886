"""How well a mask agrees with the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import DIMS, aligned, as_image, enclosing, grid_of, space_dims

SCORES = (
    "dice", "jaccard", "sensitivity", "specificity", "volume_error",
    "hausdorff", "hd95", "mean_distance", "surface_dice",
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The scores of a mask. Distances are in `unit`, "mm" or "pixels", and are computed on first use.

    Empty masks: a ratio with nothing to count is 1. So two empty masks agree perfectly, at distance 0.
    If only one is empty, Dice, Jaccard and surface Dice are 0 and the distances are infinite.
    """

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    unit: str
    tolerance: float
    _spacing: tuple[float, ...]
    _frames: tuple[np.ndarray, np.ndarray]  # cropped copies, so that later edits of the masks change nothing

    @property
    def dice(self) -> float:
        """Twice the overlap, over the sum of the two sizes."""
        return _share(2 * self.true_positives, self.false_positives + self.false_negatives)

    @property
    def jaccard(self) -> float:
        """The overlap over the union."""
        return _share(self.true_positives, self.false_positives + self.false_negatives)

    @property
    def sensitivity(self) -> float:
        """The share of the truth that the mask covers."""
        return _share(self.true_positives, self.false_negatives)

    @property
    def specificity(self) -> float:
        """The share of the whole array's background that the mask leaves out. It rises with padding."""
        return _share(self.true_negatives, self.false_positives)

    @property
    def volume_error(self) -> float:
        """The mask's excess size as a fraction of the truth's: -0.1 is 10% too small."""
        excess, size = self.false_positives - self.false_negatives, self.true_positives + self.false_negatives
        return excess / size if size else math.inf if excess else 0.0

    @property
    def volume_difference(self) -> float:
        """The mask's excess size in `unit` cubed, or squared for a slice."""
        return (self.false_positives - self.false_negatives) * math.prod(self._spacing)

    @property
    def hausdorff(self) -> float:
        """The largest of `distances`."""
        return float(self.distances.max())

    @property
    def hd95(self) -> float:
        """The 95th percentile of `distances`."""
        return math.inf if math.isinf(self.hausdorff) else float(np.percentile(self.distances, 95))

    @property
    def mean_distance(self) -> float:
        """The mean of `distances`: the average symmetric surface distance."""
        return float(self.distances.mean())

    @property
    def surface_dice(self) -> float:
        """The share of `distances` that are within `tolerance`."""
        return float(np.mean(self.distances <= self.tolerance * (1 + 1e-6)))  # headers round the spacing

    @cached_property
    def distances(self) -> np.ndarray:
        """From each surface voxel of either mask to the other's surface, within its own frame."""
        from .distances import surface_distances

        found = [
            surface_distances(a, b, self._spacing) if a.any() and b.any() else np.full((a | b).sum(), np.inf)
            for a, b in zip(*self._frames, strict=True)
            if a.any() or b.any()
        ]
        return np.concatenate(found) if found else np.zeros(1)

    def as_dict(self) -> dict[str, Any]:
        """Every score and the unit, as a row for a table."""
        return {name: getattr(self, name) for name in (*SCORES, "unit")}

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={getattr(self, name):.4g}" for name in SCORES)
        return f"Comparison({scores}, unit={self.unit!r})"


def compare(
    mask: Any, truth: Any, *, spacing: float | Sequence[float] | None = None, tolerance: float = 2.0
) -> Comparison:
    """Score `mask` against `truth`, which must lie on the same lattice. Either may be cropped.

    Parameters
    ----------
    mask, truth
        Images or plain arrays that hold zero and one other value.
    spacing
        Millimetres between voxels, for masks that carry none. Without any, distances are in pixels.
    tolerance
        The distance within which surface Dice counts two surfaces as agreeing.
    """
    if not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance must be a distance of 0 or more, not {tolerance}")
    mask, truth = _binary(mask, "the mask"), _binary(truth, "the truth")
    like = _reference(mask, truth, spacing)
    ours, theirs = aligned(mask, like, "the mask"), aligned(truth, like, "the truth")
    grid, dims = grid_of(like), space_dims(like)
    # A volume of one slice is a slice: otherwise every voxel would be on its surface.
    if len(dims) == 3 and (thin := [dim for dim in dims if like.sizes[dim] == 1]):
        dims = tuple(dim for dim in dims if dim != thin[0])
    shape = (like.sizes.get("t", 1), *(like.sizes[dim] for dim in dims))
    ours, theirs = _cropped(ours.reshape(shape), theirs.reshape(shape))
    both, found, wanted = (int(np.count_nonzero(a)) for a in (ours & theirs, ours, theirs))
    return Comparison(
        both,
        found - both,
        wanted - both,
        math.prod(shape) - found - wanted + both,
        "mm" if grid.calibrated else "pixels",
        tolerance,
        grid.spacing(dims) if grid.calibrated else (1.0,) * len(dims),
        (ours, theirs),
    )


def _cropped(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies of the smallest box that holds both masks. Each axis is searched in what the last one left."""
    for axis in range(a.ndim):
        others = tuple(set(range(a.ndim)) - {axis})
        used = np.flatnonzero(a.any(axis=others) | b.any(axis=others)) if a.shape[axis] > 1 else [0]
        box = (slice(None),) * axis + (slice(used[0], used[-1] + 1) if len(used) else slice(1),)
        a, b = a[box], b[box]
    return a.copy(), b.copy()


def _share(hits: int, misses: int) -> float:
    return hits / (hits + misses) if misses else 1.0


def _binary(mask: Any, what: str) -> Any:
    if isinstance(mask, xr.DataArray) and "c" in mask.dims:
        mask = mask.isel(c=slice(3)).max("c")
    values = np.asarray(mask)
    if values.dtype.kind not in "buif" or not 2 <= values.ndim <= 4 or not values.size:
        raise InputError(
            f"{what} must be an array of numbers with 2 to 4 axes, such as result.mask, "
            f"not a {type(mask).__name__} of {values.dtype} with shape {values.shape}"
        )
    if values.dtype == bool:
        return mask
    inside = values != 0
    labels = values[inside]
    if labels.size and labels.min() != labels.max():
        some = ", ".join(f"{label:g}" for label in np.unique(labels)[:6])
        raise InputError(f"{what} holds values besides 0 and one label ({some}); choose with == or >")
    return mask.copy(deep=False, data=inside) if isinstance(mask, xr.DataArray) else inside


def _reference(mask: Any, truth: Any, spacing: float | Sequence[float] | None) -> xr.DataArray:
    """The one of the two that knows most about the grid."""
    images = [a for a in (truth, mask) if isinstance(a, xr.DataArray) and "grid" in a.coords]
    if calibrated := [image for image in images if grid_of(image).calibrated]:
        if spacing is not None:
            raise InputError(f"the masks carry their own spacing; leave out spacing={spacing!r}")
        if len(calibrated) == 1:
            return calibrated[0]
        # A mask that leaves out slices may not know how far apart they are.
        if "sparse" in grid_of(truth).header and grid_of(mask).header.get("sparse") != "inferred":
            return enclosing(mask, truth, "the truth")
        return enclosing(truth, mask, "the mask")
    named = [a for a in (truth, mask) if isinstance(a, xr.DataArray) and set(a.dims) <= set(DIMS)]
    if named:
        return as_image(named[0], spacing=spacing)
    return as_image(truth, DIMS[4 - np.ndim(truth) : 4], spacing)
