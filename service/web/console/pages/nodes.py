"""The pages that only a tree has: the list of its leaves' rules, and a page for each node."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response

from whytree.core.analysis.export.readable.captions import ESTIMATE_NOTE, is_estimated
from whytree.core.learn.exact import FeatureSplit, quoted, split_made
from whytree.core.policy.actions import ACTIONS, Action
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import label_key
from whytree.service.charts.splits import threshold_gains
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.heavy import heavy
from whytree.service.populations.rows import version_rows
from whytree.service.registry.cache import load_version
from whytree.service.registry.exports import check_node
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.version import Version
from whytree.service.training.splits import splits_at
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.forms import Form
from whytree.service.web.console.pages.versions import linked_tree, version_page
from whytree.service.web.console.rendering import go_to
from whytree.service.web.console.visits import AuditorVisit

router = APIRouter(prefix="/console/models/{name}/versions/{number}")

_RULES_A_PAGE = 64
_SPLITS_SHOWN = 30


@router.get("/rules")
@heavy("page")
def rules_page(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """Each leaf's rule and answer, the largest leaf first."""
    version = load_version(ctx, name, number)
    model = version.model
    if model.card:  # its tables are its rules
        return go_to(at_version(name, number))
    largest_first = model.segments[np.argsort(-model.samples[model.segments], kind="stable")].tolist()
    if start >= len(largest_first):
        raise NotFound("unknown_rule", f"There is no rule {start + 1:,}. This tree has {len(largest_first):,}.")
    end = start + _RULES_A_PAGE
    leaves = [_node_figures(version, leaf) for leaf in largest_first[start:end]]
    following = end if end < len(largest_first) else None
    return version_page(ctx, visit, version, "version_rules", leaves=leaves, start=start, following=following)


@router.get("/nodes/{node}")
@heavy("page")
def node_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, node: int) -> Response:
    """A node's rows and rule, and the splits that competed there."""
    version = load_version(ctx, name, number)
    model = version.model
    if model.card:  # its tables are its nodes
        return go_to(at_version(name, number))
    check_node(version, node)
    tree = model.trees[0]
    tested = None if tree[node].is_leaf else model.columns[tree[node].feature].name
    made = quoted([split_made(model, node)], model.columns)[0] if tested else None

    obstacle = Form()
    splits = []
    feature = gains = None
    with obstacle.checking():  # an imported version has no rows to split again
        splits = _competing_splits(ctx, version, node, made)
        with_thresholds = [split.feature for split in splits if split.threshold is not None]
        usual = tested if tested in with_thresholds else next(iter(with_thresholds), None)
        feature = visit.query.get("feature") or usual
        if feature:
            rows = version_rows(ctx, version).train
            gains = threshold_gains(model, rows, version.content.report.params, node, feature)
    return version_page(
        ctx,
        visit,
        version,
        "node",
        node=_node_figures(version, node),
        children=[_node_figures(version, child) for child in tree[node].children[:_SPLITS_SHOWN]],
        ancestors=tree.path_to(node)[:-1],
        impurity=tree[node].impurity,
        gain=tree[node].gain,
        estimate_note=ESTIMATE_NOTE if is_estimated(version.decider) else None,
        tested=tested,
        splits=splits,
        made=made,
        feature=feature,
        gains=gains,
        obstacles=obstacle.errors.values(),
        tree=linked_tree(version, root=node, current=node, compact=True) if tested else None,
    )


def _node_figures(version: Version, node: int) -> dict[str, Any]:
    """What the templates show of one node."""
    decider = version.decider
    tree = version.model.trees[0]
    return {
        "id": node,
        "rule": version.explainer.rule(node),
        "is_counted": tree[0].samples > 0,  # an imported tree may have no rows, and then only its leaves have figures
        "has_answer": tree[0].samples > 0 or tree[node].is_leaf,
        "samples": tree[node].samples,
        "share": tree[node].samples / max(tree[0].samples, 1),
        "counts": dict(zip(map(label_key, decider.classes), tree[node].counts, strict=True)),
        "prediction": decider.prediction_at(node),
        "probabilities": decider.probabilities_at(node),
        "action": _action_below(decider, node),
        "relabelled": node in decider.relabelled,
        "unanswered": bool(decider.unanswered[node]),
        "equation": version.explainer.equation(node) if tree[node].is_leaf else None,
    }


def _action_below(decider: Decider, node: int) -> Action | None:
    """The action that every leaf at or under the node gives. None if they differ, or there is no favorable label."""
    if decider.favorable is None:
        return None
    tree = decider.model.trees[0]
    actions = set[Action]()
    waiting = [node]
    while waiting and len(actions) < 2:
        current = waiting.pop()
        waiting.extend(tree[current].children)
        if tree[current].is_leaf:
            actions.add(ACTIONS[decider.segment_actions[current]])
    return actions.pop() if len(actions) == 1 else None


def _competing_splits(ctx: Context, version: Version, node: int, made: FeatureSplit | None) -> list[FeatureSplit]:
    """The split that was made, if any, among each feature's best other split. The highest gain is first."""
    others = [split for split in splits_at(ctx, version, node).items if not (made and _parts_alike(split, made))]
    splits = others[:_SPLITS_SHOWN]
    if made:
        splits.insert(0, made)
    return sorted(splits, key=lambda split: -split.gain)


def _parts_alike(one: FeatureSplit, other: FeatureSplit) -> bool:
    """Whether they part the rows in the same way, as two thresholds between the same two values do."""
    same_sizes = sorted(one.samples or []) == sorted(other.samples or [])
    return one.feature == other.feature and same_sizes and bool(np.isclose(one.gain, other.gain, atol=0))
