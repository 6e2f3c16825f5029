"""The public data files as features and a target. docs/reference/benchmarks.md says where each comes from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Source:
    file: str
    target: str
    dropped: tuple[str, ...] = ()
    regression: bool = False
    favorable: str | int | None = None
    options: dict[str, Any] = field(default_factory=dict)


SOURCES = {
    "Adult": Source("adult.csv", "income", favorable=">50K", options={"na_values": "?"}),
    "Taiwan": Source("taiwan_default.csv", "default_payment_next_month", ("ID",), favorable=0),
    "HMEQ": Source("hmeq.csv", "BAD", favorable=0),
    "German": Source("german_credit_labels.csv", "default", favorable=1),
    "LendingClub": Source("lendingclub_3a_subset.csv", "loan_status", favorable="Fully Paid"),
    "Bank": Source("bank-additional-full.csv", "y", favorable="yes", options={"sep": ";"}),
    "California": Source("california_housing.csv", "median_house_value", regression=True),
    "Covertype": Source("covertype_kaggle_train.csv", "Cover_Type", ("Id",)),
}


def load(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    source = SOURCES[name]
    frame = pd.read_csv(folder / source.file, **source.options).drop(columns=list(source.dropped))
    for column in frame.select_dtypes("str"):
        if frame[column].dropna().str.endswith("%").all():
            frame[column] = frame[column].str.removesuffix("%").astype(float)
    return frame, frame.pop(source.target)


def one_hot(frame: pd.DataFrame) -> Any:
    """What the peers are given. Missing categories, and any beyond a feature's 100 commonest, share a column."""
    common = {
        column: frame[column].where(frame[column].isin(frame[column].value_counts().index[:100]))
        for column in frame.select_dtypes("str")
    }
    return pd.get_dummies(frame.assign(**common), dummy_na=True).to_numpy(float)
