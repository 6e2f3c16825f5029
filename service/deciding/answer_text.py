"""The JSON of a request's answer, which is written before anything is recorded."""

from collections.abc import Iterable

import orjson

from whytree.service.kit.errors import TooLarge
from whytree.service.registry.version import Version

_END = b"]}"


class SingleText:
    """The JSON of the answer about one applicant."""

    whole = b""

    def clear(self) -> None:
        self.whole = b""

    def add(self, version: Version, bodies: Iterable[bytes]) -> None:
        (self.whole,) = bodies


class BatchText:
    """The JSON of a batch's answer, which refuses the request as soon as it would pass `limit` bytes.

    Paths list categories, so a small request can ask for gigabytes.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.clear()

    def clear(self) -> None:
        """Drop all that has been added."""
        self._text = bytearray()
        self._rows = 0

    def add(self, version: Version, bodies: Iterable[bytes]) -> None:
        """Add the JSON of some rows that `version` decided."""
        text = self._text
        if not text:
            text += orjson.dumps({"model": version.name, "version": version.number, "results": []}).removesuffix(_END)
        room = self._limit - len(_END)
        for body in bodies:
            text += body
            if len(text) > room:
                raise self._too_large()
            text += b","
            self._rows += 1

    @property
    def whole(self) -> memoryview:
        """The finished answer. Nothing can be added once this has been read."""
        self._text[-len(b",") :] = _END
        return memoryview(self._text)

    def _too_large(self) -> TooLarge:
        detail = (
            f"The answer would be over the limit of {self._limit:,} bytes, which its first {self._rows:,} rows fill."
            " Nothing was recorded. Send smaller batches, ask for less with include, or raise WHYTREE_MAX_ANSWER_BYTES."
        )
        return TooLarge("answer_too_large", detail, "rows")
