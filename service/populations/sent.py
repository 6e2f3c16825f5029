"""What callers sent with their recorded decisions, read by column. Nothing here decides again."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import ABSENT, Column, Value
from whytree.core.schema.reading import Reading
from whytree.service.kit.errors import Invalid
from whytree.service.ledger.reading.logged import Decisions
from whytree.service.ledger.storage.integrity import decode_each
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version


class SentField(NamedTuple):
    """One field of the decisions' features: the column that encodes it, and how it is read."""

    column: Column
    reading: Reading
    required: bool = False  # the version that decided took it, and so has checked it


class FieldDecoder:
    """Decodes only some fields of stored features, if each is plain: a number where a number is wanted.

    That takes half the time of decoding them all and then looking at the type of each value.
    """

    def __init__(self, fields: Iterable[SentField]) -> None:
        self._are_numbers: dict[str, bool] = {}
        required = set()
        for column, reading, is_required in fields:
            self._are_numbers[column.name] = self._are_numbers.get(column.name, True) and reading.keeps_numbers
            required |= {column.name} if is_required else set()
        declared = [
            (
                f"field_{at}",
                float | None if is_number else Any,
                msgspec.field(name=name, default=msgspec.NODEFAULT if name in required else None),
            )
            for at, (name, is_number) in enumerate(self._are_numbers.items())
        ]
        self._decoder = None
        with suppress(ValueError):  # msgspec takes no name with a quote or a backslash
            self._decoder = msgspec.json.Decoder(msgspec.defstruct("Sent", declared, kw_only=True, gc=False))

    def columns(self, texts: Sequence[str]) -> dict[str, Any]:
        """Each field's values, as an array if they are numbers. It is empty unless every value is plain."""
        if self._decoder is None:
            return {}
        try:
            rows = map(msgspec.structs.astuple, map(self._decoder.decode, texts))
            columns: dict[str, Any] = dict(zip(self._are_numbers, zip(*rows, strict=True), strict=True))
        except msgspec.DecodeError:
            return {}
        for name, is_number in self._are_numbers.items():
            if is_number:
                columns[name] = np.fromiter(columns[name], np.float64, len(texts)) + 0.0  # so -0.0 is read as 0
        return columns


class SentFeatures:
    """The features of some decisions. `decoder` must know every field that is asked for."""

    def __init__(self, part: Decisions, decoder: FieldDecoder) -> None:
        self._part = part
        self._plain = decoder.columns(part.features)

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        return decode_each(lambda text: dict(orjson.loads(text)), self._part.features, self._part.ids)

    def _raws(self, field: SentField) -> Any:
        name = field.column.name
        if self._plain:
            return self._plain[name]
        return [row[name] for row in self._rows] if field.required else [row.get(name) for row in self._rows]

    def encoded(self, field: SentField) -> Floats:
        """A field's values. In one that is not required, what cannot be read counts as missing."""
        try:
            return _encoded(field, self._raws(field))
        except (KeyError, ValueError):
            if field.required:
                raise self._refusal(self._part.maker, self._rows) from None
        return field.column.encode_all([_read_or_missing(field.reading, raw) for raw in self._raws(field)])

    def worked_out(self, field: SentField, parts: Mapping[str, SentField]) -> Floats:
        """As `encoded`, for a field that may be derived from `parts`. What was sent under its own name is not used."""
        if (formula := field.reading.formula) is None:
            return self.encoded(field)
        return formula.for_rows({name: self.worked_out(parts[name], parts) for name in formula.parts})

    def probabilities(self, field: SentField) -> Floats:
        """A group's probabilities. They need not be a column of the training data, so nothing may have checked them."""
        raws = self._raws(field)
        with suppress(ValueError):
            return _encoded(field, raws)
        for id, raw in zip(self._part.ids, raws, strict=True):
            try:
                field.reading.read(raw)
            except ValueError as error:
                detail = f"In decision {id}, {field.column.name!r} is no probability: {error}"
                raise Invalid("bad_probabilities", detail, "probabilities") from None
        raise AssertionError("a column was refused, but none of its values")

    def as_decided(self, version: Version) -> Floats:
        """The rows in the columns of `version`. They were decided by the same model, but maybe under other rules."""
        X = np.empty((len(self._part.ids), len(version.decider.columns)), order="F")
        for at, field in fields_as_decided(version, self._part.maker).items():
            X[:, at] = self.encoded(field)
        derivation = version.decider.derivation
        derivation.rework_all(X)
        X[:, list(derivation.formulas)] += 0.0
        return X

    def to_decide(self, version: Version) -> Floats:
        """The rows as `version` would read them, refusing what it would refuse.

        As in a file, a field that it derives is ignored, and an input of its policy that was not sent is ABSENT.
        """
        decider = version.decider
        inputs = {
            column.name: at
            for at, column in enumerate(decider.policy.columns, len(decider.model.columns))
            if version.content.readings[column.name].declared
        }
        rows = [dict.fromkeys(inputs) | row for row in self._rows]
        for name in decider.policy.derived:
            for row in rows:
                row.pop(name, None)
        try:
            values = reader_of(version).read_all(rows)
        except (KeyError, ValueError):
            raise self._refusal(version, rows) from None
        X = np.column_stack(list(map(Column.encode_all, decider.columns, values)))
        for name, feature in inputs.items():
            unsent = np.array([name not in row for row in self._rows])
            for at in (feature, *decider.derivation.derived_from(feature)):
                X[unsent, at] = ABSENT
        return X

    def _refusal(self, version: Version, rows: Sequence[Mapping[str, Any]]) -> Invalid:
        """The error for the first of the rows that `version` cannot read."""
        for id, row in zip(self._part.ids, rows, strict=True):
            try:
                reader_of(version).read(row)
            except Invalid as problem:
                detail = (
                    f"{version.reference} cannot decide the recorded decision {id}: "
                    f"{problem.detail} Choose a later period, or a data set."
                )
                return Invalid(problem.code, detail, "decisions")
        raise AssertionError("some rows were refused together, but none alone")


def fields_as_decided(version: Version, maker: Version) -> dict[int, SentField]:
    """The fields that fill the columns of `version`, by position, in decisions that `maker` made with its model."""
    fields = {}
    for at, column in enumerate(version.decider.columns):
        if column.name not in version.decider.policy.derived:
            required = maker is version or at < len(version.model.columns)
            reading = (maker if required else version).content.readings[column.name]
            fields[at] = SentField(column, reading, required)
    return fields


def _encoded(field: SentField, raws: Any) -> Floats:
    """Read and encode a column of values, and each distinct text only once. Raises ValueError if one is refused."""
    column, reading, _ = field
    if isinstance(raws, np.ndarray):
        return raws
    if column.type != "numeric":
        with suppress(TypeError):  # a list or an object is no key
            distinct = dict.fromkeys(raws)
            if all(raw is None or isinstance(raw, str) for raw in distinct):  # as keys, 1 and true are the same
                encoded = {raw: column.encode(reading.read(raw)) for raw in distinct}
                return np.fromiter(map(encoded.__getitem__, raws), np.float64, len(raws))
    return column.encode_all(reading.read_all(raws))


def _read_or_missing(reading: Reading, raw: Any) -> Value:
    with suppress(ValueError):
        return reading.read(raw)
    return None
