"""The default ROI prediction: two small networks. docs/defaults.md explains them."""

from .guide import Candidates

__all__ = ["Candidates"]
