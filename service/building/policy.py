"""From the policy that a training or a revision asks for, to one that a model can decide by."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from whytree.core.analysis.explain.feature_info import FeatureInfo, code_meanings
from whytree.core.kit.feedback import InputError, Notice
from whytree.core.learn.inputs.codes import codes_of
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import favorable_rate, with_cutoff
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import MOST_LISTED, Rule, RuleCondition, bind_rules, check_sizes, rule_error
from whytree.core.schema.columns import Column, Label, describe_column
from whytree.core.schema.reading import Reading
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.kit.http.schemas import Body, Text, storable
from whytree.service.populations.rows import VersionRows
from whytree.service.registry.content import Letterhead

_LONGEST_WORDING = 1000
_NEAR_THE_RATE = 0.05
_MOST_LABELS_KEPT = 100
POLICY_WARNINGS = (
    "approval_rate_missed",
    "one_decision",
    "empty_refer_band",
    "protected_rule",
    "relabelling_dropped",
    "not_measured",
)


class PolicyRequest(Body):
    """What may be given with a training, and changed afterwards without one."""

    cutoff: float | None = Field(None, description="Favorable when its probability is at least this; 0.5 by default.")
    costs: dict[Text, float] | None = Field(None, description="By true label, the cost of getting such a row wrong.")
    approval_rate: float | None = Field(None, description="Approve as many as the model allows, up to this share.")
    refer_from: float | None = Field(
        None, ge=0, le=1, description="Refer those whose favorable probability is at least this, and under the cutoff."
    )
    rules: list[Rule] = Field([], description="Decline or refer, whatever the score, on any column of the data set.")
    feature_info: dict[Text, FeatureInfo] = Field({}, description="Wording and limits for explanations, by column.")
    notice: Letterhead = Field(Letterhead(), description="Your own text in the notice of a refusal.")

    @field_validator("feature_info")
    @classmethod
    def _short_wording(cls, given: dict[str, FeatureInfo]) -> dict[str, FeatureInfo]:
        """This text is repeated in every explanation."""
        for name, info in given.items():
            for option, text in [
                *vars(info).items(),
                *(("codes", text) for pair in (info.codes or {}).items() for text in pair),
            ]:
                if isinstance(text, str) and len(storable(text)) > _LONGEST_WORDING:
                    raise ValueError(f"the {option} of {name!r} is over the limit of {_LONGEST_WORDING:,} characters")
        return given

    @field_validator("cutoff", "costs", "approval_rate", "refer_from", mode="before")
    @classmethod
    def _numbers(cls, given: Any) -> Any:
        return no_switches(given)


def no_switches(given: Any) -> Any:
    """Pydantic would read `"ccp_alpha": true` as 1, which prunes the whole tree away."""
    for name, value in given.items() if isinstance(given, dict) else [("it", given)]:
        if isinstance(value, bool):
            raise ValueError(f"{name} takes a value, not true or false")
    return given


def check_has_cutoff(request: PolicyRequest, classes: Sequence[Label], favorable: int | None) -> None:
    field = "rules" if request.rules else "refer_from" if request.refer_from is not None else None
    if field and (len(classes) != 2 or favorable is None):
        raise InputError(f"{field} is for a model of two classes, one of which is given as favorable.", field)


def check_band(refer_from: float | None, cutoff: float | None) -> None:
    if refer_from is not None and cutoff is not None and refer_from >= cutoff:
        message = (
            f"refer_from is {refer_from:g}, which is not under the cutoff of {cutoff:g}, so nobody would be referred."
            " Lower it, or send null for no band."
        )
        raise InputError(message, "refer_from")


def check_approves_someone(decider: Decider, data: TrainingData | None, rate: float) -> None:
    """Refuse an `approval_rate` that gave `decider` a cutoff which nobody reaches."""
    model = decider.model
    if not decider.approves[model.segments].any():
        safest = float(model.values[model.segments, decider.favorable].max())
        least = favorable_rate(with_cutoff(decider, data, cutoff=safest), data) or 0.0
        detail = (
            f"An approval_rate of {rate:.1%} would refuse everyone: the model gives its best probability to"
            f" {least:.1%} of applicants, and cannot tell them apart. Ask for more than that."
        )
        raise Invalid("approval_rate_unreachable", detail, "approval_rate")


def read_rules(rules: Sequence[Rule], readings: Mapping[str, Reading], target: str) -> list[Rule]:
    """`rules`, checked, with each operand read as an applicant's value would be."""
    check_sizes(rules)

    def read(at: int, place: int, condition: RuleCondition) -> RuleCondition:
        name, operand = condition.feature, condition.operand
        if name not in readings or name == target:
            why = f"There is no column {name!r}. {suggestion(name, readings)}"
            why = f"{name!r} is the target, which is not known when deciding." if name == target else why
            raise rule_error(rules, at, f"when[{place}].feature", why)
        try:
            if isinstance(operand, list):
                return replace(
                    condition, operand=[_present(readings[name], each) for each in operand[: MOST_LISTED + 1]]
                )
            return condition if operand is None else replace(condition, operand=_present(readings[name], operand))
        except ValueError as error:
            raise rule_error(rules, at, f"when[{place}].operand", f"{error}.") from None

    spelled = [
        replace(rule, when=[read(at, place, condition) for place, condition in enumerate(rule.when)])
        for at, rule in enumerate(rules)
    ]
    bind_rules(spelled, rule_columns(spelled, readings))
    return spelled


