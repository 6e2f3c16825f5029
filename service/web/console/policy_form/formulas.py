"""The fields that hold a policy's derived fields, each of which is a name and a formula."""

import re
from collections.abc import Iterable, Mapping

from whytree.core.kit.feedback import InputError
from whytree.core.schema.formulas import Formula
from whytree.core.schema.reading import Reading, shown
from whytree.service.building.inputs import with_derived
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.rows import Fields, Row, kept_prefixes, row_fields

_PARTS = ("name", "formula", "label")
_ANY_NUMBER = Reading(type="numeric", declared=True)
# What follows the field's name in the API's message. The page marks the character, and so needs no quotation.
_PLACE = re.compile(r""", character ([\d,]+)(?:, at (['"])(?:\\.|(?!\2).)*\2)?: """)
_PLACE_ON_THE_PAGE = re.compile(r"Character ([\d,]+): ")


def formula_as_typed(name: str, text: str, label: str | None) -> Row:
    """The text that gives this derived field. A field of one line cannot hold a line break."""
    return {"name": name, "formula": " ".join(text.splitlines()), "label": label or ""}


def formula_fields(formulas: Iterable[Row]) -> Fields:
    """The fields that hold these derived fields."""
    return row_fields("derived", _PARTS, formulas)


def typed_formulas(form: Form) -> list[Row]:
    """The derived fields in which anything was typed, less those that are ticked for removal."""
    rows = (form.filled(*_PARTS, under=prefix) for prefix in kept_prefixes(form, "derived", "name"))
    return list(filter(None, rows))


def formulas_in(
    form: Form, readings: Mapping[str, Reading], target: str, fixed: Mapping[str, Formula]
) -> tuple[dict[str, str], dict[str, Reading]]:
    """The sound formulas of a tidied form, and `readings` with them and with the `fixed` ones.

    Every mistake is noted in the form. A field that has one is taken as any number, so that what uses it is not blamed.
    """
    prefixes = _named(form, [*readings, *fixed])
    derived = {name: form.filled("formula", under=prefix).get("formula", "") for name, prefix in prefixes.items()}
    extended = dict(readings)
    while True:
        try:
            return derived, with_derived(extended, derived, target, lambda _: (), fixed)
        except InputError as error:
            field = error.field or ""
            name = field.removeprefix("derived.")
            if name not in derived:  # there are too many
                name = next(reversed(derived))
            message = _PLACE.sub(r"Character \1: ", str(error).removeprefix(field), count=1)
            form.refuse(f"{prefixes[name]}formula", message)
            del derived[name]
            extended[name] = _ANY_NUMBER


def _named(form: Form, in_use: Iterable[str]) -> dict[str, str]:
    """By name, how the fields of each derived field begin. One whose name is blank or in use is refused."""
    taken = {name.casefold(): name for name in in_use}
    prefixes = {}
    for at, typed in enumerate(typed_formulas(form)):
        prefix = f"derived[{at}]."
        name = typed.get("name")
        if name is None:
            form.refuse(f"{prefix}name", "Give the formula a name.")
        elif name.casefold() in taken:
            form.refuse(f"{prefix}name", f"The name {shown(taken[name.casefold()])} is in use. Choose another.")
        else:
            taken[name.casefold()] = name
            prefixes[name] = prefix
    return prefixes


def around_the_mistake(form: Form, field: str) -> tuple[str, str, str] | None:
    """A wrong formula's text before the character at fault, that character, and the rest."""
    place = _PLACE_ON_THE_PAGE.match(form.errors.get(field, ""))
    text = form.get(field)
    if not (place and text):
        return None
    at = int(place[1].replace(",", "")) - 1
    return text[:at], text[at : at + 1], text[at + 1 :]
