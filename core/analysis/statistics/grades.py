"""The table of grades: who is approved in each, and how many of those loans go bad."""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.analysis.statistics.intervals import Count, Interval, named, proportion
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.policy.actions import APPROVE, REFER
from whytree.core.policy.grades import NO_GRADE, Grade, TermValue, is_amount
from whytree.core.policy.policy import Decider


@dataclass(frozen=True, eq=False)
class GradedRows:
    """The action and the grade of each of some rows."""

    grades: tuple[Grade, ...]
    positions: Ints  # by row, a position in `grades`, or NO_GRADE
    actions: Ints

    @classmethod
    def of(cls, decider: Decider, segments: Ints, actions: Ints, reviewed: Bools | None = None) -> "GradedRows":
        """Grade some rows by a decider's policy. The `actions` of `reviewed` rows are those that a person took."""
        positions = decider.grades_of(segments, actions)
        if reviewed is not None and decider.grades:
            for row in np.flatnonzero(reviewed & (actions == APPROVE) & (positions == NO_GRADE)):
                positions[row] = decider.grades.index(decider.grade_on_review(segments[row]))
        return cls(decider.grades, positions, actions)

    def take(self, rows: Ints) -> "GradedRows":
        return replace(self, positions=self.positions[rows], actions=self.actions[rows])

    @property
    def approved(self) -> Bools:
        return self.actions == APPROVE

    @property
    def lines(self) -> list[int]:
        """The positions that a table lists: every grade's, and then NO_GRADE if some approval has none."""
        has_ungraded = bool(self.grades) and (self.approved & (self.positions == NO_GRADE)).any()
        return [*range(len(self.grades)), *([NO_GRADE] if has_ungraded else [])]

    def name_of(self, position: int) -> str | None:
        return None if position == NO_GRADE else self.grades[position].name

    @property
    def numeric_terms(self) -> list[str]:
        """The names of the terms that are numbers, and so can be averaged."""
        names = (name for grade in self.grades for name, term in grade.terms.items() if is_amount(term))
        return list(dict.fromkeys(names))

    def offered(self, term: str) -> Floats:
        """By row, an approval's value of one of `numeric_terms`. NaN for other rows, and where the grade lacks it."""
        by_grade = np.array([*(grade.terms.get(term, np.nan) for grade in self.grades), np.nan], np.float64)
        return np.where(self.approved, by_grade[self.positions], np.nan)  # NO_GRADE picks the last


@dataclass(frozen=True)
class GradeFigures:
    """Those who are approved in one grade. Counts are of rows, and shares and rates allow for any weights.

    Referrals are counted in `referred` and `referred_share`, and in no other figure. Intervals are at 95%.
    """

    grade: str | None  # null for approvals that reach no grade
    terms: dict[str, TermValue]
    count: int
    share: float | None  # of all applicants
    share_interval: Interval | None
    share_of_approved: float | None
    referred: int  # whose score reaches this grade
    referred_share: float | None  # of all applicants
    outcome_count: int
    stated_bad_rate: float | None  # the model's, for the approvals that have an outcome
    bad_rate: float | None
    bad_rate_interval: Interval | None


def grade_table(graded: GradedRows, risk: Floats, bad: Floats, weight: Floats | None) -> list[GradeFigures]:
    """A line for each grade, in the order of `graded`. Empty if there are no grades.

    By row, `risk` is the stated chance of a bad outcome, and `bad` is 1 or 0, or NaN where the outcome is unknown.
    """

    def among(rows: Bools, flag: np.ndarray) -> Count:
        return Count.of(flag[rows], None if weight is None else weight[rows])

    approved = graded.approved
    everyone = np.ones(len(approved), np.bool_)
    table = []
    for position in graded.lines:
        own = approved & (graded.positions == position)
        referred = (graded.actions == REFER) & (graded.positions == position)
        known = own & ~np.isnan(bad) & (weight is None or weight > 0)
        stated = None
        if known.any():
            stated = float(np.average(risk[known], weights=None if weight is None else weight[known]))
        table.append(
            GradeFigures(
                grade=graded.name_of(position),
                terms={} if position == NO_GRADE else graded.grades[position].terms,
                count=int(own.sum()),
                share_of_approved=proportion(among(approved, own)).value,
                referred=int(referred.sum()),
                referred_share=proportion(among(everyone, referred)).value,
                outcome_count=int(known.sum()),
                stated_bad_rate=stated,
                **named(share=proportion(among(everyone, own)), bad_rate=proportion(among(known, bad))),
            )
        )
    return table


def grade_table_of(decider: Decider, X: Floats, y: Ints, weight: Floats | None) -> list[GradeFigures]:
    """The table of grades for the rows `X`, whose outcomes `y` are all known."""
    if not decider.grades:
        return []
    screening = decider.screen(X)
    graded = GradedRows.of(decider, screening.segments, screening.actions(decider.segment_actions))
    risk = decider.model.values[screening.segments, decider.unfavorable]
    return grade_table(graded, risk, (y != decider.favorable).astype(np.float64), weight)
