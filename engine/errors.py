"""The failures that callers are expected to handle."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the element, in words fit to show a user."""


class Stopped(Exception):
    """The caller raised the stop flag."""
