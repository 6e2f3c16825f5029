"""The fields of one condition, as a rule and a training's sample have them."""

from collections.abc import Mapping
from typing import Any

from whytree.core.policy.rules import RuleCondition
from whytree.core.schema.reading import Reading, shown
from whytree.service.kit.http.schemas import storable
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.rows import lines_in
from whytree.service.web.console.typed import read_value, value_text

CONDITION_PARTS = ("feature", "operator", "operand")
_TAKE_NO_VALUE = ("is_missing", "is_present", "unseen")
_TAKE_A_LIST = ("in", "not_in")


def condition_as_typed(condition: RuleCondition, readings: Mapping[str, Reading]) -> dict[str, str]:
    """The text of a condition's fields."""
    values = condition.operand if isinstance(condition.operand, list) else [condition.operand]
    lines = "\n".join(value_text(readings[condition.feature], value) for value in values)
    return {"feature": condition.feature, "operator": condition.operator, "operand": lines}


def was_typed(condition: Mapping[str, str]) -> bool:
    """Whether a condition was begun. A menu always has a choice, so alone it counts only if it is a whole test."""
    return len(condition) > 1 or condition.get("operator") in _TAKE_NO_VALUE


def typed_condition(
    form: Form, prefix: str, typed: Mapping[str, Any], readings: Mapping[str, Reading]
) -> RuleCondition | None:
    """The condition in the fields under `prefix`. None if its column or value is wrong, which the form then notes."""
    if "feature" not in typed:
        form.refuse(f"{prefix}feature", "Choose a column, or clear this condition's test and value.")
        return None
    if typed["feature"] not in readings:
        form.refuse(f"{prefix}feature", f"No column, input or formula is named {shown(typed['feature'])}.")
        return None
    lines = lines_in(typed.get("operand", ""))
    try:
        values: list[Any] = [read_value(readings[typed["feature"]], storable(line)) for line in lines]
    except ValueError as error:
        form.refuse(f"{prefix}operand", str(error))
        return None
    is_single = len(values) == 1 and typed.get("operator") not in _TAKE_A_LIST
    return RuleCondition(typed["feature"], typed.get("operator", "<"), values[0] if is_single else values or None)
