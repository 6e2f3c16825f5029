"""What is said when a search reaches its bound on work, and that small policies never do."""

import numpy as np
import pytest

from tests.core.policy.test_rules import GUIDANCE, LIEN_VALUES, rows_for, ruled
from tests.core.random_models import domains, grid
from whytree.core.analysis.explain import bounds
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.wording import Wording
from whytree.core.models.effort import Effort

CARDS = range(2, 20, 3)


def explained(decider, rows, method=3):
    explainer = Explainer(decider, wording=Wording(method=method), guidance=GUIDANCE)
    return list(map(explainer.explain, rows))


@pytest.mark.parametrize("most_work", [1, 60, 250])
def test_a_search_that_is_cut_short_says_nothing_untrue(most_work, monkeypatch):
    n_unadvised = 0
    for seed in range(15):
        decider = ruled(seed)
        rows = rows_for(decider, seed, 12)
        names = [column.name for column in decider.columns]
        in_full = explained(decider, rows)
        with monkeypatch.context() as patch:
            patch.setattr(bounds, "MOST_WORK", most_work)
            cut_short = explained(decider, rows)
        for row, said, whole in zip(rows, cut_short, in_full, strict=True):
            for advice in said.counterfactuals:
                changed = [advice.changes.get(*pair) for pair in zip(names, row, strict=True)]
                assert Explainer(decider).decide(changed).action == "approve"
            if whole.counterfactuals and not said.counterfactuals:
                n_unadvised += 1
                assert said.counterfactuals_note == Wording().search_cut_short
    assert n_unadvised


@pytest.mark.parametrize("seed", CARDS)
def test_a_scorecards_factors_stay_complete(seed, monkeypatch):
    decider = ruled(seed)
    rows = rows_for(decider, seed, 20)
    names = [column.name for column in decider.columns]
    axes = [*domains(decider), LIEN_VALUES]
    axes[4] = [*axes[4], "2022-01-08T18:00:00"]  # between a model's threshold at noon and a rule's at midnight
    approved = (decider.predict(grid(decider, axes)) == 1).reshape(list(map(len, axes)))
    for most_work in (1, 60, 250):
        monkeypatch.setattr(bounds, "MOST_WORK", most_work)
        for row, said in zip(rows, explained(decider, rows), strict=True):
            free = {name for factor in said.adverse_factors for name in factor.features}
            columns = zip(names, axes, row, strict=True)
            within = tuple(np.s_[:] if name in free else axis.index(value) for name, axis, value in columns)
            assert approved[within].any() == approved.any()


def test_small_policies_stay_far_from_the_bound():
    for seed in range(15):
        decider = ruled(seed)
        explainer = Explainer(decider, guidance=GUIDANCE)
        for row in rows_for(decider, seed, 12):
            effort = Effort(10 * bounds.MOST_WORK)
            explainer.explained(explainer.follow(row), effort)
            assert 10 * bounds.MOST_WORK - effort.left < bounds.MOST_WORK / 10


def test_released_methods_have_no_bound_on_work(monkeypatch):
    decider = ruled(2)
    rows = rows_for(decider, 2, 20)
    in_full = explained(decider, rows, method=2)
    assert any(said.counterfactuals for said in in_full)
    monkeypatch.setattr(bounds, "MOST_WORK", 1)
    assert explained(decider, rows, method=2) == in_full
