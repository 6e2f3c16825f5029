"""Categories that spell numbers or ranges, such as "< 1 year", "655-659" and "$100,000+"."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from whytree.core.schema.names import names_code, names_place, says, without_accents, words_of
from whytree.core.schema.numbers import DECIMAL_MARKS, parse_number
from whytree.core.schema.unstated import is_unstated

DAYS_A_YEAR = 360  # so that twelve months make one
_MOST_WORDS = 4  # beside the numbers, such as "days past due"
_RANKED_FOR_EACH_STRAY = 3

# Each phrase is rewritten, in this order, until only numbers, signs and the words for what is counted are left.
_PHRASES = {
    r"^\w{1,2}[.):] +(?=\S)": "",  # a place in a list, as in "b. 25-34"
    r"(?<=[a-z]) ?/ \w.*": "",  # a second way to qualify, as in ">= 200 DM / salary paid in"
    r"\ban? (?=(year|month|week)\b)": "1 ",
    r"\.{2,}|\bx\b": " ",  # the value itself, as in "1 <= ... < 4"
    r"\b(or|and|oder|und|o|y|ou|et|e|of|en) (more|over|above|older|higher|greater|longer|up|mehr|ae?lter|mas|plus|piu"
    r"|oltre|mais|meer|ouder)\b|\bplus$": " + ",
    r"\b(or|and|oder|und|o|y|ou|et|e|of|en) (less|fewer|under|below|younger|lower|weniger|menos|moins|meno"
    r"|minder)\b": " <= ",
    r"\b(no more than|at most|up ?to|bis zu|hoe?chstens|jusqu.?a|fino a|lte?)\b|^ *(bis|hasta|ate|tot|do)\b": " <= ",
    r"\b(at least|mindestens|ab|a partir de|au moins|almeno|vanaf|gte?)\b": " >= ",
    r"\b((less|fewer|lower|younger)( than)?|under|below|unter|weniger als|(menos|menor|moins) (de|que)|meno di"
    r"|minder dan|onder|ponizej)\b": " < ",
    r"\b((more|greater|higher|older|longer)( than)?|over|above|ue?ber|mehr als|(mas|mayor|plus|mais) (de|que)"
    r"|acima de|piu di|oltre|meer dan|boven|powyzej)\b": " > ",
    r"\b(between|from|zwischen|von|entre|desde|de|da|tra|van|od)\b": " ",
    r"\b(to|through|and|bis|und|hasta|ate|et|tot|do)\b|\b[aye]\b(?= *[$€£]? *\d)": " - ",
}
_NUMBER_WORDS = (
    *("zero|cero", "one|eine?[ms]?|un[oa]?|une", "two|zwei|dos|deux", "three|drei|tres|trois"),
    *("four|vier|cuatro|quatre", "five|fue?nf|cinco|cinq", "six|sechs|seis", "seven|sieben|siete", "eight|acht|ocho"),
    *("nine|neun|nueve", "ten|zehn|diez", "eleven", "twelve"),
)
_DAYS_IN = {
    r"d|days?|dpd|tagen?|tag|dias?|jours?|giorn[oi]|dagen|dni": 1,
    r"w|wks?|weeks?|wochen?|semanas?|semaines?": 7,
    r"m|mos?|mons?|mths?|months?|monat(en?)?|mes(es|e|i)?|mois|maand(en)?": 30,
    r"y|yrs?|years?|jahr(en?)?|anos?|ans?|ann[oi]|jaar|lat": DAYS_A_YEAR,
}
_MULTIPLES = {r"k|thousand|tsd|mil": 1e3, r"m|mm|mn|mio|millions?|millionen|millones": 1e6, r"bn|billion": 1e9}
_MONEY = r"[$€£¥₹]|\b(dm|eur|euros?|usd|gbp|chf|pln|zl|sek|kr|dollars?)\b"
_MEASURE = re.compile(
    rf"{_MONEY}|%|\b(percent|times?|child(ren)?|kids?|dependents?|persons?|people|units?|rooms?|payments?|loans?"
    r"|kind(er)?|hijos?|enfants?|tier|level|grade|stage|band|quartile|quintile|decile|stufe|nivel)\b"
)
_TOKEN = re.compile(r"\d{1,3}(?:[ ']\d{3})+(?!\d)|\d+(?:[.,]\d+)*|[<>]=?|[a-z]+|[^\s.,():]")
_SHAPE = re.compile(r"(?P<below><=?n|n<=?)|(?P<above>>=?n|n[-+]|\+n|n>=?)|(?P<between>(>=?)?n[-<=]+n)|n")
_BRACKETED = re.compile(r"[(\[] *(-?inf|-?\d+(?:\.\d+)?) *[,;] *(\+?inf|-?\d+(?:\.\d+)?) *[)\]]")
_SIGNS = str.maketrans({"–": "-", "—": "-", "−": "-", "~": "-", "_": " ", "≤": "<=", "≥": ">=", "’": "'"})

_NO_JOB = r"unemployed|not employed|arbeitslos|desemplead[oa]|sans emploi|disoccupat[oa]"
_NONE = r"none|nil|no|keine?|ningun[oa]?|aucune?|nessun[oa]?|nenhuma?|geen"
_SINCE_AN_EVENT = r"since|last|recent|recency|ago|seit|letzte[rn]?|desde|ultim[oa]|depuis"


@dataclass(frozen=True)
class Span:
    """The amounts that a category stands for. An open end is infinite, and a length of time is in days."""

    low: float
    high: float
    days: int | None = None  # in the unit of time that it names
    words: frozenset[str] = frozenset()  # the stems of its other words, which say what is counted
    is_measure: bool = False  # whether a unit shows that even a lone number is an amount

    @property
    def ends(self) -> tuple[float, float]:
        """Its least and greatest stated amounts."""
        stated = [end for end in (self.low, self.high) if math.isfinite(end)]
        return stated[0], stated[-1]

    @property
    def is_open(self) -> bool:
        return math.isinf(self.low) or math.isinf(self.high)


@dataclass
class _Quantity:
    """A number in a category, with the multiple and the unit of time that follow it."""

    number: float
    multiple: float = 1.0
    days: int | None = None

    @property
    def amount(self) -> float:
        return self.number * self.multiple * (self.days or 1)


def spans_of(name: str, categories: Sequence[str]) -> dict[str, Span]:
    """The span of each category that has one, from low to high. Empty unless together they make one scale."""
    stated = [category for category in categories if not is_unstated(category)]
    texts = {category: _simplified(category) for category in stated}
    is_money = any(re.search(rf"{_MONEY}|\d k\b", text) for text in texts.values())
    is_money = is_money or says(name, "amount|income|revenue|sales|turnover|assets|balance|value")
    spans = {category: span for category, text in texts.items() if (span := _span(text, is_money))}
    spans = _in_one_unit(spans)
    spans = dict(sorted(spans.items(), key=lambda item: (*item[1].ends, item[1].high, item[1].low)))
    if not spans or not _is_a_scale(name, list(spans.values())):
        return {}
    others = [category for category in stated if category not in spans]
    zeros = [category for category in others if _means_zero(name, category, list(spans.values()))]
    strays = [category for category in others if category not in zeros and not says(category, f"{_NONE}|never|other")]
    spans = dict.fromkeys(zeros, Span(0.0, 0.0)) | spans
    return spans if len(spans) >= max(2, _RANKED_FOR_EACH_STRAY * len(strays)) else {}


def _simplified(category: str) -> str:
    """A category in lower case, with signs for phrases such as "or more", and digits for numbers in words."""
    text = re.sub(r"(?<=\d)_(?=\d)", "-", without_accents(category)).translate(_SIGNS)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", text).lower()
    if _BRACKETED.fullmatch(text):
        return text
    for number, words in enumerate(_NUMBER_WORDS):
        text = re.sub(rf"\b(?:{words})\b", str(number), text)
    for phrase, sign in _PHRASES.items():
        text = re.sub(phrase, sign, text)
    return text


def _span(text: str, is_money: bool) -> Span | None:
    """The span that simplified text spells. In a column of money, `m` is for millions and not for months."""
    if bracketed := _BRACKETED.fullmatch(text):
        span = Span(float(bracketed[1]), float(bracketed[2]), is_measure=True)
        return span if math.isfinite(span.low) or math.isfinite(span.high) else None
    shape, quantities, words = _parts(text, is_money)
    form = _SHAPE.fullmatch(shape)
    if form is None or any(math.isnan(quantity.amount) for quantity in quantities):
        return None
    first = quantities[0]
    last = quantities[-1]
    first.days = first.days or last.days  # as in "1 - 4 years"
    if first.multiple == 1 and first.number <= last.number:  # as in "10-20k"
        first.multiple = last.multiple
    if first.amount > last.amount:
        return None
    return Span(
        low=-math.inf if form["below"] else first.amount,
        high=math.inf if form["above"] else last.amount,
        days=first.days,
        words=frozenset(word[:3] for word in words),
        is_measure=bool(first.days or _MEASURE.search(text)),
    )


def _parts(text: str, is_money: bool) -> tuple[str, list[_Quantity], list[str]]:
    """Simplified text as its shape, such as `n-<n` for two numbers with those signs; its numbers; and its words."""
    shape = ""
    quantities: list[_Quantity] = []
    words = []
    for token in _TOKEN.findall(text):
        multiple = _looked_up(_MULTIPLES, token) if is_money or token != "m" else None
        if token[0].isdigit():
            number = _number(token, is_rate="%" in text)
            if re.search(r"(^|[-<>=])-$", shape):  # a minus sign, and not the dash of a range
                shape = shape[:-1]
                number = -number
            shape += "n"
            quantities.append(_Quantity(number))
        elif token[0] in "<>+-":
            shape += token
        elif quantities and multiple:
            quantities[-1].multiple = multiple
        elif quantities and (days := _looked_up(_DAYS_IN, token)):
            quantities[-1].days = int(days)
        else:
            words.append(token)
    if shape == "nn" and (quantities[0].days or 0) > (quantities[1].days or math.inf):  # as in "2 years 3 months"
        return "n", [_Quantity(quantities[0].amount + quantities[1].amount, days=1)], words
    return shape, quantities, words


def _looked_up(table: dict[str, int] | dict[str, float], word: str) -> float | None:
    return next((value for words, value in table.items() if re.fullmatch(words, word)), None)


def _number(digits: str, *, is_rate: bool) -> float:
    """The number that digits spell, or NaN. 1,500 and 1.500 are both over a thousand, unless they are a rate."""
    readings = [number.value for mark in DECIMAL_MARKS if (number := parse_number(digits, mark))]
    return min(readings, default=math.nan) if is_rate else max(readings, default=math.nan)


def _in_one_unit(spans: dict[str, Span]) -> dict[str, Span]:
    """The spans, with the column's unit of time given to any that name none. Empty if that unit is in doubt."""
    units = {span.days for span in spans.values() if span.days}
    bare = {category: span for category, span in spans.items() if not span.days and span.ends != (0, 0)}
    if not units or not bare:
        return spans
    if len(units) > 1:
        return {}
    days = units.pop()
    for category, span in bare.items():
        spans = spans | {category: replace(span, low=span.low * days, high=span.high * days, days=days)}
    return spans


