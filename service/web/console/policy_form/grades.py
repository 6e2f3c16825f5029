"""The fields that hold a policy's grades. The terms are named once, and each grade has a field for each of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from whytree.core.kit.feedback import InputError
from whytree.core.policy.grades import MOST_GRADES, MOST_TERMS, Grade, TermValue, best_first, check_grades, is_amount
from whytree.core.schema.reading import shown
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.rows import Fields, Row, kept_prefixes, row_fields
from whytree.service.web.console.policy_form.terms import read_term, term_as_typed
from whytree.service.web.console.typed import read_share, score_in

_PARTS = ("name", "start")


@dataclass(frozen=True)
class TypedGrades:
    """The text of each grade's name and start, of each term's name, and by grade of each term's value."""

    grades: Sequence[Row]
    terms: Sequence[str]
    values: Sequence[Sequence[str]]


def grades_as_typed(grades: Sequence[Grade]) -> TypedGrades:
    """The text that gives these grades, the best first."""
    grades = best_first(grades)
    terms = list(dict.fromkeys(name for grade in grades for name in grade.terms))
    return TypedGrades(
        [{"name": grade.name, "start": start_as_typed(grade)} for grade in grades],
        terms,
        [[term_as_typed(grade.terms[name]) if name in grade.terms else "" for name in terms] for grade in grades],
    )


def start_as_typed(grade: Grade) -> str:
    """Where a grade starts: a score, or a percentage with all its digits."""
    if grade.from_score is not None:
        return str(grade.from_score)
    return f"{(Decimal(repr(grade.start)) * 100).normalize():f}%"


def grade_fields(typed: TypedGrades) -> Fields:
    """The fields that hold these grades."""
    yield from row_fields("terms", ["name"], ({"name": name} for name in typed.terms))
    yield from row_fields("grades", _PARTS, typed.grades)
    for at, values in enumerate(typed.values):
        yield from row_fields(f"grades[{at}].terms", ["value"], ({"value": value} for value in values))


def typed_grades(form: Form) -> TypedGrades:
    """The grades and terms in which anything was typed, less those that are ticked for removal."""

    def text(field: str) -> str:
        return form.filled(field).get(field, "")

    grades = kept_prefixes(form, "grades", "name")
    terms = [
        term
        for term in kept_prefixes(form, "terms", "name")
        if text(f"{term}name") or any(text(f"{grade}{term}value") for grade in grades)
    ]
    values = {grade: [text(f"{grade}{term}value") for term in terms] for grade in grades}
    grades = [grade for grade in grades if form.filled(*_PARTS, under=grade) or any(values[grade])]
    return TypedGrades(
        [form.filled(*_PARTS, under=grade) for grade in grades],
        [text(f"{term}name") for term in terms],
        [values[grade] for grade in grades],
    )


def grades_in(form: Form, *, has_scores: bool) -> list[Grade]:
    """The grades of a tidied form, which are sound unless a mistake is noted in it. A tree has no scores."""
    typed = typed_grades(form)
    if len(typed.grades) > MOST_GRADES:
        form.refuse(f"grades[{MOST_GRADES}].name", f"There can be {MOST_GRADES} grades, and no more.")
        return []
    _check_names(form, "grades", [row.get("name", "") for row in typed.grades], "grade")
    _check_names(form, "terms", typed.terms, "term")
    starts = _starts(form, typed.grades, has_scores=has_scores)
    terms = {name: _values(form, place, [row[place] for row in typed.values]) for place, name in enumerate(typed.terms)}
    grades = []
    for at, grade in starts.items():
        own = {name: by_grade[at] for name, by_grade in terms.items() if at in by_grade}
        if len(own) > MOST_TERMS:
            form.refuse(f"grades[{at}].name", f"A grade can have {MOST_TERMS} terms, and no more.")
        grades.append(replace(grade, terms=own))
    return grades


def _check_names(form: Form, group: str, names: Sequence[str], what: str) -> None:
    """Refuse each name that is blank, repeated or too long."""
    for at, name in enumerate(names):
        field = f"{group}[{at}].name"
        if not name:
            form.refuse(field, f"Give the {what} a name.")
        elif name in names[:at]:
            form.refuse(field, f"An earlier {what} has this name.")
        else:
            _check_limits(form, field, Grade(name, 0))


def _starts(form: Form, rows: Sequence[Row], *, has_scores: bool) -> dict[int, Grade]:
    """By place, each grade whose start is sound, as yet with no terms."""
    # Zero is a score and a chance alike, so it goes with the other starts.
    telling = (row["start"] for row in rows if "start" in row and score_in(row["start"]) != 0)
    by_score = has_scores and score_in(next(telling, "0")) is not None
    grades: dict[int, Grade] = {}
    for at, row in enumerate(rows):
        field = f"grades[{at}].start"
        try:
            grade = _starting(row.get("name", ""), row.get("start", ""), by_score=by_score)
        except ValueError as error:
            form.refuse(field, str(error))
            continue
        if same := next((other for other in grades.values() if other.start == grade.start), None):
            form.refuse(field, f"The grade {shown(same.name)} starts there too. Give each its own start.")
        grades[at] = grade
    return grades


def _starting(name: str, typed: str, *, by_score: bool) -> Grade:
    """The grade that starts where it was typed to. Raises `ValueError` if that is no score, or no chance."""
    if not typed:
        raise ValueError("Type where the grade starts. The lowest starts from 0.")
    if not by_score and (score_in(typed) or 0) > 100:
        raise ValueError("Type a chance, such as 93%. Scores need a scorecard, and one for every grade.")
    if not by_score:
        return Grade(name, from_probability=read_share(typed))
    if (score := score_in(typed)) is None:
        raise ValueError("Type a whole score, as for the other grades.")
    return Grade(name, from_score=score)


def _values(form: Form, place: int, typed: Sequence[str]) -> dict[int, TermValue]:
    """One term's value in each grade that has it, by the grade's place."""
    fields = [f"grades[{at}].terms[{place}].value" for at in range(len(typed))]
    values: dict[int, TermValue] = {}
    for at, field in enumerate(fields):
        if read := form.read(field, reader=read_term):
            values[at] = read[field]
    amounts = {at: value for at, value in values.items() if is_amount(value)}
    shares = [typed[at] for at, value in amounts.items() if "%" not in typed[at] and 0 < abs(float(value)) < 1]
    for at, value in values.items():
        _check_limits(form, fields[at], Grade("any", 0, terms={"any": value}))
        if amounts and at not in amounts:
            form.refuse(fields[at], "This term is a number in another grade. Make it one in every grade, or in none.")
        elif shares and "%" in typed[at]:
            why = f"This would be kept as {value}, and another grade has {shares[0]}."
            form.refuse(fields[at], f"{why} Write them all with a percent sign, or all without.")
    return values


def _check_limits(form: Form, field: str, grade: Grade) -> None:
    """Refuse a field if the API would refuse a grade that has nothing else of the user's."""
    try:
        check_grades([grade], has_scores=True)
    except InputError as error:
        form.refuse(field, str(error).rpartition(": ")[2])
