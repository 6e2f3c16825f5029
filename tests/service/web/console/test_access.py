"""Signing in, what each role sees, and what other sites can do."""

import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from sqlalchemy import select, update

from tests.client import ok
from tests.processes import Server, wait_until
from tests.service.web.console.pages import ROUTES, Page, crawl
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.access.keys import create_key, revoke_key
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.settings import Settings
from whytree.service.web.console.tables import console_sessions

pytestmark = pytest.mark.slow

# The policy, written apart from the routes.
OPEN = re.compile(r".*/(sign-in|sign-on(/callback)?|sign-out|static/.*)")
FOR_SCORERS = re.compile(r"GET /(console/?|console/find-decision|console/decisions/\{id\}(/notice)?)?")
FOR_REVIEWERS = re.compile(r"GET /(console(/|/find-decision|/reviews|/reviews/next)?)?|\w+ /console/decisions/\{id\}")
FOR_AUDITORS = re.compile(r"GET (?!.*/(train|import|delete|outcomes|edit)$).*|POST .*/(try|audit|evaluate|log|cancel)")
FOR_MODELLERS = re.compile(
    FOR_AUDITORS.pattern + r"|\w+ .*/(train|import|edit|policy|datasets|datasets/\{id\}|alternatives|propose|withdraw)"
)
FOR_APPROVERS = re.compile(FOR_AUDITORS.pattern + r"|POST .*/(compare|approve|reject)")
ALLOWED = {
    "admin": re.compile(".*"),
    "modeller": FOR_MODELLERS,
    "approver": FOR_APPROVERS,
    "auditor": FOR_AUDITORS,
    "scorer": FOR_SCORERS,
    "reviewer": FOR_REVIEWERS,
}


def address(path):
    return re.sub(r"\{\w+\}", "7", path)


def route_of(action):
    """The route to which a form with this action is posted."""
    path = urlsplit(action).path
    posted = (route for method, route in ROUTES if method == "POST")
    return "POST " + next(route for route in posted if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route), path))


@pytest.fixture(scope="module")
def closed(demo, tmp_path_factory):
    """A copy of the demo's server, with a key for each role and no worker."""
    folder = tmp_path_factory.mktemp("closed")
    with closing(sqlite3.connect(demo.database_url.removeprefix("sqlite:///"))) as original:
        original.execute("VACUUM INTO ?", [f"{folder}/whytree.db"])
    ctx = Context(Settings(database_url=f"sqlite:///{folder}/whytree.db"))
    keys = {role: create_key(ctx, f"the-{role}", role, ANONYMOUS) for role in ALLOWED}
    with Server(ctx.db.url, folder, "--no-worker") as server:
        server.ctx, server.keys = ctx, keys
        yield server


@pytest.fixture
def sign_in(closed, visitor):
    def with_key(key):
        client = visitor(closed)
        assert client.post("/console/sign-in", data={"key": closed.keys.get(key, key)}).status_code == 303
        return client

    return with_key


def signed_out(client):
    return client.get("/").headers.get("location", "").startswith("/console/sign-in")


@pytest.mark.parametrize(("role", "allowed"), ALLOWED.items(), ids=ALLOWED)
def test_every_page_admits_exactly_its_roles(sign_in, role, allowed):
    client, walked = sign_in(role), [(method, path) for method, path in ROUTES if not OPEN.fullmatch(path)]
    assert len(walked) > 40
    for method, path in walked:
        status = client.request(method, address(path)).status_code
        assert (status != 403) == bool(allowed.fullmatch(f"{method} {path}")) and status < 500, (method, path, status)


@pytest.mark.parametrize("role", ["auditor", "modeller", "approver"])
def test_a_reader_is_offered_no_link_or_form_that_would_be_refused(closed, sign_in, role):
    admin = {"Authorization": f"Bearer {closed.keys['admin']}"}
    ok(closed.client.put("/models/loans/aliases/spare", json={"version": 1}, headers=admin))
    found = crawl(sign_in(role), within=lambda link: "/models/" not in link or "/loans" in link, alike=1)
    pages = [page for _, page in found if page]
    actions = {
        form.get("action", page.address) for page in pages for form in page.all("form") if form.get("method") == "post"
    }
    assert len(pages) > 15
    offered = {route_of(action) for action in actions} - {"POST /console/sign-out"}
    assert [route for route in offered if not ALLOWED[role].fullmatch(route)] == []
    usual = {"try", "audit", "evaluate", "log"} | (
        {"train", "import", "edit", "policy"} if role == "modeller" else set()
    )
    assert usual <= {route.rpartition("/")[2] for route in offered}


