"""Requests that run against the demo, for the OpenAPI document."""

from typing import Any

DEMO_DATASET = "demo-loans"
DEMO_LATER_DATASET = "demo-later-loans"

EXAMPLE_FEATURES: dict[str, Any] = {
    "income": 31000,
    "loan_amount": 18000,
    "debt_to_income": 0.46,
    "credit_score": 585,
    "years_employed": None,
    "late_payments": 2,
    "home": "rent",
    "purpose": "car",
    "occupation": "care",
}

TRAIN_EXAMPLE: dict[str, Any] = {
    "model": "loans",
    "dataset": DEMO_DATASET,
    "target": "status",
    "favorable": "repaid",
    "protected": ["sex", "age"],
    "bands": {"age": [25, 62]},
    "tune": {"max_leaves": 24},
}

EDIT_EXAMPLE: dict[str, Any] = {
    "nodes": {"0": {"feature": "credit_score", "threshold": 650}},
    "reason": "Start from the score at which our policy changes.",
}
CHARACTERISTICS_EXAMPLE: dict[str, Any] = {
    "items": [
        {
            "feature": "late_payments",
            "used": True,
            "information_value": 0.332,
            "strength": "strong",
            "bands": [
                {
                    "text": "at most 1",
                    "kind": "band",
                    "count": 800,
                    "share": 0.8,
                    "bad_rate": 0.15,
                    "weight_of_evidence": 0.348,
                },
                {
                    "text": "more than 1",
                    "kind": "band",
                    "count": 200,
                    "share": 0.2,
                    "bad_rate": 0.4,
                    "weight_of_evidence": -0.981,
                },
            ],
        }
    ],
    "correlations": [{"features": ["late_payments", "income"], "correlation": 0.12}],
}
