import json
from dataclasses import asdict

import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from scipy import stats
from sklearn.metrics import precision_score, roc_auc_score

from whytree.core.analysis.fairness.figures import AuditedRows, group_figures
from whytree.core.analysis.fairness.groups import group_rows
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.intervals import Count
from whytree.core.policy.actions import APPROVE
from whytree.core.schema.columns import Column


def figures_of(groups, favorable, outcome=None, score=None, **options):
    """By group. `groups` holds positions in a, b, c..., or NaN."""
    favorable = np.asarray(favorable, bool)
    outcome = np.full(len(favorable), np.nan) if outcome is None else np.asarray(outcome, float)
    results = AuditedRows(
        np.zeros(len(favorable), int), favorable * 1.0 if score is None else score, APPROVE * favorable, outcome
    )
    grouping = group_rows(Column("g", "categorical", tuple("abcdef")), np.asarray(groups, float))
    figures = group_figures(results, grouping, **options)
    json.dumps([asdict(group) for group in figures], allow_nan=False)
    return {group.group: group for group in figures}


def from_counts(*counts, **options):
    groups = np.repeat(np.arange(len(counts)), [rows for _, rows in counts])
    return figures_of(groups, np.concatenate([np.arange(rows) < hits for hits, rows in counts]), **options)


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_fairlearn_scipy_and_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 2 + seed % 3, 900)
    score = np.round(rng.beta(2 + groups, 3), 1)
    outcome, favorable = rng.random(900) < score, score >= 0.5
    ours = figures_of(groups, favorable, outcome, score)
    theirs = fairlearn.MetricFrame(
        metrics={
            "favorable_rate": fairlearn.selection_rate,
            "true_positive_rate": fairlearn.true_positive_rate,
            "false_positive_rate": fairlearn.false_positive_rate,
            "precision": precision_score,
        },
        y_true=outcome * 1,
        y_pred=favorable * 1,
        sensitive_features=groups,
    )
    base = groups == theirs.by_group["favorable_rate"].idxmax()
    for code, group in enumerate(ours.values()):
        own = groups == code
        for name, value in theirs.by_group.loc[code].items():
            assert getattr(group, name) == pytest.approx(value)
        assert group.auc == pytest.approx(roc_auc_score(outcome[own], score[own]))
        assert group.label_impact_ratio == pytest.approx(outcome[own].mean() / outcome[base].mean())
        assert group.calibration_gap == pytest.approx(score[own].mean() - outcome[own].mean())
        assert sum(part.count for part in group.calibration) == own.sum()
        wilson = stats.binomtest(int(favorable[own].sum()), int(own.sum())).proportion_ci(method="wilson")
        assert group.favorable_rate_interval == pytest.approx(tuple(wilson), abs=1e-4)
        if group.is_reference:
            continue
        table = [[favorable[rows].sum(), (~favorable[rows]).sum()] for rows in (own, base)]
        assert group.p_value == stats.fisher_exact(table).pvalue
        risk = stats.contingency.relative_risk(table[0][0], int(own.sum()), table[1][0], int(base.sum()))
        assert group.impact_ratio_interval == pytest.approx(tuple(risk.confidence_interval()), rel=1e-4)
        welch = stats.ttest_ind(score[own], score[base], equal_var=False).confidence_interval()
        assert group.score_gap_interval == pytest.approx(tuple(np.divide(welch, score.std())))
        assert group.shortfall == pytest.approx(own.sum() * (favorable[base].mean() - favorable[own].mean()))
        pair = own | base
        both = {"y_true": outcome[pair] * 1, "y_pred": favorable[pair] * 1, "sensitive_features": groups[pair]}
        assert group.equalized_odds_gap == pytest.approx(fairlearn.equalized_odds_difference(**both))
        assert abs(group.equal_opportunity_gap) == pytest.approx(fairlearn.equal_opportunity_difference(**both))
    assert min(group.impact_ratio for group in ours.values()) == pytest.approx(theirs.ratio()["favorable_rate"])


@pytest.mark.parametrize(("p", "n", "q", "m"), [(0.3, 200, 0.5, 800), (0.08, 400, 0.25, 900), (0.9, 30, 0.8, 100)])
def test_intervals_of_rates_cover_about_95_percent(p, n, q, m):
    rng = np.random.default_rng(0)
    pairs = [(Count(a, n), Count(b, m)) for a, b in rng.binomial([n, m], [p, q], (4000, 2)).tolist()]
    for estimate, truth in [
        (intervals.ratio, p / q),
        (intervals.difference, p - q),
        (lambda group, _: intervals.proportion(group), p),
    ]:
        low, high = np.transpose([estimate(*pair).interval for pair in pairs])
        assert 0.93 < ((low <= truth) & (truth <= high)).mean() < 0.98


