"""Seeded synthetic rows for the tests of choosing."""

import numpy as np
import pandas as pd


def numbers(rows=400, features=4, seed=0):
    """Features that float32 holds exactly, so that scikit-learn sees the same ones, and a noisy target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features)).astype(np.float32).astype(np.float64)
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 0] * X[:, 2] + rng.normal(scale=0.7, size=rows)


def loans(rows=2000, seed=0):
    """A frame with a category and missing cells, its labels, and each row's true chance of being repaid."""
    rng = np.random.default_rng(seed)
    income, debt, years = rng.lognormal(10.5, 0.5, rows).round(), rng.random(rows), rng.integers(0, 30, rows)
    grade = rng.choice(list("ABCDE"), rows)
    unknown = rng.random(rows) < 0.1
    odds = 1.5 * (np.log(income) - 10.5) - 2.5 * debt + 0.05 * years + np.isin(grade, ["A", "D"]) - unknown + 0.8
    chance = 1 / (1 + np.exp(-odds))
    frame = pd.DataFrame({"income": income, "debt": np.where(unknown, np.nan, debt), "years": years, "grade": grade})
    return frame.assign(noise=rng.random(rows)), np.where(rng.random(rows) < chance, "repaid", "default"), chance
