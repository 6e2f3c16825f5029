"""How the favorable outcome moves with each feature, band by band: alone, and with the other features allowed for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from whytree.core.analysis.statistics.intervals import as_rows
from whytree.core.kit import portable
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.inputs.codes import spread_codes
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.holdout import sample
from whytree.core.schema.columns import Column

RARE = -2
"""Stands for all the categories past the commonest."""

_MOST_ROWS = 50_000
_BANDS = 20
_LEAST_BAND_ROWS = 30
_MOST_CATEGORIES = 30
_ROUNDS = 4
_PRIOR = 5.0  # the information with which a band is drawn toward no effect
_TINY = 1e-9
_OBJECTION_P = 0.001


class Shape(NamedTuple):
    """Each band's effect on the log odds, and the information in it: one over its variance."""

    effect: Floats
    information: Floats

    @property
    def centred(self) -> Floats:
        return self.effect - np.average(self.effect, weights=self.information)

    @property
    def z(self) -> float:
        """The test of a straight trend through the bands' ranks."""
        weight = self.information
        rank = np.cumsum(weight) - weight / 2
        rank -= np.average(rank, weights=weight)
        return float(portable.dot(weight, rank * self.effect) / np.sqrt(portable.dot(weight, rank**2)))

    def lead(self, ahead: Ints | list[int], behind: Ints | list[int]) -> float:
        """By how many standard errors some bands do better than others."""
        sides = [
            (np.average(self.effect[at], weights=self.information[at]), self.information[at].sum())
            for at in (ahead, behind)
        ]
        return float((sides[0][0] - sides[1][0]) / np.sqrt(1 / sides[0][1] + 1 / sides[1][1]))

    def part(self, bands: slice) -> "Shape":
        return Shape(self.effect[bands], self.information[bands])

    def misfit(self, sign: int) -> float:
        """By how much the best fit in this direction misses the bands, in units of chi-squared."""
        return self._fit(sign)[0]

    def objects_to(self, sign: int, share: float) -> bool:
        """Whether the best fit in this direction misses by more than chance, and by over `share` of all there is."""
        missed, n_levels = self._fit(sign)
        pooled = max(len(self.effect) - n_levels, 1)
        variation = portable.dot(self.information, self.centred**2)
        return bool(special.chdtrc(pooled, missed) < _OBJECTION_P and missed > share * variation)

    def _fit(self, sign: int) -> tuple[float, int]:
        """The misfit of the best fit in this direction, and its number of levels."""
        from scipy.optimize import isotonic_regression  # slow to import, and not needed to decide

        fit = isotonic_regression(self.effect, weights=self.information, increasing=sign > 0)
        return float(portable.dot(self.information, (self.effect - fit.x) ** 2)), len(fit.weights)


class BandEffects(NamedTuple):
    """One feature's bands. `rows` and the shapes have one more entry than `edges`, which is for missing values."""

    column: Column
    edges: Floats  # (bands, 2): each band's lowest and highest value
    rows: Ints
    alone: Shape  # whose effects are the bands' favorable rates
    together: Shape

    @property
    def present(self) -> slice:
        """The bands of the values that are not missing."""
        return slice(len(self.edges))


def band_effects(data: TrainingData, seed: int) -> Iterator[BandEffects]:
    """Cut each feature into bands, and measure them. Nothing is given unless `data` has rows of both outcomes."""
    data = spread_codes(sample(data, _MOST_ROWS, seed))
    good = data.y == data.favorable
    weight = np.ones(data.n_rows) if data.weight is None else as_rows(data.weight)
    if good.all() or not good.any():
        return
    banded = [_banded(column, data.X[:, at]) for at, column in enumerate(data.columns)]
    shapes = _additive_shapes([bands for bands, _ in banded], good, weight)
    coded = {column.name: data.X[:, at] > 0 for at, column in enumerate(data.columns) if column.codes}
    for column, (bands, edges), together in zip(data.columns, banded, shapes, strict=True):
        if column.codes:  # it only says which special code a row has
            continue
        own = ~coded.get(column.name, np.zeros(data.n_rows, np.bool_))
        rows = np.bincount(bands, own, len(edges) + 1)
        total = np.bincount(bands, weight * own, len(edges) + 1)
        favorable = np.bincount(bands, weight * own * good, len(edges) + 1)
        base = favorable[: len(edges)].sum() / max(total[: len(edges)].sum(), _TINY)
        alone = Shape(favorable / (total + _TINY), (total + _TINY) / max(base * (1 - base), 0.01))
        yield BandEffects(column, edges, rows, alone, together)


def _banded(column: Column, values: Floats) -> tuple[Ints, Floats]:
    """Each row's band, and each band's lowest and highest value. One more band, the last, is for missing values."""
    present = ~np.isnan(values)
    if column.type == "categorical":
        known = np.where(present, values, 0).astype(np.intp)
        sizes = np.bincount(known[values >= 0], minlength=1)
        commonest = np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]
        band_of = np.full(len(sizes) + 1, len(commonest))  # an unseen category, -1, reads the last entry
        band_of[commonest] = np.arange(len(commonest))
        categories = np.append(commonest, RARE).astype(np.float64)
        return np.where(present, band_of[known], len(categories)), np.column_stack([categories, categories])
    distinct, sizes = np.unique(values[present], return_counts=True)
    # Rows that share the commonest value are left out of the count, or the rest of a column of zeros would be one band.
    least = max(_LEAST_BAND_ROWS, (sizes.sum() - sizes.max(initial=0)) // _BANDS)
    ranks = np.cumsum(sizes)
    ends = [-1]
    done = 0
    while len(ranks) and ranks[-1] - done >= least:
        ends.append(int(np.searchsorted(ranks, done + least)))
        done = ranks[ends[-1]]
    ends[-1] = len(distinct) - 1
    edges = np.column_stack([distinct[np.array(ends[:-1], np.intp) + 1], distinct[ends[1:]]])
    return np.where(present, np.searchsorted(edges[:-1, 1], values), len(edges)), edges


def _additive_shapes(banded: list[Ints], good: Bools, weight: Floats) -> list[Shape]:
    """Each feature's shape in a logistic model that adds them all up, fitted one feature at a time."""
    log_odds = np.full(len(good), portable.logit(np.clip(np.average(good, weights=weight), _TINY, 1 - _TINY)))
    effects = [np.zeros(bands.max() + 1) for bands in banded]
    shapes = {}
    for _ in range(_ROUNDS):
        for at, (bands, effect) in enumerate(zip(banded, effects, strict=True)):
            chance = portable.expit(log_odds)
            slope = np.bincount(bands, weight * (good - chance))
            information = np.bincount(bands, weight * chance * (1 - chance))
            shapes[at] = Shape(effect + slope / (information + _TINY), information.astype(np.float64) + _TINY)
            step = np.clip((slope - _PRIOR * effect) / (information + _PRIOR), -1, 1) / 2
            effect += step
            log_odds += step[bands]
    return list(shapes.values())
