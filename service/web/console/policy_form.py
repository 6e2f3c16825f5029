"""The form that revises a policy: how a version fills it, and the revision that it asks for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, takewhile
from typing import Any

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.kit.feedback import InputError
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import Rule, RuleCondition
from whytree.core.schema.reading import Reading
from whytree.service.building.rules import read_rules
from whytree.service.kit.http.schemas import storable
from whytree.service.policies.schemas import Revision
from whytree.service.registry.version import Version
from whytree.service.web.console.filters import cutoff_of
from whytree.service.web.console.forms import Form
from whytree.service.web.console.typed import read_cutoff, read_value, score_in, value_text

_RULE = ("name", "action", "reason", "reason_code")
CONDITION_PARTS = ("feature", "operator", "operand")
_WORDING = ("label", "reason", "reason_low", "reason_high", "reason_code", "missing")
_NOTICE = ("heading", "closing")
_TAKE_NO_VALUE = ("is_missing", "is_present", "unseen")
_TAKE_A_LIST = ("in", "not_in")


@dataclass(frozen=True)
class TypedRule:
    """The text of a rule's fields, and of each of its conditions."""

    fields: Mapping[str, str]
    when: Sequence[Mapping[str, str]] = field(default_factory=list)


def filled_from(version: Version) -> Form:
    """The form that holds a version's own policy and wording."""
    decider = version.decider
    content = version.content
    rules = [_as_typed(rule, content.readings) for rule in decider.policy.rules]
    fields = {
        "cutoff": threshold_text(decider, decider.cutoff),
        "refer_from": threshold_text(decider, decider.policy.refer_from),
        "notice": dict(content.notice),
        "feature_info": {name: vars(info) for name, info in content.feature_info.items()},
    }
    return Form([*Form.of_request(fields).pairs, *_rule_fields(rules)])


def threshold_text(decider: Decider, probability: float | None) -> str:
    """A cutoff or the start of a band as the table of cutoffs prints it, which for a scorecard is a score."""
    if probability is None:
        return ""
    model = decider.model
    under = int((model.values[:, decider.favorable] < probability).sum())
    score = model.score_at(under)
    return cutoff_of(probability, decider) if score is None else str(score)


def _as_typed(rule: Rule, readings: Mapping[str, Reading]) -> TypedRule:
    when = [condition_as_typed(condition, readings) for condition in rule.when]
    return TypedRule({name: getattr(rule, name) or "" for name in _RULE}, when)


def condition_as_typed(condition: RuleCondition, readings: Mapping[str, Reading]) -> dict[str, str]:
    """The text of a condition's fields."""
    values = condition.operand if isinstance(condition.operand, list) else [condition.operand]
    lines = "\n".join(value_text(readings[condition.feature], value) for value in values)
    return {"feature": condition.feature, "operator": condition.operator, "operand": lines}


def was_typed(condition: Mapping[str, str]) -> bool:
    """Whether a condition was begun. A menu always has a choice, so alone it counts only if it is a whole test."""
    return len(condition) > 1 or condition.get("operator") in _TAKE_NO_VALUE


def _rule_fields(rules: Sequence[TypedRule]) -> Iterator[tuple[str, str]]:
    """The names and texts of the fields that hold these rules."""
    for at, rule in enumerate(rules):
        for name in _RULE:
            yield f"rules[{at}].{name}", rule.fields.get(name, "")
        for place, condition in enumerate(rule.when):
            for name in CONDITION_PARTS:
                yield f"rules[{at}].when[{place}].{name}", condition.get(name, "")


def typed_rules(form: Form) -> list[TypedRule]:
    """The rules and conditions in which anything was typed, less the rules that are ticked for removal."""

    def prefixes(pattern: str, menu: str) -> Iterator[str]:
        return takewhile(lambda prefix: bool(form.all(prefix + menu)), map(pattern.format, count()))

    rules = []
    for rule in prefixes("rules[{}].", "action"):
        conditions = [form.filled(*CONDITION_PARTS, under=each) for each in prefixes(rule + "when[{}].", "operator")]
        when = list(filter(was_typed, conditions))
        fields = form.filled(*_RULE, under=rule)
        if (when or len(fields) > 1) and not form.get(f"{rule}remove"):
            rules.append(TypedRule(fields, when))
    return rules


