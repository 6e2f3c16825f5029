"""Sorting some of a node's rows by value."""

import numpy as np

from whytree.core.learn.exact.kernels.compiler import step
from whytree.core.learn.exact.kernels.layout import Array, Buckets, Sorter, as_int, value_of

_FEW = 24  # insertion sort is quickest up to here


@step
def _insertion_sort(keys: Array, picks: Array) -> None:
    for i in range(1, len(keys)):
        key, pick, place = keys[i], picks[i], i
        while place > 0 and keys[place - 1] > key:
            keys[place], picks[place] = keys[place - 1], picks[place - 1]
            place -= 1
        keys[place], picks[place] = key, pick


@step
def _merge(keys: Array, picks: Array, sorter: Sorter, start: int, middle: int, end: int) -> None:
    """Merge two ascending neighbours. The right one's tail is in place already when the left one runs out."""
    size = middle - start
    for i in range(size):
        sorter.spare_keys[i], sorter.spare_picks[i] = keys[start + i], picks[start + i]
    left = 0
    right = middle
    place = start
    while left < size:
        if right < end and keys[right] < sorter.spare_keys[left]:
            keys[place], picks[place] = keys[right], picks[right]
            right += 1
        else:
            keys[place], picks[place] = sorter.spare_keys[left], sorter.spare_picks[left]
            left += 1
        place += 1


@step
def _merge_sort(keys: Array, picks: Array, sorter: Sorter, first: int, last: int) -> None:
    size = 1
    while size < last - first:
        for middle in range(first + size, last, 2 * size):
            if keys[middle] < keys[middle - 1]:
                _merge(keys, picks, sorter, middle - size, middle, min(middle + size, last))
        size *= 2


@step
def _spread(keys: Array, picks: Array, sorter: Sorter) -> None:
    """Deal the keys into as many equal ranges as there are keys. `sorter.tally` receives each range's end."""
    size = len(keys)
    tally = sorter.tally
    low = high = keys[0]
    for i in range(size):
        low, high = min(low, keys[i]), max(high, keys[i])
        tally[i] = 0
    scale = (size - 1) / (high / 2 - low / 2)  # halves, since the range itself may overflow
    if not scale < np.inf:
        scale = 0.0
    for i in range(size):
        sorter.spare_keys[i], sorter.spare_picks[i] = keys[i], picks[i]
        tally[np.uint32((keys[i] / 2 - low / 2) * scale)] += 1
    before = 0
    for i in range(size):
        count = tally[i]
        tally[i] = before
        before += count
    for i in range(size):
        slot = np.uint32((sorter.spare_keys[i] / 2 - low / 2) * scale)
        place = tally[slot]
        keys[place], picks[place] = sorter.spare_keys[i], sorter.spare_picks[i]
        tally[slot] = place + 1


@step
def sort_by_key(sorter: Sorter, first: int, last: int) -> None:
    """Sort the finite `keys[first:last]` with their picks, stably.

    The time is linear if they lie evenly, and n log n at worst.
    """
    keys = sorter.keys[first:last]
    picks = sorter.picks[first:last]
    if len(keys) > _FEW:
        _spread(keys, picks, sorter)
        start = 0
        for i in range(len(keys)):
            end = as_int(sorter.tally[i])
            if end - start > _FEW:
                _merge_sort(keys, picks, sorter, start, end)
            start = end
    _insertion_sort(keys, picks)


@step
def sort_column(buckets: Buckets, index: Array, feature: int, sorter: Sorter) -> int:
    """Sort all of a node's rows by one feature, the missing ones last. Returns the number of the others."""
    present = 0
    missing = len(index)
    for i in range(len(index)):
        value = value_of(buckets, index[i], feature)
        if value == value:
            sorter.keys[present], sorter.picks[present] = value, i
            present += 1
        else:
            missing -= 1
            sorter.keys[missing], sorter.picks[missing] = value, i
    sort_by_key(sorter, 0, present)
    return present


@step
def group_sorted(keys: Array, present: int, value: Array, ends: Array) -> int:
    """Find the runs of equal keys after `sort_column`: fill in each one's value and end, and return their number."""
    n_groups = 0
    for i in range(len(keys)):
        if i + 1 == len(keys) or (i < present and keys[i] != keys[i + 1]):
            value[n_groups], ends[n_groups] = keys[i], i + 1
            n_groups += 1
    return n_groups
