"""What a change of version does to applicants' grades, and to the terms of those whom both approve."""

from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.statistics.grades import GradedRows
from whytree.core.analysis.statistics.intervals import Interval, Moments, mean_of, named
from whytree.core.kit.arrays import Floats


@dataclass(frozen=True)
class TermChange:
    """One numeric term, among those whom both versions approve and give that term. Counts are of rows."""

    term: str
    count: int
    baseline_mean: float
    candidate_mean: float
    change: float | None
    change_interval: Interval | None
    raised: int
    lowered: int


def grade_moves(before: GradedRows, after: GradedRows) -> dict[tuple[str | None, str | None], int]:
    """The rows that go from each grade to one of another name, best grades first. None stands for no grade."""
    old_names = [*(grade.name for grade in before.grades), None]
    new_names = [*(grade.name for grade in after.grades), None]
    counts = np.zeros((len(old_names), len(new_names)), np.intp)
    np.add.at(counts, (before.positions, after.positions), 1)  # NO_GRADE picks the last
    return {
        (old_names[old], new_names[new]): int(counts[old, new])
        for old, new in np.argwhere(counts).tolist()
        if old_names[old] != new_names[new]
    }


def term_changes(before: GradedRows, after: GradedRows, weight: Floats | None) -> list[TermChange]:
    """The change in each numeric term that both versions offer to someone."""
    changes = []
    for term in (term for term in before.numeric_terms if term in after.numeric_terms):
        old = before.offered(term)
        new = after.offered(term)
        both = ~np.isnan(old) & ~np.isnan(new)
        own_weight = None if weight is None else weight[both]
        moved = new[both] - old[both]
        sample = Moments.of(moved, own_weight)
        if sample.rows:
            changes.append(
                TermChange(
                    term=term,
                    count=len(moved),
                    baseline_mean=float(np.average(old[both], weights=own_weight)),
                    candidate_mean=float(np.average(new[both], weights=own_weight)),
                    raised=int((moved > 0).sum()),
                    lowered=int((moved < 0).sum()),
                    **named(change=mean_of(sample)),
                )
            )
    return changes
