"""How a route declares, in its `dependencies`, that it opts out of work that is done for the others."""

from collections.abc import Callable
from typing import Any

from fastapi import Depends

from whytree.service.kit.context import Context


class DirectCall:
    """The mark of a route whose function the gateway calls itself, since FastAPI would cost more than a decision.

    The function takes `body`, `ctx`, `caller` and `idempotency_key`, and returns a `Response`. `read` stands in for
    FastAPI's validation: it checks the Idempotency-Key, and turns the request's bytes into `body`.
    """

    def __init__(self, read: Callable[[Context, bytes, str | None], Any]) -> None:
        self.read = read

    async def __call__(self) -> None:
        """Do nothing. A dependency must be callable."""


async def own_body_limit() -> None:
    """Mark a route that streams its body and enforces a limit of its own."""


OWN_BODY_LIMIT = Depends(own_body_limit)
