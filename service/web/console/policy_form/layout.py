"""What a page needs to draw the fields of a policy's inputs, formulas, rules and grades."""

from collections.abc import Collection
from dataclasses import dataclass

from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.formulas import typed_formulas
from whytree.service.web.console.policy_form.grades import typed_grades
from whytree.service.web.console.policy_form.inputs import typed_inputs
from whytree.service.web.console.policy_form.parts import SECTIONS
from whytree.service.web.console.policy_form.rules import typed_rules


@dataclass(frozen=True)
class Layout:
    """How many rows of each kind a form has, and what its menus offer. The page adds blank rows."""

    inputs: int
    formulas: int
    conditions: list[int]  # by rule
    grades: int
    terms: int
    columns: list[str]  # those that the form does not define itself
    added: list[str]  # the names of its new inputs and its formulas
    derived: list[str]  # those of its formulas alone
    unfolded: set[str]  # the sections that start open


def layout_of(form: Form, columns: Collection[str], unfolded: Collection[str]) -> Layout:
    """The layout of a tidied form. A section is also unfolded if it has a mistake, or its button was pressed."""
    inputs = typed_inputs(form)
    formulas = typed_formulas(form)
    grades = typed_grades(form)
    added = dict.fromkeys(row["name"] for row in (*inputs, *formulas) if "name" in row and row["name"] not in columns)
    wrong = {section for section, prefixes in SECTIONS.items() for name in form.errors if name.startswith(prefixes)}
    return Layout(
        inputs=len(inputs),
        formulas=len(formulas),
        conditions=[len(rule.when) for rule in typed_rules(form)],
        grades=len(grades.grades),
        terms=len(grades.terms),
        columns=list(columns),
        added=list(added),
        derived=[name for name in added if any(row.get("name") == name for row in formulas)],
        unfolded={*unfolded, *wrong, form.get("room")},
    )
