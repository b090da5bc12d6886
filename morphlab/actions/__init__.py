"""The action log: what a user did to an image, which can be undone, saved, resumed and replayed."""
