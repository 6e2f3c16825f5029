"""Learning which way each number goes: whether more of it makes the favorable outcome likelier, or less likely.

A feature's bands are set against the best steadily rising and falling ones. That is done twice: for the feature alone,
and in an additive model with the other features allowed for. The finding is the first of these that fits:

- `flat`: the trend is under 2 standard errors alone, and under 3 with the others. If both directions miss the bands by
  more than chance, it is `turns` instead.
- `turns`: the best fit misses by more than chance, and by over 6% of the variation between bands. It is `reverses` if,
  with the others allowed for, the trend goes the other way.
- `unclear`: the trend is under 6 standard errors alone, and under 2 with the others.
- `steady`: the trend is at least 3 standard errors in both views, and the fit alone misses by chance or by at most 4%.
- `mostly`: any other trend.

The last two give a direction. Under the safeguards, a direction is required if the bands show it plainly without the
outermost tenths, or else if the column's name expects it, or else if all the bands show it plainly. `turns.py` then
shapes any number whose finding gives no direction, or the opposite one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.analysis.explain.advice import MISSING
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.effects import RARE, BandEffects, Shape, band_effects
from whytree.core.learn.inputs.ranks import Ranking
from whytree.core.learn.inputs.safeguards import Turn
from whytree.core.learn.inputs.turns import best_shape, without_ends
from whytree.core.schema.columns import Column
from whytree.core.schema.expectations import expected_sign, firm_sign

Direction: TypeAlias = Literal["increasing", "decreasing"]
Finding: TypeAlias = Literal["steady", "mostly", "turns", "reverses", "unclear", "flat"]

SIGNS = {"increasing": 1, "decreasing": -1, "none": 0}

_LEAST_Z = 2.0
_CLEAR_Z = 3.0
_STRONG_Z = 6.0
_COMMON_SHARE = 0.02  # of the rows, that a category needs to be worth proposing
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
    """How the favorable outcome moves with one feature in the training rows."""

    sign: int = field(
        default=0,
        metadata={"description": "1 if it rises with the feature, -1 if it falls, and 0 if it has no direction."},
    )
    finding: Finding = field(
        default="flat",
        metadata={
            "description": "`steady`: it clearly rises or falls, alone and with the other features allowed for. "
            "`mostly`: it goes one way on the whole. `turns`: it does not keep to one way. `reverses`: "
            "it goes the other way with the others allowed for. `unclear`: they explain its weak trend. "
            "`flat`: it has none."
        },
    )
    bands: list[Band] = field(default_factory=list)
    better: dict[int, list[int]] = field(
        default_factory=dict,
        metadata={
            "description": "For a category's position, or -1 for missing, the categories that do clearly better, the "
            "nearest first. A number has the key -1 if those who lack it do clearly worse."
        },
    )


def learn_trends(data: TrainingData, seed: int = 0) -> dict[str, Trend]:
    """Learn each feature's trend, by name. `data` has a favorable class.

    Ordered categories have a direction as numbers do. Their bands run from one category's position to another's.
    """
    trends = {effects.column.name: _trend(effects) for effects in band_effects(data, seed)}
    ordered = {column.name: column for column in data.columns if column.order}
    for effects in band_effects(Ranking(data).data, seed) if ordered else ():
        if column := ordered.get(effects.column.name):
            by_rank = _trend(effects)
            bands = [_between_categories(column, band) for band in by_rank.bands]
            trends[column.name] = replace(by_rank, bands=bands, better=trends[column.name].better)
    return trends


def _between_categories(column: Column, band: Band) -> Band:
    low, high = (column.positions[column.order[int(rank)]] for rank in (band.low, band.high))
    return replace(band, low=low, high=high)


def _trend(effects: BandEffects) -> Trend:
    column, edges, rows, alone, together = effects
    if column.type == "categorical":
        return Trend(better=_better_categories(alone, together, edges[:, 0], rows))
    size = len(edges)
    lows, highs = edges.T.tolist()
    bands = list(map(Band, lows, highs, map(int, rows), alone.effect.tolist()))
    lacking_hurts = size and rows[size] and _clearly_better(alone, together, list(range(size)), [size])
    sign, finding = _judge(effects)
    return Trend(sign, finding, bands, {MISSING: []} if lacking_hurts else {})


def _clearly_better(alone: Shape, together: Shape, ahead: list[int], behind: list[int]) -> bool:
    return min(alone.lead(ahead, behind), together.lead(ahead, behind)) >= _CLEAR_Z


def _better_categories(alone: Shape, together: Shape, categories: Floats, rows: Ints) -> dict[int, list[int]]:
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
            keys[other] for other in common if keys[other] != RARE and _clearly_better(alone, together, [other], [band])
        ]
        for band, key in enumerate(keys)
        if rows[band] and key != RARE
    }
    return {key: others for key, others in better.items() if others}


def with_directions(data: TrainingData, seed: int = 0) -> TrainingData:
    """Learn a direction for each number or date that has none, if `data` has two classes and a favorable one.

    With safeguards, one that shows no direction gets the direction or the single turn that fits it best.
    """
    if len(data.classes) != 2 or data.favorable is None:
        return data
    effects = {each.column.name: each for each in band_effects(data, seed)}
    signs = list(data.monotonic or [0] * len(data.columns))
    turns = {}
    for at, column in enumerate(data.columns):
        if not effects or signs[at] or column.name in data.settled or column.type == "categorical":
            continue
        if not data.safeguards:
            signs[at], _ = _judge(effects[column.name])
            continue
        signs[at], turn = _safe_shape(effects[column.name], data.X[:, at], data.y == data.favorable)
        if turn:
            turns[column.name] = turn
    return replace(data, monotonic=tuple(signs), safeguards=data.safeguards and replace(data.safeguards, turns=turns))


def _safe_shape(effects: BandEffects, values: Floats, good: Bools) -> tuple[int, Turn | None]:
    """A number's sign under the safeguards, or else a sign of 0 and its turn."""
    if len(effects.edges) < 2:
        return _leaning(values, good), None
    sign, _ = _judge(effects)
    # The middle of the rows is heard first, so that a tenth at one end cannot set the direction against them.
    middle = without_ends(effects)
    plain = _plain_direction(effects, middle)
    firm = firm_sign(effects.column.name)
    if plain == -firm != 0 and plain * effects.alone.part(middle).z < _STRONG_Z:
        plain = 0  # it takes strong evidence to mark people down for years in work
    required = plain or expected_sign(effects.column.name) or _plain_direction(effects, effects.present)
    if required == firm == 1:
        return 1, None  # nobody could be told that their income is too high
    return (sign, None) if sign and sign != -required else best_shape(effects, values, required)


