"""Run the defaults on labelled examples, and keep what the regressions need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...evolution import Outcome, Status
from ...jit import kernel
from ...methods.avm import AVM
from ...roi.candidates import Candidates
from ...roi.candidates.ballot import Ballot
from ...segmentation import segment
from ...shapes.components import components, fill_holes
from ...shapes.region import Region
from ...volumes.carry import carry
from ...volumes.stack import Stack
from .examples import Example

HOPELESS = 0.02  # a worth that every candidate has, so that an example with no good one cannot dominate


@dataclass(frozen=True, eq=False)
class Trial:
    """One prediction: each candidate's `features` and `worths`, and the result's `evidence` and `dice`."""

    example: Example
    features: np.ndarray
    worths: np.ndarray
    evidence: np.ndarray
    dice: float
    confidence: float
    weight: float


def seeded(examples: Sequence[Example], constants: str | None) -> Iterator[Trial]:
    method = AVM(roi=Candidates(constants=constants))
    for example in examples:
        [planes] = segment(example.case.image, example.seed, method).parts.values()
        truth, ballot = np.asarray(example.case.truth), planes[()].ranking
        assert isinstance(ballot, Ballot)
        whole = fill_holes(truth)  # candidates are outer boundaries; the models cut the holes out
        wrong, sizes = _errors(ballot.pool.contours, np.pad(whole.cumsum(axis=1), ((0, 0), (1, 0))))
        yield _trial(
            example, planes[()], truth, wrong / (sizes + whole.sum()) / 0.15, HOPELESS, example.weight
        )


def carried(examples: Sequence[Example], constants: str | None) -> Iterator[Trial]:
    """Go from the seed to one slice past each end, and from each end to the other."""
    method = AVM(roi=Candidates(constants=constants))
    for example in examples:
        case = example.case
        [planes] = segment(case.image, example.seed, method, mode="plane").parts.values()
        z, (first, last) = case.center[0], case.extent
        past = min(last + 2, len(case.image)), max(first - 2, -1)
        for route in (range(z, past[0]), range(z, past[1], -1)):
            yield from _chain(example, method, route, planes[(z,)], 1.0)
        for route in (range(first, last + 1), range(last, first - 1, -1)):
            yield from _chain(example, method, route, None, 0.4)


def _chain(
    example: Example, method: AVM, route: range, outcome: Outcome | None, weight: float
) -> Iterator[Trial]:
    """A step that goes astray is put right from the labels, so that the next one is still a fair trial."""
    stack, truth = Stack(example.case.image), np.asarray(example.case.truth)
    areas = truth.sum(axis=(1, 2))
    for before, z in pairwise(route):
        pieces, sizes = components(truth[before])
        if not areas[before]:
            return
        wanted = Region.of(pieces == sizes.argmax())
        if outcome is None or outcome.region.dice(wanted) < 0.6:
            outcome = Outcome(wanted, Status.DRAWN)
        found, _ = carry(method, stack.plane((before,)), outcome, stack.plane((z,)))
        if isinstance(found.ranking, Ballot):
            # In a volume it is the count of wrong pixels that matters, not their share of a small slice.
            wrong, _ = _errors(found.ranking.pool.contours, np.pad(truth[z].cumsum(axis=1), ((0, 0), (1, 0))))
            cost = wrong / (0.1 * (areas[areas > 0].mean() + areas[z]))
            share = max(areas[z], found.region.size) / areas.max() + 0.4
            yield _trial(
                example, found, truth[z], cost, HOPELESS / 10, example.weight * weight * min(share, 1.4)
            )
        outcome = found


def _trial(
    example: Example, found: Outcome, truth: np.ndarray, cost: np.ndarray, floor: float, weight: float
) -> Trial:
    ballot = found.ranking
    assert isinstance(ballot, Ballot)
    worths = (np.exp(cost.min() - cost) if truth.any() else 0 * cost) + floor
    dice, confidence = found.region.dice(Region.of(truth)), found.confidence or 0.0
    return Trial(
        example, ballot.pool.features, worths.astype(np.float32), ballot.evidence[0], dice, confidence, weight
    )


@kernel
def _errors(contours: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Each contour's wrong pixels, and all its pixels. `before` counts the true ones left of each column."""
    out, (rows, columns) = np.empty((2, len(contours))), before.shape
    total = before[:, -1].sum()
    for c, contour in enumerate(contours):
        size = shared = 0
        for i in range(len(contour)):
            y0, y1, x0, x1 = contour[i - 1, 0], contour[i, 0], contour[i - 1, 1], contour[i, 1]
            for row in range(max(int(np.ceil(min(y0, y1))), 0), min(int(np.ceil(max(y0, y1))), rows)):
                column = min(max(int(np.ceil(x0 + (row - y0) / (y1 - y0) * (x1 - x0))), 0), columns - 1)
                sign = -1 if y1 > y0 else 1
                size, shared = size + sign * column, shared + sign * before[row, column]
        out[0, c], out[1, c] = abs(size) + total - 2 * max(shared, 0), abs(size)
    return out
