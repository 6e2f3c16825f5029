"""Shapes that every feature's requests share."""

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


class Body(BaseModel):
    """A request's body or query, in which an unknown option is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
