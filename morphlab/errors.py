"""The one error that morphlab raises for bad input."""


class InputError(ValueError):
    """Something the caller passed cannot be used. The message names the value and the mend."""
