"""The table that a cutoff is chosen from, and the table of grades on the same rows."""

import numpy as np

from whytree.core.analysis.statistics.cutoffs import cutoff_table
from whytree.core.analysis.statistics.grades import grade_table_of
from whytree.core.kit.arrays import Floats, Ints
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.policies.schemas import Cutoffs, Stakes
from whytree.service.populations.rows import version_rows
from whytree.service.populations.sources import PopulationSource
from whytree.service.populations.uncounted import rules_not_counted
from whytree.service.registry.version import Version


def cutoffs_of(ctx: Context, version: Version, stakes: Stakes) -> Cutoffs:
    """A version's tables of cutoffs and of grades, on its test rows or on the data set that `stakes` names."""
    name = version.reference
    decider = version.decider
    if decider.cutoff is None:
        raise Invalid("no_cutoff", f"{name} has no cutoff. That takes two classes, one of them favorable.", "model")
    if (stakes.gain is None) != (stakes.loss is None):
        absent = "gain" if stakes.gain is None else "loss"
        raise Invalid("half_the_stakes", f"Profit needs both gain and loss. Give {absent} too.", absent)
    content = version.content
    # Another tool's model has no test rows, but may have been imported with a data set.
    named = stakes.dataset or (content.dataset if content.report.source else None)
    X, y, weight = _known(ctx, version, named) if named else _test_rows(ctx, version)
    dataset = get_dataset(ctx, named or content.test_dataset or content.dataset)
    return Cutoffs(
        items=cutoff_table(decider, X, y, weight, stakes.gain, stakes.loss),
        grades=grade_table_of(decider, X, y, weight),
        warnings=list(rules_not_counted(decider, content.readings, dataset)),
    )


def _test_rows(ctx: Context, version: Version) -> tuple[Floats, Ints, Floats | None]:
    """The version's test rows, their outcomes, and their weights if they have any."""
    name = version.reference
    if version.content.report.source:
        detail = f"{name} was imported with no data set. Import its file again with one, or send dataset."
        raise Conflict("rows_absent", detail)
    test = version_rows(ctx, version).read_by(version.decider).test
    if test is None:
        raise Conflict("no_test_rows", f"{name} was trained on all its rows. Train it with a test_fraction.")
    return test.X, test.y, test.weight


def _known(ctx: Context, version: Version, dataset: str) -> tuple[Floats, Ints, Floats | None]:
    """The rows that have an outcome, those outcomes, and their weights if they have any."""
    loaded = PopulationSource(ctx, version, dataset).load([version], outcomes=True)
    if loaded.y is None or not (known := ~np.isnan(loaded.y)).any():
        detail = f"No row of the data set has a known {version.content.target!r}. Send another dataset."
        raise Invalid("empty_target", detail, "dataset")
    weight = None if loaded.weight is None else loaded.weight[known]
    return loaded.matrices[0][known], loaded.y[known].astype(np.int32), weight
