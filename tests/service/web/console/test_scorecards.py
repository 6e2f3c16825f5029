"""A scorecard in the console: trained, printed, and added up for one applicant."""

import re

import pytest

from tests.client import finish, new_name, ok
from tests.service.web.console.pages import Page, crawl
from whytree.service.examples import EXAMPLE_FEATURES

NAME, TRAIN = "loans-scorecard", "/console/datasets/demo-loans/train"
CARD = f"/models/{NAME}/versions/1"


def points_on(response):
    return [int(each) for each in re.findall(r'<td class="number"><b>([-+]?\d+)</b>', response.text)]


def test_the_page_holds_the_points_of_every_leaf(demo, visitor):
    card, response = ok(demo.client.get(f"{CARD}/tree")), visitor(demo).get(f"/console{CARD}")
    leaves = [node["points"] for tree in card["trees"] for node in tree["nodes"] if not node["children"]]
    assert sorted(points_on(response)) == sorted(leaves)
    assert f"Start from {card['base_points']} points" in Page(response).text and "annual income" in response.text


def test_a_decision_adds_up_to_its_score_against_the_cutoff(demo, visitor):
    answer = ok(demo.client.post("/explain", json={"model": NAME, "features": EXAMPLE_FEATURES}))
    short = ok(demo.client.get(CARD))["cutoff_score"] - answer["score"]
    for address in (f"/decisions/{answer['decision_id']}", f"{CARD}/try?decision={answer['decision_id']}"):
        response = visitor(demo).get(f"/console{address}")
        *terms, score = points_on(response)
        assert sum(terms) == score == answer["score"] and terms[1:] == [part["points"] for part in answer["parts"]]
        assert f"{short} points short" in Page(response).text
        assert f"impact {answer['adverse_factors'][0]['impact']:.1f} points" in Page(response).text


@pytest.mark.slow
def test_no_page_of_a_scorecard_speaks_of_trees(demo, visitor):
    api, client = demo.client, visitor(demo)
    unseen = ok(api.post("/predict", json={"model": NAME, "features": EXAMPLE_FEATURES | {"occupation": "pilot"}}))
    audit = finish(api, "/audits", {"model": NAME})["audit"]
    own = f"/console/models/{NAME}"
    pages = [page for _, page in crawl(client, own, lambda link: NAME in link and "/train?" not in link, 1) if page]
    pages += [
        Page(client.get(f"/console/{page}")) for page in (f"decisions/{unseen['decision_id']}", f"audits/{audit}")
    ]
    assert len(pages) > 10 and "does not list this value" in pages[-2].text
    for page in pages:
        words = " ".join([page.text, *(each.get("aria-label") or "" for _, each in page.elements)])
        assert re.findall(r"(?i).{0,30}\b(?:trees?|nodes?|leaf|leaves|branch)\b", words) == [], page.address


@pytest.mark.slow
def test_an_audit_links_its_splits_to_the_card(demo, visitor):
    audit = finish(demo.client, "/audits", {"model": NAME})["audit"]
    page = Page(visitor(demo).get(f"/console/audits/{audit}?attribute=sex"))
    anchor = next(link["href"] for link in page.all("a") if "#table-" in link["href"]).partition("#")[2]
    assert "occupation is " in page.text
    assert anchor in [each.get("id") for each in Page(visitor(demo).get(f"/console{CARD}")).all("div")]


@pytest.mark.slow
def test_the_form_trains_one_and_says_what_does_not_suit_it(demo, visitor):
    form = {"model": new_name(), "target": "status", "favorable": "repaid", "family": "scorecard"}
    form |= {"tune.max_splits": "4", "tune.interactions": "false", "points.pdo": "40"}
    for mistake, words in [({"params.max_depth": "2"}, "This is for one tree"), ({"points.pdo": "1"}, "from 5 to 200")]:
        assert words in Page(visitor(demo).post(TRAIN, data=form | mistake), 422).text
    job = visitor(demo).post(TRAIN, data=form).headers["location"].rpartition("/")[2]
    assert ok(demo.client.get(f"/jobs/{job}", params={"wait": 300}))["status"] == "succeeded"
    made = ok(demo.client.get(f"/models/{form['model']}/versions/1"))
    assert (made["family"], made["splits"], made["points"]["pdo"]) == ("scorecard", 4, 40)


@pytest.mark.slow
def test_the_card_prints_on_two_sheets_at_most_and_a_decision_on_one(demo, open_page):
    page = open_page(demo)
    page.goto(f"/console{CARD}")
    assert 1 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 2
    answer = ok(demo.client.post("/explain", json={"model": NAME, "features": EXAMPLE_FEATURES}))
    page.goto(f"/console/decisions/{answer['decision_id']}")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1
