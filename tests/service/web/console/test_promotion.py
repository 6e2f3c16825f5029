"""What an admin is told where a version is chosen, and what the choice may change."""

import pytest

from tests.client import finish, new_name, ok, train, upload
from tests.service.web.console.pages import Page, crawl, form_in, send, table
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
    ticked = {"acknowledged": Page(client.get(compare(name, 3))).field("acknowledged")["value"]}
    unreviewed = Page(client.post(compare(name, 3), data={"alias": "production", "reviewed": "", **ticked}), 409)
    assert "production is already version 1" in unreviewed.text

    def sent(page):
        return {"alias": "production"} | {each["name"]: each["value"] for each in page.all("input")[:2]}

    reviewed = Page(client.get(compare(name, 3)))
    ok(demo.client.put(f"/models/{name}/aliases/production", json={"version": 2}))
    refused = Page(client.post(compare(name, 3), data=sent(reviewed)), 409)
    assert "production is now version 2" in refused.text and "Version 3 against version 2" in refused.text
    assert ok(demo.client.get(f"/models/{name}"))["aliases"] == {"production": 2}
    assert client.post(compare(name, 3), data=sent(refused)).status_code == 303
    assert ok(demo.client.get(f"/models/{name}"))["aliases"] == {"production": 3}


def test_the_promotion_names_every_move_a_new_input_and_what_production_would_lose(demo, visitor, versions):
    api, name = demo.client, versions({})
    rule = {"name": "newcomers", "action": "refer", "when": [{"feature": "tenure", "operator": "<", "operand": 3}]}
    ok(
        api.post(
            f"/models/{name}/versions/1/revise",
            json={"cutoff": 0.6, "refer_from": 0.1, "rules": [rule], "promote": True},
        ),
        201,
    )
    by_age = {"name": "age", "action": "decline", "when": [{"feature": "age", "operator": "in", "operand": ["old"]}]}
    ok(api.post(f"/models/{name}/versions/1/revise", json={"rules": [by_age]}), 201)

    text = Page(visitor(demo).get(compare(name, 3))).text
    moves = ok(api.post("/comparisons", json={"baseline": name, "candidate": f"{name}@3"}))["moves"]
    words = {"approve": "approved", "refer": "referred", "decline": "declined"}
    assert len(moves) == 6 and sum(move["count"] > 0 for move in moves) > 1
    assert all(f"{words[move['from']]} {words[move['to']]} {move['count']:,} " in text for move in moves)
    # Production has decided nothing, so on its decisions there are no rows to compare.
    for shown in (text, Page(visitor(demo).get(compare(name, 3), params={"rows": "decisions"})).text):
        above_the_button = shown.split("Promote version 3?")[1]
        for warning in (
            "production does not: age",
            "and was 60%",
            "refer band from 10% is gone",
            "“newcomers” is gone",
        ):
            assert warning in above_the_button


def test_an_imported_production_is_compared_on_a_data_set_and_with_another_model(demo, visitor, versions, applicants):
    api, client, other, name = demo.client, visitor(demo), versions({}), new_name()
    pmml = api.get(f"/models/{other}/versions/1/tree?format=pmml").content
    ok(api.post(f"/models/{name}/import", content=pmml, params={"favorable": "yes"}), 201)
    train(api, applicants, "paid", name, features=["tenure", "sex"], favorable="yes", params={"max_depth": 2})
    against_production = client.get(compare(name, 2))
    assert form_in(against_production, "rows")[2]["rows"] == applicants["id"]
    assert "of 1,500" in Page(against_production).text and "do not mean the same" not in against_production.text

    measured = {"favorable": "yes", "dataset": applicants["id"]}
    ok(api.post(f"/models/{name}/import", content=pmml, params=measured), 201)
    auc = ok(api.get(f"/models/{name}/versions/3"))["metrics"]["train"]["auc"]
    for address in (f"/console/models/{name}", compare(name, 3)):
        text = Page(client.get(address)).text
        assert f"{auc:.3f}" in text and "if it was trained on those rows" in text

    beside = Page(send(client, against_production, {"baseline": f"{other}@1", "rows": "test"}))
    assert f"{name}@2 against {other}@1" in beside.text and "of 300" in beside.text
    assert "production" not in buttons(beside) and beside.field("reviewed")["value"] == ""


def test_only_a_version_that_was_live_is_rolled_back_to(demo, visitor, versions):
    client, name = visitor(demo), versions({}, {}, {"promote": True})
    assert "Roll back to version 1" in Page(client.get(compare(name, 1))).text
    assert "Roll back" not in Page(client.get(compare(name, 2))).text
    model = Page(client.get(f"/console/models/{name}"))
    assert model.text.count("Roll back…") == 1 and "Roll back to version 1…" in model.text
    quick = Page(client.get(next(link for link in model.links if link.startswith(compare(name, 1)))))
    assert "production" in buttons(quick) and "Would gain" not in quick.text


