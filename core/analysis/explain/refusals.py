"""What a refused applicant is told: the principal reasons, and the likeliest ways to an approval."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from whytree.core.analysis.explain.advice import Guidance, SensibleChange
from whytree.core.analysis.explain.approvals import Nearest
from whytree.core.analysis.explain.bounds import bounds_of
from whytree.core.analysis.explain.counterfactuals import Counterfactuals
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.factors import Factors
from whytree.core.analysis.explain.faults import PathFaults
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.paths import Paths
from whytree.core.analysis.explain.plain_phrases import PlainPhrases
from whytree.core.analysis.explain.results import AdverseFactor, Refusal
from whytree.core.analysis.explain.rule_reasons import RuleReasons
from whytree.core.analysis.explain.shortfalls import Shortfalls
from whytree.core.models.effort import Effort
from whytree.core.models.model import RowChange
from whytree.core.policy.policy import Decider

_MOST_CHANGES = 3  # in one piece of advice, unless none has so few


class Refusals:
    """Explains the refusals of one version, which has a favorable label."""

    def __init__(
        self,
        decider: Decider,
        phrases: PlainPhrases,
        paths: Sequence[Paths],
        info: Mapping[str, FeatureInfo],
        guidance: Guidance,
    ) -> None:
        columns = decider.columns
        self._columns = columns
        self._phrases = phrases
        self._permitted = SensibleChange(columns, guidance.latitudes)
        self._all_but_requests = [at for at in range(len(columns)) if at not in self._permitted.requests]
        # What only rules test, and advice never changes: a fraud flag, say, or an age from two dates.
        only_in_rules = range(len(decider.model.columns), len(columns))
        held = set(self._permitted.held)
        self._fixed_facts = {at for at in only_in_rules if held.issuperset([at, *decider.derivation.parts_of([at])])}
        self._counterfactuals = Counterfactuals(decider, phrases, paths, self._likeliest_changes)
        signs = [guidance.signs.get(column.name, 0) for column in columns]
        bounds = bounds_of(phrases.wording.method)
        self._path_faults = PathFaults(decider, signs, bounds)
        self._shortfalls = Shortfalls(decider, guidance.just_passing, bounds) if decider.model.card else None
        self._factors = Factors(decider, phrases, info, guidance)
        self._rule_reasons = RuleReasons(decider, phrases)

    def explain(self, case: Case, *, factors: bool = True, advice: bool = True) -> Refusal:
        """The principal reasons, the advice, and why there is no advice. What is not asked for may be left empty."""
        if not advice and self._shortfalls and not case.declined:  # only these factors do not rest on the advice
            return Refusal(self._adverse_factors(case, {}), [], None)
        counterfactuals, note, passing, was_cut_short = self._counterfactuals.advise(case)
        needed = passing.values if passing else {}
        wants_names = advice and not (was_cut_short or self._is_knocked_out(case))
        factors_need_change = factors and (case.declined or not self._shortfalls)
        if not passing and (wants_names or factors_need_change):
            effort = case.effort.part()
            if least_change := self._path_faults.least_change(case, effort):
                needed = least_change.values
                if wants_names and not effort.ran_out:
                    note = self._no_advice(needed)
        return Refusal(self._adverse_factors(case, needed) if factors else [], counterfactuals, note)

    def lenders_reason(self, case: Case, feature: int) -> str | None:
        """The lender's wording for a feature that hurt, if there is one that is true of this applicant."""
        return self._factors.lenders_reason(case, feature)

    def _no_advice(self, needed: Iterable[int]) -> str:
        """The note that names the features which stand between the applicant and the nearest approval."""
        phrases = self._phrases
        names = [phrases.name(self._columns[feature]) for feature in needed]
        return phrases.wording.no_advice.format(names=phrases.names(names))

    def _is_knocked_out(self, case: Case) -> bool:
        """Whether a rule declines on fixed facts alone. To name the change that would get round it is absurd."""
        return any(self._fixed_facts.issuperset(bound.region) for bound in case.declined)

    def _likeliest_changes(self, nearest: Nearest, case: Case, effort: Effort) -> list[RowChange]:
        """First the changes to what was asked for alone, and then others. Within each group, the smallest first."""
        permitted = self._permitted
        most = self._phrases.wording.most_counterfactuals
        changes: list[RowChange] = []
        for held in (self._all_but_requests, permitted.held) if permitted.requests else (permitted.held,):
            found = islice(nearest(case.open_to, case.row, held, permitted.move, effort), most)
            for change in sorted(found, key=lambda change: change.distance):
                if not any(earlier.values.keys() <= change.values.keys() for earlier in changes):
                    changes.append(change)
        longest = max(_MOST_CHANGES, min((len(change.values) for change in changes), default=0))
        return [change for change in changes if len(change.values) <= longest][:most]

    def _adverse_factors(self, case: Case, needed: Mapping[int, float]) -> list[AdverseFactor]:
        """A factor for each rule that declined, and then the model's own. `needed` would bring an approval."""
        # A rule is filed under a feature that must change, and that feature is not listed again.
        ruled = [max(bound.region, key=needed.__contains__) for bound in case.declined]
        if self._shortfalls:
            impacts = self._shortfalls.find(case, partial(self._factors.cause, case))
            needed = {}  # a scorecard's factors do not rest on its advice
        else:
            impacts = self._path_faults.find(case, needed)
        impacts = {feature: impact for feature, impact in impacts.items() if feature not in ruled}
        factors = self._factors.worded(case, impacts, needed)
        if not case.declined:
            return factors
        impact = max([1.0, *(factor.impact for factor in factors)])
        by_rules = []
        for bound, feature in zip(case.declined, ruled, strict=True):
            names = [self._columns[at].name for at in dict.fromkeys([feature, *bound.region])]
            text = self._rule_reasons.text(bound, case.values)
            by_rules.append(AdverseFactor(names[0], bound.rule.reason_code, text, impact, names))
        return _said_once([*by_rules, *factors])


def _said_once(factors: list[AdverseFactor]) -> list[AdverseFactor]:
    """The same factors, of which any with the words of an earlier one only adds its features to that one."""
    by_text: dict[str, AdverseFactor] = {}
    for factor in factors:
        first = by_text.get(factor.text, factor)
        by_text[factor.text] = replace(first, features=list(dict.fromkeys([*first.features, *factor.features])))
    return list(by_text.values())
