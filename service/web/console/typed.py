"""Numbers and values as people type them, which is as pages print them.

Each `read_` function raises `ValueError` with a sentence that can stand beside the field.
"""

import re
from decimal import ROUND_FLOOR, Decimal

from whytree.core.models.points import Points
from whytree.core.schema.columns import label_key, plain_number
from whytree.core.schema.numbers import parse_number
from whytree.core.schema.reading import Reading, Scalar, shown, unpadded
from whytree.service.kit.http.schemas import storable
from whytree.service.ledger.schemas import Period

_LARGEST_SCORE = 200_000
_LONGEST_WORDING = 1000
_MOST_DECIMALS = 15


def read_number(typed: str) -> int | float:
    """An amount, such as 5,000 or $12.50."""
    number = parse_number(typed, ".")
    if number is None:
        raise ValueError(f"{shown(typed)} is not a number. Write it as 5,000 or 12.5.")
    if number.unit == "%":
        raise ValueError("This takes a number, not a percentage.")
    return plain_number(number.value)


def read_count(typed: str) -> int:
    """A whole number, such as 5,000."""
    number = parse_number(typed, ".")
    if number is None or number.unit or not number.value.is_integer():
        raise ValueError("Must be a whole number.")
    return int(number.value)


def read_share(typed: str) -> float:
    """A share from 0 to 1, written as 55.7% or as 0.557."""
    number = parse_number(typed, ".")
    if number is None or number.unit not in (None, "%"):
        raise ValueError(f"{shown(typed)} is not a share. Write it as 55.7% or 0.557.")
    # In binary, 55.7 / 100 is not the number that 0.557 is.
    share = float(Decimal(repr(number.value)) / 100) if number.unit else number.value
    if not 0 <= share <= 1:
        hint = f" For a percentage, type {typed}%." if number.unit is None and 1 < share <= 100 else ""
        raise ValueError(f"This must be between 0 and 1, or between 0% and 100%.{hint}")
    return share


def read_count_or_share(typed: str) -> int | float:
    """A number of rows, or a share of them if it has a percent sign."""
    return read_share(typed) if "%" in typed else read_number(typed)


def read_wording(typed: str) -> str:
    """A feature's label, reason or code, which every explanation repeats."""
    if len(storable(typed)) > _LONGEST_WORDING:
        raise ValueError(f"This may have at most {_LONGEST_WORDING:,} characters.")
    return typed


def read_moment(typed: str) -> str:
    """A date, or a time as pages print one: 2026-03-31 14:30 UTC."""
    moment = typed.removesuffix(" UTC")
    try:
        Period.model_validate({"to": moment})
    except ValueError:
        raise ValueError(f"{shown(typed)} is not a date. Write it as 2026-03-31.") from None
    return moment


def score_in(typed: str) -> int | None:
    """The score that a scorecard's cutoff was typed as. It is None for a share, which has a point or a percent sign."""
    number = parse_number(typed, ".")
    if number is None or number.unit or not number.value.is_integer() or ("." in typed and number.value <= 1):
        return None
    return int(number.value) if abs(number.value) <= _LARGEST_SCORE else None


def read_cutoff(typed: str, scale: Points | None) -> float:
    """A probability. For a scorecard, whose `scale` is given, it may be typed as a score."""
    if scale is None:
        return read_share(typed)
    if (score := score_in(typed)) is not None:
        return float(scale.probabilities(score, 1)[0, 1])
    try:
        return read_share(typed)
    except ValueError:
        raise ValueError(f"Type a whole score, such as {scale.base:.0f}, or a chance, such as 55.7%.") from None


def cutoff_text(cutoff: float, next_lower: float) -> str:
    """The shortest percentage that approves the same applicants as `cutoff` when it is typed back.

    `next_lower` is the highest probability under the cutoff that the model gives. Rounding up would shut out those
    at the cutoff itself, and rounding too far down would let in those at `next_lower`.
    """
    for decimals in range(1, _MOST_DECIMALS):
        percentage = (Decimal(repr(cutoff)) * 100).quantize(Decimal(10) ** -decimals, ROUND_FLOOR)
        if next_lower < read_share(text := f"{percentage:f}%") <= cutoff:
            return text
    return repr(cutoff)


def read_edges(typed: str) -> list[int | float | str]:
    """The edges of bands: numbers, or else dates.

    A comma and a space part two edges. A bare comma does too, unless it may be the one in 25,000.
    """
    parts = re.split(r",\s+", typed)
    if len(parts) == 1 and (number := parse_number(typed, ".")) and number.grouped:
        raise ValueError(
            f"Is that one edge or several? Type {plain_number(number.value)} or {typed.replace(',', ', ')}."
        )
    edges: list[int | float | str] = []
    for part in parts:
        texts = [part] if parse_number(part, ".") else part.split(",")
        for text in filter(None, texts):
            number = parse_number(text, ".")
            edges.append(plain_number(number.value) if number else text)
    return edges


def read_value(reading: Reading, typed: str) -> Scalar:
    """A value of a column: a number as pages print it, such as 39,151.5, or anything as the training file had it."""
    number = parse_number(unpadded(typed), ".") if reading.type == "numeric" else None
    if number is None or number.unit not in (None, reading.unit):
        reading.read(typed)
        return typed
    if (in_file := parse_number(unpadded(typed), reading.decimal or ".")) and in_file.value != number.value:
        meanings = " or ".join(value_text(reading, plain_number(each.value)) for each in (number, in_file))
        raise ValueError(f"The training file had decimal commas, so {shown(typed)} has two meanings. Type {meanings}.")
    return plain_number(number.value)


def value_text(reading: Reading, value: Scalar) -> str:
    """The text that `read_value` takes for `value`. Beside decimal commas 2.125 may be thousands, and 2.1250 cannot."""
    text = "" if value is None else label_key(value)
    in_file = parse_number(text, ",") if reading.type == "numeric" and reading.decimal == "," else None
    return f"{text}0" if in_file and in_file.grouped else text
