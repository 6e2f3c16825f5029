"""Reading a request's body, within limits, and noticing that its client has left."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from whytree.service.kit.errors import Invalid, TooLarge
from whytree.service.kit.http.validation import invalid_json

Result = TypeVar("Result")


async def read_body(
    receive: Receive, declared_length: bytes | str | None, limit: int, setting: str = "WHYTREE_MAX_BODY_BYTES"
) -> bytes:
    """Read a whole body of at most `limit` bytes. The error for a larger one names `setting`."""
    if declared_length and int(declared_length) > limit:
        raise _too_large(limit, setting)
    chunks = []
    size = 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message["body"])
        size += len(message["body"])
        if size > limit:
            raise _too_large(limit, setting)
        if not message.get("more_body"):
            return b"".join(chunks)


def _too_large(limit: int, setting: str) -> TooLarge:
    detail = f"The body is over the limit of {limit:,} bytes. Send less, or raise {setting}."
    return TooLarge("body_too_large", detail)


def check_json(body: bytes) -> None:
    """Refuse what Python's parser would let through to a route: deep nesting, lone surrogates and NUL."""
    try:
        from_json(body.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise invalid_json(str(error)) from None
    if rb"\u0000" in body and rb"\u0000" in body.replace(rb"\\", b""):
        raise Invalid("invalid_input", r"Text in the body holds a NUL character (\u0000). Remove it.")


def replay(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives `body` again, and then whatever else happens to the connection."""
    waiting = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again


async def unless_client_leaves(
    receive: Receive, work: Coroutine[Any, Any, Result], answered: Callable[[], bool] = lambda: False
) -> Result:
    """Do `work`, or cancel it and raise ClientDisconnect. The body must have been read.

    ASGI reports a finished answer as a disconnection too, so `work` that sends its own end says so by `answered`.
    """
    working = asyncio.ensure_future(work)
    left = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        if working.done() or answered():
            return await working
        raise ClientDisconnect
    finally:
        working.cancel()
        left.cancel()
