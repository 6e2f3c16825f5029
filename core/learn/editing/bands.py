"""A feature's bands: the ranges of its amounts, or the groups of its categories, that are treated alike."""

from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.exact.midpoints import thresholds_between
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.shaping.thresholds import roundest
from whytree.core.models.model import Model
from whytree.core.schema.columns import Column

NO_BAND = -1
_NEAR_A_QUANTILE = 0.2  # of a band's rows, that an edge may move by to be a round number


@dataclass(frozen=True)
class Bands:
    """A number's ascending `edges`, on which a value goes below; or `groups` of categories, by position."""

    edges: tuple[float, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()

    @property
    def count(self) -> int:
        return len(self.groups) or len(self.edges) + 1

    def of(self, column: Column, values: Floats) -> Ints:
        """Each value's band. A missing value, a special code and a category in no group have `NO_BAND`."""
        if column.type != "categorical":
            return np.where(
                np.isnan(values) | np.isin(values, column.codes), NO_BAND, np.searchsorted(self.edges, values)
            )
        by_category = np.full(len(column.categories) + 1, NO_BAND)  # an unseen category, -1, reads the last entry
        for band, group in enumerate(self.groups):
            by_category[list(group)] = band
        return by_category[np.nan_to_num(values, nan=-1).astype(np.intp)]

    def sizes(self, column: Column, values: Floats) -> Ints:
        """How many of the values are in each band."""
        bands = self.of(column, values)
        return np.bincount(bands[bands != NO_BAND], minlength=self.count)


def bands_in(model: Model, feature: int) -> Bands:
    """The bands that a model tells apart in a feature that it uses. Ordered categories come from low to high."""
    column = model.columns[feature]
    if column.type != "categorical":
        return Bands(edges=tuple(model.thresholds(feature)))
    leaf_sets = model.trees[model.tree_of[feature]].leaf_sets
    by_leaves: dict[int, list[int]] = {}
    for category in _in_order(column):
        by_leaves.setdefault(leaf_sets.open_to(feature, float(category)), []).append(category)
    leftmost_first = sorted(by_leaves, key=lambda leaves: leaves & -leaves)
    return Bands(groups=tuple(tuple(by_leaves[leaves]) for leaves in (by_leaves if column.order else leftmost_first)))


def even_bands(data: TrainingData, feature: int, most: int) -> Bands:
    """At most so many bands of about equal rows. Unordered categories are grouped by their favorable rate."""
    column = data.columns[feature]
    values = data.X[:, feature]
    if column.type != "categorical":
        return Bands(
            edges=_even_edges(column, np.sort(values[~np.isnan(values) & ~np.isin(values, column.codes)]), most)
        )
    alone = Bands(groups=tuple((category,) for category in range(len(column.categories))))
    rows = alone.sizes(column, values)
    categories = _in_order(column) if column.order else np.argsort(_rates(alone, data, feature), kind="stable").tolist()
    categories = [category for category in categories if rows[category]]
    if len(categories) <= most:
        return Bands(groups=tuple((category,) for category in categories))
    middles = np.cumsum(rows[categories]) - rows[categories] / 2
    places = (most * middles / rows.sum()).astype(np.intp)
    return Bands(groups=tuple(tuple(np.array(categories)[places == place].tolist()) for place in np.unique(places)))


def without_thin_bands(bands: Bands, data: TrainingData, feature: int, least_rows: int) -> Bands:
    """Merge each band of too few rows into a neighbour or, among unordered categories, the group most like it."""
    column = data.columns[feature]
    while bands.count > 1:
        sizes = bands.sizes(column, data.X[:, feature])
        thin = int(sizes.argmin())
        if sizes[thin] >= least_rows:
            break
        others = [at for at in range(bands.count) if at != thin and (abs(at - thin) == 1 or not column.is_ordered)]
        rates = _rates(bands, data, feature)
        bands = merged(bands, thin, others[int(np.abs(rates[others] - rates[thin]).argmin())])
    return bands


def merged(bands: Bands, one: int, other: int) -> Bands:
    """The same bands with two made one. Ranges must be neighbours."""
    first, second = sorted((one, other))
    if not bands.groups:
        return Bands(edges=bands.edges[:first] + bands.edges[second:])
    groups = list(bands.groups)
    groups[first] += groups.pop(second)
    return Bands(groups=tuple(groups))


def _in_order(column: Column) -> list[int]:
    """The positions of a column's categories: those in its order first, from low to high."""
    return np.argsort(column.ranks, kind="stable").tolist()


def _rates(bands: Bands, data: TrainingData, feature: int) -> Floats:
    """Each band's favorable rate, drawn toward that of all the rows by the worth of one row."""
    column = data.columns[feature]
    good = data.y == data.favorable
    return (bands.sizes(column, data.X[good, feature]) + good.mean()) / (bands.sizes(column, data.X[:, feature]) + 1)


def _even_edges(column: Column, ascending: Floats, most: int) -> tuple[float, ...]:
    distinct = np.unique(ascending)
    if len(distinct) <= most:
        lows = distinct[:-1]
        highs = distinct[1:]
    else:
        places = np.arange(1, most)[:, None] + [-_NEAR_A_QUANTILE, _NEAR_A_QUANTILE]
        lows, highs = ascending[(places * len(ascending) / most).astype(np.intp)].T
        lows, highs = lows[lows < distinct[-1]], highs[lows < distinct[-1]]
        highs = np.maximum(highs, distinct[np.searchsorted(distinct, lows, side="right")])
    if column.type == "date":
        edges = thresholds_between(lows, highs, 0, (column,)).tolist()
    else:
        edges = list(map(roundest, lows.tolist(), highs.tolist()))
    rows_below = np.searchsorted(ascending, edges, side="right").tolist()
    return tuple(sorted(dict(zip(rows_below, edges, strict=True)).values()))  # one edge for each way of parting rows
