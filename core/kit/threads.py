"""How many threads to use, and running kernels on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from whytree.core.kit.feedback import InputError

Item = TypeVar("Item")


@cache
def usable_cores() -> int:
    """The cores that this process may use: its affinity, or its container's CPU quota if that is less."""
    from joblib import cpu_count  # slow to import, and not needed to decide one row

    return int(cpu_count())


def thread_count(threads: int | None) -> int:
    """`threads`, or by default one for each usable core."""
    if threads is None:
        return usable_cores()
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}.", "threads")
    return threads


def blocks(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def for_each(work: Callable[[Item], object], items: Sequence[Item], threads: int) -> None:
    """A pool lives for one call, so that none is ever inherited through a fork. The caller's thread works too."""
    waiting, others = iter(items), min(threads, len(items)) - 1

    def take_turns() -> None:
        try:
            for item in waiting:
                work(item)
        finally:
            list(waiting)  # after a failure, nothing more starts

    if others < 1:
        return take_turns()
    with ThreadPoolExecutor(others) as pool:
        helpers = [pool.submit(take_turns) for _ in range(others)]
        take_turns()
    for helper in helpers:
        helper.result()
