"""A tree as plain lists, for storage, and what of it goes into a fingerprint."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from whytree.core.kit.arrays import Ints
from whytree.core.kit.feedback import InputError
from whytree.core.models.gaps import Gaps
from whytree.core.models.routing import CATEGORY, CODE, LEAF, PRESENCE, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.schema.columns import UNSEEN, Column, Label, iso_date, label_key


@dataclass(frozen=True)
class TreeDocument:
    """The arrays of `Tree`. None stands for no threshold, or for an impurity too large for a float."""

    kind: list[int]
    feature: list[int]
    threshold: list[float | None]
    n_children: list[int]
    missing_branch: list[int]
    category_start: list[int]
    category_code: list[int]
    category_branch: list[int]
    samples: list[int]
    weight: list[float]
    impurity: list[float | None]
    value: list[list[float]]
    counts: list[list[int]]
    slope: list[list[float]] | None
    center: list[list[float]] | None


_ARRAY_TYPES: dict[str, type] = {
    **dict.fromkeys(("kind", "feature", "n_children", "missing_branch"), np.int32),
    **dict.fromkeys(("category_start", "category_code", "category_branch"), np.int32),
    **dict.fromkeys(("samples", "counts"), np.int64),
    **dict.fromkeys(("threshold", "weight", "impurity", "value", "slope", "center"), np.float64),
}


def write_tree(model: TreeModel) -> TreeDocument:
    """Turn a tree into its stored form."""
    tree = model.tree
    arrays = {name: getattr(tree, name) for name in _ARRAY_TYPES}
    lists = {name: None if array is None else array.tolist() for name, array in arrays.items()}
    for name in ("threshold", "impurity"):
        lists[name] = [number if math.isfinite(number) else None for number in getattr(tree, name).tolist()]
    return TreeDocument(**lists)  # type: ignore[arg-type]


def read_tree(
    document: TreeDocument, columns: tuple[Column, ...], classes: tuple[Label, ...], gaps: Gaps | None = None
) -> TreeModel:
    """Turn a stored tree back into a model.

    It is checked whole: kernels trust its indices, and it may come from anywhere.
    """
    try:
        lists = {name: getattr(document, name) for name in _ARRAY_TYPES}
        arrays: dict[str, np.ndarray] = {
            name: np.array(items, _ARRAY_TYPES[name]) for name, items in lists.items() if items is not None
        }
    except (OverflowError, ValueError):
        raise damaged("its arrays are ragged, or hold a number out of range") from None
    arrays["impurity"][np.isnan(arrays["impurity"])] = np.inf
    model = TreeModel(columns, classes, Tree(**arrays, codes=(), typical=()).on(columns), gaps)
    for check in (_check_columns, _check_sizes, _check_links, _check_splits, _check_categories, _check_figures):
        check(model)
    if gaps is not None:
        _check_gaps(model, gaps)
    return model


def tree_bytes(model: TreeModel, decisions: Ints) -> Iterator[bytes]:
    """Yield the bytes that a tree's fingerprint covers.

    They are what decides: the features, the splits, and what each leaf answers, with its class in `decisions`.

    Categories enter by name, so that one which no split saw changes nothing. Stored versions are checked against a
    hash of these bytes, so they can never change.
    """
    tree = model.tree
    leaves = model.tree.leaves
    owners = np.repeat(tree.feature, np.diff(tree.category_start))
    listed = zip(owners, tree.category_code, strict=True)
    names = [None if at == UNSEEN else _listable(model.columns[feature])[at] for feature, at in listed]
    head = [[[column.name, column.type] for column in model.columns], model.classes, tree.n_nodes, names]
    yield json.dumps(head, separators=(",", ":")).encode()
    links = [tree.kind, tree.feature, tree.n_children, tree.missing_branch, tree.fallback_branch]
    for whole in (*links, tree.category_start, tree.category_branch, decisions):
        yield np.asarray(whole, "<i8").tobytes()
    answers = [array[leaves] for array in (tree.value, tree.slope, tree.center) if array is not None]
    for numbers in (tree.threshold[tree.kind == THRESHOLD], *answers):
        yield np.asarray(numbers + 0.0, "<f8").tobytes()  # adding zero turns -0.0 into 0.0
    if model.gaps is not None:
        yield json.dumps(astuple(model.gaps)).encode()


def _listable(column: Column) -> tuple[str, ...] | tuple[float, ...]:
    """What a split on this column lists by position: its categories, or its special codes."""
    return column.categories or column.codes


def damaged(why: str) -> InputError:
    """The error for a stored model that fails a check."""
    return InputError(f"The model is damaged: {why}.", "model")


def require(holds: object, otherwise: str) -> None:
    """Refuse a model as damaged, for the reason `otherwise`, unless every entry of `holds` is true."""
    if not np.all(np.asarray(holds)):
        raise damaged(otherwise)


def _is_date(days: float | None) -> bool:
    try:
        return days is None or bool(iso_date(days))
    except OverflowError:
        return False


def _is_a_value(column: Column, encoded: float | None) -> bool:
    if encoded is None:
        return True
    if column.type == "categorical":
        return encoded in column.positions.values()
    return _is_date(encoded) if column.type == "date" else math.isfinite(encoded) and encoded not in column.codes


def check_columns(columns: Sequence[Column]) -> None:
    """Refuse stored columns that repeat a name or a category, or whose figures make no sense."""
    require(0 < len(columns) == len({column.name for column in columns}), "it needs distinct features")
    for column in columns:
        require(len(column.positions) == len(column.categories), f"{column.name!r} lists a category twice")
        in_order = list(column.codes) == sorted(set(column.codes))
        require(
            in_order and (column.type == "numeric" or not column.codes),
            f"the codes of {column.name!r} are out of place",
        )
        require(set(column.order) <= column.positions.keys(), f"the order of {column.name!r} is not of its categories")
        require(len(set(column.order)) == len(column.order), f"the order of {column.name!r} lists a category twice")
        require(_is_a_value(column, column.typical), f"the typical value of {column.name!r} is not one of its own")
        require(column.spread > 0, f"the spread of {column.name!r} is not positive")
        if column.type == "date":
            require(_is_date(column.low) and _is_date(column.high), f"the range of {column.name!r} is not of dates")


def _check_columns(model: TreeModel) -> None:
    check_columns(model.columns)
    n_classes = len(model.classes)
    require(n_classes != 1 and len(set(map(label_key, model.classes))) == n_classes, "it needs distinct classes")


def _check_sizes(model: TreeModel) -> None:
    tree = model.tree
    nodes = model.tree.n_nodes
    n_classes = len(model.classes)
    require(nodes > 0, "it has no root")
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_ARRAY_TYPES, (nodes,))
    shapes |= dict.fromkeys(("category_code", "category_branch"), tree.category_code.shape)
    shapes |= dict.fromkeys(("slope", "center"), (nodes, len(model.columns)))
    shapes |= {"category_start": (nodes + 1,), "value": (nodes, n_classes or 1), "counts": (nodes, n_classes)}
    for name, shape in shapes.items():
        array = getattr(tree, name)
        require(array is None or array.shape == shape, f"tree.{name} should have the shape {shape}")
    require((tree.slope is None) == (tree.center is None), "linear leaves need both slope and center")
    require(tree.slope is None or not n_classes, "a classifier has no linear leaves")


def _check_links(model: TreeModel) -> None:
    tree = model.tree
    require(np.isin(tree.kind, (LEAF, THRESHOLD, PRESENCE, CATEGORY, CODE)), "a node is of an unknown kind")
    expected = np.select([tree.is_leaf, tree.kind == CATEGORY], [0, np.maximum(tree.n_children, 2)], 2)
    require(tree.n_children == expected, "a node has the wrong number of children for its kind")
    require(tree.n_children.sum() < tree.n_nodes, "a split has dangling children")
    require(tree.n_children.sum() == tree.n_nodes - 1, "a node has no parent")
    require(tree.parent < np.arange(tree.n_nodes), "its nodes form a cycle")


def _check_splits(model: TreeModel) -> None:
    tree = model.tree
    known = (tree.feature >= 0) & (tree.feature < len(model.columns))
    require(np.where(tree.is_leaf, tree.feature == -1, known), "a node tests a feature that is not listed")
    types = np.array([column.type for column in model.columns])[tree.feature]
    on_threshold = tree.kind == THRESHOLD
    require(types[on_threshold] != "categorical", "a threshold is on a categorical feature")
    require(types[tree.kind == CATEGORY] == "categorical", "a split by category is on a number")
    require(types[tree.kind == CODE] == "numeric", "a split by code is not on a number")
    require(tree.missing_branch[tree.kind == CODE] < 1, "a split by code sends missing values with the codes")
    require(np.isfinite(tree.threshold) == on_threshold, "a threshold is absent or out of place")
    require([_is_date(days) for days in tree.threshold[on_threshold & (types == "date")]], "a date is out of range")
    branch_exists = (tree.missing_branch >= UNSEEN_BRANCH) & (tree.missing_branch < tree.n_children)
    require(branch_exists, "missing values follow a branch that does not exist")
    require(tree.missing_branch[tree.kind == PRESENCE] == 1, "a split on being missing sends missing values astray")


def _check_categories(model: TreeModel) -> None:
    tree = model.tree
    sizes: np.ndarray = np.diff(tree.category_start.astype(np.int64))
    require(tree.category_start[[0, -1]] == [0, len(tree.category_code)], "category_start does not span the codes")
    require(
        np.where(np.isin(tree.kind, (CATEGORY, CODE)), sizes > 0, sizes == 0),
        "categories are listed at the wrong nodes",
    )
    node = np.repeat(np.arange(tree.n_nodes), sizes)
    n_categories = np.array([len(_listable(column)) for column in model.columns])[tree.feature[node]]
    least = np.where(tree.kind[node] == CATEGORY, UNSEEN, 0)
    require((tree.category_code >= least) & (tree.category_code < n_categories), "a split names an unknown category")
    require((np.diff(tree.category_code) > 0) | (np.diff(node) > 0), "a split's categories are out of order")
    branch_exists = (tree.category_branch >= 0) & (tree.category_branch < tree.n_children[node])
    require(branch_exists, "a category follows a branch that does not exist")
    by_code = tree.kind[node] == CODE
    require(tree.category_branch[by_code] == 1, "a code that is set apart follows the amounts")
    with_missing = np.flatnonzero((tree.kind == CATEGORY) & (tree.missing_branch != UNSEEN_BRANCH))
    reached = np.union1d(
        (tree.first_child[node] + tree.category_branch)[~by_code],
        (tree.first_child + tree.missing_branch)[with_missing],
    )
    require(len(reached) == tree.n_children[tree.kind == CATEGORY].sum(), "no category leads to one of its branches")


def _check_figures(model: TreeModel) -> None:
    tree = model.tree
    for array in (tree.weight, tree.value, tree.slope, tree.center):
        require(array is None or np.isfinite(array), "a node's figures are not finite")
    require((tree.samples >= 0) & (tree.weight >= 0) & (tree.counts >= 0).all(axis=1), "a count is negative")
    if model.classes:
        require((tree.value >= 0).all(axis=1) & np.isclose(tree.value.sum(axis=1), 1), "probabilities do not sum to 1")


def _check_gaps(model: TreeModel, gaps: Gaps) -> None:
    require(set(gaps.leaves) <= set(model.segments.tolist()), "a node that gives no prediction is not a leaf")
    features = {*gaps.required, *(span.feature for span in gaps.invalid)}
    require(features <= set(range(len(model.columns))), "it refuses values of a feature that is not listed")
