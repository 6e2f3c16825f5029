"""A group's figures beside the reference group's. "Positive" means a favorable outcome, or an approval.

Every row counts once, or where the groups are estimated, by its probability.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from whytree.core.analysis.fairness.groups import FEWEST_TO_CLEAR, Grouping, Membership, is_set_aside
from whytree.core.analysis.fairness.tracing import FeatureGap, SplitGap
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.calibration import StatedRates, equal_bins, rows_by_bin
from whytree.core.analysis.statistics.intervals import Count, Estimate, Interval, Moments, named
from whytree.core.analysis.statistics.outcomes import are_selected, known_by_decision
from whytree.core.analysis.statistics.performance import ClassTable
from whytree.core.analysis.statistics.shares import action_rates
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.policy.actions import APPROVE
from whytree.core.policy.policy import Decider

Verdict: TypeAlias = Literal["disparity", "no_disparity", "insufficient_evidence"]

THRESHOLD = 0.8
CALIBRATION_BINS = 5


@dataclass(frozen=True, eq=False)
class AuditedRows:
    """What a model made of each row of a population, and what really happened."""

    segments: Ints
    score: Floats  # the favorable label's probability, or the predicted number
    actions: Ints | None  # None for regression
    outcome: Floats  # 1 if favorable and 0 if not, or the true number; NaN if unknown

    @cached_property
    def favorable(self) -> Bools | None:
        """The rows that are approved."""
        return None if self.actions is None else self.actions == APPROVE

    @cached_property
    def measure(self) -> Floats:
        """By row, what groups are compared on: 1 for an approval and 0 for none, or the predicted number."""
        return self.score if self.favorable is None else self.favorable.astype(np.float64)

    @cached_property
    def outcomes_known(self) -> tuple[Count, Count]:
        return known_by_decision(self.measure == 1, self.outcome)

    @cached_property
    def outcomes_selected(self) -> bool:
        return self.favorable is not None and are_selected(self.outcomes_known)

    @cached_property
    def score_spread(self) -> float:
        return _spread(self.score)

    @cached_property
    def outcome_spread(self) -> float:
        return _spread(self.outcome[~np.isnan(self.outcome)])


@dataclass(frozen=True)
class GroupCalibration:
    """The rows with a known outcome whose score is in one fifth of the range from 0 to 1."""

    count: int
    mean_score: float
    outcome_rate: float
    outcome_rate_interval: Interval


@dataclass(frozen=True)
class GroupFigures:
    """One group's figures, beside those of the reference group. Intervals are at 95%, and an undefined figure is null.

    Below, p is a rate of approval and n a count, of this group (g) or the reference (r). The method of each interval
    is in brackets.

    - `favorable_rate`, `referral_rate`, `decline_rate`: the shares approved, referred and declined (Wilson). A
      recorded decision counts by its review, and as referred while it waits for one.
    - `impact_ratio`: p_g / p_r, which is null if p_r is 0 (Katz, or MOVER if a rate is 0 or 1).
    - `verdict`: `disparity` if that ratio's whole interval is below the threshold, `no_disparity` if it is wholly
      above, and otherwise `insufficient_evidence`.
    - `gap`: p_g - p_r (Newcombe), or in regression the difference of the mean predictions (Welch).
    - `shortfall`: n_g (p_r - p_g), the number of people that the gap stands for.
    - `p_value`: that of Fisher's exact test, two-sided, or for estimated groups of the score test.
      `adjusted_p_value` has Holm's correction for all the audit's `tests`.
    - `mean_score`: the mean favorable probability, or prediction. `score_gap` is that less the reference's, in
      standard deviations of the population (Welch).
    - `gap_by_split`, `gap_by_feature`: parts that add up to `gap` exactly. `gap_from_policy` is the part that rules
      and reviews add.

    The rest are of the `outcome_count` rows that have an outcome. If having one depends on the decision, only
    `precision` and the calibration are given.

    - `label_rate`, `label_impact_ratio`, `label_score_gap`: the rate, the ratio and the score gap of the outcomes
      themselves, which show the historical gap.
    - `true_positive_rate`: the share approved of those whose outcome was favorable. `false_positive_rate` is the
      same of the others (Wilson).
    - `precision`: the share of the approved whose outcome was favorable (Wilson).
    - `auc`: how well the scores rank the group's outcomes (Wilson, at DeLong's variance).
    - `calibration_gap`: the mean score less the mean outcome (Student).
    - `equal_opportunity_gap`: the true positive rate less the reference's (Newcombe).
    - `equalized_odds_gap`: the larger in size of that and the gap in false positive rates (Newcombe, widened for
      taking the larger of two).
    """

    group: str
    count: int
    missing: bool  # these rows have no value for the attribute
    is_reference: bool
    verdict: Verdict = "insufficient_evidence"
    favorable_count: int | None = None
    favorable_rate: float | None = None
    favorable_rate_interval: Interval | None = None
    referral_rate: float | None = None  # of recorded decisions, the share that still wait for a review
    referral_rate_interval: Interval | None = None
    decline_rate: float | None = None
    decline_rate_interval: Interval | None = None
    impact_ratio: float | None = None
    impact_ratio_interval: Interval | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None
    gap: float | None = None
    gap_interval: Interval | None = None
    shortfall: float | None = None
    shortfall_interval: Interval | None = None
    mean_score: float | None = None
    score_gap: float | None = None
    score_gap_interval: Interval | None = None
    outcome_count: int = 0
    label_rate: float | None = None
    label_rate_interval: Interval | None = None
    label_impact_ratio: float | None = None
    label_impact_ratio_interval: Interval | None = None
    label_score_gap: float | None = None
    label_score_gap_interval: Interval | None = None
    true_positive_rate: float | None = None
    true_positive_rate_interval: Interval | None = None
    false_positive_rate: float | None = None
    false_positive_rate_interval: Interval | None = None
    precision: float | None = None
    precision_interval: Interval | None = None
    auc: float | None = None
    auc_interval: Interval | None = None
    calibration_gap: float | None = None
    calibration_gap_interval: Interval | None = None
    calibration: list[GroupCalibration] = field(default_factory=list)
    equal_opportunity_gap: float | None = None
    equal_opportunity_gap_interval: Interval | None = None
    equalized_odds_gap: float | None = None
    equalized_odds_gap_interval: Interval | None = None
    gap_by_split: list[SplitGap] = field(default_factory=list)
    gap_by_feature: list[FeatureGap] = field(default_factory=list)
    gap_from_policy: float | None = None  # the part that is not the model's doing; it is in the entries with no feature

    @property
    def set_aside(self) -> bool:
        """Whether it names no one kind of people, as "not available" does, so that it comes last."""
        return self.missing or is_set_aside(self.group)


def check_auditable(decider: Decider) -> None:
    """Refuse a classifier that has no favorable label."""
    if decider.classes and decider.favorable is None:
        labels = " or ".join(map(repr, decider.classes[:10]))
        message = (
            "This version has no favorable label. Every ratio depends on which label is good for the applicant, "
            f"so it is never guessed. Train it again with favorable set to {labels}."
        )
        raise InputError(message, "model")


def audited_rows(decider: Decider, X: Floats, y: np.ndarray | None = None, actions: Ints | None = None) -> AuditedRows:
    """Decide the rows `X`, and set the answers beside their outcomes.

    `y` holds positions in the model's classes, or true numbers, and NaN where the outcome is unknown. `actions` are
    those that were taken, if they are not simply the decider's.
    """
    check_auditable(decider)
    segments = decider.model.apply(X)
    outcome = np.full(len(X), np.nan) if y is None else np.asarray(y, np.float64)
    if decider.favorable is None:
        return AuditedRows(segments, decider.model.values_at(segments, X)[:, 0], None, outcome)
    outcome = np.where(np.isnan(outcome), np.nan, outcome == decider.favorable)
    actions = decider.actions(X) if actions is None else actions
    return AuditedRows(segments, decider.model.values[:, decider.favorable][segments], actions, outcome)


def group_figures(
    audited: AuditedRows, grouping: Grouping, reference: str | None = None, threshold: float = THRESHOLD
) -> list[GroupFigures]:
    """Every group's figures, in the grouping's order, but for those that need the tree or the whole audit."""
    if reference is None:
        sizes = grouping.sums(np.ones(len(audited.measure)))
        chosen = grouping.default_reference(grouping.sums(audited.measure) / np.maximum(sizes, 1))
    else:
        chosen = grouping.position(reference)
    base = _Tally(audited, grouping.membership(chosen))
    figures = []
    for position, size in enumerate(grouping.sizes().tolist()):
        tally = base if position == chosen else _Tally(audited, grouping.membership(position))
        own = _of_scores(tally, base, audited)
        if audited.favorable is None:
            own |= _of_numbers(tally, base, audited)
        else:
            own |= _of_decisions(tally, base, threshold)
            own |= _of_outcomes(tally, base, audited)
        missing = bool(grouping.missing[position])
        figures.append(GroupFigures(grouping.labels[position], size, missing, tally is base, **own))
    return figures


def verdict_of(interval: Interval | None, threshold: float) -> Verdict:
    """What an impact ratio's interval shows. Only one that lies wholly on one side of `threshold` shows anything."""
    if interval is None or interval[0] <= threshold <= interval[1]:
        return "insufficient_evidence"
    return "disparity" if interval[1] < threshold else "no_disparity"


