"""Change control in the console and in the validation report, under each role's key."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from sqlalchemy import select, update

from tests.client import finish, ok
from tests.service.web.console.conftest import browser, open_page, visitor  # noqa: F401
from tests.service.web.console.pages import Page, form_in, mistakes, send
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.access.callers import ANONYMOUS, Caller
from whytree.service.promotions import evidence, proposals
from whytree.service.promotions.schemas import ProposalRequest
from whytree.service.readiness.schemas import Readiness
from whytree.service.registry.tables import model_versions
from whytree.service.web.console.control import control_view
from whytree.service.web.console.forms import Form
from whytree.service.web.console.visits import Visit

pytestmark = pytest.mark.slow

FEATURES = EXAMPLE_FEATURES | {"sex": "female", "age": 40}
DECLINE_ALL = {"name": "all", "action": "decline", "when": [{"feature": "age", "operator": ">=", "operand": 0}]}


@pytest.fixture
def signed_in(bank, visitor):  # noqa: F811
    """Gives a client that is signed in to the console with the key of that name."""

    def with_key(name):
        client = visitor(bank.server)
        assert client.post("/console/sign-in", data={"key": bank.keys[name]}).status_code == 303
        return client

    return with_key


def compare(name, number):
    return f"/console/models/{name}/versions/{number}/compare"


def buttons(response):
    """The words on the buttons of a page's content."""
    content = response.text.partition("<main")[2]
    return [" ".join(words.split()) for words in re.findall(r"<button[^>]*>([^<]*)</button>", content)]


def approved(bank, name, version=2):
    id = bank.propose(name, version)["id"]
    ok(bank.approver.post(f"/promotions/{id}/approve", json={"reason": "As minuted"}))
    return id


@pytest.fixture
def damage(bank):
    """Damages a stored version until the test ends, since other tests verify this server's log."""
    originals = []

    def store(name, number, document):
        with bank.ctx.db.write() as connection:
            connection.execute(update(model_versions).filter_by(model=name, version=number).values(document=document))

    def of(name, number):
        with bank.ctx.db.read() as connection:
            document = connection.scalar(select(model_versions.c.document).filter_by(model=name, version=number))
        originals.append((name, number, document))
        store(name, number, b"{}")

    yield of
    for original in originals:
        store(*original)


def test_the_compare_page_offers_each_role_only_what_would_be_accepted(bank, signed_in):
    name = bank.model()
    approved(bank, name)
    bank.revise(bank.modeller, name, cutoff=0.7)
    clients = {role: signed_in(role) for role in ("admin", "modeller", "approver", "auditor")}

    def offered(number):
        pages = {role: client.get(compare(name, number), params={"rows": "none"}) for role, client in clients.items()}
        return {role: [each for each in buttons(page) if each != "Compare"] for role, page in pages.items()}

    alias = "Set the alias"
    back = "Roll back to version 1"
    assert offered(1) == {"admin": [back, alias], "modeller": ["Propose version 1"], "approver": [back], "auditor": []}
    new = {"admin": ["Propose version 3", alias], "modeller": ["Propose version 3"], "approver": [], "auditor": []}
    assert offered(3) == new
    bank.control(name, 0)
    assert offered(3) == new | {"admin": ["Promote version 3", alias]}
    assert offered(1)["approver"] == [back]
    bank.propose(name, 3)
    assert offered(3)["modeller"] == []
    admin = clients["admin"]
    assert send(admin, admin.get(compare(name, 3)), {"reason": "At once", "alias": "production"}).is_redirect
    assert "moved from version 2 to 3 At once" in Page(clients["auditor"].get(f"/console/models/{name}")).text


def test_a_person_with_two_roles_is_offered_the_ways_of_both(bank):
    name = bank.model()
    approved(bank, name)
    bank.revise(bank.modeller, name, cutoff=0.7)
    person = Caller("person:7", "someone", "modeller", frozenset({"approver"}))
    control = control_view(bank.ctx, Visit(person, "/", Form(), posted=False), name)
    assert [control.way_for(number) for number in (1, 2, 3)] == ["roll_back", None, "propose"]


