"""Synthetic images with exact truth. The same arguments always give the same pixels."""

from .phantom import Phantom
from .shapes import bias_field, concave, disc, gaps, holes, speckle, tags, textures

__all__ = ["Phantom", "bias_field", "concave", "disc", "gaps", "holes", "speckle", "tags", "textures"]
