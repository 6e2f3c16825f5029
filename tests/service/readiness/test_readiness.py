"""The list of what to weigh before a version goes live, and what it holds back."""

import numpy as np
import pandas as pd
import pytest

from tests.client import finish, new_name, ok, train, upload

ROUTINE = {"not_audited", "not_evaluated", "reason_unworded"}
LATE = {"name": "late", "action": "decline", "when": [{"feature": "debt", "operator": ">", "operand": 97}]}


@pytest.fixture(scope="module")
def book(api):
    """Low debt is good. The past also rewarded no income, a blank for arrears, youth and men."""
    random = np.random.default_rng(0)
    rows = 3000
    frame = pd.DataFrame({name: random.integers(0, 100, rows) for name in ("debt", "income", "arrears")})
    frame["age"] = random.integers(20, 80, rows)
    frame["sex"] = random.choice(["female", "male"], rows)
    frame["state"] = random.choice(["CA", "NY"], rows)
    frame["arrears"] = frame.arrears.where(random.random(rows) > 0.1)
    log_odds = 3 - frame.debt / 20 + 2 * (frame.income > 50) + 5 * (frame.income < 5) + 4 * frame.arrears.isna()
    log_odds += (frame.sex == "male") * 2.0 + (frame.state == "CA") - 4 * (frame.age > 65) - 1.5
    frame["status"] = np.where(random.logistic(size=rows) < log_odds, "good", "bad")
    frame["recovered"] = (frame.status == "bad") * (random.random(rows) < 0.4) * 100
    frame["loan_id"] = np.arange(rows)
    return upload(api, frame.to_csv(index=False).encode())


def request(book, features, **options):
    usual = {"model": new_name(), "favorable": "good", "params": {"max_depth": 2, "min_samples_leaf": 40}}
    return usual | {"dataset": book["id"], "target": "status", "features": features} | options


def readiness(api, name, number=1):
    return ok(api.get(f"/models/{name}/versions/{number}/readiness"))


def found(answer):
    return [
        (each["code"], each["feature"], each["blocking"]) for each in answer["concerns"] if each["code"] not in ROUTINE
    ]


@pytest.mark.parametrize(
    ("features", "options", "expected"),
    [
        (["debt"], {}, []),
        (["recovered", "debt"], {}, [("target_leak", "recovered", True)]),
        (["sex"], {"protected": ["sex"], "cutoff": 0.65}, [("protected_feature", "sex", True)]),
        (["debt"], {"cutoff": 0.01}, [("one_action", None, True)]),
        (["income"], {"params": {"max_leaf_nodes": 3}, "cutoff": 0.65}, [("rewards_wrong_end", "income", False)]),
        (["arrears"], {"params": {"max_depth": 1}, "cutoff": 0.8}, [("missing_pays", "arrears", False)]),
        (
            ["arrears"],
            {"params": {"max_depth": 1}, "cutoff": 0.8, "feature_info": {"arrears": {"missing": "none"}}},
            [],
        ),
        (["age"], {}, [("age_counts_against", "age", False)]),
        (["state"], {"cutoff": 0.68}, [("place", "state", False)]),
    ],
)
def test_each_fault_is_stated_once_and_a_leak_holds_back_a_first_version(api, book, features, options, expected):
    made = finish(api, "/train", request(book, features, **options))
    answer = readiness(api, made["model"])
    assert found(answer) == expected and made["concerns"] == answer["concerns"]
    is_live = ok(api.get(f"/models/{made['model']}"))["aliases"] == {"production": 1}
    assert answer["ready"] == (not any(blocking for _, _, blocking in expected))
    assert is_live == ("recovered" not in features)


@pytest.fixture(scope="module")
def odd_book(api):
    """Each column has one oddity that the past rewarded."""
    random = np.random.default_rng(0)
    rows = 3000
    frame = pd.DataFrame({"ApprovalFY": random.integers(2000, 2020, rows), "debt": random.integers(0, 100, rows)})
    frame["checking"] = random.choice(["none", "unknown"], rows, p=[0.6, 0.4])
    frame["history"] = random.choice(["repaid", "critical"], rows, p=[0.7, 0.3])
    frame["arrears"] = random.choice([0, 3, np.nan], rows, p=[0.6, 0.3, 0.1])
    frame["cards"] = random.integers(0, 30, rows)
    log_odds = 2.0 * (frame.checking == "unknown") + 2 * (frame.history == "critical") - 2 * (frame.arrears > 0)
    log_odds += 2 * (frame.debt > 50) - 2 * (frame.ApprovalFY > 2010) - 2 * ((frame.cards < 10) | (frame.cards > 19))
    frame["status"] = np.where(random.logistic(size=rows) < log_odds + 1, "good", "bad")
    return upload(api, frame.to_csv(index=False).encode())


@pytest.mark.parametrize(
    ("feature", "code", "words"),
    [
        ("ApprovalFY", "date", "the date in 'ApprovalFY'"),
        ("checking", "unknown_pays", "“unknown” can score"),
        ("history", "bad_record_pays", "“critical” can score"),
        ("arrears", "missing_scores_best", "No value of 'arrears' scores better than a blank"),
        ("debt", "unexpected_direction", "A higher 'debt' scores better"),
        ("cards", "turns", "highest for a 'cards' above 9.5 and up to 19.5"),
    ],
)
def test_what_a_committee_would_ask_about_is_on_the_list(api, odd_book, feature, code, words):
    params = {"max_leaf_nodes": 3 if feature == "cards" else 2}
    made = finish(api, "/train", request(odd_book, [feature], params=params))
    (concern,) = [each for each in made["concerns"] if each["code"] not in ROUTINE]
    assert concern["code"] == code and words in concern["text"]


