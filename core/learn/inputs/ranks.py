"""Ordered categories as numbers, so that every learner keeps their order without knowing of it.

A category becomes its rank. One that stands outside the order, such as "unknown", becomes a special code, and so gets
a branch of its own. Afterwards, each split on ranks is turned back into one that lists the categories.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.model import Model
from whytree.core.models.routing import CATEGORY, CODE, THRESHOLD
from whytree.core.models.scorecard import Scorecard
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.schema.columns import Column

_MOST_OUTSIDE = 20
_CODE_STEP = 2.0**-10


class Ranking:
    """Some rows with ranks for their ordered categories, and the way back for a model that was trained on those."""

    def __init__(self, data: TrainingData, more_ranks: Mapping[int, Floats] | None = None) -> None:
        """`more_ranks` orders other features too: for each, a whole number by category, of which some may be equal."""
        self._columns = data.columns
        ranks = {at: column.ranks for at, column in enumerate(data.columns) if column.order} | dict(more_ranks or {})
        self._numbers: dict[int, Floats] = {}  # by feature, the number that stands for each category
        columns = list(data.columns)
        X = data.X.copy(order="F") if ranks else data.X
        for at, own in ranks.items():
            known = data.X[:, at] >= 0
            positions = data.X[known, at].astype(np.intp)
            counts = np.bincount(positions, minlength=len(own))
            least_rows = data.safeguards.least_rows if data.safeguards else 1
            columns[at], self._numbers[at] = _as_numbers(columns[at], own, counts, least_rows)
            X[:, at] = np.nan
            X[known, at] = self._numbers[at][positions]
        self.data = replace(data, X=X, columns=tuple(columns))

    def restored(self, model: Model) -> Model:
        """The model that answers for the original columns as this one does for ranks. It may use only some of them."""
        if not self._numbers:
            return model
        positions = {column.name: at for at, column in enumerate(self._columns)}
        originals = [positions[column.name] for column in model.columns]
        columns = tuple(self._columns[at] for at in originals)
        numbers = {feature: self._numbers[at] for feature, at in enumerate(originals) if at in self._numbers}
        if isinstance(model, Scorecard):
            trees = tuple(_listing_categories(tree, numbers).on(columns) for tree in model.arrays)
            return replace(model, columns=columns, arrays=trees)
        assert isinstance(model, TreeModel)
        return replace(model, columns=columns, tree=_listing_categories(model.tree, numbers).on(columns))


def commonest_in_order(ranks: Floats, counts: Ints) -> int:
    """The position of the commonest category that has a rank."""
    return int(np.where(np.isnan(ranks), -1, counts).argmax())


def _as_numbers(column: Column, ranks: Floats, counts: Ints, least_rows: int) -> tuple[Column, Floats]:
    """The column of a category's ranks, and the number for each category.

    A code lies just under the typical rank, so that it goes with that wherever it is not set apart. A category outside
    the order that is too rare for a leaf takes that rank itself.
    """
    typical = float(ranks[commonest_in_order(ranks, counts) if column.typical is None else int(column.typical)])
    commonest_first = np.argsort(-counts, kind="stable")
    outside = [at for at in commonest_first if np.isnan(ranks[at]) and counts[at] >= least_rows][:_MOST_OUTSIDE]
    codes = typical - _CODE_STEP * np.arange(len(outside), 0, -1)
    numbers = np.where(np.isnan(ranks), typical, ranks)
    numbers[outside] = codes
    ranked = Column(column.name, whole=True, low=0.0, high=float(np.nanmax(ranks)), codes=tuple(codes.tolist()))
    return replace(ranked, typical=None if column.typical is None else typical), numbers


def _listing_categories(tree: Tree, numbers: Mapping[int, Floats]) -> Tree:
    """The same tree, in which each split on ranks lists every category with the branch that its number takes."""
    on_ranks = np.isin(tree.feature, list(numbers)) & np.isin(tree.kind, (THRESHOLD, CODE))
    listed = []
    for node in range(tree.n_nodes):
        entries = slice(*tree.category_start[node : node + 2])
        if not on_ranks[node]:
            listed.append(np.column_stack([tree.category_code[entries], tree.category_branch[entries]]))
            continue
        own = numbers[tree.feature[node]]
        branches = np.isin(own, tree.codes_at(node)) if tree.kind[node] == CODE else own > tree.threshold[node]
        listed.append(np.column_stack([np.arange(len(own)), branches]))
    positions, branches = np.concatenate(listed).astype(np.int32).T
    return replace(
        tree,
        kind=np.where(on_ranks, CATEGORY, tree.kind).astype(np.int32),
        threshold=np.where(on_ranks, np.nan, tree.threshold),
        category_start=np.cumsum([0, *map(len, listed)]).astype(np.int32),
        category_code=positions.copy(),
        category_branch=branches.copy(),
    )
