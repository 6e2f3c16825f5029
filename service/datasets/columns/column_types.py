"""What each column means. A guess is reported with the option that overrides it; a true doubt is refused."""

import re
from collections.abc import Sequence

from whytree.core.schema.columns import ColumnType
from whytree.core.schema.dates import (
    FIRST_YEAR,
    RESAVED_MONTHS,
    Date,
    DateOrder,
    likely_first_year,
    order_of,
    parse_date,
    parse_formatted,
)
from whytree.core.schema.numbers import DecimalMark
from whytree.core.schema.reading import Reading, shown
from whytree.service.datasets.columns.survey import ColumnSurvey
from whytree.service.datasets.formats.staging import Intake, Staged
from whytree.service.kit.errors import Invalid

_STRAY_SHARE = 0.1
_MOST_SHORT_CODES = 12
_MARK_NAMES = {".": "point", ",": "comma"}
_ORDER_FORMATS = {"dmy": "DD/MM/YYYY", "mdy": "MM/DD/YYYY", "ymd": "YY-MM-DD"}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_is_short_code = re.compile(r"[A-Za-z0-9]{1,2}|-[0-9]|[A-Z0-9]{3}").fullmatch
_is_month_and_year = re.compile(r"[A-Za-z]{3}-[0-9]{2}").fullmatch
_is_band = re.compile(r"[<>≤≥]=? ?\d.*|\d+ ?\+|\d+ or (more|less|fewer)|\d+%? ?- ?<?\d+%?").fullmatch


