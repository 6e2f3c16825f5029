"""The pairs of features that move together most, by a rank correlation that takes numbers and categories alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import Column

_MOST_PAIRS = 10
# A pair is judged only if it has so many rows in common, and so large a share of them all.
_LEAST_ROWS = 30
_LEAST_SHARE = 0.05


class Pair(NamedTuple):
    """Two features, and Spearman's correlation between them on the rows that have both."""

    first: str
    second: str
    correlation: float


def ranks_of(column: Column, values: Floats, evidence: Floats) -> Floats:
    """Each row's rank in a feature, from 0 to 1. A missing value, a code or a category outside the order has NaN.

    Categories with no order are ranked by `evidence`, which is each row's weight of evidence.
    """
    if column.order:
        levels = np.append(column.ranks, np.nan)[np.nan_to_num(values, nan=-1).astype(np.intp)]
    elif column.type == "categorical":
        levels = np.where(np.isnan(values), np.nan, evidence)
    else:
        levels = np.where(np.isin(values, column.codes), np.nan, values)
    present = ~np.isnan(levels)
    _, places, counts = np.unique(levels[present], return_inverse=True, return_counts=True)
    levels[present] = (np.cumsum(counts) - counts / 2)[places] / len(places)
    return levels


def strongest_pairs(names: Sequence[str], ranks: Floats, weight: Floats) -> Iterator[Pair]:
    """The most correlated pairs, strongest first. `ranks` has a line for each feature, from `ranks_of`."""
    present = (~np.isnan(ranks)).astype(np.float64)
    centred = np.nan_to_num(ranks - 0.5)
    weighted = centred * weight
    # Entry (i, j) of each of these is taken over the rows that have both feature i and feature j.
    rows = present @ present.T
    with np.errstate(divide="ignore", invalid="ignore"):
        total = (present * weight) @ present.T
        mean = weighted @ present.T / total
        variance = (weighted * centred) @ present.T / total - mean**2
        correlation = (weighted @ centred.T / total - mean * mean.T) / np.sqrt(variance * variance.T)
    is_varied = np.minimum(variance, variance.T) > 1e-12
    firsts, seconds = np.nonzero(np.triu(is_varied & (rows >= max(_LEAST_ROWS, _LEAST_SHARE * len(weight))), 1))
    found = correlation[firsts, seconds].round(4)  # the last digits of a matrix product differ between processors
    for at in np.argsort(-np.abs(found), kind="stable")[:_MOST_PAIRS]:
        yield Pair(names[firsts[at]], names[seconds[at]], float(found[at]))
