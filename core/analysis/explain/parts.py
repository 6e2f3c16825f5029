"""The values of a formula's part that are worth trying in advice: those at which a decision could change."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal

from whytree.core.analysis.explain.bounds import work_of_formulas
from whytree.core.models.effort import Effort
from whytree.core.models.nodes import Move
from whytree.core.models.regions import Interval
from whytree.core.policy.policy import Decider

MOST_STOPS = 64  # for one part, in one direction
_DIGITS = 3  # significant ones, in a value that is proposed
_LOOKS = 8  # on the way to a part's far end, so that a formula which turns back is noticed
_CELLS_A_STOP = 14  # about how many values are looked at to find one stop
_UNKNOWN_REACH = 10  # times its own value: how far a part is followed if no rows gave it a range


class Part:
    """A column that a request sends, and that a derived field in the model or its rules is worked out from."""

    def __init__(self, decider: Decider, feature: int) -> None:
        self.feature = feature
        self._column = column = decider.columns[feature]
        self._rework = decider.derivation.rework
        affected = [feature, *decider.derivation.derived_from(feature)]
        self._cuts = [(at, cuts) for at in affected if (cuts := _cuts_of(decider, at))]
        self._work_of_a_stop = _CELLS_A_STOP * (3 + work_of_formulas(decider) / 2 + len(self._cuts) / 4)
        # The place of the spread's third digit, which keeps the search from going on for ever near zero.
        self._most_decimals = 0 if column.whole else max(0, 2 - Decimal(repr(column.spread)).adjusted())

    def stops(self, row: list[float], move: Move, effort: Effort) -> Iterator[float]:
        """The values that `move` permits at which the model or a rule first sees the row differently, nearest first.

        Every other value of `row` stays as it is. A missing part is first given a typical value.
        """
        start = row[self.feature]
        if math.isnan(start):
            if (given := move(self.feature, start, Interval(missing=False))) is None:
                return
            start = given[0]
            yield start
        reach = _UNKNOWN_REACH * abs(start)
        for end in self._column.plausible or (start - reach, start + reach):
            yield from self._stops_toward(end, start, row, move, effort)

    def _stops_toward(self, end: float, start: float, row: list[float], move: Move, effort: Effort) -> Iterator[float]:
        here = start
        for _ in range(MOST_STOPS):
            if (end - here) * (end - start) <= 0 or effort.must_stop():
                return
            effort.spend(self._work_of_a_stop)
            if (edge := self._next_edge(list(row), here, end)) is None:
                return
            onward = Interval(math.nextafter(edge, -math.inf), math.inf) if end > start else Interval(-math.inf, edge)
            # Asked for the edge alone, `move` cannot go further to make a small step worth taking.
            only_edge = Interval(math.nextafter(edge, -math.inf), edge)
            moved = move(self.feature, row[self.feature], only_edge) or move(self.feature, row[self.feature], onward)
            if moved is None or (moved[0] - here) * (end - start) <= 0:
                return
            here = moved[0]
            yield here

    def _next_edge(self, row: list[float], near: float, end: float) -> float | None:
        """The first round value from `near` toward `end` that lies in another cell, found by halving."""
        own = self._cell(row, near)
        start = near
        for look in range(1, _LOOKS + 1):
            far = self._rounded(start + (end - start) * (look / _LOOKS))
            if (far - near) * (end - start) <= 0:
                continue
            if self._cell(row, far) != own:
                break
            near = far
        else:
            return None
        while min(near, far) < (middle := self._rounded(near / 2 + far / 2)) < max(near, far):
            if self._cell(row, middle) == own:
                near = middle
            else:
                far = middle
        return far

    def _cell(self, row: list[float], value: float) -> list[int]:
        """Where all that depends on the part lies among its cuts, once the part has this value. It changes `row`."""
        row[self.feature] = value
        self._rework(row)
        return [bisect_left(cuts, row[at]) if row[at] == row[at] else -1 for at, cuts in self._cuts]

    def _rounded(self, value: float) -> float:
        if self._column.type == "date" or not value or not math.isfinite(value):
            return round(value, 0)
        leading = int(f"{value:e}".partition("e")[2])
        return round(value, min(_DIGITS - 1 - leading, self._most_decimals))


def _cuts_of(decider: Decider, feature: int) -> list[float]:
    """The thresholds of a number or date: the model's, its rules', and those of its plausible range. Ascending."""
    cuts = set(decider.model.thresholds(feature))
    for allowed in (bound.region.get(feature) for bound in decider.rules):
        if isinstance(allowed, Interval):
            listed = allowed.only or allowed.without
            cuts.update([allowed.low, allowed.high, *listed, *(math.nextafter(each, -math.inf) for each in listed)])
    for at, least, most in decider.plausible:
        if at == feature:
            cuts.update([math.nextafter(least, -math.inf), most])
    return sorted(cuts)
