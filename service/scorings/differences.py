"""What a scoring warns of: the ways in which a file's columns differ from training's."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from whytree.core.analysis.monitoring.drift import FeatureBaseline
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import UNSEEN, Column
from whytree.service.datasets.schemas import Dataset
from whytree.service.registry.version import Version

_SAMPLE_ROWS = 10_000
_LEAST_AMOUNTS = 30
_OTHER_UNIT = 5  # times; a month for a year is the least of the usual slips


def ignored_columns(version: Version, dataset: Dataset) -> Iterator[Notice]:
    """A warning for each column of a file that has the name of a derived field."""
    formulas = {name.casefold(): formula for name, formula in version.decider.policy.derived.items()}
    for name in dataset.positions:
        if formula := formulas.get(name.casefold()):
            message = f"The column {name!r} was ignored, since {version.reference} works it out, as {formula.text}."
            yield Notice("derived_column_ignored", message, name)


class DifferenceCheck:
    """Notes how a file of so many `rows` differs from a version's training rows, as it is given them in parts."""

    def __init__(self, version: Version, rows: int) -> None:
        self._version = version
        self._columns = version.model.columns
        self._stride = 1 + rows // _SAMPLE_ROWS
        self._unseen: Counter[int] = Counter()
        self._outside: Counter[int] = Counter()
        self._sample: list[Floats] = []

    def add(self, X: Floats) -> None:
        for at, column in enumerate(self._columns):
            if column.type == "categorical":
                self._unseen[at] += int(np.count_nonzero(X[:, at] == UNSEEN))
        self._outside.update({at: int(rows.sum()) for at, rows in self._version.decider.out_of_range(X).items()})
        self._sample.append(X[:: self._stride].copy())

    def warnings(self, flagged: int) -> list[Notice]:
        """The warnings about all the rows, of which `flagged` need review."""
        warnings = [warning for at, column in enumerate(self._columns) for warning in self._of_column(at, column)]
        if flagged:
            message = (
                "Rows marked `needs_review`, since a value is far outside its range in training or met a node that"
                f" had not seen it, or the policy refers them: {flagged:,}."
            )
            warnings.append(Notice("needs_review", message))
        return warnings

    def _of_column(self, at: int, column: Column) -> Iterator[Notice]:
        name = column.name
        said = []
        if count := self._unseen[at]:
            message = f"Rows whose {name!r} is a category that training never saw: {count:,}."
            yield Notice("unseen_category", message, name)
        if count := self._outside[at]:
            low, high = (column.decode(end or 0.0) for end in (column.low, column.high))
            said.append(f"Rows whose {name!r} is far outside its range in training, {low} to {high}: {count:,}.")
        baseline = self._version.content.drift.features
        if column.type == "numeric" and at in self._version.model.used_features and self._sample and baseline:
            values = np.concatenate([part[:, at] for part in self._sample])
            said += _other_unit(column, baseline[at], values)
        if said:
            yield Notice("out_of_range", " ".join(said), name)


def _other_unit(column: Column, baseline: FeatureBaseline, values: Floats) -> list[str]:
    """A sentence, if a column seems to be in another unit than in training.

    Shares sent for percentages all lie within the training range, so only the column as a whole shows the slip. Zeros
    and special codes are the same in any unit, so the middle is that of the amounts above zero.
    """
    amounts = values[(values > 0) & ~np.isin(values, column.codes)]
    edges = np.array([column.low or 0.0, *baseline.marks, max((column.high or 0.0, *column.codes))])
    counts = np.cumsum(baseline.counts[:-1] * ((edges[1:] > 0) & ~np.isin(edges[1:], column.codes)))
    if len(amounts) < _LEAST_AMOUNTS or not counts[-1]:
        return []
    at = int(np.searchsorted(counts, counts[-1] / 2))
    low = max(edges[at], 0.0)
    high = min(edges[at + 1], column.high or 0.0)
    middle = float(np.median(amounts))
    if low / _OTHER_UNIT <= middle <= high * _OTHER_UNIT:
        return []
    return [
        f"The column {column.name!r} may be in another unit: a typical amount is {middle:,.6g} here, and was from"
        f" {low:,.6g} to {high:,.6g} in training. If so, correct the file and score it again."
    ]
