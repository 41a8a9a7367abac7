"""The one error that a user's data or settings can cause."""


class InputError(ValueError):
    """Something wrong with the data or the settings. The message names the cause and the fix."""
