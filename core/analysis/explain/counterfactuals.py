"""Counterfactuals: the nearest permitted changes that turn an unfavorable decision."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, TypeAlias

from whytree.core.analysis.explain.approvals import Nearest, nearest_approvals
from whytree.core.analysis.explain.bounds import bounds_of
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.facts import Pieces, pieces_of
from whytree.core.analysis.explain.obstacles import Obstacle, past_any_obstacle, past_declining_rule
from whytree.core.analysis.explain.paths import Paths
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Counterfactual
from whytree.core.analysis.explain.through_formulas import ThroughFormulas
from whytree.core.models.effort import Effort
from whytree.core.models.model import RowChange
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Value

_CACHED_CLAUSES = 2048

Choose: TypeAlias = Callable[[Nearest, Case, Effort], list[RowChange]]
"""Given a search for approvals, the changes to offer to one applicant, the best first."""


class Advice(NamedTuple):
    """What one refused applicant is advised."""

    counterfactuals: list[Counterfactual]
    note: str | None  # why there are none
    # The first change that passes the score and the rules that decline. What must change only to avoid a referral is
    # no reason for a refusal, so adverse factors rest on this. It names derived fields, as the model sees them.
    passing: RowChange | None
    was_cut_short: bool  # a search reached its bound, so what it did not find may yet exist


class Counterfactuals:
    """Finds and words the advice that one model gives to those whom it refuses."""

    def __init__(self, decider: Decider, phrases: Phrases, paths: Sequence[Paths], choose: Choose) -> None:
        self._decider = decider
        self._columns = decider.columns
        self._phrases = phrases
        self._choose = choose
        self._clause = lru_cache(_CACHED_CLAUSES)(self._word_clause)
        self._obstacle = partial(past_any_obstacle, decider, paths)
        self._bounds = bounds_of(phrases.wording.method)
        self._nearest = nearest_approvals(decider, self._bounds)
        self._formulas = None
        if decider.used_derived:
            self._formulas = self._through_formulas(self._nearest, partial(past_declining_rule, decider))
            self._nearest = self._formulas.nearest

    def advise(self, case: Case) -> Advice:
        """The changes that would bring an approval, in words."""
        wording = self._phrases.wording
        effort = case.effort.part()
        advised = passing = self._choose(self._nearest, case, effort)
        promises_approval = not self._decider.policy.favorable_when_referred
        if promises_approval and any(self._ends_in_referral(change, case) for change in passing):
            advised = self._choose(self._nearest_around_referrals, case, effort)
        note = None
        if not advised and effort.ran_out:
            note = wording.search_cut_short
        elif not advised:
            note = wording.only_referral if passing else wording.no_counterfactual
        first = next(iter(passing), None)
        if first and self._formulas:
            first = self._formulas.as_decided(first, case.row)
        return Advice([self._worded(change, case) for change in advised], note, first, effort.ran_out)

    @cached_property
    def _nearest_around_referrals(self) -> Nearest:
        if self._formulas:
            return self._formulas_around_referrals.nearest
        return nearest_approvals(self._decider, self._bounds, self._obstacle)

    @cached_property
    def _formulas_around_referrals(self) -> ThroughFormulas:
        return self._through_formulas(nearest_approvals(self._decider, self._bounds, self._obstacle), self._obstacle)

    def _through_formulas(self, exact: Nearest, obstacle: Obstacle) -> ThroughFormulas:
        return ThroughFormulas(self._decider, exact, obstacle, self._phrases.wording.most_counterfactuals, self._bounds)

    def _ends_in_referral(self, change: RowChange, case: Case) -> bool:
        changed = list(case.row)
        for feature, value in change.values.items():
            changed[feature] = value
        suspects = None if case.needs_review else {*change.values, *self._decider.used_derived}
        return self._obstacle(self._decider.derivation.rework(changed), suspects) is not None

    def _worded(self, change: RowChange, case: Case) -> Counterfactual:
        """A change to the applicant's values, as the API states it."""
        values = case.values
        phrases = self._phrases
        wording = phrases.wording
        changes = {}
        clauses = []
        for feature, encoded in change.values.items():
            column = self._columns[feature]
            changes[column.name] = column.decode(encoded)
            wanted, around_old = self._clause(feature, encoded, values[feature] is None)
            old = phrases.value(column, values[feature])
            if old == wanted:  # the change lies in the last digits
                old = phrases.exact_value(column, values[feature])
            clauses.append(old.join(around_old))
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

    def _word_clause(self, feature: int, encoded: float, was_missing: bool) -> tuple[str, Pieces]:
        """A proposed value in words, and the clause that proposes it, with a gap for the applicant's own."""
        phrases = self._phrases
        column = self._columns[feature]
        template = phrases.wording.change_from_missing if was_missing else phrases.wording.change
        wanted = phrases.exact_value(column, column.decode(encoded))
        return wanted, pieces_of(lambda old: template.format(name=phrases.name(column), new=wanted, old=old))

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
