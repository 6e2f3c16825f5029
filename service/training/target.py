"""What the target column means: its task, its labels, and the rows that have one."""

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.learn.inputs.params import CRITERIA
from whytree.core.models.model import Task
from whytree.core.schema.columns import Column, Label
from whytree.service.kit.errors import Invalid
from whytree.service.training.schemas import TrainRequest

_MOST_INFERRED_CLASSES = 20
LABELS_ADVICE = "To sort a status into good, bad and ignored, give `labels`."


def infer_task(request: TrainRequest, column: Column, distinct: Floats, n_rows: int) -> Task:
    """Classification or regression.

    Unless the request says, numbers are classes if they are whole, few and repeated.
    """
    if column.type == "date":
        raise Invalid("bad_target", f"The target {column.name!r} holds dates. Choose labels or numbers.", "target")
    if column.type == "categorical":
        if request.task == "regression":
            detail = f"Regression needs numbers, and {column.name!r} holds text such as {column.categories[0]!r}."
            raise Invalid("bad_target", f"{detail} Use task classification, or another target.", "task")
        return "classification"
    if request.task is not None:
        return request.task
    few = len(distinct) <= _MOST_INFERRED_CLASSES
    if few and request.favorable is not None:
        return "classification"
    criterion = request.params and request.params.criterion
    if few and criterion in CRITERIA["classification"]:
        return "classification"
    if not few or (distinct != np.floor(distinct)).any():
        return "regression"
    are_labels = len(distinct) <= 2 or (criterion is None and 2 * len(distinct) <= n_rows)
    return "classification" if are_labels else "regression"


def check_class_count(column: Column, count: int, most: int) -> None:
    """Refuse a target that would have more than `most` classes."""
    if count > most:
        detail = f"The target {column.name!r} has {count:,} different values, and at most {most} can be classes."
        advice = "Use task regression" if column.type == "numeric" else "Group its values, or choose another target"
        raise Invalid("too_many_classes", f"{detail} {advice}. {LABELS_ADVICE}", "target")


def labels_of(column: Column, distinct: Floats, most: int) -> tuple[Label, ...]:
    """The classes, from the target's `distinct` encoded values. There may be at most `most`."""
    check_class_count(column, len(distinct), most)
    labels = tuple(label for value in distinct.tolist() if (label := column.decode(value)) is not None)
    # As text, a prediction of "false" would pass a client's `if`.
    return tuple(label == "true" for label in labels) if set(labels) == {"true", "false"} else labels
