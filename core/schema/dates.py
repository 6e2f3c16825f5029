"""Dates in the usual spellings. A time with a zone becomes UTC, and fractions of a second are dropped."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, TypeAlias

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
FIRST_YEAR = 1969
"""Where the hundred years that two digits can name begin, unless a column shows otherwise. POSIX chose it."""

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])
}
_TIME = (
    r"(?:(?:t|,? +|:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?\s?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<zone>[-+](?:[01]\d|2[0-3]))(?::?(?P<zone_minutes>[0-5]\d))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?P<year>\d{{4}})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{{3}})(?P=mark)(?P<day>\d\d?){_TIME}",
        rf"(?P<first>\d\d?)(?P<mark>[-/]|\. ?)(?P<middle>\d\d?)(?P=mark)(?P<last>\d{{4}}){_TIME}",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<middle>\d\d?)(?P=mark)(?P<last>\d\d){_TIME}",
        rf"(?P<first>\d\d)\.(?P<middle>\d\d)\.(?P<last>\d\d){_TIME}",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}{_TIME}",
        rf"{_NAME}[-/ ]?(?P<year>\d{{4}})",
        rf"{_NAME}-(?P<year>\d\d)",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)[-/](?P<year>(?:19|20)\d\d)",
    )
]


# The formats that strptime has no letters for. Each count is of so many seconds from a start.
COUNTS = {
    "excel": (datetime(1899, 12, 30), 86400),
    "excel1904": (datetime(1904, 1, 1), 86400),
    "sas": (datetime(1960, 1, 1), 86400),
    "stata": (datetime(1960, 1, 1), 86400),
    "sas_seconds": (datetime(1960, 1, 1), 1),
    "unix": (datetime(1970, 1, 1), 1),
}
_FIRST_EXCEL_DAY = 61  # 1900-03-01. Excel has a 29 February before it, and shows 0 for an empty cell
RESAVED_MONTHS = "resaved_months"
"""Excel takes Nov-01, which is November 2001, for a day of this year, and saves it as 1-Nov. It leaves Jan-85 alone."""
YEARS = "years"
_year = re.compile(r"([0-9]{4})(?:[.,]0+)?").fullmatch  # pandas writes 2021.0 in a column that has gaps
_resaved_month = re.compile(r"([0-9][0-9]?)-([A-Za-z]{3})").fullmatch
_is_count = re.compile(r"-?[0-9]+([.,][0-9]+)?").fullmatch


class Date(NamedTuple):
    """A date that was read from text."""

    moment: datetime
    short_year: bool = False  # the century was not written


def parse_date(text: str, order: DateOrder | None = None, first_year: int = FIRST_YEAR) -> Date | None:
    """The date that unpadded `text` spells. With no `order`, 01/02/2024 spells none."""
    lowered = text.lower()
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(lowered):
            try:
                return _date_of(match.groupdict(), order, first_year)
            except (ValueError, OverflowError):
                return None
    return None


def parse_formatted(text: str, date_format: str, first_year: int = FIRST_YEAR) -> Date | None:
    """The date that `text` spells in a `strptime` format, in one of COUNTS, or as YEARS or RESAVED_MONTHS."""
    if date_format in COUNTS:
        return _counted(text, date_format)
    if date_format == YEARS:
        year = _year(text)
        return parse_formatted(year[1], "%Y") if year else None
    if date_format == RESAVED_MONTHS:
        parts = _resaved_month(text)
        return parse_date(f"{parts[2]}-{parts[1]:0>2}", None, first_year) if parts else None
    try:
        moment = datetime.strptime(text, date_format)
        if "%y" in date_format:
            moment = moment.replace(year=_full_year(moment.year % 100, first_year))
        if moment.tzinfo:
            moment = moment.astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return Date(moment.replace(tzinfo=None, microsecond=0), "%y" in date_format)


def _counted(text: str, name: str) -> Date | None:
    """The date that `text` gives as a count of days or seconds, in the format of this name in COUNTS."""
    if not _is_count(text):
        return None
    count = float(text.replace(",", "."))
    if name == "excel" and count < _FIRST_EXCEL_DAY:
        return None
    start, seconds_each = COUNTS[name]
    try:
        return Date(start + timedelta(seconds=round(count * seconds_each)))
    except OverflowError:
        return None


def order_of(date_format: str) -> DateOrder | None:
    """The order of a format's day, month and year, so that it also settles the same date with a time after it."""
    letters = "".join(re.findall("%([dmyY])", date_format)).lower()
    return next((order for order in DATE_ORDERS if order == letters), None)


def likely_first_year(short_years: set[int]) -> int:
    """The start of a hundred years that keeps two-digit years together: 46 to 08 is 1946 to 2008."""
    years = sorted(short_years)
    following = [*years[1:], years[0]]
    gap, latest = max(((after - year) % 100 or 100, year) for year, after in zip(years, following, strict=True))
    return _full_year(latest, FIRST_YEAR) + gap // 2 - 99


def _full_year(short_year: int, first_year: int) -> int:
    return first_year + (short_year - first_year) % 100


def _date_of(parts: dict[str, str], order: DateOrder | None, first_year: int) -> Date | None:
    if "first" in parts:
        if order is None:
            return None
        by_letter = dict(zip(order, (parts["first"], parts["middle"], parts["last"]), strict=True))
        year = by_letter["y"]
        month = by_letter["m"]
        day = by_letter["d"]
    else:
        year = parts["year"]
        month = parts["month"]
        day = parts.get("day", "1")
    if len(year) == 1 or len(day) > 2:
        return None
    short = len(year) == 2
    midnight = datetime(
        _full_year(int(year), first_year) if short else int(year), _MONTHS.get(month) or int(month), int(day)
    )
    return Date(_at_time(midnight, parts) if parts.get("hour") else midnight, short)


def _at_time(midnight: datetime, parts: dict[str, str]) -> datetime:
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    moment = midnight.replace(hour=hour, minute=int(parts["minute"]), second=int(parts["second"] or 0))
    if zone := parts["zone"]:
        moment -= timedelta(hours=int(zone), minutes=int(zone[0] + (parts["zone_minutes"] or "0")))
    return moment
