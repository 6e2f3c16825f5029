"""Champion and challenger: what became of those whom only one approves, and which of the two predicts better."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree.core.analysis.monitoring.comparison import Side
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


def swap_sets(baseline: Side, candidate: Side, y: Floats, why_unknown: str | None) -> tuple[SwapSet, SwapSet] | None:
    """Those whom only the candidate approves, then only the baseline. None unless both have a favorable label.

    `y` holds positions in the baseline's classes, or NaN. `why_unknown` is why the refused can have no outcome.
    """
    if baseline.favorable is None or candidate.favorable is None:
        return None

    def swap_set(rows: Bools, why: str | None) -> SwapSet:
        known = y[rows & ~np.isnan(y)]
        cause = None if len(known) else (why or "No outcome is known for them.") if rows.any() else "There are none."
        bad = proportion(Count.of(known != baseline.decider.favorable))
        return SwapSet(int(rows.sum()), len(known), *bad, cause)

    only_candidate, only_baseline = candidate.favorable & ~baseline.favorable, baseline.favorable & ~candidate.favorable
    return swap_set(only_candidate, why_unknown), swap_set(only_baseline, None)


def paired_change(baseline: Side, candidate: Side, y: Floats) -> dict[str, Any]:
    """The AUC of each, or in regression the RMSE, and the change, over the rows with an outcome. Or else a `cause`."""
    classes, known = baseline.decider.classes, ~np.isnan(y)
    if cause := why_no_ranking(y[known], classes):
        return {"cause": cause}
    estimates: tuple[Estimate, Estimate, Estimate]
    if classes:
        sides = ((side.segments[known], side.decider.model.values) for side in (baseline, candidate))
        name, estimates = "auc", auc_change(y[known].astype(np.intp), *sides)
    else:
        name, estimates = "rmse", rmse_change(y[known], baseline.predictions[known], candidate.predictions[known])
    return named(**dict(zip((f"baseline_{name}", f"candidate_{name}", f"{name}_change"), estimates, strict=True)))
