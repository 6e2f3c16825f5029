"""An exact check, over every possible applicant, that being older never costs a favorable decision.

Two applicants who differ only in age walk down the tree together until a split on age parts them. From there each
goes on alone, but what one's splits require of the other features binds both. The check fails if the younger can
reach a favorable leaf while the older reaches an unfavorable one.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.core.arrays import Bools, Floats
from whytree.core.columns import Column, Label, Value
from whytree.core.explain.proposals import stateable_ends
from whytree.core.explain.regions import Categories, Constraint, Interval, Region, Regions, narrowed
from whytree.core.fairness.direct_use import blocks_of
from whytree.core.feedback import Progress, no_progress
from whytree.core.model import Model

OLDER_FROM = 62


@dataclass(frozen=True)
class AgedDecision:
    age: Value
    leaf: int
    prediction: Label


@dataclass(frozen=True)
class Counterexample:
    """A made-up applicant at two ages. `features` holds every feature but age."""

    features: dict[str, Value]
    younger: AgedDecision
    older: AgedDecision


@dataclass(frozen=True)
class AgeCheck:
    feature: str
    older_from: float
    holds: bool
    counterexample: Counterexample | None
    rows_affected: int  # rows of the population that some younger age would pass and some older age would fail


class _Pair(NamedTuple):
    younger: int  # nodes
    older: int
    shared: Region
    younger_ages: Interval
    older_ages: Interval


def check_age(
    model: Model,
    feature: int,
    X: Floats,
    typical: Sequence[float],
    older_from: float = OLDER_FROM,
    *,
    progress: Progress = no_progress,
) -> AgeCheck:
    """The counterexample stays near `typical`, an encoded row, and is never taken from the population `X`."""
    search = _Search(model, feature, older_from, progress)
    anywhere = search.violation(ordinary=False)
    if anywhere is None:
        return AgeCheck(model.columns[feature].name, older_from, True, None, 0)
    example = search.counterexample(search.violation(ordinary=True) or anywhere, typical)
    return AgeCheck(model.columns[feature].name, older_from, False, example, search.rows_affected(X))


class _Search:
    def __init__(self, model: Model, feature: int, older_from: float, progress: Progress) -> None:
        self._model, self._tree, self._regions = model, model.tree, Regions(model)
        self._age, self._older_from = feature, older_from
        self._tick = lambda: progress(0.0, "checking age")
        just_under = math.nextafter(older_from, -math.inf)
        self._younger, self._older = Interval(-math.inf, just_under, False), Interval(just_under, math.inf, False)
        tree, favorable = model.tree, model.decision == model.favorable
        self._may_pass = self._above(tree.is_leaf & favorable)
        self._may_fail = self._above(tree.is_leaf & ~favorable)
        self._may_part = self._above(tree.feature == feature)

    def violation(self, *, ordinary: bool) -> _Pair | None:
        """A pair of leaves that fails the check. An `ordinary` applicant has only values like those trained on."""
        stack = [_Pair(0, 0, {}, self._younger, self._older)]
        for step in itertools.count():
            if not stack:
                break
            if step % 4096 == 0:
                self._tick()
            pair = stack.pop()
            together = pair.younger == pair.older
            if not (self._may_pass[pair.younger] and self._may_fail[pair.older]):
                continue
            if together and not self._may_part[pair.younger]:
                continue
            if self._tree.is_leaf[pair.younger] and self._tree.is_leaf[pair.older]:
                return pair
            stack.extend(self._steps(pair, ordinary))
        return None

    def counterexample(self, pair: _Pair, typical: Sequence[float]) -> Counterexample:
        model = self._model
        features = {
            column.name: _value_in(column, pair.shared.get(at), typical[at])
            for at, column in enumerate(model.columns)
            if at != self._age
        }

        def decided(leaf: int, ages: Interval) -> AgedDecision:
            age = _value_in(model.columns[self._age], ages, self._older_from)
            return AgedDecision(age, leaf, model.classes[model.decision[leaf]])

        return Counterexample(features, decided(pair.younger, pair.younger_ages), decided(pair.older, pair.older_ages))

    def rows_affected(self, X: Floats) -> int:
        cuts = np.unique(self._tree.threshold[self._tree.feature == self._age])
        cells = [Interval(*ends) for ends in itertools.pairwise([-math.inf, *cuts[~np.isnan(cuts)].tolist(), math.inf])]
        column, affected = self._model.columns[self._age], 0
        ages = [
            [_number_in(column, cell & side, self._older_from) for cell in cells]
            for side in (self._younger, self._older)
        ]
        for _, block in blocks_of(X):
            happens = np.zeros((2, len(block)), np.bool_)
            for older, side in enumerate(ages):
                for age in (age for age in side if age is not None):
                    self._tick()
                    block[:, self._age] = age
                    happens[older] |= (self._model.predict(block) == self._model.favorable) != older
            affected += int(happens.all(axis=0).sum())
        return affected

    def _steps(self, pair: _Pair, ordinary: bool) -> Iterator[_Pair]:
        """The pairs one split further on, those with most training rows last, so that they are tried first."""
        tree = self._tree
        mover = "older" if tree.is_leaf[pair.younger] or self._older_lags(pair) else "younger"
        node = getattr(pair, mover)
        feature = int(tree.feature[node])
        column = self._model.columns[feature]
        for child in sorted(tree.children(node), key=lambda child: tree.samples[child]):
            edge = self._regions.trained_edge(child) if ordinary else self._regions.edge(child)
            if feature == self._age:
                ages = getattr(pair, f"{mover}_ages") & edge
                if _number_in(column, ages, self._older_from) is not None:
                    yield pair._replace(**{mover: child, f"{mover}_ages": ages})
                continue
            shared = narrowed(pair.shared, feature, edge)
            if _is_possible(column, shared[feature], ordinary):
                younger, older = (child if each == node else each for each in (pair.younger, pair.older))
                yield pair._replace(younger=younger, older=older, shared=shared)

    def _older_lags(self, pair: _Pair) -> bool:
        """Letting the older catch up after a split on age finds the two together again where they can be."""
        return bool(self._tree.parent[pair.younger] == pair.older)

    def _above(self, marked: Bools) -> Bools:
        """The nodes that are marked, or have a marked node under them."""
        return self._tree.sum_upward(marked.astype(np.int64)) > 0


def _is_possible(column: Column, constraint: Constraint, ordinary: bool) -> bool:
    if constraint.missing or not constraint.has_values:
        return constraint.missing
    if isinstance(constraint, Categories):
        return constraint.bits != 0 or not ordinary
    return not ordinary or _number_in(column, constraint, 0.0) is not None


def _number_in(column: Column, interval: Interval, wanted: float) -> float | None:
    """The value nearest `wanted` that a person could state, if there is one."""
    ends = stateable_ends(column, interval, -math.inf, math.inf)
    return ends and min(max(math.ceil(wanted) if column.whole else wanted, ends[0]), ends[1])


def _value_in(column: Column, constraint: Constraint | None, wanted: float) -> Value:
    if constraint is None or (constraint.contains(wanted) and not column.whole):
        return column.decode(wanted)
    if isinstance(constraint, Categories):
        if constraint.bits or constraint.missing:
            return column.categories[constraint.codes[0]] if constraint.bits else None
        return next(name for count in itertools.count(1) if (name := f"unseen category {count}") not in column.codes)
    if constraint.missing and math.isnan(wanted):
        return None
    number = _number_in(column, constraint, 0.0 if math.isnan(wanted) else wanted)
    if number is None and not constraint.missing:  # only a fraction fits, in a column of whole numbers
        number = constraint.high
    return None if number is None else column.decode(number)
