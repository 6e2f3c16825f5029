"""Forms read what people type, show every mistake in their own words, and do their work once."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.client import new_name, ok, train, upload
from tests.processes import wait_until
from tests.service.web.console.pages import Page, mistakes, table
from whytree.service.examples import EXAMPLE_FEATURES

TRAIN = "/console/datasets/demo-loans/train"
TRY = "/console/models/loans/versions/1/try"
AUDIT = "/console/models/loans/versions/1/audit"
APPLICANT = {f"features.{name}": "" if value is None else value for name, value in EXAMPLE_FEATURES.items()}


def ended(client, response):
    """The page of the job that `response` started, once it has ended."""
    assert response.status_code == 303, mistakes(response)
    wait_until(lambda: ok(client.get(response.headers["location"] + "/progress"))["next"], "the job")
    return Page(client.get(response.headers["location"]))


@pytest.mark.parametrize(
    ("address", "typed", "field", "words"),
    [
        (TRAIN, {"model": "my model"}, "model", "letters, digits"),
        (TRAIN, {"params.max_depth": "deep"}, "params.max_depth", "Must be a whole number"),
        (TRAIN, {"params.min_samples_leaf": "0"}, "params.min_samples_leaf", "at least 1"),
        (TRAIN, {"test_fraction": "20"}, "test_fraction", "type 20%"),
        (TRAIN, {"cutoff": "1.5", "favorable": "repaid"}, "cutoff", "between 0 and 1"),
        (TRAIN, {"cutoff": "0.5"}, "cutoff", "Choose a favorable label"),
        (TRAIN, {"cutoff": "0.5", "target": "purpose", "favorable": "car"}, "cutoff", "needs two classes"),
        (TRAIN, {"cutoff": "0.5", "approval_rate": "0.7"}, "approval_rate", "a cutoff or an approval rate"),
        (TRAIN, {"tune.max_leaves": "8", "params.max_depth": "3"}, "tune.max_leaves", "Grow it exactly so"),
        (TRAIN, {"bands.age": "62, 25", "protected": "age"}, "bands.age", "rising"),
        (TRAIN, {"bands.age": "25, 62"}, "bands.age", "Only a protected column"),
        (TRAIN, {"bands.income": "25,500", "protected": "income"}, "bands.income", "Type 25500 or 25, 500."),
        (TRAIN, {"monotonic.income": "increasing"}, "monotonic.income", "A trend constrains"),
        (TRAIN, {"monotonic.age": "increasing", "exclude": "age"}, "monotonic.age", "does not learn from 'age'"),
        (TRAIN, {"feature_info.age.label": "Age", "exclude": "age"}, "feature_info.age.label", "does not learn"),
        (TRAIN, {"params.criterion": "squared_error"}, "params.criterion", "not for classification"),
        (TRAIN, {"protected": "status"}, "protected", "is the target"),
        (TRY, {"features.income": "a lot"}, "features.income", "'a lot' is not a number"),
        (TRY, {"features.income": "1\0"}, "features.income", "NUL"),
        (AUDIT, {}, "protected", "Tick at least one."),
        (AUDIT, {"protected": "income", "bands.income": ""}, "bands.income", "bands start, such as 25, 62."),
        (AUDIT, {"protected": "sex", "reference.sex": "mail"}, "reference.sex", "male"),
        ("/console/models/loans/versions/1/compare", {"alias": "2nd"}, "alias", "starts with a letter"),
        ("/console/models/loans/versions/1/compare", {"alias": "Production"}, "alias", "letter case"),
        ("/console/log", {"head": "abc"}, "head", "64 hexadecimal"),
    ],
)
def test_a_mistake_is_shown_beside_its_field_in_the_forms_words(demo, visitor, address, typed, field, words):
    response = visitor(demo).post(address, data={"model": "fine", "target": "status", "seed": "12"} | typed)
    page, note = Page(response, 422), mistakes(response)[field]
    assert words in note and not re.search(r"[a-z]_[a-z]|\b(costs|params|tune|monotonic|features)\b|[{}]", note)
    if field != "protected" and "value" in page.field(field):
        assert page.field(field)["value"] == typed[field]
    if address == TRAIN:
        assert page.field("seed")["value"] == "12"
        assert {"value": typed.get("target", "status"), "selected": None} in page.all("option")


def test_a_mistake_is_not_made_up_from_another(demo, visitor):
    """With its wrong favorable label set aside, the form would seem to have a cutoff and no such label."""
    typed = {"model": "fine", "target": "status", "cutoff": "0.5", "favorable": "car", "params.max_depth": "0"}
    assert mistakes(visitor(demo).post(TRAIN, data=typed)).keys() == {"favorable", "params.max_depth"}


def test_a_period_that_ends_before_it_starts_is_one_mistake(demo, visitor):
    typed = {"protected": "sex", "dataset": "decisions", "decisions.from": "2099-02-01", "decisions.to": "2099-01-01"}
    assert list(mistakes(visitor(demo).post("/console/models/loans/versions/1/audit", data=typed))) == ["decisions.to"]


def test_a_search_with_a_mistake_keeps_its_fields(demo, visitor):
    page = Page(visitor(demo).get("/console/decisions?applicant_id=A-17&model=laons"), 404)
    assert "Did you mean 'loans'?" in page.text and page.field("model")["aria-invalid"]
    assert page.field("applicant_id")["value"] == "A-17"


def test_padding_around_a_pasted_id_is_ignored_unless_it_was_recorded(demo, refusal, visitor):
    body = {"model": "loans@1", "applicant_id": "B-4 ", "features": EXAMPLE_FEATURES}
    padded = ok(demo.client.post("/predict", json=body))
    for typed, decision in [("A-17 ", refusal), ("\u00a0A-17\u200b", refusal), ("B-4 ", padded)]:
        page = Page(visitor(demo).get("/console/decisions", params={"applicant_id": typed}))
        assert f"/console/decisions/{decision['decision_id']}" in page.links
        (download,) = (link for link in page.links if ".csv" in link)
        assert decision["decision_id"] in visitor(demo).get(download).text


def test_a_what_if_reads_numbers_as_pages_print_them(demo, visitor):
    page = Page(visitor(demo).post(TRY, data=APPLICANT | {"features.credit_score": "39,151"}))
    assert "Applicant: 39,151 " in page.text


def test_beside_decimal_commas_a_what_if_asks_what_a_number_with_two_meanings_is(demo, visitor):
    rows = "".join(f"{row % 7},125;{'yes' if row % 7 > 2 else 'no'}\n" for row in range(70))
    dataset = upload(demo.client, f"rate;paid\n{rows}1.000,5;yes\n".encode())
    address = f"/console/models/{train(demo.client, dataset, 'paid', params={'max_depth': 1})['model']}/versions/1/try"
    client = visitor(demo)
    assert "Applicant: 1.125 " in Page(client.get(f"{address}?row=2")).text
    for typed, read in {"41983": "41,983", "41.9830": "41.983", "2,5": "2.5", "41,983.5": "41,983.5"}.items():
        assert f"Applicant: {read} " in Page(client.post(address, data={"features.rate": typed})).text
    assert "Type 41983 or 41.9830." in mistakes(client.post(address, data={"features.rate": "41,983"}))["features.rate"]
    assert "two meanings" in mistakes(client.post(address, data={"features.rate": "41.983"}))["features.rate"]


def test_every_label_of_a_target_is_offered_as_favorable(demo, visitor):
    content = table(120, grade=lambda _, row: f"G{row % 12}", band=lambda _, row: 10 * (row % 12))
    page = Page(visitor(demo).get(f"/console/datasets/{upload(demo.client, content)['id']}/train"))
    offered = {option.get("value") for option in page.all("option")}
    assert {f"G{at}" for at in range(12)} | {str(10 * at) for at in range(12)} <= offered


def test_training_again_starts_from_only_what_was_typed(demo, visitor):
    client, typed = visitor(demo), {"model": new_name(), "target": "status", "params.max_depth": "2"}
    job = ended(client, client.post(TRAIN, data=typed | {"feature_info.income.label": "pay"}))
    assert "Greatest depth 2" in job.text and "min_samples" not in job.text and "mutable" not in job.text
    assert "Data set synthetic-loans.csv" in job.text and "/console/datasets/demo-loans" in job.links
    (again,) = (link for link in job.links if "like=" in link)
    form = Page(client.get(again))
    filled = {each["name"]: each["value"] for each in form.all("input") if each["value"] and "type" not in each}
    assert filled == {"model": typed["model"], "params.max_depth": "2", "feature_info.income.label": "pay"}
    assert [option["value"] for option in form.all("option") if "selected" in option] == ["status"]
    assert "no field" not in form.text


def test_training_again_says_what_the_form_cannot_carry_over(demo, visitor):
    body = {"model": new_name(), "dataset": "demo-loans", "target": "status", "params": {"purity": 0.5}}
    form = Page(visitor(demo).get(TRAIN, params={"like": ok(demo.client.post("/train", json=body), 202)["id"]}))
    assert "also set params.purity" in form.text


def test_a_form_sent_twice_at_once_starts_one_job(demo, demo_audit, visitor):
    training = {"model": new_name(), "target": "status", "params.max_depth": 1}
    search = f"/console/audits/{demo_audit}/alternatives"
    for address, typed in [(TRAIN, training), (AUDIT, {"protected": "home"}), (search, {"attribute": "sex"})]:
        with ThreadPoolExecutor() as pool:
            clicks = [pool.submit(visitor(demo).post, address, data=typed) for _ in range(2)]
        (job,) = {click.result().headers["location"] for click in clicks}
    assert visitor(demo).post(f"{job}/cancel").status_code == 303  # the search is the only long one
    first, second = (visitor(demo).post(TRAIN, data=training | {"seed": seed}).headers["location"] for seed in (1, 2))
    assert first != second
