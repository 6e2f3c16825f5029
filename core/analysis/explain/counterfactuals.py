"""Counterfactuals: the nearest permitted changes that turn an unfavorable decision."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

from whytree.core.analysis.explain.approvals import Nearest, nearest_approvals
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.obstacles import past_any_obstacle
from whytree.core.analysis.explain.paths import Paths
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Counterfactual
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
    # no reason for a refusal, so adverse factors rest on this.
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
        return Advice([self._worded(change, case.values) for change in advised], note, next(iter(passing), None))

    @cached_property
    def _nearest_around_referrals(self) -> Nearest:
        return nearest_approvals(self._decider, self._obstacle)

    def _ends_in_referral(self, change: RowChange, row: list[float]) -> bool:
        changed = [change.values.get(feature, value) for feature, value in enumerate(row)]
        return self._obstacle(changed) is not None

    def _worded(self, change: RowChange, values: Sequence[Value]) -> Counterfactual:
        """A change to the applicant's `values`, as the API states it."""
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
        prediction = self._decider.prediction_at(change.segment)
        leaf = self._decider.model.leaf_at(change.segment)
        score = self._decider.model.score_at(change.segment)
        return Counterfactual(changes, prediction, text, leaf, change.distance, score)
