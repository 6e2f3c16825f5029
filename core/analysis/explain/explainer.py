"""One model's explanations, each assembled from what was prepared for its routes and found for its applicant."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.deciding import Deciding, Followed, with_value
from whytree.core.analysis.explain.earlier.refusals import EarlierRefusals
from whytree.core.analysis.explain.effects import Case, Effects
from whytree.core.analysis.explain.equation import equation_of, linear_parts
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.held_back import BetterGrades
from whytree.core.analysis.explain.node_rules import NodeRules
from whytree.core.analysis.explain.paths import cached_routes
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.plain_phrases import PlainPhrases
from whytree.core.analysis.explain.prepared import prepare_route
from whytree.core.analysis.explain.reasons import Reasons
from whytree.core.analysis.explain.refusals import Refusals
from whytree.core.analysis.explain.results import Explained, Reason, Refusal, Verdict
from whytree.core.analysis.explain.rule_reasons import RuleReasons
from whytree.core.analysis.explain.wording import Wording
from whytree.core.models.effort import UNLIMITED, Effort
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Value

_CACHED_EQUATIONS = 4096
_DERIVED_DECIMALS = 3
_OF_A_REFUSAL = ("adverse_factors", "counterfactuals", "counterfactuals_note")
_OF_THE_CASE = frozenset({*_OF_A_REFUSAL, "reasons", "contributions", "held_back"})


class Explainer(Deciding):
    """Decides and explains rows for one version.

    It is cheap to make: what a leaf needs is prepared when a row first reaches it, and kept in bounded caches. Threads
    may share one. An answer depends only on the constructor's arguments and the row. `values` are typed, one for each
    of the decider's columns, with the derived ones worked out.
    """

    def __init__(
        self,
        decider: Decider,
        feature_info: Mapping[str, FeatureInfo] | None = None,
        protected: Collection[str] = (),
        wording: Wording | None = None,
        guidance: Guidance | None = None,
    ) -> None:
        model = decider.model
        self._feature_info = feature_info or {}
        super().__init__(decider, Phrases(wording or Wording(), self._feature_info))
        self._protected = protected
        self._guidance = guidance or Guidance()
        self._names = [column.name for column in model.columns]
        self._joint_features = [(at, tree) for tree in model.trees if len(tree.features) > 1 for at in tree.features]
        node_rules = NodeRules(model, self._phrases)
        self.rule = node_rules.rule
        self.rule_text = node_rules.rule_text
        self.segments_text = node_rules.segments_text
        self.prepared = lru_cache(cached_routes(model))(partial(prepare_route, decider, node_rules))
        self.equation = lru_cache(_CACHED_EQUATIONS)(partial(equation_of, model, phrases=self._phrases))

    def explain(self, values: Sequence[Value]) -> Explained:
        """One row's decision and path, with its reasons, adverse factors and advice."""
        return self.explained(self.follow(values))

    def explained(self, followed: Followed, effort: Effort = UNLIMITED) -> Explained:
        values = followed.values
        prepared = [self.prepared(route, followed.answer.output) for route in followed.routes]
        return Explained(
            **vars(followed.verdict),
            derived=self._derived(values),
            parts=[route.part for route in followed.routes if route.part] or None,
            path=[
                with_value(step, values[feature])
                for route, each in zip(followed.routes, prepared, strict=True)
                for (feature, _), step in zip(route.steps, each.steps, strict=True)
            ],
            rule=[condition for each in prepared for condition in each.rule],
            **self.explanation(followed, _OF_THE_CASE, effort),
        )

    def explanation(self, followed: Followed, wanted: Collection[str], effort: Effort = UNLIMITED) -> dict[str, Any]:
        """The fields that `Explained` adds, but for the path and the rule. Costly ones come only if `wanted`.

        `effort` is told of the work that searches do. It must set no limit, or the answer would depend on it.
        """
        answer = followed.answer
        is_weighed = followed.routes[0].is_weighed
        found: dict[str, Any] = {
            "relabelled": answer.segment in self._decider.relabelled,
            "explained_class": self._model.classes[answer.output] if self._model.classes else None,
            "baseline": self._baselines[answer.output] if is_weighed else None,
            "equation": self.equation(answer.segment),
        }
        if _OF_THE_CASE.isdisjoint(wanted):
            return found
        case = self._case(followed, effort.part())
        contributions = self._contributions(case)
        if "contributions" in wanted:
            names = self._names
            found["contributions"] = {names[at]: part for at, part in contributions.items()} if is_weighed else {}
        if "reasons" in wanted:
            found["reasons"] = self._reasons_for(case, contributions)
        if "held_back" in wanted:
            is_graded = followed.verdict.action == "approve" and bool(self._decider.grades)
            found["held_back"] = self._better_grades.explain(case) if is_graded else None
        if any(field in wanted for field in _OF_A_REFUSAL):
            found |= zip(_OF_A_REFUSAL, self._refusal(case, followed.verdict, wanted), strict=True)
        return found

    def _case(self, followed: Followed, effort: Effort) -> Case:
        values, row, routes, answer, verdict = followed
        prepared = [self.prepared(route, answer.output) for route in routes]
        effects = Effects([each.effects for each in prepared], self._model.tree_of)
        open_to = {feature: tree.leaf_sets.open_to(feature, row[feature]) for feature, tree in self._joint_features}
        for each in prepared:
            open_to.update(each.open_to)
        declined = [bound for bound in self._rules if bound.declines and bound.rule.name in verdict.rules_hit]
        return Case(values, row, answer, effects, open_to, declined, verdict.needs_review, effort)

    def _contributions(self, case: Case) -> dict[int, float]:
        """What each feature added on the path, and in a linear leaf."""
        contributions = case.effects.contributions
        if not case.answer.slopes:
            return contributions
        _, parts = linear_parts(self._model, case.answer, case.row)
        return contributions | {key: contributions.get(key, 0.0) + part for key, part in parts.items()}

    def _reasons_for(self, case: Case, contributions: Mapping[int, float]) -> list[Reason]:
        if case.declined:
            return self._rule_reasons.of_refusal(case.declined[0], case.values)
        reasons = self._reasons.find(case, contributions)
        if self._rules and case.answer.favorable:
            reasons += self._rule_reasons.of_approval(case.row, case.values, reasons)
        return reasons

    def _refusal(self, case: Case, verdict: Verdict, wanted: Collection[str]) -> Refusal:
        """The principal reasons and the advice, or only a note where neither a rule nor the score refuses."""
        wording = self._phrases.wording
        if case.declined or case.answer.favorable is False:
            wants_advice = "counterfactuals" in wanted or "counterfactuals_note" in wanted
            return self._refusals.explain(case, factors="adverse_factors" in wanted, advice=wants_advice)
        if case.answer.favorable is None:
            return Refusal([], [], wording.nothing_favorable)
        return Refusal([], [], wording.already_favorable if verdict.favorable else wording.passes_but_referred)

    def _lenders_reason(self, case: Case, feature: int) -> str | None:
        return self._refusals.lenders_reason(case, feature)

    @cached_property
    def _baselines(self) -> list[float]:
        return [self._model.baseline(output) for output in range(self._model.values.shape[1])]

    @cached_property
    def _for_applicants(self) -> Phrases:
        """The phrases of all that an applicant may be sent."""
        wording = self._phrases.wording
        if wording.method < 3:
            return self._phrases
        words = dict(self._guidance.words)
        for name in self._decider.policy.derived.keys() & words.keys():
            if words[name].decimals is None:  # no rows showed its size, and a quotient's digits never end
                words[name] = replace(words[name], decimals=_DERIVED_DECIMALS)
        return PlainPhrases(wording, self._feature_info, words)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self._decider, self._for_applicants, self._feature_info, self._lenders_reason)

    @cached_property
    def _rule_reasons(self) -> RuleReasons:
        return RuleReasons(self._decider, self._for_applicants)

    @cached_property
    def _refusals(self) -> Refusals | EarlierRefusals:
        return self._make_refusals(self._decider, self._for_applicants, self._guidance)

    @cached_property
    def _better_grades(self) -> BetterGrades:
        return BetterGrades(self._decider, self._for_applicants, self._guidance, self._make_refusals)

    def _make_refusals(self, decider: Decider, phrases: Phrases, guidance: Guidance) -> Refusals | EarlierRefusals:
        if isinstance(phrases, PlainPhrases):
            return Refusals(decider, phrases, self._paths, self._feature_info, guidance)
        return EarlierRefusals(decider, phrases, self._paths, self._feature_info, guidance, self._protected)