def test_intervals_of_scores_and_errors_cover_about_95_percent():
    rng, groups = np.random.default_rng(0), np.arange(800) % 2

    def sample(groups):
        score = np.round(rng.beta(2 + groups, 3), 1)
        return figures_of(groups, score >= 0.5, rng.random(len(groups)) < score * 0.9, score, reference="b")["a"]

    truth, samples = sample(np.arange(1_000_000) % 2), [sample(groups) for _ in range(500)]
    names = ["score_gap", "auc", "calibration_gap", "precision", "equal_opportunity_gap", "equalized_odds_gap"]
    for name in names:
        low, high = np.transpose([getattr(each, f"{name}_interval") for each in samples])
        most = 1 if name == "equalized_odds_gap" else 0.98  # a bound on the larger of two gaps is conservative
        assert 0.92 < ((low <= getattr(truth, name)) & (getattr(truth, name) <= high)).mean() < most, name


def test_nobody_approved_gives_a_null_ratio():
    for group in from_counts((0, 500), (0, 500)).values():
        assert (group.impact_ratio, group.impact_ratio_interval, group.verdict) == (None, None, "insufficient_evidence")


def test_none_of_500_against_half_of_500_is_a_disparity_with_a_finite_interval():
    group = from_counts((0, 500), (250, 500))["a"]
    assert (group.impact_ratio, group.verdict, group.shortfall) == (0, "disparity", 250)
    assert group.impact_ratio_interval == pytest.approx((0, 3.84 / 503.84 / 0.5), abs=1e-3)


@pytest.mark.parametrize("approved", [0, 1])
def test_one_applicant_is_never_enough_evidence(approved):
    assert from_counts((approved, 1), (250, 500))["a"].verdict == "insufficient_evidence"


def test_everyone_approved_is_no_disparity_only_in_numbers():
    assert from_counts((500, 500), (500, 500))["b"].verdict == "no_disparity"
    assert from_counts((500, 500), (3, 3))["b"].verdict == "insufficient_evidence"


def test_a_group_with_no_favorable_outcomes_keeps_its_ratio():
    groups, favorable = np.repeat([0, 1], 500), np.r_[np.arange(500) < 50, np.arange(500) < 250]
    group = figures_of(groups, favorable, outcome=(groups == 1) & (np.arange(1000) % 2 == 0))["a"]
    assert (group.true_positive_rate, group.auc, group.equal_opportunity_gap, group.equalized_odds_gap) == (None,) * 4
    assert (group.impact_ratio, group.verdict, group.false_positive_rate) == (0.2, "disparity", 0.1)


def test_one_approved_person_does_not_clear_a_group():
    assert from_counts((1, 1), (200, 1000), (100, 1000))["a"].verdict == "insufficient_evidence"
    assert from_counts((10, 10), (200, 1000), (100, 1000))["a"].verdict == "no_disparity"


def test_the_verdict_follows_the_threshold():
    verdicts = [from_counts((400, 1000), (500, 1000), threshold=at)["a"].verdict for at in (0.7, 0.8, 0.9)]
    assert verdicts == ["no_disparity", "insufficient_evidence", "disparity"]


@pytest.mark.parametrize(
    ("counts", "reference"),
    [
        ([(99, 99), (50, 100), (100, 300)], "b"),  # under 100 rows
        ([(150, 150), (4000, 8000), (40, 100)], "b"),  # under 2%
        ([(10, 10), (5, 20), (1, 10)], "b"),  # none is sizeable, so the largest
        ([(60, 100), (500, 1000)], "a"),
    ],
)
def test_the_default_reference_is_the_best_treated_sizeable_group(counts, reference):
    assert [name for name, group in from_counts(*counts).items() if group.is_reference] == [reference]


@pytest.mark.parametrize(
    ("small", "large", "verdict"),
    [((150, 150), (4000, 8000), "disparity"), ((7, 10), (120, 190), "insufficient_evidence")],
)
def test_the_worst_treated_group_gets_a_verdict_however_large_it_is(small, large, verdict):
    groups = from_counts(small, large)
    assert groups["a"].is_reference
    assert groups["b"].verdict == verdict


@pytest.mark.parametrize("rows", [20, 2000])
def test_rows_with_no_value_are_a_group_but_not_the_reference(rows):
    groups = np.where(np.arange(rows) % 4, np.nan, 0)
    figures = figures_of(groups, np.isnan(groups) | (np.arange(rows) % 8 == 0))
    assert figures["a"].is_reference and figures["(missing)"].missing
    assert figures["(missing)"].count == rows * 3 // 4


def test_holm_matches_a_worked_example():
    assert intervals.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
