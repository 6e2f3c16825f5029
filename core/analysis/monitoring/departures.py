"""Where, and since when, outcomes have left what the model states.

Every place is tried in every window of time. A window is the whole population, one period, or all from one period on.
Its rows' mean error is set against that of the same place in the training rows and the other periods. So a fault that
the model always had is not called a change, and a rate that was learned from few rows is allowed its own noise. Where
only the approved have outcomes, only the training rows that would have been approved are compared.

Once a place is named, its rows are set aside, so that one fault is named once. Where the book as a whole has moved,
other accounts are tried too: that every loan changed, and places are named only for going beyond that. The account that
explains most is kept. The figures that are reported are always those of all a place's rows, which a reader can count.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from whytree.core.analysis.monitoring.drift import BinnedFeature, DriftBaseline
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.monitoring.periods import Periods
from whytree.core.analysis.monitoring.places import Division, Place, divisions_of, with_unseen
from whytree.core.analysis.monitoring.whole_book import change_in_amounts, change_in_rates
from whytree.core.analysis.statistics.intervals import as_rows, two_sided
from whytree.core.kit.arrays import Bools, Floats, Ints

FALSE_ALARMS = 0.01  # the chance that a stable population shows any departure
FEWEST_ROWS = 30
# A departure must also matter: among a million rows, the least wobble is more than chance.
LEAST_ODDS_RATIO = 1.25
LEAST_SHIFT = 0.2  # in regression, of the root mean squared error
MOST_DEPARTURES = 5

_EVERYONE = 0  # among the places
_MOST_SET_ASIDE = 0.75  # places that between them hold more of the book than this are the book
# The layers of a table of sums. Each but the first is weighted.
_COUNT, _WEIGHT, _STATED, _ERROR, _SQUARE = range(5)


@dataclass(frozen=True)
class Departure:
    """A place and a time in which outcomes were not as stated. Its figures are of all its rows with an outcome.

    `usual_error` is `actual` less `expected` in the training rows and the other periods. `p_value` is adjusted for
    every place and time that was tried. A change that touches every loan is named as that, and a segment is then
    named only if it goes beyond it. At most five are named.
    """

    place: Place
    first_period: str | None  # with `last_period`; None for the whole population
    last_period: str | None
    count: int
    expected: float
    actual: float
    usual_error: float  # actual less expected, in the training rows and the other periods
    p_value: float  # adjusted for every place and window that was tried


class _Cell(NamedTuple):
    """One place in one window, as a position in each array of `_Tests`."""

    place: int
    window: int


class _Tests(NamedTuple):
    """The test of every place in every window. Each array is (places, windows)."""

    sums: Floats  # with a first axis for the layers
    rows: Floats  # the plain rows that the cell's are worth
    usual: Floats  # the mean error in the training rows and the other periods
    usual_rows: Floats
    evidence: Floats  # a squared normal deviate
    fit: Floats  # how much the departure explains

    @property
    def change(self) -> Floats:
        return self.sums[_ERROR] / np.maximum(self.sums[_WEIGHT], 1e-300) - self.usual


def find_departures(
    observed: Observed, X: Floats, baseline: DriftBaseline, binned: Sequence[BinnedFeature], periods: Periods
) -> list[Departure]:
    """The places and times in which outcomes were not as stated. The whole book comes first if it is one, then the
    surest.
    """
    if len(observed.known) < FEWEST_ROWS:
        return []
    search = _Search(observed, X, baseline, binned, periods)
    accounts = [search.account(book_after=None)]
    if search.book_has_moved:
        accounts += [search.account(book_after=count) for count in range(len(accounts[0].cells))]
        accounts = [account for account in accounts if account.set_aside <= _MOST_SET_ASIDE]
    cells = max(accounts, key=lambda account: account.merit).cells
    return [search.departure(cell) for cell in sorted(cells, key=lambda cell: cell.place != _EVERYONE)]


class _Account(NamedTuple):
    """One way to explain the outcomes."""

    cells: list[_Cell]
    merit: float  # how much it explains, less what its choice of places would explain by luck
    set_aside: float  # the share of the book that places take before the book is named, or if it never is


class _Search:
    """The rows that have an outcome, and every place and window in which they may have departed."""

    def __init__(
        self, observed: Observed, X: Floats, baseline: DriftBaseline, binned: Sequence[BinnedFeature], periods: Periods
    ) -> None:
        known = observed.known
        self._model = observed.decider.model
        self._X = X
        self._known = known
        stated = observed.stated[known]
        happened = observed.happened[known]
        self._scale = 1.0
        if not self._model.classes:  # or squares might overflow
            self._scale = float(max(np.abs(stated).max(), np.abs(happened).max())) or 1.0
        self._stated = stated / self._scale
        self._happened = happened / self._scale
        self._weight = np.ones(len(known)) if observed.weight is None else as_rows(observed.weight[known])
        self._change = change_in_rates if self._model.classes else change_in_amounts
        self._is_weighted = observed.weight is not None
        squared_error = np.average((self._happened - self._stated) ** 2, weights=self._weight)
        self._least_shift = LEAST_SHIFT * math.sqrt(squared_error)

        self._labels = periods.labels
        self._slots = periods.positions[known].astype(np.intp)
        self._spans, self._windows = _windows(len(periods.labels))
        divisions = divisions_of(observed, X, baseline, binned, self._scale)
        self._divisions = [each._replace(cells=each.cells[known]) for each in divisions]
        self._places = [(each, at) for each in self._divisions for at in range(len(each.places))]
        self._trained = np.hstack([each.trained for each in divisions])[:, :, None]

        self._table = self._sums(slice(None), self._stated)
        self._whole = self._test(self._table)
        self._n_tests = int(np.count_nonzero(self._whole.rows >= FEWEST_ROWS)) or 1
        self._enough = float(special.chdtri(1, FALSE_ALARMS / self._n_tests))
        self._departed = self._passes(self._whole)
        # The best of many places explains about this much of mere noise.
        self._luck = 2 * math.log(len(self._places)) * (1.0 if self._model.classes else squared_error)

    @property
    def book_has_moved(self) -> bool:
        return bool(self._departed[_EVERYONE].any())

    def account(self, *, book_after: int | None) -> _Account:
        """The cells that explain most, each chosen from what the earlier ones leave unexplained.

        With `book_after`, the whole book is taken to have changed, by as much as is left after so many cells.
        """
        table = self._table.copy()
        expected = self._stated.copy()
        left = np.ones(len(expected), np.bool_)
        allowed = self._departed.copy()
        cells: list[_Cell] = []
        merit = 0.0
        taken = np.zeros(len(expected), np.bool_)
        while len(cells) < MOST_DEPARTURES:
            tests = self._test(table)
            fit = np.where(allowed & self._passes(tests) & (tests.change * self._whole.change > 0), tests.fit, 0.0)
            is_book = len(cells) == book_after
            if is_book:
                fit[_EVERYONE + 1 :] = 0.0
            if not fit.any():
                break
            cell = _Cell(*_first_best(fit))
            cells.append(cell)
            rows = np.flatnonzero(left & self._rows_in(cell))
            change = self._change(expected[rows], self._happened[rows], self._weight[rows])
            merit += change.gain if is_book else change.gain - self._luck
            table -= self._sums(rows, expected)
            if is_book:  # its rows stay, and are set against what the change makes of them
                expected[rows] = change.expected - tests.usual[cell]
                table += self._sums(rows, expected)
                allowed[_EVERYONE, self._windows[:, cell.window] @ self._windows > 0] = False
            else:
                left[rows] = False
                taken[rows] = all(each.place != _EVERYONE for each in cells)
        book = _Cell(_EVERYONE, *_first_best(np.where(self._departed, self._whole.fit, 0.0)[_EVERYONE]))
        return _Account(cells, merit, float(taken[self._rows_in(book)].mean()))

    def departure(self, cell: _Cell) -> Departure:
        """The figures of all a cell's rows, including any that an account set aside."""
        division, at = self._places[cell.place]
        sums = self._whole.sums[:, cell.place, cell.window].tolist()
        first, last = (None if end is None else self._labels[end] for end in self._spans[cell.window])
        return Departure(
            place=with_unseen(division.places[at], self._model, self._X[self._known[self._rows_in(cell)]]),
            first_period=first,
            last_period=last,
            count=round(sums[_COUNT]),
            expected=sums[_STATED] / sums[_WEIGHT] * self._scale,
            actual=(sums[_STATED] + sums[_ERROR]) / sums[_WEIGHT] * self._scale,
            usual_error=float(self._whole.usual[cell]) * self._scale,
            p_value=self._n_tests * two_sided(math.sqrt(self._whole.evidence[cell])),
        )

    def _rows_in(self, cell: _Cell) -> Bools:
        division, at = self._places[cell.place]
        return (division.holds[at] > 0)[division.cells] & (self._windows[:, cell.window] > 0)[self._slots]

    def _sums(self, rows: Ints | slice, expected: Floats) -> Floats:
        """The table of sums over some of the rows, as (layers, places, slots)."""
        weight = self._weight[rows]
        expected = expected[rows]
        errors = self._happened[rows] - expected
        layers = [None, weight] if self._is_weighted else [None]  # plain rows weigh what they count
        layers += [weight * expected, weight * errors]
        if not self._model.classes:
            layers.append(weight * errors**2)
        slots = self._slots[rows]
        n_slots = len(self._windows)
        sums = np.hstack([_add_up(each, rows, slots, n_slots, layers) for each in self._divisions])
        return sums if self._is_weighted else np.insert(sums, _WEIGHT, sums[_COUNT], axis=0)

    def _passes(self, tests: _Tests) -> Bools:
        return (tests.rows >= FEWEST_ROWS) & (tests.evidence > self._enough)

    def _test(self, table: Floats) -> _Tests:
        inside = table @ self._windows
        everywhere = table.sum(axis=2, keepdims=True)
        outside = everywhere - inside
        trained_rows, trained_errors = self._trained
        rows = np.minimum(inside[_COUNT], inside[_WEIGHT])  # heavy rows are never worth more than their number
        usual_rows = np.maximum(np.minimum(outside[_COUNT], outside[_WEIGHT]) + trained_rows, 1e-9)
        with np.errstate(all="ignore"):  # an empty window has no mean, and never passes
            usual = (outside[_ERROR] + trained_errors) / (outside[_WEIGHT] + trained_rows)
            usual = np.where(usual_rows >= 1, usual, np.nan)
            means = inside / inside[_WEIGHT]
            if self._model.classes:
                evidence = fit = _of_rates(means, rows, usual, usual_rows)
            else:
                error = means[_ERROR]
                fit = (error - usual) ** 2 / (1 / rows + 1 / usual_rows)
                fit *= _matters([error - usual, error], self._least_shift)
                # Errors are often skewed, so the deviate takes the larger of two variances. That would rank a place
                # below a wider one that dilutes it, so `fit` chooses among those that pass.
                evidence = fit / np.maximum(means[_SQUARE], everywhere[_SQUARE] / everywhere[_WEIGHT])
        return _Tests(inside, rows, usual, usual_rows, evidence, fit)


