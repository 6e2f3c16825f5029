"""Reading a request that holds nothing unusual with msgspec, which takes a third of pydantic's time.

These types accept only what those of `schemas` accept, and give the same values. Any other body is left to pydantic,
which has the whole rule, the OpenAPI document and the words of the errors.
"""

from collections.abc import Iterable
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
_Value: TypeAlias = _Whole | float | Annotated[str, Meta(max_length=LONGEST_VALUE)] | bool | None


class PlainApplicant(Struct, forbid_unknown_fields=True, kw_only=True):
    """The same fields as `Applicant`."""

    applicant_id: _Id = None
    reference: _Id = None
    features: dict[str, _Value]  # with a limit on the names, msgspec would not reuse them from row to row


class PlainSingle(PlainApplicant, forbid_unknown_fields=True, kw_only=True):
    """The same fields as `DecisionRequest`."""

    model: _Model
    record: bool = True
    include: _Include = None

    @property
    def names(self) -> Iterable[str]:
        return self.features


class PlainBatch(Struct, forbid_unknown_fields=True, kw_only=True):
    """The same fields as `BatchRequest`."""

    model: _Model
    record: bool = True
    include: _Include = None
    rows: Annotated[list[PlainApplicant], Meta(min_length=1, max_length=MOST_ROWS)]

    @property
    def names(self) -> Iterable[str]:
        return set().union(*[row.features for row in self.rows])


Plain = TypeVar("Plain", PlainSingle, PlainBatch)


def read_plain(body: bytes, shape: type[Plain]) -> Plain | None:
    """Read a request, or give None if it must be left to pydantic."""
    if b"\\" in body and rb"\u0000" in body:  # one byte is far quicker to look for
        return None
    try:
        request = msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return request if max(map(len, request.names), default=0) <= LONGEST_NAME else None
