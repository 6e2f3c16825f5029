"""Rules and the refer band, against a plain reading of the same rules and against every possible applicant."""

import operator
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from tests.core.random_cards import random_card
from tests.core.random_models import (
    NEW_CATEGORY,
    actions_one_by_one,
    applicants,
    as_released,
    domains,
    encode,
    grid,
    random_model,
    stump,
)
from tests.engines import answers, engine  # noqa: F401
from whytree.core.analysis.explain.advice import Guidance, Latitude
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.export.runnable.sql import to_sql
from whytree.core.analysis.fairness.age import check_age
from whytree.core.analysis.fairness.audit import audit
from whytree.core.analysis.fairness.groups import group_rows
from whytree.core.analysis.statistics.cutoffs import cutoff_table
from whytree.core.analysis.statistics.metrics import evaluate
from whytree.core.kit.feedback import InputError
from whytree.core.policy.actions import ACTIONS, APPROVE
from whytree.core.policy.document import fingerprint, from_document, to_document
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import Rule, RuleCondition, bind_rules
from whytree.core.schema.columns import Column

LIENS = Column("liens", whole=True, low=0, high=2)  # no model has it
LIEN_VALUES = [0, 1, 2, None]
COMPARISONS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}
CONDITIONS = [
    *(("count", how, bound) for how in COMPARISONS for bound in (1, 3)),
    *(("liens", how, 1) for how in COMPARISONS),
    *(("opened", how, "2022-01-09") for how in COMPARISONS),
    ("ratio", ">", 0.2),
    ("count", "in", [0, 4]),
    ("count", "not_in", [1, 2]),
    ("grade", "in", ["a", "c"]),
    ("grade", "not_in", ["a", "b"]),
    ("owner", "unseen", None),
    *((name, how, None) for name in ("ratio", "owner") for how in ("is_missing", "is_present")),
]
GUIDANCE = Guidance(
    {"count": 1, "ratio": -1, "liens": -1},
    {
        "count": Latitude(1, 0, 4, [0, 1, 2, 3, 4]),
        "ratio": Latitude(-1, 0, 0.3, [0, 0.1, 0.2, 0.3]),
        "liens": Latitude(-1, 0, 2, [0, 1, 2]),
        "grade": Latitude(better={0: [1, 2, 3], 1: [2, 3], 2: [3]}),
    },
)


def rule(name, *when, action="decline", **wording):
    return Rule(name, [RuleCondition(*condition) for condition in when], action, **wording)


def under(decider, *rules, **policy):
    return replace(decider, policy=replace(decider.policy, rules=rules, **policy))


def unruled(seed):
    """Every third is a scorecard."""
    return random_card(seed) if seed % 3 == 2 else random_model(seed)


def ruled(seed):
    rng, decider, rules = np.random.default_rng(seed), unruled(seed), []
    for at, action in enumerate(["decline", "refer", "decline"]):
        drawn = (CONDITIONS[each] for each in rng.choice(len(CONDITIONS), 1 + (at or seed % 2)))
        rules.append(rule(f"rule {at}", *{each[0]: each for each in drawn}.values(), action=action, reason=f"why {at}"))
    return under(decider, *rules, refer_from=0.4, columns=(LIENS,))


def rows_for(decider, seed, count):
    return [[*row, LIEN_VALUES[at % 4]] for at, row in enumerate(applicants(decider, seed, count))]


def passes(condition, value):
    how, operand = condition.operator, condition.operand
    if value is None or how in ("is_missing", "is_present"):
        return how == ("is_missing" if value is None else "is_present")
    if how in ("in", "not_in", "unseen"):
        return value == NEW_CATEGORY if how == "unseen" else (value in operand) == (how == "in")
    if isinstance(value, str):
        value, operand = datetime.fromisoformat(value).date(), datetime.fromisoformat(operand).date()
    return COMPARISONS[how](value, operand)


def held(decider, row):
    values = {column.name: value for column, value in zip(decider.columns, row, strict=True)}
    return [each for each in decider.policy.rules if all(passes(test, values[test.feature]) for test in each.when)]


