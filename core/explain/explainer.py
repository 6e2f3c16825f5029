"""One model's decisions and explanations, a row at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from whytree.core.columns import Label, Value
from whytree.core.explain.conditions import rule_condition
from whytree.core.explain.counterfactuals import Counterfactuals
from whytree.core.explain.equation import equation_of, linear_parts
from whytree.core.explain.feature_info import FeatureInfo
from whytree.core.explain.leaf_sets import LeafSets
from whytree.core.explain.paths import Paths, Route, cached_routes, prediction_at, probabilities_at
from whytree.core.explain.phrases import Phrases
from whytree.core.explain.reasons import Evidence, Reasons, gather_evidence
from whytree.core.explain.regions import Regions
from whytree.core.explain.results import Condition, Counterfactual, Decided, Equation, Explained, ExplainedStep, Step
from whytree.core.explain.wording import Wording
from whytree.core.model import Model


@dataclass(frozen=True)
class _Prepared:
    """The parts of an explanation that all rows on one route share."""

    figures: list[tuple[int, int, dict[str, float] | None, Label]]  # the fields that `ExplainedStep` adds
    rule: list[Condition]
    evidence: Evidence
    equation: Equation | None


class Explainer:
    """Cheap to make: what a leaf needs is prepared when a row first reaches it, and kept in bounded caches.

    Threads may share one. An answer depends only on the constructor's arguments and the row. `values` are typed, one
    for each of the model's columns.
    """

    def __init__(
        self,
        model: Model,
        feature_info: Mapping[str, FeatureInfo] | None = None,
        protected: Collection[str] = (),
        wording: Wording | None = None,
    ) -> None:
        self.model = model
        self._feature_info, self._protected = feature_info or {}, protected
        self._phrases = Phrases(wording or Wording(), self._feature_info)
        self._regions = Regions(model)
        self._paths = Paths(model, self._regions, self._phrases)
        self._prepared = lru_cache(cached_routes(model))(self._prepare)
        self._tested = [(feature, model.columns[feature].encode) for feature in _features_used(model)]

    def decide(self, values: Sequence[Value]) -> Decided:
        row = self._encode(values)
        route = self._paths.route(row)
        shared, prediction = route.decided, route.decided.prediction
        if route.slopes:
            prediction, _ = linear_parts(self.model, shared.leaf, route.slopes, row)
        path = [
            Step(step.node, step.feature, values[feature], step.operator, step.operand, step.text)
            for step, feature in zip(shared.path, route.features, strict=True)
        ]
        return Decided(
            prediction=prediction,
            probabilities=shared.probabilities,
            favorable=shared.favorable,
            leaf=shared.leaf,
            needs_review=shared.needs_review,
            warnings=list(shared.warnings),
            path=path,
        )

    def explain(self, values: Sequence[Value]) -> Explained:
        model, row = self.model, self._encode(values)
        route = self._paths.route(row)
        shared, prepared = route.decided, self._prepared(route)
        prediction, contributions = shared.prediction, dict(prepared.evidence.contributions)
        if route.slopes:
            prediction, parts = linear_parts(model, shared.leaf, route.slopes, row)
            contributions |= {feature: contributions.get(feature, 0.0) + part for feature, part in parts.items()}
        leaf_sets = self._leaf_sets
        open_to = {feature: leaf_sets.open_to(feature, row[feature]) for feature in leaf_sets.features}
        counterfactuals, note = self._turn(shared.favorable, values, row, open_to)
        return Explained(
            prediction=prediction,
            probabilities=shared.probabilities,
            favorable=shared.favorable,
            leaf=shared.leaf,
            needs_review=shared.needs_review,
            warnings=list(shared.warnings),
            path=[
                ExplainedStep(step.node, step.feature, values[feature], step.operator, step.operand, step.text, *more)
                for step, feature, more in zip(shared.path, route.features, prepared.figures, strict=True)
            ],
            relabelled=bool(model.relabelled[shared.leaf]),
            rule=prepared.rule,
            reasons=self._reasons.find(route, prepared.evidence, contributions, values, open_to),
            explained_class=model.classes[prepared.evidence.explained] if model.classes else None,
            baseline=float(model.tree.value[0, prepared.evidence.explained]),
            contributions={model.columns[feature].name: part for feature, part in contributions.items()},
            counterfactuals=counterfactuals,
            counterfactuals_note=note,
            equation=prepared.equation,
        )

    def rule(self, node: int, *, complete: bool = False) -> list[Condition]:
        """One condition for each feature tested on the way to `node`.

        With `complete`, the text is also true of rows that arrive flagged for review. The other fields always are.
        """
        return self._rule(node, range(len(self.model.columns)) if complete else ())

    def rule_text(self, node: int, *, complete: bool = False) -> str:
        wording = self._phrases.wording
        texts = [condition.text for condition in self.rule(node, complete=complete)]
        return wording.rule_separator.join(texts) or wording.empty_rule

    def _rule(self, node: int, complete_for: Collection[int]) -> list[Condition]:
        trained, columns = self._regions.of(node, trained=True), self.model.columns
        return [
            rule_condition(self._phrases, columns[feature], allowed, trained[feature], complete=feature in complete_for)
            for feature, allowed in self._regions.of(node).items()
        ]

    def _encode(self, values: Sequence[Value]) -> list[float]:
        row = [0.0] * len(values)
        for feature, encode in self._tested:
            row[feature] = encode(values[feature])
        return row

    def _prepare(self, route: Route) -> _Prepared:
        model, leaf = self.model, route.decided.leaf
        return _Prepared(
            figures=[
                (node, int(model.tree.samples[node]), probabilities_at(model, node), prediction_at(model, node))
                for node in route.nodes[1:]
            ],
            rule=self._rule(leaf, {int(model.tree.feature[node]) for node in route.unseen}),
            evidence=gather_evidence(model, self._regions, route),
            equation=equation_of(model, leaf, self._phrases),
        )

    def _turn(
        self, favorable: bool | None, values: Sequence[Value], row: list[float], open_to: Mapping[int, int]
    ) -> tuple[list[Counterfactual], str | None]:
        wording = self._phrases.wording
        if favorable is not False:
            return [], wording.already_favorable if favorable else wording.nothing_favorable
        found = self._counterfactuals.find(values, row, open_to)
        return found, None if found else wording.no_counterfactual

    @cached_property
    def _leaf_sets(self) -> LeafSets:
        return LeafSets(self.model, self._regions)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.model, self._leaf_sets, self._phrases, self._feature_info)

    @cached_property
    def _counterfactuals(self) -> Counterfactuals:
        return Counterfactuals(
            self.model, self._regions, self._leaf_sets, self._phrases, self._feature_info, self._protected
        )


def _features_used(model: Model) -> list[int]:
    tree = model.tree
    used = set(tree.feature[~tree.is_leaf].tolist())
    if tree.slope is not None:
        used.update(np.flatnonzero(tree.slope.any(axis=0)).tolist())
    return sorted(used)
