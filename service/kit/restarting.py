"""Whether the request in hand may still be abandoned, and started again in a helper process.

A request either acts or is handed over, never both: whichever comes first rules out the other. To act is to commit a
write or to begin the answer. So nothing is ever stored or sent twice.
"""

import threading
from contextvars import ContextVar

_lock = threading.Lock()  # the threads that work on one request share its attempt


class Attempt:
    """The server's own attempt at one request."""

    __slots__ = ("_hand_over", "_has_acted", "has_body")

    def __init__(self, *, has_body: bool) -> None:
        self.has_body = has_body  # whether the gateway holds the body, and so can send it on
        self._has_acted = False
        self._hand_over: Exception | None = None

    def abandon(self, hand_over: Exception) -> None:
        """Raise `hand_over`, unless the request has acted and so must be finished here."""
        with _lock:
            if not self._has_acted:
                self._hand_over = hand_over
                raise hand_over

    def act(self) -> None:
        """Rule out a hand-over. If one has begun, raise it again, so that even a `finally` block stores nothing."""
        with _lock:
            if self._hand_over:
                raise self._hand_over
            self._has_acted = True


current_attempt: ContextVar[Attempt | None] = ContextVar("current_attempt", default=None)
"""Set only by the gateway, so it is None in a helper, a worker or a command."""


def in_server() -> bool:
    """Whether this code runs for a request in the process that answers single decisions."""
    return current_attempt.get() is not None


def note_effect() -> None:
    """Say that the request is storing something or beginning its answer, so that it must never run again."""
    if attempt := current_attempt.get():
        attempt.act()
