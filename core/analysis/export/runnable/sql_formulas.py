"""Derived fields in SQL, as a subquery that names each before an expression uses it.

The engines share no function for the lesser of two numbers, and a CASE must repeat both. So values are named in
stages, each of which selects from the one before, and the text grows only as fast as the formulas.
"""

import sys
from typing import NamedTuple

from whytree.core.analysis.export.runnable.arithmetic import work_out
from whytree.core.analysis.export.runnable.naming import Names
from whytree.core.analysis.export.runnable.sql_terms import as_number, identifier, number
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.core.schema.expressions import Operator

_DEEPEST_OPERATIONS = 4  # within one value, since SQLite's parser has a small stack


class _Value(NamedTuple):
    """A double as SQL. It can be used once so many `stages` have run, and has operations `depth` deep."""

    sql: str
    stages: int = 0
    depth: int = 0


def with_derived_fields(decider: Decider, expression: str) -> str:
    """An expression in which the names of derived fields have their values, whatever the table has by those names."""
    arithmetic = _SqlArithmetic(decider)
    work_out(decider, decider.used_features, arithmetic)
    if not arithmetic.stages:
        return expression
    tables = []
    for at, values in enumerate(arithmetic.stages):
        selected = ",\n    ".join(["*", *values] if at else values)
        source = f" FROM stage_{at}" if at else ""
        # Without a limit, an engine would write each value out again wherever it is named.
        tables.append(f"stage_{at + 1} AS (\n  SELECT {selected}\n {source} LIMIT 1\n)")
    return f"(WITH {', '.join(tables)}\nSELECT {expression}\nFROM stage_{len(tables)})"


class _SqlArithmetic:
    """Gathers the named values of each stage."""

    def __init__(self, decider: Decider) -> None:
        self.stages: list[list[str]] = []
        self._names = Names(column.name.lower() for column in decider.columns)
        self._known: dict[str, _Value] = {}  # by column, the dates and derived fields that have been named

    def constant(self, value: float) -> _Value:
        return _Value(f"CAST({number(value)} AS DOUBLE PRECISION)")  # Postgres would take 1 / 3 in decimals

    def part(self, column: Column, codes: tuple[float, ...]) -> _Value:
        if column.type == "date" and column.name not in self._known:
            self._known[column.name] = self._named(_Value(as_number(column)))
        value = self._known.get(column.name) or _Value(as_number(column))
        if not codes:
            return value
        listed = ", ".join(map(number, codes))
        return _Value(f"CASE WHEN {value.sql} NOT IN ({listed}) THEN {value.sql} END", value.stages, 1)

    def operate(self, operator: Operator, left: _Value, right: _Value) -> _Value:
        deepest = 0 if operator in ("min", "max") else _DEEPEST_OPERATIONS - 1
        left, right = (self._named(each) if each.depth > deepest else each for each in (left, right))
        if operator in ("min", "max"):
            lesser, greater = (left, right) if operator == "min" else (right, left)
            sql = (
                f"CASE WHEN {left.sql} <= {right.sql} THEN {lesser.sql}"
                f" WHEN {left.sql} > {right.sql} THEN {greater.sql} END"
            )
        elif operator == "/":
            sql = f"({left.sql} / NULLIF({right.sql}, 0))"
        else:
            sql = f"({left.sql} {operator} {right.sql})"
        return _Value(sql, max(left.stages, right.stages), 1 + max(left.depth, right.depth))

    def define(self, name: str, value: _Value) -> None:
        value = self._named(value)
        finite = f"CASE WHEN ABS({value.sql}) <= {number(sys.float_info.max)} THEN {value.sql} END"
        self._known[name] = self._named(_Value(finite, value.stages), name)

    def _named(self, value: _Value, name: str | None = None) -> _Value:
        """The same value, selected under a name by the earliest stage that can."""
        if value.stages == len(self.stages):
            self.stages.append([])
        name = identifier(name or self._names.new(f"value {sum(map(len, self.stages)) + 1}"))
        self.stages[value.stages].append(f"{value.sql} AS {name}")
        return _Value(name, value.stages + 1)