def _first_best(fit: Floats) -> list[int]:
    """The position of the best fit. Of equals, a node comes before a feature's values, and a longer window first."""
    return [int(at) for at in np.unravel_index(np.argmax(fit >= fit.max() * (1 - 1e-9)), fit.shape)]


def _add_up(division: Division, rows: Ints | slice, slots: Ints, n_slots: int, layers: list[Floats | None]) -> Floats:
    """The sums of each layer over one division's places, by slot. A layer that is None counts the rows."""
    n_cells = division.holds.shape[1]
    keys = slots * n_cells + division.cells[rows]
    by_cell = [np.bincount(keys, layer, n_slots * n_cells).reshape(n_slots, n_cells).T for layer in layers]
    return division.holds @ np.array(by_cell, np.float64)


def _of_rates(means: Floats, rows: Floats, usual: Floats, usual_rows: Floats) -> Floats:
    """The likelihood ratio statistic of two binomials. Unlike a normal deviate, it holds for rare events."""
    stated = means[_STATED]
    actual = np.clip(stated + means[_ERROR], 0, 1)
    before = np.clip(stated + usual, 0, 1)
    pooled = np.clip((rows * actual + usual_rows * before) / (rows + usual_rows), 1e-15, 1 - 1e-15)

    def surprise(rate: Floats) -> Floats:
        return special.rel_entr(rate, pooled) + special.rel_entr(1 - rate, 1 - pooled)

    shifts = [special.logit(actual) - special.logit(np.clip(rate, 0, 1)) for rate in (before, stated)]
    return 2 * (rows * surprise(actual) + usual_rows * surprise(before)) * _matters(shifts, np.log(LEAST_ODDS_RATIO))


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
