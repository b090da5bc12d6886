"""Ways to run a method on a labelled 2D case, other than plainly from its seed."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..data.case import Case
from ..evolution import Method, Outcome, Status
from ..measurements.compare import compare
from ..result import Result
from ..segmentation import segment
from .peers import tidied


def first_roi(case: Case, method: str | Method = "avm") -> Result:
    """The ROI that a method predicts before its model has moved, as a result."""
    result = segment(case.image, case.seed, method, history=True, max_iterations=0)
    step = result.history[0]
    if step.roi is None or not step.roi.region.size:
        return result
    region = step.frame.region_to_image(step.roi.distance, result.mask.shape)
    return Result(result.image, result.settings, {step.name: {(): Outcome(region, Status.CONVERGED)}})


def tidied_dice(case: Case, result: Result) -> float:
    """The Dice after the clean-up that a user would script: the piece under the seed, with holes filled."""
    return compare(tidied(result.mask.values, case), case.truth).dice


def corrected(case: Case, method: str | Method = "avm", *, clicks: int = 3) -> Iterator[tuple[list, Result]]:
    """A simulated user clicks the true boundary where it is farthest from the result's, again and again.

    Yields the clicks so far and the result: first with none, then after each turn. The user passes a turn
    once the whole true boundary is within a pixel of the result's.
    """
    wanted, points = _rim(np.asarray(case.truth)), list[tuple[int, ...]]()
    result = segment(case.image, case.seed, method)
    yield points, result
    for _ in range(clicks):
        found = _rim(result.mask.values)
        errors = KDTree(found if len(found) else [case.center]).query(wanted)[0]
        if errors.max() > 1:
            points = [*points, tuple(wanted[errors.argmax()].tolist())]
            result = segment(case.image, case.seed, method, through=points)
        yield points, result


def _rim(mask: np.ndarray) -> np.ndarray:
    return np.argwhere(mask > ndimage.binary_erosion(mask))
