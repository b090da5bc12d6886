"""The workbench: a canvas and its side panels, over a `Session`."""
