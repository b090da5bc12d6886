"""Adapting the shipped networks to a few labelled images, with a check on each image.

Two copies each learn from half of the images, and are scored on the other half. Their mean is the result.
"""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..features.view import Frame, Scene
from ..image import aligned, as_image
from ..io import read
from ..io.masks import mask_on
from ..io.structures import labels_in
from ..result import Result
from ..roi.learnt.estimate import Estimator
from ..roi.learnt.network import Network
from ..roi.learnt.weights import Weights, load
from ..shapes.region import Region
from ..threads import interleaved
from ..volumes.stack import Stack
from . import users
from .finder import Finder
from .loop import adapt
from .refiner import Refiner
from .sets import LEAST_PIXELS, Scan, targets
from .sources import Source

FINDER_STEPS, REFINER_STEPS = 300, 130
SHARES = (0.5, 1.0)  # of the way from the shipped weights to the adapted ones
CAUTION = 0.02  # the Dice that going all the way is thought to lose on other patients
REHEARSED = 0.15  # the share of synthetic scenes, without which ten images wipe out what other patients need
TRIALS = 60  # seeds in each half
LEAST_GAIN = 0.005
MOST_LABELS = 1000  # in one mask


def halves_of(images: Sequence[Any], masks: Sequence[Any]) -> list[list[Scan]]:
    """The first images and the last, since neighbours are often one patient's.

    One image alone is cut in two, between its labelled slices.
    """
    scans = [list(_scans(n, *pair)) for n, pair in enumerate(zip(images, masks, strict=True), 1)]
    scans = [own for own in scans if own]
    if len(scans) > 1:
        return [list(itertools.chain(*part)) for part in (scans[: len(scans) // 2], scans[len(scans) // 2 :])]
    if scans and len(own := scans[0]) > 1:
        return [own[: len(own) // 2], own[len(own) // 2 :]]
    held = sorted({target.z for target in targets(scans[0] if scans else [])})
    if len(held) < 2:
        raise InputError(
            f"learning needs two labelled slices or more, with objects of {LEAST_PIXELS} pixels or more"
        )
    [[scan]], middle = scans, held[len(held) // 2]
    return [
        [replace(scan, values=scan.values[part], structures={n: m[part] for n, m in scan.structures.items()})]
        for part in (slice(middle), slice(middle, None))
    ]


def _scans(number: int, image: Any, mask: Any) -> Iterator[Scan]:
    """A scan for each labelled frame, with square pixels and no missing value."""
    image = read(image) if isinstance(image, str | os.PathLike) else as_image(image)
    labels = aligned(
        mask.labels if isinstance(mask, Result) else mask_on(mask, image), image, f"mask {number}"
    )
    if len(held := labels_in(labels)) > MOST_LABELS or any(label % 1 for label in held):
        raise InputError(f"mask {number} holds no labels; pass the images first, and the masks second")
    stack = Stack(image)
    depth, plane = stack.sizes.get("z", 1), labels.shape[-2:]
    step = min(stack.spacing[-2:]) / np.array([min(stack.spacing[-2:]), *stack.spacing[-2:]])
    step = np.where(step > 0.95, 1, step)
    for values, own in zip(
        stack.values.reshape(-1, depth, *plane, stack.values.shape[-1]),
        labels.reshape(-1, depth, *plane),
        strict=True,
    ):
        if not len(used := np.flatnonzero(own.any(axis=(1, 2)))):
            continue
        # A volume that is labelled only here and there says nothing of the slices between.
        runs = [used] if len(used) == used[-1] - used[0] + 1 else used[:, None]
        for run in runs:
            frame = Frame(
                np.array([run[0], 0, 0]),
                step,
                (len(run), *(np.subtract(plane, 1) // step[1:] + 1).astype(int).tolist()),
            )
            cells = np.ix_(
                run,
                *(
                    np.rint(np.arange(n) * s).astype(int)
                    for n, s in zip(frame.shape[1:], step[1:], strict=True)
                ),
            )
            structures = {str(label): own[cells] == label for label in labels_in(own[run])}
            spacing = (stack.spacing[0] if depth > 1 else 1.0, *[min(stack.spacing[-2:])] * 2)
            scan = Scan(str(number), Scene(values, (1, 1, 1)).read(frame), structures, spacing)
            if next(targets([scan]), None):
                yield scan


def adapted(
    halves: list[list[Scan]], report: Callable[[float], object]
) -> tuple[Weights | None, tuple[float, float]]:
    """The weights, or None if they are not clearly better; and the held-aside Dice before and after."""
    shipped, steps, threads = load(), itertools.count(1), torch.get_num_threads()
    stop = Event()

    def tick() -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        report(next(steps) / (2 * (FINDER_STEPS + REFINER_STEPS)))

    def fold(k: int) -> Iterator[tuple[int, Weights, np.ndarray]]:
        source = Source({"own": halves[k]}, made_up=REHEARSED, untouched=0.3)
        finder = adapt(Finder(source), shipped.finder, FINDER_STEPS, k, tick)
        pilot = _mean([shipped.finder, finder])
        own = replace(
            shipped,
            finder=finder,
            refiner=adapt(Refiner(source, pilot), shipped.refiner, REFINER_STEPS, k, tick),
        )
        yield (
            k,
            own,
            np.array([_scores(_blended(shipped, [own], share), halves[1 - k]) for share in (0, *SHARES)]),
        )

    torch.set_num_threads(1)  # the two halves take a core each
    try:
        folds = sorted(interleaved([fold(0), fold(1)], stop), key=lambda one: one[0])
    finally:
        torch.set_num_threads(threads)
    scores = np.hstack([one[2] for one in folds])
    best = int((scores[1:].mean(axis=1) - CAUTION * np.array(SHARES)).argmax()) + 1
    gains, before = scores[best] - scores[0], float(scores[0].mean())
    if gains.mean() < max(LEAST_GAIN, gains.std(ddof=1) / len(gains) ** 0.5):
        return None, (before, before)
    return _blended(shipped, [one[1] for one in folds], SHARES[best - 1]), (
        before,
        float(scores[best].mean()),
    )


def _mean(networks: Sequence[Network], shares: Sequence[float] | None = None) -> Network:
    found = {name: np.average([n.weights[name] for n in networks], 0, shares) for name in networks[0].weights}
    return Network(found, networks[0].cyclic)


def _blended(shipped: Weights, own: Sequence[Weights], share: float) -> Weights:
    every, shares = [shipped, *own], [1 - share, *[share / len(own)] * len(own)]
    return replace(
        shipped,
        finder=_mean([w.finder for w in every], shares),
        refiner=_mean([w.refiner for w in every], shares),
    )


def _scores(weights: Weights, scans: Sequence[Scan]) -> np.ndarray:
    """The mean Dice in each slice that is tried, from clicks and discs that are the same for all weights."""
    rng, found = np.random.default_rng(0), list(targets(scans))
    slices: dict[tuple[int, int], list[float]] = {}
    for trial, k in enumerate(np.resize(rng.permutation(len(found)), TRIALS)):
        target = found[k]
        scene = Scene(target.scan.values[target.z], (1, 1))
        prompt = users.seed(rng, target.region, scene.shape, "disc" if trial % 3 == 0 else "click")
        region: Region = Estimator(weights, scene, prompt).first().region
        slices.setdefault((id(target.scan), target.z), []).append(region.dice(target.region))
    return np.array([np.mean(own) for own in slices.values()])
