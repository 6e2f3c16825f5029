"""How figures are written for people, in drawings, charts, reports and the console. An undefined figure is a dash.

An explanation does not use these. Its wording is stored with its version, so that it reads the same ever after.
"""

UNDEFINED = "–"


def _minus(text: str) -> str:
    """A real minus sign, and no sign at all on what rounds to zero."""
    return text.lstrip("+-") if not text.strip("+-0.%") else text.replace("-", "−")


def ratio(value: float | None) -> str:
    """A ratio to two decimals, as in "0.82"."""
    return UNDEFINED if value is None else _minus(f"{value:.2f}")


def signed(value: float | None) -> str:
    """A difference to two decimals, with its sign, as in "+0.12"."""
    return UNDEFINED if value is None else _minus(f"{value:+.2f}")


def percent(value: float | None) -> str:
    """A share to one decimal, as in "12.3%"."""
    return UNDEFINED if value is None else f"{value:.1%}"


def whole_percent(share: float) -> str:
    """A share with no decimals, for a picture. It is never 0% or 100% unless it is exactly so."""
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.0%}"


def points(value: float | None) -> str:
    """A difference of rates, in percentage points."""
    return UNDEFINED if value is None else _minus(f"{100 * value:+.1f}")


def size(value: float | None) -> str:
    """As `points`, for a difference that has no direction."""
    return points(value).lstrip("+")


def whole(value: float | None) -> str:
    """The nearest whole number, as in "12,345"."""
    return UNDEFINED if value is None else _minus(f"{value:,.0f}")


def card_points(count: int) -> str:
    """The points of a scorecard's row, as in "+12", "-7" or "0"."""
    return f"{count:+d}" if count else "0"


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count and its noun, as in "1 row" or "2,000 rows". Give `plural` where it is not the noun with an "s"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def amount(value: float | None) -> str:
    """A number on the target's own scale."""
    return whole(value) if value is None or 1000 <= abs(value) < 1e15 else _minus(f"{value:.4g}")


def signed_amount(value: float | None) -> str:
    """A difference of amounts with its sign, as in "+0.25" or "−1,200"."""
    if value is None or abs(value) >= 100:
        return f"+{whole(value)}" if value and value > 0 else whole(value)
    return _minus(f"{value:+.3g}")


def abbreviated(number: float, thousands_from: float = 1e4) -> str:
    """A number in few characters, for a chart, as in "12.5k"."""
    if abs(number) >= 999.5e9:
        return f"{number:.3g}"
    for least, unit, suffix in ((999.5e6, 1e9, "B"), (999.5e3, 1e6, "M"), (thousands_from, 1e3, "k")):
        if abs(number) >= least:
            return f"{number / unit:.3g}{suffix}"
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"


def index(value: float | None) -> str:
    """An index, such as the AUC or the PSI, to three decimals."""
    return UNDEFINED if value is None else _minus(f"{value:.3f}")


def p_value(value: float | None) -> str:
    """A p-value to three decimals, or "< 0.001"."""
    return "< 0.001" if value is not None and value < 0.001 else index(value)


def ratio_range(interval: tuple[float, float] | None, threshold: float | None = None) -> str:
    """A ratio's interval, with enough digits to show on which side of `threshold` each end lies."""
    if interval is None:
        return UNDEFINED
    digits = next((count for count in (2, 3) if all(round(end, count) != threshold for end in interval)), 4)
    return " to ".join(_minus(f"{end:.{digits}f}") for end in interval)
