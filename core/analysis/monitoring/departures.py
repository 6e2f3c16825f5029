"""Where, and since when, outcomes have left what the model states.

Every place is tried in every window of time. A place is a node of one of the model's trees, or some values of one
feature. A window is the whole population, one period, or all from one period on. Its rows' mean error is set against
that of the same place in the training rows and the other periods. So a fault that the model always had is not called a
change, and a rate that was learned from few rows is allowed its own noise. Where only the approved have outcomes,
only the training rows that would have been approved are compared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from whytree.core.analysis.monitoring.drift import BinnedFeature
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.monitoring.periods import Periods
from whytree.core.analysis.statistics.intervals import two_sided
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.models.nodes import Nodes

FALSE_ALARMS = 0.01  # the chance that a stable population shows any departure
FEWEST_ROWS = 30
# A departure must also matter: among a million rows, the least wobble is more than chance.
LEAST_ODDS_RATIO = 1.25
LEAST_SHIFT = 0.2  # in regression, of the root mean squared error
MOST_DEPARTURES = 5
_MOST_NODES = 1024  # of each tree, from the top


@dataclass(frozen=True)
class Place:
    """A `node` of a `tree`, or some `values` of a `feature`. With neither, everyone."""

    tree: int | None = None
    node: int | None = None
    feature: str | None = None
    values: str | None = None


@dataclass(frozen=True)
class Departure:
    place: Place
    first_period: str | None  # with `last_period`; None for the whole population
    last_period: str | None
    count: int
    expected: float
    actual: float
    usual_error: float  # actual less expected, in the training rows and the other periods
    p_value: float  # adjusted for every place and window that was tried


class _Division(NamedTuple):
    """Places that are made of the same cells."""

    cells: Ints  # by row
    places: list[Place]
    holds: Floats  # (places, cells): 1 where the place has the cell
    trained: Floats  # (2, places): the training rows, and the sum of their errors


def find_departures(
    observed: Observed, X: Floats, binned: Sequence[BinnedFeature], periods: Periods
) -> list[Departure]:
    """The surest first. Each one's rows are set aside before the next is sought, so one fault is named once."""
    model, rows = observed.decider.model, observed.known
    if len(rows) < FEWEST_ROWS:
        return []
    stated, happened, slots = observed.stated[rows], observed.happened[rows], periods.codes[rows].astype(np.intp)
    scale = 1.0 if model.classes else float(max(np.abs(stated).max(), np.abs(happened).max())) or 1.0
    stated, errors = stated / scale, happened / scale - stated / scale
    divisions = [*_by_nodes(observed, X), *(_by_values(each, scale, observed.outcomes_selected) for each in binned)]
    divisions = [each._replace(cells=each.cells[rows]) for each in divisions]
    places = [(each, at) for each in divisions for at in range(len(each.places))]
    trained = np.hstack([each.trained for each in divisions])[:, :, None]
    spans, windows = _windows(len(periods.labels))
    measures = [stated, errors] if model.classes else [stated, errors, errors**2]
    least_shift = LEAST_SHIFT * float(np.sqrt(np.mean(errors**2)))

    def sums(chosen: Ints | slice) -> Floats:
        """(1 + measures, places, slots), with the count first."""
        picked = [None, *(measure[chosen] for measure in measures)]
        return np.hstack([_add_up(each, chosen, slots[chosen], len(windows), picked) for each in divisions])

    table, left, found = sums(slice(None)), np.ones(len(rows), np.bool_), list[Departure]()
    tests = int(np.count_nonzero(table[0] @ windows >= FEWEST_ROWS)) or 1
    enough = float(special.chdtri(1, FALSE_ALARMS / tests))
    while len(found) < MOST_DEPARTURES:
        inside = table @ windows
        outside = table.sum(axis=2, keepdims=True) - inside
        usual_rows = np.maximum(outside[0] + trained[0], 1e-9)
        with np.errstate(all="ignore"):  # an empty window has no mean, and is passed over below
            usual = np.where(usual_rows >= 1, (outside[2] + trained[1]) / usual_rows, np.nan)
            if model.classes:
                evidence = fit = _of_rates(inside, usual, usual_rows)
            else:
                evidence, fit = _of_means(inside, outside, usual, usual_rows, least_shift)
        fit = np.where((inside[0] >= FEWEST_ROWS) & (evidence > enough), fit, 0.0)
        if not fit.any():
            break
        # Of equals, the first: a node before a feature's values, and a longer window before a shorter.
        best = np.unravel_index(np.argmax(fit >= fit.max() * (1 - 1e-9)), fit.shape)
        p_value = tests * two_sided(np.sqrt(evidence[best]))
        (division, at), (count, expected, error) = places[best[0]], inside[:3, best[0], best[1]].tolist()
        first, last = (None if end is None else periods.labels[end] for end in spans[best[1]])
        means = expected / count * scale, (expected + error) / count * scale, float(usual[best]) * scale
        found.append(Departure(division.places[at], first, last, round(count), *means, float(p_value)))
        named = np.flatnonzero(left & (division.holds[at] > 0)[division.cells] & (windows[:, best[1]] > 0)[slots])
        left[named] = False
        table -= sums(named)
    return found


