"""The error that bad input raises."""

import difflib
from collections.abc import Iterable


class OpalError(ValueError):
    """Bad input. The message names the file or value and the cause; commands print it without a stack trace."""


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> OpalError:
    """The error for a name that is not among `valid`, with the nearest names and the whole list."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=3, cutoff=0.6)
    hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    return OpalError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")
