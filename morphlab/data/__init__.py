"""Phantoms, example images and the public data sets."""

from . import phantoms

__all__ = ["phantoms"]