def _present(reading: Reading, operand: Label) -> Label:
    if reading.type == "numeric" and type(operand) in (int, float):
        return operand  # in the units that paths show
    if (value := reading.read(operand)) is None:
        raise ValueError(f"{operand!r} stands for a missing value, which only is_missing tests")
    return value


def rule_columns(rules: Sequence[Rule], readings: Mapping[str, Reading]) -> list[Column]:
    """The columns that the rules test, as far as `readings` describe them.

    A version is kept for ever, and a column of many labels may list people's names, so of those it has only the ones
    that the rules name. Where no labels were kept to check them against, they are taken on trust.
    """
    tests: dict[str, list[RuleCondition]] = {}
    for condition in (condition for rule in rules for condition in rule.when):
        tests.setdefault(condition.feature, []).append(condition)
    columns = []
    for name, conditions in tests.items():
        kind, labels = readings[name].type, readings[name].labels
        named = {str(value) for each in conditions if isinstance(each.operand, list) for value in each.operand}
        if kind == "categorical" and not labels:
            labels = tuple(sorted(named))
        elif len(labels) > _MOST_LABELS_KEPT and all(each.operator != "unseen" for each in conditions):
            labels = tuple(label for label in labels if label in named)
        columns.append(Column(name, kind, labels))
    return columns


def with_rules(
    decider: Decider,
    rules: Sequence[Rule],
    refer_from: float | None,
    readings: Mapping[str, Reading],
    feature_info: Mapping[str, FeatureInfo],
    rows: VersionRows | None,
) -> Decider:
    """`rules` are as `read_rules` gave them. Without `rows`, a column that is new to `decider` has no range."""
    known, own = {column.name: column for column in decider.columns}, len(decider.model.columns)

    def described(column: Column) -> Column:
        info = feature_info.get(column.name, FeatureInfo())
        if column.type == "categorical":
            return column
        if rows is None:
            column = known.get(column.name, column)
            return column if info.codes is None else replace(column, codes=tuple(sorted(code_meanings(info))))
        values = rows.attribute(column.name, "train")[1]
        return describe_column(column.name, column.type, values, codes=codes_of(column, values, info))

    more = [described(column) for column in rule_columns(rules, readings) if column.name not in list(known)[:own]]
    policy = replace(
        decider.policy, refer_from=refer_from, rules=tuple(rules), columns=tuple(more), favorable_when_referred=False
    )
    return Decider(decider.model, policy)


def policy_warnings(
    decider: Decider, data: TrainingData | None, approval_rate: float | None, protected: Sequence[str]
) -> Iterator[Notice]:
    """Their codes are among `POLICY_WARNINGS`, which a revision does not inherit."""
    model, reached = decider.model, favorable_rate(decider, data) or 0.0
    if approval_rate is not None and reached < approval_rate - _NEAR_THE_RATE:
        message = (
            f"Only {reached:.1%} are approved, since the next safest leaf would pass the approval_rate of"
            f" {approval_rate:.1%}. A {decider.model.family} with more leaves can come nearer."
        )
        if decider.approves[model.segments].all():
            message = (
                f"Only {reached:.1%} are approved, and not {approval_rate:.1%}, since rules refer or decline the rest."
            )
        yield Notice("approval_rate_missed", message)
    elif decider.classes and not decider.rules and len(outcomes := set(decider.decisions[model.segments])) == 1:
        advice = "Another cutoff, costs or approval_rate can change that" if model.depth else "It has no split"
        yield Notice("one_decision", f"The model gives every applicant {decider.classes[outcomes.pop()]!r}. {advice}.")
    if decider.policy.refer_from is not None and not decider.refers[model.segments].any():
        message = (
            f"The model gives no probability from {decider.policy.refer_from:g} to under the cutoff of"
            f" {decider.cutoff:g}, so the band refers nobody. Choose refer_from from the table of cutoffs."
        )
        yield Notice("empty_refer_band", message)
    for rule in decider.policy.rules:
        for name in dict.fromkeys(each.feature for each in rule.when if each.feature in protected):
            message = f"The rule {rule.name!r} tests {name!r}, which is protected. Audits report this as direct use."
            yield Notice("protected_rule", message, name)
