"""The splits that competed at a node, worked out again from the training rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from whytree.core.analysis.explain.phrases import operand_of
from whytree.core.kit.feedback import InputError, no_progress
from whytree.core.learn.exact.job import make_job, plan_fit
from whytree.core.learn.exact.kernels.growth import gains_along
from whytree.core.learn.exact.kernels.layout import ABSOLUTE_ERROR, TIE, FitJob
from whytree.core.learn.exact.memory import n_rows_of, new_family
from whytree.core.learn.exact.midpoints import thresholds_between
from whytree.core.learn.exact.monotonic import bounded_values, signs_of
from whytree.core.learn.exact.presorted import presort
from whytree.core.learn.exact.schedule import Grower
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.models.model import Model
from whytree.core.models.routing import CATEGORY, CODE, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.schema.columns import Column, plain_number


@dataclass(frozen=True)
class FeatureSplit:
    """One way to split a node. With neither `threshold` nor `groups`, it parts values from missing ones."""

    feature: str
    gain: float  # the node's impurity less its children's weighted impurity
    threshold: int | float | str | None = None  # a date's is in days, and ISO text once `quoted`
    groups: list[list[str]] | None = None  # each branch's categories or codes
    missing_branch: int | None = None  # None if no row at the node lacks the feature
    samples: list[int] | None = None  # by branch


@dataclass(frozen=True)
class _Node:
    """A node's own rows, as the root of a tree of one split."""

    data: TrainingData
    job: FitJob
    n_groups: int
    weight_unit: float
    bounds: tuple[float, float]


def node_splits(data: TrainingData, params: Params, model: Model, node: int) -> list[FeatureSplit]:
    """Find every feature's best allowed split of a node or leaf, best first.

    A feature that has none is left out, and a pure node has none at all.
    """
    at = _node_of(data, params, _tree_of(model), node)
    if at is None:
        return []
    splits = []
    for feature in range(len(data.columns)):
        # Growing moves rows into the other half, so the root's stay as they are for the next feature.
        job = at.job._replace(features=np.array([feature]), cancelled=np.zeros(1, np.bool_))
        stump = Grower(job, at.data.columns, at.n_groups, at.weight_unit).grow(0, 1, no_progress, at.bounds)
        if stump.n_nodes > 1:
            splits.append(split_made(at.data.model_of(stump), 0))
    # Gains that differ only by rounding keep the order of their columns, as in the search.
    tie = TIE * max((split.gain for split in splits), default=0.0) or 1.0
    return sorted(splits, key=lambda split: -round(split.gain / tie))


def threshold_gains(
    data: TrainingData, params: Params, model: Model, node: int, feature: int, *, limit: int | None = None
) -> list[FeatureSplit]:
    """Find the gain at every allowed threshold of one feature, ascending, with missing values on their better side.

    Past `limit` thresholds, they are cut into that many runs, and the best of each is kept.
    """
    column = data.columns[feature]
    if column.type == "categorical":
        message = f"{column.name!r} is categorical, so it has no thresholds. Leave out feature to see its best split."
        raise InputError(message, "feature")
    at = _node_of(data, params, _tree_of(model), node)
    if at is None or at.data.columns[feature].type == "categorical":  # its codes are yet to be set apart
        return []
    size = n_rows_of(at.job)
    values = at.data.X[at.job.rows.index[:size], feature]
    order = np.argsort(values, kind="stable").astype(np.uint32)
    values = values[order]
    missing = int(np.isnan(values).sum())
    cuts = 1 + np.flatnonzero(values[:-1] < values[1:])
    right = _gains(at, order, feature)[cuts]
    left = _gains(at, np.roll(order, missing), feature)[cuts + missing] if missing else right
    goes_left = left > right + TIE * np.abs(np.nan_to_num(right))
    gains = np.where(goes_left, left, right)
    shown = np.flatnonzero(gains > -np.inf)
    if limit is not None and len(shown) > limit:
        shown = np.array([run[gains[run].argmax()] for run in np.array_split(shown, limit)])
    thresholds = thresholds_between(values[cuts[shown] - 1], values[cuts[shown]], feature, data.columns)
    return [
        FeatureSplit(
            column.name,
            max(gain, 0.0),
            threshold,
            missing_branch=int(not to_left) if missing else None,
            samples=[cut + missing * to_left, size - cut - missing * to_left],
        )
        for threshold, cut, gain, to_left in zip(
            thresholds.tolist(), cuts[shown].tolist(), gains[shown].tolist(), goes_left[shown].tolist(), strict=True
        )
    ]


