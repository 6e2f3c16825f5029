"""What the forms call the API's options, and how each is read."""

import re
from collections.abc import Callable
from typing import Any

from whytree.service.web.console import typed

LABELS = {
    "model": "Model name",
    "dataset": "Data set",
    "test_dataset": "Test data set",
    "target": "Target",
    "where": "Rows kept where",
    "favorable": "Favorable label",
    "protected": "Protected columns",
    "exclude": "Left out",
    "task": "Task",
    "tune.max_leaves": "Most leaves to search",
    "family": "Kind of model",
    "tune.max_splits": "Most splits",
    "tune.interactions": "Features in a table",
    "points.base": "Base score",
    "points.odds": "Odds at the base score",
    "points.pdo": "Points to double the odds",
    "cutoff": "Cutoff",
    "refer_from": "Refer from",
    "cutoff_score": "Cutoff score",
    "refer_score": "Refer from the score",
    "approval_rate": "Approval rate",
    "test_fraction": "Share held out for testing",
    "test_from.column": "Test out of time, by",
    "test_from.date": "Test on the rows from",
    "weight": "Sample weights",
    "seed": "Seed",
    "params.max_depth": "Greatest depth",
    "params.max_leaf_nodes": "Most leaves",
    "params.min_samples_leaf": "Fewest rows in a leaf",
    "params.criterion": "Criterion",
    "params.categorical_split": "Categories split into",
    "params.prune": "Pruning",
    "attribute": "Attribute",
    "threshold": "Threshold",
    "decisions.from": "From",
    "decisions.to": "To",
    "by.every": "Periods",
    "by.column": "Dated by",
    "probabilities": "Estimated groups",
    "from": "From",
    "to": "To",
    "applicant_id": "Applicant ID",
    "reference": "Reference",
    "reason": "Reason",
    "reference_column": "Column of references",
    "outcome_column": "Column of outcomes",
    "alias": "Alias",
    "changed.tables": "Tables changed",
    "changed.nodes": "Nodes changed",
}
_OF_A_COLUMN = {
    r"features\.(.*)": r"\1",
    r"derived\.(.*)": r"Formula of \1",
    r"inputs\.(.*)": r"Input \1",
    r"rules\.(.*)": r"Rule \1",
    r"grades\.(.*)": r"Grade \1",
    r"labels\.(.*)": r"Counts as \1",
    r"class_of\.(.*)": r"\1 counts as",
    r"bands\.(.*)": r"Bands of \1",
    r"monotonic\.(.*)": r"Trend of \1",
    r"reference\.(.*)": r"Reference group of \1",
    r"feature_info\.(.*)\.label": r"Name in explanations of \1",
    r"feature_info\.(.*)\.reason": r"Reason for \1",
    r"feature_info\.(.*)\.reason_low": r"Reason when \1 is too low",
    r"feature_info\.(.*)\.reason_high": r"Reason when \1 is too high",
    r"feature_info\.(.*)\.missing": r"Meaning of a missing \1",
    r"feature_info\.(.*)\.reason_code": r"Reason code of \1",
    r"feature_info\.(.*)\.mutable": r"\1 may change",
}
# How each field that is not plain text is read.
_READERS: dict[str, Callable[[str], Any]] = {
    r"cutoff|refer_from|approval_rate|test_fraction|threshold": typed.read_share,
    r"params\.min_samples_leaf": typed.read_count_or_share,
    r"points\.\w+|gain|loss": typed.read_number,
    r"(params|tune)\.max_\w+|seed|header_row|first_row|footer_rows|first_year": typed.read_count,
    r"feature_info\..*|(inputs|derived)\[\d+\]\.label": typed.read_wording,
    r"bands\..*": typed.read_edges,
    r"(decisions\.)?(from|to)": typed.read_moment,
}


def label_of(field: str) -> str | None:
    """What a form calls the field. None for one that no form labels."""
    for pattern, words in _OF_A_COLUMN.items():
        if match := re.fullmatch(pattern, field, re.DOTALL):
            return match.expand(words)
    return LABELS.get(field)


def reader_of_field(field: str) -> Callable[[str], Any]:
    """The function that turns the field's text into its value."""
    return next((reader for pattern, reader in _READERS.items() if re.fullmatch(pattern, field, re.DOTALL)), str)
