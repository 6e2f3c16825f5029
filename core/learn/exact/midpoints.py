"""Where a threshold goes between two neighbouring values."""

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.schema.columns import Column

_DIGITS = 14
_LAST_EXACT_POWER = 22  # of ten, in a double
_POWERS = np.array([float(10**places) for places in range(_LAST_EXACT_POWER + 1)])
# From each of these sizes on, a number has one decimal place fewer among its `_DIGITS`.
_ONE_PLACE_FEWER = np.array([float(f"1e{exponent}") for exponent in range(_DIGITS - _LAST_EXACT_POWER, _DIGITS)])
_SECONDS_A_DAY = 86400


def thresholds_between(low: Floats, high: Floats, feature: Ints | int, columns: tuple[Column, ...]) -> Floats:
    """Give finite thresholds with low <= threshold < high, even for huge values and for neighbouring doubles.

    Paths quote thresholds exactly. So the middle of 0.1 and 0.2 is 0.15 and not 0.15000000000000002, and between
    whole days it is the last second of the middle day, which makes "on or before" true at any time of day.
    """
    whole_days = np.array([column.type == "date" and column.whole for column in columns], np.bool_)[feature]
    with np.errstate(all="ignore"):
        middle = low / 2 + high / 2
        size = np.maximum(np.abs(low), np.abs(high))
        power = _POWERS[_LAST_EXACT_POWER - np.searchsorted(_ONE_PLACE_FEWER, size, side="right")]
        short = np.rint(middle * power) / power
        tidy = np.where(np.abs(short - middle) <= 1e-3 * (high - low), short, middle)
        tidy = np.where(whole_days, (np.floor(middle) * _SECONDS_A_DAY + (_SECONDS_A_DAY - 1)) / _SECONDS_A_DAY, tidy)
    middle = np.where((low <= middle) & (middle < high), middle, low)
    return np.where((low <= tidy) & (tidy < high), tidy, middle) + 0.0
