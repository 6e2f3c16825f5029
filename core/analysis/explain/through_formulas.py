"""Advice where some features are derived. docs/concepts/explanations.md says what it guarantees.

The exact search takes each feature as free to change by itself, which is not so of a derived field and its parts. So
those are held there, and the parts are moved here, with every derived field worked out again.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import TypeAlias

from whytree.core.analysis.explain.approvals import Nearest
from whytree.core.analysis.explain.bounds import Bounds, work_of_a_trial
from whytree.core.analysis.explain.obstacles import Obstacle
from whytree.core.analysis.explain.parts import Part
from whytree.core.models.effort import Effort
from whytree.core.models.model import OpenLeaves, RowChange
from whytree.core.models.nodes import Move
from whytree.core.models.regions import Constraint
from whytree.core.policy.policy import Decider

_MOST_STARTS = 24  # changes to parts, from each of which the exact search is made
_STARTS_A_PART = 4

Values: TypeAlias = dict[int, float]
"""New encoded values, by feature."""


class ThroughFormulas:
    """The search for approvals of a decider that uses derived fields. `exact` is the one that knows of no formula."""

    def __init__(self, decider: Decider, exact: Nearest, obstacle: Obstacle, most: int, bounds: Bounds) -> None:
        self.decider = decider
        self.exact = exact
        self.most = most
        self.derived = decider.used_derived
        self.parts = {at: Part(decider, at) for at in decider.derivation.parts_of(self.derived)}
        self.work_of_a_trial = work_of_a_trial(decider)
        self._most_work = bounds.work
        self._obstacle = obstacle
        self._approves = (decider.approves & ~decider.unanswered).tolist()

    def nearest(
        self, _: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move, effort: Effort
    ) -> Iterator[RowChange]:
        """As `Goal.nearest`. A change names only columns that a request sends."""
        offered: list[set[int]] = []
        for change in _Search(self, list(row), held, move, effort.part(self._most_work)).changes():
            if not any(earlier <= change.values.keys() for earlier in offered):
                offered.append(set(change.values))
                yield change

    def as_decided(self, change: RowChange, row: Sequence[float]) -> RowChange:
        """The same change as the model and its rules see it: the derived fields, and only the parts that they need."""
        after = self.after(row, change.values)
        values = {at: after[at] for at in (*self.derived, *change.values) if not _is_same(after[at], row[at])}
        for feature in [at for at in reversed(values) if at in self.parts or at in self.derived]:
            rest = {at: value for at, value in values.items() if at != feature}
            if self.is_approved([rest.get(at, value) for at, value in enumerate(row)]):
                values = rest
        return change._replace(values=values)

    def after(self, row: Sequence[float], values: Mapping[int, float]) -> list[float]:
        """A row with some new values, and its derived fields worked out again."""
        return self.decider.derivation.rework([values.get(at, value) for at, value in enumerate(row)])

    def segment_of(self, row: list[float]) -> int:
        model = self.decider.model
        return model.segment_of([tree.walk(row)[0][-1] for tree in model.trees])

    def is_approved(self, row: list[float]) -> bool:
        return self._approves[self.segment_of(row)] and self._obstacle(row) is None


class _Search:
    """One search for one applicant."""

    def __init__(
        self, formulas: ThroughFormulas, row: list[float], held: Collection[int], move: Move, effort: Effort
    ) -> None:
        self._formulas = formulas
        self._row = row
        self._movable = [part for at, part in formulas.parts.items() if at not in held]
        self._held = {*held, *formulas.parts, *formulas.decider.derivation.formulas}
        self._permitted = move
        self._effort = effort
        self._distances: dict[tuple[int, float], float] = {}

    def changes(self) -> Iterator[RowChange]:
        """Changes that bring an approval: the fewest first, then the nearest."""
        found = self._beside({})
        failing: dict[int, list[float]] = {}  # by part that is not enough alone, the values that were tried
        for part in self._movable:
            tried: list[float] = []
            if (enough := self._first_enough(part, {}, tried)) is not None:
                found.append({part.feature: enough})
            elif tried := self._promising(part.feature, tried):
                failing[part.feature] = tried
        yield from self._ranked([values for values in found if len(values) == 1])
        several = [values for values in found if len(values) > 1]
        for start in islice(_starts(failing), _MOST_STARTS):
            if self._effort.must_stop():
                break
            several += map(self._tightened, self._beside(start))
        yield from self._ranked(several)

    def _move(self, feature: int, old: float, wanted: Constraint) -> tuple[float, float] | None:
        """The permitted move, whose distance is noted."""
        if moved := self._permitted(feature, old, wanted):
            self._distances[feature, moved[0]] = moved[1]
        return moved

    def _after(self, values: Values) -> list[float]:
        """The applicant's row with some new values, which is about to be tried."""
        self._effort.spend(self._formulas.work_of_a_trial)
        return self._formulas.after(self._row, values)

    def _beside(self, start: Values) -> list[Values]:
        """Some changes to parts, each time with changes to the other features that then bring an approval."""
        formulas = self._formulas
        row = self._after(start)
        if self._loses_a_field(row):
            return []
        if formulas.is_approved(row):
            return [start]
        found = formulas.exact(formulas.decider.model.open_to(row), row, self._held, self._move, self._effort.half())
        return [start | change.values for change in islice(found, formulas.most)]

    def _is_enough(self, values: Values) -> bool:
        row = self._after(values)
        return self._formulas.is_approved(row) and not self._loses_a_field(row)

    def _loses_a_field(self, row: list[float]) -> bool:
        """Whether a derived field has become missing. Nobody is advised to slip past a rule by a division by zero."""
        return any(math.isnan(row[at]) and not math.isnan(self._row[at]) for at in self._formulas.derived)

    def _first_enough(self, part: Part, others: Values, tried: list[float]) -> float | None:
        """The part's nearest value that brings an approval beside the `others`. Those that fail go into `tried`."""
        for value in part.stops(self._after(others), self._move, self._effort):
            if self._is_enough(others | {part.feature: value}):
                return value
            tried.append(value)
        return None

    def _promising(self, feature: int, values: list[float]) -> list[float]:
        """Of a part's values, those that could help. In a scorecard, each must do better than all the nearer ones."""
        if not self._formulas.decider.model.card:
            return values
        kept = []
        best = self._standing({})
        for value in values:
            if (standing := self._standing({feature: value})) > best:
                best = standing
                kept.append(value)
        return kept

    def _standing(self, values: Values) -> tuple[int, int]:
        """How well a scorecard and its rules take a change: first by the fewest rules that hold, then by the score."""
        row = self._after(values)
        return -sum(bound.holds(row) for bound in self._formulas.decider.rules), self._formulas.segment_of(row)

    def _tightened(self, values: Values) -> Values:
        """The same advice, once no change can be left out and no part need move so far."""
        while True:
            before = values
            for feature in sorted(before, key=lambda at: -self._distances[at, before[at]]):
                others = {at: value for at, value in values.items() if at != feature}
                if self._is_enough(others):
                    values = others
                elif part := self._formulas.parts.get(feature):
                    nearer = self._first_enough(part, others, [])
                    if nearer is not None and abs(nearer - self._row[feature]) < abs(
                        values[feature] - self._row[feature]
                    ):
                        values = values | {feature: nearer}
            if values == before:
                return values

    def _ranked(self, found: list[Values]) -> list[RowChange]:
        formulas = self._formulas
        changes = [
            RowChange(
                sum(self._distances[each] for each in values.items()),
                formulas.segment_of(self._after(values)),
                values,
            )
            for values in found
        ]
        return sorted(changes, key=lambda change: (len(change.values), change.distance))


def _starts(failing: Mapping[int, Sequence[float]]) -> Iterator[Values]:
    """Changes to parts to search on from: all at their furthest, each alone at a few values, and then each pair."""
    if len(failing) > 1:
        yield {feature: values[-1] for feature, values in failing.items()}
    for step in range(_STARTS_A_PART):
        for feature, values in failing.items():
            if step < len(values):  # from the furthest back to the nearest, evenly
                back = step * (len(values) - 1) // max(min(len(values), _STARTS_A_PART) - 1, 1)
                yield {feature: values[-1 - back]}
    for pair in combinations(failing, 2):
        yield {feature: failing[feature][len(failing[feature]) // 2] for feature in pair}
        if len(failing) > 2:
            yield {feature: failing[feature][-1] for feature in pair}


def _is_same(one: float, other: float) -> bool:
    return one == other or (math.isnan(one) and math.isnan(other))