@pytest.mark.parametrize(
    ("feature", "code", "condition"),
    [
        ("checking", "unknown_pays", {"operator": "in", "operand": ["unknown"]}),
        ("arrears", "missing_scores_best", {"operator": "is_missing"}),
    ],
)
def test_a_rule_that_refers_everyone_with_the_answer_settles_its_concern(api, odd_book, feature, code, condition):
    name = finish(api, "/train", request(odd_book, [feature], params={"max_leaf_nodes": 2}))["model"]

    def concerns_under(*when):
        rule = {"name": "look", "action": "refer", "when": when}
        revised = ok(api.post(f"/models/{name}/versions/1/revise", json={"rules": [rule]}), 201)
        return [each["code"] for each in revised["concerns"]]

    answered = {"feature": feature, **condition}
    assert code not in concerns_under(answered)
    assert code in concerns_under(answered, {"feature": "debt", "operator": ">", "operand": 90})


def test_a_sound_version_has_an_empty_list_once_it_is_worded_audited_and_evaluated(api, book):
    left_out = ["income", "arrears", "age", "state", "recovered"]  # and training leaves out loan_id and sex
    name = finish(api, "/train", request(book, None, exclude=left_out))["model"]
    assert {each["code"] for each in readiness(api, name)["concerns"]} == ROUTINE
    finish(api, "/audits", {"model": name, "threshold": 0.5})
    assert ("not_audited", "sex") in {(each["code"], each["feature"]) for each in readiness(api, name)["concerns"]}
    finish(api, "/audits", {"model": name})
    finish(api, "/evaluations", {"model": name})
    wording = {"feature_info": {"debt": {"reason": "Too much debt"}}}
    assert ok(api.post(f"/models/{name}/versions/1/revise", json=wording), 201)["concerns"] == []
    assert readiness(api, name, 2) == {"ready": True, "concerns": []}
    stricter = ok(api.post(f"/models/{name}/versions/2/revise", json={"rules": [LATE]}), 201)
    assert [each["code"] for each in stricter["concerns"]] == ["not_audited"]


def test_a_cutoff_that_a_revision_of_production_asks_for_is_not_called_dropped(api, book):
    name = finish(api, "/train", request(book, ["debt"], rules=[LATE]))["model"]

    def dropped(parent, **revision):
        made = ok(api.post(f"/models/{name}/versions/{parent}/revise", json=revision), 201)
        return " ".join(each["text"] for each in made["concerns"] if each["code"] == "policy_dropped")

    assert dropped(1, cutoff=0.61) == dropped(2, refer_from=0.4) == ""
    forgotten = dropped(3, rules=[])
    assert f"The rule “{LATE['name']}” is gone" in forgotten and "cutoff" not in forgotten
    ok(api.put(f"/models/{name}/aliases/production", json={"version": 2}))
    assert "and was 61%" in dropped(1)


def test_a_promotion_acts_at_once_and_answers_with_what_it_changes(api, book):
    name = finish(api, "/train", request(book, ["debt"], rules=[LATE]))["model"]
    finish(api, "/train", request(book, ["debt", "income"], model=name, params={"max_depth": 1}))
    before = readiness(api, name, 2)
    assert found(before) == [("new_input", "income", True), ("policy_dropped", None, False)]
    promoted = ok(api.put(f"/models/{name}/aliases/production", json={"version": 2}))
    assert (promoted["version"], promoted["previous_version"], promoted["concerns"]) == (2, 1, before["concerns"])
    assert found(readiness(api, name, 2)) == []


def test_an_audit_does_not_repeat_direct_use_and_names_an_attribute_once(api, book):
    name = finish(api, "/train", request(book, ["sex"], protected=["sex"], cutoff=0.65, promote=True))["model"]
    audit = ok(api.get(f"/audits/{finish(api, '/audits', {'model': name})['audit']}"))
    assert {"disparity", "protected_feature"} <= {finding["code"] for finding in audit["findings"]}
    answer = readiness(api, name)
    assert found(answer) == [("protected_feature", "sex", True), ("audit_concern", "sex", False)]
    assert "directly" not in str(answer)


def test_an_alternative_keeps_the_leak_of_its_baseline(api, book):
    asked = request(book, ["recovered", "sex", "debt"], protected=["sex"], params={"max_depth": 3})
    name = finish(api, "/train", asked)["model"]
    search = {"model": f"{name}@1", "attribute": "sex", "targets": [0.8], "max_accuracy_loss": 0.5}
    candidate = finish(api, "/alternatives", search)["candidates"][0]
    blocking = [each for each in found(readiness(api, name, candidate["version"])) if each[2]]
    assert ("target_leak", "recovered", True) in blocking and ("protected_feature", "sex", True) not in blocking


def test_an_imported_tree_is_checked_without_its_rows(api, book):
    made = finish(api, "/train", request(book, ["arrears"], params={"max_depth": 1}, cutoff=0.8))
    pmml = api.get(f"/models/{made['model']}/versions/1/tree?format=pmml").content
    imported = ok(api.post(f"/models/{new_name()}/import", content=pmml, params={"favorable": "good"}), 201)
    assert {"missing_pays", "no_dataset"} <= {code for code, _, _ in found(imported)}
    (blank,) = (each["text"] for each in imported["concerns"] if each["code"] == "missing_pays")
    assert "efer a blank by a rule" in blank and "train" not in blank


def test_a_regression_is_faulted_only_for_what_needs_no_favorable_label(api, book):
    version = train(api, book, "debt", features=["income", "state"], params={"max_depth": 8})
    assert [each["code"] for each in readiness(api, version["model"])["concerns"]] == ["thin_leaves", "not_evaluated"]
