"""The default ROI prediction: propose many whole boundaries, score each, and let them vote."""

from .prediction import Candidates

__all__ = ["Candidates"]
