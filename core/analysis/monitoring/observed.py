"""What a version said of some rows, beside what then happened."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree.core.analysis.fairness.reviews import Recorded
from whytree.core.analysis.statistics.grades import GradedRows
from whytree.core.analysis.statistics.intervals import Count
from whytree.core.analysis.statistics.outcomes import are_selected, known_by_decision
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.policy.actions import APPROVE
from whytree.core.policy.policy import Decider


@dataclass(frozen=True, eq=False)
class Observed:
    """What a version said of each of some rows, and the outcome where it is known.

    Calibration is of one event: the favorable class, or with none the second of two, or with more that the prediction
    is right. In regression it is of the number itself.
    """

    decider: Decider
    segments: Ints
    predictions: np.ndarray  # positions in the classes, or numbers
    actions: Ints | None  # as the version answered; None with no favorable label
    y: Floats  # as `predictions`, and NaN where it is unknown
    weight: Floats | None = None  # if the rows are a sample in which some stand for more applicants than others
    recorded: Recorded | None = None  # if they are recorded decisions, which people may have reviewed
    booked_only: bool = False  # the declined are absent, as from a file of the loans that were made
    graded: GradedRows | None = None  # if there are grades; of recorded decisions, as they stand after any review

    @classmethod
    def of(cls, decider: Decider, X: Floats, y: np.ndarray | None, weight: Floats | None = None) -> "Observed":
        """Decide the rows `X`, and set the answers beside their outcomes `y`."""
        actions = None if decider.favorable is None else decider.actions(X)
        outcomes = np.full(len(X), np.nan) if y is None else np.asarray(y, np.float64)
        segments = decider.model.apply(X)
        graded = GradedRows.of(decider, segments, actions) if decider.grades and actions is not None else None
        return cls(decider, segments, decider.predict(X), actions, outcomes, weight, graded=graded)

    def take(self, rows: Ints) -> "Observed":
        return Observed(
            self.decider,
            self.segments[rows],
            self.predictions[rows],
            None if self.actions is None else self.actions[rows],
            self.y[rows],
            None if self.weight is None else self.weight[rows],
            self.recorded and self.recorded.take(rows),
            self.booked_only,
            self.graded and self.graded.take(rows),
        )

    @cached_property
    def approved(self) -> Bools | None:
        """The rows that were approved in the end, by the version or on review."""
        if self.actions is None:
            return None
        return (self.recorded.final if self.recorded else self.actions) == APPROVE

    @cached_property
    def known(self) -> Ints:
        """The rows that have an outcome, and any weight."""
        return np.flatnonzero(~np.isnan(self.y) & (self.weight is None or self.weight > 0))

    @cached_property
    def outcomes_known(self) -> tuple[Count, Count] | None:
        """How many have an outcome, of the approved and of the others."""
        return None if self.approved is None else known_by_decision(self.approved, self.y)

    @property
    def outcomes_selected(self) -> bool:
        """Whether having an outcome depends on the decision."""
        return self.booked_only or (self.outcomes_known is not None and are_selected(self.outcomes_known))

    @cached_property
    def stated(self) -> Floats:
        """By row, the event's probability, or the predicted number."""
        if not self.decider.classes:
            return self.predictions
        values = self.decider.model.values
        event = event_class(self.decider)
        if event is None:
            return values[self.segments, self.predictions]
        return values[:, event].take(self.segments)

    @cached_property
    def happened(self) -> Floats:
        """By row, 1 for the event and 0 for any other outcome, or the true number. NaN where it is unknown."""
        if not self.decider.classes:
            return self.y
        event = event_class(self.decider)
        return np.where(np.isnan(self.y), np.nan, self.y == (self.predictions if event is None else event))

    @property
    def errors(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.happened - self.stated


def event_class(decider: Decider) -> int | None:
    """The class whose rate is watched. None in regression, and where there are many classes and none is favorable."""
    return 1 if decider.favorable is None and len(decider.classes) == 2 else decider.favorable
