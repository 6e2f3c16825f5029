"""Trees at the extremes must train, store, explain and export like any other."""

import pytest

from tests.client import new_name, ok, train, upload

CASES = {
    "thousands of levels": ([(x, "ab"[x % 2]) for x in range(2500)], {}),
    "thousands of categories": ([(f"c{x % 3000}", "abc"[x % 3]) for x in range(9000)], {}),
    "a branch for each category": (
        [(f"c{x % 2000}", "ab"[x % 2]) for x in range(6000)],
        {"categorical_split": "multiway"},
    ),
    "huge numbers": ([(-1.7e308, "a"), (1.5e308, "b"), (1.7e308, "a")], {}),
    "tiny numbers": ([(-5e-324, "a"), (-0.0, "b"), (0.0, "b"), (5e-324, "a"), (1e-9, "b")], {}),
    "neighbouring doubles": ([(1.0, "a"), (1.0000000000000002, "b"), (16777216, "a"), (16777217, "b")], {}),
    "huge targets": ([(1, -1.5e308), (2, 1.5e308), (3, 1.7e308)], {"criterion": "squared_error"}),
    "tiny targets": ([(1, 1e-300), (2, 1e-300), (3, 5e-300)], {"criterion": "squared_error"}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_hard_tree_is_stored_explained_and_exported(api, case):
    rows, params = CASES[case]
    dataset = upload(api, "\n".join(f"{x},{y}" for x, y in [("x", "y"), *rows]).encode())
    task = "regression" if "criterion" in params else "classification"
    version = train(api, dataset, "y", task=task, params=params, features=["x"], test_fraction=0)
    route = f"/models/{version['model']}/versions/1"
    assert len(ok(api.get(f"{route}/tree"))["nodes"]) > version["leaves"]
    for format in ("text", "dot", "svg", "sql"):
        assert api.get(f"{route}/tree", params={"format": format}).status_code == 200

    copy = new_name()
    ok(api.post(f"/models/{copy}/import", content=api.get(f"{route}/export").content), 201)
    for x, y in rows[:3] + rows[-3:]:
        assert ok(api.post("/explain", json={"model": copy, "features": {"x": x}}))["prediction"] == y
