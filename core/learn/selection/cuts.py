"""The smaller trees inside a grown one. A cut marks the nodes that become leaves, as `Tree.collapse` takes it."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.inputs.params import Params
from whytree.core.models.tree import Tree


class CutFinder:
    """Finds in `tree` the trees that tighter limits would have grown."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def at(self, params: Params) -> Bools:
        """The cut for the `max_depth`, `max_leaf_nodes` and `ccp_alpha` of `params`."""
        tree = self.tree
        cut = tree.is_leaf if params.max_depth is None else tree.is_leaf | (tree.depths >= params.max_depth)
        if params.max_leaf_nodes is not None:
            cut = _best_first(tree, self._removed, cut, params.max_leaf_nodes)
        return cut if params.ccp_alpha == 0 else cheapest_cut(tree, self._risk, params.ccp_alpha, cut)

    @cached_property
    def _removed(self) -> list[float]:
        return (self.tree.gain * self.tree.weight).tolist()

    @cached_property
    def _risk(self) -> Floats:
        return risk(self.tree)


def risk(tree: Tree) -> Floats:
    """Each node's part of the tree's impurity, were it a leaf."""
    return tree.impurity * (tree.weight / tree.weight[0])


def _best_first(tree: Tree, removed: list[float], stopped: Bools, max_leaves: int) -> Bools:
    """The cut that best-first growth would have reached with `max_leaves` leaves."""
    cut = np.ones(tree.n_nodes, np.bool_)
    waiting = [(0.0, 0)]
    leaves = 1
    while waiting and leaves < max_leaves:
        _, node = heapq.heappop(waiting)
        children = tree.children(node)
        if not stopped[node] and leaves + len(children) - 1 <= max_leaves:
            cut[node] = False
            leaves += len(children) - 1
            for child in children:
                heapq.heappush(waiting, (-removed[child], child))
    return cut


def cheapest_cut(tree: Tree, loss: Floats, price: float, stopped: Bools | None = None) -> Bools:
    """The smallest subtree that minimises its leaves' `loss` plus `price` for each leaf."""
    cut = tree.is_leaf.copy() if stopped is None else stopped.copy()
    below = np.zeros(tree.n_nodes)
    for level in reversed(tree.levels):
        alone = loss[level] + price
        cut[level] |= alone <= below[level] * (1 + 1e-12)  # a tie must not hang on the order of a sum
        if level.start:
            np.add.at(below, tree.parent[level], np.where(cut[level], alone, below[level]))
    return cut


def collapse_alphas(tree: Tree) -> Floats:
    """Find, for each split, the least `ccp_alpha` that removes it; 0 at a leaf. This is the weakest-link sequence.

    A subtree's splits fall in blocks, each at its own alpha. A node's block takes in every block below that would
    outlast it. The blocks are kept in heaps, and the smaller heap joins the larger, so depth costs nothing.
    """
    removed = (np.maximum(tree.gain, 0.0) * (tree.weight / tree.weight[0])).tolist()
    alphas = np.zeros(tree.n_nodes)
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        *smaller, blocks = sorted((heaps.pop(child, []) for child in tree.children(node)), key=len)
        for heap in smaller:
            for block in heap:
                heapq.heappush(blocks, block)
        gain = removed[node]
        leaves = len(smaller)
        while blocks and -blocks[0][0] >= gain / leaves:
            _, more_gain, more_leaves = heapq.heappop(blocks)
            gain = gain + more_gain
            leaves = leaves + more_leaves
        alphas[node] = gain / leaves
        heapq.heappush(blocks, (-gain / leaves, gain, leaves))
        heaps[node] = blocks
    for level in tree.levels[1:]:
        alphas[level] = np.minimum(alphas[level], alphas[tree.parent[level]])
    return alphas


@dataclass(frozen=True, eq=False)
class PruningPath:
    """Each alpha at which a tree loses splits, from 0 up, and the total impurity of the leaves that are left."""

    ccp_alphas: Floats
    impurities: Floats

    def __getitem__(self, name: str) -> Floats:
        """scikit-learn's result is read by key as often as by attribute."""
        return vars(self)[name]


def pruning_path(tree: Tree, loss: Floats | None = None) -> PruningPath:
    """Find a tree's pruning path. Given each node's `loss`, the leaves' total of that stands in for their impurity."""
    loss = risk(tree) if loss is None else loss
    splits = ~tree.is_leaf
    harm = loss - np.bincount(tree.parent[1:], loss[1:], tree.n_nodes)
    alphas, step = np.unique(np.append(collapse_alphas(tree)[splits], 0.0), return_inverse=True)
    added = np.cumsum(np.bincount(step, np.append(harm[splits], 0.0)))
    return PruningPath(alphas, loss[tree.leaves].sum() + added)


def deciding_nodes(tree: Tree, cut: Bools) -> Ints:
    """For each node, the highest cut node on its path, or itself if there is none."""
    deciding = np.arange(tree.n_nodes)
    for level in tree.levels[1:]:
        above = deciding[tree.parent[level]]
        deciding[level] = np.where(cut[above], above, deciding[level])
    return deciding
