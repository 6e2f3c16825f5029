"""CSV that is safe to open in a spreadsheet: text that would run as a formula gets an apostrophe before it."""

import csv
import io
import re
from collections.abc import Iterable

# Both patterns are written for Python and for DuckDB's RE2. A signed number is no formula, and stays a number.
_FORMULA = r"[\t\r]|[ \t\r\n]*[=+\-@＝＋－＠]"
_NUMBER = r"[+-][0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?"
_starts_formula = re.compile(_FORMULA).match
_is_number = re.compile(_NUMBER).fullmatch


def safe_text(text: str) -> str:
    """The text, with an apostrophe before it if a spreadsheet would run it."""
    return f"'{text}" if _starts_formula(text) and not _is_number(text) else text


def safe_text_sql(expression: str) -> str:
    """`safe_text` of a VARCHAR expression, in DuckDB's SQL."""
    runs = f"regexp_matches({expression}, '^({_FORMULA})') AND NOT regexp_full_match({expression}, '{_NUMBER}')"
    return f"CASE WHEN {runs} THEN '''' || {expression} ELSE {expression} END"


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as lines of CSV. None is an empty cell, and a truth value is `true` or `false`."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return safe_text(value) if isinstance(value, str) else value
