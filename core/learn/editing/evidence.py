"""The evidence on one feature: each band's rows, bad rate and weight of evidence, and the information value."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.export.readable.captions import printable
from whytree.core.analysis.export.readable.card import range_text
from whytree.core.kit.arrays import Ints
from whytree.core.kit.numbers import counted
from whytree.core.learn.editing.bands import NO_BAND, Bands
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.models.regions import Categories, Interval
from whytree.core.schema.columns import Column

Kind: TypeAlias = Literal["band", "code", "other", "missing"]
"""What a line holds: a band, a special code, the categories that are in no group, or missing values."""

_MOST_NAMED = 12  # categories, in the text of one line
_WORDING = Wording(most_listed=_MOST_NAMED, from_to="{low} to {high}")


class Tally(NamedTuple):
    """The rows in one line of a characteristic. `good` and `bad` are sums of weights, of which 1 is the most."""

    text: str
    kind: Kind
    rows: int
    good: float
    bad: float


class Placed(NamedTuple):
    """The text and kind of each line of a characteristic, and the line that each row is in."""

    lines: list[tuple[str, Kind]]
    places: Ints


@dataclass(frozen=True)
class BandEvidence:
    """One line of a characteristic. All but `count` is by weight, and `bad_rate` is null if it has no rows."""

    text: str
    kind: Kind = field(
        metadata={"description": "`code` is for a special code, and `other` for the categories in no group."}
    )
    count: int
    share: float
    bad_rate: float | None
    weight_of_evidence: float = field(
        metadata={
            "description": "ln(its share of the good rows / its share of the bad rows), so above 0 is safer than "
            "average. If either share is 0, both are raised by that of half a row."
        }
    )


@dataclass(frozen=True)
class Characteristic:
    """What the training rows say of one feature, band by band."""

    feature: str
    information_value: float
    bands: list[BandEvidence]

    @property
    def bad_rate(self) -> float:
        """The bad rate of all the rows."""
        return sum(band.share * (band.bad_rate or 0.0) for band in self.bands)


def characteristic(
    data: TrainingData, feature: int, bands: Bands, feature_info: Mapping[str, FeatureInfo] | None = None
) -> Characteristic:
    """The evidence on a feature in these bands. `data` has two classes, of which one is favorable.

    The bands come first, in their order. Then come special codes, the categories in no group, and missing values,
    each only if a row has them. `feature_info` gives codes and missing values their meanings.
    """
    return weighed(data.columns[feature].name, tallies(data, placed_in(data, feature, bands, feature_info)))


def placed_in(
    data: TrainingData, feature: int, bands: Bands, feature_info: Mapping[str, FeatureInfo] | None = None
) -> Placed:
    """Word the lines of a feature's characteristic, and put each row in one."""
    column = data.columns[feature]
    values = data.X[:, feature]
    phrases = Phrases(_WORDING, feature_info or {})
    places = bands.of(column, values)
    lines: list[tuple[str, Kind]] = [(text, "band") for text in _band_texts(phrases, column, bands)]

    def set_apart(rows: Ints, text: str, kind: Kind) -> None:
        if len(rows):
            places[rows] = len(lines)
            lines.append((text, kind))

    outside = np.flatnonzero(places == NO_BAND)
    is_missing = np.isnan(values[outside])
    present = outside[~is_missing]
    if column.type == "categorical":
        set_apart(present, _others_text(phrases, column, np.unique(values[present]).astype(int).tolist()), "other")
    for code in column.codes:
        set_apart(present[values[present] == code], phrases.value(column, code), "code")
    set_apart(outside[is_missing], phrases.absence(column), "missing")
    return Placed([(printable(text), kind) for text, kind in lines], places)


def tallies(data: TrainingData, placed: Placed) -> list[Tally]:
    """Count the rows of each line, and weigh its good and its bad ones. A row of weight 0 counts as absent."""
    n_lines = len(placed.lines)
    cells = 2 * placed.places + (data.y != data.favorable)
    weight = None if data.weight is None else data.weight / data.weight.max()
    weights = np.bincount(cells, weight, 2 * n_lines).astype(np.float64).reshape(n_lines, 2).tolist()
    present = placed.places if data.weight is None else placed.places[data.weight > 0]
    rows = np.bincount(present, minlength=n_lines).tolist()
    return [Tally(*line, count, *pair) for line, count, pair in zip(placed.lines, rows, weights, strict=True)]


def weighed(feature: str, lines: Sequence[Tally]) -> Characteristic:
    """Work out a characteristic's figures from its tallies."""
    all_good = sum(line.good for line in lines)
    all_bad = sum(line.bad for line in lines)
    everyone = (all_good + all_bad) or 1.0
    half_a_row = everyone / max(sum(line.rows for line in lines), 1) / 2
    bands = []
    information_value = 0.0
    for line in lines:
        evidence = 0.0
        if all_good and all_bad:
            good_share = line.good / all_good
            bad_share = line.bad / all_bad
            least_share = half_a_row / (all_bad if good_share else all_good)
            evidence = _weight_of_evidence(good_share, bad_share, least_share)
            information_value += (good_share - bad_share) * evidence
        weight = line.good + line.bad
        bad_rate = line.bad / weight if weight else None
        bands.append(BandEvidence(line.text, line.kind, line.rows, weight / everyone, bad_rate, evidence))
    return Characteristic(feature, information_value, bands)


def _weight_of_evidence(good_share: float, bad_share: float, least_share: float) -> float:
    """The logarithm of a band's share of the good rows over its share of the bad ones.

    If either is 0, both are raised by `least_share`, which is half a row of the outcome that the band lacks. Raising
    both keeps the sign true: a band of only good rows never counts against, however few they are.
    """
    if good_share and bad_share:
        return math.log(good_share) - math.log(bad_share)
    return math.log(good_share + least_share) - math.log(bad_share + least_share)


def _band_texts(phrases: Phrases, column: Column, bands: Bands) -> Iterable[str]:
    if column.type == "categorical":
        return (_group_text(phrases, column, group) for group in bands.groups or [()])
    ends = pairwise([-math.inf, *bands.edges, math.inf])
    return (range_text(phrases, column, Interval(low, high)) for low, high in ends)


def _group_text(phrases: Phrases, column: Column, group: Sequence[int]) -> str:
    """A group's categories. Of a long list, the first few are named and the rest counted."""
    if not group:
        return "no category"
    text = phrases.values(column, Categories(sum(1 << at for at in group), unseen=False, missing=False))
    if text != _WORDING.many_categories.format(count=phrases.number(len(group))):
        return text
    named = [phrases.value(column, column.categories[at]) for at in group[: _MOST_NAMED // 2]]
    return f"{', '.join(named)} or {len(group) - len(named):,} more"


def _others_text(phrases: Phrases, column: Column, categories: Sequence[int]) -> str:
    """The categories that are in no group. They are named only if they are few, and all known."""
    if 0 < len(categories) <= _MOST_NAMED // 4 and min(categories) >= 0:
        return f"other: {_group_text(phrases, column, categories)}"
    return counted(len(categories), "other category", "other categories")
