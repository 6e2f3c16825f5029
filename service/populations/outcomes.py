"""A data set's outcomes and weights, read as a version's training file was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.numbers import counted
from whytree.core.schema.columns import Column, Label, label_key
from whytree.core.schema.label_map import IGNORE, LabelMap
from whytree.core.schema.reading import Reading
from whytree.service.datasets.matrix import load_as, match_columns
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.populations.attributes import OpenColumn
from whytree.service.populations.conditions import rows_meeting
from whytree.service.registry.content import Setup

_MOST_LABELS_NAMED = 20


@dataclass(frozen=True, eq=False)
class Targets:
    """Each row's target and weight, for a whole data set. Only `usable` rows have both, and are in the sample."""

    y: np.ndarray
    weight: Floats | None
    usable: Bools
    ignored: Bools  # the rows that meet `where`, but whose status is under `ignore`


def checked_weights(column: Column, weight: Floats, has_target: Bools) -> Floats:
    """A column of weights, refused unless each row that has a target has a weight of 0 or more."""
    if column.type != "numeric":
        raise Invalid("bad_weight", f"The weight column {column.name!r} must hold numbers.", "weight")
    if (bad := np.flatnonzero(has_target & ~(weight >= 0))).size:
        found = "missing" if np.isnan(weight[bad[0]]) else f"negative ({weight[bad[0]]:g})"
        detail = f"The weight {column.name!r} is {found} in row {bad[0] + 1:,}. Every weight must be 0 or more."
        raise Invalid("bad_weight", detail, "weight")
    return weight


def as_cell(label: Label) -> Label:
    """A label as its data set holds it, where true and false are categories."""
    return label_key(label) if isinstance(label, bool) else label


def class_positions(column: Column, values: Floats, classes: Sequence[Label]) -> Ints:
    """Each value's position in `classes`, or -1 if it is missing or none of them."""
    encoded = np.array([column.encode(as_cell(label)) for label in classes])
    order = np.argsort(encoded)
    nearest = order[np.searchsorted(encoded[order], values).clip(max=len(encoded) - 1)]
    return np.where(encoded[nearest] == values, nearest, -1).astype(np.int32)


def make_targets(
    column: Column, values: Floats, weight: Floats | None, classes: Sequence[Label], ignored: Bools
) -> Targets:
    """The targets in a column's `values`: positions in `classes`, or with no classes the numbers themselves."""
    y = class_positions(column, values, classes) if classes else values
    usable = y >= 0 if classes else ~np.isnan(y)
    return Targets(y, weight, usable if weight is None else usable & (weight > 0), ignored)


def mapped_classes(column: Column, values: Floats, label_map: LabelMap) -> tuple[Column, Floats, Bools]:
    """A column of statuses as a column of classes, its values, and the rows that are ignored.

    An ignored status becomes missing. One that means nothing stays as it is, in a category after the classes.
    """
    distinct, places = np.unique(values, return_inverse=True)
    statuses = [column.decode(value) for value in distinct.tolist()]
    names = [None if label_map.is_missing(each) else label_map.meaning(each) or str(each) for each in statuses]
    is_ignored = np.array([label_map.meaning(each) == IGNORE for each in statuses], np.bool_)
    others = [name for name, ignored in zip(names, is_ignored, strict=True) if name is not None and not ignored]
    mapped = Column(column.name, "categorical", tuple(dict.fromkeys([*label_map.classes, *others])))
    encoded = np.where(is_ignored, np.nan, mapped.encode_all(names))
    return mapped, encoded[places], is_ignored[places]


def load_targets(
    ctx: Context,
    dataset: str,
    setup: Setup,
    classes: Sequence[Label],
    readings: Mapping[str, Reading],
    field: str = "dataset",
) -> Targets:
    """The targets of the training data set, or of another one read as it was. `field` is blamed for unknown labels.

    A row that fails the setup's `where` has none.
    """
    described = get_dataset(ctx, dataset)
    column, values = _load_target(ctx, described, setup, readings[setup.target])
    values = np.where(rows_meeting(ctx, described, setup.where, readings), values, np.nan)
    ignored = np.zeros(described.rows, np.bool_)
    if setup.labels is not None:
        column, values, ignored = mapped_classes(column, values, LabelMap(setup.labels, readings[setup.target]))
    present = ~np.isnan(values)
    weight = None
    if setup.weight is not None:
        weights = Column(setup.weight)
        weight = checked_weights(weights, load_as(ctx, dataset, [weights], readings)[:, 0], present)
    targets = make_targets(column, values, weight, classes, ignored)
    unknown = present & ~targets.usable & (weight is None or weight > 0)
    if unknown.any():
        raise _unknown_labels(column, values[unknown], setup.known_outcomes(classes), field)
    return targets


def _load_target(ctx: Context, dataset: Dataset, setup: Setup, reading: Reading) -> tuple[Column, Floats]:
    name = setup.target
    own = dataset.readings[match_columns(dataset, [name])[name]]
    if setup.labels is not None and (reading.type, own.type) == ("numeric", "categorical"):
        reading = own  # the statuses were numbers, and this file may give the names of their classes
    target = OpenColumn(name, reading.type)
    return target.with_sorted_categories(load_as(ctx, dataset.id, [target], {name: reading})[:, 0])


def counted_values(column: Column, values: Floats) -> str:
    """The commonest of some values, each with its count, as a message lists them."""
    distinct, counts = np.unique(values, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LABELS_NAMED]
    labels = [str(column.decode(distinct[at]))[:80] for at in commonest]
    named = [
        f"{label!r} in {counted(count, 'row')}" for label, count in zip(labels, counts[commonest].tolist(), strict=True)
    ]
    if others := len(distinct) - len(named):
        named.append(f"and {others:,} more")
    return ", ".join(named)


def _unknown_labels(column: Column, values: Floats, labels: Sequence[str], field: str) -> Invalid:
    """The error for labels that the model does not know.

    They are usually bad outcomes, such as "charged off", so leaving their rows out would make the model look too good.
    """
    named = counted_values(column, values)
    known = ", ".join(map(repr, labels[:_MOST_LABELS_NAMED]))
    detail = (
        f"The column {column.name!r} holds labels that the model does not know: {named}. It knows {known}."
        " Write each outcome as one of those, or leave it empty if it is not known yet, and upload the file again."
    )
    return Invalid("unknown_label", detail, field)
