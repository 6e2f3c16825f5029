"""What was learned about a column, and the one definition of what a value in it means.

A `Reading` is saved with the data set and with every model trained on it. Uploads, training, scorings and
decisions all get their values from `Reading.read`.

Recorded decisions are replayed through this module, `numbers` and `dates`, so their rules are a stored format. A
change to what any spelling means, or to whether it is refused, applies only from a new `format_version` on.

Format 2 adds to format 1: percentages held as shares, true and false for 1 and 0, and 2134 for the label 02134.
Format 3 adds: a label is also found in full-width letters, or with a stop after it. It also adds the policy's own
inputs and its derived fields.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Final, Literal, TypeAlias

import numpy as np

from whytree.core.schema.columns import EXACT, ColumnType, Value, plain_number
from whytree.core.schema.dates import FIRST_YEAR, DateOrder, parse_date, parse_formatted
from whytree.core.schema.formulas import Formula
from whytree.core.schema.numbers import DecimalMark, Number, parse_number

Scalar: TypeAlias = bool | int | float | str | None

FORMAT_VERSION: Final = 3

_whole_with_zeros = re.compile(r"(-?[0-9]+)\.0+").fullmatch
_is_decimal = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?").fullmatch
_is_digits = re.compile(r"[0-9]{1,15}").fullmatch
_TRUTHS = {"false": 0, "true": 1}
_OTHER_TRUTH = {"false": "0", "true": "1", "0": "false", "1": "true"}
_LABELS_SHOWN = 20
_STOPS = " .,;!。"
_INVISIBLE = "\0\u200b\ufeff"


def unpadded(text: str) -> str:
    """Text without the spaces and invisible characters at its ends."""
    return text.strip().strip(_INVISIBLE).strip()


def tidy_label(text: str) -> str:
    """A label without padding, with one space between words, and with 2.0 as 2."""
    label = unicodedata.normalize("NFC", " ".join(unpadded(text).split()))
    whole = _whole_with_zeros(label)
    return whole[1] if whole else label


def folded_label(label: str) -> str:
    """What the spellings of one label share: `Good`, `good.` and `ｇｏｏｄ` all give `good`."""
    folded = unicodedata.normalize("NFKC", label).casefold()
    return folded.rstrip(_STOPS) or folded


def shown(raw: object) -> str:
    """A value as a message quotes it."""
    text = repr(raw)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


# How the values of one column are read: its type, its markers for missing, and how it spells numbers, dates or labels.
@dataclass(frozen=True, kw_only=True)
class Reading:
    format_version: Literal[1, 2, 3] = FORMAT_VERSION
    type: ColumnType
    missing_values: tuple[str, ...] = ()  # beside null and empty text; a number or date matches by value

    decimal: DecimalMark | None = None  # None: nothing in the column showed it, and the point is taken
    grouped: bool = False  # thousands separators are in use
    unit: str | None = None  # "%" or a currency, which a value may carry
    as_shares: bool = False  # 13.5% is read as 0.135, which is what a spreadsheet's cell holds, and not as 13.5
    bare_shares: bool = False  # a number with no percent sign is a share: 0.135 means 13.5%
    zero_one: bool = False  # training saw only 0 and 1, so false and true mean those

    date_format: str | None = None  # as `parse_formatted` takes it, tried before the usual spellings
    date_order: DateOrder | None = None
    first_year: int = FIRST_YEAR

    labels: tuple[str, ...] = ()  # each category's spelling; not kept for identifiers, or past the limit on categories
    match_case: bool = False
    only_labels: bool = False  # any other category is refused

    declared: bool = False  # it is one of the policy's inputs, which no training file has
    formula: Formula | None = None  # it is never sent or read from a file, but worked out

    def read(self, raw: Scalar) -> Value:
        """Read one value as its type, or as None if it is missing. Raises ValueError, worded for the sender."""
        if isinstance(raw, str):
            if raw in self._known:
                return self._known[raw]
            raw = unpadded(raw)
            if not raw or raw in self.missing_values:
                return None
        elif raw is None or raw != raw:
            return None
        value = self._parse(raw)
        return None if value in self.missing_as_values else value

    def read_all(self, raws: Sequence[Any]) -> list[Value]:
        """Read each value as `read` does, without a call for a repeated value or for a number that means itself."""
        kinds = set(map(type, raws))
        if not kinds <= {bool, int, float, str, type(None)}:
            return list(map(self.read, raws))
        read = lru_cache(None, typed=kinds != {str})(self.read)
        if not self.keeps_numbers or bool in kinds or str in kinds:
            return list(map(read, raws))
        values = list(raws)
        numbers = np.fromiter(raws, np.float64, len(raws))
        exact = abs(numbers) < EXACT
        if float in kinds:
            whole = np.flatnonzero(exact & (numbers == np.floor(numbers)))
            for at, number in zip(whole.tolist(), numbers[whole].astype(np.int64).tolist(), strict=True):
                values[at] = number
        for at in np.flatnonzero(~exact).tolist():
            values[at] = read(raws[at])
        return values

    @property
    def keeps_numbers(self) -> bool:
        """Whether a number means itself, and so is only tidied: 2.0 is read as 2."""
        return self.type == "numeric" and not self.missing_as_values and self.bare_shares == self.as_shares

    @cached_property
    def missing_as_values(self) -> frozenset[Value]:
        """The markers that are also values of this type, such as 999 or 9999-12-31."""
        values = set()
        for marker in self.missing_values:
            with suppress(ValueError):
                values.add(self._parse(marker))
        return frozenset(values)

    def _parse(self, raw: bool | int | float | str) -> Value:
        if self.type == "numeric":
            return self._number(raw)
        if isinstance(raw, bool):
            text = str(raw).lower()
        elif isinstance(raw, str | int):
            text = str(raw)
        elif isinstance(raw, float) and math.isfinite(raw):
            text = str(plain_number(raw))
        else:
            raise ValueError(f"{shown(raw)} is not text or a finite number")
        return self._label(text) if self.type == "categorical" else self._date(text)

    def _number(self, raw: bool | int | float | str) -> int | float:
        if self.zero_one and isinstance(raw, bool | str) and str(raw).lower() in _TRUTHS:
            return _TRUTHS[str(raw).lower()]
        if isinstance(raw, str):
            number = self._written_number(raw)
            return self._scaled(number.value, is_share=self.bare_shares and number.unit is None)
        if isinstance(raw, bool) or not isinstance(raw, int | float):
            raise ValueError(f"{shown(raw)} is not a number")
        if not -1.7976931348623157e308 <= raw <= 1.7976931348623157e308:
            raise ValueError("the number is too large to be finite")
        return self._scaled(raw, is_share=self.bare_shares)

    def _scaled(self, number: float, *, is_share: bool) -> int | float:
        if is_share != self.as_shares:  # to 15 digits, since 0.07 * 100 is 7.000000000000001
            number = float(f"{number * 100 if is_share else number / 100:.15g}")
            if not math.isfinite(number):
                raise ValueError("the number is too large to be finite")
        return plain_number(number)

    def _written_number(self, text: str) -> Number:
        number = parse_number(text, self.decimal or ".")
        if number is None and self.decimal == ",":
            number = parse_number(text, ".")  # 2.5 has one meaning anywhere, unlike 2.500
        if number is None:
            raise ValueError(f"{shown(text)} is not a number")
        if number.unit not in (None, self.unit):
            written = f"in {self.unit}" if self.unit else "with no unit"
            raise ValueError(f"{shown(text)} is in {number.unit}, but this column's numbers were written {written}")
        if number.grouped and not self.grouped:
            raise ValueError(f"{shown(text)} is not a plain number, and this column had no thousands separators")
        return number

    def _date(self, text: str) -> str:
        date = parse_formatted(text, self.date_format, self.first_year) if self.date_format else None
        date = date or parse_date(text, self.date_order, self.first_year)
        if date is None:
            raise ValueError(f"{shown(text)} is not a date as this column's were written, nor one like 2024-01-31")
        return date.moment.isoformat().removesuffix("T00:00:00")

    def _label(self, text: str) -> str:
        """The category that `text` spells, or the tidied text if it is none that is known."""
        label = tidy_label(text)
        if known := self._spellings.get(label if self.match_case else label.casefold()):
            return known
        if self._folded and (known := self._folded.get(folded_label(label))):
            return known
        if _is_decimal(label) and (known := self._numbered.get(float(label))):
            return known
        key = (label.lstrip("0") or "0") if _is_digits(label) else label.lower()
        if self.only_labels and key not in self._stand_ins:
            listed = ", ".join(map(shown, self.labels[:_LABELS_SHOWN])) + ", ..." * (len(self.labels) > _LABELS_SHOWN)
            raise ValueError(f"{shown(text)} is not among this input's values, which are {listed}")
        return self._stand_ins.get(key, label)

    @cached_property
    def _known(self) -> dict[str, str]:
        return {label: label for label in self.labels if label not in self.missing_as_values}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {label if self.match_case else label.casefold(): label for label in self.labels}

    @cached_property
    def _folded(self) -> dict[str, str]:
        if self.format_version < 3 or self.match_case:
            return {}
        return {folded_label(label): label for label in reversed(self.labels)}

    @cached_property
    def _numbered(self) -> dict[float, str]:
        """Lets the number 1.5 find the label 1.50."""
        return {float(label): label for label in reversed(self.labels) if _is_decimal(label)}

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        """What other programs make of a label: false of 0, 1 of true, and 2134 of 02134 if only one label fits."""
        if self.format_version < 2:
            return {}
        in_digits = [label for label in self.labels if _is_digits(label)]
        numbers = Counter(map(int, in_digits))
        found = {str(int(label)): label for label in in_digits if numbers[int(label)] == 1}
        if set(self.labels) <= {"0", "1"} or set(self.labels) <= _TRUTHS.keys():
            found |= {_OTHER_TRUTH[label]: label for label in self.labels}
        return found

    def for_file(self, own: "Reading") -> "Reading":
        """Adapt this reading, a model's, to a column of another file that by itself was read as `own`.

        The model settles what the column is: its type, unit, labels and markers. The other file adds its own
        markers, and keeps the conventions that it proved or was told, such as a decimal comma.
        """
        fields: dict[str, Any] = {}
        added = [
            marker
            for marker in own.missing_values
            if self._spellings.get(marker.casefold()) is None and marker not in self.labels
        ]
        fields["missing_values"] = tuple(dict.fromkeys([*self.missing_values, *added]))
        if own.type == self.type == "numeric":
            if own.unit == self.unit == "%":
                fields["bare_shares"] = own.bare_shares
            fields["decimal"] = own.decimal or self.decimal
            fields["grouped"] = self.grouped or (own.grouped and fields["decimal"] is not None)
            if self.unit is None and own.unit != "%":  # 13.5% beside a model's 0.135 would be a hundred times off
                fields["unit"] = own.unit
        if own.type == self.type == "date" and (own.date_format or own.date_order):
            fields |= {"date_format": own.date_format, "date_order": own.date_order}
        if own.type == self.type == "categorical" and not self.labels:  # a column that the model does not use
            fields["labels"] = own.labels
        return replace(self, **fields)


def formulas_in(readings: Mapping[str, Reading]) -> dict[str, Formula]:
    """The formula of each derived field among some readings."""
    return {name: reading.formula for name, reading in readings.items() if reading.formula}
