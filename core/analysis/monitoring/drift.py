"""How far a population has moved from the training rows: the population stability index, by feature and by leaf."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import special

from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics.bins import bin_rows, choose_marks, sample_rows
from whytree.core.analysis.statistics.intervals import as_rows
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.models.model import Model
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column

DriftLevel: TypeAlias = Literal["stable", "moderate", "major", "insufficient_evidence"]

MODERATE = 0.1
MAJOR = 0.25
MOST_LEAVES_LISTED = 256
_QUANTILES = 10


@dataclass(frozen=True)
class FeatureBaseline:
    marks: list[float]  # see `bins.choose_marks`
    counts: list[int]  # training rows in each bin; if they have weights, the plain rows that those are worth
    errors: list[float] | None = None  # their mean outcome less what the model states; 1.0.0 did not keep it
    approved: list[int] | None = None  # those two again for the rows that the policy approves
    approved_errors: list[float] | None = None


@dataclass(frozen=True)
class DriftBaseline:
    """One entry for each of the model's columns, or none if it was imported without rows.

    The leaves' baseline is the model's own `samples`, unless the rows have weights.
    """

    features: list[FeatureBaseline]
    bands: list[int] | None = None  # with weights, what the rows in each of `Model.bands` are worth

    def by_band(self, model: Model) -> Ints:
        """The training rows in each of `Model.bands`."""
        if self.bands is not None:
            return np.array(self.bands)
        return model.count_by_band(model.segments, model.samples[model.segments])

    def of_approved(self, decider: Decider) -> "DriftBaseline":
        """The baseline of only the training rows that are approved, which a file of booked loans should resemble."""
        if any(each.approved is None or not sum(each.approved) for each in self.features):
            return self
        features = [replace(each, counts=each.approved or [], errors=each.approved_errors) for each in self.features]
        model = decider.model
        segments = model.segments
        passing = model.count_by_band(segments, model.samples[segments] * decider.approves[segments])
        share = passing / np.maximum(model.count_by_band(segments, model.samples[segments]), 1)
        return DriftBaseline(features, _whole_rows(self.by_band(model) * share))


@dataclass(frozen=True)
class BinDrift:
    label: str
    expected: float  # its share of the training rows
    actual: float | None  # its share of the population
    count: int


@dataclass(frozen=True)
class FeatureDrift:
    """How far one feature has moved from the training rows.

    `psi` is the population stability index, and sampling alone stays under `chance_psi` 95 times in 100. The bins
    are the training deciles or the 20 commonest categories, with one for other values and one for missing ones. A
    special code, a number that fills a tenth of the training rows, and the values below and above the training range
    each have a bin of their own. An empty bin counts as half a row at most, so the index is finite.
    """

    feature: str
    used: bool
    psi: float | None
    chance_psi: float | None  # sampling alone stays under this 95 times in 100
    level: DriftLevel
    bins: list[BinDrift]


@dataclass(frozen=True)
class LeafShare:
    """A leaf, or in a scorecard the band of `scores` from the first to the second."""

    leaf: int | None
    expected: float
    actual: float | None
    count: int
    scores: tuple[int, int] | None = None


@dataclass(frozen=True)
class LeafDrift:
    psi: float | None
    chance_psi: float | None
    level: DriftLevel
    bins: list[LeafShare]  # those that moved most, first


@dataclass(frozen=True)
class Drift:
    features: list[FeatureDrift]  # highest index first
    leaves: LeafDrift


def drift_baseline(model: Model, X: Floats, observed: Observed | None = None) -> DriftBaseline:
    """The training rows `X` in coarse bins, for later rows to be compared with. A sample of them is enough.

    `observed` holds their decisions and outcomes.
    """
    sample = sample_rows(len(X))
    weights = None if observed is None else observed.weight
    weight = np.ones(len(X))[sample] if weights is None else as_rows(weights[sample])
    errors = None if observed is None else observed.errors[sample]
    approved = None if observed is None or observed.approved is None else observed.approved[sample]
    features = []
    for feature, column in enumerate(model.columns):
        values = X[sample, feature]
        marks = choose_marks(column, values, quantiles=_QUANTILES, categories=20)
        if column.type != "categorical":
            marks = np.union1d(marks, _around_common_values(values, column.codes))
        bins = bin_rows(column, marks, values)
        n_bins = len(marks) + 2
        entry = FeatureBaseline(marks.tolist(), *_tally(bins, n_bins, weight, errors))
        if approved is not None:
            approved_rows, approved_errors = _tally(bins, n_bins, weight * approved, errors)
            entry = replace(entry, approved=approved_rows, approved_errors=approved_errors)
        features.append(entry)
    if observed is None or weights is None:
        return DriftBaseline(features)
    return DriftBaseline(features, _whole_rows(rows_by_band(model, observed.segments, weights)))


def _tally(bins: Ints, n_bins: int, weight: Floats, errors: Floats | None) -> tuple[list[int], list[float] | None]:
    """Each bin's rows, and their mean error."""
    rows = np.bincount(bins, weight, n_bins)
    if errors is None or not np.isfinite(errors).all():
        return _whole_rows(rows), None
    shares = weight / np.where(rows > 0, rows, 1)[bins]
    return _whole_rows(rows), np.bincount(bins, errors * shares, n_bins).astype(np.float64).tolist()


