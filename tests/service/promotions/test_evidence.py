"""What approvers are told, however the proposer would have it look, and what is kept of what they signed."""

import re
import subprocess
import sys

import pytest
from sqlalchemy import select, update

from tests.client import finish, new_name, ok, train, upload
from tests.processes import run_command
from tests.service.promotions.test_control import FEATURES, answer, code, roll_back
from tests.service.promotions.test_pages import DECLINE_ALL, approved, buttons, compare, signed_in  # noqa: F401
from tests.service.web.console.conftest import visitor  # noqa: F401
from tests.service.web.console.pages import Page
from whytree.service.demo import synthetic_loans
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.access.keys import doubt_about_owner
from whytree.service.ledger.tables import promotion_evidence
from whytree.service.web.console.sign_on.people import Person

pytestmark = pytest.mark.slow


@pytest.fixture
def approver(signed_in):  # noqa: F811
    return signed_in("approver")


def shown(client, proposal):
    return Page(client.get(f"/console/promotions/{proposal['id']}")).text


def in_short(client, proposal):
    return shown(client, proposal).partition("In short")[2].partition("Approvals")[0]


def report_of(bank, name, number):
    """Gives the text of a version's validation report, as it is at each call."""
    id = finish(bank.auditor, "/evaluations", {"model": f"{name}@{number}"})["evaluation"]
    return lambda: Page(bank.auditor.get(f"/evaluations/{id}/report")).text


def test_a_version_keeps_its_past_and_a_rejection_takes_its_clearance_away(bank, approver):
    name = bank.model()
    report = report_of(bank, name, 2)
    first = {"id": approved(bank, name)}
    assert "made it production, in place of version 1. The reason on record: “As minuted”" in report()
    ok(roll_back(bank.approver2, name, 1, reason="Arrears doubled"))
    page = approver.get(compare(name, 2), params={"rows": "none"})
    assert "Roll back to version 2" in buttons(page)
    for text in (Page(page).text, shown(approver, first)):
        assert re.search(r"pulled from production in a rollback by approver2 at .{10,25}: Arrears doubled", text)
    assert "later pulled from production by approver2." in report()

    again = bank.propose(name)
    ok(answer(bank.approver, again, "reject", "Nothing has changed"))
    assert "After it was proposed" not in shown(approver, again)
    assert code(roll_back(bank.approver2, name, 2, reason="All the same"), 409) == "approval_needed"
    assert ok(bank.auditor.get(f"/models/{name}/control"))["rollback_versions"] == [1]
    assert "has no sign-off. It was rejected" in report() and "It was approved by" not in report()

    assert bank.propose(name, bank.revise(bank.modeller, name, cutoff=0.7))["setbacks"] == []
    copy = bank.propose(name, bank.revise(bank.modeller, name, 2))
    assert [(each["action"], each["version"], each["by"], each["reason"]) for each in copy["setbacks"]] == [
        ("rejected", 2, "approver", "Nothing has changed"),
        ("pulled", 2, "approver2", "Arrears doubled"),
    ]
    assert "Version 2, which decides alike, was rejected" in shown(approver, copy).partition("In short")[0]
    approved(bank, name)
    ok(roll_back(bank.approver, name, 1, reason="Once more"))
    ok(roll_back(bank.approver, name, 2, reason="A false alarm"))
    assert "pulled from production by approver, and then put back." in report()