def test_a_proposal_is_made_once_on_the_rows_and_against_the_version_shown(bank, signed_in):
    name = bank.model()
    client = signed_in("modeller")
    third = bank.revise(bank.modeller, name, cutoff=0.7)
    stale = client.get(compare(name, third))
    shown = client.get(compare(name, 2), params={"rows": bank.dataset["id"]})
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: send(client, shown, {"reason": "<b>Tighter</b>"}), range(2))
    address = first.headers["location"]
    assert second.headers["location"] == address
    proposal = ok(bank.auditor.get(address.removeprefix("/console")))
    assert proposal["comparison"]["population"]["rows"] == 1500
    text = Page(client.get(address)).text
    lose = proposal["comparison"]["overall"]["to_unfavorable"]
    for words in ("<b>Tighter</b>", f"and {lose:,} would lose it", "had no audit", "had no evaluation", "0 of 1"):
        assert words in text
    assert all(change["text"] in text for change in proposal["policy_changes"]) and proposal["policy_changes"]
    for listing in ("/", "/console/promotions", f"/console/models/{name}", f"/console/models/{name}/versions/2"):
        assert re.search(rf'{address}"|proposals</a>\s+wait', client.get(listing).text), listing
    assert "has already proposed" in Page(send(signed_in("modeller2"), shown, {"reason": "Mine"}), 409).text

    ok(bank.approver.post(f"/promotions/{proposal['id']}/approve", json={"reason": "Read"}))
    refused = send(client, stale, {"reason": "Looser"})
    assert "production is now version 2" in Page(refused, 409).text
    assert send(client, refused, {"reason": "Looser"}).is_redirect


def test_each_person_is_offered_their_own_answers_and_a_late_one_is_explained(bank, signed_in):
    name = bank.model(approvals=2)
    address = f"/console/promotions/{bank.propose(name, client=bank.admin)['id']}"
    clients = {key: signed_in(key) for key in ("admin", "admin2", "modeller", "approver", "approver2", "auditor")}
    pages = {key: client.get(address) for key, client in clients.items()}
    assert {key: buttons(page) for key, page in pages.items()} == {
        "admin": ["Withdraw"],
        "admin2": ["Approve", "Reject", "Withdraw"],
        "modeller": [],
        "approver": ["Approve", "Reject"],
        "approver2": ["Approve", "Reject"],
        "auditor": [],
    }
    assert "You proposed this change" in Page(pages["admin"]).text

    def answer(key):
        return send(clients[key], pages[key], {"reason": f"Read by {key}"})

    assert answer("approver").headers["location"] == answer("approver").headers["location"] == address
    again = clients["approver"].get(address)
    assert buttons(again) == ["Reject"] and "1 of 2" in Page(again).text and bank.live(name) == 1
    with ThreadPoolExecutor() as pool:
        won, lost = sorted(pool.map(answer, ["approver2", "admin2"]), key=lambda each: each.status_code)
    assert won.is_redirect and bank.live(name) == 2
    assert "already approved" in Page(lost, 409).text and buttons(lost) == []


def test_an_approver_ticks_what_blocks_and_is_told_what_has_happened_since(bank, signed_in):
    name = bank.model()
    number = bank.revise(bank.modeller, name, rules=[DECLINE_ALL])
    address = f"/console/promotions/{bank.propose(name, number)['id']}"
    client = signed_in("approver")
    before = client.get(address)
    assert "Since it was proposed" not in before.text
    assert mistakes(send(client, before, {"reason": " "})).keys() == {"reason", "acknowledged"}
    assert "tick the box to approve" in mistakes(send(client, before, {"reason": "Read"}), 409)["acknowledged"]

    audit = finish(bank.auditor, "/audits", {"model": f"{name}@{number}"})["audit"]
    after = Page(client.get(address))
    assert "a newer audit" in after.text and f"/console/audits/{audit}" in after.links and "had no audit" in after.text
    assert bank.live(name) == 1
    assert send(client, before, {"reason": "Read", "acknowledged": after.field("acknowledged")["value"]}).is_redirect
    assert bank.live(name) == number


def test_a_blocking_concern_that_arises_while_a_proposal_waits_needs_a_new_tick(bank, signed_in, monkeypatch):
    name = bank.model()
    number = bank.revise(bank.modeller, name, rules=[DECLINE_ALL])
    # As if an earlier release, which lacked the check, had gathered the evidence.
    monkeypatch.setattr(evidence, "readiness_of", lambda *_: Readiness(ready=True, concerns=[]))
    id = proposals.propose(bank.ctx, name, ProposalRequest(version=number, reason="Stop"), ANONYMOUS).id
    client = signed_in("approver")
    page = client.get(f"/console/promotions/{id}")
    since, stored = Page(page).text.split("Since it was proposed")[1].split("No check found anything")
    assert "Blocking." in since and "Blocking." not in stored
    assert mistakes(send(client, page, {"reason": "Read"}), 409).keys() == {"acknowledged"}
    assert client.post(f"/console/promotions/{id}/reject", data={"reason": "It approves nobody"}).is_redirect
    assert "Rejected by approver" in Page(client.get("/console/promotions")).text


def test_a_damaged_production_can_be_rolled_back_or_replaced(bank, signed_in, damage):
    name = bank.train(bank.admin)
    bank.control(name, 1)
    bank.control(name, 0)
    bank.train(bank.admin, name, depth=1, promote=True)
    damage(name, 2)  # before any server has read it
    bank.control(name, 1)
    number = bank.revise(bank.modeller, name, cutoff=0.8)
    assert "could not be read" in bank.propose(name, number)["comparison_note"]

    client = signed_in("approver")
    (address,) = (link for link in Page(client.get(f"/console/models/{name}")).links if "rows=none" in link)
    page = client.get(address)
    assert form_in(page, "reason")[2]["reviewed"] == "2"
    assert send(client, page, {"reason": "Unreadable", "alias": "production"}).is_redirect
    assert bank.live(name) == 1


