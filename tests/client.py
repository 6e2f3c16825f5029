"""Steps that many tests take through the HTTP API."""

import uuid
from pathlib import Path

import pandas as pd


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, status, *words):
    """Assert a problem document whose detail holds each of `words`."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status and problem["code"] and problem["title"]
    for word in words:
        assert word in problem["detail"], problem["detail"]
    return problem


def upload(api, content, name="data.csv", **options):
    if isinstance(content, Path):
        content, name = content.read_bytes(), content.name
    return ok(api.post("/datasets", files={"file": (name, content)}, params=options), 201)


def finish(api, route, body):
    """Start a job, wait for it to succeed, and return its result."""
    job = ok(api.post(route, json=body, params={"wait": 300}))
    assert job["status"] == "succeeded", job
    return job["result"]


def new_name():
    return f"m{uuid.uuid4().hex[:12]}"


def train(api, dataset, target, model=None, **options):
    """Train on an uploaded data set, and return the version."""
    body = {"model": model or new_name(), "dataset": dataset["id"], "target": target, **options}
    result = finish(api, "/train", body)
    return ok(api.get(f"/models/{result['model']}/versions/{result['version']}"))


def decide(api, model, frame, record=True):
    rows = [{"features": row} for row in frame.to_dict("records")]
    return pd.DataFrame(
        ok(api.post("/predict/batch", json={"model": model, "rows": rows, "record": record}))["results"]
    )


def report_outcomes(api, decisions, outcomes):
    """For some rows of what `decide` gave. `outcomes` has the same index."""
    rows = [{"decision_id": id, "outcome": outcomes[row]} for row, id in decisions.decision_id.items()]
    ok(api.post("/outcomes", json={"rows": rows}))


def cut_like(answer, shown):
    """`answer` with only the fields that `shown` has."""
    if isinstance(shown, dict) and isinstance(answer, dict):
        return {key: cut_like(answer.get(key, ...), part) for key, part in shown.items()}
    if isinstance(shown, list) and isinstance(answer, list) and len(answer) == len(shown):
        return list(map(cut_like, answer, shown))
    return answer
