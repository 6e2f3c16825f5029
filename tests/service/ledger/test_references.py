"""A backend's own numbers for its applications, and outcomes that are reported by them."""

import pytest

from tests.client import new_name, ok, refused, upload
from tests.service.ledger.steps import application, apply, counts, ids, logged, outcomes_of, report, review


def test_a_reference_is_answered_searched_and_part_of_a_retry(each_api, install):
    api, model = each_api, install(each_api)
    request = {"json": application(model) | {"reference": 2041}, "headers": {"Idempotency-Key": model}}
    first = ok(api.post("/predict", **request))
    assert first["reference"] == "2041" and ok(api.post("/predict", **request)) == first
    refused(api.post("/predict", **request | {"json": application(model) | {"reference": "2042"}}), 422, "another")
    apply(api, model, "20410")
    assert ids(logged(api, model=model, reference="2041")) == ids([first])
    assert refused(api.post("/predict", json=application(model) | {"reference": ""}), 422)["field"] == "reference"


def test_an_outcome_by_reference_reaches_each_versions_latest_decision(each_api, install):
    api, loan = each_api, new_name()
    champion, challenger = install(api), install(api)
    decisions = [apply(api, model, loan) for model in (champion, champion, challenger)]
    assert report(api, reference=loan, outcome="repaid") == counts(recorded=2)
    correction = {"model": challenger, "rows": [{"reference": loan, "outcome": "defaulted"}]}
    assert report(api, **correction, dry_run=True) == counts(recorded=1, replaced=1)
    assert report(api, **correction) == counts(recorded=1, replaced=1)
    assert report(api, **correction) == counts(unchanged=1)
    assert outcomes_of(api, *decisions) == [None, "repaid", "defaulted"]
    history = ok(api.get(f"/decisions/{decisions[2]['decision_id']}"))["outcomes"]
    assert [each["outcome"] for each in history] == ["repaid", "defaulted"]

    rows = [{"reference": loan, "outcome": "defaulted"}, {"reference": "absent", "outcome": "repaid"}]
    assert refused(api.post("/outcomes", json={"rows": rows}), 404, "'absent'")["field"] == "rows[1].reference"
    assert outcomes_of(api, decisions[1]) == ["repaid"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("reference,outcome\n007,repaid\n12,defaulted\n7,repaid\n13,\n,repaid\n", {}),
        (
            "Servicing extract\n\nReference;STATUS;Balance\n"
            " 007 ;Repaid;0\n12;DEFAULTED;9,5\n7;repaid;0\n13;N/A;1\n;repaid;0\n",
            {},
        ),
        ("Loan no\tResult\n007\trepaid\n12\tdefaulted\n7\trepaid\n13\t\n\trepaid\n", {"reference_column": "Loan no"}),
    ],
    ids=["clean", "untidy", "named"],
)
def test_a_file_of_outcomes_is_recorded_and_its_unmatched_rows_are_listed(api, install, text, options):
    model = install(api)
    decisions = [apply(api, model, reference) for reference in ("007", 12, "13")]
    body = {"dataset": upload(api, text.encode())["id"], "model": model, **options}
    receipt = report(api, **body)
    assert (receipt["recorded"], receipt["blank"], receipt["unmatched_count"]) == (2, 1, 2)
    assert receipt["unmatched"] == [
        {"row": 3, "reference": "7", "cause": "unknown"},
        {"row": 5, "reference": None, "cause": "no_reference"},
    ]
    assert outcomes_of(api, *decisions) == ["repaid", "defaulted", None]


@pytest.mark.parametrize("spelling", ["{}.0", '"{:,}"', "00{}"])
def test_a_whole_number_matches_however_it_was_saved_but_leading_zeros_count(api, install, spelling):
    model = install(api)
    decisions = [apply(api, model, reference) for reference in (1_100_230, 1_100_237)]
    text = f"reference,outcome\n{spelling.format(1_100_230)},repaid\n{spelling.format(1_100_237)},defaulted\n"
    ok(api.post("/outcomes", json={"dataset": upload(api, text.encode())["id"], "model": model}))
    assert outcomes_of(api, *decisions) == ([None, None] if spelling == "00{}" else ["repaid", "defaulted"])


def test_a_file_with_one_bad_row_stores_nothing(api, install):
    model, loan = install(api), new_name()
    decision = apply(api, model, loan)
    for text, words in [
        (f"reference,outcome\n{loan},repaid\n{loan},repayed\n", ["Row 2", "'repaid'"]),
        (
            f"decision_id,outcome\n{decision['decision_id']},repaid\n{decision['decision_id']},defaulted\n",
            ["Row 2 contradicts"],
        ),
        (f"loan,outcome\n{loan},repaid\n", ["reference_column"]),
        (f"reference,first,second\n{loan},repaid,repaid\n", ["outcome_column"]),
    ]:
        refused(api.post("/outcomes", json={"dataset": upload(api, text.encode())["id"]}), 422, *words)
    assert outcomes_of(api, decision) == [None]


def test_a_dry_run_counts_what_an_erasure_then_removes(each_api, install):
    api, person, loan = each_api, new_name(), new_name()
    decision = apply(api, install(api), loan, person)
    ok(review(api, decision, True))
    file = upload(api, f"Reference,outcome\n{loan},repaid\n{loan},repaid\n".encode())
    ok(api.post("/outcomes", json={"dataset": file["id"]}))
    head = ok(api.get("/decisions/head"))
    counted = ok(api.post("/decisions/erase", json={"applicant_id": person, "dry_run": True}))
    held = [{"id": file["id"], "name": file["name"]}]
    assert counted == {"erased": 1, "outcomes": 1, "reviews": 1, "scorings": [], "datasets": held}
    assert ok(api.get("/decisions/head")) == head and len(logged(api, reference=loan)) == 1
    assert ok(api.post("/decisions/erase", json={"applicant_id": person})) == counted
    assert logged(api, reference=loan) == []
    refused(review(api, decision, False), 410)
    refused(api.post("/outcomes", json={"reference": loan, "outcome": "repaid"}), 404)


def test_every_erasure_names_the_files_of_outcomes_that_hold_the_applicant_until_they_are_deleted(each_api, install):
    api = each_api
    person = new_name()
    loan = 7_310_482
    decision = apply(api, install(api), loan, person)
    texts = [
        f"reference,outcome\n{loan},repaid\n",
        f'reference,outcome\n"{loan:,}",repaid\n',
        f"decision_id,outcome\n{decision['decision_id']},repaid\n",
        f"Facility,outcome\n{loan},repaid\n{loan},repaid\n",
    ]
    files = [upload(api, text.encode())["id"] for text in texts]
    report(api, dataset=files[-1], reference_column="Facility")

    def named(applicant_id=person, **more):
        answer = ok(api.post("/decisions/erase", json={"applicant_id": applicant_id, **more}))
        return [dataset["id"] for dataset in answer["datasets"]]

    assert named() == named() == named(dry_run=True) == files
    assert named(new_name()) == []
    files.append(upload(api, texts[0].encode())["id"])
    assert named() == files
    files.append(upload(api, f"reference,outcome\n{loan},defaulted\n".encode())["id"])
    assert named(references=[loan]) == named() == files
    for file in files:
        api.delete(f"/datasets/{file}")
    assert named() == []
