"""Writes the synthetic file of loans that the tutorial and the guides use: `python -m manual.sample`."""

import csv
import io

import numpy as np

from manual import DOCS
from whytree.service.demo import synthetic_loans

SAMPLE = DOCS / "sample" / "synthetic-loans.csv"
ROWS = 2000


def sample_loans() -> bytes:
    """The demo's kind of loans as CSV, with the faults of a real export.

    It has a loan number, four statuses, percent signs, two spellings of one category, a note under the table, and
    a column that gives the outcome away: only a loan that went bad has recoveries.
    """
    random = np.random.default_rng(0)
    rows = []
    for number, loan in enumerate(csv.DictReader(io.StringIO(synthetic_loans(ROWS, seed=2).decode())), 1001):
        status = _status(loan.pop("status") == "repaid", random)
        is_recovered = status == "Charged Off" and random.random() < 0.8
        recoveries = round(int(loan["loan_amount"]) * random.uniform(0.02, 0.3)) if is_recovered else 0
        loan["debt_to_income"] = f"{float(loan['debt_to_income']):.0%}"
        if loan["home"] == "rent" and random.random() < 0.05:
            loan["home"] = "RENT"
        rows.append({"loan_id": f"L-{number}", **loan, "recoveries": recoveries, "status": status})

    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    text.write("Synthetic data: these loans and people do not exist\n")
    return text.getvalue().encode()


def _status(is_repaid: bool, random: np.random.Generator) -> str:
    if random.random() < 0.06:
        return "Current"
    if is_repaid:
        return "Fully Paid"
    return "Charged Off" if random.random() < 0.85 else "Default"


if __name__ == "__main__":
    SAMPLE.parent.mkdir(exist_ok=True)
    SAMPLE.write_bytes(sample_loans())
