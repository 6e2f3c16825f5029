"""Turning the scoring procedure into a tree whose splits each test one feature.

Every proof that whytree gives rests on such splits. A plain node of the file becomes one. A compound predicate becomes
several, and a subtree that can be reached in several ways is copied for each.

Surrogates, and the strategies that mix nodes, can need copies without end: a set for every choice of missing values.
So rows with none come first, then those with one, and so on while there is room. The others get no prediction.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from whytree.core.imports.pmml.elements import PmmlError
from whytree.core.imports.pmml.field_types import Amounts, Labels
from whytree.core.imports.pmml.fields import Field, runs, stretch
from whytree.core.imports.pmml.nodes import FileNode
from whytree.core.imports.pmml.predicates import Known, next_test
from whytree.core.imports.pmml.scoring import End, ScoringProcedure, Walk
from whytree.core.models.routing import CATEGORY, LEAF, PRESENCE, THRESHOLD, UNSEEN_BRANCH

SPARE_NODES = 40_000
_NODES_A_FILE_NODE = 4
SPARE_TESTS = 1_000_000  # a long predicate is simplified anew at each node, so few nodes can still take long
_TESTS_A_FILE_NODE = 100


@dataclass(eq=False, slots=True)
class UnfoldedNode:
    """A node of the new tree, with the fields of `Tree`."""

    kind: int = LEAF
    feature: int = -1
    threshold: float = math.nan
    missing_branch: int = UNSEEN_BRANCH
    categories: Sequence[tuple[int, int]] = ()  # each with its branch
    children: list["UnfoldedNode"] = field(default_factory=list)
    prediction_of: FileNode | None = None  # the node whose answer it gives. A leaf with none is a gap
    rows_of: FileNode | None = None  # the node whose counts it has


class Unfolded(NamedTuple):
    """The new tree, and how far it follows the file for rows with missing values."""

    root: UnfoldedNode
    most_missing: int | None  # that a row may meet on its way and still get a prediction; None for any number


class _Part(NamedTuple):
    """Some values of one feature, and how scoring goes on for them."""

    cells: int
    state: Walk | End


class _Task(NamedTuple):
    node: UnfoldedNode
    state: Walk | End
    known: Known


class Unfolding:
    """Builds the new tree from the root down, within limits on its nodes and on the tests that are made."""

    def __init__(self, fields: Sequence[Field], scoring: ScoringProcedure, n_file_nodes: int) -> None:
        self._fields = fields
        self._scoring = scoring
        self._limit = self._room = SPARE_NODES + _NODES_A_FILE_NODE * n_file_nodes
        self._most_tests = SPARE_TESTS + _TESTS_A_FILE_NODE * n_file_nodes
        self._now: list[_Task] = []
        self._later: list[_Task] = []  # those that take one more missing value to reach
        self._counted: set[FileNode] = set()

    def run(self, top: FileNode) -> Unfolded:
        """Unfold the tree under `top`, the node above the file's root."""
        root = UnfoldedNode(rows_of=top.children[0])
        tasks = [_Task(root, Walk(top), {})]
        missing = 0
        while tasks:
            self._now = tasks[::-1]
            self._later = []
            while self._now and self._room > 0 and self._scoring.tests_made < self._most_tests:
                self._unfold(self._now.pop())
            if self._now:
                break
            tasks = self._later
            missing = missing + 1
        else:
            return Unfolded(root, None)
        if not missing:
            raise self._too_large()
        for node, state, known in tasks:
            end = self._scoring.advance(state, known)
            node.kind = LEAF
            node.feature = -1
            node.threshold = math.nan
            node.missing_branch = UNSEEN_BRANCH
            node.categories = ()
            node.children = []
            node.prediction_of = self._scoring.answer(end) if isinstance(end, End) else None
        return Unfolded(root, missing - 1)

    def _too_large(self) -> PmmlError:
        return PmmlError(
            f"Its <CompoundPredicate> elements would take over {self._limit:,} nodes, or {self._most_tests:,} tests, to"
            " write as splits of one field each. Use shorter ones."
        )

    def _unfold(self, task: _Task) -> None:
        """Make a node a split on the next feature that matters, or a leaf if none does."""
        node = task.node
        known = task.known
        state = self._scoring.advance(task.state, known)
        while isinstance(state, Walk):
            feature = next_test(state.predicate).feature
            if len(parts := self._parts(state, known, feature)) > 1:
                node.prediction_of = None if state.is_mixed else state.node
                return self._split(node, known, feature, parts)
            state = self._scoring.advance(parts[0].state, known)
        node.prediction_of = self._scoring.answer(state)

    def _parts(self, walk: Walk, known: Known, feature: int) -> list[_Part]:
        """The values of a feature, by all that the predicates at one node make of them before they ask for another."""
        own = self._fields[feature]
        found = dict[Walk | End, int]()
        pending = [(known.get(feature) or own.present | own.missing, walk)]
        while pending:
            if self._scoring.tests_made > 2 * self._most_tests:  # `run` can stop only between nodes
                raise self._too_large()
            cells, walk = pending.pop()
            true, unknown = next_test(walk.predicate).outcomes
            for part in filter(None, (cells & true, cells & ~(true | unknown), cells & unknown)):
                state = self._scoring.step(walk, {**known, feature: part})
                if isinstance(state, Walk) and state.child >= 0 and next_test(state.predicate).feature == feature:
                    pending.append((part, state))
                else:
                    found[state] = found.get(state, 0) | part
        return [_Part(cells, state) for state, cells in found.items()]

    def _split(self, node: UnfoldedNode, known: Known, feature: int, parts: list[_Part]) -> None:
        """Split a node into `parts`, and queue its children. A copy that only missing values need waits its turn."""
        own = self._fields[feature]
        if isinstance(own, Labels):
            ends = _by_category(node, feature, own, parts)
        else:
            assert isinstance(own, Amounts)
            ends = _by_amount(node, feature, own, parts)
        self._room -= 2 * len(ends) - 2 if isinstance(own, Amounts) else len(ends)
        ways = Counter(state for _, (_, state) in ends)
        for child, (cells, state) in reversed(ends):
            is_entry = isinstance(state, Walk) and state.child < 0 and not state.is_mixed
            is_copy = isinstance(state, Walk) and not cells & ~own.unusual and (ways[state] > 1 or not is_entry)
            if isinstance(state, Walk) and is_entry and not is_copy and state.node not in self._counted:
                self._counted.add(state.node)
                child.rows_of = state.node
            (self._later if is_copy else self._now).append(_Task(child, state, {**known, feature: cells}))


