"""Times in the log: UTC text to the microsecond, which sorts as the times do. A decision's ID starts with its time."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_MICROSECOND = 16**14 - 1


def microseconds() -> int:
    return time.time_ns() // 1000


def days_ago(days: float) -> int:
    return max(microseconds() - round(days * 86_400_000_000), 0)


def microseconds_at(moment: datetime) -> int:
    return min(max((moment - _EPOCH) // timedelta(microseconds=1), 0), _LAST_MICROSECOND)


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def time_text(moment: int) -> str:
    return f"{_second(moment // 1_000_000)}.{moment % 1_000_000:06d}Z"


def id_prefix(moment: int) -> str:
    """Sorts after the IDs of all earlier decisions, and before the rest."""
    return f"{moment:014x}"
