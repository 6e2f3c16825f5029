"""The one middleware. Every request passes it before its body is read, so it is plain ASGI and does little."""

import asyncio
import itertools
import logging
import os
import re
import time
from collections.abc import Callable

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from whytree.service.kit.access.callers import ANONYMOUS, Caller, Keyring, require
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Problem, Unauthorized, Unavailable
from whytree.service.kit.http.bodies import read_body, unless_client_leaves
from whytree.service.kit.http.heavy import Lane, TooHeavy, hand_over
from whytree.service.kit.jobs.waiting import Waiters, WaitInServer, finish_waiting
from whytree.service.kit.restarting import Attempt, current_attempt, note_effect
from whytree.service.kit.telemetry.health import Health
from whytree.service.kit.telemetry.logging import RequestLog, request_id
from whytree.service.kit.telemetry.metrics import count_request
from whytree.service.web.gateway.browsers import refuse_cross_site, refuse_proxied, refuse_rebound_host
from whytree.service.web.gateway.dispatch import Dispatch
from whytree.service.web.gateway.endpoints import UNMATCHED, Endpoint
from whytree.service.web.gateway.helpers import Helpers
from whytree.service.web.gateway.responses import as_problem, problem_headers, problem_response

Headers = dict[bytes, bytes]

_REQUEST_ID = re.compile(rb"[\w.:=-]{1,128}")
_CLIENT_LEFT = 499  # nginx's code for it; only logs and metrics see it
_OUTAGE_CODES = ("storage_unavailable", "log_unavailable")
_LIGHT_BODY_BYTES = 2**15  # parsing more would hold up the event loop
_NO_PAGE_CODES = ("overloaded", "unknown_host", "cross_site", "proxied", "stopping")


