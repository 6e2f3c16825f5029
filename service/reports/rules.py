"""The words for a policy's rules and actions, for whoever reviews them. Applicants get a version's own wording."""

from whytree.core.policy.actions import Action
from whytree.core.policy.rules import Rule, RuleCondition
from whytree.core.schema.columns import label_key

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
