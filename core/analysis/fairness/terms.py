"""The grades and terms that each group's approvals get, beside the reference group's.

A gap has a sign and no verdict, since more of a term may be better, as of a limit, or worse, as of a rate.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping, Membership
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.grades import GradedRows
from whytree.core.analysis.statistics.intervals import Count, Estimate, Interval, Moments, named
from whytree.core.kit.arrays import Bools, Floats

FEWEST_APPROVALS = 20  # a term has few values, so fewer rows than this give no sound interval


@dataclass(frozen=True)
class GradeShare:
    """The share of a group's approvals that are in one grade, or with a null `grade` in none."""

    grade: str | None
    count: int
    share: float | None
    share_interval: Interval | None


@dataclass(frozen=True)
class TermGap:
    """A numeric term's mean among a group's approvals that have it. The gap is that less the reference's mean.

    `standardized_gap` is in standard deviations of the term among all approvals. An interval or a test needs 20
    approvals in each group. The mean's interval is Student's, and the gap's is Welch's. `p_value` is the larger of
    their two tests', and `adjusted_p_value` has Holm's correction for all the audit's tests of terms. No figure
    allows for differences in risk.
    """

    term: str
    count: int
    mean: float | None
    mean_interval: Interval | None
    gap: float | None
    gap_interval: Interval | None
    standardized_gap: float | None  # in standard deviations of the term among all approvals
    p_value: float | None
    adjusted_p_value: float | None = None  # for all the audit's tests of terms


@dataclass(frozen=True)
class GroupTerms:
    """What one group's approvals are offered."""

    group: str
    approved: int
    grades: list[GradeShare]  # the best first
    terms: list[TermGap]


def terms_by_group(graded: GradedRows, grouping: Grouping, reference: str) -> list[GroupTerms]:
    """Each group's mix of grades and mean terms, with those set aside last."""
    gaps = [list(_gaps(graded, term, grouping, grouping.labels.index(reference))) for term in graded.numeric_terms]
    approved = graded.approved
    in_grades = {graded.name_of(position): approved & (graded.positions == position) for position in graded.lines}
    found = []
    for at in np.argsort(grouping.set_aside, kind="stable").tolist():
        group = grouping.membership(at)
        mix = [
            GradeShare(name, _people(group, rows), *intervals.proportion(Count.of(*_among(group, approved, rows))))
            for name, rows in in_grades.items()
        ]
        found.append(GroupTerms(grouping.labels[at], _people(group, approved), mix, [each[at] for each in gaps]))
    return found


def _among(group: Membership, chosen: Bools, values: np.ndarray) -> tuple[np.ndarray, Floats | None]:
    """The values and weights of a group's `chosen` rows. Weighted rows keep their places, as influences must."""
    own = chosen[group.rows]
    if group.weight is None:
        return values[group.rows][own], None
    return np.where(own, values[group.rows], 0.0), group.weight * own


def _people(group: Membership, chosen: Bools) -> int:
    own = chosen[group.rows]
    return int(own.sum()) if group.weight is None else round(float(group.weight @ own))


def _gaps(graded: GradedRows, term: str, grouping: Grouping, reference: int) -> Iterator[TermGap]:
    """One term's figures for each group, in the grouping's order."""
    offered = graded.offered(term)
    has_term = ~np.isnan(offered)
    # Measured from one of its values, a term that is the same for all has exactly no spread and no gap.
    origin = float(offered[has_term][0]) if has_term.any() else 0.0
    offsets = offered - origin
    spread = float(offsets[has_term].std()) if has_term.any() else 0.0
    base = Moments.of(*_among(grouping.membership(reference), has_term, offsets))
    for at in range(len(grouping.labels)):
        group = grouping.membership(at)
        own = Moments.of(*_among(group, has_term, offsets))
        mean = intervals.mean_of(own._replace(mean=own.mean + origin))
        gap = intervals.mean_difference(own, base)
        is_tested = at != reference and min(own.rows, base.rows) >= FEWEST_APPROVALS
        yield TermGap(
            term=term,
            count=_people(group, has_term),
            standardized_gap=gap.value / spread if gap.value is not None and spread else None,
            p_value=intervals.means_p_value(own, base) if is_tested and spread else None,
            **named(
                mean=mean if own.rows >= FEWEST_APPROVALS else Estimate(mean.value),
                gap=gap if is_tested else Estimate(gap.value),
            ),
        )
