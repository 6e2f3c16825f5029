"""The loan desk's pages, on Postgres, with two servers that people reach in turn."""

import pytest

from tests.client import new_name, ok, train, upload
from tests.processes import Server
from tests.service.ledger.steps import GOOD, REFERRED, apply
from tests.service.web.console.pages import Page, form_in, send
from whytree.service.demo import synthetic_loans

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
def servers(postgres, tmp_path_factory):
    url, folder = postgres.new_database(), tmp_path_factory.mktemp("desk")
    with Server(url, folder) as one, Server(url, folder, "--no-worker") as other:
        yield one, other


@pytest.fixture(scope="module")
def model(servers):
    api = servers[0].client
    options = {"favorable": "repaid", "protected": ["sex", "age"], "params": {"max_depth": 3}}
    return train(api, upload(api, synthetic_loans(1000)), "status", new_name(), **options)["model"]


def page_of(decision):
    return f"/console/decisions/{decision['decision_id']}"


def headline(response):
    return " ".join(response.text.split('id="answer"')[1].split("<h2>")[1].split("<")[0].split())


def test_from_the_queue_through_a_review_and_its_correction_to_the_notice(servers, model, visitor):
    api, (here, there) = servers[0].client, map(visitor, servers)
    first, second = (apply(api, model, reference, **REFERRED) for reference in ("L-1", "L-2"))
    assert apply(api, model, "L-3", **GOOD)["action"] == "approve"

    queue = Page(there.get("/console/reviews"))
    assert "Waiting2" in queue.text and queue.text.index("L-1") < queue.text.index("L-2") and "L-3" not in queue.text
    assert "2 referred decisions wait" in Page(there.get("/")).text
    searched = Page(there.get("/console/decisions?action=refer&reviewed=false")).text
    assert searched.index("L-2") < searched.index("L-1")
    for text in (queue.text, searched):
        assert "referred" in text.split("L-1")[1] and "repaid" not in text and "defaulted" not in text
    assert there.get("/console/reviews/next").headers["location"] == page_of(first)

    # Two people open the same case, on different servers. One approves it, and the other then refuses.
    opened = there.get(page_of(first))
    assert headline(opened) == "Referred to a person"
    assert send(here, here.get(page_of(first)), {"reason": "A typing slip", "favorable": "true"}).status_code == 303
    refusal = {"reason": "No proof of income", "favorable": "false"}
    for shown in (opened, there.get(page_of(first))):  # before and after a reload
        told = send(there, shown, refusal)
        assert "has already approved this application" in Page(told, 409).text
        assert form_in(told, "reason")[2] == {"reason": "No proof of income", "replaces": []}
    assert headline(here.get(page_of(first))) == "Approved on review"
    assert here.get(f"{page_of(first)}/notice").status_code == 409

    correction = refusal | {"replaces": Page(told, 409).field("replaces")["value"]}
    assert send(there, told, correction).status_code == 303
    assert send(here, told, correction | {"favorable": "true"}).status_code == 409  # that review no longer stands
    assert headline(here.get(page_of(first))) == "Refused on review"
    assert "refused on review" in Page(here.get("/console/decisions?reference=L-1")).text
    notice = Page(here.get(f"{page_of(first)}/notice"))
    assert "No proof of income" in notice.text and page_of(first) in notice.links

    assert "Waiting1" in Page(here.get("/console/reviews")).text
    assert here.get("/console/reviews/next").headers["location"] == page_of(second)
    assert send(here, here.get(page_of(second)), {"reason": "Checked", "favorable": "true"}).status_code == 303
    assert there.get("/console/reviews/next").headers["location"] == "/console/reviews"
    reviews = ok(api.get(f"/decisions/{first['decision_id']}"))["reviews"]
    assert [review["favorable"] for review in reviews] == [True, False]
    assert ok(servers[1].client.get("/decisions/verify"))["valid"]


def test_outcomes_are_previewed_on_one_server_and_their_receipt_is_kept_on_both(servers, model, visitor):
    api, (here, there) = servers[0].client, map(visitor, servers)
    decision = apply(api, model, "L-7", **GOOD)

    def preview(outcome):
        dataset = upload(api, f"reference,outcome\nL-7,{outcome}\nL-99,repaid\n".encode())
        return send(here, here.get(f"/console/datasets/{dataset['id']}/outcomes"), {"model": model})

    def stored():
        return ok(api.get(f"/decisions/{decision['decision_id']}"))["outcome"]

    shown = preview("repaid")
    assert "Record 1 outcome" in Page(shown).text and stored() is None
    receipt = send(there, shown, {"model": model, "record": "true"}).headers["location"]
    assert "New1" in Page(here.get(receipt)).text and "L-99" in Page(there.get(receipt)).text and stored() == "repaid"
    assert receipt in Page(here.get("/console/outcome-files")).links
    send(here, preview("defaulted"), {"model": model, "record": "true"})
    assert "This may be an old file" in Page(preview("repaid")).text and stored() == "defaulted"
