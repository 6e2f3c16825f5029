import copy
import hashlib

import pytest

from tests.client import new_name, ok, refused, train, upload
from whytree.service.demo import synthetic_loans
from whytree.service.examples import EXAMPLE_FEATURES

LOANS = synthetic_loans(600, seed=1)


def trained(api, depth, **options):
    roles = {"protected": ["sex", "age"], "favorable": "repaid"}
    return train(api, upload(api, LOANS), "status", params={"max_depth": depth}, **roles, **options)


def address(version):
    return f"/models/{version['model']}/versions/{version['version']}"


def explained(api, reference):
    return ok(api.post("/explain", json={"model": reference, "record": False, "features": EXAMPLE_FEATURES}))


def test_training_changes_live_decisions_only_when_asked(each_api):
    name = trained(each_api, 1)["model"]
    assert trained(each_api, 2, model=name)["aliases"] == []
    assert explained(each_api, name)["version"] == 1
    assert trained(each_api, 3, model=name, promote=True)["aliases"] == ["production"]
    assert explained(each_api, name)["version"] == 3
    assert explained(each_api, f"{name}@2")["version"] == 2

    ok(each_api.put(f"/models/{name}/aliases/production", json={"version": 1}))
    ok(each_api.put(f"/models/{name}/aliases/challenger", json={"version": 2}))
    assert [explained(each_api, name + alias)["version"] for alias in ("", "@challenger")] == [1, 2]
    assert each_api.delete(f"/models/{name}/aliases/challenger").status_code == 204

    model = ok(each_api.get(f"/models/{name}"))
    assert model["aliases"] == {"production": 1}
    assert [(change["alias"], change["previous_version"], change["version"]) for change in model["history"]] == [
        ("challenger", 2, None),
        ("challenger", None, 2),
        ("production", 3, 1),
        ("production", 1, 3),
        ("production", None, 1),
    ]
    first = ok(each_api.get(f"/models/{name}/versions", params={"limit": 2}))
    second = ok(each_api.get(f"/models/{name}/versions", params={"cursor": first["next"]}))
    assert [item["depth"] for item in first["items"] + second["items"]] == [3, 2, 1] and second["next"] is None


@pytest.fixture(scope="module")
def version(api):
    return trained(api, 4)


def test_what_does_not_exist_is_named(api, version):
    name = version["model"]
    refused(api.get(f"/models/{name}x"), 404, f"Did you mean {name!r}")
    refused(api.get(f"/models/{name}/versions/9"), 404, "from 1 to 1")
    refused(api.put(f"/models/{name}/aliases/production", json={"version": 9}), 404, "no version 9")
    refused(api.put(f"/models/{name}/aliases/7", json={"version": 1}), 422, "alias")
    refused(api.delete(f"/models/{name}/aliases/production"), 409)
    refused(api.post("/predict", json={"model": f"{name}@prodution", "features": {}}), 404, "'production'")
    refused(api.get(f"{address(version)}/nodes/999/splits"), 404, "999")
    refused(api.get(f"{address(version)}/nodes/-1/splits"), 404, "-1")
    refused(api.get(f"{address(version)}/nodes/0/splits", params={"feature": "incme"}), 422, "'income'")
    refused(api.get(f"{address(version)}/tree", params={"format": "png"}), 422, "format")


def test_the_best_competing_split_is_the_one_the_tree_took(api, version):
    for node in ok(api.get(f"{address(version)}/tree"))["nodes"][:3]:
        route = f"{address(version)}/nodes/{node['id']}/splits"
        best = ok(api.get(route))["items"][0]
        assert (best["feature"], best["threshold"]) == (node["feature"], node.get("threshold"))
        assert best["gain"] == pytest.approx(node["gain"])
        curve = api.get(route, params={"feature": node["feature"]})
        if node.get("threshold") is None:
            refused(curve, 422, "no thresholds")
        else:
            assert max(point["gain"] for point in ok(curve)["items"]) == pytest.approx(node["gain"])


