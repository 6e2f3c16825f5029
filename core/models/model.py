"""The model interface: all that deciding, explaining, auditing and exporting know of a model, whatever its family.

A model is one or more trees, and no two of them test the same feature. The leaves that a row reaches put it in a
*segment*: a set of rows that get the same answer. A single tree's segments are its own nodes, and a scorecard's are
its scores.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.models.effort import UNLIMITED, Effort
from whytree.core.models.gaps import Gaps
from whytree.core.models.leaf_sets import LeafSets
from whytree.core.models.nodes import Move, Nodes, Slope
from whytree.core.models.points import Points
from whytree.core.models.regions import Region
from whytree.core.schema.columns import Column, Label

Task: TypeAlias = Literal["classification", "regression"]
Family: TypeAlias = Literal["tree", "scorecard"]
SegmentKind: TypeAlias = Literal["leaf", "score"]

OpenLeaves: TypeAlias = Mapping[int, int]
"""For one row, by feature: the leaves of that feature's tree that the row's value leaves open, as `LeafSets` bits."""


class RowChange(NamedTuple):
    """New encoded values, by feature, that take a row to `segment`."""

    distance: float
    segment: int
    values: dict[int, float]


class Card(NamedTuple):
    """What a person needs, beside the trees, to add up a score by hand."""

    base_points: int
    points: list[list[int]]  # by tree and node; 0 at a split
    scale: Points


class Goal(ABC):
    """Some of a model's segments, and exact answers about which rows reach them."""

    @abstractmethod
    def is_reachable(self, open_to: OpenLeaves, held: Iterable[int]) -> bool:
        """Whether any row that shares the values of the `held` features reaches the goal."""

    @abstractmethod
    def blockers(self, open_to: OpenLeaves, candidates: Sequence[int], held: Iterable[int] = ()) -> list[int]:
        """A minimal subset of `candidates` whose values, with those of `held`, keep every row from the goal.

        Earlier candidates are dropped first.
        """

    @abstractmethod
    def nearest(
        self, open_to: OpenLeaves, row: Sequence[float], held: Collection[int], move: Move, effort: Effort = UNLIMITED
    ) -> Iterator[RowChange]:
        """Yield ways to the goal: fewest changes first, then least distance.

        None changes all that an earlier one does. The ways end early if `effort` runs out.
        """


