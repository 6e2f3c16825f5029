"""The options of an upload, and how a data set is described."""

import io
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import ColumnType, Value
from whytree.core.schema.numbers import DecimalMark
from whytree.core.schema.reading import Reading
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.kit.http.schemas import Body, Text

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}
_FORMAT_WORDS = {"YYYY": "%Y", "YY": "%y", "MMM": "%b", "MM": "%m", "DD": "%d"}


def strptime_format(text: str) -> str:
    """A date format such as %d/%m/%Y, which may also be written DD/MM/YYYY."""
    if "%" not in text:
        text = re.sub("|".join(_FORMAT_WORDS), lambda word: _FORMAT_WORDS[word[0]], text.upper())
    with suppress(ValueError, re.error):
        if re.search("%[Yy]", text):
            datetime.strptime(datetime(2024, 1, 31, tzinfo=UTC).strftime(text), text)
            return text
    raise ValueError("give a date format with a year in it, such as %d/%m/%Y or DD/MM/YYYY")


def _pair(text: str) -> str:
    if "=" not in text:
        raise ValueError("give a column's name, then =, then the value, such as pdays=999")
    return text


Pair = Annotated[Text, AfterValidator(_pair)]
_ROUNDED_FROM = 1e15


class UploadOptions(Body):
    """Each option overrides a guess. Those that take a list are repeated: `categorical=a&categorical=b`."""

    name: Text | None = Field(None, description="The data set's name. Default: the file's.")
    corrects: Text | None = Field(None, description="The ID of a data set whose file this is, read with other options.")
    delimiter: Text | None = Field(None, description="One character, or `comma`, `semicolon`, `tab`, `bar`, `space`.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark.")
    date_format: Annotated[Text, AfterValidator(strptime_format)] | None = Field(
        None, description="How dates are written, such as `%d/%m/%Y` or `DD/MM/YYYY`."
    )
    encoding: Text | None = Field(None, description="The text encoding, such as `cp1250`.")
    header_row: int | None = Field(None, ge=0, le=1000, description="The line of the names, from 1; 0 for none.")
    first_row: int | None = Field(None, ge=1, le=1000, description="The line on which the data starts.")
    footer_rows: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="How many filled rows to leave out at the end. No other note or total is then left out.",
    )
    sheet: Text | None = Field(None, description="A workbook's sheet, by name or by position from 1.")
    columns: list[Text] = Field([], description="Names for all the columns, in order.")
    categorical: list[Text] = Field([], description="A column to read as categories.")
    numeric: list[Text] = Field([], description="A column to read as numbers, even with leading zeros.")
    date_in: list[Pair] = Field(
        [],
        description="`COLUMN=FORMAT`: one column's dates, such as `opened=YYYYMMDD` or `vintage=YYYY`."
        " For counts of days give `excel`, `excel1904`, `sas` or `stata`, and for seconds `sas_seconds` or `unix`.",
    )
    first_year: int | None = Field(None, ge=1000, le=9000, description="The earliest year that two digits can mean.")
    missing_values: list[Text] = Field([], description="A marker that means missing, in every column.")
    missing_in: list[Pair] = Field([], description="`COLUMN=MARKER`: a marker in one column, such as `pdays=999`.")
    keep_values: list[Text] = Field([], description="A usual marker, such as `NA`, that is a real value here.")
    match_case: list[Text] = Field([], description="A column in which labels that differ in letter case differ.")

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n' or delimiter.isalnum():
            raise ValueError(
                "give one character that is no letter, digit or quote, or comma, semicolon, tab, bar or space"
            )
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8").read()
        except (LookupError, UnicodeError):
            raise ValueError("give a text encoding such as utf-8, utf-16, cp1252 or cp1250") from None
        return encoding or None


class Frequency(BaseModel):
    value: Value
    count: int


class Quantiles(BaseModel):
    """Values of the column at or below which these percentages of it lie."""

    p1: Value
    p5: Value
    p25: Value
    p50: Value
    p75: Value
    p95: Value
    p99: Value


class DatasetColumn(BaseModel):
    name: str
    label: str | None = Field(None, description="The variable's label in a SAS, Stata or SPSS file.")
    type: ColumnType
    missing: int = Field(description="How many rows have no value.")
    distinct: int = Field(description="How many different values there are, missing aside.")
    identifier: bool = Field(False, description="Whether the column seems to name rows, not describe them.")
    missing_values: list[str] = Field([], description="The markers that are read as missing, beside an empty cell.")
    unit: str | None = Field(None, description="The percent sign or currency that the numbers carried.")
    min: Value = None
    max: Value = None
    mean: float | None = None
    quantiles: Quantiles | None = None
    commonest: list[Frequency] = Field([], description="Up to ten values, for categories and for few distinct values.")


class DatasetSummary(BaseModel):
    id: str
    name: str
    rows: int
    sha256: str = Field(description="Of the file as it was uploaded.")
    bytes: int = Field(description="The size of the file as it was uploaded.")
    created_at: datetime
    options: dict[str, str | int | list[str]] = Field(description="The options that the upload gave.")
    corrects: str | None = Field(None, description="The data set that this one reads again with other options.")
    corrections: list[str] = Field([], description="How its options differ from that one's.")


class Dataset(DatasetSummary):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "id": "demo-loans",
                    "name": "loans.csv",
                    "rows": 9,
                    "sha256": "5f" * 32,
                    "bytes": 245,
                    "created_at": "2026-01-31T09:30:00Z",
                    "format": "csv",
                    "options": {},
                    "columns": [{"name": "credit", "type": "categorical", "missing": 0, "distinct": 3}],
                    "warnings": [],
                }
            ]
        }
    )

    format: str = Field(description="`csv`, `excel`, `parquet`, `json`, `sas`, `stata` or `spss`.")
    columns: list[DatasetColumn]
    warnings: list[Notice] = Field(description="Every guess, and every row left out.")
    readings: SkipJsonSchema[dict[str, Reading]] = Field({}, exclude=True)
    positions: SkipJsonSchema[dict[str, int]] = Field({}, exclude=True)  # of each column in the stored file
    file_id: SkipJsonSchema[str] = Field("", exclude=True)

    def column(self, name: str, field: str | None = None) -> DatasetColumn:
        """The column of this name. `field` is the request's field to blame if there is none."""
        for column in self.columns:
            if column.name == name:
                return column
        detail = f"The data set {self.name!r} has no column {name!r}. {suggestion(name, self.positions)}"
        raise Invalid("unknown_column", detail, field)

    @property
    def labels(self) -> dict[str, str]:
        """The labels that the file gave its columns, less any that two share, which would not say which is meant."""
        uses = Counter(column.label for column in self.columns)
        return {column.name: column.label for column in self.columns if column.label and uses[column.label] == 1}

    def id_column(self, name: str, field: str) -> DatasetColumn:
        """As `column`, for one whose values must keep every digit."""
        column = self.column(name, field)
        if column.type == "numeric" and float(column.max or 0) >= _ROUNDED_FROM:
            detail = (
                f"The column {name!r} was saved as floating-point numbers, which lose the last digits of IDs this long."
                " Save the IDs as text, and upload the file again."
            )
            raise Invalid("rounded_applicant_ids", detail, field)
        return column