class _Tally:
    """One group's counts and means."""

    def __init__(self, audited: AuditedRows, group: Membership) -> None:
        rows, self.weight = group
        self.scores = audited.score[rows]
        outcome = audited.outcome[rows]
        self.known = ~np.isnan(outcome)
        self.good = outcome == 1
        everyone = np.ones(len(outcome), np.bool_)
        self.score = Moments.of(self.scores, self.weight)
        self.outcome = Moments.of(*self.among(self.known, outcome))
        self.errors = Moments.of(*self.among(self.known, self.scores - outcome))
        self.size = self.people(everyone)
        if audited.actions is not None:
            self.actions = audited.actions[rows]
            self.approved = approved = self.actions == APPROVE
            self.favorable = Count.of(approved, self.weight)
            self.label = Count.of(*self.among(self.known, self.good))
            self.true_positive = Count.of(*self.among(self.good, approved))
            self.false_positive = Count.of(*self.among(self.known & ~self.good, approved))
            self.precise = Count.of(*self.among(self.known & approved, self.good))

    def among(self, chosen: Bools, values: np.ndarray) -> tuple[np.ndarray, Floats | None]:
        """The values and weights of some of its rows. Weighted rows keep their places, as influences must."""
        if self.weight is None:
            return values.compress(chosen), None  # quicker than indexing, where the chosen rows are scattered
        return np.where(chosen, values, 0.0), self.weight * chosen

    def people(self, chosen: Bools) -> float:
        return int(np.count_nonzero(chosen)) if self.weight is None else float(self.weight @ chosen)


