"""The sample that a training request defines: the rows that it keeps, their classes, and what each step left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import Notice
from whytree.core.policy.rules import RuleCondition
from whytree.core.schema.columns import Column, Label, label_key
from whytree.core.schema.label_map import IGNORE, LabelMap
from whytree.core.schema.reading import Reading
from whytree.service.datasets.schemas import Dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.populations.conditions import rows_meeting_one
from whytree.service.populations.outcomes import (
    Targets,
    checked_weights,
    counted_values,
    make_targets,
    mapped_classes,
)
from whytree.service.populations.rows import load_column
from whytree.service.registry.content import Setup
from whytree.service.registry.sample import Sample, SampleStep
from whytree.service.reports.rules import condition_text
from whytree.service.training.schemas import TrainRequest
from whytree.service.training.target import LABELS_ADVICE, check_class_count, infer_task, labels_of


@dataclass(frozen=True, eq=False)
class ChosenSample:
    """The training data set's targets and classes, with the account of its rows and what the user should know."""

    targets: Targets
    classes: tuple[Label, ...]
    account: Sample
    warnings: list[Notice]


def choose_sample(
    ctx: Context, request: TrainRequest, dataset: Dataset, readings: Mapping[str, Reading]
) -> ChosenSample:
    """Apply `where`, then `labels`, and leave out the rows with no target or no weight."""
    name = request.target
    steps, chosen = where_steps(ctx, dataset, request.where, readings)
    column, values = load_column(ctx, dataset.id, name)
    values = np.where(chosen, values, np.nan)
    absent = int(np.isnan(values[chosen]).sum())
    if absent == chosen.sum():
        rows = "every row that meets the conditions" if request.where else "every row"
        raise Invalid("empty_target", f"The target {name!r} is missing in {rows}. Choose another column.", "target")
    warnings = []
    if absent:
        warnings.append(Notice("missing_target", f"Rows left out because they have no {name!r}: {absent:,}.", name))
    ignored = np.zeros_like(chosen)
    label_map = None if request.labels is None else LabelMap(request.labels, readings[name])
    if label_map:
        _check_can_be_mapped(request, column, values, label_map)
        column, values, ignored = mapped_classes(column, values, label_map)

    present = ~np.isnan(values)
    weight = None
    if request.weight is not None:
        weight = checked_weights(*load_column(ctx, dataset.id, request.weight), present)
        if present.any() and not (weight[present] > 0).any():
            raise Invalid("bad_weight", f"Every weight in {request.weight!r} is 0. Some must be above it.", "weight")
        present &= weight > 0
    distinct = np.unique(values[present])
    if label_map:
        _check_no_empty_class(request, column, distinct)
        check_class_count(column, len(distinct), ctx.settings.max_classes)
        classes: tuple[Label, ...] = label_map.classes
    else:
        _check_several_values(request, column, distinct, has_blanks=absent > 0)
        task = infer_task(request, column, distinct, int(present.sum()))
        classes = labels_of(column, distinct, ctx.settings.max_classes) if task == "classification" else ()
        warnings += _taken_as_classes(request, column, classes)
    targets = make_targets(column, values, weight, classes, ignored)
    return ChosenSample(targets, classes, account_of(request, steps, targets, classes), warnings)


def where_steps(
    ctx: Context, dataset: Dataset, where: Sequence[RuleCondition], readings: Mapping[str, Reading]
) -> tuple[list[SampleStep], Bools]:
    """What each condition leaves out, in order, and the rows that meet them all. There must be some."""
    chosen = np.ones(dataset.rows, np.bool_)
    steps = []
    for at, condition in enumerate(where):
        before = int(chosen.sum())
        chosen &= rows_meeting_one(ctx, dataset, condition, readings)
        remaining = int(chosen.sum())
        text = condition_text(condition)
        if not remaining:
            rows = f"the {before:,} rows of {dataset.name!r}" + (" that meet the conditions before it" if at else "")
            detail = f"where[{at}] leaves no row: “{text}” holds for none of {rows}. Loosen it, or remove it."
            raise Invalid("empty_sample", detail, f"where[{at}]")
        steps.append(SampleStep("where", f"Kept only where {text}", before - remaining, remaining))
    return steps, chosen


