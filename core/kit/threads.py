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
    """A pool lives for one call, so that none is ever inherited through a fork."""
    if threads == 1 or len(items) < 2:
        for item in items:
            work(item)
        return
    with ThreadPoolExecutor(min(threads, len(items))) as pool:
        list(pool.map(work, items))
