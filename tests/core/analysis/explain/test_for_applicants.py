"""What a refused applicant is told, on scorecards that are written out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.core.random_models import model_from, stump
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import Trend
from whytree.core.learn.inputs.guidance import learn_guidance
from whytree.core.learn.inputs.guidance_without_rows import revised_guidance
from whytree.core.learn.inputs.lenders_wording import unused_reasons
from whytree.core.models.model import Card
from whytree.core.models.points import Points
from whytree.core.models.routing import CATEGORY, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.scorecard import Scorecard
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.columns import Column, describe_column

RISES = Trend(1, "steady")
FALLS = Trend(-1, "steady")
TURNS = Trend(0, "turns")


class Lender:
    """A scorecard that approves from 0 points. A table is a trend, and the points of each value that people have.

    People are spread evenly over the values. A missing value, and the code -9, score as a table's first value does.
    """

    def __init__(self, ordered=(), **tables):
        self.trends = {name: trend for name, (trend, _) in tables.items()}
        columns = []
        X = np.zeros((60, len(tables)))
        for at, (name, (_, points)) in enumerate(tables.items()):
            values = tuple(points)
            if isinstance(values[0], str):
                X[:, at] = np.resize(range(len(values)), 60)
                columns.append(Column(name, "categorical", values, order=values if name in ordered else ()))
            else:
                X[:, at] = np.resize(values, 60)
                columns.append(describe_column(name, "numeric", X[:, at]))
        self.data = TrainingData(X, tuple(columns), np.arange(60, dtype=np.int32) % 2, ("bad", "good"), favorable=1)
        trees, by_node = zip(*(self._table(at, own) for at, (_, own) in enumerate(tables.values())), strict=True)
        card = Scorecard(tuple(columns), ("bad", "good"), 1, trees, Card(500, list(by_node), Points()), None)
        card = replace(card, training_rows=np.bincount(card.segments, minlength=card.n_scores))
        self.decider = Decider(card, Policy(1, float(card.values[card.segment_numbered(500), 1])))

    def _table(self, at, points):
        column = self.data.columns[at]
        X = np.vstack([self.data.X, np.full(len(self.data.columns), math.nan)])

        def split_at(rows, _):
            seen = np.unique(X[rows, at][~np.isnan(X[rows, at])])
            missing = 0 if 60 in rows else UNSEEN_BRANCH
            if len(seen) < 2:
                return None
            if column.categories:
                return at, CATEGORY, {int(each): int(each) for each in seen}, missing
            return at, THRESHOLD, float(seen[1]) - 1, missing

        tree = model_from(self.data.columns, X, np.arange(61) % 2, split_at).model.tree
        by_node = [0] * tree.n_nodes
        for value, own in points.items():
            by_node[tree.walk([column.encode(value)] * X.shape[1])[0][-1]] = own
        return tree, by_node

    def guidance(self, info, codes=()):
        columns = tuple(replace(each, codes=() if each.categories else codes) for each in self.data.columns)
        turning = {name: "none" for name, trend in self.trends.items() if trend is TURNS}
        return learn_guidance(replace(self.data, columns=columns), self.trends, {}, info, (), turning)

    def explain(self, *values, codes=(), **info):
        return Explainer(self.decider, info, guidance=self.guidance(info, codes)).explain(values)

    def factors(self, *values, **options):
        return [factor.text for factor in self.explain(*values, **options).adverse_factors]

    def advice(self, *values, **options):
        return [each.changes for each in self.explain(*values, **options).counterfactuals]


TERM = (FALLS, {"36 months": 10, "60 months": -10})
INCOME = (RISES, {20_000: -10, 30_000: -5, 40_000: -5, 50_000: 0, 60_000: 10, 5_000_000: 10})
PEAK = (TURNS, {100: -20, 1000: 20, 9000: -20})


def test_a_shorter_term_leads_and_a_long_tail_does_not_make_a_tripled_income_look_near():
    inquiries = (FALLS, {0: 10, 1: 10, 2: 10, 3: -10, 4: -10, 5: -10})
    lender = Lender(["term"], annual_inc=INCOME, inquiries=inquiries, term=TERM)
    assert lender.advice(30_000, 3, "60 months")[0] == {"inquiries": 2, "term": "36 months"}
    assert lender.advice(20_000, 2, "60 months") == [{"term": "36 months"}, {"annual_inc": 50_000}]
    assert lender.advice(20_000, 3, "36 months") == [{"inquiries": 2}, {"annual_inc": 50_000}]


def test_a_smaller_and_shorter_loan_leads_where_only_both_together_pass_and_a_larger_one_is_never_advised():
    lender = Lender(["term"], amount=PEAK, term=TERM, savings=(RISES, {0: -25, 50: -20, 100: 40}))
    assert lender.advice(9000, "60 months", 50) == [{"amount": 1000, "term": "36 months"}, {"savings": 100}]
    assert lender.advice(100, "36 months", 50) == [{"savings": 100}]


def test_a_debt_that_turns_is_lowered_as_far_as_the_turn_and_is_never_called_too_low():
    lender = Lender(debt_to_income=(TURNS, {10: -5, 30: 20, 60: -20}))
    assert lender.advice(60) == [{"debt_to_income": 30}] and "too high" in lender.factors(60)[0]
    assert lender.advice(10) == [] and "too low" not in lender.factors(10)[0]


@pytest.mark.parametrize("name", ["NumberRealEstateLoansOrLines", "LIMIT_BAL"])
def test_nobody_is_told_to_take_on_more_credit(name):
    lender = Lender(**{name: (RISES, {0: -9, 1: 9, 2: 9})})
    assert lender.advice(0) == [] and lender.advice(0, **{name: FeatureInfo(mutable=True)}) == [{name: 1}]


def test_a_filler_among_categories_is_not_quoted():
    (text,) = Lender(partner=(Trend(), {"9999": -9, "salaried": 9})).factors("9999")
    assert "9999" not in text and "no figure" in text


@pytest.mark.parametrize(
    ("name", "points", "if_mutable"),
    [
        ("group_7", {"n": -9, "y": 9}, True),
        ("x7", {0: -9, 1: 9}, True),
        ("grade", {"C": -9, "B": 9, "A": 9}, True),
        ("emp_length", {"1 year": -9, "2 years": 9, "3 years": 9}, True),
        ("zip_code", {100: -9, 200: 9, 300: 9}, True),
        ("industry_code", {11: -9, 22: 9, 33: 9}, True),
        ("late_payments", {0: -9, 1: 9, 2: 9}, True),  # whatever the rows say, more of them is no advice
        ("age", {20: -9, 40: 9, 60: 9}, False),
    ],
)
def test_advice_leaves_alone_what_is_not_known_to_be_changeable(name, points, if_mutable):
    lender = Lender(["grade", "emp_length"], **{name: (replace(RISES, better={0: [1]}), points)})
    old, new, *_ = points
    assert lender.advice(old) == []
    consent = FeatureInfo(mutable=True, direction="increasing" if name == "late_payments" else None)
    assert lender.advice(old, **{name: consent}) == [{name: new}] * if_mutable


def test_a_step_is_neither_trifling_nor_to_a_negative_count():
    paid = np.arange(0.0, 60_000, 100)[:, None]
    column = describe_column("paid", "numeric", paid[:, 0])
    guidance = learn_guidance(TrainingData(paid, (column,), np.zeros(600)), {"paid": RISES}, {}, {}, ())
    (advice,) = Explainer(stump(column, 5000.0), guidance=guidance).explain([5000]).counterfactuals
    assert advice.changes == {"paid": 5100}
    delay = Lender(delay=(FALLS, {-1: 9, 0: -5, 2: -9}))
    assert delay.advice(2) == [] and "too high" not in delay.factors(0)[0]


def test_ordered_categories_move_only_in_a_direction_that_the_rows_support():
    points = {"0 - 9": 9, "10 - 99": -9, "100 - 999": -9, "1000 or more": 9}
    assert Lender(["cash"], cash=(RISES, points)).advice("10 - 99") == [{"cash": "1000 or more"}]
    assert Lender(["cash"], cash=(Trend(1, "mostly"), points)).advice("10 - 99") == []


def test_a_revision_without_rows_takes_back_consent_and_keeps_its_words():
    lender = Lender(home_ownership=(Trend(better={0: [1]}), {"rent": -9, "own": 9}))
    stored = lender.guidance({"home_ownership": FeatureInfo(mutable=True)})
    stored.words["home_ownership"] = replace(stored.words["home_ownership"], name="an older dictionary's words")
    revised = revised_guidance(stored, lender.decider, lender.decider, {}, {})
    assert stored.latitudes and not revised.latitudes and revised.words == stored.words


def test_features_with_one_cause_make_one_factor():
    rising = (RISES, {0: -9, 5: 0, 10: 9})
    lender = Lender(PAY_AMT1=rising, PAY_AMT2=rising, annual_inc=INCOME, NumSatisfactoryTrades=rising)
    assert lender.factors(0, 0, 20_000, 10) == [
        "annual income is too low (20,000)",
        "payment amount is too low (0 in each of 2 records)",
    ]
    (factor,) = lender.explain(-9, -9, 60_000, -9, codes=(-9.0,)).adverse_factors
    assert factor.text == "payment amount and number of satisfactory accounts have no figures on record"
    assert factor.features == ["PAY_AMT1", "PAY_AMT2", "NumSatisfactoryTrades"]
    assert lender.factors(5, 10, None, None) == ["annual income and number of satisfactory accounts were not provided"]
    same = FeatureInfo(reason="Too little to go on")
    assert lender.factors(5, 10, 20_000, 0, annual_inc=same, NumSatisfactoryTrades=same) == [same.reason]


def test_no_code_and_no_column_name_reaches_the_applicant():
    lender = Lender(MSinceMostRecentDelq=(RISES, {0: -9, 12: 0, 24: 9}))
    name = "number of months since most recent delinquency"
    told = {"MSinceMostRecentDelq": FeatureInfo(codes={"-9": "no file"}, missing="never late", reason="Late lately")}
    for value, info, expected in [
        (-9, {}, f"{name} has no figure on record"),
        (-9, told, f"{name} is recorded as “no file”"),
        (None, told, f"{name} is recorded as “never late”"),
    ]:
        explained = lender.explain(value, codes=(-9.0,), **info)
        assert [factor.text for factor in explained.adverse_factors] == [expected]
        said = " ".join([explained.counterfactuals_note, *(reason.text for reason in explained.reasons)])
        assert "-9" not in said and "MSince" not in said and name in said
    assert explained.path[0].text == "MSinceMostRecentDelq is “never late” (missing)"


@pytest.mark.parametrize(
    ("name", "points", "expected"),
    [
        ("addr_state", {"CA": -9, "NY": 9}, "state of residence is “CA”, which we link to a higher risk"),
        ("has_lien", {1: -9, 0: 9}, "the answer for “has lien” is yes, which we link to a higher risk"),
        ("naics_code", {72: -9, 11: 9, 12: 9}, "NAICS code is of a kind that we link to a higher risk"),
        ("term", {"60 months": -9, "36 months": 9}, "term is too long (60 months)"),
        ("DEBTINC", {43.8123456: -9, 20: 9, 30: 9}, "debt-to-income ratio is too high (43.81)"),
    ],
)
def test_a_factor_says_why(name, points, expected):
    lender = Lender(**{name: (FALLS, dict(sorted(points.items())))})
    assert lender.factors(next(iter(points))) == [expected]


def said_of(lender, value, info):
    """The text of the one factor, which must be that of the one reason too if it is the lender's."""
    explained = lender.explain(value, balance=info)
    ((factor,), (reason,)) = explained.adverse_factors, explained.reasons
    assert reason.text == factor.text or reason.text.startswith("This counted against you")
    assert (reason.text == factor.text) == (not factor.text.startswith("balance"))
    return factor.text


