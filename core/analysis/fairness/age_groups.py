"""Which values of a column are those of older applicants, and which those of younger ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from whytree.core.models.regions import Categories, Constraint, Interval
from whytree.core.schema.ages import age_form, age_sign, no_and_yes, young_to_old
from whytree.core.schema.columns import Column, days_of
from whytree.core.schema.names import says
from whytree.core.schema.spans import DAYS_A_YEAR, spans_of

_DAYS_IN_A_TRUE_YEAR = 365.25
_ADULT = 16
_OLDEST = 120


@dataclass(frozen=True)
class AgeGroups:
    """The encoded values that a younger and an older applicant may have. A band such as 55-64 may be in both."""

    younger: Constraint
    older: Constraint
    edge: float = math.nan  # for a number or date, where the two meet
    in_years: bool = False  # whether a value reads as an age, as 70 and 65-74 do, and a date of birth does not


def age_groups(column: Column, older_from: float, today: datetime) -> AgeGroups | None:
    """Divide a column that holds age at the age `older_from`. None if its values do not say who is older."""
    if column.type == "categorical":
        return _of_bands(column, older_from, today) or _of_ladder(column)
    sign = age_sign(column)
    form = age_form(column.name)
    days = older_from * _DAYS_IN_A_TRUE_YEAR
    if column.type == "date":
        return _cut(column, math.floor(days_of(today) - days), -1) if sign else None
    if form in ("older_flag", "younger_flag"):
        return _cut(column, int(sign > 0), sign) if sign else None
    is_in_years = column.low is None or abs(column.low) <= _OLDEST
    if form == "birth" and not says(column.name, "days|since"):
        is_a_year = column.high is None or today.year - _OLDEST <= column.high <= today.year
        return _cut(column, today.year - older_from, -1) if is_a_year else None
    if sign < 0:
        return _cut(column, -older_from if is_in_years and form == "age" else -days, -1)
    if not is_in_years:
        return _cut(column, 12 * older_from if (column.high or 0) <= 12 * _OLDEST else days, 1)
    if column.high is not None and column.high < min(_ADULT, older_from):  # numbered bands, of which the last is oldest
        return _cut(column, column.high, 1)
    return _cut(column, older_from, 1, in_years=True)


def _cut(column: Column, edge: float, sign: int, *, in_years: bool = False) -> AgeGroups:
    """The older have `edge` and all that lies beyond it, in the direction of `sign`. A special code is no age."""
    top_of_lower = math.nextafter(edge, -math.inf) if sign > 0 else edge
    lower = Interval(-math.inf, top_of_lower, missing=False, without=frozenset(column.codes))
    upper = Interval(top_of_lower, math.inf, missing=False, without=frozenset(column.codes))
    return AgeGroups(lower, upper, edge, in_years) if sign > 0 else AgeGroups(upper, lower, edge, in_years)


def _of_bands(column: Column, older_from: float, today: datetime) -> AgeGroups | None:
    """The groups of categories that spell ages, or years of birth."""
    is_birth = age_form(column.name) == "birth"
    ages = {}
    for category, span in spans_of(column.name, column.categories).items():
        unit = DAYS_A_YEAR if span.days else 1
        low = span.low / unit
        high = span.high / unit
        ages[category] = (today.year - high, today.year - low) if is_birth else (low, high)
    starts_a_band = any(low == older_from for low, _ in ages.values())  # so that "25 to under 62" holds nobody of 62
    younger = [category for category, (low, _) in ages.items() if low < older_from]
    older = [
        category
        for category, (low, high) in ages.items()
        if low >= older_from or high > older_from or (high == older_from and not starts_a_band)
    ]
    return AgeGroups(_among(column, younger), _among(column, older), in_years=not is_birth) if ages else None


def _of_ladder(column: Column) -> AgeGroups | None:
    """The groups of a flag, or of categories that have an order but spell no ages. Only the last counts as older."""
    ascending = young_to_old(column) or column.order or no_and_yes(column.categories)
    return AgeGroups(_among(column, ascending[:-1]), _among(column, ascending[-1:])) if ascending else None


def _among(column: Column, categories: Iterable[str]) -> Categories:
    return Categories(sum(1 << int(column.positions[category]) for category in categories), unseen=False, missing=False)
