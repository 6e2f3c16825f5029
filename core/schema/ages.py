"""The columns that hold an applicant's age: as a number, as bands, as a flag, or as a date or year of birth."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

from whytree.core.schema.columns import Column
from whytree.core.schema.grades import ladder_order
from whytree.core.schema.names import AGE, BIRTH, says, words_of
from whytree.core.schema.spans import spans_of
from whytree.core.schema.unstated import is_unstated

AgeForm: TypeAlias = Literal["age", "birth", "older_flag", "younger_flag"]

_PERSON = (
    r"(co)?(applicant|borrower|customer|client)s?|app|appl|borr|cust|person|holder|owner|member|user|debtor|derived"
    r"|kunden?|antragstellers?|kreditnehmers?|cliente|solicitante|titular|emprunteur|demandeur|richiedente|klant"
)
_FILLER = (
    r"s|co|of|the|in|at|on|is|as|primary|main|first|second|current|application|origination|flag|ind|num|cat|code|cd"
    r"|years?|yrs?|y|date|dt|days|since|group|grp|bands?|range|bracket|bucket|bin|binned|class|category"
    r"|de[sl]?|d[iuao]?|la|en|jahren?|datum|gruppe|klasse|anos?|fecha|fec|f|grupo|rango|tramo|ans|annee|tranche|classe"
    r"|ann[oi]|data|fascia|faixa|rok"
)
_THING = (
    r"accounts?|acct|loans?|credit|cr|cl|trades?|tradelines?|lines?|tl|file|history|bureau|oldest|newest|youngest"
    r"|cards?|debt|mortgage|lien|cars?|vehicles?|auto|house|housing|homes?|building|property|units|assets?|collateral"
    r"|business|company|firm|employer|job|employment|address|phone|email|device|domain|relationship|policy|invoice"
    r"|child(ren)?|dependents?|avg|average|mean|median|tract|retirement|country|place|city|state|month|ratio"
    r"|konto|kredit|fahrzeug|gebae?ude|firma|cuenta|prestamo|vehiculo|coche|vivienda|empresa|pais|lugar"
    r"|compte|pret|vehicule|voiture|logement|entreprise|pays|lieu"
)
_OLDER = r"above|over|older|plus|gte?|ge|ue?ber|ab|mayor|mas|oltre"
_YOUNGER = r"below|under|younger|less|lte?|le|unter|menor|menos|moins"
_OLD_PERSON = r"senior( ?citizen)?|elderly|anziano"
_YOUNG_PERSON = r"young|youth|joven|jeune"
_YES = {"yes", "y", "true", "t", "1", "ja", "j", "si", "sí", "s", "sim", "oui", "tak"}
_NO = {"no", "n", "false", "f", "0", "nein", "nee", "non", "não", "nao", "nie"}

_ADULT = 16
_MIDDLE_AGED = 50
_OLDEST = 120


def age_form(name: str) -> AgeForm | None:
    """How a name says that its column holds an applicant's age, if it plainly does. A car's age is not one."""
    if says(name, "^(years|yrs) old$"):
        return "age"
    rest = " ".join(word for word in words_of(name) if not re.fullmatch(f"{_PERSON}|{_FILLER}|than|or|and", word))
    limits = [int(digits) for digits in re.findall(r"\d+", name) if _ADULT <= int(digits) <= _OLDEST]
    has_age = says(rest, AGE)
    # With no word for age, "over_90" may count days, so only the usual limits of age count.
    has_limit = len(limits) == 1 and (has_age or limits[0] in (21, 25, 55, 62, 65))
    if has_limit and re.fullmatch(rf"(({AGE}|{_OLDER}|{_YOUNGER}) ?)+", rest):
        if says(rest, _YOUNGER) or "<" in name:
            return "younger_flag"
        if says(rest, _OLDER) or ">" in name or "+" in name:
            return "older_flag"
    if limits:  # one band among several, as in `age_25_34`
        return None
    forms: dict[str, AgeForm] = {AGE: "age", BIRTH: "birth", _OLD_PERSON: "older_flag", _YOUNG_PERSON: "younger_flag"}
    return next((form for said, form in forms.items() if re.fullmatch(said, rest)), None)


def age_flag_order(name: str, categories: Sequence[str]) -> tuple[str, ...]:
    """The yes and no of a flag such as `age_above_62`, from young to old. Empty for any other column."""
    form = age_form(name)
    if form == "older_flag":
        return no_and_yes(categories)
    return no_and_yes(categories)[::-1] if form == "younger_flag" else ()


def no_and_yes(categories: Sequence[str]) -> tuple[str, ...]:
    """A flag's categories for no and for yes. Empty if the categories are not those of a flag."""
    stated = [category for category in categories if not is_unstated(category)]
    yes = [category for category in stated if category.lower() in _YES]
    no = [category for category in stated if category.lower() in _NO]
    return (*no, *yes) if len(yes) == len(no) == 1 and len(stated) == 2 else ()


def young_to_old(column: Column) -> tuple[str, ...]:
    """The categories of an applicant's age, from young to old, whether or not the column has an order."""
    if not holds_age(column):
        return ()
    name = column.name
    categories = column.categories
    if flag := age_flag_order(name, categories):
        return flag
    ascending = tuple(spans_of(name, categories)) or ladder_order(categories) or column.order
    return ascending[::-1] if age_form(name) in ("birth", "younger_flag") else ascending


def holds_age(column: Column) -> bool:
    """Whether a column holds an applicant's age. Under a name such as `cb_age`, its values must look like ages too."""
    if age_form(column.name):
        return True
    if not says(column.name, f"{AGE}|{BIRTH}") or says(column.name, _THING):
        return False
    if says(column.name, BIRTH):
        return column.type == "date"
    ends = [end for span in spans_of(column.name, column.categories).values() for end in span.ends]
    low = min(ends, default=column.low)
    high = max(ends, default=column.high)
    return low is not None and high is not None and low >= _ADULT and _MIDDLE_AGED <= high <= _OLDEST


def age_sign(column: Column) -> int:
    """1 if a column holds an applicant's age and its higher values are older, -1 if they are younger, and otherwise 0.

    Categories go by the column's `order`. Numbers are judged best once the column has their range.
    """
    if column.type == "categorical":
        ranks = [column.order.index(category) for category in young_to_old(column) if category in column.order]
        return 0 if len(ranks) < 2 else (ranks == sorted(ranks)) - (ranks == sorted(ranks, reverse=True))
    if not holds_age(column):
        return 0
    form = age_form(column.name)
    if column.type == "date":
        return -1 if says(column.name, BIRTH) else 0
    if form in ("older_flag", "younger_flag"):
        is_zero_or_one = column.high is None or column.high <= 1  # of 1 and 2, either may mean yes
        return is_zero_or_one * (1 if form == "older_flag" else -1)
    if column.high is not None and column.high < 0 and (form == "age" or says(column.name, "days")):
        return -1  # counted back from the day of the application
    if form == "birth":
        return 1 if says(column.name, "since") or (says(column.name, "days") and (column.low or 0) > 0) else -1
    return 1
