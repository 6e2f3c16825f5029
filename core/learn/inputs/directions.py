"""Learning which way each number goes: whether more of it makes the favorable outcome likelier, or less likely.

A feature is cut into bands, and the bands' log odds are set against the best steadily rising and falling ones. That is
done twice: for the feature alone, and with the other features allowed for. docs/learner.md gives the rule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from whytree.core.analysis.explain.advice import MISSING
from whytree.core.analysis.statistics.intervals import as_rows
from whytree.core.kit import portable
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.inputs.codes import spread_codes
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.holdout import sample
from whytree.core.schema.columns import Column

Direction: TypeAlias = Literal["increasing", "decreasing"]
Finding: TypeAlias = Literal["steady", "mostly", "turns", "reverses", "unclear", "flat"]

SIGNS = {"increasing": 1, "decreasing": -1, "none": 0}

_MOST_ROWS = 50_000
_BANDS = 20
_LEAST_BAND_ROWS = 30
_MOST_CATEGORIES = 30
_ROUNDS = 4
_PRIOR = 5.0  # the information with which a band is drawn toward no effect
_LEAST_Z = 2.0
_CLEAR_Z = 3.0
_STRONG_Z = 6.0
_COMMON_SHARE = 0.02  # of the rows, that a category needs to be worth proposing
_RARE = -2  # stands for all the categories past the commonest
_TINY = 1e-9
_OBJECTION_P = 0.001
_TURNING_SHARE = 0.06  # of the variation between bands, that a direction must miss to count as wrong
_STEADY_SHARE = 0.04


@dataclass(frozen=True)
class Band:
    """The training rows with a value from `low` to `high`, and the share of them with the favorable outcome."""

    low: float
    high: float
    rows: int
    rate: float


# How the favorable outcome goes with one feature, in the training rows.
@dataclass(frozen=True)
class Trend:
    """`sign` is 1 if the favorable outcome rises with the feature, -1 if it falls, and 0 if it has no direction.

    `better` lists, for a category or for `MISSING`, the categories that do clearly better, the nearest first. For a
    number it has `MISSING` if those who lack it do clearly worse.
    """

    sign: int = 0
    finding: Finding = "flat"
    bands: list[Band] = field(default_factory=list)
    better: dict[int, list[int]] = field(default_factory=dict)


class _Shape(NamedTuple):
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

    def first(self, count: int) -> "_Shape":
        return _Shape(self.effect[:count], self.information[:count])

    def objects_to(self, sign: int, share: float) -> bool:
        """Whether the best fit in this direction misses by more than chance, and by over `share` of all there is."""
        from scipy.optimize import isotonic_regression  # slow to import, and not needed to decide

        fit = isotonic_regression(self.effect, weights=self.information, increasing=sign > 0)
        missed = portable.dot(self.information, (self.effect - fit.x) ** 2)
        pooled = max(len(self.effect) - len(fit.weights), 1)
        variation = portable.dot(self.information, self.centred**2)
        return bool(special.chdtrc(pooled, missed) < _OBJECTION_P and missed > share * variation)


def learn_trends(data: TrainingData, seed: int = 0) -> dict[str, Trend]:
    """Learn each feature's trend, by name. `data` has a favorable class."""
    data = spread_codes(sample(data, _MOST_ROWS, seed))
    good = data.y == data.favorable
    weight = np.ones(data.n_rows) if data.weight is None else as_rows(data.weight)
    if good.all() or not good.any():
        return {}
    banded = [_banded(column, data.X[:, at]) for at, column in enumerate(data.columns)]
    shapes = _additive_shapes([bands for bands, _ in banded], good, weight)
    coded = {column.name: data.X[:, at] > 0 for at, column in enumerate(data.columns) if column.codes}
    trends: dict[str, Trend] = {}
    for column, (bands, edges), together in zip(data.columns, banded, shapes, strict=True):
        if column.codes:  # it only says which special code a row has
            continue
        own = ~coded.get(column.name, np.zeros(data.n_rows, np.bool_))
        rows = np.bincount(bands, own, len(edges) + 1)
        total = np.bincount(bands, weight * own, len(edges) + 1)
        favorable = np.bincount(bands, weight * own * good, len(edges) + 1)
        base = favorable[: len(edges)].sum() / max(total[: len(edges)].sum(), _TINY)
        alone = _Shape(favorable / (total + _TINY), (total + _TINY) / max(base * (1 - base), 0.01))
        if column.type == "categorical":
            trends[column.name] = Trend(better=_better_categories(alone, together, edges[:, 0], rows))
            continue
        size = len(edges)
        lows, highs = edges.T.tolist()
        shown = zip(lows, highs, map(int, rows), alone.effect.tolist(), strict=False)
        lacking_hurts = size and rows[size] and _clearly_better(alone, together, list(range(size)), [size])
        sign, finding = _judge(alone.first(size), together.first(size)) if size > 1 else (0, "flat")
        trends[column.name] = Trend(
            sign, finding, [Band(*each) for each in shown], {MISSING: []} if lacking_hurts else {}
        )
    return trends


