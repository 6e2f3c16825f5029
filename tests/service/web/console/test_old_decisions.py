"""Versions that release 2.0.0 stored call some referrals favorable. The console shows them as referrals."""

from pathlib import Path

from tests.client import ok
from tests.released.test_released import restore
from tests.service.web.console.pages import Page


def test_a_favorable_referral_is_shown_as_referred(sqlite_url, start_server, visitor):
    then = restore(Path(__file__).parents[3] / "released" / "2.0.0", sqlite_url)
    server = start_server(sqlite_url, "--no-worker")
    api, client = server.client, visitor(server)
    api.headers["Authorization"] = f"Bearer {then['key']}"
    client.post("/console/sign-in", data={"key": then["key"]})

    # A value far out of range refers an application, and leaves some of these with a favorable prediction.
    answers = (
        ok(api.post("/predict", json=body | {"record": True, "features": body["features"] | {name: 1e9}}))
        for body, _ in then["what_ifs"]
        for name, value in body["features"].items()
        if type(value) in (int, float)
    )
    old = next(each for each in answers if each["favorable"] and each["action"] == "refer")
    own, version = (
        f"/console/decisions/{old['decision_id']}",
        f"/console/models/{old['model']}/versions/{old['version']}",
    )
    assert "can call an applicant favorable whom it refers" in Page(client.get(version)).text
    assert "Information value" in client.get(f"{version}/evidence").text  # counted from its rows
    for model in ok(api.get("/models"))["items"]:
        for number in range(1, model["latest_version"] + 1):
            assert ok(api.get(f"/models/{model['name']}/versions/{number}/readiness"))["concerns"]
    for address in (own, f"{version}/try?decision={old['decision_id']}"):
        assert "Referred to a person" in Page(client.get(address)).text
    for address in ("/", "/console/decisions", "/console/reviews"):
        row = client.get(address).text.split(own)[1].split("</td>")[0]
        assert ">referred<" in row and str(old["prediction"]) not in row.partition("<td>")[2]
