"""A model under control: who may change what is live, what they are shown, and what the log keeps of it."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import text

from tests.client import finish, new_name, ok, refused, upload
from tests.processes import run_command, wait_until
from whytree.service.demo import synthetic_loans
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.ledger.verification.verify import verify_log

pytestmark = pytest.mark.slow

FEATURES = EXAMPLE_FEATURES | {"sex": "female", "age": 40}


def answer(client, proposal, verb="approve", reason="As minuted"):
    return client.post(f"/promotions/{proposal['id']}/{verb}", json={"reason": reason})


def code(response, status):
    return refused(response, status)["code"]


def roll_back(client, name, version, **more):
    return client.put(f"/models/{name}/aliases/production", json={"version": version, **more})


def test_the_last_of_enough_other_people_promotes(bank):
    name = bank.model(approvals=2)
    proposal = bank.propose(name)
    assert (proposal["status"], proposal["approvals_needed"], proposal["previous_version"]) == ("waiting", 2, 1)
    refused(answer(bank.modeller2, proposal), 403)
    refused(answer(bank.approver, proposal, reason=" "), 422, "reason")
    assert ok(answer(bank.approver, proposal))["status"] == "waiting"
    assert code(answer(bank.approver, proposal), 409) == "already_approved"
    successor = bank.client(new_name(), "approver", replaces="approver")
    assert code(answer(successor, proposal), 409) == "already_approved"
    assert bank.live(name) == 1
    done = ok(answer(bank.admin, proposal, reason="Seconded"))
    assert (done["status"], [each["by"] for each in done["approvals"]]) == ("approved", ["approver", "admin"])
    assert bank.live(name) == 2
    assert code(answer(bank.approver2, proposal), 409) == "promotion_ended"
    assert ok(bank.auditor.get(f"/models/{name}"))["history"][0]["reason"] == "Seconded"


def test_nobody_approves_what_they_made_or_proposed_however_it_was_passed_on(bank):
    name = bank.model()
    own = bank.revise(bank.admin, name, cutoff=0.3)
    revised_by_another = bank.revise(bank.modeller, name, own, notice={"closing": "Yours"})
    file = bank.modeller.get(f"/models/{name}/versions/{own}/export").content
    imported_by_another = ok(bank.modeller.post(f"/models/{name}/import", content=file), 201)["version"]
    second_key = bank.client(new_name(), "approver", replaces="admin")
    proposals = [bank.propose(name, number) for number in (own, revised_by_another, imported_by_another)]
    for proposal in [*proposals, bank.propose(name, 2, bank.admin)]:
        for client in (bank.admin, second_key):
            assert {code(answer(client, proposal, verb), 403) for verb in ("approve", "reject")} == {"same_person"}
    assert proposals[1]["made_by"] == ["modeller", "admin"]
    assert ok(answer(bank.admin2, proposals[1]))["status"] == "approved"


def test_a_proposal_ends_when_it_is_rejected_or_withdrawn_or_production_moves(bank):
    name = bank.model()
    rejected = bank.propose(name)
    assert code(bank.modeller.post(f"/models/{name}/promotions", json={"version": 2, "reason": "Again"}), 409)
    assert ok(answer(bank.approver, rejected, "reject", "Too tight"))["ended"]["reason"] == "Too tight"
    withdrawn = bank.propose(name)
    refused(answer(bank.modeller2, withdrawn, "withdraw"), 403)
    ok(answer(bank.modeller, withdrawn, "withdraw"))
    assert {code(answer(bank.approver2, each), 409) for each in (rejected, withdrawn)} == {"promotion_ended"}
    overtaken = bank.propose(name)
    ok(answer(bank.approver, bank.propose(name, bank.revise(bank.modeller, name, cutoff=0.7))))
    ok(roll_back(bank.approver, name, 1, reason="Back where it was"))
    assert code(answer(bank.approver, overtaken), 409) == "production_moved"

    pages = [ok(bank.auditor.get("/promotions", params={"model": name, "limit": 3}))]
    pages.append(ok(bank.auditor.get("/promotions", params={"model": name, "cursor": pages[0]["next"]})))
    statuses = [each["status"] for page in pages for each in page["items"]]
    assert statuses == ["approved", "outdated", "withdrawn", "rejected"]
    assert ok(bank.auditor.get("/promotions", params={"model": name, "status": "waiting"}))["items"] == []


def test_a_rollback_takes_one_approver_a_reason_and_a_version_that_was_cleared(bank):
    name = bank.model()
    assert {code(roll_back(each, name, 2, reason="Now"), 409) for each in (bank.admin, bank.approver)} == {
        "approval_needed"
    }
    ok(answer(bank.approver, bank.propose(name)))
    bank.control(name, 3)
    assert code(roll_back(bank.approver, name, 1), 422) == "reason_needed"
    refused(roll_back(bank.modeller, name, 1, reason="Mine"), 403)
    refused(bank.approver.put(f"/models/{name}/aliases/challenger", json={"version": 1}), 403)
    assert ok(roll_back(bank.approver, name, 1, reason="Arrears doubled"))["reason"] == "Arrears doubled"
    assert bank.live(name) == 1
    ok(roll_back(bank.admin, name, 2, reason="A false alarm"))
    history = ok(bank.auditor.get(f"/models/{name}/control"))
    actions = ["control_set", "proposed", "approved", "promoted", "control_set", "rolled_back", "rolled_back"]
    assert [step["action"] for step in reversed(history["steps"])] == actions
    assert (history["approvals"], history["rollback_versions"]) == (3, [1, 2])


def test_without_control_a_modeller_never_promotes_and_an_approver_only_goes_back(bank):
    name = bank.train(bank.modeller)
    assert bank.live(name) is None
    training = {"model": name, "dataset": bank.dataset["id"], "target": "status", "promote": True}
    refused(bank.modeller.post("/train", json=training), 403, "Only an admin")
    refused(bank.modeller.post(f"/models/{name}/versions/1/revise", json={"promote": True}), 403)
    refused(roll_back(bank.approver, name, 1), 403)
    first = bank.propose(name, 1)
    assert (first["comparison"], first["previous_version"]) == (None, None)
    auc = ok(bank.auditor.get(f"/models/{name}/versions/1"))["metrics"]["test"]["auc"]
    assert f"On 300 test rows its AUC is {auc:.3f}." in first["model_changes"]
    ok(answer(bank.approver, first))
    assert bank.revise(bank.admin, name, promote=True) == bank.live(name) == 2
    ok(roll_back(bank.approver, name, 1))


def test_a_proposal_keeps_what_was_shown(bank):
    name = bank.model()
    bank.train(bank.modeller, name, depth=4, cutoff=0.7)
    audit = finish(bank.auditor, "/audits", {"model": f"{name}@3"})["audit"]
    readiness = ok(bank.approver.get(f"/models/{name}/versions/3/readiness"))
    comparison = ok(bank.approver.post("/comparisons", json={"baseline": name, "candidate": f"{name}@3"}))
    proposal = bank.propose(name, 3)
    assert (proposal["readiness"], proposal["comparison"]) == (readiness, comparison)
    assert (proposal["audit"]["id"], proposal["evaluation"]) == (audit, None)
    assert [each["part"] for each in proposal["policy_changes"]] == ["cutoff"]
    versions = [ok(bank.approver.get(f"/models/{name}/versions/{number}")) for number in (1, 3)]
    was, now = ({feature for feature, share in each["importances"].items() if share} for each in versions)
    (added,) = (each for each in proposal["model_changes"] if each.startswith("The score now depends on"))
    assert set(added.split("'")[1::2]) == now - was
    finish(bank.auditor, "/evaluations", {"model": f"{name}@3"})
    assert ok(bank.approver.get(f"/models/{name}/versions/3/readiness")) != readiness
    assert ok(bank.approver.get(f"/promotions/{proposal['id']}")) == proposal


def test_a_version_that_productions_rows_cannot_test_is_compared_on_its_own(bank):
    name = bank.model()
    lines = synthetic_loans(600, seed=3).decode().splitlines()
    wider = upload(
        bank.modeller, "\n".join(f"{line},{at % 7 if at else 'cards'}" for at, line in enumerate(lines)).encode()
    )
    body = {
        "model": name,
        "dataset": wider["id"],
        "target": "status",
        "favorable": "repaid",
        "params": {"max_depth": 2},
    }
    proposal = bank.propose(name, finish(bank.modeller, "/train", body)["version"])
    assert proposal["comparison"]["population"]["dataset"] == wider["id"]


def test_only_production_decides_on_the_record_and_a_retry_gets_its_first_answer(bank):
    name = bank.model()

    def ask(model, key=None, **more):
        headers = {"Idempotency-Key": key} if key else {}
        return bank.scorer.post("/predict", json={"model": model, "features": FEATURES, **more}, headers=headers)

    before = ok(ask(f"{name}@1", key=name))
    assert code(ask(f"{name}@2"), 403) == "not_in_production"
    assert ok(ask(f"{name}@2", record=False))["decision_id"] is None
    proposal = ok(answer(bank.approver, bank.propose(name)))
    after = ok(ask(f"{name}@2"))
    assert code(ask(f"{name}@1"), 403) == "not_in_production"
    assert ok(ask(f"{name}@1", key=name)) == before
    ok(roll_back(bank.approver2, name, 1, reason="Arrears doubled"))
    rolled_back = ok(ask(name))

    def sign_off(decision, client=bank.auditor):
        return ok(client.get(f"/decisions/{decision['decision_id']}"))["sign_off"]

    assert (sign_off(before)["approvals"], sign_off(before)["rollback"]) == ([], None)
    assert sign_off(before)["control_began"] is not None
    assert (sign_off(after)["promotion"], sign_off(after)["approvals"]) == (proposal["id"], proposal["approvals"])
    assert sign_off(after)["proposal"]["by"] == "modeller"
    assert sign_off(rolled_back)["rollback"]["by"] == "approver2"
    assert sign_off(after, bank.scorer) is None


def test_jobs_that_were_queued_before_control_began_do_not_get_round_it(bank, start_server, sqlite_url):
    file = bank.admin.get(f"/models/{bank.model()}/versions/1/export").content
    idle = start_server(sqlite_url, "--no-worker").client
    for _ in range(2):
        ok(idle.post("/models/loans/import", content=file), 201)
    dataset = upload(idle, synthetic_loans(300))["id"]
    training = {"model": "loans", "dataset": dataset, "target": "status", "params": {"max_depth": 1}, "promote": True}
    scoring = {"model": "loans@2", "dataset": dataset, "record": True, "applicant_id_column": "income"}
    jobs = [
        ok(idle.post(route, json=body), 202)["id"] for route, body in (("/train", training), ("/scorings", scoring))
    ]
    done = run_command(sqlite_url, "control", "--model", "loans", "--approvals", "1")
    assert "is under control" in done.stdout and "nobody can approve" in done.stderr
    assert "no model 'lons'" in run_command(sqlite_url, "control", "--model", "lons", "--approvals", "1").stderr

    api = start_server(sqlite_url).client
    wait_until(lambda: all(ok(api.get(f"/jobs/{id}"))["ended_at"] for id in jobs), "the jobs")
    trained, scored = (ok(api.get(f"/jobs/{id}")) for id in jobs)
    assert trained["result"]["version"] == 3 and "approval_needed" in str(trained["result"]["warnings"])
    assert scored["error"]["code"] == "not_in_production"
    assert ok(api.get("/models/loans"))["aliases"] == {"production": 1}
    assert ok(api.get("/decisions"))["items"] == []
    run_command(sqlite_url, "control", "--model", "loans", "--approvals", "0")
    ok(roll_back(api, "loans", 3))


def test_approvals_at_once_on_two_servers_promote_once(own_bank, start_server):
    bank = own_bank
    other = start_server(bank.server.database_url, "--no-worker")
    clients = [bank.approver, bank.at(other, "approver2")]
    name = bank.model()
    for client in clients:  # which starts their helpers
        ok(client.get("/promotions"))

    def together(proposals):
        barrier = Barrier(2)

        def approve(client, proposal):
            barrier.wait()
            return answer(client, proposal).status_code

        with ThreadPoolExecutor(2) as pool:
            return sorted(pool.map(approve, clients, proposals))

    def new_proposal():
        return bank.propose(name, bank.revise(bank.modeller, name))

    for _ in range(2):
        assert together([new_proposal()] * 2) == [200, 409]
        assert together([new_proposal(), new_proposal()]) == [200, 409]
    bank.control(name, 2)
    last = new_proposal()
    assert together([last] * 2) == [200, 200]
    assert bank.live(name) == last["version"]
    assert len(ok(bank.auditor.get(f"/models/{name}"))["history"]) == 1 + 5
    assert ok(bank.auditor.get("/decisions/verify"))["valid"]

    def problems_after(change, undo):
        with bank.ctx.db.write() as connection:
            connection.execute(text(change))
        found = {problem.code for problem in verify_log(bank.ctx).problems}
        with bank.ctx.db.write() as connection:
            connection.execute(text(undo))
        return found

    renamed = "UPDATE decision_blocks SET note = replace(note, '\"{}\"', '\"{}\"') WHERE kind = 'control'".format
    moved = "UPDATE promotion_evidence SET id = {}".format
    assert problems_after(renamed("approver2", "nobody"), renamed("nobody", "approver2")) == {"block_edited"}
    assert problems_after("UPDATE models SET approvals = 0", "UPDATE models SET approvals = 2") == {"control_altered"}
    live = "UPDATE aliases SET version = {}".format
    assert problems_after(live(2), live(last["version"])) == {"control_altered"}
    assert problems_after(moved("id || 'x'"), moved("substr(id, 1, 32)")) == {"evidence_altered"}
    with bank.ctx.db.write() as connection:
        connection.execute(text("UPDATE promotion_evidence SET document = :other"), {"other": b"{}"})
    assert code(bank.auditor.get(f"/promotions/{last['id']}"), 409) == "record_altered"
