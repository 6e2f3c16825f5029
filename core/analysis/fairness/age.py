"""An exact check, over every possible applicant, that being older never gets a worse action.

Two applicants who differ only in age walk down the tree together until a split on age parts them. From there each
goes on alone, but what one's splits require of the other features binds both. The check fails if the younger can
reach a leaf with a better action than the older one's: an approval against a referral or a decline, or a referral
against a decline. It also fails if a rule declines or refers some older age and lets a younger one through.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.explain.proposals import stateable_ends
from whytree.core.analysis.fairness.age_groups import AgeGroups, age_groups
from whytree.core.analysis.fairness.direct_use import blocks_of
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.models.regions import Categories, Constraint, Interval, Region, narrowed
from whytree.core.policy.actions import ACTIONS, APPROVE, DECLINE, REFER, Action
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import outside
from whytree.core.schema.ages import holds_age
from whytree.core.schema.columns import Column, Label, Value

OLDER_FROM = 62


@dataclass(frozen=True)
class AgedDecision:
    age: Value
    leaf: int | None
    prediction: Label
    score: int | None = None
    action: Action | None = None  # that the score earns


@dataclass(frozen=True)
class Counterexample:
    """A made-up applicant at two ages. `features` holds every feature but age.

    If the example rests on derived fields, `derived` has their values, and `features` lacks the parts left to choose.

    A ratio is taken as independent of its parts, so there may be no parts that give those values.
    """

    features: dict[str, Value]
    younger: AgedDecision
    older: AgedDecision
    derived: dict[str, Value] = field(default_factory=dict)


@dataclass(frozen=True)
class AgeCheck:
    """Whether it `holds` that no possible applicant gets a worse action for being `older_from` or more.

    `/predict` will confirm a `counterexample`. `rows_affected` counts the population's rows that get a better action
    at some younger age than at some older one. `rules` names those that hold at some older age and not at some
    younger one. `formulas` has those through which age enters, if rows showed the check to fail in that way.
    """

    feature: str
    older_from: float
    holds: bool
    counterexample: Counterexample | None
    rows_affected: int  # rows of the population that get a better action at some younger age than at some older
    rules: list[str] = field(default_factory=list)  # those that hold at some older age, and not at some younger
    in_years: bool = True  # false where a value does not read as an age, as that of a flag or a date of birth does not
    formulas: dict[str, str] = field(default_factory=dict)  # through which age enters, if rows showed it to fail so

    def at(self, decision: AgedDecision) -> str:
        """The age at which one of the counterexample's decisions is made, as words that can follow a verb."""
        return f"at age {decision.age}" if self.in_years else f"when {self.feature} is “{decision.age}”"


class _Pair(NamedTuple):
    """How far two applicants who differ only in age have come down the tree."""

    younger: int  # the node that each has reached
    older: int
    shared: Region  # what their splits so far require of the other features
    younger_ages: Constraint
    older_ages: Constraint


def age_features(decider: Decider) -> list[int]:
    """The positions of the columns, of the model or its rules, that hold an applicant's age."""
    return [at for at, column in enumerate(decider.columns) if holds_age(column)]


def can_check_age(column: Column) -> bool:
    """Whether a column's values say who is older, if it holds age."""
    return age_groups(column, OLDER_FROM, datetime.now()) is not None


def rules_against_age(decider: Decider, feature: int, groups: AgeGroups) -> list[str]:
    """The names of the rules that hold at some older age, and not at some younger one."""
    column = decider.columns[feature]
    return [
        bound.rule.name
        for bound in decider.rules
        if (ages := bound.region.get(feature)) is not None
        and (ages & groups.older).has_values
        and any((other & groups.younger).has_values for other in outside(column, ages))
    ]


def check_age(
    decider: Decider,
    feature: int,
    X: Floats,
    typical: Sequence[float],
    older_from: float = OLDER_FROM,
    *,
    progress: Progress = no_progress,
) -> AgeCheck:
    """Check that no applicant gets a worse action for being `older_from` or more. `feature` is the position of age.

    Its column must pass `can_check_age`. A date or year of birth gives the age as of today.
    Derived fields are held still, so this proves nothing if one that is in use depends on age.
    The counterexample stays near `typical`, an encoded row, and is never taken from the population `X`.
    """
    column = decider.columns[feature]
    groups = age_groups(column, older_from, datetime.now())
    assert groups is not None
    searches = [_Search(decider, feature, groups, context, progress) for context in _contexts(decider, feature)]
    rules = rules_against_age(decider, feature, groups)
    typical = [*typical, *[math.nan] * len(decider.policy.columns)]
    check = AgeCheck(column.name, older_from, not rules, None, 0, rules, groups.in_years)
    for ordinary in (True, False):
        for search in searches:
            if pair := search.violation(ordinary=ordinary):
                example = search.counterexample(pair, typical)
                return replace(check, holds=False, counterexample=example, rows_affected=search.rows_affected(X))
    return replace(check, rows_affected=searches[0].rows_affected(X)) if rules else check


