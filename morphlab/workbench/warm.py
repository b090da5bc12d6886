"""Compiling ahead: what a click runs in this process, and all the rest in another."""

import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from .. import jit
from ..data import phantoms
from ..errors import InputError
from ..heart import segment_heart
from ..image import as_image, ordered, spacing_of
from ..measurements.wall import wall_thickness
from ..methods import METHODS
from ..segmentation import segment
from ..shapes.seeds import Point
from ..volumes.surface import mesh
from .export import measurements
from .session import Session
from .state import MARKS


def warm_up(session: Session, tell: Callable[[bool], None]) -> threading.Thread:
    """Start to load what a click and its corrections run. `tell` hears when compiling begins and ends."""
    image, method, spacing = ordered(session.image), session.method, spacing_of(session.image)
    inside = np.hypot(*(np.indices((48, 48)) - 24)) < 11
    values = (20 + 60 * inside + np.random.default_rng(0).integers(0, 12, inside.shape)).astype(image.dtype)
    values = inside if image.dtype == bool else values
    if "c" in image.dims:
        values = np.repeat(values[..., None], image.sizes["c"], axis=-1)
    toy = Session(as_image(values, "yxc"[: values.ndim], spacing and spacing[-2:]), method=method)

    def work() -> None:
        # The settings may suit only the real image, as a learnt texture's do.
        with jit.watched(lambda: tell(True)), suppress(InputError):
            toy.seed((24, 24))
            for kind, place in zip(MARKS, [(10, 24), [(24, 39)], [(32, 24)]], strict=True):
                getattr(toy, kind)(place)
        tell(False)

    _start_the_rest()
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


@cache
def _start_the_rest() -> subprocess.Popen[bytes] | None:
    """In a thread, compiling would hold up every click. Another process leaves its work in the cache."""
    if (marker := jit.marker()) is None or marker.exists():
        return None
    with suppress(OSError):
        marker.touch()
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet
        )
    return None


def compile_the_rest() -> None:
    """Run each feature once, in the order in which a newcomer meets them."""
    stack = phantoms.heart_mr_stack()
    for mode in ("slices", "3d"):
        result = segment(
            stack.image, stack.seed, mode=mode, include=[np.add(stack.center, (0, 30, 0))], progress=False
        )
        measurements(result), mesh(result)
    wall_thickness(segment_heart(stack.image, Point(stack.center)))
    disc = phantoms.disc()
    for name in METHODS:
        segment(disc.image, disc.seed, name, history=True)


if __name__ == "__main__":
    compile_the_rest()
