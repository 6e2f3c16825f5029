import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.core.random_models import (
    actions_one_by_one,
    applicants,
    domains,
    encode,
    grid,
    model_from,
    random_model,
    stump,
)
from whytree.core.analysis.fairness.age import check_age
from whytree.core.analysis.fairness.audit import AuditChoices, audit, with_intersections
from whytree.core.analysis.fairness.direct_use import direct_use
from whytree.core.analysis.fairness.figures import audited_rows
from whytree.core.analysis.fairness.groups import Membership, group_rows
from whytree.core.analysis.fairness.profile import FairnessBlocks, FairnessProfile, GroupProfile, fairness_profile
from whytree.core.analysis.fairness.proxies import find_proxies
from whytree.core.analysis.fairness.tracing import GapTracer
from whytree.core.analysis.monitoring.drift import drift_baseline, typical_row
from whytree.core.kit.feedback import InputError
from whytree.core.models.routing import THRESHOLD
from whytree.core.policy.actions import ACTIONS
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, describe_column

SEX = Column("sex", "categorical", ("f", "m", "x"))
KINDS = [{}, {"classes": ("a", "b", "c")}, {"classes": ()}, {"classes": (), "linear": True}]


def explain_fairness(profile, model, leaves):
    return FairnessBlocks(profile, model).of([model.trees[0].region(leaves[0])], leaves[0])


def population(seed, rows=300, **kind):
    decider = random_model(seed, **kind)
    sex = np.random.default_rng(seed).choice([0, 1, 2, np.nan], rows, p=[0.5, 0.45, 0.01, 0.04])
    return decider, encode(decider, applicants(decider, seed, rows)), sex


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(5))
def test_the_parts_add_up_to_the_gap(seed, kind):
    decider, X, sex = population(seed, **kind)
    grouping = group_rows(SEX, sex)
    groupings, _ = with_intersections([grouping, group_rows(decider.columns[0], X[:, 0], [2, 99])], None)
    figures = audit(decider, X, np.arange(len(X)) % 2, groupings, AuditChoices(references={"sex": "m"}))
    json.dumps(asdict(figures), allow_nan=False)
    measure = actions_one_by_one(decider, X) == "approve" if decider.classes else decider.predict(X)
    for group, rows in zip(figures.attributes[0].groups, grouping.members(), strict=True):
        gap = pytest.approx(measure[rows].mean() - measure[sex == 1].mean(), abs=1e-9)
        assert group.gap == gap
        assert sum(part.gap for part in group.gap_by_split) == gap
        assert sum(part.gap for part in group.gap_by_feature) == gap
    assert [sum(group.count for group in each.groups) for each in figures.attributes] == [len(X)] * 3


def test_each_part_equals_its_definition_and_a_short_list_keeps_the_rest():
    decider, X, sex = population(3)
    tree, results = decider.model.tree, audited_rows(decider, X)
    through = np.array([np.isin(np.arange(tree.n_nodes), tree.walk(row)[0]) for row in X.tolist()])
    tracer = GapTracer(decider.model, X, results.measure)
    women, men = np.flatnonzero(sex == 0), np.flatnonzero(sex == 1)
    parts, _ = tracer.trace(Membership(women), Membership(men), 1000)
    assert len(parts) > 3
    for part in parts:
        rate = lambda node: results.favorable[through[:, node]].mean()  # noqa: E731
        reached = [child for child in tree.children(part.node) if through[:, child].any()]
        terms = [(through[women, c].mean() - through[men, c].mean()) * (rate(c) - rate(part.node)) for c in reached]
        assert part.gap == pytest.approx(sum(terms))
    short, _ = tracer.trace(Membership(women), Membership(men), 2)
    assert short[:2] == parts[:2] and short[2].node is None
    assert short[2].gap == pytest.approx(sum(part.gap for part in parts[2:]))


def test_a_classifier_with_no_favorable_label_is_refused():
    decider, X, sex = population(0, favorable=None)
    with pytest.raises(InputError, match="favorable set to 'bad' or 'good'"):
        audit(decider, X, None, [group_rows(SEX, sex)])


def planted(rows=6000):
    """A stump on `height`, which gives sex away. `band` does so too, but not in order, and `zip` is noise."""
    rng = np.random.default_rng(0)
    sex = rng.integers(0, 2, rows) * 1.0
    X = np.column_stack([rng.normal(sex), rng.normal(0, 1 + 3 * sex), rng.integers(0, 900, rows)])
    columns = [Column("height"), Column("band"), Column("zip", "categorical", tuple(map(str, range(900))))]
    decider = model_from(columns, X, X[:, 0] > 0.5, lambda _, depth: None if depth else (0, THRESHOLD, 0.5, -1))
    return decider, X, sex


