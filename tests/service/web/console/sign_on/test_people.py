"""What people who have signed in may do, and what is recorded of them."""

import pytest
from playwright.sync_api import expect

from tests.client import new_name, ok, refused
from tests.service.web.console.pages import Page, crawl
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.access.keys import create_key
from whytree.service.promotions.control import set_control

pytestmark = pytest.mark.slow


@pytest.fixture
def tab(browser, office, provider):
    """A tab on the office. The test fails on a breach of the content security policy."""
    context = browser.new_context(base_url=office.url)
    page = context.new_page()
    page.set_default_timeout(60_000)
    breaches = []
    page.on("console", lambda message: "Content Security" in message.text and breaches.append(message.text))
    yield page
    context.close()
    assert breaches == []


def sign_out(tab):
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()


def test_people_take_turns_at_one_browser_and_a_review_carries_the_name(provider, office, tab):
    decision = ok(office.client.post("/predict", json={"model": "loans", "features": EXAMPLE_FEATURES}))
    address = f"/console/decisions/{decision['decision_id']}"
    provider.sign_in_on(tab, provider.add("s-1", "Canteen Manager", ["canteen"]), address)
    expect(tab.get_by_role("alert")).to_contain_text("have no role here. None of your groups has one: canteen")

    provider.add("s-2", "Senior Underwriter", ["reviewers", "canteen", "auditors"], preferred_username="su")
    provider.sign_in_on(tab, "s-2", address)
    expect(tab).to_have_url(address)
    expect(tab.locator(".who .badge")).to_have_text(["auditor", "reviewer"])
    tab.locator("[name=reason]").fill("Payslips were shown")
    tab.get_by_role("button", name="Approve").click()
    expect(tab.locator("main")).to_contain_text("Senior Underwriter (su)")
    review = ok(office.client.get(f"/decisions/{decision['decision_id']}"))["review"]
    assert review["reviewer"] == "Senior Underwriter (su)"
    assert tab.goto("/console/train").status == 403

    sign_out(tab)
    provider.sign_in_on(tab, "modeller", "/console/train")
    expect(tab.locator(".who")).to_contain_text("The Modeller")
    assert tab.reload().status == 200
    event = ok(office.client.get("/events", params={"action": "signed_in"}))["items"][1]
    assert (event["created_by"], event["subject"]) == ("Senior Underwriter (su)", "s-2")
    assert event["detail"] == {"roles": ["auditor", "reviewer"]}
    assert ok(office.client.get("/decisions/verify"))["valid"]


def test_only_another_person_approves_and_the_approval_carries_their_name(provider, office, signed_in, tab):
    api = office.client
    name = new_name()
    ok(api.post(f"/models/{name}/import", content=api.get("/models/loans/versions/1/export").content), 201)
    set_control(office.ctx, name, 1, ANONYMOUS)
    notebook = create_key(office.ctx, "notebook", "modeller", ANONYMOUS, owner="s-5")
    with_notebook = {"Authorization": f"Bearer {notebook}"}
    ok(api.post(f"/models/{name}/versions/1/revise", json={"cutoff": 0.8}, headers=with_notebook), 201)
    proposer = signed_in(provider.add("s-6", "Risk Officer", ["modellers", "approvers"], email="risk@x"))
    form = {"reviewed": "1", "reason": "Tighter"}
    address = proposer.post(f"/console/models/{name}/versions/2/propose", data=form).headers["location"]
    in_api = address.removeprefix("/console")

    assert refused(api.post(f"{in_api}/approve", json={"reason": "By key"}), 403)["code"] == "sign_in_needed"
    owner = signed_in(provider.add("s-5", "Key Holder", ["approvers"]))
    assert "You made this version" in Page(owner.post(f"{address}/approve", data={"reason": "Mine"}), 403).text
    renamed = signed_in(provider.add("s-6", "Chief Risk Officer", ["approvers"]))
    assert "You proposed this" in Page(renamed.post(f"{address}/approve", data={"reason": "Mine"}), 403).text

    provider.sign_in_on(tab, provider.add("s-7", "Risk Officer", ["approvers"], email="risk@x"), address)
    tab.locator("[name=reason]").fill("As minuted")
    for box in tab.locator("[name=acknowledged]").all():
        box.check()
    with tab.expect_navigation():
        tab.get_by_role("button", name="Approve").click()
    proposal = ok(api.get(in_api))
    assert (proposal["status"], proposal["proposed_by_id"]) == ("approved", "person:s-6")
    assert [(each["by"], each["by_id"]) for each in proposal["approvals"]] == [("Risk Officer (risk@x)", "person:s-7")]

    provider.stop()
    try:
        ok(api.put(f"/models/{name}/aliases/production", json={"version": 1, "reason": "Arrears"}))
    finally:
        provider.start()


def test_namesakes_are_two_people_and_someone_renamed_is_one(provider, signed_in):
    def train(client):
        form = {"model": "idle", "target": "status"}
        return client.post("/console/datasets/demo-loans/train", data=form).headers["location"]

    one, other = (signed_in(provider.add(each, "Analyst", ["modellers"], email="team@x")) for each in ("s-3", "s-4"))
    job = train(one)
    assert train(one) == job != train(other)
    assert "Started by Analyst (team@x)" in Page(other.get(job)).text
    assert ">Cancel<" not in other.get(job).text and other.post(f"{job}/cancel").status_code == 403
    renamed = signed_in(provider.add("s-3", "Lead Analyst", ["modellers"]))
    assert ">Cancel<" in renamed.get(job).text
    assert "It was cancelled" in Page(renamed.post(f"{job}/cancel", follow_redirects=True)).text


def test_a_versions_downloads_and_reports_open_for_a_person(signed_in):
    details = "/console/models/loans/versions/1/details"
    client = signed_in("auditor")
    links = Page(client.get(details)).links
    assert all(link.startswith("/console/") for link in links - {"/", "/docs"})
    found = list(crawl(client, details, within=lambda link: link.endswith(("download/pmml", "report")), alike=1))
    assert any(page is None for _, page in found)
