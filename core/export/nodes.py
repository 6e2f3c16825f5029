"""The tree as JSON, with enough to route any row."""

import math
from dataclasses import dataclass

from whytree.core.columns import Label, label_key
from whytree.core.explain.conditions import branch_condition
from whytree.core.explain.equation import equation_of
from whytree.core.explain.paths import favorable_at, prediction_at, probabilities_at
from whytree.core.explain.phrases import Phrases, operand_of
from whytree.core.explain.regions import Regions
from whytree.core.explain.results import ConditionOperator, Equation, Operand
from whytree.core.explain.wording import Wording
from whytree.core.model import Model
from whytree.core.routing import THRESHOLD


@dataclass(frozen=True)
class Child:
    """A branch. `includes_unseen` marks the one that takes any category that no branch of the split lists."""

    node: int
    operator: ConditionOperator
    operand: Operand
    includes_missing: bool
    includes_unseen: bool
    text: str


@dataclass(frozen=True)
class Node:
    """A split's `prediction` is what it would give as a leaf. A linear leaf's is its value at the leaf's center."""

    id: int
    depth: int
    samples: int
    weight: float
    impurity: float | None  # None, as is `gain`, if it is too large for a float
    prediction: Label
    counts: dict[str, int] | None
    probabilities: dict[str, float] | None
    favorable: bool | None
    relabelled: bool
    equation: Equation | None
    feature: str | None
    gain: float | None
    threshold: int | float | str | None
    children: list[Child]


def tree_nodes(model: Model) -> list[Node]:
    """Root first; a node's `id` is its position."""
    regions, phrases = Regions(model), Phrases(Wording(), {})
    return [_describe(model, node, regions, phrases) for node in range(model.tree.n_nodes)]


def _describe(model: Model, node: int, regions: Regions, phrases: Phrases) -> Node:
    tree = model.tree
    column = None if tree.is_leaf[node] else model.columns[tree.feature[node]]
    children, threshold = [], None
    if column is not None:
        for child in tree.children(node):
            test = branch_condition(phrases, column, regions.edge(child), regions.trained_edge(child))
            children.append(
                Child(child, test.operator, test.operand, test.includes_missing, test.includes_unseen, test.text)
            )
        if tree.kind[node] == THRESHOLD:
            threshold = operand_of(column, float(tree.threshold[node]))
    return Node(
        id=node,
        depth=int(tree.depths[node]),
        samples=int(tree.samples[node]),
        weight=float(tree.weight[node]),
        impurity=_if_finite(tree.impurity[node]),
        prediction=prediction_at(model, node),
        counts=dict(zip(map(label_key, model.classes), tree.counts[node].tolist(), strict=True)) or None,
        probabilities=probabilities_at(model, node),
        favorable=favorable_at(model, node),
        relabelled=bool(model.relabelled[node]),
        equation=equation_of(model, node, phrases) if column is None else None,
        feature=None if column is None else column.name,
        gain=None if column is None else _if_finite(tree.gain[node]),
        threshold=threshold,
        children=children,
    )


def _if_finite(figure: float) -> float | None:
    return float(figure) if math.isfinite(figure) else None
