"""A model's trees as the attributes of ONNX's TreeEnsemble, whose splits all have two branches."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.core.analysis.export.runnable.review import UnseenValues
from whytree.core.models.nodes import Nodes
from whytree.core.models.regions import Categories, Constraint
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column

# The ensemble's two sums.
SEGMENT = 0  # a row's segment
FLAGS = 1  # how many trees never saw a value of it
# ONNX's numbers for the kinds of test.
_AT_MOST = 0
_LESS = 1
_MEMBER = 6
# onnxruntime merges neighbouring tests for the numbers 1 to 64 into bit masks. That forgets where missing values go,
# and in 1.21 misreads the tests that were not merged. So categories are numbered from beyond its reach.
FIRST_CATEGORY = 100

_Place: TypeAlias = int | float
"""A node of the model's tree, or as a float, a leaf's weight."""
_Fork: TypeAlias = tuple[list[tuple[Constraint, _Place]], _Place]
"""Tests of one feature, to try in turn, and where the other rows go."""


class EnsembleInput(NamedTuple):
    """A column of the ensemble's input.

    `listed` numbers the categories or codes from FIRST_CATEGORY, and gives any other value the number after the last.
    Codes cannot be tested as they are, since onnxruntime looks for a number in a set in single precision.
    """

    feature: int
    listed: bool


def category_numbers(column: Column, values: Categories) -> list[int]:
    """The numbers that stand for some categories in a `listed` input."""
    positions = [*values.positions, len(column.categories)] if values.unseen else values.positions
    return [FIRST_CATEGORY + position for position in positions]


def ensemble(decider: Decider) -> tuple[list[EnsembleInput], dict[str, Any]]:
    """The columns and attributes of a TreeEnsemble that holds each tree twice: to route a row, and to flag it."""
    model = decider.model
    built = _Ensemble(decider.columns)
    for at, tree in enumerate(model.trees):
        weights = np.arange(len(tree), dtype=np.float64)
        if model.card:  # a segment is the points above the least that the card can give
            weights = np.array(model.card.points[at], np.float64)
            weights -= weights[tree.leaves].min()
        built.add(SEGMENT, tree, _routing(tree, weights.tolist()))
        built.add(FLAGS, tree, _flagging(tree, UnseenValues(decider.columns, tree)))
    return list(built.inputs) or [EnsembleInput(0, decider.columns[0].type == "categorical")], built.attributes()


def _routing(tree: Nodes, weights: list[float]) -> Callable[[int], _Fork | float]:
    return lambda node: weights[node] if tree[node].is_leaf else _branches(tree, node)


def _flagging(tree: Nodes, unseen: UnseenValues) -> Callable[[int], _Fork | float]:
    def fork_at(node: int) -> _Fork | float:
        if node not in unseen.ahead:
            return 0.0
        tests, otherwise = _branches(tree, node)
        return ([(unseen.at[node], 1.0), *tests] if node in unseen.at else tests), otherwise

    return fork_at


def _branches(tree: Nodes, node: int) -> _Fork:
    """A split as tests to try in turn.

    The branch of the larger numbers, the amounts or the most categories needs none.
    """
    children = tree[node].children
    edges = [tree.edge(child) for child in children]
    last = 0 if tree[node].sets_codes_apart else 1
    if sizes := [edge.bits.bit_count() for edge in edges if isinstance(edge, Categories)]:
        last = sizes.index(max(sizes))
    return [(edge, children[at]) for at, edge in enumerate(edges) if at != last], children[last]


class _Ensemble:
    """The splits and leaves of a TreeEnsemble, gathered one tree at a time."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self.inputs: dict[EnsembleInput, int] = {}
        self._roots: list[int] = []
        self._splits: list[tuple[int, int, float, bool]] = []  # input, mode, threshold, whether missing passes
        self._links: dict[tuple[int, bool], tuple[int, bool]] = {}  # by split and outcome: a position, and if a leaf's
        self._leaves: list[tuple[int, float]] = []
        self._members: list[float] = []

    def add(self, target: int, tree: Nodes, fork_at: Callable[[int], _Fork | float]) -> None:
        """Add a tree to the sum `target`. `fork_at` gives a node's tests, or its weight if it is a leaf."""
        self._roots.append(len(self._splits))
        queue: deque[tuple[_Place, tuple[int, bool] | None]] = deque([(0, None)])
        if isinstance(weight := fork_at(0), float):  # a root must be a split
            queue = deque((weight, (len(self._splits), outcome)) for outcome in (True, False))
            self._splits.append((0, _AT_MOST, 0.0, False))
        while queue:
            place, link = queue.popleft()
            fork = place if isinstance(place, float) else fork_at(place)
            if isinstance(fork, float):
                assert link is not None
                self._links[link] = len(self._leaves), True
                self._leaves.append((target, fork))
                continue
            for values, passed in fork[0]:
                if link is not None:
                    self._links[link] = len(self._splits), False
                queue.append((passed, (len(self._splits), True)))
                link = len(self._splits), False
                self._add_split(tree.tested[int(place)], values)
            queue.append((fork[1], link))

    def _add_split(self, feature: int, values: Constraint) -> None:
        column = self._columns[feature]
        mode = _MEMBER
        threshold = 0.0
        if not values.has_values:
            mode = _LESS
            threshold = -math.inf
        elif isinstance(values, Categories):
            self._members += [*category_numbers(column, values), math.nan]
        elif values.only:
            self._members += [*sorted(FIRST_CATEGORY + column.codes.index(code) for code in values.only), math.nan]
        else:
            mode = _AT_MOST
            threshold = values.high
        read = EnsembleInput(feature, mode == _MEMBER or column.type == "categorical")
        self._splits.append((self.inputs.setdefault(read, len(self.inputs)), mode, threshold, values.missing))

    def attributes(self) -> dict[str, Any]:
        inputs, modes, thresholds, missing = zip(*self._splits, strict=True)
        # onnxruntime 1.21 to 1.23 take a root for a leaf if its two branches have the same number, even where one is a
        # split and the other a leaf. So leaves are numbered past the splits, after as many that nothing leads to.
        first_leaf = len(self._splits)
        targets, weights = zip(*[(SEGMENT, 0.0)] * first_leaf, *self._leaves, strict=True)
        found: dict[str, Any] = {
            "n_targets": 2,
            "tree_roots": self._roots,
            "nodes_featureids": inputs,
            "nodes_modes": np.array(modes, np.uint8),
            "nodes_splits": np.array(thresholds, np.float64),
            "nodes_missing_value_tracks_true": list(map(int, missing)),
            "leaf_targetids": targets,
            "leaf_weights": np.array(weights, np.float64),
        }
        for outcome, side in ((True, "true"), (False, "false")):
            links = [self._links[split, outcome] for split in range(len(self._splits))]
            found[f"nodes_{side}nodeids"] = [first_leaf + at if is_leaf else at for at, is_leaf in links]
            found[f"nodes_{side}leafs"] = [int(is_leaf) for _, is_leaf in links]
        if self._members:
            found["membership_values"] = np.array(self._members, np.float64)
        return found