def _whole_rows(rows: np.ndarray) -> list[int]:
    """Each number of rows, rounded, and at least 1 where there are any."""
    return np.maximum(np.rint(rows), rows > 0).astype(np.int64).tolist()


def _histogram(bins: Ints, n_bins: int, weight: Floats | None) -> np.ndarray:
    """The rows in each bin, or the plain rows that they are worth."""
    return np.bincount(bins, None if weight is None else as_rows(weight), n_bins)


def rows_by_band(model: Model, segments: Ints, weight: Floats | None) -> np.ndarray:
    """The rows in each of the model's bands, or the plain rows that they are worth."""
    by_segment = _histogram(segments, len(model.values), weight)[model.segments]
    return np.bincount(model.band_of(model.segments), by_segment, len(model.bands))


def _around_common_values(values: Floats, codes: tuple[float, ...]) -> Floats:
    """Marks that give each special code and common value a bin of its own, which any move to a new value leaves."""
    distinct, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
    common = distinct[(sizes * _QUANTILES >= sizes.sum()) | np.isin(distinct, codes)]
    marks = np.concatenate([np.nextafter(common, -np.inf), common])
    return marks[(marks >= distinct[0]) & (marks < distinct[-1])] if len(distinct) else marks


def check_baseline(baseline: DriftBaseline, model: Model) -> None:
    """Refuse an imported baseline that does not belong to `model`."""
    if len(baseline.features) != len(model.columns):
        raise InputError("The drift baseline needs one entry for each column.")
    bands = baseline.bands
    if bands is not None and (len(bands) != len(model.bands) or not all(0 <= count < 2**53 for count in bands)):
        raise InputError("The drift baseline's weights do not fit the model's leaves or scores.")
    for column, entry in zip(model.columns, baseline.features, strict=True):
        counted = len(entry.counts) == len(entry.marks) + 2 and min(entry.counts) >= 0 and 0 < sum(entry.counts) < 2**53
        more = [each for each in (entry.errors, entry.approved, entry.approved_errors) if each is not None]
        counted &= all(len(each) == len(entry.counts) for each in more)
        counted &= all(0 <= count < 2**53 for count in entry.approved or ())
        known = column.type != "categorical" or all(0 <= mark < len(column.categories) for mark in entry.marks)
        if not (counted and known and all(low < high for low, high in pairwise(entry.marks))):
            raise InputError(f"The drift baseline of {column.name!r} does not fit that column.")


def typical_row(model: Model, baseline: DriftBaseline) -> list[float]:
    """Each feature's commonest category in training, or a number near its median, encoded."""
    row = []
    for column, entry in zip(model.columns, baseline.features, strict=True):
        if not entry.marks:
            row.append(np.nan if column.low is None else column.low)
        elif column.type == "categorical":
            row.append(entry.marks[int(np.argmax(entry.counts[: len(entry.marks)]))])
        else:
            below = np.cumsum(entry.counts[:-1])
            tops = [*entry.marks, max((column.high or 0.0, *column.codes))]
            row.append(tops[int(np.searchsorted(below, below[-1] / 2))])
    return row


class BinnedFeature:
    """One feature of a population, in the bins of its baseline."""

    def __init__(self, column: Column, entry: FeatureBaseline, values: Floats) -> None:
        self.column = column
        self.baseline = _with_outer_bins(column, entry)
        self.expected = np.array(self.baseline.counts)
        bins = bin_rows(column, np.array(self.baseline.marks), values)
        self.bins = bins.astype(np.min_scalar_type(len(self.expected)))

    def counts(self, rows: Ints | slice = slice(None), weight: Floats | None = None) -> np.ndarray:
        """How many of some rows are in each bin. `weight` is that of those rows."""
        return _histogram(self.bins[rows], len(self.expected), weight)

    def label(self, first: int, last: int) -> str:
        """The words for one bin, or for a run of bins of a number."""
        column = self.column
        marks = self.baseline.marks
        if first > len(marks):
            return "(missing)"
        if column.type == "categorical":
            return str(column.decode(marks[first])) if first < len(marks) else "(other)"
        edges = [-math.inf, *marks, math.inf]
        return _span_label(column, edges[first], edges[last + 1])

    def drift(self, used: bool, weight: Floats | None) -> FeatureDrift:
        expected = self.expected
        actual = self.counts(weight=weight)
        counts = self.counts()
        filled = np.flatnonzero(expected + counts).tolist()
        bins = [BinDrift(self.label(at, at), *_shares(expected, actual, at), int(counts[at])) for at in filled]
        return FeatureDrift(self.column.name, used, *stability_index(expected, actual), bins)


