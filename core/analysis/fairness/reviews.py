"""What people did with recorded decisions, by group: who was sent to a person, and whose decision was overridden."""

from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.intervals import Count, Interval
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.policy.actions import APPROVE, DECLINE, REFER


@dataclass(frozen=True, eq=False)
class Recorded:
    """What the log says of each of some decisions: the answer, and any review."""

    actions: Ints  # as they were answered
    passed: Bools  # the score reached the cutoff, and no rule declined
    reviewed_favorable: Floats  # 1 or 0, or NaN with no review

    def take(self, rows: Ints) -> "Recorded":
        return Recorded(self.actions[rows], self.passed[rows], self.reviewed_favorable[rows])

    @property
    def reviewed(self) -> Bools:
        return ~np.isnan(self.reviewed_favorable)

    @property
    def final(self) -> Ints:
        """Each row's action once its review counts. A referral with no review yet stays one."""
        return np.select([self.reviewed_favorable == 1, self.reviewed_favorable == 0], [APPROVE, DECLINE], self.actions)

    @property
    def waiting(self) -> int:
        """How many were referred, and have no review yet."""
        return int((self.final == REFER).sum())


@dataclass(frozen=True)
class GroupReviews:
    """One group's referrals and reviews.

    An override is a review that goes against the score and the declining rules. Its rate is among the reviewed.

    `approved_on_review` counts the reviewed who were approved.
    """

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
    approved_on_review: int | None = None  # of the reviewed


def reviews_by_group(recorded: Recorded, grouping: Grouping) -> list[GroupReviews]:
    """Each group's referrals, reviews and overrides."""
    was_referred = recorded.actions == REFER
    granted = recorded.reviewed_favorable == 1
    raised = granted & ~recorded.passed
    lowered = (recorded.reviewed_favorable == 0) & recorded.passed
    n_referred, n_reviewed, n_raised, n_lowered, n_granted = (
        np.rint(grouping.sums(flag.astype(np.float64))).astype(int).tolist()
        for flag in (was_referred, recorded.reviewed, raised, lowered, granted)
    )
    found = []
    for at, (label, size) in enumerate(zip(grouping.labels, grouping.sizes().tolist(), strict=True)):
        rows, weight = grouping.membership(at)
        referrals = intervals.proportion(Count.of(was_referred[rows], weight))
        seen = recorded.reviewed[rows]
        overridden = (raised | lowered)[rows]
        among_seen = Count.of(overridden[seen]) if weight is None else Count.of(overridden, weight * seen)
        overrides = intervals.proportion(among_seen)
        found.append(
            GroupReviews(
                group=label,
                count=size,
                referred=n_referred[at],
                referral_rate=referrals.value,
                referral_rate_interval=referrals.interval,
                reviewed=n_reviewed[at],
                overridden_to_favorable=n_raised[at],
                overridden_to_unfavorable=n_lowered[at],
                override_rate=overrides.value,
                override_rate_interval=overrides.interval,
                approved_on_review=n_granted[at],
            )
        )
    return found
