"""One difference between two policies, and the differences in their formulas and grades."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from whytree.core.policy.grades import Grade
from whytree.core.policy.policy import Decider
from whytree.service.reports.rules import start_text, term_text, terms_text


class PolicyChange(BaseModel):
    """One thing that differs between an earlier policy and a later one."""

    part: Literal["favorable", "cutoff", "refer_band", "rule", "relabelling", "formula", "grade", "terms", "input"]
    change: Literal["added", "removed", "changed"]
    name: str | None = Field(None, description="The name of the rule, the derived field, the grade or the input.")
    text: str


def formula_changes(old: Decider, new: Decider) -> Iterator[PolicyChange]:
    """The derived fields that are new, gone, or worked out in another way."""
    for name, formula in new.policy.derived.items():
        was = old.policy.derived.get(name)
        if was is None:
            text = f"The new derived field {name} is {formula.text}."
            yield PolicyChange(part="formula", change="added", name=name, text=text)
        elif not formula.is_same_as(was):
            text = f"The derived field {name} is {formula.text}, and was {was.text}."
            yield PolicyChange(part="formula", change="changed", name=name, text=text)
    for name, formula in old.policy.derived.items():
        if name not in new.policy.derived:
            text = f"The derived field {name} is gone. It was {formula.text}."
            yield PolicyChange(part="formula", change="removed", name=name, text=text)


def grade_changes(old: Decider, new: Decider) -> Iterator[PolicyChange]:
    """The grades that are new or gone, that start elsewhere, or that have other terms."""
    earlier = {grade.name: grade for grade in old.grades}
    if earlier and not new.grades:
        text = f"The grades {', '.join(f'“{name}”' for name in earlier)} are gone, so no approval has a grade or terms."
        yield PolicyChange(part="grade", change="removed", text=text)
        return
    for grade in new.grades:
        name = grade.name
        was = earlier.pop(name, None)
        if was is None:
            text = f"The new grade “{name}” starts at {_summary(grade)}."
            yield PolicyChange(part="grade", change="added", name=name, text=text)
            continue
        both_from_zero = was.start == grade.start == 0  # a score of 0 and a probability of 0 each leave nobody out
        if start_text(was) != start_text(grade) and not both_from_zero:
            text = f"The grade “{name}” starts at {start_text(grade)}, and started at {start_text(was)}."
            yield PolicyChange(part="grade", change="changed", name=name, text=text)
        if clauses := list(_term_clauses(was, grade)):
            only_adds = was.terms.items() <= grade.terms.items()
            text = f"In the grade “{name}”, {'; '.join(clauses)}."
            yield PolicyChange(part="terms", change="added" if only_adds else "changed", name=name, text=text)
    for name, grade in earlier.items():
        text = f"The grade “{name}” is gone. It started at {_summary(grade)}."
        yield PolicyChange(part="grade", change="removed", name=name, text=text)


def _summary(grade: Grade) -> str:
    return f"{start_text(grade)}, with {terms_text(grade.terms) or 'no terms'}"


def _term_clauses(was: Grade, now: Grade) -> Iterator[str]:
    for name in {**was.terms, **now.terms}:
        if name not in now.terms:
            yield f"{name} is gone, and was {term_text(was.terms[name])}"
        elif name not in was.terms:
            yield f"{name} is new, at {term_text(now.terms[name])}"
        elif term_text(was.terms[name]) != term_text(now.terms[name]):
            yield f"{name} is {term_text(now.terms[name])}, and was {term_text(was.terms[name])}"
