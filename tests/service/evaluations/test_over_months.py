"""Eight months of recorded decisions, with revisions, reviews, a downturn, and loans too young to have an outcome."""

import io
import os
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.client import decide, finish, ok, report_outcomes, train, upload
from tests.processes import Server, run_command
from tests.service.random_versions import revised
from tests.service.web.console.pages import Page
from whytree.service.demo import synthetic_loans

pytestmark = pytest.mark.slow

MONTHS = [f"2025-{month:02}" for month in range(1, 9)]
A_MONTH = 600
REVISIONS = {"2025-03": {"notice": {"closing": "Ask us."}}, "2025-06": {"cutoff": 0.75}}
DOWNTURN, YOUNG = "2025-05", "2025-08"
# Python runs this in the server and in each of its children. It sets the log's clock back by the seconds in a file.
SITECUSTOMIZE = """
import pathlib, time
behind, real = pathlib.Path(__file__).with_name("clock"), time.time_ns
time.time_ns = lambda: real() - int(behind.read_text()) * 10**9
"""


def test_monitoring_follows_a_model_through_months_of_decisions(database_url, tmp_path):
    behind = tmp_path / "clock"

    def go_to(day):
        seconds = (datetime.now(UTC) - datetime.fromisoformat(f"{day}T12:00Z")).total_seconds()
        (tmp_path / "next").write_text(str(int(seconds)))
        (tmp_path / "next").replace(behind)

    go_to("2025-01-01")
    server = Server(database_url, tmp_path)
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    server.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with server:
        api, rng = server.client, np.random.default_rng(0)
        policy = {"favorable": "repaid", "protected": ["sex"], "cutoff": 0.55, "refer_from": 0.35}
        version = train(api, upload(api, synthetic_loans(6000)), "status", "loans", tune={"max_leaves": 16}, **policy)
        book = pd.read_csv(io.BytesIO(synthetic_loans(A_MONTH * len(MONTHS), seed=7)), dtype=str, keep_default_na=False)
        book["month"] = np.repeat(MONTHS, A_MONTH)
        book.loc[(book.month >= DOWNTURN) & (rng.random(len(book)) < 0.25), "status"] = "defaulted"

        answers = []
        for month, rows in book.groupby("month"):
            go_to(f"{month}-10")
            if month in REVISIONS:
                version = revised(api, version, promote=True, **REVISIONS[month])
            sent = rows.drop(columns=["status", "month"]).assign(sent_on=f"{month}-09")
            answers.append(decide(api, "loans", sent).set_index(sent.index))
        answers = pd.concat(answers)

        # From February, people approve half the referrals. That is no change in the applicants.
        granted = answers.index[(answers.action == "refer") & book.month.between("2025-02", "2025-04")][::2]
        for id in answers.decision_id[granted]:
            ok(api.post(f"/decisions/{id}/review", json={"favorable": True, "reason": "Known to us"}))
        booked = (answers.action == "approve") | answers.index.isin(granted)
        known = booked & ((book.month < YOUNG) | (book.status == "defaulted"))
        report_outcomes(api, answers[known], book.status)

        def evaluate(period, **by):
            asked = {"model": "loans", "decisions": period, "by": {"every": "month", **by}}
            return ok(api.get(f"/evaluations/{finish(api, '/evaluations', asked)['evaluation']}"))

        calm = evaluate({"to": "2025-04-30"})
        assert calm["findings"] == [] and calm["reviews"]["approved"] == len(granted) > 100
        assert "young_outcomes" not in [warning["code"] for warning in calm["warnings"]]

        found = evaluate({})
        assert [period["period"] for period in found["periods"]] == MONTHS
        for period in found["periods"]:
            own, actions = known & (book.month == period["period"]), answers.action[book.month == period["period"]]
            assert (period["count"], period["outcome_count"]) == (A_MONTH, own.sum())
            assert period["referral_rate"] == pytest.approx((actions == "refer").mean())
            if period["period"] < YOUNG:
                area = roc_auc_score(book.status[own] == "repaid", answers.probabilities[own].str["repaid"])
                assert period["auc"] == pytest.approx(area)
        spans = [(each["version"], each["decisions"], each["same_policy"]) for each in found["population"]["versions"]]
        assert spans == [(1, 2 * A_MONTH, False), (2, 3 * A_MONTH, False), (3, 3 * A_MONTH, True)]
        warnings = {warning["code"]: warning["message"] for warning in found["warnings"]}
        assert warnings.keys() == {"policy_changed", "selected_outcomes", "young_outcomes"}
        assert YOUNG in warnings["young_outcomes"]
        assert "on 2025-06-10" in warnings["policy_changed"] and "75%, and was 55%" in warnings["policy_changed"]
        fewer = next(finding for finding in found["findings"] if finding["code"] == "favorable_rate")
        assert fewer["title"].endswith("since 2025-06") and "The policy changed" in fewer["points"][1]
        assert warnings["policy_changed"] in Page(api.get(f"/evaluations/{found['id']}/report")).text

        aged = evaluate({"to": "2025-07-31"}, column="sent_on")
        title = f"Across the whole book, outcomes are worse than the model states since {DOWNTURN}"
        assert [finding["title"] for finding in aged["findings"] if finding["code"] == "calibration"] == [title]
        assert ok(api.get("/models/loans/versions/3/drift"))["population"]["rows"] == len(book)
    assert run_command(database_url, "verify").returncode == 0
