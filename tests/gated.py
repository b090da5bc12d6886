"""A method that the tests can hold in mid-case. Worker processes import it from here."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import morphlab as ml

HELD_WIDTH = 49


@dataclass(frozen=True, kw_only=True)
class Gated(ml.ACWE):
    """On an image of `HELD_WIDTH`, it dies or waits if the folder `gate` has a file "die" or "hold"."""

    gate: str = ""

    def start(self, scene, prompt):
        gate = Path(self.gate)
        if scene.shape[-1] == HELD_WIDTH:
            if (gate / "die").exists():
                os._exit(9)
            if (gate / "hold").exists():
                (gate / f"{os.getpid()}.pid").touch()
            while (gate / "hold").exists():
                time.sleep(0.02)
        return super().start(scene, prompt)


def write_discs(folder, count=4, held=None):
    """Noisy discs with their truths. Returns the table, whose case `held` is the one that `Gated` holds."""
    lines = ["case,image,y,x,radius,truth"]
    for n in range(count):
        y, x = np.indices((48, HELD_WIDTH if n == held else 48))
        truth = np.hypot(y - 24, x - 23) < 9 + n
        image = 100 * truth + np.random.default_rng(n).normal(0, 8, truth.shape)
        for kind, values in (("scan", image), ("truth", truth)):
            ml.write(ml.as_image(values, spacing=1.5), folder / f"{kind}{n}.nii.gz")
        lines.append(f"c{n},scan{n}.nii.gz,24,22,4.5,truth{n}.nii.gz")
    (folder / "cases.csv").write_text("\n".join(lines) + "\n")
    return folder / "cases.csv"
