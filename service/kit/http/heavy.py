"""How a request says that it is too heavy for the process that answers single decisions.

Threads would not do: they share the interpreter's lock with the event loop, and cannot be stopped. So `hand_over`
abandons the request here, and the gateway runs it again from its start in a helper process, where `hand_over` does
nothing. It also does nothing once the request has stored something or begun its answer, so nothing is done twice.

Whatever opens a data set, streams the log or reads a large document calls it, so most routes need not.
"""

from typing import Any, Literal, TypeAlias

from fastapi import Depends

from whytree.service.kit.restarting import current_attempt

Lane: TypeAlias = Literal["decision", "explanation", "batch", "page", "check", "upload", "scan"]
"""Each has its own queue, so that quick work never waits behind slow work.

A `decision` is about one applicant, and so is an `explanation`, which may take seconds. A `page` is about one tree or
report, a `check` comes before a job is queued, an `upload` is of a small file, and a `scan` reads a whole log or
data set.
"""

LIGHT_BYTES = 2**18
"""The largest stored document that the server reads itself. A version of this size has a few hundred leaves."""


class TooHeavy(Exception):
    """Not an error. Only the gateway catches it."""

    def __init__(self, lane: Lane, body: bytes | None = None) -> None:
        self.lane: Lane = lane
        self.body = body


def hand_over(lane: Lane, body: bytes | None = None) -> None:
    """`body` is for a route that has read its own, which cannot be handed over without it."""
    attempt = current_attempt.get()
    if attempt and not attempt.has_acted and (attempt.has_body or body is not None):
        raise TooHeavy(lane, body)


def in_helper(lane: Lane) -> Any:
    """For the `dependencies` of a route that is always heavy."""

    async def dependency() -> None:
        hand_over(lane)

    return Depends(dependency)
