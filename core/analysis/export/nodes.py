"""A model's trees as JSON, with enough to route any row."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from whytree.core.analysis.explain.conditions import branch_condition
from whytree.core.analysis.explain.equation import equation_of
from whytree.core.analysis.explain.phrases import Phrases, operand_of
from whytree.core.analysis.explain.results import ConditionOperator, Equation, Operand
from whytree.core.analysis.explain.wording import Wording
from whytree.core.models.nodes import Nodes
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label, label_key


@dataclass(frozen=True)
class Child:
    """A branch. `includes_unseen` marks the one that takes any category that no branch of the split lists."""

    node: int
    operator: ConditionOperator | Literal["not_in"]
    operand: Operand
    includes_missing: bool
    includes_unseen: bool
    text: str


@dataclass(frozen=True)
class Node:
    """One node of a tree. Nodes are listed breadth first from the root.

    A split's `prediction` is what it would give as a leaf. A linear leaf's is its value at the leaf's center. In a
    scorecard, the `prediction` and `probabilities` are those with the mean points from every other tree. An imported
    tree that has no counted rows has null for every figure but its leaves' answers.
    """

    id: int
    depth: int
    samples: int | None = field(metadata={"description": "Its training rows."})
    weight: float | None = field(metadata={"description": "Their total weight."})
    impurity: float | None = field(metadata={"description": "Null, as is `gain`, if it is too large for a float."})
    prediction: Label | None
    counts: dict[str, int] | None = field(metadata={"description": "Its training rows by label, unweighted."})
    probabilities: dict[str, float] | None = field(
        metadata={
            "description": "Not always the shares of `counts`: weights, directions and the automatic search move them."
        }
    )
    favorable: bool | None
    relabelled: bool = field(
        metadata={"description": "The leaf's stored decision is not the one that its probabilities give."}
    )
    unanswered: bool = field(metadata={"description": "An imported file gives no prediction here."})
    equation: Equation | None
    feature: str | None
    gain: float | None = field(metadata={"description": "Its impurity, less its children's weighted impurity."})
    threshold: int | float | str | None = field(
        metadata={"description": "ISO text for a date. Null at a split of categories or special codes."}
    )
    children: list[Child]
    points: int | None = field(metadata={"description": "At a scorecard's leaf."})


def tree_nodes(decider: Decider, tree: int = 0, method: int = Wording.method) -> list[Node]:
    """A tree's nodes, root first, so that a node's `id` is its position. `method` is that of the version's wording."""
    phrases = Phrases(Wording(method=method), {})
    nodes = [_describe(decider, tree, node, phrases) for node in range(len(decider.model.trees[tree]))]
    return nodes if decider.model.samples.any() else list(map(_without_figures, nodes))


def _without_figures(node: Node) -> Node:
    node = replace(node, samples=None, weight=None, impurity=None, gain=None, counts=None)
    return replace(node, prediction=None, probabilities=None, favorable=None) if node.children else node


def _child(phrases: Phrases, column: Column, tree: Nodes, node: int) -> Child:
    test = branch_condition(phrases, column, tree.edge(node), tree.trained_edge(node))
    if test.excluded_codes and phrases.wording.method >= 3:
        return Child(node, "not_in", test.excluded_codes, test.includes_missing, False, test.text)
    return Child(node, test.operator, test.operand, test.includes_missing, test.includes_unseen, test.text)


def _describe(decider: Decider, position: int, node: int, phrases: Phrases) -> Node:
    tree = decider.model.trees[position]
    segment = decider.model.segment_at(position, node)
    card = decider.model.card
    column = None if tree[node].is_leaf else decider.columns[tree[node].feature]
    children = []
    threshold = None
    if column is not None:
        children = [_child(phrases, column, tree, child) for child in tree[node].children]
        if (cut := tree[node].threshold) is not None:
            threshold = operand_of(column, cut)
    counts = dict(zip(map(label_key, decider.classes), tree[node].counts, strict=True))
    return Node(
        id=node,
        depth=tree[node].depth,
        samples=tree[node].samples,
        weight=tree[node].weight,
        impurity=_if_finite(tree[node].impurity),
        prediction=decider.prediction_at(segment),
        counts=counts if any(tree[0].counts) else None,
        probabilities=decider.probabilities_at(segment),
        favorable=decider.favorable_at(segment),
        relabelled=segment in decider.relabelled,
        unanswered=bool(decider.unanswered[segment]),
        equation=equation_of(decider.model, segment, phrases) if column is None else None,
        feature=None if column is None else column.name,
        gain=None if column is None else _if_finite(tree[node].gain),
        threshold=threshold,
        children=children,
        points=card.points[position][node] if card and column is None else None,
    )


def _if_finite(figure: float) -> float | None:
    return float(figure) if math.isfinite(figure) else None
