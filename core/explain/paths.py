"""The way to a leaf, prepared once for all the applicants who take it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

from whytree.core.columns import Label, label_key
from whytree.core.explain.conditions import comparison
from whytree.core.explain.equation import slopes_of
from whytree.core.explain.phrases import Phrases
from whytree.core.explain.regions import Regions
from whytree.core.explain.results import Decided, Step, StepOperator
from whytree.core.feedback import Notice
from whytree.core.model import Model

_CACHED_STEPS = 50_000


@dataclass(frozen=True, eq=False)
class Route:
    """All of a decision that does not depend on the exact values.

    `decided` lacks only each step's `value`, which is that of column `features[i]`, and, if there are `slopes`, their
    part of the prediction.
    """

    decided: Decided
    nodes: list[int]
    features: list[int]
    unseen: tuple[int, ...]  # the nodes that never saw the row's value
    slopes: list[tuple[int, float, float]]


def cached_routes(model: Model) -> int:
    """How many routes to keep, so that a deep tree takes no more memory than a shallow one."""
    return max(8, min(2048, _CACHED_STEPS // (model.tree.depth + 1)))


def prediction_at(model: Model, node: int) -> Label:
    return model.classes[model.decision[node]] if model.classes else float(model.tree.value[node, 0])


def probabilities_at(model: Model, node: int) -> dict[str, float] | None:
    if not model.classes:
        return None
    return dict(zip(map(label_key, model.classes), model.tree.value[node].tolist(), strict=True))


def favorable_at(model: Model, node: int) -> bool | None:
    return None if model.favorable is None else bool(model.decision[node] == model.favorable)


class Paths:
    def __init__(self, model: Model, regions: Regions, phrases: Phrases) -> None:
        self._model, self._regions, self._phrases = model, regions, phrases
        self._tested: list[int] = model.tree.feature.tolist()
        self._route = lru_cache(cached_routes(model))(self._prepare_route)
        self._step = lru_cache(_CACHED_STEPS)(self._prepare_step)

    def route(self, row: list[float]) -> Route:
        nodes, unseen = self._model.tree.walk(row)
        leaf, tested = nodes.pop(), self._tested
        missing = [feature for node in nodes if row[feature := tested[node]] != row[feature]]
        return self._route(leaf, tuple(missing), tuple(unseen))

    def _prepare_route(self, leaf: int, missing: tuple[int, ...], unseen: tuple[int, ...]) -> Route:
        model, lacking, flagged = self._model, set(missing), set(unseen)
        nodes = model.tree.path_to(leaf)
        features = [self._tested[node] for node in nodes[:-1]]
        steps = [
            self._step(node, child, feature in lacking, node in flagged)
            for node, child, feature in zip(nodes, nodes[1:], features, strict=False)
        ]
        decided = Decided(
            prediction=prediction_at(model, leaf),
            probabilities=probabilities_at(model, leaf),
            favorable=favorable_at(model, leaf),
            leaf=leaf,
            needs_review=bool(unseen),
            warnings=self._warnings(unseen, lacking),
            path=steps,
        )
        return Route(decided, nodes, features, unseen, slopes_of(model, leaf))

    def _prepare_step(self, node: int, child: int, missing: bool, unseen: bool) -> Step:
        column, phrases, wording = self._model.columns[self._tested[node]], self._phrases, self._phrases.wording
        if unseen:
            text = (wording.unseen_missing_step if missing else wording.unseen_step).format(name=phrases.name(column))
            return Step(node, column.name, None, "is_missing" if missing else "unseen", None, text)
        if missing:
            return Step(node, column.name, None, "is_missing", None, phrases.condition(column, wording.missing))
        edge = self._regions.trained_edge(child)
        operator, operand = comparison(column, edge)
        others = (self._regions.trained_edge(other) for other in self._model.tree.children(node) if other != child)
        text = phrases.step(column, edge, others)
        return Step(node, column.name, None, cast(StepOperator, operator), operand, text)

    def _warnings(self, unseen: Sequence[int], lacking: set[int]) -> list[Notice]:
        """One for each feature, at the first node that never saw its value."""
        wording, warnings = self._phrases.wording, {}
        for node in unseen:
            feature = self._tested[node]
            if feature not in warnings:
                column = self._model.columns[feature]
                code, template = (
                    ("unseen_missing", wording.unseen_missing_warning)
                    if feature in lacking
                    else ("unseen_category", wording.unseen_warning)
                )
                warnings[feature] = Notice(code, template.format(node=node, name=column.name), column.name)
        return list(warnings.values())
