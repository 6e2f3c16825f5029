"""Grades: bands of the score, each with the terms that the lender offers in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from whytree.core.kit.arrays import Ints
from whytree.core.kit.feedback import InputError
from whytree.core.models.model import Model
from whytree.core.policy.rules import is_storable_text

TermValue: TypeAlias = bool | int | float | str
"""What a grade offers under one name: a rate, a limit, the name of a product."""

NO_GRADE = -1
MOST_GRADES = 50
MOST_TERMS = 20
_LONGEST_TEXT = 200
_LARGEST_NUMBER = 1e15


# A band of scores, from one up to the next grade's, and its terms. Give `from_score` or `from_probability`.
@dataclass(frozen=True)
class Grade:
    """A band of the score, with the terms that the lender offers in it."""

    name: str = field(metadata={"description": "What a decision's `grade` calls it."})
    from_score: int | None = field(default=None, metadata={"description": "A scorecard's least score in the grade."})
    from_probability: float | None = field(
        default=None, metadata={"description": "The least favorable probability, in place of `from_score`."}
    )
    terms: dict[str, TermValue] = field(
        default_factory=dict, metadata={"description": "What you offer, by name: numbers, texts, or true or false."}
    )

    @property
    def start(self) -> float:
        """The least score or probability that reaches the grade."""
        return self.from_score if self.from_score is not None else self.from_probability or 0.0


def check_grades(grades: Sequence[Grade], *, has_scores: bool) -> None:
    """Refuse grades that are too many, malformed or not told apart. `has_scores` is false of a tree."""
    if len(grades) > MOST_GRADES:
        raise InputError(f"There are {len(grades):,} grades, and the limit is {MOST_GRADES}.", "grades")
    for at, grade in enumerate(grades):
        if fault := _start_fault(grade, grades[:at], has_scores=has_scores) or _text_fault(grade, grades[:at]):
            where = f"grades[{at}].{fault[0]}"
            raise InputError(f"{where}, in the grade {grade.name[:80]!r}: {fault[1]}", where)


def _start_fault(grade: Grade, earlier: Sequence[Grade], *, has_scores: bool) -> tuple[str, str] | None:
    """The field at fault in where a grade starts, and why."""
    by_score = grade.from_score is not None
    given = "from_score" if by_score else "from_probability"
    if by_score == (grade.from_probability is not None):
        return given, "Give either from_score or from_probability."
    if by_score and not has_scores:
        return given, "A tree gives no score. Give from_probability, or train a scorecard."
    if by_score and abs(grade.start) > _LARGEST_NUMBER:
        return given, "The score is too large."
    if not by_score and not 0 <= grade.start <= 1:
        return given, "Give a probability from 0 to 1."
    if earlier and by_score != (earlier[0].from_score is not None):
        return given, "Start every grade from a score, or every grade from a probability."
    if same := next((other for other in earlier if other.start == grade.start), None):
        return given, f"The grade {same.name!r} starts there too. Give each its own start."
    return None


def _text_fault(grade: Grade, earlier: Sequence[Grade]) -> tuple[str, str] | None:
    """The field at fault among a grade's name and terms, and why."""
    text = f"text of 1 to {_LONGEST_TEXT} characters, with no NUL"
    if not is_storable_text(grade.name, _LONGEST_TEXT):
        return "name", f"Give {text}."
    if any(other.name == grade.name for other in earlier):
        return "name", "An earlier grade has this name. Give each its own."
    if len(grade.terms) > MOST_TERMS:
        return "terms", f"A grade may have {MOST_TERMS} terms, and no more."
    for name, term in grade.terms.items():
        if not is_storable_text(name, _LONGEST_TEXT):
            return "terms", f"Name each term with {text}."
        if not (is_storable_text(term, _LONGEST_TEXT) if isinstance(term, str) else abs(term) <= _LARGEST_NUMBER):
            return f"terms.{name}", f"Give a number of up to 15 digits, true or false, or {text}."
        spelled = (each for other in earlier for each in other.terms if each != name)
        if alike := next((each for each in spelled if each.casefold() == name.casefold()), None):
            return f"terms.{name}", f"An earlier grade calls this term {alike!r}. Spell it alike in every grade."
        others = [other.terms[name] for other in earlier if name in other.terms]
        if others and is_amount(others[0]) != is_amount(term):
            return f"terms.{name}", "Make it a number in every grade, or in none. Write 7.9 for a rate of 7.9%."
    return None


def is_amount(term: TermValue) -> bool:
    """Whether a term is a number, which can be averaged."""
    return not isinstance(term, bool | str) and math.isfinite(term)


def best_first(grades: Sequence[Grade]) -> tuple[Grade, ...]:
    return tuple(sorted(grades, key=lambda grade: -grade.start))


def grades_by_segment(model: Model, favorable: int, grades: Sequence[Grade]) -> Ints:
    """By segment, the best of `grades` that it reaches, as a position among them, or NO_GRADE. They are best first."""
    reached = np.full(len(model.values), NO_GRADE)
    scores = model.segment_number(0) + np.arange(len(reached))
    for at, grade in reversed(list(enumerate(grades))):
        standing = model.values[:, favorable] if grade.from_score is None else scores
        reached[standing >= grade.start] = at
    return reached
