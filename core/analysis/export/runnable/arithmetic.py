"""The walk through a policy's formulas that every runnable format shares. It follows `Formula.for_rows`."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.core.schema.expressions import Expression, Name, Operator
from whytree.core.schema.formulas import Formula

Value = TypeVar("Value")


class Arithmetic(Protocol[Value]):
    """How one format works with doubles that may be missing."""

    def constant(self, value: float) -> Value: ...

    def part(self, column: Column, codes: tuple[float, ...]) -> Value:
        """A column's number, or its date in days. It is missing where it is one of `codes`."""

    def operate(self, operator: Operator, left: Value, right: Value) -> Value:
        """The result of one operation. It is missing if either value is, or if it divides by zero."""

    def define(self, name: str, value: Value) -> None:
        """Make a value the derived field of this name, which is missing unless the value is finite."""


def work_out(decider: Decider, features: Iterable[int], arithmetic: Arithmetic[Value]) -> None:
    """Define the derived fields among `features`, each after any that it uses."""
    columns = {column.name: column for column in decider.columns}
    wanted = set(features)

    def value_of(expression: Expression, formula: Formula) -> Value:
        if isinstance(expression, float):
            return arithmetic.constant(expression)
        if isinstance(expression, Name):
            return arithmetic.part(columns[expression.name], formula.codes.get(expression.name, ()))
        left = value_of(expression.left, formula)
        right = value_of(expression.right, formula)
        return arithmetic.operate(expression.operator, left, right)

    for feature, formula in decider.derivation.formulas.items():
        if feature in wanted:
            arithmetic.define(decider.columns[feature].name, value_of(formula.expression, formula))
