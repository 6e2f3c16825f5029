"""Telling a number's special codes from its amounts.

Codes are values at an end of a column that together fill at least 10 rows and a thousandth of it, and that are one of
these:

- All the negative values, if they stand apart from the amounts.
- Values spelled like codes, such as 96, 8888 or -999.99, that lie the amounts' whole range away. For nines, such as 999
  in a score up to 850, a clear gap will do. At three times the range, three rows of nines are enough.
- Any value, or a tight cluster, that lies ten times that range away.
- Zero, under the name of a score and beyond a clear gap.

A value such as 9999.99 is also a code among the amounts, if it is five times as common as any of them but 0.
"""

import re
from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.explain.feature_info import MOST_CODES
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.schema.names import says

_LEAST_ROWS = 10
_LEAST_SHARE = 0.001
_ROWS_FOR_EACH = 3
_LEAST_AMOUNTS = 3
_FEW_CODES = 5
_FAR = 10  # times the amounts' whole range
_NEAREST = 5  # the amounts that show how dense the end of a column is
_MANY_AMOUNTS = 50
_LIKE_A_CODE = re.compile(r"9+\d|9{2,}\d\d|(\d)\1{2,}(\d|\.\1+\d?)?|9+\.9+\d?|255")
_PLAINLY_A_CODE = re.compile(r"9+[6-9](\.9+)?")
_NINES = re.compile(r"9+[89]|9{2,}\d|9{2,}\.9+")
_ALL_NINES = re.compile(r"9{3,}(\.9+)?")
_NEVER_NEGATIVE = r"since|num|number|count|cnt|times|age|anzahl|seit|numero|desde|nombre|depuis"
_A_CHANGE = r"change|chg|diff|difference|delta|growth|net|trend"
_A_SCORE = r"\w*score|fico|vantage|cibil|schufa|rating|puntuacion|puntaje"


def find_codes(values: Floats, name: str = "") -> tuple[float, ...]:
    """Find a number's special codes, ascending: much-repeated values that stand apart from all the rest.

    Zero is one only under the name of a score. An income of 0 is an amount, and must keep to its direction.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    found: list[float] = []
    # A code at one end hides the amounts' range from the test at the other, so the top is tried again.
    for step in (-1, 1, -1):
        kept = ~np.isin(distinct, found)
        found += _at_one_end(distinct[kept][::step], counts[kept][::step], name)
    kept = ~np.isin(distinct, found)
    found += _among_amounts(distinct[kept], counts[kept])
    return tuple(sorted(found[:MOST_CODES]))


@dataclass(frozen=True)
class _End:
    """The outermost values of a column, which may be codes, and the amounts. Both run from the outside in."""

    codes: Floats
    amounts: Floats
    code_rows: Ints
    amount_rows: Ints

    @property
    def gap(self) -> float:
        """The distance from the codes to the amounts. Like `extent`, it is halved so as not to overflow."""
        return float(abs(self.codes[-1] / 2 - self.amounts[0] / 2))

    @property
    def extent(self) -> float:
        return float(abs(self.amounts[-1] / 2 - self.amounts[0] / 2))

    @property
    def has_clear_gap(self) -> bool:
        """Whether the gap is a tenth of the amounts' range, and far wider than those between the nearest amounts."""
        nearest = self.amounts[:_NEAREST]
        spacing = abs(nearest[-1] / 2 - nearest[0] / 2) / (len(nearest) - 1)
        return bool(self.gap >= self.extent / _FAR and self.gap / _FAR >= spacing and len(self.amounts) > 2 * _NEAREST)

    def spelt_as(self, pattern: re.Pattern[str]) -> bool:
        return all(pattern.fullmatch(_digits(code)) for code in self.codes)


def _digits(number: float) -> str:
    return f"{abs(number):.15g}"


def _at_one_end(ordered: Floats, counts: Ints, name: str) -> list[float]:
    """The longest run of codes with which `ordered` begins."""
    enough = max(_LEAST_ROWS, _LEAST_SHARE * counts.sum())
    for size in range(min(MOST_CODES, len(ordered) - _LEAST_AMOUNTS), 0, -1):
        rows = counts[:size].sum()
        if rows < _ROWS_FOR_EACH or (size > _FEW_CODES and rows < _ROWS_FOR_EACH * size):
            continue
        end = _End(ordered[:size], ordered[size:], counts[:size], counts[size:])
        is_plain = end.gap / 3 >= end.extent and end.spelt_as(_PLAINLY_A_CODE)  # however rare it is
        if is_plain or (rows >= max(enough, _ROWS_FOR_EACH * size) and _stand_apart(end, name)):
            return end.codes.tolist()
    return []


def _stand_apart(end: _End, name: str) -> bool:
    """Whether the values at an end are special."""
    codes = end.codes
    is_bottom = codes[0] < end.amounts[0]
    if is_bottom and codes[-1] <= 0 < end.amounts[0] and end.has_clear_gap and says(name, _A_SCORE):
        return len(codes) <= len(end.amounts)
    is_whole = (codes == np.floor(codes)).all()
    is_few_of_many = len(codes) <= _FEW_CODES and len(end.amounts) >= _MANY_AMOUNTS and end.code_rows.min() > 1
    if not codes.all() or not (is_whole or is_few_of_many or end.spelt_as(_LIKE_A_CODE)):
        return False
    if is_bottom and codes[-1] < 0 <= end.amounts[0]:
        return _negatives_stand_apart(end, name)
    if end.spelt_as(_LIKE_A_CODE):
        return end.gap >= end.extent or (end.has_clear_gap and end.spelt_as(_NINES))
    is_one_cluster = abs(codes[-1] / 2 - codes[0] / 2) <= end.gap / _FAR**2
    return bool(end.gap / _FAR >= end.extent and is_one_cluster)


def _negatives_stand_apart(end: _End, name: str) -> bool:
    """Whether all the negative values of a column are codes.

    They may run on into the amounts, as -2 and -1 do into 0, 1 and 2. Then they are codes only if they are far
    commoner than the amounts beside them, or the name is of something that cannot be negative.
    """
    amounts = end.amounts
    if len(end.codes) > max(2 * _FEW_CODES, len(amounts) / 2) and not end.spelt_as(_LIKE_A_CODE):
        return False
    if says(name, _NEVER_NEGATIVE) and not says(name, _A_CHANGE):
        return True
    runs_on = (amounts == np.floor(amounts)).all() and 2 * end.gap in (1, np.diff(amounts).min())
    if not runs_on:
        return len(end.codes) <= _FEW_CODES or bool(np.median(end.code_rows) >= _ROWS_FOR_EACH)
    beside = end.amount_rows[:_NEAREST].mean()
    is_cliff = end.code_rows[-1] >= max(3 * beside, beside + 4 * np.sqrt(beside), _LEAST_ROWS)
    return bool(is_cliff and len(amounts) > 2 * _NEAREST)


def _among_amounts(distinct: Floats, counts: Ints) -> list[float]:
    """A value such as 9999.99 that amounts lie beyond or close to, if it is far commoner than any of them but 0."""
    if len(distinct) < _MANY_AMOUNTS:
        return []
    second, first = np.argsort(np.where(distinct == 0, 0, counts))[-2:]
    is_spike = counts[first] >= max(_LEAST_ROWS, 5 * counts[second], _FAR * _LEAST_SHARE * counts.sum())
    is_cap = first == len(distinct) - 1 and distinct[first].is_integer()  # as when incomes are cut off at 99999
    return [distinct.item(first)] if is_spike and not is_cap and _ALL_NINES.fullmatch(_digits(distinct[first])) else []
