"""The file that holds both networks and the calibration of their confidence."""

import hashlib
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...io.atomic import FilePath, atomic
from .network import Network

VERSION = 1
SHIPPED = Path(__file__).with_name("weights.npz")


@dataclass(frozen=True, eq=False)
class Weights:
    """`calibrations` has logistic weights for a "seeded", a "corrected" and a "carried" boundary."""

    finder: Network
    refiner: Network
    calibrations: dict[str, np.ndarray]
    digest: str = ""  # the SHA-256 of the file that they came from

    def save(self, path: FilePath) -> None:
        """Write them in half precision, which halves the file and moves no boundary visibly."""
        parts = {
            "finder": self.finder.weights,
            "refiner": self.refiner.weights,
            "calibration": self.calibrations,
        }
        found: dict[str, Any] = {
            f"{part}/{name}": a.astype(np.float16) for part in parts for name, a in parts[part].items()
        }
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, version=VERSION, **found)


def load(path: str | None = None) -> Weights:
    """The shipped weights, or those of a file that `fit-defaults` wrote. Loading runs no code."""
    if path is None:
        return _read(SHIPPED, 0)
    try:
        file = Path(path).expanduser()
        return _read(file, file.stat().st_mtime_ns)
    except (OSError, TypeError, ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"weights must name a weights.npz from fit-defaults, and {path!r} is none") from None


@lru_cache(maxsize=4)
def _read(file: Path, _modified: int) -> Weights:
    with np.load(file, allow_pickle=False) as stored:
        if stored["version"] != VERSION:
            raise InputError(f"{file} holds weights of version {stored['version']}; upgrade morphlab")
        finder, refiner, calibrations = (
            {name.partition("/")[2]: stored[name] for name in stored if name.startswith(f"{part}/")}
            for part in ("finder", "refiner", "calibration")
        )
    if not ("masks" in finder and "masks" in refiner and calibrations):
        raise LookupError
    return Weights(
        Network(finder, cyclic=True),
        Network(refiner, cyclic=False),
        calibrations,
        hashlib.sha256(file.read_bytes()).hexdigest(),
    )
