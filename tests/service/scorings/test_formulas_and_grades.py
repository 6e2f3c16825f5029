"""What a scoring and /v2 ask for and give, under a policy with inputs, derived fields and grades."""

import csv
import io
import struct

import duckdb
import pytest

from tests.client import finish, ok, refused, train
from tests.service.policies.test_whole_policy import CAP, FRAUD, POLICY, loans
from tests.service.random_versions import reference, upload_frame

pytestmark = pytest.mark.slow

TERMS = {"apr": 7.9, "APR": "=low", "row": 20_000, "secured": True}
SENT = ["loan_amount", "income", "inquiries", "fraud"]


@pytest.fixture(scope="module")
def version(api):
    """It declines only by its rules."""
    return train(
        api,
        upload_frame(api, loans(400, 0)),
        "status",
        favorable="good",
        features=["loan_amount", "income", "inquiries"],
        params={"max_depth": 1},
        cutoff=0.01,
        inputs=POLICY["inputs"],
        derived={"loan_to_income": "loan_amount / income"},
        rules=[FRAUD, CAP],
        grades=[{"name": "+A", "from_probability": 0, "terms": TERMS}],
    )


def applicants():
    """One is approved, one is over the cap, and one is a fraud with no ratio."""
    return loans(3, 1).assign(loan_amount=[14_400, 20_000, 9000], income=[36_000, 32_000, 0], fraud=["no", "no", "yes"])


def request(api, version, frame, **options):
    return {"model": reference(version), "dataset": upload_frame(api, frame)["id"], **options}


def test_a_recorded_scoring_ignores_the_files_own_ratio_and_verifies(api, version):
    frame = applicants().assign(loan_to_income=0.04, id=["a", "b", "c"])
    result = finish(api, "/scorings", request(api, version, frame, record=True, applicant_id_column="id"))
    assert ("derived_column_ignored", "loan_to_income") in [
        (each["code"], each["column"]) for each in result["warnings"]
    ]
    header, *lines = csv.reader(io.StringIO(api.get(result["download"]).text))
    assert header[-6:] == ["grade", "term_apr", "term_APR_", "term_row", "term_secured", "derived_loan_to_income"]
    assert [line[-6:] for line in lines] == [
        ["'+A", "7.9", "'=low", "20000", "true", "0.4"],
        ["", "", "", "", "", "0.625"],
        ["", "", "", "", "", ""],
    ]
    stored = ok(api.get(f"/decisions/{lines[0][header.index('decision_id')]}"))
    assert (stored["grade"], stored["terms"], stored["derived"]) == ("+A", TERMS, {"loan_to_income": 0.4})
    assert ok(api.get("/decisions/verify"))["valid"]


def test_the_columns_keep_their_types_when_everyone_is_declined(api, version, tmp_path):
    result = finish(api, "/scorings", request(api, version, applicants().assign(fraud="yes")))
    path = tmp_path / "scoring.parquet"
    path.write_bytes(api.get(result["download"], params={"format": "parquet"}).content)
    with duckdb.connect() as connection:
        types = list(map(str, connection.read_parquet(str(path)).types))
    assert types[-6:] == ["VARCHAR", "DOUBLE", "VARCHAR", "BIGINT", "VARCHAR", "DOUBLE"]


def test_a_file_must_have_each_input_and_only_its_values(api, version):
    refused(api.post("/scorings", json=request(api, version, applicants().drop(columns="fraud"))), 422, "'fraud'")
    job = api.post("/scorings", params={"wait": 60}, json=request(api, version, applicants().assign(fraud="Y")))
    assert "'Y' is not among this input's values" in job.text


def test_the_inference_protocol_takes_what_is_sent_and_gives_what_is_asked_for(api, version):
    route = f"/v2/models/{version['model']}/versions/{version['version']}"
    metadata = ok(api.get(route))
    assert [each["name"] for each in metadata["inputs"]] == [*SENT, "applicant_id"]
    frame = applicants().assign(loan_to_income=0.04)

    def infer(names, outputs, **parameters):
        inputs = [
            {"name": name, "shape": [3], "datatype": "BYTES", "data": frame[name].astype(str).tolist()}
            for name in names
        ]
        asked = [{"name": name} for name in outputs]
        return api.post(f"{route}/infer", json={"inputs": inputs, "outputs": asked, "parameters": parameters})

    outputs = ok(infer(SENT, ["grade", "term_apr", "term_secured", "derived_loan_to_income"]))["outputs"]
    expected = [["+A", "", ""], [7.9, None, None], ["true", "", ""], [0.4, 0.625, None]]
    assert [each["data"] for each in outputs] == expected
    as_bytes = infer(SENT, ["derived_loan_to_income"], binary_data_output=True).content
    assert str(struct.unpack("<3d", as_bytes[-24:])) == "(0.4, 0.625, nan)"
    problem = refused(infer([*SENT, "loan_to_income"], ["grade"]), 422, "works this out itself")
    assert (problem["code"], problem["error"]) == ("derived_feature", problem["detail"])