def test_a_milder_audit_hides_no_concern(bank, approver):
    name = bank.train(bank.admin, depth=2, protected=["sex", "age"], bands={"age": [45]})
    young = {"name": "young", "action": "decline", "when": [{"feature": "age", "operator": "<", "operand": 45}]}
    number = bank.revise(bank.modeller, name, rules=[young])

    def audit(client, **settings):
        return finish(client, "/audits", {"model": f"{name}@{number}", **settings})["audit"]

    def concerns(code):
        readiness = ok(bank.auditor.get(f"/models/{name}/versions/{number}/readiness"))
        return [each for each in readiness["concerns"] if each["code"] == code]

    audit(bank.modeller, protected=["sex"])
    assert [each["features"] for each in concerns("not_audited")] == [["age"]]
    honest = audit(bank.auditor)
    found = [each["text"] for each in concerns("audit_concern") if each["feature"] == "age"]
    audit(bank.modeller, protected=["sex"], threshold=0.1)
    kept = [each["text"] for each in concerns("audit_concern") if each["feature"] == "age"]
    assert found and kept == [text.replace("the latest audit", "an earlier audit, by auditor") for text in found]
    assert concerns("not_audited") == []

    finish(bank.auditor, "/evaluations", {"model": f"{name}@1"})
    proposal = bank.propose(name, number)
    (earlier,) = proposal["earlier_audits"]
    assert earlier["id"] == honest and "disparity" in {each["code"] for each in earlier["findings"]}
    text = in_short(approver, proposal)
    for words in ("By modeller", "It left out age. Its threshold for a disparity is 0.1,", "By auditor"):
        assert words in text
    assert "It is of version 1, which has the same model" in text


def test_lowering_the_approvals_does_not_ease_a_proposal_that_waits(bank):
    name = bank.model(approvals=2)
    proposal = bank.propose(name)
    bank.control(name, 1)
    assert ok(answer(bank.approver, proposal))["approvals_needed"] == 2
    bank.control(name, 4)
    assert ok(answer(bank.approver2, proposal))["approvals_needed"] == 4
    bank.control(name, 1)
    assert ok(bank.auditor.get(f"/promotions/{proposal['id']}"))["approvals_needed"] == 3
    assert ok(answer(bank.admin2, proposal))["status"] == "approved"


def test_changed_wording_is_quoted_from_where_it_differs(bank):
    name = bank.train(bank.admin)

    def worded(client, text, **more):
        rules = [DECLINE_ALL | {"reason": f"{text} rule"}]
        notice = {"closing": f"{'Small print. ' * 100}{text}"}
        info = {"income": {"reason": text, "reason_code": text[0]}}
        return bank.revise(client, name, feature_info=info, rules=rules, notice=notice, **more)

    worded(bank.admin, "Old", promote=True)
    _, *changes, closing = bank.propose(name, worded(bank.modeller, "New"))["model_changes"]
    assert changes == [
        "The reason of 'income' is “New”, and was “Old”.",
        "The reason code of 'income' is “N”, and was “O”.",
        "The reason of the rule 'all' is “New rule”, and was “Old rule”.",
    ]
    assert re.fullmatch(r"The notice's closing text is “….{60}New”, and was “….{60}Old”\.", closing)


def test_an_edited_tables_points_are_shown_beside_the_old(bank):
    options = {"favorable": "repaid", "family": "scorecard", "tune": {"folds": 2, "max_splits": 8}}
    name = train(bank.admin, bank.dataset, "status", **options)["model"]
    for points in ([-9, 0, 12], [-30, 0, 15]):
        edit = {"tables": {"income": {"edges": [30_000, 60_000], "points": points}}, "reason": "By hand"}
        finish(bank.modeller, f"/models/{name}/versions/1/edit", edit)
    ok(roll_back(bank.admin, name, 2))
    first, *_ = (each for each in bank.propose(name, 3)["model_changes"] if each.startswith("The points"))
    assert "income" in first.lower() and re.findall(r"from (\S+) to (\S+)", first) == [("-9", "-30"), ("+12", "+15")]


