"""Whether stated rates come true, by leaf or band of scores."""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.calibration import StatedAmounts, StatedRates, rows_by_bin
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.arrays import Ints

MOST_BANDS = 256


@dataclass(frozen=True)
class CalibrationBand:
    """The rows with an outcome in one leaf, or in one band of `scores`. With neither, a tenth of a large tree's.

    `p_value` is that of the exact binomial test, or in regression of Student's. `adjusted_p_value` has Holm's
    correction for the number of bands.
    """

    leaf: int | None
    scores: tuple[int, int] | None
    count: int
    expected: float
    actual: float
    actual_interval: Interval | None
    p_value: float | None  # of the exact binomial test, or in regression of Student's
    adjusted_p_value: float | None = None  # for the number of bands


def calibration_bands(observed: Observed) -> list[CalibrationBand]:
    """What was stated and what happened in each leaf or band, lowest expected first. Every row must have an outcome."""
    model = observed.decider.model
    stated = observed.stated
    in_tenths = len(model.bands) > MOST_BANDS
    bins: Ints
    if in_tenths:
        bins = np.searchsorted(np.quantile(stated, np.arange(1, 10) / 10, method="lower"), stated)
    else:
        bins = model.band_of(np.arange(len(model.values))).take(observed.segments)
    compare = StatedRates if model.classes else StatedAmounts
    bands = []
    for band, rows in rows_by_bin(bins).items():
        weight = None if observed.weight is None else observed.weight[rows]
        found = compare(stated[rows], observed.happened[rows], weight)
        leaf = None if in_tenths else model.leaf_at(model.bands[band])
        scores = None if in_tenths else model.scores_in(band)
        bands.append(
            CalibrationBand(leaf, scores, len(rows), found.expected, found.actual, found.interval, found.p_value)
        )
    adjusted = iter(intervals.holm([band.p_value for band in bands if band.p_value is not None]))
    bands = [band if band.p_value is None else replace(band, adjusted_p_value=next(adjusted)) for band in bands]
    return sorted(bands, key=lambda band: band.expected)
