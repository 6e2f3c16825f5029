"""Editing a scorecard or a tree in the console."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.client import finish, new_name, ok, train
from tests.processes import wait_until
from tests.service.web.console.pages import Page, form_in, mistakes, send


@pytest.fixture(scope="module")
def loans(demo):
    return ok(demo.client.get("/datasets/demo-loans"))


@pytest.fixture(scope="module")
def card(demo, loans):
    """The address of a small scorecard in the API. Tests add versions to its model, but all start from the first."""
    tables = {"income": {"edges": [30000, 60000]}, "home": {"groups": [["rent"], ["mortgage", "own"]]}}
    tune = {"max_splits": 6, "folds": 2, "interactions": False}
    made = train(demo.client, loans, "status", favorable="repaid", family="scorecard", tune=tune, tables=tables)
    return f"/models/{made['model']}/versions/1"


@pytest.fixture(scope="module")
def tree(demo, loans):
    made = train(demo.client, loans, "status", favorable="repaid", params={"max_depth": 2})
    return f"/models/{made['model']}/versions/1"


def pressing(client, response, *presses):
    """The editor after each of these forms has been sent in turn."""
    for typed in presses:
        response = send(client, response, {"steps": form_in(response, "steps")[2]["steps"]} | typed)
    return response


def last_table(response):
    return json.loads(Page(response).field("steps")["value"])[-1].get("table")


def saved(demo, client, response):
    """The version that the job which a form started has made."""
    job = response.headers["location"]
    address = wait_until(lambda: client.get(job).headers.get("location"), "the edit")
    return ok(demo.client.get(address.removeprefix("/console")))


@pytest.mark.parametrize(
    ("feature", "typed", "table"),
    [
        ("income", {"edge.0": "25,000", "new_edges": "80,000 45,000"}, {"edges": [25000, 45000, 60000, 80000]}),
        ("income", {"edge.0": ""}, {"edges": [60000]}),
        ("income", {"do": "merge:1", "direction": "none"}, {"edges": [30000], "direction": "none"}),
        (
            "income",
            {"points.0": "-9", "fitted.1": "1", "points.2": "+7", "new_edges": "45000"},
            {"edges": [30000, 45000, 60000], "points": [-9, 1, 1, 7]},
        ),
        (
            "income",
            {"points.0": "-9", "points.1": "1", "points.2": "7", "do": "merge:1"},
            {"edges": [30000], "points": [-9, 1]},
        ),
        ("income", {"do": "remove"}, None),
        ("home", {"move": "own", "move_to": "0"}, {"groups": [["rent", "own"], ["mortgage"]]}),
        ("home", {"move": "own", "move_to": "new"}, {"groups": [["rent"], ["mortgage"], ["own"]]}),
    ],
)
def test_each_control_gives_the_table_that_it_says(demo, visitor, card, feature, typed, table):
    client = visitor(demo)
    assert last_table(pressing(client, client.get(f"/console{card}/edit?feature={feature}"), typed)) == table


@pytest.mark.parametrize(
    ("feature", "typed", "wrong"),
    [
        ("income", {"edge.0": "low", "points.1": "1.5", "reason": "", "do": "save"}, {"edge.0", "points.1", "reason"}),
        ("income", {"edge.0": "70,000"}, {"edge.0"}),
        ("income", {"new_edges": "9,000,000,000", "do": "open:home"}, {"new_edges"}),
        ("income", {"points.0": "900", "direction": "increasing"}, {"points.0"}),
        ("home", {"move": "own"}, {"move_to"}),
    ],
)
def test_a_mistake_stands_beside_its_field_and_loses_nothing(demo, visitor, card, feature, typed, wrong):
    client = visitor(demo)
    before = pressing(client, client.get(f"/console{card}/edit?feature={feature}"), {"missing": "worst"})
    response = pressing(client, before, typed)
    assert mistakes(response).keys() == wrong
    fields = form_in(response, "steps")[2]
    assert fields["steps"] == form_in(before, "steps")[2]["steps"] != "[]"
    assert all(text in fields[name] for name, text in typed.items() if name != "do")


def test_the_preview_shows_the_points_figures_and_concerns_of_what_a_double_click_saves_once(demo, visitor, card):
    client = visitor(demo)
    zigzag = {"points.0": "30", "points.1": "-30", "points.2": "30", "new_edges": "14,000"}
    editor = pressing(client, client.get(f"/console{card}/edit?feature=income"), zigzag | {"do": "open:home"})
    editor = pressing(client, editor, {"move": "own", "move_to": "new"})
    with ThreadPoolExecutor(2) as pool:
        clicks = list(pool.map(lambda _: pressing(client, editor, {"do": "save", "reason": "A trial"}), range(2)))
    assert clicks[0].headers["location"] == clicks[1].headers["location"]

    version = saved(demo, client, clicks[0])
    address = f"/models/{version['model']}/versions/{version['version']}"
    page = Page(editor)
    assert f"{version['metrics']['test']['auc']:.3f}was" in page.text
    assert f"{version['metrics']['test']['favorable_rate']:.1%}was" in page.text
    trees = [each["nodes"] for each in ok(demo.client.get(f"{address}/tree"))["trees"]]
    (home,) = [nodes for nodes in trees if nodes[0]["feature"] == "home"]
    assert [int(page.field(f"points.{at}")["placeholder"]) for at in range(3)] == [each["points"] for each in home[1:4]]
    concerns = {each["code"]: each["text"] for each in ok(demo.client.get(f"{address}/readiness"))["concerns"]}
    assert all(f"New. {concerns[code]}" in page.text for code in ("hand_points", "thin_leaves"))
    assert "Edit the scorecard to merge" in concerns["thin_leaves"]

    shown = Page(client.get(f"/console{address}"))
    assert f"/console{address}/edit?feature=income" in shown.links
    evaluation = finish(demo.client, "/evaluations", {"model": f"{version['model']}@{version['version']}"})
    report = Page(demo.client.get(f"/evaluations/{evaluation['evaluation']}/report"))
    listed = Page(client.get(f"/console/models/{version['model']}"))
    for text in (shown.text, listed.text, report.text):
        assert all(words in text for words in ("A trial", "version 1", *version["edits"][0]["changes"]))
    assert "before any edit" in report.text
    assert "Edit of" in Page(client.get(clicks[0].headers["location"].partition("?")[0])).text


def test_undo_takes_back_what_was_typed_and_then_one_step_at_a_time(demo, visitor, card):
    client = visitor(demo)
    start = client.get(f"/console{card}/edit?feature=income")
    one = pressing(client, start, {"do": "cut:1"})
    low, middle, high = last_table(one)["edges"]
    assert low < middle < high
    two = pressing(client, one, {"do": "open:home"}, {"do": "remove"})
    for expected, typed in ((two, {"direction": "none"}), (one, {})):
        assert Page(pressing(client, two, typed | {"do": "undo"})).field("steps") == Page(expected).field("steps")
    assert "nothing to save" in Page(pressing(client, one, {"do": "undo"}, {"do": "save", "reason": "x"}), 422).text


def test_a_trees_steps_are_saved_as_they_were_previewed(demo, visitor, tree):
    client = visitor(demo)
    editor = client.get(f"/console{tree}/edit?node=1")
    offers = [each["value"] for each in Page(editor).all("button") if each.get("value", "").startswith("use:")]
    by_hand = {"split.feature": "income", "split.threshold": "50,000"}
    editor = pressing(client, editor, {"do": offers[2]}, {"do": "open", "go_to": "2"}, {"do": "prune"}, by_hand)
    assert mistakes(pressing(client, editor, by_hand | {"split.threshold": "-5"})).keys() == {"split.threshold"}

    version = saved(demo, client, pressing(client, editor, {"do": "save", "reason": "Simpler"}))
    nodes = ok(demo.client.get(f"/models/{version['model']}/versions/{version['version']}/tree"))["nodes"]
    assert nodes[1]["feature"] == json.loads(offers[2].removeprefix("use:"))["split"]["feature"]
    assert (nodes[2]["feature"], nodes[2]["threshold"]) == ("income", 50000)
    assert f"{version['metrics']['test']['auc']:.3f}was" in Page(editor).text
    assert " ".join(version["edits"][0]["changes"]) in re.sub(r"\.(?=[A-Z])", ". ", Page(editor).text)


def test_a_version_without_its_rows_says_what_to_do(demo, visitor, tree):
    name = new_name()
    ok(demo.client.post(f"/models/{name}/import", content=demo.client.get(f"{tree}/export").content), 201)
    page = Page(visitor(demo).get(f"/console/models/{name}/versions/1/edit"))
    assert "train a new version, and edit that" in page.text and not page.all("form")


@pytest.mark.browser
@pytest.mark.parametrize("script", [True, False], ids=["with script", "without"])
def test_a_card_is_edited_by_keyboard_and_saved(demo, open_page, card, script):
    page = open_page(demo, java_script_enabled=script)
    loads = []
    page.goto(f"/console{card}/edit?feature=income")
    page.on("load", lambda _: loads.append(page.url))
    changes = page.locator(".pending li")
    edge = page.get_by_label("Upper edge of band 1")
    edge.fill("35,000")
    edge.press("Enter")
    expect(changes).to_contain_text(["35,000; 60,000"])
    if script:
        expect(edge).to_be_focused()
    page.get_by_role("button", name=re.compile("^home")).press("Enter")
    expect(page.locator("#subject")).to_have_text("home")
    page.get_by_role("button", name="Remove the table").press("Enter")
    expect(changes).to_have_count(2)
    if script:
        assert loads == []
        page.goto("/console/models")
        page.go_back()
        expect(changes).to_have_count(2)
    page.get_by_role("button", name="Undo").press("Enter")
    expect(changes).to_have_count(1)
    page.get_by_label("Reason", exact=True).fill(f"Round bands, {script}")
    page.get_by_role("button", name="Save the new version").press("Enter")
    expect(page.locator("#edits")).to_contain_text(f"Round bands, {script}")
    expect(page.locator("#readiness")).to_be_visible()
