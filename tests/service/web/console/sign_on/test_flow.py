"""The way to the provider and back, with all that can go wrong on it."""

import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import func, select, update

from tests.client import ok, refused
from tests.service.web.console.pages import Page
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Malformed
from whytree.service.web.console.sign_on.attempts import SignOnAttempt, attempt_with, cookie_name
from whytree.service.web.console.tables import person_sessions

pytestmark = pytest.mark.slow

DISCOVERY = "/.well-known/openid-configuration"
ANY_ALGORITHM = {"id_token_signing_alg_values_supported": ["RS256", "HS256", "none"]}


def is_signed_in(client):
    return client.get("/console/jobs").status_code == 200


def sessions(office):
    with office.ctx.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(person_sessions))


def asked_of_provider(client, **options):
    return httpx.URL(client.get("/console/sign-on", **options).headers["location"]).params


def test_beginning_asks_for_a_code_with_pkce_and_stores_nothing(provider, office, visitor):
    before = sessions(office)
    client = visitor(office)
    asked = asked_of_provider(client)
    assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
    assert asked["scope"] == "openid profile email groups" and "prompt" not in asked
    assert asked["redirect_uri"] == f"{office.url}/console/sign-on/callback"
    assert len({asked["state"], asked["nonce"], asked_of_provider(client)["state"]}) == 3
    provider.misbehave(description={"scopes_supported": ["openid", "profile", "email"]})
    assert asked_of_provider(client)["scope"] == "openid profile email"
    cookie = client.get("/console/sign-on", headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]
    assert all(word in cookie for word in ("HttpOnly", "Secure", "SameSite=lax", "Max-Age=600"))
    assert sessions(office) == before


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"claims": {"nonce": "another"}}, "invalid_claim nonce"),
        ({"claims": {"nonce": None}}, "missing_claim nonce"),
        ({"claims": {"aud": "another"}}, "invalid_claim aud"),
        ({"claims": {"aud": ["whytree", "another"], "azp": "another"}}, "invalid_claim azp"),
        ({"claims": {"iss": "https://another.example"}}, "invalid_claim iss"),
        ({"claims": {"exp": int(time.time()) - 90}}, "expired"),
        ({"claims": {"exp": None}}, "missing_claim exp"),
        ({"claims": {"sub": "a\0b", "name": "A", "groups": ["admins"]}}, "printable"),
        ({"signature": "stranger"}, "bad_signature"),
        ({"signature": "none", "description": ANY_ALGORITHM}, "ID token is not valid"),
        ({"signature": "secret", "description": ANY_ALGORITHM}, "ID token is not valid"),
        ({"userinfo": {"sub": "another"}}, "about someone else"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_token_opens_no_session(provider, office, visitor, faults, words):
    client = visitor(office)
    provider.misbehave(**faults)
    assert words in Page(provider.sign_in(client, "admin"), 403).text
    assert not client.cookies and not is_signed_in(client)


def test_a_token_with_the_name_and_groups_needs_no_user_information(provider, signed_in):
    provider.misbehave(claims={"name": "From Token", "groups": ["auditors"]}, hang="/me")
    assert "From Token auditor Sign out" in Page(signed_in("admin").get("/console/jobs")).text


@pytest.mark.parametrize(
    ("description", "words"),
    [({"issuer": "https://another.example"}, "another name"), ({"jwks_uri": "ftp://localhost/"}, "no HTTPS address")],
)
def test_nobody_is_sent_to_a_provider_that_describes_itself_wrongly(provider, office, visitor, description, words):
    provider.misbehave(description=description)
    assert words in Page(visitor(office).get("/console/sign-on"), 403).text


def test_an_answer_fits_only_the_browser_and_the_attempt_that_asked(provider, office, visitor):
    client, other = visitor(office), visitor(office)
    first, second = (provider.callback_for(client, "admin") for _ in range(2))
    state = first.params["state"]
    for wrong in ("", "é", state[:-1] + "x"):
        assert "Sign in again" in Page(client.get(first.copy_set_param("state", wrong)), 400).text
    assert "another browser" in Page(other.get(first), 400).text
    stolen_code = provider.callback_for(other, "auditor").copy_set_param("code", second.params["code"])
    assert "invalid_grant" in Page(other.get(stolen_code), 403).text
    assert not is_signed_in(other) and not is_signed_in(client)
    assert client.get(first).status_code == 303 and is_signed_in(client)


def test_an_attempt_lasts_ten_minutes():
    def begun(minutes_ago):
        attempt = SignOnAttempt(redirect_uri="", next_page="/", began_at=now() - timedelta(minutes=minutes_ago))
        return attempt_with(attempt.state, {cookie_name(attempt.state): attempt.cookie})

    assert begun(9)
    with pytest.raises(Malformed):
        begun(11)


def test_a_callback_works_once_even_if_the_provider_takes_a_code_twice(provider, office, visitor):
    client = visitor(office)
    callback = provider.callback_for(client, "admin")
    with_attempt = {"Cookie": "; ".join(f"{name}={value}" for name, value in client.cookies.items())}
    provider.misbehave(claims={"name": "A", "groups": ["admins"]})
    assert client.get(callback).status_code == 303
    assert client.get(callback).status_code == 400
    assert "invalid_grant" in Page(visitor(office).get(callback, headers=with_attempt), 403).text
    client.post("/console/sign-out")
    provider.misbehave(repeat=True)
    assert "used already" in Page(visitor(office).get(callback, headers=with_attempt), 400).text


def test_a_refusal_at_the_provider_is_told(provider, office, visitor):
    assert "access_denied" in Page(provider.sign_in(visitor(office), "unknown"), 403).text


def test_signing_in_leads_only_into_the_console(provider, office, visitor):
    wanted = "/console/decisions?applicant_id=A+17"
    assert provider.sign_in(visitor(office), "admin", next=wanted).headers["location"] == wanted
    for outside in ("//other.example/", "https://other.example/console/", "/console/%2e%2e/docs"):
        assert provider.sign_in(visitor(office), "admin", next=outside).headers["location"] == "/"


def test_a_session_ends_with_signing_out_and_after_an_hour(office, signed_in, visitor):
    client, copy = signed_in("auditor"), visitor(office)
    copy.cookies.update(client.cookies)
    assert is_signed_in(copy) and copy.get("/models").status_code == 401
    client.post("/console/sign-out")
    assert not is_signed_in(client) and not is_signed_in(copy)
    assert asked_of_provider(client)["prompt"] == "login"

    client = signed_in("auditor")
    with office.ctx.db.write() as connection:
        assert connection.scalar(select(func.max(person_sessions.c.expires_at))) <= now() + timedelta(hours=1)
        connection.execute(update(person_sessions).values(expires_at=now()))
    assert not is_signed_in(client)


def assert_all_else_works(office, person, visitor):
    assert is_signed_in(person)
    ok(office.client.post("/predict", json={"model": "loans", "features": EXAMPLE_FEATURES}))
    with_key = visitor(office)
    with_key.post("/console/sign-in", data={"key": office.key})
    assert is_signed_in(with_key)


def test_a_provider_that_is_down_stops_only_signing_in_and_may_return_with_new_keys(
    provider, office, signed_in, visitor
):
    person, late = signed_in("auditor"), visitor(office)
    callback = provider.callback_for(late, "auditor")
    old_keys = httpx.get(f"{provider.url}/jwks", trust_env=False).json()
    provider.stop()
    try:
        for response in (late.get(callback), late.get("/console/sign-on")):
            page = Page(response, 503)
            assert "cannot be reached" in page.text and page.field("key")
        assert_all_else_works(office, person, visitor)
    finally:
        provider.start()
    assert httpx.get(f"{provider.url}/jwks", trust_env=False).json() != old_keys
    assert is_signed_in(signed_in("auditor"))


def test_a_provider_that_hangs_holds_up_nothing_else(provider, office, signed_in, visitor):
    person, crowd = signed_in("auditor"), visitor(office)
    assert_all_else_works(office, person, visitor)
    provider.misbehave(hang=DISCOVERY)
    with ThreadPoolExecutor(50) as pool:  # more than the server has threads
        waiting = [pool.submit(crowd.get, "/console/sign-on") for _ in range(50)]
        wait(waiting, return_when=FIRST_COMPLETED)
        assert_all_else_works(office, person, visitor)
        assert not all(each.done() for each in waiting)
    texts = [Page(each.result(), 503).text for each in waiting]
    assert sum("did not answer within 5 seconds" in text for text in texts) == 32
    assert sum("Too many people" in text for text in texts) == 18


def test_servers_share_attempts_and_sessions_and_each_applies_its_own_settings(
    provider, database_url, start_server, visitor
):
    def server(**changes):
        return start_server(database_url, "--no-worker", **provider.settings | changes)

    first = server()
    refused(first.client.get("/models"), 401, "single sign-on", "whytree keys create")
    second = server(oidc_roles="admins=auditor", oidc_public_url=f"{first.url}/", oidc_scopes="groups")
    client, approver = visitor(second), visitor(first)
    assert f"{first.url}/console/sign-on" in Page(client.get("/console/sign-in")).links
    assert asked_of_provider(client, headers={"Host": "other.example"})["scope"] == "openid groups"
    callback = provider.callback_for(client, "admin")
    assert callback.port == first.port and client.get(callback).status_code == 303
    assert "admin admin Sign out" in Page(client.get(f"{first.url}/console/jobs")).text
    assert "admin auditor Sign out" in Page(client.get("/console/jobs")).text
    provider.sign_in(approver, "approver")
    assert is_signed_in(approver) and approver.get(f"{second.url}/console/jobs").status_code == 303


def test_another_issuer_honours_no_session_and_a_wrong_secret_is_never_shown(
    provider, office, signed_in, start_server, visitor
):
    person = signed_in("admin")
    # The same provider, so that one server shows both.
    changes = {"oidc_issuer": f"{provider.url}/", "oidc_client_secret": "hush-hush", "log_level": "debug"}
    moved = start_server(office.database_url, "--no-worker", **provider.settings | changes)
    assert person.get(f"{moved.url}/console/jobs").status_code == 303
    response = provider.sign_in(visitor(moved), "admin")
    assert "WHYTREE_OIDC_CLIENT_SECRET" in Page(response, 403).text
    assert "invalid_client" in moved.log.read_text() and "hush" not in response.text + moved.log.read_text()
