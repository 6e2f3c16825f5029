"""One model's decisions and explanations, for a row or for many."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.conditions import rule_condition
from whytree.core.analysis.explain.earlier.refusals import EarlierRefusals
from whytree.core.analysis.explain.effects import Case, PathEffects, joined, path_effects
from whytree.core.analysis.explain.equation import equation_of, linear_parts
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.held_back import BetterGrades
from whytree.core.analysis.explain.paths import Paths, Route, RoutedRows, cached_routes
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.plain_phrases import PlainPhrases
from whytree.core.analysis.explain.reasons import Reasons
from whytree.core.analysis.explain.refusals import Refusals
from whytree.core.analysis.explain.results import (
    Condition,
    Decided,
    Explained,
    ExplainedStep,
    Reason,
    Refusal,
    SegmentAnswer,
    Step,
    Verdict,
)
from whytree.core.analysis.explain.rule_reasons import RuleReasons
from whytree.core.analysis.explain.verdicts import Verdicts
from whytree.core.analysis.explain.wording import Wording
from whytree.core.kit.arrays import alike
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label, Value

AnyStep = TypeVar("AnyStep", bound=Step)

_CACHED_ANSWERS = 4096
_DERIVED_DECIMALS = 3
_OF_A_REFUSAL = ("adverse_factors", "counterfactuals", "counterfactuals_note")
_OF_THE_CASE = frozenset({*_OF_A_REFUSAL, "reasons", "contributions", "held_back"})


class Followed(NamedTuple):
    """One row's way through the model, and its verdict. All else that is said of a decision follows from these."""

    values: Sequence[Value]
    row: list[float]  # the same values, encoded
    routes: list[Route]  # one for each tree
    answer: SegmentAnswer
    verdict: Verdict


@dataclass(frozen=True)
class PreparedRoute:
    """The parts of an explanation that all rows on one route share."""

    steps: list[ExplainedStep]  # with no values
    rule: list[Condition]
    effects: PathEffects


class Explainer:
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
        self._decider = decider
        self._model = model
        self._feature_info = feature_info or {}
        self._protected = protected
        self._guidance = guidance or Guidance()
        self._phrases = Phrases(wording or Wording(), self._feature_info)
        self._paths = [Paths(model, tree, self._phrases) for tree in range(len(model.trees))]
        self._routes = [paths.route for paths in self._paths]
        self._names = [column.name for column in model.columns]
        self._used = [(feature, decider.columns[feature].encode) for feature in decider.used_features]
        self._rules = decider.rules
        self._derived = decider.derivation.by_name
        self._verdicts = Verdicts(decider, self._phrases, RuleReasons(decider, self._phrases))
        self._answer = lru_cache(_CACHED_ANSWERS)(self._prepare_answer)
        self.prepared = lru_cache(cached_routes(model))(self._prepare)
        self.equation = lru_cache(_CACHED_ANSWERS)(partial(equation_of, model, phrases=self._phrases))

    def follow(self, values: Sequence[Value]) -> Followed:
        """Decide one row."""
        row = [0.0] * len(values)
        for feature, encode in self._used:
            row[feature] = encode(values[feature])
        routes = [route(row) for route in self._routes]
        answer = self._answer(self._model.segment_of([route.leaf for route in routes]))
        return Followed(values, row, routes, answer, self._verdicts.of(answer, row, values, routes))

    def decide(self, values: Sequence[Value]) -> Decided:
        """One row's decision and its path."""
        return self.decided(self.follow(values))

    def decided(self, followed: Followed) -> Decided:
        values = followed.values
        return Decided(
            **vars(followed.verdict),
            derived=self._derived(values),
            parts=[route.part for route in followed.routes if route.part] or None,
            path=[_with_value(step, values[feature]) for route in followed.routes for feature, step in route.steps],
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
        values = zip(*(map(column.__getitem__, firsts) for column in columns), strict=True)
        routes = zip(*(map(way.routes.__getitem__, way.which[firsts].tolist()) for way in ways), strict=True)
        answers = map(self._answer, segments[firsts].tolist())
        return list(map(self._verdicts.of, answers, X[firsts].tolist(), values, routes)), groups.tolist(), ways

    def explain(self, values: Sequence[Value]) -> Explained:
        """One row's decision and path, with its reasons, adverse factors and advice."""
        return self.explained(self.follow(values))

    def explained(self, followed: Followed) -> Explained:
        values = followed.values
        prepared = [self.prepared(route, followed.answer.output) for route in followed.routes]
        return Explained(
            **vars(followed.verdict),
            derived=self._derived(values),
            parts=[route.part for route in followed.routes if route.part] or None,
            path=[
                _with_value(step, values[feature])
                for route, each in zip(followed.routes, prepared, strict=True)
                for (feature, _), step in zip(route.steps, each.steps, strict=True)
            ],
            rule=[condition for each in prepared for condition in each.rule],
            **self.explanation(followed, _OF_THE_CASE),
        )

    def explanation(self, followed: Followed, wanted: Collection[str]) -> dict[str, Any]:
        """The fields that `Explained` adds, but for the path and the rule. Costly ones come only if `wanted`."""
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
        case = self._case(followed)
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

    def _case(self, followed: Followed) -> Case:
        values, row, routes, answer, verdict = followed
        effects = joined([self.prepared(route, answer.output).effects for route in routes])
        declined = [bound for bound in self._rules if bound.declines and bound.rule.name in verdict.rules_hit]
        return Case(values, row, answer, effects, self._model.open_to(row), declined)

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
            grade=decider.grade_at(segment),
        )

    def _prepare(self, route: Route, output: int) -> PreparedRoute:
        tree = self._model.trees[route.tree]
        figures = (
            self._figures(route.tree, node) if route.is_weighed else self._uncounted_figures(node)
            for node in route.nodes[1:]
        )
        pairs = zip(route.steps, figures, strict=True)
        return PreparedRoute(
            steps=[ExplainedStep(*vars(step).values(), *more) for (_, step), more in pairs],
            rule=self._rule(route.tree, route.leaf, {tree.tested[node] for node in route.unseen}),
            effects=path_effects(self._model, route, output),
        )

    def _figures(self, tree: int, node: int) -> tuple[int, int, dict[str, float] | None, Label]:
        """What `ExplainedStep` adds to a step that leads to `node`."""
        segment = self._model.segment_at(tree, node)
        samples = self._model.trees[tree][node].samples
        return node, samples, self._decider.probabilities_at(segment), self._decider.prediction_at(segment)

    def _uncounted_figures(self, node: int) -> tuple[int, None, dict[str, float] | None, Label | None]:
        """A step's figures in a tree that was imported with no rows, where only a leaf has any."""
        if not self._model.trees[0][node].is_leaf:
            return node, None, None, None
        return node, None, self._decider.probabilities_at(node), self._decider.prediction_at(node)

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


def _with_value(step: AnyStep, value: Value) -> AnyStep:
    """A copy of a prepared step, with one applicant's value. `dataclasses.replace` takes three times as long."""
    fields: dict[str, Any] = {**vars(step), "value": value}
    return type(step)(**fields)
