"""Putting a term to the test: the check of its gradient, and a method without each of its terms."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..evolution import Method
from ..features.view import Scene
from ..image import as_image, grid_of, ordered
from ..roi.bayes import Bayes
from ..shapes.ffd import Lattice, displaced
from ..shapes.prompt import Prompt
from ..shapes.region import Field
from ..shapes.seeds import place
from . import method_of
from .metamorphs import MetaMorphs, Morph
from .terms import Function, Term, checked_terms

STEP = 0.02  # cells
PROBES = 8


def check_term(term: Function | Term, image: Any, seed: Any) -> float:
    """How far a term's force is from the gradient of its energy, on a model that starts as `seed` in a slice.

    Each of the control points that feel most force is moved both ways, and the term is made anew each time.
    Returns the largest gap to those finite differences, as a share of the largest force. A true gradient
    gives under 0.02. Far more means that the cost map follows the model, which the force leaves out.
    """
    [checked], image = checked_terms(term), as_image(image)
    if len(set(image.dims) - {"c"}) != 2:
        raise InputError("a term is checked in one slice; pass image[z] and a seed in it")
    values = ordered(image).values
    scene, region = (
        Scene(values if values.ndim == 3 else values[..., None], grid_of(image).spacing("yx")),
        place(seed, image)[()],
    )
    state = Morph(MetaMorphs.paper(roi=Bayes()), Bayes().guide(scene, Prompt(region))).state()
    energy, lattice = checked(state).energy(state), Lattice.over(state.window, 9.0)
    analytic = -lattice.splat(energy.force, state.window).astype(float)
    if not analytic.any():
        raise InputError(f"the term {checked.name} has no force on this seed; start nearer to the boundary")

    def moved(q: np.ndarray) -> float:
        shift = lattice.displacement(q, state.window)
        level = Field(displaced(state.distance, -shift), state.level().corner)
        return checked(replace(state, level=lambda: level)).energy(state).energy(shift)

    gaps = []
    for parameter in np.argsort(-np.abs(analytic), axis=None)[:PROBES]:
        q = lattice.zeros()
        q.flat[parameter] = STEP
        gaps.append((moved(q) - moved(-q)) / (2 * STEP) - analytic.flat[parameter])
    return float(np.abs(gaps).max() / np.abs(analytic).max())


def ablations(method: str | Method) -> dict[str, Method]:
    """The method as "whole model", and as "no ... term" for each of its terms, yours included."""
    whole: Any = method_of(method)
    if not hasattr(whole, "terms"):
        raise InputError(f"{type(whole).__name__} has no terms to leave out; use AVM or MetaMorphs")
    own = {f"no {name} term": whole.replace({f"{name}_weight": 0}) for name in whole.own_terms}
    added = {
        f"no {t.name} term": whole.replace(terms=[u for u in whole.terms if u is not t]) for t in whole.terms
    }
    return {"whole model": whole, **own, **added}