def test_a_dates_competing_threshold_is_a_date(api):
    dataset = upload(api, b"opened,y\n2024-01-01,a\n2024-01-11,b\n")
    route = address(train(api, dataset, "y", params={}, test_fraction=0))
    threshold = ok(api.get(f"{route}/tree"))["nodes"][0]["threshold"]
    assert threshold.startswith("2024-01-0")
    for query in ({}, {"feature": "opened"}):
        assert ok(api.get(f"{route}/nodes/0/splits", params=query))["items"][0]["threshold"] == threshold


@pytest.mark.parametrize(
    ("format", "media_type"),
    [("text", "text/plain"), ("dot", "text/vnd.graphviz"), ("svg", "image/svg+xml"), ("sql", "text/plain")],
)
def test_the_tree_comes_in_each_format(api, version, format, media_type):
    response = api.get(f"{address(version)}/tree", params={"format": format})
    assert response.headers["content-type"].startswith(media_type)
    assert ok(api.get(f"{address(version)}/tree"))["nodes"][0]["feature"] in response.text


def test_an_exported_version_decides_the_same_on_another_server(api, version, start_server, database_url):
    file = api.get(f"{address(version)}/export").content
    assert hashlib.sha256(file).hexdigest() == version["sha256"]
    other = start_server(database_url, "--no-worker").client
    assert ok(other.post(f"/models/{version['model']}/import", content=file), 201)["version"] == 1
    arrived = ok(other.get(address(version)))
    assert arrived["imported"] and arrived["fingerprint"] == version["fingerprint"]
    assert explained(other, version["model"]) == explained(api, version["model"])
    assert other.get(f"{address(version)}/export").content == file
    refused(other.get(f"{address(version)}/nodes/0/splits"), 409, "imported")


@pytest.mark.parametrize(
    ("place", "value", "word"),
    [
        (["format_version"], 4, "format_version is 4"),
        (["format"], "other", "not a whytree version file"),
        (["model", "tree", "n_children", -1], 2, "children"),
        (["model", "tree", "feature", 0], 99, "not listed"),
        (["model", "tree", "value", -1], [0.123, 0.877], "fingerprint"),
        (["model", "tree", "samples"], [], "shape"),
        (["content", "readings"], {}, "how to read"),
        (["content", "drift", "features"], [], "drift"),
    ],
)
def test_a_damaged_file_is_refused_and_nothing_is_stored(api, version, place, value, word):
    file = part = copy.deepcopy(ok(api.get(f"{address(version)}/export")))
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    name = new_name()
    refused(api.post(f"/models/{name}/import", json=file), 422, word)
    refused(api.get(f"/models/{name}"), 404)


def test_a_file_past_the_limit_is_refused(start_server, sqlite_url):
    api = start_server(sqlite_url, "--no-worker", max_import_bytes=100).client
    for content in (b" " * 101, iter([b" " * 60] * 2)):
        refused(api.post("/models/m/import", content=content), 413, "WHYTREE_MAX_IMPORT_BYTES")
    refused(api.post("/models/m/import", content=b"not json"), 422, "not a whytree version file")


def test_an_alias_moves_only_from_the_version_that_was_reviewed(each_api):
    name = trained(each_api, 1)["model"]
    for _ in range(2):
        ok(
            each_api.post(f"/models/{name}/import", content=each_api.get(f"/models/{name}/versions/1/export").content),
            201,
        )

    def move(alias, version, previous):
        return each_api.put(f"/models/{name}/aliases/{alias}", json={"version": version, "previous_version": previous})

    ok(move("production", 2, 1))
    ok(move("production", 2, 1))  # a retry
    assert refused(move("production", 3, 1), 409, "now version 2, not version 1")["code"] == "alias_moved"
    ok(move("challenger", 3, None))
    refused(move("challenger", 1, None), 409, "already version 3")
    assert ok(each_api.get(f"/models/{name}"))["aliases"] == {"production": 2, "challenger": 3}


def test_an_alias_may_not_differ_from_another_only_in_letter_case(api):
    name = trained(api, 1)["model"]
    ok(api.put(f"/models/{name}/aliases/Challenger", json={"version": 1}))
    for alias in ("Production", "challenger"):
        refused(api.put(f"/models/{name}/aliases/{alias}", json={"version": 1}), 422, "letter case")
