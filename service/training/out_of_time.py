"""Testing on the latest rows, which is how a model will be used."""

from datetime import datetime, time

import numpy as np

from whytree.core.kit.arrays import Bools
from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import Label, days_of, iso_date, label_key
from whytree.service.datasets.schemas import Dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.populations.outcomes import Targets
from whytree.service.populations.rows import load_column, require_date
from whytree.service.registry.content import OutOfTime


def later_rows(
    ctx: Context, dataset: Dataset, split: OutOfTime, targets: Targets, classes: tuple[Label, ...]
) -> tuple[Bools, list[Notice]]:
    """The test rows, by row of the data set, and a warning if some rows have no date."""
    name = split.column
    require_date(name, dataset.readings, "test_from.column")
    days = load_column(ctx, dataset.id, name)[1]
    first = days_of(datetime.combine(split.date, time()))
    earlier = targets.usable & (days < first)
    later = targets.usable & (days >= first)
    undated = targets.usable & np.isnan(days)
    if not (earlier.any() and later.any()):
        dates = np.floor(days[earlier | later])
        span = f"run from {iso_date(dates.min())} to {iso_date(dates.max())}" if len(dates) else "have no date"
        lacking = "train" if later.any() else "test"
        detail = f"{split.date} leaves no row to {lacking} on. In {name!r}, the rows with a target {span}."
        raise Invalid("empty_split", f"{detail} Choose a date between the first and the last.", "test_from.date")
    learned = targets.y[earlier | undated]
    if classes and not (counts := np.bincount(learned, minlength=len(classes))).all():
        detail = f"No row before {split.date} has the label {label_key(classes[counts.argmin()])!r}"
        raise Invalid("empty_split", f"{detail}, so it cannot be learned. Choose a later date.", "test_from.date")
    message = f"Rows with no {name!r} were used for training, though they may be later ones: {undated.sum():,}."
    return later, [Notice("undated_rows", message, name)] if undated.any() else []
