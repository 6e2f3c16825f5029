"""An explanation stays in the server while its search is light, and is the same wherever it is finished."""

import pytest

from tests.core.policy.test_rules import GUIDANCE, rows_for, ruled
from whytree.core.analysis.explain.explainer import Explainer
from whytree.service.answers import workload
from whytree.service.answers.workload import WatchedEffort
from whytree.service.kit.http.heavy import TooHeavy
from whytree.service.kit.restarting import Attempt, current_attempt


def test_a_search_is_handed_over_only_once_it_has_proved_heavy(monkeypatch):
    decider = ruled(2)
    explainer = Explainer(decider, guidance=GUIDANCE)
    row = next(row for row in rows_for(decider, 2, 20) if explainer.explain(row).counterfactuals)
    expected = explainer.explain(row)

    def explain(attempt):
        token = current_attempt.set(attempt)
        try:
            return explainer.explained(explainer.follow(row), WatchedEffort())
        finally:
            current_attempt.reset(token)

    assert explain(Attempt(has_body=True)) == expected
    monkeypatch.setattr(workload, "LIGHT_WORK", 1)
    with pytest.raises(TooHeavy):
        explain(Attempt(has_body=True))
    assert explain(None) == expected  # as in a helper
