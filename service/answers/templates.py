"""JSON that is written once with gaps, and filled in for each applicant.

A scorecard's path has dozens of steps, and all of a step but the applicant's value is the same for everyone who takes
it. Filling a gap costs a fraction of writing the step again.
"""

from collections.abc import Sequence
from typing import Any

import orjson

GAP = orjson.Fragment(b"\0")
"""Stands for a value that is filled in later. JSON escapes every NUL, so no text can pass for one."""


def template_of(value: Any) -> bytes:
    """A value's JSON, as a template for `%` that takes the JSON of each `GAP` in it."""
    return orjson.dumps(value).replace(b"%", b"%%").replace(b"\0", b"%b")


def each_as_json(values: Sequence[Any]) -> list[bytes]:
    """The JSON of each of some numbers, texts and nulls, with one call. JSON escapes a line break within a text."""
    return orjson.dumps(values, option=orjson.OPT_INDENT_2)[len(b"[\n  ") : -len(b"\n]")].split(b",\n  ")


def as_list(items: Sequence[bytes]) -> bytes:
    """The JSON of a list, from that of runs of its items. A run may be empty."""
    return b"[%b]" % b",".join(filter(None, items))
