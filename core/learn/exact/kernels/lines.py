"""R squared: each node predicts by weighted least squares on all numbers and dates.

Rows are rotated one at a time into a triangular factor (Givens rotations without square roots), which gives the
residual sum of squares after every row, and never forms the ill-conditioned normal equations.
"""

from typing import NamedTuple

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.layout import Array, Buckets, FitJob, FitRows, Record, value_of, weight_of
from whytree.core.learn.exact.kernels.medians import Prefixes
from whytree.core.learn.exact.kernels.sums import measure_targets

_RIDGE = 1e-13  # on regressors scaled to [-1, 1]: shares a slope among collinear ones, and is too small to bend a line
_EXACT = 1e-9  # a line that leaves less than this share of the variance is exact


class Lines(NamedTuple):
    """One thread's working memory for R squared. A row's terms are the constant 1, its regressors, and its target."""

    prefixes: Prefixes
    regressors: Array  # int64: columns
    center: Array  # float64 (regressors): the node's means, which stand in for missing values
    scale: Array  # float64 (regressors): what brings half a deviation into [-1, 1]; 0 for a constant
    terms: Array  # float64 (regressors + 2)
    pivots: Array  # float64 (regressors + 1)
    factor: Array  # float64 (regressors + 1, regressors + 2): above a diagonal of ones


@inline_step
def _rows_for_a_line(lines: Lines) -> int:
    """The fewest rows that get a line. With fewer it mostly follows their noise, so the node predicts its mean."""
    return 2 * len(lines.regressors) + 1


@step
def standardise(lines: Lines, buckets: Buckets, node: Record, rows: FitRows) -> None:
    """Set each regressor's center and scale from a node's rows."""
    for k in range(len(lines.regressors)):
        low, high, mean, present = np.inf, -np.inf, 0.0, 0.0
        for i in range(len(rows.index)):
            half = value_of(buckets, rows.index[i], lines.regressors[k]) / 2  # so that no difference overflows
            if half == half:
                share = weight_of(rows, i) / node.weight
                low, high, mean, present = min(low, half), max(high, half), mean + share * half, present + share
        lines.center[k] = 2 * min(max(mean / present, low), high) if present else 0.0
        scale = 1 / (high - low)
        lines.scale[k] = scale if 0 < scale < np.inf else 0.0


@step
def _rotate_rows(lines: Lines, buckets: Buckets, node: Record, rows: FitRows, picks: Array, loss: Array) -> float:
    """Fit the picked rows, noting the loss after each. Returns their sum of squares about their mean."""
    terms = lines.terms
    pivots = lines.pivots
    last = len(lines.terms) - 1
    for k in range(last):
        pivots[k] = _RIDGE * node.weight if k else 0.0
        for j in range(last + 1):
            lines.factor[k, j] = 0.0
    about_mean = about_line = 0.0
    for i in range(len(picks)):
        weight, terms[0], terms[last] = weight_of(rows, picks[i]), 1.0, rows.target[picks[i]] * node.unit - node.origin
        for k in range(last - 1):
            value = value_of(buckets, rows.index[picks[i]], lines.regressors[k])
            terms[k + 1] = (value / 2 - lines.center[k] / 2) * lines.scale[k] if value == value else 0.0
        for k in range(last):
            lead, later, factor = terms[k], terms[k + 1 :], lines.factor[k, k + 1 :]
            pivot = pivots[k] + weight * lead * lead
            cosine, sine = pivots[k] / pivot, weight * lead / pivot
            pivots[k], weight = pivot, weight * cosine
            for j in range(len(later)):
                later[j], factor[j] = later[j] - lead * factor[j], cosine * factor[j] + sine * later[j]
            if k == 0:
                about_mean += weight * terms[last] * terms[last]
        about_line += weight * terms[last] * terms[last]
        loss[i + 1] = about_line if i + 1 >= _rows_for_a_line(lines) else about_mean
    return about_mean


def describe_line(lines: Lines, job: FitJob, node: Record, rows: FitRows, value: Array, counts: Array) -> None:
    """Fit a node's line. `value` receives the mean, then a slope for every column, then a center for every column."""
    measure_targets(node, rows)
    standardise(lines, job.buckets, node, rows)
    size = node.samples
    last = len(lines.terms) - 1
    order = lines.prefixes.order
    loss = lines.prefixes.loss[0]
    for i in range(size):
        order[i] = i
    variation = _rotate_rows(lines, job.buckets, node, rows, order[:size], loss)
    for i in range(len(value)):
        value[i] = 0.0
    value[0] = node.origin / node.unit
    node.impurity = loss[size] / node.weight
    node.settled = node.low == node.high or loss[size] <= variation * (1 - min(job.rules.purity, 1 - _EXACT))
    slopes = value[1:]
    centers = value[1 + len(job.buckets.columns) :]
    solution = lines.terms
    for k in range(last - 1, 0, -1):
        solution[k] = lines.factor[k, last]
        for j in range(k + 1, last):
            solution[k] -= lines.factor[k, j] * solution[j]
        column, slope = lines.regressors[k - 1], solution[k] * lines.scale[k - 1] / 2 / node.unit
        centers[column] = lines.center[k - 1]
        # A slope that moves the prediction by no more than the ridge does is noise, and would clutter the equation.
        matters = abs(solution[k]) > _EXACT * (node.high - node.low)
        if size >= _rows_for_a_line(lines) and matters and abs(slope) < np.inf:
            slopes[column] = slope


def prepare_lines(lines: Lines, job: FitJob, node: Record, rows: FitRows) -> None:
    """Scale the regressors for a node whose splits are about to be searched."""
    standardise(lines, job.buckets, node, rows)


def line_losses(
    lines: Lines, job: FitJob, node: Record, rows: FitRows, picks: Array, loss: Array, value: Array, valued: bool
) -> None:
    """Set loss[j], the squared error of a line through the first j of the picked rows."""
    _rotate_rows(lines, job.buckets, node, rows, picks, loss)
