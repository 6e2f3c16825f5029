"""Recorded decisions as arrays: what was sent, and what the log says was decided. Nothing here decides again."""

import math
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from whytree.core.analysis.fairness.reviews import Recorded
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics.grades import GradedRows
from whytree.core.kit.arrays import Floats
from whytree.core.policy.actions import ACTIONS
from whytree.core.policy.grades import NO_GRADE, Grade
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import ABSENT, Column, Label, Value, label_key
from whytree.core.schema.reading import Reading
from whytree.service.kit.errors import Invalid
from whytree.service.ledger.reading.logged import LoggedDecision
from whytree.service.populations.attributes import OpenColumn
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

_FIELDS = 7
_NUMBER = Reading(type="numeric")


class DecidedRows:
    """The answers of recorded decisions, gathered one at a time. All were made by the decider's model."""

    def __init__(self, decider: Decider) -> None:
        self._decider = decider
        self._cells = array("d")  # `_FIELDS` numbers for each decision
        self._positions = {label_key(label): at for at, label in enumerate(decider.classes)}
        self._grade_positions = {grade.name: at for at, grade in enumerate(decider.grades)}
        self._given: dict[str, Grade] = {}  # each with the terms that all its decisions shared

    def add(self, decision: LoggedDecision, maker: Decider) -> None:
        """Add one decision. `maker` made it, and may have other grades than the decider."""
        number = decision.leaf if decision.score is None else decision.score
        segment = self._decider.model.segment_numbered(number or 0)
        action = 0 if decision.action is None else ACTIONS.index(decision.action)
        review = math.nan if decision.reviewed_favorable is None else decision.reviewed_favorable
        day = datetime.fromisoformat(decision.decided_at).timestamp() / 86_400
        self._cells.extend((segment, self._encoded(decision.prediction), self._encoded(decision.outcome)))
        self._cells.extend((action, review, day, self._grade_position(decision, maker, segment)))

    def _grade_position(self, decision: LoggedDecision, maker: Decider, segment: int) -> int:
        """The grade that a decision was given on the day, or on review. Grades of one name count as one."""
        grade = None if decision.grade is None else Grade(decision.grade, terms=decision.terms or {})
        if decision.reviewed_favorable is not None:
            grade = maker.grade_on_review(segment) if decision.reviewed_favorable else None
        if grade is None:
            return NO_GRADE
        known = self._given.setdefault(grade.name, grade)
        if known.terms != grade.terms:
            shared = {name: term for name, term in known.terms.items() if grade.terms.get(name) == term}
            self._given[grade.name] = Grade(grade.name, terms=shared)
        return self._grade_positions.setdefault(grade.name, len(self._grade_positions))

    def _encoded(self, label: Label | None) -> float:
        if label is None:
            return math.nan
        return self._positions[label_key(label)] if self._positions else float(label)

    def arrays(self) -> tuple[Observed, Floats]:
        """The decisions with their outcomes, and each one's time as an encoded date."""
        segments, predictions, y, actions, reviews, days, grades = np.frombuffer(self._cells).reshape(-1, _FIELDS).T
        decider = self._decider
        predicted = predictions.astype(np.int32 if decider.classes else np.float64)
        recorded = None
        if decider.favorable is not None:
            recorded = Recorded(actions.astype(np.int8), predicted == decider.favorable, reviews)
        answered = None if recorded is None else recorded.actions
        graded = None
        if recorded is not None and self._grade_positions:
            by_name = {grade.name: grade for grade in decider.grades} | self._given
            graded = GradedRows(
                tuple(map(by_name.__getitem__, self._grade_positions)), grades.astype(np.intp), recorded.final
            )
        observed = Observed(
            decider, segments.astype(np.int32), predicted, answered, y, recorded=recorded, graded=graded
        )
        return observed, days


def features_as_decided(version: Version, maker: Version, decision: LoggedDecision) -> Iterator[float]:
    """A decision's row in the columns of `version`. `maker` decided it with the same model, but maybe other rules."""
    values = reader_of(maker).read(decision.features)
    if maker is not version:
        ruled = (_unchecked(version.content.readings, column, decision) for column in version.decider.policy.columns)
        values[len(version.model.columns) :] = ruled
        version.decider.derivation.complete(values)
    return map(Column.encode, version.decider.columns, values)


def features_to_decide(version: Version, decision: LoggedDecision) -> list[float]:
    """A decision's row as `version` would read it, refusing what it would refuse.

    As in a file, a field that the version derives is ignored, and an input of its policy that was not sent is ABSENT.
    """
    decider = version.decider
    sent = {name: value for name, value in decision.features.items() if name not in decider.policy.derived}
    unsent = {
        column.name: at
        for at, column in enumerate(decider.policy.columns, len(decider.model.columns))
        if version.content.readings[column.name].declared and column.name not in sent
    }
    try:
        values = reader_of(version).read(sent | dict.fromkeys(unsent))
    except Invalid as problem:
        detail = (
            f"{version.reference} cannot decide the recorded decision {decision.decision_id}: "
            f"{problem.detail} Choose a later period, or a data set."
        )
        raise Invalid(problem.code, detail, "decisions") from None
    row = list(map(Column.encode, decider.columns, values))
    for feature in unsent.values():
        for at in (feature, *decider.derivation.derived_from(feature)):
            row[at] = ABSENT
    return row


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
