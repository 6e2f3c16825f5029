"""From a request that the gateway has let in to its route, in the server or in one of its helpers."""

import asyncio
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from pydantic import ValidationError
from starlette.types import Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from whytree.service.kit.access.callers import Keyring
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, WrongMethod
from whytree.service.kit.http.bodies import check_json, replay
from whytree.service.kit.http.validation import invalid
from whytree.service.kit.jobs.waiting import WaitInServer
from whytree.service.web.gateway.endpoints import UNMATCHED, Endpoint, Endpoints
from whytree.service.web.gateway.responses import as_problem

_JSON_TYPE = (b"content-type", b"application/json")


class Dispatch:
    """The way into an application's routes: through FastAPI, or directly for those that decide."""

    def __init__(self, app: FastAPI) -> None:
        self.app = app
        self.endpoints = Endpoints(app)
        self._ctx: Context = app.state.context
        self._routes = ProxyHeadersMiddleware(app, self._ctx.settings.trusted_proxies)  # type: ignore[arg-type]

    async def directly(self, endpoint: Endpoint, scope: Scope, headers: Mapping[bytes, bytes], body: bytes) -> Response:
        """Call the function of a route that is marked with `DirectCall`."""
        assert endpoint.direct
        header = headers.get(b"idempotency-key")
        key = None if header is None else header.decode("latin-1")
        try:
            request = endpoint.direct.read(self._ctx, body, key)
            return await endpoint.function(body=request, ctx=self._ctx, caller=scope["caller"], idempotency_key=key)
        except ValidationError as error:
            raise invalid(error.errors(include_input=False, include_url=False)) from None

    async def through_routes(
        self, endpoint: Endpoint, scope: Scope, body: bytes | None, receive: Receive, send: Send
    ) -> None:
        """Have FastAPI answer the request. `body` is None if it has not been read."""
        if endpoint is UNMATCHED and (methods := self.endpoints.methods_at(scope["path"])):
            raise WrongMethod("wrong_method", f"This address takes {' or '.join(methods)}, not {scope['method']}.")
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise Invalid("invalid_input", "The address holds a NUL character (%00). Remove it.")
        if endpoint.takes_json and body:
            check_json(body)
            # `curl -d` calls JSON a form. The type is no defence against other sites, which the gateway refuses.
            scope["headers"] = [_JSON_TYPE, *(pair for pair in scope["headers"] if pair[0] != b"content-type")]
        await self._routes(scope, receive if body is None else replay(body, receive), send)  # type: ignore[arg-type]

    async def in_helper(self, scope: Scope, body: bytes, send: Send) -> None:
        """Answer a request that was handed over. A helper sleeps between those, so it first drops what may be stale."""
        endpoint = self.endpoints.find(scope["method"], scope["path"])
        receive: Receive = asyncio.Queue().get  # no more comes: a caller who leaves ends the helper
        try:
            self._ctx.forget_aliases()
            if endpoint.is_console:
                self._ctx.part(Keyring).refresh()
            if endpoint.direct:
                response = await self.directly(endpoint, scope, dict(scope["headers"]), body)
                await response(scope, receive, send)
            else:
                await self.through_routes(endpoint, scope, body, receive, send)
        except WaitInServer:
            raise
        except Exception as error:
            raise as_problem(error, Request(scope)) from None
