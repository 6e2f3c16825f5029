"""Estimates with their 95% intervals. A figure that the counts cannot support is None.

Weighted rows count as the number of plain rows that would be as precise. Two weighted estimates may rest on the same
rows, so each keeps every row's *influence*: how far that row moves it. Their errors are correlated as those are.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats

Interval: TypeAlias = tuple[float, float]

Z = 1.96


class Estimate(NamedTuple):
    """A figure and its 95% interval. Either is None where the rows cannot support it."""

    value: float | None = None
    interval: Interval | None = None

    @property
    def variance(self) -> float:
        """The variance that the interval's width implies."""
        reach = math.inf if self.interval is None else (self.interval[1] - self.interval[0]) / (2 * Z)
        return reach * reach


def excludes(interval: Interval | None, value: float) -> bool:
    """Whether there is an interval, and `value` lies outside it."""
    return interval is not None and not interval[0] <= value <= interval[1]


def named(**estimates: Estimate) -> dict[str, Any]:
    """Each estimate as two fields, NAME and NAME_interval."""
    fields: dict[str, Any] = {name: estimate.value for name, estimate in estimates.items()}
    return fields | {f"{name}_interval": estimate.interval for name, estimate in estimates.items()}


def as_rows(weight: Floats) -> Floats:
    """Weights scaled so that they add up to the number of plain rows that would be as precise (Kish's)."""
    if not weight.any():
        return weight
    weight = weight / weight.max()
    return weight * weight.sum() / portable.dot(weight, weight)


class Count(NamedTuple):
    """A rate, as `hits` out of `rows`. Where rows are weighted, both are the plain rows that would be as precise."""

    hits: float
    rows: float
    influence: Floats | None = None

    @classmethod
    def of(cls, hit: np.ndarray, weight: Floats | None = None) -> "Count":
        if weight is None:
            return cls(int(np.count_nonzero(hit)), len(hit))
        rows, rate, variance, influence = Moments.of(hit, weight)
        if not weight @ (hit == 0):  # exactly all, where rounding would leave a trace
            return cls(rows, rows)
        if variance > 0:
            rows = rate * (1 - rate) * rows * rows / (variance * (rows - 1))
        return cls(rate * rows, rows, influence)

    @property
    def rate(self) -> float:
        return self.hits / self.rows


class Moments(NamedTuple):
    """The count, mean and variance of some numbers, which are enough to estimate their true mean."""

    rows: float
    mean: float
    variance: float
    influence: Floats | None = None

    @classmethod
    def of(cls, values: np.ndarray, weight: Floats | None = None) -> "Moments":
        if weight is None:
            rows = len(values)
            mean = float(values.mean()) if rows else 0.0
            variance = float(values.var(ddof=1)) if rows > 1 else 0.0
            return cls(rows, mean, variance)
        if not weight.any():
            return cls(0, 0.0, 0.0)
        weight = weight / weight.max()
        sample = cls.of_cells(values, weight, weight * weight)
        return sample._replace(influence=weight * (values - sample.mean))

    @classmethod
    def of_cells(cls, values: Floats, mass: Floats, squares: Floats) -> "Moments":
        """The moments where many rows share each value.

        `mass` sums their weights, and `squares` their squared weights.
        """
        total = float(mass.sum())
        rows = total * total / float(squares.sum())
        mean = float(np.vdot(mass, values)) / total
        spread = float(np.vdot(squares, (values - mean) ** 2)) / float(squares.sum())
        return cls(rows, mean, spread * rows / (rows - 1) if rows > 1 else 0.0)


def correlation(first: Count | Moments, second: Count | Moments) -> float:
    """The correlation of two estimates' errors. It is 0 unless they share rows."""
    if first.influence is None or second.influence is None:
        return 0.0
    sizes = float(np.linalg.norm(first.influence) * np.linalg.norm(second.influence))
    return float(first.influence @ second.influence) / sizes if sizes else 0.0


def _error_of_difference(first: float, second: float, shared: float) -> float:
    """The error of a difference, from those of its terms and their correlation."""
    if not shared:
        return math.hypot(first, second)
    return math.sqrt(max(first * first + second * second - 2 * shared * first * second, 0.0))


def wilson(rate: float, rows: float, z: float = Z) -> Interval:
    """Wilson's interval for a rate that was seen in so many rows."""
    spread = z * z / rows
    reach = z * math.sqrt(rate * (1 - rate) / rows + spread / (4 * rows))
    center = rate + spread / 2
    low = 0.0 if rate == 0 else (center - reach) / (1 + spread)
    high = 1.0 if rate == 1 else (center + reach) / (1 + spread)
    return low, high


def proportion(count: Count) -> Estimate:
    """A rate with Wilson's interval."""
    return Estimate(count.rate, wilson(count.rate, count.rows)) if count.rows else Estimate()


def difference(group: Count, reference: Count, z: float = Z) -> Estimate:
    """The difference of two rates, with Newcombe's interval, which combines their Wilson intervals."""
    if not (group.rows and reference.rows):
        return Estimate()
    p = group.rate
    q = reference.rate
    p_low, p_high = wilson(p, group.rows, z)
    q_low, q_high = wilson(q, reference.rows, z)
    shared = correlation(group, reference)
    below = _error_of_difference(p - p_low, q_high - q, shared)
    above = _error_of_difference(p_high - p, q - q_low, shared)
    return Estimate(p - q, (p - q - below, p - q + above))


