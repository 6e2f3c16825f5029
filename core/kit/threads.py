"""How many threads to use, and running kernels on them."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from whytree.core.kit.feedback import InputError

Item = TypeVar("Item")

# Where Linux states a container's CPU quota and then its period: in one file under cgroup v2, and in two under v1.
_QUOTA_FILES = (
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
)


@cache
def usable_cores() -> int:
    """The cores that this process may use: its affinity, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _quota_in_cores() or cores)


def _quota_in_cores() -> int | None:
    """The container's CPU quota, rounded up to whole cores, or None if it has none."""
    for paths in _QUOTA_FILES:
        words = []
        try:
            for path in paths:
                with open(path) as file:
                    words += file.read().split()
            quota, period = map(int, words)
        except (OSError, ValueError):  # there is no such file, or v2 says "max"
            continue
        if quota > 0 and period > 0:  # v1 says -1 for no quota
            return math.ceil(quota / period)
    return None


def thread_count(threads: int | None) -> int:
    """The number of threads to use: `threads`, or by default one for each usable core."""
    if threads is None:
        return usable_cores()
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}.", "threads")
    return threads


def blocks(total: int, size: int) -> list[slice]:
    """Cut the positions up to `total` into slices of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def for_each(work: Callable[[Item], object], items: Sequence[Item], threads: int) -> None:
    """Call `work` on every item, on up to `threads` threads, of which the caller's is one.

    A pool lives for one call, so that none is ever inherited through a fork.
    """
    waiting = iter(items)
    others = min(threads, len(items)) - 1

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
