"""What the logic of every feature needs, passed explicitly: the settings, the database and in-process state."""

import threading
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from whytree.service.kit.database.database import Database
from whytree.service.kit.settings import Settings

Part = TypeVar("Part")


class Context:
    """One process's settings, database and long-lived parts. A route gets it as `ctx: AppContext`."""

    def __init__(self, settings: Settings, *, read_only: bool = False) -> None:
        self.settings = settings
        silence = max(settings.worker_timeout_seconds, 5)  # a busy machine can pause for less
        self.db = Database(settings.database_url, silence=silence, read_only=read_only)
        self.caches: list[Callable[[], None]] = []  # for each cache of aliases, the function that empties it
        self._parts: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def forget_aliases(self) -> None:
        """Make this process's next decision look again at where aliases point."""
        for forget in self.caches:
            forget()

    def part(self, make: Callable[["Context"], Part]) -> Part:
        """This process's one `make(self)`, such as a cache or a writer, made on first use."""
        if make not in self._parts:
            with self._lock:
                if make not in self._parts:
                    self._parts[make] = make(self)
        return self._parts[make]


async def _context(request: Request) -> Context:
    return request.app.state.context


AppContext = Annotated[Context, Depends(_context)]