def _by_category(node: UnfoldedNode, feature: int, own: Labels, parts: list[_Part]) -> list[tuple[UnfoldedNode, _Part]]:
    """Split a node by category, and give each child with its part.

    A value with no prediction is left unlisted where it can be, and so takes the largest branch and is flagged.
    """
    invalid = own.refused & own.unlisted
    answered = [_Part(cells & ~invalid, state) for cells, state in parts if state != End() and cells & ~invalid]
    parts = answered if len(answered) > 1 else parts
    node.kind = CATEGORY
    node.feature = feature
    node.children = [UnfoldedNode() for _ in parts]
    node.categories = sorted((at, branch) for branch, part in enumerate(parts) for at in own.positions(part.cells))
    node.missing_branch = next((at for at, part in enumerate(parts) if part.cells & own.missing), UNSEEN_BRANCH)
    return list(zip(node.children, parts, strict=True))


def _by_amount(node: UnfoldedNode, feature: int, own: Amounts, parts: list[_Part]) -> list[tuple[UnfoldedNode, _Part]]:
    """Thresholds between the stretches of values, under a test for the missing value if it goes a way of its own."""
    spans = sorted((first, last, at) for at, part in enumerate(parts) for first, last in runs(part.cells & own.present))
    pieces = [_Part(stretch(first, last), parts[at].state) for first, last, at in spans]
    ends = []
    with_missing = None
    if lacking := next((part for part in parts if part.cells & own.missing), None):
        alike = [at for at, piece in enumerate(pieces) if piece.state == lacking.state]
        if alike:
            with_missing = max(alike, key=lambda at: bool(pieces[at].cells & ~own.unusual))
            pieces[with_missing] = _Part(pieces[with_missing].cells | own.missing, lacking.state)
        elif lacking.state != End() or len(pieces) == 1:
            node.kind = PRESENCE
            node.feature = feature
            node.missing_branch = 1
            node.children = [UnfoldedNode(), UnfoldedNode()]
            ends.append((node.children[1], lacking))
            node.children[0].prediction_of = node.prediction_of
            node = node.children[0]
    pending = [(node, 0, len(pieces))]
    while pending:
        node, first, stop = pending.pop()
        if stop - first == 1:
            ends.append((node, pieces[first]))
            continue
        middle = (first + stop) // 2
        node.kind = THRESHOLD
        node.feature = feature
        node.threshold = own.cuts[spans[middle - 1][1]]
        if with_missing is not None and first <= with_missing < stop:
            node.missing_branch = int(with_missing >= middle)
        node.children = [UnfoldedNode(), UnfoldedNode()]
        pending += [(node.children[1], middle, stop), (node.children[0], first, middle)]
    return ends