def ratio(group: Count, reference: Count) -> Estimate:
    """The ratio of two rates, with Katz's log interval.

    That interval is undefined at a rate of 0, and at a rate of 1 it would take a single approved applicant for
    certainty. So when any cell of the table is empty, the two Wilson intervals are combined instead (MOVER).
    """
    if not (group.rows and reference.hits):
        return Estimate()
    p = group.rate
    q = reference.rate
    if 0 < p < 1 and q < 1:
        p_error = math.sqrt((1 - p) / group.hits)
        q_error = math.sqrt((1 - q) / reference.hits)
        error = _error_of_difference(p_error, q_error, correlation(group, reference))
        factor = math.exp(min(Z * error, 100))
        return Estimate(p / q, (p / q / factor, p / q * factor))
    p_low, p_high = wilson(p, group.rows)
    q_low, q_high = wilson(q, reference.rows)
    p_below = p_low * (2 * p - p_low)
    p_above = p_high * (2 * p - p_high)
    q_below = q_low * (2 * q - q_low)
    q_above = q_high * (2 * q - q_high)
    low = p_below / (p * q + math.sqrt(max((p * q) ** 2 - p_below * q_above, 0.0))) if p else 0.0
    high = (p * q + math.sqrt(max((p * q) ** 2 - p_above * q_below, 0.0))) / q_below
    return Estimate(p / q, (low, high))


def larger_difference(first: tuple[Count, Count], second: tuple[Count, Count]) -> Estimate:
    """The larger in size of two differences of rates.

    Either difference could push the lower bound too high, so for that bound each is taken at 97.5%.
    """
    sizes = []
    for pair in (first, second):
        value, plain = difference(*pair)
        wide = difference(*pair, z=float(special.ndtri(1 - 0.025 / 2))).interval
        if value is None or plain is None or wide is None:
            return Estimate()
        sizes.append((abs(value), max(wide[0], -wide[1], 0.0), max(plain[1], -plain[0])))
    size, low, high = map(max, *sizes)
    return Estimate(size, (low, high))


def mean_difference(group: Moments, reference: Moments, unit: float = 1.0) -> Estimate:
    """The difference of two means in multiples of `unit`, with Welch's interval."""
    if not (group.rows and reference.rows and unit > 0):
        return Estimate()
    gap = (group.mean - reference.mean) / unit
    if min(group.rows, reference.rows) < 2:
        return Estimate(gap)
    a = group.variance / group.rows
    b = reference.variance / reference.rows
    if a + b == 0:
        return Estimate(gap, (gap, gap))
    freedom = _welch_freedom(group, reference)
    error = _error_of_difference(math.sqrt(a), math.sqrt(b), correlation(group, reference))
    reach = float(special.stdtrit(freedom, 0.975)) * error / unit
    return Estimate(gap, (gap - reach, gap + reach))


def means_p_value(group: Moments, reference: Moments) -> float:
    """The two-sided p-value of a difference of means: the larger of Welch's and Student's. Each needs two rows.

    Where values are few and some are rare, Welch's is too small if a small group has none of the rare ones, and
    Student's if it has several.
    """
    gap = abs(group.mean - reference.mean)
    a = group.variance / group.rows
    b = reference.variance / reference.rows
    if a + b == 0:
        return float(gap == 0)
    pooled_freedom = group.rows + reference.rows - 2
    pooled = (group.variance * (group.rows - 1) + reference.variance * (reference.rows - 1)) / pooled_freedom
    tests = [(a, b, _welch_freedom(group, reference)), (pooled / group.rows, pooled / reference.rows, pooled_freedom)]
    p_values = []
    for first, second, freedom in tests:
        error = _error_of_difference(math.sqrt(first), math.sqrt(second), correlation(group, reference))
        p_values.append(float(2 * special.stdtr(freedom, -gap / error)) if error > 0 else 1.0)
    return max(p_values)


def _welch_freedom(group: Moments, reference: Moments) -> float:
    a = group.variance / group.rows
    b = reference.variance / reference.rows
    return 1 / ((a / (a + b)) ** 2 / (group.rows - 1) + (b / (a + b)) ** 2 / (reference.rows - 1))


def mean_of(sample: Moments) -> Estimate:
    """A mean with Student's interval."""
    return mean_difference(sample, Moments(2, 0.0, 0.0))


def positive_mean(sample: Moments) -> Estimate:
    """The mean of losses. They are skewed, so the interval is taken on the scale of logarithms."""
    value, interval = mean_of(sample)
    if not value or interval is None:
        return Estimate(value)
    factor = math.exp(min((interval[1] - value) / value, 100))
    return Estimate(value, (value / factor, value * factor))


def fisher(group: Count, reference: Count) -> float | None:
    """The two-sided p-value of Fisher's exact test. Weighted rows have no exact test, and get the score test."""
    from scipy.stats import fisher_exact  # slow to import, and a server that only decides never needs it

    if not (group.rows and reference.rows):
        return None
    if not all(isinstance(count.rows, int) for count in (group, reference)):
        pooled = (group.hits + reference.hits) / (group.rows + reference.rows)
        first, second = (math.sqrt(max(pooled * (1 - pooled), 0.0) / count.rows) for count in (group, reference))
        error = _error_of_difference(first, second, correlation(group, reference))
        return two_sided((group.rate - reference.rate) / error) if error > 1e-12 else 1.0
    return float(fisher_exact([[count.hits, count.rows - count.hits] for count in (group, reference)]).pvalue)


def two_sided(z: float) -> float:
    """The p-value of a normal deviate."""
    return float(2 * special.ndtr(-abs(z)))


def holm(p_values: list[float]) -> list[float]:
    """P-values adjusted by Holm's method for being tested together."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0).tolist()
