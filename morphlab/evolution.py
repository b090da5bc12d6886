"""The one loop that every method runs through. It owns stopping, merging, competition and history."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from .features.view import Frame, Scene, View
from .roi.prediction import ROI, Ranking
from .settings import Settings
from .shapes.bending import obey
from .shapes.components import pieces
from .shapes.distance import core_of, distance_map, exclusive
from .shapes.prompt import Prompt
from .shapes.raster import fill, outline
from .shapes.region import Field, Region, neighbours, union

DOUBT = 0.5  # with a lower confidence, a boundary is more likely wrong than right
MOST_PIECES = 1000  # a mask with more is one model
REACH = 24  # pixels within which a model is told of other objects; it sees and moves less far


class Status(StrEnum):
    """Why a model stopped, from best to worst."""

    DRAWN = "drawn"
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    DOUBTFUL = "doubtful"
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

    @property
    def reads_marks(self) -> bool:
        """Whether a model that is given corrections finds a better boundary. If not, it is bent to them."""
        return False

    def starts(self, prompt: Prompt) -> list[Prompt]:
        """The models that one seed starts.

        A method that reads prompts takes each piece of a mask in turn. The others grow or shrink from
        where they start, which for a box is the middle of it.
        """
        if prompt.kind == "mask" and self.reads_marks:
            return [replace(prompt, seed=piece) for piece in pieces(prompt.seed, gap=2, most=MOST_PIECES)]
        if prompt.kind == "box" and not self.reads_marks:
            return [replace(prompt, seed=core_of(prompt.seed, 0.5))]
        return [prompt]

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
    as_given: bool = False  # the seed was taken as a finished outline

    @cached_property
    def contours(self) -> list[np.ndarray]:
        return outline(self.region) if self.traced is None else self.traced

    @property
    def drawn(self) -> bool:
        """Whether the outline is the user's own."""
        return self.status is Status.DRAWN or self.as_given

    @property
    def ended(self) -> bool:
        """Whether the object does not reach this plane, as opposed to a model that failed in it."""
        return self.status is Status.CONVERGED and not self.region.size

    def cut_to(self, region: Region) -> Outcome:
        if region.size == self.region.size == region.overlap(self.region):
            return self
        return replace(
            self, region=region, traced=None, status=self.status if region.size else Status.COLLAPSED
        )

    def hollowed(self, inner: Sequence[Outcome], taken: Region) -> Outcome:
        """Without `taken`, the pixels of `inner`. If those lie wholly inside, their contours become holes."""
        ring = self.cut_to(self.region.without(taken))
        inner = [one for one in inner if one.region.overlap(self.region)]
        if not (
            self.traced and all(o.traced and o.region.overlap(self.region) == o.region.size for o in inner)
        ):
            return ring
        return replace(ring, traced=[*self.traced, *(c[::-1].copy() for one in inner for c in one.contours)])

    def judged(self) -> Outcome:
        """A model that came to rest at a boundary that is probably wrong is doubtful."""
        unsure = self.status is Status.CONVERGED and self.confidence is not None and self.confidence < DOUBT
        return replace(self, status=Status.DOUBTFUL) if unsure else self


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
        self.__dict__.pop("shape", None)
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

    @cached_property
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
            self.name, self.iterations, self.shape[0] or [], self.model.view.frame, self.model.panels()
        )

    def outcome(self) -> Outcome:
        contours, region = self.shape
        ranking, confidence, rivals = self.model.ranking, None, self.prompt.rivals
        if finished := ranking is not None and ranking.finished:
            contours, region = None, self.prompt.seed
        elif contours and len(rivals) and len(held := rivals[region.holds(rivals)]):
            contours, region = obey(contours, Prompt(region, exclude=held), self.scene.shape)
        status = self.status or Status.INTERRUPTED
        if region.size < min(4, self.prompt.seed.size):
            status = Status.COLLAPSED
        elif _floods(region, self.scene.shape) or (ranking is not None and ranking.unbounded):
            status = Status.LEAKED
        if ranking is not None:
            confidence = 0.0 if status in (Status.COLLAPSED, Status.LEAKED) else ranking.confidence(region)
        return Outcome(
            region, status, self.iterations, contours, confidence, ranking, as_given=finished
        ).judged()


def evolve(scene: Scene, prompts: Mapping[str, Sequence[Prompt]], method: Method) -> Iterator[list[Run]]:
    """Evolve a model for each prompt of each named object. Yields them at the start and after each step."""
    runs = [Run(name, prompt, scene, method) for name, group in prompts.items() for prompt in group]
    yield runs
    while any(run.status is None for run in runs):
        rivals: dict[Run, Region] = {}
        if len(runs) > 1:
            runs = _merged(runs)
            rivals = _rivals(runs)
        for run in runs:
            if run.status is None:
                run.advance(rivals.get(run))
        yield runs


def _rivals(runs: list[Run]) -> dict[Run, Region]:
    """For each model, the pixels nearby that other objects hold."""
    held, found = exclusive([run.shape[1] for run in runs]), {}
    for run, near in zip(runs, neighbours(held, REACH), strict=True):
        if others := [held[k] for k in near if runs[k].name != run.name]:
            found[run] = union(others)
    return found


def converge(
    scene: Scene, prompts: Mapping[str, Sequence[Prompt]], method: Method, *, history: bool = False
) -> dict[str, Outcome]:
    """Run `evolve` to its end. Returns one outcome for each name; no two overlap."""
    steps: dict[str, list[Step]] = {name: [] for name in prompts}
    for turn, runs in enumerate(evolve(scene, prompts, method)):
        for run in runs if history else ():
            steps[run.name] += [run.snapshot()] if run.iterations == turn else []
    found: dict[str, list[Outcome]] = {name: [] for name in prompts}
    for run in runs:
        found[run.name].append(run.outcome())
    outcomes = {name: joined(own) for name, own in found.items()}
    return separated(
        {name: replace(o, history=steps[name]) for name, o in outcomes.items()} if history else outcomes
    )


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
        as_given=all(o.drawn for o in outcomes),
    )


def separated(outcomes: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """Different objects of one plane or volume, with each pixel left to one of them."""
    regions = exclusive([outcome.region for outcome in outcomes.values()])
    return {name: o.cut_to(region) for (name, o), region in zip(outcomes.items(), regions, strict=True)}


def _merged(runs: list[Run]) -> list[Run]:
    """Replace the models of one object that have met by one that starts from their union."""
    regions, groups = [run.shape[1] for run in runs], [{k} for k in range(len(runs))]
    for i, near in enumerate(neighbours(regions, 1)):
        for j in near:
            if runs[i].name == runs[j].name and j not in groups[i] and _touch(regions[i], regions[j]):
                both = groups[i] | groups[j]
                for k in both:
                    groups[k] = both
    kept = []
    for k, (run, group) in enumerate(zip(runs, groups, strict=True)):
        if len(group) == 1:
            kept.append(run)
        elif k == min(group):
            prompt = Prompt(union(regions[j] for j in group), rivals=run.prompt.rivals, found=True)
            kept.append(Run(run.name, prompt, run.scene, run.method))
            kept[-1].iterations = max(runs[j].iterations for j in group)
    return kept


def _touch(a: Region, b: Region) -> bool:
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
