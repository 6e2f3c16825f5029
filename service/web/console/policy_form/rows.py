"""Groups of fields that a form repeats, such as `inputs[0].name` and `inputs[1].name`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import TypeAlias

from whytree.service.web.console.forms import Form

Row: TypeAlias = Mapping[str, str]
"""The text of one group's fields, by the last part of their names. Blank ones may be left out."""
Fields: TypeAlias = Iterator[tuple[str, str]]
"""The names and texts of some fields."""


def prefixes(form: Form, group: str, part: str) -> Iterator[str]:
    """How the names begin in each of a form's rows of one group. Every such row has the field `part`."""
    return takewhile(lambda prefix: form.has(prefix + part), (f"{group}[{at}]." for at in count()))


def kept_prefixes(form: Form, group: str, part: str) -> list[str]:
    """The same, less the rows that are ticked for removal."""
    return [prefix for prefix in prefixes(form, group, part) if not form.get(f"{prefix}remove")]


def row_fields(group: str, parts: Sequence[str], rows: Iterable[Row]) -> Fields:
    """The fields that hold some rows, numbered from 0."""
    for at, row in enumerate(rows):
        for part in parts:
            yield f"{group}[{at}].{part}", row.get(part, "")


def lines_in(typed: str) -> list[str]:
    """The lines of a field that takes one value a line."""
    return [line for line in typed.splitlines() if line.strip()]
