"""A request's file, streamed to disk."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from anyio import CancelScope, to_thread
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from whytree.service.datasets.intake.ingest import check_upload_size
from whytree.service.datasets.storage.scratch import scratch_folder, synced_steadily
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.heavy import LIGHT_BYTES, hand_over

_BYTES_A_WRITE = 2**22
_MOST_FIELD_BYTES = 2**20  # for all of a form but its file
_SEND = "Send one multipart part named `file`, or the file itself as the body."


@dataclass
class Upload:
    """A file that has been received, and what its request said of it."""

    path: Path
    name: str = "upload"
    sha256: str = ""
    fields: list[tuple[str, str]] = field(default_factory=list)  # a multipart form's other parts


def declared_bytes(request: Request) -> int:
    """The size that a request declares, or 0 if it declares none."""
    declared = request.headers.get("content-length", "")
    return int(declared) if declared.isdecimal() else 0


@asynccontextmanager
async def receive_upload(ctx: Context, request: Request) -> AsyncIterator[Upload]:
    """The body, or its multipart `file`, in a scratch file that lasts as long as the block."""
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    is_form = kind.lower() == b"multipart/form-data"
    allowance = _MOST_FIELD_BYTES if is_form else 0
    check_upload_size(ctx, declared_bytes(request) - allowance)
    if 0 < declared_bytes(request) <= LIGHT_BYTES:  # quicker in a helper than in a parser that has yet to start
        hand_over("upload", await request.body())
    scratch = scratch_folder()
    upload = Upload(scratch.__enter__() / "upload")
    try:
        with upload.path.open("wb") as file, synced_steadily(upload.path.parent):
            sink = _Sink(ctx, file)
            try:
                await _pump(request, _Form(upload, sink, parameters.get(b"boundary", b"")) if is_form else sink)
            except FormParserError:
                raise Invalid("bad_multipart", f"The multipart body is malformed. {_SEND}", "file") from None
            except ClientDisconnect:
                raise Invalid("upload_interrupted", "The upload was cut short. Send it again.", "file") from None
        upload.sha256 = sink.digest.hexdigest()
        yield upload
    finally:
        with CancelScope(shield=True):
            await to_thread.run_sync(scratch.__exit__, None, None, None)


async def _pump(request: Request, target: "_Sink | _Form") -> None:
    """Pass the body to `target`. A thread writes a few megabytes while the next arrive, and the loop serves others."""

    def write(batch: list[bytes]) -> None:
        for piece in batch:
            target.write(piece)

    writing = asyncio.ensure_future(asyncio.sleep(0))
    try:
        async for batch in _batches(request):
            await asyncio.shield(writing)
            writing = asyncio.ensure_future(to_thread.run_sync(write, batch))
    finally:
        with CancelScope(shield=True):
            await writing
    if isinstance(target, _Form):
        target.finish()


async def _batches(request: Request) -> AsyncIterator[list[bytes]]:
    pieces: list[bytes] = []
    size = 0
    async for piece in request.stream():
        pieces.append(piece)
        size += len(piece)
        if size >= _BYTES_A_WRITE:
            yield pieces
            pieces = []
            size = 0
    yield pieces


class _Sink:
    """Writes an upload's bytes to its file, counting and hashing them."""

    def __init__(self, ctx: Context, file: BinaryIO) -> None:
        self._ctx = ctx
        self._file = file
        self.size = 0
        self.digest = hashlib.sha256()

    def write(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        check_upload_size(self._ctx, self.size)
        self._file.write(data)
        self.digest.update(data)


class _Form:
    """Passes the part named `file` to the sink as it arrives.

    The high-level parsers of Starlette and python-multipart write the file themselves, so that gigabytes would be
    read again for the hash, and they hold in memory a `file` that comes with no filename.
    """

    def __init__(self, upload: Upload, sink: _Sink, boundary: bytes) -> None:
        self._upload = upload
        self._sink = sink
        self._headers = bytearray()
        self._value = bytearray()
        self._part = ""
        self._received = self._files = 0
        self._ended = False
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._headers.extend(data[start:end].lower()),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._take,
                "on_part_end": self._end_part,
                "on_end": lambda: setattr(self, "_ended", True),
            },
        )

    def write(self, data: bytes) -> None:
        self._parser.write(data)
        self._received += len(data)
        if self._received - self._sink.size > _MOST_FIELD_BYTES:
            raise Invalid("bad_multipart", f"The form is large, but not in its `file`. {_SEND}", "file")

    def finish(self) -> None:
        if not self._ended or self._files != 1:
            cause = f"The form has {self._files} parts named `file`." if self._ended else "The form is cut short."
            raise Invalid("bad_multipart", f"{cause} {_SEND}", "file")

    def _end_header(self) -> None:
        if self._headers == b"content-disposition":
            _, parameters = parse_options_header(bytes(self._value))
            self._part = _text(parameters.get(b"name", b""))
            if self._part == "file":
                self._files += 1
                self._upload.name = _text(parameters.get(b"filename", b""))[:1000] or self._upload.name
        self._headers.clear()
        self._value.clear()

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._part == "file":
            self._sink.write(memoryview(data)[start:end])
        else:
            self._value.extend(data[start:end])

    def _end_part(self) -> None:
        if self._part != "file":
            self._upload.fields.append((self._part, _text(self._value)))
        self._part = ""
        self._value.clear()


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace").replace("\0", "")
