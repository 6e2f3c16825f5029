"""A result in plain words."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel, Field

FindingLevel: TypeAlias = Literal["concern", "open", "note"]

MOST_NAMED = 3


class Finding(BaseModel):
    """One result in plain words."""

    code: str
    level: FindingLevel = Field(description="`open` means that the rows cannot settle the question.")
    attribute: str | None = Field(description="The column that it is about, if it is about one.")
    title: str
    points: list[str]


def finding(code: str, level: FindingLevel, about: str | None, title: str, *sentences: str | None) -> Finding:
    """Make a finding from its sentences, leaving out any that are empty. `about` is the column that it is about."""
    return Finding(code=code, level=level, attribute=about, title=title, points=list(filter(None, sentences)))


def most_serious_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings: concerns, then open questions, then notes."""
    return sorted(findings, key=lambda each: get_args(FindingLevel).index(each.level))


def listed(names: Sequence[str]) -> str:
    """Names as a phrase, such as "a, b and c". A long list ends in "and 4 more"."""
    shown = list(names)
    if len(names) > MOST_NAMED + 1:
        shown[MOST_NAMED:] = [f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
