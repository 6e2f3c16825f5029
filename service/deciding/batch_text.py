"""A batch's answer, written a row at a time: paths list categories, so a small request can ask for gigabytes."""

from collections.abc import Iterable

import orjson

from whytree.service.kit.errors import TooLarge
from whytree.service.registry.version import Version


class BatchText:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.clear()

    def clear(self) -> None:
        self._rows, self._text = 0, bytearray()

    def add(self, version: Version, bodies: Iterable[bytes]) -> None:
        text = self._text
        if not text:
            text += orjson.dumps({"model": version.name, "version": version.number})[:-1]
        for body in bodies:
            text += b"," if self._rows else b',"results":['
            text += body
            if len(text) > self._limit:
                detail = (
                    f"The answer would be over the limit of {self._limit:,} bytes, which its first {self._rows:,} rows "
                    "fill. Nothing was recorded. Send smaller batches, or raise WHYTREE_MAX_ANSWER_BYTES."
                )
                raise TooLarge("answer_too_large", detail, "rows")
            self._rows += 1

    def whole(self) -> bytes:
        return b"".join([self._text, b"]}"])
