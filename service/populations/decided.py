"""Recorded decisions as arrays: what was sent, and what the log says was decided. Nothing here decides again."""

import math
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from whytree.core.analysis.fairness.reviews import Recorded
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.arrays import Floats
from whytree.core.policy.actions import ACTIONS
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label, Value, label_key
from whytree.core.schema.reading import Reading
from whytree.service.kit.errors import Invalid
from whytree.service.ledger.reading.logged import LoggedDecision
from whytree.service.populations.attributes import OpenColumn
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

_FIELDS = 6
_NUMBER = Reading(type="numeric")


class DecidedRows:
    """The answers of recorded decisions, gathered one at a time. All were made by the decider's model."""

    def __init__(self, decider: Decider) -> None:
        self._decider = decider
        self._cells = array("d")  # `_FIELDS` numbers for each decision
        self._positions = {label_key(label): at for at, label in enumerate(decider.classes)}

    def add(self, decision: LoggedDecision) -> None:
        number = decision.leaf if decision.score is None else decision.score
        segment = self._decider.model.segment_numbered(number or 0)
        action = 0 if decision.action is None else ACTIONS.index(decision.action)
        review = math.nan if decision.reviewed_favorable is None else decision.reviewed_favorable
        day = datetime.fromisoformat(decision.decided_at).timestamp() / 86_400
        self._cells.extend((segment, self._encoded(decision.prediction), self._encoded(decision.outcome)))
        self._cells.extend((action, review, day))

    def _encoded(self, label: Label | None) -> float:
        if label is None:
            return math.nan
        return self._positions[label_key(label)] if self._positions else float(label)

    def arrays(self) -> tuple[Observed, Floats]:
        """The decisions with their outcomes, and each one's time as an encoded date."""
        segments, predictions, y, actions, reviews, days = np.frombuffer(self._cells).reshape(-1, _FIELDS).T
        decider = self._decider
        predicted = predictions.astype(np.int32 if decider.classes else np.float64)
        recorded = None
        if decider.favorable is not None:
            recorded = Recorded(actions.astype(np.int8), predicted == decider.favorable, reviews)
        answered = None if recorded is None else recorded.actions
        return Observed(decider, segments.astype(np.int32), predicted, answered, y, recorded=recorded), days


def features_as_decided(version: Version, maker: Version, decision: LoggedDecision) -> Iterator[float]:
    """A decision's row in the columns of `version`. `maker` decided it with the same model, but maybe other rules."""
    values = reader_of(maker).read(decision.features)
    if maker is not version:
        ruled = (_unchecked(version.content.readings, column, decision) for column in version.decider.policy.columns)
        values[len(version.model.columns) :] = ruled
        version.decider.derivation.complete(values)
    return map(Column.encode, version.decider.columns, values)


def features_to_decide(version: Version, decision: LoggedDecision) -> Iterator[float]:
    """A decision's row as `version` would read it, refusing what it would refuse."""
    try:
        values = reader_of(version).read(decision.features)
    except Invalid as problem:
        detail = (
            f"{version.reference} cannot decide the recorded decision {decision.decision_id}: "
            f"{problem.detail} Choose a later period, or a data set."
        )
        raise Invalid(problem.code, detail, "decisions") from None
    return map(Column.encode, version.decider.columns, values)


def attributes_of(
    readings: Mapping[str, Reading], columns: Sequence[OpenColumn], decision: LoggedDecision
) -> Iterator[float]:
    """A decision's encoded value in each of some columns that it is to be grouped by."""
    for column in columns:
        value = _unchecked(readings, column, decision)
        # The version has no labels of a column that it does not use, so letter case is settled here.
        if isinstance(value, str) and not readings[column.name].match_case:
            value = column.spellings.setdefault(value.casefold(), value)
        yield column.encode(value)


def _unchecked(readings: Mapping[str, Reading], column: Column, decision: LoggedDecision) -> Value:
    """A value that may have been recorded unchecked, or not at all. What cannot be read counts as missing."""
    with suppress(ValueError):
        return readings[column.name].read(decision.features.get(column.name))
    return None


def probability_of(name: str, decision: LoggedDecision) -> float:
    """A group's probability. It need not be a column of the training data, so it may have been recorded unchecked."""
    try:
        return Column(name).encode(_NUMBER.read(decision.features.get(name)))
    except ValueError as error:
        detail = f"In decision {decision.decision_id}, {name!r} is no probability: {error}"
        raise Invalid("bad_probabilities", detail, "probabilities") from None
