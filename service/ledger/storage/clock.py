"""Times in the log: UTC text to the microsecond, which sorts as the times do. A decision's ID starts with its time."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_MICROSECOND = 16**14 - 1


def microseconds() -> int:
    """The time now, as the log counts every moment: in microseconds from 1970."""
    return time.time_ns() // 1000


def days_ago(days: float) -> int:
    """The moment so many days before now."""
    return max(microseconds() - round(days * 86_400_000_000), 0)


def microseconds_at(moment: datetime) -> int:
    """A time as a moment, kept within the range that an ID can hold."""
    return min(max((moment - _EPOCH) // timedelta(microseconds=1), 0), _LAST_MICROSECOND)


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def time_text(moment: int) -> str:
    """A moment as the log writes it, such as 2026-03-31T14:30:00.000000Z."""
    return f"{_second(moment // 1_000_000)}.{moment % 1_000_000:06d}Z"


def id_prefix(moment: int) -> str:
    """How the ID of a decision at this moment starts. It sorts after all earlier IDs, and before the rest."""
    return f"{moment:014x}"
