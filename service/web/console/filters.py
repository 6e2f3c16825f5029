"""How templates write values and addresses."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape

from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.kit import numbers
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label, label_key
from whytree.service.datasets.schemas import DatasetColumn
from whytree.service.reports.control import step_text
from whytree.service.reports.rules import conditions_text, term_text, terms_text
from whytree.service.web.console.messages import for_a_card, reworded
from whytree.service.web.console.typed import cutoff_text

_PHRASES = Phrases(Wording(), {})
_FIRST_DIGITS = re.compile(r"([-−]?(?:0\.0*\d{6}|[\d,]+\.\d{4}))\d+").fullmatch


def at(*steps: object, **options: object) -> str:
    """The address of a console page."""
    query = urlencode({name: value for name, value in options.items() if value is not None})
    return "/".join(["/console", *(quote(str(step), safe="") for step in steps)]) + (f"?{query}" if query else "")


def at_version(name: str, number: int, *steps: object, **options: object) -> str:
    """The address of a version's page, or of one under it."""
    return at("models", name, "versions", number, *steps, **options)


def value(cell: Label | None, column: Column | DatasetColumn) -> str:
    """A cell, exactly, as explanations write it. Its column says whether it is an amount, a year or an ID.

    A model's value that has no end, as most ratios have not, is cut short with an ellipsis.
    """
    if cell is None:
        return "missing"
    if isinstance(cell, str | bool) or (isinstance(column, DatasetColumn) and column.identifier):
        return label_key(cell)
    if isinstance(column, DatasetColumn):
        low = float(column.min or 0)
        high = float(column.max or 0)
        column = Column(column.name, whole=low.is_integer() and high.is_integer(), low=low, high=high)
    elif float(f"{cell:.14g}") != cell and (endless := _FIRST_DIGITS(_PHRASES.value(column, cell))):
        return f"{endless[1]}…"
    return _PHRASES.value(column, cell)


def as_sent(sent: Any) -> str:
    """A recorded value as its caller wrote it."""
    return sent if isinstance(sent, str) else json.dumps(sent, ensure_ascii=False)


def rounded(figure: float) -> float:
    """A figure rounded to four digits, or if it is large to the nearest whole number."""
    return round(figure, 0) if abs(figure) >= 1000 else float(f"{figure:.4g}")


def prediction(predicted: Label) -> str:
    """A label as it is, and a predicted number rounded."""
    return numbers.amount(predicted) if isinstance(predicted, float) else label_key(predicted)


def cutoff_of(cutoff: float, decider: Decider) -> str:
    """A cutoff as a percentage which, typed into the policy's form, would decide everyone in the same way."""
    probabilities = decider.model.values[decider.model.segments, decider.favorable]
    return cutoff_text(cutoff, float(probabilities[probabilities < cutoff].max(initial=-1.0)))


def moment(time: datetime | None, *, seconds: bool = False) -> str:
    """A time in UTC, as every page prints it."""
    if time is None:
        return numbers.UNDEFINED
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC" if seconds else "%Y-%m-%d %H:%M UTC")


def prose(message: str) -> Markup:
    """One of the API's messages, with its `option names` as code."""
    return Markup(re.sub(r"`(\w[\w =.-]*)`", r"<code>\1</code>", str(escape(message))))


_OF_NUMBERS = (
    numbers.amount,
    numbers.card_points,
    numbers.counted,
    numbers.index,
    numbers.p_value,
    numbers.percent,
    numbers.points,
    numbers.ratio,
    numbers.ratio_range,
    numbers.signed,
    numbers.signed_amount,
    numbers.whole,
)
_OF_VALUES = (value, as_sent, term_text, rounded, prediction, moment, label_key, cutoff_of)
_OF_TEXTS = (prose, conditions_text, terms_text, step_text, reworded, for_a_card)
FILTERS: dict[str, Callable[..., Any]] = {each.__name__: each for each in (*_OF_NUMBERS, *_OF_VALUES, *_OF_TEXTS)}
