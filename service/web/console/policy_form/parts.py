"""A policy's inputs, formulas, rules and grades together: from a request to a form's fields, and back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.policy.grades import Grade
from whytree.core.policy.rules import Rule
from whytree.core.schema.formulas import Formula
from whytree.core.schema.reading import Reading
from whytree.service.registry.content import Input
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.formulas import (
    formula_as_typed,
    formula_fields,
    formulas_in,
    typed_formulas,
)
from whytree.service.web.console.policy_form.grades import grade_fields, grades_as_typed, grades_in, typed_grades
from whytree.service.web.console.policy_form.inputs import input_as_typed, input_fields, inputs_in, typed_inputs
from whytree.service.web.console.policy_form.rows import Fields
from whytree.service.web.console.policy_form.rules import rule_as_typed, rule_fields, rules_in, typed_rules

SECTIONS = {"inputs": ("inputs[",), "derived": ("derived[",), "rules": ("rules[",), "grades": ("grades[", "terms[")}
"""How the names of each part's fields begin."""
PREFIXES = tuple(prefix for prefixes in SECTIONS.values() for prefix in prefixes)


@dataclass(frozen=True)
class Parts:
    """A policy's lists, as a request has them. `labels` has those that are typed beside an input or a formula."""

    inputs: Mapping[str, Input] = field(default_factory=dict)
    derived: Mapping[str, str] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    grades: Sequence[Grade] = ()
    labels: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def columns(self) -> set[str]:
        """The columns that the rules test, and the derived fields with their parts."""
        tested = {condition.feature for rule in self.rules for condition in rule.when}
        return tested.union(self.derived, *(Formula(text).parts for text in self.derived.values()))


def labels_beside(
    names: Collection[str], in_data: Collection[str], info: Mapping[str, FeatureInfo]
) -> dict[str, str | None]:
    """The labels of some inputs and derived fields. A column of the data has its label with the rest of its wording."""
    return {name: info.get(name, FeatureInfo()).label for name in names if name not in in_data}


def fields_of(parts: Parts, readings: Mapping[str, Reading]) -> Fields:
    """The fields that hold these parts. `readings` has each column that a rule tests."""
    labels = parts.labels
    yield from input_fields(input_as_typed(name, each, labels.get(name)) for name, each in parts.inputs.items())
    yield from formula_fields(formula_as_typed(name, text, labels.get(name)) for name, text in parts.derived.items())
    yield from rule_fields([rule_as_typed(rule, readings) for rule in parts.rules])
    yield from grade_fields(grades_as_typed(parts.grades))


def tidied(form: Form) -> Form:
    """The form without its blank and removed rows, so that a row's place in it is its place in the policy."""
    return Form(
        [
            *(pair for pair in form.pairs if not pair[0].startswith(PREFIXES)),
            *input_fields(typed_inputs(form)),
            *formula_fields(typed_formulas(form)),
            *rule_fields(typed_rules(form)),
            *grade_fields(typed_grades(form)),
        ]
    )


def changed_sections(form: Form, before: Form) -> set[str]:
    """The parts that differ between two forms. A browser sends its own line breaks, which are no change."""

    def texts(each: Form, prefixes: tuple[str, ...]) -> list[tuple[str, list[str]]]:
        return [(name, text.splitlines()) for name, text in each.pairs if name.startswith(prefixes)]

    form = tidied(form)
    before = tidied(before)
    return {section for section, prefixes in SECTIONS.items() if texts(form, prefixes) != texts(before, prefixes)}


def parts_in(
    form: Form, in_data: Mapping[str, Reading], target: str, fixed: Mapping[str, Formula], *, has_scores: bool
) -> Parts:
    """The parts of a tidied form, for data with these readings. `fixed` has the formulas of a trained model.

    If any has a mistake, all the mistakes are noted in the form, and the parts are empty.
    """
    inputs, readings = inputs_in(form, in_data, target)
    derived, readings = formulas_in(form, readings, target, fixed)
    rules = rules_in(form, readings, target)
    grades = grades_in(form, has_scores=has_scores)
    labels = {}
    for group, rows in (("inputs", typed_inputs(form)), ("derived", typed_formulas(form))):
        for at, row in enumerate(rows):
            label = form.read("label", under=f"{group}[{at}].").get("label")
            if "name" in row and (label or row["name"] not in in_data):
                labels[row["name"]] = label
    if any(name.startswith(PREFIXES) for name in form.errors):
        return Parts()
    return Parts(inputs, derived, rules, grades, labels)
