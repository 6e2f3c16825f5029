"""Editing a tree: a node becomes a leaf, or takes a split that the analyst chooses, under which it grows again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NoReturn

import numpy as np

from whytree.core.kit.arrays import Bools, Ints
from whytree.core.kit.feedback import InputError, Notice, Progress, no_progress, part_of
from whytree.core.learn.editing.constraints import runs_in_order, with_direction, with_thinnest_leaf
from whytree.core.learn.editing.grafting import grafted
from whytree.core.learn.editing.table_trees import listing
from whytree.core.learn.editing.tables import read_threshold, threshold_wanted, unknown_category
from whytree.core.learn.exact import restate
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import rows_for
from whytree.core.learn.selection.automatic import shortage_of
from whytree.core.learn.selection.fit import Fit, refit
from whytree.core.learn.shaping.order import doubted_leaves, in_order
from whytree.core.learn.shaping.rebuild import Split, build_tree
from whytree.core.models.routing import CATEGORY, CODE, PRESENCE, THRESHOLD
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.schema.columns import Column, plain_number

_NO_CODE = "no code"


# The split that an analyst gives a node of a tree.
@dataclass(frozen=True)
class NodeSplit:
    """A split that an analyst gives a node. With neither `threshold` nor `categories`, it sets missing values apart."""

    feature: str = field(metadata={"description": "The feature to test. Alone, it sets missing values apart."})
    threshold: int | float | str | None = field(
        default=None, metadata={"description": "Values up to this take the first branch."}
    )
    categories: list[str | int | float] | None = field(
        default=None, metadata={"description": "These categories, or special codes, take the first branch."}
    )
    missing_branch: Literal[0, 1] | None = field(
        default=None,
        metadata={"description": "By default, missing values join the rows most like them, within the safeguards."},
    )


Nodes = Mapping[int, NodeSplit | None]
"""By node, its new split, or None if it is to be a leaf."""


def check_nodes(fit: Fit, data: TrainingData, nodes: Nodes) -> None:
    """Refuse an edit that does not fit a tree, or its training rows."""
    assert isinstance(fit.model, TreeModel)
    _stumps(fit.model.tree, replace(data, columns=fit.model.columns), nodes)


def edit_tree(fit: Fit, data: TrainingData, nodes: Nodes, seed: int, progress: Progress = no_progress) -> Fit:
    """Make these changes to a tree. `data` has its training rows, and the warnings are the edit's own.

    The other splits stay. Leaves anywhere may move a little, so that the directions and safeguards still hold.
    """
    assert isinstance(fit.model, TreeModel)
    tree = fit.model.tree
    data = replace(data, columns=fit.model.columns, monotonic=fit.directions, safeguards=fit.safeguards)
    stumps = _stumps(tree, data, nodes)
    for stump, _ in stumps.values():
        data = _without_broken_order(data, stump)
    fit = replace(fit, directions=data.monotonic, safeguards=data.safeguards)
    outside = len(tree.leaves) - sum(_leaves_under(tree, node) for node in nodes)
    spare_leaves = max((fit.params.max_leaf_nodes or 0) - outside - len(nodes) + len(stumps), 0)
    branches: dict[int, Tree | None] = dict.fromkeys(nodes)
    for done, (node, (stump, rows)) in enumerate(stumps.items()):
        most_leaves = _leaves_under(tree, node) if _is_searched(fit) else spare_leaves // len(stumps)
        own_progress = part_of(progress, done / len(stumps), (done + 1) / len(stumps))
        growth = _Growth(fit, int(tree.depths[node]), most_leaves, data.n_rows, seed)
        branches[node] = _grown(stump, data.take(rows), growth, own_progress)
    edited = _with_figures(grafted(tree, branches).on(data.columns), data, fit)
    model = data.model_of(edited)
    warnings = list(_moved_probabilities(tree, edited, data, fit))
    return replace(fit, model=model, warnings=warnings, safeguards=with_thinnest_leaf(fit.safeguards, model))


def _is_searched(fit: Fit) -> bool:
    """Whether the tree's values were drawn toward teachers or moved into order, so that they are not its rows' own."""
    return fit.safeguards is not None or (fit.selection is not None and fit.selection.method == "distilled")


def _leaves_under(tree: Tree, node: int) -> int:
    return int(_under(tree, node)[tree.leaves].sum())


def _under(tree: Tree, node: int) -> Bools:
    return tree.under(np.arange(tree.n_nodes) == node)


def _stumps(tree: Tree, data: TrainingData, nodes: Nodes) -> dict[int, tuple[Tree, Bools]]:
    """For each node that takes a split, that split as a small tree, and the rows that reach it."""
    for node in nodes:
        if not 0 <= node < tree.n_nodes:
            _refuse(node, f"There is no node {node}. This tree's nodes are 0 to {tree.n_nodes - 1}.")
        if above := [each for each in tree.path_to(node)[:-1] if each in nodes]:
            _refuse(node, f"Node {node} lies under node {above[0]}, which is changed too. Change one of them first.")
        if nodes[node] is None and tree.is_leaf[node]:
            _refuse(node, f"Node {node} is a leaf already. Give it a split, or prune a node above it.")
    leaves = tree.apply(data.X)
    reaching = {node: _under(tree, node)[leaves] for node, split in nodes.items() if split}
    return {
        node: (_stump(node, split, data.take(reaching[node])), reaching[node]) for node, split in nodes.items() if split
    }


def _stump(node: int, given: NodeSplit, data: TrainingData) -> Tree:
    """A split as a small tree over the node's rows. Any special codes are set apart above a test of the amounts."""
    feature = [column.name for column in data.columns].index(given.feature)
    column = data.columns[feature]
    values = data.X[:, feature]
    split = _split(node, given, data, feature)
    coded = np.isin(values, column.codes) & (split.kind != CODE)
    sides = np.bincount(split.branches[~coded & (~np.isnan(values) | (split.kind in (PRESENCE, CODE)))], minlength=2)
    if not sides.all():
        message = f"That split of {column.name!r} sends all of node {node}'s training rows one way. Choose another."
        _refuse(node, message)

    def split_of(step: str, rows: Ints) -> tuple[Split, list[str]] | None:
        if step == "codes":
            return Split(CODE, feature, coded.astype(np.intp)), ["split", "leaf"]
        return (split._replace(branches=split.branches[rows]), ["leaf", "leaf"]) if step == "split" else None

    stump, _ = build_tree(data, "codes" if coded.any() else "split", split_of)
    if split.kind != CATEGORY:
        return stump
    return listing(
        stump, np.array([category not in (given.categories or ()) for category in column.categories], np.intp)
    )


