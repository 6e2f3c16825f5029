"""Seeded random versions on synthetic loans, with whatever a policy and a file can hold.

`test_agreement.py` holds every part of the product to what /predict answers for them. Give a new feature its place in
`Case`, or in `random_policy`, and the test covers it everywhere.
"""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tests.client import finish, new_name, ok, train, upload
from tests.synthetic import bureau_file

FEATURES = ["months_since_late", "utilization", "late_payments", "income", "home", "owns_car"]
CONDITIONS = [
    {"feature": "late_payments", "operator": ">=", "operand": 3},
    {"feature": "late_payments", "operator": "in", "operand": [96, 98]},
    {"feature": "months_since_late", "operator": "<", "operand": 6},
    {"feature": "income", "operator": "is_missing"},
    {"feature": "utilization", "operator": ">", "operand": 70},
    {"feature": "home", "operator": "in", "operand": ["other"]},
    {"feature": "inquiries", "operator": ">", "operand": 3},  # only rules test these two
    {"feature": "flagged", "operator": "in", "operand": ["yes"]},
]
INPUTS = {
    "fraud": {"type": "categorical", "values": ["hit", "clear"]},
    "collateral": {"type": "numeric"},
    "home": {"type": "categorical", "values": ["caravan"]},
}
HARMLESS_INPUTS = {"fraud": "clear", "collateral": 1e9}  # no rule holds for these
DERIVED = {
    "cover": "min(collateral / headroom, 5)",
    "limit_used": "balance / `credit limit`",
    "account_years": "(applied_on - opened_on) / 365.25",
    "headroom": "max(`credit limit` - balance, 0)",
}
DERIVED_FEATURES = ["limit_used", "account_years"]
OWN_CONDITIONS = {
    "fraud": {"feature": "fraud", "operator": "in", "operand": ["hit"]},
    "unserved": {"feature": "home", "operator": "in", "operand": ["caravan"]},
    "cap": {"feature": "limit_used", "operator": ">", "operand": 0.9},
    "new": {"feature": "account_years", "operator": "<", "operand": 0.5},
    "unsecured": {"feature": "cover", "operator": "<=", "operand": 0.4},
}
EDITS = {
    "scorecard": {
        "tables": {
            "utilization": {"edges": [20, 45, 70], "points": [25, 8, -6, -30]},
            "income": {"edges": [45_000], "missing": "worst"},
            "home": {"groups": [["own"], ["rent", "other"], ["mortgage"]]},
            "late_payments": {"edges": [0, 1]},
        }
    },
    "tree": {"nodes": {"0": {"feature": "home", "categories": ["own", "other"]}}},
}


@dataclass(frozen=True)
class Case:
    seed: int
    family: str
    origin: str = "trained"  # or "edited"; or the file that it is imported from: "pmml" or "version"
    weighted: bool = False

    def __str__(self):
        return f"{self.origin} {self.family}{' with weights' * self.weighted}"


def loans(rows, seed):
    """With codes, missing values, two yes/no columns, a group, and a weight that depends on the outcome."""
    frame, rng = bureau_file(rows, seed).drop(columns=["state", "age"]), np.random.default_rng(seed)
    good = frame.status == "good"
    frame["home"] = rng.choice(["rent", "own", "mortgage", "other"], rows, p=[0.4, 0.2, 0.3, 0.1])
    frame.loc[good & (rng.random(rows) < 0.3), "home"] = "own"
    frame["owns_car"] = np.where(rng.random(rows) < 0.3 + 0.35 * good, "true", "false")
    frame["flagged"] = np.where(rng.random(rows) < 0.08, "yes", "no")
    frame["sex"] = np.where(rng.random(rows) < 0.3 + frame.utilization / 250, "female", "male")
    return frame.assign(weight=np.where(good, 2.0, 1.0) * rng.choice([0.5, 1, 1.5], rows))


def applications(rows, seed):
    """Loans with the parts of `DERIVED`. A limit may be a code or zero, and some ratios are exactly the cap."""
    frame = loans(rows, seed)
    rng = np.random.default_rng([seed, 1])
    draw = rng.random(rows)
    limit = rng.integers(10, 200, rows) * 100
    used = np.where(draw > 0.97, 0.9, rng.beta(np.where(frame.status == "good", 2, 3), 2.5))
    frame["balance"] = (limit * used).round().astype(int)
    frame["credit limit"] = np.select([draw < 0.03, draw < 0.07], [0, -9], limit)
    applied = np.datetime64("2024-01-01") + rng.integers(0, 90, rows)
    frame["applied_on"] = applied.astype(str)
    frame["opened_on"] = (applied - rng.integers(30, 5000, rows)).astype(str)
    frame.loc[rng.random(rows) < 0.03, "opened_on"] = None
    return frame


