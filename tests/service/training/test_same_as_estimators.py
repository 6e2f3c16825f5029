"""POST /train and the estimators give the same models, and refuse in the same words."""

from dataclasses import asdict

import pytest

from tests.client import new_name, ok, refused, train, upload
from tests.core.samples import loans
from whytree.core import TreeClassifier

FRAME, LABELS, _ = loans(400)
FRAME["region"] = ["north" if at % 3 else "south" for at in range(len(FRAME))]


@pytest.fixture(scope="module")
def dataset(api):
    return upload(api, FRAME.assign(status=LABELS).to_csv(index=False).encode())


def estimator(request):
    options = dict(request)
    return TreeClassifier(**options.pop("params", {}), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"params": {"criterion": "error", "categorical_split": "multiway", "purity": 0.8, "max_depth": 3}},
        {"params": {"prune": "reduced_error", "max_features": 2}, "costs": {"default": 3, "repaid": 1}},
        {"params": {"max_depth": 3}, "favorable": "repaid", "monotonic": {"grade": "decreasing"}},
        {"params": {"prune": "cost_complexity"}, "favorable": "repaid", "approval_rate": 0.4},
        {"params": {"class_weight": "balanced"}, "tune": {"grid": {"ccp_alpha": [0.002, 0.01]}, "folds": 3}},
        {
            "tune": {"max_leaves": 12, "folds": 2},
            "favorable": "default",
            "monotonic": {"income": "decreasing"},
            "cutoff": 0.5,  # the estimator's default, and not the service's
        },
    ],
    ids=["multiway", "reduced_error", "ordered text", "cost_complexity", "grid", "automatic"],
)
def test_the_same_options_give_the_same_model(api, dataset, options):
    version = train(api, dataset, "status", test_fraction=0, instability={"resamples": 2}, **options)
    tree = estimator(options).fit(FRAME, LABELS)
    rows = [{"features": row} for row in FRAME.astype(object).where(FRAME.notna(), None).to_dict("records")]
    answers = ok(api.post("/predict/batch", json={"model": version["model"], "record": False, "rows": rows}))["results"]
    assert [each["prediction"] for each in answers] == tree.predict(FRAME).tolist()
    assert [each["probabilities"]["repaid"] for each in answers] == pytest.approx(tree.predict_proba(FRAME)[:, 1])
    assert version["selection"] == (tree.selection_ and asdict(tree.selection_))
    assert version["pruning"] == (tree.pruning_ and asdict(tree.pruning_))
    assert version["instability"] == asdict(tree.instability(FRAME, LABELS, resamples=2))


@pytest.mark.parametrize(
    "options",
    [
        {"params": {"criterion": "r2"}},
        {"params": {"max_depth": 0}},
        {"params": {"purity": 1.5}},
        {"params": {"prune": "cost_complexity", "ccp_alpha": 0.1}},
        {"favorable": "unknown"},
        {"costs": {"unknown": 2}},
        {"monotonic": {"region": "increasing"}},
        {"tune": {"folds": 401}},
        {"tune": {"metric": "rmse"}},
        {"tune": {"max_leaves": 1}},
        {"tune": {"grid": {"depth": [1]}}},
        {"tune": {"grid": {"max_depth": list(range(1, 41)), "min_samples_leaf": list(range(1, 41))}}},
        {"cutoff": 0.4},
        {"favorable": "repaid", "approval_rate": 1.5},
        {"costs": {"default": 3}},
    ],
    ids=lambda options: str(options)[:50],
)
def test_a_mistake_is_refused_in_the_same_words(api, dataset, options):
    with pytest.raises(ValueError) as error:
        estimator(options).fit(FRAME, LABELS)
    body = {"model": new_name(), "dataset": dataset["id"], "target": "status", **options}
    refused(api.post("/train", json=body), 422, str(error.value))