def test_another_favorable_label_or_none_or_no_approval_is_said_above_the_button(demo, visitor, versions):
    client, name = visitor(demo), versions({}, {"favorable": "no"}, {"favorable": None})
    rule = {"name": "all", "action": "decline", "when": [{"feature": "tenure", "operator": ">=", "operand": 0}]}
    revision = ok(demo.client.post(f"/models/{name}/versions/1/revise", json={"rules": [rule]}), 201)
    assert "one_decision" in [warning["code"] for warning in revision["warnings"]]
    said = {2: "favorable label is “no”, and was “yes”", 3: "action is null", 4: "approves none"}
    texts = {number: Page(client.get(compare(name, number))).text for number in said}
    for number, words in said.items():
        assert words in texts[number].split(f"Promote version {number}?")[1] and "Nothing. They" not in texts[number]
    assert texts[2].index("with no as the favorable label") < texts[2].index("Side by side")
    assert "Would gain" not in texts[2]


def test_an_input_of_another_type_is_treated_as_a_new_one(demo, visitor, versions):
    api, name = demo.client, versions({"features": ["age"], "protected": []})
    recoded = upload(api, table(80, age=lambda _, row: row % 3, paid=lambda _, row: ("no", "yes")[row % 3 > 0]))
    train(api, recoded, "paid", name, favorable="yes", params={"max_depth": 1})
    asked = {"baseline": name, "candidate": f"{name}@2"}
    warnings = ok(api.post("/comparisons", json=asked | {"dataset": recoded["id"], "protected": []}))["warnings"]
    assert ("new_input", "age") in [(warning["code"], warning["column"]) for warning in warnings]
    text = Page(visitor(demo).get(compare(name, 2))).text
    assert "cannot both read these rows" in text and "Correct the file" not in text
    assert "age is now a number, and was a category" in text.split("Promote version 2?")[1]


def test_an_inner_node_has_an_action_only_if_all_its_leaves_agree(demo, visitor):
    client = visitor(demo)
    page = client.get("/console/models/loans/versions/1/nodes/0").text
    children = page.split("Where they go next")[1].split("</ul>")[0]
    assert children.count("<li>") == 2 and "badge" not in children  # each side of the demo's root has both actions
    assert client.get("/console/models/loans-scorecard/versions/1/nodes/1").is_redirect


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
    name = new_name()
    train(demo.client, upload(demo.client, content), "paid", name, favorable="y", params={"max_depth": 1})
    pages = {
        page.address: page for _, page in crawl(client, f"/console/models/{name}", lambda link: name in link, 1) if page
    }
    assert "Blocking. The column 'settled' gives the target away" in pages[f"/console/models/{name}/versions/1"].text
    assert (
        "none is in production" in Page(client.get("/console/models", params={"cursor": cursor_after(name[:-1])})).text
    )
    for listed in ("decisions", "audits", "alternatives"):
        assert ok(demo.client.get(f"/{listed}", params={"model": name}))["items"] == []
    assert "settled" in pages[compare(name, 1)].text.split("Promote version 1?")[1]
    assert "tick the box" in Page(client.post(compare(name, 1), data={"alias": "production"}), 409).text
    ticked = {"alias": "production", "acknowledged": pages[compare(name, 1)].field("acknowledged")["value"]}
    assert client.post(compare(name, 1), data=ticked).status_code == 303
    assert ok(demo.client.get(f"/models/{name}"))["aliases"] == {"production": 1}


def test_an_acknowledgement_covers_only_the_concerns_that_were_shown(demo, visitor, versions):
    client = visitor(demo)
    name = versions(
        {"features": ["tenure", "age"], "protected": []}, {}, {"features": ["age"], "protected": [], "cutoff": 0}
    )

    def ticked(page):
        return {"alias": "production", "reviewed": "2", "acknowledged": page.field("acknowledged")["value"]}

    earlier = Page(client.get(compare(name, 3)))
    ok(demo.client.put(f"/models/{name}/aliases/production", json={"version": 2}))  # which needs no age
    refused = Page(client.post(compare(name, 3), data=ticked(earlier)), 409)
    assert "has arisen since" in refused.text and "checked" not in refused.field("acknowledged")
    assert "production does not: age" in refused.text and "production does not" not in earlier.text
    assert client.post(compare(name, 3), data=ticked(refused)).status_code == 303
