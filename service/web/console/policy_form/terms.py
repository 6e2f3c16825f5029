"""A grade's terms as people type them: a number, true or false, or a text."""

import re

from whytree.core.policy.grades import TermValue
from whytree.core.schema.columns import plain_number
from whytree.core.schema.numbers import parse_number
from whytree.core.schema.reading import shown
from whytree.service.web.console.filters import term_text

_TRUTHS = {"true": True, "false": False}
_is_quoted = re.compile(r'["“](.+)["”]').fullmatch
_looks_like_a_number = re.compile(r"[-+$€£]*[\d.,\s]*\d[\d.,\s]*[%$€£]*").fullmatch


def read_term(typed: str) -> TermValue:
    """The term that was typed. A number loses its unit and keeps its digits, so 7.9% is 7.9. Quotes make a text."""
    if quoted := _is_quoted(typed):
        return quoted[1]
    if number := parse_number(typed, "."):
        return plain_number(number.value)
    if _looks_like_a_number(typed):
        raise ValueError(f"{shown(typed)} is not a number. Write it as 7.9 or 20,000, or put a text in double quotes.")
    return _TRUTHS.get(typed.lower(), typed)


def term_as_typed(term: TermValue) -> str:
    """The text that `read_term` takes for a term."""
    if not isinstance(term, str):
        return term_text(term)
    try:
        return term if read_term(term) == term else f'"{term}"'
    except ValueError:
        return f'"{term}"'
