"""The fields that hold a policy's rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from whytree.core.kit.feedback import InputError
from whytree.core.policy.rules import Rule, RuleCondition
from whytree.core.schema.reading import Reading
from whytree.service.building.rules import read_rules
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.conditions import (
    CONDITION_PARTS,
    condition_as_typed,
    typed_condition,
    was_typed,
)
from whytree.service.web.console.policy_form.rows import Fields, Row, kept_prefixes, prefixes, row_fields

_RULE = ("name", "action", "reason", "reason_code")
_NO_OVERRIDE = "decline_for_good"  # one menu has both the action and `overridable`, since a referral is always that


@dataclass(frozen=True)
class TypedRule:
    """The text of a rule's fields, and of each of its conditions."""

    fields: Row
    when: Sequence[Row]


def rule_as_typed(rule: Rule, readings: Mapping[str, Reading]) -> TypedRule:
    """The text that gives this rule."""
    fields = {name: getattr(rule, name) or "" for name in _RULE}
    if not rule.overridable:
        fields["action"] = _NO_OVERRIDE
    return TypedRule(fields, [condition_as_typed(condition, readings) for condition in rule.when])


def rule_fields(rules: Sequence[TypedRule]) -> Fields:
    """The fields that hold these rules."""
    yield from row_fields("rules", _RULE, (rule.fields for rule in rules))
    for at, rule in enumerate(rules):
        yield from row_fields(f"rules[{at}].when", CONDITION_PARTS, rule.when)


def typed_rules(form: Form) -> list[TypedRule]:
    """The rules and conditions in which anything was typed, less the rules that are ticked for removal."""
    rules = []
    for rule in kept_prefixes(form, "rules", "action"):
        conditions = [form.filled(*CONDITION_PARTS, under=each) for each in prefixes(form, f"{rule}when", "operator")]
        when = list(filter(was_typed, conditions))
        fields = form.filled(*_RULE, under=rule)
        if when or len(fields) > 1:
            rules.append(TypedRule(fields, when))
    return rules


def rules_in(form: Form, readings: Mapping[str, Reading], target: str) -> list[Rule]:
    """The sound rules of a tidied form. Every mistake in the others is noted in the form."""
    rules = []
    names = set()
    for at, typed in enumerate(typed_rules(form)):
        prefix = f"rules[{at}]."
        name = typed.fields.get("name")
        if name is None or name in names:
            form.refuse(f"{prefix}name", "An earlier rule has this name." if name else "Give the rule a name.")
        names.add(name)
        if not typed.when:
            form.refuse(f"{prefix}when[0].feature", "Choose a column. A rule needs a condition.")
        when = [
            _condition(form, f"{prefix}when[{place}].", each, readings, target) for place, each in enumerate(typed.when)
        ]
        if when and all(when):
            given: dict[str, Any] = {"name": "unnamed", "action": "decline", **typed.fields, "when": when}
            if given["action"] == _NO_OVERRIDE:
                given |= {"action": "decline", "overridable": False}
            try:
                rules += read_rules([Rule(**given)], readings, target)
            except InputError as error:
                own = re.sub(r"\]$", "].operand", (error.field or "").removeprefix("rules[0]."))
                form.refuse(prefix + own, str(error))
    return rules


def _condition(
    form: Form, prefix: str, typed: Mapping[str, Any], readings: Mapping[str, Reading], target: str
) -> RuleCondition | None:
    """One condition, checked alone so that a mistake in it hides none in the next. None if it has one."""
    if (condition := typed_condition(form, prefix, typed, readings)) is None:
        return None
    try:
        read_rules([Rule("unnamed", [condition], "decline")], readings, target)
    except InputError as error:
        part = (error.field or "").rpartition(".")[2]
        form.refuse(prefix + (part if part in CONDITION_PARTS else "operand"), str(error))
        return None
    return condition
