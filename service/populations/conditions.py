"""The rows of a data set that meet the conditions of a sample's `where`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Bools
from whytree.core.kit.feedback import InputError, Notice
from whytree.core.policy.rules import RuleCondition, constraint_of, contained
from whytree.core.schema.columns import Column
from whytree.core.schema.reading import Reading
from whytree.service.datasets.matrix import load_as, match_columns
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, NotFound
from whytree.service.populations.schemas import Population
from whytree.service.registry.content import Content
from whytree.service.reports.rules import condition_text


def rows_meeting(
    ctx: Context, dataset: Dataset, where: Sequence[RuleCondition], readings: Mapping[str, Reading]
) -> Bools:
    """Whether each row of a data set meets every condition."""
    chosen = np.ones(dataset.rows, np.bool_)
    for condition in where:
        chosen &= rows_meeting_one(ctx, dataset, condition, readings)
    return chosen


def rows_meeting_one(
    ctx: Context, dataset: Dataset, condition: RuleCondition, readings: Mapping[str, Reading]
) -> Bools:
    """Whether each row of a data set meets one condition. `readings` say how the training file was read."""
    name = condition.feature
    # A version keeps no labels of an unused column. So the file's own spellings always count, at training and after.
    reading = replace(readings[name], labels=(), only_labels=False)
    column = Column(name, reading.type)
    if reading.type == "categorical" and isinstance(condition.operand, list):
        in_file = reading.for_file(dataset.readings[match_columns(dataset, [name])[name]])
        listed = [str(in_file.read(value) or value) for value in condition.operand]
        column = replace(column, categories=tuple(dict.fromkeys(listed)))
        condition = replace(condition, operand=[*listed])
    allowed = constraint_of(column, condition)
    return contained(allowed, load_as(ctx, dataset.id, [column], {**readings, name: reading})[:, 0])


def outside_the_sample(ctx: Context, content: Content, population: Population) -> Iterator[Notice]:
    """A warning if a data set has rows that the version's `where` would have left out."""
    if population.kind != "dataset" or population.dataset is None or not content.where:
        return
    try:
        dataset = get_dataset(ctx, population.dataset)
    except NotFound:  # it was deleted after its rows were read
        return
    outside = np.zeros(dataset.rows, np.bool_)
    failed = []
    for condition in content.where:
        try:
            failing = ~rows_meeting_one(ctx, dataset, condition, content.readings)
        except (Invalid, InputError):  # the model may not need that column, so the file need not have it
            continue
        outside |= failing
        if failing.any():
            failed.append(condition_text(condition))
    if failed:
        message = (
            f"The version learned only from rows where {' and '.join(failed)}. Of this data set's {dataset.rows:,}"
            f" rows, {outside.sum():,} are not such rows. They were not left out for that."
        )
        yield Notice("outside_sample", message)
