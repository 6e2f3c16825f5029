"""Which open concerns an evaluation has looked into again. It settles those, by finding them anew or by not.

An evaluation settles a concern only if it could have found it: it needs the same test, and enough rows of the same
kind from the same time on. Otherwise a file of earlier loans, or one without a segment, would give an all-clear.
"""

from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.monitoring.departures import Departure
from whytree.core.analysis.monitoring.drift import DriftBaseline, bin_features
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.monitoring.periods import first_day
from whytree.core.analysis.monitoring.places import rows_in
from whytree.core.kit.arrays import Bools, Floats
from whytree.core.policy.policy import Decider
from whytree.service.evaluations.findings import has_good_way, is_concern
from whytree.service.evaluations.grade_findings import GRADE_FINDINGS
from whytree.service.evaluations.schemas import ConcernName, Evaluation, OpenConcern
from whytree.service.evaluations.store import EVALUATIONS
from whytree.service.kit.context import Context

_ENOUGH_ROWS = 1000  # however many raised the concern


@dataclass(frozen=True, eq=False)
class EvaluatedRows:
    """The rows of an evaluation that is being made."""

    observed: Observed
    X: Floats
    baseline: DriftBaseline
    days: Floats | None  # each row's date, if the rows have any
    by_period: bool


def settled_by(ctx: Context, evaluated: EvaluatedRows, concerns: list[OpenConcern]) -> list[ConcernName]:
    """The open concerns that these rows could have raised again."""
    earlier = {id: EVALUATIONS.get(ctx, id) for id in {concern.evaluation for concern in concerns}}
    return [
        ConcernName(evaluation=concern.evaluation, title=concern.title)
        for concern in concerns
        if _could_find(evaluated, concern, earlier[concern.evaluation])
    ]


def _could_find(evaluated: EvaluatedRows, concern: OpenConcern, earlier: Evaluation) -> bool:
    observed = evaluated.observed
    has_outcome = ~np.isnan(observed.y)
    if departure := _departure_behind(concern, earlier, observed.decider):
        binned = bin_features(observed.decider.model, evaluated.baseline, evaluated.X)
        rows = has_outcome & rows_in(departure.place, observed, evaluated.X, evaluated.baseline, binned)
        return _are_enough(evaluated, rows, departure.first_period, departure.count)
    if concern.code == "drift":
        last = next((period for period in reversed(earlier.periods) if period.count), None)
        everyone = np.ones(len(observed.y), np.bool_)
        return _are_enough(evaluated, everyone, last.period if last else None, (last or earlier).count)
    had = earlier.outcome_count
    if concern.code in GRADE_FINDINGS and observed.approved is not None:  # only approvals have a part in those
        has_outcome &= observed.approved
        had = sum(grade.outcome_count for grade in earlier.grades)
    elif observed.outcomes_selected and not earlier.outcomes_selected:  # ranking among the approved is another figure
        return False
    last = next((period for period in reversed(earlier.periods) if not period.cause), None)
    had = min((last or earlier).outcome_count, had)
    return _are_enough(evaluated, has_outcome, last.period if last else None, had)


def _departure_behind(concern: OpenConcern, earlier: Evaluation, decider: Decider) -> Departure | None:
    """The departure that a concern tells of, if any. The concerns about calibration are in their departures' order."""
    titles = [each.title for each in earlier.findings if (each.code, each.level) == ("calibration", "concern")]
    worrying = [each for each in earlier.departures if is_concern(each, has_good_way(decider))]
    return dict(zip(titles, worrying, strict=False)).get(concern.title)


def _are_enough(evaluated: EvaluatedRows, rows: Bools, since: str | None, had: int) -> bool:
    """Whether enough of `rows` are from the period `since` on, beside the number that raised the concern."""
    if since is not None:
        if evaluated.days is None:
            return False
        recent = rows & (evaluated.days >= first_day(since))
        if not evaluated.by_period and recent.sum() < rows.sum() / 2:  # the earlier rows would drown them
            return False
        rows = recent
    return bool(rows.sum() >= min(had / 2, _ENOUGH_ROWS))
