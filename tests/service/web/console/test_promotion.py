"""What an admin is told where a version is chosen, and what the choice may change."""

import pytest

from tests.client import finish, ok, train, upload
from tests.service.web.console.pages import Page, crawl, table
from whytree.service.kit.http.paging import cursor_after


@pytest.fixture(scope="module")
def applicants(demo):
    """`tenure` is a proxy for age."""
    content = table(
        1500,
        sex=lambda _, row: "fm"[row % 2],
        age=lambda _, row: ("young", "old")[row // 2 % 2],
        tenure=lambda generator, row: 10 * (row // 2 % 2) + generator.randrange(10),
        paid=lambda generator, row: ("no", "yes")[generator.random() < 0.05 + 0.5 * (row % 2) + 0.5 * (row // 2 % 2)],
    )
    return upload(demo.client, content)


@pytest.fixture
def versions(demo, applicants):
    """Trains a version of one new model for each set of options, and gives its name."""

    def make(*options):
        name = None
        for own in options:
            usual = {
                "features": ["tenure"],
                "favorable": "yes",
                "protected": ["sex", "age"],
                "params": {"max_depth": 2},
            }
            name = train(demo.client, applicants, "paid", name, **usual | own)["model"]
        return name

    return make


def compare(name, number):
    return f"/console/models/{name}/versions/{number}/compare"


def buttons(page):
    return [button.get("value") for button in page.all("button")]


def test_a_promotion_replaces_only_the_version_that_was_reviewed(demo, visitor, versions):
    client, name = visitor(demo), versions({}, {}, {})
    elsewhere = Page(client.get(compare(name, 3), params={"baseline": 2}))
    assert "production" not in buttons(elsewhere) and "First compare it with version 1" in elsewhere.text

    def sent(page):
        return {"alias": "production"} | {each["name"]: each["value"] for each in page.all("input")[:1]}

    reviewed = Page(client.get(compare(name, 3)))
    ok(demo.client.put(f"/models/{name}/aliases/production", json={"version": 2}))
    refused = Page(client.post(compare(name, 3), data=sent(reviewed)), 409)
    assert "production is now version 2" in refused.text and "Version 3 against version 2" in refused.text
    assert ok(demo.client.get(f"/models/{name}"))["aliases"] == {"production": 2}
    assert client.post(compare(name, 3), data=sent(refused)).status_code == 303
    assert ok(demo.client.get(f"/models/{name}"))["aliases"] == {"production": 3}


def test_only_a_version_that_was_live_is_rolled_back_to(demo, visitor, versions):
    client, name = visitor(demo), versions({}, {}, {"promote": True})
    assert "Roll back to version 1" in Page(client.get(compare(name, 1))).text
    assert "Roll back" not in Page(client.get(compare(name, 2))).text
    assert Page(client.get(f"/console/models/{name}")).text.count("Roll back") == 1


def test_opposite_favorable_labels_are_said_first_and_no_gain_is_counted(demo, visitor, versions):
    text = Page(visitor(demo).get(compare(versions({}, {"favorable": "no"}), 2))).text
    assert text.index("with no as the favorable label") < text.index("Side by side") and "Would gain" not in text


def test_an_alias_is_removed_from_its_models_page(demo, visitor, versions):
    client, name = visitor(demo), versions({})
    assert client.post(compare(name, 1), data={"alias": "challenger"}).status_code == 303
    (removal,) = (link for link in Page(client.get(f"/console/models/{name}")).links if "/aliases/" in link)
    assert f"{name}@challenger will be refused" in Page(client.get(removal)).text
    assert "challenger was removed" in Page(client.post(removal, follow_redirects=True)).text
    assert ok(demo.client.get(f"/models/{name}"))["aliases"] == {"production": 1}


def test_a_candidates_proxies_for_other_attributes_are_named_where_it_is_chosen(demo, visitor, versions):
    client, name = visitor(demo), versions({"features": ["sex", "tenure"]})
    search = finish(demo.client, "/alternatives", {"model": name, "attribute": "sex", "targets": [0.8]})
    candidate = next(each for each in search["candidates"] if not each["proxies"])
    text = Page(client.get(f"/console/alternatives/{search['search']}")).text
    assert "It splits on no proxy for sex. It does split on tenure, a proxy for age." in text
    promotion = Page(client.get(compare(name, candidate["version"]))).text
    assert f"Version {candidate['version']} splits on tenure, a proxy for age." in promotion
    assert all(warning["message"] in promotion for warning in search["warnings"])


def test_a_first_version_that_leaks_its_target_waits_until_it_is_promoted(demo, visitor):
    content = table(
        300, settled=lambda _, row: row % 3 > 0, debt=lambda _, row: row % 7, paid=lambda _, row: "nyy"[row % 3]
    )
    client = visitor(demo)
    name = train(demo.client, upload(demo.client, content), "paid", favorable="y", params={"max_depth": 1})["model"]
    pages = {
        page.address: page for _, page in crawl(client, f"/console/models/{name}", lambda link: name in link, 1) if page
    }
    assert "a column seems to give its target away" in pages[f"/console/models/{name}/versions/1"].text
    assert (
        "none is in production" in Page(client.get("/console/models", params={"cursor": cursor_after(name[:-1])})).text
    )
    for listed in ("decisions", "audits", "alternatives"):
        assert ok(demo.client.get(f"/{listed}", params={"model": name}))["items"] == []
    assert "settled" in pages[compare(name, 1)].text.split("Promote version 1?")[1]
    assert client.post(compare(name, 1), data={"alias": "production", "reviewed": ""}).status_code == 303
    assert ok(demo.client.get(f"/models/{name}"))["aliases"] == {"production": 1}
