"""Predicates, which are true, false or unknown, and what is left of one when something is known of a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias
from xml.etree.ElementTree import Element

from whytree.core.imports.pmml.elements import PmmlError, array_items, child, choice, described, text
from whytree.core.imports.pmml.fields import ORDERINGS, Cells, Field
from whytree.core.schema.reading import shown

TAGS = ("True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate")
_DEEPEST = 100

Known: TypeAlias = Mapping[int, int]
"""By feature, the cells in which a row's value can lie. Any other feature's may lie anywhere."""


@dataclass(frozen=True, eq=False)
class Test:
    """A predicate on one field: whether its value is in `cells`, or with None for those, whether it is missing."""

    feature: int
    field: Field
    cells: Cells | None
    negated: bool

    @cached_property
    def outcomes(self) -> tuple[int, int]:
        """The cells for which it is true, and those for which it is unknown."""
        field = self.field
        if self.cells is None:
            return field.seen_as(field.present if self.negated else field.missing), 0
        return field.seen_as(field.present & ~self.cells() if self.negated else self.cells()), field.unknown


class Compound(NamedTuple):
    """Predicates joined by and, or, xor or surrogate."""

    operator: str
    parts: tuple["Predicate", ...]


Predicate: TypeAlias = bool | Test | Compound | None
"""None is unknown."""


class PredicateReader:
    """Reads predicates on a model's fields from their XML."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = {field.name: (feature, field) for feature, field in enumerate(fields)}

    def read(self, element: Element, depth: int = 0) -> Predicate:
        if element.tag in ("True", "False"):
            return element.tag == "True"
        if element.tag not in TAGS:
            raise PmmlError(f"{described(element)} is not a predicate.")
        if element.tag == "CompoundPredicate":
            if depth == _DEEPEST or not len(element):
                raise PmmlError(f"A <CompoundPredicate> is empty, or lies within {_DEEPEST} others.")
            operator = choice(element, "booleanOperator", ("and", "or", "xor", "surrogate"))
            if listed := _as_one_set(element, operator):
                name, values = listed
                return self._membership(name, values, element[0], negated=operator == "and")
            return Compound(operator, tuple(self.read(part, depth + 1) for part in element))
        name = text(element, "field")
        if element.tag == "SimpleSetPredicate":
            negated = choice(element, "booleanOperator", ("isIn", "isNotIn")) == "isNotIn"
            return self._membership(name, array_items(child(element, "Array")), element, negated=negated)
        feature, field = self._field(name, element)
        operator = choice(element, "operator", ("equal", "notEqual", *ORDERINGS, "isMissing", "isNotMissing"))
        if operator.endswith("Missing"):
            return Test(feature, field, None, operator == "isNotMissing")
        value = text(element, "value")
        cells = field.compared(operator, value, element) if operator in ORDERINGS else field.among([value], element)
        return Test(feature, field, cells, operator == "notEqual")

    def _membership(self, name: str, values: Sequence[str], element: Element, *, negated: bool) -> Test:
        feature, field = self._field(name, element)
        return Test(feature, field, field.among(values, element), negated)

    def _field(self, name: str, element: Element) -> tuple[int, Field]:
        if name not in self._fields:
            raise PmmlError(f"A <{element.tag}> tests {shown(name)}, which is no active field of the <MiningSchema>.")
        return self._fields[name]


def _as_one_set(compound: Element, operator: str) -> tuple[str, list[str]] | None:
    """The field and values of a compound that only spells out a list, as in `x = 1 or x = 2`."""
    name = compound[0].get("field")
    comparison = {"or": "equal", "and": "notEqual"}.get(operator)
    tests = {(part.get("field"), part.get("operator")) for part in compound}
    if name and comparison and tests == {(name, comparison)}:
        return name, [text(part, "value") for part in compound]
    return None


def is_settled(predicate: Predicate) -> bool:
    """Whether a predicate has come down to true, false or unknown."""
    return predicate is None or predicate is True or predicate is False


def next_test(predicate: Predicate) -> Test:
    """The first test on which an unsettled predicate waits."""
    while isinstance(predicate, Compound):
        predicate = next(part for part in predicate.parts if not is_settled(part))
    assert isinstance(predicate, Test)
    return predicate


def size_of(predicate: Predicate) -> int:
    """The number of tests that simplifying a predicate may take. Surrogates are looked at only as they are needed."""
    if not isinstance(predicate, Compound):
        return 1
    return size_of(predicate.parts[0]) if predicate.operator == "surrogate" else sum(map(size_of, predicate.parts))


def unknown_as_false(predicate: Predicate) -> Predicate:
    """Rewrite a simplified predicate for a file that treats unknown as false.

    Telling the two apart would double each step.
    """
    if not isinstance(predicate, Compound) or predicate.operator not in ("and", "or"):
        return predicate
    *unsettled, so_far = predicate.parts
    parts = [unknown_as_false(part) for part in unsettled]
    if predicate.operator == "and":
        return False if so_far is None or False in parts else Compound("and", (*parts, True))
    possible = [part for part in parts if part is not False]
    return Compound("or", (*possible, False)) if possible else False


def simplified(predicate: Predicate, known: Known) -> Predicate:
    """What is left of a predicate for the rows that `known` describes: true, false, unknown, or tests to make."""
    if isinstance(predicate, Test):
        cells = known.get(predicate.feature) or predicate.field.present | predicate.field.missing
        true, unknown = predicate.outcomes
        if not cells & (true | unknown):
            return False
        if not cells & ~true:
            return True
        return predicate if cells & ~unknown else None
    if not isinstance(predicate, Compound):
        return predicate
    if predicate.operator == "surrogate":
        for at, part in enumerate(predicate.parts):
            if (left := simplified(part, known)) is not None:
                return left if is_settled(left) else Compound("surrogate", (left, *predicate.parts[at + 1 :]))
        return None
    parts = [simplified(part, known) for part in predicate.parts]
    unsettled = [part for part in parts if not is_settled(part)]
    so_far: bool | None
    if predicate.operator == "xor":
        so_far = None if None in parts else parts.count(True) % 2 == 1
        decisive = None
    else:
        decisive = predicate.operator == "or"
        if decisive in parts:
            so_far = decisive
        elif None in parts:
            so_far = None
        else:
            so_far = not decisive
    return so_far if so_far is decisive or not unsettled else Compound(predicate.operator, (*unsettled, so_far))