def test_proxy_strength_is_a_held_out_auc():
    decider, X, sex = planted()
    found = {proxy.feature: proxy for proxy in find_proxies(decider.model, X, [group_rows(SEX, sex)])[0]}
    assert found["height"].strength == pytest.approx(roc_auc_score(sex, X[:, 0]), abs=0.01)
    assert found["band"].strength == pytest.approx(roc_auc_score(sex, np.abs(X[:, 1])), abs=0.01)
    assert found["zip"].strength == pytest.approx(0.5, abs=0.03)  # on its own rows it would score over 0.7
    assert {name: (proxy.is_proxy, proxy.used) for name, proxy in found.items()} == {
        "height": (True, True),
        "band": (True, False),
        "zip": (False, False),
    }


@pytest.mark.parametrize(
    ("counts", "shown"),
    [
        ([40, 10], [40, 10]),
        ([40, 1], [None, None]),
        ([40, 0], [None, None]),
        ([40, 3, 20], [40, None, None]),
        ([40, 1, 1, 20], [40, None, None, None]),
        ([40, 6, 7, 20], [40, None, None, 20]),
    ],
)
def test_a_small_group_in_a_leaf_is_hidden_and_cannot_be_found_by_subtraction(counts, shown):
    model = planted()[0].model
    leaves = model.tree.leaves.tolist()
    groups = [GroupProfile("race", str(at), 0.25, [count] * len(leaves)) for at, count in enumerate(counts)]
    block = explain_fairness(FairnessProfile(["race"], groups=groups), model, leaves[:1])
    assert [(each.count, each.share) for each in block.groups] == [(n, n and n / sum(counts)) for n in shown]


def test_the_profile_names_the_proxies_and_groups_of_a_leaf():
    decider, X, sex = planted()
    block = explain_fairness(
        fairness_profile(decider.model, X, [(SEX, sex), (decider.columns[0], X[:, 0])]), decider.model, [2]
    )
    assert block.protected_on_path == ["height"]
    assert [(proxy.feature, proxy.attribute) for proxy in block.proxies_on_path] == [("height", "sex")]
    women, in_leaf = block.groups[0], X[:, 0] > 0.5
    assert (women.group, women.count) == ("f", (sex[in_leaf] == 0).sum())
    assert (women.share, women.overall_share) == pytest.approx(((sex[in_leaf] == 0).mean(), (sex == 0).mean()))


def told(decider, X):
    """The action, and for a decline the class too; or the predicted number."""
    if not decider.classes:
        return decider.predict(X)
    actions = actions_one_by_one(decider, X)
    return np.where(actions == "decline", decider.predict(X).astype(str), actions)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("feature", [0, 2])
def test_direct_use_counts_what_trying_every_value_does(feature, kind):
    for seed in range(5):
        decider, X, _ = population(seed, **kind)
        values = np.unique(X[~np.isnan(X[:, feature]), feature])
        before, *tried = (
            told(decider, rows) for rows in [X, *(np.where(np.arange(5) == feature, value, X) for value in values)]
        )
        use = direct_use(decider, X, feature)
        assert use.changed == (np.array(tried) != before).any(axis=0).sum()
        if decider.classes:
            assert use.to_favorable == ((np.array(tried) == "approve").any(axis=0) & (before != "approve")).sum()


def test_the_age_check_agrees_with_trying_every_applicant():
    verdicts = []
    for seed in range(120):
        decider, X, _ = population(seed, rows=50, depth=3 + seed % 4)
        refer_from = 0.3 if seed % 2 else None
        decider = Decider(decider.model, replace(decider.policy, refer_from=refer_from))
        everyone = grid(decider, [[0, 1, 2, 3, 4], *domains(decider)[1:]])
        in_reach = decider.model.predict(everyone)[:, 1] >= (refer_from or 2)
        earned = np.where(decider.predict(everyone) == 1, 2, in_reach).reshape(5, -1)
        check = check_age(decider, 0, X, typical_row(decider, drift_baseline(decider, X)), older_from=3)
        assert check.holds == (earned[:3].max(axis=0) <= earned[3:].min(axis=0)).all(), seed
        taken = np.array([decider.actions(np.where(np.arange(5) == 0, age, X)) for age in range(5)])
        assert check.rows_affected == (0 if check.holds else (taken[:3].max(axis=0) > taken[3:].min(axis=0)).sum())
        verdicts.append(check.holds)
        if example := check.counterexample:
            rows = encode(
                decider, [[side.age, *example.features.values()] for side in (example.younger, example.older)]
            )
            assert example.younger.age < 3 <= example.older.age
            assert ACTIONS.index(example.younger.action) > ACTIONS.index(example.older.action)
            assert refer_from or decider.predict(rows).tolist() == [1, 0]
            assert decider.model.tree.apply(rows).tolist() == [example.younger.leaf, example.older.leaf]
    assert 20 < sum(verdicts) < 100


@pytest.mark.parametrize(("favorable", "holds"), [(1, True), (0, False)])
def test_favoring_the_older_passes_the_age_check(favorable, holds):
    decider = stump(describe_column("age", "numeric", np.array([20.0, 80.0])), 61.5, favorable=favorable)
    check = check_age(decider, 0, np.array([[40.0]]), [40.0])
    assert check.holds == holds
    assert holds or (check.counterexample.younger.age, check.counterexample.older.age) == (61, 62)
