"""The loan desk in examples/desk, run against a real server with keys."""

import json
import os
import runpy
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from tests.client import finish, ok, refused, upload
from tests.processes import run_command

EXAMPLE = Path(__file__).parents[2] / "examples" / "desk"
POLICY = json.loads((EXAMPLE / "policy.json").read_text())
TERMS = {grade["name"]: grade["terms"] for grade in POLICY["grades"]}
STRONG = {
    "loan_amnt": 5000,
    "term": "36 months",
    "emp_length": "10+ years",
    "home_ownership": "MORTGAGE",
    "annual_inc": 120000,
    "delinq_2yrs": 0,
    "inq_last_6mths": 0,
    "open_acc": 8,
    "pub_rec": 0,
    "revol_bal": 4000,
    "revol_util": 10,
    "total_acc": 20,
    "fraud_flag": "no",
}


def synthetic_loans(rows=2000):
    """A file with Lending Club's columns, in which a low income and a high use of credit are the risks."""
    random = np.random.default_rng(0)
    income, used = random.integers(20, 150, rows) * 1000, random.integers(0, 100, rows)
    repaid = random.random(rows) < 1 / (1 + np.exp(-(2.2 + income / 60000 - used / 30)))
    columns = {
        "loan_amnt": random.integers(10, 300, rows) * 100,
        "term": random.choice(["36 months", "60 months"], rows),
        "emp_length": random.choice(["< 1 year", "5 years", "10+ years"], rows),
        "home_ownership": random.choice(["RENT", "OWN", "MORTGAGE"], rows),
        "annual_inc": income,
        "verification_status": random.choice(["Verified", "Not Verified"], rows),
        "zip_code": random.choice(["860xx", "309xx"], rows),
        "addr_state": random.choice(["AZ", "GA"], rows),
        "delinq_2yrs": random.poisson(0.2, rows),
        "inq_last_6mths": random.poisson(1, rows),
        "open_acc": random.integers(2, 15, rows),
        "pub_rec": random.poisson(0.1, rows),
        "revol_bal": random.integers(0, 40000, rows),
        "revol_util": [f"{share}%" for share in used],
        "total_acc": random.integers(15, 40, rows),
        "loan_status": np.where(repaid, "Fully Paid", "Charged Off"),
    }
    return pd.DataFrame(columns).to_csv(index=False).encode()


class Crash(Exception):
    """The death of the desk's process."""


def lose_next_answer(client, error):
    """Let the server deal with the next request, and raise `error` in place of its answer."""

    def lose(response):
        client.event_hooks["response"].clear()
        assert response.status_code == 200
        raise error

    client.event_hooks["response"].append(lose)


