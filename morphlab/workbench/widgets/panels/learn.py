"""The button that learns from the structures finished so far."""

import threading
from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as w

from ....evolution import Method
from ....learning import learn, verdict
from ....methods import method_of
from ..controller import Controller, explained

Examples = dict[str, tuple[Any, Any]]  # by the image's code: the image and its labels


class Learner:
    """`earlier` has the images that this workbench has left. `use` takes the method with what was learnt."""

    def __init__(self, controller: Controller, earlier: Examples, use: Callable[[Method], None]) -> None:
        self._controller, self._earlier, self._use = controller, earlier, use
        self.button = w.Button(
            description="Learn from my structures", tooltip="Takes about a minute", layout={"width": "auto"}
        )
        self.bar, self.message = w.FloatProgress(max=1, layout={"width": "auto", "display": "none"}), w.HTML()
        self.widget = w.VBox([self.button, self.bar, self.message])
        self.worker: threading.Thread | None = None
        self.button.on_click(self._start)

    def _start(self, _: Any) -> None:
        if not self.button.disabled:
            self.button.disabled, self.bar.layout.display, self.message.value = True, None, ""
            self.worker = threading.Thread(target=self._work, daemon=True)
            self.worker.start()

    def _work(self) -> None:
        session = self._controller.session
        try:
            examples = [*(self._earlier | {session.code: (session.image, session.result)}).values()]
            images, masks = map(list, zip(*examples, strict=True))
            roi = learn(images, masks, progress=lambda share: setattr(self.bar, "value", round(share, 2)))
            text = verdict(roi)
            if roi.gain:
                roi = roi.save(f"learnt-{roi.digest!s:.8}.npz")
                self._use(
                    (session.method if session.method.reads_marks else method_of("avm")).replace(roi=roi)
                )
                text += f" It is in use from now on, and saved as {roi.weights}."
        except Exception as error:
            text = explained(error)
        self.message.value = f'<p class="ml-hint" role="status">{escape(text)}</p>'
        self.button.disabled, self.bar.layout.display = False, "none"
