"""The evidence on every feature of a model, in the compact form that a version stores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.export.readable.card import CardTable, printed_card
from whytree.core.kit.arrays import Ints
from whytree.core.learn.editing.bands import Bands, bands_in, even_bands, without_thin_bands
from whytree.core.learn.editing.correlations import Pair, ranks_of, strongest_pairs
from whytree.core.learn.editing.evidence import Kind, Placed, Tally, placed_in, tallies, weighed
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.model import Model
from whytree.core.models.regions import Constraint, Interval
from whytree.core.models.scorecard import Scorecard
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import EXACT

_EVEN_BANDS = 10
_LEAST_ROWS = 30  # in an even band, or a fiftieth of the rows if that is fewer
_CHANCE_ALLOWED = 0.01  # of information value, that ranking categories by their bad rates may add
_TIMES_CHANCE = 4.0  # more are ranked only if they differ by this many times what chance would give
# Edges and correlations are found on a sample of at most so many rows, and so many cells. Tallies count every row.
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 4_000_000


@dataclass(frozen=True)
class Survey:
    """The tallies of each feature, and the pairs that are most correlated."""

    tallies: dict[str, list[Tally]]
    pairs: list[Pair]

    def __post_init__(self) -> None:
        for feature, lines in self.tallies.items():
            if not lines or not all(0 <= part <= line.rows < EXACT for line in lines for part in (line.good, line.bad)):
                raise ValueError(f"The evidence on {feature!r} does not add up.")


def has_good_and_bad(decider: Decider) -> bool:
    """Whether there are two classes, of which one is favorable, as weights of evidence need."""
    return len(decider.classes) == 2 and decider.favorable is not None


def survey(decider: Decider, data: TrainingData, feature_info: Mapping[str, FeatureInfo]) -> Survey:
    """Tally every feature of a model that `has_good_and_bad`. `data` has its training rows, in its columns."""
    model = decider.model
    sampled = _sampled_rows(data)
    tables = printed_card(decider, feature_info).tables if model.card else []
    own_tables = {model.trees[table.tree].features[0]: table for table in tables if len(table.features) == 1}
    by_feature = {}
    ranks = np.empty((len(data.columns), len(sampled)))
    for feature, column in enumerate(data.columns):
        if feature in own_tables:
            placed = _placed_as_printed(model, own_tables[feature], data)
        elif model.card and feature in model.used_features:
            placed = placed_in(data, feature, bands_in(model, feature), feature_info)
        else:
            placed = placed_in(data, feature, _plain_bands(data.only([feature]), sampled), feature_info)
        lines = tallies(data, placed)
        by_line = np.array([band.weight_of_evidence for band in weighed(column.name, lines).bands])
        ranks[feature] = ranks_of(column, data.X[sampled, feature], by_line[placed.places[sampled]])
        by_feature[column.name] = [line for line in lines if line.rows or feature in own_tables]
    weight = np.ones(len(sampled)) if data.weight is None else data.weight[sampled] / data.weight.max()
    return Survey(by_feature, list(strongest_pairs(list(by_feature), ranks, weight)))


def _sampled_rows(data: TrainingData) -> Ints:
    rows = np.arange(data.n_rows) if data.weight is None else np.flatnonzero(data.weight)
    most = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(data.columns), 1))
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _placed_as_printed(model: Model, table: CardTable, data: TrainingData) -> Placed:
    """The rows of a scorecard's table of one feature, as the lines of its characteristic."""
    assert isinstance(model, Scorecard)
    nodes = model.trees[table.tree]
    tree = model.arrays[table.tree]
    (feature,) = nodes.features
    lines = [(row.cells[0], _kind_of(nodes.region(row.leaf, trained=True)[feature])) for row in table.rows]
    line_of_leaf = np.zeros(tree.n_nodes, np.intp)
    line_of_leaf[[row.leaf for row in table.rows]] = np.arange(len(lines))
    return Placed(lines, line_of_leaf[tree.apply(data.X, threads=1)])


def _kind_of(allowed: Constraint) -> Kind:
    if isinstance(allowed, Interval):
        return "band" if allowed.has_amounts else "code" if allowed.only else "missing"
    return "band" if allowed.bits else "missing" if allowed.missing else "other"


def _plain_bands(data: TrainingData, sampled: Ints) -> Bands:
    """About ten bands of about equal rows, for the only column of `data`."""
    (column,) = data.columns
    least_rows = min(_LEAST_ROWS, len(sampled) // 50)
    if column.type != "categorical":
        data = data.take(sampled)
    else:
        banded = np.flatnonzero(~np.isnan(column.ranks)) if column.order else _fit_to_rank(data, least_rows)
        data = replace(data, X=np.where(np.isin(data.X, banded), data.X, np.nan))
    bands = even_bands(data, 0, _EVEN_BANDS)
    return without_thin_bands(bands, data, 0, least_rows) if column.is_ordered else bands


def _fit_to_rank(data: TrainingData, least_rows: int) -> Ints:
    """The commonest categories of the only column, as many as can be grouped by bad rate without fitting noise.

    Even if a column says nothing, each category that is ranked adds about 1/good + 1/bad to its information value,
    and 1 to its chi-squared statistic. So 800 zip codes would look like a strong feature.
    """
    (column,) = data.columns
    values = data.X[:, 0]
    is_bad = data.y != data.favorable
    alone = Bands(groups=tuple((category,) for category in range(len(column.categories))))
    rows = alone.sizes(column, values)
    commonest = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)]
    if len(commonest) <= _EVEN_BANDS:
        return commonest
    commonest = commonest[rows[commonest] >= least_rows]
    bad = alone.sizes(column, values[is_bad])[commonest]
    rate = is_bad[~np.isnan(values)].mean()
    variance = rate * (1 - rate)
    if not variance:
        return commonest
    chi_squared = np.cumsum((bad - rate * rows[commonest]) ** 2 / (variance * rows[commonest]))
    ranked = np.arange(1, len(commonest) + 1)
    harmless = max(_EVEN_BANDS, _CHANCE_ALLOWED * variance * data.n_rows)
    is_sound = (ranked <= harmless) | (chi_squared >= _TIMES_CHANCE * ranked)
    return commonest[: ranked[is_sound].max(initial=0)]
