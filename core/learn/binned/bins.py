"""The splits that distillation may choose from, and rows as one byte a feature.

The search grows thousands of trial trees, so it tries a few hundred thresholds a feature and not all. They are
round numbers where the data allows, and the finished tree holds and compares those very numbers.
"""

from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.binned.sketch import BINS, MISSING_BIN, NO_BIN, Binned
from whytree.core.learn.exact.midpoints import thresholds_between
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.safeguards import Safeguards, Turn
from whytree.core.learn.shaping.thresholds import roundest
from whytree.core.schema.columns import Column

QUANTILES = 126
_COMMON_SHARE = 1 / 63  # so that the quantiles and both sides of each common value fit in a byte
_SHARE_AT_A_TURN = 0.1
_MOST_CATEGORIES = 100
_LEAST_CATEGORY_ROWS = 10


@dataclass(frozen=True, eq=False)
class Bins:
    """One feature's bins. A number above k of the `edges` is in bin 1 + k, and category i in `of_category[i]`."""

    edges: Floats | None = None
    of_category: Ints | None = None

    @property
    def size(self) -> int:
        """The number of bins, with that of missing values."""
        if self.edges is not None:
            return 2 + len(self.edges)
        assert self.of_category is not None
        return 1 + int(self.of_category.max(initial=1))

    def encode(self, values: Floats) -> Ints:
        """Each value's bin number."""
        missing = np.isnan(values)
        if self.edges is not None:
            return np.where(missing, MISSING_BIN, 1 + np.searchsorted(self.edges, values))
        assert self.of_category is not None
        return np.where(missing, MISSING_BIN, self.of_category[np.where(missing, 0, values).astype(np.intp)])


def bin_rows(data: TrainingData, quantiles: int = QUANTILES) -> tuple[Binned, list[Bins]]:
    """Choose every feature's bins, and give the rows as bin numbers, with those bins.

    The constraints are on what `data.monotonic` is on: with a favorable class, its probability.
    """
    safeguards = data.safeguards or Safeguards(0)
    codes_in = {column.name: at for at, column in enumerate(data.columns) if column.codes}
    width = len(data.columns)
    binned = Binned(
        bin_of=np.empty(data.X.shape, np.uint8),
        n_bins=np.empty(width, np.int64),
        ordered=np.array([column.type != "categorical" for column in data.columns]),
        sign=np.array(data.monotonic or [0] * width, np.int64),
        turn=np.full(width, BINS),
        typical=np.full(width, NO_BIN),
        cap=np.zeros(width, np.int64),
        codes_in=np.array([codes_in.get(each.name, -1) if each.type == "numeric" else -1 for each in data.columns]),
        least_coded=np.zeros(width, np.int64),
    )
    all_bins = []
    for feature, column in enumerate(data.columns):
        values = np.ascontiguousarray(data.X[:, feature])
        bins = _bins_for(column, values[~np.isnan(values)], quantiles)
        if bins.edges is not None and (turn := safeguards.turns.get(column.name)):
            bins = Bins(edges=_edges_around(turn, bins.edges, values))
            binned.sign[feature] = 1 if turn.peak else -1
            binned.turn[feature] = bins.encode(np.array(turn.at))
        if column.typical is not None:
            binned.typical[feature] = bins.encode(np.array(column.typical))
            binned.cap[feature] = column.name in safeguards.capped
        codes = binned.codes_in[feature]
        # Codes too rare for a leaf of their own must not keep the amounts from being used at all.
        if codes >= 0 and np.count_nonzero(data.X[:, codes]) >= safeguards.least_rows:
            binned.least_coded[feature] = safeguards.least_rows
        binned.bin_of[:, feature] = bins.encode(values)
        binned.n_bins[feature] = bins.size
        all_bins.append(bins)
    return binned, all_bins


def _edges_around(turn: Turn, edges: Floats, values: Floats) -> Floats:
    """The edges that a number which turns may use. A narrow row at the turn would reward or punish a few rows' luck."""
    present = np.sort(values[~np.isnan(values)])
    start, end = np.searchsorted(present, [turn.at, np.nextafter(turn.at, np.inf)])
    varied = len(present) - np.unique(present, return_counts=True)[1].max(initial=0)  # without a column's many zeros
    margin = max(_SHARE_AT_A_TURN * varied - (end - start), 0) / 2
    rows_below = np.searchsorted(present, edges, side="right")
    kept = (rows_below <= start - margin) | (rows_below >= end + margin)
    if turn.low is not None and turn.high is not None:
        kept &= (edges >= turn.low) & (edges < turn.high)
    return edges[kept]


def _bins_for(column: Column, present: Floats, quantiles: int) -> Bins:
    if column.type != "categorical":
        return Bins(edges=_edges(column, present, quantiles))
    if column.codes:
        return Bins(of_category=1 + np.arange(len(column.categories), dtype=np.uint8))
    # Rare categories share bin 1: alone, each would let a split fit its few labels.
    counts = np.bincount(present.astype(np.intp), minlength=max(len(column.categories), 1))
    common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    common = common[counts[common] >= _LEAST_CATEGORY_ROWS]
    of_category = np.ones(len(counts), np.uint8)
    of_category[common] = 2 + np.arange(len(common))
    return Bins(of_category=of_category)


def _edges(column: Column, present: Floats, quantiles: int) -> Floats:
    """The thresholds to try for a number: at its quantiles, and on both sides of its common values."""
    values, counts = np.unique(present, return_counts=True)
    if len(values) <= quantiles:
        return _between(column, values[:-1], values[1:])
    common = counts > _COMMON_SHARE * len(present)
    ranks = np.cumsum(np.where(common, 0, counts))
    # Closer together in the tails, where risk changes fastest. Rounded, since a cosine's last digit varies by machine.
    shares = ((1 - np.cos(np.linspace(0, np.pi, quantiles + 1))) / 2).round(9)
    marks = np.union1d(values[np.searchsorted(ranks, shares * ranks[-1])], values[common])
    above = np.flatnonzero(common[:-1])
    lows = np.append(marks[:-1], values[above])
    highs = np.append(marks[1:], values[above + 1])
    return np.unique(_between(column, lows, highs))


def _between(column: Column, lows: Floats, highs: Floats) -> Floats:
    if column.type == "date":
        return thresholds_between(lows, highs, 0, (column,))
    return np.array([roundest(low, high) for low, high in zip(lows.tolist(), highs.tolist(), strict=True)])
