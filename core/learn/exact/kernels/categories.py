"""The best split of a category, for the criteria that depend only on sums. Missing values are one more group."""

import numpy as np

from whytree.core.learn.exact.kernels.compiler import inline_step, step
from whytree.core.learn.exact.kernels.gains import CutTable, best_cut, mean_of, multiway_gain, score_cuts
from whytree.core.learn.exact.kernels.histograms import Sums, add_row
from whytree.core.learn.exact.kernels.layout import (
    MULTIWAY,
    ONE_VS_REST,
    TRIAL,
    WEIGHT,
    Array,
    FitJob,
    FitRows,
    FitRules,
    Groups,
    Record,
    Sorter,
    Workspace,
    adopt_groups,
    as_int,
    beats,
    keeps_order,
    value_of,
    weight_of,
)
from whytree.core.learn.exact.kernels.sorting import sort_by_key

FEW_GROUPS = 12  # up to here every subset can be tried
_CLASSES_TO_ORDER_BY = 8


@inline_step
def _group_by_bucket(job: FitJob, feature: int, n_filled: int, sums: Sums, value: Array) -> None:
    """Make each filled bucket a group, with its own slots in place of the running totals."""
    missing = job.buckets.columns[feature].n_buckets - 1
    for group in range(n_filled):
        bucket = sums.filled[group]
        value[group] = np.nan if bucket == missing else job.buckets.edges[feature, bucket]
        for slot in range(job.rules.width):
            sums.outer.left[slot, group] = sums.outer.left[slot, group + 1] - sums.outer.left[slot, group]


@step
def _group_by_value(job: FitJob, node: Record, rows: FitRows, feature: int, sums: Sums, scratch: Workspace) -> int:
    """Group the rows of a column that has more categories than buckets, and return the number of groups.

    Cell 0 is for the unseen category, and the last for missing values.
    """
    rules = job.rules
    sorter = scratch.sorter
    cells = sums.histograms.column
    value = scratch.groups.value[TRIAL]
    unit = node.unit
    origin = node.origin
    missing = len(value) - 1
    n_groups = 0
    for i in range(len(rows.index)):
        category, target, weight = value_of(job.buckets, rows.index[i], feature), rows.target[i], weight_of(rows, i)
        place = as_int(category + 1) if category == category else missing
        sorter.keys[np.uint64(n_groups)] = place
        n_groups += cells[np.uint64(place * rules.width + rules.count_slot)] == 0
        add_row(cells, place * rules.width, rules, int(target), weight, (target * unit - origin) * weight, 1.0)
    sort_by_key(sorter, 0, n_groups)
    for group in range(n_groups):
        place = as_int(sorter.keys[group])
        value[group] = np.nan if place == missing else place - 1.0
        for slot in range(rules.width):
            sums.outer.left[slot, group], cells[place * rules.width + slot] = cells[place * rules.width + slot], 0.0
    return n_groups


@step
def _winner(rules: FitRules, node: Record, cuts: CutTable, n_cuts: int, feature: int, best: Record) -> int:
    """The allowed cut that beats the best split, or -1."""
    score_cuts(rules, node, cuts, n_cuts, False)
    j = best_cut(rules, node, cuts, 0, n_cuts, 0, best)
    return j if j >= 0 and beats(best, cuts.gain[j], feature, 0.0) else -1


@step
def _try_multiway(
    rules: FitRules, node: Record, outer: CutTable, n_groups: int, feature: int, groups: Groups, best: Record
) -> None:
    """Offer the split that gives every group a branch of its own."""
    for group in range(n_groups):
        mean = mean_of(node, outer.left[WEIGHT, group], outer.left[1, group])
        too_small = outer.left[rules.count_slot, group] < rules.min_leaf or outer.left[WEIGHT, group] < rules.min_weight
        if too_small or not keeps_order(node, 0, mean, mean):
            return
        groups.branch[TRIAL, group] = group
    gain = multiway_gain(rules, outer.left, n_groups, outer.total)
    if beats(best, gain, feature, 0.0):
        adopt_groups(best, groups, n_groups, gain, feature)


@step
def _try_singles(
    rules: FitRules,
    node: Record,
    slots: Array,
    n_groups: int,
    feature: int,
    cuts: CutTable,
    groups: Groups,
    best: Record,
) -> None:
    """Offer each group against the rest, alone and then together with the missing values."""
    last = n_groups - 1
    for with_missing in range(1 + np.isnan(groups.value[TRIAL, last])):
        for slot in range(rules.width):
            for group in range(n_groups):
                cuts.left[slot, group] = slots[slot, group] + with_missing * slots[slot, last]
        single = _winner(rules, node, cuts, n_groups - with_missing, feature, best)
        if single >= 0:
            for group in range(n_groups):
                groups.branch[TRIAL, group] = not (group == single or (with_missing and group == last))
            adopt_groups(best, groups, n_groups, cuts.gain[single], feature)


