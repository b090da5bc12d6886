"""Volumes and time: propagation along z or t, and surfaces from stacks of contours."""