def account_of(
    request: TrainRequest | Setup, conditions: Sequence[SampleStep], targets: Targets, classes: Sequence[Label]
) -> Sample:
    """The whole account of a data set's rows. `conditions` are its first steps, from `where_steps`."""
    steps = list(conditions)
    rows = len(targets.usable)
    chosen = steps[-1].remaining if steps else rows
    with_status = chosen - int(targets.ignored.sum())
    with_target = int(np.count_nonzero(targets.y >= 0 if classes else ~np.isnan(targets.y)))
    kept = int(targets.usable.sum())
    if ignored := (request.labels or {}).get(IGNORE):
        text = f"Ignored where {condition_text(RuleCondition(request.target, 'in', list(ignored)))}"
        steps.append(SampleStep("ignore", text, chosen - with_status, with_status))
    if with_target < with_status:
        text = f"Left out where {request.target} is missing"
        steps.append(SampleStep("missing_target", text, with_status - with_target, with_target))
    if kept < with_target:
        steps.append(SampleStep("zero_weight", f"Left out where {request.weight} is 0", with_target - kept, kept))
    counts = np.bincount(targets.y[targets.usable], minlength=len(classes)).tolist() if classes else []
    return Sample(rows, steps, kept, dict(zip(map(label_key, classes), counts, strict=True)))


def _check_can_be_mapped(request: TrainRequest, column: Column, values: Floats, label_map: LabelMap) -> None:
    """Refuse a target that has no classes, or that has a value under no key."""
    if request.task == "regression":
        raise Invalid("bad_labels", "labels makes classes, and the task is regression. Remove one of the two.", "task")
    if column.type == "date":
        raise Invalid("bad_target", f"The target {column.name!r} holds dates. Choose labels or numbers.", "target")
    distinct = np.unique(values[~np.isnan(values)]).tolist()
    if unlisted := [value for value in distinct if label_map.listed_under(column.decode(value)) is None]:
        named = counted_values(column, values[np.isin(values, unlisted)])
        among = " in the rows that meet the conditions" if request.where else ""
        detail = f"These values of {column.name!r}{among} have no class: {named}."
        raise Invalid("unmapped_label", f"{detail} Put each in a class, or ignore it.", "labels")


def _check_no_empty_class(request: TrainRequest, classes: Column, distinct: Floats) -> None:
    for name, position in classes.positions.items():
        if position not in distinct:
            rows = "row that meets the conditions" if request.where else "row"
            weighed = " and a weight above 0" if request.weight else ""
            detail = f"No {rows} has a {request.target!r} of the class {name!r}{weighed}, so it cannot be learned."
            raise Invalid("empty_class", f"{detail} Give it a value that occurs.", "labels")


def _check_several_values(request: TrainRequest, column: Column, distinct: Floats, *, has_blanks: bool) -> None:
    if len(distinct) > 1:
        return
    among = " in the rows that meet the conditions" if request.where else ""
    detail = f"The target {column.name!r} has only one value{among}, {column.decode(distinct[0])!r}"
    advice = "Loosen them." if request.where else "Upload rows of at least two classes or values."
    if has_blanks:
        advice += " An empty cell is no class: if it stands for the other outcome, write that in."
    raise Invalid("one_class", f"{detail}, so there is nothing to learn. {advice}", "target")


def _taken_as_classes(request: TrainRequest, column: Column, classes: Sequence[Label]) -> list[Notice]:
    """The warnings that a target's many values were each taken as a class, which may not be what was meant."""
    name = column.name
    if len(classes) <= 2:
        return []
    if request.task is None and column.type == "numeric":
        message = (
            f"The {len(classes)} numbers in {name!r} were taken as classes. If they are amounts, give task regression."
        )
        advice = "" if request.favorable is None else f" {LABELS_ADVICE}"
        return [Notice("task_inferred", message + advice, name)]
    if request.task is None and request.favorable is not None:
        message = (
            f"Each of the {len(classes)} values of {name!r} was taken as a class, so all but {request.favorable!r}"
            " count against the applicant, even any that is no outcome yet."
        )
        return [Notice("many_classes", f"{message} {LABELS_ADVICE}")]
    return []
