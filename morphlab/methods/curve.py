"""The semi-implicit step that every explicit contour takes (AVM Eqs. 10 to 13, after Kass et al.)."""

import cmath

import numpy as np

from ..jit import kernel
from ..shapes.contour import area, respace, untangle


def smooth(points: np.ndarray, tension: float, rigidity: float) -> np.ndarray:
    """Solve (I + A) x = points, for the cyclic pentadiagonal A of Eq. 1, in O(n).

    A is `tension` D + `rigidity` D^2, where D is the cyclic second difference. So I + A factors into
    (I + a D)(I + b D), and each factor into two first-order recursions. a and b may be complex.
    """
    root = cmath.sqrt(tension * tension - 4 * rigidity)
    out = np.array(points, float, order="C")
    for factor in ((tension + root) / 2, (tension - root) / 2):
        # The solution is real for real points, so y and x can share one complex line.
        _recurse(out.view(complex).ravel(), 2 * factor / (1 + 2 * factor + cmath.sqrt(1 + 4 * factor)))
    return out


@kernel
def _recurse(line: np.ndarray, pole: complex) -> None:
    """A first-order filter round a closed line, forwards and then backwards, in place."""
    n = len(line)
    for first, direction in ((0, 1), (n - 1, -1)):
        carried, decay = 0j, 1 + 0j
        for k in range(n):  # one lap finds what wraps round from the end to the start
            carried, decay = line[first + k * direction] + pole * carried, decay * pole
            if abs(decay.real) + abs(decay.imag) < 1e-30:  # denormal numbers are slow
                decay = 0j
        carried /= 1 - decay
        for k in range(n):
            carried = line[first + k * direction] + pole * carried
            line[first + k * direction] = carried * (1 - pole)


def advance(
    contour: np.ndarray,
    move: np.ndarray,
    tension: float,
    rigidity: float,
    spacing: float,
    rows: int,
    columns: int,
) -> np.ndarray:
    """One step of Eqs. 12 and 13, divided through by gamma, then step 4: untangle and resample.

    `move` is the external force over gamma; `tension` and `rigidity` are alpha and beta over gamma. The
    contour stays within a view of `rows` by `columns`. One that has turned inside out comes back empty.
    """
    sign = 1.0 if area(contour) > 0 else -1.0
    moved = smooth(contour + move, float(tension), float(rigidity))
    moved = untangle(np.minimum(np.maximum(moved, -0.5), (rows - 0.5, columns - 0.5)), sign)
    return respace(moved, spacing) if sign * area(moved) > 0.5 else np.empty((0, 2))
