"""The words for a policy's rules, actions and grades, for whoever reviews them. Applicants get other wording."""

from collections.abc import Mapping

from whytree.core.policy.actions import Action
from whytree.core.policy.grades import Grade, TermValue
from whytree.core.policy.rules import Rule, RuleCondition
from whytree.core.schema.columns import label_key
from whytree.service.reports.findings import listed

TAKEN: dict[Action, str] = {"approve": "approved", "refer": "referred", "decline": "declined"}
OPERATORS = {
    "<": "is less than",
    "<=": "is at most",
    ">": "is more than",
    ">=": "is at least",
    "in": "is one of",
    "not_in": "is none of",
    "is_missing": "is missing",
    "is_present": "is provided",
    "unseen": "was never seen in training",
}
_OF_ONE_VALUE = {"in": "is", "not_in": "is not"}
_OF_A_DATE = {"<": "is before", "<=": "is on or before", ">": "is after", ">=": "is on or after"}


def action_text(rule: Rule) -> str:
    """What a rule does, such as "refer" or "decline, with no override"."""
    return rule.action if rule.overridable else f"{rule.action}, with no override"


def conditions_text(rule: Rule) -> str:
    """A rule's conditions as one phrase, such as "sex is female and age is less than 30"."""
    return " and ".join(map(condition_text, rule.when))


def condition_text(condition: RuleCondition) -> str:
    """One condition as a phrase, such as "age is less than 30"."""
    values = condition.operand
    if not isinstance(values, list):
        values = [] if values is None else [values]
    test = OPERATORS[condition.operator]
    if isinstance(condition.operand, str):  # only a date is compared with text
        test = _OF_A_DATE.get(condition.operator, test)
    elif len(values) == 1:
        test = _OF_ONE_VALUE.get(condition.operator, test)
    return f"{condition.feature} {test} {', '.join(map(label_key, values))}".rstrip()


def start_text(grade: Grade) -> str:
    """Where a grade starts, such as "a score of 620" or "a probability of 93%"."""
    return f"a probability of {100 * grade.start:.12g}%" if grade.from_score is None else f"a score of {grade.start}"


def term_text(term: TermValue) -> str:
    """One of a grade's terms, or a derived value, with every digit that it has."""
    if isinstance(term, bool | str):
        return label_key(term)
    return f"{term:,}".removesuffix(".0")


def terms_text(terms: Mapping[str, TermValue]) -> str:
    """A grade's terms as one phrase, such as "apr 7.9 and limit 20,000"."""
    parts = [f"{name} {term_text(term)}" for name, term in terms.items()]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def formulas_text(formulas: Mapping[str, str]) -> str:
    """Derived fields with their formulas as one phrase, such as "the formula years = days / 365"."""
    return f"the formula{'s' * (len(formulas) > 1)} {listed([f'{name} = {text}' for name, text in formulas.items()])}"