def _leaning(values: Floats, good: Bools) -> int:
    """The direction of a feature whose values are too few for bands, by their ranks. 0 if it has only one."""
    present = ~np.isnan(values)
    distinct, ranks = np.unique(values[present], return_inverse=True)
    if len(distinct) < 2:
        return 0
    return 1 if ranks[good[present]].sum() * len(ranks) >= ranks.sum() * good[present].sum() else -1


def _plain_direction(effects: BandEffects, bands: slice) -> int:
    """The direction that some of a feature's bands plainly follow, or 0."""
    alone = effects.alone.part(bands)
    if len(alone.effect) < 2:
        return 0
    sign = 1 if alone.z > 0 else -1
    is_clear = min(sign * alone.z, sign * effects.together.part(bands).z) >= _CLEAR_Z or sign * alone.z >= _STRONG_Z
    return sign if is_clear and not alone.objects_to(sign, _TURNING_SHARE) else 0


def directions_by_name(columns: Sequence[Column], signs: Sequence[int] | None) -> dict[str, Direction]:
    """Turn a sign for each column into a direction for each name, without the columns that have none."""
    pairs = zip(columns, signs or (), strict=False)
    return {column.name: "increasing" if sign > 0 else "decreasing" for column, sign in pairs if sign}


def signs_by_position(columns: Sequence[Column], directions: Mapping[str, str]) -> tuple[int, ...] | None:
    """Turn directions by name into a sign for each column, or None if no column has one."""
    signs = tuple(SIGNS[directions.get(column.name, "none")] for column in columns)
    return signs if any(signs) else None


def _judge(effects: BandEffects) -> tuple[int, Finding]:
    """A number's sign and the finding behind it, from its shape alone and with the other features allowed for."""
    if len(effects.edges) < 2:
        return 0, "flat"
    alone = effects.alone.part(effects.present)
    together = effects.together.part(effects.present)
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
