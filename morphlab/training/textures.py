"""Random fields and textures. They are made once and then cut at random, which is much faster."""

from functools import cache

import numpy as np

from ..features.edges import blur
from .example import log_uniform

SIDE = 512
SCALES = 0.5 * 1.5 ** np.arange(13)  # the widths of the fields' grain, in pixels
TEXTURES = 96


def _filtered(rng: np.random.Generator, scale: float, stretch: float = 1.0, slope: float = 0.0) -> np.ndarray:
    """Gaussian noise of unit variance with a grain of `scale`; with a `slope`, of coarser grains too."""
    turn, y, x = rng.uniform(0, np.pi), np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE)
    frequency = np.hypot((y * np.cos(turn) + x * np.sin(turn)) * stretch, x * np.cos(turn) - y * np.sin(turn))
    gain = np.exp(-2 * (np.pi * scale * frequency) ** 2) * (frequency + 0.01) ** -slope
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(SIDE, SIDE))) * gain)
    return ((field - field.mean()) / field.std()).astype(np.float32)


@cache
def _fields() -> list[list[np.ndarray]]:
    rng = np.random.default_rng(0)
    return [[_filtered(rng, scale) for _ in range(4)] for scale in SCALES]


@cache
def _textures() -> list[np.ndarray]:
    rng, made = np.random.default_rng(1), []
    for _ in range(TEXTURES):
        stretch = log_uniform(rng, 1.5, 8) if rng.random() < 0.35 else 1.0
        field = _filtered(rng, log_uniform(rng, 0.6, 5), stretch, float(rng.choice([0, 0, 0.7, 1.3])))
        match rng.integers(7):
            case 0:  # spots
                field = np.clip(3 * (field - rng.uniform(0.7, 1.8)), 0, 1)
            case 1:  # a net of lines
                field = np.exp(-((field / rng.uniform(0.15, 0.5)) ** 2))
            case 2:  # patches
                field = np.tanh(3 * field)
            case 3:
                field = stripes(rng, (SIDE, SIDE), log_uniform(rng, 4, 12))
        field = blur(field, 0.5)
        made.append((field - field.mean()) / field.std())
    return made


def stripes(rng: np.random.Generator, shape: tuple[int, ...], period: float) -> np.ndarray:
    """Parallel, slightly bent waves from 0 to 1."""
    turn, (y, x) = rng.uniform(0, np.pi), np.indices(shape, np.float32)
    across = (y * float(np.cos(turn)) + x * float(np.sin(turn))) / period
    return (
        1 + np.cos(2 * np.pi * (across + rng.uniform(0, 0.4) * field(rng, shape, min(3 * period, 60))))
    ) / 2


def cut(rng: np.random.Generator, source: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A random window of `source`, turned or flipped. Its place does not depend on `shape`."""
    a, b, flip = rng.random(3)
    source = source[:: 1 if flip < 0.5 else -1, :: 1 if flip % 0.5 < 0.25 else -1]
    if len(source) < shape[0] or source.shape[1] < shape[1]:
        source = np.pad(
            source, [(0, max(n - m, 0)) for n, m in zip(shape, source.shape, strict=False)], "reflect"
        )
    y, x = int(a * (len(source) - shape[0])), int(b * (source.shape[1] - shape[1]))
    return source[y : y + shape[0], x : x + shape[1]]


def field(rng: np.random.Generator, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """Smooth noise of unit variance, whose grain is about `scale` pixels wide."""
    return cut(rng, _fields()[np.abs(np.log(SCALES / scale)).argmin()][rng.integers(4)], shape)


def solid_field(rng: np.random.Generator, shape: tuple[int, ...], scale: float, gap: float) -> np.ndarray:
    """As `field`, in planes that lie `gap` pixels apart."""
    depths = np.arange(shape[0]) * gap / (1.5 * scale)
    knots = np.arange(-1, depths[-1] + 2) - rng.random() if gap < 2 * scale else depths
    weights = np.exp(-((depths[:, None] - knots) ** 2) * 1.1).astype(np.float32)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return np.tensordot(weights, np.array([field(rng, shape[1:], scale) for _ in knots]), 1)


def texture(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Grain, fibres, spots, lines, patches or stripes, of unit variance."""
    return cut(rng, _textures()[rng.integers(TEXTURES)], shape) * np.float32(rng.choice([-1, 1]))
