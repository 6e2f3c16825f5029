"""Recorded decisions as a population's arrays, from one reading of the log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress
from whytree.core.schema.columns import Column
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.reading import Reading, formulas_in
from whytree.service.ledger.reading.logged import LogReader
from whytree.service.populations.attributes import Attribute, OpenColumn
from whytree.service.populations.decided import DecidedRows
from whytree.service.populations.growing import GrowingMatrix
from whytree.service.populations.sent import FieldDecoder, SentFeatures, SentField, fields_as_decided
from whytree.service.registry.version import Version

_NUMBER = Reading(type="numeric")
_SHARE_OF_DECISIONS = 0.85  # in the time that a reading takes. Reviews and outcomes take the rest.


@dataclass(frozen=True)
class WantedFields:
    """Which of the fields that were sent are to be read."""

    versions: Sequence[Version]  # the features of each
    to_decide: bool  # those versions are to decide the rows again, and need not have the model that did
    attributes: Sequence[OpenColumn]
    readings: Mapping[str, Reading]  # of the attributes
    probabilities: Sequence[str]


@dataclass(frozen=True, eq=False)
class RecordedRows:
    """The wanted fields of some decisions, and what was decided."""

    matrices: list[Floats]
    attributes: list[Attribute]
    probabilities: dict[str, Floats]
    observed: Observed
    days: Floats  # each one's time, as an encoded date
    made_by: Ints  # the number of each one's version


def read_recorded(reader: LogReader, version: Version, wanted: WantedFields, progress: Progress) -> RecordedRows:
    """Read decisions that were made with the model of `version`."""
    attributes = [SentField(column, wanted.readings[column.name]) for column in wanted.attributes]
    parts = _parts_of(attributes, wanted.readings)
    probabilities = [SentField(Column(name), _NUMBER) for name in wanted.probabilities]

    @cache
    def decoder_for(maker: Version) -> FieldDecoder:
        as_decided = () if wanted.to_decide else wanted.versions
        features = [field for each in as_decided for field in fields_as_decided(each, maker).values()]
        return FieldDecoder([*features, *attributes, *parts.values(), *probabilities])

    matrices = [GrowingMatrix(len(each.decider.columns), reader.expected) for each in wanted.versions]
    others = GrowingMatrix(len(attributes) + len(probabilities), reader.expected)
    decided = DecidedRows(version.decider, reader.expected)
    for part in reader.decisions():
        progress(_SHARE_OF_DECISIONS * min(others.size / max(reader.expected, 1), 1), "reading decisions")
        sent = SentFeatures(part, decoder_for(part.maker))
        for each, matrix in zip(wanted.versions, matrices, strict=True):
            matrix.add(sent.to_decide(each) if wanted.to_decide else sent.as_decided(each))
        columns = [sent.worked_out(field, parts) for field in attributes]
        columns += map(sent.probabilities, probabilities)
        others.add(np.reshape(columns, (len(columns), len(part.ids))).T)
        decided.add(part)
    for follow_ups in reader.follow_ups():
        progress(_SHARE_OF_DECISIONS, "reading reviews and outcomes")
        decided.follow_up(follow_ups)

    observed, days, made_by = decided.arrays(reader.order)
    values = others.in_order(reader.order).T
    return RecordedRows(
        matrices=[matrix.in_order(reader.order) for matrix in matrices],
        attributes=[_settled(column, wanted.readings, values[at]) for at, column in enumerate(wanted.attributes)],
        probabilities=dict(zip(wanted.probabilities, values[len(attributes) :], strict=True)),
        observed=observed,
        days=days,
        made_by=made_by,
    )


def _parts_of(fields: Sequence[SentField], readings: Mapping[str, Reading]) -> dict[str, SentField]:
    """The fields that any derived ones among `fields` are worked out from, by name."""
    formulas = formulas_in(readings)
    names = (name for field in fields for name in parts_behind(field.column.name, formulas))
    return {name: SentField(Column(name, readings[name].type), readings[name]) for name in names}


def _settled(column: OpenColumn, readings: Mapping[str, Reading], values: Floats) -> Attribute:
    # The version has no labels of a column that it does not use, so letter case is settled here.
    if column.type == "categorical" and not readings[column.name].match_case:
        column, values = column.with_one_spelling(values)
    return column.with_sorted_categories(values)