@pytest.mark.parametrize("seed", range(40))
def test_one_row_and_many_are_decided_as_the_rules_read(seed):
    decider = ruled(seed)
    rows, plain = rows_for(decider, seed, 80), Explainer(unruled(seed))
    X, explainer = encode(decider, rows), Explainer(decider)
    stored = Explainer(as_released(decider))
    for row, predicted, flagged, taken in zip(
        rows, decider.predict(X), decider.route(X)[1], decider.actions(X), strict=True
    ):
        decided, alone, hit = explainer.decide(row), plain.decide(row[:5]), held(decider, row)
        actions = {each.action for each in hit}
        review = alone.needs_review or "refer" in actions or 0.4 <= alone.probabilities["good"] < decider.cutoff
        favorable = alone.prediction == "good" and "decline" not in actions
        action = "decline" if "decline" in actions else "refer" if review else "approve" if favorable else "decline"
        assert (decided.rules_hit, decided.action) == ([each.name for each in hit], action)
        assert (decided.favorable, decided.needs_review, flagged) == (action == "approve", review, review)
        assert ACTIONS[taken] == action
        assert stored.decide(row) == replace(decided, favorable=favorable)
        assert decided.prediction == decider.classes[predicted] == ("good" if favorable else "bad")
        assert decided.probabilities == alone.probabilities


@pytest.mark.parametrize("seed", range(40))
def test_explanations_are_true_of_the_whole_decision(seed):
    decider = ruled(seed)
    axes, explainer = [*domains(decider), LIEN_VALUES], Explainer(decider, guidance=GUIDANCE)
    axes[4] = [*axes[4], "2022-01-08T18:00:00"]  # between a model's threshold at noon and a rule's at midnight
    names, every = [column.name for column in decider.columns], decider.predict(grid(decider, axes))
    every = every.reshape([len(axis) for axis in axes])

    def reachable(row, free):
        return every[
            tuple(
                slice(None) if name in free else axis.index(value)
                for name, axis, value in zip(names, axes, row, strict=True)
            )
        ]

    for row in rows_for(decider, seed, 30):
        said, declining = explainer.explain(row), [each for each in held(decider, row) if each.action == "decline"]
        passes = said.prediction == "good"
        assert (reachable(row, set(names) - {reason.feature for reason in said.reasons}) == passes).all()
        assert (said.counterfactuals_note == "The decision is already favorable.") == (said.action == "approve")
        if declining:
            assert said.reasons[0].text == declining[0].reason
            assert [factor.text for factor in said.adverse_factors[: len(declining)]] == [
                each.reason for each in declining
            ]
        if not passes and every.any():
            assert reachable(row, {name for factor in said.adverse_factors for name in factor.features}).any()
        for advice in said.counterfactuals:
            assert explainer.decide([advice.changes.get(*pair) for pair in zip(names, row, strict=True)]).favorable


@pytest.mark.parametrize("seed", range(40))
def test_advice_is_found_whenever_some_permitted_change_gets_past_the_rules(seed):
    decider = ruled(seed)
    explainer = Explainer(decider, guidance=GUIDANCE)
    for row in rows_for(decider, seed, 30):
        axes = []
        for column, value in zip(decider.columns, row, strict=True):
            latitude, options = GUIDANCE.latitudes.get(column.name), []
            if latitude and value is not None:
                options = [new for new in latitude.values if latitude.sign * (new - value) > 0]
                options += [column.categories[new] for new in latitude.better.get(column.encode(value), ())]
            axes.append([value, *options])
        X, said = grid(decider, axes), explainer.explain(row)
        changes = (~np.isclose(X, X[0], equal_nan=True)).sum(axis=1)
        changes = changes[decider.actions(X) == APPROVE]
        if said.prediction == "bad" and len(changes):
            assert min(len(advice.changes) for advice in said.counterfactuals) <= changes.min()


@pytest.mark.parametrize("seed", range(12))
def test_sql_declines_whom_the_rules_do(engine, seed):  # noqa: F811
    decider = ruled(seed)
    rows = rows_for(decider, seed, 100)
    expected = [decider.classes[each] for each in decider.predict(encode(decider, rows))]
    assert answers(engine, to_sql(decider), {column.name: column.type for column in decider.columns}, rows) == expected