def with_inputs(frame, seed):
    """Later applicants have what no training file does: the policy's inputs, and its declared category."""
    rng = np.random.default_rng([seed, 2])
    rows = len(frame)
    return frame.assign(
        fraud=rng.choice(["hit", "clear", None], rows, p=[0.04, 0.9, 0.06]),
        collateral=np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 400, rows) * 100),
        home=frame.home.mask(rng.random(rows) < 0.03, "caravan"),
    )


def with_strangers(frame, seed):
    """Some applicants are unlike any in training: a new category, an absurd amount, or a new missing value."""
    frame, draw = frame.copy(), np.random.default_rng(seed).random(len(frame))
    frame.loc[draw < 0.04, "home"] = "houseboat"
    frame.loc[(draw > 0.04) & (draw < 0.08), "utilization"] = 9000.0
    frame.loc[(draw > 0.08) & (draw < 0.12), "utilization"] = np.nan
    return frame


def upload_frame(api, frame):
    return upload(api, frame.to_csv(index=False).encode())


def records(frame):
    """Each row as a backend sends it."""
    sent = frame.drop(columns=["status", "weight"]).astype(object)
    return sent.where(sent.notna(), None).to_dict("records")


def random_policy(rng):
    """A cutoff, a band under it, a rule that declines, one that refers, and one of either kind with two conditions.

    It also has inputs and derived fields, with a rule of either kind on each, and grades.
    """
    first, second, *others = (CONDITIONS[at] for at in rng.permutation(len(CONDITIONS)))
    pair = list({condition["feature"]: condition for condition in others}.values())[:2]
    cutoff = round(rng.uniform(0.55, 0.7), 2)
    rules = [
        {"name": "stop", "when": [first], "action": "decline"},
        {"name": "look", "when": [second], "action": "refer"},
        {"name": "both", "when": pair, "action": str(rng.choice(["decline", "refer"]))},
    ]
    refer_from = round(cutoff - rng.uniform(0.15, 0.25), 2)
    for name, condition in OWN_CONDITIONS.items():
        rules.append({"name": name, "when": [condition], "action": str(rng.choice(["decline", "refer"]))})
    grades = [
        {"name": "B", "from_probability": round(cutoff + rng.uniform(0, 0.08), 2), "terms": {"apr": 11.9}},
        {"name": "A", "from_probability": 0.8, "terms": {"apr": 7.9, "limit": 20_000, "product": "prime"}},
        {"name": "C", "from_probability": 0, "terms": {"apr": 18, "limit": 5000}},
    ]
    own = {"inputs": INPUTS, "derived": DERIVED, "grades": grades}
    return {"cutoff": cutoff, "refer_from": refer_from, "rules": rules, **own}


def address(version):
    return f"/models/{version['model']}/versions/{version['version']}"


def reference(version):
    return f"{version['model']}@{version['version']}"


def revised(api, version, **changes):
    return ok(api.get(address(ok(api.post(f"{address(version)}/revise", json=changes), 201))))


def make_version(api, case, training, tested):
    """The case's version, under a random policy. `tested` is a data set of its test rows."""
    policy = random_policy(np.random.default_rng(case.seed))
    size = {"max_leaves": 24} if case.family == "tree" else {"max_splits": 14}
    options = {
        "family": case.family,
        "tune": size | {"folds": 2},
        "features": FEATURES if case.origin == "pmml" else FEATURES + DERIVED_FEATURES,
        "favorable": "good",
        "protected": ["sex"],
        "weight": "weight" if case.weighted else None,
        "test_dataset": tested["id"],
    }
    if case.origin == "trained":
        return train(api, training, "status", **options, **policy)
    if case.origin == "edited":
        edit = {"reason": "The analyst's own"} | EDITS[case.family]
        edited = finish(api, f"{address(train(api, training, 'status', **options, **policy))}/edit", edit)
        return ok(api.get(address(edited)))
    if case.origin == "version":
        file, settings = api.get(f"{address(train(api, training, 'status', **options, **policy))}/export"), {}
    else:
        file = api.get(f"{address(train(api, training, 'status', **options))}/tree", params={"format": "pmml"})
        settings = {"favorable": "good", "dataset": training["id"], "target": "status", "protected": "sex"}
    imported = ok(api.post(f"/models/{new_name()}/import", params=settings, content=file.content), 201)
    return revised(api, imported, **policy) if case.origin == "pmml" else ok(api.get(address(imported)))


def read_csv(response):
    return pd.read_csv(
        io.BytesIO(response.raise_for_status().content),
        encoding="utf-8-sig",
    )
