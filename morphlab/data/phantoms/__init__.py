"""Synthetic images with exact truth. The same arguments always give the same pixels."""

from .brain import brain_mr
from .crowded import left_atrium_mr, sarcoma_mr
from .hearts import (
    beating_heart,
    beating_heart_stack,
    echo,
    heart_ct,
    heart_ct_volume,
    heart_mr,
    heart_mr_stack,
    tag_lines,
    tagged_heart,
)
from .phantom import Phantom
from .shapes import bias_field, concave, disc, gaps, holes, speckle, tags, textures

__all__ = [
    "Phantom",
    "beating_heart",
    "beating_heart_stack",
    "bias_field",
    "brain_mr",
    "concave",
    "disc",
    "echo",
    "gaps",
    "heart_ct",
    "heart_ct_volume",
    "heart_mr",
    "heart_mr_stack",
    "holes",
    "left_atrium_mr",
    "sarcoma_mr",
    "speckle",
    "tag_lines",
    "tagged_heart",
    "tags",
    "textures",
]
