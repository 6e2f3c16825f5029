"""Turning a tree on `spread_codes(data)` into one on `data`, in which no special code meets a threshold."""

import numpy as np

from whytree.core.kit.arrays import Ints
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.shaping.rebuild import Split, build_tree, follow
from whytree.core.models.routing import CODE
from whytree.core.models.tree import Tree


def fold_codes(tree: Tree, spread: TrainingData, data: TrainingData, min_leaf: int) -> Tree:
    """Rebuild a tree on the original features. Its figures are yet to be filled in.

    Where coded rows went along with a test of the amounts, they are first set apart. They then meet the splits that
    they met before, as far as those leave `min_leaf` of them on each side.
    """
    position = {column.name: at for at, column in enumerate(data.columns)}

    def split_of(source: tuple[int, bool], rows: Ints) -> tuple[Split, list[tuple[int, bool]]] | None:
        node, set_apart = source
        _, found = follow(tree, node, spread, rows)
        if found is None or (set_apart and np.bincount(found[0].branches).min() < min_leaf):
            return None
        split, children = found
        feature = position[spread.columns[split.feature].name]
        coded = np.isin(data.X[rows, feature], data.columns[feature].codes)
        if split.feature != feature:  # a split of the codes themselves: one branch is listed, and the rest go on
            listed = max(range(len(children)), key=lambda branch: coded[split.branches == branch].all())
            rest = children[1 - listed] if len(children) == 2 else node
            taken = (split.branches == listed).astype(np.intp)
            return Split(CODE, feature, taken), [(rest, set_apart), (children[listed], set_apart)]
        if coded.any():
            return Split(CODE, feature, coded.astype(np.intp)), [source, (children[split.branches[coded][0]], True)]
        return split, [(child, set_apart) for child in children]

    return build_tree(data, (0, False), split_of)[0]
