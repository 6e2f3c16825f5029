"""How a route opts out of work that is done for the others."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from fastapi import Depends

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context

DirectHandler: TypeAlias = Callable[[Context, Caller, bytes, str | None], Awaitable[bytes]]
"""From a POST's body and Idempotency-Key to the JSON of a 200. The gateway calls it without going through FastAPI."""


async def own_body_limit() -> None:
    """Marks a route that streams its body and enforces a limit of its own."""


OWN_BODY_LIMIT = Depends(own_body_limit)
