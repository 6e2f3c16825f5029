"""Pydantic's errors, worded for a person. The refused value is never repeated: it may be an applicant's."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel

from whytree.service.kit.errors import Invalid, near_spelling

_SHOWN = 5
_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")  # in a model, and in a dataclass

_WORDS = {
    "missing": "is required",
    "finite_number": "must be a finite number",
    "string_type": "must be text, in double quotes",
    "string_unicode": "must be valid Unicode, with no lone surrogate",
    "string_too_short": "must have at least {min_length} character(s)",
    "string_too_long": "may have at most {max_length} characters",
    "too_short": "must have at least {min_length} item(s)",
    "too_long": "may have at most {max_length} items",
    "int_parsing_size": "is too large a number",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "must be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("list_type", "tuple_type", "set_type"), "must be a list"),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type", "dataclass_type"), "must be a JSON object"),
    **dict.fromkeys(
        ("datetime_type", "datetime_parsing", "datetime_from_date_parsing", "date_parsing"),
        "must be an ISO 8601 date or time, such as 2026-01-31 or 2026-01-31T09:00:00Z",
    ),
}


def invalid(errors: Sequence[Mapping[str, Any]], model: Any = None) -> Invalid:
    """One problem for all of `errors`. With the `model` that was validated, a misspelt option gets a suggestion."""
    if errors[0]["type"] == "json_invalid":
        return invalid_json(errors[0].get("ctx", {}).get("error", errors[0]["msg"]))
    complaints: dict[str, list[str]] = {}
    # A misspelt option is the cause of a missing one, so it comes first.
    for error in sorted(errors[:100], key=lambda error: error["type"] not in _UNKNOWN):
        place = _place(error)
        words = _complaint(error, place, model)
        if error["type"] in _UNKNOWN and "The options are" in words and [words] in complaints.values():
            words = "is not one either"
        said = complaints.setdefault(_field_name(place), [])
        if words not in said:
            said.append(words)
    sentences = [_sentence(field, said) for field, said in list(complaints.items())[:_SHOWN]]
    if len(complaints) > _SHOWN:
        sentences.append("There are more mistakes after these.")
    unknown = any(error["type"] in _UNKNOWN for error in errors)
    first_field = next(iter(complaints)) or None
    return Invalid("unknown_option" if unknown else "invalid_input", " ".join(sentences), first_field)


def invalid_json(reason: str) -> Invalid:
    """The problem for a body that is not JSON, from the parser's `reason`."""
    if reason.startswith("recursion limit"):
        return Invalid("invalid_json", "The body is nested too deeply. Send the shape that /docs shows.")
    if "escape" in reason or "surrogate" in reason:
        reason += " (a lone surrogate or a stray backslash)"
    return Invalid("invalid_json", f"The body is not valid JSON: {reason}. Send one JSON object, in UTF-8.")


def not_an_option(name: str, known: Sequence[str]) -> str:
    """The end of a sentence that begins with `name`, and says which option was probably meant."""
    if near := near_spelling(name, known):
        return f"is not an option. Did you mean {near}?"
    return f"is not an option. The options are {', '.join(known)}" if known else "is not an option. Remove it"


def _place(error: Mapping[str, Any]) -> list[str | int]:
    """The error's location, without the steps by which pydantic names the members of a union."""
    steps = list(error["loc"])
    kept = [steps.pop()] if steps and error["type"] in ("missing", *_UNKNOWN) else []
    return [step for step in steps if not _is_type_name(step)] + kept


def _is_type_name(step: str | int) -> bool:
    plain = step in ("str", "int", "float", "bool", "none") or str(step).startswith("constrained-")
    return plain or str(step).startswith(("literal[", "list[", "dict[", "function-", "union[", "nullable[", "[key]"))


def _field_name(place: Sequence[str | int]) -> str:
    """A place as the caller would write it, such as `rows[3].features`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in place).removeprefix(".")


def _complaint(error: Mapping[str, Any], place: Sequence[str | int], model: Any) -> str:
    """What is wrong, as words to follow the field's name. A validator's own message starts with a colon."""
    kind = error["type"]
    if kind in _UNKNOWN:
        return not_an_option(str(place[-1]), _options(model, place[:-1]))
    if kind in _WORDS:
        return _WORDS[kind].format_map(error.get("ctx", {}))
    if kind == "string_pattern_mismatch":
        return f"must match the pattern {error['ctx']['pattern']}"
    if error["msg"].startswith("Input should "):
        return "must " + error["msg"].removeprefix("Input should ")
    return ": " + error["msg"].removeprefix("Value error, ")


def _sentence(field: str, complaints: list[str]) -> str:
    """One sentence for all the complaints about a field."""
    # Several complaints about one field come from the members of a union, any of which would do.
    words = " or ".join([complaints[0], *(other.removeprefix("must be ").lstrip(": ") for other in complaints[1:])])
    if words.startswith(": "):
        text = words[2:] if not field or words[2:].startswith(field) else field + words
    else:
        text = f"{field or 'The body'} {words}"
    return text if text.endswith((".", "?")) else text + "."


def _options(annotation: Any, place: Sequence[str | int]) -> list[str]:
    """The names that the model found at `place` inside `annotation` accepts."""
    fields = _fields(annotation)
    for step in place:
        if step in fields:  # any other step is a list's index or a dictionary's key
            fields = _fields(fields[str(step)])
    return list(fields)


def _fields(annotation: Any) -> dict[str, Any]:
    """The fields of the first model or dataclass inside `annotation`, with their types."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    if isinstance(annotation, type) and is_dataclass(annotation):
        return get_type_hints(annotation)
    return next((fields for argument in get_args(annotation) if (fields := _fields(argument))), {})
