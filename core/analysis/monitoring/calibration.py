"""Whether stated rates come true, by leaf or band of scores."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.intervals import Interval, Sample
from whytree.core.kit.arrays import Floats, Ints

MOST_BANDS = 256


@dataclass(frozen=True)
class CalibrationBand:
    """The rows with an outcome in one leaf, or in one band of `scores`. With neither, a tenth of a large tree's."""

    leaf: int | None
    scores: tuple[int, int] | None
    count: int
    expected: float
    actual: float
    actual_interval: Interval | None
    p_value: float | None  # of the exact binomial test, or in regression of Student's
    adjusted_p_value: float | None = None  # for the number of bands


def calibration_bands(observed: Observed) -> list[CalibrationBand]:
    """Lowest expected rate first. Every row must have an outcome."""
    model, stated = observed.decider.model, observed.stated
    coarse = len(model.bands) > MOST_BANDS
    codes: Ints
    if coarse:
        codes = np.searchsorted(np.quantile(stated, np.arange(1, 10) / 10, method="lower"), stated)
    else:
        codes = model.band_of(np.arange(len(model.values))).take(observed.segments)
    order, ends = np.argsort(codes.astype(np.int16), kind="stable"), np.cumsum(np.bincount(codes))
    compare = _rates if model.classes else compare_means
    bands = []
    for band, rows in enumerate(np.split(order, ends[:-1])):
        if len(rows):
            leaf, scores = (None, None) if coarse else (model.leaf_at(model.bands[band]), model.scores_in(band))
            weight = None if observed.weight is None else observed.weight[rows]
            compared = compare(stated[rows], observed.happened[rows], weight)
            bands.append(CalibrationBand(leaf, scores, len(rows), *compared))
    adjusted = iter(intervals.holm([band.p_value for band in bands if band.p_value is not None]))
    bands = [band if band.p_value is None else replace(band, adjusted_p_value=next(adjusted)) for band in bands]
    return sorted(bands, key=lambda band: band.expected)


def _rates(
    stated: Floats, happened: Floats, weight: Floats | None
) -> tuple[float, float, Interval | None, float | None]:
    from scipy.stats import binomtest  # slow to import

    expected = min(float(np.average(stated, weights=weight)), 1.0)
    count = intervals.Count.of(happened, weight)
    rows = max(round(count.rows), 1)  # weighted rows count as the plain rows that would be as precise
    p_value = float(binomtest(round(count.rate * rows), rows, expected).pvalue)
    return expected, count.rate, intervals.wilson(count.rate, count.rows), p_value


def compare_means(
    stated: Floats, happened: Floats, weight: Floats | None
) -> tuple[float, float, Interval | None, float | None]:
    """The mean of each, the second's interval given the first, and the p-value of their difference."""
    scale = float(max(np.abs(stated).max(), np.abs(happened).max())) or 1.0  # or squares might overflow
    expected, actual = (float(np.average(each / scale, weights=weight)) * scale for each in (stated, happened))
    errors = Sample.of(happened / scale - stated / scale, weight)
    if not errors.variance:
        return expected, actual, None, None
    low, high = (expected + end * scale for end in intervals.mean_of(errors).interval or ())
    deviate = abs(errors.mean) / math.sqrt(errors.variance / errors.rows)
    interval = (low, high) if math.isfinite(high - low) else None
    return expected, actual, interval, float(2 * special.stdtr(errors.rows - 1, -deviate))
