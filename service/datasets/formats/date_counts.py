"""Dates in SAS, Stata and SPSS files. Each is stored as a count, and only its display format says of what."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import TypeAlias

DateOf: TypeAlias = Callable[[float], datetime]

_SAS_AND_STATA_START = datetime(1960, 1, 1)
_SPSS_START = datetime(1582, 10, 14)
_SAS_MOMENTS = r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601D[TNZX]|NLDATM[A-Z]*|EURDFDT"
_SAS_DAYS = (
    r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR|WEEK(DAT[EX]|DAY|[UVW])|WORDDAT[EX]"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(E|B|IS)8601DA|NLDATE[A-Z]*|EURDF[A-Z]+"
)


def _after(start: datetime, seconds_each: float, count: float) -> datetime:
    return start + timedelta(seconds=round(count * seconds_each))


def _stata_period(months_each: int, count: float) -> datetime:
    years, month = divmod(int(count) * months_each, 12)
    return datetime(1960 + years, month + 1, 1)


def _stata_week(count: float) -> datetime:
    """Stata gives every year 52 weeks, the first of which starts on 1 January."""
    years, week = divmod(int(count), 52)
    return datetime(1960 + years, 1, 1) + timedelta(weeks=week)


_BY_DISPLAY_FORMAT: dict[str, list[tuple[str, DateOf]]] = {
    "sas": [
        (rf"(?i)({_SAS_MOMENTS})[\d.]*", partial(_after, _SAS_AND_STATA_START, 1)),
        (rf"(?i)({_SAS_DAYS})[\d.]*", partial(_after, _SAS_AND_STATA_START, 86400)),
    ],
    "stata": [
        (r"%-?t?d.*", partial(_after, _SAS_AND_STATA_START, 86400)),
        (r"%-?t[cC].*", partial(_after, _SAS_AND_STATA_START, 0.001)),
        (r"%-?tw.*", _stata_week),
        (r"%-?tm.*", partial(_stata_period, 1)),
        (r"%-?tq.*", partial(_stata_period, 3)),
        (r"%-?th.*", partial(_stata_period, 6)),
        (r"%-?ty.*", lambda year: datetime(int(year), 1, 1)),
    ],
    "spss": [(r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", partial(_after, _SPSS_START, 1))],
}


def date_reader(program: str, display_format: str | None) -> DateOf | None:
    """What turns a variable's counts into dates, or None if it holds none.

    pyreadstat can do this too, but leaves many formats as numbers, such as MONYY7. and %tdDD/NN/CCYY.
    """
    for pattern, date_of in _BY_DISPLAY_FORMAT[program]:
        if re.fullmatch(pattern, display_format or ""):
            return date_of
    return None