@pytest.mark.parametrize("seed", range(6))
def test_metrics_cutoffs_and_gaps_count_what_rules_decline_and_refer(seed):
    decider, rng = ruled(seed), np.random.default_rng(seed)
    X, y = encode(decider, rows_for(decider, seed, 400)), rng.integers(0, 2, 400)
    actions, metrics = actions_one_by_one(decider, X), evaluate(decider, X, y)
    shares = [np.mean(actions == each) for each in ("approve", "refer", "decline")]
    assert [metrics.favorable_rate, metrics.referral_rate, metrics.decline_rate] == pytest.approx(shares)
    assert metrics.accuracy == pytest.approx(np.mean(decider.predict(X) == y))
    assert metrics.auc == pytest.approx(evaluate(unruled(seed), X, y).auc)
    lines = cutoff_table(decider, X, y, None, 1.0, 4.0)
    for line in lines[:: 1 + len(lines) // 12]:
        actions = actions_one_by_one(replace(decider, policy=replace(decider.policy, cutoff=line.cutoff)), X)
        shares, taken = [np.mean(actions == each) for each in ("approve", "refer", "decline")], actions == "approve"
        assert [line.approval_rate, line.referral_rate, line.decline_rate] == pytest.approx(shares)
        assert line.profit == pytest.approx((np.where(y, 1, -4) * taken).mean())
        assert line.bad_rate == (pytest.approx(1 - y[taken].mean()) if taken.any() else None)
    grouping = group_rows(Column("side", "categorical", ("p", "q")), (X[:, 5] == 1).astype(float))
    (group,) = [each for each in audit(decider, X, y, [grouping]).attributes[0].groups if not each.is_reference]
    for parts in (group.gap_by_split, group.gap_by_feature):
        assert sum(part.gap for part in parts) == pytest.approx(group.gap)


def test_a_code_is_not_an_amount_to_a_rule():
    months = Column("months", whole=True, low=0, high=80, codes=(-7.0,))
    decider = under(stump(Column("x"), 0), rule("recent", ("months", "<", 6)), columns=(months,))
    assert decider.predict(np.array([[1, -7], [1, 5], [1, 6], [1, np.nan]])).tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("action", ["decline", "refer"])
def test_a_rule_on_age_is_direct_use_and_fails_the_age_check_only_if_it_costs_the_old(action):
    age, X = Column("age", whole=True, low=17, high=90), np.array([[1.0, 17], [1, 40], [1, 80], [-1, 80]])
    capped, adults = (
        under(stump(Column("x"), 0), rule("r", test, action=action), columns=(age,))
        for test in [("age", ">", 75), ("age", "<", 18)]
    )
    check = check_age(capped, 1, X, [0.0])
    assert (check.holds, check.rules, check.rows_affected) == (False, ["r"], 3)
    assert check_age(adults, 1, X, [0.0]).holds
    grouping = group_rows(age, X[:, 1], [62])
    (use,) = audit(capped, X, None, [grouping]).protected_features
    assert (use.feature, use.rules, use.to_favorable, use.to_unfavorable) == ("age", ["r"], 1, 2)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_fingerprint_covers_what_decides_and_not_its_wording(seed):
    model, first = unruled(seed), rule("r", ("count", ">", 3))
    prints = [
        fingerprint(from_document(to_document(each)))
        for each in (
            model,
            under(model, first),
            under(model, rule("r", ("count", ">=", 3))),
            under(model, replace(first, action="refer")),
            under(model, refer_from=0.0),
        )
    ]
    assert len(set(prints)) == len(prints) and fingerprint(under(model, replace(first, reason="Too many"))) == prints[1]


@pytest.mark.parametrize(
    ("rules", "field"),
    [
        ([rule("r", ("count", ">", 3), ("count", "<", 2))], "rules[0].when[1]"),
        ([rule("r", ("grade", ">", 3))], "rules[0].when[0].operator"),
        ([rule("r", ("grade", "in", ["z"]))], "rules[0].when[0].operand"),
        ([rule("r", ("grade", "in", "a"))], "rules[0].when[0].operand"),
        ([rule("r", ("count", ">", None))], "rules[0].when[0].operand"),
        ([rule("r", ("count", "is_missing", 1))], "rules[0].when[0].operand"),
        ([rule("r", ("opened", ">", 5))], "rules[0].when[0].operand"),
        ([rule("r")], "rules[0].when"),
        ([rule("r", *[("count", ">", 1)] * 11)], "rules[0].when"),
        ([rule("r", ("count", ">", 1))] * 2, "rules[1].name"),
        ([rule("r", ("count", ">", 1), reason=" ")], "rules[0].reason"),
        ([rule(f"r{at}", ("count", ">", 1)) for at in range(101)], "rules"),
    ],
)
def test_a_bad_rule_is_refused_by_its_field(rules, field):
    with pytest.raises(InputError) as refusal:
        bind_rules(rules, random_model(0).columns)
    assert refusal.value.field == field


def test_a_leaf_that_was_relabelled_as_favorable_is_approved_even_within_the_band():
    plain = stump(Column("x"), 0)
    low = int(plain.model.apply(np.array([[-1.0]]))[0])
    relabelled = Decider(plain.model, replace(plain.policy, refer_from=0.0, exceptions={low: 1}))
    assert [Explainer(each).decide([-1]).action for each in (relabelled, as_released(relabelled))] == [
        "approve",
        "refer",
    ]
