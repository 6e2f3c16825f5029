"""The parts of an explanation that depend only on the way through one tree."""

from dataclasses import dataclass

from whytree.core.analysis.explain.effects import PathEffects, path_effects
from whytree.core.analysis.explain.node_rules import NodeRules
from whytree.core.analysis.explain.paths import Route
from whytree.core.analysis.explain.results import (
    Condition,
    ExplainedStep,
)
from whytree.core.models.model import OpenLeaves
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label


@dataclass(frozen=True)
class PreparedRoute:
    """The parts of an explanation that all rows on one route share."""

    steps: list[ExplainedStep]  # with no values
    rule: list[Condition]
    effects: PathEffects
    open_to: OpenLeaves  # empty unless the tree tests just one feature, whose value then leaves one leaf open


def prepare_route(decider: Decider, rules: NodeRules, route: Route, output: int) -> PreparedRoute:
    """What all the rows on a route are told of the column `output` of `Model.values`."""
    tree = decider.model.trees[route.tree]
    figures = (
        _figures(decider, route.tree, node) if route.is_weighed else _uncounted_figures(decider, node)
        for node in route.nodes[1:]
    )
    pairs = zip(route.steps, figures, strict=True)
    open_to = {}
    if len(tree.features) == 1:
        open_to[tree.features[0]] = 1 << tree.leaf_sets.leaves.index(route.leaf)
    return PreparedRoute(
        steps=[ExplainedStep(*vars(step).values(), *more) for (_, step), more in pairs],
        rule=rules.conditions(route.tree, route.leaf, {tree.tested[node] for node in route.unseen}),
        effects=path_effects(decider.model, route, output),
        open_to=open_to,
    )


def _figures(decider: Decider, tree: int, node: int) -> tuple[int, int, dict[str, float] | None, Label]:
    """What `ExplainedStep` adds to a step that leads to `node`."""
    segment = decider.model.segment_at(tree, node)
    samples = decider.model.trees[tree][node].samples
    return node, samples, decider.probabilities_at(segment), decider.prediction_at(segment)


def _uncounted_figures(decider: Decider, node: int) -> tuple[int, None, dict[str, float] | None, Label | None]:
    """A step's figures in a tree that was imported with no rows, where only a leaf has any."""
    if not decider.model.trees[0][node].is_leaf:
        return node, None, None, None
    return node, None, decider.probabilities_at(node), decider.prediction_at(node)
