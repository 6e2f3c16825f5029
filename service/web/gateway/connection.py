"""Uvicorn's HTTP connection, with three things that it has no setting for.

They need its protocol class, which is not public. Without them, a client that offers HTTP/2, as Java's does, would lose
its body; a client that stalls would hold its connection for ever; and a shutdown would reset a connection that had just
been accepted.
"""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LEAST_BYTES = 1024  # sending less than this between two checks is no progress
_FIRST_REQUEST_SECONDS = 1


class Connection(HttpToolsProtocol):
    """A connection that declines offers to upgrade, and drops a client that stalls for `patience` seconds."""

    def __init__(self, *, patience: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._patience = patience
        self._received = 0
        self._stalled_at: tuple[int, int] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check_client()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Parse what has arrived, as if it held no offer to upgrade."""
        self._unset_keepalive_if_required()
        self._received += len(data)
        while data:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as upgrade:
                # Java's HttpClient and `curl --http2` offer h2c, and the parser takes their body for the new protocol.
                # So a new parser reads the request again, without the offer.
                if (method := self.parser.get_method()) == b"CONNECT":
                    return self.send_400_response("This server is not a proxy.")
                lines = [b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())]
                lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
                data = b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._stalled_at = None
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def resume_writing(self) -> None:
        self._stalled_at = None
        super().resume_writing()

    def shutdown(self) -> None:
        """Close the connection once its request is answered."""
        if self.cycle is None:  # just accepted, so its request is probably on the way
            self.loop.call_later(_FIRST_REQUEST_SECONDS, super().shutdown)
        else:
            super().shutdown()

    def _check_client(self) -> None:
        """Drop the client if it has neither sent nor read since the last check, and otherwise check again later."""
        unsent = self.transport.get_write_buffer_size()
        progress = (self._received // _LEAST_BYTES, unsent) if unsent or self._awaits_request() else None
        if progress is not None and progress == self._stalled_at:
            return self.transport.abort()
        self._stalled_at = progress
        self._next_check = self.loop.call_later(self._patience, self._check_client)

    def _awaits_request(self) -> bool:
        """Whether the next move is the client's: to send a request, or more of its body."""
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None  # uvicorn times a connection that is idle between requests
        return self.cycle.more_body and not (self.flow.read_paused or self.cycle.waiting_for_100_continue)
