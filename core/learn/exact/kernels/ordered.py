"""The best split for the criteria that sums cannot give, absolute error and R squared.

Each can follow rows one at a time and give the loss of those so far. A sorted column is followed from each end.
"""

from typing import Any

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step, step_by_type
from whytree.core.learn.exact.kernels.layout import (
    MULTIWAY,
    ONE_VS_REST,
    TRIAL,
    Array,
    FitJob,
    FitRows,
    Record,
    Workspace,
    adopt_groups,
    beats,
    is_bound,
    keeps_order,
    weighs_enough,
    weight_of,
)
from whytree.core.learn.exact.kernels.lines import Lines, line_losses, prepare_lines
from whytree.core.learn.exact.kernels.medians import Medians, Prefixes, median_losses
from whytree.core.learn.exact.kernels.sorting import group_sorted, sort_by_key, sort_column
from whytree.core.models.routing import UNSEEN_BRANCH

_FEW_GROUPS = 8  # up to here every subset is tried, each at the cost of a pass over the rows
_SINGLES = 16  # one against the rest tries this many groups from each end of their order by mean


def _prepare_medians(medians: Medians, job: FitJob, node: Record, rows: FitRows) -> None:
    pass


_prepare = step_by_type({Medians: _prepare_medians, Lines: prepare_lines})
# Sets loss[j] and, if `valued`, value[j] for the first j of the picked rows.
_losses = step_by_type({Medians: median_losses, Lines: line_losses})


@step
def _follow(fit: Any, job: FitJob, node: Record, rows: FitRows, picks: Array, sign: int, gains: Array) -> None:
    """Set gains[j] for sending the first j picks left, or to -inf if that is not allowed. Reverses the picks."""
    loss = fit.prefixes.loss
    value = fit.prefixes.value
    size = len(picks)
    bound = is_bound(node, sign)
    for side in range(2):
        _losses(fit, job, node, rows, picks, loss[side], value[side], bound)
        for i in range(size >> 1 if side == 0 else 0):
            picks[i], picks[size - 1 - i] = picks[size - 1 - i], picks[i]
    left = 0.0
    for j in range(1, size):
        left += weight_of(rows, picks[size - j])
        allowed = min(j, size - j) >= job.rules.min_leaf and weighs_enough(job.rules, node, left)
        if allowed and bound:
            allowed = keeps_order(node, sign, value[0, j], value[1, size - j])
        gains[j] = node.weight * node.impurity - loss[0, j] - loss[1, size - j] if allowed else -np.inf


@step
def _weight_of_all(rows: FitRows, picks: Array) -> float:
    weight = 0.0
    for pick in picks:
        weight += weight_of(rows, pick)
    return weight


@step
def _grouping_gain(fit: Any, job: FitJob, node: Record, rows: FitRows, branches: Array, multiway: bool) -> float:
    """The gain of giving each group its branch, or -inf if that is not allowed."""
    room = fit.prefixes
    gain = node.weight * node.impurity
    for branch in range(len(branches) if multiway else 2):
        size = 0
        for group in range(branch if multiway else 0, branch + 1 if multiway else len(branches)):
            if branches[group] == branch:
                size = _append_group(room, group, size)
        if size < job.rules.min_leaf or _weight_of_all(rows, room.order[:size]) < job.rules.min_weight:
            return -np.inf
        _losses(fit, job, node, rows, room.order[:size], room.loss[0], room.value[0], is_bound(node, 0))
        if is_bound(node, 0) and not keeps_order(node, 0, room.value[0, size], room.value[0, size]):
            return -np.inf
        gain -= room.loss[0, size]
    return gain


@step
def _append_group(room: Prefixes, group: int, size: int) -> int:
    """Add a group's rows to the `size` that `room.order` holds, and return the new size."""
    for i in range(room.ends[group - 1] if group else 0, room.ends[group]):
        room.order[size] = room.members[i]
        size += 1
    return size


@inline_step
def _search_number(
    fit: Any, job: FitJob, node: Record, rows: FitRows, feature: int, present: int, scratch: Workspace
) -> None:
    """Offer every threshold of a column that has just been sorted."""
    room = fit.prefixes
    keys = scratch.sorter.keys
    picks = scratch.sorter.picks
    best = scratch.best[0]
    size = node.samples
    missing = node.samples - present
    bucket_of = job.buckets.by_row[:, feature]
    if present == 0 or (missing == 0 and keys[0] == keys[size - 1]):
        return
    for attempt in range(1 + (missing > 0)):
        ahead = attempt * missing  # the missing rows go last, and then first
        for i in range(size):
            room.order[i + ahead if i + ahead < size else i + ahead - size] = picks[i]
        _follow(fit, job, node, rows, room.order[:size], job.signs[feature], room.gains)
        if missing and not ahead:
            room.gains[present] = _presence_gain(room, job, node, present, _weight_of_all(rows, picks[present:size]))
        for j in range(1, present + (missing > 0 and not ahead)):
            gain, cut = room.gains[ahead + j], keys[j - 1] if j < present else np.inf
            if gain > -np.inf and keys[j - 1] != keys[j] and beats(best, gain, feature, cut):
                best.gain, best.feature, best.cut, best.n_groups = gain, feature, cut, 0
                best.low_bucket, best.high_bucket = bucket_of[rows.index[picks[j - 1]]], bucket_of[rows.index[picks[j]]]
                best.missing_branch = 1 - attempt if missing else UNSEEN_BRANCH


