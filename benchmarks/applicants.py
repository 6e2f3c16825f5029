"""Synthetic applicants with 14 features, and models trained on them, for the serving and log benchmarks."""

import itertools
from typing import Any

import httpx
import numpy as np
import pandas as pd

from tests.client import train, upload

_NUMBERS = {
    "income": (52_000, 18_000, 0),
    "loan_amount": (14_000, 5_000, 0),
    "debt_to_income": (0.35, 0.1, 2),
    "credit_score": (670, 60, 0),
    "years_employed": (9, 3, 0),
    "open_accounts": (7, 2, 0),
    "utilization": (0.45, 0.15, 3),
    "savings": (9_000, 3_000, 2),
    "term_months": (42, 10, 0),
    "years_at_address": (8, 2.5, 1),
}
_CATEGORIES = {
    "home": ["rent", "mortgage", "own"],
    "purpose": ["car", "consolidation", "home improvement", "business", "education"],
    "region": ["north", "south", "east", "west"],
    "employment": ["salaried", "self-employed", "retired", "part-time"],
}


def past_loans(rows: int, seed: int = 0) -> pd.DataFrame:
    """Every feature bears on `status`, so that a tree uses them all."""
    random = np.random.default_rng(seed)
    columns: dict[str, Any] = {}
    signal = random.logistic(size=rows)
    for at, (name, (mean, spread, digits)) in enumerate(_NUMBERS.items()):
        standard = random.normal(size=rows)
        values = np.round(mean + spread * standard, digits)
        columns[name] = values if digits else values.astype(int)
        signal += (-1) ** at * 0.6 * standard
    for name, categories in _CATEGORIES.items():
        codes = random.integers(len(categories), size=rows)
        columns[name] = np.array(categories)[codes]
        signal += 0.9 * (codes % 2) - 0.4
    return pd.DataFrame(columns | {"status": np.where(signal > 0, "repaid", "defaulted")})


def new_applicants(rows: int) -> list[dict[str, Any]]:
    return past_loans(rows, seed=1).drop(columns="status").to_dict("records")


def ten_rules() -> list[dict[str, Any]]:
    """One for each number, with a second condition on a category. About one applicant in six meets some rule."""
    categories = itertools.cycle(_CATEGORIES.items())
    return [
        {
            "name": f"low {name}",
            "action": "refer" if at % 2 else "decline",
            "when": [
                {"feature": name, "operator": "<", "operand": round(mean - 2 * spread, 2)},
                {"feature": category, "operator": "not_in", "operand": labels[:1]},
            ],
        }
        for at, ((name, (mean, spread, _)), (category, labels)) in enumerate(
            zip(_NUMBERS.items(), categories, strict=False)
        )
    ]


def formulas_and_grades() -> dict[str, Any]:
    """Five derived fields and five priced grades, as a revision takes them."""
    derived = {
        "loan_to_income": "loan_amount / income",
        "payment": "loan_amount / term_months",
        "payment_to_income": "12 * payment / income",
        "cover": "min(savings / loan_amount, 1)",
        "spare_income": "income * (1 - debt_to_income)",
    }
    starts = zip("ABCDE", (0.9, 0.8, 0.7, 0.6, 0.0), strict=True)
    grades = [
        {"name": name, "from_probability": start, "terms": {"apr": 5.9 + 3 * at, "limit": 25_000 - 5000 * at}}
        for at, (name, start) in enumerate(starts)
    ]
    return {"derived": derived, "grades": grades}


def upload_loans(client: httpx.Client, rows: int = 30_000) -> dict[str, Any]:
    return upload(client, past_loans(rows).to_csv(index=False).encode())


def train_loans(client: httpx.Client, dataset: dict[str, Any], model: str, **params: int) -> dict[str, Any]:
    return train(client, dataset, "status", model, favorable="repaid", params=params)
