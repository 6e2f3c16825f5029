import pytest
from sklearn.metrics import roc_auc_score

from tests.client import decide, refused, train, upload

OPTIONS = {"favorable": "repaid", "params": {"max_depth": 4}}


def test_the_later_rows_are_tested_on_and_their_date_is_no_feature(api, dated_loans):
    dataset, frame = dated_loans
    split = {"column": "applied_on", "date": "2025-10-01"}
    version = train(api, dataset, "status", test_from=split, **OPTIONS)
    later, test = frame[frame.applied_on >= "2025-10-01"], version["metrics"]["test"]
    assert (version["test_from"], version["test_fraction"]) == (split, None) and "applied_on" not in version["features"]
    assert (version["metrics"]["train"]["rows"], test["rows"]) == (len(frame) - len(later), len(later))
    scores = decide(api, version["model"], later, record=False).probabilities.str["repaid"]
    assert test["auc"] == pytest.approx(roc_auc_score(later.status == "repaid", scores))
    for name in ("auc", "ks", "brier", "log_loss", "accuracy", "favorable_rate"):
        assert test[f"{name}_interval"][0] < test[name] < test[f"{name}_interval"][1]
        assert version["metrics"]["train"][f"{name}_interval"] is None
    assert "2025-10-01 or later" in api.get(f"/console/models/{version['model']}/versions/1/details").text


def test_rows_with_no_date_are_trained_on_with_a_warning(api):
    lines = [f"{day and f'2025-01-{day:02} 18:00'},{day % 7},{day % 5}.5".lstrip("0") for day in range(31)]
    dataset = upload(api, "\n".join(["on,x,y", *lines]).encode())
    version = train(api, dataset, "y", test_from={"column": "on", "date": "2025-01-21"}, params={"max_depth": 1})
    assert (version["metrics"]["train"]["rows"], version["metrics"]["test"]["rows"]) == (21, 10)
    assert "undated_rows" in [warning["code"] for warning in version["warnings"]]
    assert version["metrics"]["test"]["rmse_interval"]


@pytest.mark.parametrize(
    ("split", "more", "words"),
    [
        ({"date": "2026-01-01"}, {}, ["no row to test", "2025-01-01 to 2025-12-31"]),
        ({"date": "2025-01-01"}, {}, ["no row to train"]),
        ({"date": "last June"}, {}, ["test_from.date"]),
        ({"column": "income"}, {}, ["not a column of dates", "applied_on"]),
        ({"column": "aplied_on"}, {}, ["applied_on"]),
        ({}, {"test_fraction": 0.3}, ["test_fraction or test_from"]),
    ],
)
def test_a_split_that_cannot_work_is_refused(api, dated_loans, split, more, words):
    body = {"model": "never", "dataset": dated_loans[0]["id"], "target": "status", **more}
    split = {"column": "applied_on", "date": "2025-06-01"} | split
    refused(api.post("/train", json=body | {"test_from": split}), 422, *words)