def _add_up(
    division: _Division, rows: Ints | slice, slots: Ints, n_slots: int, measures: list[Floats | None]
) -> Floats:
    n_cells = division.holds.shape[1]
    keys = slots * n_cells + division.cells[rows]
    by_cell = [np.bincount(keys, measure, n_slots * n_cells).reshape(n_slots, n_cells).T for measure in measures]
    return division.holds @ np.array(by_cell, np.float64)


def _of_rates(inside: Floats, usual: Floats, usual_rows: Floats) -> Floats:
    """The likelihood ratio statistic of two binomials. Unlike a normal deviate, it holds for rare events."""
    count, stated, actual = inside[0], inside[1] / inside[0], np.clip((inside[1] + inside[2]) / inside[0], 0, 1)
    before = np.clip(stated + usual, 0, 1)
    pooled = np.clip((count * actual + usual_rows * before) / (count + usual_rows), 1e-15, 1 - 1e-15)

    def surprise(rate: Floats) -> Floats:
        return special.rel_entr(rate, pooled) + special.rel_entr(1 - rate, 1 - pooled)

    shifts = [special.logit(actual) - special.logit(np.clip(rate, 0, 1)) for rate in (before, stated)]
    return 2 * (count * surprise(actual) + usual_rows * surprise(before)) * _matters(shifts, np.log(LEAST_ODDS_RATIO))


def _of_means(
    inside: Floats, outside: Floats, usual: Floats, usual_rows: Floats, least_shift: float
) -> tuple[Floats, Floats]:
    """The squared deviate of two means, and the squared error that their difference explains.

    Errors are often skewed, so the deviate takes the larger of two variances. That would rank a place below a wider
    one that dilutes it, so the second figure chooses among those that pass.
    """
    count, error, everyone = inside[0], inside[2] / inside[0], inside + outside
    explained = (error - usual) ** 2 / (1 / count + 1 / usual_rows) * _matters([error - usual, error], least_shift)
    return explained / np.maximum(inside[3] / count, everyone[3] / everyone[0]), explained


def _matters(shifts: list[Floats], least: float) -> np.ndarray:
    """Whether outcomes are far, and on one side, both from what is usual and from what is stated."""
    return (np.minimum(*shifts) > least) | (np.maximum(*shifts) < -least)


def _windows(n_periods: int) -> tuple[list[tuple[int | None, int | None]], Floats]:
    """Each window's first and last period, and as (slots, windows) which it holds. The last slot is undated rows."""
    last = n_periods - 1
    spans = [(first, last) for first in range(1, n_periods)] + [(at, at) for at in range(last)]
    slots = np.arange(n_periods + 1)
    holds = [slots >= 0, *((first <= slots) & (slots <= end) for first, end in spans)]
    return [(None, None), *spans], np.array(holds, np.float64).T


def _by_nodes(observed: Observed, X: Floats) -> Iterator[_Division]:
    model = observed.decider.model
    for at, tree in enumerate(model.trees):
        nodes = range(at > 0, min(len(tree), _MOST_NODES))  # every root is everyone
        holds = np.zeros((nodes.stop, nodes.stop))
        for node in range(nodes.stop):
            holds[tree.path_to(node), node] = 1
        places = [Place(at, node) if node else Place() for node in nodes]
        trained = np.array([[tree[node].samples for node in nodes], np.zeros(len(nodes))])
        if model.card and observed.outcomes_selected:  # a card fits each node's rows, and not its approved alone
            trained[:, [place.node is not None for place in places]] = 0
        leaves = tree.apply(X) if model.card else observed.segments
        yield _Division(_highest(tree, leaves), places, holds[nodes.start :], trained)


def _highest(tree: Nodes, leaves: Ints) -> Ints:
    """Each row's last node among those that are tried."""
    last = np.arange(len(tree))
    for leaf in tree.leaves[tree.leaves >= _MOST_NODES].tolist():
        last[leaf] = max(node for node in tree.path_to(leaf) if node < _MOST_NODES)
    return last.astype(np.int16).take(leaves)


def _by_values(feature: BinnedFeature, scale: float, only_approved: bool) -> _Division:
    """Each bin, and of a number also all below each mark and all above it."""
    n_bins, baseline = len(feature.expected), feature.baseline
    runs = [(at, at) for at in range(n_bins)]
    if feature.column.type != "categorical":
        top = n_bins - 2
        runs = [(0, at) for at in range(1, top)] + [(at, top) for at in range(top - 1, 0, -1)] + runs
    holds = np.array([[first <= at <= last for at in range(n_bins)] for first, last in runs], np.float64)
    rows, means = (baseline.approved, baseline.approved_errors) if only_approved else (baseline.counts, baseline.errors)
    counts = np.array(rows, np.float64) if rows and means else np.zeros(n_bins)
    errors = counts * (np.array(means or 0.0) / scale)
    places = [Place(feature=feature.column.name, values=feature.label(*run)) for run in runs]
    return _Division(feature.bins, places, holds, np.array([holds @ counts, holds @ errors]))
