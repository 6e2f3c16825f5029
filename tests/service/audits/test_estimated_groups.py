import numpy as np
import pytest

from tests.client import decide, finish, ok, refused, upload

RACE = {"race": {"white": "p_white", "black": "p_black"}}


@pytest.fixture
def frame(dated_loans):
    frame = dated_loans[1][:700]
    black = np.random.default_rng(0).beta(np.where(frame.occupation == "care", 3, 0.5), 2)
    return frame.assign(p_white=(0.95 * (1 - black)).round(4), p_black=black.round(4))


def uploaded(api, frame):
    return {"dataset": upload(api, frame.to_csv(index=False).encode())["id"]}


def test_a_data_set_and_recorded_decisions_are_audited_by_weight(api, install, frame):
    name = install(api)
    favorable = decide(api, name, frame).favorable
    for rows in (uploaded(api, frame), {"decisions": {}}):
        id = finish(api, "/audits", {"model": name, "protected": ["sex"], "probabilities": RACE, **rows})["audit"]
        audit = ok(api.get(f"/audits/{id}"))
        sex, race, both = audit["attributes"]
        assert [each["estimated"] for each in (sex, race, both)] == [False, True, True]
        rates = {group["group"]: group["favorable_rate"] for group in race["groups"] + both["groups"]}
        assert rates["black"] == pytest.approx(np.average(favorable, weights=frame.p_black))
        men = frame.p_white * (frame.sex == "male")
        assert rates["male & white"] == pytest.approx(np.average(favorable, weights=men))
        assert race["proxies"][0]["feature"] == "occupation" and audit["settings"]["probabilities"] == RACE
        assert "estimated_groups" in [warning["code"] for warning in audit["warnings"]]
    for page in (f"/audits/{id}/report", f"/console/audits/{id}?attribute=race"):
        assert "The groups of race are estimates" in api.get(page).text


@pytest.mark.parametrize(("value", "words"), [(1.2, "is 1.2"), (-0.1, "is -0.1"), (0.99, "add up to 1.")])
def test_impossible_probabilities_are_refused_by_row(api, install, frame, value, words):
    name, frame = install(api), frame[:30].copy()
    frame.loc[16, ["p_white", "p_black"]] = 0.5, value
    body = {"model": name, "protected": [], "probabilities": RACE}
    refused(api.post("/audits", json=body | uploaded(api, frame)), 422, "row 17 ", words)
    decision = decide(api, name, frame).decision_id[16]
    refused(api.post("/audits", json=body | {"decisions": {}}), 422, decision, words)


def test_columns_that_hold_no_probabilities_are_refused(api, install, frame):
    body = {"model": install(api), "protected": [], **uploaded(api, frame[:30])}
    for column, words in (("p_blak", "p_black"), ("home", "only numbers"), ("p_white", "two groups")):
        asked = {"probabilities": {"race": {"white": "p_white", "black": column}}}
        refused(api.post("/audits", json=body | asked), 422, words)
    refused(api.post("/audits", json=body | {"probabilities": {"race": {"white": "p_white"}}}), 422, "probabilities")
