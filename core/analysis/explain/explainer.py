"""One model's decisions and explanations, for a row or for many."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from whytree.core.analysis.explain.adverse_factors import AdverseFactors
from whytree.core.analysis.explain.advice import AnyChange, Guidance, SensibleChange
from whytree.core.analysis.explain.conditions import rule_condition
from whytree.core.analysis.explain.counterfactuals import Counterfactuals
from whytree.core.analysis.explain.equation import equation_of, linear_parts
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.obstacles import past_any_obstacle
from whytree.core.analysis.explain.paths import Paths, Route, RoutedRows, cached_routes
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.reasons import PathEffects, Reasons, joined, path_effects
from whytree.core.analysis.explain.results import (
    AdverseFactor,
    Condition,
    Counterfactual,
    Decided,
    Explained,
    ExplainedStep,
    SegmentAnswer,
    Step,
    Verdict,
)
from whytree.core.analysis.explain.rule_reasons import RuleReasons
from whytree.core.analysis.explain.verdicts import Verdicts
from whytree.core.analysis.explain.wording import Wording
from whytree.core.kit.arrays import alike
from whytree.core.models.model import OpenLeaves, RowChange
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import BoundRule
from whytree.core.schema.columns import Label, Value

_CACHED_ANSWERS = 4096


@dataclass(frozen=True)
class _Prepared:
    """The parts of an explanation that all rows on one route share."""

    figures: list[tuple[int, int | None, dict[str, float] | None, Label | None]]  # what `ExplainedStep` adds
    rule: list[Condition]
    effects: PathEffects


class Explainer:
    """Decides and explains rows for one version.

    It is cheap to make: what a leaf needs is prepared when a row first reaches it, and kept in bounded caches. Threads
    may share one. An answer depends only on the constructor's arguments and the row. `values` are typed, one for each
    of the decider's columns.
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
        self._decider = decider
        self._model = model
        self._feature_info = feature_info or {}
        self._protected = protected
        self._guidance = guidance or Guidance()
        self._phrases = Phrases(wording or Wording(), self._feature_info)
        self._paths = [Paths(model, tree, self._phrases) for tree in range(len(model.trees))]
        self._used = [(feature, decider.columns[feature].encode) for feature in decider.used_features]
        self._rules = decider.rules
        self._rule_reasons = RuleReasons(decider, self._phrases, self._feature_info)
        self._verdicts = Verdicts(decider, self._phrases, self._rule_reasons)
        self._answer = lru_cache(_CACHED_ANSWERS)(self._prepare_answer)
        self._prepared = lru_cache(cached_routes(model))(self._prepare)
        self.equation = lru_cache(_CACHED_ANSWERS)(partial(equation_of, model, phrases=self._phrases))

    def decide(self, values: Sequence[Value]) -> Decided:
        """One row's decision and its path."""
        row, routes, answer = self._follow(values)
        return Decided(
            **vars(self._verdicts.of(answer, row, values, routes)),
            parts=[route.part for route in routes if route.part] or None,
            path=[
                Step(step.node, step.feature, values[feature], step.operator, step.operand, step.text, step.tree)
                for route in routes
                for feature, step in route.steps
            ],
        )

    def decide_all(self, columns: Sequence[Sequence[Value]]) -> tuple[list[Verdict], list[int], list[RoutedRows]]:
        """As `decide`, for rows given by column: the verdicts, each row's among them, and the ways through each tree.

        Arrays only find the rows that must be told the same. One row of each such group is decided as any other is.
        """
        X = np.zeros((len(columns[0]), len(columns)), order="F")
        for feature, _ in self._used:
            X[:, feature] = self._decider.columns[feature].encode_all(columns[feature])
        ways = [paths.routes(X) for paths in self._paths]
        segments = self._model.segments_of([way.leaves for way in ways])
        hits = [bound.rows(X) for bound in self._rules]
        firsts, groups = alike([segments, *hits], apart=self._verdicts.personal(X, ways, hits))
        values = zip(*([column[at] for at in firsts] for column in columns), strict=True)
        routes = zip(*([way.routes[at] for at in way.which[firsts].tolist()] for way in ways), strict=True)
        answers = map(self._answer, segments[firsts].tolist())
        return list(map(self._verdicts.of, answers, X[firsts].tolist(), values, routes)), groups.tolist(), ways

    def explain(self, values: Sequence[Value]) -> Explained:
        """One row's decision and path, with its reasons, adverse factors and advice."""
        model = self._model
        row, routes, answer = self._follow(values)
        prepared = [self._prepared(route, answer.output) for route in routes]
        effects = joined([each.effects for each in prepared])
        verdict = self._verdicts.of(answer, row, values, routes)
        contributions = effects.contributions
        declined = [bound for bound in self._rules if bound.declines and bound.rule.name in verdict.rules_hit]
        if answer.slopes:
            _, parts = linear_parts(model, answer, row)
            contributions = contributions | {key: contributions.get(key, 0.0) + part for key, part in parts.items()}
        open_to = model.open_to(row)
        factors, counterfactuals, note = self._refusal(answer, declined, effects, values, row, open_to)
        if answer.favorable and not declined and not verdict.favorable:
            note = self._phrases.wording.passes_but_referred
        if declined:
            reasons = self._rule_reasons.of_refusal(declined[0], values)
        else:
            reasons = self._reasons.find(answer, effects, contributions, values, open_to)
            if self._rules and answer.favorable:
                reasons += self._rule_reasons.of_approval(row, values, reasons)
        by_name = {model.columns[feature].name: part for feature, part in contributions.items()}
        return Explained(
            **vars(verdict),
            parts=[route.part for route in routes if route.part] or None,
            path=[
                ExplainedStep(
                    step.node, step.feature, values[feature], step.operator, step.operand, step.text, step.tree, *more
                )
                for route, each in zip(routes, prepared, strict=True)
                for (feature, step), more in zip(route.steps, each.figures, strict=True)
            ],
            relabelled=answer.segment in self._decider.relabelled,
            rule=[condition for each in prepared for condition in each.rule],
            adverse_factors=factors,
            reasons=reasons,
            explained_class=model.classes[answer.output] if model.classes else None,
            baseline=self._baselines[answer.output] if routes[0].is_weighed else None,
            contributions=by_name if routes[0].is_weighed else {},
            counterfactuals=counterfactuals,
            counterfactuals_note=note,
            equation=self.equation(answer.segment),
        )

    def rule(self, node: int, tree: int = 0, *, complete: bool = False) -> list[Condition]:
        """One condition for each feature tested on the way to `node`.

        With `complete`, the text is also true of rows that arrive flagged for review. The other fields always are.
        """
        return self._rule(tree, node, range(len(self._model.columns)) if complete else ())

    def rule_text(self, node: int, tree: int = 0, *, complete: bool = False) -> str:
        """The conditions of `rule`, as one text."""
        wording = self._phrases.wording
        texts = [condition.text for condition in self.rule(node, tree, complete=complete)]
        return wording.rule_separator.join(texts) or wording.empty_rule

    def segments_text(self, lowest: int, highest: int, *, complete: bool = False) -> str:
        """What the rows of some segments of one band share: their leaf's rule, or their range of scores."""
        wording = self._phrases.wording
        low = self._model.score_at(lowest)
        high = self._model.score_at(highest)
        if low is None:
            return self.rule_text(lowest, complete=complete)
        phrase = low if low == high else wording.from_to.format(low=low, high=high)
        return wording.condition.format(name=wording.score, phrase=phrase)

    def _rule(self, tree: int, node: int, complete_for: Collection[int]) -> list[Condition]:
        nodes = self._model.trees[tree]
        columns = self._model.columns
        trained = nodes.region(node, trained=True)
        return [
            rule_condition(self._phrases, columns[feature], allowed, trained[feature], complete=feature in complete_for)
            for feature, allowed in nodes.region(node).items()
        ]

    def _follow(self, values: Sequence[Value]) -> tuple[list[float], list[Route], SegmentAnswer]:
        """The encoded row, its way through each tree, and the answer."""
        row = [0.0] * len(values)
        for feature, encode in self._used:
            row[feature] = encode(values[feature])
        routes = [paths.route(row) for paths in self._paths]
        return row, routes, self._answer(self._model.segment_of([route.nodes[-1] for route in routes]))

    def _prepare_answer(self, segment: int) -> SegmentAnswer:
        decider = self._decider
        output = 0
        if decider.classes:
            output = int(decider.decisions[segment]) if decider.favorable is None else decider.favorable
        return SegmentAnswer(
            segment=segment,
            prediction=decider.prediction_at(segment),
            probabilities=decider.probabilities_at(segment),
            favorable=decider.favorable_at(segment),
            output=output,
            slopes=self._model.slopes(segment),
            leaf=self._model.leaf_at(segment),
            score=self._model.score_at(segment),
        )

    def _prepare(self, route: Route, output: int) -> _Prepared:
        decider = self._decider
        model = self._model
        tree = model.trees[route.tree]
        segments = {node: model.segment_at(route.tree, node) for node in route.nodes[1:]}
        return _Prepared(
            figures=[
                (node, tree[node].samples, decider.probabilities_at(segment), decider.prediction_at(segment))
                if route.is_weighed
                else self._uncounted_figures(node)
                for node, segment in segments.items()
            ],
            rule=self._rule(route.tree, route.nodes[-1], {tree.tested[node] for node in route.unseen}),
            effects=path_effects(model, route, output),
        )

    def _uncounted_figures(self, node: int) -> tuple[int, None, dict[str, float] | None, Label | None]:
        """A step's figures in a tree that was imported with no rows, where only a leaf has any."""
        if not self._model.trees[0][node].is_leaf:
            return node, None, None, None
        return node, None, self._decider.probabilities_at(node), self._decider.prediction_at(node)

    def _refusal(
        self,
        answer: SegmentAnswer,
        declined: list[BoundRule],
        effects: PathEffects,
        values: Sequence[Value],
        row: list[float],
        open_to: OpenLeaves,
    ) -> tuple[list[AdverseFactor], list[Counterfactual], str | None]:
        """The principal reasons, the advice, and why there is no advice."""
        phrases = self._phrases
        wording = phrases.wording
        if answer.favorable is not False and not declined:
            return [], [], wording.already_favorable if answer.favorable else wording.nothing_favorable
        advised = changes = self._changes(self._counterfactuals, row, open_to, effects)
        promises_approval = not self._decider.policy.favorable_when_referred
        if promises_approval and any(self._ends_in_referral(change, row) for change in changes):
            advised = self._changes(self._counterfactuals_around_referrals, row, open_to, effects)
        advice = [self._counterfactuals.worded(change, values) for change in advised]
        note = None
        if not advice:
            note = wording.only_referral if changes else wording.no_counterfactual
        if wording.method == 1:
            return self._rule_reasons.factors(declined, [], (), values), advice, note
        # What must change only to avoid a referral is no reason for a refusal, so the factors rest on `changes`.
        least_change = changes[0] if changes else self._adverse_factors.least_change(row, open_to, effects)
        if least_change and not changes:
            names = [phrases.name(self._decider.columns[feature]) for feature in least_change.values]
            note = wording.no_advice.format(names=phrases.listed(names, wording.both))
        factors = self._adverse_factors.find(answer, effects, least_change, values, row, open_to)
        return (
            self._rule_reasons.factors(declined, factors, least_change.values if least_change else (), values),
            advice,
            note,
        )

    def _ends_in_referral(self, change: RowChange, row: list[float]) -> bool:
        changed = [change.values.get(feature, value) for feature, value in enumerate(row)]
        return past_any_obstacle(self._decider, self._paths, changed) is not None

    def _changes(
        self, search: Counterfactuals, row: list[float], open_to: OpenLeaves, effects: PathEffects
    ) -> list[RowChange]:
        changes = search.find(row, open_to)
        if self._model.card:  # the first gives the adverse factors, which had better be features that lost points
            earned = {feature for feature, part in effects.contributions.items() if part > 0}
            changes.sort(key=lambda change: (len(change.values), len(earned.intersection(change.values))))
        return changes

    @cached_property
    def _baselines(self) -> list[float]:
        return [self._model.baseline(output) for output in range(self._model.values.shape[1])]

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self._decider, self._phrases, self._feature_info)

    @cached_property
    def _permitted(self) -> AnyChange | SensibleChange:
        if self._phrases.wording.method == 1:
            return AnyChange(self._decider.columns, self._feature_info, self._protected)
        return SensibleChange(self._decider.columns, self._guidance.latitudes)

    @cached_property
    def _counterfactuals(self) -> Counterfactuals:
        return Counterfactuals(self._decider, self._phrases, self._permitted)

    @cached_property
    def _counterfactuals_around_referrals(self) -> Counterfactuals:
        obstacle = partial(past_any_obstacle, self._decider, self._paths)
        return Counterfactuals(self._decider, self._phrases, self._permitted, obstacle)

    @cached_property
    def _adverse_factors(self) -> AdverseFactors:
        return AdverseFactors(self._decider, self._phrases, self._feature_info, self._guidance)
