"""Numbers as people write them: 1,200.50 and 1.200,50, 13.5%, $1,200, (45) and 45-."""

import math
import re
from typing import Literal, NamedTuple, TypeAlias

DecimalMark: TypeAlias = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|NGN|KES"
_CURRENCY = rf"(?:US|NT|HK|NZ|[RACS])?\$|[€£¥₹₩₽₺₪₦₱]|zł|Kč|kr\.?|Rs\.?|{_CODES}"
_DRESSED = re.compile(
    rf"(?P<before>[-+(]?) ?(?P<prefix>{_CURRENCY})? ?(?P<inside>[-+(]?) ?"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf" ?(?P<after>[-)]?) ?(?P<suffix>%|{_CURRENCY})? ?(?P<last>\)?)"
)
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY}) ?-|- ?({_CURRENCY})")
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_TYPOGRAPHY = str.maketrans("−–’", "--'")
_is_plain = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?").fullmatch


def _digits_pattern(decimal: str, separator: str) -> re.Pattern[str]:
    in_threes = rf"[1-9][0-9]{{0,2}}(?P<separator>[{separator}' ])[0-9]{{3}}(?:(?P=separator)[0-9]{{3}})*"
    in_lakhs = rf"[1-9][0-9]?(?:[{separator}][0-9]{{2}})+[{separator}][0-9]{{3}}" if decimal == "." else "(?!)"
    return re.compile(rf"(?:(?P<grouped>{in_threes}|{in_lakhs})|(?P<whole>[0-9]*))(?:[{decimal}](?P<fraction>[0-9]*))?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


class Number(NamedTuple):
    """A number that was read from text, with how it was written."""

    value: float  # as written: 13.5% is 13.5
    unit: str | None = None  # "%" or a currency
    grouped: bool = False  # written with thousands separators


def parse_number(text: str, decimal: DecimalMark) -> Number | None:
    """The finite number that unpadded `text` spells, if it spells one with this decimal mark."""
    if _is_plain(text) and (decimal == "." or "." not in text):
        number: Number | None = Number(float(text))
    else:
        number = _parse_dressed(" ".join(text.translate(_TYPOGRAPHY).split()), decimal)
    return number if number and math.isfinite(number.value) else None


def _parse_dressed(text: str, decimal: DecimalMark) -> Number | None:
    """Read a number that has separators, a unit, or a sign in an accountant's style."""
    parts = _DRESSED.fullmatch(text)
    if not parts:
        zero = _ACCOUNTING_ZERO.fullmatch(text)
        return Number(0.0, zero[1] or zero[2]) if zero else None
    digits = _DIGITS[decimal].fullmatch(parts["digits"])
    sign = _SIGNS.get(parts["before"] + parts["inside"] + parts["after"] + parts["last"])
    if not digits or sign is None or (parts["prefix"] and parts["suffix"]):
        return None
    whole = re.sub("[^0-9]", "", digits["grouped"]) if digits["grouped"] else digits["whole"]
    if not whole and not digits["fraction"]:
        return None
    value = float(f"{whole}.{digits['fraction'] or 0}{parts['exponent'] or ''}")
    return Number(sign * value, parts["prefix"] or parts["suffix"], bool(digits["grouped"]))