def _split(node: int, given: NodeSplit, data: TrainingData, feature: int) -> Split:
    column = data.columns[feature]
    values = data.X[:, feature]
    if given.threshold is not None and (given.categories is not None or column.type == "categorical"):
        wanted = (
            "categories, and no threshold" if column.type == "categorical" else "a threshold or categories, not both"
        )
        _refuse(node, f"A split of {column.name!r} takes {wanted}.", "threshold")
    if given.threshold is None and given.categories is None:
        return Split(PRESENCE, feature, np.isnan(values).astype(np.intp))
    if given.categories is not None and column.type != "categorical":
        return Split(CODE, feature, np.isin(values, _codes(node, column, given.categories)).astype(np.intp))
    if given.categories is not None:
        for category in given.categories:
            if category not in column.positions:
                _refuse(node, unknown_category(column, category), "categories")
        listed = [column.positions[str(category)] for category in given.categories]
        split = Split(CATEGORY, feature, (~np.isin(values, listed)).astype(np.intp))
    elif (threshold := read_threshold(column, given.threshold)) is None:
        _refuse(node, f"The threshold of {column.name!r} must be {threshold_wanted(column)}.", "threshold")
    else:
        split = Split(THRESHOLD, feature, (values > threshold).astype(np.intp), threshold)
    split.branches[np.isnan(values)] = (
        _missing_branch(split, data) if given.missing_branch is None else given.missing_branch
    )
    return split


def _codes(node: int, column: Column, given: list[str | int | float]) -> list[float]:
    """The special codes that a split names, as numbers or as the competing splits write them."""
    known = {str(plain_number(code)): code for code in column.codes}
    names = [str(plain_number(each) if isinstance(each, float) else each).removeprefix("code ") for each in given]
    if _NO_CODE in names:  # it goes with the amounts, so the codes that are not named are set apart
        names = [name for name in known if name not in names]
    if not known or not set(names) <= known.keys():
        codes = f" Its special codes are {', '.join(known)}." if known else ""
        _refuse(node, f"{column.name!r} holds no categories, so give it a threshold.{codes}", "categories")
    return [known[name] for name in names]


def _missing_branch(split: Split, data: TrainingData) -> int:
    """The branch whose rows are most like those that lack the feature, unless that would make silence pay."""
    column = data.columns[split.feature]
    values = data.X[:, split.feature]
    is_missing = np.isnan(values)
    sides = [~is_missing & (split.branches == branch) for branch in (0, 1)]
    if not (is_missing.any() and sides[0].any() and sides[1].any()):
        return 0
    target = (data.y == (data.favorable or 0) if data.classes else data.y).astype(np.float64)
    means = np.array([target[side].mean() for side in sides])
    nearest = int(np.abs(means - target[is_missing].mean()).argmin())
    if data.safeguards and column.name in data.safeguards.capped and nearest == means.argmax():
        if split.kind == THRESHOLD:
            return int((column.typical or 0.0) > split.threshold)
        return int(split.branches[values == column.typical].max(initial=0)) if column.typical in values else nearest
    return nearest


