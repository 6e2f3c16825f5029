"""The bands of a feature that no table has cut: those of its evidence, and those that its new table starts from."""

from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Ints
from whytree.core.learn.editing.bands import Bands, even_bands, without_thin_bands
from whytree.core.learn.inputs.data import TrainingData

_EVEN_BANDS = 10
_LEAST_ROWS = 30  # in an even band, or a fiftieth of the rows if that is fewer
_CHANCE_ALLOWED = 0.01  # of information value, that ranking categories by their bad rates may add
_TIMES_CHANCE = 4.0  # more are ranked only if they differ by this many times what chance would give
# Edges and correlations are found on a sample of at most so many rows, and so many cells. Tallies count every row.
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 4_000_000


def sampled_rows(data: TrainingData) -> Ints:
    """The rows on which edges and correlations are found."""
    rows = np.arange(data.n_rows) if data.weight is None else np.flatnonzero(data.weight)
    most = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(data.columns), 1))
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def starting_bands(data: TrainingData, feature: int) -> Bands:
    """A feature's plain bands, with a last group for the categories that those leave out."""
    column = data.columns[feature]
    bands = plain_bands(data.only([feature]), sampled_rows(data))
    values = data.X[:, feature]
    if column.type != "categorical":
        return bands
    grouped = [category for group in bands.groups for category in group]
    others = tuple(np.setdiff1d(values[values >= 0], grouped).astype(np.intp).tolist())
    return Bands(groups=(*bands.groups, others)) if others else bands


def plain_bands(data: TrainingData, sampled: Ints) -> Bands:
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
