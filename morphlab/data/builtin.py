"""Cases that need no network: phantoms, and real images that our dependencies ship."""

import gzip
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from ..image import as_image
from ..io import read
from . import phantoms
from .case import Case
from .phantoms import Phantom

Maker = Callable[[], Phantom]

# Level in mm from the base, contraction and noise.
_MR = [(-38, 0, 8), (-12, 0, 12), (-30, 1, 12), (-66, 0, 16), (-48, 0.5, 20), (-55, 1, 25)]

GROUPS: dict[str, dict[str, Maker]] = {
    "phantom-mr": {
        f"mr-{i}": partial(phantoms.heart_mr, level=level, contraction=contraction, noise=noise, rng=i)
        for i, (level, contraction, noise) in enumerate(_MR)
    },
    "phantom-ct": {
        f"ct-{i}": partial(phantoms.heart_ct, level=level, noise=25 + 10 * i, rng=i)
        for i, level in enumerate((-38, -10, -70, 20, -50, 40))
    },
    "phantom-echo": {f"echo-{i}": partial(phantoms.echo, contraction=i % 2, rng=i) for i in range(6)},
    "phantom-brain": {f"tumour-{i}": partial(phantoms.brain_mr, noise=6 + 3 * i, rng=i) for i in range(6)},
    "phantom-shapes": {
        name: getattr(phantoms, name) for name in ("disc", "speckle", "bias_field", "gaps", "concave", "tags")
    },
    "phantom-mr-3d": {
        f"heart-{i}_{phase}": partial(
            phantoms.heart_mr_stack, contraction=share * (1 - 0.3 * i), noise=8 + 5 * i, rng=i
        )
        for i in range(3)
        for share, phase in enumerate(("ED", "ES"))
    },
    "phantom-ct-3d": {"ventricle": phantoms.heart_ct_volume},
}


def from_phantom(group: str, name: str, phantom: Phantom, part: str | None = None) -> Case:
    """The phantom's own object and seed, or one of its `parts` with a seed at the deepest pixel."""
    if part is None:
        return Case(group, name, "phantom", phantom.image, phantom.truth, phantom.center, phantom.radius)
    from scipy.ndimage import distance_transform_edt

    mask = phantom.parts[part].values
    lead = tuple(int(np.median(places)) for places in np.nonzero(mask)[:-2])
    depth = distance_transform_edt(mask[lead])
    center = (*lead, *(int(i) for i in np.unravel_index(depth.argmax(), depth.shape)))
    return Case(
        group, name, "phantom", phantom.image, phantom.parts[part], center, round(float(depth.max()) / 2.5, 1)
    )


def abdomen() -> xr.DataArray:
    from pydicom.examples import get_path

    return read(get_path("overlay"))


def head() -> xr.DataArray:
    from matplotlib.cbook import get_sample_data

    with gzip.open(get_sample_data("s1045.ima.gz", asfileobj=False)) as file:
        return as_image(np.frombuffer(file.read(), ">u2").reshape(256, 256).astype(np.uint16))


def picture(name: str) -> xr.DataArray:
    import skimage.data

    return as_image(getattr(skimage.data, name)())
