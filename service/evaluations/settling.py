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


def settled_by(ctx: Context, evidence: EvaluatedRows, concerns: list[OpenConcern]) -> list[ConcernName]:
    earlier = {id: EVALUATIONS.get(ctx, id) for id in {concern.evaluation for concern in concerns}}
    return [
        ConcernName(evaluation=concern.evaluation, title=concern.title)
        for concern in concerns
        if _could_find(evidence, concern, earlier[concern.evaluation])
    ]


def _could_find(evidence: EvaluatedRows, concern: OpenConcern, earlier: Evaluation) -> bool:
    observed = evidence.observed
    has_outcome = ~np.isnan(observed.y)
    if departure := _departure_behind(concern, earlier, observed.decider):
        binned = bin_features(observed.decider.model, evidence.baseline, evidence.X)
        rows = has_outcome & rows_in(departure.place, observed, evidence.X, evidence.baseline, binned)
        return _are_enough(evidence, rows, departure.first_period, departure.count)
    if concern.code == "drift":
        last = next((period for period in reversed(earlier.periods) if period.count), None)
        return _are_enough(
            evidence, np.ones(len(observed.y), np.bool_), last.period if last else None, (last or earlier).count
        )
    if observed.outcomes_selected and not earlier.outcomes_selected:  # ranking among the approved is another figure
        return False
    last = next((period for period in reversed(earlier.periods) if not period.cause), None)
    return _are_enough(evidence, has_outcome, last.period if last else None, (last or earlier).outcome_count)


def _departure_behind(concern: OpenConcern, earlier: Evaluation, decider: Decider) -> Departure | None:
    """The concerns about calibration are in the order of their departures."""
    titles = [each.title for each in earlier.findings if (each.code, each.level) == ("calibration", "concern")]
    worrying = [each for each in earlier.departures if is_concern(each, has_good_way(decider))]
    return dict(zip(titles, worrying, strict=False)).get(concern.title)


def _are_enough(evidence: EvaluatedRows, rows: Bools, since: str | None, had: int) -> bool:
    """Whether enough of `rows` are from the period `since` on, beside the number that raised the concern."""
    if since is not None:
        if evidence.days is None:
            return False
        recent = rows & (evidence.days >= first_day(since))
        if not evidence.by_period and recent.sum() < rows.sum() / 2:  # the earlier rows would drown them
            return False
        rows = recent
    return bool(rows.sum() >= min(had / 2, _ENOUGH_ROWS))
