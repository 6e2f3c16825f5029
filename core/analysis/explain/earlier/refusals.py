"""The adverse factors and advice of methods 1 and 2. Method 1 has no factors but its rules."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import islice

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.approvals import Nearest
from whytree.core.analysis.explain.bounds import bounds_of
from whytree.core.analysis.explain.counterfactuals import Counterfactuals
from whytree.core.analysis.explain.earlier.advice import AnyChange, ChangeInDeviations
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.faults import PathFaults
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.paths import Paths
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import AdverseFactor, Refusal
from whytree.core.analysis.explain.rule_reasons import RuleReasons
from whytree.core.models.effort import Effort
from whytree.core.models.model import RowChange
from whytree.core.policy.policy import Decider


class EarlierRefusals:
    """Explains the refusals of a version of method 1 or 2, with the same methods as `Refusals`."""

    def __init__(
        self,
        decider: Decider,
        phrases: Phrases,
        paths: Sequence[Paths],
        info: Mapping[str, FeatureInfo],
        guidance: Guidance,
        protected: Collection[str],
    ) -> None:
        self._decider = decider
        self._columns = decider.columns
        self._phrases = phrases
        self._guidance = guidance
        self._info = [info.get(column.name, FeatureInfo()) for column in decider.columns]
        self._signs = [guidance.signs.get(column.name, 0) for column in decider.columns]
        self._rule_reasons = RuleReasons(decider, phrases)
        self._counterfactuals = Counterfactuals(decider, phrases, paths, self._nearest_changes)
        self._permitted: AnyChange | ChangeInDeviations
        if phrases.wording.method == 1:
            self._permitted = AnyChange(decider.columns, info, protected)
        else:
            self._permitted = ChangeInDeviations(decider.columns, guidance.latitudes)

    def explain(self, case: Case, *, factors: bool = True, advice: bool = True) -> Refusal:
        """As `Refusals.explain`, but all factors rest on the advice here, so that is always sought."""
        phrases = self._phrases
        wording = phrases.wording
        counterfactuals, note, passing, _ = self._counterfactuals.advise(case)
        if wording.method == 1:
            return Refusal(self._after_rules(case, [], {}), counterfactuals, note)
        least_change = passing or self._faults.least_change(case, case.effort)
        needed = least_change.values if least_change else {}
        if least_change and not passing:
            names = [phrases.name(self._columns[feature]) for feature in needed]
            note = wording.no_advice.format(names=phrases.listed(names, wording.both))
        impacts = self._faults.find(case, needed) if factors else {}
        found = [self._factor(case, feature, impact, needed) for feature, impact in impacts.items()]
        return Refusal(self._after_rules(case, found, needed), counterfactuals, note)

    def lenders_reason(self, case: Case, feature: int) -> str | None:
        value = case.values[feature]
        return None if value is None or value in self._columns[feature].codes else self._info[feature].reason

    @cached_property
    def _faults(self) -> PathFaults:
        return PathFaults(self._decider, self._signs, bounds_of(self._phrases.wording.method))

    def _nearest_changes(self, nearest: Nearest, case: Case, effort: Effort) -> list[RowChange]:
        """The nearest changes, by number of features and then by distance."""
        found = nearest(case.open_to, case.row, self._permitted.held, self._permitted.move, effort)
        changes = list(islice(found, self._phrases.wording.most_counterfactuals))
        if self._decider.model.card:  # the first gives the adverse factors, which had better have lost points
            earned = {feature for feature, part in case.effects.contributions.items() if part > 0}
            changes.sort(key=lambda change: (len(change.values), len(earned.intersection(change.values))))
        return changes

    def _after_rules(self, case: Case, others: list[AdverseFactor], changed: Collection[int]) -> list[AdverseFactor]:
        """A factor for each rule that declined, and then the model's own. A rule names a feature in `changed`."""
        impact = max([1.0, *(factor.impact for factor in others)])
        first = []
        for bound in case.declined:
            name = self._columns[max(bound.region, key=changed.__contains__)].name
            text = self._rule_reasons.text(bound, case.values)
            first.append(AdverseFactor(name, bound.rule.reason_code, text, impact, [name]))
        named = {factor.feature for factor in first}
        return first + [factor for factor in others if factor.feature not in named]

    def _factor(self, case: Case, feature: int, impact: float, needed: Mapping[int, float]) -> AdverseFactor:
        name = self._columns[feature].name
        if feature in needed:
            side = (case.row[feature] > needed[feature]) - (case.row[feature] < needed[feature])
        else:
            side = case.effects.of(feature).losing_side(feature) or -self._signs[feature]
        return AdverseFactor(name, self._info[feature].reason_code, self._text(case, feature, side), impact, [name])

    def _text(self, case: Case, feature: int, side: int) -> str:
        """One factor, in words. `side` is 1 if the value is too high, and -1 if it is too low."""
        column = self._columns[feature]
        value = case.values[feature]
        wording = self._phrases.wording
        # A tree that was grown as told may take a special code for an amount. The wording still does not.
        latitude = self._guidance.latitudes.get(column.name)
        template = wording.factor
        if value is None:
            template = wording.factor_missing
        elif value in column.codes or (latitude and value in latitude.codes):
            pass  # notice wording such as "too high" is untrue of a special code, as of a value that was never given
        elif side * self._signs[feature] > 0:  # only the tree's noise faults the better end of a direction
            template = wording.factor_range
        elif reason := self._info[feature].reason:
            return reason
        elif column.name in self._guidance.neutral:
            template = wording.factor_range
        elif column.type == "date" and side:
            template = wording.factor_late if side > 0 else wording.factor_early
        elif column.type == "numeric" and side:
            template = wording.factor_high if side > 0 else wording.factor_low
        return template.format(name=self._phrases.name(column), value=self._phrases.value(column, value))
