"""The failures that callers are expected to handle, and the wording of their messages."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the element, in words fit to show a user.

    It names a setting as `dip_pct`, and a choice as `same_faults=false`, which a page turns into its form's words.
    A bracket that starts with such a name is for programs alone, and a page leaves it out.
    """


class Stopped(Exception):
    """The caller raised the stop flag."""


class SettingError(InputError):
    """One setting contradicts the others."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name}: {reason}")
        self.name = name
        self.reason = reason


def name_some(names: Iterable[str], most: int = 5) -> str:
    """The first few names for a message, with a count of the rest."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
