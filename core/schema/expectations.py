"""What any lender expects of a measure or an answer, going by its words.

Training follows an expected direction unless the rows plainly say otherwise. Without that, a weak trend could reward a
lower income. Advice and wording never go against one.
"""

import re

from whytree.core.schema.names import says, words_of
from whytree.core.schema.spelling import spelled_out
from whytree.core.schema.topics import names_request

# Measures that are known by their usual abbreviations.
_GOOD_MEASURE = re.compile(
    r"\b(income|inc|salary|wages?|earnings|einkommen|ingresos|revenus?|reddito|savings|fico|(credit|bureau) score|yoj"
    r"|(emp|employment|job) (length|duration|years|tenure)|(years|months|time) (employed|(in|at|on) (job|work)))\b"
)
_BAD_MEASURE = re.compile(
    r"\b(dti|debtinc|debt to income( ratio)?|delinq\w*|derog\w*|bankruptc\w*|inq|ninq|inquiries|enquiries|late payments"
    r"|past due|pub rec)\b"
)
_A_KIND = r"type|code|flag|status"
# With one of these the measure is only a part of the column, as in loan_to_income or months_since_delinquency.
_QUALIFIED = rf"to|per|over|ratio|rate|share|pct|percent|since|never|no|debt|loan|{_A_KIND}"

# Words that are looked for once a name has been spelled out.
_BURDEN = r"(debt|loan|payment) to (income|value)|debt ratio"
_MORE_IS_WORSE = (
    r"delinquen(t|cy|cies)|derogatory|late|past due|overdue|arrears|defaults?|defaulted|bankruptc(y|ies)|collections?"
    r"|charge offs|liens?|public records|inquiries|enquiries|debts?|utili[sz]ation|burden|bill|amount due|owed"
    r"|(revolving|loan|mortgage|card) balance|loan to value|expenses|liabilities|schulden|deudas?|impagos|mora"
)
_MORE_IS_BETTER = (
    r"income|salary|earnings|savings|assets|deposits?|checking( account)? balance"
    r"|\w*einkommen|gehalt|ingresos?|salario|ahorros?"
)
_REVERSES = (
    rf"since|never|no|not(?! worse)|without|free|to debt|coverage|ratio|percent|share|to income|of income|{_A_KIND}"
)

_BAD_RECORD = (
    r"critical|delay(ed|s)?|delinquent|late|arrears|overdue|past due|default(ed|s)?|bankrupt(cy)?|charged off|bad|poor"
    r"|kritisch\w*|verzug|verzoe?ger\w+|moros[oa]|impagos?|impayee?s?"
)
_DENIES = r"no|not|never|none|without|keine?|ohne|sin|sans"


def expected_sign(name: str) -> int:
    """1 if more of what a column is named for is better for a borrower, -1 if less is, and otherwise 0."""
    return firm_sign(name) or _sign_in_words(name)


def is_bad_record(category: str) -> bool:
    """Whether a category says that the applicant has paid badly, as "critical" and "in arrears" do."""
    return says(category, _BAD_RECORD) and not says(category, _DENIES)


def firm_sign(name: str) -> int:
    """The expected sign of only those measures that nobody disputes, such as income. A loan's term is not one."""
    words = " ".join(words_of(name))
    for sign, measures in ((-1, _BAD_MEASURE), (1, _GOOD_MEASURE)):
        if measures.search(words):
            return 0 if says(measures.sub("", words), _QUALIFIED) else sign
    return 0


def _sign_in_words(name: str) -> int:
    words = spelled_out(name)
    if names_request(name) or says(words, _BURDEN):
        return -1
    return 0 if says(words, _REVERSES) else says(words, _MORE_IS_BETTER) - says(words, _MORE_IS_WORSE)
