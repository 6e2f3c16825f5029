"""Files of outcomes: what they change, the record that they leave, and two of them at once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.client import cut_like, new_name, ok, refused, upload
from tests.service.ledger.steps import apply, batch, counts, ids, outcomes_of, report
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.errors import Unavailable
from whytree.service.kit.settings import Settings
from whytree.service.ledger.outcomes.receipts import get_outcome_file, save_progress, taking_turn
from whytree.service.ledger.outcomes.schemas import OutcomeFile


def outcomes_file(api, key, outcomes):
    lines = "".join(f"{name},{outcome}\n" for name, outcome in outcomes)
    return upload(api, f"{key},outcome\n{lines}".encode())["id"]


def test_an_old_file_can_be_previewed_and_every_sending_is_counted_and_kept(each_api, install):
    api = each_api
    model = install(api)
    loans = [new_name() for _ in range(3)]
    decisions = [apply(api, model, loan) for loan in loans]
    march = outcomes_file(api, "reference", [(loans[0], "repaid"), (loans[1], "repaid"), ("stranger", "repaid")])
    april = outcomes_file(api, "reference", zip(loans, ["repaid", "defaulted", "repaid"], strict=True))

    first = report(api, dataset=march)
    second = report(api, dataset=april)
    preview = report(api, dataset=march, dry_run=True)
    assert outcomes_of(api, *decisions) == ["repaid", "defaulted", "repaid"]
    again = report(api, dataset=march)
    assert outcomes_of(api, *decisions) == ["repaid"] * 3

    assert cut_like(first, counts()) == counts(recorded=2)
    assert cut_like(second, counts()) == counts(recorded=2, replaced=1, unchanged=1)
    for receipt in (preview, again):
        assert cut_like(receipt, counts()) == counts(recorded=1, replaced=1, reverted=1, unchanged=1)
        assert receipt["sent_before"] == first["created_at"]
    assert (preview["id"], preview["status"], again["status"]) == (None, "dry_run", "stored")

    listed = ok(api.get("/outcomes/files", params={"dataset": march}))["items"]
    assert [each["id"] for each in listed] == [again["id"], first["id"]]
    assert ok(api.get(f"/outcomes/files/{first['id']}")) == first
    assert first["unmatched"] == [{"row": 3, "reference": "stranger", "cause": "unknown"}]
    assert api.delete(f"/datasets/{march}").status_code == 204
    assert ok(api.get(f"/outcomes/files/{first['id']}")) == first | {"unmatched": []}
    refused(api.get("/outcomes/files/absent"), 404)


def test_of_two_files_that_disagree_at_once_the_later_wins_as_a_whole(each_api, install):
    api = each_api
    decided = ids(ok(api.post("/predict/batch", json=batch(install(api), *[None] * 4000)))["results"])
    # In opposite orders, so that files which were stored side by side would each end with a part.
    files = [
        outcomes_file(api, "decision_id", [(id, "repaid") for id in decided]),
        outcomes_file(api, "decision_id", [(id, "defaulted") for id in reversed(decided)]),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda file: report(api, dataset=file, dry_run=True), files))  # starts a helper for each
        receipts = list(pool.map(lambda file: report(api, dataset=file), files))
    earlier, later = sorted(receipts, key=lambda receipt: receipt["id"])
    assert (earlier["replaced"], later["replaced"]) == (0, 4000)
    assert report(api, dataset=later["dataset"], dry_run=True)["unchanged"] == 4000


def test_a_file_that_falls_silent_loses_its_turn_and_can_store_no_more(database_url):
    ctx = Context(Settings(database_url=database_url, worker_timeout_seconds=1))
    names = dict.fromkeys(["dataset", "dataset_name", "dataset_sha256", "key_column", "outcome_column"], "any")
    silent = OutcomeFile(
        id=None, status="storing", created_at=0, created_by=ANONYMOUS.name, model=None, sent_before=None, **names
    )
    with closing(ctx.db):
        upgrade(ctx.db)
        with taking_turn(ctx, silent), taking_turn(ctx, silent.model_copy()):
            assert get_outcome_file(ctx, silent.id).status == "cut_short"
            with pytest.raises(Unavailable, match="went ahead"), ctx.db.write() as connection:
                save_progress(connection, silent)