def _against(tally: _Tally, base: _Tally, **estimates: Estimate) -> dict[str, Any]:
    """As `named`, for comparisons. The reference equals itself for certain, so its intervals have no width."""
    if tally is base:
        estimates = {
            name: Estimate() if value is None else Estimate(value, (value, value))
            for name, (value, _) in estimates.items()
        }
    return named(**estimates)


def _of_scores(tally: _Tally, base: _Tally, audited: AuditedRows) -> dict[str, Any]:
    score_gap = intervals.mean_difference(tally.score, base.score, audited.score_spread)
    return {
        "mean_score": tally.score.mean if tally.score.rows else None,
        "outcome_count": round(tally.people(tally.known)),
        **_against(tally, base, score_gap=score_gap),
        **named(calibration_gap=_calibration_gap(tally, audited.favorable is not None)),
    }


def _of_numbers(tally: _Tally, base: _Tally, audited: AuditedRows) -> dict[str, Any]:
    label_score_gap = intervals.mean_difference(tally.outcome, base.outcome, audited.outcome_spread)
    gap = intervals.mean_difference(tally.score, base.score)
    return _against(tally, base, gap=gap, label_score_gap=label_score_gap)


def _of_decisions(tally: _Tally, base: _Tally, threshold: float) -> dict[str, Any]:
    gap = intervals.difference(tally.favorable, base.favorable)
    rows = tally.size
    shortfall = Estimate()
    if gap.value is not None and gap.interval is not None:
        shortfall = Estimate(0.0 - rows * gap.value, (-rows * gap.interval[1], -rows * gap.interval[0]))
    ratio = intervals.ratio(tally.favorable, base.favorable)
    compared = _against(tally, base, impact_ratio=ratio, gap=gap, shortfall=shortfall)
    verdict = verdict_of(compared["impact_ratio_interval"], threshold)
    if verdict == "no_disparity" and tally is not base and rows < FEWEST_TO_CLEAR:
        verdict = "insufficient_evidence"
    return {
        "favorable_count": round(tally.people(tally.approved)),
        "p_value": None if tally is base else intervals.fisher(tally.favorable, base.favorable),
        "verdict": verdict,
        **named(**action_rates(tally.actions, tally.weight)),
        **compared,
    }


