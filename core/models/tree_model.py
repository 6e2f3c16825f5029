"""The family of one decision tree."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.models.effort import UNLIMITED, Effort
from whytree.core.models.gaps import Gaps
from whytree.core.models.model import Goal, Model, OpenLeaves, RowChange
from whytree.core.models.nodes import Move, Nodes, Slope
from whytree.core.models.regions import Region, set_bits
from whytree.core.models.routing import CODE
from whytree.core.models.tree import Tree
from whytree.core.schema.columns import Column, Label

_WORK_A_LEAF = 10  # that a search tries to reach


@dataclass(frozen=True, eq=False)
class TreeModel(Model):
    """A model that is one decision tree. Its segments are its nodes."""

    columns: tuple[Column, ...]
    classes: tuple[Label, ...]
    tree: Tree
    gaps: Gaps | None = None

    card = None
    family = "tree"
    segment_kind = "leaf"

    @cached_property
    def trees(self) -> tuple[Nodes, ...]:
        return (Nodes(self.tree, self.columns),)

    @property
    def values(self) -> Floats:
        return self.tree.value

    @property
    def samples(self) -> Ints:
        return self.tree.samples

    @property
    def segments(self) -> Ints:
        return self.tree.leaves

    @property
    def importances(self) -> Floats:
        return self.tree.importances(len(self.columns))

    def with_columns(self, columns: tuple[Column, ...]) -> Self:
        # An imported file may have its own way with categories that it does not list, and added ones must keep it.
        tree = self.tree
        gaps = self.gaps
        for feature, (before, after) in enumerate(zip(self.columns, columns, strict=False)):
            if added := range(len(before.categories), len(after.categories)):
                tree = tree.listing_as_unseen(feature, added)
                gaps = gaps and gaps.listing_as_unseen(feature, added)
        return replace(self, columns=columns, tree=tree, gaps=gaps)

    def segment_of(self, nodes: Sequence[int]) -> int:
        return nodes[0]

    def segments_of(self, leaves: Sequence[Ints]) -> Ints:
        return leaves[0]

    def route(self, X: Floats, threads: int | None = None) -> tuple[Ints, Bools]:
        return route_with_codes(self.tree, self.columns, X, threads)

    def predict(self, X: Floats, threads: int | None = None) -> Floats:
        return self.tree.predict(X, threads)

    def effects(self, tree: int, output: int) -> Floats:
        return self.scores(output)

    def scores(self, output: int) -> Floats:
        return self.tree.value[:, output]

    def baseline(self, output: int) -> float:
        return self.tree.value.item(0, output)

    def contexts(self, tree: int) -> Iterator[tuple[Region, Ints]]:
        yield {}, np.arange(self.tree.n_nodes)

    def goal(self, wanted: Bools) -> Goal:
        return _Leaves(self.trees[0], self.trees[0].leaf_sets.where(wanted))

    def slopes(self, segment: int) -> list[Slope]:
        slope = self.tree.slope
        center = self.tree.center
        if slope is None or center is None:
            return []
        features = np.flatnonzero(slope[segment]).tolist()
        return [Slope(feature, slope.item(segment, feature), center.item(segment, feature)) for feature in features]

    def values_at(self, segments: Ints, X: Floats) -> Floats:
        return self.tree.values_at(segments, X)

    def differs_from(self, segment: int) -> Bools:
        differs = super().differs_from(segment)
        slope = self.tree.slope
        center = self.tree.center
        if slope is not None and center is not None:
            differs |= ((slope != slope[segment]) | ((center != center[segment]) & (slope != 0))).any(axis=1)
        return differs

    @property
    def has_equations(self) -> bool:
        return self.tree.slope is not None

    @cached_property
    def linear_features(self) -> list[int]:
        slope = self.tree.slope
        return [] if slope is None else np.flatnonzero(slope[self.tree.leaves].any(axis=0)).tolist()


def route_with_codes(tree: Tree, columns: Sequence[Column], X: Floats, threads: int | None) -> tuple[Ints, Bools]:
    """Route rows as `Tree.route` does, but a special code that meets a test of the amounts is unseen too.

    No training row's did.
    """
    leaves, unseen = tree.route(X, threads)
    for feature, column in enumerate(columns):
        if not column.codes:
            continue
        compares = (tree.feature == feature) & (tree.kind != CODE)
        if compares.any():
            unseen |= tree.under(compares)[leaves] & np.isin(X[:, feature], column.codes)
    return leaves, unseen


class _Leaves(Goal):
    """The goal of reaching some leaves. They are bits, so that a question about all of them is a few ANDs."""

    def __init__(self, nodes: Nodes, leaves: int) -> None:
        self._nodes = nodes
        self._leaves = leaves

    def _open(self, open_to: OpenLeaves, held: Iterable[int]) -> int:
        leaves = self._leaves
        for feature in held:
            leaves &= open_to.get(feature, leaves)
        return leaves

    def is_reachable(self, open_to: OpenLeaves, held: Iterable[int]) -> bool:
        return self._open(open_to, held) != 0

    def blockers(self, open_to: OpenLeaves, candidates: Sequence[int], held: Iterable[int] = ()) -> list[int]:
        # Dropping more can only open more leaves, so a candidate that was needed stays needed: one pass is enough.
        open_to_kept = self._open(open_to, held)
        open_to_later = [open_to_kept]
        for feature in reversed(candidates):
            open_to_later.append(open_to_later[-1] & open_to[feature])
        open_to_later.pop()
        kept = []
        for feature in candidates:
            if open_to_kept & open_to_later.pop():
                kept.append(feature)
                open_to_kept &= open_to[feature]
        return kept

    def nearest(
        self, open_to: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move, effort: Effort = UNLIMITED
    ) -> Iterator[RowChange]:
        effort.spend(5 + len(open_to) * (1 + len(self._nodes) / 4000))
        remaining = self._open(open_to, held)
        closed_to = {feature: closed for feature, leaves in open_to.items() if (closed := remaining & ~leaves)}
        for layer in _by_number_closed(list(closed_to.values()), remaining):
            if not (layer := layer & remaining):
                continue
            if effort.must_stop():
                return
            effort.spend(_WORK_A_LEAF * layer.bit_count())
            offered = set()
            for change in sorted(self._changes(layer, row, move)):
                if (features := frozenset(change.values)) in offered:
                    continue
                offered.add(features)
                yield change
                needing_all = remaining
                for feature in features:
                    needing_all &= closed_to[feature]
                remaining &= ~needing_all
            remaining &= ~layer
            if not remaining:
                break

    def _changes(self, leaves: int, row: Sequence[float], move: Move) -> Iterator[RowChange]:
        nodes = self._nodes
        for position in set_bits(leaves):
            leaf = nodes.leaf_sets.leaves[position]
            if found := nodes.changes_to(leaf, row, move):
                distance, values = found
                yield RowChange(min(distance, sys.float_info.max), leaf, values)


def _by_number_closed(closed_to: list[int], leaves: int) -> Iterator[int]:
    """The `leaves` that exactly one of the sets holds, then those that exactly two hold, and so on."""
    # Binary addition, done for all leaves at once: digits[i] holds bit i of every leaf's count.
    digits = [0] * len(closed_to).bit_length()
    for carry in closed_to:
        for place, digit in enumerate(digits):
            digits[place] = digit ^ carry
            carry = digit & carry
            if not carry:
                break
    for count in range(1, len(closed_to) + 1):
        layer = leaves
        for place, digit in enumerate(digits):
            layer &= digit if count >> place & 1 else ~digit
        yield layer
