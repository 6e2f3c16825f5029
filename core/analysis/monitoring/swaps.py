"""Champion and challenger: what became of those whom only one approves, and which of the two predicts better."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree.core.analysis.monitoring.comparison import VersionAnswers, matching_classes
from whytree.core.analysis.monitoring.evaluation import why_no_ranking
from whytree.core.analysis.statistics.intervals import Count, Interval, named, proportion
from whytree.core.analysis.statistics.performance import auc_change, rmse_change
from whytree.core.kit.arrays import Bools, Floats


@dataclass(frozen=True)
class SwapSet:
    """`bad_rate` is the share of the known outcomes that are not the favorable one. Where null, `cause` says why."""

    count: int
    outcome_count: int
    bad_rate: float | None
    bad_rate_interval: Interval | None
    cause: str | None


def swap_sets(
    baseline: VersionAnswers, candidate: VersionAnswers, y: Floats, weight: Floats | None, why_unknown: str | None
) -> tuple[SwapSet, SwapSet] | None:
    """Those whom only the candidate approves, then only the baseline. None unless both have a favorable label.

    `y` holds positions in the baseline's classes, or NaN. `why_unknown` is why the refused can have no outcome.
    """
    if baseline.approved is None or candidate.approved is None:
        return None

    def swap_set(rows: Bools, why: str | None) -> SwapSet:
        has_outcome = rows & ~np.isnan(y)
        known = y[has_outcome]
        cause = None
        if not rows.any():
            cause = "There are none."
        elif not len(known):
            cause = why or "No outcome is known for them."
        own_weight = None if weight is None else weight[has_outcome]
        bad = proportion(Count.of(known != baseline.decider.favorable, own_weight))
        return SwapSet(int(rows.sum()), len(known), bad.value, bad.interval, cause)

    only_candidate = candidate.approved & ~baseline.approved
    only_baseline = baseline.approved & ~candidate.approved
    return swap_set(only_candidate, why_unknown), swap_set(only_baseline, None)


def paired_change(
    baseline: VersionAnswers, candidate: VersionAnswers, y: Floats, weight: Floats | None
) -> dict[str, Any]:
    """The AUC of each, or in regression the RMSE, and the change, over the rows with an outcome. Or else a `cause`."""
    classes = baseline.decider.classes
    known = ~np.isnan(y)
    if cause := why_no_ranking(y[known], classes):
        return {"cause": cause}
    weight = None if weight is None else weight[known]
    if classes:
        in_baselines_order = np.argsort(matching_classes(baseline.decider, candidate.decider))
        before = baseline.segments[known], baseline.decider.model.values
        after = candidate.segments[known], candidate.decider.model.values[:, in_baselines_order]
        old, new, change = auc_change(y[known].astype(np.intp), before, after, weight)
        return named(baseline_auc=old, candidate_auc=new, auc_change=change)
    old, new, change = rmse_change(y[known], baseline.predictions[known], candidate.predictions[known], weight)
    return named(baseline_rmse=old, candidate_rmse=new, rmse_change=change)
