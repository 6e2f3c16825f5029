"""The direction that any lender expects of a few measures, going by a column's name.

Training follows it unless the rows plainly say otherwise. Without it, a weak trend could reward a lower income.
"""

import re

from whytree.core.schema.names import words_of

_MORE_IS_BETTER = re.compile(
    r"\b(income|inc|salary|wages?|earnings|einkommen|ingresos|revenus?|reddito|savings|fico|(credit|bureau) score|yoj"
    r"|(emp|employment|job) (length|duration|years|tenure)|(years|months|time) (employed|(in|at|on) (job|work)))\b"
)
_LESS_IS_BETTER = re.compile(
    r"\b(dti|debtinc|debt to income( ratio)?|delinq\w*|derog\w*|bankruptc\w*|inq|ninq|inquiries|enquiries|late payments"
    r"|past due|pub rec)\b"
)
# With one of these the measure is only a part of the column, as in loan_to_income or months_since_delinquency.
_QUALIFIED = re.compile(
    r"\b(to|per|over|ratio|rate|share|pct|percent|since|never|no|debt|loan|type|code|flag|status)\b"
)


def expected_sign(name: str) -> int:
    """1 if more of what a column is named for is better for a borrower, -1 if less is, and otherwise 0."""
    words = " ".join(words_of(name))
    for sign, measures in ((-1, _LESS_IS_BETTER), (1, _MORE_IS_BETTER)):
        if measures.search(words):
            return 0 if _QUALIFIED.search(measures.sub("", words)) else sign
    return 0
