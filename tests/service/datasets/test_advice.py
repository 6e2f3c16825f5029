import random

from tests.client import train, upload
from tests.service.datasets.saved_forms import text

CODES = {"identifier", "target_leak", "target_leak_by_missing", "constant_column", "rare_class"}


def advice(api, rows, target):
    version = train(api, upload(api, text([rows[0], *(row.values() for row in rows)])), target, params={"max_depth": 2})
    return version, {(each["code"], each.get("column")) for each in version["warnings"] if each["code"] in CODES}


def test_each_suspect_column_is_named_and_no_honest_one(api):
    rng = random.Random(0)
    rows = [
        {
            "loan_id": 5000 + 3 * index,
            "email": f"applicant{index}@example.com",
            "income": rng.gauss(50_000 - 9000 * bad, 9000),
            "balance": 7 * index,
            "recovered": bad * rng.randrange(1, 900),
            "closed_as": "written off" if bad else "paid",
            "last_score": None if bad else rng.randrange(300, 800),
            "last_visit": None if rng.random() < (0.8 if bad else 0.1) else rng.randrange(90),
            "CustNum": 70_000 + index // 2,
            "country": "US",
            "bad": bad,
        }
        for index in range(600)
        for bad in [int(rng.random() < 0.3)]
    ]
    version, warned = advice(api, rows, "bad")
    assert warned == {
        *(("identifier", "loan_id"), ("identifier", "email"), ("constant_column", "country")),
        *(("target_leak", "recovered"), ("target_leak", "closed_as"), ("target_leak", "last_score")),
        *(("target_leak_by_missing", "last_visit"), ("identifier", "CustNum")),
    }
    assert "balance" in version["features"] and not {"loan_id", "email"} & set(version["features"])


def test_a_very_rare_class_is_named(api):
    rows = [
        {"age": index % 47, "status": "fraud" if index < 4 else ["paid", "late"][index % 2]} for index in range(600)
    ]
    version, warned = advice(api, rows, "status")
    assert warned == {("rare_class", None)} and "'fraud'" in str(version["warnings"])


def test_hmeq_gives_its_target_away_by_a_missing_ratio(api, public_data):
    version = train(api, upload(api, public_data("hmeq.csv")), "BAD", params={"max_depth": 2})
    assert [each["column"] for each in version["warnings"] if each["code"] in CODES] == ["DEBTINC"]