@step
def _try_subsets(
    rules: FitRules,
    node: Record,
    slots: Array,
    n_groups: int,
    feature: int,
    cuts: CutTable,
    groups: Groups,
    best: Record,
) -> None:
    """Offer every subset of the groups.

    Cut j sends left the groups whose bits are set in j. The last group stays right, which halves the work.
    """
    for slot in range(rules.width):
        left = cuts.left[slot]
        left[0] = 0.0
        for group in range(n_groups - 1):
            amount, with_group = slots[slot, group], left[1 << group :]
            for j in range(1 << group):
                with_group[j] = left[j] + amount
    subset = _winner(rules, node, cuts, 1 << (n_groups - 1), feature, best)
    if subset >= 0:
        for group in range(n_groups):
            groups.branch[TRIAL, group] = 1 - ((subset >> group) & 1)
        adopt_groups(best, groups, n_groups, cuts.gain[subset], feature)


@step
def _order_groups(slots: Array, n_groups: int, by_slot: int, sorter: Sorter, cuts: CutTable) -> None:
    """Sort the groups by the mean of one sum. Cut j sends the first j left."""
    for group in range(n_groups):
        sorter.keys[group] = slots[by_slot, group] / max(slots[WEIGHT, group], 1e-100)
        sorter.picks[group] = group
    sort_by_key(sorter, 0, n_groups)
    for slot in range(len(slots)):
        running = 0.0
        for j in range(n_groups):
            cuts.left[slot, j] = running
            running += slots[slot, sorter.picks[j]]


@inline_step
def _is_common(rules: FitRules, total: Array, slot: int) -> bool:
    """Whether a class is among the node's commonest. The only sum of two classes or of a number always is."""
    ahead = 0
    for other in range(1, 1 + rules.n_sums):
        ahead += total[other] > total[slot] or (total[other] == total[slot] and other < slot)
    return ahead < _CLASSES_TO_ORDER_BY


@inline_step
def _try_orders(rules: FitRules, node: Record, n_groups: int, feature: int, sums: Sums, scratch: Workspace) -> bool:
    """Cut the groups in order of their means. Returns whether that is proved to leave no better subset.

    With one sum, the best of all subsets is such a cut. The proof fails if a constraint forbids that cut.
    """
    cuts = sums.inner
    best = scratch.best[0]
    for slot in range(1, 1 + rules.n_sums):
        if _is_common(rules, cuts.total, slot):
            _order_groups(sums.outer.left, n_groups, slot, scratch.sorter, cuts)
            cut = _winner(rules, node, cuts, n_groups, feature, best)
            if cut >= 0:
                for j in range(n_groups):
                    scratch.groups.branch[TRIAL, scratch.sorter.picks[j]] = j >= cut
                adopt_groups(best, scratch.groups, n_groups, cuts.gain[cut], feature)
    proved = rules.n_sums == 1
    for j in range(1, n_groups):
        proved = proved and not beats(best, cuts.gain[j], feature, 0.0)
    return proved


@step
def search_category(
    job: FitJob, node: Record, rows: FitRows, feature: int, n_groups: int, sums: Sums, scratch: Workspace
) -> None:
    """Offer the splits of a categorical column that has just been tabulated."""
    rules = job.rules
    groups = scratch.groups
    slots = sums.outer.left
    best = scratch.best[0]
    if job.buckets.columns[feature].mixed:
        n_groups = _group_by_value(job, node, rows, feature, sums, scratch)
    else:
        _group_by_bucket(job, feature, n_groups, sums, groups.value[TRIAL])
    if n_groups < 2:
        return
    if rules.categorical_split == MULTIWAY:
        _try_multiway(rules, node, sums.outer, n_groups, feature, groups, best)
        return
    subsets = rules.categorical_split != ONE_VS_REST
    few = n_groups <= FEW_GROUPS
    if subsets and (rules.n_sums == 1 or not few) and _try_orders(rules, node, n_groups, feature, sums, scratch):
        return
    if subsets and few:
        _try_subsets(rules, node, slots, n_groups, feature, sums.inner, groups, best)
    else:
        _try_singles(rules, node, slots, n_groups, feature, sums.inner, groups, best)
