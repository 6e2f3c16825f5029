"""Where, and since when, outcomes have left what the model states.

Every place is tried in every window of time. A window is the whole population, one period, or all from one period on.
Its rows' mean error is set against that of the same place in the training rows and the other periods. So a fault that
the model always had is not called a change, and a rate that was learned from few rows is allowed its own noise. Where
only the approved have outcomes, only the training rows that would have been approved are compared.

Once a place is named, its rows are set aside, so that one fault is named once. Once the whole book is named, its change
is allowed for, so that a place is named only for going beyond it. The figures that are reported are always those of
all the place's rows, which a reader can count again.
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
from whytree.core.analysis.monitoring.whole_book import BookChange, change_in_amounts, change_in_rates
from whytree.core.analysis.statistics.intervals import as_rows, two_sided
from whytree.core.kit.arrays import Bools, Floats, Ints

FALSE_ALARMS = 0.01  # the chance that a stable population shows any departure
FEWEST_ROWS = 30
# A departure must also matter: among a million rows, the least wobble is more than chance.
LEAST_ODDS_RATIO = 1.25
LEAST_SHIFT = 0.2  # in regression, of the root mean squared error
MOST_DEPARTURES = 5

_EVERYONE = 0  # among the places
_REST_MOVED = 2.0  # the standard errors by which the rows outside the named places must be off too
# The layers of a table of sums. Each but the first is weighted.
_COUNT, _WEIGHT, _STATED, _ERROR, _SQUARE = range(5)


@dataclass(frozen=True)
class Departure:
    """A place and a time in which outcomes were not as stated. Its figures are of all its rows with an outcome."""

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
    """Each array is (places, windows)."""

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
    """A change in the whole book comes first, if there is one, and then the surest."""
    if len(observed.known) < FEWEST_ROWS:
        return []
    search = _Search(observed, X, baseline, binned, periods)
    found: list[_Cell] = []
    while len(found) < MOST_DEPARTURES and (cell := search.next_cell()) is not None:
        found.append(cell)
    places = [cell for cell in found if cell.place != _EVERYONE]
    books = [cell for cell in found if cell.place == _EVERYONE and search.goes_beyond(cell, places)]
    return [search.departure(cell) for cell in (*books, *places)]


class _Search:
    """The rows that have an outcome, and what is still unexplained in them."""

    def __init__(
        self, observed: Observed, X: Floats, baseline: DriftBaseline, binned: Sequence[BinnedFeature], periods: Periods
    ) -> None:
        known = observed.known
        self._model, self._X, self._known = observed.decider.model, X, known
        stated, happened = observed.stated[known], observed.happened[known]
        self._scale = 1.0 if self._model.classes else float(max(np.abs(stated).max(), np.abs(happened).max())) or 1.0
        self._stated = stated / self._scale
        self._happened = happened / self._scale
        self._weight = np.ones(len(known)) if observed.weight is None else as_rows(observed.weight[known])
        self._is_weighted = observed.weight is not None
        squared_error = np.average((self._happened - self._stated) ** 2, weights=self._weight)
        self._least_shift = LEAST_SHIFT * math.sqrt(squared_error)

        self._labels = periods.labels
        self._slots = periods.codes[known].astype(np.intp)
        self._spans, self._windows = _windows(len(periods.labels))
        divisions = divisions_of(observed, X, baseline, binned, self._scale)
        self._divisions = [each._replace(cells=each.cells[known]) for each in divisions]
        self._places = [(each, at) for each in self._divisions for at in range(len(each.places))]
        self._trained = np.hstack([each.trained for each in divisions])[:, :, None]

        self._expected = self._stated.copy()  # with any change in the whole book allowed for
        self._left = np.ones(len(known), np.bool_)
        self._table = self._sums(slice(None))
        self._whole = self._test(self._table)
        self._n_tests = int(np.count_nonzero(self._whole.rows >= FEWEST_ROWS)) or 1
        self._enough = float(special.chdtri(1, FALSE_ALARMS / self._n_tests))
        self._open = self._passes(self._whole)

    def next_cell(self) -> _Cell | None:
        """The cell that explains most of what is left, which is then set aside or allowed for."""
        tests = self._test(self._table)
        passes = self._open & self._passes(tests) & (tests.change * self._whole.change > 0)
        fit = np.where(passes, tests.fit, 0.0)
        if not fit.any():
            return None
        if fit[_EVERYONE].any():
            book = _Cell(_EVERYONE, _first_best(fit[_EVERYONE])[0])
            rows = np.flatnonzero(self._left & self._rows_in(book))
            change = self._book_change(book, rows, tests)
            # The best of many places explains some of the noise too, so it must beat the book by that much.
            luck = 2 * math.log(len(self._places)) * fit[book] / tests.evidence[book]
            if max(change.gain, fit[book]) + luck >= fit.max():
                self._table -= self._sums(rows)
                self._expected[rows] = change.expected - tests.usual[book]
                self._table += self._sums(rows)
                self._open[_EVERYONE, self._windows[:, book.window] @ self._windows > 0] = False
                return book
        cell = _Cell(*_first_best(fit))
        rows = np.flatnonzero(self._left & self._rows_in(cell))
        self._left[rows] = False
        self._table -= self._sums(rows)
        return cell

    def goes_beyond(self, book: _Cell, places: Sequence[_Cell]) -> bool:
        """Whether the rows outside the named places have moved too. If not, the book moved only through those."""
        rest = self._rows_in(book)
        for cell in places:
            rest &= ~self._rows_in(cell)
        if not places or rest.sum() < FEWEST_ROWS:
            return True
        moved = self._weight[rest] * (self._happened[rest] - self._stated[rest] - self._whole.usual[book])
        return bool(moved.sum() * np.sign(self._whole.change[book]) > _REST_MOVED * math.sqrt(moved @ moved))

    def departure(self, cell: _Cell) -> Departure:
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

    def _book_change(self, book: _Cell, rows: Ints, tests: _Tests) -> BookChange:
        fit = change_in_rates if self._model.classes else change_in_amounts
        change = fit(self._expected[rows] + tests.usual[book], self._happened[rows], self._weight[rows])
        # A place's fit allows for the noise in what is usual, and so must the book's.
        return change._replace(gain=change.gain * tests.usual_rows[book] / (tests.usual_rows[book] + tests.rows[book]))

    def _sums(self, rows: Ints | slice) -> Floats:
        """(layers, places, slots): the sums over some of the rows."""
        weight, expected = self._weight[rows], self._expected[rows]
        errors = self._happened[rows] - expected
        layers = [None, *[weight] * self._is_weighted, weight * expected, weight * errors]
        if not self._model.classes:
            layers.append(weight * errors**2)
        slots, n_slots = self._slots[rows], len(self._windows)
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
    """Of equals, the first: a node before a feature's values, and a longer window before a shorter."""
    return [int(at) for at in np.unravel_index(np.argmax(fit >= fit.max() * (1 - 1e-9)), fit.shape)]


def _add_up(division: Division, rows: Ints | slice, slots: Ints, n_slots: int, layers: list[Floats | None]) -> Floats:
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
