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
from whytree.core.analysis.explain.reasons import PathEffects, Reasons, gather_evidence, joined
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
from whytree.core.analysis.explain.wording import Wording
from whytree.core.kit.arrays import Bools, Floats, alike
from whytree.core.kit.feedback import Notice
from whytree.core.models.model import OpenLeaves, RowChange
from whytree.core.policy.actions import action_of
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import BoundRule, contained
from whytree.core.schema.columns import Label, Value

_CACHED_ANSWERS = 4096


@dataclass(frozen=True)
class _Prepared:
    """The parts of an explanation that all rows on one route share."""

    figures: list[tuple[int, int | None, dict[str, float] | None, Label | None]]  # what `ExplainedStep` adds
    rule: list[Condition]
    evidence: PathEffects


class Explainer:
    """Cheap to make: what a leaf needs is prepared when a row first reaches it, and kept in bounded caches.

    Threads may share one. An answer depends only on the constructor's arguments and the row. `values` are typed, one
    for each of the decider's columns.
    """

    def __init__(
        self,
        decider: Decider,
        feature_info: Mapping[str, FeatureInfo] | None = None,
        protected: Collection[str] = (),
        wording: Wording | None = None,
        guidance: Guidance | None = None,
    ) -> None:
        self._decider, self._model = decider, (model := decider.model)
        self._feature_info, self._protected = feature_info or {}, protected
        self._guidance = guidance or Guidance()
        self._phrases = Phrases(wording or Wording(), self._feature_info)
        self._paths = [Paths(model, tree, self._phrases) for tree in range(len(model.trees))]
        self._used = [(feature, decider.columns[feature].encode) for feature in decider.used_features]
        self._rules, self._rule_reasons = decider.rules, RuleReasons(decider, self._phrases, self._feature_info)
        self._answer = lru_cache(_CACHED_ANSWERS)(self._prepare_answer)
        self._prepared = lru_cache(cached_routes(model))(self._prepare)
        self.equation = lru_cache(_CACHED_ANSWERS)(partial(equation_of, model, phrases=self._phrases))

    def decide(self, values: Sequence[Value]) -> Decided:
        row, routes, answer = self._follow(values)
        return Decided(
            **vars(self._verdict(answer, row, values, routes)),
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
        segments, hits = self._model.segments_of([way.leaves for way in ways]), [bound.rows(X) for bound in self._rules]
        firsts, groups = alike([segments, *hits], apart=self._personal(X, ways, hits))
        values = zip(*([column[at] for at in firsts] for column in columns), strict=True)
        routes = zip(*([way.routes[at] for at in way.which[firsts].tolist()] for way in ways), strict=True)
        answers = map(self._answer, segments[firsts].tolist())
        return list(map(self._verdict, answers, X[firsts].tolist(), values, routes)), groups.tolist(), ways

    def _personal(self, X: Floats, ways: list[RoutedRows], hits: list[Bools]) -> Bools:
        """The rows whose verdict depends on more than their segment and the rules that hold."""
        causes = [
            np.full(len(X), self._model.has_equations),
            *(way.warned for way in ways),
            *self._decider.out_of_range(X).values(),
            *(contained(refused, X[:, feature]) for feature, refused in self._decider.refused_values),
            *(hit for bound, hit in zip(self._rules, hits, strict=True) if not (bound.declines or bound.rule.reason)),
        ]
        return np.any(causes, axis=0)

    def explain(self, values: Sequence[Value]) -> Explained:
        model, (row, routes, answer) = self._model, self._follow(values)
        prepared = [self._prepared(route, answer.output) for route in routes]
        evidence = joined([each.evidence for each in prepared])
        verdict, contributions = self._verdict(answer, row, values, routes), evidence.contributions
        declined = [bound for bound in self._rules if bound.declines and bound.rule.name in verdict.rules_hit]
        if answer.slopes:
            _, parts = linear_parts(model, answer, row)
            contributions = contributions | {key: contributions.get(key, 0.0) + part for key, part in parts.items()}
        open_to = model.open_to(row)
        factors, counterfactuals, note = self._refusal(answer, declined, evidence, values, row, open_to)
        if answer.favorable and not declined and not verdict.favorable:
            note = self._phrases.wording.passes_but_referred
        if declined:
            reasons = self._rule_reasons.of_refusal(declined[0], values)
        else:
            reasons = self._reasons.find(answer, evidence, contributions, values, open_to)
            reasons += self._rule_reasons.of_approval(row, values, reasons) if self._rules and answer.favorable else []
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
        wording = self._phrases.wording
        texts = [condition.text for condition in self.rule(node, tree, complete=complete)]
        return wording.rule_separator.join(texts) or wording.empty_rule

    def segments_text(self, lowest: int, highest: int, *, complete: bool = False) -> str:
        """What the rows of some segments of one band share: their leaf's rule, or their range of scores."""
        wording, low, high = self._phrases.wording, self._model.score_at(lowest), self._model.score_at(highest)
        if low is None:
            return self.rule_text(lowest, complete=complete)
        phrase = low if low == high else wording.from_to.format(low=low, high=high)
        return wording.condition.format(name=wording.score, phrase=phrase)

    def _rule(self, tree: int, node: int, complete_for: Collection[int]) -> list[Condition]:
        nodes, columns = self._model.trees[tree], self._model.columns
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
        decider, output = self._decider, 0
        if decider.classes:
            output = int(decider.decisions[segment]) if decider.favorable is None else decider.favorable
        said = decider.prediction_at(segment), decider.probabilities_at(segment), decider.favorable_at(segment)
        model = self._model
        return SegmentAnswer(
            segment, *said, output, model.slopes(segment), model.leaf_at(segment), model.score_at(segment)
        )

    def _prepare(self, route: Route, output: int) -> _Prepared:
        decider, model, tree = self._decider, self._model, self._model.trees[route.tree]
        segments = {node: model.segment_at(route.tree, node) for node in route.nodes[1:]}
        return _Prepared(
            figures=[
                (node, tree[node].samples, decider.probabilities_at(segment), decider.prediction_at(segment))
                if route.is_weighed
                else self._uncounted_figures(node)
                for node, segment in segments.items()
            ],
            rule=self._rule(route.tree, route.nodes[-1], {tree.tested[node] for node in route.unseen}),
            evidence=gather_evidence(model, route, output),
        )

    def _uncounted_figures(self, node: int) -> tuple[int, None, dict[str, float] | None, Label | None]:
        """A step's figures in a tree that was imported with no rows, where only a leaf has any."""
        if not self._model.trees[0][node].is_leaf:
            return node, None, None, None
        return node, None, self._decider.probabilities_at(node), self._decider.prediction_at(node)

    def _verdict(
        self, answer: SegmentAnswer, row: list[float], values: Sequence[Value], routes: Sequence[Route]
    ) -> Verdict:
        """The answer after the rules and the refer band. `_personal` must know all that this takes from a row."""
        decider, warnings = self._decider, self._warnings(row, routes)
        if self._model.gaps:
            warnings += self._gap_warnings(answer.segment, row, values, warnings)
        if decider.policy.refer_from is not None and decider.refers[answer.segment]:
            warnings.append(Notice("refer_band", self._phrases.wording.refer_band_warning))
        prediction, favorable, names, declined = answer.prediction, answer.favorable, [], False
        if answer.slopes:
            prediction, _ = linear_parts(self._model, answer, row)
        for bound in self._rules:
            if bound.holds(row):
                names.append(bound.rule.name)
                if bound.declines:
                    prediction, favorable, declined = decider.classes[decider.unfavorable], False, True
                else:
                    warnings.append(self._rule_reasons.referral(bound, values))
        flagged = bool(warnings)
        action = action_of(favorable, flagged, declined)
        if favorable and flagged:
            favorable = decider.is_favorable(favorable, flagged)
        return Verdict(
            prediction, answer.probabilities, favorable, answer.leaf, answer.score, flagged, action, names, warnings
        )

    def _warnings(self, row: list[float], routes: Sequence[Route]) -> list[Notice]:
        """Those of the model that call for review."""
        warnings = [warning for route in routes for warning in route.warnings]
        for feature, least, most in self._decider.plausible:
            if (row[feature] < least or row[feature] > most) and row[feature] not in self._model.columns[feature].codes:
                column = self._model.columns[feature]
                value, low, high = (
                    self._phrases.value(column, column.decode(each or 0.0))
                    for each in (row[feature], column.low, column.high)
                )
                text = self._phrases.wording.out_of_range_warning.format(
                    name=column.name, value=value, low=low, high=high
                )
                warnings.append(Notice("out_of_range", text, column.name))
        return warnings

    def _gap_warnings(self, leaf: int, row: list[float], values: Sequence[Value], given: list[Notice]) -> list[Notice]:
        """Where the file of an imported model gives no prediction, and the `given` warnings do not yet say so."""
        phrases, warnings = self._phrases, []
        named = {warning.column for warning in given}
        for feature, refused in self._decider.refused_values:
            if refused.contains(row[feature]) and (column := self._model.columns[feature]).name not in named:
                text = phrases.wording.refused_value_warning.format(fact=phrases.fact(column, values[feature], None))
                warnings.append(Notice("no_prediction", text, column.name))
        if self._decider.unanswered[leaf]:
            warnings.append(Notice("no_prediction", phrases.wording.no_prediction_warning.format(node=leaf)))
        return warnings

    def _refusal(
        self,
        answer: SegmentAnswer,
        declined: list[BoundRule],
        evidence: PathEffects,
        values: Sequence[Value],
        row: list[float],
        open_to: OpenLeaves,
    ) -> tuple[list[AdverseFactor], list[Counterfactual], str | None]:
        """The principal reasons, the advice, and why there is no advice."""
        phrases, wording = self._phrases, self._phrases.wording
        if answer.favorable is not False and not declined:
            return [], [], wording.already_favorable if answer.favorable else wording.nothing_favorable
        advised = changes = self._changes(self._counterfactuals, row, open_to, evidence)
        promises_approval = not self._decider.policy.favorable_when_referred
        if promises_approval and any(self._ends_in_referral(change, row) for change in changes):
            advised = self._changes(self._counterfactuals_around_referrals, row, open_to, evidence)
        advice = [self._counterfactuals.worded(change, values) for change in advised]
        note = None if advice else wording.only_referral if changes else wording.no_counterfactual
        if wording.method == 1:
            return self._rule_reasons.factors(declined, [], (), values), advice, note
        # What must change only to avoid a referral is no reason for a refusal, so the factors rest on `changes`.
        cure = changes[0] if changes else self._adverse_factors.cure(row, open_to, evidence)
        if cure and not changes:
            names = [phrases.name(self._decider.columns[feature]) for feature in cure.values]
            note = wording.no_advice.format(names=phrases.listed(names, wording.both))
        factors = self._adverse_factors.find(answer, evidence, cure, values, row, open_to)
        return self._rule_reasons.factors(declined, factors, cure.values if cure else (), values), advice, note

    def _ends_in_referral(self, change: RowChange, row: list[float]) -> bool:
        changed = [change.values.get(feature, value) for feature, value in enumerate(row)]
        return past_any_obstacle(self._decider, self._paths, changed) is not None

    def _changes(
        self, search: Counterfactuals, row: list[float], open_to: OpenLeaves, evidence: PathEffects
    ) -> list[RowChange]:
        changes = search.find(row, open_to)
        if self._model.card:  # the first gives the adverse factors, which had better be features that lost points
            earned = {feature for feature, part in evidence.contributions.items() if part > 0}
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