def _without_broken_order(data: TrainingData, stump: Tree) -> TrainingData:
    """Free a column of its direction if a split groups its categories against their order."""
    feature = int(stump.feature[0])
    column = data.columns[feature]
    if stump.kind[0] != CATEGORY or not column.order:
        return data
    groups = [stump.category_code[stump.category_branch == branch].tolist() for branch in (0, 1)]
    is_kept = runs_in_order(column, groups) or runs_in_order(column, groups[::-1])
    return data if is_kept else with_direction(data, feature, 0)


@dataclass(frozen=True, eq=False)
class _Growth:
    """How the tree grows again under one node."""

    fit: Fit
    depth: int  # of the node
    most_leaves: int  # under it, if the tree has a limit on leaves
    n_rows: int  # of the whole tree
    seed: int


def _grown(stump: Tree, data: TrainingData, growth: _Growth, progress: Progress) -> Tree:
    """Grow a tree under each leaf of a stump, as the whole was grown. They share leaves by what they have to gain."""
    params = growth.fit.params
    stump = restate(stump, replace(data, monotonic=None), params)
    reached = stump.apply(data.X)
    to_gain = (stump.weight * stump.impurity)[stump.leaves]
    spare = max(growth.most_leaves - len(stump.leaves), 0)
    shares = np.diff(np.rint(spare * np.cumsum(to_gain) / (to_gain.sum() or 1.0)), prepend=0).astype(int)
    branches = {}
    for done, (leaf, share) in enumerate(zip(stump.leaves.tolist(), shares.tolist(), strict=True)):
        own = data.take(reached == leaf)
        depth = params.max_depth and params.max_depth - growth.depth - int(stump.depths[leaf])
        own_params = replace(
            params,
            max_depth=depth,
            max_leaf_nodes=params.max_leaf_nodes and share + 1,
            min_samples_leaf=rows_for(params.min_samples_leaf, growth.n_rows, 1),
            min_samples_split=rows_for(params.min_samples_split, growth.n_rows, 2),
            # These two are shares of the whole tree's weight.
            ccp_alpha=params.ccp_alpha * growth.n_rows / own.n_rows,
            min_impurity_decrease=params.min_impurity_decrease * growth.n_rows / own.n_rows,
            prune=None if params.ccp_alpha or shortage_of(own) else params.prune,
        )
        has_room = own_params.max_leaf_nodes != 1 and (depth is None or depth > 0)
        if has_room and own.n_rows >= 2 * own_params.min_samples_leaf and len(np.unique(own.y)) > 1:
            selection = None if shortage_of(own) else growth.fit.selection  # too few rows for teachers grow plainly
            own_fit = replace(growth.fit, params=own_params, selection=selection)
            own_progress = part_of(progress, done / len(shares), (done + 1) / len(shares))
            model = refit(own, own_fit, seed=growth.seed, progress=own_progress)
            assert isinstance(model, TreeModel)
            branches[leaf] = model.tree
    return grafted(stump, branches)


def _with_figures(tree: Tree, data: TrainingData, fit: Fit) -> Tree:
    """Work out every node's figures again. A searched tree keeps its values, as far as they are in order."""
    if _is_searched(fit):
        return in_order(replace(restate(tree, replace(data, monotonic=None), fit.params), value=tree.value), data)
    restated = restate(tree, data, fit.params)
    has_ranked_direction = any(
        sign and column.order for sign, column in zip(data.monotonic or (), data.columns, strict=False)
    )
    return in_order(restated, data) if has_ranked_direction else restated


def _moved_probabilities(before: Tree, after: Tree, data: TrainingData, fit: Fit) -> Iterator[Notice]:
    """A warning if keeping the directions has taken more leaves away from their own rows than it had."""
    if len(data.classes) != 2 or not data.is_constrained or fit.params.class_weight:
        return
    was_warned = any(warning.code == "edit_miscalibrated" for warning in fit.warnings)  # by an earlier round
    excused = 0 if was_warned else doubted_leaves(before, data)
    if (doubted := doubted_leaves(after, data)) > max(excused, round(len(after.leaves) / 100)) + 1:
        message = (
            f"To keep its directions after this edit, {doubted} of the tree's {len(after.leaves)} leaves state a"
            " probability that their own training rows contradict."
        )
        yield Notice("edit_miscalibrated", message)


def _refuse(node: int, message: str, option: str = "") -> NoReturn:
    raise InputError(message, f"nodes.{node}.{option}".removesuffix("."))
