"""What people did with recorded decisions, by group: who was sent to a person, and whose decision was overridden."""

from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.intervals import Count, Interval
from whytree.core.kit.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Recorded:
    """What the log says of each row."""

    favorable: Bools  # as it was answered
    referred: Bools
    reviewed_favorable: Floats  # 1 or 0, or NaN with no review

    @property
    def reviewed(self) -> Bools:
        return ~np.isnan(self.reviewed_favorable)

    @property
    def final(self) -> Bools:
        return np.where(self.reviewed, self.reviewed_favorable == 1, self.favorable)

    @property
    def waiting(self) -> int:
        return int((self.referred & ~self.reviewed).sum())


@dataclass(frozen=True)
class GroupReviews:
    """An override is a review that differs from the decision's own `favorable`. Its rate is among the reviewed."""

    group: str
    count: int
    referred: int
    referral_rate: float | None
    referral_rate_interval: Interval | None
    reviewed: int
    overridden_to_favorable: int
    overridden_to_unfavorable: int
    override_rate: float | None
    override_rate_interval: Interval | None


def reviews_by_group(recorded: Recorded, grouping: Grouping) -> list[GroupReviews]:
    final = recorded.final
    flags = recorded.referred, recorded.reviewed, final & ~recorded.favorable, ~final & recorded.favorable
    referred, reviewed, up, down = (
        np.rint(grouping.sums(each.astype(np.float64))).astype(int).tolist() for each in flags
    )
    found = []
    for at, (label, size) in enumerate(zip(grouping.labels, grouping.sizes().tolist(), strict=True)):
        rows, weight = grouping.membership(at)
        seen = recorded.reviewed[rows]
        referrals = intervals.proportion(Count.of(recorded.referred[rows], weight))
        overridden = (final != recorded.favorable)[rows]
        overrides = intervals.proportion(
            Count.of(overridden[seen]) if weight is None else Count.of(overridden, weight * seen)
        )
        found.append(GroupReviews(label, size, referred[at], *referrals, reviewed[at], up[at], down[at], *overrides))
    return found
