"""Names, values and tests, written so that SQLite, Postgres and DuckDB all read them alike."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from whytree.core.analysis.explain.phrases import SECONDS_A_DAY, last_second
from whytree.core.kit.feedback import InputError
from whytree.core.models.regions import Categories, Constraint, Interval
from whytree.core.schema.columns import Column, Label, iso_date, plain_number

# SQLite and DuckDB refuse an expression 1,000 levels deep, and each operator of a chain is a level.
_LONGEST_CHAIN = 100
_TINY = 1e-280
_SCALE = 2.0**256
# The text of a yes or a no, whether the table holds a boolean, an integer, a float, a decimal or text.
_YES = ("true", "1", "1.0", "1.00")
_NO = ("false", "0", "0.0", "0.00")
_SPELLINGS = {"true": _YES, "1": _YES, "false": _NO, "0": _NO}


def identifier(name: str) -> str:
    """A column's name, quoted."""
    return _quoted(name, '"')


def literal(label: Label) -> str:
    """A label as a constant."""
    if isinstance(label, bool):
        return "TRUE" if label else "FALSE"
    if isinstance(label, str):
        return _quoted(label, "'")
    return str(label) if isinstance(label, int) else number(label)


def number(value: float) -> str:
    """A constant that every engine reads as exactly this double."""
    if 0 < abs(value) < _TINY:  # SQLite loses digits when it reads the smallest numbers, and this division loses none
        return f"({_double(value * _SCALE)} / {_double(_SCALE)})"
    digits = repr(value)
    if abs(Fraction(digits) - Fraction(value)) > Fraction(49, 100) * Fraction(math.ulp(math.nextafter(value, 0))):
        return _double(value)  # SQLite rounds twice, so digits almost midway between two doubles can go the wrong way
    return digits if "e" in digits else f"{plain_number(value)}e0"  # without an exponent, DuckDB reads a DECIMAL


def chained(terms: Sequence[str], operator: str) -> str:
    """Terms joined by an operator, in brackets where a plain chain would be too long."""
    while len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [f"({f' {operator} '.join(terms[start : start + _LONGEST_CHAIN])})" for start in starts]
    return f" {operator} ".join(terms)


def membership(column: Column, allowed: Constraint) -> str:
    """A test that is true where the column's value is allowed, and otherwise false or NULL. It is safe in an AND."""
    name = identifier(column.name)
    if not allowed.has_values:
        return f"{name} IS NULL" if allowed.missing else "1 = 0"
    if isinstance(allowed, Categories):
        tests = _category_tests(column, allowed)
    elif column.type == "date":
        tests = [_date_comparison(column, bound, at_most) for bound, at_most in _bounds(allowed)]
    else:
        tests = _number_tests(column, allowed)
    test = " AND ".join(tests) or f"{name} IS NOT NULL"
    return f"({test} OR {name} IS NULL)" if allowed.missing else test


def as_number(column: Column) -> str:
    """The column as a linear leaf reads it. The engines share no date function, so days are counted from the text."""
    if _holds_zero_and_one(column):
        return _yes_no_as_number(column)
    if column.type != "date":
        return f"CAST({identifier(column.name)} AS DOUBLE PRECISION)"
    text = f"({_moment(column)} || ' 00:00:00')"  # a bare date is its midnight
    year, month, day, hour, minute, second = (
        f"CAST(SUBSTR({text}, {start}, {length}) AS INTEGER)"
        for start, length in ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 2))
    )
    # In years that begin in March, the leap day comes last, and months before it have 153 days in every five.
    years = f"({year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END)"
    leap_days = f"{_quotient(years, 4)} - {_quotient(years, 100)} + {_quotient(years, 400)}"
    days = f"365 * {years} + {leap_days} + {_quotient(f'(153 * (({month} + 9) % 12) + 2)', 5)} + {day} - 719469"
    seconds = f"CAST({days} AS DOUBLE PRECISION) * {SECONDS_A_DAY} + 3600 * {hour} + 60 * {minute} + {second}"
    return f"({seconds}) / {SECONDS_A_DAY}"


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Use another format.", "format")
    return quote + text.replace(quote, quote * 2) + quote


