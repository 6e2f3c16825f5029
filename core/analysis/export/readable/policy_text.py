"""A policy's inputs, formulas and grades, in sentences from which a person could decide by hand."""

from collections.abc import Iterator, Mapping

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.export.readable.captions import printable, rule_in_short
from whytree.core.policy.grades import NO_GRADE
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import label_key, plain_number
from whytree.core.schema.reading import Reading

_KINDS = {"numeric": "a number", "date": "a date", "categorical": "a category"}


def field_lines(
    decider: Decider, readings: Mapping[str, Reading], feature_info: Mapping[str, FeatureInfo] | None = None
) -> list[str]:
    """What must be known or worked out before deciding: the declared inputs, and then the derived fields."""
    return list(map(printable, [*_inputs(decider, readings), *_formulas(decider, feature_info or {})]))


def tree_policy_lines(decider: Decider) -> list[str]:
    """A tree's rules and its refer band."""
    policy = decider.policy
    lines = [f"{rule_in_short(rule)}  [rule {rule.name}]" for rule in policy.rules]
    if policy.refer_from is not None:
        band = f"at least {policy.refer_from} and under {policy.cutoff}"
        lines.append(f"refer if the probability of {_favorable(decider)} is {band}")
    return list(map(printable, lines))


def grade_lines(decider: Decider) -> list[str]:
    """Where each grade starts, and its terms. A scorecard's start from scores, even if given as probabilities."""
    if not decider.grades:
        return []
    lines = ["An applicant who is not declined gets the first of these grades that they reach."]
    for at, grade in enumerate(decider.grades):
        terms = ", ".join(f"{name} {label_key(term)}" for name, term in grade.terms.items())
        lines.append(f"Grade {grade.name}, {_start(decider, at)}{': ' * bool(terms)}{terms}.")
    return list(map(printable, lines))


def tree_notes(decider: Decider, readings: Mapping[str, Reading]) -> list[str]:
    """All that a picture of a tree must add for a whole decision."""
    rules = [f"Whatever the tree says, {line}" for line in tree_policy_lines(decider)]
    return [*field_lines(decider, readings), *rules, *grade_lines(decider)]


def _inputs(decider: Decider, readings: Mapping[str, Reading]) -> Iterator[str]:
    for column in decider.sent_columns:
        reading = readings.get(column.name)
        if reading and reading.only_labels:
            yield f"The input {column.name} is one of {{{', '.join(reading.labels)}}}. Any other value is refused."
        elif reading and reading.declared:
            yield f"The input {column.name} is {_KINDS[column.type]}."


def _formulas(decider: Decider, feature_info: Mapping[str, FeatureInfo]) -> Iterator[str]:
    derivation = decider.derivation
    for feature, formula in derivation.formulas.items():
        name = decider.columns[feature].name
        label = feature_info.get(name, FeatureInfo()).label
        named = f"{name} (“{label}”)" if label else name
        coded = [f"{part} is {_either(codes)}" for part, codes in formula.codes.items()]
        unless = f" It is missing if {', or if '.join(coded)}." if coded else ""
        yield f"Work out {named} = {formula.text.strip()}.{unless}"
    if derivation.formulas:
        has_dates = any(decider.columns[at].type == "date" for at in derivation.parts_of(derivation.formulas))
        days = " The difference of two dates is in days." if has_dates else ""
        yield f"Round no result. It is missing if a part is missing, or if a divisor is zero.{days}"


def _either(codes: tuple[float, ...]) -> str:
    return " or ".join(str(plain_number(code)) for code in codes)


def _start(decider: Decider, position: int) -> str:
    """The words for where one of the decider's grades starts."""
    grade = decider.grades[position]
    if grade.from_score is not None:
        return f"from a score of {grade.from_score}"
    if not grade.start:
        return "for all the rest"
    reaches = (decider.segment_grades != NO_GRADE) & (decider.segment_grades <= position)
    if decider.model.card and reaches.any():
        return f"from a score of {decider.model.score_at(int(np.argmax(reaches)))}"
    return f"where the probability of {_favorable(decider)} is at least {grade.start}"


def _favorable(decider: Decider) -> str:
    return label_key(decider.classes[decider.favorable or 0])
