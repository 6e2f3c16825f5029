"""A policy's rule, for whoever reviews it."""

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


def conditions_text(rule: Rule) -> str:
    return " and ".join(map(_condition, rule.when))


def _condition(condition: RuleCondition) -> str:
    operand = condition.operand
    values = operand if isinstance(operand, list) else [] if operand is None else [operand]
    test = OPERATORS[condition.operator]
    if len(values) == 1:
        test = _OF_ONE_VALUE.get(condition.operator, test)
    return f"{condition.feature} {test} {', '.join(map(label_key, values))}".rstrip()