def _double(value: float) -> str:
    return f"CAST({value:.17e} AS DOUBLE PRECISION)"


def _quotient(dividend: str, divisor: int) -> str:
    """Whole division, which `/` is not in DuckDB."""
    return f"({dividend} - {dividend} % {divisor}) / {divisor}"


def _moment(column: Column) -> str:
    """A date, a timestamp or ISO text, as text to the second."""
    return f"REPLACE(SUBSTR(CAST({identifier(column.name)} AS TEXT), 1, 19), 'T', ' ')"


def _category_tests(column: Column, allowed: Categories) -> list[str]:
    listed = allowed.bits ^ ((1 << len(column.categories)) - 1) if allowed.unseen else allowed.bits
    names = [column.categories[at] for at in Categories(listed, False, False).positions]
    if not names:
        return []
    tested = identifier(column.name)
    if set(column.categories) <= {"false", "true"} or set(column.categories) <= {"0", "1"}:
        tested = _lowered_text(column)
        names = [spelling for name in names for spelling in _SPELLINGS[name]]
    return [f"{tested} {'NOT IN' if allowed.unseen else 'IN'} ({', '.join(map(literal, names))})"]


def _number_tests(column: Column, allowed: Interval) -> list[str]:
    is_yes_no = _holds_zero_and_one(column) or _is_tested_as_yes_no(column, allowed)
    tested = _yes_no_as_number(column) if is_yes_no else identifier(column.name)
    if allowed.only:
        return [f"{tested} IN ({_numbers(allowed.only)})"]
    tests = [f"{tested} {'<=' if at_most else '>'} {_compared_number(bound)}" for bound, at_most in _bounds(allowed)]
    if allowed.excluded:
        tests.append(f"{tested} NOT IN ({_numbers(allowed.excluded)})")
    return tests


def _bounds(allowed: Interval) -> list[tuple[float, bool]]:
    """The finite ends of an interval, each with whether it is the upper one."""
    ends = ((allowed.low, False), (allowed.high, True))
    return [(bound, at_most) for bound, at_most in ends if math.isfinite(bound)]


def _holds_zero_and_one(column: Column) -> bool:
    return column.type == "numeric" and column.whole and {column.low, column.high} <= {0, 1}


def _is_tested_as_yes_no(column: Column, allowed: Interval) -> bool:
    """Whether a test only tells 0 from 1, in a column of which no rows say more, as in an imported tree."""
    if not {column.low, column.high} <= {None, 0, 1} or column.codes:
        return False
    cuts_between = all(math.isclose(bound, 0.5, rel_tol=1e-6) for bound, _ in _bounds(allowed))
    return cuts_between and {*(allowed.only or ()), *allowed.excluded} <= {0, 1}


def _lowered_text(column: Column) -> str:
    return f"LOWER(TRIM(CAST({identifier(column.name)} AS TEXT)))"


def _yes_no_as_number(column: Column) -> str:
    """The column as 0 or 1. It goes through text, since Postgres will not turn a boolean into a double."""
    text = _lowered_text(column)
    return f"CAST(REPLACE(REPLACE({text}, 'true', '1'), 'false', '0') AS DOUBLE PRECISION)"


def _numbers(values: Iterable[float]) -> str:
    return ", ".join(map(_compared_number, sorted(values)))


def _compared_number(value: float) -> str:
    exact_in_any_type = abs(value) < 2**22 and (2 * value).is_integer()
    return str(plain_number(value)) if exact_in_any_type else number(value)


def _date_comparison(column: Column, threshold: float, at_most: bool) -> str:
    # Against the first second above the threshold, which is written as a bare date if it is midnight.
    after = iso_date((last_second(threshold) + 1) / SECONDS_A_DAY)
    compared = _moment(column) if "T" in after else identifier(column.name)
    return f"{compared} {'<' if at_most else '>='} '{after.replace('T', ' ')}'"
