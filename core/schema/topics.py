"""What a column is about, as far as advice and wording must know. It goes by the name, spelled out."""

import re

from whytree.core.schema.names import names_age_or_place, names_code, protected_attribute_in, says, words_of
from whytree.core.schema.spelling import spelled_out

_TERM = (
    r"term|tenor|duration|maturity|(kredit)?laufzeit|(kredit)?dauer|plazo|duracion|duree|durata|prazo|looptijd"
    r"|(loan|repayment) (length|period|months)"
)
_AMOUNT = (
    r"amount|principal|loan size|disbursement|original unpaid balance|(gross|gr) approved"
    r"|(kredit|darlehens?)?(betrag|summe|hoe?he)|importe|monto|montant|importo|montante|bedrag|kwota"
)
_OF_THIS_LOAN = (
    r"loan|credit|requested|request|applied|asked|funded|financed|original|application|repayment|gross|of|the|in|for|s"
    r"|months?|years?|usd|eur|gbp|dm|kredit|monaten?|jahren?|beantragter?|del?|en|du|prestamo|credito|solicitad[oa]"
    r"|meses|anos|pret|demande|mois|prestito|richiesto|mesi"
)
_TIME = (
    r"years?|months?|days|length|duration|time|since|history|tenure|experience|seniority"
    r"|jahre|monate|dauer|seit|anos|meses|antiguedad"
)
_JOB_OR_HOME = (
    r"employ(ed|ment|er)|job|work(ing|ed)?|business|residen(ce|t|cy)|address|registration"
    r"|beschae?ftig\w+|wohnsitz|empleo|laboral|trabajo|domicilio|residencia"
)
_TIME_SERVED = (
    r"tenure|seniority|experience|oldest|earliest|in file|on (file|book)|history (length|months|years)|length of credit"
    r"|antiguedad|anciennete|beszeit|wohnzeit|(beschae?ftigungs|wohn)dauer"
)
_PERSONAL = (
    r"dependents?|dependants?|child(ren)?|kids|family|household size|people|persons|education(al)?|degree|school(ing)?"
    r"|social circle|kinder(zahl)?|\w*bildung|hijos|dependientes|estudios|educacion|enfants|figli"
)
_SET_BY_THE_LENDER = (
    r"(sub ?)?grade|rating|tier|(interest|borrower|note) rate|rate spread|apr|yield"
    r"|zins(satz)?|(tasa|tipo) (de )?interes"
)
_CALENDAR = r"^(\w+ )?(year|month|quarter|fy|weekday|hour)$|^(year|month|quarter|weekday|hour) |vintage|cohort"
_CREDIT_HELD = r"(number|count) .*(loans?|lines?|accounts?|trades?|cards?|credits|mortgages)|(open|total) accounts"
_LIMIT = r"credit (limit|line)|limit balance|kreditlimit"


def names_term(name: str) -> bool:
    """Whether a column holds the term of the loan that is applied for. `long_term_debt` does not."""
    return _says_only(name, _TERM)


def names_request(name: str) -> bool:
    """Whether a column holds something that the applicant asks for: the loan's amount, or its term."""
    return names_term(name) or _says_only(name, _AMOUNT)


def names_time_served(name: str) -> bool:
    """Whether a column holds the time spent in a job, in a home or with credit, which nobody can hasten."""
    words = spelled_out(name)
    return says(words, _TIME_SERVED) or (says(words, _TIME) and says(words, _JOB_OR_HOME))


def names_circumstance(name: str) -> bool:
    """Whether a column holds what no lender should ask anybody to change, or what is not the applicant's to change."""
    if names_age_or_place(name) or protected_attribute_in(name):
        return True
    return names_calendar(name) or says(spelled_out(name), f"{_PERSONAL}|{_SET_BY_THE_LENDER}")


def names_kind(name: str) -> bool:
    """Whether a column's numbers stand for kinds, as an industry's code does, or a level of education."""
    words = spelled_out(name)
    return (names_code(words) and not says(words, _TIME)) or says(words, r"^education( level)?$|zip|post ?code|plz")


def names_credit_held(name: str) -> bool:
    """Whether a column holds how much credit the applicant has been given: a count of accounts, or a limit."""
    return says(spelled_out(name), f"{_CREDIT_HELD}|{_LIMIT}")


def names_calendar(name: str) -> bool:
    """Whether a column holds a place in the calendar, such as the year of approval."""
    words = spelled_out(name)
    return says(words, _CALENDAR) and not says(words, "per|last|past|income|to date")


def _says_only(name: str, pattern: str) -> bool:
    """Whether a name matches a pattern, and its other words only say that it is of this loan."""
    rest, found = re.subn(rf"\b(?:{pattern})\b", "", " ".join(words_of(spelled_out(name))))
    return found > 0 and all(re.fullmatch(_OF_THIS_LOAN, word) for word in rest.split())