@pytest.fixture
def check_desk(start_server, sqlite_url, tmp_path):
    """Trains the example's policy on a file, and takes the desk through a day's work."""
    keys = {}
    for role in ("admin", "scorer", "reviewer"):
        made = run_command(sqlite_url, "keys", "create", "--name", role, "--role", role)
        assert made.returncode == 0, made.stderr
        keys[role] = made.stdout.strip()
    server = start_server(sqlite_url)
    book = tmp_path / "desk.db"

    def command(*arguments):
        env = os.environ | {"WHYTREE_URL": server.url, "DESK_KEY": keys["scorer"], "DESK_BOOK": str(book)}
        words = [sys.executable, EXAMPLE / "desk.py", *arguments]
        done = subprocess.run(words, env=env | {"no_proxy": "*"}, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def check(loans):
        finish(admin, "/train", POLICY | {"dataset": upload(admin, loans)["id"]})
        desk = runpy.run_path(str(EXAMPLE / "desk.py"))["Desk"](scorer, book)
        stack.callback(desk.book.close)
        check_offers_and_refusals(desk, reviewer, command, tmp_path)
        check_referrals(desk, reviewer, command)
        check_retries(desk, reviewer, command)

    with ExitStack() as stack:
        admin, scorer, reviewer = (
            stack.enter_context(
                httpx.Client(
                    base_url=server.url, headers={"Authorization": f"Bearer {key}"}, timeout=330, trust_env=False
                )
            )
            for key in keys.values()
        )
        yield check


def review(reviewer, decision_id, favorable, **more):
    body = {"favorable": favorable, "reason": "We checked your documents", **more}
    return reviewer.post(f"/decisions/{decision_id}/review", json=body)


def decisions(desk, reference):
    return ok(desk.api.get("/decisions", params={"reference": reference}))["items"]


def offer(outcome):
    return outcome["status"], outcome["grade"], outcome["terms"]


def check_offers_and_refusals(desk, reviewer, command, folder):
    file = folder / "application.json"
    file.write_text(json.dumps({"reference": "strong", "applicant_id": "A-1", "features": STRONG}))
    assert offer(json.loads(command("apply", file))) == ("approve", "A", TERMS["A"])

    assert desk.apply("at the cap", "A-2", STRONG | {"loan_amnt": 24000, "annual_inc": 60000})["status"] == "approve"
    over = desk.apply("over the cap", "A-2", STRONG | {"loan_amnt": 24001, "annual_inc": 60000})
    assert offer(over) == ("decline", None, None)
    assert "more than 40% of your yearly income" in command("notice", "over the cap")

    fraud = desk.apply("fraud", "A-3", STRONG | {"fraud_flag": "yes"})
    assert refused(review(reviewer, fraud["decision_id"], True), 409)["code"] == "not_overridable"
    assert desk.follow() == 0
    assert offer(desk.outcome("fraud")) == ("decline", None, None)
    assert "We could not verify your details" in desk.notice("fraud")

    misspelt = desk.apply("misspelt", "A-4", STRONG | {"fraud_flag": "Y"})
    assert misspelt["status"] == "invalid" and "fraud_flag" in misspelt["problem"]
    assert desk.apply("misspelt", "A-4", STRONG | {"fraud_flag": "yes"})["status"] == "decline"


def check_referrals(desk, reviewer, command):
    referred = desk.apply("referred", "A-5", STRONG | {"fraud_flag": None})
    assert offer(referred) == ("refer", None, None)
    ok(review(reviewer, referred["decision_id"], True))
    lose_next_answer(desk.api, Crash())
    with pytest.raises(Crash):
        desk.follow()
    assert desk.outcome("referred")["status"] == "refer"

    command("follow", "--once")
    assert offer(json.loads(command("show", "referred"))) == ("approve", "A", TERMS["A"])
    assert desk.follow() == 0, "the other process kept its cursor"

    first = ok(reviewer.get(f"/decisions/{referred['decision_id']}"))["review"]["reviewed_at"]
    ok(review(reviewer, referred["decision_id"], False, replaces=first))
    assert desk.follow() == 1
    assert offer(desk.outcome("referred")) == ("decline", None, None)
    assert "We checked your documents" in desk.notice("referred")


def check_retries(desk, reviewer, command):
    lose_next_answer(desk.api, httpx.ReadTimeout("The answer was lost."))
    retried = desk.apply("timeout", "A-6", STRONG)
    assert desk.apply("timeout", "A-6", STRONG) == retried
    assert [item["decision_id"] for item in decisions(desk, "timeout")] == [retried["decision_id"]]
    with pytest.raises(ValueError, match="another application"):
        desk.apply("timeout", "A-6", STRONG | {"loan_amnt": 6000})

    lose_next_answer(desk.api, Crash())
    with pytest.raises(Crash):
        desk.apply("crash", "A-7", STRONG | {"fraud_flag": None})
    assert desk.outcome("crash")["status"] == "unsent"
    (recorded,) = decisions(desk, "crash")
    ok(review(reviewer, recorded["decision_id"], True))
    command("follow", "--once")
    assert offer(desk.outcome("crash")) == ("approve", "A", TERMS["A"])
    assert [item["decision_id"] for item in decisions(desk, "crash")] == [desk.outcome("crash")["decision_id"]]


def test_the_desk_runs_on_synthetic_loans(check_desk):
    check_desk(synthetic_loans())


def test_the_desk_runs_on_lending_club_loans(public_data, request):
    loans = public_data("lendingclub_3a_subset.csv")
    request.getfixturevalue("check_desk")(loans)