@inline_step
def _presence_gain(room: Prefixes, job: FitJob, node: Record, present: int, missing_weight: float) -> float:
    """The gain of parting values from missing ones. They have no order, so the feature's constraint does not apply."""
    missing = node.samples - present
    if min(present, missing) < job.rules.min_leaf or not weighs_enough(job.rules, node, missing_weight):
        return -np.inf
    if is_bound(node, 0) and not keeps_order(node, 0, room.value[0, present], room.value[1, missing]):
        return -np.inf
    return node.weight * node.impurity - room.loss[0, present] - room.loss[1, missing]


@inline_step
def _order_by_mean(room: Prefixes, node: Record, rows: FitRows, n_groups: int, scratch: Workspace) -> None:
    """Sort the groups by their mean target, into `scratch.sorter.picks`."""
    for group in range(n_groups):
        weight = amount = 0.0
        for i in range(room.ends[group - 1] if group else 0, room.ends[group]):
            weight += weight_of(rows, room.members[i])
            amount += weight_of(rows, room.members[i]) * (rows.target[room.members[i]] * node.unit - node.origin)
        scratch.sorter.keys[group], scratch.sorter.picks[group] = amount / weight, group
    sort_by_key(scratch.sorter, 0, n_groups)


@inline_step
def _best_in_order(fit: Any, job: FitJob, node: Record, rows: FitRows, ranked: Array, tie: float) -> int:
    """How many of the ranked groups to send left."""
    room = fit.prefixes
    size = 0
    chosen = 1
    most = -np.inf
    for group in ranked:
        size = _append_group(room, group, size)
    _follow(fit, job, node, rows, room.order[:size], 0, room.gains)
    size = 0
    for j in range(1, len(ranked)):
        group = np.int64(ranked[j - 1])
        size += room.ends[group] - (np.int64(room.ends[group - 1]) if group else 0)
        if room.gains[size] > most + tie:
            chosen, most = j, room.gains[size]
    return chosen


@inline_step
def _search_category(
    fit: Any, job: FitJob, node: Record, rows: FitRows, feature: int, present: int, scratch: Workspace
) -> None:
    """Offer the groupings of a categorical column that has just been sorted."""
    room = fit.prefixes
    sorter = scratch.sorter
    groups = scratch.groups
    best = scratch.best[0]
    kind = job.rules.categorical_split
    n_groups = group_sorted(sorter.keys[: node.samples], present, groups.value[TRIAL], room.ends)
    if n_groups < 2:
        return
    for i in range(node.samples):
        room.members[i] = sorter.picks[i]
    _order_by_mean(room, node, rows, n_groups, scratch)
    ranked = sorter.picks[:n_groups]
    branches = groups.branch[TRIAL, :n_groups]
    n_trials = 1
    n_left = 0
    n_singles = min(n_groups, 2 * _SINGLES)
    if kind == ONE_VS_REST:
        n_trials = n_singles * (1 + (present < node.samples))
    elif kind != MULTIWAY and n_groups <= _FEW_GROUPS:
        n_trials = (1 << (n_groups - 1)) - 1
    elif kind != MULTIWAY:
        n_left = _best_in_order(fit, job, node, rows, ranked, best.tie)
    for trial in range(n_trials):
        for rank in range(n_groups):
            group = ranked[rank]
            if kind == MULTIWAY:
                branches[group] = group
            elif kind == ONE_VS_REST:  # alone, and in a second round with the missing values
                single = trial % n_singles + (n_groups - n_singles if trial % n_singles >= _SINGLES else 0)
                branches[group] = not (rank == single or (trial >= n_singles and group == n_groups - 1))
            else:
                branches[group] = rank >= n_left if n_left else ((trial + 1) >> group) & 1
        gain = _grouping_gain(fit, job, node, rows, branches, kind == MULTIWAY)
        if gain > -np.inf and beats(best, gain, feature, 0.0):
            adopt_groups(best, groups, n_groups, gain, feature)


def search_ordered(fit: Any, job: FitJob, node: Record, rows: FitRows, features: Array, scratch: Workspace) -> None:
    """Find a node's best split among `features`, and leave it in `scratch.best`."""
    _prepare(fit, job, node, rows)
    for feature in features:
        if job.cancelled[0] or not beats(scratch.best[0], node.weight * node.impurity, feature, -np.inf):
            continue
        present = sort_column(job.buckets, rows.index, feature, scratch.sorter)
        if job.buckets.columns[feature].categorical:
            _search_category(fit, job, node, rows, feature, present, scratch)
        else:
            _search_number(fit, job, node, rows, feature, present, scratch)


def ordered_along(fit: Any, job: FitJob, node: Record, rows: FitRows, picks: Array, sign: int, gains: Array) -> None:
    """Set gains[j] for sending the first j of the picked rows left, or to -inf if that is not allowed."""
    _prepare(fit, job, node, rows)
    _follow(fit, job, node, rows, picks, sign, gains)
