"""The one loop that every method runs through. It owns stopping, merging, competition and history."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar, Protocol

import numpy as np

from .features.view import Frame, Scene, View
from .roi.prediction import ROI, Ranking
from .settings import Settings
from .shapes.distance import distance_map, exclusive
from .shapes.prompt import Prompt, obey
from .shapes.raster import fill, outline
from .shapes.region import Field, Region, union


class Status(StrEnum):
    """Why a model stopped, from best to worst."""

    DRAWN = "drawn"
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    INTERPOLATED = "interpolated"
    LOST = "lost"
    LEAKED = "leaked"
    COLLAPSED = "collapsed"
    INTERRUPTED = "interrupted"


def worst(statuses: Sequence[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.COLLAPSED)


class Model(Protocol):
    """A model in motion. Its state is private; all that it shows is in the cells of its own `view`."""

    @property
    def view(self) -> View: ...

    @property
    def ranking(self) -> Ranking | None: ...

    def step(self, rivals: Region | None) -> None:
        """Deform once, keeping out of the cells that other objects hold."""

    def interior(self) -> Region: ...

    def boundary(self) -> list[np.ndarray] | Field:
        """In 2D its contours. In 3D a map that is positive inside and zero on the surface."""

    def panels(self) -> dict[str, Any]:
        """What the papers' figures show of this step; see `Step`."""


@dataclass(frozen=True, kw_only=True)
class Method(Settings, ABC):
    """The settings of a method.

    Parameters
    ----------
    tolerance, patience
        A model has converged once its boundary moves less than `tolerance` cells, on average, in
        `patience` steps.
    """

    max_iterations: int = 200
    tolerance: float = 0.02
    patience: int = 3

    positive: ClassVar[tuple[str, ...]] = ("patience",)
    solid: ClassVar[bool] = False  # whether `start` also takes a volume

    @abstractmethod
    def start(self, scene: Scene, prompt: Prompt) -> Model: ...


@dataclass(frozen=True, eq=False)
class Step:
    """One model after one iteration.

    `contours` are in the image's pixels. `panels` are on the cells of `frame`: "roi" (an `ROI`, with its
    probability map and density), "edges" and "shape image" (arrays over the frame), and "lattice" (the
    moved control points), as far as the method has them.
    """

    name: str
    iteration: int
    contours: list[np.ndarray]
    frame: Frame
    panels: dict[str, Any]

    @property
    def roi(self) -> ROI | None:
        return self.panels.get("roi")

    @property
    def density(self) -> np.ndarray | None:
        return None if self.roi is None else self.roi.density

    @property
    def probability(self) -> Field | None:
        return None if self.roi is None else self.roi.probability


@dataclass(frozen=True, eq=False)
class Outcome:
    """One object in one plane, or in one volume, in the image's pixels."""

    region: Region
    status: Status
    iterations: int = 0
    traced: list[np.ndarray] | None = None  # the model's own contours, if it had any
    confidence: float | None = None
    ranking: Ranking | None = None
    history: list[Step] = field(default_factory=list)

    @cached_property
    def contours(self) -> list[np.ndarray]:
        return outline(self.region) if self.traced is None else self.traced

    def cut_to(self, region: Region) -> "Outcome":
        if region.size == self.region.size:
            return self
        return replace(
            self, region=region, traced=None, status=self.status if region.size else Status.COLLAPSED
        )


class Run:
    """One model of the object `name`, and how far it has come."""

    def __init__(self, name: str, prompt: Prompt, scene: Scene, method: Method) -> None:
        self.name, self.prompt, self.scene, self.method = name, prompt, scene, method
        self.model = method.start(scene, prompt)
        self.iterations = 0
        self.status: Status | None = None
        self._before = self.model.interior()
        self._judge(moved=np.inf)

    def advance(self, rivals: Region | None) -> None:
        self.model.step(None if rivals is None else self.model.view.frame.region_from_image(rivals))
        self.iterations += 1
        moved = np.inf
        if self.iterations % self.method.patience == 0:
            before, self._before = self._before, self.model.interior()
            changed = before.size + self._before.size - 2 * before.overlap(self._before)
            ndim = len(self.scene.shape)
            # The boundary is taken as that of a square or a cube of the same size.
            moved = changed / (2 * ndim * max(before.size, 1) ** (1 - 1 / ndim))
        self._judge(moved)

    def _judge(self, moved: float) -> None:
        if not self._before.size:
            self.status = Status.COLLAPSED
        elif moved <= self.method.tolerance:
            self.status = Status.CONVERGED
        elif self.iterations >= self.method.max_iterations:
            self.status = Status.ITERATION_LIMIT

    def shape(self) -> tuple[list[np.ndarray] | None, Region]:
        """The model's contours, if it has any, and its region, in the image's pixels."""
        boundary, frame = self.model.boundary(), self.model.view.frame
        if isinstance(boundary, Field):
            return None, frame.region_to_image(boundary, self.scene.shape)
        limit = np.array(self.scene.shape) - 0.5
        contours = [np.minimum(np.maximum(frame.to_image(contour), -0.5), limit) for contour in boundary]
        return contours, fill(contours, self.scene.shape)

    def snapshot(self) -> Step:
        return Step(
            self.name, self.iterations, self.shape()[0] or [], self.model.view.frame, self.model.panels()
        )

    def outcome(self) -> Outcome:
        contours, region = self.shape()
        if contours and self.prompt.corrected:
            contours, region = obey(contours, self.prompt, self.scene.shape)
        status = self.status or Status.INTERRUPTED
        ranking, confidence = self.model.ranking, None
        if region.size < min(4, self.prompt.seed.size):
            status = Status.COLLAPSED
        elif _floods(region, self.scene.shape) or (ranking is not None and ranking.unbounded):
            status = Status.LEAKED
        if ranking is not None:
            confidence = 0.0 if status in (Status.COLLAPSED, Status.LEAKED) else ranking.confidence(region)
        return Outcome(region, status, self.iterations, contours, confidence, ranking)


