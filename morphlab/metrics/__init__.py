"""Scores of a mask against the truth, and measurements of a mask."""
