"""Logs: one JSON object a line, on standard error, with nothing that an applicant or a client supplied."""

import asyncio
import json
import logging
import os
import select
import time
import traceback
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

from whytree.service.kit.database.database import is_outage

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
current_job_id: ContextVar[str | None] = ContextVar("job_id", default=None)


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class JsonFormatter(logging.Formatter):
    """The format of every log line but a request's own."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _timestamp(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().strip().partition("\n")[0],  # asyncio's later lines quote values
            "request_id": request_id.get(),
            "job_id": current_job_id.get(),
            "errors": _describe(record.exc_info[1]) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in line.items() if value}, separators=(",", ":"))


def _describe(error: BaseException | None) -> list[dict[str, object]]:
    """An exception and its causes by type and place. Messages often quote a value, so only `debug` shows them."""
    if error is not None and is_outage(error):
        return [{"type": type(error).__name__, "message": outage_reason(error)}]
    chain: list[dict[str, object]] = []
    while error is not None and len(chain) < 5:
        frames = traceback.extract_tb(error.__traceback__)[-12:]
        places = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        chain.append({"type": type(error).__name__, "at": places})
        if logging.getLogger("whytree").isEnabledFor(logging.DEBUG):
            chain[-1]["message"] = str(error)
        error = error.__cause__ or error.__context__
    return chain


def outage_reason(error: BaseException) -> str:
    """The driver's first line, which names no statement and no row."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def configure_logging(level: str) -> None:
    """Send all logging to standard error as JSON: whytree's from `level` up, and libraries' warnings."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk under the log must not make more of it
    logging.getLogger("whytree").setLevel(level.upper())
    # DBOS installs a handler in a format of its own unless it finds one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    # These quote the part of a request that they could not parse.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


class RequestLog:
    """A line for each request, written in batches, at a small part of what `logging` and its MemoryHandler cost."""

    def __init__(self) -> None:
        self._pending: list[tuple[float, str, str, str, int, float, str]] = []

    def add(self, request: str, method: str, route: str, status: int, seconds: float, key_id: str) -> None:
        """Note an answered request, by its ID. Its line is written in a moment."""
        if not self._pending:
            asyncio.get_running_loop().call_later(0.05, self.flush)
        self._pending.append((time.time(), request, method, route, status, seconds, key_id))

    def flush(self) -> None:
        """Write the lines that wait."""
        pending = self._pending
        self._pending = []
        chunk = b""
        stamped_millisecond = 0
        stamp = ""
        for moment, request, method, route, status, seconds, key_id in pending:
            if int(moment * 1000) != stamped_millisecond:
                stamped_millisecond = int(moment * 1000)
                stamp = _timestamp(moment)
            fields = {
                "time": stamp,
                "level": "info",
                "message": "request",
                "request_id": request,
                "method": method,
                "route": route,
                "status": status,
                "microseconds": int(seconds * 1e6),
                "key_id": key_id,
            }
            line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
            # A pipe keeps a write of this size whole, so that the lines of several processes do not mix.
            if len(chunk) + len(line) > getattr(select, "PIPE_BUF", 4096):
                _write(chunk)
                chunk = b""
            chunk += line
        _write(chunk)


def _write(lines: bytes) -> None:
    with suppress(OSError):
        os.write(2, lines)
