"""Whether the request in hand may still be abandoned, and started again in a helper process."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class Attempt:
    """The serving process's attempt at one request. The threads that work on the request share it."""

    has_body: bool  # whether the gateway holds the body, and so can send it on
    has_acted: bool = False


current_attempt: ContextVar[Attempt | None] = ContextVar("current_attempt", default=None)
"""Set only by the gateway, so it is None in a helper, a worker or a command."""


def note_effect() -> None:
    """Say that the request has stored something or begun its answer, so that it must never run again."""
    if attempt := current_attempt.get():
        attempt.has_acted = True
