"""How templates write values and addresses."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape

from whytree.core.columns import Label, label_key
from whytree.service.audits import numbers


def at(*steps: object, **options: object) -> str:
    """The address of a console page."""
    query = urlencode({name: value for name, value in options.items() if value is not None})
    return "/".join(["/console", *(quote(str(step), safe="") for step in steps)]) + (f"?{query}" if query else "")


def at_version(name: str, number: int, *steps: object, **options: object) -> str:
    return at("models", name, "versions", number, *steps, **options)


def value(cell: Label | None) -> str:
    """A cell or a label, exactly. What may be a year gets no separator."""
    if cell is None:
        return "missing"
    return (
        f"{cell:,}"
        if isinstance(cell, int | float) and abs(cell) >= 1000 and not 1900 <= cell <= 2100
        else label_key(cell)
    )


def prediction(predicted: Label) -> str:
    """A label as it is, and a predicted number rounded."""
    return numbers.amount(predicted) if isinstance(predicted, float) else label_key(predicted)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def moment(time: datetime | None, *, seconds: bool = False) -> str:
    if time is None:
        return numbers.UNDEFINED
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC" if seconds else "%Y-%m-%d %H:%M UTC")


def prose(message: str) -> Markup:
    """One of the API's messages, with its `option names` as code."""
    return Markup(re.sub(r"`(\w[\w =.-]*)`", r"<code>\1</code>", str(escape(message))))


def words(name: str) -> str:
    """A name from the API, such as `no_disparity`, for people."""
    return name.replace("_", " ").capitalize()


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(value, prediction, counted, moment, prose, words, label_key),
        *(numbers.amount, numbers.index, numbers.percent, numbers.points, numbers.whole),
        *(numbers.ratio, numbers.ratio_range, numbers.signed, numbers.p_value),
    )
}
