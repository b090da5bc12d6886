"""Gabor texture as a prediction module: the future work of both papers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..features.density import quantise
from ..features.edges import blur
from ..features.view import LEVELS, View
from ..settings import Settings
from .bayes import Likelihoods, histogram_module, numbers

BANDWIDTH = 0.3  # sigma of each filter over its centre frequency, so that neighbours an octave apart overlap


@dataclass(frozen=True, kw_only=True)
class Gabor(Settings):
    """Tells textures apart by their scale and direction, even if their histograms are the same.

    Each filter's amplitude is one feature of AVM Eq. 5. A volume is filtered slice by slice.

    Parameters
    ----------
    wavelengths
        The periods to look for, in pixels. The seed should be wider than the texture's.
    orientations
        How many directions, spread over half a turn.
    smoothing
        Sigma of the Gaussian that averages each amplitude, in pixels.
    kernel_width
        Sigma of each feature's density, where the strongest amplitudes are at 255.
    """

    wavelengths: tuple[float, ...] = (4.0, 8.0, 16.0)
    orientations: int = 4
    smoothing: float = 2.0
    kernel_width: float = 16.0

    positive = ("orientations",)

    def __post_init__(self) -> None:
        super().__post_init__()
        wanted = "Gabor's wavelengths must be a list of periods of 2 pixels or more"
        periods = numbers(self.wavelengths, 1, wanted)
        if not periods.size or periods.min() < 2:
            raise InputError(f"{wanted}, not {self.wavelengths!r}")
        if len(periods) * self.orientations > 64:
            raise InputError("Gabor takes at most 64 filters; give fewer wavelengths or orientations")
        object.__setattr__(self, "wavelengths", tuple(periods.tolist()))

    def amplitudes(self, grey: np.ndarray) -> Iterator[np.ndarray]:
        """Each filter's map, by wavelength and then by direction, from along x to along y and on."""
        from scipy import fft

        rows, columns = grey.shape[-2:]
        margin = min(int(max(self.wavelengths)), max(rows, columns))
        sides = [(margin, fft.next_fast_len(n + 2 * margin) - n - margin) for n in (rows, columns)]
        spectrum = fft.fft2(np.pad(grey - grey.mean(), [(0, 0)] * (grey.ndim - 2) + sides, mode="reflect"))
        down, across = (fft.fftfreq(n).astype(np.float32) for n in spectrum.shape[-2:])
        for wavelength in self.wavelengths:
            for angle in np.pi * np.arange(self.orientations) / self.orientations:
                offsets = (
                    down * wavelength - float(np.sin(angle)),
                    across * wavelength - float(np.cos(angle)),
                )
                gain = np.outer(*(np.exp(-0.5 * (offset / BANDWIDTH) ** 2) for offset in offsets))
                yield 2 * np.abs(fft.ifft2(spectrum * gain)[..., margin:, margin:][..., :rows, :columns])

    def __call__(self, view: View) -> Likelihoods:
        maps = np.stack(
            [blur(amplitude, self.smoothing) for amplitude in self.amplitudes(view.grey)], axis=-1
        )
        # One scale for all, so that filters that pick up only noise weigh little.
        maps *= (LEVELS - 1) / (np.quantile(maps.max(axis=-1), 0.99) or 1)
        return histogram_module(quantise(np.minimum(maps, LEVELS - 1)), self.kernel_width)
