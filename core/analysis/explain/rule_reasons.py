"""What a policy's rules add to an explanation, so that it is true of the whole decision."""

import math
from collections.abc import Sequence
from dataclasses import replace

from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Reason
from whytree.core.kit.feedback import Notice
from whytree.core.models.regions import Constraint, Interval
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import BoundRule
from whytree.core.schema.columns import Value


class RuleReasons:
    """Words the warnings and reasons that come from one policy's rules."""

    def __init__(self, decider: Decider, phrases: Phrases) -> None:
        self._as_typed = phrases.with_wording(replace(phrases.wording, shortest_bounds=True))  # rules may use < and >=
        self._columns = decider.columns
        self._phrases = phrases
        self._wording = phrases.wording
        self._rules = decider.rules
        self._declining = [bound for bound in decider.rules if bound.declines]

    def referral(self, bound: BoundRule, values: Sequence[Value]) -> Notice:
        """The warning that a rule calls for review."""
        why = bound.rule.reason or self._facts(bound, values)
        return Notice("refer_rule", self._wording.refer_rule_warning.format(name=bound.rule.name, why=why))

    def of_refusal(self, bound: BoundRule, values: Sequence[Value]) -> list[Reason]:
        """The reasons where a rule declined: its own features, which are enough by themselves to fix the decision."""
        text = self.text(bound, values)
        code = bound.rule.reason_code
        return [Reason(self._columns[at].name, "hurt", text, code, 1.0, self._fact(at, values)) for at in bound.region]

    def of_approval(self, row: Sequence[float], values: Sequence[Value], reasons: list[Reason]) -> list[Reason]:
        """Beside the model's `reasons`, few features whose values keep every declining rule from holding."""
        named = {reason.feature for reason in reasons}
        failed = [
            {at for at, allowed in bound.region.items() if not allowed.contains(row[at])} for bound in self._declining
        ]
        kept = set().union(*failed)
        more = []
        for at in sorted(at for at in kept if self._columns[at].name not in named):
            if all(features & kept - {at} for features in failed):
                kept.remove(at)
            else:
                fact = self._fact(at, values)
                text = self._wording.cleared_rule.format(fact=fact)
                more.append(Reason(self._columns[at].name, "helped", text, None, 0.0, fact))
        return more

    def text(self, bound: BoundRule, values: Sequence[Value]) -> str:
        """Why a rule declines: in the lender's words, or else by its conditions."""
        if bound.rule.reason:
            return bound.rule.reason
        limits = [self._limit(at, allowed, values) for at, allowed in bound.region.items()]
        return self._wording.declined_by_rule.format(facts=self._phrases.listed(limits, self._wording.both))

    def _limit(self, feature: int, allowed: Constraint, values: Sequence[Value]) -> str:
        """The range that a rule sets for an amount or date. Otherwise the applicant's own value says more."""
        if not isinstance(allowed, Interval) or not (math.isfinite(allowed.low) or math.isfinite(allowed.high)):
            return self._fact(feature, values)
        column = self._columns[feature]
        return self._as_typed.condition(column, self._as_typed.values(column, Interval(allowed.low, allowed.high)))

    def _facts(self, bound: BoundRule, values: Sequence[Value]) -> str:
        return self._phrases.listed([self._fact(feature, values) for feature in bound.region], self._wording.both)

    def _fact(self, feature: int, values: Sequence[Value]) -> str:
        column = self._columns[feature]
        tests = [bound.region[feature] for bound in self._rules if feature in bound.region]
        return self._phrases.condition(column, self._phrases.value(column, values[feature], tests))