class _Context(NamedTuple):
    """One answer of the model's other trees, and what it leaves each node of age's own tree."""

    region: Region
    segments: Ints
    passes: Bools  # whether the node earns the action that is checked, or a better one


def _contexts(decider: Decider, feature: int) -> Iterable[_Context]:
    """A context for each way in which the leaves of age's own tree can be divided into better and worse actions."""
    found: dict[bytes, _Context] = {}
    for least in (APPROVE, REFER) if decider.refers.any() else (APPROVE,):
        contexts = decider.model.contexts(decider.model.tree_of.get(feature, 0))
        own = (_Context(region, segments, decider.segment_actions[segments] >= least) for region, segments in contexts)
        found |= {context.passes.tobytes(): context for context in own}
    return found.values()


class _Search:
    """The search of age's own tree, in one context, for two applicants of whom the older does worse."""

    def __init__(
        self, decider: Decider, feature: int, groups: AgeGroups, context: _Context, progress: Progress
    ) -> None:
        self._decider = decider
        self._tree = decider.model.trees[decider.model.tree_of.get(feature, 0)]
        self._age = feature
        self._edge = groups.edge
        self._elsewhere, self._segments, favorable = context
        self._tick = lambda: progress(0.0, "checking age")
        self._younger = groups.younger
        self._older = groups.older
        tested = np.array(self._tree.tested)
        self._may_pass = self._above((tested < 0) & favorable)
        self._may_fail = self._above((tested < 0) & ~favorable)
        self._may_part = self._above(tested == feature)
        self._ruled_ages = [(bound, bound.region[feature]) for bound in decider.rules if feature in bound.region]

    def violation(self, *, ordinary: bool) -> _Pair | None:
        """A pair of leaves that fails the check. An `ordinary` applicant has only values like those trained on."""
        stack = [_Pair(0, 0, self._elsewhere, self._younger, self._older)]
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
            if self._tree[pair.younger].is_leaf and self._tree[pair.older].is_leaf:
                return pair
            stack.extend(self._steps(pair, ordinary))
        return None

    def counterexample(self, pair: _Pair, typical: Sequence[float]) -> Counterexample:
        decider = self._decider
        formulas = decider.derivation.formulas
        fixed = [at for at in pair.shared if at in formulas and at != self._age]
        left_out = {self._age, *formulas, *(decider.derivation.behind([self._age, *fixed]) - pair.shared.keys())}

        def values_of(features: Iterable[int]) -> dict[str, Value]:
            columns = decider.columns
            return {columns[at].name: _value_in(columns[at], pair.shared.get(at), typical[at]) for at in features}

        def decided(leaf: int, ages: Constraint) -> AgedDecision:
            age = _value_in(decider.columns[self._age], ages, self._edge)
            model = decider.model
            segment = self._segments[leaf]
            prediction = decider.prediction_at(segment)
            action = ACTIONS[decider.segment_actions[segment]]
            return AgedDecision(age, model.leaf_at(segment), prediction, model.score_at(segment), action)

        return Counterexample(
            features=values_of(at for at in range(len(decider.columns)) if at not in left_out),
            younger=decided(pair.younger, pair.younger_ages),
            older=decided(pair.older, pair.older_ages),
            derived=values_of(fixed),
        )

    def rows_affected(self, X: Floats) -> int:
        """How many of the rows would get a better action at some younger age than at some older one."""
        column = self._decider.columns[self._age]
        cells = self._cells()
        younger = [_age_in(column, cell & self._younger, self._edge) for cell in cells]
        older = [_age_in(column, cell & self._older, self._edge) for cell in cells]
        affected = 0
        for _, block in blocks_of(X):
            best_younger = reduce(np.maximum, self._actions_at(younger, block), np.full(len(block), DECLINE))
            worst_older = reduce(np.minimum, self._actions_at(older, block), np.full(len(block), APPROVE))
            affected += int((best_younger > worst_older).sum())
        return affected

    def _cells(self) -> list[Constraint]:
        """The values of age, in parts that no split or rule divides."""
        column = self._decider.columns[self._age]
        if column.type == "categorical":
            return [Categories(1 << at, unseen=False, missing=False) for at in range(len(column.categories))]
        spans = [span for _, ages in self._ruled_ages for span in outside(column, ages) if isinstance(span, Interval)]
        cuts = {-math.inf, *self._tree.thresholds(self._age), *(end for span in spans for end in (span.low, span.high))}
        return [Interval(*ends) for ends in itertools.pairwise(sorted(cuts | {math.inf}))]

    def _actions_at(self, ages: Sequence[float | None], block: Floats) -> Iterator[Ints]:
        """The rows' actions at each of the ages. It overwrites their own."""
        for age in ages:
            if age is not None:
                self._tick()
                block[:, self._age] = age
                yield self._decider.actions(block)

    def _steps(self, pair: _Pair, ordinary: bool) -> Iterator[_Pair]:
        """The pairs one split further on, those with most training rows last, so that they are tried first."""
        tree = self._tree
        mover = "older" if tree[pair.younger].is_leaf or self._older_lags(pair) else "younger"
        node = getattr(pair, mover)
        feature = tree[node].feature
        column = self._decider.columns[feature]
        for child in sorted(tree[node].children, key=lambda child: tree[child].samples):
            edge = tree.trained_edge(child) if ordinary else tree.edge(child)
            if feature == self._age:
                ages = getattr(pair, f"{mover}_ages") & edge
                if _age_in(column, ages, self._edge) is not None:
                    yield pair._replace(**{mover: child, f"{mover}_ages": ages})
                continue
            shared = narrowed(pair.shared, feature, edge)
            if _is_possible(column, shared[feature], ordinary):
                younger, older = (child if each == node else each for each in (pair.younger, pair.older))
                yield pair._replace(younger=younger, older=older, shared=shared)

    def _older_lags(self, pair: _Pair) -> bool:
        """Whether the older is one split behind. Letting it catch up finds the two together again where they can be."""
        return self._tree[pair.younger].parent == pair.older

    def _above(self, marked: Bools) -> Bools:
        """The nodes that are marked, or have a marked node under them."""
        return self._tree.sum_upward(marked.astype(np.int64)) > 0