def test_a_scorer_sees_its_own_decision_but_not_the_tree_or_anothers(closed, sign_in):
    def decide(role):
        headers = {"Authorization": f"Bearer {closed.keys[role]}"}
        return ok(
            closed.client.post("/predict", json={"model": "loans", "features": EXAMPLE_FEATURES}, headers=headers)
        )

    own, other, client = decide("scorer"), decide("admin"), sign_in("scorer")
    found = client.get("/console/find-decision", params={"decision_id": own["decision_id"]}, follow_redirects=True)
    page = Page(found)
    assert own["path"][0]["text"] in page.text and "tree that decided" not in page.text
    assert page.links == {"/", "/docs", page.address, f"{page.address}/notice"}
    assert "its own key" in Page(client.get(f"/console/decisions/{other['decision_id']}"), 403).text


def test_signing_in_leads_back_to_the_page_and_never_to_another_site(closed, visitor):
    client, wanted = visitor(closed), "/console/decisions?applicant_id=A+17"
    form = Page(client.get(wanted, follow_redirects=True))
    wrong = Page(client.post("/console/sign-in", data={"key": "wt_wrong", "next": form.field("next")["value"]}), 401)
    assert wrong.field("key")["aria-invalid"] and "wt_wrong" not in str(wrong.elements) and not client.cookies
    for asked, reached in [
        (wrong.field("next")["value"], wanted),
        ("//other.example/", "/"),
        ("/\\other.example", "/"),
    ]:
        response = client.post("/console/sign-in", data={"key": f" {closed.keys['auditor']}\n", "next": asked})
        assert response.headers["location"] == reached


def test_the_cookie_is_guarded_and_holds_no_key(closed, visitor):
    client, key = visitor(closed), closed.keys["admin"]
    cookie = client.post("/console/sign-in", data={"key": key}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie and key not in cookie
    assert client.get("/models").status_code == 401  # it opens the console alone
    with closed.ctx.db.read() as connection:
        assert client.cookies["whytree_session"] not in str(connection.execute(select(console_sessions)).all())
    behind_tls = client.post("/console/sign-in", data={"key": key}, headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"]


def test_a_session_ends_with_signing_out_with_its_key_and_with_time(closed, sign_in, visitor):
    client, copy = sign_in("auditor"), visitor(closed)
    copy.cookies.update(client.cookies)
    assert not signed_out(copy)
    client.post("/console/sign-out")
    assert signed_out(client) and signed_out(copy)

    client = sign_in(create_key(closed.ctx, "leaver", "admin", ANONYMOUS))
    assert not signed_out(client)
    revoke_key(closed.ctx, "leaver", ANONYMOUS)
    wait_until(lambda: signed_out(client), "the revocation", seconds=30)

    client = sign_in("auditor")
    with closed.ctx.db.write() as connection:
        connection.execute(update(console_sessions).values(expires_at=now() - timedelta(seconds=1)))
    assert signed_out(client)


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://other.example"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}]
)
def test_no_form_is_taken_from_another_site_with_or_without_keys(demo, visitor, sign_in, headers):
    for client in (visitor(demo), sign_in("admin")):
        for path in (path for method, path in ROUTES if method == "POST"):
            response = client.post(address(path), headers=headers)
            assert response.status_code == 403 and "another site" in response.text, path


def test_a_queued_job_is_cancelled_from_its_page(sign_in):
    client = sign_in("admin")
    job = client.post("/console/datasets/demo-loans/train", data={"model": "idle", "target": "status"}).headers[
        "location"
    ]
    assert "waiting for a worker" in Page(client.get(job)).text
    assert "Cancel</button>" in client.get(job).text and "Cancel</button>" not in sign_in("modeller").get(job).text
    assert "Only an admin" in Page(sign_in("auditor").post(f"{job}/cancel"), 403).text
    assert "It was cancelled" in Page(client.post(f"{job}/cancel", follow_redirects=True)).text