def _of_outcomes(tally: _Tally, base: _Tally, audited: AuditedRows) -> dict[str, Any]:
    # These two are taken within one decision or one range of scores, so they hold however outcomes were selected.
    within = {"calibration": _calibration(tally), **named(precision=intervals.proportion(tally.precise))}
    if audited.outcomes_selected:
        return within
    opportunity = (tally.true_positive, base.true_positive)
    false_alarms = (tally.false_positive, base.false_positive)
    return {
        **within,
        **named(
            label_rate=intervals.proportion(tally.label),
            true_positive_rate=intervals.proportion(tally.true_positive),
            false_positive_rate=intervals.proportion(tally.false_positive),
            auc=_auc(tally),
        ),
        **_against(
            tally,
            base,
            label_impact_ratio=intervals.ratio(tally.label, base.label),
            equal_opportunity_gap=intervals.difference(*opportunity),
            equalized_odds_gap=intervals.larger_difference(opportunity, false_alarms),
        ),
    }


def _auc(tally: _Tally) -> Estimate:
    if not 0 < tally.label.hits < tally.label.rows:
        return Estimate()
    scores = tally.scores[tally.known]
    weight = None if tally.weight is None else tally.weight[tally.known]
    distinct = np.unique(scores)
    value = np.column_stack([1 - distinct, distinct])
    return ClassTable.of(np.searchsorted(distinct, scores), tally.good[tally.known], value, weight).auc()


def _calibration_gap(tally: _Tally, probabilities: bool) -> Estimate:
    """The mean score less the mean outcome: above zero, the model expects more of the group than happens."""
    errors = tally.errors
    if probabilities and errors.rows and tally.label.hits in (0, tally.label.rows):  # outcomes with no sample variance
        low, high = intervals.wilson(tally.label.rate, errors.rows)
        expected = errors.mean + tally.label.rate
        return Estimate(errors.mean, (expected - high, expected - low))
    return intervals.mean_of(errors)


def _calibration(tally: _Tally) -> list[GroupCalibration]:
    known = np.flatnonzero(tally.known)
    found = []
    for in_bin in rows_by_bin(equal_bins(tally.scores[known], CALIBRATION_BINS)).values():
        rows = known[in_bin]
        weight = None if tally.weight is None else tally.weight[rows]
        people = len(rows) if weight is None else round(float(weight.sum()))
        if people:
            rates = StatedRates(tally.scores[rows], tally.good[rows], weight)
            found.append(GroupCalibration(people, rates.expected, rates.actual, rates.interval))
    return found


def _spread(values: Floats) -> float:
    """The standard deviation, and exactly zero for equal values, where rounding would leave a trace."""
    return float(values.std()) if len(values) and values.min() < values.max() else 0.0
