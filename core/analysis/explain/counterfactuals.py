"""Counterfactuals: the nearest permitted changes that turn an unfavorable decision."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

from whytree.core.analysis.explain.approvals import Nearest, nearest_approvals
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.obstacles import Obstacle, past_any_obstacle, past_declining_rule
from whytree.core.analysis.explain.paths import Paths
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Counterfactual
from whytree.core.analysis.explain.through_formulas import ThroughFormulas
from whytree.core.models.model import RowChange
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Value

Choose: TypeAlias = Callable[[Nearest, Case], list[RowChange]]
"""Given a search for approvals, the changes to offer to one applicant, the best first."""


class Advice(NamedTuple):
    """What one refused applicant is advised."""

    counterfactuals: list[Counterfactual]
    note: str | None  # why there are none
    # The first change that passes the score and the rules that decline. What must change only to avoid a referral is
    # no reason for a refusal, so adverse factors rest on this. It names derived fields, as the model sees them.
    passing: RowChange | None


class Counterfactuals:
    """Finds and words the advice that one model gives to those whom it refuses."""

    def __init__(self, decider: Decider, phrases: Phrases, paths: Sequence[Paths], choose: Choose) -> None:
        self._decider = decider
        self._columns = decider.columns
        self._phrases = phrases
        self._choose = choose
        self._obstacle = partial(past_any_obstacle, decider, paths)
        self._nearest = nearest_approvals(decider)
        self._formulas = None
        if decider.used_derived:
            self._formulas = self._through_formulas(self._nearest, partial(past_declining_rule, decider))
            self._nearest = self._formulas.nearest

    def advise(self, case: Case) -> Advice:
        """The changes that would bring an approval, in words."""
        wording = self._phrases.wording
        advised = passing = self._choose(self._nearest, case)
        promises_approval = not self._decider.policy.favorable_when_referred
        if promises_approval and any(self._ends_in_referral(change, case.row) for change in passing):
            advised = self._choose(self._nearest_around_referrals, case)
        note = None
        if not advised:
            note = wording.only_referral if passing else wording.no_counterfactual
        first = next(iter(passing), None)
        if first and self._formulas:
            first = self._formulas.as_decided(first, case.row)
        return Advice([self._worded(change, case) for change in advised], note, first)

    @cached_property
    def _nearest_around_referrals(self) -> Nearest:
        if self._formulas:
            return self._formulas_around_referrals.nearest
        return nearest_approvals(self._decider, self._obstacle)

    @cached_property
    def _formulas_around_referrals(self) -> ThroughFormulas:
        return self._through_formulas(nearest_approvals(self._decider, self._obstacle), self._obstacle)

    def _through_formulas(self, exact: Nearest, obstacle: Obstacle) -> ThroughFormulas:
        return ThroughFormulas(self._decider, exact, obstacle, self._phrases.wording.most_counterfactuals)

    def _ends_in_referral(self, change: RowChange, row: list[float]) -> bool:
        changed = [change.values.get(feature, value) for feature, value in enumerate(row)]
        return self._obstacle(self._decider.derivation.rework(changed)) is not None

    def _worded(self, change: RowChange, case: Case) -> Counterfactual:
        """A change to the applicant's values, as the API states it."""
        values = case.values
        phrases = self._phrases
        wording = phrases.wording
        changes = {}
        clauses = []
        for feature, encoded in change.values.items():
            column = self._columns[feature]
            changes[column.name] = new = column.decode(encoded)
            template = wording.change_from_missing if values[feature] is None else wording.change
            wanted = phrases.exact_value(column, new)
            old = phrases.value(column, values[feature])
            if old == wanted:  # the change lies in the last digits
                old = phrases.exact_value(column, values[feature])
            clauses.append(template.format(name=phrases.name(column), new=wanted, old=old))
        text = wording.counterfactual.format(changes=phrases.listed(clauses, wording.both))
        derived = self._derived_after(changes, values)
        if fields := [self._stated(feature, derived) for feature in self._decisive(change, case.row)]:
            text = wording.that_would_make.format(advice=text, fields=phrases.listed(fields, wording.both))
        prediction = self._decider.prediction_at(change.segment)
        leaf = self._decider.model.leaf_at(change.segment)
        score = self._decider.model.score_at(change.segment)
        reached = self._decider.grade_at(change.segment)
        grade = reached.name if reached else None
        return Counterfactual(changes, prediction, text, leaf, change.distance, score, grade, derived)

    def _derived_after(self, changes: Mapping[str, Value], values: Sequence[Value]) -> dict[str, Value]:
        """The new value of each derived field that some changes move."""
        derivation = self._decider.derivation
        if not derivation.formulas:
            return {}
        before = derivation.by_name(values)
        changed = [changes.get(column.name, value) for column, value in zip(self._columns, values, strict=True)]
        after = derivation.by_name(derivation.complete(changed))
        return {name: value for name, value in after.items() if value != before[name]}

    def _decisive(self, change: RowChange, row: list[float]) -> list[int]:
        """The derived fields without whose new values a change would not bring an approval."""
        if self._formulas is None or self._formulas.parts.keys().isdisjoint(change.values):
            return []
        needed = self._formulas_around_referrals.as_decided(change, row).values
        return [feature for feature in self._decider.used_derived if feature in needed]

    def _stated(self, feature: int, derived: Mapping[str, Value]) -> str:
        """A derived field and its new value, rounded no further than its rules can bear."""
        column = self._columns[feature]
        tests = [bound.region[feature] for bound in self._decider.rules if feature in bound.region]
        value = self._phrases.value(column, derived[column.name], tests)
        return self._phrases.wording.derived_value.format(name=self._phrases.name(column), value=value)
