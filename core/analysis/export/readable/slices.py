"""What a model predicts over one or two features, with every other feature held at a typical value.

This is the data of a picture. Each axis shows one feature, and the picture is cut into cells that each get one answer.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from whytree.core.analysis.monitoring.drift import FeatureBaseline
from whytree.core.kit.arrays import Floats
from whytree.core.models.model import Model
from whytree.core.models.regions import Categories, Constraint, Interval, Region
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column

MOST_CATEGORIES = 12
_TAIL = 0.005


@dataclass(frozen=True)
class Scale:
    """One axis: the part of a feature that it shows. A number lies at its own value, and `categories[i]` lies at i."""

    column: Column
    low: float
    high: float
    categories: tuple[int, ...] = ()  # as positions among the column's

    def positions(self, values: Floats) -> Floats:
        """Where each value lies on the scale. NaN for one that is missing or not shown."""
        if self.column.type != "categorical":
            return np.where((values >= self.low) & (values <= self.high), values, np.nan)
        positions = np.full(len(values), np.nan)
        for position, category in enumerate(self.categories):
            positions[values == category] = position
        return positions

    def value_at(self, position: float) -> float:
        if self.column.type != "categorical":
            return position
        return self.categories[min(max(round(position), 0), len(self.categories) - 1)]

    def spans(self, constraint: Constraint) -> list[tuple[float, float]]:
        """The stretches of the scale that a constraint allows."""
        if isinstance(constraint, Interval):
            low = constraint.low
            high = constraint.high
            if self.column.whole:  # the border of "at most 1" is drawn between 1 and 2, and not through the 1s
                low, high = (float(np.floor(end)) + 0.5 for end in (low, high))
            low = max(low, self.low)
            high = min(high, self.high)
            return [(low, high)] if low < high and constraint.only is None else []
        allowed = [False, *(constraint.contains(category) for category in self.categories), False]
        ends = (np.flatnonzero(np.diff(allowed)) - 0.5).tolist()
        return list(zip(ends[::2], ends[1::2], strict=True))


@dataclass(frozen=True)
class Cell:
    """A stretch or rectangle, with one span for each scale, whose rows are all in one segment."""

    segment: int
    spans: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Slice:
    """A model's answers over one or two scales, as cells that tile them."""

    cells: list[Cell]
    held: list[int]  # the features whose held values mattered, nearest the root first


def scale_of(column: Column, baseline: FeatureBaseline, values: Floats) -> Scale:
    """The commonest categories, or the range of `values` without their far tails, or else the training range."""
    if column.type == "categorical":
        by_category = np.array(baseline.counts[:-2])  # the last two bins are for other and missing values
        commonest = np.argsort(-by_category, kind="stable")[:MOST_CATEGORIES]
        categories = tuple(sorted(int(baseline.marks[position]) for position in commonest))
        return Scale(column, -0.5, max(len(categories), 1) - 0.5, categories)
    low = column.low or 0.0
    high = column.high or 0.0
    present = values[~np.isnan(values) & ~np.isin(values, column.codes)]
    if len(present):
        inner_low, inner_high = np.quantile(present, [_TAIL, 1 - _TAIL], method="nearest").tolist()
        if 0 < inner_high - inner_low < 0.8 * (high - low):
            low = inner_low
            high = inner_high
    margin = max((high - low) * 0.02, 0.5 if column.whole or low == high else 0.0)
    return Scale(column, low - margin, high + margin)


def slice_of(model: Model, row: Floats, scales: Mapping[int, Scale], most_nodes: int = 1000) -> Slice:
    """The cells that tile `scales`, which are keyed by feature, with every other feature held at its value in `row`.

    It walks down the trees. A split on a shown feature cuts the cell in parts, and any other split follows `row`. Once
    there are `most_nodes` cells, none is cut further, and it gets the answer of the split at which it stopped.
    """
    every_category = Categories(bits=-1, unseen=True, missing=True)
    anything: Region = {
        feature: every_category if scale.column.type == "categorical" else Interval()
        for feature, scale in scales.items()
    }
    # An entry is a cell's nodes (where it ended in each earlier tree, then where it is in this one) and its region.
    queue = deque([([0], anything)])
    ends: list[tuple[int, Region]] = []
    held: dict[int, None] = {}
    while queue:
        (*earlier, node), region = queue.popleft()
        tree = model.trees[len(earlier)]
        feature = tree[node].feature
        children = tree[node].children
        if not children or (feature in scales and len(ends) + len(queue) + 1 >= most_nodes):
            if len(earlier) + 1 < len(model.trees):
                queue.append(([*earlier, node, 0], region))
            else:
                ends.append((model.segment_of([*earlier, node]), region))
        elif feature in scales:
            parts = (([*earlier, child], region[feature] & tree.edge(child)) for child in children)
            queue.extend((nodes, {**region, feature: part}) for nodes, part in parts if scales[feature].spans(part))
        else:
            held[feature] = None
            queue.extend(([*earlier, child], region) for child in children if tree.edge(child).contains(row[feature]))
    sloped = sorted({slope.feature for segment, _ in ends for slope in model.slopes(segment)})
    held |= dict.fromkeys(feature for feature in sloped if feature not in scales)
    cells = [
        Cell(segment, spans)
        for segment, region in ends
        for spans in product(*(scale.spans(region[feature]) for feature, scale in scales.items()))
    ]
    return Slice(cells, list(held))


def in_order_of_prediction(decider: Decider, row: Floats, scales: Mapping[int, Scale]) -> dict[int, Scale]:
    """The same scales, with categories that the tree treats alike side by side."""
    cells = slice_of(decider.model, row, scales).cells
    if not cells:
        return dict(scales)
    segments = [cell.segment for cell in cells]
    spans = np.array([cell.spans for cell in cells])
    by_segment = decider.decisions if len(decider.classes) > 2 else decider.model.values[:, decider.favorable or 0]
    values = by_segment[segments]
    with np.errstate(invalid="ignore"):  # a scale too wide for a float cannot be drawn in any order
        shares = (spans[:, :, 1] - spans[:, :, 0]) / [scale.high - scale.low for scale in scales.values()]
    ordered = {}
    for axis, (feature, scale) in enumerate(scales.items()):
        weighted = values * np.delete(shares, axis, axis=1).prod(axis=1)
        starts, ends = spans[:, axis].T
        means = [weighted[(starts < at) & (at < ends)].sum() for at in range(len(scale.categories))]
        by_mean = sorted(zip(means, scale.categories, strict=True))
        ordered[feature] = replace(scale, categories=tuple(category for _, category in by_mean))
    return ordered


def values_in(model: Model, row: Floats, scales: Mapping[int, Scale], cells: list[Cell], along: float) -> Floats:
    """What each cell predicts at `along` of the way across it, from 0 to 1. Only a linear leaf's varies."""
    X = np.tile(row, (len(cells), 1))
    for axis, (feature, scale) in enumerate(scales.items()):
        spans = (cell.spans[axis] for cell in cells)
        X[:, feature] = [scale.value_at(low + (high - low) * along) for low, high in spans]
    return model.values_at(np.array([cell.segment for cell in cells], np.int32), X)
