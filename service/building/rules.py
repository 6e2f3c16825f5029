"""A policy's rules: reading them as a request gives them, and putting a model under them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from whytree.core.analysis.explain.feature_info import FeatureInfo, code_meanings
from whytree.core.learn.inputs.codes import codes_of
from whytree.core.models.model import Model
from whytree.core.policy.policy import Decider, Policy
from whytree.core.policy.rules import MOST_LISTED, Rule, RuleCondition, bind_rules, check_sizes, rule_error
from whytree.core.schema.columns import Column, Label, describe_column
from whytree.core.schema.reading import Reading, formulas_in
from whytree.service.datasets.schemas import Dataset
from whytree.service.kit.errors import suggestion
from whytree.service.populations.rows import VersionRows

_MOST_LABELS_KEPT = 100


def read_rules(rules: Sequence[Rule], readings: Mapping[str, Reading], target: str) -> list[Rule]:
    """Check some rules, and read each operand as an applicant's value would be read."""
    check_sizes(rules)

    def read(at: int, place: int, condition: RuleCondition) -> RuleCondition:
        name = condition.feature
        operand = condition.operand
        if name == target or name not in readings:
            why = f"{name!r} is the target, which is not known when deciding."
            if name != target:
                advice = "If the data set lacks it, declare it under inputs or derived."
                choices = suggestion(name, (each for each in readings if each != target))
                why = f"There is no column {name!r}. {choices} {advice}"
            raise rule_error(rules, at, f"when[{place}].feature", why)
        try:
            if isinstance(operand, list):
                return replace(
                    condition, operand=[read_operand(readings[name], each) for each in operand[: MOST_LISTED + 1]]
                )
            return condition if operand is None else replace(condition, operand=read_operand(readings[name], operand))
        except ValueError as error:
            raise rule_error(rules, at, f"when[{place}].operand", f"{error}.") from None

    spelled = [
        replace(rule, when=[read(at, place, condition) for place, condition in enumerate(rule.when)])
        for at, rule in enumerate(rules)
    ]
    bind_rules(spelled, rule_columns(spelled, readings))
    return spelled


def read_operand(reading: Reading, operand: Label) -> Label:
    """One value in a condition, read as its column is. Raises ValueError if it is unreadable or missing."""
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
        kind = readings[name].type
        labels = readings[name].labels
        named = {str(value) for each in conditions if isinstance(each.operand, list) for value in each.operand}
        if kind == "categorical" and not labels:
            labels = tuple(sorted(named))
        elif (
            len(labels) > _MOST_LABELS_KEPT
            and not readings[name].declared
            and all(each.operator != "unseen" for each in conditions)
        ):
            labels = tuple(label for label in labels if label in named)
        columns.append(Column(name, kind, labels))
    return columns


def under_policy(
    decider: Decider,
    policy: Policy,
    readings: Mapping[str, Reading],
    feature_info: Mapping[str, FeatureInfo],
    rows: VersionRows | None,
) -> Decider:
    """The same model and cutoff, under the rules, refer band and grades of `policy`, and the formulas in `readings`.

    The rules are as `read_rules` gave them. Without `rows`, a column that is new to `decider` has no range.
    """
    known = {column.name: column for column in decider.columns}
    formulas = formulas_in(readings)

    def described(column: Column) -> Column:
        info = feature_info.get(column.name, FeatureInfo())
        if column.type == "categorical":
            return column
        if rows is None:
            column = known[column.name] if column.name in known and not _is_new(column, decider, readings) else column
            return column if info.codes is None else replace(column, codes=tuple(sorted(code_meanings(info))))
        values = rows.attribute(column.name, "train")[1]
        may_have_codes = info.codes or not (column.name in formulas or readings[column.name].declared)
        codes = codes_of(column, values, info) if may_have_codes else ()
        return describe_column(column.name, column.type, values, codes=codes)

    needed = {column.name: column for column in rule_columns(policy.rules, readings)}
    for name, formula in formulas.items():
        needed |= {each: Column(each, readings[each].type) for each in (*formula.parts, name)}
    features = {column.name for column in decider.model.columns}
    whole = replace(
        decider.policy,
        refer_from=policy.refer_from,
        rules=policy.rules,
        grades=policy.grades,
        derived=formulas,
        columns=tuple(described(column) for name, column in needed.items() if name not in features),
        favorable_when_referred=False,
    )
    return Decider(_with_named_categories(decider.model, policy.rules), whole)


def _is_new(column: Column, decider: Decider, readings: Mapping[str, Reading]) -> bool:
    """Whether a column that `decider` has by name has since been given another type or formula."""
    before = next(each for each in decider.columns if each.name == column.name)
    return before.type != column.type or decider.policy.derived.get(column.name) != readings[column.name].formula


def _with_named_categories(model: Model, rules: Sequence[Rule]) -> Model:
    """The same model, whose columns also list the categories that rules name and training never saw.

    They come last, so every split keeps its meaning, and takes them as it takes any value that it never saw.
    """
    columns = list(model.columns)
    positions = {column.name: at for at, column in enumerate(columns) if column.type == "categorical"}
    for condition in (condition for rule in rules for condition in rule.when):
        at = positions.get(condition.feature)
        if at is not None and isinstance(condition.operand, list):
            categories = dict.fromkeys([*columns[at].categories, *map(str, condition.operand)])
            columns[at] = replace(columns[at], categories=tuple(categories))
    return model if tuple(columns) == model.columns else model.with_columns(tuple(columns))


def with_all_labels(readings: Mapping[str, Reading], dataset: Dataset) -> dict[str, Reading]:
    """A version's readings with every column's labels. It kept only those that it uses, and a rule may test others."""
    return {
        name: replace(reading, labels=tuple(dict.fromkeys([*dataset.readings[name].labels, *reading.labels])))
        if name in dataset.readings
        else reading
        for name, reading in readings.items()
    }
