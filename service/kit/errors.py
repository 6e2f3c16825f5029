"""The errors that logic raises. Each reaches a client as application/problem+json."""

import difflib
from collections.abc import Iterable


class Problem(Exception):
    """An error that the caller is told of, with the HTTP status of its class.

    `code` names the kind of error, for programs. `detail` names the cause and says what to do. `field` is the input at
    fault.
    """

    status = 500

    def __init__(self, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(code, detail, field)
        self.code = code
        self.detail = detail
        self.field = field

    def __str__(self) -> str:
        return self.detail


class Malformed(Problem):
    """The request cannot be read at all."""

    status = 400


class Unauthorized(Problem):
    """The key is missing or unknown."""

    status = 401


class Forbidden(Problem):
    """The caller may not do this."""

    status = 403


class NotFound(Problem):
    """What the request names does not exist."""

    status = 404


class WrongMethod(Problem):
    """The address does not take this method."""

    status = 405


class Conflict(Problem):
    """The request is at odds with what is stored."""

    status = 409


class Gone(Problem):
    """What was asked for has been erased."""

    status = 410


class TooLarge(Problem):
    """The request or its answer is over a limit."""

    status = 413


class Invalid(Problem):
    """The request can be read, but a value in it is wrong."""

    status = 422


class Unavailable(Problem):
    """The server cannot do this now, and trying again may work."""

    status = 503


def near_spelling(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` was probably meant to be."""
    folded = {other.casefold(): other for other in known}
    matches = difflib.get_close_matches(name[:200].strip().casefold(), folded, n=1, cutoff=0.75)
    return folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the near spelling of `name`, or else the first few known names."""
    names = list(known)
    if near := near_spelling(name, names):
        return f"Did you mean {near!r}?"
    if not names:
        return "There are none yet."
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from {', '.join(map(repr, names[:20]))}{more}."
