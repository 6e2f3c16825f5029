"""Sentences that are worded once, with a gap for each applicant's own value."""

from collections.abc import Callable
from typing import TypeAlias

from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.models.regions import Constraint, Interval
from whytree.core.schema.columns import EXACT, Column, Value

Pieces: TypeAlias = tuple[str, ...]
"""The words on each side of a gap, which `text.join(pieces)` fills. A sentence with no gap is one piece."""


def pieces_of(sentence: Callable[[str], str]) -> Pieces:
    """The words that `sentence` puts around any text. A template uses each of its placeholders at most once."""
    one = sentence("1")
    other = sentence("2")
    for at, character in enumerate(one):
        if character != other[at]:
            return one[:at], one[at + 1 :]
    return (one,)


class Facts:
    """Gives `Phrases.fact` for many values of one column under one constraint.

    Only the number differs between ordinary amounts, so the words around it are kept.
    """

    def __init__(self, phrases: Phrases, column: Column, constraint: Constraint | None) -> None:
        self._phrases = phrases
        self._column = column
        self._constraint = constraint
        self._pieces: Pieces = ()
        if column.type == "numeric" and isinstance(constraint, Interval) and phrases.has_ranges(column):
            self._pieces = pieces_of(lambda stated: phrases.ordinary_fact(column, stated, constraint))
            self._special = {None, *phrases.special_values(column, constraint)}
            self._whole_amount = phrases.whole_amounts(column)
            self._tests = [constraint]

    def of(self, value: Value) -> str:
        if self._pieces and value not in self._special:
            if type(value) is int and abs(value) < EXACT:
                return self._whole_amount(value).join(self._pieces)
            if not self._column.whole:
                return self._phrases.value(self._column, value, self._tests).join(self._pieces)
        return self._phrases.fact(self._column, value, self._constraint)