def _is_possible(column: Column, constraint: Constraint, ordinary: bool) -> bool:
    """Whether an applicant could meet the constraint. An `ordinary` one has only values like those trained on."""
    if constraint.missing or not constraint.has_values:
        return constraint.missing
    if isinstance(constraint, Categories):
        return constraint.bits != 0 or not ordinary
    return not ordinary or bool(constraint.only) or _number_in(column, constraint, 0.0) is not None


def _age_in(column: Column, ages: Constraint, edge: float) -> float | None:
    """An encoded age that meets the constraint, if there is one: a band, or the number nearest `edge`."""
    if isinstance(ages, Categories):
        return next(map(float, ages.positions), None)
    return _number_in(column, ages, edge)


def _number_in(column: Column, interval: Interval, wanted: float) -> float | None:
    """The value nearest `wanted` that a person could state, if there is one."""
    ends = stateable_ends(column, interval, -math.inf, math.inf)
    return ends and min(max(math.ceil(wanted) if column.whole else wanted, ends[0]), ends[1])


def _value_in(column: Column, constraint: Constraint | None, wanted: float) -> Value:
    """A value that meets the constraint, as near as may be to the encoded value `wanted`."""
    if constraint is None or (constraint.contains(wanted) and not column.whole):
        return column.decode(wanted)
    if isinstance(constraint, Categories):
        if constraint.bits or constraint.missing:
            return column.categories[constraint.positions[0]] if constraint.bits else None
        return next(
            name for count in itertools.count(1) if (name := f"unseen category {count}") not in column.positions
        )
    if constraint.missing and math.isnan(wanted):
        return None
    if constraint.only:
        return column.decode(min(constraint.only))
    if wanted in constraint.without:
        wanted = column.low or 0.0
    number = _number_in(column, constraint, 0.0 if math.isnan(wanted) else wanted)
    if number is None and not constraint.missing:  # only a fraction fits, in a column of whole numbers
        number = constraint.high
    return None if number is None else column.decode(number)
