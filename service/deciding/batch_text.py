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
        self._head, self._size = b"", 0
        self._bodies: list[bytes] = []

    def add(self, version: Version, bodies: Iterable[bytes]) -> None:
        if not self._head:
            self._head = orjson.dumps({"model": version.name, "version": version.number})[:-1] + b',"results":['
            self._size = len(self._head) + len(b"]}") - len(b",")
        for body in bodies:
            self._size += len(body) + 1
            if self._size > self._limit:
                detail = (
                    f"The answer would be over the limit of {self._limit:,} bytes, which its first "
                    f"{len(self._bodies):,} rows fill. Nothing was recorded. Send smaller batches, or raise "
                    "WHYTREE_MAX_ANSWER_BYTES."
                )
                raise TooLarge("answer_too_large", detail, "rows")
            self._bodies.append(body)

    def whole(self) -> bytes:
        bodies = self._bodies.copy()
        bodies[0] = self._head + bodies[0]
        bodies[-1] += b"]}"
        return b",".join(bodies)
