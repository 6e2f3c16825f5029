"""How figures are written for people. An undefined one is a dash."""

from whytree.core.analysis.statistics.intervals import Interval

UNDEFINED = "–"


def _minus(text: str) -> str:
    """A real minus sign, and no sign at all on what rounds to zero."""
    return text.lstrip("+-") if not text.strip("+-0.%") else text.replace("-", "−")


def ratio(value: float | None) -> str:
    return UNDEFINED if value is None else _minus(f"{value:.2f}")


def signed(value: float | None) -> str:
    return UNDEFINED if value is None else _minus(f"{value:+.2f}")


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.1%}"


def points(value: float | None) -> str:
    """A difference of rates, in percentage points."""
    return UNDEFINED if value is None else _minus(f"{100 * value:+.1f}")


def size(value: float | None) -> str:
    """As `points`, for a difference that has no direction."""
    return points(value).lstrip("+")


def whole(value: float | None) -> str:
    return UNDEFINED if value is None else _minus(f"{value:,.0f}")


def amount(value: float | None) -> str:
    """A number on the target's own scale."""
    return whole(value) if value is None or 1000 <= abs(value) < 1e15 else _minus(f"{value:.4g}")


def index(value: float | None) -> str:
    return UNDEFINED if value is None else _minus(f"{value:.3f}")


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else index(value)


def ratio_range(interval: Interval | None, threshold: float | None = None) -> str:
    """With enough digits that an end near the threshold is seen to lie on the side that gave the verdict."""
    if interval is None:
        return UNDEFINED
    digits = next((count for count in (2, 3) if all(round(end, count) != threshold for end in interval)), 4)
    return " to ".join(_minus(f"{end:.{digits}f}") for end in interval)


def excludes(interval: Interval | None, value: float) -> bool:
    return interval is not None and not interval[0] <= value <= interval[1]
