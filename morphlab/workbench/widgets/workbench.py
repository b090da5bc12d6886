"""`Workbench`: the canvas and its panels, put together and shown."""

import io
from pathlib import Path
from typing import Any

import ipywidgets as w
import numpy as np
from IPython import get_ipython

from ...errors import InputError
from ...evolution import Method
from ...image import as_image, ordered, spacing_of
from ...io.atomic import FilePath, as_path
from ...io.series import Choice
from ...io.structures import Wanted
from ...result import Result
from ..session import Session
from ..state import MARKS
from .canvas import Canvas
from .controller import Controller
from .opener import Opener
from .panels import Panels
from .panels.panel import close_all
from .truth import Truth


class Workbench:
    """Segment an image by hand and eye, in a notebook. Show it as a cell's last line, or with ``display``.

    Parameters
    ----------
    image
        An image, an array, a path, an example of `ml.data` or a `Session`. With none, it takes the
        one that `log` names, or offers some.
    truth
        A mask, a label image or its path, to draw and to score against.
    log
        Where each action is saved; a log that exists is resumed. By default it is named after the image's
        hash, in ``morphlab-logs``. False saves nothing.
    method, series, start, structure
        As for `Session`. `structure` also chooses from the truth.
    """

    def __init__(
        self,
        image: Any = None,
        *,
        truth: Any = None,
        log: FilePath | bool = True,
        method: str | Method | None = None,
        series: Choice = None,
        start: Any = None,
        structure: Wanted = None,
    ) -> None:
        self._controller: Controller | None = None
        self._panels: Panels | None = None
        self._widget: w.Box | None = None
        self._first: dict[str, Any] = {"truth": truth, "log": log, "start": start, "structure": structure}
        self._method = method
        if image is None and not isinstance(log, bool) and as_path(log).exists():
            image, series = Session.open(log, series=series), None
            self._first["log"] = True
        if image is not None:
            self.open(image, series=series)

    def open(self, image: Any, *, series: Choice = None, **options: Any) -> None:
        """Go on to another image, with its own `truth`, `log`, `start` and `structure`. The old log stays."""
        options = {**self._first, **options}
        truth = options.pop("truth", None)
        if isinstance(image, Session):
            if not isinstance(options["log"], bool) or options.get("start") is not None:
                raise InputError("a Session has its own log and start; give them to ml.Session")
            session = image
            if self._method is not None:
                session.configure(self._method)
        else:
            session = Session(image, method=self._method, series=series, **options)
        reference = None if truth is None else Truth(truth, session.image, options.get("structure"))
        controller = Controller(session, reference)
        panels = self._panels
        content = None if self._widget is None else self._content(controller)
        if self._controller is not None:
            self._controller.close()
        self._controller, self._first = controller, {"log": options["log"] is not False}
        if self._widget is not None:
            old, self._widget.children = self._widget.children, content
            close_all(old)
        if panels is not None:
            panels.close()

    @property
    def controller(self) -> Controller:
        if self._controller is None:
            raise InputError("no image is open yet; choose one in the workbench, or call bench.open(path)")
        return self._controller

    @property
    def session(self) -> Session:
        """The actions, as plain Python. What is done through it shows at once."""
        return self.controller.session

    @property
    def result(self) -> Result:
        """The segmentation as it stands. A propagation that is running is waited for."""
        self.controller.wait()
        return self.session.result

    @property
    def log(self) -> Path | None:
        return self.session.log

    @property
    def plane(self) -> tuple[int, ...]:
        """The plane in sight: (), (z,), (t,) or (t, z)."""
        return self.controller.index

    @plane.setter
    def plane(self, plane: Any) -> None:
        self.controller.go(self.session.checked(plane))
        self.controller.refresh()

    def export(self, path: FilePath, *, overwrite: bool = False) -> None:
        """As `Session.export`. Of a cine, a mesh or a DICOM file holds the frame in sight."""
        self.controller.wait()
        self.session.export(
            path, t=self.plane[0] if "t" in self.session.leading else None, overwrite=overwrite
        )

    @property
    def widget(self) -> w.Box:
        """The workbench as an ipywidget, to place in a layout."""
        if self._widget is None:
            content = self._content(self._controller) if self._controller else [Opener(self.open).widget]
            self._widget = w.Box(content).add_class("ml-bench")
        return self._widget

    def _content(self, controller: Controller) -> list[w.Widget]:
        warm_up(controller.session)
        self._panels = Panels(controller, self.open)
        return [Canvas(controller).add_class("ml-main"), self._panels.widget]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if _attended():
            return {**self.widget._repr_mimebundle_(), "text/plain": repr(self)}
        if self._controller is None:
            return {"text/plain": repr(self)}
        return {"text/plain": repr(self), "image/png": self.picture()}

    def picture(self) -> bytes:
        """The plane in sight as a PNG."""
        from matplotlib.figure import Figure

        from ... import plot

        session, file = self.session, io.BytesIO()
        place = dict(zip(session.leading, self.plane, strict=True))
        figure = Figure(figsize=(4.5, 4.5))
        ax = figure.add_axes((0, 0, 1, 1))
        note = ", ".join([*(f"{dim} {i}" for dim, i in place.items()), "still picture of the workbench"])
        plot.overlay(session.image.isel(place), note=note, ax=ax)
        for name, outcome in session.state.at(self.plane).items():
            plot.contour(outcome.contours, color=session.colours[name], ax=ax)
        figure.savefig(file, format="png", dpi=100, bbox_inches="tight", pad_inches=0)
        return file.getvalue()

    def __repr__(self) -> str:
        if self._controller is None:
            return "<Workbench with no image>"
        sizes = " x ".join(map(str, self.session.sizes.values()))
        return f"<Workbench on {sizes} pixels, {len(self.session.actions)} actions>"


def _attended() -> bool:
    """Whether someone is at a browser. papermill and nbconvert say that they cannot answer a prompt."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel is not None and kernel.get_parent().get("content", {}).get("allow_stdin", True)


def warm_up(session: Session) -> None:
    """Load or compile what a click and its corrections run, on a toy image of the same kind.

    It is done before the canvas appears. In a thread, it would hold up the clicks that it is meant to speed.
    """
    image = ordered(session.image)
    inside = np.hypot(*(np.indices((48, 48)) - 24)) < 11
    values = (20 + 60 * inside + np.random.default_rng(0).integers(0, 12, inside.shape)).astype(image.dtype)
    values = inside if image.dtype == bool else values
    if "c" in image.dims:
        values = np.repeat(values[..., None], image.sizes["c"], axis=-1)
    spacing = spacing_of(image)
    toy = Session(as_image(values, "yxc"[: values.ndim], spacing and spacing[-2:]), method=session.method)
    try:
        toy.seed((24, 24))
        for kind, place in zip(MARKS, [(10, 24), [(24, 39)], [(32, 24)]], strict=True):
            getattr(toy, kind)(place)
    except InputError:  # the settings may suit only the real image, as a learned module's do
        pass
