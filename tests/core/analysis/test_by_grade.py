"""Figures by grade and gaps in terms, against SciPy, worked examples and seeded simulation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.simulated import Simulation, bureau_rows
from whytree.core import TreeClassifier
from whytree.core.analysis.fairness.groups import estimate_groups, group_rows
from whytree.core.analysis.fairness.terms import terms_by_group
from whytree.core.analysis.monitoring.by_grade import against_test_rows, calibration_by_grade
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.monitoring.regrading import grade_moves, term_changes
from whytree.core.analysis.statistics.grades import GradedRows, grade_table
from whytree.core.policy.actions import APPROVE, DECLINE, REFER
from whytree.core.policy.grades import NO_GRADE, Grade
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column

APR = np.array([7.9, 11.9, 17.9])
GRADES = tuple(Grade(name, terms={"apr": apr, "fee": 0.1, "plan": name}) for name, apr in zip("ABC", APR, strict=True))
SEX = Column("sex", "categorical", ("female", "male"))


def test_a_worked_table_of_grades_with_weights():
    actions = np.array([APPROVE, APPROVE, REFER, APPROVE, APPROVE, DECLINE])
    graded = GradedRows(GRADES[:2], np.array([0, 0, 0, 0, NO_GRADE, NO_GRADE]), actions)
    bad = np.array([1, 0, 1, np.nan, 0, 1])
    first, second, ungraded = grade_table(graded, np.arange(1, 7) / 10, bad, np.array([1.0, 3, 2, 1, 1, 2]))
    assert (first.count, first.referred, first.outcome_count) == (3, 1, 2)
    assert (first.share, first.share_of_approved, first.referred_share) == pytest.approx((5 / 10, 5 / 6, 2 / 10))
    assert (first.bad_rate, first.stated_bad_rate) == pytest.approx((1 / 4, 0.7 / 4))
    assert (second.count, second.share, second.bad_rate) == (0, 0, None)
    assert (ungraded.grade, ungraded.count, ungraded.bad_rate) == (None, 1, 0)


def test_a_worked_change_of_grades_and_terms():
    before = GradedRows(GRADES, np.array([0, 0, 1, 2, NO_GRADE]), np.array([APPROVE] * 3 + [REFER, DECLINE]))
    repriced = (Grade("A", terms={"apr": 8.9}), Grade("B", terms={"apr": 10.9}))
    after = GradedRows(repriced, np.array([0, 1, 1, 1, 1]), np.full(5, APPROVE))
    assert grade_moves(before, after) == {("A", "B"): 1, ("C", "B"): 1, (None, "B"): 1}
    (apr,) = term_changes(before, after, None)
    assert (apr.count, apr.raised, apr.lowered, apr.change) == (3, 2, 1, pytest.approx(1))
    assert apr.change_interval == pytest.approx(stats.ttest_1samp([1, 3, -1], 0).confidence_interval())
    assert term_changes(before, after, np.array([1.0, 2, 1, 9, 9]))[0].change == pytest.approx(6 / 4)


@pytest.fixture
def offers():
    """Who is a woman, and grades that are worse for women."""
    rng = np.random.default_rng(0)
    female = rng.random(600) < 0.3
    actions = rng.choice([APPROVE, REFER, DECLINE], 600, p=[0.7, 0.1, 0.2])
    positions = np.where(actions == DECLINE, NO_GRADE, rng.binomial(2, np.where(female, 0.5, 0.35)))
    return female, GradedRows(GRADES, positions, actions)


def test_a_gap_in_a_term_is_scipys(offers):
    female, graded = offers
    women, men = terms_by_group(graded, group_rows(SEX, 1.0 - female), "male")
    hers, his = (APR[graded.positions[graded.approved & own]] for own in (female, ~female))
    welch, student = (stats.ttest_ind(hers, his, equal_var=pooled) for pooled in (False, True))
    apr, fee = women.terms
    assert (apr.count, apr.mean, apr.gap) == pytest.approx((len(hers), hers.mean(), hers.mean() - his.mean()))
    assert apr.gap_interval == pytest.approx(welch.confidence_interval())
    assert apr.p_value == pytest.approx(max(welch.pvalue, student.pvalue))
    assert [each.share for each in women.grades] == pytest.approx([np.mean(hers == rate) for rate in APR])
    assert (fee.gap, fee.p_value, men.terms[0].p_value) == (0, None, None)


def test_estimated_groups_weigh_each_approval_by_its_probability(offers):
    female, graded = offers
    chance = np.where(female, 0.8, 0.1)
    women, _ = terms_by_group(graded, estimate_groups("sex", SEX.categories, np.c_[chance, 1 - chance]), "male")
    approved = graded.approved
    hers, his = (np.average(APR[graded.positions[approved]], weights=each[approved]) for each in (chance, 1 - chance))
    assert (women.approved, women.terms[0].gap) == (round(chance[approved].sum()), pytest.approx(hers - his))


@pytest.fixture(scope="module")
def simulation():
    frame, good = bureau_rows(30_000)
    made = Simulation.of(TreeClassifier(max_leaf_nodes=16, min_samples_leaf=150, favorable=1), frame, good, 4000)
    chances = made.decider.model.predict(made.X)[:, 1]
    starts = [*np.quantile(chances[chances >= 0.5], [0.7, 0.35]), 0.0]
    grades = tuple(Grade(name, from_probability=start) for name, start in zip("ABC", starts, strict=True))
    return replace(made, decider=Decider(made.decider.model, replace(made.decider.policy, grades=grades)))


def faults(simulation, X, y):
    """Those that are new since the test rows, which are the first of the simulation's rows."""
    tested = Observed.of(simulation.decider, simulation.X[:1500], simulation.y[:1500])
    found = against_test_rows(calibration_by_grade(Observed.of(simulation.decider, X, y)), tested).faults
    new = (fault for fault in found if fault.usual_excess is None)
    return {(fault.loans.figures.grade, fault.riskier and fault.riskier.figures.grade) for fault in new}


def test_an_unchanged_population_shows_no_fault_in_a_grade(simulation):
    rng = np.random.default_rng(0)
    for rows in (200, 2000, 20_000) * 5:
        assert not faults(simulation, *simulation.year(rng, rows)[:2])


def test_a_grade_that_has_decayed_is_named_and_so_is_the_order_that_it_breaks(simulation):
    rng = np.random.default_rng(0)
    X, y, _ = simulation.year(rng, 6000)
    best = Observed.of(simulation.decider, X, y).graded.positions == 0
    draw = rng.random(len(y))
    assert faults(simulation, X, np.where(best & (draw < 0.12), 0, y)) == {("A", None)}
    assert faults(simulation, X, np.where(best & (draw < 0.4), 0, y)) == {("A", None), ("A", "B")}
