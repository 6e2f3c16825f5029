"""The rows for which an imported model's own file gives no prediction. They are decided, and flagged for review."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from whytree.core.models.regions import Categories, Constraint, Interval
from whytree.core.schema.columns import UNSEEN, Column


@dataclass(frozen=True)
class Span:
    """A feature's encoded values with low < x <= high. None stands for no bound."""

    feature: int
    low: float | None
    high: float | None


# The rows for which an imported model's own file gives no prediction.
@dataclass(frozen=True)
class Gaps:
    leaves: list[int] = field(default_factory=list)  # each answers as the node at which the file gave up
    invalid: list[Span] = field(default_factory=list)  # refused whether or not the row's path tests them
    required: list[int] = field(default_factory=list)  # the features that may not be missing

    def listing_as_unseen(self, feature: int, added: range) -> "Gaps":
        """The same gaps, in which some `added` categories are invalid if unlisted ones are."""
        if Span(feature, UNSEEN - 1, UNSEEN) not in self.invalid:
            return self
        return replace(self, invalid=[*self.invalid, Span(feature, added[0] - 1.0, float(added[-1]))])

    def refused(self, columns: Sequence[Column]) -> list[tuple[int, Constraint]]:
        """The values of `invalid` and `required`, as features, each with a constraint."""
        found: list[tuple[int, Constraint]] = []
        for span in self.invalid:
            column = columns[span.feature]
            values = Interval(-math.inf if span.low is None else span.low, math.inf if span.high is None else span.high)
            if column.type == "categorical":
                bits = sum(1 << at for at in range(len(column.categories)) if values.contains(at))
                found.append((span.feature, Categories(bits, values.contains(UNSEEN), False)))
            else:
                found.append((span.feature, Interval(values.low, values.high, False)))
        return found + [(feature, only_missing(columns[feature])) for feature in self.required]


def only_missing(column: Column) -> Constraint:
    """The constraint that a missing value meets, and no other value of this column."""
    return Categories(0, False, True) if column.type == "categorical" else Interval(math.inf, math.inf, True)
