"""The usual ways of writing that a value is missing."""

import re
from collections.abc import Collection

_SPREADSHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"}

# In a column of categories only these count, in this letter case: None, unknown and Nan can all be real values.
_ANYWHERE = {
    "?",
    "NA",
    "N/A",
    "n/a",
    "N.A.",
    "n.a.",
    "<NA>",
    "NaN",
    "nan",
    "NaT",
    "NULL",
    "null",
    "Null",
    "(null)",
    "\\N",
}
_ANYWHERE |= _SPREADSHEET_ERRORS

# Among numbers or dates a word is never a value, so more spellings count, in any letter case.
_AMONG_NUMBERS = {marker.casefold() for marker in _ANYWHERE} | {
    *("-", "--", "---", "–", "—", ".", "..", "...", "??", "-nan", "n.a", "n/d", "k.a.", "nil", "none", "(blank)"),
    *("missing", "unknown", "not available", "not applicable", "exempt", "0000-00-00", "0000-00-00 00:00:00"),
}

_US_STATES = (
    "AK AL AR AZ CA CO CT DC DE FL GA GU HI IA ID IL IN KS KY LA MA MD ME MI MN MO MS MT NC ND NE NH NJ NM NV NY OH OK"
    " OR PA PR RI SC SD TN TX UT VA VI VT WA WI WV WY"
)


def is_marker_among_numbers(text: str) -> bool:
    """Whether a text means missing in a column of numbers or dates."""
    return text.casefold() in _AMONG_NUMBERS


def markers_among_categories(labels: Collection[str]) -> list[str]:
    """Those of a column's categories that mean missing."""
    return [label for label in labels if label in _ANYWHERE and not (label == "NA" and na_is_a_code(labels))]


def na_is_a_code(labels: Collection[str]) -> bool:
    """Whether NA is a real value.

    Beside countries' or regions' codes it is Namibia or North America, but no US state.
    """
    others = {label for label in labels if label not in _ANYWHERE}
    if "NA" not in labels or others <= set(_US_STATES.split()):
        return False
    return bool(others & {"EMEA", "APAC", "LATAM"}) or (
        len(others) > 1 and all(re.fullmatch("[A-Z]{2}", label) for label in others)
    )
