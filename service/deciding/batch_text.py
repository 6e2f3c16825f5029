"""A batch's answer, written a row at a time: paths list categories, so a small request can ask for gigabytes."""

from collections.abc import Iterable

import orjson

from whytree.service.kit.errors import TooLarge
from whytree.service.registry.version import Version


class BatchText:
    """The JSON of a batch's answer, which refuses the request as soon as it would pass `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.clear()

    def clear(self) -> None:
        """Drop all that has been added."""
        self._bodies: list[orjson.Fragment] = []
        self._answer: dict[str, object] = {}
        self._size = 0

    def add(self, version: Version, bodies: Iterable[bytes]) -> None:
        """Add the JSON of some rows that `version` decided."""
        if not self._answer:
            self._answer = {"model": version.name, "version": version.number, "results": self._bodies}
            self._size = len(orjson.dumps(self._answer)) - len(",")  # the first row needs no comma
        for body in bodies:
            self._size += len(body) + len(",")
            if self._size > self._limit:
                detail = (
                    f"The answer would be over the limit of {self._limit:,} bytes, which its first "
                    f"{len(self._bodies):,} rows fill. Nothing was recorded. Send smaller batches, or raise "
                    "WHYTREE_MAX_ANSWER_BYTES."
                )
                raise TooLarge("answer_too_large", detail, "rows")
            # A copy, because orjson's own result keeps at least 4 KB however short it is.
            self._bodies.append(orjson.Fragment(memoryview(body).tobytes()))

    def whole(self) -> bytes:
        """The finished answer."""
        return orjson.dumps(self._answer)
