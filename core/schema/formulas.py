"""A derived field's formula: checking it against some columns, and working it out for one row or for many.

Both ways do the same double-precision operations in the same order, and so give the same digits. Recorded decisions
are replayed through them, so what a formula gives is a stored format.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import ABSENT, ColumnType
from whytree.core.schema.expressions import (
    MOST_OPERATIONS,
    Expression,
    FormulaError,
    Name,
    Operator,
    count_operations,
    names_in,
    parse,
)

MOST_FORMULAS = 50
_QUOTED = 30  # characters of a formula, from the place of a mistake on

RowFunction: TypeAlias = Callable[[Sequence[float]], float]


def _quotient(left: float, right: float) -> float:
    return left / right if right else math.nan


def _least(left: float, right: float) -> float:
    return left if left <= right or left != left else right  # only NaN is unequal to itself, and either one spreads


def _most(left: float, right: float) -> float:
    return left if left >= right or left != left else right


_FOR_ONE: dict[Operator, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "min": _least,
    "max": _most,
}
_FOR_MANY: dict[Operator, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda left, right: np.where(right == 0, np.nan, left / right),
    "min": np.minimum,
    "max": np.maximum,
}


# How a derived field is worked out. It is missing if a part is missing or a code, or if a divisor is zero.
@dataclass(frozen=True)
class Formula:
    text: str
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict, hash=False)  # by part, if it has any

    @cached_property
    def expression(self) -> Expression:
        return parse(self.text)

    @cached_property
    def parts(self) -> list[str]:
        """The columns that the text names, each once. They may be derived themselves."""
        return list(dict.fromkeys(each.name for each in names_in(self.expression)))

    def is_same_as(self, other: "Formula") -> bool:
        """Whether two formulas do the same operations on the same parts, however they are spaced and bracketed."""
        return _shape(self.expression) == _shape(other.expression)

    def for_rows(self, parts: Mapping[str, Floats]) -> Floats:
        """The field's value in many rows, given the encoded values of its parts."""

        def work_out(expression: Expression) -> Floats:
            if isinstance(expression, float):
                return np.array(expression)
            if isinstance(expression, Name):
                values = parts[expression.name]
                codes = self.codes.get(expression.name)
                return np.where(np.isin(values, codes), np.nan, values) if codes else values
            return _FOR_MANY[expression.operator](work_out(expression.left), work_out(expression.right))

        with np.errstate(all="ignore"):
            result = work_out(self.expression)
        result = np.where(np.isfinite(result), result, np.nan)
        result[np.any([parts[name] == ABSENT for name in self.parts], axis=0)] = ABSENT
        return result

    def for_row(self, positions: Mapping[str, int]) -> RowFunction:
        """A function that gives the field's value in one encoded row, whose columns have these positions."""

        def function_of(expression: Expression) -> RowFunction:
            if isinstance(expression, float):
                return lambda _: expression
            if isinstance(expression, Name):
                at = positions[expression.name]
                codes = self.codes.get(expression.name)
                return (lambda row: math.nan if row[at] in codes else row[at]) if codes else operator.itemgetter(at)
            operate = _FOR_ONE[expression.operator]
            left = function_of(expression.left)
            right = function_of(expression.right)
            return lambda row: operate(left(row), right(row))

        whole = function_of(self.expression)
        return lambda row: result if math.isfinite(result := whole(row)) else math.nan


