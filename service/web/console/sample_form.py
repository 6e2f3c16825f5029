"""The part of the training form that defines the sample: a class for each value of the target, and conditions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from whytree.core.schema.columns import Label, label_key
from whytree.core.schema.label_map import IGNORE
from whytree.core.schema.reading import Reading
from whytree.service.datasets.schemas import Dataset
from whytree.service.kit.context import Context
from whytree.service.populations.rows import load_column
from whytree.service.training.schemas import TrainRequest
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.conditions import (
    CONDITION_PARTS,
    condition_as_typed,
    typed_condition,
    was_typed,
)
from whytree.service.web.console.policy_form.formulas import typed_formulas
from whytree.service.web.console.policy_form.rows import Fields, prefixes, row_fields

_MOST_VALUES = 200  # each gets a menu
_CLASS_OF = "class_of."  # followed by a value of the target
_SHOWN_FOR = "values_of"  # the target whose values the form has menus for


def sample_fields(dataset: Dataset, request: TrainRequest) -> Iterator[tuple[str, str]]:
    """The names and texts of the fields that hold a request's `labels` and `where`."""
    target = request.target
    labels = request.labels
    if labels and target in dataset.readings:
        yield _SHOWN_FOR, target
        for key, values in labels.items():
            for value in values:
                if text := _as_in_file(dataset, target, value):
                    yield _CLASS_OF + text, key
    known = _testable(dataset, request.derived)
    yield from _condition_fields([condition_as_typed(each, known) for each in request.where if each.feature in known])


def _testable(dataset: Dataset, derived: Iterable[str]) -> dict[str, Reading]:
    """How to read a value for each field that a condition can test."""
    return dict.fromkeys(derived, Reading(type="numeric")) | dataset.readings


def _as_in_file(dataset: Dataset, target: str, value: Label) -> str:
    """A listed value as its menu is named. Empty for one that is read as missing."""
    try:
        read = dataset.readings[target].read(value)
    except ValueError:
        return label_key(value)
    return "" if read is None else str(read)


def _condition_fields(conditions: Sequence[Mapping[str, str]]) -> Fields:
    return row_fields("where", CONDITION_PARTS, conditions)


def typed_conditions(form: Form) -> list[dict[str, str]]:
    """The text of each condition in which anything was typed."""
    rows = (form.filled(*CONDITION_PARTS, under=prefix) for prefix in prefixes(form, "where", "operator"))
    return list(filter(was_typed, rows))


def tidied(form: Form) -> Form:
    """The form without blank conditions, or classes that were chosen for the values of another target.

    If its button asked for the target's values, it is marked as having menus for them.
    """
    target = form.get("target")
    is_current = form.get(_SHOWN_FOR) == target
    dropped = ("where[", _SHOWN_FOR) if is_current else ("where[", _SHOWN_FOR, _CLASS_OF)
    pairs = [pair for pair in form.pairs if not pair[0].startswith(dropped)]
    if is_current or form.get("show"):
        pairs.append((_SHOWN_FOR, target))
    return Form([*pairs, *_condition_fields(typed_conditions(form))])


def chosen_classes(form: Form) -> dict[str, str]:
    """By value of the target, the class that was chosen for it, or `ignore`."""
    return {name.removeprefix(_CLASS_OF): key for name, key in form.pairs if key and name.startswith(_CLASS_OF)}


def class_names(form: Form) -> list[str]:
    """The classes that the form has put any value in."""
    return sorted(set(chosen_classes(form).values()) - {IGNORE})


def sample_options(form: Form, dataset: Dataset) -> dict[str, Any]:
    """The `labels` and `where` that a tidied form asks for, with the `favorable` that goes with those labels."""
    options: dict[str, Any] = {}
    chosen = chosen_classes(form)
    for value, key in chosen.items():
        options.setdefault("labels", {}).setdefault(key, []).append(_as_listed(dataset, form.get("target"), value))
    favorable = form.get("favorable")
    if favorable in chosen:
        options["favorable"] = chosen[favorable]
    elif not favorable and "good" in chosen.values():
        options["favorable"] = "good"
    known = _testable(dataset, (row["name"] for row in typed_formulas(form) if "name" in row))
    for at, typed in enumerate(typed_conditions(form)):
        if (condition := typed_condition(form, f"where[{at}].", typed, known)) is None:
            break  # a later condition would take its place, and be blamed under the wrong number
        options.setdefault("where", []).append(condition)
    return options


def _as_listed(dataset: Dataset, target: str, value: str) -> Label:
    """A menu's value as a request lists it. A number goes as one, since the file may write numbers another way."""
    if target in dataset.readings and dataset.readings[target].type == "numeric":
        for number in (int, float):
            try:
                return number(value)
            except ValueError:
                continue
    return value


def target_values(ctx: Context, dataset: Dataset, form: Form) -> dict[str, int] | None:
    """The rows that have each value of the target, if the form has menus for them. Empty if it cannot have any.

    Numbers ascend, and labels go from the commonest down. Last come those that have a class but no rows.
    """
    name = form.get(_SHOWN_FOR)
    if name not in dataset.positions:
        return None
    described = dataset.column(name)
    rows = {}
    if described.type != "date" and described.distinct <= _MOST_VALUES:
        column, values = load_column(ctx, dataset.id, name)
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        order = np.argsort(-counts, kind="stable") if column.type == "categorical" else range(len(distinct))
        rows = {str(column.decode(distinct[at])): int(counts[at]) for at in order}
    return rows | {value: 0 for value in chosen_classes(form) if value not in rows}
