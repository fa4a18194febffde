"""The exceptions for expected failures. Each message is one line that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class PyframeError(Exception):
    """The base of every error that invalid input or an invalid call causes, as opposed to a bug."""


class InputError(PyframeError, ValueError):
    """One recording or its text cannot be used. The rest of a corpus continues, and the command exits with 1."""


class UsageError(PyframeError, ValueError):
    """The call is invalid: an unknown name, an invalid option, an unreadable table. The command exits with 2."""


class ModelError(UsageError):
    """A model is corrupt, has a newer format, or requires a package that is not installed."""


def format_unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the message for a `name` that is not among the `known` names of a `kind`, suggesting the nearest."""
    names = sorted(known)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return f"unknown {kind} '{name}'.{hint} Available: {', '.join(names) or 'none'}"