def _clearly_better(alone: _Shape, together: _Shape, ahead: list[int], behind: list[int]) -> bool:
    return min(alone.lead(ahead, behind), together.lead(ahead, behind)) >= _CLEAR_Z


def _better_categories(alone: _Shape, together: _Shape, categories: Floats, rows: Ints) -> dict[int, list[int]]:
    """For each category, those that do clearly better.

    `categories` has each band's. The band after them is for missing values.
    """
    keys = [*map(int, categories), MISSING]
    common = [
        band
        for band in np.argsort(alone.effect[:-1], kind="stable").tolist()
        if rows[band] >= _COMMON_SHARE * rows.sum()
    ]
    better = {
        key: [
            keys[other]
            for other in common
            if keys[other] != _RARE and _clearly_better(alone, together, [other], [band])
        ]
        for band, key in enumerate(keys)
        if rows[band] and key != _RARE
    }
    return {key: others for key, others in better.items() if others}


def with_directions(data: TrainingData, seed: int = 0) -> TrainingData:
    """Learn a direction for each feature of `data` that has none, if it has two classes and a favorable one."""
    if len(data.classes) != 2 or data.favorable is None:
        return data
    trends = learn_trends(data, seed)
    given = data.monotonic or [0] * len(data.columns)
    signs = list(given)
    for at, column in enumerate(data.columns):
        if trends and not signs[at] and column.name not in data.settled and column.type != "categorical":
            signs[at] = trends[column.name].sign
    return replace(data, monotonic=tuple(signs))


def directions_by_name(columns: Sequence[Column], signs: Sequence[int] | None) -> dict[str, Direction]:
    """Turn a sign for each column into a direction for each name, without the columns that have none."""
    pairs = zip(columns, signs or (), strict=False)
    return {column.name: "increasing" if sign > 0 else "decreasing" for column, sign in pairs if sign}


def signs_by_position(columns: Sequence[Column], directions: Mapping[str, str]) -> tuple[int, ...] | None:
    """Turn directions by name into a sign for each column, or None if no column has one."""
    signs = tuple(SIGNS[directions.get(column.name, "none")] for column in columns)
    return signs if any(signs) else None


def _judge(alone: _Shape, together: _Shape) -> tuple[int, Finding]:
    """A number's sign and the finding behind it, from its shape alone and with the other features allowed for."""
    sign = 0
    if abs(alone.z) >= _LEAST_Z:
        sign = int(np.sign(alone.z))
    elif abs(together.z) >= _CLEAR_Z:
        sign = int(np.sign(together.z))
    if sign == 0:
        return 0, "turns" if alone.objects_to(1, 0.0) and alone.objects_to(-1, 0.0) else "flat"
    if together.objects_to(sign, _TURNING_SHARE):
        return 0, "reverses" if sign * together.z < 0 else "turns"
    if abs(alone.z) >= _LEAST_Z and alone.objects_to(sign, _TURNING_SHARE):
        return 0, "turns"
    if sign * together.z < _LEAST_Z and abs(alone.z) < _STRONG_Z:  # a weak trend that the other features explain
        return 0, "unclear"
    clear = min(sign * alone.z, sign * together.z) >= _CLEAR_Z
    return sign, "steady" if clear and not alone.objects_to(sign, _STEADY_SHARE) else "mostly"


def _banded(column: Column, values: Floats) -> tuple[Ints, Floats]:
    """Each row's band, and each band's lowest and highest value. One more band, the last, is for missing values."""
    present = ~np.isnan(values)
    if column.type == "categorical":
        known = np.where(present, values, 0).astype(np.intp)
        sizes = np.bincount(known[values >= 0], minlength=1)
        commonest = np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]
        band_of = np.full(len(sizes) + 1, len(commonest))  # an unseen category, -1, reads the last entry
        band_of[commonest] = np.arange(len(commonest))
        categories = np.append(commonest, _RARE).astype(np.float64)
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


def _additive_shapes(banded: list[Ints], good: Bools, weight: Floats) -> list[_Shape]:
    """Each feature's shape in a logistic model that adds them all up, fitted one feature at a time."""
    log_odds = np.full(len(good), portable.logit(np.clip(np.average(good, weights=weight), _TINY, 1 - _TINY)))
    effects = [np.zeros(bands.max() + 1) for bands in banded]
    shapes = {}
    for _ in range(_ROUNDS):
        for at, (bands, effect) in enumerate(zip(banded, effects, strict=True)):
            chance = portable.expit(log_odds)
            slope = np.bincount(bands, weight * (good - chance))
            information = np.bincount(bands, weight * chance * (1 - chance))
            shapes[at] = _Shape(effect + slope / (information + _TINY), information.astype(np.float64) + _TINY)
            step = np.clip((slope - _PRIOR * effect) / (information + _PRIOR), -1, 1) / 2
            effect += step
            log_odds += step[bands]
    return list(shapes.values())
