"""What the forms call the API's options, and the API's messages in those words."""

import re

LABELS = {
    "model": "Model name",
    "dataset": "Data set",
    "test_dataset": "Test data set",
    "target": "Target",
    "favorable": "Favorable label",
    "protected": "Protected columns",
    "exclude": "Left out",
    "task": "Task",
    "tune.max_leaves": "Most leaves to search",
    "family": "Kind of model",
    "tune.max_splits": "Most splits",
    "tune.interactions": "Features in a tree",
    "points.base": "Base score",
    "points.odds": "Odds at the base score",
    "points.pdo": "Points to double the odds",
    "cutoff": "Cutoff",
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
}
_OF_A_COLUMN = {
    r"features\.(.*)": r"\1",
    r"bands\.(.*)": r"Bands of \1",
    r"monotonic\.(.*)": r"Trend of \1",
    r"reference\.(.*)": r"Reference group of \1",
    r"feature_info\.(.*)\.label": r"Name in explanations of \1",
    r"feature_info\.(.*)\.reason": r"Reason for \1",
    r"feature_info\.(.*)\.reason_code": r"Reason code of \1",
    r"feature_info\.(.*)\.mutable": r"\1 may change",
}
# Sentences that name an option which no form has, or that give advice in JSON.
_REWORDED = {
    r"^Give one of cutoff, costs.*": "Fill in a cutoff or an approval rate, not both.",
    r"^Give test_fraction or test_from.*": "Hold out a share, or test from a date, not both.",
    r"^max_leaves bounds the automatic search.*": "This bounds the automatic search, which any setting under "
    "“Grow it exactly so” turns off. Clear one or the other.",
    r"^bands names (.*), which is not protected.*": r"Only a protected column has bands. Tick \1 there, or clear this.",
    r"^(?:monotonic|feature_info) names (.*), which is not (?:among the|a) feature.*": r"The model does not learn "
    r"from \1. Clear this.",
    r"^criterion must be one of .* for (\w+), not .*": r"This criterion is not for \1. Choose another.",
    r"^(.*) is named in both target and \w+\..*": r"\1 is the target, so it can be nothing else.",
    r'To correct that review, send "replaces".*': "Their review is shown below, and you can correct it.",
    r"Name it in `\w+_column`": "Choose it here",
    r"^[\w.]+ is for a tree, and this is a scorecard.*": "This is for one tree. Clear it, or train one.",
    r"^[\w.]+ is for a scorecard, and this is a tree.*": "This is for a scorecard. Clear it, or train one.",
    r"^monotonic ": "A trend ",
    r"^(?:cutoff|approval_rate|favorable) (?=needs|is for)": "This ",
    r"^from must be earlier than to": "The period must start before it ends",
    r"criterion r2\. Use .*": "R². Choose another criterion.",
    r"Use costs instead|Remove it from (?:bands|monotonic)": "Clear this",
    r"Give favorable too": "Choose a favorable label too",
    r"(?:give|use) task (\w+)": r"set the task to \1",
    r"Use task (\w+)": r"Set the task to \1",
    r"Name one in features": "Leave fewer out",
    r" Name it in features to use it\.": "",
    r'Name the columns, such as "protected".*': "Tick at least one.",
    r", or name a data set where you can": "",
    r"with a test_fraction or a test_dataset": "with a share held out for testing",
    r'"bands": \{".*": \["(.*)"\]\}|"bands": \{".*": \[(.*)\]\}': r"\1\2",
}


def label_of(field: str) -> str | None:
    for pattern, words in _OF_A_COLUMN.items():
        if match := re.fullmatch(pattern, field, re.DOTALL):
            return match.expand(words)
    return LABELS.get(field)


def reworded(message: str) -> str:
    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    return message
