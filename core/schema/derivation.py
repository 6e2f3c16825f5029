"""The derived fields among some columns, and how a row gets their values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from whytree.core.kit.arrays import Floats
from whytree.core.schema.columns import Column, Value
from whytree.core.schema.formulas import Formula, in_working_order, parts_behind

Item = TypeVar("Item")


class Derivation:
    """Works out some of a row's columns from the others. A feature is a position among `columns`."""

    def __init__(self, columns: Sequence[Column], formulas: Mapping[str, Formula]) -> None:
        positions = {column.name: at for at, column in enumerate(columns)}
        self._columns = columns
        self._positions = positions
        self.formulas = {positions[name]: formulas[name] for name in in_working_order(formulas)}
        self._ascending = sorted(self.formulas)
        self._behind = {
            positions[name]: [positions[part] for part in parts_behind(name, formulas)] for name in formulas
        }
        self._functions = [(at, formula.for_row(positions)) for at, formula in self.formulas.items()]
        self._parts = [(at, columns[at].encode) for at in self.parts_of(self.formulas)]
        self._names = [(name, positions[name]) for name in formulas]

    def behind(self, features: Iterable[int]) -> set[int]:
        """The columns that these are worked out from, derived ones included."""
        return {part for feature in features for part in self._behind.get(feature, ())}

    def parts_of(self, features: Iterable[int]) -> list[int]:
        """The columns that a request sends, and that these are worked out from, ascending."""
        return sorted(self.behind(features) - self.formulas.keys())

    def derived_from(self, feature: int) -> list[int]:
        """The derived fields whose values depend on a column."""
        return [at for at in self.formulas if feature in self._behind[at]]

    def rework(self, row: list[float]) -> list[float]:
        """Work out an encoded row's derived fields again, in place, and give the row."""
        for feature, function in self._functions:
            row[feature] = function(row)
        return row

    def rework_all(self, X: Floats) -> None:
        """Work out the derived fields of many encoded rows again, in place."""
        for feature, formula in self.formulas.items():
            X[:, feature] = formula.for_rows({name: X[:, self._positions[name]] for name in formula.parts})

    def rework_from(self, changed: int, X: Floats) -> None:
        """As `rework_all`, for only the fields that depend on one column. That keeps its values, even if derived."""
        for feature in self.derived_from(changed):
            formula = self.formulas[feature]
            X[:, feature] = formula.for_rows({name: X[:, self._positions[name]] for name in formula.parts})

    def complete(self, values: list[Value]) -> list[Value]:
        """Work out the derived fields among one row's typed values, in place, and give the values."""
        row = [0.0] * len(values)
        for feature, encode in self._parts:
            row[feature] = encode(values[feature])
        for feature, function in self._functions:
            row[feature] = function(row)
            values[feature] = self._columns[feature].decode(row[feature])
        return values

    def from_sent(self, values: list[Value]) -> list[Value]:
        """Add the derived fields to the typed values that a request sends, in place, and give the values."""
        for feature in self._ascending:
            values.insert(feature, None)
        return self.complete(values)

    def all_from_sent(self, columns: list[list[Value]]) -> list[list[Value]]:
        """As `from_sent`, for many rows that are given by column."""
        for feature in self._ascending:
            columns.insert(feature, [])
        encoded = {self._columns[at].name: self._columns[at].encode_all(columns[at]) for at, _ in self._parts}
        for feature, formula in self.formulas.items():
            column = self._columns[feature]
            encoded[column.name] = formula.for_rows(encoded)
            columns[feature] = list(map(column.decode, encoded[column.name].tolist()))
        return columns

    def by_name(self, values: Sequence[Item]) -> dict[str, Item]:
        """The derived fields among some values, one for each column, in the order in which they were given."""
        return {name: values[feature] for name, feature in self._names}