def quoted(splits: list[FeatureSplit], columns: Sequence[Column]) -> list[FeatureSplit]:
    """Give the splits with each threshold as the JSON tree and the paths quote it."""
    by_name = {column.name: column for column in columns}
    return [
        split
        if split.threshold is None
        else replace(split, threshold=operand_of(by_name[split.feature], float(split.threshold)))
        for split in splits
    ]


def _tree_of(model: Model) -> Tree:
    if not isinstance(model, TreeModel):
        raise InputError("Only a single tree is grown by splits that compete at a node.", "model")
    return model.tree


def _node_of(data: TrainingData, params: Params, tree: Tree, node: int) -> _Node | None:
    """Set up a node's own rows for a search, or give None if no row reaches it.

    Shares of rows and balanced weights stay those of the whole data.
    """
    if not 0 <= node < tree.n_nodes:
        raise InputError(f"There is no node {node}. This tree's nodes are 0 to {tree.n_nodes - 1}.", "node")
    plan = plan_fit(data, params)
    is_under = tree.under(np.arange(tree.n_nodes) == node)
    reached = is_under[tree.apply(data.X)[plan.index]]
    if not reached.any():
        return None
    own = _codes_first(data if reached.sum() == data.n_rows else data.take(plan.index[reached]))
    rules = plan.rules._replace(
        max_depth=1, max_leaves=0, max_features=1, min_split=2, min_decrease=0.0, purity=math.inf
    )
    plan = replace(
        plan, index=np.arange(own.n_rows), weight=None if plan.weight is None else plan.weight[reached], rules=rules
    )
    sort = presort(own)
    _, floor, ceiling = bounded_values(tree, signs_of(data))
    return _Node(own, make_job(own, sort.buckets, plan), sort.n_groups, plan.weight_unit, (floor[node], ceiling[node]))


def _codes_first(data: TrainingData) -> TrainingData:
    """Turn each number in which these rows have special codes into a category: the code that each row has.

    No special code meets a threshold, so such a feature can only be split that way.
    """
    coded = [at for at, column in enumerate(data.columns) if np.isin(data.X[:, at], column.codes).any()]
    if not coded:
        return data
    X = data.X.copy(order="F")
    columns = list(data.columns)
    for at in coded:
        codes = columns[at].codes
        X[:, at] = np.where(np.isin(X[:, at], codes), np.searchsorted(codes, X[:, at]) + 1, 0)
        columns[at] = Column(columns[at].name, "categorical", ("no code", *map(_code_label, codes)))
    signs = data.monotonic
    if signs:
        signs = tuple(0 if at in coded else sign for at, sign in enumerate(signs))
    return replace(data, X=X, columns=tuple(columns), monotonic=signs)


def _code_label(code: float) -> str:
    return f"code {plain_number(code)}"


def _gains(at: _Node, order: np.ndarray, feature: int) -> np.ndarray:
    """The gain of each cut of the rows in `order`, by the number of rows that go left."""
    root = Grower(at.job, at.data.columns, at.n_groups, at.weight_unit).describe_root(0, at.bounds)
    gains = np.full(len(order) + 1, -np.inf)
    node = root.nodes[0]
    gains_along(new_family(at.job, at.n_groups), at.job, root, order.copy(), int(at.job.signs[feature]), gains)
    second_unit = 1.0 if at.job.rules.criterion == ABSOLUTE_ERROR else node["unit"]  # the others square the target
    with np.errstate(over="ignore"):
        gains = gains / node["weight"] / node["unit"] / second_unit
    return np.minimum(gains, np.finfo(np.float64).max)


def split_made(model: Model, node: int) -> FeatureSplit:
    """The tree's own split at a node, which need not be its feature's best."""
    tree = _tree_of(model)
    column = model.columns[tree.feature[node]]
    groups = None
    if tree.kind[node] == CATEGORY:
        groups = [list[str]() for _ in tree.children(node)]
        own = slice(*tree.category_start[node : node + 2])
        for position, branch in zip(tree.category_code[own], tree.category_branch[own], strict=True):
            groups[branch].append(column.categories[position])
    elif tree.kind[node] == CODE:
        listed = tree.category_code[slice(*tree.category_start[node : node + 2])]
        groups = [["any other value"], [_code_label(column.codes[position]) for position in listed]]
    return FeatureSplit(
        column.name,
        max(float(tree.gain[node]), 0.0),
        float(tree.threshold[node]) if tree.kind[node] == THRESHOLD else None,
        groups,
        None if tree.missing_branch[node] == UNSEEN_BRANCH else int(tree.missing_branch[node]),
        [int(tree.samples[child]) for child in tree.children(node)],
    )