class Gateway:
    """The door of the server, around the application.

    It checks a request's sender, key and size, sends heavy ones to helpers, answers errors, and counts and logs.
    """

    def __init__(
        self, dispatch: Dispatch, helpers: Helpers, error_page: Callable[[Request, Problem], Response]
    ) -> None:
        self.app = dispatch.app
        self._ctx: Context = self.app.state.context
        self._settings = self._ctx.settings
        self._dispatch = dispatch
        self._endpoints = dispatch.endpoints
        self._helpers = helpers
        self._error_page = error_page
        self._keyring = self._ctx.part(Keyring)
        self._waiters = self._ctx.part(Waiters)
        self._log = RequestLog() if logging.getLogger("whytree").isEnabledFor(logging.INFO) else None
        process = os.urandom(6).hex()
        self._request_ids = (f"{process}-{number:x}" for number in itertools.count(1))
        self._in_flight = {True: 0, False: 0}  # by `Endpoint.decides`, so that nothing else crowds out decisions
        self._last_good_host: bytes | None = None
        self._keys_asked_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            if self._log:
                self._log.flush()
            return
        started = time.perf_counter()
        headers = dict(scope["headers"])
        offered = headers.get(b"x-request-id")
        own_id = offered.decode() if offered and _REQUEST_ID.fullmatch(offered) else next(self._request_ids)
        request_id.set(own_id)
        id_header = (b"x-request-id", own_id.encode())
        if scope["method"] == "HEAD":
            scope = {**scope, "method": "GET"}  # uvicorn goes by its own copy, and leaves the body out
        endpoint = self._endpoints.find(scope["method"], scope["path"])
        self._in_flight[endpoint.decides] += 1
        try:
            status = await self._answer(endpoint, scope, headers, receive, _Reply(send, id_header))
        finally:
            self._in_flight[endpoint.decides] -= 1
        seconds = time.perf_counter() - started
        count_request(endpoint.method, endpoint.path, status, seconds)
        if self._log and not (endpoint.is_health and status == 200):
            key_id = scope.get("caller", ANONYMOUS).key_id
            self._log.add(own_id, endpoint.method, endpoint.path, status, seconds, key_id)

    async def _answer(
        self, endpoint: Endpoint, scope: Scope, headers: Headers, receive: Receive, reply: "_Reply"
    ) -> int:
        """Answer the request, whatever happens, and return the status."""
        try:
            if not endpoint.is_health:
                self._admit(endpoint, scope, headers)
            if endpoint.roles is not None:
                secret = _bearer(headers)
                caller = self._known(secret) or await self._after_refresh(secret)
                scope["caller"] = caller
                require(caller, *endpoint.roles)
            if scope["query_string"]:
                endpoint.check_query(scope["query_string"])
            body = None
            if not endpoint.streams_body or scope["method"] == "GET":
                body = await read_body(receive, headers.get(b"content-length"), self._settings.max_body_bytes)
            current_attempt.set(Attempt(has_body=body is not None))
            try:
                if body and len(body) > _LIGHT_BODY_BYTES and scope["method"] != "GET":
                    hand_over("batch" if endpoint.decides else "page")
                if endpoint.direct:
                    await reply.send_whole(await self._dispatch.directly(endpoint, scope, headers, body or b""))
                elif endpoint.waits:
                    routed = self._dispatch.through_routes(endpoint, scope, body, receive, reply)
                    await unless_client_leaves(receive, routed, reply.is_begun)
                else:
                    await self._dispatch.through_routes(endpoint, scope, body, receive, reply)
                return reply.status
            except TooHeavy as heavy:
                lane = "check" if endpoint.waits else heavy.lane
                body = heavy.body or body or b""
            finally:
                current_attempt.set(Attempt(has_body=False))  # what is left to do here is never handed over
            await self._through_helper(endpoint, lane, scope, body, receive, reply)
            return reply.status
        except ClientDisconnect:
            return _CLIENT_LEFT
        except (Exception, asyncio.CancelledError) as error:
            if reply.status:
                raise  # part of an answer has gone out, and only a broken connection can say that it is not whole
            if not isinstance(error, Exception):  # uvicorn cancels what outlasts its time for shutting down
                error = Unavailable("stopping", "This server shut down before it could answer. Try again.")
            return await self._refuse(error, endpoint, scope, headers, reply)

    async def _through_helper(
        self, endpoint: Endpoint, lane: Lane, scope: Scope, body: bytes, receive: Receive, reply: "_Reply"
    ) -> None:
        """Pass on a helper's answer. If the helper queued a job that the caller waits for, do the waiting here."""
        last = await unless_client_leaves(receive, self._helpers.answer(lane, scope, body, reply))
        if scope["method"] != "GET" and not endpoint.decides:
            self._ctx.forget_aliases()  # the helper may have moved one
        if isinstance(last, WaitInServer):
            response = await unless_client_leaves(receive, finish_waiting(self._ctx, last))
            await response(scope, receive, reply)
        else:
            await reply(last)

    def _admit(self, endpoint: Endpoint, scope: Scope, headers: Headers) -> None:
        """Refuse a request if the server is full, or if a stranger may have sent it through a proxy or a browser."""
        busy = self._in_flight[endpoint.decides]
        if not endpoint.decides:
            busy -= self._waiters.count
        if busy > self._settings.max_concurrent_requests:
            raise Unavailable("overloaded", "This server has too many requests in progress. Try again shortly.")
        if not self._keyring.closed:
            refuse_proxied(scope["http_version"], headers)
            if (host := headers.get(b"host", b"")) != self._last_good_host:
                refuse_rebound_host(host, self._settings.allowed_hosts)
                self._last_good_host = host
        if (b"origin" in headers or b"sec-fetch-site" in headers) and scope["method"] != "GET":
            refuse_cross_site(headers)

    def _known(self, secret: str | None) -> Caller | None:
        """The caller, or None for a key that is not in memory."""
        try:
            caller = self._keyring.by_secret(secret)
        except Unauthorized:
            if secret:
                return None
            raise
        return None if secret and caller is ANONYMOUS else caller

    async def _after_refresh(self, secret: str | None) -> Caller:
        """Read the keys again, so that a new one works at once. Wrong keys cost at most ten reads a second."""
        if time.monotonic() - self._keys_asked_at > 0.1:
            self._keys_asked_at = time.monotonic()
            await asyncio.to_thread(self._keyring.refresh)
        return self._keyring.by_secret(secret)

    async def _refuse(
        self, error: Exception, endpoint: Endpoint, scope: Scope, headers: Headers, reply: "_Reply"
    ) -> int:
        """Answer with the error, as a page for a browser and as JSON for a program, and return the status."""
        scope["app"] = self.app
        request = Request(scope)
        problem = as_problem(error, request)
        if problem.code in _OUTAGE_CODES:
            self._ctx.part(Health).note_failure()
        response = problem_response(problem, scope["path"])
        lost_browser = endpoint is UNMATCHED and b"text/html" in headers.get(b"accept", b"")
        if (endpoint.is_console or lost_browser) and problem.code not in _NO_PAGE_CODES:
            try:
                response = await asyncio.to_thread(self._error_page, request, problem)
                response.headers.update(problem_headers(problem))
            except Exception:
                logging.getLogger(__name__).exception("the error page failed")
        if problem.status == 405:
            response.headers["Allow"] = ", ".join(self._endpoints.methods_at(scope["path"]) or ["GET"])
        await response(scope, request.receive, reply)
        return reply.status


class _Reply:
    """A `send` that adds the request's ID, and remembers the status."""

    def __init__(self, send: Send, id_header: tuple[bytes, bytes]) -> None:
        self.status = 0
        self._send = send
        self._id_header = id_header

    def is_begun(self) -> bool:
        return bool(self.status)

    async def send_whole(self, response: Response) -> None:
        """Send a decision's response, with the least work."""
        self.status = response.status_code
        headers = (*response.raw_headers, self._id_header)
        await self._send({"type": "http.response.start", "status": self.status, "headers": headers})
        await self._send({"type": "http.response.body", "body": response.body})

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            note_effect()
            self.status = message["status"]
            headers = [*message.get("headers", ()), self._id_header, (b"x-content-type-options", b"nosniff")]
            message["headers"] = list(dict.fromkeys(headers))  # each only once
        await self._send(message)


def _bearer(headers: Headers) -> str | None:
    """The key in the Authorization header, if there is one."""
    value = headers.get(b"authorization")
    if not value or value[:7].lower() != b"bearer ":
        return None
    return value[7:].decode("latin-1").strip()
