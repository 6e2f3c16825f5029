"""How often a refused applicant gets advice that no lender could send, on a real server with default settings.

python -m benchmarks.advice FOLDER [--read 50]
"""

import argparse
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.report import print_machine, print_table
from tests.client import ok, train, upload
from tests.processes import Server
from tests.synthetic import BUREAU_CODES, bureau_file

UP, DOWN = 1, -1
_BATCH = 2000


@dataclass(frozen=True)
class Case:
    """`sensible` is model-labelled: written from the columns' meanings.

    It gives each number's good direction, and a category's values from worst to best. Any other change is absurd.
    """

    file: str
    target: str
    favorable: Any
    sensible: Mapping[str, int | list[str]]
    codes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)


_TAIWAN = {
    "LIMIT_BAL": UP,
    **dict.fromkeys(["PAY_0", *(f"PAY_{month}" for month in range(2, 7))], DOWN),
    **{f"BILL_AMT{month}": DOWN for month in range(1, 7)},
    **{f"PAY_AMT{month}": UP for month in range(1, 7)},
}
_HMEQ = {
    **dict.fromkeys(["LOAN", "MORTDUE", "DEROG", "DELINQ", "NINQ", "DEBTINC"], DOWN),
    **dict.fromkeys(["VALUE", "YOJ", "CLAGE"], UP),
}
_LENDING_CLUB: dict[str, int | list[str]] = {
    **dict.fromkeys(["loan_amnt", "delinq_2yrs", "inq_last_6mths", "pub_rec", "revol_bal", "revol_util"], DOWN),
    "annual_inc": UP,
    "term": ["60 months", "36 months"],
    "home_ownership": ["RENT", "MORTGAGE", "OWN"],
    "verification_status": ["Not Verified", "Source Verified", "Verified"],
}
_GERMAN: dict[str, int | list[str]] = {
    **dict.fromkeys(["amount", "months_loan_duration", "installment_rate", "existing_credits"], DOWN),
    "checking_balance": ["< 0 DM", "1 - 200 DM", "> 200 DM"],
    "savings_balance": ["< 100 DM", "101 - 500 DM", "501 - 1000 DM", "> 1000 DM"],
}
_BUREAU = {
    **dict.fromkeys(["late_payments", "utilization", "inquiries"], DOWN),
    **dict.fromkeys(["months_since_late", "oldest_account_months", "income"], UP),
}
CASES = {
    "Taiwan": Case("taiwan_default.csv", "default_payment_next_month", 0, _TAIWAN),
    "HMEQ": Case("hmeq.csv", "BAD", 0, _HMEQ),
    "LendingClub": Case("lendingclub_3a_subset.csv", "loan_status", "Fully Paid", _LENDING_CLUB),
    "German": Case("german_credit_labels.csv", "default", 1, _GERMAN),
    "A synthetic bureau file": Case("", "status", "good", _BUREAU, codes=BUREAU_CODES),
}


def is_absurd(case: Case, name: str, old: Any, new: Any) -> bool:
    """Giving a number that was missing is sensible wherever changing it is."""
    good = case.sensible.get(name)
    if good is None or new in case.codes.get(name, ()) or old in case.codes.get(name, ()):
        return True
    if isinstance(good, list):
        return new not in good or (old in good and good.index(new) < good.index(old))
    return old is not None and good * (new - float(str(old).removesuffix("%"))) <= 0


def measure(server: Server, folder: Path, case: Case, family: str, read: int) -> list[object]:
    """Every fifth row is held out, and explained."""
    frame = pd.read_csv(folder / case.file, keep_default_na=False, na_values=[""]) if case.file else bureau_file(20_000)
    held_out, api = np.arange(len(frame)) % 5 == 4, server.client
    dataset = upload(api, frame[~held_out].to_csv(index=False).encode())
    version = train(api, dataset, case.target, favorable=case.favorable, test_fraction=0, family=family)
    rows = frame[held_out][version["features"]].astype(object).replace({np.nan: None}).to_dict("records")
    answers = []
    for start in range(0, len(rows), _BATCH):
        batch = [{"features": row} for row in rows[start : start + _BATCH]]
        body = {"model": f"{version['model']}@1", "record": False, "rows": batch}
        answers += ok(api.post("/explain/batch", json=body))["results"]
    refusals = [(row, answer) for row, answer in zip(rows, answers, strict=True) if answer["adverse_factors"]]
    for _, answer in refusals[:read]:
        advice = [each["text"] for each in answer["counterfactuals"]] or [answer["counterfactuals_note"]]
        print("; ".join(factor["text"] for factor in answer["adverse_factors"]), *advice, sep="\n    ")
    absurd = [
        {
            name
            for each in answer["counterfactuals"]
            for name, new in each["changes"].items()
            if is_absurd(case, name, row[name], new)
        }
        for row, answer in refusals
    ]

    def share(found: list[Any]) -> str | None:
        return f"{np.mean(list(map(bool, found))):.1%}" if found else None

    return [
        len(refusals),
        share(absurd),
        ", ".join(sorted(set().union(*absurd))),
        share([answer["counterfactuals"] for _, answer in refusals]),
        share([len(answer["adverse_factors"]) <= 4 for _, answer in refusals]),
        f"{np.mean([any(each['code'] == 'out_of_range' for each in answer['warnings']) for answer in answers]):.2%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of public data files")
    parser.add_argument("--read", type=int, default=0, help="print this many refusals from each file")
    arguments = parser.parse_args()
    print_machine("numpy", "scipy")
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/whytree.db", folder) as server:
        rows = [
            [name, family, *measure(server, arguments.folder, case, family, arguments.read)]
            for name, case in CASES.items()
            for family in ("tree", "scorecard")
        ]
    header = ["Data", "Family", "Refusals", "With absurd advice", "In", "With advice", "With at most four factors"]
    print_table("Held-out rows, under default settings", [*header, "Rows out of range"], rows)


if __name__ == "__main__":
    main()