def bin_features(model: Model, baseline: DriftBaseline, X: Floats) -> list[BinnedFeature]:
    """Each feature of the rows `X`, in the bins of its baseline."""
    return list(map(BinnedFeature, model.columns, baseline.features, X.T))


def measure_drift(model: Model, baseline: DriftBaseline, X: Floats, weight: Floats | None = None) -> Drift:
    """How far the rows `X` have moved from the training rows."""
    return drift_of(model, baseline, bin_features(model, baseline, X), model.apply(X), weight)


def drift_of(
    model: Model, baseline: DriftBaseline, binned: Sequence[BinnedFeature], segments: Ints, weight: Floats | None
) -> Drift:
    """As `measure_drift`, for rows that are already binned and routed."""
    features = [each.drift(feature in model.used_features, weight) for feature, each in enumerate(binned)]
    features.sort(key=lambda entry: -(entry.psi or 0.0))
    return Drift(features, _leaf_drift(model, baseline, segments, weight))


def _with_outer_bins(column: Column, entry: FeatureBaseline) -> FeatureBaseline:
    """A feature's baseline, with an empty bin below the training range and one above it."""
    if column.low is None or column.high is None:
        return entry
    marks = [
        math.nextafter(min((column.low, *column.codes)), -math.inf),
        *entry.marks,
        max((column.high, *column.codes)),
    ]
    by_bin: list[Any] = [entry.counts, entry.errors, entry.approved, entry.approved_errors]
    return FeatureBaseline(marks, *(each and [0, *each[:-1], 0, each[-1]] for each in by_bin))


def _leaf_drift(model: Model, baseline: DriftBaseline, segments: Ints, weight: Floats | None) -> LeafDrift:
    expected = baseline.by_band(model)
    actual = rows_by_band(model, segments, weight)
    counts = model.count_by_band(segments).tolist()
    moved = np.abs(expected / max(expected.sum(), 1) - actual / max(actual.sum(), 1))
    listed = np.argsort(-moved, kind="stable")[:MOST_LEAVES_LISTED]
    bins = [
        LeafShare(model.leaf_at(model.bands[at]), *_shares(expected, actual, at), counts[at], model.scores_in(at))
        for at in listed
    ]
    return LeafDrift(*stability_index(expected, actual), bins)


def stability_index(expected: Ints, actual: np.ndarray) -> tuple[float | None, float | None, DriftLevel]:
    """The index of two histograms, the index that sampling alone might give, and what the two say together.

    A bin that is empty on one side counts there as half a row, or as the other side's share if that is less: in
    a small sample, a rare bin that stays empty is no sign of change.
    """
    if not actual.any() or not expected.any():
        return None, None, "insufficient_evidence"
    filled = expected + actual > 0
    before = expected[filled] / expected.sum()
    after = actual[filled] / actual.sum()
    before = np.where(before > 0, before, np.minimum(0.5 / expected.sum(), after))
    after = np.where(after > 0, after, np.minimum(0.5 / actual.sum(), before))
    psi = float((after - before) @ np.log(after / before))
    chance = float(special.chdtri(max(filled.sum() - 1, 1), 0.05) * (1 / expected.sum() + 1 / actual.sum()))
    if chance >= MODERATE and psi <= chance:
        return psi, chance, "insufficient_evidence"
    if psi < MODERATE:
        return psi, chance, "stable"
    return psi, chance, "moderate" if psi < MAJOR else "major"


def _shares(expected: Ints, actual: np.ndarray, at: int) -> tuple[float, float | None]:
    share = float(actual[at] / actual.sum()) if actual.any() else None
    return float(expected[at] / max(expected.sum(), 1)), share


def _span_label(column: Column, low: float, high: float) -> str:
    """The numbers with low < x <= high. A mark a hair under a value is there to leave that value out."""

    def next_if_shorter(mark: float) -> float:
        return min(mark, math.nextafter(mark, math.inf), key=lambda number: len(repr(number)))

    if math.isfinite(high) and math.nextafter(low, math.inf) == high:
        return str(column.decode(high))
    ends = [(low, "over", "from"), (high, "up to", "under")]
    words = [
        f"{itself if next_if_shorter(mark) == mark else following} {column.decode(next_if_shorter(mark))}"
        for mark, itself, following in ends
        if math.isfinite(mark)
    ]
    return ", ".join(words) or "any value"