def _is_a_scale(name: str, ascending: list[Span]) -> bool:
    """Whether spans count one thing, do not overlap, and are plainly amounts and not codes such as A11 or 31-33."""
    words = frozenset().union(*(span.words for span in ascending))
    if len(words) > _MOST_WORDS or all(span.words != words for span in ascending):
        return False
    for lower, higher in itertools.pairwise(ascending):
        if lower.ends[1] > higher.ends[0] or (lower.high == math.inf and higher.high < math.inf):
            return False
    if any(span.is_open for span in ascending) or sum(span.is_measure for span in ascending) > len(ascending) / 2:
        return True
    ranges = sum(span.low < span.high for span in ascending)
    return ranges > len(ascending) / 2 and not names_code(name) and not names_place(name)


def _means_zero(name: str, category: str, ascending: list[Span]) -> bool:
    """Whether a category with no number plainly lies below the others. "None" since the last default does not."""
    lowest = ascending[0]
    if lowest.ends[0] < 0 or (lowest.low < 0 and lowest.high == 0):
        return False
    if says(category, _NO_JOB):
        return True
    if says(name, _SINCE_AN_EVENT) or "ago" in lowest.words:
        return False
    first, *rest = words_of(category) or [""]
    if rest:  # as "no children" is, beside "1 child"
        counted = {word[:3] for word in words_of(name)}.union(*(span.words for span in ascending))
        return says(first, _NONE) and rest[0][:3] in counted and lowest.low >= 0
    return says(first, _NONE) or (first == "never" and not lowest.days) or (first == "current" and lowest.days == 1)