def test_the_summary_has_the_worst_news(bank, approver):
    name = bank.train(bank.admin, depth=4)

    def graded(client, rate, **more):
        return bank.revise(client, name, grades=[{"name": "A", "from_probability": 0, "terms": {"apr": rate}}], **more)

    graded(bank.admin, 7.9, promote=True)
    few = upload(bank.modeller, b"\n".join(synthetic_loans(600, seed=5).splitlines()[:31]))
    body = {"version": graded(bank.modeller, 79), "dataset": few["id"], "reason": "A small change"}
    text = in_short(approver, ok(bank.modeller.post(f"/models/{name}/promotions", json=body), 201))
    assert "Mean apr From 7.9 to 79," in text and "only 30 rows" in text and "chosen by the proposer" in text

    weak = {"model": name, "dataset": bank.dataset["id"], "target": "status", "favorable": "repaid"}
    number = finish(bank.modeller, "/train", weak | {"features": ["home"], "params": {"max_depth": 1}})["version"]
    text = in_short(approver, bank.propose(name, number))
    assert "worse than production" in text and "Rows compared" not in text


def test_new_concerns_stand_out_and_an_approval_despite_them_is_on_record(bank, approver):
    name = bank.model()
    number = bank.revise(bank.modeller, name, rules=[DECLINE_ALL])
    proposal = bank.propose(name, number)
    shared = {each["code"] for each in proposal["shared_concerns"]}
    assert "not_audited" in shared and "one_action" not in shared
    text = shown(approver, proposal)
    assert "production too It has had no fairness audit" in text and "new Blocking." in text

    ok(answer(bank.approver, proposal))
    codes = sorted({each["code"] for each in proposal["readiness"]["concerns"] if each["blocking"]})
    assert "one_action" in codes
    assert ok(bank.auditor.get(f"/models/{name}/control"))["steps"][2]["blocking"] == codes
    decision = ok(bank.scorer.post("/predict", json={"model": name, "features": FEATURES}))["decision_id"]
    assert ok(bank.auditor.get(f"/decisions/{decision}"))["sign_off"]["despite"] == codes
    assert f"despite blocking concerns: {', '.join(codes)}." in report_of(bank, name, number)()


def test_the_command_keeps_its_reason_and_says_what_it_cleared(bank):
    name = bank.train(bank.admin)
    done = run_command(bank.server.database_url, "control", "--model", name, "--approvals", "1", "--reason", "Policy")
    assert f"go back alone: {name}@1." in done.stdout
    assert ok(bank.auditor.get(f"/models/{name}/control"))["steps"][0]["reason"] == "Policy"


def test_an_owner_who_has_never_signed_in_is_doubted(bank):
    for claims in ({"sub": "s-1", "name": "A Builder", "email": "ab@example.com"}, {"sub": "s-2", "email": "cd"}):
        person = Person.of_claims(claims, "groups")
        with bank.ctx.db.write() as connection:
            record_event(
                connection, Caller(f"person:{person.subject}", person.name, "admin"), "signed_in", person.subject, {}
            )
    assert doubt_about_owner(bank.ctx, "s-1") is None
    assert "is 's-2'" in doubt_about_owner(bank.ctx, "cd")
    assert "The subject of" not in doubt_about_owner(bank.ctx, "s-3")
    url = bank.server.database_url
    made = run_command(url, "keys", "create", "--name", new_name(), "--role", "modeller", "--owner", "AB@example.com")
    assert len(made.stdout.split()) == 1 and "Warning" in made.stderr and "is 's-1'" in made.stderr
    assert run_command(url, "keys", "list").stdout.split()[-1] == "AB@example.com"


def test_the_documented_program_finds_altered_evidence(bank, pytestconfig):
    (program,) = re.findall(
        r"```python\n(.*?)```", (pytestconfig.rootpath / "docs/reference/decision-log.md").read_text(), re.S
    )
    id = bank.propose(bank.model())["id"]

    def check_after(document):
        with bank.ctx.db.write() as connection:
            connection.execute(update(promotion_evidence).filter_by(id=id).values(document=document))
        command = [sys.executable, "-I", "-S", "-c", program, bank.ctx.db.engine.url.database]
        return subprocess.run(command, capture_output=True, text=True)

    with bank.ctx.db.read() as connection:
        original = connection.scalar(select(promotion_evidence.c.document).filter_by(id=id))
    altered = check_after(original + b" ")
    assert check_after(original).returncode == 0 and id in altered.stderr
