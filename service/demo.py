"""A synthetic loans data set, and a model of each family trained on it, so that a new server has something to show."""

import csv
import hashlib
import io
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from whytree.core.kit.feedback import no_progress
from whytree.service.datasets.intake.ingest import create_dataset
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.examples import DEMO_DATASET, DEMO_LATER_DATASET, TRAIN_EXAMPLE
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.registry.publishing import Publisher, publish, version_row
from whytree.service.registry.versions import get_model
from whytree.service.training.job import train
from whytree.service.training.schemas import TrainRequest

_DEMO = Caller("", "demo", "admin")
_TERMS = {"A": {"apr": 6.9, "limit": 60_000}, "B": {"apr": 10.9, "limit": 40_000}, "C": {"apr": 16.9, "limit": 20_000}}
_TREE = {
    "derived": {"loan_to_income": "loan_amount / income"},
    "grades": [
        {"name": name, "from_probability": start, "terms": _TERMS[name]}
        for name, start in (("A", 0.9), ("B", 0.75), ("C", 0))
    ],
}
_SCORECARD = _TREE | {
    "model": "loans-scorecard",
    "family": "scorecard",
    "tune": {"max_splits": 32, "folds": 3},
    "grades": [
        {"name": name, "from_score": start, "terms": _TERMS[name]} for name, start in (("A", 550), ("B", 520), ("C", 0))
    ],
}
_OCCUPATIONS = ["care", "education", "retail", "office", "transport", "construction", "engineering"]
_WOMEN_BY_OCCUPATION = np.array([0.30, 0.24, 0.17, 0.19, 0.04, 0.02, 0.04])
_MEN_BY_OCCUPATION = np.array([0.04, 0.07, 0.11, 0.17, 0.19, 0.21, 0.21])
_FEATURE_INFO = {
    "income": {"label": "annual income", "reason": "Income is too low for this loan", "reason_code": "R01"},
    "loan_amount": {"label": "loan amount", "direction": "decreasing", "min": 1000},
    "loan_to_income": {
        "label": "loan-to-income ratio",
        "reason": "The loan is large in relation to income",
        "reason_code": "R05",
    },
    "debt_to_income": {
        "label": "debt-to-income ratio",
        "reason": "Existing debt is high in relation to income",
        "reason_code": "R02",
        "min": 0,
    },
    "credit_score": {"label": "credit score", "reason": "Credit score is too low", "reason_code": "R03", "max": 850},
    "years_employed": {"label": "years in employment", "direction": "increasing"},
    "late_payments": {
        "label": "number of late payments",
        "reason": "Past payments were late",
        "reason_code": "R04",
        "mutable": False,
    },
    "home": {"label": "housing status"},
    "purpose": {"label": "loan purpose", "mutable": False},
    "occupation": {"mutable": False},
}


def synthetic_loans(rows: int = 10_000, seed: int = 0) -> bytes:
    """Past loans as CSV. Their labels are biased by occupation, which is a planted proxy for sex."""
    return _loans(rows, seed)


def later_loans(rows: int = 12_000, seed: int = 1) -> bytes:
    """Later loans as CSV, dated through 2025. From September, business loans go bad more often: a planted decay."""
    return _loans(rows, seed, np.datetime64("2025-01-01") + np.arange(rows) * 365 // rows)


def _loans(rows: int, seed: int, dates: np.ndarray | None = None) -> bytes:
    random = np.random.default_rng(seed)
    woman = random.random(rows) < 0.48
    if_woman = random.choice(len(_OCCUPATIONS), rows, p=_WOMEN_BY_OCCUPATION)
    if_man = random.choice(len(_OCCUPATIONS), rows, p=_MEN_BY_OCCUPATION)
    occupation = np.where(woman, if_woman, if_man)
    age = np.clip(21 + random.gamma(3.2, 7, rows), 21, 80).astype(int)
    standing = random.normal(size=rows)  # unseen creditworthiness, which several columns reflect
    income = np.round(np.exp(10.8 + 0.15 * standing + random.normal(0, 0.38, rows)), -2).astype(int)
    amount = np.round(np.clip(random.lognormal(9.4, 0.55, rows), 1000, 60_000), -2).astype(int)
    debt = np.round(np.clip(0.32 - 0.04 * standing + random.normal(0, 0.11, rows), 0.01, 0.9), 2)
    score = np.clip(675 + 55 * standing + random.normal(0, 30, rows), 300, 850).astype(int)
    years = np.minimum(random.gamma(1.6, 4.5, rows), age - 18).astype(int)
    years_unknown = random.random(rows) < 0.08
    late = random.poisson(np.exp(-0.7 - 0.5 * standing))
    home = random.choice(["rent", "mortgage", "own"], rows, p=[0.45, 0.4, 0.15])
    purpose = random.choice(["car", "consolidation", "home improvement", "business"], rows, p=[0.3, 0.35, 0.2, 0.15])

    log_odds = 1.9 + (score - 675) / 48 - 6 * (debt - 0.32) + 1.3 * np.log(income / 49_000) - 0.45 * late
    log_odds += np.where(years_unknown, -1.0, 0.03 * (years - 7)) - 0.6 * np.log(amount / 12_000)
    log_odds += 0.3 * (home == "own") - 0.5 * (purpose == "business") - 2.3 * (occupation < 3)
    if dates is not None:
        log_odds -= 1.8 * ((purpose == "business") & (dates >= np.datetime64("2025-09-01")))
    repaid = random.random(rows) < 1 / (1 + np.exp(-log_odds))

    columns = {
        "income": income,
        "loan_amount": amount,
        "debt_to_income": debt,
        "credit_score": score,
        "years_employed": np.where(years_unknown, "", years.astype(str)),
        "late_payments": late,
        "home": home,
        "purpose": purpose,
        "occupation": np.array(_OCCUPATIONS)[occupation],
        "sex": np.where(woman, "female", "male"),
        "age": age,
        "status": np.where(repaid, "repaid", "defaulted"),
    }
    if dates is not None:
        columns["applied_on"] = dates
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def _add_dataset(ctx: Context, id: str, name: str, content: Callable[[], bytes]) -> None:
    """Store a data set under a fixed ID, unless it is there."""
    try:
        get_dataset(ctx, id)
    except NotFound:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            path.write_bytes(content())
            sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
            create_dataset(ctx, path, sha256, UploadOptions(name=name), _DEMO, id=id)


def install_demo(ctx: Context, compiling: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
    """Add the data sets and the models, unless they are there. A user's own model of the same name is left alone.

    If a model is to be trained, the data sets are added within `compiling`.
    """
    requests = [
        TrainRequest.model_validate(TRAIN_EXAMPLE | changes | {"feature_info": _FEATURE_INFO})
        for changes in (_TREE, _SCORECARD)
    ]
    absent = [(slot, request) for slot, request in enumerate(requests) if not _has_model(ctx, request.model)]
    with compiling() if absent else nullcontext():
        _add_dataset(ctx, DEMO_LATER_DATASET, "synthetic-later-loans.csv", later_loans)
        _add_dataset(ctx, DEMO_DATASET, "synthetic-loans.csv", synthetic_loans)
    for slot, request in absent:
        if not _has_model(ctx, request.model):  # another server may have added it by now
            row = version_row(train(ctx, request, no_progress))
            with ctx.db.write() as connection:
                publish(connection, request.model, row, Publisher(_DEMO, "demo", slot))


def _has_model(ctx: Context, name: str) -> bool:
    try:
        get_model(ctx, name)
    except NotFound:
        return False
    return True
