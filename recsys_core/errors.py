"""The one error that is the user's to fix."""


class BadInput(ValueError):
    """A file, recipe or request is wrong. The message names the cause and the remedy."""
