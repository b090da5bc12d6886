"""Sizes, intensities, cardiac function and scores of segmented objects."""
