"""Reading a request that holds nothing unusual with msgspec, which takes a third of pydantic's time.

These types accept only what those of `schemas` accept, and give the same values. Any other body is left to pydantic,
which has the whole rule, the OpenAPI document and the words of the errors.
"""

from typing import Annotated, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from whytree.service.deciding.schemas import LONGEST_MODEL, MOST_INCLUDED
from whytree.service.kit.settings import MOST_ROWS
from whytree.service.ledger.values import LONGEST_ID, LONGEST_NAME, LONGEST_VALUE

_Whole: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=LONGEST_ID)] | None
_Model: TypeAlias = Annotated[str, Meta(max_length=LONGEST_MODEL)]
_Include: TypeAlias = Annotated[list[_Model], Meta(max_length=MOST_INCLUDED)] | None
_Name: TypeAlias = Annotated[str, Meta(max_length=LONGEST_NAME)]
_Value: TypeAlias = _Whole | float | Annotated[str, Meta(max_length=LONGEST_VALUE)] | bool | None


class PlainApplicant(Struct, forbid_unknown_fields=True, kw_only=True):
    """The same fields as `Applicant`."""

    applicant_id: _Id = None
    reference: _Id = None
    features: dict[_Name, _Value]


class PlainSingle(PlainApplicant, forbid_unknown_fields=True, kw_only=True):
    """The same fields as `DecisionRequest`."""

    model: _Model
    record: bool = True
    include: _Include = None


class PlainBatch(Struct, forbid_unknown_fields=True, kw_only=True):
    """The same fields as `BatchRequest`."""

    model: _Model
    record: bool = True
    include: _Include = None
    rows: Annotated[list[PlainApplicant], Meta(min_length=1, max_length=MOST_ROWS)]


Plain = TypeVar("Plain", PlainSingle, PlainBatch)


def read_plain(body: bytes, shape: type[Plain]) -> Plain | None:
    """Read a request, or give None if it must be left to pydantic."""
    if rb"\u0000" in body:
        return None
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