def tidied(form: Form) -> Form:
    """The form without its blank rules and conditions, so that a rule's place in it is its place in the policy."""
    others = [pair for pair in form.pairs if not pair[0].startswith("rules[")]
    return Form([*others, *_rule_fields(typed_rules(form))])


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
            try:
                rules += read_rules([Rule(**given)], readings, target)
            except InputError as error:
                own = re.sub(r"\]$", "].operand", (error.field or "").removeprefix("rules[0]."))
                form.refuse(prefix + own, str(error))
    return rules


def typed_condition(
    form: Form, prefix: str, typed: Mapping[str, Any], readings: Mapping[str, Reading]
) -> RuleCondition | None:
    """The condition in the fields under `prefix`. None if its column or value is wrong, which the form then notes."""
    if typed.get("feature") not in readings:
        form.refuse(f"{prefix}feature", "Choose a column, or clear this condition's test and value.")
        return None
    lines = [line for line in typed.get("operand", "").splitlines() if line.strip()]
    try:
        values: list[Any] = [read_value(readings[typed["feature"]], storable(line)) for line in lines]
    except ValueError as error:
        form.refuse(f"{prefix}operand", str(error))
        return None
    is_single = len(values) == 1 and typed.get("operator") not in _TAKE_A_LIST
    return RuleCondition(typed["feature"], typed.get("operator", "<"), values[0] if is_single else values or None)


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


def revision_in(form: Form, rules: Sequence[Rule], version: Version) -> Revision:
    """The revision that the form asks for. It never promotes: only the page that compares versions does."""
    decider = version.decider
    tested = {condition.feature for rule in rules for condition in rule.when}
    kept = [column.name for column in decider.columns if column in decider.model.columns or column.name in tested]
    wording = {}
    for name in kept:
        typed = form.read(*_WORDING, under=f"feature_info.{name}.")
        if typed or name in version.content.feature_info:
            wording[name] = dict.fromkeys(_WORDING) | typed  # a blank field clears what the version had
    request: dict[str, Any] = {
        "notice": {name: form.get(f"notice.{name}").replace("\r\n", "\n") for name in _NOTICE},
        "feature_info": wording,
    }
    if decider.cutoff is not None:
        request["rules"] = list(rules)
        # What was left as it was printed stays exactly as it is. Naming even the same cutoff would undo a relabelling.
        reader = partial(_read_threshold, decider)
        if form.get("cutoff") != threshold_text(decider, decider.cutoff):
            request |= form.read("cutoff", reader=reader)
        if form.get("refer_from") != threshold_text(decider, decider.policy.refer_from):
            request |= {"refer_from": None} | form.read("refer_from", reader=reader)
    return Revision.model_validate(request)


def _read_threshold(decider: Decider, typed: str) -> float:
    """The probability that a typed cutoff or start of a band means. A scorecard's may be typed as a score."""
    model = decider.model
    if model.card and (score := score_in(typed)) is not None:
        lowest = model.segment_number(0)
        highest = model.segment_number(len(model.values) - 1)
        if not lowest <= score <= highest:
            raise ValueError(f"The card's scores run from {lowest} to {highest}. For a chance, add a percent sign.")
        return float(model.values[model.segment_numbered(score), decider.favorable])
    return read_cutoff(typed, model.card.scale if model.card else None)


def would_give(version: Version, revision: Revision, other: Version) -> bool:
    """Whether revising `version` in this way would only make `other` again."""
    given = {name: getattr(revision, name) for name in revision.model_fields_set & {"cutoff", "refer_from"}}
    policy = replace(version.decider.policy, rules=tuple(revision.rules), **given)
    made = other.decider.policy
    wording = revision.feature_info_over(version.content.feature_info)
    return (
        (policy.cutoff, policy.refer_from, policy.rules) == (made.cutoff, made.refer_from, made.rules)
        and revision.notice == other.content.notice
        and all(
            wording.get(column.name, FeatureInfo()) == other.content.feature_info.get(column.name, FeatureInfo())
            for column in other.decider.columns
        )
    )
