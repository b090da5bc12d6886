"""The confidence: a logistic fit, on patients that the networks did not learn from."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from ..features.view import Scene
from ..roi.learnt.estimate import Estimate, Estimator
from ..roi.learnt.heart import evidence
from ..roi.learnt.network import Network
from ..roi.learnt.weights import HeartWeights, Weights
from ..shapes.prompt import Previous, Prompt
from ..shapes.region import Region
from . import users
from .hearts import Hearts
from .sources import Source

GOOD = 0.7  # the Dice whose chance the confidence is


def trials(weights: Weights, source: Source, count: int, seed: int = 0) -> Iterator[tuple[Estimate, float]]:
    """Estimates from a seed, after a correction and in the next plane, each with its Dice."""
    rng = np.random.default_rng(seed)

    def tried(scene: Scene, prompt: Prompt, truth: Region) -> tuple[Estimate, float]:
        estimate = Estimator(weights, scene, prompt).first()
        return estimate, estimate.region.dice(truth)

    for _ in range(count):
        example = source.one(rng)
        for truth in [o for o in example.objects if o.size >= 25 and not (example.empty or example.outer)][
            :1
        ]:
            scene = Scene(example.values, (1, 1))
            yield (first := tried(scene, users.seed(rng, truth, scene.shape, users.kind(rng)), truth))
            model = first[0].region
            if model.size and (marked := users.corrected(rng, Prompt(model, found=True), model, truth)):
                yield tried(scene, marked, truth)
        example = source.pair(rng)
        assert example.before is not None
        for last, truth in zip(example.before.objects[:1], example.objects, strict=False):
            if last.size and truth.size:
                before = Previous(Scene(example.before.values, (1, 1)), last, np.zeros(2), example.gap)
                yield tried(Scene(example.values, (1, 1)), Prompt(last, previous=before), truth)


def calibrated(weights: Weights, source: Source, count: int) -> Weights:
    rows: dict[str, list[np.ndarray]] = {}
    for estimate, dice in trials(weights, source, count):
        rows.setdefault(estimate.task, []).append(np.append(estimate.evidence(estimate.region), dice >= GOOD))
    return replace(weights, calibrations={task: _logistic(np.array(table)) for task, table in rows.items()})


def calibrated_heart(network: Network, task: Hearts, count: int) -> HeartWeights:
    """From each part that the network finds in distorted slices of the task's hearts."""
    rows = []
    for inputs, truth in islice(task.samples(np.random.default_rng(0)), count):
        chances = softmax(network(inputs)[0], axis=0)[1:]
        for own, wanted in zip(chances, np.moveaxis(truth > 0.5, -1, 0), strict=False):
            if inputs[0, 0, 7] and (found := Region.of(own > 0.5)).size:
                rows.append([*evidence(own), found.dice(Region.of(wanted)) >= GOOD])
    return HeartWeights(network, _logistic(np.array(rows).reshape(-1, 3)))


def _logistic(table: np.ndarray) -> np.ndarray:
    """The weights that best predict the last column. No guess at the Dice may count against the result."""
    signed = table[:, :-1] * (2 * table[:, -1:] - 1)

    def cost(w: np.ndarray) -> tuple[float, np.ndarray]:
        return w @ w / 2 - log_expit(signed @ w).sum(), w - expit(-signed @ w) @ signed

    bounds = [(0, None)] * (signed.shape[1] - 1) + [(None, None)]
    return minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds).x
