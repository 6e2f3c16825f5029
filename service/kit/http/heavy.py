"""How a request says that it is too heavy for the process that answers single decisions.

Threads would not do: they share the interpreter's lock with the event loop, and cannot be stopped. So `hand_over`
abandons the request here, and the gateway runs it again from its start in a helper process, where `hand_over` does
nothing. Call it before the request has changed anything or begun its answer.
"""

from contextvars import ContextVar
from typing import Any, Literal, TypeAlias

from fastapi import Depends

Lane: TypeAlias = Literal["decision", "batch", "page", "scan"]
"""Each has its own queue, so that quick work never waits behind slow work.

A `decision` is about one applicant, a `page` is about one tree or report, and a `scan` reads a whole log or data set.
"""

request_method: ContextVar[str | None] = ContextVar("request_method", default=None)
"""Set only by the gateway, so it is None in a helper, a worker or a command."""


class TooHeavy(Exception):
    """Not an error. Only the gateway catches it."""

    def __init__(self, lane: Lane, body: bytes | None = None) -> None:
        self.lane: Lane = lane
        self.body = body


def hand_over(lane: Lane, body: bytes | None = None) -> None:
    """`body` is for a route that has read its own."""
    if request_method.get() is not None:
        raise TooHeavy(lane, body)


def in_helper(lane: Lane) -> Any:
    """For the `dependencies` of a route that is always heavy."""

    async def dependency() -> None:
        hand_over(lane)

    return Depends(dependency)
