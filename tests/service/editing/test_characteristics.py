"""A version's characteristics through the API, against pandas on the uploaded file."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.client import finish, new_name, ok, refused, train, upload
from whytree.service.demo import synthetic_loans

LOANS = synthetic_loans(1200, seed=11)
OPTIONS = {"favorable": "repaid", "protected": ["sex", "age"]}


def address(version):
    return f"/models/{version['model']}/versions/{version['version']}"


def by_feature(api, version):
    return {each["feature"]: each for each in ok(api.get(f"{address(version)}/characteristics"))["items"]}


def test_a_card_has_the_analysts_bands_and_every_other_feature_too(api):
    tune = {"folds": 2, "max_splits": 8}
    tables = {"income": {"edges": [30_000, 60_000]}}
    options = OPTIONS | {"family": "scorecard", "tune": tune, "tables": tables, "test_fraction": 0}
    card = train(api, upload(api, LOANS), "status", **options)
    found = by_feature(api, card)
    frame = pd.read_csv(io.BytesIO(LOANS))
    counts = pd.crosstab(pd.cut(frame.income, [-np.inf, 30_000, 60_000, np.inf]), frame.status == "repaid")
    bands = found["income"]["bands"]
    assert [band["count"] for band in bands] == counts.sum(axis=1).tolist()
    shares = counts / counts.sum()
    assert [band["weight_of_evidence"] for band in bands] == pytest.approx(list(np.log(shares[True] / shares[False])))
    printed = api.get(f"{address(card)}/tree", params={"format": "text"}).text
    assert all(band["text"] in printed for band in bands)
    assert {name: each["used"] for name, each in found.items()} == {
        name: importance > 0 for name, importance in card["importances"].items()
    }
    assert all(sum(band["count"] for band in each["bands"]) == len(frame) for each in found.values())
    values = [each["information_value"] for each in found.values()]
    assert values == sorted(values, reverse=True)


def test_the_evidence_outlives_the_rows_and_is_in_the_report(api):
    dataset = upload(api, synthetic_loans(600, seed=12))
    tree = train(api, dataset, "status", **OPTIONS, params={"max_depth": 2})
    before = by_feature(api, tree)
    evaluation = finish(api, "/evaluations", {"model": tree["model"]})["evaluation"]
    file = json.loads(api.get(f"{address(tree)}/export").content)
    assert api.delete(f"/datasets/{dataset['id']}").status_code == 204
    assert by_feature(api, tree) == before
    strongest = next(iter(before.values()))
    report = api.get(f"/evaluations/{evaluation}/report").text
    assert f"{strongest['information_value']:.3f}" in report and strongest["bands"][0]["text"] in report

    del file["content"]["evidence"]  # as an earlier release wrote it
    earlier = ok(api.post(f"/models/{new_name()}/import", json=file), 201)
    refused(api.get(f"{address(earlier)}/characteristics"), 409, "stores no evidence")


def test_a_version_with_no_good_and_bad_is_refused(api, loans_data):
    regression = train(api, loans_data, "income", params={"max_depth": 1})
    refused(api.get(f"{address(regression)}/characteristics"), 422, "two classes", "predicts a number")