def evolve(scene: Scene, prompts: Mapping[str, Sequence[Prompt]], method: Method) -> Iterator[list[Run]]:
    """Evolve a model for each prompt of each named object. Yields them at the start and after each step."""
    runs = [Run(name, prompt, scene, method) for name, group in prompts.items() for prompt in group]
    yield runs
    while any(run.status is None for run in runs):
        held: dict[str, Region] = {}
        if len(runs) > 1:
            runs = _merged(runs)
            regions = (union(run.shape()[1] for run in runs if run.name == name) for name in prompts)
            held = dict(zip(prompts, exclusive(list(regions)), strict=True))
        for run in runs:
            if run.status is None:
                others = [region for name, region in held.items() if name != run.name and region.size]
                run.advance(union(others) if others else None)
        yield runs


def converge(
    scene: Scene, prompts: Mapping[str, Sequence[Prompt]], method: Method, *, history: bool = False
) -> dict[str, Outcome]:
    """Run `evolve` to its end. Returns one outcome for each name; no two overlap."""
    steps: list[Step] = []
    for turn, runs in enumerate(evolve(scene, prompts, method)):
        if history:
            steps += [run.snapshot() for run in runs if run.iterations == turn]
    outcomes = {name: joined([run.outcome() for run in runs if run.name == name]) for name in prompts}
    if history:
        outcomes = {n: replace(o, history=[s for s in steps if s.name == n]) for n, o in outcomes.items()}
    return separated(outcomes)


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    """Several models of one object, as one."""
    if len(outcomes) == 1:
        return outcomes[0]
    region = union((o.region for o in outcomes), outcomes[0].region.mask.ndim)
    apart = region.size == sum(o.region.size for o in outcomes) and region.mask.ndim == 2
    return Outcome(
        region,
        worst([o.status for o in outcomes]),
        max(o.iterations for o in outcomes),
        [contour for o in outcomes for contour in o.contours] if apart else None,
        min((o.confidence for o in outcomes if o.confidence is not None), default=None),
    )


def separated(outcomes: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """Different objects of one plane or volume, with each pixel left to one of them."""
    regions = exclusive([outcome.region for outcome in outcomes.values()])
    return {name: o.cut_to(region) for (name, o), region in zip(outcomes.items(), regions, strict=True)}


def _merged(runs: list[Run]) -> list[Run]:
    """Replace two models of one object that have met by one that starts from their union."""
    for a, b in combinations(runs, 2):
        if a.name != b.name:
            continue
        first, second = a.shape()[1], b.shape()[1]
        if first.size and second.size and _touch(first, second):
            marks: dict[str, Any] = {
                kind: np.vstack([getattr(a.prompt, kind), getattr(b.prompt, kind)])
                for kind in ("through", "include", "exclude")
            }
            both = Run(a.name, Prompt(union([first, second]), found=True, **marks), a.scene, a.method)
            both.iterations = max(a.iterations, b.iterations)
            return _merged([both, *(run for run in runs if run not in (a, b))])
    return runs


def _touch(a: Region, b: Region) -> bool:
    if any(p.start > q.stop or q.start > p.stop for p, q in zip(a.window, b.window, strict=True)):
        return False
    near = distance_map(a)
    return bool(Region(near.values > -0.6, near.corner).overlap(b))


def _floods(region: Region, shape: Sequence[int]) -> bool:
    """Whether the region runs along a quarter of the image's border, as only a leak does.

    The first and last slices of a volume do not count: scans often cut an organ there.
    """
    touching = border = 0
    for axis in (-2, -1):
        side = region.window[axis]
        border += 2 * int(np.prod(shape)) // shape[axis]
        for end, reached in ((0, side.start == 0), (-1, side.stop == shape[axis])):
            if reached and region.size:
                touching += int(np.count_nonzero(region.mask.take(end, axis)))
    return touching > border / 4