class Model(ABC):
    """What turns an encoded row into a score.

    Each family is a subclass, and the layers above use only this interface.
    """

    columns: tuple[Column, ...]
    classes: tuple[Label, ...]  # ascending; empty for regression
    card: Card | None  # None unless its leaves give points
    gaps: Gaps | None = None  # only an imported tree has any
    family: ClassVar[Family]
    segment_kind: ClassVar[SegmentKind]  # what a row ends in, which is also the name of that field in answers

    @property
    @abstractmethod
    def trees(self) -> tuple[Nodes, ...]:
        """The model's trees, of which no two test the same feature."""

    @property
    @abstractmethod
    def values(self) -> Floats:
        """Each segment's answer: (segments, classes) probabilities, or (segments, 1) predictions."""

    @property
    @abstractmethod
    def samples(self) -> Ints:
        """The number of training rows in each segment."""

    @property
    @abstractmethod
    def segments(self) -> Ints:
        """The segments in which a row can end, ascending.

        The others stand for rows that have come only part of the way.
        """

    @property
    @abstractmethod
    def importances(self) -> Floats:
        """Each column's importance. They sum to 1 unless the model has no split."""

    @abstractmethod
    def segment_of(self, nodes: Sequence[int]) -> int:
        """The segment of the rows that reach these nodes, one in each tree."""

    @abstractmethod
    def segments_of(self, leaves: Sequence[Ints]) -> Ints:
        """Each row's segment, from its leaf in each tree."""

    @abstractmethod
    def route(self, X: Floats, threads: int | None = None) -> tuple[Ints, Bools]:
        """Each row's segment, and whether it met a node that had not seen its value."""

    @abstractmethod
    def effects(self, tree: int, output: int) -> Floats:
        """What each node of one tree adds, on average, to a row's score for one column of `values`."""

    @abstractmethod
    def scores(self, output: int) -> Floats:
        """Each segment's score, in which `effects` add up. It rises with that column of `values`."""

    @abstractmethod
    def baseline(self, output: int) -> float:
        """The score before any split."""

    @abstractmethod
    def contexts(self, tree: int) -> Iterator[tuple[Region, Ints]]:
        """Each way in which the other trees can answer: a region that has them do so, and each node's segment then."""

    @abstractmethod
    def goal(self, wanted: Bools) -> Goal:
        """The goal of reaching any segment that is marked in `wanted`."""

    def with_columns(self, columns: tuple[Column, ...]) -> Self:
        """The same model on other columns, which encode every value that it knows as its own do."""
        return replace(self, columns=columns)  # type: ignore[type-var]  # each family is a dataclass

    def score_at(self, segment: int) -> int | None:
        """The points that a row of the segment has in all, if the model has a `card`."""
        return None

    def leaf_at(self, segment: int) -> int | None:
        """The one leaf that all the segment's rows share, if the model is a single tree."""
        return int(segment)

    def segment_number(self, segment: int) -> int:
        """The number by which people know a segment: its leaf's or its score, as `segment_kind` says."""
        return int(segment)

    def segment_numbered(self, number: int) -> int:
        """The segment that has this leaf number or score."""
        return number - self.segment_number(0)

    def slopes(self, segment: int) -> list[Slope]:
        """What varies within a segment, in a regression with linear leaves."""
        return []

    def values_at(self, segments: Ints, X: Floats) -> Floats:
        """The answer for row i of X, which is in `segments[i]`."""
        return self.values.take(segments, axis=0)

    def differs_from(self, segment: int) -> Bools:
        """The segments with another answer."""
        return np.any(self.values != self.values[segment], axis=1)

    @property
    def has_equations(self) -> bool:
        """Whether its segments answer with an equation, though one may have no slope."""
        return False

    @cached_property
    def linear_features(self) -> list[int]:
        """The features that have a slope in some segment."""
        return []

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @cached_property
    def tree_of(self) -> dict[int, int]:
        """For each feature that is tested, the position of the tree that tests it."""
        return {feature: position for position, tree in enumerate(self.trees) for feature in tree.features}

    @cached_property
    def used_features(self) -> list[int]:
        """The features that can change the model's answer, ascending."""
        return sorted({*self.tree_of, *self.linear_features})

    @property
    def n_leaves(self) -> int:
        return sum(len(tree.leaves) for tree in self.trees)

    @property
    def n_splits(self) -> int:
        return sum(map(len, self.trees)) - self.n_leaves

    @property
    def depth(self) -> int:
        return max(tree.depth for tree in self.trees)

    def segment_at(self, tree: int, node: int) -> int:
        """The segment of the rows that reach one node, whatever the other trees say."""
        return self.segment_of([node if position == tree else 0 for position in range(len(self.trees))])

    def splits_on(self, feature: int) -> list[int]:
        """The nodes that test a feature, in its tree."""
        return self.trees[self.tree_of.get(feature, 0)].splits_on(feature)

    def thresholds(self, feature: int) -> list[float]:
        """The thresholds with which a feature is compared, distinct and ascending."""
        return self.trees[self.tree_of.get(feature, 0)].thresholds(feature)

    def apply(self, X: Floats, threads: int | None = None) -> Ints:
        """Each row's segment."""
        return self.route(X, threads)[0]

    @cached_property
    def bands(self) -> Ints:
        """Runs of `segments` that are coarse enough to count people by, each given as its first. Here, every one."""
        return self.segments

    def band_of(self, segments: Ints | int) -> Ints:
        """Each segment's band, as a position in `bands`."""
        return np.searchsorted(self.bands, segments, "right") - 1

    def count_by_band(self, segments: Ints, weight: np.ndarray | None = None) -> Ints:
        """Count the rows in each band, given each row's segment."""
        return np.bincount(self.band_of(segments), weight, len(self.bands)).astype(np.int64)

    def scores_in(self, band: int) -> tuple[int, int] | None:
        """A band's lowest and highest score, if the model has a `card`."""
        return None

    def predict(self, X: Floats, threads: int | None = None) -> Floats:
        """Each row's answer: (rows, classes) probabilities, or (rows, 1) predictions."""
        return self.values_at(self.apply(X, threads), X)

    def open_to(self, row: Sequence[float]) -> OpenLeaves:
        """The leaves that each of a row's values leaves open, which is how a `Goal` takes a row."""
        return {feature: sets.open_to(feature, row[feature]) for feature, sets in self._leaf_sets}

    @cached_property
    def _leaf_sets(self) -> list[tuple[int, LeafSets]]:
        return [(feature, self.trees[position].leaf_sets) for feature, position in self.tree_of.items()]
