"""How a request that is too heavy for the process that answers single decisions goes to a helper process.

Threads would not do: they share the interpreter's lock with the event loop, and cannot be stopped.

A route says so with `@heavy`, and its body then runs only in a helper. `hand_over` is for the few places where the
weight depends on what was sent or what is stored. docs/contributing/architecture.md lists them, and a test holds
them to that list. Another test, `test_every_route.py`, fails on any route that does heavy work in the server.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeAlias, TypeVar, cast

from whytree.service.kit.restarting import current_attempt

RouteFunction = TypeVar("RouteFunction", bound=Callable[..., Any])

Lane: TypeAlias = Literal["decision", "explanation", "batch", "page", "check", "upload", "scan"]
"""A kind of heavy request. Each has its own queue, so that quick work never waits behind slow work.

A `decision` is about one applicant, and so is an `explanation`, which may take seconds. A `page` is about one tree or
report, a `check` comes before a job is queued, an `upload` is of a small file, and a `scan` reads a whole log or
data set.
"""

LIGHT_BYTES = 2**18
"""The largest stored document that the server reads itself. A version of this size has a few hundred leaves."""


class TooHeavy(Exception):
    """The signal that takes a request to a helper. It is no error, and only the gateway catches it."""

    def __init__(self, lane: Lane, body: bytes | None = None) -> None:
        self.lane: Lane = lane
        self.body = body


def heavy(lane: Lane) -> Callable[[RouteFunction], RouteFunction]:
    """Declare that a route's body runs in a helper. Write it under the `@router` line.

    The server still checks the caller and the arguments first, so that a stranger cannot fill the helpers' queues.
    """

    def declare(route: RouteFunction) -> RouteFunction:
        @wraps(route)
        def plain_route(**arguments: Any) -> Any:
            hand_over(lane)
            return route(**arguments)

        @wraps(route)
        async def async_route(**arguments: Any) -> Any:
            hand_over(lane)
            return await route(**arguments)

        return cast(RouteFunction, async_route if inspect.iscoroutinefunction(route) else plain_route)

    return declare


def hand_over(lane: Lane, body: bytes | None = None) -> None:
    """Abandon the request here, so that the gateway starts it again in a helper.

    This does nothing outside the server, or once the request has stored something or begun its answer. A route that
    reads its own body passes it as `body`, and cannot be handed over without it.
    """
    attempt = current_attempt.get()
    if attempt and (attempt.has_body or body is not None):
        attempt.abandon(TooHeavy(lane, body))