def test_the_report_and_a_decision_say_who_signed(bank, signed_in):
    name = bank.model()
    evaluations = {n: finish(bank.auditor, "/evaluations", {"model": f"{name}@{n}"})["evaluation"] for n in (1, 2)}

    def report(number):
        text = Page(bank.auditor.get(f"/evaluations/{evaluations[number]}/report")).text
        return text.rpartition("Sign-offs")[2].partition("Who promoted it")[0]

    def decision_page():
        id = ok(bank.scorer.post("/predict", json={"model": name, "features": FEATURES}))["decision_id"]
        return f"/console/decisions/{id}"

    assert "already in production when change control began" in report(1) and "no sign-off" in report(2)
    early = decision_page()
    ok(bank.approver2.post(f"/promotions/{bank.propose(name)['id']}/reject", json={"reason": "<i>Too soon</i>"}))
    assert "no sign-off" in report(2)
    proposal = approved(bank, name)
    rollback = {"version": 1, "reason": "Arrears"}
    ok(bank.approver2.put(f"/models/{name}/aliases/production", json=rollback))
    for words in (
        "It was approved by approver, on the proposal of modeller",
        "approver2 rejected version 2: “<i>Too soon</i>”",
        "approver approved version 2: “As minuted”",
        "approver2 rolled production back to version 1, in place of version 2: “Arrears”",
    ):
        assert words in report(2)
    assert "Arrears" in report(1) and "As minuted" not in report(1)

    auditor = signed_in("auditor")
    signed = Page(auditor.get(f"/console/promotions/{proposal}")).text
    assert "only on its own rows" in signed and "no concern" not in signed
    text = Page(auditor.get(early)).text
    assert "already in production when change control began" in text and "Arrears" not in text
    assert "Version approved by" not in Page(signed_in("scorer").get(early)).text
    history = Page(auditor.get(f"/console/models/{name}")).text.partition("newest first.")[2]
    said = ["rolled production back", "put version 2 into", "approver approved", "rejected", "set change control"]
    assert sorted(said, key=history.index) == said and "moved from" not in history and "was set to version 1" in history


@pytest.mark.browser
def test_a_change_goes_from_an_edit_to_approval_and_is_rolled_back(bank, open_page):  # noqa: F811
    name = bank.train(bank.admin)
    bank.control(name, 1)
    page = open_page(bank.server, viewport={"width": 360, "height": 740})

    def press(words):
        page.get_by_role("button", name=words, exact=True).first.click()

    def follow(words):
        page.get_by_role("link", name=words).first.click()

    def become(key, address):
        page.context.clear_cookies()
        page.goto(address)
        page.locator("input[name=key]").fill(bank.keys[key])
        page.locator("input[name=key]").press("Enter")
        page.wait_for_url(f"**{address}")

    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 360

    become("modeller", f"/console/models/{name}/versions/1/edit?node=1")
    page.locator("button[value^=prune]").click()
    expect(page.locator("ol.pending li")).to_have_count(1)
    page.get_by_label("Reason").fill("Too few rows there")
    press("Save the new version")
    expect(page.get_by_role("heading", level=1)).to_contain_text("version 2")
    follow("Propose…")
    page.get_by_label("Reason").fill("Simpler to explain")
    press("Propose version 2")
    expect(page.locator("#models")).to_contain_text("Too few rows there")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert bank.live(name) == 1

    become("approver", "/console/promotions")
    assert fits()
    follow(f"{name}: version 2")
    page.get_by_label("Reason").fill("As minuted")
    assert fits()
    press("Approve")
    expect(page.get_by_role("status")).to_contain_text("went into production")
    assert bank.live(name) == 2
    decision = ok(bank.scorer.post("/predict", json={"model": f"{name}@2", "features": FEATURES}))

    become("approver2", f"/console/models/{name}")
    follow("Roll back to version 1…")
    press("Roll back to version 1")
    expect(page.get_by_role("alert")).to_contain_text("a rollback needs a reason")
    page.get_by_label("Reason").fill("Early arrears have doubled")
    press("Roll back to version 1")
    expect(page.locator("#history li").first).to_contain_text("Early arrears have doubled")
    assert bank.live(name) == 1 and fits()

    become("auditor", f"/console/decisions/{decision['decision_id']}")
    expect(page.get_by_text("As minuted")).to_be_visible()
    page.goto(f"/console/models/{name}/versions/2")
    expect(page.locator("#sign-off")).to_contain_text("Simpler to explain")
