"""What a version said of some rows, beside what then happened."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree.core.analysis.statistics.intervals import Count
from whytree.core.analysis.statistics.outcomes import are_selected, known_by_decision
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.policy.policy import Decider


@dataclass(frozen=True, eq=False)
class Observed:
    """Calibration is of one event: the favorable class, or with none the second of two, or with more that the
    prediction is right. In regression it is of the number itself."""

    decider: Decider
    segments: Ints
    predictions: np.ndarray  # positions in the classes, or numbers
    favorable: Bools | None  # the final decision, which a person may have made
    y: Floats  # as `predictions`, and NaN where it is unknown

    @classmethod
    def of(cls, decider: Decider, X: Floats, y: np.ndarray | None) -> "Observed":
        """For rows that have not been decided yet."""
        predictions = decider.predict(X)
        favorable = None if decider.favorable is None else predictions == decider.favorable
        outcomes = np.full(len(X), np.nan) if y is None else np.asarray(y, np.float64)
        return cls(decider, decider.model.apply(X), predictions, favorable, outcomes)

    def take(self, rows: Ints) -> "Observed":
        favorable = None if self.favorable is None else self.favorable[rows]
        return Observed(self.decider, self.segments[rows], self.predictions[rows], favorable, self.y[rows])

    @cached_property
    def known(self) -> Ints:
        """The rows that have an outcome."""
        return np.flatnonzero(~np.isnan(self.y))

    @cached_property
    def outcomes_known(self) -> tuple[Count, Count] | None:
        return None if self.favorable is None else known_by_decision(self.favorable, self.y)

    @property
    def outcomes_selected(self) -> bool:
        return self.outcomes_known is not None and are_selected(self.outcomes_known)

    @cached_property
    def stated(self) -> Floats:
        """By row, the event's probability, or the predicted number."""
        if not self.decider.classes:
            return self.predictions
        values, event = self.decider.model.values, event_class(self.decider)
        return values[self.segments, self.predictions] if event is None else values[:, event].take(self.segments)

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
    return 1 if decider.favorable is None and len(decider.classes) == 2 else decider.favorable
