"""The settings of single sign-on, and the names and roles that people get. No provider runs here."""

import subprocess
import sys

import pytest

from tests.processes import environment
from whytree.service.app.commands import open_context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.settings import Settings
from whytree.service.web.console.sign_on.people import Person

WHOLE = {"ISSUER": "https://login.example.com/", "CLIENT_ID": "c", "CLIENT_SECRET": "hush-hush", "ROLES": "a=admin"}
GUID = "0b1e7a52-9c1d-4e0f-8a55-3f2d6c7b9e10"


@pytest.fixture
def set_up(monkeypatch, sqlite_url):
    def set_variables(**changes):
        monkeypatch.setenv("WHYTREE_DATABASE_URL", sqlite_url)
        for name, value in (WHOLE | changes).items():
            monkeypatch.setenv(f"WHYTREE_OIDC_{name}", value)

    return set_variables


@pytest.mark.parametrize(
    "text",
    [
        f"/Credit Risk = approver, {GUID}=modeller,/Credit Risk=reviewer,cn=audit=auditor,",
        f' {{"/Credit Risk": ["approver", "reviewer"], "{GUID}": "modeller", "cn=audit": "auditor"}}',
    ],
)
def test_roles_are_read_in_either_form(set_up, text):
    set_up(ROLES=text)
    expected = {"/Credit Risk": ["approver", "reviewer"], GUID: ["modeller"], "cn=audit": ["auditor"]}
    assert Settings().oidc_roles == expected
    assert "hush" not in repr(Settings())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        *(({name: ""}, f"Set WHYTREE_OIDC_{name}") for name in WHOLE),
        ({"ROLES": "{}"}, "Set WHYTREE_OIDC_ROLES"),
        ({"ROLES": "risk=aprover"}, "Did you mean 'approver'"),
        ({"ROLES": '{"risk": 1}'}, "unknown role"),
        ({"ROLES": "approver"}, "must look like"),
        ({"ROLES": '{"risk": "admin"'}, "must look like"),
        ({"ISSUER": "http://login.example.com"}, "only for a provider on loopback"),
        ({"ISSUER": "http://127.0.0.1.example.com"}, "only for a provider on loopback"),
        ({"ISSUER": "https://c:hush-hush@login.example.com"}, "WHYTREE_OIDC_ISSUER: must look like"),
        ({"ISSUER": "https://login.example.com/.well-known/openid-configuration"}, "no /.well-known/"),
        ({"PUBLIC_URL": "https://example.com/whytree"}, "no path"),
    ],
)
def test_a_wrong_setup_stops_the_start(set_up, change, words):
    set_up(**change)
    with pytest.raises(Invalid) as raised:
        open_context()
    assert words in raised.value.detail and "hush" not in raised.value.detail


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        ({"name": "Risk Analyst", "preferred_username": "ra7", "email": "e@x"}, "Risk Analyst (ra7)"),
        ({"name": "loan-backend", "email": "e@x"}, "loan-backend (e@x)"),
        ({"preferred_username": "loan-backend"}, "loan-backend (signed in)"),
        ({"name": "cli：root"}, "cli root (s1)"),
        ({"name": "Chief (chief)\0\n\u202e\ud800 é"}, "Chief chief é (s1)"),
        ({"name": ["a"], "email": 7}, "s1 (signed in)"),
        ({"name": "x" * 5000}, "x" * 100 + " (s1)"),
    ],
)
def test_a_name_is_one_visible_line_that_passes_for_no_key_or_command(claims, name):
    assert Person.of_claims({"sub": "s1", **claims}, "groups").name == name


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("groups", {"groups": "risk"}),
        ("realm_access.roles", {"realm_access": {"roles": ["risk", {"id": 1}]}}),
        ("https://example.com/groups", {"https://example.com/groups": ["risk"]}),
    ],
)
def test_groups_are_found_where_providers_put_them(claim, claims):
    assert Person.of_claims({"sub": "s1", **claims}, claim).groups == ["risk"]


def test_a_reviewer_who_is_also_a_scorer_gains_no_notices(set_up):
    set_up(ROLES="a=scorer,a=reviewer")
    assert not Person("s1", "A (s1)", ["a"]).as_caller(Settings()).may("scorer", "auditor")


@pytest.mark.slow
def test_the_server_loads_no_sign_on_library_until_someone_signs_in(set_up, sqlite_url):
    set_up()
    code = "import sys, whytree.service.app.factory as f; f.create_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment(sqlite_url), text=True).split()
    assert "fastapi" in loaded and not {"authlib", "joserfc", "httpx2"} & set(loaded)
