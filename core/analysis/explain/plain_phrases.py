"""Names and values as an applicant is told them: in words, and with no bare code."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from whytree.core.analysis.explain.advice import ColumnWords
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.models.regions import Constraint, Interval
from whytree.core.schema.columns import Column, Value
from whytree.core.schema.unstated import is_filler

_MOST_NAMED = 5


class PlainPhrases(Phrases):
    """The phrases of adverse factors, reasons and advice. Paths and rules quote the model as `Phrases` does."""

    def __init__(
        self, wording: Wording, feature_info: Mapping[str, FeatureInfo], words: Mapping[str, ColumnWords]
    ) -> None:
        super().__init__(wording, feature_info)
        self._words = words
        self._labels = {name: each.name for name, each in words.items()} | self._labels
        self._without_range = {name for name, each in words.items() if each.kind in ("flag", "group")}

    def with_wording(self, wording: Wording) -> "PlainPhrases":
        return PlainPhrases(wording, self._info, self._words)

    def words(self, column: Column) -> ColumnWords:
        """The stored words for a column, or else its own name."""
        return self._words.get(column.name) or ColumnWords(column.name)

    def names(self, names: Sequence[str]) -> str:
        """Some names as a list in a sentence, with a count in place of the end of a long one."""
        if len(names) > _MOST_NAMED:
            named = names[: _MOST_NAMED - 1]
            names = [*named, self.wording.other_items.format(count=len(names) - len(named))]
        return self.listed(names, self.wording.both)

    def is_code(self, column: Column, value: Value) -> bool:
        """Whether a value is a special code. Among categories, that is a filler such as 9999."""
        if column.type == "categorical":
            return isinstance(value, str) and is_filler(value)
        return value in column.codes or value in self.words(column).codes

    def meaning(self, column: Column, value: Value) -> str | None:
        """What the lender says that a missing value or a special code means."""
        if value is None:
            return self._missing_meanings.get(column.name)
        if column.type == "categorical" or not self.is_code(column, value):
            return None
        return self._meanings.get(column.name, {}).get(float(value))

    def value(self, column: Column, value: Value, tests: Iterable[Constraint] = ()) -> str:
        """A value, rounded as its column's are unless one of `tests` tells the two apart."""
        words = self.words(column)
        if value is None or column.type != "numeric" or words.kind == "flag":
            return self.exact_value(column, value)
        if value in words.codes or value in column.codes:
            return self.exact_value(column, value)
        if isinstance(value, int):
            return self.amount(column, float(value))
        if words.decimals is not None:
            short = round(float(value), words.decimals)
            if short == value or (short and all(test.contains(short) == test.contains(float(value)) for test in tests)):
                return self.amount(column, short)
        return super().value(column, value, tests)

    def exact_value(self, column: Column, value: Value) -> str:
        wording = self.wording
        if value is None or self.is_code(column, value):
            meaning = self.meaning(column, value)
            unexplained = wording.missing if value is None else wording.no_figure
            return wording.quoted.format(value=meaning) if meaning else unexplained
        if column.type == "numeric" and value in (0, 1) and self.words(column).kind == "flag":
            return wording.yes if value else wording.no
        text = super().exact_value(column, value)
        return text.replace("_", " ") if column.type == "categorical" else text

    def amount(self, column: Column, amount: float) -> str:
        return super().amount(column, amount) + self.words(column).unit

    def whole_amounts(self, column: Column) -> Callable[[int], str]:
        return partial(self.amount, column) if self.words(column).unit else super().whole_amounts(column)

    def codes(self, column: Column, codes: Iterable[float]) -> str:
        worded = dict.fromkeys(self.value(column, code) for code in sorted(codes))
        return self.listed(list(worded), self.wording.either)

    def has_ranges(self, column: Column) -> bool:
        return column.name not in self._without_range

    def special_values(self, column: Column, interval: Interval) -> list[float | None]:
        return [*super().special_values(column, interval), *self.words(column).codes]

    def fact(self, column: Column, value: Value, constraint: Constraint | None) -> str:
        has_range = self.has_ranges(column) and value not in self.words(column).codes
        return super().fact(column, value, constraint if has_range else None)