def test_the_lenders_wording_is_never_on_the_wrong_side():
    plain = FeatureInfo(reason="Balances are too high")
    sided = replace(plain, reason_low="Too little is used", reason_high="Too much is used")
    peak = Lender(balance=PEAK)
    assert [said_of(peak, value, sided) for value in (100, 9000)] == [sided.reason_low, sided.reason_high]
    assert said_of(peak, 100, plain) == "balance (100) is in a range that we link to a higher risk"
    dip = Lender(balance=(TURNS, {100: 20, 500: -20, 9000: 10}))
    assert said_of(dip, 500, sided) == "balance (500) is in a range that we link to a higher risk"
    falling = Lender(balance=(FALLS, {100: -5, 1000: 20, 9000: -20}))  # as a tree that is grown as told can be
    assert said_of(falling, 9000, plain) == plain.reason != said_of(falling, 100, plain)
    rising = Lender(balance=(RISES, {100: -20, 1000: 0, 9000: 20}))
    assert said_of(rising, 100, plain) == "balance is too low (100)"
    for lender, warned in ((peak, True), (rising, True), (falling, False)):
        info = {"balance": plain}
        assert any(unused_reasons(lender.decider, lender.guidance(info), info)) == warned


def test_many_ordered_categories_read_as_a_range():
    grades = tuple(f"{letter}{step}" for letter in "ABCD" for step in range(1, 6))
    column = Column("grade", "categorical", grades, order=grades)
    split = (0, CATEGORY, {at: int(at > 11 and at != 18) for at in range(20)}, UNSEEN_BRANCH)
    decider = model_from(
        [column], np.arange(20)[:, None], np.arange(20) < 12, lambda _, depth: None if depth else split
    )
    steps = [Explainer(decider).decide([grade]).path[0].text for grade in ("A1", "D1")]
    assert steps == ["grade is A1 to C2 or D4", "grade is C3 to D3 or D5"]


def test_a_value_that_follows_the_typical_one_is_not_said_to_follow_the_largest_branch():
    for typical, words in ((None, "largest branch"), (2.0, "treated as a typical value")):
        decided = Explainer(stump(Column("x", typical=typical), 1.5)).decide([None])
        assert words in decided.warnings[0].message and ("typical" in decided.path[0].text) == bool(typical)
