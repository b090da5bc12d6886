"""Phantoms, example images and the public data sets."""

from . import phantoms
from .case import Case
from .catalogue import cases, example, examples, groups
from .folder import folder_cases
from .perturb import blood_pool, faded, noisy, reseeded, straddling
from .registry import Dataset, datasets, fetch

__all__ = [
    "Case",
    "Dataset",
    "blood_pool",
    "cases",
    "datasets",
    "example",
    "examples",
    "faded",
    "fetch",
    "folder_cases",
    "groups",
    "noisy",
    "phantoms",
    "reseeded",
    "straddling",
]
