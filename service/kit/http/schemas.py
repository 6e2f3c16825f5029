"""Shapes that every feature's requests share."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def storable(text: str) -> str:
    """Refuse the characters that Postgres or UTF-8 cannot hold, so that both databases behave alike."""
    if "\0" in text:
        raise ValueError("text may not hold a NUL character")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("text may not hold a lone surrogate") from None
    return text


Text = Annotated[str, Field(max_length=1000), AfterValidator(storable)]
"""Short text from a client that may reach the database: a name, an ID or a filter."""


def _is_visible(character: str) -> bool:
    """Whether it is a letter, digit, mark of punctuation or symbol, but for the few of those that print as a space."""
    return unicodedata.category(character)[0] in "LNPS" and character not in "\u115f\u1160\u2800\u3164\uffa0"


def _not_blank(reason: str) -> str:
    if not any(map(_is_visible, reason)):
        raise ValueError("give the reason for this decision")
    return reason


GivenReason = Annotated[Text, AfterValidator(_not_blank)]
"""Why a person decided something, which is kept as evidence."""


class Body(BaseModel):
    """A request's body or query, in which an unknown option is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
