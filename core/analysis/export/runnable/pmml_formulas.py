"""Derived fields in PMML. Each operation is a field of its own, so that a test of it repeats only its name.

Engines differ on what a function makes of a missing value or a zero divisor, so none is ever given one.
"""

import sys
from collections.abc import Callable

from whytree.core.analysis.export.runnable.naming import Names
from whytree.core.analysis.export.runnable.pmml_terms import apply, constant, element, reference
from whytree.core.schema.columns import Column
from whytree.core.schema.expressions import Operator


class PmmlArithmetic:
    """An `Arithmetic` whose values are PMML's expressions. It gives each DerivedField element to `add`."""

    def __init__(self, names: Names, add: Callable[[str], None]) -> None:
        self._names = names
        self._add = add
        self._count = 0

    def constant(self, value: float) -> str:
        return constant(value, "double")

    def part(self, column: Column, codes: tuple[float, ...]) -> str:
        value = reference(column.name)
        if not codes:
            return value
        is_amount = apply("isNotIn", value, *map(self.constant, codes))
        return self._field(_if_present([value], apply("if", is_amount, value)))

    def operate(self, operator: Operator, left: str, right: str) -> str:
        result = element("Apply", left, right, function=operator, invalidValueTreatment="asMissing")
        if operator == "/":
            result = apply("if", apply("greaterThan", apply("abs", right), constant(0.0)), result)
        return self._field(_if_present([left, right], result))

    def define(self, name: str, value: str) -> None:
        is_finite = apply("lessOrEqual", apply("abs", value), constant(sys.float_info.max))
        self._field(_if_present([value], apply("if", is_finite, value)), name)

    def _field(self, expression: str, name: str | None = None) -> str:
        """Add a field, and return a reference to it."""
        self._count += 1
        name = name or self._names.new(f"value({self._count})")
        self._add(element("DerivedField", expression, name=name, optype="continuous", dataType="double"))
        return reference(name)


def _if_present(values: list[str], result: str) -> str:
    """An expression that is missing if any of `values` is, and otherwise `result`."""
    return apply("if", apply("and", *(apply("isNotMissing", value) for value in values)), result)