def check_formulas(formulas: Mapping[str, Formula], types: Mapping[str, ColumnType]) -> None:
    """Refuse formulas that cannot be worked out from columns of these `types` and from each other."""
    if len(formulas) > MOST_FORMULAS:
        raise InputError(f"There are {len(formulas):,} derived fields, and the limit is {MOST_FORMULAS}.", "derived")
    every: dict[str, ColumnType] = {**types, **dict.fromkeys(formulas, "numeric")}
    for name, formula in formulas.items():
        try:
            if _type_of(formula.expression, every) == "date":
                raise FormulaError("It gives a date, and must give a number. Subtract another date from it.", 0)
            if not formula.parts:
                raise FormulaError("It uses no column, so it would be the same for everyone.", 0)
        except FormulaError as error:
            raise formula_error(name, formula, error.at, str(error)) from None
    sizes: dict[str, int] = {}
    for name in in_working_order(formulas):
        expression = formulas[name].expression
        sizes[name] = count_operations(expression) + sum(sizes.get(each.name, 0) for each in names_in(expression))
        if sizes[name] > MOST_OPERATIONS:
            why = f"With the derived fields that it uses, it is over the limit of {MOST_OPERATIONS} operations."
            raise formula_error(name, formulas[name], 0, why)


def in_working_order(formulas: Mapping[str, Formula]) -> list[str]:
    """The derived fields, each after any that it uses. Raises `InputError` if one comes round to itself."""
    uses = {name: [part for part in formula.parts if part in formulas] for name, formula in formulas.items()}
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        used, name = error.args[1][:2]
        why = "A field cannot be worked out from itself." if used == name else f"{used!r} needs {name!r} in its turn."
        raise formula_error(name, formulas[name], place_of(formulas[name], used), why) from None


def parts_behind(name: str, formulas: Mapping[str, Formula]) -> list[str]:
    """Every column that a field is worked out from, even through other derived fields. None if it is not derived."""
    found: list[str] = []
    waiting = [name]
    while waiting:
        formula = formulas.get(waiting.pop(0))
        new = [part for part in (formula.parts if formula else ()) if part not in found]
        found += new
        waiting += new
    return found


def place_of(formula: Formula, part: str) -> int:
    """The position at which a formula first names one of its parts."""
    return next(each.at for each in names_in(formula.expression) if each.name == part)


def formula_error(name: str, formula: Formula, at: int, why: str) -> InputError:
    """The error for a mistake at one position of a derived field's formula."""
    rest = formula.text[at:]
    quoted = f", at {rest[:_QUOTED] + '...' * (len(rest) > _QUOTED)!r}" if rest.strip() else ""
    return InputError(f"derived.{name}, character {at + 1:,}{quoted}: {why}", f"derived.{name}")


def _shape(expression: Expression) -> object:
    """An expression without the places of its parts in the text."""
    if isinstance(expression, float):
        return expression
    if isinstance(expression, Name):
        return expression.name
    return expression.operator, _shape(expression.left), _shape(expression.right)


def _type_of(expression: Expression, types: Mapping[str, ColumnType]) -> ColumnType:
    """Whether an expression gives a number or a date. Raises `FormulaError` if it gives neither."""
    if isinstance(expression, float):
        return "numeric"
    if isinstance(expression, Name):
        return _type_of_part(expression, types)
    if expression.operator == "/" and expression.right == 0.0:
        raise FormulaError("It divides by zero, so it would always be missing.", expression.at)
    left = _type_of(expression.left, types)
    right = _type_of(expression.right, types)
    if left == right == "numeric" or (left == right and expression.operator == "-"):
        return "numeric"
    if left == right and expression.operator in ("min", "max"):
        return "date"
    why = "A date can only be subtracted from another, which gives days, or be compared with another by min or max."
    raise FormulaError(why, expression.at)


def _type_of_part(part: Name, types: Mapping[str, ColumnType]) -> ColumnType:
    if part.name not in types:
        by_folded = {name.casefold(): name for name in types}
        near = get_close_matches(part.name.casefold(), by_folded, n=1)
        advice = f"Did you mean {by_folded[near[0]]!r}?" if near else "Declare it under inputs, if the data lacks it."
        raise FormulaError(f"There is no column {part.name!r}. {advice}", part.at)
    if types[part.name] == "categorical":
        raise FormulaError(f"{part.name!r} holds categories, and a formula takes numbers and dates.", part.at)
    return types[part.name]
