"""Champion and challenger: what became of those whom only one approves, and which of the two predicts better."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree.core.analysis.monitoring.comparison import Side, matching_classes
from whytree.core.analysis.monitoring.evaluation import why_no_ranking
from whytree.core.analysis.statistics.intervals import Count, Estimate, Interval, named, proportion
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
    baseline: Side, candidate: Side, y: Floats, weight: Floats | None, why_unknown: str | None
) -> tuple[SwapSet, SwapSet] | None:
    """Those whom only the candidate approves, then only the baseline. None unless both have a favorable label.

    `y` holds positions in the baseline's classes, or NaN. `why_unknown` is why the refused can have no outcome.
    """
    if baseline.approved is None or candidate.approved is None:
        return None

    def swap_set(rows: Bools, why: str | None) -> SwapSet:
        has_outcome = rows & ~np.isnan(y)
        known = y[has_outcome]
        cause = None if len(known) else (why or "No outcome is known for them.") if rows.any() else "There are none."
        bad = proportion(Count.of(known != baseline.decider.favorable, None if weight is None else weight[has_outcome]))
        return SwapSet(int(rows.sum()), len(known), *bad, cause)

    only_candidate, only_baseline = candidate.approved & ~baseline.approved, baseline.approved & ~candidate.approved
    return swap_set(only_candidate, why_unknown), swap_set(only_baseline, None)


def paired_change(baseline: Side, candidate: Side, y: Floats, weight: Floats | None) -> dict[str, Any]:
    """The AUC of each, or in regression the RMSE, and the change, over the rows with an outcome. Or else a `cause`."""
    classes, known = baseline.decider.classes, ~np.isnan(y)
    if cause := why_no_ranking(y[known], classes):
        return {"cause": cause}
    estimates: tuple[Estimate, Estimate, Estimate]
    weight = None if weight is None else weight[known]
    if classes:
        in_baselines_order = np.argsort(matching_classes(baseline.decider, candidate.decider))
        before = baseline.segments[known], baseline.decider.model.values
        after = candidate.segments[known], candidate.decider.model.values[:, in_baselines_order]
        name, estimates = "auc", auc_change(y[known].astype(np.intp), before, after, weight)
    else:
        predictions = baseline.predictions[known], candidate.predictions[known]
        name, estimates = "rmse", rmse_change(y[known], *predictions, weight)
    return named(**dict(zip((f"baseline_{name}", f"candidate_{name}", f"{name}_change"), estimates, strict=True)))
