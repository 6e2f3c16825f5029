"""The words in which a new version speaks of each column to an applicant.

A column with no label has its name spelled out. An applicant's amount is rounded to two decimals, or to more if its
column's values are small.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from whytree.core.analysis.explain.advice import ColumnWords
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.learn.inputs.orders import order_of
from whytree.core.schema.abbreviations import ABBREVIATIONS, WORDS
from whytree.core.schema.columns import Column
from whytree.core.schema.names import says
from whytree.core.schema.spelling import spelled_out
from whytree.core.schema.topics import names_kind, names_request, names_term

_TIMES = "years|months|days|hours|weeks"
_COUNTED = (
    f"{_TIMES}|times|accounts|cards|lines|loans|credits|mortgages|inquiries|enquiries|delinquencies|defaults|records"
    "|reports|bankruptcies|collections|liens|charge-offs|dependents|dependants|children|members|employees|transactions"
    "|(late|missed|overdue) payments|applications|products|jobs"
)
_SUMMED = "savings|earnings|assets|liabilities|expenses|debts|deposits|recoveries|fees|payments"
_AFTER_THE_HEAD = r" (?:in|of|since|per|at|with|on|for|ever|excluding|within|employed|past|late)\b.*"
_LARGEST_COUNT = 1000
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false"}
_MEANINGFUL = WORDS.union(*map(str.split, ABBREVIATIONS.values())) - {"value", "number", "code", "type", "category"}
_WIDEST_GAP = 2  # between the numbers of a series, so that late_30 and late_60 are not one
_LONGEST_DELAY = 12


def column_words(columns: Sequence[Column], feature_info: Mapping[str, FeatureInfo]) -> dict[str, ColumnWords]:
    """Each column's words, by name. Columns that would sound alike keep their own names."""
    words = {column.name: _words(column, feature_info.get(column.name)) for column in columns}
    for stem, members in _series(columns, words).items():
        is_delay = stem == "pay" and all(_looks_like_a_delay(column) for column in members.values())
        series = "payment delay" if is_delay else stem
        for number, column in members.items():
            place = f"in period {number}" if says(series, "payment|bill|balance") else number
            words[column.name] = replace(words[column.name], name=f"{series} {place}", series=series)
    if any("mortgage" in each.name for each in words.values()):
        words |= {name: replace(each, name="property value") for name, each in words.items() if each.name == "value"}
    uses = Counter(each.name for each in words.values())
    return {name: each if uses[each.name] == 1 else replace(each, name=name) for name, each in words.items()}


def order_for_words(column: Column, info: FeatureInfo | None) -> tuple[str, ...]:
    """The order that advice and wording go by. A tree that was grown as told has none, though its term spells one."""
    is_wanted = names_request(column.name) or bool(info and (info.direction or info.reason_low or info.reason_high))
    return column.order or order_of(column, info, recognise=is_wanted)


def _words(column: Column, info: FeatureInfo | None) -> ColumnWords:
    order = order_for_words(column, info)
    name = spelled_out(column.name)
    if column.type == "numeric" and not (_is_two_valued(column) and " " not in name and not name.endswith("s")):
        name = _as_quantity(name, column)
    # The place of its spread's third digit, which is as fine as the steps of advice.
    decimals = max(2, 2 - math.floor(math.log10(column.spread)))
    return ColumnWords(
        name=name if name.strip() else repr(column.name),
        kind=_kind(column, name, order),
        decimals=decimals if column.type == "numeric" and column.low is not None else None,
        codes=list(column.codes),
        order=[] if column.order else list(order),
    )


def _as_quantity(name: str, column: Column) -> str:
    """A name that reads well before "is", as "late payments" does not."""
    if re.search(r"\b(number|percent|amount|ratio|rate|share|age|length|duration|term)\b", name, re.IGNORECASE):
        return name
    head = re.sub(_AFTER_THE_HEAD, "", name)
    is_small = column.high is None or column.high <= _LARGEST_COUNT
    if re.search(rf"\b({_TIMES})$", head) or (is_small and re.search(rf"\b({_COUNTED})$", head)):
        return re.sub(r"^(average |total |maximum )?", r"\1number of ", name)
    return f"amount of {name}" if re.search(rf"\b({_SUMMED})$", head) else name


def _kind(column: Column, name: str, order: Sequence[str]) -> Literal["amount", "length", "flag", "group"]:
    if column.type == "categorical":
        if column.categories and {category.lower() for category in column.categories} <= _YES_OR_NO:
            return "flag"
        # Of grades and of words such as "poor", nobody knows which end is meant by "high".
        if not order or not all(re.search(r"(?<![A-Za-z])\d", category) for category in order[1:-1] or order):
            return "group"
    elif column.type == "numeric":
        if _is_two_valued(column) and not says(name, f"number|amount|{_TIMES}|term"):
            return "flag" if column.low == 0 else "group"
        if names_kind(column.name) and (column.whole or column.low is None):
            return "group"
    is_length = names_term(column.name) or says(name, "length|duration|tenure")
    return "length" if is_length and not says(name, "number") else "amount"


def _is_two_valued(column: Column) -> bool:
    return column.whole and column.low is not None and column.high == column.low + 1


def _series(columns: Sequence[Column], words: Mapping[str, ColumnWords]) -> dict[str, dict[str, Column]]:
    """The amounts whose names differ only in a serial number, by what they share and then by that number.

    Nothing says that `var_1` and `var_2` have anything to do with each other.
    """
    found: dict[str, dict[str, Column]] = {}
    for column in columns:
        own = words[column.name]
        numbered = re.fullmatch(r"(\D+) (\d{1,4})", own.name)
        is_amount = column.type == "numeric" and own.kind == "amount"
        if numbered and is_amount and not _MEANINGFUL.isdisjoint(numbered[1].lower().split()):
            found.setdefault(numbered[1], {})[numbered[2]] = column
    return {stem: members for stem, members in found.items() if _are_serial(sorted(map(int, members)))}


def _are_serial(numbers: Sequence[int]) -> bool:
    return len(numbers) > 1 and all(later - earlier <= _WIDEST_GAP for earlier, later in pairwise(numbers))


def _looks_like_a_delay(column: Column) -> bool:
    """Whether a column called "pay" holds a few months of delay, and not a wage."""
    return column.whole and column.high is not None and column.high <= _LONGEST_DELAY
