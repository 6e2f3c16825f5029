"""Joining the nodes that threads have grown into one `Tree`."""

from typing import TypeAlias

import numpy as np

from whytree.core.learn.exact.kernels.growth import Growth
from whytree.core.learn.exact.kernels.layout import ABSOLUTE_ERROR, R2, FitRules
from whytree.core.learn.exact.midpoints import thresholds_between
from whytree.core.models.routing import CATEGORY, LEAF, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import Column

Piece: TypeAlias = dict[str, np.ndarray]
"""Some of a tree's nodes, in any order: `Tree`'s arrays by name, with each node's `place` and `n_categories`."""

_LARGEST = np.finfo(np.float64).max


def figures_of(growth: Growth, rules: FitRules, weight_unit: float, which: np.ndarray) -> Piece:
    """Give `Tree`'s figures for some nodes, in the caller's units.

    A figure too large for a double is the largest one.
    """
    unit = growth.nodes["unit"][which]
    value = growth.value[which]
    with np.errstate(all="ignore"):
        impurity = growth.nodes["impurity"][which] / unit / (1.0 if rules.criterion == ABSOLUTE_ERROR else unit)
        weight = growth.nodes["weight"][which] * weight_unit
    figures = {
        "samples": growth.nodes["samples"][which].astype(np.int64),
        "weight": np.minimum(weight, _LARGEST),
        "impurity": np.minimum(impurity, _LARGEST),
        "value": value,
        "counts": growth.counts[which].astype(np.int64),
    }
    if rules.criterion == R2:
        parts = np.split(value, [1, 1 + value.shape[1] // 2], axis=1)
        for name, part in zip(("value", "slope", "center"), parts, strict=True):
            figures[name] = np.ascontiguousarray(part)
    return figures


def piece_of(growth: Growth, rules: FitRules, weight_unit: float, columns: tuple[Column, ...]) -> Piece:
    """Give the nodes that one growth kept, as a piece of the tree."""
    kept = np.flatnonzero(growth.nodes["kept"][: growth.tally["nodes"][0]])

    def field(name: str) -> np.ndarray:
        return growth.nodes[name][kept]

    kind = field("kind")
    leaf = kind == LEAF
    sizes = np.where(kind == CATEGORY, field("n_categories"), 0)
    threshold = np.full(len(kept), np.nan)
    at = kept[kind == THRESHOLD]
    below, above, feature = (growth.nodes[name][at] for name in ("below", "above", "feature"))
    threshold[kind == THRESHOLD] = thresholds_between(below, above, feature, columns)
    return figures_of(growth, rules, weight_unit, kept) | {
        "place": field("depth").astype(np.int64) << 32 | field("start"),  # ascending is breadth first
        "kind": kind,
        "feature": np.where(leaf, -1, field("feature")),
        "threshold": threshold,
        "n_children": np.where(leaf, 0, field("n_children")),
        "missing_branch": np.where(leaf, UNSEEN_BRANCH, field("missing_branch")),
        "n_categories": sizes,
        "categories": growth.categories[_ranges(field("first_category"), sizes)],
    }


def tree_of(pieces: list[Piece]) -> Tree:
    """Join the pieces into a tree. Empties the pieces as it goes, so that a large tree is not held twice."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([piece.pop(name) for piece in pieces])

    order = np.argsort(joined("place"))
    sizes = joined("n_categories")
    categories = joined("categories")[_ranges((np.cumsum(sizes) - sizes)[order], sizes[order])]
    return Tree(
        category_start=np.concatenate([[0], np.cumsum(sizes[order])]).astype(np.int32),
        category_code=categories[:, 0].copy(),
        category_branch=categories[:, 1].copy(),
        **{name: joined(name).take(order, axis=0) for name in list(pieces[0])},  # type: ignore[arg-type]
    )


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The positions in all of `start:start + size`, one range after another."""
    ends = np.cumsum(sizes)
    return np.repeat(starts - (ends - sizes), sizes) + np.arange(sizes.sum())
