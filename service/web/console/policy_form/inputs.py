"""The fields that hold a policy's inputs."""

from collections.abc import Iterable, Mapping

from pydantic import ValidationError

from whytree.core.kit.feedback import InputError
from whytree.core.policy.rules import MOST_LISTED
from whytree.core.schema.columns import label_key
from whytree.core.schema.reading import Reading
from whytree.service.building.inputs import with_inputs
from whytree.service.registry.content import Input
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.rows import Fields, Row, kept_prefixes, lines_in, row_fields

_PARTS = ("name", "type", "values", "label")


def input_as_typed(name: str, declared: Input, label: str | None) -> Row:
    """The text that gives this input."""
    values = "\n".join(map(label_key, declared.values or ()))
    return {"name": name, "type": declared.type, "values": values, "label": label or ""}


def input_fields(inputs: Iterable[Row]) -> Fields:
    """The fields that hold these inputs."""
    return row_fields("inputs", _PARTS, inputs)


def typed_inputs(form: Form) -> list[Row]:
    """The inputs in which anything was typed, less those that are ticked for removal."""
    rows = (form.filled(*_PARTS, under=prefix) for prefix in kept_prefixes(form, "inputs", "name"))
    return [row for row in rows if row.keys() - {"type"}]


def inputs_in(form: Form, readings: Mapping[str, Reading], target: str) -> tuple[dict[str, Input], dict[str, Reading]]:
    """The sound inputs of a tidied form, and `readings` with them. Every mistake is noted in the form.

    An input that has a mistake gets a reading too, so that the rules and formulas which use it are not blamed.
    """
    inputs = {}
    extended = dict(readings)
    names = set()
    for at, typed in enumerate(typed_inputs(form)):
        prefix = f"inputs[{at}]."
        name = typed.get("name")
        if name is None or name in names:
            form.refuse(f"{prefix}name", "An earlier input has this name." if name else "Give the input a name.")
            continue
        names.add(name)
        declared = _declared(form, prefix, typed)
        try:
            extended = with_inputs(extended, {name: declared}, (), target)
            inputs[name] = declared
        except InputError as error:
            field = error.field or ""
            part = field.removeprefix(f"inputs.{name}").lstrip(".") or "name"
            form.refuse(prefix + part, "This" + str(error).removeprefix(field).removeprefix(f"inputs.{name}"))
            extended.setdefault(name, Reading(type=declared.type, declared=True))
    return inputs, extended


def _declared(form: Form, prefix: str, typed: Row) -> Input:
    """The type and values of one input. If they cannot be read, the form notes that, and any category will do."""
    values = [line.strip() for line in lines_in(typed.get("values", ""))]
    try:
        return Input.model_validate({"type": typed.get("type"), "values": values or None})
    except ValidationError as refusal:
        if refusal.errors()[0]["loc"][0] == "type":
            form.refuse(f"{prefix}type", "Choose what it holds.")
        else:
            form.refuse(f"{prefix}values", f"Type up to {MOST_LISTED:,} short values, one a line.")
        return Input()
