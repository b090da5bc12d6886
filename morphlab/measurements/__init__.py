"""Sizes and intensities of segmented objects, as tidy tables."""
