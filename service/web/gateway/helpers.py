"""The helper processes that answer heavy requests, one at a time each, at a low priority.

A helper is forked from a process that has only imported the code, so a new one is ready in a moment, and the way to
stop its work is to end it. `concurrent.futures` and `anyio.to_process` cannot stream an answer back, which is why
this passes ASGI messages itself. The pickles go only between a server and its own child.
"""

import asyncio
import gc
import logging
import os
import pickle
import signal
import socket
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import uvloop
from starlette.types import Message, Scope, Send

from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.children import exit_now, start_connected_child
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Problem, Unavailable
from whytree.service.kit.http.heavy import Lane
from whytree.service.kit.jobs.waiting import WaitInServer
from whytree.service.kit.settings import Settings
from whytree.service.kit.telemetry import metrics
from whytree.service.kit.telemetry.logging import request_id

Answerer: TypeAlias = Callable[[Scope, bytes, Send], Awaitable[None]]
"""What a helper does with a request and its body. It raises nothing but a Problem or WaitInServer."""

# The parts of a request's scope that a helper is sent.
_SCOPE_KEYS = (
    "type asgi http_version server client scheme root_path method path raw_path query_string headers caller arrived_at"
)
_BYTES_A_MESSAGE = 2**18  # the server passes on this much between two decisions
_IDLE_SECONDS = 300


class _Channel:
    """One end of the connection between a server and a helper. A message is a pickle, after its length."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self.close = writer.transport.abort
        self.has_ended = reader.at_eof

    async def write(self, message: object) -> None:
        data = pickle.dumps(message)
        self._writer.writelines([len(data).to_bytes(8), data])
        await self._writer.drain()

    async def read(self) -> Any:
        length = int.from_bytes(await self._reader.readexactly(8))
        return pickle.loads(await self._reader.readexactly(length))


async def _open_channel(connection: socket.socket) -> _Channel:
    reader, writer = await asyncio.open_connection(sock=connection, limit=_BYTES_A_MESSAGE)
    return _Channel(reader, writer)


class Helpers:
    """A server's helpers, and the queues for them. `make_answerer` is a module's function, which each calls once."""

    def __init__(self, settings: Settings, make_answerer: Callable[[], Answerer]) -> None:
        self._settings = settings
        self._make_answerer = make_answerer
        self._turns: dict[Lane, asyncio.Semaphore] = defaultdict(
            partial(asyncio.Semaphore, settings.concurrent_heavy_requests)
        )
        self._admitted: Counter[Lane] = Counter()
        self._idle: dict[_Channel, asyncio.TimerHandle] = {}

    async def answer(self, lane: Lane, scope: Scope, body: bytes, send: Send) -> Message | WaitInServer:
        """Send the answer, but for its last message, which is returned. Cancelling this stops the work."""
        room = self._settings.concurrent_heavy_requests + self._settings.max_waiting_heavy_requests
        if self._admitted[lane] >= room and lane != "decision":  # those are quick, and the gateway limits them
            raise Unavailable("overloaded", "Too many heavy requests like this one are waiting. Try again shortly.")
        scope["arrived_at"] = now()
        self._admitted[lane] += 1
        try:
            async with self._turns[lane]:
                last = await self._relay(scope, body, send)
        finally:
            self._admitted[lane] -= 1
        if isinstance(last, Problem):
            raise last
        return last

    async def _relay(self, scope: Scope, body: bytes, send: Send) -> Message | WaitInServer | Problem:
        """Give a helper the request, and pass on its messages until the last."""
        helper = await self._take()
        request = {name: scope[name] for name in _SCOPE_KEYS.split() if name in scope}
        try:
            await helper.write((request_id.get(), request, body))
            while isinstance(message := await helper.read(), dict):
                await send(message)
                await asyncio.sleep(0)
        except BaseException as error:
            helper.close()
            if isinstance(error, EOFError | ConnectionError):
                detail = (
                    "The process that was answering ended early, perhaps for want of memory. Try again, or ask less."
                )
                raise Unavailable("helper_lost", detail) from None
            raise
        self._idle[helper] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._dismiss, helper)
        last, decisions, scope["caller"] = message
        metrics.add_decisions(decisions)
        return last

    async def _take(self) -> _Channel:
        """An idle helper, or else a new one."""
        while self._idle:
            helper, timer = self._idle.popitem()  # the latest, whose caches are warm
            timer.cancel()
            if not helper.has_ended():
                return helper
            helper.close()
        return await _open_channel(await asyncio.to_thread(self._start))

    def _start(self) -> socket.socket:
        niceness = self._settings.worker_niceness
        return start_connected_child(_be_helper, self._make_answerer, niceness, preload=self._make_answerer.__module__)

    def _dismiss(self, helper: _Channel) -> None:
        del self._idle[helper]
        helper.close()


def _be_helper(connection: socket.socket, make_answerer: Callable[[], Answerer], niceness: int) -> None:
    """A helper's whole life: it answers requests until the server closes the connection."""
    os.nice(niceness)
    gc.freeze()  # a collection would walk, and so copy, all the memory that is shared with the other helpers
    gc.set_threshold(50_000)  # as in the server: a batch makes thousands of objects, and no garbage
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the server lets requests finish
    signal.signal(signal.SIGTERM, lambda *_: exit_now())
    try:
        with suppress(EOFError, ConnectionError):
            uvloop.run(_answer_requests(connection.dup(), make_answerer()))
    except BaseException:
        logging.getLogger(__name__).exception("a helper failed")
    exit_now()


async def _answer_requests(connection: socket.socket, answer: Answerer) -> None:
    server = await _open_channel(connection)
    while True:
        await _answer_one(server, answer)


async def _answer_one(server: _Channel, answer: Answerer) -> None:
    """Answer the server's next request. The last message has the answer's end, the counts and the caller."""
    own_id, scope, body = await server.read()
    request_id.set(own_id)
    last: Message | WaitInServer | Problem = {"type": "http.response.body", "body": b""}

    async def send(message: Message) -> None:
        nonlocal last
        if message["type"] != "http.response.body":
            return await server.write(message)
        data = message.get("body", b"")
        starts = list(range(0, len(data), _BYTES_A_MESSAGE))
        if starts and not message.get("more_body"):
            # Kept for the end: a caller who has every byte may hang up, and that must not look like leaving.
            last = {**message, "body": bytes(data[starts.pop() :])}
        for start in starts:
            await server.write({**message, "body": bytes(data[start : start + _BYTES_A_MESSAGE]), "more_body": True})

    try:
        await answer(scope, body, send)
    except (Problem, WaitInServer) as ending:
        last = ending
    await server.write((last, metrics.take_decisions(), scope.get("caller", ANONYMOUS)))
