"""What a caller may send that the log keeps: the types that it can store exactly."""

from typing import Annotated, Any, TypeAlias

import orjson
from pydantic import (
    GetPydanticSchema,
    WithJsonSchema,
)
from pydantic_core import core_schema

LONGEST_VALUE = 10_000
LONGEST_NAME = 1000
LONGEST_ID = 256


# These types check what `storable` does, but with no call into Python: every value of every decision passes them.
def _text(shortest: int, longest: int) -> core_schema.CoreSchema:
    return core_schema.str_schema(min_length=shortest, max_length=longest, pattern=r"^[^\x00]*$", strict=True)


def _checked_as(schema: core_schema.CoreSchema, kind: str, message: str) -> GetPydanticSchema:
    checked = core_schema.custom_error_schema(schema, kind, custom_error_message=message)
    return GetPydanticSchema(lambda _source, _handler: checked)


def _checked_whole(value: Any) -> Any:
    """A list or an object, which no feature can be. The log keeps it, if it can do so exactly."""
    try:
        text = orjson.dumps(value)
    except TypeError:
        raise ValueError from None
    if not isinstance(value, list | dict) or len(text) > LONGEST_VALUE or orjson.loads(text) != value:
        raise ValueError
    return value


def _any_of(*choices: core_schema.CoreSchema) -> core_schema.CoreSchema:
    return core_schema.union_schema(list(choices), mode="left_to_right")


_AS_DIGITS = core_schema.no_info_after_validator_function(
    str, core_schema.int_schema(strict=True, gt=-(10**255), lt=10**255)
)
_SCALARS = (
    core_schema.int_schema(strict=True, ge=-(2**63), le=2**63 - 1),
    core_schema.float_schema(strict=True, gt=-(2**63), lt=2**63),
    _text(0, LONGEST_VALUE),
    core_schema.bool_schema(strict=True),
    _AS_DIGITS,  # a longer whole number is a code, whose last digits a float would lose
    core_schema.float_schema(strict=True, allow_inf_nan=False),
)
_SCALAR_RULE = (
    f"a value is a finite number, true, false, null, or text of at most {LONGEST_VALUE:,} characters "
    "with no NUL character or lone surrogate"
)


def _json_types(*kinds: str) -> WithJsonSchema:
    """Generators of clients need `items` in every array."""
    return WithJsonSchema({"anyOf": [{"type": kind, **({"items": {}} if kind == "array" else {})} for kind in kinds]})


Scalar: TypeAlias = Annotated[
    bool | int | float | str | None,
    _checked_as(core_schema.nullable_schema(_any_of(*_SCALARS)), "bad_value", _SCALAR_RULE),
    _json_types("number", "string", "boolean", "null"),
]
SentValue: TypeAlias = Annotated[
    Any,
    _checked_as(
        core_schema.nullable_schema(_any_of(*_SCALARS, core_schema.no_info_plain_validator_function(_checked_whole))),
        "bad_value",
        f"{_SCALAR_RULE}. A name that is no feature may hold a list or an object, of as many bytes in JSON",
    ),
    _json_types("number", "string", "boolean", "null", "array", "object"),
]
CallersId: TypeAlias = Annotated[
    str,
    _checked_as(
        _any_of(_text(1, LONGEST_ID), _AS_DIGITS),
        "bad_text",
        f"an ID or a reference is a whole number, or text of 1 to {LONGEST_ID} characters "
        "with no NUL or lone surrogate",
    ),
    WithJsonSchema({"anyOf": [{"type": "string", "minLength": 1, "maxLength": LONGEST_ID}, {"type": "integer"}]}),
]
"""The caller's own name for an applicant or an application."""
FeatureName: TypeAlias = Annotated[
    str,
    _checked_as(
        _text(0, LONGEST_NAME),
        "bad_text",
        f"a feature's name has at most {LONGEST_NAME} characters, and no NUL or lone surrogate",
    ),
    WithJsonSchema({"type": "string"}),
]
