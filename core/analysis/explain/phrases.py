"""Values, lists and constraints in a person's words. A threshold is never rounded: the quoted rule is the one run."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache, partial
from itertools import groupby

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo, code_meanings
from whytree.core.analysis.explain.wording import Wording
from whytree.core.models.regions import Categories, Constraint, Interval, set_bits
from whytree.core.schema.columns import Column, Label, Value, iso_date, label_key, plain_number

SECONDS_A_DAY = 86400
# The seconds from 1970 that the years 1 to 9999 span.
FIRST_SECOND = -62_135_596_800
LAST_SECOND = 253_402_300_799
_CACHED_NUMBERS = 2048
_SHORTEST_RUN = 4  # of ordered categories, to be worded as a range
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_SURE_DIGITS = 15  # those that a spreadsheet shows. Arithmetic leaves noise in the two that follow
_MOST_TIDY_DIGITS = 12
_DIGITS_SAVED = 2  # of two neighbours with no short spelling, either may have a digit fewer


def last_second(threshold: float) -> int:
    """The latest second, counted from 1970, whose encoding is at most `threshold`."""
    second = round(min(max(threshold * SECONDS_A_DAY, FIRST_SECOND + 1), LAST_SECOND - 1))
    return second if second / SECONDS_A_DAY <= threshold else second - 1


def operand_of(column: Column, threshold: float) -> int | float | str:
    """A threshold as clients compare with it."""
    return iso_date(last_second(threshold) / SECONDS_A_DAY) if column.type == "date" else plain_number(threshold)


class Phrases:
    """Puts values, lists and constraints into one version's wording."""

    def __init__(self, wording: Wording, feature_info: Mapping[str, FeatureInfo]) -> None:
        self.wording = wording
        self._info = feature_info
        self._labels = {name: info.label for name, info in feature_info.items() if info.label}
        self._meanings = {name: code_meanings(info) for name, info in feature_info.items()}
        self._missing_meanings = {name: info.missing for name, info in feature_info.items() if info.missing}
        marks = {",": wording.thousands_separator, ".": wording.decimal_mark}
        self._marks = {ord(usual): own for usual, own in marks.items() if own != usual}
        self.number = lru_cache(_CACHED_NUMBERS)(self._number)  # the same thresholds are quoted over and over
        self._range = lru_cache(_CACHED_NUMBERS)(self._word_range)

    def with_wording(self, wording: Wording) -> "Phrases":
        """The phrases for the same features in another wording."""
        return Phrases(wording, self._info)

    def name(self, column: Column) -> str:
        """What people call a column: its label if it has one."""
        return self._labels.get(column.name, column.name)

    def absence(self, column: Column) -> str:
        """The words for a column's missing value, with its meaning if the lender has given one."""
        meaning = self._missing_meanings.get(column.name)
        if meaning and self.wording.method >= 3:
            return self.wording.known_missing.format(meaning=meaning)
        return self.wording.missing

    def _number(self, number: float, *, grouped: bool = True) -> str:
        """The fewest digits that read back as exactly this number."""
        if 1e-7 <= abs(number) < 1e-4:  # where Python would use an exponent, and a person would not
            digits = f"{Decimal(repr(number)):f}"
        else:
            digits = format(plain_number(number), "," if grouped else "")
        return digits.translate(self._marks) if self._marks else digits

    def rounded(self, number: float, digits: int = 4) -> str:
        """A figure that decides nothing, to `digits` significant digits or the nearest whole number."""
        return self.number(round(number, 0) if 10**digits <= abs(number) < 1e15 else float(f"{number:.{digits}g}"))

    def label(self, label: Label) -> str:
        return self.wording.quoted.format(value=label_key(label))

    def value(self, column: Column, value: Value, tests: Iterable[Constraint] = ()) -> str:
        """A value, with 17.299999999999997 as 17.3 unless one of `tests` tells the two apart."""
        if isinstance(value, float) and self.wording.method >= 3 and value not in column.codes:
            tidy = _without_noise(value)
            if tidy not in column.codes and all(test.contains(tidy) == test.contains(value) for test in tests):
                return self.amount(column, tidy)
        return self.exact_value(column, value)

    def exact_value(self, column: Column, value: Value) -> str:
        """A value with every digit. A special code is named as one, and an ambiguous category is quoted."""
        if value is None:
            return self.wording.missing
        if column.type == "categorical":
            text = str(value)
            ambiguous = "," in text or text == self.wording.missing
            return self.wording.quoted.format(value=text) if ambiguous else text
        if column.type == "date":
            return str(value).replace("T", " ")
        if value in column.codes:
            meaning = self._meanings.get(column.name, {}).get(float(value))
            template = self.wording.known_code if meaning else self.wording.code
            return template.format(value=self.number(float(value), grouped=False), meaning=meaning)
        return self.amount(column, float(value))

    def amount(self, column: Column, amount: float) -> str:
        """A number as an amount, even if it is also one of the column's codes."""
        return self.number(amount, grouped=False) if _holds_years(column) else self.number(amount)

    def whole_amounts(self, column: Column) -> Callable[[int], str]:
        """A quicker `amount`, for a column's whole numbers that a float holds exactly."""
        if _holds_years(column) or self._marks:
            return partial(self.amount, column)
        return "{:,}".format

    def codes(self, column: Column, codes: Iterable[float]) -> str:
        """Some of a column's special codes, as alternatives."""
        return self.listed([self.value(column, code) for code in sorted(codes)], self.wording.either)

    def threshold(self, column: Column, threshold: float) -> str:
        """The greatest amount or moment that is at most a threshold."""
        if column.type != "date":
            return self.amount(column, _sides(column, threshold)[0])
        moment = str(operand_of(column, threshold))
        # A bare date stands for its whole day, so midnight is spelled out.
        return self.value(column, moment.removesuffix("T23:59:59") if "T" in moment else f"{moment}T00:00:00")

    def listed(self, items: Sequence[str], template: str) -> str:
        """Some items as a list in a sentence. `template` is the wording's `either` or `both`."""
        if len(items) == 1:
            return items[0]
        return template.format(others=self.wording.list_separator.join(items[:-1]), last=items[-1])

    def condition(self, column: Column, phrase: str) -> str:
        return self.wording.condition.format(name=self.name(column), phrase=phrase)

    def values(self, column: Column, constraint: Constraint) -> str:
        """The phrase for the values that a constraint allows, leaving aside missing and unseen ones."""
        if isinstance(constraint, Categories):
            return self._categories(column, constraint)
        return self._interval(column, constraint)

    def step(self, column: Column, taken: Constraint, others: Iterable[Constraint]) -> str:
        """One branch of a split. Of a long list of categories, the other branches' short one says more than a count."""
        if isinstance(taken, Categories) and len(self._runs(column, taken.bits)) > self.wording.most_listed:
            not_taken = sum(other.bits for other in others if isinstance(other, Categories))
            if 0 < not_taken.bit_count() <= self.wording.most_listed:
                return self.condition(column, self.wording.none_of.format(values=self._either(column, not_taken)))
        return self.condition(column, self.values(column, taken))

    def fact(self, column: Column, value: Value, constraint: Constraint | None) -> str:
        """The applicant's own value, and for a number or date the range that it was judged to lie in."""
        stated = self.exact_value(column, value) if constraint is None else self.value(column, value, [constraint])
        if value is None or value in column.codes or not isinstance(constraint, Interval):
            return self.condition(column, stated)
        whole = None
        if column.type == "numeric" and column.whole and (number := float(value)).is_integer():
            whole = number == _last_whole(column, constraint), number < number + 1
        return self._fact_in_range(column, stated, constraint, whole)

    def has_ranges(self, column: Column) -> bool:
        """Whether a fact about an amount of this column gives the range that it lies in."""
        return True

    def special_values(self, column: Column, interval: Interval) -> list[float | None]:
        """The numbers that have a `fact` of their own: special codes, and the last whole number of the range."""
        return [*column.codes, _last_whole(column, interval)] if column.whole else [*column.codes]

    def ordinary_fact(self, column: Column, stated: str, interval: Interval) -> str:
        """The `fact` for an amount that is not special, and that is whole if its column's are."""
        return self._fact_in_range(column, stated, interval, (False, True) if column.whole else None)

    def _fact_in_range(self, column: Column, stated: str, interval: Interval, whole: tuple[bool, bool] | None) -> str:
        if (phrase := self._range(column, interval.low, interval.high, whole)) is not None:
            stated = self.wording.compared.format(value=stated, phrase=phrase)
        return self.condition(column, stated)

    def _word_range(self, column: Column, low: float, high: float, whole: tuple[bool, bool] | None) -> str | None:
        """The words for a range, or None if they would say nothing.

        `whole` is for a whole number: whether it is the last in the range, and whether a float can hold the next.
        """
        interval = Interval(low, high)
        if whole and (math.isfinite(low) or math.isfinite(high)):
            phrase = self._whole_interval(column, interval, *whole)
        elif column.type == "numeric" and math.isinf(low) and math.isfinite(high) and not self.is_strict(column, high):
            phrase = self.wording.or_less.format(high=self.threshold(column, high))
        else:
            phrase = self._bounds(column, interval)
        return None if phrase == self.wording.present else phrase

    def _interval(self, column: Column, interval: Interval) -> str:
        if interval.only:
            return self.codes(column, interval.only)
        if not interval.excluded:
            return self._bounds(column, interval)
        other = self.wording.none_of.format(values=self.codes(column, interval.excluded))
        bounds = self._bounds(column, interval)
        return other if bounds == self.wording.present else self.wording.both.format(others=bounds, last=other)

    def _bounds(self, column: Column, interval: Interval) -> str:
        wording = self.wording
        is_date = column.type == "date"
        if self.is_strict(column, interval.low) or self.is_strict(column, interval.high):
            return self._shortest_bounds(column, interval)
        low = self.threshold(column, interval.low) if math.isfinite(interval.low) else None
        high = self.threshold(column, interval.high) if math.isfinite(interval.high) else None
        if low is None and high is None:
            return wording.present
        if low is None:
            return (wording.date_at_most if is_date else wording.at_most).format(high=high)
        if high is None:
            return (wording.date_more_than if is_date else wording.more_than).format(low=low)
        return (wording.date_between if is_date else wording.between).format(low=low, high=high)

    def is_strict(self, column: Column, threshold: float) -> bool:
        """Whether a threshold is worded as the next number up, as suits a test that was written `x < 2.45`."""
        if not (self.wording.shortest_bounds or column.single) or column.type != "numeric" or math.isinf(threshold):
            return False
        last, following = _sides(column, threshold)
        return len(repr(following)) + _DIGITS_SAVED <= len(repr(last))

    def following(self, column: Column, threshold: float) -> str:
        """The least amount that is above a threshold."""
        return self.amount(column, _sides(column, threshold)[1])

    def _shortest_bounds(self, column: Column, interval: Interval) -> str:
        wording = self.wording
        low = interval.low
        high = interval.high
        if _sides(column, low)[1] == _sides(column, high)[0]:
            return self.threshold(column, high)
        parts = []
        if self.is_strict(column, low):
            parts.append(wording.at_least.format(low=self.following(column, low)))
        elif math.isfinite(low):
            parts.append(wording.more_than.format(low=self.threshold(column, low)))
        if self.is_strict(column, high):
            parts.append(wording.less_than.format(high=self.following(column, high)))
        elif math.isfinite(high):
            parts.append(wording.at_most.format(high=self.threshold(column, high)))
        return self.listed(parts, wording.both)

    def _whole_interval(self, column: Column, interval: Interval, is_last: bool, has_next: bool) -> str | None:
        """The same whole numbers without the halves: nobody has 1.5 late payments.

        None if training had just one there, as with a flag: "1, which is more than 0" says nothing.
        """
        wording = self.wording
        low = math.floor(interval.low) + 1 if math.isfinite(interval.low) else column.low
        high = math.floor(interval.high) if math.isfinite(interval.high) else column.high
        if is_last and low == high:
            return None
        if math.isinf(interval.high):
            if self.is_strict(column, interval.low):
                return wording.at_least.format(low=self.amount(column, low or 0))
            return wording.more_than.format(low=self.amount(column, math.floor(interval.low)))
        if math.isinf(interval.low):
            if (is_last or self.is_strict(column, interval.high)) and has_next:  # nor "1 or less", of 1
                return wording.less_than.format(high=self.amount(column, math.floor(interval.high) + 1))
            return wording.or_less.format(high=self.amount(column, high or 0))
        return wording.from_to.format(low=self.amount(column, low or 0), high=self.amount(column, high or 0))

    def _categories(self, column: Column, allowed: Categories) -> str:
        wording = self.wording
        count = allowed.bits.bit_count()
        others = len(column.categories) - count
        if others == 0 and allowed.unseen:
            return wording.present
        if count == 0:
            return wording.unseen
        if len(self._runs(column, allowed.bits)) <= wording.most_listed:
            return self._either(column, allowed.bits)
        if allowed.unseen and others <= wording.most_listed:
            every = (1 << len(column.categories)) - 1
            return wording.none_of.format(values=self._either(column, every & ~allowed.bits))
        return wording.many_categories.format(count=self.number(count))

    def _either(self, column: Column, bits: int) -> str:
        return self.listed([self._run(column, run) for run in self._runs(column, bits)], self.wording.either)

    def _runs(self, column: Column, bits: int) -> list[list[str]]:
        """Some categories, each by itself, but for many that follow one another in the column's order."""
        chosen = [column.categories[at] for at in set_bits(bits)]
        if not column.order or self.wording.method < 3:
            return [[category] for category in chosen]
        runs = []
        for is_chosen, neighbours in groupby(column.order, set(chosen).__contains__):
            run = list(neighbours) if is_chosen else []
            runs += [run] if len(run) >= _SHORTEST_RUN else [[category] for category in run]
        ordered = set(column.order)
        return runs + [[category] for category in chosen if category not in ordered]

    def _run(self, column: Column, run: Sequence[str]) -> str:
        """One category, or the first and last of many. They are quoted if they have spaces, as "1 to 4 years" has."""
        if len(run) == 1:
            return self.value(column, run[0])
        ends = [run[0], run[-1]]
        if any(" " in end or "-" in end for end in ends):
            ends = [self.label(end) for end in ends]
        return self.wording.span.format(low=ends[0], high=ends[1])


def _sides(column: Column, threshold: float) -> tuple[float, float]:
    """The greatest number that is at most a threshold and the least that is above it, as the model tells them apart."""
    above = math.nextafter(threshold, math.inf) + 0.0
    if column.single and abs(threshold) < _LARGEST_SINGLE and np.float32(threshold) != np.float32(above):
        return float(str(np.float32(threshold))), float(str(np.float32(above)))
    return threshold, above


def _last_whole(column: Column, interval: Interval) -> float | None:
    """The greatest whole number in an interval, or in training if the interval has no top."""
    return math.floor(interval.high) if math.isfinite(interval.high) else column.high


def _without_noise(number: float) -> float:
    """The short number that this one misses only by rounding, or else itself. A third is no such number."""
    short = float(f"{number:.{_MOST_TIDY_DIGITS}g}")
    return short if short == float(f"{number:.{_SURE_DIGITS}g}") else number


def _holds_years(column: Column) -> bool:
    """Whether a column seems to hold years, so that 2015 is not written 2,015."""
    return column.whole and 1800 <= (column.low or 0) <= (column.high or 0) <= 2200
