"""The cutoff that the automatic search takes when nobody gives one."""

import numpy as np
import pandas as pd
import pytest

from tests.client import decide, ok, train, upload

SEARCHES = {"tree": {"max_leaves": 8, "folds": 2}, "scorecard": {"max_splits": 8, "folds": 2, "safeguards": False}}
SMALL_LOANS = {"name": "small", "action": "decline", "when": [{"feature": "amount", "operator": "<", "operand": 30}]}


@pytest.fixture(scope="module")
def book(api):
    """About a sixth go bad, and hardly anyone is likelier to than not. Bad loans weigh double."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"score": random.integers(0, 100, 900), "amount": random.integers(0, 100, 900)})
    is_bad = random.random(900) < 0.45 * (1 - frame.score / 100) ** 2
    frame = frame.assign(status=np.where(is_bad, "bad", "good"), weight=1 + is_bad)
    return upload(api, frame.to_csv(index=False).encode()), frame


def trained(api, book, family="tree", **options):
    usual = {"favorable": "good", "features": ["score", "amount"], "test_fraction": 0, "tune": SEARCHES[family]}
    return train(api, book[0], "status", family=family, **usual | options)


@pytest.mark.parametrize(("family", "weight"), [("tree", None), ("scorecard", "weight")])
def test_no_other_cutoff_approves_a_share_nearer_to_the_favorable_one(api, book, family, weight):
    frame = book[1]
    version = trained(api, book, family, weight=weight)
    answers = decide(api, f"{version['model']}@1", frame[["score", "amount"]], record=False)
    chance = np.array([each["good"] for each in answers.probabilities])
    weights = weight and frame[weight]
    favorable = np.average(frame.status == "good", weights=weights)
    distances = [abs(np.average(chance >= cutoff, weights=weights) - favorable) for cutoff in set(chance)]
    approved = np.average(answers.action == "approve", weights=weights)
    assert abs(approved - favorable) == pytest.approx(min(distances))
    assert version["default_cutoff"] and 0.5 < approved < 0.95


def test_rules_a_band_and_a_revision_leave_it_alone(api, book):
    plain = trained(api, book)
    ruled = trained(api, book, rules=[SMALL_LOANS], refer_from=0.99)
    assert ruled["cutoff"] == plain["cutoff"] and ruled["favorable_rate"] < plain["favorable_rate"]
    assert "empty_refer_band" in [warning["code"] for warning in ruled["warnings"]]

    versions = f"/models/{plain['model']}/versions"
    ok(api.post(f"{versions}/1/revise", json={"refer_from": 0.55}), 201)
    ok(api.post(f"{versions}/1/revise", json={"cutoff": 0.6}), 201)
    kept, moved = (ok(api.get(f"{versions}/{number}")) for number in (2, 3))
    assert (kept["cutoff"], kept["default_cutoff"]) == (plain["cutoff"], True)
    assert (moved["cutoff"], moved["default_cutoff"]) == (0.6, False)


def test_a_grid_keeps_a_half(api, book):
    version = trained(api, book, tune={"grid": {"max_depth": [2]}, "folds": 2})
    assert (version["cutoff"], version["default_cutoff"]) == (0.5, False)
