"""A training request's `where`: checking its conditions, and reading their operands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from whytree.core.kit.feedback import InputError
from whytree.core.policy.rules import MOST_LISTED, RuleCondition, constraint_of
from whytree.core.schema.columns import Column, Label, label_key
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.reading import Reading, formulas_in, shown
from whytree.service.building.rules import read_operand
from whytree.service.kit.errors import suggestion
from whytree.service.kit.http.schemas import storable


def read_where(where: Sequence[RuleCondition], readings: Mapping[str, Reading]) -> list[RuleCondition]:
    """Check the conditions, and read each operand as a cell of its column is read."""
    read = []
    for at, condition in enumerate(where):
        try:
            read.append(_read_condition(condition, readings))
        except InputError as error:
            field = f"where[{at}].{error.field}"
            raise InputError(f"{field}: {error}", field) from None
    return read


def _read_condition(condition: RuleCondition, readings: Mapping[str, Reading]) -> RuleCondition:
    name = condition.feature
    operand = condition.operand
    if name not in readings:
        raise InputError(f"There is no column {shown(name)}. {suggestion(name, readings)}", "feature")
    for part in (name, *parts_behind(name, formulas_in(readings))):
        if readings[part].declared:
            raise InputError(f"The data set has no column {part!r}, so that input cannot choose its rows.", "feature")
    if condition.operator == "unseen":
        raise InputError("No value is unseen before training. Choose another test.", "operator")
    reading = readings[name]
    try:
        if isinstance(operand, list):
            operand = [_read_value(reading, each) for each in operand[: MOST_LISTED + 1]]
        elif operand is not None:
            operand = _read_value(reading, operand)
    except ValueError as error:
        raise InputError(f"{str(error).rstrip('.')}.", "operand") from None
    listed = tuple(map(label_key, operand)) if isinstance(operand, list) and reading.type == "categorical" else ()
    condition = replace(condition, operand=operand)
    constraint_of(Column(name, reading.type, listed), condition)
    for category in listed:
        # Under not_in, a misspelt category would silently keep the rows that it was meant to leave out.
        if reading.labels and category not in reading.labels:
            advice = suggestion(category, reading.labels)
            raise InputError(f"{shown(category)} is not a category of {name!r}. {advice}", "operand")
    return condition


def _read_value(reading: Reading, value: Label) -> Label:
    return read_operand(reading, storable(value) if isinstance(value, str) else value)
