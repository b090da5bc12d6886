"""Heart phantoms that look like scans.

The truth is the left ventricle's cavity *with* its papillary muscles, as in the ACDC and CAMUS labels.
MR and CT phantoms have the `parts` lv (the truth again), blood (lv without the papillary muscles),
myocardium (the left ventricle's), rv, atrium, aorta and descending_aorta, wherever these are in view. `rng`
seeds the noise and the heart's proportions; `contraction` runs from 0 at end-diastole to 1 at end-systole.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...errors import InputError
from .anatomy import LENGTH, Tissue, chest
from .phantom import Phantom, assemble, mottle, rayleigh, rician

# In the order of `Tissue`: bright-blood cine signal, and Hounsfield units with contrast in the left heart.
MR_SIGNAL = np.array([0, 150, 55, 12, 75, 40, 185, 190, 55, 205, 62, 195, 195, 55], np.float32)
CT_NUMBER = np.array([-1000, -90, 50, -820, 70, 600, 340, 170, 95, 360, 100, 350, 370, 95], np.float32)
MID_VENTRICLE = -38.0
PARTS = {
    "lv": (Tissue.LV_BLOOD, Tissue.PAPILLARY),
    "blood": (Tissue.LV_BLOOD,),
    "myocardium": (Tissue.MYOCARDIUM,),
    "rv": (Tissue.RV,),
    "atrium": (Tissue.ATRIUM,),
    "aorta": (Tissue.AORTA,),
    "descending_aorta": (Tissue.DESCENDING_AORTA,),
}


def heart_mr(
    *, level: float = MID_VENTRICLE, contraction: float = 0, noise: float = 8, rng: int = 0
) -> Phantom:
    """A short-axis MR slice, `level` mm from the base (-82 is the apex). 160 x 160 pixels of 1.4 mm."""
    return _scan("mr", np.array([level]), [contraction], 160, 1.4, noise, rng)


def heart_mr_stack(*, contraction: float = 0, noise: float = 8, rng: int = 0) -> Phantom:
    """Twelve short-axis MR slices 9 mm apart, from below the apex to above the base."""
    return _scan("mr", np.arange(-94.0, 10, 9), [contraction], 160, 1.4, noise, rng)


def beating_heart(*, frames: int = 20, noise: float = 8, rng: int = 0) -> Phantom:
    """One 0.8 s beat of `heart_mr`, as (t, y, x). Frame 0 is end-diastole; end-systole is 40% through."""
    return _scan("mr", np.array([MID_VENTRICLE]), _beat(frames), 160, 1.4, noise, rng)


def beating_heart_stack(*, frames: int = 10, noise: float = 8, rng: int = 0) -> Phantom:
    """One beat of `heart_mr_stack`, as (t, z, y, x), 128 x 128 pixels of 1.4 mm."""
    return _scan("mr", np.arange(-94.0, 10, 9), _beat(frames), 128, 1.4, noise, rng)


def heart_ct(*, level: float = MID_VENTRICLE, noise: float = 25, rng: int = 0) -> Phantom:
    """Contrast CT in Hounsfield units, 224 x 224 pixels of 1 mm. Above level 0 the truth is the aorta."""
    return _scan("ct", np.array([level]), [0], 224, 1.0, noise, rng)


def heart_ct_volume(*, noise: float = 25, rng: int = 0) -> Phantom:
    """Contrast CT of 150 x 128 x 128 voxels of 1 x 1.1 x 1.1 mm. The left ventricle fills slices 12 to 93."""
    return _scan("ct", np.arange(150) - LENGTH - 11.5, [0], 128, 1.1, noise, rng)


def tagged_heart(*, period: float = 6, noise: float = 8, rng: int = 0) -> Phantom:
    """`heart_mr` under simulated tag lines."""
    heart = heart_mr(noise=noise, rng=rng)
    return replace(heart, image=heart.image * tag_lines(heart.image.shape, period=period), radius=7.0)


def tag_lines(shape: tuple[int, ...], *, period: float = 6, depth: float = 0.7) -> np.ndarray:
    """The gain of diagonal SPAMM tags, `period` pixels apart, to multiply an MR slice by."""
    y, x = np.indices(shape, np.float32)
    return 1 - depth * np.cos(np.pi * (x + y) / (2**0.5 * period)) ** 6


def echo(*, contraction: float = 0, rng: int = 0) -> Phantom:
    """An apical ultrasound view, 224 x 224 pixels of 0.6 mm, whose lateral wall fades. Part: atrium."""
    random = np.random.default_rng(rng)
    width, tilt = random.uniform([0.9, -0.12], [1.1, 0.12])
    y, x = np.indices((224, 224)) * 0.6 - np.array([0, 67])[:, None, None]
    depth, bearing = np.hypot(y, x), np.arctan2(x, y)
    across = x - tilt * (y - 55)

    def bullet(radius: float, length: float) -> np.ndarray:
        return (y < 92) & (np.abs(across / radius) ** 2 + np.abs((y - 78) / length) ** 2.6 < 1)

    radius, length = 21 * width * (1 - 0.25 * contraction), 60 - 5 * contraction
    cavity = bullet(radius, length)
    atrium = (np.hypot((y - 111) / 18, across / 18) < 1) & (y > 94)
    echoes = 0.3 * np.exp(0.35 * mottle(random, y.shape, 6))
    echoes[np.hypot((y - 80) / 38, (across + radius + 24) / 15) < 1] = 0.05
    echoes[bullet(radius + 10, length + 9)] = 0.6
    echoes *= 1 - 0.75 * np.exp(-(((y - 48) / 14) ** 2)) * (across > 0)
    echoes[(np.abs(y - 93) < 1.5) & (np.abs(across) < radius)] = 0.7
    echoes[cavity | atrium] = 0.04
    echoes = ndimage.gaussian_filter(echoes + 0.25 * np.exp(-depth / 14), (1.2, 2))
    envelope = echoes * rayleigh(random, y.shape, (0.7, 1.5))
    shown = np.clip(80 * np.log1p(14 * envelope) - 12, 0, 255) * ((np.abs(bearing) < 0.68) & (depth < 132))
    center = (100, (67 + 5 * tilt) / 0.6 - 5)
    return assemble(shown, cavity, center, 12, spacing=0.6, parts={"atrium": atrium})


def _beat(frames: int) -> list[float]:
    phase = np.interp(np.arange(frames) / frames, [0, 0.4, 1], [0, np.pi, 2 * np.pi])
    return list((1 - np.cos(phase)) / 2)


def _scan(
    modality: str, z: np.ndarray, beat: list[float], size: int, pixel: float, noise: float, rng: int
) -> Phantom:
    random = np.random.default_rng(rng)
    axis = (np.arange(size) - size // 2) * pixel
    y, x = axis + 8, axis - 12
    tissue = np.stack([chest(z, y, x, contraction, rng) for contraction in beat])
    step = float(z[1] - z[0]) if len(z) > 1 else pixel
    blur = (0, 0.6 if step < 2 else 0, 0.8, 0.8)
    grain = mottle(random, tissue.shape[1:], (2 / step, 2, 2))
    vessels = (tissue == Tissue.LUNG) * np.maximum(grain - 1.4, 0)
    if modality == "mr":
        coil = np.exp(-y[:, None] / 330).astype(np.float32)
        clean = MR_SIGNAL[tissue] * (1 + 0.055 * grain) + 70 * vessels
        values = rician(random, coil * ndimage.gaussian_filter(clean, blur), noise)
    else:
        clean = CT_NUMBER[tissue] + 7 * grain + 700 * vessels
        values = ndimage.gaussian_filter(clean, blur) + noise * mottle(random, tissue.shape, (0, 0, 0.6, 0.6))

    keep = (slice(None) if len(beat) > 1 else 0, slice(None) if len(z) > 1 else 0)
    dims = ("t",) * (len(beat) > 1) + ("z",) * (len(z) > 1) + ("y", "x")
    parts = {name: np.isin(tissue[keep], kinds) for name, kinds in PARTS.items()}
    parts = {name: mask for name, mask in parts.items() if mask.any()}
    name = "lv" if "lv" in parts else "aorta"
    if name not in parts:
        raise InputError(f"level {z[0]} mm is below the heart; choose one above {-LENGTH} mm")
    lead = (0,) * (len(beat) > 1) + (int(np.abs(z - MID_VENTRICLE).argmin()),) * (len(z) > 1)
    plane = parts[name][lead]
    reach = float(np.sqrt(plane.sum() / np.pi))
    center = (*lead, *(np.argwhere(plane).mean(axis=0) - [0.1 * reach, 0.2 * reach]))
    return assemble(
        values[keep],
        parts[name],
        center,
        max(0.3 * reach, 1.5),
        dims=dims,
        spacing=(step, pixel, pixel)[len(z) == 1 :],
        frame_time=0.8 / len(beat) if len(beat) > 1 else None,
        parts=parts,
    )
