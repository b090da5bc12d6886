"""`Workbench`: the canvas and its panels, put together and shown."""

import io
import threading
import warnings
from pathlib import Path
from typing import Any

import ipywidgets as w
import numpy as np
from IPython import get_ipython

from ...errors import InputError
from ...evolution import Method
from ...io import FileNote
from ...io.atomic import FilePath, as_path
from ...io.series import Choice
from ...io.structures import Wanted
from ...methods import method_of
from ...result import Result
from ..session import Session
from ..truth import Truth
from ..warm import warm_up
from .canvas import Canvas
from .controller import Controller
from .opener import Opener
from .panels import Panels
from .panels.learn import Examples, Learner
from .panels.panel import close_all

REMEMBERED = 30  # images, to learn from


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
    roi
        What `learn` gave, or its file, to use with the method.
    method, series, start, structure, resample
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
        roi: Any = None,
        resample: bool = False,
    ) -> None:
        self._warming: threading.Thread | None = None
        self._earlier: Examples = {}
        self._controller: Controller | None = None
        self._panels: Panels | None = None
        self._widget: w.Box | None = None
        self._first: dict[str, Any] = {"truth": truth, "log": log, "start": start, "structure": structure}
        self._first["resample"] = resample
        self._method = method if roi is None else method_of(method or "avm", roi=roi)
        if image is None and not isinstance(log, bool) and as_path(log).exists():
            image, series = Session.open(log, series=series), None
            self._first["log"] = True
        if image is not None:
            self.open(image, series=series)

    def open(self, image: Any, *, series: Choice = None, **options: Any) -> None:
        """Go on to another image, with its own `truth`, `log`, `start` and `structure`. The old log stays."""
        options = {**self._first, **options}
        with warnings.catch_warnings(record=True, action="always", category=FileNote) as caught:
            session, reference = self._opened(image, series, options)
        for warning in caught or ():
            if warning.category is FileNote:
                session.notes.append(str(warning.message))
            warnings.warn(warning.message, stacklevel=2)
        self._show(Controller(session, reference), options)

    def _opened(self, image: Any, series: Choice, options: dict[str, Any]) -> tuple[Session, Truth | None]:
        truth = options.pop("truth", None)
        if isinstance(image, Session):
            if not isinstance(options["log"], bool) or options.get("start") is not None:
                raise InputError("a Session has its own log and start; give them to ml.Session")
            session = image
            if self._method is not None:
                session.configure(self._method)
        else:
            session = Session(image, method=self._method, series=series, **options)
        truth = session.truth if truth is None else truth
        return session, None if truth is None else Truth(truth, session.image, options.get("structure"))

    def _show(self, controller: Controller, options: dict[str, Any]) -> None:
        panels = self._panels
        content = None if self._widget is None else self._content(controller)
        if self._controller is not None:
            self._controller.close()
            if (left := self._controller.session).corrected:
                self._earlier[left.code] = _cropped(left.result)
                for code in list(self._earlier)[:-REMEMBERED]:
                    del self._earlier[code]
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
            path,
            t=self.plane[0] if "t" in self.session.leading else None,
            truth=self.controller.truth,
            overwrite=overwrite,
        )

    @property
    def widget(self) -> w.Box:
        """The workbench as an ipywidget, to place in a layout."""
        if self._widget is None:
            content = self._content(self._controller) if self._controller else [Opener(self.open).widget]
            self._widget = w.Box(content).add_class("ml-bench")
        return self._widget

    def _content(self, controller: Controller) -> list[w.Widget]:
        self._panels, canvas = (
            Panels(controller, self.open, Learner(controller, self._earlier, self._use)),
            Canvas(controller).add_class("ml-main"),
        )
        self._warming = warm_up(controller.session, controller.compiles)
        return [canvas, self._panels.widget]

    def _use(self, method: Method) -> None:
        """Work with `method` in this image, and in those that follow."""
        self.session.configure(method)
        self._method = method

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


def _cropped(result: Result) -> tuple[Any, Any]:
    """The labelled slices of an image, and their labels, without a hold on the rest."""
    labels, image = result.labels, result.image
    for dim in (dim for dim in "tz" if dim in labels.dims):
        used = np.flatnonzero(labels.any([other for other in labels.dims if other != dim]))
        part = {dim: slice(used[0], used[-1] + 1) if len(used) else slice(1)}
        labels, image = labels.isel(part), image.isel(part)
    return image.copy(), labels.copy()


def _attended() -> bool:
    """Whether someone is at a browser. papermill and nbconvert say that they cannot answer a prompt."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel is not None and kernel.get_parent().get("content", {}).get("allow_stdin", True)
