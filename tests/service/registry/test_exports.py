"""The exports that run elsewhere, against /predict."""

import pytest

from tests import engines
from tests.client import ok, refused, train, upload
from tests.core.analysis.export.agreement import from_pmml

RULES = [
    {"name": "late", "when": [{"feature": "late_payments", "operator": ">=", "operand": 3}], "action": "decline"},
    {
        "name": "rents",
        "when": [
            {"feature": "home", "operator": "not_in", "operand": ["own"]},
            {"feature": "income", "operator": "<", "operand": 30000},
        ],
        "action": "refer",
    },
]


def address(version):
    return f"/models/{version['model']}/versions/{version['version']}/tree"


def assert_all_agree(api, version, dataset):
    """On up to 500 of the data set's rows."""
    rows = [
        {name: row[name] for name in version["features"]}
        for row in ok(api.get(f"/datasets/{dataset['id']}/rows", params={"limit": 500}))["items"]
    ]
    body = {"model": version["model"], "record": False, "rows": [{"features": row} for row in rows]}
    answers = ok(api.post("/predict/batch", json=body))["results"]
    names = ("prediction", "probabilities", "favorable", "action", "needs_review", "leaf", "score")
    expected = {name: [each[name] for each in answers] for name in names if answers[0][name] is not None}
    if version["classes"]:
        expected["probabilities"] = [list(each.values()) for each in expected["probabilities"]]

    def export(**options):
        return api.get(address(version), params=options).raise_for_status()

    inputs = {name: [row[name] for row in rows] for name in version["features"]}
    assert engines.onnx_answers(export(format="onnx").content, inputs) == expected
    assert from_pmml(engines.pmml_answers(export(format="pmml").text, inputs), version["classes"]) == expected
    types = {column["name"]: column["type"] for column in version["columns"]}
    with engines.duckdb.connect() as engine:
        for output in expected.keys() & {"prediction", "action", "leaf", "score"}:
            sql = export(format="sql", output=output).text
            assert (
                engines.answers(engine, sql, types, [list(row.values()) for row in rows[:100]])
                == expected[output][:100]
            )
    return expected


@pytest.mark.parametrize("family", ["tree", "scorecard"])
def test_each_format_decides_as_the_server_does(api, loans_data, family):
    choice = {"params": {"max_depth": 5}} if family == "tree" else {"tune": {"max_splits": 12, "folds": 2}}
    policy = {"favorable": "repaid", "cutoff": 0.7, "refer_from": 0.6, "rules": RULES}
    version = train(api, loans_data, "status", family=family, **choice, **policy)
    assert set(assert_all_agree(api, version, loans_data)["action"]) == {"approve", "refer", "decline"}


@pytest.mark.parametrize(
    ("name", "target"),
    [("hmeq.csv", "BAD"), ("penguins-raw.csv", "Island"), ("california_housing.csv", "median_house_value")],
)
def test_each_format_decides_public_data_as_the_server_does(api, public_data, name, target):
    dataset = upload(api, public_data(name))
    assert_all_agree(
        api, train(api, dataset, target, params={"max_depth": 6}, exclude=["Date Egg"] * (target == "Island")), dataset
    )


def test_an_output_needs_sql_and_a_model_that_has_it(api, install):
    tree = f"/models/{install(api)}/versions/1/tree"
    refused(api.get(tree, params={"format": "pmml", "output": "leaf"}), 422, "format=sql")
    refused(
        api.get(tree, params={"format": "sql", "output": "score"}), 422, "Choose from prediction, probability, leaf"
    )