class ColumnTypes:
    """Decides the type and reading of each of a file's columns. It warns of each guess, and refuses stray values.

    It takes the columns together, since one's decimal mark or date order can settle another's.
    """

    def __init__(self, intake: Intake, staged: Staged, surveys: Sequence[ColumnSurvey]) -> None:
        self.intake = intake
        self.options = intake.options
        self.staged = staged
        self.by_name = {survey.column.name: self._type(survey) for survey in surveys}
        numeric = [survey for survey in surveys if self.by_name[survey.column.name] == "numeric"]
        dated = [survey for survey in surveys if self.by_name[survey.column.name] == "date"]
        self._decimal_marks = {mark for survey in numeric for mark in survey.decimal_proofs}
        if staged.format == "csv" and any(survey.has_fractions for survey in numeric):
            self._decimal_marks.add(".")
        self._orders = {survey.date_orders[0] for survey in dated if len(survey.date_orders) == 1}
        self._refuse_strays(
            [(survey, survey.not_numbers) for survey in numeric]
            + [(survey, self._not_dates(survey)) for survey in dated]
        )

    def _type(self, survey: ColumnSurvey) -> ColumnType:
        column = survey.column
        if column.categorical:
            return "categorical"
        if column.numeric:
            return "numeric"
        if column.date_format:
            return "date"
        present = survey.stored_numbers + survey.rows_of(survey.candidates)
        if not present:
            return "categorical"  # with no value to go by, this type refuses none that is sent later
        if self._is_all_in_date_format(survey) or _has_resaved_months(survey):
            return "date"
        if survey.rows_of(survey.not_numbers) <= present / 2:
            if survey.written_code:
                message = (
                    f"{column.name!r} was kept as text, for codes such as {shown(survey.written_code)}."
                    " To read numbers, give `numeric`."
                )
                self.intake.warn("codes_kept_as_text", message, column.name)
                return "categorical"
            return "numeric" if self._keeps_its_type(survey, survey.not_numbers, present, "numbers") else "categorical"
        not_dates = self._not_dates(survey)
        if survey.rows_of(not_dates) + survey.stored_numbers <= present / 2:
            return "date" if self._keeps_its_type(survey, not_dates, present, "dates") else "categorical"
        if all(map(_is_resaved, survey.candidates)):
            message = (
                f"{column.name!r} was read as categories, since {shown(survey.candidates[0])} has either no year or no"
                f" day. If a spreadsheet turned Nov-01 into 1-Nov, give `date_in={column.name}=YY-MMM`."
            )
            self.intake.warn("resaved_months", message, column.name)
        return "categorical"

    def _is_all_in_date_format(self, survey: ColumnSurvey) -> bool:
        """Whether a column of plain numbers is all written as `date_format` says, such as YYYYMMDD."""
        date_format = self.options.date_format
        if not date_format or not re.fullmatch("(%[a-zA-Z])+", date_format) or survey.not_numbers:
            return False
        dates = (
            (text, parse_formatted(text, date_format))
            for text in (*survey.candidates, *survey.number_counts)
            if text not in survey.column.markers
        )
        return all(
            date and 1900 <= date.moment.year < 2200 and date.moment.strftime(date_format) == text
            for text, date in dates
        )

    def _not_dates(self, survey: ColumnSurvey) -> list[str]:
        date_format = _own_date_format(survey) or self.options.date_format
        if not date_format:
            return survey.not_dates
        if not _own_date_format(survey) and not any(
            parse_formatted(text, date_format) for text in survey.not_dates[:100]
        ):
            return survey.not_dates
        return [text for text in survey.not_dates if not parse_formatted(text, date_format)]

    def _keeps_its_type(self, survey: ColumnSurvey, words: list[str], present: int, kind: str) -> bool:
        """Whether a column of numbers or dates stays one in spite of its `words`. If not, it warns that they made
        categories.

        A column that stays one, and has such words, is refused later, as they are few enough to be mistakes.
        """
        rows = survey.rows_of(words)
        if not words:
            return True
        distinct = len({*survey.number_counts, *survey.counts})
        bands = kind == "numbers" and all(map(_is_band, words)) and distinct <= 100
        short_codes = kind == "numbers" and _are_short_codes(survey)
        few_rows = rows <= _STRAY_SHARE * present or (rows <= 2 and rows < present / 2)
        few_words = len(words) <= 3 and distinct > 30
        if not bands and not short_codes and (few_rows or few_words):
            return True
        name = survey.column.name
        self.intake.warn(
            "mixed_values",
            f"{name!r} mixes {kind} with text such as {self.examples(survey, words)}, and was read as categories. If"
            " that text means missing, give `missing_in`.",
            name,
        )
        return False

    def examples(self, survey: ColumnSurvey, texts: Sequence[str]) -> str:
        """Some of a column's `texts`, each with where it is in the file, for a message."""
        stored = [spelling for text in texts[:1000] for spelling in survey.spellings[text]]
        found = self.staged.cells.first_rows(survey.column.position, stored)
        more = survey.rows_of(texts) - len(found)
        listed = ", ".join(f"{shown(text.strip())} ({self.staged.place(row)})" for row, text in found)
        unlisted = [shown(text) for text in texts[:10] if all(text != other.strip() for _, other in found)]
        if more > 0:
            listed += f" and {more:,} more"
        if unlisted:
            listed += f", among them {', '.join(unlisted)}"
        return listed

    def _refuse_strays(self, strays: list[tuple[ColumnSurvey, list[str]]]) -> None:
        """Refuse words among numbers or dates, all in one message, so that one more upload can settle them all."""
        strays = [(survey, words) for survey, words in strays if words]
        if not strays:
            return
        sentences = [
            f"The column {survey.column.name!r} holds"
            f" {'numbers' if self.by_name[survey.column.name] == 'numeric' else 'dates'},"
            f" but also {self.examples(survey, words)}."
            for survey, words in strays[:10]
        ]
        first_survey, its_words = strays[0]
        name = first_survey.column.name
        word = its_words[0][:40]
        fix = (
            f"Correct the file, give `missing_in={name}={word}` if that means missing,"
            f" or give `categorical={name}` to read categories."
        )
        raise Invalid("stray_values", " ".join([*sentences, fix]), "missing_in")

    def markers(self, survey: ColumnSurvey, found: Sequence[str]) -> tuple[str, ...]:
        """All that means missing in a column: what the options and the file say, and the markers that were `found`."""
        if found:
            name = survey.column.name
            listed = ", ".join(f"{text!r} ({survey.counts[text]:,})" for text in found)
            self.intake.warn(
                "missing_markers",
                f"In {name!r}, read as missing: {listed}. If one is a real value, give `keep_values`.",
                name,
            )
        return tuple(dict.fromkeys([*survey.column.markers, *survey.column.declared.markers, *sorted(found)]))

    def numeric_reading(self, survey: ColumnSurvey) -> Reading:
        """How to read a column of numbers, with a warning for each guess."""
        decimal = self._decimal(survey)
        numbers = survey.numbers[decimal or "."]
        shares = survey.column.position in self.staged.percent_columns
        unit = "%" if shares else self._unit(survey, decimal)
        grouped = any(number.grouped for number in numbers.values())
        forms = []
        if decimal == "," and not self.options.decimal and (survey.decimal_proofs or survey.doubtful_number):
            forms.append("a decimal comma")
        if grouped:
            forms.append("thousands separators")
        if unit and not shares:
            forms.append(f"the unit {unit}")
        if any("(" in text for text in numbers):
            forms.append("negatives in brackets")
        if shares:
            name = survey.column.name
            message = f"{name!r} is formatted as percentages, and was read as the sheet holds them: 13.5% is 0.135."
            self.intake.warn("number_format", message, name)
        elif forms:
            name = survey.column.name
            example = max(list(numbers)[:100], key=len)
            message = (
                f"{name!r} was read as numbers with {' and '.join(forms)}:"
                f" {example!r} is {numbers[example].value:.15g}."
            )
            self.intake.warn("number_format", f"{message} To change that, give `decimal` or `categorical`.", name)
        grouped = grouped or unit not in (None, "%")  # a larger sum than the file's may need a separator
        return Reading(
            type="numeric",
            missing_values=self.markers(survey, survey.markers),
            decimal=decimal,
            grouped=grouped,
            unit=unit,
            as_shares=shares,
            bare_shares=shares,
        )

    def _decimal(self, survey: ColumnSurvey) -> DecimalMark | None:
        name = survey.column.name
        proofs = survey.decimal_proofs
        given = self.options.decimal
        if self.staged.format == "csv" and survey.has_fractions:
            proofs = {".": "", **proofs}
        if len(proofs) > 1 or (given and proofs and given not in proofs and survey.doubtful_number):
            examples = self.examples(survey, [text for text in proofs.values() if text])
            detail = (
                f"The column {name!r} mixes decimal points and decimal commas: see {examples}."
                " Write its numbers one way."
            )
            raise Invalid("ambiguous_decimal", detail, "decimal")
        if proofs:
            [mark] = proofs
            if given and mark != given:
                self.intake.warn(
                    "number_format", f"Despite `decimal`, {name!r} can only have a decimal {_MARK_NAMES[mark]}.", name
                )
            return mark
        if given or not survey.doubtful_number:
            return given or ("," if self._decimal_marks == {","} else None)
        return self._doubtful_decimal(survey, survey.doubtful_number)

    def _doubtful_decimal(self, survey: ColumnSurvey, text: str) -> DecimalMark | None:
        """The decimal mark of a column in which every separator has three digits after it.

        A number in the file that fits only one mark settles it. Failing that, 1,200 is twelve hundred beside $ or £ or
        in a file split at commas, and 1.200 is 1.2 unless the file is split at semicolons or the number has a currency.
        Any other case is refused.
        """
        name = survey.column.name
        marks = self._decimal_marks
        if len(marks) == 1:
            return next(iter(marks))
        unit = survey.numbers["."][text].unit
        if not marks and "," in text and (unit in ("$", "£") or self.staged.delimiter == ","):
            return "."
        doubt = (
            f"{self.examples(survey, [text]).partition(', ')[0]} is {survey.numbers['.'][text].value:g} with a"
            f" decimal point, and {survey.numbers[','][text].value:g} with a decimal comma"
        )
        if not marks and "." in text and self.staged.delimiter != ";" and unit in (None, "%"):
            self.intake.warn(
                "number_format", f"In {name!r}, {doubt}. The point was taken. To change that, give `decimal`.", name
            )
            return None
        raise Invalid(
            "ambiguous_decimal", f"In the column {name!r}, {doubt}. Give `decimal=.` or `decimal=,`.", "decimal"
        )

    def _unit(self, survey: ColumnSurvey, decimal: DecimalMark | None) -> str | None:
        name = survey.column.name
        numbers = survey.numbers[decimal or "."]
        units = {number.unit: text for text, number in numbers.items() if number.unit}
        if len(units) > 1:
            detail = (
                f"The column {name!r} mixes units: {self.examples(survey, list(units.values()))}."
                " Convert them to one, or give `categorical`."
            )
            raise Invalid("mixed_units", detail, "categorical")
        if "%" in units and not survey.column.numeric:
            bare = [abs(number.value) for number in numbers.values() if not number.unit]
            if 0 < max([*bare, *(abs(float(text)) for text in survey.number_counts)], default=0) < 1:
                raise Invalid(
                    "mixed_units",
                    f"The column {name!r} mixes percentages, such as {self.examples(survey, [units['%']])},"
                    " with numbers"
                    " below 1 that may be shares. Write them one way, or give `numeric` to read 5% as 5.",
                    "numeric",
                )
        return next(iter(units), None)

    def date_reading(self, survey: ColumnSurvey) -> Reading:
        """How to read a column of dates, with a warning for each guess."""
        name = survey.column.name
        date_format = _own_date_format(survey) or self.options.date_format
        if date_format == RESAVED_MONTHS and not survey.column.date_format:
            message = (
                f"In {name!r}, values such as {self.examples(survey, survey.not_dates[:1])} were read as a year and a"
                " month, like the others: a spreadsheet turns Nov-01 into 1-Nov. If not, give `categorical`."
            )
            self.intake.warn("resaved_months", message, name)
        texts = [*survey.candidates, *survey.number_counts]
        order = order_of(date_format) if date_format else None
        is_files_format = not _own_date_format(survey)
        if date_format and is_files_format and not any(parse_formatted(text, date_format) for text in texts[:1000]):
            date_format = None  # it is for other columns, and only tells this one's order
        if date_format is None and order not in survey.date_orders:
            order = self._date_order(survey)

        def date_of(text: str) -> Date | None:
            return (parse_formatted(text, date_format) if date_format else None) or parse_date(text, order)

        known = {} if date_format else survey.dates.get(order or "dmy", {})
        short = {
            date.moment.year % 100 for text in texts if (date := known.get(text) or date_of(text)) and date.short_year
        }
        first_year = self.options.first_year or (likely_first_year(short) if short else FIRST_YEAR)
        if short and not self.options.first_year:
            years = sorted(first_year + (year - first_year) % 100 for year in short)
            message = (
                f"The two-digit years in {name!r} were read as {years[0]} to {years[-1]}. To change that,"
                " give `first_year`."
            )
            self.intake.warn("two_digit_years", message, name)
        markers = self.markers(survey, survey.markers)
        return Reading(
            type="date", missing_values=markers, date_format=date_format, date_order=order, first_year=first_year
        )

    def _date_order(self, survey: ColumnSurvey) -> DateOrder | None:
        name = survey.column.name
        orders = survey.date_orders
        needing = [text for text in survey.dates[orders[0]] if not parse_date(text)] if orders else []
        if not orders:
            clashing = [
                next(text for text in survey.candidates if text not in dates) for dates in survey.dates.values()
            ]
            detail = (
                f"The column {name!r} mixes dates with the day first and the month first:"
                f" see {self.examples(survey, list(dict.fromkeys(clashing)))}. Write them one way."
            )
            raise Invalid("ambiguous_date", detail, "date_format")
        if not needing:
            return None
        doubtful = next((text for text in needing if len({survey.dates[order][text] for order in orders}) > 1), None)
        if doubtful and "dmy" in orders and all("." in text[:3] for text in needing):
            orders = ["dmy"]  # nobody who writes points puts the month first
        elif len(orders) > 1 and len(self._orders) == 1 and self._orders <= set(orders):
            orders = list(self._orders)
        elif doubtful:
            choices = " or ".join(f"`date_format={_ORDER_FORMATS[order]}`" for order in orders)
            detail = (
                f"Nothing in the column {name!r} shows whether the day or the month comes first in"
                f" {self.examples(survey, [doubtful])}. Give {choices}."
            )
            raise Invalid("ambiguous_date", detail, "date_format")
        self.intake.warn(
            "date_order",
            f"The dates in {name!r} were read {_ORDER_NAMES[orders[0]]}. To change that,"
            " give `date_format` or `date_in`.",
            name,
        )
        return orders[0]


def _are_short_codes(survey: ColumnSurvey) -> bool:
    """Whether a column has only a few values, all of them short, as a flag that is 9, H or F does."""
    values = {*survey.number_counts, *survey.candidates}
    return len(values) <= _MOST_SHORT_CODES and all(map(_is_short_code, values))


def _has_resaved_months(survey: ColumnSurvey) -> bool:
    """Whether a column has months such as Jan-85, and beside them only those that Excel rewrote, such as 1-Nov."""
    resaved = [text for text in survey.candidates if not _is_month_and_year(text)]
    if not 0 < len(resaved) < len(survey.candidates) or not all(map(_is_resaved, resaved)):
        return False
    return len(survey.not_dates) == len(resaved) and not survey.stored_numbers


def _is_resaved(text: str) -> bool:
    return parse_formatted(text, RESAVED_MONTHS) is not None


def _own_date_format(survey: ColumnSurvey) -> str | None:
    """The format that an option gives this column, or that its values show."""
    return survey.column.date_format or (RESAVED_MONTHS if _has_resaved_months(survey) else None)
